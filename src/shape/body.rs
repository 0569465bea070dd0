//! Judges a grid's rows in order, and holds back those whose fate depends on what follows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;

use super::block::Block;
use super::bounds::Bounds;
use super::breaks::{Above, Break};
use super::line::Line;
use super::profile::{Profile, filled, is_lone};
use super::reshape::Reshaper;
use super::totals::{self, Sums};
use super::{Frame, ShapeOptions};
use crate::base::finding::Finding;
use crate::input::Limits;
use crate::value::row::{Header, Row, Skip};

/// How many rows are looked at below one that may be no data. Notes are no longer than this.
pub(super) const LOOKAHEAD: usize = 500;
/// No more than this is held, however few rows it is.
const LOOKAHEAD_BYTES: usize = 8 << 20;
/// A table of more rows than this is no report made by hand, so its first "totals" that are none settle the matter.
const LONG_TABLE: u64 = 10_000;
const MOST_FALSE_TOTALS: u32 = 3;

/// Gives a function the first rows of the grid once more.
pub type Reread<'a> = dyn FnMut(u64, &mut dyn FnMut(&Row)) -> Result<()> + 'a;

/// The table that the rows now belong to.
pub(super) struct Table {
    pub frame: Arc<Frame>,
    pub reshaper: Reshaper,
    /// That of the reshaped rows.
    pub header: Arc<Header>,
    /// `section` does not name another.
    pub is_chosen: bool,
    pub profile: Profile,
    pub sums: Sums,
    pub last_data: Option<Line>,
    pub false_totals: u32,
}

pub(super) struct Body {
    pub options: Arc<ShapeOptions>,
    pub limits: Limits,
    /// That of the whole grid.
    pub frame: Arc<Frame>,
    pub bounds: Bounds,
    /// `None` until a raw grid's first header is found.
    pub table: Option<Table>,
    pub waiting: VecDeque<Line>,
    waiting_bytes: usize,
    pub blocks: Vec<Block>,
    /// It goes with the first block.
    pub head: Vec<(Line, Skip)>,
    pub findings: Vec<Finding>,
    /// The tables so far, each by its title or number.
    pub sections: Vec<String>,
    pub has_chosen: bool,
    /// The rest of the grid is not wanted.
    pub is_over: bool,
    /// The rows of the sheet that have been dealt with.
    pub rows: u64,
}

impl Body {
    pub fn new(frame: &Arc<Frame>, options: &Arc<ShapeOptions>, limits: Limits) -> Result<Self> {
        let mut body = Self {
            options: Arc::clone(options),
            limits,
            frame: Arc::clone(frame),
            bounds: Bounds::default(),
            table: None,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            blocks: Vec::new(),
            head: Vec::new(),
            findings: Vec::new(),
            sections: Vec::new(),
            has_chosen: false,
            is_over: false,
            rows: 0,
        };
        if !frame.is_raw {
            body.open_table(Arc::clone(frame), Line::default(), true)?;
            // A plain header is not worth telling of.
            if frame.head.len() > 1 {
                body.head = frame.head.clone();
            }
        }
        Ok(body)
    }

    /// Whether rows that pass the screen may go to the workers unread.
    pub fn trusts_screen(&self) -> bool {
        let Some(table) = &self.table else { return false };
        let needs_sums = table.sums.has_proof || table.false_totals > 0 && table.sums.rows < LONG_TABLE;
        Arc::ptr_eq(&table.frame, &self.frame)
            && self.waiting.is_empty()
            && self.head.is_empty()
            && !self.options.changes_rows()
            && !(self.frame.is_judged && (needs_sums || self.frame.has_inner_labels))
    }

    pub fn pass_over(&mut self, rows: u64) {
        self.rows += rows;
        if let Some(table) = &mut self.table {
            table.sums.pass_over(rows);
        }
    }

    pub fn push(&mut self, line: Line) {
        let line =
            if self.frame.is_raw { self.bounds.admit(line, &self.options, self.frame.has_range) } else { Some(line) };
        if let Some(line) = line.filter(|_| !self.is_over) {
            self.waiting_bytes += line.bytes();
            self.waiting.push_back(line);
        }
    }

    pub(super) fn pop(&mut self) -> Option<Line> {
        let line = self.waiting.pop_front()?;
        self.waiting_bytes = self.waiting_bytes.saturating_sub(line.bytes());
        Some(line)
    }

    /// Deals with all the waiting rows that it can. `is_end` says that no more will come.
    pub fn judge(&mut self, is_end: bool, reread: &mut Reread) -> Result<()> {
        while !self.waiting.is_empty() {
            let sees_enough = is_end || self.waiting.len() > LOOKAHEAD || self.waiting_bytes > LOOKAHEAD_BYTES;
            if self.table.is_none() {
                if !sees_enough {
                    break;
                }
                self.start_section(0, is_end)?;
            } else if self.waiting[0].gap == Row::NEW_TABLE
                && self.table.as_ref().is_some_and(|table| table.frame.is_judged)
            {
                if !sees_enough {
                    break;
                }
                self.start_marked_table(is_end)?;
            } else if let Some(verdict) = self.judge_alone(reread)? {
                self.settle(1, verdict);
            } else if sees_enough {
                self.judge_break(is_end)?;
            } else {
                break;
            }
        }
        if is_end { self.check_section_was_found() } else { Ok(()) }
    }

    /// What the first waiting row is, if the rows below cannot change that.
    fn judge_alone(&mut self, reread: &mut Reread) -> Result<Option<Option<Skip>>> {
        let (Some(table), Some(line), options) = (&mut self.table, self.waiting.front(), &self.options) else {
            return Ok(None);
        };
        let row = line.row();
        if let Some(why) = options.skip_by_pattern(&row)?.filter(|&why| table.is_chosen || why != Skip::StopAt) {
            return Ok(Some(Some(why)));
        }
        let frame = &table.frame;
        if !frame.is_judged || frame.screen.passes(&row) && !(frame.has_inner_labels && totals::label(&row).is_some()) {
            return Ok(Some(None));
        }
        if row.gap > 0 || is_lone(&row) {
            table.sums.start_group();
        }
        if table.repeats_header(&row) {
            return Ok(Some(Some(Skip::RepeatedHeader)));
        }
        if totals::label(&row).is_some() {
            // A total that is kept is no note either.
            if table.is_total(&row, reread)? {
                return Ok(Some((!options.keeps_totals).then_some(Skip::Total)));
            }
        }
        let above = Above { profile: &table.profile, header: &table.frame.header, options };
        Ok(above.is_surely_data(&row).then_some(None))
    }

    fn judge_break(&mut self, is_end: bool) -> Result<()> {
        let (Some(table), own) = (&self.table, self.rows_before_next_table(LOOKAHEAD)) else { return Ok(()) };
        let lines = self.waiting.make_contiguous();
        let mut seen = &lines[..own];
        let mut is_end = lines.get(own).map_or(is_end, |next| next.gap == Row::NEW_TABLE);
        if let Some(stop) = self.options.first_stop(seen) {
            (seen, is_end) = (&seen[..stop.max(1)], true);
        }
        match (Above { profile: &table.profile, header: &table.frame.header, options: &self.options })
            .judge(seen, is_end)
        {
            Break::Data(count) => {
                // One of the others may yet be a total or be named by `drop_rows`.
                let is_plain = |line: &Line| totals::label(&line.row()).is_none() && !table.repeats_header(&line.row());
                let count = if self.options.drop_rows.is_some() {
                    1
                } else {
                    1 + seen[1..count].iter().take_while(|line| is_plain(line)).count()
                };
                self.settle(count, None);
            }
            Break::Notes => {
                let count = seen.len();
                self.settle(count, Some(Skip::Note));
            }
            Break::Table(titles) => self.start_section(titles, is_end)?,
        }
        Ok(())
    }

    /// Gives the first waiting rows their fate.
    pub(super) fn settle(&mut self, count: usize, verdict: Option<Skip>) {
        for _ in 0..count {
            let Some(line) = self.pop() else { break };
            self.give(line, verdict);
        }
        if verdict == Some(Skip::StopAt) {
            self.end_early();
        }
    }

    pub(super) fn end_early(&mut self) {
        self.is_over = true;
        self.waiting.clear();
    }

    /// A table with no row still has its columns.
    pub fn show_header_of_empty_table(&mut self) {
        if let Some(table) = self.table.as_ref().filter(|table| table.is_chosen && self.rows == 0) {
            self.blocks.push(Block {
                header: Arc::clone(&table.header),
                head: std::mem::take(&mut self.head),
                rows: Vec::new(),
            });
        }
    }

    fn give(&mut self, mut line: Line, verdict: Option<Skip>) {
        let Some(table) = &mut self.table else { return };
        table.note(&line, verdict);
        if !table.is_chosen {
            return;
        }
        self.rows += 1;
        if self.blocks.last().is_none_or(|block| !Arc::ptr_eq(&block.header, &table.header) || block.rows.len() >= 4096)
        {
            self.blocks.push(Block {
                header: Arc::clone(&table.header),
                head: std::mem::take(&mut self.head),
                rows: Vec::new(),
            });
        }
        let Some(Block { rows, .. }) = self.blocks.last_mut() else { return };
        line.number = self.rows;
        match verdict {
            Some(_) => rows.push((line, verdict)),
            None => table.reshaper.apply(line, self.rows, |line| rows.push((line, None))),
        }
    }
}

impl Table {
    fn note(&mut self, line: &Line, verdict: Option<Skip>) {
        if !self.frame.is_judged {
            return;
        }
        let row = line.row();
        self.sums.add(&row, verdict.is_none());
        if verdict == Some(Skip::Total) || totals::label(&row).is_some() {
            self.sums.start_group();
        } else if verdict.is_none() {
            if !self.profile.is_complete() {
                self.profile.add(&row);
            }
            self.last_data = Some(line.clone());
        }
    }

    pub(super) fn repeats_header(&self, row: &Row) -> bool {
        // In a list of words, one may well be the column's name.
        let is_telling = filled(row).count() > 1 || self.profile.names_in(row) > 0;
        is_telling
            && self.frame.head.iter().any(|(line, role)| *role != Skip::Title && filled(&line.row()).eq(filled(row)))
    }

    fn is_total(&mut self, row: &Row, reread: &mut Reread) -> Result<bool> {
        let Some((column, _)) = totals::label(row) else { return Ok(false) };
        if self.profile.is_strictly_typed(column) {
            return Ok(true);
        }
        let is_long = self.sums.rows >= LONG_TABLE && !self.sums.has_proof;
        if is_long && self.false_totals >= MOST_FALSE_TOTALS {
            self.frame.screen.ignores_totals.store(true, Ordering::Relaxed);
            return Ok(false);
        }
        if self.sums.rows_in_group() >= LONG_TABLE && !totals::may_sum_many(row, &self.profile) {
            return Ok(false);
        }
        if self.sums.is_behind {
            self.catch_up(reread)?;
        }
        let is_proven = self.sums.prove(row, self.last_data.as_ref());
        self.false_totals += u32::from(!is_proven);
        Ok(is_proven)
    }

    /// Reads the rows again that went to the workers unread.
    fn catch_up(&mut self, reread: &mut Reread) -> Result<()> {
        let rows = self.sums.rows;
        let starts = self.sums.restart();
        let mut starts = starts.into_iter().peekable();
        reread(rows, &mut |row| {
            if starts.next_if_eq(&self.sums.rows).is_some() {
                self.sums.start_group();
            }
            let counts = !self.repeats_header(row);
            self.sums.add(row, counts);
            if self.sums.rows == rows {
                self.last_data = Some(Line::new(row, 0));
            }
        })?;
        if starts.next().is_some() {
            self.sums.start_group();
        }
        Ok(())
    }
}
