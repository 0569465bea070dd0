//! Date formats such as `yyyyMMdd`, for the names of files and for columns.

use anyhow::{Result, bail, ensure};
use chrono::{DateTime, NaiveDateTime};

use super::months::leading_month;
use super::number::{Mark, Number};
use super::temporal::{Clock, Day, Moment, USUAL_CENTURY_START, date, from_serial, full_year, in_range};
use super::{count_digits, value_of};

const YEAR: usize = 0;
const MONTH: usize = 1;
const DAY: usize = 2;
const HOUR: usize = 3;

type Token = (&'static str, usize);

const TOKENS: [Token; 7] =
    [("yyyy", YEAR), ("yy", YEAR), ("MM", MONTH), ("dd", DAY), ("HH", HOUR), ("mm", 4), ("ss", 5)];
/// These have no fixed width, so they could not be looked for in a name.
const COLUMN_TOKENS: [Token; 5] = [("MMMM", MONTH), ("MMM", MONTH), ("M", MONTH), ("d", DAY), ("H", HOUR)];

#[derive(Clone, Debug, PartialEq)]
enum Part {
    /// A width of 1 admits two digits too.
    Digits {
        unit: usize,
        width: usize,
    },
    MonthName,
    Literal(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DateFormat {
    parts: Vec<Part>,
    pub text: String,
}

/// How a column spells its dates, where the config says so.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnFormat {
    Pattern(DateFormat),
    /// A count since 1970 in UTC, with this many of its digits below the second.
    Epoch(i64),
    ExcelSerial,
}

impl ColumnFormat {
    pub fn new(text: &str) -> Result<Self> {
        Ok(match text {
            "epoch_seconds" => Self::Epoch(0),
            "epoch_millis" => Self::Epoch(3),
            "epoch_micros" => Self::Epoch(6),
            "excel_serial" => Self::ExcelSerial,
            _ => Self::Pattern(DateFormat::with_tokens(
                text,
                &[&TOKENS[..], &COLUMN_TOKENS].concat(),
                "; or give one of epoch_seconds, epoch_millis, epoch_micros, excel_serial",
            )?),
        })
    }

    pub fn has_time(&self) -> bool {
        match self {
            Self::Pattern(pattern) => pattern.has_time(),
            Self::Epoch(_) | Self::ExcelSerial => true,
        }
    }

    pub fn parse(&self, text: &[u8], century_start: i32) -> Option<Moment<'static>> {
        let count = || Number::parse(text, Mark::Point).or_else(|| Number::parse(text, Mark::Comma));
        let (mut offset, mut has_short_year) = (None, false);
        let moment = match self {
            Self::Pattern(pattern) => {
                has_short_year = pattern.parts.contains(&Part::Digits { unit: YEAR, width: 2 });
                pattern.read(text, century_start).filter(|(_, rest)| rest.is_empty())?.0
            }
            Self::Epoch(places) => {
                const SECOND: i128 = 1_000_000_000;
                let nanos = count()?.scaled(9 - places)?;
                offset = Some(0);
                DateTime::from_timestamp(nanos.div_euclid(SECOND).try_into().ok()?, nanos.rem_euclid(SECOND) as u32)?
                    .naive_utc()
            }
            Self::ExcelSerial => {
                let mut digits = Vec::new();
                count()?.write(&mut digits);
                from_serial(str::from_utf8(&digits).ok()?.parse().ok().filter(|&days| days >= 1.0)?, false)?
            }
        };
        let clock = self.has_time().then(|| Clock { time: moment.time(), fraction: b"", offset });
        in_range(moment.date()).then_some(Moment { day: Day::Known(moment.date()), clock, has_short_year })
    }
}

impl DateFormat {
    pub fn new(text: &str) -> Result<Self> {
        Self::with_tokens(text, &TOKENS, "")
    }

    fn with_tokens(text: &str, tokens: &[Token], other_advice: &str) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "Enter a date format, for example yyyyMMdd");
        let (mut parts, mut seen, mut rest) = (Vec::new(), [false; 6], text);
        while let Some(first) = rest.chars().next() {
            if first == '\'' {
                let Some((literal, after)) = rest[1..].split_once('\'') else { bail!("A single quote is not closed") };
                parts.push(Part::Literal(if literal.is_empty() { "'" } else { literal }.to_owned()));
                rest = after;
            } else if first.is_ascii_alphabetic() {
                let (run, after) = rest.split_at(rest.len() - rest.trim_start_matches(first).len());
                let Some(&(_, unit)) = tokens.iter().find(|(token, _)| *token == run) else {
                    let names: Vec<&str> = tokens.iter().map(|(token, _)| *token).collect();
                    bail!("Unsupported pattern letter. Use {}{other_advice}", names.join(", "));
                };
                ensure!(!std::mem::replace(&mut seen[unit], true), "Each pattern token may appear only once");
                parts.push(if run.starts_with("MMM") {
                    Part::MonthName
                } else {
                    Part::Digits { unit, width: run.len() }
                });
                rest = after;
            } else {
                parts.push(Part::Literal(first.to_string()));
                rest = &rest[first.len_utf8()..];
            }
        }
        ensure!(seen[YEAR], "The format needs a year (yyyy)");
        ensure!(seen[MONTH] || !seen[DAY], "A day (dd) needs a month (MM)");
        Ok(Self { parts, text: text.to_owned() })
    }

    pub fn has_time(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Digits { unit: HOUR.., .. }))
    }

    /// The moment that `text` starts with, and what follows it.
    fn read<'a>(&self, mut text: &'a [u8], century_start: i32) -> Option<(NaiveDateTime, &'a [u8])> {
        let mut units = [0, 1, 1, 0, 0, 0];
        for (index, part) in self.parts.iter().enumerate() {
            match *part {
                Part::Literal(ref literal) => text = text.strip_prefix(literal.as_bytes())?,
                Part::MonthName => {
                    let (month, rest) = leading_month(text)?;
                    units[MONTH] = month.number;
                    // Only some names are abbreviated, as in "janv." and "mai".
                    let wants_point = matches!(self.parts.get(index + 1), Some(Part::Literal(next)) if next == ".");
                    text = rest.strip_prefix(b".").filter(|_| !wants_point).unwrap_or(rest);
                }
                Part::Digits { unit, width } => {
                    let width = if width == 1 { count_digits(text).clamp(1, 2) } else { width };
                    let digits = text.get(..width).filter(|digits| count_digits(digits) == width)?;
                    let value = value_of(digits);
                    units[unit] =
                        if unit == YEAR && width == 2 { full_year(value, century_start) as u32 } else { value };
                    text = &text[width..];
                }
            }
        }
        let [year, month, day, hour, minute, second] = units;
        Some((date(year as i32, month, day)?.and_hms_opt(hour, minute, second)?, text))
    }

    /// The first match that is a real date and has no digit on either side.
    pub fn find(&self, text: &str) -> Option<NaiveDateTime> {
        let text = text.as_bytes();
        let is_digits = |part: Option<&Part>| matches!(part, Some(Part::Digits { .. }));
        let (starts_with_digits, ends_with_digits) = (is_digits(self.parts.first()), is_digits(self.parts.last()));
        (0..text.len()).filter(|&at| at == 0 || !starts_with_digits || !text[at - 1].is_ascii_digit()).find_map(|at| {
            let (moment, rest) = self.read(&text[at..], USUAL_CENTURY_START)?;
            (!ends_with_digits || count_digits(rest) == 0).then_some(moment)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::temporal::iso;

    #[test]
    fn the_first_real_date_that_stands_alone_counts() {
        let find = |format, text| DateFormat::new(format).unwrap().find(text).map(iso);
        assert_eq!(find("yyyyMMdd", "s_20250231_920250101_20250116.csv").unwrap(), "2025-01-16T00:00:00Z");
        assert_eq!(find("yy-MM'T'HH", "69-12T07").unwrap(), "2069-12-01T07:00:00Z");
        assert_eq!(find("'y='yyyy'/m='MM", "y=1999/m=03/a").unwrap(), "1999-03-01T00:00:00Z");
        assert_eq!(find("yyyyMMdd", "202501150"), None);
    }
}
