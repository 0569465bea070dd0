//! Writes one cell as its column's type, in whatever way it is spelled.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::base::json_text::write_string_without_nul;
use crate::config::TableSpec;
use crate::format::json;
use crate::schema::{Column, Type};
use crate::value::number::{Mark, Number};
use crate::value::row::{Cell, Kind};
use crate::value::temporal::{self, Clock, Day, Moment};
use crate::value::votes::{Question, Spelling};
use crate::value::{boolean, trim};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Written,
    /// Nothing was written, as there is no value.
    Null,
    /// Written with a harmless change, so the original is rescued too.
    Altered(&'static str),
    /// Written with a part of it lost.
    Damaged,
    /// Nothing was written. An answer to the question might have helped.
    Misfit(Option<Question>),
    /// Nothing was written, since the time zone has no such moment.
    NoSuchTime,
}

const MISFIT: Outcome = Outcome::Misfit(None);
const WITHOUT_NUL: Outcome = Outcome::Altered("holds U+0000, which was removed");

/// `spelling` is asked only for a value that needs it, since the first answer means searching the file.
pub fn fully(
    out: &mut Vec<u8>,
    column: &Column,
    cell: Cell,
    text: &[u8],
    spec: &TableSpec,
    spelling: &mut dyn FnMut(Question) -> Spelling,
) -> Outcome {
    // A string of a typed format keeps its type, unless the user chose another.
    let converts = cell.kind == Kind::Text || cell.kind == Kind::String && (column.forced || spec.compat);
    let trimmed = trim(text);
    match (column.kind, cell.kind) {
        (_, Kind::Null) => Outcome::Null,
        (_, Kind::Text) if text.is_empty() => Outcome::Null,
        _ if spec.typing.means_null(text) => Outcome::Null,
        (_, Kind::Broken) => MISFIT,
        (Type::Binary, Kind::Binary) => written(out, &[b"\"", BASE64.encode(text).as_bytes(), b"\""]),
        (Type::String, Kind::Binary) if simdutf8::basic::from_utf8(text).is_err() => MISFIT,
        (Type::String | Type::Binary, _) if write_string_without_nul(out, text) => WITHOUT_NUL,
        (Type::String | Type::Binary, _) => Outcome::Written,
        _ if converts && trimmed.is_empty() => Outcome::Null,
        (Type::Integer | Type::Number, Kind::Integer | Kind::Number) => {
            number(out, column, Number::parse(text, Mark::Point), true)
        }
        (Type::Number, Kind::Long) if column.forced => number(out, column, Number::parse(text, Mark::Point), true),
        (Type::Integer | Type::Number, _) if converts && spec.compat => legacy_number(out, column, trimmed),
        (Type::Integer | Type::Number, _) if converts => spelled_number(out, column, trimmed, spelling),
        (Type::Integer | Type::Number, Kind::Boolean) if spec.compat || column.forced => {
            written(out, &[if text == b"true" { b"1" } else { b"0" }])
        }
        (Type::Boolean, Kind::Boolean | Kind::Integer | Kind::Text | Kind::String)
            if converts || cell.kind != Kind::String =>
        {
            boolean(trimmed, column.forced)
                .map_or(MISFIT, |value| written(out, &[if value { b"true" } else { b"false" }]))
        }
        (Type::Date | Type::DateTime, Kind::Text | Kind::String | Kind::Integer | Kind::Date | Kind::DateTime) => {
            moment(out, column, cell.kind, trimmed, spec, spelling)
        }
        (Type::Object, Kind::Object) | (Type::Array, Kind::Array) if cell.plain => written(out, &[text]),
        (Type::Object, Kind::Object) | (Type::Array, Kind::Array) => nested(out, text),
        (Type::Object, _) if converts && json::is_valid(trimmed, Kind::Object, spec.read.limits.json_depth) => {
            nested(out, trimmed)
        }
        (Type::Array, _) if converts && json::is_valid(trimmed, Kind::Array, spec.read.limits.json_depth) => {
            nested(out, trimmed)
        }
        _ => MISFIT,
    }
}

fn written(out: &mut Vec<u8>, parts: &[&[u8]]) -> Outcome {
    parts.iter().for_each(|part| out.extend_from_slice(part));
    Outcome::Written
}

fn nested(out: &mut Vec<u8>, text: &[u8]) -> Outcome {
    match json::mend(text, out) {
        mended if mended.replaced_value => Outcome::Damaged,
        mended if mended.removed_nul => WITHOUT_NUL,
        _ => Outcome::Written,
    }
}

/// A whole number past 64 bits is an identifier, unless its format or the user says that it is a number.
fn number(out: &mut Vec<u8>, column: &Column, number: Option<Number>, is_typed: bool) -> Outcome {
    let Some(number) = number else { return MISFIT };
    if column.kind == Type::Integer {
        return number
            .to_integer()
            .map_or(MISFIT, |value| written(out, &[itoa::Buffer::new().format(value).as_bytes()]));
    }
    if number.is_whole() && number.to_integer().is_none() && !is_typed && !column.forced {
        return MISFIT;
    }
    number.write(out);
    Outcome::Written
}

fn spelled_number(
    out: &mut Vec<u8>,
    column: &Column,
    text: &[u8],
    spelling: &mut dyn FnMut(Question) -> Spelling,
) -> Outcome {
    let (point, comma) = (Number::parse(text, Mark::Point), Number::parse(text, Mark::Comma));
    if point.or(comma).is_none() || !text.iter().any(|byte| matches!(byte, b'.' | b',')) {
        return number(out, column, point, false);
    }
    let Spelling { mark, has_both_marks, .. } = spelling(Question::Mark);
    let chosen = match (mark, point, comma) {
        (Some(Mark::Point), ..) => point,
        (Some(Mark::Comma), ..) => comma,
        (None, Some(point), Some(_)) => Some(point).filter(|point| point.has_mark() && !has_both_marks),
        (None, ..) => point.or(comma),
    };
    if chosen.is_none() { Outcome::Misfit(Some(Question::Mark)) } else { number(out, column, chosen, false) }
}

fn legacy_number(out: &mut Vec<u8>, column: &Column, text: &[u8]) -> Outcome {
    match number(out, column, Number::parse_zero_padded(text), false) {
        Outcome::Written if Number::parse(text, Mark::Point).is_none() => {
            Outcome::Altered("lost its leading zeros or sign")
        }
        outcome => outcome,
    }
}

fn moment(
    out: &mut Vec<u8>,
    column: &Column,
    kind: Kind,
    text: &[u8],
    spec: &TableSpec,
    spelling: &mut dyn FnMut(Question) -> Spelling,
) -> Outcome {
    let format = column.date_format.as_ref().filter(|_| !matches!(kind, Kind::Date | Kind::DateTime));
    let (date, clock) = match format {
        Some(format) => {
            let Some(local) = format.parse(text) else { return MISFIT };
            (local.date(), format.has_time().then(|| Clock { time: local.time(), ..Clock::default() }))
        }
        None => {
            let Some(Moment { day, clock }) = Moment::parse(text) else { return MISFIT };
            let order = if matches!(day, Day::Known(_)) { None } else { spelling(Question::Order).order };
            let Some(date) = day.under(order) else { return Outcome::Misfit(Some(Question::Order)) };
            (date, clock)
        }
    };
    if column.kind == Type::Date {
        if clock.is_some_and(|clock| !clock.is_midnight()) {
            return MISFIT;
        }
        out.push(b'"');
        temporal::write_date(out, date);
        return written(out, &[b"\""]);
    }
    let Some(utc) = temporal::to_utc(date, clock, spec.typing.zone) else { return Outcome::NoSuchTime };
    out.push(b'"');
    temporal::write_date_time(out, utc);
    if let Some(Clock { fraction: digits @ [_, ..], .. }) = clock {
        out.push(b'.');
        out.extend_from_slice(digits);
    }
    written(out, &[b"Z\""])
}
