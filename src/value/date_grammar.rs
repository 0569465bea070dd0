//! Reads dates and date-times in their usual spellings.

use chrono::{Datelike, NaiveDate, NaiveTime, Weekday};

use super::months::{Month, leading_month};
use super::temporal::{Clock, DateShape, Day, LAST_USUAL_YEAR, Moment, date, full_year};
use super::{count_digits, value_of};

impl<'a> Moment<'a> {
    pub fn parse(text: &'a [u8], century_start: i32) -> Option<Self> {
        let mut cursor = Cursor { rest: text, century_start, has_short_year: false, has_month_name: false };
        if !cursor.is_at_digit()
            && let Some(weekday) = cursor.weekday()
        {
            let moment = Cursor { ..cursor }.with_year_last().or_else(|| cursor.moment())?;
            return matches!(moment.day, Day::Known(date) if date.weekday() == weekday).then_some(moment);
        }
        cursor.moment()
    }
}

struct Cursor<'a> {
    rest: &'a [u8],
    century_start: i32,
    has_short_year: bool,
    /// Only such dates come with the looser clocks of mail and Oracle.
    has_month_name: bool,
}

impl<'a> Cursor<'a> {
    fn moment(mut self) -> Option<Moment<'a>> {
        let text = self.rest;
        let day = self.day()?;
        let has_short_year = self.has_short_year;
        if self.rest.is_empty() {
            let is_code = text.len() < "4000-01-01".len() && !has_short_year && day.year() > LAST_USUAL_YEAR;
            return (!is_code).then_some(Moment { day, clock: None, has_short_year });
        }
        self.eat(b",");
        // A web server's log has `14/Mar/2025:09:00:00`.
        self.eat(b"Tt :").filter(|&between| between != b':' || self.has_month_name)?;
        self.skip_spaces();
        let clock = self.clock()?;
        self.rest.is_empty().then_some(Moment { day, clock: Some(clock), has_short_year })
    }

    /// A no-break space counts as a space.
    #[inline(always)]
    fn eat<const N: usize>(&mut self, any_of: &[u8; N]) -> Option<u8> {
        let (byte, rest) = match self.rest {
            [byte, rest @ ..] if any_of.iter().any(|wanted| wanted == byte) => (*byte, rest),
            [0xC2, 0xA0, rest @ ..] | [0xE2, 0x80, 0xAF, rest @ ..] if any_of.contains(&b' ') => (b' ', rest),
            _ => return None,
        };
        self.rest = rest;
        Some(byte)
    }

    fn skip_spaces(&mut self) {
        while self.eat(b" \t").is_some() {}
    }

    fn digits(&mut self) -> &'a [u8] {
        let digits;
        (digits, self.rest) = self.rest.split_at(count_digits(self.rest));
        digits
    }

    fn number(&mut self, shortest: usize) -> Option<u32> {
        let digits = self.digits();
        (shortest..=2).contains(&digits.len()).then(|| value_of(digits))
    }

    #[inline(always)]
    fn word(&mut self, word: &str) -> bool {
        let found = self.rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        if found {
            self.rest = &self.rest[word.len()..];
        }
        found
    }

    fn is_at_digit(&self) -> bool {
        self.rest.first().is_some_and(u8::is_ascii_digit)
    }

    #[inline(always)]
    fn month_name(&mut self) -> Option<Month> {
        if self.is_at_digit() {
            return None;
        }
        let month;
        (month, self.rest) = leading_month(self.rest)?;
        self.has_month_name = true;
        Some(month)
    }

    /// In English, with what follows it up to the date.
    fn weekday(&mut self) -> Option<Weekday> {
        let (name, rest) = self.rest.split_at(self.rest.iter().position(|byte| matches!(byte, b',' | b' '))?);
        let weekday = str::from_utf8(name).ok()?.parse().ok()?;
        self.rest = rest.strip_prefix(b",").unwrap_or(rest).trim_ascii_start();
        Some(weekday)
    }

    /// `Mar 14 09:00:00 UTC 2025`, as Unix prints it.
    fn with_year_last(&mut self) -> Option<Moment<'a>> {
        let month = self.month_name()?;
        self.skip_spaces();
        let day = self.number(1)?;
        self.eat(b" ")?;
        let clock = self.clock()?;
        self.skip_spaces();
        let day = date(self.year()?, month.number, day).filter(|_| self.rest.is_empty() && !self.has_short_year)?;
        Some(Moment { day: Day::Known(day), clock: Some(clock), has_short_year: false })
    }

    /// The end of `1st`, `1er` or `1º`.
    #[inline(always)]
    fn ordinal(&mut self) -> bool {
        self.rest.first().is_some_and(|byte| *byte >= b'A')
            && ["st", "nd", "rd", "th", "er", "º", "°"].iter().any(|ending| self.word(ending))
    }

    fn year(&mut self) -> Option<i32> {
        match self.digits() {
            digits @ [_, _] => {
                self.has_short_year = true;
                Some(full_year(value_of(digits), self.century_start))
            }
            digits @ [_, _, _, _] => Some(value_of(digits) as i32),
            _ => None,
        }
    }

    fn day(&mut self) -> Option<Day> {
        if let Some(month) = self.month_name() {
            return self.day_after_month(month).map(Day::Known);
        }
        let first = self.digits();
        if first.len() == 4 {
            return self.day_after_year(value_of(first) as i32).map(Day::Known);
        }
        if !(1..=2).contains(&first.len()) {
            return None;
        }
        let is_ordinal = self.ordinal();
        let separator = self.eat(b"-/. ");
        let is_spaced = separator == Some(b'.') && self.eat(b" ").is_some();
        if self.is_at_digit() {
            return self.numeric_day(first, separator.filter(|_| !is_ordinal)?, is_spaced);
        }
        let _ = self.word("de ") || self.word("of ");
        let month = self.month_name()?;
        let has_point = self.eat(b".").is_some();
        self.eat(b",");
        let is_apart = self.eat(b" -/").is_some() || has_point;
        let _ = self.is_at_digit() || self.word("de ") || self.word("del ");
        let year = self.year()?;
        // 15JAN2025 is how SAS writes a date, and 15MAR25 may be any code.
        let is_clear = separator.is_some() && is_apart || separator.is_none() && !is_apart && !self.has_short_year;
        date(year, month.number, value_of(first)).filter(|_| is_clear).map(Day::Known)
    }

    fn day_after_month(&mut self, month: Month) -> Option<NaiveDate> {
        self.eat(b".");
        self.eat(b" -")?;
        self.skip_spaces();
        let day = self.number(1)?;
        self.ordinal();
        self.eat(b",");
        self.eat(b" -")?;
        let year = self.year()?;
        // Only English puts the month first, and "Set 1 25" is no date.
        date(year, month.number, day).filter(|_| month.is_english || !self.has_short_year)
    }

    fn day_after_year(&mut self, year: i32) -> Option<NaiveDate> {
        let separator = self.eat(b"-/. ")?;
        let is_spaced = separator == b'.' && self.eat(b" ").is_some();
        let month = match self.month_name() {
            Some(month) if separator == b'.' => month.number,
            Some(month) => {
                self.eat(b".");
                month.number
            }
            None => self.number(1).filter(|_| separator != b' ')?,
        };
        self.eat(&[separator])?;
        if is_spaced {
            self.eat(b" ")?;
        }
        let day = self.number(1)?;
        if separator == b'.' {
            self.eat(b".");
        }
        date(year, month, day)
    }

    fn numeric_day(&mut self, first: &[u8], separator: u8, is_spaced: bool) -> Option<Day> {
        let second = self.digits();
        self.eat(&[separator]).filter(|_| separator != b' ' && (1..=2).contains(&second.len()))?;
        if is_spaced || separator == b'.' && !self.is_at_digit() {
            self.eat(b" ");
        }
        let year = self.year()?;
        let short_year = self.has_short_year;
        // 1.2.10 is a version.
        if short_year && separator != b'/' && first.len() + second.len() < 4 {
            return None;
        }
        if separator == b'.' {
            self.eat(b".");
        }
        let (first, second) = (value_of(first), value_of(second));
        let (day_first, month_first) = (date(year, second, first), date(year, first, second));
        if day_first == month_first && !short_year {
            return day_first.map(Day::Known);
        }
        // 15/01/25 may begin with its year, and 10.15.25 may be a version.
        let doubtful = short_year && (separator != b'/' || day_first.is_some() && year % 100 <= 31);
        let shows_order = day_first.is_some() != month_first.is_some() && !doubtful;
        let shape = DateShape::of(separator, short_year);
        day_first.or(month_first).map(|_| Day::Ordered { day_first, month_first, shows_order, shape })
    }

    fn clock(&mut self) -> Option<Clock<'a>> {
        let mut hour = self.number(1)?;
        let between = self.eat(b":.").filter(|&between| between == b':' || self.has_month_name)?;
        let minute = self.number(2)?;
        let (mut second, mut fraction) = (0, &[][..]);
        if between == b'.' && !self.rest.starts_with(b".") {
            return None;
        }
        if self.eat(&[between]).is_some() {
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
            None if utc => Some(0),
            None => self.zone_of_mail(),
        };
        // A remark such as `(CET)` only repeats the offset.
        if offset.is_some() && self.has_month_name && self.rest.starts_with(b" (") && self.rest.ends_with(b")") {
            self.rest = &[];
        }
        Some(Clock { time, fraction, offset })
    }

    /// The names that RFC 5322 allows, but for `CST`, which is China's too.
    fn zone_of_mail(&mut self) -> Option<i32> {
        const HOURS: [(&str, i32); 8] =
            [("ut", 0), ("edt", -4), ("est", -5), ("cdt", -5), ("mdt", -6), ("mst", -7), ("pdt", -7), ("pst", -8)];
        self.has_month_name.then_some(())?;
        HOURS.iter().find(|(name, _)| self.word(name)).map(|(_, hours)| hours * 3600)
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
