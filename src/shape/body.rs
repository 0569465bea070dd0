//! Judges a grid's rows in order, and holds back those whose fate depends on what follows.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;

use super::block::Block;
use super::bounds::Bounds;
use super::breaks::{Above, Break};
use super::controls::stated_rows;
use super::line::Line;
use super::profile::{has_value, is_lone};
use super::table::{Reread, Table};
use super::totals;
use super::{Frame, ShapeOptions};
use crate::base::finding::Finding;
use crate::base::rules::Rule;
use crate::input::Limits;
use crate::value::row::{Marked, Row, Skip};

/// How many rows are looked at below one that may be no data. Notes are no longer than this.
pub(super) const LOOKAHEAD: usize = 500;
/// The total of a table's first group is looked for this far, since nothing else shows that it has groups.
const FIRST_GROUP_ROWS: usize = 20_000;
/// No more than this is held, however few rows it is.
const LOOKAHEAD_BYTES: usize = 8 << 20;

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
        Arc::ptr_eq(&table.frame, &self.frame)
            && self.waiting.is_empty()
            && self.head.is_empty()
            && !self.options.changes_rows()
            && !table.headings.is_in_group()
            && !(self.frame.is_judged
                && (table.needs_sums() || self.frame.has_inner_labels || self.frame.has_inner_header))
    }

    pub fn pass_over(&mut self, rows: u64) {
        self.rows += rows;
        if let Some(table) = &mut self.table {
            table.sums.pass_over(rows);
            table.data_rows += rows;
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
            } else if !is_end && self.awaits_more_rows() {
                break;
            } else if self.take_heading(is_end)
                || self.take_count()
                || self.take_end_mark()
                || is_end && self.take_trailer()
            {
                continue;
            } else if let Some(verdict) = self.judge_alone()? {
                self.settle(1, verdict);
            } else if sees_enough {
                self.judge_break(is_end, reread)?;
            } else {
                break;
            }
        }
        if is_end { self.check_section_was_found() } else { Ok(()) }
    }

    /// The table, if its rows are judged under this rule.
    pub(super) fn table_under(&self, rule: Rule) -> Option<&Table> {
        self.table.as_ref().filter(|table| table.frame.is_judged && self.options.rules.has(rule))
    }

    /// How far below the first waiting row its total may lie, if it may be a heading.
    fn reach_of_heading(&self) -> Option<usize> {
        let table = self.table_under(Rule::Headings).filter(|table| table.frame.screen.is_wide)?;
        let reach = if table.data_rows == 0 { FIRST_GROUP_ROWS } else { LOOKAHEAD };
        table.headings.may_be_one(&self.waiting[0].row()).then_some(reach)
    }

    fn awaits_more_rows(&self) -> bool {
        let is_short = |reach| self.waiting.len() <= reach && self.waiting_bytes <= LOOKAHEAD_BYTES;
        self.reach_of_heading().is_some_and(is_short) || self.may_end_in_trailer().is_some()
    }

    fn take_heading(&mut self, is_end: bool) -> bool {
        let Some(reach) = self.reach_of_heading() else { return false };
        let own = self.rows_before_next_table(reach);
        let are_all = own < reach && (is_end || own < self.waiting.len());
        let Some(table) = &mut self.table else { return false };
        let is_heading = table.headings.open(self.waiting.iter().take(own), are_all);
        if is_heading {
            table.follow_headings();
            self.settle(1, Some(Skip::Heading));
        }
        is_heading
    }

    /// What the first waiting row is, if the rows below cannot change that.
    fn judge_alone(&mut self) -> Result<Option<Option<Skip>>> {
        let (Some(table), Some(line), options) = (&mut self.table, self.waiting.front(), &self.options) else {
            return Ok(None);
        };
        let (row, frame) = (line.row(), &table.frame);
        if let Some(why) = options.skip_by_pattern(&row)?.filter(|&why| table.is_chosen || why != Skip::StopAt) {
            return Ok(Some(Some(why)));
        }
        if !frame.is_judged {
            return Ok(Some(None));
        }
        let may_be_header = frame.has_inner_header && row.cells.len() > frame.header.len() && !has_value(&row);
        let passes = frame.screen.passes(&row) && !may_be_header;
        let is_labelled = (!passes || frame.has_inner_labels) && totals::label(&row).is_some();
        // A total with no label shows only at the table's end.
        let is_last = self.waiting.get(1).is_none_or(|next| !frame.screen.passes(&next.row()));
        let may_be_total = is_labelled || is_last && table.profile.is_sparser(&row);
        if passes && !may_be_total {
            return Ok(Some(None));
        }
        if row.gap > 0 || is_lone(&row) {
            table.sums.start_group();
        }
        if table.repeats_header(&row) {
            return Ok(Some(Some(Skip::RepeatedHeader)));
        }
        let has_outer_label =
            frame.screen.has_outer_totals && row.cells.len() > frame.header.len() && totals::has_label_at_end(&row);
        if row.marked == Marked::Total || has_outer_label {
            return Ok(Some(Some(Skip::Total)));
        }
        let above = Above { profile: &table.profile, header: &table.frame.header, options };
        Ok((!may_be_total && above.is_surely_data(&row)).then_some(None))
    }

    fn judge_break(&mut self, is_end: bool, reread: &mut Reread) -> Result<()> {
        let (own, Some(table)) = (self.rows_before_next_table(LOOKAHEAD), &mut self.table) else { return Ok(()) };
        let lines = self.waiting.make_contiguous();
        let mut seen = &lines[..own];
        let mut is_end = lines.get(own).map_or(is_end, |next| next.gap == Row::NEW_TABLE);
        if let Some(stop) = self.options.first_stop(seen) {
            (seen, is_end) = (&seen[..stop.max(1)], true);
        }
        let total = table.total_at(seen, reread)?;
        let doubt = totals::doubt(total, seen).filter(|_| !self.options.keeps_totals);
        if let Some(text) = doubt.filter(|text| self.findings.iter().all(|found| found.text != *text)) {
            self.findings.push(Finding::warning(text, Some(seen[0].row().position().in_file(""))));
        }
        if total.is_some() {
            self.settle(1, Some(Skip::Total));
            return Ok(());
        }
        match (Above { profile: &table.profile, header: &table.frame.header, options: &self.options })
            .judge(seen, is_end)
        {
            Break::Data(count) => {
                // One of the others may yet be a total or be named by `drop_rows`.
                let is_plain = |line: &Line| {
                    line.marked == Marked::No
                        && totals::label(&line.row()).is_none()
                        && !table.repeats_header(&line.row())
                        && !(self.options.rules.has(Rule::RowCounts) && stated_rows(&line.row()).is_some())
                };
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
        let header = Arc::clone(&table.header);
        if table.headings.close(&line.row()) {
            table.follow_headings();
        }
        // A total that is kept is still no note, and no part of the next one's sum.
        let verdict = verdict.filter(|&why| why != Skip::Total || !self.options.keeps_totals);
        if !table.is_chosen {
            return;
        }
        self.rows += 1;
        if self.blocks.last().is_none_or(|block| !Arc::ptr_eq(&block.header, &header) || block.rows.len() >= 4096) {
            self.blocks.push(Block { header, head: std::mem::take(&mut self.head), rows: Vec::new() });
        }
        let Some(Block { rows, .. }) = self.blocks.last_mut() else { return };
        line.number = self.rows;
        match verdict {
            Some(_) => rows.push((line, verdict)),
            None => table.reshaper.apply(line, self.rows, |line| rows.push((line, None))),
        }
    }
}
