//! The first rows of a file or sheet, and what can be asked of each.

use std::ops::Range;

use crate::value::row::{Cell, Kind, Row};
use crate::value::votes::{Family, Votes};

/// The first rows that are not blank.
#[derive(Default)]
pub struct Grid<'a> {
    pub source: &'a [u8],
    pub scratch: Vec<u8>,
    pub cells: Vec<Cell>,
    pub rows: Vec<GridRow>,
    /// The file has no more rows than these.
    pub is_whole: bool,
}

pub struct GridRow {
    pub cells: Range<usize>,
    /// A blank row lies just above.
    pub after_gap: bool,
}

impl Grid<'_> {
    pub fn row(&self, index: usize) -> Row<'_> {
        Row {
            source: self.source,
            scratch: &self.scratch,
            cells: &self.cells[self.rows[index].cells.clone()],
            ..Row::default()
        }
    }

    pub(super) fn width(&self, index: usize) -> usize {
        self.rows[index].cells.len()
    }

    pub(super) fn filled_columns(&self, index: usize) -> impl DoubleEndedIterator<Item = usize> {
        let row = self.row(index);
        (0..row.cells.len()).filter(move |&column| !row.is_empty(row.cells[column]))
    }

    pub(super) fn filled(&self, index: usize) -> usize {
        self.filled_columns(index).count()
    }

    pub(super) fn text(&self, index: usize, column: usize) -> &[u8] {
        let row = self.row(index);
        row.cells.get(column).filter(|cell| cell.kind != Kind::Null).map_or(&[], |&cell| row.text(cell))
    }

    pub(super) fn votes(&self, index: usize, column: usize) -> Votes {
        let row = self.row(index);
        row.cells.get(column).map_or(Votes::NONE, |&cell| Votes::of(cell.kind, row.text(cell)))
    }

    fn votes_of_rows(&self, rows: Range<usize>, column: usize) -> Votes {
        rows.fold(Votes::NONE, |votes, index| votes | self.votes(index, column))
    }

    pub(super) fn family(&self, rows: Range<usize>, column: usize) -> Option<Family> {
        self.votes_of_rows(rows, column).family()
    }

    pub(super) fn has_typed_cell(&self, index: usize) -> bool {
        (0..self.width(index)).any(|column| self.votes(index, column).is_typed())
    }

    /// Whether the row fits every typed column of the rows in `body`; `None` if no column is typed.
    pub(super) fn fits(&self, index: usize, body: Range<usize>) -> Option<bool> {
        let (mut typed_columns, mut evidence) = (false, false);
        for column in 0..self.width(index) {
            let body_votes = self.votes_of_rows(body.clone(), column);
            let Some(family) = body_votes.family().filter(|&family| family != Family::Text) else {
                continue;
            };
            typed_columns = true;
            let own = self.votes(index, column);
            match own.family() {
                Some(own) if own != family => return Some(false),
                // `25%` and `$10` above plain numbers are names.
                Some(_) if own.units.first.is_some() && body_votes.units.first.is_none() => return Some(false),
                Some(_) => evidence |= !is_year(self.text(index, column)),
                None => {}
            }
        }
        typed_columns.then_some(evidence)
    }

    pub(super) fn is_data(&self, index: usize, end: usize) -> bool {
        self.has_typed_cell(index) && self.fits(index, index + 1..end) == Some(true)
    }

    /// Names above typed values.
    pub(super) fn is_surely_header(&self, index: usize, end: usize) -> bool {
        self.fits(index, index + 1..end) == Some(false)
    }
}

pub(super) fn is_year(text: &[u8]) -> bool {
    matches!(
        text.trim_ascii(),
        [b'1', b'8' | b'9', b'0'..=b'9', b'0'..=b'9'] | [b'2', b'0' | b'1', b'0'..=b'9', b'0'..=b'9']
    )
}
