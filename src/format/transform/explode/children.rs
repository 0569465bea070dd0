//! The records that a chunk's rows were exploded into.

use crate::value::cut::Rows;
use crate::value::header::{Header, NameSet};
use crate::value::row::{Cell, Flaw, Row, RowSink, Skip};
use anyhow::Result;
use std::ops::Range;

pub struct Child {
    pub header: usize,
    pub cells: Range<usize>,
    /// Only of a row that is no record.
    pub raw: Range<usize>,
    /// Its parent's, in the sheet.
    pub number: u64,
    pub flaw: Flaw,
    pub skip: Option<Skip>,
}

/// A parent's text is here once, whatever its children.
#[derive(Default)]
pub struct Children {
    pub text: Vec<u8>,
    pub cells: Vec<Cell>,
    pub headers: Vec<Header>,
    pub rows: Vec<Child>,
    pub found: NameSet,
}

impl Rows for Children {
    fn bytes(&self) -> usize {
        self.text.len()
    }

    fn memory(&self) -> usize {
        self.text.len() + size_of_val(&self.cells[..]) + size_of_val(&self.rows[..])
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let rows = &self.rows[window.start as usize..window.end as usize];
        let mut last = rows.first().map_or(0, |first| first.header);
        sink.header(&self.headers[last]);
        sink.found(self.found);
        for child in rows {
            let (header, cells) = (&self.headers[child.header], &self.cells[child.cells.clone()]);
            if std::mem::replace(&mut last, child.header) != child.header {
                sink.header(header);
            }
            let Child { number, flaw, .. } = *child;
            // It starts its own source, so that its number stands for its line.
            let (source, raw) = if cells.is_empty() {
                (&self.text[child.raw.clone()], 0..child.raw.len())
            } else {
                (&self.text[..], 0..0)
            };
            let row = Row { source, cells, raw, first_line: number, number, flaw, ..Row::default() };
            match child.skip {
                Some(why) => sink.skipped(header, &row, why, true),
                None if sink.row(header, &row).is_break() => break,
                None => {}
            }
        }
        Ok(())
    }
}
