//! What the binary writers share: each takes a record as typed values, the usual ones straight from their cells.

use anyhow::Result;
use chrono::{NaiveDateTime, Timelike};
use chrono_tz::Tz;

use super::coerce::Coerced;
use super::metadata::MetadataValue;
use super::value::Value;
use super::writer::NO_CELL;
use super::{Block, Layout, RecordWriter, RowNumbers};
use crate::base::scan::start_of;
use crate::schema::Digits;
use crate::value::Type;
use crate::value::number::{Mark, Number};
use crate::value::plain::{BLOCK, days, is_boolean, is_date, is_date_time, is_number, micros, unscaled};
use crate::value::row::{Cell, Kind, Row};
use crate::value::temporal::nanos_of;
use crate::value::unit::Unit;

/// Takes one value for each column in turn.
pub trait Sink {
    /// As [`RecordWriter`] has them.
    const LONGEST_KEY: Option<usize> = None;
    fn as_stored<'v>(&self, coerced: Coerced<'v>, is_key: bool) -> Coerced<'v>;

    /// A column whose value is the same for many records gets it only once, after them, and then [`Sink::fill_up`].
    const FILLS_COLUMNS: bool = false;
    /// Gives the column's last value to all the records that it lacks.
    fn fill_up(&mut self, _column: usize) {}

    fn begin_record(&mut self);
    fn null(&mut self, column: usize);
    /// For a string, or JSON. `onward` starts with the text, and may go on past it.
    fn text(&mut self, column: usize, onward: &[u8], len: usize);
    fn integer(&mut self, column: usize, value: i64);
    /// `unscaled` has `scale` of its digits after the point. If it returns false, [`Sink::number`] gets the value.
    fn decimal(&mut self, column: usize, unscaled: i64, scale: u32) -> bool;
    fn number(&mut self, column: usize, value: Number);
    fn boolean(&mut self, column: usize, value: bool);
    /// In days since 1970.
    fn date(&mut self, column: usize, days: i32);
    /// In microseconds since 1970. If it returns false, [`Sink::moment`] gets the value.
    fn micros(&mut self, column: usize, micros: i64) -> bool;
    /// `fraction` is the digits after the second, where `utc` does not hold them.
    fn moment(&mut self, column: usize, utc: NaiveDateTime, fraction: &[u8]);
    /// The digits that the column would need for a value which it cannot hold.
    fn lacks_room(&self, column: usize, value: Value) -> Option<Digits>;
    fn end_record(&mut self);
    fn take_back(&mut self);
    fn end(&self) -> usize;
    fn bytes(&self) -> usize;
    fn finish(&mut self) -> Result<Block>;
}

#[derive(Clone, Copy)]
struct Field {
    cell: usize,
    /// `None` where every value needs coercion.
    kind: Option<Type>,
    is_nullable: bool,
}

pub struct TypedWriter<'a, S> {
    layout: &'a Layout,
    sink: S,
    fields: Vec<Field>,
    /// A moment also in microseconds, which it would take long to count for each row.
    metadata: Vec<(i64, MetadataValue)>,
    /// Records have ended since the sink was last given those of them that are constant.
    owes_constants: bool,
    scratch: Vec<u8>,
}

impl<'a, S: Sink> TypedWriter<'a, S> {
    pub fn new(layout: &'a Layout, sink: S) -> Self {
        let mut fields = Vec::new();
        for field in &layout.fields {
            let column = layout.column_of(field);
            let has_other_mark = column.kind == Type::Number && layout.options.typing.given.mark == Some(Mark::Comma);
            let is_plain = column.date_format.is_none() && column.unit != Some(Unit::PERCENT) && !has_other_mark;
            fields.push(Field { cell: NO_CELL, kind: is_plain.then_some(column.kind), is_nullable: !field.is_key });
        }
        Self { layout, sink, fields, metadata: Vec::new(), owes_constants: false, scratch: Vec::new() }
    }

    /// Returns false, and writes nothing, if the cell needs coercion.
    #[inline(always)]
    fn write_plain(sink: &mut S, index: usize, field: Field, cell: Cell, row: &Row, is_utc: bool) -> bool {
        let len = (cell.end - cell.start) as usize;
        if cell.kind == Kind::Null || len == 0 && cell.kind != Kind::String {
            let is_null = field.is_nullable && matches!(cell.kind, Kind::Null | Kind::Text);
            if is_null {
                sink.null(index);
            }
            return is_null;
        }
        let (Some(kind), onward) = (field.kind, row.onward(cell)) else { return false };
        if kind == Type::String {
            let is_text = matches!(cell.kind, Kind::Text | Kind::String)
                && (cell.plain || onward.first() != Some(&b'=') && memchr::memchr(0, &onward[..len]).is_none());
            if is_text {
                sink.text(index, onward, len);
            }
            return is_text;
        }
        let spare = &mut None;
        let text: &[u8; BLOCK] = start_of(onward, spare);
        match (kind, cell.kind) {
            _ if len > BLOCK - 2 => return false,
            (Type::Integer, Kind::Text | Kind::Integer) if is_number(text, len, false) => {
                sink.integer(index, unscaled(text, len).0);
            }
            (Type::Number, Kind::Text | Kind::Integer | Kind::Number) if len <= 18 && is_number(text, len, true) => {
                let (unscaled, scale) = unscaled(text, len);
                return sink.decimal(index, unscaled, scale);
            }
            (Type::Boolean, Kind::Text | Kind::Boolean) if is_boolean(text, len) => {
                sink.boolean(index, len == 4);
            }
            (Type::Date, Kind::Text | Kind::String | Kind::Date) if len == 10 && is_date(text) => {
                sink.date(index, days(text));
            }
            (Type::DateTime, Kind::Text | Kind::String | Kind::DateTime) if len >= 19 => {
                let has_zone = text[len - 1] == b'Z';
                let end = len - usize::from(has_zone);
                return (has_zone || is_utc)
                    && end <= 26
                    && is_date_time(text, end)
                    && sink.micros(index, micros(text, end));
            }
            _ => return false,
        }
        true
    }

    fn fill_constant_columns(&mut self) {
        if !std::mem::take(&mut self.owes_constants) {
            return;
        }
        for (column, (_, value)) in
            (self.fields.len()..).zip(&self.metadata).filter(|(_, (_, value))| value.is_constant())
        {
            Self::write(&mut self.sink, &mut self.scratch, column, value.constant());
            self.sink.fill_up(column);
        }
    }

    fn write(sink: &mut S, scratch: &mut Vec<u8>, column: usize, value: Value) {
        match value {
            Value::Null => sink.null(column),
            Value::Text(text) | Value::Json(text) => sink.text(column, text, text.len()),
            Value::Bytes(_) => {
                scratch.clear();
                value.write_text(scratch);
                sink.text(column, scratch, scratch.len());
            }
            Value::Integer(value) => sink.integer(column, value),
            Value::Number(value) => sink.number(column, value),
            Value::Boolean(value) => sink.boolean(column, value),
            Value::Date(date) => sink.date(column, date.to_epoch_days()),
            Value::DateTime { utc, fraction } => sink.moment(column, utc, fraction),
        }
    }
}

/// To the nearest microsecond.
pub fn micros_of(utc: NaiveDateTime, fraction: &[u8]) -> i64 {
    utc.and_utc().timestamp() * 1_000_000 + i64::from((utc.nanosecond() + nanos_of(fraction) + 500) / 1000)
}

impl<S: Sink> RecordWriter for TypedWriter<'_, S> {
    const LONGEST_KEY: Option<usize> = S::LONGEST_KEY;

    fn as_stored<'v>(&self, coerced: Coerced<'v>, is_key: bool) -> Coerced<'v> {
        self.sink.as_stored(coerced, is_key)
    }

    fn bind(&mut self, cell_of_field: &[usize]) {
        for (field, &cell) in self.fields.iter_mut().zip(cell_of_field) {
            field.cell = cell;
        }
    }

    fn set_metadata(&mut self, values: Vec<MetadataValue>) {
        self.fill_constant_columns();
        let micros =
            |value: &MetadataValue| if let MetadataValue::Moment(utc) = value { micros_of(*utc, b"") } else { 0 };
        self.metadata = values.into_iter().map(|value| (micros(&value), value)).collect();
    }

    #[inline(always)]
    fn begin_record(&mut self) {
        self.sink.begin_record();
    }

    #[inline(never)]
    fn shortcut(&mut self, from: usize, row: &Row) -> Option<usize> {
        let typing = &self.layout.options.typing;
        let (has_null_values, is_utc) = (!typing.null_values.is_empty(), typing.zone == Tz::UTC);
        for (index, &field) in self.fields.iter().enumerate().skip(from) {
            let cell = row.cells.get(field.cell).copied().unwrap_or_default();
            if has_null_values && typing.means_null(row.text(cell))
                || !Self::write_plain(&mut self.sink, index, field, cell, row, is_utc)
            {
                return Some(index);
            }
        }
        None
    }

    fn lacks_room(&self, field: usize, value: Value) -> Option<Digits> {
        self.sink.lacks_room(field, value)
    }

    fn value(&mut self, field: usize, value: Value) {
        Self::write(&mut self.sink, &mut self.scratch, field, value);
    }

    #[inline(always)]
    fn end_record(&mut self, rescued: Option<&[u8]>, numbers: RowNumbers) {
        let Self { sink, scratch, .. } = self;
        for (column, (micros, value)) in (self.fields.len()..).zip(&self.metadata) {
            match (value, rescued) {
                _ if S::FILLS_COLUMNS && value.is_constant() => self.owes_constants = true,
                (MetadataValue::Null, _) | (MetadataValue::Rescued, None) => sink.null(column),
                (MetadataValue::Rescued, Some(text)) => sink.text(column, text, text.len()),
                (MetadataValue::Text(text), _) => sink.text(column, text.as_bytes(), text.len()),
                (MetadataValue::Moment(_), _) if sink.micros(column, *micros) => {}
                (MetadataValue::RowNumber(added), _) => sink.integer(column, (numbers.in_sheet + added) as i64),
                (MetadataValue::RowId(prefix), _) => {
                    scratch.clear();
                    scratch.extend_from_slice(prefix.as_bytes());
                    numbers.write_id(scratch);
                    sink.text(column, scratch, scratch.len());
                }
                _ => Self::write(sink, scratch, column, value.constant()),
            }
        }
        sink.end_record();
    }

    fn take_back(&mut self) {
        self.sink.take_back();
    }

    fn end(&self) -> usize {
        self.sink.end()
    }

    fn bytes(&self) -> usize {
        self.sink.bytes()
    }

    fn finish(&mut self) -> Result<Block> {
        self.fill_constant_columns();
        self.sink.finish()
    }
}
