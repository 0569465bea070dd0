//! The votes of one value.

use super::{
    ADDRESS, AMOUNT, ARRAY, BARE, BINARY, BOOLEAN, CODE_OR_AMOUNT, CODE_OR_DATE, CODE_OR_DECIMAL, CODE_OR_NEGATIVE,
    COMMA_EITHER_WAY, COMMA_LIKELY_GROUPS, DATE, DATE_TIME, DECIMAL, DOT_EITHER_WAY, INTEGER, LIKELY_COMMA,
    LIKELY_POINT, OBJECT, PADDED, QUOTED, SURE_COMMA, TEMPORAL, TEXT, UNGROUPED, Votes,
};
use crate::value::amount::Amount;
use crate::value::number::{Mark, Number, Strength, is_ipv4, is_plain_integer};
use crate::value::plain::{BLOCK, is_boolean, is_date, is_date_time, is_number};
use crate::value::row::Kind;
use crate::value::spelling::Evidence;
use crate::value::temporal::{Day, LAST_USUAL_YEAR, Moment, Order, USUAL_CENTURY_START};
use crate::value::unit::Units;
use crate::value::{boolean, is_failed_value, is_missing_figure, is_null_marker, narrow, trim, unguard};

impl Votes {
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
