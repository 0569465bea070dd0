//! Writes gathered columns as a Parquet file, for batches and for Delta tables.

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::base::scratch::Scratch;

/// Columns wait in memory until their file is full, so a file of wide rows ends early.
pub const MOST_COLUMN_BYTES: usize = 32 << 20;
/// Each holds one such file.
pub const MOST_PACKERS: usize = 4;
/// A dictionary pays for its hashing only where this many first rows have few values.
const PROBED_ROWS: usize = 256;

fn has_few_values(column: &ArrayRef) -> bool {
    let Some(texts) = column.as_string_opt::<i32>() else { return false };
    let distinct: foldhash::HashSet<_> = texts.iter().take(PROBED_ROWS).collect();
    distinct.len() <= PROBED_ROWS / 4
}

/// The file has one row group.
pub fn write(
    batches: impl IntoIterator<Item = Result<RecordBatch>>,
    out: &mut Scratch,
    codec: Compression,
    statistics: EnabledStatistics,
) -> Result<ParquetMetaData> {
    let mut batches = batches.into_iter();
    let first = batches.next().context("a Parquet file has no rows")??;
    let mut properties = WriterProperties::builder()
        .set_compression(codec)
        .set_statistics_enabled(statistics)
        .set_max_row_group_row_count(None)
        .set_write_batch_size(8192)
        .set_dictionary_enabled(false);
    for (field, _) in
        first.schema_ref().fields().iter().zip(first.columns()).filter(|(_, column)| has_few_values(column))
    {
        properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), true);
    }
    // Arrow's own note of the types would name a decimal of 64 bits, which older readers do not know.
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(out, first.schema(), options)?;
    for batch in std::iter::once(Ok(first)).chain(batches) {
        writer.write(&batch?)?;
    }
    Ok(writer.close()?)
}
