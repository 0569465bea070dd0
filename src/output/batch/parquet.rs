//! Writes gathered columns as a Parquet file, with no value changed.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Decimal128Array, RecordBatch, TimestampMicrosecondArray};
use chrono::DateTime;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tempfile::NamedTempFile;

use super::BatchCompression;
use crate::value::Type;
use crate::value::number::{Mark, Number};

const GROUP_BYTES: usize = 16 << 20;
const DECIMAL_DIGITS: u8 = 38;

/// How a column is stored. Numbers and date-times stay text where Parquet's type would lose a digit.
#[derive(Clone, Copy)]
enum Storage {
    AsItIs,
    Decimal { scale: i8 },
    Micros,
}

fn parse_number(text: &str) -> Option<Number<'_>> {
    Number::parse(text.as_bytes(), Mark::Point)
}

fn choose_storage(batches: &[RecordBatch], index: usize, kind: Type) -> Storage {
    let texts = || batches.iter().flat_map(|batch| batch.column(index).as_string::<i32>()).flatten();
    match kind {
        Type::Number => {
            let (mut whole_digits, mut scale) = (0, 0);
            for (before, after) in texts().filter_map(parse_number).map(|number| number.digits()) {
                whole_digits = whole_digits.max(before);
                scale = scale.max(after);
            }
            if whole_digits + scale <= DECIMAL_DIGITS.into() {
                Storage::Decimal { scale: scale as i8 }
            } else {
                Storage::AsItIs
            }
        }
        Type::DateTime if texts().all(|text| text.len() <= "2025-01-15T08:30:00.123456Z".len()) => Storage::Micros,
        _ => Storage::AsItIs,
    }
}

fn parsed<T, A: FromIterator<Option<T>>>(texts: &ArrayRef, parse: impl Fn(&str) -> Option<T>) -> Result<A> {
    let checked = |text: &str| parse(text).with_context(|| format!("cannot store {text}"));
    texts.as_string::<i32>().iter().map(|text| text.map(checked).transpose()).collect()
}

fn stored(array: &ArrayRef, storage: Storage) -> Result<ArrayRef> {
    Ok(match storage {
        Storage::AsItIs => Arc::clone(array),
        Storage::Decimal { scale } => {
            let decimals: Decimal128Array = parsed(array, |text| parse_number(text)?.scaled(scale.into()))?;
            Arc::new(decimals.with_precision_and_scale(DECIMAL_DIGITS, scale)?)
        }
        Storage::Micros => {
            let micros: TimestampMicrosecondArray =
                parsed(array, |text| Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp_micros()))?;
            Arc::new(micros.with_timezone("UTC"))
        }
    })
}

pub fn write(
    batches: Vec<RecordBatch>,
    out: NamedTempFile,
    columns: &[(String, Type)],
    compression: BatchCompression,
) -> Result<NamedTempFile> {
    let storages: Vec<Storage> =
        columns.iter().enumerate().map(|(index, (_, kind))| choose_storage(&batches, index, *kind)).collect();
    let convert = |batch: &RecordBatch| {
        let mut arrays = Vec::new();
        for (((name, _), array), &storage) in columns.iter().zip(batch.columns()).zip(&storages) {
            arrays.push((name, stored(array, storage)?, true));
        }
        anyhow::Ok(RecordBatch::try_from_iter_with_nullable(arrays)?)
    };
    let codec = match compression {
        BatchCompression::Gzip => Compression::GZIP(Default::default()),
        BatchCompression::None => Compression::UNCOMPRESSED,
    };
    let schema = convert(&batches.first().context("a batch file has no rows")?.slice(0, 0))?.schema();
    let mut writer =
        ArrowWriter::try_new(out, schema, Some(WriterProperties::builder().set_compression(codec).build()))?;
    for batch in batches {
        writer.write(&convert(&batch)?)?;
        if writer.memory_size() >= GROUP_BYTES {
            writer.flush()?;
        }
    }
    Ok(writer.into_inner()?)
}
