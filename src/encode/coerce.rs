//! Makes a value of its column's type from one cell, in whatever way the cell is spelled.

use chrono::{Datelike, TimeZone};

use super::loss::{Guess, Loss};
use super::value::Value;
use crate::format::json;
use crate::schema::{Column, SchemaOptions, Typing};
use crate::value::amount::Amount;
use crate::value::date_format::ColumnFormat;
use crate::value::number::{Mark, Number, is_ipv4};
use crate::value::row::{Cell, Kind};
use crate::value::spelling::{Question, Spelling};
use crate::value::temporal::{self, Clock, Day, Moment};
use crate::value::unit::Unit;
use crate::value::{Type, boolean, narrow, trim, unguard};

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
    let (has_basic_types, keeps_guards) = (options.typing.has_basic_types, options.read.keeps_guards);
    // A string of a typed format keeps its type, unless the user chose another.
    let converts = cell.kind == Kind::Text || cell.kind == Kind::String && (column.forced || has_basic_types);
    let guarded = unguard(text).filter(|_| cell.kind == Kind::Text && !keeps_guards);
    let text = guarded.unwrap_or(text);
    let trimmed = trim(text);
    let is_json = |kind| converts && json::is_valid(trimmed, kind, options.read.limits.json_depth);
    match (column.kind, cell.kind) {
        (_, Kind::Null) => NULL,
        (_, Kind::Text) if text.is_empty() => NULL,
        _ if options.typing.means_null(text) => NULL,
        (_, Kind::Broken) => MISFIT,
        (Type::Binary, Kind::Binary) => exact(Value::Bytes(text)),
        (Type::String, Kind::Binary) if simdutf8::basic::from_utf8(text).is_err() => MISFIT,
        (Type::String, Kind::Padded) if has_basic_types => exact(Value::Text(unpadded(text, scratch))),
        (Type::String | Type::Binary, _) if guarded.is_some() => guarded_string(text, scratch),
        (Type::String | Type::Binary, _) => string(text, scratch),
        _ if converts && trimmed.is_empty() => NULL,
        (Type::Integer | Type::Number, Kind::Integer | Kind::Number) => {
            number(column, Number::parse(text, Mark::Point), true)
        }
        (Type::Integer | Type::Number, Kind::Padded) => {
            number(column, Number::parse(unpadded(text, scratch), Mark::Point), true)
        }
        (Type::Number, Kind::Long) if column.forced => number(column, Number::parse(text, Mark::Point), true),
        (Type::Integer | Type::Number, _) if converts && has_basic_types => basic_number(column, trimmed),
        (Type::Integer | Type::Number, _) if converts => {
            spelled_number(column, narrow(trimmed, scratch), &options.typing, spelling)
        }
        (Type::Integer | Type::Number, Kind::Boolean) if has_basic_types || column.forced => {
            number(column, Number::parse(if text == b"true" { b"1" } else { b"0" }, Mark::Point), true)
        }
        (Type::Boolean, Kind::Boolean | Kind::Integer | Kind::Text | Kind::String)
            if converts || cell.kind != Kind::String =>
        {
            boolean(trimmed, column.forced).map_or(MISFIT, |value| exact(Value::Boolean(value)))
        }
        (
            Type::Date | Type::DateTime,
            Kind::Text | Kind::String | Kind::Integer | Kind::Number | Kind::Padded | Kind::Date | Kind::DateTime,
        ) => moment(column, cell.kind, narrow(trimmed, scratch), &options.typing, spelling),
        (Type::Object, Kind::Object) | (Type::Array, Kind::Array) if cell.plain => exact(Value::Json(text)),
        (Type::Object, Kind::Object) | (Type::Array, Kind::Array) => nested(text, scratch),
        (Type::Object, _) if is_json(Kind::Object) => nested(trimmed, scratch),
        (Type::Array, _) if is_json(Kind::Array) => nested(trimmed, scratch),
        _ => MISFIT,
    }
}

/// The number that a workbook shows with leading zeros, and perhaps with dashes.
fn unpadded<'a>(text: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.clear();
    scratch.extend(text.iter().filter(|byte| byte.is_ascii_digit()).skip_while(|&&digit| digit == b'0'));
    if scratch.is_empty() { b"0" } else { scratch }
}

fn guarded_string<'a>(text: &[u8], scratch: &'a mut Vec<u8>) -> Coerced<'a> {
    *scratch = String::from_utf8_lossy(text).replace("\"\"", "\"").replace('\0', "").into_bytes();
    Coerced { value: Value::Text(scratch), loss: text.contains(&0).then_some(WITHOUT_NUL) }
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

fn spelled_number<'a>(
    column: &Column,
    text: &'a [u8],
    typing: &Typing,
    spelling: &mut dyn FnMut(Question) -> Spelling,
) -> Coerced<'a> {
    let Some(amount) = Amount::parse(text) else { return MISFIT };
    let read = match under_its_mark(&amount, typing, spelling) {
        Ok(read) => read,
        Err(question) => return lost(Loss::Misfit(question)),
    };
    if let Some(unit) = amount.unit.filter(|&unit| Some(unit) != column.unit) {
        return lost(Loss::OtherUnit(unit));
    }
    let is_among_whole_numbers = || column.kind == Type::Integer || column.sampled == Some(Type::Integer);
    let may_be_code = read.looks_like_code() || read.is_whole() && read.separator == b" " && amount.unit.is_none();
    if may_be_code && !column.forced && is_among_whole_numbers() {
        return lost(Loss::Code);
    }
    let mut coerced = number(column, Some(read), false);
    if amount.unit.is_none() && column.unit == Some(Unit::PERCENT) && read.to_integer() != Some(0) {
        if !column.forced {
            return lost(Loss::NoPercentSign);
        }
        coerced.loss.get_or_insert(Loss::Guessed(Guess::Fraction));
    }
    coerced
}

/// The error holds the question whose answer might have helped.
fn under_its_mark<'a>(
    amount: &Amount<'a>,
    typing: &Typing,
    spelling: &mut dyn FnMut(Question) -> Spelling,
) -> Result<Number<'a>, Option<Question>> {
    let Some(last_mark) = amount.last_mark() else { return amount.number(Mark::Point).ok_or(None) };
    // A unit or a sign beside `8,00` shows that it is no list, and spares the file a search.
    if !amount.is_plain
        && typing.given.mark.is_none_or(|given| given == last_mark)
        && let Some(number) = amount.number(last_mark).filter(Number::has_only_one_reading)
    {
        return Ok(number);
    }
    let (point, comma) = (amount.number(Mark::Point), amount.number(Mark::Comma));
    if point.or(comma).is_none() {
        return Err(None);
    }
    let spelling = spelling(Question::Mark);
    let chosen = match (spelling.mark(), point, comma) {
        (_, Some(point), Some(_)) if point.has_mark() && spelling.doubts_points => None,
        (None, None, _) if is_ipv4(amount.digits) => None,
        (Some(Mark::Point), ..) => point,
        (Some(Mark::Comma), ..) => comma,
        (None, Some(point), Some(_)) => {
            Some(point).filter(|point| (point.has_mark() || amount.implies_point) && !spelling.has_both_marks())
        }
        (None, ..) => point.or(comma),
    };
    chosen.ok_or(Some(Question::Mark))
}

fn basic_number<'a>(column: &Column, text: &'a [u8]) -> Coerced<'a> {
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
    typing: &Typing,
    spelling: &mut dyn FnMut(Question) -> Spelling,
) -> Coerced<'a> {
    let format = column.date_format.as_ref().filter(|_| !matches!(kind, Kind::Date | Kind::DateTime));
    let parsed = match format {
        Some(format) => format.parse(text, typing.century_start),
        None => Moment::parse(text, typing.century_start),
    };
    let Some(Moment { day, mut clock, has_short_year }) = parsed else { return MISFIT };
    let mut date = match day {
        Day::Known(date) => date,
        Day::Ordered { shape, .. } => {
            let Some(date) = day.under(spelling(Question::Order(shape)).order(shape)) else {
                return lost(Loss::Misfit(Some(Question::Order(shape))));
            };
            date
        }
    };
    let guess = (has_short_year && date.year() > typing.last_likely_year).then_some(Loss::Guessed(Guess::Century));
    if guess.is_some() && !column.forced {
        return lost(Loss::FarCentury);
    }
    if column.kind == Type::Date {
        // A count since 1970 that stands for a day is that day's midnight, in UTC or in the table's zone.
        if let (Some(ColumnFormat::Epoch(_)), Some(utc)) = (format, clock.filter(|clock| !clock.is_midnight())) {
            let local = typing.zone.from_utc_datetime(&date.and_time(utc.time)).naive_local();
            (date, clock) = (local.date(), Some(Clock { time: local.time(), ..utc }));
        }
        let fits = clock.is_none_or(|clock| clock.is_midnight()) && temporal::in_range(date);
        return if fits { Coerced { value: Value::Date(date), loss: guess } } else { MISFIT };
    }
    let Some(instant) = temporal::to_utc(date, clock, typing.zone) else { return lost(Loss::NoSuchTime) };
    Coerced {
        value: Value::DateTime { utc: instant.utc, fraction: clock.unwrap_or_default().fraction },
        loss: guess.or(instant.occurs_twice.then_some(Loss::Guessed(Guess::FirstOfTwoTimes))),
    }
}
