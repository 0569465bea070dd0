//! What a table's rows are like, as a measure for the rows around them.

use super::words::is_placeholder;
use crate::value::row::{Cell, Kind, Row};
use crate::value::votes::{Family, Votes};

/// This many rows tell what a table is like.
pub const PROFILE_ROWS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    Empty,
    Placeholder,
    /// It may be a value, or the name of a column.
    Year,
    Value(Family),
    Text,
}

impl Look {
    pub fn of(row: &Row, cell: Cell) -> Self {
        let text = row.text(cell).trim_ascii();
        if cell.kind == Kind::Null || text.is_empty() {
            return Self::Empty;
        }
        match Votes::of(cell.kind, text).family() {
            _ if is_year(text) => Self::Year,
            // It stands for thousands.
            _ if text == b"(1,000)" => Self::Text,
            Some(Family::Text) if !is_placeholder(text) => Self::Text,
            Some(Family::Text) | None => Self::Placeholder,
            Some(family) => Self::Value(family),
        }
    }
}

pub fn is_year(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    matches!(
        text.strip_suffix(b".0").unwrap_or(text),
        [b'1', b'8' | b'9', b'0'..=b'9', b'0'..=b'9'] | [b'2', b'0' | b'1', b'0'..=b'9', b'0'..=b'9']
    )
}

/// The columns and the trimmed texts of a row's filled cells.
pub fn filled<'a>(row: &Row<'a>) -> impl DoubleEndedIterator<Item = (usize, &'a [u8])> + Clone + use<'a> {
    let row = row.clone();
    let texts = row.cells.iter().enumerate().filter(|(_, cell)| cell.kind != Kind::Null);
    texts.map(move |(column, &cell)| (column, row.text(cell).trim_ascii())).filter(|(_, text)| !text.is_empty())
}

pub fn looks(row: &Row) -> impl Iterator<Item = (usize, Look)> {
    row.cells.iter().map(|&cell| Look::of(row, cell)).enumerate().filter(|(_, look)| *look != Look::Empty)
}

/// One filled cell at most, or one text that a merge has spread over several.
pub fn is_lone(row: &Row) -> bool {
    let mut cells = filled(row);
    let Some((column, first)) = cells.next() else { return true };
    if cells.clone().next().is_some_and(|(_, second)| second != first) {
        return false;
    }
    let copies = cells.clone().count();
    copies == 0
        || cells.all(|(_, text)| text == first)
            && (copies > 1 && first.len() > 3 && !first[0].is_ascii_digit() || first.contains(&b' '))
            && Look::of(row, row.cells[column]) == Look::Text
}

/// Whether it has a number, a date or a boolean that is no year.
pub fn has_value(row: &Row) -> bool {
    looks(row).any(|(_, look)| matches!(look, Look::Value(_)))
}

#[derive(Clone, Default)]
struct ColumnProfile {
    numbers: usize,
    years: usize,
    dates: usize,
    booleans: usize,
    texts: usize,
    longest: usize,
}

#[derive(Clone, Default)]
pub struct Profile {
    columns: Vec<ColumnProfile>,
    /// Those with more than one cell.
    pub rows: usize,
    pub lone_rows: usize,
    /// The lone rows that hold a word.
    lone_texts: usize,
    cells: usize,
}

impl Profile {
    pub fn of<'a>(rows: impl Iterator<Item = Row<'a>>) -> Self {
        let mut profile = Self::default();
        rows.for_each(|row| profile.add(&row));
        profile
    }

    pub fn is_complete(&self) -> bool {
        self.rows + self.lone_rows >= PROFILE_ROWS
    }

    pub fn add(&mut self, row: &Row) {
        self.columns.resize(self.columns.len().max(row.cells.len()), ColumnProfile::default());
        for (column, text) in filled(row) {
            self.columns[column].longest = self.columns[column].longest.max(text.len());
        }
        // A heading inside the table says nothing of its column.
        if is_lone(row) && (self.rows > 0 || !has_value(row)) {
            self.lone_rows += 1;
            self.lone_texts += usize::from(looks(row).any(|(_, look)| look == Look::Text));
            return;
        }
        self.rows += 1;
        for (column, look) in looks(row) {
            self.cells += 1;
            let column = &mut self.columns[column];
            match look {
                Look::Year => column.years += 1,
                Look::Value(Family::Numeric) => column.numbers += 1,
                Look::Value(Family::Temporal) => column.dates += 1,
                Look::Value(_) => column.booleans += 1,
                Look::Text => column.texts += 1,
                Look::Empty | Look::Placeholder => {}
            }
        }
    }

    /// What four in five of a column's values are, unless that is text.
    pub fn family(&self, column: usize) -> Option<Family> {
        let ColumnProfile { numbers, years, dates, booleans, texts, .. } = *self.columns.get(column)?;
        // In a list every row is lone, so one number among its words must not make it a column of numbers.
        if self.cells <= 1 && self.lone_texts * 5 > self.rows + self.lone_rows {
            return None;
        }
        let all = numbers + years + dates + booleans + texts;
        let counts = [(numbers + years, Family::Numeric), (dates, Family::Temporal), (booleans, Family::Boolean)];
        counts.into_iter().find(|(count, _)| *count > 0 && count * 5 >= all * 4).map(|(_, family)| family)
    }

    /// Whether every value so far is a number, a date or a boolean.
    pub fn is_strictly_typed(&self, column: usize) -> bool {
        self.family(column).is_some() && self.columns[column].texts == 0
    }

    pub fn typed_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&column| self.family(column).is_some())
    }

    /// The columns that have values.
    pub fn used_columns(&self) -> impl Iterator<Item = usize> {
        let is_used =
            |column: &ColumnProfile| column.numbers + column.years + column.dates + column.booleans + column.texts > 0;
        (0..self.columns.len()).filter(move |&column| is_used(&self.columns[column]))
    }

    pub fn longest(&self, column: usize) -> usize {
        self.columns.get(column).map_or(0, |column| column.longest)
    }

    /// How many cells a row fills, on average.
    pub fn usual_filled(&self) -> usize {
        (self.cells + self.rows / 2) / self.rows.max(1)
    }

    /// Whether a cell that looks so would name this typed column, and not be one of its values.
    pub fn is_name(&self, column: usize, look: Look) -> bool {
        let Some(family) = self.family(column) else { return false };
        match look {
            Look::Empty | Look::Placeholder => false,
            Look::Year => self.columns[column].years * 2 <= self.columns[column].numbers + self.columns[column].dates,
            Look::Value(own) => own != family && own == Family::Temporal,
            Look::Text => true,
        }
    }

    /// How many typed columns the row names, or 0 if it has a value of any.
    pub fn names_in(&self, row: &Row) -> usize {
        let mut names = 0;
        for (column, look) in looks(row).filter(|(column, _)| self.family(*column).is_some()) {
            match look {
                _ if self.is_name(column, look) => names += 1,
                Look::Placeholder => {}
                _ => return 0,
            }
        }
        names
    }
}
