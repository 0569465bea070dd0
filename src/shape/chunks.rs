//! Turns a file's cuts into chunks, less the rows at each end of a sheet that the config counts off.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::trailer::{LastRow, Trailer};
use super::{Frame, ShapeOptions};
use crate::base::panics::contain_library;
use crate::value::cut::Rows;
use crate::value::row::RowSink;

pub struct Cut {
    /// Exactly as many as `body` gives. Resuming skips rows by this count, without parsing them.
    pub rows: u64,
    /// The number of the sheet that the rows are from, from 0.
    pub sheet: usize,
    pub body: Arc<dyn Rows>,
    /// `None` where the format has no grid.
    pub frame: Option<Arc<Frame>>,
    /// The frame's screen passes every row.
    pub passes_screen: bool,
}

impl Cut {
    /// For a format that has no grid.
    pub fn of_records(rows: u64, body: impl Rows + 'static) -> Self {
        Self { rows, sheet: 0, body: Arc::new(body), frame: None, passes_screen: true }
    }
}

#[derive(Clone)]
pub struct Chunk {
    /// How many rows of the file come before it.
    pub first_row: u64,
    /// How many rows of its sheet come before it.
    pub first_in_sheet: u64,
    pub(super) sheet: usize,
    window: Range<u64>,
    body: Arc<dyn Rows>,
    pub(super) frame: Option<Arc<Frame>>,
    pub(super) passes_screen: bool,
}

impl Chunk {
    pub(super) fn whole(rows: u64, sheet: usize, body: Arc<dyn Rows>) -> Self {
        Self { first_row: 0, first_in_sheet: 0, sheet, window: 0..rows, body, frame: None, passes_screen: true }
    }

    /// The same rows, as `change` has them read.
    pub fn through(self, change: impl FnOnce(Arc<dyn Rows>) -> Arc<dyn Rows>) -> Self {
        Self { body: change(self.body), ..self }
    }

    /// In the same sheet.
    pub fn with_other_rows(&self, rows: u64, body: Arc<dyn Rows>) -> Self {
        Self::whole(rows, self.sheet, body)
    }

    pub fn rows(&self) -> u64 {
        self.window.end - self.window.start
    }

    /// Of its whole cut.
    pub fn bytes(&self) -> u64 {
        self.body.bytes() as u64
    }

    pub fn memory(&self) -> u64 {
        self.body.memory() as u64
    }

    /// Keeps the first rows, and returns the others if there are any.
    pub fn split_off(&mut self, rows: u64) -> Option<Self> {
        let mut rest = (rows < self.rows()).then(|| self.clone())?;
        rest.start_at(self.first_row + rows);
        self.truncate(rows);
        Some(rest)
    }

    /// Drops the rows that come before row `row` of the file.
    pub fn start_at(&mut self, row: u64) {
        let count = row.saturating_sub(self.first_row).min(self.rows());
        self.window.start += count;
        self.first_row += count;
        self.first_in_sheet += count;
    }

    pub fn truncate(&mut self, rows: u64) {
        self.window.end = self.window.start + rows.min(self.rows());
    }

    pub fn read(&self, sink: &mut dyn RowSink) -> Result<()> {
        contain_library(|| self.body.read(self.window.clone(), sink))
    }
}

/// A count of rows that starts again with each sheet.
#[derive(Default)]
struct RowsInSheet {
    sheet: usize,
    rows: u64,
}

#[derive(Default)]
pub struct Chunker {
    /// Rows to drop at the start of each sheet.
    lead: u64,
    /// Rows to drop at the end of each sheet.
    footer: u64,
    trailer: Option<Trailer>,
    /// Chunks that may still turn out to be footer.
    held: VecDeque<Chunk>,
    has_ended: bool,
    taken: RowsInSheet,
}

impl Chunker {
    pub fn new(lead: u64, options: &ShapeOptions) -> Self {
        Self { lead, footer: options.skip_footer, trailer: options.trailer.clone(), ..Self::default() }
    }

    /// The next chunk. It takes as many cuts from `next_cut` as it needs to be sure of that chunk's rows.
    pub fn next(&mut self, mut next_cut: impl FnMut() -> Result<Option<Cut>>) -> Result<Option<Chunk>> {
        while !self.has_ended && !self.first_is_above_footer() {
            match next_cut()? {
                Some(cut) => self.hold(cut)?,
                None => {
                    self.drop_footer()?;
                    self.has_ended = true;
                }
            }
        }
        Ok(self.held.pop_front())
    }

    pub fn has_footer(&self) -> bool {
        self.footer > 0
    }

    fn first_is_above_footer(&self) -> bool {
        let after_first: u64 = self.held.iter().skip(1).map(Chunk::rows).sum();
        self.held.front().is_some_and(|first| first.sheet != self.taken.sheet || after_first >= self.footer)
    }

    fn hold(&mut self, Cut { rows, sheet, body, frame, passes_screen }: Cut) -> Result<()> {
        if sheet != self.taken.sheet {
            self.drop_footer()?;
            self.taken = RowsInSheet { sheet, rows: 0 };
        }
        let dropped = self.lead.saturating_sub(self.taken.rows).min(rows);
        self.taken.rows += rows;
        self.held.push_back(Chunk { window: dropped..rows, frame, passes_screen, ..Chunk::whole(rows, sheet, body) });
        Ok(())
    }

    fn last_row(&self) -> Result<Option<LastRow>> {
        let last = self.held.iter().rfind(|chunk| chunk.sheet == self.taken.sheet && chunk.rows() > 0);
        let Some(Chunk { window, body, .. }) = last else { return Ok(None) };
        let mut row = LastRow::default();
        contain_library(|| body.read(window.end - 1..window.end, &mut row))?;
        Ok(Some(row))
    }

    fn drop_footer(&mut self) -> Result<()> {
        if let Some(trailer) = &self.trailer {
            trailer.check(self.last_row()?, self.taken.rows.saturating_sub(self.lead).saturating_sub(self.footer))?;
        }
        let mut left = self.footer;
        for chunk in self.held.iter_mut().rev().take_while(|chunk| chunk.sheet == self.taken.sheet) {
            let dropped = left.min(chunk.rows());
            chunk.window.end -= dropped;
            left -= dropped;
        }
        Ok(())
    }
}
