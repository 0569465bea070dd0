//! The first rows of a file or sheet, and what can be asked of each.

use std::ops::Range;

use super::profile::{is_lone, is_year};
use super::totals;
use crate::value::row::{Cell, Kind, Marked, Row};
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
    pub marked: Marked,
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

    /// A text that a merge has spread over the row counts once.
    pub(super) fn filled(&self, index: usize) -> usize {
        let count = self.filled_columns(index).count();
        if count > 1 && is_lone(&self.row(index)) { 1 } else { count }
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

    pub(super) fn has_typed_cell(&self, index: usize) -> bool {
        (0..self.width(index)).any(|column| self.votes(index, column).is_typed())
    }

    /// Whether the row has values, more than names, in the typed columns of the rows in `body`. A year counts as
    /// neither, and of as many the first decides. `None` if no column is typed.
    pub(super) fn fits(&self, index: usize, body: Range<usize>) -> Option<bool> {
        let (mut has_typed_column, mut surplus, mut starts_with_value) = (false, 0, None);
        for column in 0..self.width(index) {
            let body_votes = self.votes_of_rows(body.clone(), column);
            let Some(family) = body_votes.family().filter(|&family| family != Family::Text) else { continue };
            has_typed_column = true;
            let own = self.votes(index, column);
            // `25%` and `$10` above plain numbers are names.
            let is_value =
                own.family() == Some(family) && (own.units.first.is_none() || body_votes.units.first.is_some());
            if own.family().is_some() && !(is_value && is_year(self.text(index, column))) {
                surplus += if is_value { 1 } else { -1 };
                starts_with_value.get_or_insert(is_value);
            }
        }
        has_typed_column.then_some(surplus > 0 || surplus == 0 && starts_with_value == Some(true))
    }

    pub(super) fn is_data(&self, index: usize, end: usize) -> bool {
        self.rows[index].marked != Marked::Header
            && self.has_typed_cell(index)
            && self.fits_table(index, end) == Some(true)
    }

    /// Notes or another table further down can leave no column typed. Then the rows above those decide.
    fn fits_table(&self, index: usize, end: usize) -> Option<bool> {
        let run =
            || Some(index + 1..self.end_of_run(index, end)).filter(|run| run.len() > 1 && self.filled(run.start) > 1);
        // A last line of one cell, such as `EOF`, says nothing of the columns.
        let ends_in_mark = end > index + 2 && self.filled(index) > 1 && self.width(end - 1) == 1;
        self.fits(index, index + 1..end - usize::from(ends_in_mark)).or_else(|| self.fits(index, run()?))
    }

    /// Where the rows below this one meet a gap or a lone text, as at a table's end.
    pub(super) fn end_of_run(&self, index: usize, end: usize) -> usize {
        let is_break = |&below: &usize| {
            self.filled(index) > 1 && self.filled(below) == 1
                || self.rows[below].after_gap
                || totals::label(&self.row(below)).is_some()
        };
        (index + 2..end).find(is_break).unwrap_or(end)
    }

    /// Whether the row's codes, such as `A-1001` or `08:30`, have the shapes that their columns have below.
    pub(super) fn has_codes_of_body(&self, index: usize, end: usize) -> bool {
        let shape = |index: usize, column: usize| code_shape(self.text(index, column));
        if (0..self.width(index)).all(|column| shape(index, column).is_none()) {
            return false;
        }
        let below = index + 1..self.end_of_run(index, end.min(index + 10));
        if below.is_empty() {
            return false;
        }
        let mut shaped = (0..self.width(index))
            .filter(|&column| {
                let first = shape(below.start, column);
                first.is_some() && !self.is_blank(index, column) && below.clone().all(|row| shape(row, column) == first)
            })
            .peekable();
        shaped.peek().is_some()
            && shaped.all(|column| shape(index, column) == shape(below.start, column))
            && !self.is_surely_header(index, end)
    }

    /// The typed columns of the rows below, if this row has neither a name nor a value in any of them.
    pub(super) fn unnamed_typed_columns(&self, index: usize, end: usize) -> Vec<usize> {
        let has_no_vote = |column: usize| self.votes(index, column).family().is_none();
        if !(0..self.width(index)).any(has_no_vote) {
            return Vec::new();
        }
        let typed: Vec<usize> = self.profile_from(index + 1, end).typed_columns().collect();
        if typed.iter().all(|&column| column < self.width(index) && has_no_vote(column)) { typed } else { Vec::new() }
    }

    /// Names above typed values, or what the format calls a header.
    pub(super) fn is_surely_header(&self, index: usize, end: usize) -> bool {
        self.rows[index].marked == Marked::Header || self.fits_table(index, end) == Some(false)
    }
}

/// Mail addresses, web addresses and UUIDs each have one shape, whatever letters and digits they hold.
fn address_shape(text: &[u8]) -> Option<&'static str> {
    let after_at = text.iter().position(|&byte| byte == b'@').filter(|&at| at > 0).map(|at| &text[at..]);
    let is_uuid = || text.len() == 36 && text.iter().all(|&byte| byte == b'-' || byte.is_ascii_hexdigit());
    match text {
        _ if text.contains(&b' ') => None,
        _ if text.starts_with(b"http://") || text.starts_with(b"https://") => Some("web"),
        _ if after_at.is_some_and(|domain| domain.contains(&b'.')) => Some("mail"),
        _ => is_uuid().then_some("uuid"),
    }
}

/// A text with each run of letters as `a` and each run of digits as `9`, if it has the digits of a code.
fn code_shape(text: &[u8]) -> Option<Vec<u8>> {
    if let Some(shape) = address_shape(text.trim_ascii()) {
        return Some(shape.into());
    }
    text.iter().filter(|byte| byte.is_ascii_digit()).nth(2)?;
    let class = |byte: &u8| match byte {
        b'0'..=b'9' => b'9',
        _ if byte.is_ascii_alphabetic() => b'a',
        other => *other,
    };
    let mut shape: Vec<u8> = text.trim_ascii().iter().map(class).collect();
    shape.dedup();
    (!shape.contains(&b' ') && !is_year(text)).then_some(shape)
}
