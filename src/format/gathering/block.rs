//! A run of a sheet's rows. It has only the filled cells, so that memory does not follow the grid.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use crate::base::scan::find_json_special;
use crate::shape::Screen;
use crate::value::cut::Rows;
use crate::value::header::Header;
use crate::value::row::{Cell, Kind, Marked, Row, RowSink};

#[derive(Default)]
pub struct Block {
    pub text: Vec<u8>,
    pub cells: Vec<(u32, Cell)>,
    /// Each row's number in the sheet, from 0, and its cells.
    pub rows: Vec<(u32, Range<usize>)>,
    /// The number of the row after the last one of the block before.
    pub next_row: u32,
    /// Its cells may be out of order.
    pub has_merges: bool,
    /// The format says that its first row starts another table.
    pub starts_table: bool,
    /// By their numbers, in order.
    pub marks: Vec<(u32, Marked)>,
}

impl Block {
    /// Appends a row's cells to `out`, with nulls in the gaps.
    pub fn spread(&self, index: usize, out: &mut Vec<Cell>) {
        let (start, filled) = (out.len(), &self.cells[self.rows[index].1.clone()]);
        out.resize(start + filled.iter().map(|(column, _)| *column as usize + 1).max().unwrap_or(0), Cell::default());
        filled.iter().for_each(|&(column, cell)| out[start + column as usize] = cell);
    }

    pub fn row<'a>(&'a self, index: usize, cells: &'a [Cell]) -> Row<'a> {
        let (number, expected) =
            (self.rows[index].0, index.checked_sub(1).map_or(self.next_row, |above| self.rows[above].0 + 1));
        let gap = if self.starts_table && index == 0 { Row::NEW_TABLE } else { number - expected };
        let marked =
            self.marks.binary_search_by_key(&number, |(row, _)| *row).map_or(Marked::No, |at| self.marks[at].1);
        Row { cells, first_line: u64::from(number) + 1, gap, marked, ..self.view() }
    }

    /// A row with a first cell that the screen passes, and some other text after it, needs no closer look.
    pub fn passes(&self, index: usize, screen: &Screen) -> bool {
        let (view, own) = (self.view(), &self.cells[self.rows[index].1.clone()]);
        if let [(left, first), (right, second), ..] = own
            && left < right
            && self.row(index, &[]).gap == 0
            && let [first, second] = [first, second].map(|&cell| view.text(cell).trim_ascii())
            && !first.is_empty()
            && !second.is_empty()
            && first != second
            && !self.has_merges
            && self.marks.is_empty()
        {
            return screen.passes_first(first);
        }
        let mut cells = Vec::new();
        self.spread(index, &mut cells);
        screen.passes(&self.row(index, &cells))
    }

    /// One search of the whole text spares the writer a search of each cell.
    pub fn mark_plain_text(&mut self) {
        if find_json_special(&self.text, 0).is_none() {
            for (_, cell) in &mut self.cells {
                cell.plain |= cell.kind == Kind::Text;
            }
        }
    }

    pub fn view(&self) -> Row<'_> {
        Row { source: &self.text, ..Row::default() }
    }
}

pub struct SheetRows {
    pub header: Arc<Header>,
    pub block: Block,
    /// The block's rows before this one are titles and header.
    pub first: usize,
}

impl Rows for SheetRows {
    fn bytes(&self) -> usize {
        self.block.text.len() + size_of_val(&self.block.cells[..])
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let mut cells = Vec::new();
        sink.header(&self.header);
        for index in self.first + window.start as usize..self.first + window.end as usize {
            cells.clear();
            self.block.spread(index, &mut cells);
            let row = self.block.row(index, &cells);
            if sink.row(&self.header, &row).is_break() {
                break;
            }
        }
        Ok(())
    }
}
