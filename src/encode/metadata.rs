//! The values of the tap's own columns.

use chrono::{NaiveDate, NaiveDateTime, Timelike};

use super::value::Value;
use crate::value::number::{Mark, Number};
use crate::value::temporal::nanos_of;

/// The value of one of them, for all the rows of a sheet.
#[derive(PartialEq)]
pub enum MetadataValue {
    Null,
    Text(String),
    Integer(i64),
    /// In JSON's grammar.
    Number(Vec<u8>),
    Boolean(bool),
    Date(NaiveDate),
    /// In UTC.
    Moment(NaiveDateTime),
    /// Each record's own `_rescued_data`.
    Rescued,
    /// Each row's number, plus this.
    RowNumber(u64),
    /// This text, and each row's own id.
    RowId(String),
}

impl MetadataValue {
    #[inline(always)]
    pub fn is_constant(&self) -> bool {
        !matches!(self, Self::Rescued | Self::RowNumber(_) | Self::RowId(_))
    }

    /// Null for those that differ from row to row.
    pub fn constant(&self) -> Value<'_> {
        match *self {
            Self::Text(ref text) => Value::Text(text.as_bytes()),
            Self::Integer(value) => Value::Integer(value),
            Self::Number(ref digits) => Number::parse(digits, Mark::Point).map_or(Value::Null, Value::Number),
            Self::Boolean(value) => Value::Boolean(value),
            Self::Date(date) => Value::Date(date),
            Self::Moment(utc) => Value::DateTime { utc, fraction: b"" },
            Self::Null | Self::Rescued | Self::RowNumber(_) | Self::RowId(_) => Value::Null,
        }
    }
}

impl From<Value<'_>> for MetadataValue {
    fn from(value: Value) -> Self {
        let mut text = Vec::new();
        value.write_text(&mut text);
        match value {
            Value::Null => Self::Null,
            Value::Integer(value) => Self::Integer(value),
            Value::Number(_) => Self::Number(text),
            Value::Boolean(value) => Self::Boolean(value),
            Value::Date(date) => Self::Date(date),
            Value::DateTime { utc, fraction: [] } => Self::Moment(utc),
            Value::DateTime { utc, fraction } => Self::Moment(utc.with_nanosecond(nanos_of(fraction)).unwrap_or(utc)),
            Value::Text(_) | Value::Bytes(_) | Value::Json(_) => {
                Self::Text(String::from_utf8_lossy(&text).into_owned())
            }
        }
    }
}
