//! What values say about their column's type, and about how their file spells numbers and dates.

use std::ops::{BitOr, BitOrAssign};

use super::amount::Amount;
use super::number::{Mark, Number, Strength, is_ipv4, is_plain_integer};
use super::plain::{BLOCK, is_boolean, is_date, is_date_time, is_number};
use super::row::Kind;
use super::spelling::{Evidence, Question, Spelling};
use super::temporal::{DateShape, Day, LAST_USUAL_YEAR, Moment, Order, USUAL_CENTURY_START};
use super::unit::{Unit, Units};
use super::{Type, boolean, is_failed_value, is_missing_figure, is_null_marker, narrow, trim, unguard};

/// What has been seen among some values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Votes {
    kinds: u32,
    /// One bit for each shape of date that came with no order shown, as `03/04/2025` does.
    unordered: u8,
    pub evidence: Evidence,
    pub units: Units,
    /// The latest year that was written with two digits, in the usual century; or 0.
    pub latest_short_year: u16,
}

const INTEGER: u32 = 1;
const DECIMAL: u32 = 1 << 1;
/// `1.234`.
const DOT_EITHER_WAY: u32 = 1 << 2;
/// `1,234`.
const COMMA_EITHER_WAY: u32 = 1 << 3;
/// `$1,234`, whose comma groups thousands unless there is evidence that it does not.
const COMMA_LIKELY_GROUPS: u32 = 1 << 4;
/// `192.168.100.200`, which is a number only among other numbers.
const ADDRESS: u32 = 1 << 5;
/// `555 123 456` and `45E3`, which are numbers only among decimals.
const CODE_OR_DECIMAL: u32 = 1 << 6;
/// `(212)` and `12-`, which are numbers only among other numbers.
const CODE_OR_NEGATIVE: u32 = 1 << 7;
/// `R100`, which is a number only among sure amounts.
const CODE_OR_AMOUNT: u32 = 1 << 8;
const AMOUNT: u32 = 1 << 9;
/// Text that spells a number other than zero, with no unit.
const BARE: u32 = 1 << 10;
/// The strengths of the marks, where they are more than weak.
const LIKELY_POINT: u32 = 1 << 11;
const LIKELY_COMMA: u32 = 1 << 12;
const SURE_COMMA: u32 = 1 << 13;
const BOOLEAN: u32 = 1 << 14;
const DATE: u32 = 1 << 15;
const DATE_TIME: u32 = 1 << 16;
const OBJECT: u32 = 1 << 17;
const ARRAY: u32 = 1 << 18;
const BINARY: u32 = 1 << 19;
const TEXT: u32 = 1 << 20;
const PADDED: u32 = 1 << 21;
/// A string of a typed format, which stays text whatever it spells.
const QUOTED: u32 = 1 << 22;
/// `1200`, which shows that thousands are not grouped.
const UNGROUPED: u32 = 1 << 23;
/// `4000-01-01`, which is a date only among other dates.
const CODE_OR_DATE: u32 = 1 << 24;

const NUMERIC: u32 = (BOOLEAN - 1) | PADDED | UNGROUPED;
const TEMPORAL: u32 = DATE | DATE_TIME | CODE_OR_DATE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Numeric,
    Temporal,
    Boolean,
    Text,
}

impl Votes {
    pub const NONE: Self = Self::only(0);

    const fn only(kinds: u32) -> Self {
        Self { kinds, unordered: 0, evidence: Evidence::NONE, units: Units::NONE, latest_short_year: 0 }
    }

    pub fn of(kind: Kind, text: &[u8]) -> Self {
        Self::only(match kind {
            Kind::Null | Kind::Error | Kind::Broken => 0,
            Kind::Text => return of_text(trim(unguard(text).unwrap_or(text))),
            Kind::String => return of_typed_string(text),
            Kind::Integer => INTEGER,
            Kind::Number if text == b"-0" => INTEGER,
            Kind::Number => DECIMAL,
            Kind::Padded => PADDED,
            Kind::Boolean => BOOLEAN,
            Kind::Date => DATE,
            Kind::DateTime => DATE_TIME,
            Kind::Object => OBJECT,
            Kind::Array => ARRAY,
            Kind::Binary if memchr::memchr(0, text).is_some() || simdutf8::basic::from_utf8(text).is_err() => BINARY,
            Kind::Long | Kind::Binary => TEXT,
        })
    }

    /// Only for integer, number, object and string. Digits with zeros in front are a number.
    pub fn of_basic_types(kind: Kind, text: &[u8]) -> Self {
        Self::only(match (kind, Number::parse_zero_padded(trim(text))) {
            (Kind::Text | Kind::String, Some(number)) if !number.is_whole() => DECIMAL,
            (Kind::Text | Kind::String, Some(number)) if number.to_integer().is_some() => INTEGER,
            (Kind::Text | Kind::String, _) if trim(text).is_empty() || is_null_marker(trim(text)) => 0,
            (Kind::Text | Kind::String, _) => TEXT,
            (Kind::Padded, _) => INTEGER,
            _ => match Self::of(kind, text).kinds {
                kept @ (0 | OBJECT | BINARY | INTEGER | DECIMAL) => kept,
                _ => TEXT,
            },
        })
    }

    /// Whether a text is in its type's plainest form, and would add nothing to these votes. It is far quicker than
    /// [`Self::of`]. `onward` starts with the text.
    #[inline(always)]
    pub fn has_seen_the_like(self, kind: Kind, onward: &[u8], len: usize) -> bool {
        let has_all = |kinds: u32| self.kinds & kinds == kinds;
        let Some(text) = onward.first_chunk::<BLOCK>().filter(|_| (1..BLOCK - 1).contains(&len)) else { return false };
        match kind {
            Kind::Text if has_all(INTEGER | BARE) && is_number(text, len, false) => len <= 3 || self.has(UNGROUPED),
            Kind::Text if has_all(DECIMAL | BARE | LIKELY_POINT) => {
                is_number(text, len, true) && text[..len].contains(&b'.')
            }
            Kind::Text if self.has(BOOLEAN) => is_boolean(text, len),
            Kind::Text | Kind::String if len == 10 => self.has(DATE) && is_date(text),
            Kind::Text | Kind::String => {
                self.has(DATE_TIME) && is_date_time(text, len - usize::from(text[len - 1] == b'Z'))
            }
            _ => false,
        }
    }

    /// Only the value's unit, which is all that an override needs of a column that is text already.
    pub fn of_unit(text: &[u8]) -> Self {
        let amount = Amount::parse(trim(text)).filter(|amount| amount.unit.is_some() && !amount.is_loose);
        let units = amount.and_then(of_amount).map_or(Units::NONE, |votes| votes.units);
        Self { units, ..Self::NONE }
    }

    /// For a column that has loaded as numbers, whatever zeros a sheet shows before them.
    pub fn unpadded(self) -> Self {
        if self.has(PADDED) { Self { kinds: self.kinds & !PADDED | INTEGER, ..self } } else { self }
    }

    /// As if the strings of a typed format were plain text; `None` if there are none.
    pub fn unquoted(self) -> Option<Self> {
        self.has(QUOTED).then_some(Self { kinds: self.kinds & !QUOTED, ..self })
    }

    /// Stands for a column that has loaded as integers.
    pub const WHOLE_NUMBERS: Self = Self::only(INTEGER);

    /// What a column shows of its file's spelling. A stray `1,5` in free text shows nothing, nor does a column of
    /// `1,2` and `2,4`. A comma is the likely mark only between semicolons, and elsewhere needs a sign.
    pub fn evidence_to_lend(self, delimiter: Option<u8>) -> Evidence {
        if self.family() == Some(Family::Text) {
            return Evidence::NONE;
        }
        let mut evidence = self.evidence;
        if !self.has_likely_comma(delimiter) {
            evidence = evidence.without_mark(Mark::Comma);
        }
        if delimiter == Some(b';') && !self.has(LIKELY_POINT) {
            evidence = evidence.without_mark(Mark::Point);
        }
        evidence
    }

    fn has_likely_comma(self, delimiter: Option<u8>) -> bool {
        self.has(if delimiter == Some(b';') { LIKELY_COMMA } else { SURE_COMMA })
    }

    /// What was guessed, if the column is taken for numbers.
    pub fn guess(self, spelling: Spelling, delimiter: Option<u8>) -> Option<&'static str> {
        if spelling.mark().is_none() && self.has(DOT_EITHER_WAY) {
            return Some(
                "values such as 1.234 are read as decimals; if the point groups thousands, set decimal to \",\"",
            );
        }
        let is_backed =
            spelling.given.mark.is_some() || spelling.file.shows_mark(Mark::Comma) || delimiter == Some(b';');
        (self.evidence.shows_mark(Mark::Comma) && !is_backed).then_some(
            "values such as 1,2 are read as decimals; set decimal to \",\" if they are, or to \".\" if they are lists",
        )
    }

    /// Whether the values are all numbers, all dates or all booleans.
    pub fn is_typed(self) -> bool {
        self.family().is_some_and(|family| family != Family::Text)
    }

    pub fn is_text(self) -> bool {
        self.has(TEXT)
    }

    fn has(self, kinds: u32) -> bool {
        self.kinds & kinds != 0
    }

    pub fn family(self) -> Option<Family> {
        let families = [(NUMERIC, Family::Numeric), (TEMPORAL, Family::Temporal), (BOOLEAN, Family::Boolean)];
        let only = families.into_iter().find(|(kinds, _)| !self.has(!kinds));
        (self.kinds != 0).then(|| only.map_or(Family::Text, |(_, family)| family))
    }

    /// The type of these values of one file, among `all` those of their column. `None` if there are none, and an open
    /// question if only that keeps it a string.
    pub fn infer(self, all: Self, spelling: Spelling, delimiter: Option<u8>) -> Option<Result<Type, Question>> {
        let all = all | self;
        Some(match self.family()? {
            Family::Numeric | Family::Temporal if all.are_codes(self, spelling) => Ok(Type::String),
            Family::Numeric => self.infer_number(all, spelling, delimiter),
            Family::Temporal => self.infer_date(spelling),
            Family::Boolean => Ok(Type::Boolean),
            Family::Text if self.has(BINARY) => Ok(Type::Binary),
            Family::Text if self.kinds == OBJECT => Ok(Type::Object),
            Family::Text if self.kinds == ARRAY => Ok(Type::Array),
            Family::Text => Ok(Type::String),
        })
    }

    /// Whether values that could all be numbers or dates are better left as they are written.
    fn are_codes(self, in_file: Self, spelling: Spelling) -> bool {
        self.has(PADDED)
            || in_file.has(ADDRESS) && (spelling.mark() != Some(Mark::Comma) || self.kinds == ADDRESS)
            || self.kinds == CODE_OR_DATE
            || self.has(CODE_OR_DECIMAL) && !self.has(DECIMAL)
            || self.has(CODE_OR_AMOUNT) && !self.has(AMOUNT)
            || self.kinds == CODE_OR_NEGATIVE
            // Nothing tells whether the 5 beside 4.5% has lost its sign.
            || self.units.first == Some(Unit::PERCENT) && self.has(BARE)
    }

    /// Whether `1.500` is more likely fifteen hundred: among whole numbers that never need grouping, and between
    /// semicolons as money or where nothing shows a decimal point.
    pub fn may_group_by_points(self, spelling: Spelling, delimiter: Option<u8>) -> bool {
        let is_settled = spelling.given.mark.is_some()
            || spelling.mark() == Some(Mark::Comma)
            || self.evidence.shows_mark(Mark::Point);
        let is_among_small_numbers = self.has(INTEGER) && !self.has(UNGROUPED);
        !is_settled
            && (is_among_small_numbers || delimiter == Some(b';') && (self.has(AMOUNT) || spelling.mark().is_none()))
    }

    fn infer_number(self, all: Self, spelling: Spelling, delimiter: Option<u8>) -> Result<Type, Question> {
        let (mark, shows) = (spelling.mark(), |mark| self.evidence.shows_mark(mark));
        let has_points_beside_it = spelling.file.shows_mark(Mark::Point)
            || delimiter == Some(b',')
                && spelling.table.shows_mark(Mark::Point)
                && !all.evidence.shows_mark(Mark::Point);
        // Beside decimal points, a quoted "1,2" is more likely a list, and 1.200.300 a version.
        let is_doubtful = spelling.given.mark.is_none()
            && shows(Mark::Comma)
            && has_points_beside_it
            && !all.has(SURE_COMMA)
            && (delimiter == Some(b',') || !self.has(DECIMAL));
        let is_contradicted = match mark {
            Some(Mark::Point) => shows(Mark::Comma),
            Some(Mark::Comma) => shows(Mark::Point),
            None => shows(Mark::Point) || shows(Mark::Comma) || self.has(COMMA_EITHER_WAY),
        };
        if is_doubtful || is_contradicted || self.has(DOT_EITHER_WAY) && all.may_group_by_points(spelling, delimiter) {
            return Err(Question::Mark);
        }
        let marked = if mark == Some(Mark::Comma) { COMMA_EITHER_WAY } else { DOT_EITHER_WAY };
        // Money that is whole in the sample has cents sooner or later.
        Ok(if self.has(DECIMAL | AMOUNT | marked) { Type::Number } else { Type::Integer })
    }

    fn infer_date(self, spelling: Spelling) -> Result<Type, Question> {
        let is_contradicted = match spelling.order(DateShape::ANY) {
            Some(Order::DayFirst) => self.evidence.shows_order(Order::MonthFirst),
            Some(Order::MonthFirst) => self.evidence.shows_order(Order::DayFirst),
            None => self.evidence.answers(Question::Order(DateShape::ANY)),
        };
        let mut unordered = DateShape::all().filter(|shape| self.unordered >> shape.index() & 1 == 1);
        if is_contradicted || unordered.any(|shape| spelling.order(shape).is_none()) {
            return Err(Question::Order(DateShape::ANY));
        }
        Ok(if self.has(DATE_TIME) { Type::DateTime } else { Type::Date })
    }
}

/// It keeps its type unless it is an ISO date, but an override may yet need its evidence and its unit.
fn of_typed_string(text: &[u8]) -> Votes {
    let votes = of_text(trim(text));
    let is_iso = matches!(text, [b'0'..=b'9', _, _, _, b'-', b'0'..=b'9', _, b'-', _, b'0'..=b'9', ..]);
    if votes.kinds == 0 || is_iso && votes.has(TEMPORAL) {
        votes
    } else {
        Votes { kinds: votes.kinds | QUOTED, ..votes }
    }
}

fn of_text(text: &[u8]) -> Votes {
    if is_plain_integer(text) {
        let digits = text.len() - usize::from(text[0] == b'-');
        return Votes::only(
            if text == b"0" { INTEGER } else { INTEGER | BARE } | if digits > 3 { UNGROUPED } else { 0 },
        );
    }
    if text.is_empty() || is_null_marker(text) || is_missing_figure(text) || is_failed_value(text) {
        return Votes::NONE;
    }
    if boolean(text, false).is_some() {
        return Votes::only(BOOLEAN);
    }
    // Full-width digits begin with 0xEF.
    if !text.iter().any(|&byte| byte.is_ascii_digit() || byte == 0xEF) {
        return Votes::only(TEXT);
    }
    let mut scratch = Vec::new();
    let text = narrow(text, &mut scratch);
    let moment = || Moment::parse(text, USUAL_CENTURY_START).map(of_moment);
    let is_iso = matches!(text, [b'1'..=b'9', _, _, _, b'-', _, _, b'-', ..]);
    Amount::parse(text).filter(|_| !is_iso).and_then(of_amount).or_else(moment).unwrap_or(Votes::only(TEXT))
}

fn of_amount(amount: Amount) -> Option<Votes> {
    let shape = |number: Number| match number.is_whole() {
        _ if amount.is_loose && amount.unit.is_none() => CODE_OR_NEGATIVE,
        _ if number.looks_like_code() => CODE_OR_DECIMAL,
        true if number.to_integer().is_none() => TEXT,
        true if amount.mark_before_dash.is_some() => DECIMAL,
        true if number.separator == b" " && amount.unit.is_none() => CODE_OR_DECIMAL,
        true if number.separator.is_empty() && number.digits().0 > 3 => INTEGER | UNGROUPED,
        true => INTEGER,
        false => DECIMAL,
    };
    let showing = |mark: Mark, number: Number| {
        let strength = match (mark, if amount.is_plain { number.strength() } else { Strength::Sure }) {
            (_, Strength::Weak) => 0,
            (Mark::Point, _) => LIKELY_POINT,
            (Mark::Comma, Strength::Likely) => LIKELY_COMMA,
            (Mark::Comma, Strength::Sure) => LIKELY_COMMA | SURE_COMMA,
        };
        let evidence = if amount.is_loose { Evidence::NONE } else { Evidence::of_mark(mark) };
        Votes { evidence, ..Votes::only(shape(number) | strength) }
    };
    let (point, comma) = (amount.number(Mark::Point), amount.number(Mark::Comma));
    let mut votes = match (point, comma) {
        (Some(point), Some(_)) if point.has_mark() => Votes::only(DOT_EITHER_WAY),
        (Some(_), Some(comma)) if comma.has_mark() && amount.implies_point => Votes::only(COMMA_LIKELY_GROUPS),
        (Some(_), Some(comma)) if comma.has_mark() => Votes::only(COMMA_EITHER_WAY),
        (Some(either), Some(_)) => Votes::only(shape(either)),
        (Some(point), None) => showing(Mark::Point, point),
        (None, Some(_)) if amount.is_plain && is_ipv4(amount.digits) => return Some(Votes::only(ADDRESS)),
        (None, Some(comma)) => showing(Mark::Comma, comma),
        (None, None) => return None,
    };
    votes.units = Units::of(amount.unit);
    votes.kinds |= match (amount.unit, amount.is_loose) {
        (Some(_), true) => CODE_OR_AMOUNT,
        (Some(_), false) => AMOUNT,
        (None, false) if point.or(comma).and_then(Number::to_integer) != Some(0) => BARE,
        (None, _) => 0,
    };
    Some(votes)
}

fn of_moment(moment: Moment) -> Votes {
    let year = moment.day.year();
    // Systems write the year 9999 for "never".
    let is_far = (LAST_USUAL_YEAR + 1..9999).contains(&year);
    let mut votes = Votes::only(match moment.clock {
        Some(_) => DATE_TIME,
        None if is_far => CODE_OR_DATE,
        None => DATE,
    });
    votes.latest_short_year = if moment.has_short_year { year as u16 } else { 0 };
    match moment.day {
        Day::Known(_) => {}
        Day::Ordered { shows_order: false, shape, .. } => votes.unordered = 1 << shape.index(),
        Day::Ordered { day_first: Some(_), shape, .. } => votes.evidence = Evidence::of_order(shape, Order::DayFirst),
        Day::Ordered { shape, .. } => votes.evidence = Evidence::of_order(shape, Order::MonthFirst),
    }
    votes
}

impl BitOr for Votes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            kinds: self.kinds | other.kinds,
            unordered: self.unordered | other.unordered,
            evidence: self.evidence | other.evidence,
            units: self.units | other.units,
            latest_short_year: self.latest_short_year.max(other.latest_short_year),
        }
    }
}

impl BitOrAssign for Votes {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_is_passed_over_would_have_added_nothing() {
        let texts = [
            "0",
            "7",
            "-120",
            "1200",
            "1.5",
            "12.50",
            "1.250",
            "0.125",
            "1,5",
            "true",
            "FALSE",
            "2025-01-15",
            "4000-01-15",
            "2025-02-30",
            "2025-01-15 08:30:00",
            "2025-01-15T08:30:00.25Z",
            "007",
            "x",
        ];
        let (mut random, mut passed_over) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let kind = [Kind::Text, Kind::String][random.usize(..2)];
            let [first, second, text] = [(); 3].map(|()| texts[random.usize(..texts.len())]);
            let votes = Votes::of(kind, first.as_bytes()) | Votes::of(kind, second.as_bytes());
            if votes.has_seen_the_like(kind, format!("{text:7<40}").as_bytes(), text.len()) {
                let with = votes | Votes::of(kind, text.as_bytes());
                assert_eq!(Votes { kinds: with.kinds & !CODE_OR_DATE | votes.kinds, ..with }, votes, "{text}");
                passed_over += 1;
            }
        }
        assert!(passed_over > 500);
    }
}
