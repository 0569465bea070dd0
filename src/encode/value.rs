//! A value of one of the types that a column can have.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::{NaiveDate, NaiveDateTime};

use crate::value::number::Number;
use crate::value::temporal::{self};

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    /// UTF-8 with no U+0000.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Integer(i64),
    Number(Number<'a>),
    Boolean(bool),
    Date(NaiveDate),
    /// `fraction` is the digits after the second, as written.
    DateTime {
        utc: NaiveDateTime,
        fraction: &'a [u8],
    },
    /// An object or an array, as strict JSON on one line.
    Json(&'a [u8]),
}

impl Value<'_> {
    /// Appends the value as the text that JSON has for it, less any quotes and escapes.
    pub fn write_text(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Text(text) | Self::Json(text) => out.extend_from_slice(text),
            Self::Bytes(bytes) => out.extend_from_slice(BASE64.encode(bytes).as_bytes()),
            Self::Integer(value) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            Self::Number(number) => number.write(out),
            Self::Boolean(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Date(date) => temporal::write_date(out, date),
            Self::DateTime { utc, fraction } => {
                temporal::write_date_time(out, utc);
                if !fraction.is_empty() {
                    out.push(b'.');
                    out.extend_from_slice(fraction);
                }
                out.push(b'Z');
            }
        }
    }
}
