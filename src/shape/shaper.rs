//! Sends a grid's chunks on as they are while they pass the screen, and has the others judged row by row.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::body::Body;
use super::line::{EachRow, Line, LineCounter};
use super::profile::{PROFILE_ROWS, has_content};
use super::{Chunk, ShapeOptions};
use crate::base::finding::Finding;
use crate::base::interrupt;
use crate::input::Limits;
use crate::value::row::{Row, Skip};

/// The chunks of a file, from its start.
pub type Chunks = Box<dyn FnMut() -> Result<Option<Chunk>>>;
/// Opens the file once more.
pub type Reopen = Box<dyn Fn() -> Result<Chunks> + Send>;

pub struct Shaper {
    options: Arc<ShapeOptions>,
    limits: Limits,
    reopen: Reopen,
    /// The number of the sheet in hand, and its rows.
    body: Option<(usize, Body)>,
    /// The sheet's first chunks, if they went by unread. They show what its rows are like, should that be asked.
    unread: Vec<Chunk>,
    /// The last chunk that passed. If the table ends there, its last row may be a total with no label.
    held: Option<Chunk>,
    ready: VecDeque<Chunk>,
    /// It comes after the chunks that are ready.
    failure: Option<anyhow::Error>,
    has_ended: bool,
    /// Those that have been given of the sheet in hand.
    rows_in_sheet: u64,
    pub findings: Vec<Finding>,
    pub counts: RowCounts,
}

#[derive(Clone, Copy, Default)]
pub struct RowCounts {
    /// All that were given, skipped ones too.
    pub all: u64,
    pub skipped: u64,
    /// The skipped ones since the last row of data.
    pub skipped_at_end: u64,
}

impl Shaper {
    pub fn new(options: &Arc<ShapeOptions>, limits: Limits, reopen: Reopen) -> Self {
        Self {
            options: Arc::clone(options),
            limits,
            reopen,
            body: None,
            unread: Vec::new(),
            held: None,
            ready: VecDeque::new(),
            failure: None,
            has_ended: false,
            rows_in_sheet: 0,
            findings: Vec::new(),
            counts: RowCounts::default(),
        }
    }

    pub fn next(&mut self, mut next_chunk: impl FnMut() -> Result<Option<Chunk>>) -> Result<Option<Chunk>> {
        while self.ready.is_empty() && !self.has_ended {
            let chunk = match next_chunk() {
                Ok(chunk) => chunk,
                Err(error) => {
                    self.release_held(false)?;
                    (self.failure, self.has_ended) = (Some(error), true);
                    break;
                }
            };
            if self.body.as_ref().is_some_and(|(sheet, _)| chunk.as_ref().is_none_or(|chunk| chunk.sheet != *sheet)) {
                self.release_held(self.body.as_ref().is_some_and(|(_, body)| !body.frame.ends_in_full_row))?;
                self.judge(true)?;
                (self.body, self.rows_in_sheet) = (None, 0);
                self.unread.clear();
            }
            match chunk {
                Some(chunk) => self.take(chunk)?,
                None => self.has_ended = true,
            }
            if self.ready.is_empty() {
                interrupt::check()?;
            }
        }
        self.ready.pop_front().map_or_else(|| self.failure.take().map_or(Ok(None), Err), |chunk| Ok(Some(chunk)))
    }

    fn take(&mut self, chunk: Chunk) -> Result<()> {
        let Some(frame) = &chunk.frame else {
            if self.options.changes_rows() || self.options.section.is_some() {
                self.note(Finding::warning("it is no grid, so the keys that shape a table do not apply to it", None));
            }
            self.give(chunk, 0, 0);
            return Ok(());
        };
        let body = match &mut self.body {
            Some((_, body)) => body,
            None => &mut self.body.insert((chunk.sheet, Body::new(frame, &self.options, self.limits)?)).1,
        };
        let is_judged = frame.is_judged;
        if !body.trusts_screen() || is_judged && !chunk.passes_screen {
            self.release_held(true)?;
            self.push_rows(&chunk)?;
            return self.judge(false);
        }
        if chunk.rows() > 0 || self.held.is_none() {
            self.release_held(false)?;
            self.held = Some(chunk);
        }
        if is_judged { Ok(()) } else { self.release_held(false) }
    }

    /// Sends it on unread, but for a last row with an empty cell if that is to be judged.
    fn release_held(&mut self, judges_last_row: bool) -> Result<()> {
        let (Some(mut chunk), Some((_, body))) = (self.held.take(), &mut self.body) else { return Ok(()) };
        let (mut last, mut is_sparse) = (chunk.clone(), false);
        if judges_last_row && chunk.rows() > 0 {
            last.start_at(chunk.rows() - 1);
            let width = body.frame.header.len();
            last.read(&mut EachRow(|row: &Row| {
                is_sparse = body.frame.has_control_header
                    || !(body.frame.header.origin..width.max(row.cells.len())).all(|column| has_content(row, column));
                true
            }))?;
        }
        chunk.truncate(chunk.rows() - u64::from(is_sparse));
        if body.rows < PROFILE_ROWS as u64 {
            self.unread.push(chunk.clone());
        }
        body.pass_over(chunk.rows());
        self.give(chunk, 0, 0);
        if is_sparse { self.push_rows(&last) } else { Ok(()) }
    }

    fn push_rows(&mut self, chunk: &Chunk) -> Result<()> {
        let Some((_, body)) = self.body.as_mut().filter(|(_, body)| !body.is_over) else { return Ok(()) };
        if let Some(table) = &mut body.table {
            for unread in self.unread.drain(..) {
                unread.read(&mut EachRow(|row: &Row| {
                    if !table.profile.is_complete() {
                        table.profile.add(row);
                    }
                    !table.profile.is_complete()
                }))?;
            }
        }
        let mut counter = LineCounter::default();
        chunk.read(&mut EachRow(|row: &Row| {
            body.push(Line::new(row, counter.line_of(row)));
            true
        }))
    }

    fn judge(&mut self, is_end: bool) -> Result<()> {
        let Some((sheet, body)) = &mut self.body else { return Ok(()) };
        let (sheet, reopen) = (*sheet, &self.reopen);
        body.judge(is_end, &mut |rows, take| reread(reopen()?, sheet, rows, take))?;
        if is_end {
            body.show_header_of_empty_table();
        }
        let (blocks, findings) = (std::mem::take(&mut body.blocks), std::mem::take(&mut body.findings));
        findings.into_iter().for_each(|finding| self.note(finding));
        for block in blocks {
            let is_skipped = |(_, why): &&(Line, Option<Skip>)| why.is_some();
            let (skipped, at_end) =
                (block.rows.iter().filter(is_skipped).count(), block.rows.iter().rev().take_while(is_skipped).count());
            self.give(Chunk::whole(block.rows.len() as u64, sheet, Arc::new(block)), skipped as u64, at_end as u64);
        }
        Ok(())
    }

    fn note(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    fn give(&mut self, mut chunk: Chunk, skipped: u64, skipped_at_end: u64) {
        let counts = &mut self.counts;
        (chunk.first_row, chunk.first_in_sheet) = (counts.all, self.rows_in_sheet);
        self.rows_in_sheet += chunk.rows();
        counts.all += chunk.rows();
        counts.skipped += skipped;
        counts.skipped_at_end = skipped_at_end + if skipped_at_end == chunk.rows() { counts.skipped_at_end } else { 0 };
        self.ready.push_back(chunk);
    }
}

/// Gives `take` the first rows of a sheet.
fn reread(mut chunks: Chunks, sheet: usize, mut rows: u64, take: &mut dyn FnMut(&Row)) -> Result<()> {
    while rows > 0 {
        interrupt::check()?;
        let chunk = chunks()?;
        ensure!(chunk.is_some(), "it has fewer rows than it had a moment ago");
        if let Some(mut chunk) = chunk.filter(|chunk| chunk.sheet == sheet) {
            chunk.truncate(rows);
            rows -= chunk.rows();
            chunk.read(&mut EachRow(|row: &Row| {
                take(row);
                true
            }))?;
        }
    }
    Ok(())
}
