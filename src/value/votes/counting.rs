//! What a column's votes come to: its type, and what it shows of its file's spelling.

use super::{
    ADDRESS, AMOUNT, ARRAY, BARE, BINARY, CODE_OR_AMOUNT, CODE_OR_DATE, CODE_OR_DECIMAL, CODE_OR_NEGATIVE,
    COMMA_EITHER_WAY, DATE_TIME, DECIMAL, DOT_EITHER_WAY, Family, INTEGER, LIKELY_COMMA, LIKELY_POINT, OBJECT, PADDED,
    SURE_COMMA, UNGROUPED, Votes,
};
use crate::value::Type;
use crate::value::number::Mark;
use crate::value::spelling::{Evidence, Question, Spelling};
use crate::value::temporal::{DateShape, Order};
use crate::value::unit::Unit;

impl Votes {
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
