//! A workbook's values as cells.

use std::io::Write;

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};
use chrono::{NaiveDateTime, NaiveTime, SubsecRound};

use super::number_format::{CellFormat, Shows, write_padded};
use crate::value::row::{Cell, Kind, put};
use crate::value::temporal::{from_serial, in_range, write_date, write_date_time};

const DAY_MILLIS: i64 = 86_400_000;
/// Beyond this a float no longer holds every integer.
const LARGEST_EXACT: f64 = 9_007_199_254_740_992.0;

pub fn render(value: &DataRef, format: &CellFormat, out: &mut Vec<u8>) -> Cell {
    let start = out.len();
    let kind = match value {
        DataRef::Empty => Kind::Null,
        DataRef::Int(value) if format.shows == Shows::Unknown => {
            put(out, itoa::Buffer::new().format(*value), Kind::Integer)
        }
        DataRef::Int(value) => formatted(*value as f64, format, out),
        DataRef::Float(value) => formatted(*value, format, out),
        DataRef::String(text) => put(out, text, Kind::Text),
        DataRef::SharedString(text) => put(out, text, Kind::Text),
        DataRef::Bool(value) => put(out, if *value { "true" } else { "false" }, Kind::Boolean),
        DataRef::DateTime(value) if format.is_number() => formatted(value.as_f64(), format, out),
        DataRef::DateTime(value) if value.is_duration() => duration(millis(value.as_f64()), out),
        DataRef::DateTime(value) => {
            let from_1904 = *value == ExcelDateTime::new(value.as_f64(), ExcelDateTimeType::DateTime, true);
            serial(value.as_f64(), from_1904, &format.shows, out)
        }
        DataRef::DateTimeIso(text) => match iso_date_time(text) {
            Some(moment) => {
                write_date_time(out, moment);
                Kind::Text
            }
            None => put(out, text, Kind::Text),
        },
        DataRef::DurationIso(text) => match iso_duration(text) {
            Some(millis) => duration(millis, out),
            None => put(out, text, Kind::String),
        },
        DataRef::Error(error) => put(out, &error.to_string(), Kind::Error),
    };
    let is_rendered = matches!(value, DataRef::Int(_) | DataRef::Float(_) | DataRef::Bool(_) | DataRef::DateTime(_));
    Cell::new(kind, start..out.len(), is_rendered && kind != Kind::Padded)
}

#[inline]
fn formatted(value: f64, format: &CellFormat, out: &mut Vec<u8>) -> Kind {
    match &format.shows {
        Shows::Padded(pattern) if write_padded(value, pattern, out) => Kind::Padded,
        shows if format.is_missed_date => serial(value, format.from_1904, shows, out),
        _ => number(value, out),
    }
}

fn number(value: f64, out: &mut Vec<u8>) -> Kind {
    if value.fract() == 0.0 && value.abs() <= LARGEST_EXACT {
        return put(out, itoa::Buffer::new().format(value as i64), Kind::Integer);
    }
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        // `Display` gives the shortest digits and then zeros, as the sheet shows them.
        return put(out, &value.to_string(), Kind::Integer);
    }
    put(out, zmij::Buffer::new().format(value), if value.is_finite() { Kind::Number } else { Kind::Error })
}

/// `07:30:00`; a duration may pass 24 hours.
fn duration(millis: i64, out: &mut Vec<u8>) -> Kind {
    let (sign, seconds, fraction) =
        (if millis < 0 { "-" } else { "" }, millis.unsigned_abs() / 1000, millis.unsigned_abs() % 1000);
    // Writing to a vector cannot fail.
    let _ = write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if fraction != 0 {
        let _ = write!(out, ".{fraction:03}");
    }
    Kind::String
}

/// To the millisecond, like a serial number.
fn iso_date_time(text: &str) -> Option<NaiveDateTime> {
    let has_usual_year = |moment: &NaiveDateTime| in_range(moment.date());
    text.parse().ok().filter(has_usual_year).map(|moment| moment.round_subsecs(3)).filter(has_usual_year)
}

/// OpenDocument's `PT07H30M00S`.
fn iso_duration(text: &str) -> Option<i64> {
    let (hours, rest) = text.strip_prefix("PT")?.split_once('H')?;
    let (minutes, seconds) = rest.strip_suffix('S')?.split_once('M')?;
    let seconds =
        hours.parse::<f64>().ok()? * 3600.0 + minutes.parse::<f64>().ok()? * 60.0 + seconds.parse::<f64>().ok()?;
    Some((seconds * 1000.0).round() as i64)
}

fn millis(days: f64) -> i64 {
    (days * DAY_MILLIS as f64).round() as i64
}

fn serial(days: f64, from_1904: bool, shows: &Shows, out: &mut Vec<u8>) -> Kind {
    let is_time = match shows {
        Shows::Time => millis(days) < DAY_MILLIS,
        Shows::Date | Shows::DateAndTime => !from_1904 && (0..DAY_MILLIS).contains(&millis(days)),
        Shows::Unknown | Shows::Number | Shows::Padded(_) => millis(days).unsigned_abs() < DAY_MILLIS as u64,
    };
    if is_time {
        return duration(millis(days), out);
    }
    match from_serial(days, from_1904) {
        None => put(out, zmij::Buffer::new().format(days), Kind::Error),
        // A time that the format hides is still data.
        Some(moment) if moment.time() == NaiveTime::MIN && *shows != Shows::DateAndTime => {
            write_date(out, moment.date());
            Kind::Date
        }
        Some(moment) => {
            write_date_time(out, moment);
            Kind::DateTime
        }
    }
}
