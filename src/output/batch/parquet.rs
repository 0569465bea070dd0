//! Turns a file of flat JSON records into Parquet, with no value changed.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, PrimitiveArray, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use chrono::{DateTime, NaiveDate};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use tempfile::NamedTempFile;

use crate::config::choices::BatchCompression;
use crate::schema::Type;
use crate::value::number::{Mark, Number};

const BLOCK_BYTES: usize = 1 << 20;
const GROUP_BYTES: usize = 16 << 20;
const DECIMAL_DIGITS: i64 = 38;

/// What a column's values need, where that is more than its type says.
#[derive(Clone, Copy, Default)]
struct Needs {
    whole_digits: i64,
    scale: i64,
    finer_than_micros: bool,
}

/// Appends a record's values, which come in the order of the columns.
struct Values<'a, 'de>(&'a mut Vec<&'de str>);

impl<'de> Visitor<'de> for Values<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a record")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((_, value)) = map.next_entry::<IgnoredAny, &RawValue>()? {
            self.0.push(value.get());
        }
        Ok(())
    }
}

/// Gives the values of a block of records at a time, row by row.
fn for_each_block(lines: &NamedTempFile, mut take: impl FnMut(&[&str]) -> Result<()>) -> Result<()> {
    let (mut reader, mut block) = (BufReader::new(lines.reopen()?), String::new());
    loop {
        block.clear();
        while block.len() < BLOCK_BYTES && reader.read_line(&mut block)? > 0 {}
        if block.is_empty() {
            return Ok(());
        }
        let mut values = Vec::new();
        for line in block.lines() {
            serde::Deserializer::deserialize_map(&mut serde_json::Deserializer::from_str(line), Values(&mut values))?;
        }
        take(&values)?;
    }
}

fn column_of<'a>(values: &'a [&'a str], index: usize, width: usize) -> impl Iterator<Item = Option<&'a str>> {
    values.iter().skip(index).step_by(width).map(|value| Some(*value).filter(|value| *value != "null"))
}

fn array<'a>(kind: Type, needs: Needs, values: impl Iterator<Item = Option<&'a str>>) -> Result<ArrayRef> {
    fn parsed<'a, T, A: FromIterator<Option<T>>>(
        values: impl Iterator<Item = Option<&'a str>>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<A> {
        values
            .map(|value| value.map(|text| parse(text).with_context(|| format!("cannot store {text}"))).transpose())
            .collect()
    }
    let unquoted = |text: &str| {
        if text.starts_with('"') { serde_json::from_str::<String>(text).ok() } else { Some(text.to_owned()) }
    };
    Ok(match kind {
        Type::Integer => Arc::new(parsed::<_, PrimitiveArray<Int64Type>>(values, |text| text.parse::<i64>().ok())?),
        Type::Boolean => Arc::new(parsed::<_, BooleanArray>(values, |text| text.parse::<bool>().ok())?),
        Type::Number if needs.whole_digits + needs.scale <= DECIMAL_DIGITS => {
            let scaled = |text: &str| Number::parse(text.as_bytes(), Mark::Point)?.scaled(needs.scale);
            Arc::new(
                parsed::<_, PrimitiveArray<Decimal128Type>>(values, scaled)?
                    .with_precision_and_scale(DECIMAL_DIGITS as u8, needs.scale as i8)?,
            )
        }
        Type::Date => Arc::new(parsed::<_, Date32Array>(values, |text| {
            Some(text.trim_matches('"').parse::<NaiveDate>().ok()?.to_epoch_days())
        })?),
        Type::DateTime if !needs.finer_than_micros => {
            let micros =
                |text: &str| Some(DateTime::parse_from_rfc3339(text.trim_matches('"')).ok()?.timestamp_micros());
            Arc::new(parsed::<_, TimestampMicrosecondArray>(values, micros)?.with_timezone("UTC"))
        }
        _ => Arc::new(parsed::<_, StringArray>(values, unquoted)?),
    })
}

/// Reads the lines twice: first for the digits that each column needs, then to write them.
pub fn convert(
    lines: &NamedTempFile,
    out: NamedTempFile,
    columns: &[(String, Type)],
    compression: BatchCompression,
) -> Result<NamedTempFile> {
    let (width, mut needs) = (columns.len(), vec![Needs::default(); columns.len()]);
    for_each_block(lines, |values| {
        for (index, ((_, kind), needs)) in columns.iter().zip(&mut needs).enumerate() {
            for text in
                column_of(values, index, width).flatten().filter(|_| matches!(kind, Type::Number | Type::DateTime))
            {
                let (whole_digits, scale) =
                    Number::parse(text.as_bytes(), Mark::Point).map_or((0, 0), |number| number.digits());
                (needs.whole_digits, needs.scale) = (needs.whole_digits.max(whole_digits), needs.scale.max(scale));
                needs.finer_than_micros |= text.len() > r#""2025-01-15T08:30:00.123456Z""#.len();
            }
        }
        Ok(())
    })?;
    let batch = |values: &[&str]| {
        let arrays = columns.iter().enumerate().map(|(index, (name, kind))| {
            Ok((name, array(*kind, needs[index], column_of(values, index, width))?, true))
        });
        anyhow::Ok(RecordBatch::try_from_iter_with_nullable(arrays.collect::<Result<Vec<_>>>()?)?)
    };
    let codec = if compression == BatchCompression::Gzip {
        Compression::GZIP(Default::default())
    } else {
        Compression::UNCOMPRESSED
    };
    let mut writer = ArrowWriter::try_new(
        out,
        batch(&[])?.schema(),
        Some(WriterProperties::builder().set_compression(codec).build()),
    )?;
    for_each_block(lines, |values| {
        writer.write(&batch(values)?)?;
        if writer.memory_size() >= GROUP_BYTES {
            writer.flush()?;
        }
        Ok(())
    })?;
    Ok(writer.into_inner()?)
}
