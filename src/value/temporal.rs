//! Dates and date-times in their usual spellings, and their ISO form in UTC.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;

use super::{count_digits, value_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Day {
    /// The spelling leaves no doubt.
    Known(NaiveDate),
    /// Day and month are both numbers. `shows_order` holds where only one reading is possible.
    Ordered { day_first: Option<NaiveDate>, month_first: Option<NaiveDate>, shows_order: bool },
}

impl Day {
    pub fn under(self, order: Option<Order>) -> Option<NaiveDate> {
        match (self, order) {
            (Self::Known(date), _) => Some(date),
            (Self::Ordered { day_first, .. }, Some(Order::DayFirst)) => day_first,
            (Self::Ordered { month_first, .. }, Some(Order::MonthFirst)) => month_first,
            (Self::Ordered { day_first, month_first, shows_order }, None) => {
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
}

impl<'a> Moment<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let mut cursor = Cursor(text);
        let day = cursor.day()?;
        if cursor.0.is_empty() {
            return Some(Self { day, clock: None });
        }
        cursor.eat(b",");
        cursor.eat(b"Tt ")?;
        cursor.skip_spaces();
        let clock = cursor.clock()?;
        cursor.0.is_empty().then_some(Self { day, clock: Some(clock) })
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let byte = self.0.first().copied().filter(|byte| any_of.contains(byte))?;
        self.0 = &self.0[1..];
        Some(byte)
    }

    fn skip_spaces(&mut self) {
        self.0 = self.0.trim_ascii_start();
        self.0 = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0);
    }

    fn digits(&mut self) -> &'a [u8] {
        let digits;
        (digits, self.0) = self.0.split_at(count_digits(self.0));
        digits
    }

    fn number(&mut self, shortest: usize) -> Option<u32> {
        let digits = self.digits();
        (shortest..=2).contains(&digits.len()).then(|| value_of(digits))
    }

    fn word(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    fn month_name(&mut self) -> Option<u32> {
        const MONTHS: [&str; 12] = [
            "january",
            "february",
            "march",
            "april",
            "may",
            "june",
            "july",
            "august",
            "september",
            "october",
            "november",
            "december",
        ];
        self.0.first().filter(|byte| byte.is_ascii_alphabetic())?;
        let index = MONTHS
            .iter()
            .position(|name| self.word(name) || *name == "september" && self.word("sept") || self.word(&name[..3]))?;
        self.eat(b".");
        Some(index as u32 + 1)
    }

    fn year(&mut self) -> Option<i32> {
        match self.digits() {
            digits @ [_, _] => Some(full_year(value_of(digits))),
            digits @ [_, _, _, _] => Some(value_of(digits) as i32),
            _ => None,
        }
    }

    fn day(&mut self) -> Option<Day> {
        if let Some(month) = self.month_name() {
            self.eat(b" -")?;
            let day = self.number(1)?;
            self.eat(b",");
            self.eat(b" -")?;
            return date(self.year()?, month, day).map(Day::Known);
        }
        let first = self.digits();
        let separator = self.eat(b"-/. ")?;
        if first.len() == 4 {
            let month = self.month_name().or_else(|| self.number(1).filter(|_| separator != b' '))?;
            self.eat(&[separator])?;
            return date(value_of(first) as i32, month, self.number(1)?).map(Day::Known);
        }
        if !(1..=2).contains(&first.len()) {
            return None;
        }
        if separator == b'.' {
            self.eat(b" ");
        }
        if let Some(month) = self.month_name() {
            self.eat(b",");
            self.eat(b" -/")?;
            return date(self.year()?, month, value_of(first)).map(Day::Known);
        }
        self.numeric_day(first, separator)
    }

    fn numeric_day(&mut self, first: &[u8], separator: u8) -> Option<Day> {
        let second = self.digits();
        self.eat(&[separator]).filter(|_| separator != b' ' && (1..=2).contains(&second.len()))?;
        let short_year = count_digits(self.0) == 2;
        // 1.2.10 is a version.
        if short_year && separator != b'/' && first.len() + second.len() < 4 {
            return None;
        }
        let year = self.year()?;
        let (first, second) = (value_of(first), value_of(second));
        let (day_first, month_first) = (date(year, second, first), date(year, first, second));
        if day_first == month_first && !short_year {
            return day_first.map(Day::Known);
        }
        // 15/01/25 may begin with its year, and 10.15.25 may be a version.
        let doubtful = short_year && (separator != b'/' || day_first.is_some() && year % 100 <= 31);
        let shows_order = day_first.is_some() != month_first.is_some() && !doubtful;
        day_first.or(month_first).map(|_| Day::Ordered { day_first, month_first, shows_order })
    }

    fn clock(&mut self) -> Option<Clock<'a>> {
        let mut hour = self.number(1)?;
        self.eat(b":")?;
        let minute = self.number(2)?;
        let (mut second, mut fraction) = (0, &[][..]);
        if self.eat(b":").is_some() {
            second = self.number(2)?;
            if self.eat(b".,").is_some() {
                fraction = Some(self.digits()).filter(|digits| !digits.is_empty())?;
            }
        }
        self.skip_spaces();
        if let Some(half) = ["am", "pm"].iter().position(|half| self.word(half)) {
            hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + 12 * half as u32;
            self.skip_spaces();
        }
        let time = NaiveTime::from_hms_opt(hour, minute, second)?;
        let utc = ["z", "utc", "gmt"].iter().any(|name| self.word(name));
        let offset = match self.eat(b"+-") {
            Some(sign) => Some(self.offset()? * if sign == b'-' { -1 } else { 1 }),
            None => utc.then_some(0),
        };
        Some(Clock { time, fraction, offset })
    }

    fn offset(&mut self) -> Option<i32> {
        let digits = self.digits();
        let (hours, minutes) = match digits.len() {
            4 => (value_of(&digits[..2]), value_of(&digits[2..])),
            2 if self.eat(b":").is_some() => (value_of(digits), self.number(2)?),
            2 => (value_of(digits), 0),
            _ => return None,
        };
        (hours < 24 && minutes < 60).then_some((hours * 3600 + minutes * 60) as i32)
    }
}

/// Two-digit years run from 1970 to 2069.
pub fn full_year(short: u32) -> i32 {
    short as i32 + if short < 70 { 2000 } else { 1900 }
}

/// Targets take the years 1 to 9999.
pub fn in_range(date: NaiveDate) -> bool {
    (1..=9999).contains(&date.year())
}

pub fn date(year: i32, month: u32, day: u32) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(year, month, day).filter(|&date| in_range(date))
}

/// A time that occurs twice as the clocks go back is taken as the first. One that the clocks skip
/// has no value, except for a bare date, which then starts an hour later.
pub fn to_utc(date: NaiveDate, clock: Option<Clock>, zone: Tz) -> Option<NaiveDateTime> {
    let local = date.and_time(clock.unwrap_or_default().time);
    let in_zone = |local| zone.from_local_datetime(&local).earliest().map(|moment| moment.naive_utc());
    match clock {
        Some(Clock { offset: Some(east), .. }) => local.checked_sub_signed(TimeDelta::seconds(east.into())),
        _ if zone == Tz::UTC => Some(local),
        Some(_) => in_zone(local),
        None => in_zone(local).or_else(|| in_zone(local + TimeDelta::hours(1))),
    }
    .filter(|utc| in_range(utc.date()))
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
        let moment = Moment::parse(text.as_bytes())?;
        to_utc(moment.day.under(order)?, moment.clock, zone).map(iso)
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
        ] {
            assert_eq!(read(text, None, Tz::UTC).as_deref(), Some("2025-01-15T00:00:00Z"), "{text}");
        }
    }

    #[test]
    fn spellings_of_one_time() {
        for text in
            ["2025-01-15 13:30", "1/15/2025 1:30:00 PM", "2025-01-15T15:30:00+02:00", "2025-01-15 08:30:00 -0500"]
        {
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
        for text in
            ["2025-02-30", "0000-01-01", "1.2.10", "2025-01-15 25:00", "2025-01-15T", "0001-01-01T00:00:00+01:00"]
        {
            assert_eq!(read(text, Some(Order::DayFirst), Tz::UTC), None, "{text}");
        }
        assert_eq!(read("2025-03-30 02:30", None, Tz::Europe__Berlin), None);
    }
}
