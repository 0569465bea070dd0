//! Date formats such as `yyyyMMdd`, for the names of files and for columns.

use anyhow::{Result, bail, ensure};
use chrono::NaiveDateTime;

use super::temporal::{date, full_year};
use super::{count_digits, value_of};

const YEAR: usize = 0;
const MONTH: usize = 1;
const DAY: usize = 2;
const HOUR: usize = 3;
const TOKENS: [(&str, usize); 7] =
    [("yyyy", YEAR), ("yy", YEAR), ("MM", MONTH), ("dd", DAY), ("HH", HOUR), ("mm", 4), ("ss", 5)];

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Digits { unit: usize, width: usize },
    Literal(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DateFormat {
    parts: Vec<Part>,
    pub text: String,
}

impl DateFormat {
    pub fn new(text: &str) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "Enter a date format, for example yyyyMMdd");
        let (mut parts, mut seen, mut rest) = (Vec::new(), [false; 6], text);
        while let Some(first) = rest.chars().next() {
            if first == '\'' {
                let Some((literal, after)) = rest[1..].split_once('\'') else { bail!("A single quote is not closed") };
                parts.push(Part::Literal(if literal.is_empty() { "'" } else { literal }.to_owned()));
                rest = after;
            } else if first.is_ascii_alphabetic() {
                let (run, after) = rest.split_at(rest.len() - rest.trim_start_matches(first).len());
                let Some(&(_, unit)) = TOKENS.iter().find(|(token, _)| *token == run) else {
                    bail!("Unsupported pattern letter. Use yyyy, yy, MM, dd, HH, mm, ss");
                };
                ensure!(!std::mem::replace(&mut seen[unit], true), "Each pattern token may appear only once");
                parts.push(Part::Digits { unit, width: run.len() });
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
    fn read<'a>(&self, mut text: &'a [u8]) -> Option<(NaiveDateTime, &'a [u8])> {
        let mut units = [0, 1, 1, 0, 0, 0];
        for part in &self.parts {
            match *part {
                Part::Literal(ref literal) => text = text.strip_prefix(literal.as_bytes())?,
                Part::Digits { unit, width } => {
                    let digits = text.get(..width).filter(|digits| count_digits(digits) == width)?;
                    let value = value_of(digits);
                    units[unit] = if unit == YEAR && width == 2 { full_year(value) as u32 } else { value };
                    text = &text[width..];
                }
            }
        }
        let [year, month, day, hour, minute, second] = units;
        Some((date(year as i32, month, day)?.and_hms_opt(hour, minute, second)?, text))
    }

    pub fn parse(&self, text: &[u8]) -> Option<NaiveDateTime> {
        self.read(text).filter(|(_, rest)| rest.is_empty()).map(|(moment, _)| moment)
    }

    /// The first match that is a real date and has no digit on either side.
    pub fn find(&self, text: &str) -> Option<NaiveDateTime> {
        let text = text.as_bytes();
        let is_digits = |part: Option<&Part>| matches!(part, Some(Part::Digits { .. }));
        let (starts_with_digits, ends_with_digits) = (is_digits(self.parts.first()), is_digits(self.parts.last()));
        (0..text.len()).filter(|&at| at == 0 || !starts_with_digits || !text[at - 1].is_ascii_digit()).find_map(|at| {
            let (moment, rest) = self.read(&text[at..])?;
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
