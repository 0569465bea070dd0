//! Writes one cell as its column's type. [`quickly`] takes the usual spellings, and [`fully`] all.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono_tz::Tz;

use super::layout::OutputField;
use crate::config::TableSpec;
use crate::format::json;
use crate::json_text::{append, write_escaped, write_string, write_string_without_nul};
use crate::row::{Cell, Kind};
use crate::scalar::number::{Mark, Number, is_plain_integer, is_plain_number};
use crate::scalar::temporal::{self, Clock, Day, Moment, is_iso_date, is_iso_time};
use crate::scalar::{boolean, count_digits, trim};
use crate::schema::Type;
use crate::schema::votes::{Question, Spelling};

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
}

const MISFIT: Outcome = Outcome::Misfit(None);
const WITHOUT_NUL: Outcome = Outcome::Altered("holds U+0000, which was removed");

/// Returns false, having written nothing, where it takes [`fully`] to tell.
/// `onward` starts with the cell's text.
#[inline(always)]
pub fn quickly(out: &mut Vec<u8>, kind: Type, cell: Cell, onward: &[u8], spec: &TableSpec) -> bool {
    let len = (cell.end - cell.start) as usize;
    let text = &onward[..len];
    let is_bare = match (kind, cell.kind) {
        (Type::String, Kind::Text | Kind::String) if cell.plain => {
            out.push(b'"');
            append(out, onward, len);
            out.push(b'"');
            return true;
        }
        (Type::String, Kind::Text | Kind::String) => {
            let start = out.len();
            let has_nul = write_escaped(out, onward, len, false);
            out.truncate(if has_nul { start } else { out.len() });
            return !has_nul;
        }
        (Type::Integer, Kind::Text) => is_plain_integer(text),
        (Type::Number, Kind::Text) => spec.typing.mark != Some(Mark::Comma) && is_plain_number(text),
        (Type::Boolean, Kind::Text) => text == b"true" || text == b"false",
        (Type::Integer | Type::Number, Kind::Integer) | (Type::Number, Kind::Number) | (Type::Boolean, Kind::Boolean) => true,
        (Type::Date, Kind::Text | Kind::String | Kind::Date) => return quick_date(out, text),
        (Type::DateTime, Kind::Text | Kind::String | Kind::DateTime) => return quick_date_time(out, text, spec.typing.zone),
        _ => false,
    };
    if is_bare {
        append(out, onward, len);
    }
    is_bare
}

#[inline(always)]
fn quick_date(out: &mut Vec<u8>, text: &[u8]) -> bool {
    let Some(date) = <&[u8; 10]>::try_from(text).ok().filter(|date| is_iso_date(date)) else { return false };
    let mut quoted = [b'"'; 12];
    quoted[1..11].copy_from_slice(date);
    out.extend_from_slice(&quoted);
    true
}

#[inline(always)]
fn quick_date_time(out: &mut Vec<u8>, text: &[u8], zone: Tz) -> bool {
    let Some((date, [b' ' | b'T', rest @ ..])) = text.split_first_chunk() else { return false };
    let Some((time, rest)) = rest.split_first_chunk() else { return false };
    let fraction = match rest.strip_suffix(b"Z") {
        Some(fraction) => fraction,
        None if zone == Tz::UTC => rest,
        None => return false,
    };
    let has_valid_fraction = match fraction {
        [] => true,
        [b'.', digits @ ..] => !digits.is_empty() && count_digits(digits) == digits.len(),
        _ => false,
    };
    if !(has_valid_fraction && is_iso_date(date) && is_iso_time(time)) {
        return false;
    }
    let mut start = *b"\"0000-00-00T00:00:00";
    start[1..11].copy_from_slice(date);
    start[12..].copy_from_slice(time);
    out.extend_from_slice(&start);
    if !fraction.is_empty() {
        out.extend_from_slice(fraction);
    }
    out.extend_from_slice(b"Z\"");
    true
}

/// `spelling` is asked only for a value that needs it, since the first answer means searching the file.
pub fn fully(out: &mut Vec<u8>, field: &OutputField, cell: Cell, text: &[u8], spec: &TableSpec, spelling: &mut dyn FnMut(Question) -> Spelling) -> Outcome {
    // A string of a typed format keeps its type, unless the user chose another.
    let converts = cell.kind == Kind::Text || cell.kind == Kind::String && (field.forced || spec.compat);
    let trimmed = trim(text);
    match (field.kind, cell.kind) {
        (_, Kind::Null) => Outcome::Null,
        (_, Kind::Text) if text.is_empty() => Outcome::Null,
        _ if spec.typing.means_null(text) => Outcome::Null,
        (_, Kind::Broken) => MISFIT,
        (Type::Binary, Kind::Binary) => written(write_string(out, BASE64.encode(text).as_bytes())),
        (Type::String, Kind::Binary) if simdutf8::basic::from_utf8(text).is_err() => MISFIT,
        (Type::String | Type::Binary, _) if write_string_without_nul(out, text) => WITHOUT_NUL,
        (Type::String | Type::Binary, _) => Outcome::Written,
        _ if converts && trimmed.is_empty() => Outcome::Null,
        (Type::Integer | Type::Number, Kind::Integer | Kind::Number) => number(out, field, Number::parse(text, Mark::Point), true),
        (Type::Number, Kind::Long) if field.forced => number(out, field, Number::parse(text, Mark::Point), true),
        (Type::Integer | Type::Number, _) if converts && spec.compat => legacy_number(out, field, trimmed),
        (Type::Integer | Type::Number, _) if converts => spelled_number(out, field, trimmed, spelling),
        (Type::Integer | Type::Number, Kind::Boolean) if spec.compat || field.forced => written(out.push(b'0' + u8::from(text == b"true"))),
        (Type::Boolean, Kind::Boolean | Kind::Integer | Kind::Text | Kind::String) if converts || cell.kind != Kind::String => {
            boolean(trimmed, field.forced).map_or(MISFIT, |value| written(out.extend_from_slice(if value { b"true" } else { b"false" })))
        }
        (Type::Date | Type::DateTime, Kind::Text | Kind::String | Kind::Integer | Kind::Date | Kind::DateTime) => moment(out, field, cell.kind, trimmed, spec, spelling),
        (Type::Object, Kind::Object) | (Type::Array, Kind::Array) if cell.plain => written(out.extend_from_slice(text)),
        (Type::Object, Kind::Object) | (Type::Array, Kind::Array) => nested(out, text),
        (Type::Object, _) if converts && json::is_valid(trimmed, Kind::Object, spec.read.limits.json_depth) => nested(out, trimmed),
        (Type::Array, _) if converts && json::is_valid(trimmed, Kind::Array, spec.read.limits.json_depth) => nested(out, trimmed),
        _ => MISFIT,
    }
}

fn written((): ()) -> Outcome {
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
fn number(out: &mut Vec<u8>, field: &OutputField, number: Option<Number>, is_typed: bool) -> Outcome {
    let Some(number) = number else { return MISFIT };
    if field.kind == Type::Integer {
        return number.to_integer().map_or(MISFIT, |value| written(out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes())));
    }
    if number.is_whole() && number.to_integer().is_none() && !is_typed && !field.forced {
        return MISFIT;
    }
    written(number.write(out))
}

fn spelled_number(out: &mut Vec<u8>, field: &OutputField, text: &[u8], spelling: &mut dyn FnMut(Question) -> Spelling) -> Outcome {
    let (point, comma) = (Number::parse(text, Mark::Point), Number::parse(text, Mark::Comma));
    if point.or(comma).is_none() || !text.iter().any(|byte| matches!(byte, b'.' | b',')) {
        return number(out, field, point, false);
    }
    let Spelling { mark, has_both_marks, .. } = spelling(Question::Mark);
    let chosen = match (mark, point, comma) {
        (Some(Mark::Point), ..) => point,
        (Some(Mark::Comma), ..) => comma,
        (None, Some(point), Some(_)) => Some(point).filter(|point| point.has_mark() && !has_both_marks),
        (None, ..) => point.or(comma),
    };
    if chosen.is_none() { Outcome::Misfit(Some(Question::Mark)) } else { number(out, field, chosen, false) }
}

fn legacy_number(out: &mut Vec<u8>, field: &OutputField, text: &[u8]) -> Outcome {
    match number(out, field, Number::parse_zero_padded(text), false) {
        Outcome::Written if Number::parse(text, Mark::Point).is_none() => Outcome::Altered("lost its leading zeros or sign"),
        outcome => outcome,
    }
}

fn moment(out: &mut Vec<u8>, field: &OutputField, kind: Kind, text: &[u8], spec: &TableSpec, spelling: &mut dyn FnMut(Question) -> Spelling) -> Outcome {
    let format = field.date_format.as_ref().filter(|_| !matches!(kind, Kind::Date | Kind::DateTime));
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
    if field.kind == Type::Date {
        if clock.is_some_and(|clock| !clock.is_midnight()) {
            return MISFIT;
        }
        out.push(b'"');
        temporal::write_date(out, date);
        return written(out.push(b'"'));
    }
    let Some(utc) = temporal::to_utc(date, clock, spec.typing.zone) else { return MISFIT };
    out.push(b'"');
    temporal::write_date_time(out, utc);
    if let Some(Clock { fraction: digits @ [_, ..], .. }) = clock {
        out.push(b'.');
        out.extend_from_slice(digits);
    }
    written(out.extend_from_slice(b"Z\""))
}
