//! Turns a file's cuts into chunks: it drops the rows at each end of a sheet that are no data, and numbers the rest.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;

use super::ShapeOptions;
use super::trailer::{LastRow, Trailer};
use crate::base::panics::contain_library;
use crate::value::cut::{Cut, Rows};
use crate::value::row::RowSink;

pub struct Chunk {
    /// How many rows of the file come before it.
    pub first_row: u64,
    /// How many rows of its sheet come before it.
    pub first_in_sheet: u64,
    section: usize,
    window: Range<u64>,
    body: Box<dyn Rows>,
}

impl Chunk {
    pub fn rows(&self) -> u64 {
        self.window.end - self.window.start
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
    section: usize,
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
    given: RowsInSheet,
    rows: u64,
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
        let Some(mut chunk) = self.held.pop_front() else { return Ok(None) };
        if self.given.section != chunk.section {
            self.given = RowsInSheet { section: chunk.section, rows: 0 };
        }
        chunk.first_row = self.rows;
        chunk.first_in_sheet = self.given.rows;
        self.rows += chunk.rows();
        self.given.rows += chunk.rows();
        Ok(Some(chunk))
    }

    /// The rows in all chunks so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn has_footer(&self) -> bool {
        self.footer > 0
    }

    fn first_is_above_footer(&self) -> bool {
        let after_first: u64 = self.held.iter().skip(1).map(Chunk::rows).sum();
        self.held.front().is_some_and(|first| first.section != self.taken.section || after_first >= self.footer)
    }

    fn hold(&mut self, Cut { rows, section, body }: Cut) -> Result<()> {
        if section != self.taken.section {
            self.drop_footer()?;
            self.taken = RowsInSheet { section, rows: 0 };
        }
        let dropped = self.lead.saturating_sub(self.taken.rows).min(rows);
        self.taken.rows += rows;
        self.held.push_back(Chunk { first_row: 0, first_in_sheet: 0, section, window: dropped..rows, body });
        Ok(())
    }

    fn last_row(&self) -> Result<Option<LastRow>> {
        let last = self.held.iter().rfind(|chunk| chunk.section == self.taken.section && chunk.rows() > 0);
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
        for chunk in self.held.iter_mut().rev().take_while(|chunk| chunk.section == self.taken.section) {
            let dropped = left.min(chunk.rows());
            chunk.window.end -= dropped;
            left -= dropped;
        }
        Ok(())
    }
}
