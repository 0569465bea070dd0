//! What values say about their column's type, and about how their file spells numbers and dates.

mod casting;
mod counting;

use std::ops::{BitOr, BitOrAssign};

use crate::value::spelling::Evidence;
use crate::value::unit::Units;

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
    use crate::value::row::Kind;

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
