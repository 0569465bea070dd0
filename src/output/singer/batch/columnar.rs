//! Writes gathered columns as a Parquet file or an Arrow IPC file.

use std::io::{BufWriter, IntoInnerError, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;
use parquet::basic::Compression;

use super::BatchCompression;
use crate::base::scratch::Scratch;

pub fn parquet(batches: Vec<RecordBatch>, mut out: Scratch, compression: BatchCompression) -> Result<Scratch> {
    let codec = match compression {
        BatchCompression::Gzip => Compression::GZIP(parquet::basic::GzipLevel::try_new(2)?),
        BatchCompression::Snappy => Compression::SNAPPY,
        BatchCompression::Zstd => Compression::ZSTD(Default::default()),
        BatchCompression::None => Compression::UNCOMPRESSED,
    };
    let schema = batches.first().context("a batch file has no rows")?.schema();
    crate::output::parquet::write(batches, &schema, &mut out, codec)?;
    Ok(out)
}

pub fn arrow(batches: Vec<RecordBatch>, out: Scratch, compression: BatchCompression) -> Result<Scratch> {
    let out = BufWriter::with_capacity(256 << 10, out);
    let out = match compression {
        BatchCompression::Gzip => {
            write_ipc(batches, flate2::write::GzEncoder::new(out, flate2::Compression::fast()))?.finish()?
        }
        _ => write_ipc(batches, out)?,
    };
    Ok(out.into_inner().map_err(IntoInnerError::into_error)?)
}

fn write_ipc<W: Write>(batches: Vec<RecordBatch>, out: W) -> Result<W> {
    let schema = with_long_decimals(&batches.first().context("a batch file has no rows")?.slice(0, 0))?.schema();
    let mut writer = arrow_ipc::writer::FileWriter::try_new(out, &schema)?;
    for batch in batches {
        writer.write(&with_long_decimals(&batch)?)?;
    }
    Ok(writer.into_inner()?)
}

/// Only decimals of 128 bits are known to every reader.
fn with_long_decimals(batch: &RecordBatch) -> Result<RecordBatch> {
    let mut arrays = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let array: ArrayRef = match *column.data_type() {
            DataType::Decimal64(precision, scale) => {
                let long = column.as_primitive::<Decimal64Type>().unary::<_, Decimal128Type>(i128::from);
                Arc::new(long.with_precision_and_scale(precision, scale)?)
            }
            _ => Arc::clone(column),
        };
        arrays.push((field.name(), array, true));
    }
    Ok(RecordBatch::try_from_iter_with_nullable(arrays)?)
}
