//! Dates and date-times: what a text may say of one, its moment in UTC, and its ISO form.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;

/// Two-digit years run from here for a hundred years, unless the config says otherwise.
pub const USUAL_CENTURY_START: i32 = 1970;
/// A date past this year is more likely an account's number.
pub const LAST_USUAL_YEAR: i32 = 2200;
/// The time zone database lists no change of the clocks after this year.
const LAST_LISTED_YEAR: i32 = 2099;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// How a date of three numbers is written: with which separator, and with how long a year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateShape(u8);

impl DateShape {
    /// Stands for all the others.
    pub const ANY: Self = Self(0);
    pub const COUNT: usize = 7;

    /// State depends on these numbers.
    pub(super) fn of(separator: u8, has_short_year: bool) -> Self {
        let with_long_year = match separator {
            b'/' => 1,
            b'.' => 3,
            _ => 5,
        };
        Self(with_long_year + u8::from(has_short_year))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Day {
    /// The spelling leaves no doubt.
    Known(NaiveDate),
    /// Day and month are both numbers. `shows_order` holds where only one reading is possible.
    Ordered { day_first: Option<NaiveDate>, month_first: Option<NaiveDate>, shows_order: bool, shape: DateShape },
}

impl Day {
    pub fn year(self) -> i32 {
        match self {
            Self::Known(date) => date.year(),
            Self::Ordered { day_first, month_first, .. } => day_first.or(month_first).map_or(0, |date| date.year()),
        }
    }

    pub fn under(self, order: Option<Order>) -> Option<NaiveDate> {
        match (self, order) {
            (Self::Known(date), _) => Some(date),
            (Self::Ordered { day_first, .. }, Some(Order::DayFirst)) => day_first,
            (Self::Ordered { month_first, .. }, Some(Order::MonthFirst)) => month_first,
            (Self::Ordered { day_first, month_first, shows_order, .. }, None) => {
                day_first.or(month_first).filter(|_| shows_order)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock<'a> {
    pub time: NaiveTime,
    /// The digits after the second, as written.
    pub fraction: &'a [u8],
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl Clock<'_> {
    pub fn is_midnight(&self) -> bool {
        self.time == NaiveTime::MIN && self.offset.unwrap_or(0) == 0 && self.fraction.iter().all(|&digit| digit == b'0')
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    pub day: Day,
    pub clock: Option<Clock<'a>>,
    /// The year has two digits, so its century is a guess.
    pub has_short_year: bool,
}

/// The value of the digits after a second.
pub fn nanos_of(fraction: &[u8]) -> u32 {
    fraction.iter().chain(b"000000000").take(9).fold(0, |nanos, digit| nanos * 10 + u32::from(digit - b'0'))
}

pub fn full_year(short: u32, century_start: i32) -> i32 {
    century_start + (short as i32 - century_start).rem_euclid(100)
}

/// The moment of a spreadsheet's count of days, to the millisecond.
pub fn from_serial(days: f64, from_1904: bool) -> Option<NaiveDateTime> {
    let span = TimeDelta::try_milliseconds((days * 86_400_000.0).round() as i64).filter(|_| days.is_finite())?;
    // Excel counts a 29 February 1900 that never was, as day 60.
    let epoch = match span.num_days() {
        _ if from_1904 => date(1904, 1, 1),
        1..60 => date(1899, 12, 31),
        60 => None,
        _ => date(1899, 12, 30),
    };
    epoch?.and_time(NaiveTime::MIN).checked_add_signed(span).filter(|moment| in_range(moment.date()))
}

/// Targets take the years 1 to 9999.
pub fn in_range(date: NaiveDate) -> bool {
    (1..=9999).contains(&date.year())
}

pub fn date(year: i32, month: u32, day: u32) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(year, month, day).filter(|&date| in_range(date))
}

#[derive(Clone, Copy)]
pub struct Instant {
    pub utc: NaiveDateTime,
    /// The local time occurs twice, as the clocks go back, and this is the first.
    pub occurs_twice: bool,
}

/// A time that the clocks skip has no value, except for a bare date, which then starts an hour later.
pub fn to_utc(date: NaiveDate, clock: Option<Clock>, zone: Tz) -> Option<Instant> {
    let local = date.and_time(clock.unwrap_or_default().time);
    let instant = match clock {
        Some(Clock { offset: Some(east), .. }) => {
            Instant { utc: local.checked_sub_signed(TimeDelta::seconds(east.into()))?, occurs_twice: false }
        }
        _ if zone == Tz::UTC => Instant { utc: local, occurs_twice: false },
        Some(_) => in_zone(local, zone)?,
        None => {
            let start = in_zone(local, zone).or_else(|| in_zone(local + TimeDelta::hours(1), zone))?;
            Instant { occurs_twice: false, ..start }
        }
    };
    in_range(instant.utc.date()).then_some(instant)
}

fn in_zone(local: NaiveDateTime, zone: Tz) -> Option<Instant> {
    let mut listed = local;
    if local.year() > LAST_LISTED_YEAR {
        // The rules go by weekdays, so a year with the same calendar has the same changes.
        let calendar = |date: NaiveDate| (date.weekday(), date.leap_year());
        let mut earlier = (LAST_LISTED_YEAR - 28..LAST_LISTED_YEAR).rev().filter_map(|year| local.with_year(year));
        listed = earlier.find(|earlier| calendar(earlier.date()) == calendar(local.date()))?;
    }
    let offsets = zone.offset_from_local_datetime(&listed);
    let utc = local.checked_sub_offset(offsets.earliest()?.fix())?;
    Some(Instant { utc, occurs_twice: offsets.single().is_none() })
}

#[inline(always)]
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

#[inline]
pub fn write_date(out: &mut Vec<u8>, date: NaiveDate) {
    let year = date.year().unsigned_abs();
    let [[a, b], [c, d], [e, f], [g, h]] = [year / 100 % 100, year % 100, date.month(), date.day()].map(pair);
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// Writes `07:30:00`, then the nanoseconds in as many groups of three digits as they need.
#[inline(always)]
pub fn write_time(out: &mut Vec<u8>, time: NaiveTime) {
    let [[a, b], [c, d], [e, f]] = [time.hour(), time.minute(), time.second()].map(pair);
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    let mut nanos = time.nanosecond();
    if nanos != 0 {
        out.push(b'.');
    }
    while nanos != 0 {
        let group = nanos / 1_000_000;
        out.push(b'0' + (group / 100) as u8);
        out.extend_from_slice(&pair(group % 100));
        nanos = nanos % 1_000_000 * 1000;
    }
}

#[inline]
pub fn write_date_time(out: &mut Vec<u8>, moment: NaiveDateTime) {
    write_date(out, moment.date());
    out.push(b'T');
    write_time(out, moment.time());
}

/// `2025-01-15T08:30:00Z`.
pub fn iso(utc: NaiveDateTime) -> String {
    let mut out = Vec::with_capacity(32);
    write_date_time(&mut out, utc);
    out.push(b'Z');
    String::from_utf8_lossy(&out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, order: Option<Order>, zone: Tz) -> Option<String> {
        let moment = Moment::parse(text.as_bytes(), USUAL_CENTURY_START)?;
        to_utc(moment.day.under(order)?, moment.clock, zone).map(|instant| iso(instant.utc))
    }

    #[test]
    fn spellings_of_one_day() {
        for text in [
            "2025-01-15",
            "2025/1/15",
            "15.01.2025",
            "1/15/2025",
            "1/15/25",
            "15 Jan 2025",
            "15-JAN-25",
            "January 15, 2025",
            "January 15th, 2025",
            "15JAN2025",
            "15. Jänner 2025",
            "15 janv. 2025",
            "15\u{a0}janvier\u{a0}2025",
            "15 de enero de 2025",
            "15-gen-2025",
            "15.Jan.2025",
            "15 januari 2025",
            "2025.01.15.",
            "2025. 01. 15.",
            "15. 1. 2025",
            "15.01.2025.",
        ] {
            assert_eq!(read(text, None, Tz::UTC).as_deref(), Some("2025-01-15T00:00:00Z"), "{text}");
        }
    }

    #[test]
    fn spellings_of_one_time() {
        for text in [
            "2025-01-15 13:30",
            "1/15/2025 1:30:00 PM",
            "2025-01-15T15:30:00+02:00",
            "2025-01-15 08:30:00 -0500",
            "Wed, 15 Jan 2025 14:30:00 +0100 (CET)",
            "Wed, 15 Jan 2025 08:30 EST",
            "Wednesday, January 15, 2025 1:30 PM",
            "Wed Jan 15 13:30:00 2025",
            "Wed Jan 15 13:30:00 +0000 2025",
            "Wed Jan 15 2025 14:30:00 GMT+0100 (Central European Standard Time)",
            "15/Jan/2025:06:30:00 -0700",
            "15-JAN-25 01.30.00.000000000 PM",
            "15-JAN-2025 02.30.00 PM +01:00",
        ] {
            assert_eq!(read(text, None, Tz::UTC).as_deref(), Some("2025-01-15T13:30:00Z"), "{text}");
        }
    }

    #[test]
    fn an_order_is_never_guessed() {
        for text in ["03/04/2025", "15/01/25", "10.15.25"] {
            assert_eq!(read(text, None, Tz::UTC), None, "{text}");
        }
        assert_eq!(read("03/04/2025", Some(Order::DayFirst), Tz::UTC).as_deref(), Some("2025-04-03T00:00:00Z"));
        assert_eq!(read("1/15/2025", Some(Order::DayFirst), Tz::UTC), None);
    }

    #[test]
    fn what_is_no_moment() {
        for text in [
            "2025-02-30",
            "0000-01-01",
            "4000-1-1",
            "1.2.10",
            "15MAR25",
            "Set 1 25",
            "1 jui 2025",
            "Thu, 15 Jan 2025",
            "15 Jan 2025 12.50",
            "2025-01-15 1.30.00",
            "Wed Jan 15 13:30:00 CST 2025",
            "3 marches 2025",
            "2025-01-15 25:00",
            "2025-01-15T",
            "0001-01-01T00:00:00+01:00",
        ] {
            assert_eq!(read(text, Some(Order::DayFirst), Tz::UTC), None, "{text}");
        }
        assert_eq!(read("2025-03-30 02:30", None, Tz::Europe__Berlin), None);
    }
}
