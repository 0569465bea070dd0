//! Makes a value of its column's type from one cell, in whatever way the cell is spelled.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::{NaiveDate, NaiveDateTime};

use crate::format::json;
use crate::schema::{Column, SchemaOptions};
use crate::value::number::{Mark, Number};
use crate::value::row::{Cell, Kind};
use crate::value::temporal::{self, Clock, Day, Moment};
use crate::value::votes::{Question, Spelling};
use crate::value::{Type, boolean, trim};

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

/// Why a value does not say all that its cell does. The cell's text is then rescued.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// The value has a harmless change.
    Altered(&'static str),
    /// A part of the value is lost.
    Damaged,
    /// The value is null. An answer to the question might have helped.
    Misfit(Option<Question>),
    /// The value is null, since the time zone has no such moment.
    NoSuchTime,
}

#[derive(Clone, Copy, Debug)]
pub struct Coerced<'a> {
    pub value: Value<'a>,
    pub loss: Option<Loss>,
}

const NULL: Coerced = exact(Value::Null);
const MISFIT: Coerced = lost(Loss::Misfit(None));
const WITHOUT_NUL: Loss = Loss::Altered("holds U+0000, which was removed");

const fn exact(value: Value) -> Coerced {
    Coerced { value, loss: None }
}

const fn lost(loss: Loss) -> Coerced<'static> {
    Coerced { value: Value::Null, loss: Some(loss) }
}

/// `spelling` is asked only for a value that needs it, since the first answer means searching the file.
/// A value that is not the cell's own text is built in `scratch`.
#[inline]
pub fn coerce_cell<'a>(
    column: &Column,
    cell: Cell,
    text: &'a [u8],
    options: &SchemaOptions,
    spelling: &mut dyn FnMut(Question) -> Spelling,
    scratch: &'a mut Vec<u8>,
) -> Coerced<'a> {
    // A string of a typed format keeps its type, unless the user chose another.
    let converts = cell.kind == Kind::Text || cell.kind == Kind::String && (column.forced || options.compat);
    let trimmed = trim(text);
    let is_json = |kind| converts && json::is_valid(trimmed, kind, options.read.limits.json_depth);
    match (column.kind, cell.kind) {
        (_, Kind::Null) => NULL,
        (_, Kind::Text) if text.is_empty() => NULL,
        _ if options.typing.means_null(text) => NULL,
        (_, Kind::Broken) => MISFIT,
        (Type::Binary, Kind::Binary) => exact(Value::Bytes(text)),
        (Type::String, Kind::Binary) if simdutf8::basic::from_utf8(text).is_err() => MISFIT,
        (Type::String | Type::Binary, _) => string(text, scratch),
        _ if converts && trimmed.is_empty() => NULL,
        (Type::Integer | Type::Number, Kind::Integer | Kind::Number) => {
            number(column, Number::parse(text, Mark::Point), true)
        }
        (Type::Number, Kind::Long) if column.forced => number(column, Number::parse(text, Mark::Point), true),
        (Type::Integer | Type::Number, _) if converts && options.compat => legacy_number(column, trimmed),
        (Type::Integer | Type::Number, _) if converts => spelled_number(column, trimmed, spelling),
        (Type::Integer | Type::Number, Kind::Boolean) if options.compat || column.forced => {
            number(column, Number::parse(if text == b"true" { b"1" } else { b"0" }, Mark::Point), true)
        }
        (Type::Boolean, Kind::Boolean | Kind::Integer | Kind::Text | Kind::String)
            if converts || cell.kind != Kind::String =>
        {
            boolean(trimmed, column.forced).map_or(MISFIT, |value| exact(Value::Boolean(value)))
        }
        (Type::Date | Type::DateTime, Kind::Text | Kind::String | Kind::Integer | Kind::Date | Kind::DateTime) => {
            moment(column, cell.kind, trimmed, options, spelling)
        }
        (Type::Object, Kind::Object) | (Type::Array, Kind::Array) if cell.plain => exact(Value::Json(text)),
        (Type::Object, Kind::Object) | (Type::Array, Kind::Array) => nested(text, scratch),
        (Type::Object, _) if is_json(Kind::Object) => nested(trimmed, scratch),
        (Type::Array, _) if is_json(Kind::Array) => nested(trimmed, scratch),
        _ => MISFIT,
    }
}

/// PostgreSQL cannot store U+0000.
fn string<'a>(text: &'a [u8], scratch: &'a mut Vec<u8>) -> Coerced<'a> {
    if memchr::memchr(0, text).is_none() {
        return exact(Value::Text(text));
    }
    scratch.clear();
    scratch.extend(text.iter().filter(|&&byte| byte != 0));
    Coerced { value: Value::Text(scratch), loss: Some(WITHOUT_NUL) }
}

fn nested<'a>(text: &[u8], scratch: &'a mut Vec<u8>) -> Coerced<'a> {
    scratch.clear();
    let mended = json::mend(text, scratch);
    let loss = if mended.replaced_value { Some(Loss::Damaged) } else { mended.removed_nul.then_some(WITHOUT_NUL) };
    Coerced { value: Value::Json(scratch), loss }
}

/// A whole number past 64 bits is an identifier, unless its format or the user says that it is a number.
fn number<'a>(column: &Column, number: Option<Number<'a>>, is_typed: bool) -> Coerced<'a> {
    let Some(number) = number else { return MISFIT };
    if column.kind == Type::Integer {
        return number.to_integer().map_or(MISFIT, |value| exact(Value::Integer(value)));
    }
    if number.is_whole() && number.to_integer().is_none() && !is_typed && !column.forced {
        return MISFIT;
    }
    exact(Value::Number(number))
}

fn spelled_number<'a>(column: &Column, text: &'a [u8], spelling: &mut dyn FnMut(Question) -> Spelling) -> Coerced<'a> {
    let (point, comma) = (Number::parse(text, Mark::Point), Number::parse(text, Mark::Comma));
    if point.or(comma).is_none() || !text.iter().any(|byte| matches!(byte, b'.' | b',')) {
        return number(column, point, false);
    }
    let Spelling { mark, has_both_marks, .. } = spelling(Question::Mark);
    let chosen = match (mark, point, comma) {
        (Some(Mark::Point), ..) => point,
        (Some(Mark::Comma), ..) => comma,
        (None, Some(point), Some(_)) => Some(point).filter(|point| point.has_mark() && !has_both_marks),
        (None, ..) => point.or(comma),
    };
    if chosen.is_none() { lost(Loss::Misfit(Some(Question::Mark))) } else { number(column, chosen, false) }
}

fn legacy_number<'a>(column: &Column, text: &'a [u8]) -> Coerced<'a> {
    let mut coerced = number(column, Number::parse_zero_padded(text), false);
    if coerced.loss.is_none() && Number::parse(text, Mark::Point).is_none() {
        coerced.loss = Some(Loss::Altered("lost its leading zeros or sign"));
    }
    coerced
}

fn moment<'a>(
    column: &Column,
    kind: Kind,
    text: &'a [u8],
    options: &SchemaOptions,
    spelling: &mut dyn FnMut(Question) -> Spelling,
) -> Coerced<'a> {
    let format = column.date_format.as_ref().filter(|_| !matches!(kind, Kind::Date | Kind::DateTime));
    let (date, clock) = match format {
        Some(format) => {
            let Some(local) = format.parse(text) else { return MISFIT };
            (local.date(), format.has_time().then(|| Clock { time: local.time(), ..Clock::default() }))
        }
        None => {
            let Some(Moment { day, clock }) = Moment::parse(text) else { return MISFIT };
            let order = if matches!(day, Day::Known(_)) { None } else { spelling(Question::Order).order };
            let Some(date) = day.under(order) else { return lost(Loss::Misfit(Some(Question::Order))) };
            (date, clock)
        }
    };
    if column.kind == Type::Date {
        return if clock.is_none_or(|clock| clock.is_midnight()) { exact(Value::Date(date)) } else { MISFIT };
    }
    match temporal::to_utc(date, clock, options.typing.zone) {
        Some(utc) => exact(Value::DateTime { utc, fraction: clock.unwrap_or_default().fraction }),
        None => lost(Loss::NoSuchTime),
    }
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
