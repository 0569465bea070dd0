//! The grammars of numbers and dates.

use crate::value::amount::Amount;
use crate::value::date_format::{ColumnFormat, DateFormat};
use crate::value::number::{Mark, Number, is_plain_integer};
use crate::value::row::Kind;
use crate::value::temporal::{Moment, Order, USUAL_CENTURY_START, iso, to_utc};
use crate::value::votes::Votes;

/// Whatever is accepted as a number or a moment comes out as strict JSON or ISO text.
pub fn scalar(text: &[u8]) {
    Votes::of(Kind::Text, text);
    let under = |mark| Amount::parse(text)?.number(mark);
    for number in [under(Mark::Point), under(Mark::Comma), Number::parse_zero_padded(text)].into_iter().flatten() {
        let mut out = Vec::new();
        number.write(&mut out);
        assert!(serde_json::from_slice::<&serde_json::value::RawValue>(&out).is_ok());
        number.to_integer();
    }
    assert!(!is_plain_integer(text) || serde_json::from_slice::<f64>(text).is_ok());
    let Some(Moment { day, clock, .. }) = Moment::parse(text, USUAL_CENTURY_START) else { return };
    for date in [None, Some(Order::DayFirst), Some(Order::MonthFirst)].into_iter().filter_map(|order| day.under(order))
    {
        let utc = to_utc(date, clock, chrono_tz::America::Sao_Paulo).map(|instant| instant.utc);
        assert!(utc.is_none_or(|utc| {
            chrono::DateTime::parse_from_rfc3339(&iso(utc)).is_ok_and(|read| read.naive_utc() == utc)
        }));
    }
}

/// A format, a line end, and a name.
pub fn date_format(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (format, name) = text.split_once('\n').unwrap_or((&text, ""));
    let read = ColumnFormat::new(format).ok().and_then(|format| format.parse(name.as_bytes(), USUAL_CENTURY_START));
    if let Ok(format) = DateFormat::new(format) {
        assert!(read.is_none() || format.find(name).is_some());
    }
}
