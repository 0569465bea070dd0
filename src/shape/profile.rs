//! What a table's rows are like, as a measure for the rows around them.

use super::words::is_placeholder;
use crate::value::is_null_marker;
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

pub fn whole_number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// The columns and the trimmed texts of a row's filled cells.
pub fn filled<'a>(row: &Row<'a>) -> impl DoubleEndedIterator<Item = (usize, &'a [u8])> + Clone + use<'a> {
    let row = row.clone();
    let texts = row.cells.iter().enumerate().filter(|(_, cell)| cell.kind != Kind::Null);
    texts.map(move |(column, &cell)| (column, row.text(cell).trim_ascii())).filter(|(_, text)| !text.is_empty())
}

/// A mark with no vote, such as `--` or `N/A`, counts as empty.
pub fn has_content(row: &Row, column: usize) -> bool {
    let text = row
        .cells
        .get(column)
        .filter(|cell| cell.kind != Kind::Null)
        .map_or(&[][..], |&cell| row.text(cell).trim_ascii());
    !is_null_marker(text) && text.iter().any(|byte| !b".-:*?=_ ".contains(byte))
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

/// A line of prose that its commas have split: each later cell starts with a space.
pub fn is_split_sentence(row: &Row) -> bool {
    let mut cells = filled(row);
    cells.next().is_some_and(|(_, first)| first.contains(&b' ') || first.ends_with(b"."))
        && cells.clone().next().is_some()
        && cells.all(|(column, _)| row.text(row.cells[column]).starts_with(b" "))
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
    filled: usize,
    longest: usize,
    /// The first and the last of its whole numbers, and how many have been above the one before.
    first_whole: u64,
    last_whole: Option<u64>,
    rising: usize,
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
            let (text, is_filled) = (row.text(row.cells[column]), has_content(row, column));
            let column = &mut self.columns[column];
            column.filled += usize::from(is_filled);
            if let Some(whole) = whole_number(text) {
                column.first_whole = if column.last_whole.is_none() { whole } else { column.first_whole };
                column.rising += usize::from(column.last_whole.replace(whole).is_none_or(|last| whole > last));
            }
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

    /// Whether some column has only one kind of value here, and only another there.
    pub fn plainly_differs_from(&self, other: &Self) -> bool {
        let kind = |profile: &Self, column: usize| match profile.columns.get(column)? {
            _ if profile.is_strictly_typed(column) => profile.family(column),
            own => (own.texts == profile.rows).then_some(Family::Text),
        };
        let differs = |column| kind(self, column).zip(kind(other, column)).is_some_and(|(own, others)| own != others);
        self.rows > 1 && other.rows > 1 && self.used_columns().any(differs)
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

    /// Whether the row leaves a column empty that all these rows fill.
    pub fn is_sparser(&self, row: &Row) -> bool {
        let is_always_filled = |column: &usize| self.rows > 0 && self.columns[*column].filled == self.rows;
        !(0..self.columns.len()).filter(is_always_filled).all(|column| has_content(row, column))
    }

    pub fn has_half_the_cells(&self, row: &Row) -> bool {
        self.rows > 0 && filled(row).count() * 2 * self.rows <= self.cells
    }

    /// Whether its values are whole numbers that rise in small steps, as ids do.
    pub fn is_key(&self, column: usize) -> bool {
        let Some(&ColumnProfile { first_whole, last_whole: Some(last), rising, filled, .. }) = self.columns.get(column)
        else {
            return false;
        };
        rising > 1 && rising == filled && last - first_whole < 2 * rising as u64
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

    /// How many typed columns the row names, or 0 if it has a value of any. A row with an empty first column is no row
    /// of the table, so it may have fewer values than names, as `(1,000)` beside `(dollars)`.
    pub fn names_in(&self, row: &Row) -> usize {
        let (mut names, mut values) = (0, 0);
        for (column, look) in
            looks(row).filter(|(column, look)| self.family(*column).is_some() && *look != Look::Placeholder)
        {
            *(if self.is_name(column, look) { &mut names } else { &mut values }) += 1;
        }
        let lacks_first_column = filled(row).next().map(|(column, _)| column) > self.used_columns().next();
        if values == 0 || lacks_first_column && names > values { names } else { 0 }
    }
}
