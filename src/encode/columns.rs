//! Writes records as Arrow columns.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal64Array, Decimal128Array, Float64Array, Int64Array, RecordBatch,
    StringArray, TimestampMicrosecondArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use chrono::{NaiveDateTime, Timelike};

use super::coerce::Coerced;
use super::loss::Loss;
use super::typed::{Sink, micros_of};
use super::value::Value;
use super::{Block, Layout};
use crate::schema::{Digits, Storage};
use crate::value::Type;
use crate::value::number::Number;
use crate::value::plain;
use crate::value::plain::POWERS_OF_TEN;

/// One column of a block. Arrow's own builders cannot take a value back.
struct ColumnBuilder {
    name: String,
    kind: Type,
    storage: Storage,
    is_text: bool,
    /// The rows that are null.
    nulls: Vec<usize>,
    /// For each row its value or, if that is text, where it ends. A long decimal takes two places.
    numbers: Vec<i64>,
    text: Vec<u8>,
}

impl ColumnBuilder {
    fn places(&self) -> usize {
        if matches!(self.storage, Storage::Decimal { precision: 19.., .. }) { 2 } else { 1 }
    }

    fn push_as_text(&mut self, value: Value) {
        value.write_text(&mut self.text);
        self.numbers.push(self.text.len() as i64);
    }

    fn push_unscaled(&mut self, value: i128) {
        self.numbers.extend_from_slice(&[value as i64, (value >> 64) as i64][..self.places()]);
    }

    fn rows(&self) -> usize {
        self.numbers.len() >> (self.places() - 1)
    }

    fn repeat_last(&mut self, rows: usize) {
        let (last, places) = (self.rows() - 1, self.places());
        if self.nulls.last() == Some(&last) {
            self.nulls.extend(last + 1..rows);
        }
        if !self.is_text {
            return self.numbers.extend(self.numbers[last * places..].repeat(rows - last - 1));
        }
        let (start, end) = (last.checked_sub(1).map_or(0, |before| self.numbers[before] as usize), self.text.len());
        self.numbers.extend((1..rows - last).map(|times| (end + times * (end - start)) as i64));
        self.text.extend(self.text[start..].repeat(rows - last - 1));
    }

    fn truncate(&mut self, rows: usize) {
        self.nulls.pop_if(|row| *row == rows);
        self.numbers.truncate(rows * self.places());
        // A column of numbers has no text, so this cuts nothing from it.
        self.text.truncate(self.numbers.last().map_or(0, |&end| end as usize));
    }

    fn finish(&mut self, rows: usize) -> Result<ArrayRef> {
        let nulls = (!self.nulls.is_empty()).then(|| {
            let mut valid = vec![u8::MAX; rows.div_ceil(8)];
            self.nulls.drain(..).for_each(|row| valid[row / 8] &= !(1 << (row % 8)));
            NullBuffer::new(BooleanBuffer::new(valid.into(), 0, rows))
        });
        // Its own buffers stay, since they are in the cache, and the copies take no more room than they need.
        let numbers = &self.numbers;
        let array: ArrayRef = match (self.kind, self.storage) {
            _ if self.is_text => Arc::new(texts(&self.text, numbers, nulls)?),
            (_, Storage::Decimal { precision: precision @ ..=18, scale }) => Arc::new(
                Decimal64Array::new(numbers.clone().into(), nulls)
                    .with_precision_and_scale(precision as u8, scale as i8)?,
            ),
            (_, Storage::Decimal { precision, scale }) => {
                let values =
                    numbers.as_chunks().0.iter().map(|&[low, high]| i128::from(high) << 64 | i128::from(low as u64));
                Arc::new(
                    Decimal128Array::new(values.collect(), nulls)
                        .with_precision_and_scale(precision as u8, scale as i8)?,
                )
            }
            (_, Storage::Float) => {
                Arc::new(Float64Array::new(numbers.iter().map(|&bits| f64::from_bits(bits as u64)).collect(), nulls))
            }
            (Type::Boolean, _) => Arc::new(BooleanArray::new(numbers.iter().map(|&value| value != 0).collect(), nulls)),
            (Type::Date, _) => Arc::new(Date32Array::new(numbers.iter().map(|&day| day as i32).collect(), nulls)),
            (Type::DateTime, _) => {
                Arc::new(TimestampMicrosecondArray::new(numbers.clone().into(), nulls).with_timezone("UTC"))
            }
            _ => Arc::new(Int64Array::new(numbers.clone().into(), nulls)),
        };
        self.numbers.clear();
        self.text.clear();
        Ok(array)
    }
}

/// It checks what `StringArray::try_new` does, whose check of UTF-8 would take a twentieth of a load.
#[allow(unsafe_code)]
fn texts(bytes: &[u8], ends: &[i64], nulls: Option<NullBuffer>) -> Result<StringArray> {
    i32::try_from(bytes.len()).context("a column holds over 2 GiB of text in one chunk")?;
    let text = simdutf8::basic::from_utf8(bytes)?;
    ensure!(ends.iter().all(|&end| text.is_char_boundary(end as usize)), "a text ends inside a character");
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == ends.len()));
    let offsets = OffsetBuffer::new(std::iter::once(0).chain(ends.iter().map(|&end| end as i32)).collect());
    // SAFETY: the text is UTF-8, each offset is at a character's edge within it, and each row has a bit for null.
    Ok(unsafe { StringArray::new_unchecked(offsets, bytes.to_vec().into(), nulls) })
}

pub struct ColumnSink {
    columns: Vec<ColumnBuilder>,
    rows: usize,
    /// A time is cut to the microsecond, and does not make its column text.
    cuts_times: bool,
}

impl ColumnSink {
    pub fn new(layout: &Layout) -> Self {
        let mut columns = Vec::new();
        for column in layout.stored_columns() {
            let (name, kind, storage) = (column.name.to_owned(), column.kind, column.digits.storage(column.kind));
            let is_text =
                storage == Storage::Text || matches!(kind, Type::String | Type::Binary | Type::Object | Type::Array);
            columns.push(ColumnBuilder {
                name,
                kind,
                storage,
                is_text,
                nulls: Vec::new(),
                numbers: Vec::new(),
                text: Vec::new(),
            });
        }
        Self { columns, rows: 0, cuts_times: layout.options.has_machine_types }
    }
}

pub fn digits_of(value: Value) -> Option<Digits> {
    let count = |digits: i64| digits.clamp(0, u32::MAX.into()) as u32;
    match value {
        Value::Number(number) => {
            let (whole, fraction) = number.digits();
            Some(Digits { whole: count(whole), fraction: count(fraction), is_float: false })
        }
        Value::DateTime { utc, fraction } => {
            let written = fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1);
            Some(Digits {
                whole: 0,
                is_float: false,
                fraction: if utc.nanosecond().is_multiple_of(1000) { count(written as i64) } else { 9 },
            })
        }
        _ => None,
    }
}

impl Sink for ColumnSink {
    fn as_stored<'v>(&self, coerced: Coerced<'v>, _: bool) -> Coerced<'v> {
        let is_finer = |time| digits_of(time).is_some_and(|digits| !Storage::Usual.holds(digits));
        match coerced.value {
            Value::DateTime { utc, fraction } if self.cuts_times && is_finer(coerced.value) => {
                let utc = utc.with_nanosecond(utc.nanosecond() / 1000 * 1000).unwrap_or(utc);
                let loss = coerced.loss.or(Some(Loss::Altered("has digits past the microsecond")));
                Coerced { value: Value::DateTime { utc, fraction: &fraction[..fraction.len().min(6)] }, loss }
            }
            _ => coerced,
        }
    }

    const FILLS_COLUMNS: bool = true;

    fn fill_up(&mut self, column: usize) {
        self.columns[column].repeat_last(self.rows);
    }

    fn begin_record(&mut self) {}

    #[inline(always)]
    fn null(&mut self, column: usize) {
        let column = &mut self.columns[column];
        column.nulls.push(column.rows());
        if column.places() == 2 {
            column.numbers.push(0);
        }
        column.numbers.push(column.text.len() as i64);
    }

    #[inline(always)]
    fn text(&mut self, column: usize, onward: &[u8], len: usize) {
        let column = &mut self.columns[column];
        plain::append(&mut column.text, onward, len);
        column.numbers.push(column.text.len() as i64);
    }

    #[inline(always)]
    fn integer(&mut self, column: usize, value: i64) {
        self.columns[column].numbers.push(value);
    }

    #[inline(always)]
    fn decimal(&mut self, column: usize, unscaled: i64, own_scale: u32) -> bool {
        let column = &mut self.columns[column];
        // Both are exact as floats, so their quotient is the nearest one.
        if column.storage == Storage::Float && unscaled != 0 && unscaled.abs() < POWERS_OF_TEN[15] {
            column.numbers.push((unscaled as f64 / POWERS_OF_TEN[own_scale as usize] as f64).to_bits() as i64);
            return true;
        }
        let Storage::Decimal { precision: ..=18, scale } = column.storage else { return false };
        let factor = scale.checked_sub(own_scale).map(|places| POWERS_OF_TEN[places as usize]);
        let value =
            factor.and_then(|factor| unscaled.checked_mul(factor)).filter(|value| value.abs() < POWERS_OF_TEN[18]);
        column.numbers.extend(value);
        value.is_some()
    }

    fn number(&mut self, column: usize, value: Number) {
        let column = &mut self.columns[column];
        match column.storage {
            Storage::Decimal { scale, .. } => column.push_unscaled(value.scaled(scale.into()).unwrap_or_default()),
            Storage::Float => column.numbers.push(value.nearest_float().to_bits() as i64),
            Storage::Usual | Storage::Text => column.push_as_text(Value::Number(value)),
        }
    }

    #[inline(always)]
    fn boolean(&mut self, column: usize, value: bool) {
        self.integer(column, value.into());
    }

    #[inline(always)]
    fn date(&mut self, column: usize, days: i32) {
        self.integer(column, days.into());
    }

    #[inline(always)]
    fn micros(&mut self, column: usize, micros: i64) -> bool {
        let is_number = !self.columns[column].is_text;
        if is_number {
            self.integer(column, micros);
        }
        is_number
    }

    fn moment(&mut self, column: usize, utc: NaiveDateTime, fraction: &[u8]) {
        if !self.micros(column, micros_of(utc, fraction)) {
            self.columns[column].push_as_text(Value::DateTime { utc, fraction });
        }
    }

    fn lacks_room(&self, column: usize, value: Value) -> Option<Digits> {
        let (storage, needed) = (self.columns[column].storage, digits_of(value)?);
        // 1.500 fits two decimals.
        let is_exact = match (storage, value) {
            (Storage::Float, Value::Number(number)) => return (!number.is_a_float()).then_some(Digits::ANY),
            (Storage::Decimal { scale, .. }, Value::Number(number)) => {
                storage.holds(Digits { fraction: 0, ..needed }) && number.scaled(scale.into()).is_some()
            }
            _ => storage.holds(needed),
        };
        (!is_exact).then_some(needed)
    }

    #[inline(always)]
    fn end_record(&mut self) {
        self.rows += 1;
    }

    fn take_back(&mut self) {
        for column in &mut self.columns {
            column.truncate(self.rows);
        }
    }

    fn end(&self) -> usize {
        self.rows
    }

    fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column.text.len() + size_of_val(&column.numbers[..])).sum()
    }

    fn finish(&mut self) -> Result<Block> {
        let (rows, mut arrays) = (std::mem::take(&mut self.rows), Vec::new());
        for column in &mut self.columns {
            arrays.push((column.name.clone(), column.finish(rows)?, true));
        }
        Ok(Block::Columns(RecordBatch::try_from_iter_with_nullable(arrays)?))
    }
}
