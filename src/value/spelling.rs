//! The two things that a file may spell in its own way, the decimal mark and the order of day and month,
//! and whose evidence settles them.

use std::ops::{BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};

use super::number::Mark;
use super::temporal::{DateShape, Order};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    Mark,
    /// Of the dates that are written in this shape.
    Order(DateShape),
}

impl Question {
    pub const COUNT: usize = DateShape::COUNT + 1;

    pub fn index(self) -> usize {
        match self {
            Self::Mark => DateShape::COUNT,
            Self::Order(shape) => shape.index(),
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Mark => "nothing settles which mark is the decimal one; set decimal to \".\" or \",\"",
            Self::Order(_) => "nothing settles the order of day and month; set date_order to dmy or mdy",
        }
    }
}

/// The answers that values have shown. State keeps it: two bits for the marks, and then two for the orders of
/// each shape of date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence(u16);

impl Evidence {
    pub const NONE: Self = Self(0);

    pub fn of_mark(mark: Mark) -> Self {
        Self(if mark == Mark::Point { 1 } else { 2 })
    }

    pub fn of_order(shape: DateShape, order: Order) -> Self {
        let answer = if order == Order::DayFirst { 1 } else { 2 };
        Self(answer << shift(Question::Order(shape)) | answer << shift(Question::Order(DateShape::ANY)))
    }

    pub fn shows_mark(self, mark: Mark) -> bool {
        self.0 & Self::of_mark(mark).0 != 0
    }

    pub fn shows_order(self, order: Order) -> bool {
        self.0 & Self::of_order(DateShape::ANY, order).0 != 0
    }

    pub fn without_mark(self, mark: Mark) -> Self {
        Self(self.0 & !Self::of_mark(mark).0)
    }

    /// Whether it shows one answer or both.
    pub fn answers(self, question: Question) -> bool {
        self.shown(question) != 0
    }

    fn shown(self, question: Question) -> u16 {
        self.0 >> shift(question) & 3
    }
}

fn shift(question: Question) -> usize {
    match question {
        Question::Mark => 0,
        Question::Order(shape) => 2 + 2 * shape.index(),
    }
}

impl BitOr for Evidence {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Evidence {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// What the config says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Given {
    pub mark: Option<Mark>,
    pub order: Option<Order>,
}

impl Given {
    pub fn answers(self, question: Question) -> bool {
        match question {
            Question::Mark => self.mark.is_some(),
            Question::Order(_) => self.order.is_some(),
        }
    }
}

/// How one column of one file is read. The first of these with something to say decides.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spelling {
    pub given: Given,
    pub own: Evidence,
    /// What the file's columns lend.
    pub file: Evidence,
    /// What the same column shows in the table's other files.
    pub column: Evidence,
    /// What the columns of the table's files lend.
    pub table: Evidence,
    /// `1.500` must not be taken for a decimal.
    pub doubts_points: bool,
}

impl Spelling {
    pub fn mark(&self) -> Option<Mark> {
        let shown = [self.own, self.file, self.column, self.table].map(|evidence| evidence.shown(Question::Mark));
        self.given.mark.or(nearest_answer(shown, [Mark::Point, Mark::Comma]))
    }

    /// A column's own dates count whatever their shape, and its neighbours' only if they have this one.
    pub fn order(&self, shape: DateShape) -> Option<Order> {
        let [any, alike] = [DateShape::ANY, shape].map(Question::Order);
        let shown = [self.own.shown(any), self.file.shown(alike), self.column.shown(any), self.table.shown(alike)];
        self.given.order.or(nearest_answer(shown, [Order::DayFirst, Order::MonthFirst]))
    }

    /// Whether the file's other columns answer one way, and this column in some file the other.
    pub fn is_split(&self, question: Question) -> bool {
        let [own, file, column] = [self.own, self.file, self.column].map(|evidence| evidence.shown(question));
        own == 0 && file != 0 && column != 0 && file != column
    }

    /// Then not even `1.234` has a default.
    pub fn has_both_marks(&self) -> bool {
        self.own.shows_mark(Mark::Point) && self.own.shows_mark(Mark::Comma)
    }
}

/// Evidence of both answers settles nothing, and lets nothing further off settle it.
fn nearest_answer<T>(shown: [u16; 4], [first, second]: [T; 2]) -> Option<T> {
    match shown.into_iter().find(|&answers| answers != 0)? {
        1 => Some(first),
        2 => Some(second),
        _ => None,
    }
}
