//! One table of a page: its cells, each at its place, as spans move them.

use std::ops::Range;
use std::rc::Rc;

use crate::format::raised;
use crate::value::row::Marked;

/// What browsers allow.
const WIDEST_SPAN: u32 = 1000;

#[derive(Clone, Default)]
pub struct TableCell {
    pub column: u32,
    /// The cells that a span fills share it.
    pub text: Rc<[u8]>,
    is_heading: bool,
    columns: u32,
    rows: u32,
}

#[derive(Default)]
pub struct TableRow {
    /// Only those that hold text, from left to right.
    pub cells: Vec<TableCell>,
    /// How many of them it writes itself, so that a span counts once.
    pub own_texts: usize,
    pub width: u32,
    has_data_cell: bool,
    is_in_foot: bool,
}

impl TableRow {
    pub fn is_header(&self) -> bool {
        self.own_texts > 1 && !self.has_data_cell
    }

    pub fn marked(&self) -> Marked {
        match self.is_header() {
            _ if self.is_in_foot => Marked::Total,
            true => Marked::Header,
            false => Marked::No,
        }
    }
}

/// Adds text as a browser shows it, with each run of spaces as one.
pub fn add_text(shown: &mut Vec<u8>, text: &[u8]) {
    let mut rest = text;
    while let Some(&byte) = rest.first() {
        let is_hard_space = rest.starts_with("\u{a0}".as_bytes());
        if !byte.is_ascii_whitespace() && !is_hard_space {
            shown.push(byte);
        } else if shown.last().is_some_and(|last| !last.is_ascii_whitespace()) {
            shown.push(b' ');
        }
        rest = &rest[1 + usize::from(is_hard_space)..];
    }
}

pub fn add_line_break(shown: &mut Vec<u8>) {
    shown.truncate(shown.trim_ascii_end().len());
    shown.extend((!shown.is_empty()).then_some(b'\n'));
}

#[derive(Default)]
pub struct Table {
    pub title: Vec<u8>,
    pub is_in_caption: bool,
    pub is_in_head: bool,
    pub is_in_foot: bool,
    /// Rows that have ended and are not in the grid yet.
    pub rows: Vec<TableRow>,
    /// Its rows go to the grid as they end, so it holds data and is no frame around other tables.
    pub is_started: bool,
    /// How many tables are open inside the cell, whose text they are.
    pub inner_tables: usize,
    row: Option<TableRow>,
    /// The open cell, and its text so far.
    cell: Option<(TableCell, Vec<u8>)>,
    /// The raised parts of that text. One that is still open has no end.
    marks: Vec<Range<usize>>,
    pub has_dropped_mark: bool,
    /// Cells of earlier rows that reach into this one, from right to left, and those that reach into the next.
    from_above: Vec<TableCell>,
    reaching_down: Vec<TableCell>,
    fills_spans: bool,
    /// How many places spans have covered in later rows, since this was last taken.
    pub spanned: u64,
    /// The text of the rows that are not in the grid yet.
    pub held_bytes: usize,
}

impl Table {
    pub fn new(title: Vec<u8>, fills_spans: bool) -> Self {
        Self { title, fills_spans, ..Self::default() }
    }

    /// Where text goes now.
    pub fn shown_text(&mut self) -> Option<&mut Vec<u8>> {
        if self.is_in_caption { Some(&mut self.title) } else { self.cell.as_mut().map(|(_, text)| text) }
    }

    pub fn width(&self) -> u32 {
        self.row.as_ref().map_or(0, |row| row.width)
    }

    pub fn start_row(&mut self) {
        self.end_row();
        self.row = Some(TableRow { is_in_foot: self.is_in_foot, ..TableRow::default() });
        self.from_above = std::mem::take(&mut self.reaching_down);
        self.from_above.reverse();
    }

    pub fn start_cell(&mut self, is_heading: bool, columns: u32, rows: u32) {
        self.end_cell();
        self.is_in_caption = false;
        if self.row.is_none() {
            self.start_row();
        }
        while let Some(above) = self.take_from_above(self.width()) {
            self.place(above, false);
        }
        // No number of rows stands for all that are left.
        let (columns, rows) = (columns.clamp(1, WIDEST_SPAN), if rows == 0 { u32::MAX } else { rows });
        let is_heading = is_heading || self.is_in_head;
        self.cell =
            Some((TableCell { column: self.width(), text: Rc::default(), is_heading, columns, rows }, Vec::new()));
    }

    fn take_from_above(&mut self, up_to: u32) -> Option<TableCell> {
        self.from_above.pop_if(|above| above.column <= up_to)
    }

    pub fn start_mark(&mut self) {
        self.end_mark();
        self.marks.extend(self.cell.as_ref().map(|(_, text)| text.len()..usize::MAX));
    }

    pub fn end_mark(&mut self) {
        if let (Some(mark), Some((_, text))) = (self.marks.last_mut(), &self.cell) {
            mark.end = mark.end.min(text.len());
        }
    }

    pub fn end_cell(&mut self) {
        self.end_mark();
        if let Some((cell, mut text)) = self.cell.take() {
            if !self.marks.is_empty() {
                let settled = raised::settle(&text, &std::mem::take(&mut self.marks));
                self.has_dropped_mark |= settled.len() < text.trim_ascii_end().len();
                text = settled;
            }
            self.place(TableCell { text: text.trim_ascii_end().into(), ..cell }, true);
        }
    }

    /// Unless spans are filled, one has its text in its corner only.
    fn place(&mut self, cell: TableCell, is_own: bool) {
        let Some(row) = &mut self.row else { return };
        let (first, end) = (cell.column.max(row.width), cell.column.saturating_add(cell.columns));
        row.width = row.width.max(end);
        self.held_bytes += if is_own { cell.text.len() } else { 0 };
        if cell.rows > 1 {
            self.spanned += 1;
            self.reaching_down.push(TableCell { rows: cell.rows - 1, ..cell.clone() });
        }
        if cell.text.is_empty() {
            return;
        }
        row.own_texts += usize::from(is_own);
        row.has_data_cell |= is_own && !cell.is_heading;
        if self.fills_spans {
            row.cells.extend((first..end).map(|column| TableCell { column, ..cell.clone() }));
        } else if is_own {
            row.cells.push(cell);
        }
    }

    pub fn end_row(&mut self) {
        self.end_cell();
        while let Some(above) = self.take_from_above(u32::MAX) {
            self.place(above, false);
        }
        self.rows.extend(self.row.take());
    }

    /// No span reaches out of a head, a body or a foot.
    pub fn end_group(&mut self) {
        self.end_row();
        self.reaching_down.clear();
        (self.is_in_head, self.is_in_foot) = (false, false);
    }
}
