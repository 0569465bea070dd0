//! Writes gathered columns as a Parquet file, for batches and for Delta tables.
//!
//! The library lays out the file, and encodes the rare kinds of column. Text and whole numbers, which dates and decimals
//! are too, are encoded here, straight from the gathered columns: the library would allocate for each decimal.

mod chunk;
mod differences;
mod numbers;
mod texts;

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowWriterOptions, compute_leaves};
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use self::chunk::Chunk;
use crate::base::scratch::Scratch;

/// Columns wait in memory until their file is full, so a file of wide rows ends early.
pub const MOST_COLUMN_BYTES: usize = 32 << 20;
/// Each holds one such file.
pub const MOST_PACKERS: usize = 4;

/// The file has one row group, and statistics. `schema` may give a decimal of 64 bits more room than its batches do.
pub fn write(
    batches: Vec<RecordBatch>,
    schema: &SchemaRef,
    out: &mut Scratch,
    codec: Compression,
) -> Result<ParquetMetaData> {
    let properties = WriterProperties::builder()
        .set_compression(codec)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_dictionary_enabled(false);
    // Arrow's own note of the types would name a decimal of 64 bits, which older readers do not know.
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let (mut file, library) =
        ArrowWriter::try_new_with_options(out, schema.clone(), options)?.into_serialized_writer()?;
    let stored = file.schema_descr().columns().to_vec();
    let (mut leaves, mut group) = (stored.into_iter().zip(library.create_column_writers(0)?), file.next_row_group()?);
    for (field, arrays) in schema.fields().iter().zip(by_column(batches, schema.fields().len())) {
        let numbers = numbers::of(&arrays);
        if field.is_nullable() && (numbers.is_some() || *field.data_type() == DataType::Utf8) {
            let mut chunk = Chunk::new(leaves.next().context("a column has no place in its file")?.0, codec);
            let summary = match numbers {
                Some(numbers) => numbers::encode(&numbers, &arrays, &mut chunk)?,
                None => texts::encode(&arrays, &mut chunk)?,
            };
            chunk.append_to(&mut group, summary)?;
            continue;
        }
        let mut writers = Vec::new();
        for array in &arrays {
            let own = compute_leaves(field, array)?;
            writers.extend(leaves.by_ref().take(own.len() - writers.len()).map(|(_, writer)| writer));
            writers.iter_mut().zip(&own).try_for_each(|(writer, leaf)| writer.write(leaf))?;
        }
        writers.into_iter().try_for_each(|writer| writer.close()?.append_to_row_group(&mut group))?;
    }
    group.close()?;
    Ok(file.close()?)
}

/// So that each column's memory is freed once it is encoded.
fn by_column(batches: Vec<RecordBatch>, width: usize) -> Vec<Vec<ArrayRef>> {
    let mut columns = vec![Vec::with_capacity(batches.len()); width];
    for batch in batches {
        columns.iter_mut().zip(batch.into_parts().1).for_each(|(column, array)| column.push(array));
    }
    columns
}

#[cfg(test)]
mod tests;
