//! Rows that own their text, for the few that have to be held and judged.

use std::ops::{ControlFlow, RangeInclusive};

use super::{Grid, GridRow};
use crate::base::scan::count_line_ends;
use crate::value::header::Header;
use crate::value::row::{Cell, Flaw, Kind, Marked, Row, RowSink};

#[derive(Clone, Default)]
pub struct Line {
    /// The row as it was written, if it was, and then its cells.
    text: Vec<u8>,
    raw_len: usize,
    pub cells: Vec<Cell>,
    /// Its line in a file of text, or its row in a sheet.
    first_line: u64,
    pub flaw: Flaw,
    pub marked: Marked,
    pub gap: u32,
    pub number: u64,
}

impl Line {
    pub fn new(row: &Row, first_line: u64) -> Self {
        let mut line = Self {
            text: Vec::with_capacity(2 * row.raw.len()),
            raw_len: row.raw.len(),
            cells: Vec::with_capacity(row.cells.len()),
            first_line,
            flaw: row.flaw,
            marked: row.marked,
            gap: row.gap,
            number: row.number,
        };
        line.text.extend_from_slice(&row.source[row.raw.clone()]);
        for &cell in row.cells {
            line.push(cell, row.text(cell));
        }
        line
    }

    /// A line of a file that is no row of cells, such as a comment.
    pub fn of_text(text: &[u8], first_line: u64) -> Self {
        let cells = vec![Cell::new(Kind::Text, 0..text.len(), false)];
        Self { text: text.to_vec(), raw_len: text.len(), cells, first_line, ..Self::default() }
    }

    /// At the same place, with no cells.
    pub fn emptied(&self) -> Self {
        Self { text: self.text[..self.raw_len].to_vec(), cells: Vec::new(), ..*self }
    }

    /// Keeps the text, and gives a cell like this one that holds it.
    pub fn store(&mut self, like: Cell, text: &[u8]) -> Cell {
        self.text.extend_from_slice(text);
        Cell::new(like.kind, self.text.len() - text.len()..self.text.len(), like.plain)
    }

    pub fn push(&mut self, like: Cell, text: &[u8]) {
        let cell = self.store(like, text);
        self.cells.push(cell);
    }

    pub fn crop(&mut self, columns: &RangeInclusive<usize>) {
        self.cells.truncate(columns.end().saturating_add(1));
        self.cells.drain(..self.cells.len().min(*columns.start()));
    }

    /// With its line end. A row that was never text counts as in its sheet.
    pub fn written_len(&self) -> usize {
        if self.raw_len > 0 { self.raw_len + 1 } else { self.bytes() }
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.cells[..])
    }

    pub fn row(&self) -> Row<'_> {
        let Self { first_line, flaw, marked, gap, number, .. } = *self;
        Row {
            source: &self.text,
            scratch: &[],
            cells: &self.cells,
            raw: 0..self.raw_len,
            first_line,
            flaw,
            marked,
            gap,
            number,
        }
    }
}

impl Grid<'static> {
    pub fn of_lines<'a>(lines: impl Iterator<Item = &'a Line>, is_whole: bool) -> Self {
        let mut grid = Self { is_whole, ..Self::default() };
        for line in lines {
            let (first, row) = (grid.cells.len(), line.row());
            for &cell in row.cells {
                let start = grid.scratch.len();
                grid.scratch.extend_from_slice(row.text(cell));
                grid.cells.push(Cell::scratch(cell.kind, start..grid.scratch.len(), false));
            }
            grid.rows.push(GridRow { cells: first..grid.cells.len(), after_gap: line.gap > 0, marked: line.marked });
        }
        grid
    }
}

/// Tells the lines of one cut's rows, without counting from its start each time.
#[derive(Default)]
pub struct LineCounter {
    counted: usize,
    line_ends: u64,
}

impl LineCounter {
    pub fn line_of(&mut self, row: &Row) -> u64 {
        self.line_ends += count_line_ends(&row.source[self.counted..row.raw.start]);
        self.counted = row.raw.start;
        row.first_line + self.line_ends
    }
}

/// Gives each row to a function, until that returns false.
pub struct EachRow<F>(pub F);

impl<F: FnMut(&Row) -> bool> RowSink for EachRow<F> {
    fn header(&mut self, _: &Header) {}

    fn row(&mut self, _: &Header, row: &Row) -> ControlFlow<()> {
        if (self.0)(row) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
