//! A workbook's values as cells.

use std::io::Write;

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType, NumberFormat};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta};

use crate::value::row::{Cell, Kind, put};
use crate::value::temporal::{in_range, write_date, write_date_time};

const DAY_MILLIS: i64 = 86_400_000;
/// Beyond this a float no longer holds every integer.
const LARGEST_EXACT: f64 = 9_007_199_254_740_992.0;

/// What a cell's format shows of a date. Only xlsx tells; elsewhere the value decides.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum DateStyle {
    #[default]
    Unknown,
    Date,
    DateAndTime,
}

impl DateStyle {
    pub fn of(format: Option<&NumberFormat>) -> Self {
        let code = format.map(|format| format.format_code.to_ascii_lowercase()).unwrap_or_default();
        // Quoted text and bracketed colours or locales hold no codes.
        let codes: String = code.split(['"', '[', ']']).step_by(2).collect();
        match (codes.contains(['y', 'd']), codes.contains(['h', 's'])) {
            (true, true) => Self::DateAndTime,
            (true, false) => Self::Date,
            _ => Self::Unknown,
        }
    }
}

pub fn render(value: &DataRef, style: DateStyle, out: &mut Vec<u8>) -> Cell {
    let start = out.len();
    let kind = match value {
        DataRef::Empty => Kind::Null,
        DataRef::Int(value) => put(out, itoa::Buffer::new().format(*value), Kind::Integer),
        DataRef::Float(value) => number(*value, out),
        DataRef::String(text) => put(out, text, Kind::Text),
        DataRef::SharedString(text) => put(out, text, Kind::Text),
        DataRef::Bool(value) => put(out, if *value { "true" } else { "false" }, Kind::Boolean),
        DataRef::DateTime(value) => serial(value, style, out),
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
    Cell::new(
        kind,
        start..out.len(),
        matches!(value, DataRef::Int(_) | DataRef::Float(_) | DataRef::Bool(_) | DataRef::DateTime(_)),
    )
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

fn serial(value: &ExcelDateTime, style: DateStyle, out: &mut Vec<u8>) -> Kind {
    let days = value.as_f64();
    let millis = (days * DAY_MILLIS as f64).round() as i64;
    let is_1904 = *value == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true);
    if value.is_duration() || (0..DAY_MILLIS).contains(&millis) && (style == DateStyle::Unknown || !is_1904) {
        return duration(millis, out);
    }
    // Excel counts a 29 February 1900 that never was, as day 60.
    let epoch = match millis / DAY_MILLIS {
        _ if is_1904 => NaiveDate::from_ymd_opt(1904, 1, 1),
        1..60 => NaiveDate::from_ymd_opt(1899, 12, 31),
        60 => None,
        _ => NaiveDate::from_ymd_opt(1899, 12, 30),
    };
    let moment = epoch
        .zip(TimeDelta::try_milliseconds(millis))
        .and_then(|(epoch, span)| epoch.and_time(NaiveTime::MIN).checked_add_signed(span));
    match moment.filter(|moment| days.is_finite() && in_range(moment.date())) {
        None => put(out, zmij::Buffer::new().format(days), Kind::Error),
        // A time that the format hides is still data.
        Some(moment) if moment.time() == NaiveTime::MIN && style != DateStyle::DateAndTime => {
            write_date(out, moment.date());
            Kind::Date
        }
        Some(moment) => {
            write_date_time(out, moment);
            Kind::DateTime
        }
    }
}
