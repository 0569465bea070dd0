//! What values say about their column's type, and about how their file spells numbers and dates.

use std::ops::{BitOr, BitOrAssign};

use super::Type;
use crate::value::number::{Mark, Number, is_ipv4, is_plain_integer};
use crate::value::row::Kind;
use crate::value::temporal::{Day, Moment, Order};
use crate::value::{boolean, is_null_marker, trim};

/// A set of the kinds of value seen. Its lowest four bits are evidence of a spelling, which state keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Votes(u32);

const POINT: u32 = 1;
const COMMA: u32 = 1 << 1;
const DAY_FIRST: u32 = 1 << 2;
const MONTH_FIRST: u32 = 1 << 3;
const INTEGER: u32 = 1 << 4;
const DECIMAL: u32 = 1 << 5;
/// `1.234`.
const DOT_EITHER_WAY: u32 = 1 << 6;
/// `1,234`.
const COMMA_EITHER_WAY: u32 = 1 << 7;
/// `192.168.100.200`, which is a number only among other numbers.
const ADDRESS: u32 = 1 << 8;
/// `555 123 456`, which is a number only among decimals.
const SPACED: u32 = 1 << 9;
const BOOLEAN: u32 = 1 << 10;
const DATE: u32 = 1 << 11;
const DATE_TIME: u32 = 1 << 12;
/// `03/04/2025`.
const ORDER_NEEDED: u32 = 1 << 13;
const OBJECT: u32 = 1 << 14;
const ARRAY: u32 = 1 << 15;
const BINARY: u32 = 1 << 16;
const TEXT: u32 = 1 << 17;

const MARKS: u32 = POINT | COMMA;
const ORDERS: u32 = DAY_FIRST | MONTH_FIRST;
const NUMERIC: u32 = MARKS | INTEGER | DECIMAL | DOT_EITHER_WAY | COMMA_EITHER_WAY | ADDRESS | SPACED;
const TEMPORAL: u32 = ORDERS | DATE | DATE_TIME | ORDER_NEEDED;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Numeric,
    Temporal,
    Boolean,
    Text,
}

/// The two things that a file may spell in its own way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    Mark,
    Order,
}

impl Question {
    pub fn advice(self) -> &'static str {
        match self {
            Self::Mark => "nothing settles which mark is the decimal one; set decimal to \".\" or \",\"",
            Self::Order => "nothing settles the order of day and month; set date_order to dmy or mdy",
        }
    }
}

/// How one column of one file is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spelling {
    pub mark: Option<Mark>,
    pub order: Option<Order>,
    /// The column shows both marks, so not even `1.234` has a default.
    pub has_both_marks: bool,
}

impl Spelling {
    /// What the config has `given` decides; else the column's evidence, the file's, or the table's, whichever first has any.
    pub fn settle(given: Self, evidence: [Votes; 3]) -> Self {
        let nearest = |bits: u32| evidence.iter().map(|votes| votes.0 & bits).find(|&found| found != 0).unwrap_or(0);
        let mark = [(POINT, Mark::Point), (COMMA, Mark::Comma)].into_iter().find(|(bit, _)| *bit == nearest(MARKS));
        let order = [(DAY_FIRST, Order::DayFirst), (MONTH_FIRST, Order::MonthFirst)]
            .into_iter()
            .find(|(bit, _)| *bit == nearest(ORDERS));
        Self {
            mark: given.mark.or(mark.map(|(_, mark)| mark)),
            order: given.order.or(order.map(|(_, order)| order)),
            has_both_marks: evidence[0].0 & MARKS == MARKS,
        }
    }
}

impl Votes {
    pub const NONE: Self = Self(0);

    pub fn of(kind: Kind, text: &[u8]) -> Self {
        Self(match kind {
            Kind::Null | Kind::Error | Kind::Broken => 0,
            Kind::Text => of_text(trim(text)),
            // A typed string keeps its type unless it is an ISO date, but an override may yet need its evidence.
            Kind::String => match of_text(trim(text)) {
                0 => 0,
                dated @ (DATE | DATE_TIME)
                    if matches!(text, [b'0'..=b'9', _, _, _, b'-', b'0'..=b'9', _, b'-', _, b'0'..=b'9', ..]) =>
                {
                    dated
                }
                other => other & (MARKS | ORDERS) | TEXT,
            },
            Kind::Integer => INTEGER,
            Kind::Number => DECIMAL,
            Kind::Boolean => BOOLEAN,
            Kind::Date => DATE,
            Kind::DateTime => DATE_TIME,
            Kind::Object => OBJECT,
            Kind::Array => ARRAY,
            Kind::Binary if memchr::memchr(0, text).is_some() || simdutf8::basic::from_utf8(text).is_err() => BINARY,
            Kind::Long | Kind::Binary => TEXT,
        })
    }

    /// As tap-spreadsheets-anywhere votes: only for integer, number, object and string.
    pub fn of_legacy(kind: Kind, text: &[u8]) -> Self {
        match (kind, Number::parse_zero_padded(trim(text))) {
            (Kind::Text | Kind::String, Some(number)) if !number.is_whole() => Self(DECIMAL),
            (Kind::Text | Kind::String, Some(number)) if number.to_integer().is_some() => Self(INTEGER),
            _ => match Self::of(kind, text).0 {
                kept @ (0 | OBJECT | BINARY) => Self(kept),
                kept if matches!(kind, Kind::Integer | Kind::Number) => Self(kept),
                _ => Self(TEXT),
            },
        }
    }

    pub fn from_saved(bits: u8) -> Self {
        Self(u32::from(bits)).evidence()
    }

    pub fn to_saved(self) -> u8 {
        self.evidence().0 as u8
    }

    pub fn evidence(self) -> Self {
        Self(self.0 & (MARKS | ORDERS))
    }

    /// What a column shows of its file's spelling. A stray `1,5` in free text shows nothing.
    pub fn evidence_for_file(self) -> Self {
        if self.family() == Some(Family::Text) { Self::NONE } else { self.evidence() }
    }

    pub fn answers(self, question: Question) -> bool {
        self.has(if question == Question::Mark { MARKS } else { ORDERS })
    }

    /// Whether `1.234` is read as a decimal only because nothing says otherwise.
    pub fn assumes_point(self, spelling: Spelling) -> bool {
        spelling.mark.is_none() && self.has(DOT_EITHER_WAY) && self.family() == Some(Family::Numeric)
    }

    /// Whether the values are all numbers, all dates or all booleans.
    pub fn is_typed(self) -> bool {
        self.family().is_some_and(|family| family != Family::Text)
    }

    pub fn is_text(self) -> bool {
        self.has(TEXT)
    }

    fn has(self, bits: u32) -> bool {
        self.0 & bits != 0
    }

    pub fn family(self) -> Option<Family> {
        let families = [(NUMERIC, Family::Numeric), (TEMPORAL, Family::Temporal), (BOOLEAN, Family::Boolean)];
        let only = families.into_iter().find(|(bits, _)| !self.has(!bits));
        (self.0 != 0).then(|| only.map_or(Family::Text, |(_, family)| family))
    }

    /// The column's type in one file; `None` if it has no values, and an open question if only that keeps it a string.
    pub fn infer(self, spelling: Spelling, file: Self, comma_separated: bool) -> Option<Result<Type, Question>> {
        Some(match self.family()? {
            Family::Numeric => self.infer_number(spelling.mark, file, comma_separated),
            Family::Temporal => {
                let contradicts = match spelling.order {
                    Some(Order::DayFirst) => MONTH_FIRST,
                    Some(Order::MonthFirst) => DAY_FIRST,
                    None => ORDERS | ORDER_NEEDED,
                };
                match self.has(contradicts) {
                    true => Err(Question::Order),
                    false => Ok(if self.has(DATE_TIME) { Type::DateTime } else { Type::Date }),
                }
            }
            Family::Boolean => Ok(Type::Boolean),
            Family::Text if self.has(BINARY) => Ok(Type::Binary),
            Family::Text if self.0 == OBJECT => Ok(Type::Object),
            Family::Text if self.0 == ARRAY => Ok(Type::Array),
            Family::Text => Ok(Type::String),
        })
    }

    fn infer_number(self, mark: Option<Mark>, file: Self, comma_separated: bool) -> Result<Type, Question> {
        let is_comma = mark == Some(Mark::Comma);
        if self.has(ADDRESS) && (!is_comma || self.0 == ADDRESS) || self.has(SPACED) && !self.has(DECIMAL) {
            return Ok(Type::String);
        }
        // Beside decimal points, a quoted "1,2" is more likely a list, and 1.200.300 a version.
        let is_doubtful = self.has(COMMA) && file.has(POINT) && (comma_separated || !self.has(DECIMAL));
        let contradicts = match mark {
            Some(Mark::Point) => COMMA,
            Some(Mark::Comma) => POINT,
            None => MARKS | COMMA_EITHER_WAY,
        };
        if is_doubtful || self.has(contradicts) {
            return Err(Question::Mark);
        }
        let has_fraction = self.has(DECIMAL | if is_comma { COMMA_EITHER_WAY } else { DOT_EITHER_WAY });
        Ok(if has_fraction { Type::Number } else { Type::Integer })
    }
}

fn of_text(text: &[u8]) -> u32 {
    if text.is_empty() || is_null_marker(text) {
        return 0;
    }
    if is_plain_integer(text) {
        return INTEGER;
    }
    if boolean(text, false).is_some() {
        return BOOLEAN;
    }
    of_number(text).or_else(|| Moment::parse(text).map(of_moment)).unwrap_or(TEXT)
}

fn of_number(text: &[u8]) -> Option<u32> {
    let shape = |number: Number| match number.is_whole() {
        false => DECIMAL,
        true if number.to_integer().is_none() => TEXT,
        true if number.separator == b" " => SPACED,
        true => INTEGER,
    };
    Some(match (Number::parse(text, Mark::Point), Number::parse(text, Mark::Comma)) {
        (Some(point), Some(_)) if point.has_mark() => DOT_EITHER_WAY,
        (Some(_), Some(comma)) if comma.has_mark() => COMMA_EITHER_WAY,
        (Some(either), Some(_)) => shape(either),
        (Some(point), None) => shape(point) | POINT,
        (None, Some(_)) if is_ipv4(text) => ADDRESS,
        (None, Some(comma)) => shape(comma) | COMMA,
        (None, None) => return None,
    })
}

fn of_moment(moment: Moment) -> u32 {
    let order = match moment.day {
        Day::Known(_) => 0,
        Day::Ordered { shows_order: false, .. } => ORDER_NEEDED,
        Day::Ordered { day_first: Some(_), .. } => DAY_FIRST,
        Day::Ordered { .. } => MONTH_FIRST,
    };
    order | if moment.clock.is_some() { DATE_TIME } else { DATE }
}

impl BitOr for Votes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Votes {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
