//! One of a grid's tables, and what its rows so far have shown.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use foldhash::HashMap;

use super::Frame;
use super::headings::Headings;
use super::line::Line;
use super::profile::{Profile, filled, has_value};
use super::reshape::Reshaper;
use super::sums::Sums;
use super::totals::{self, Candidate, Total};
use crate::value::header::Header;
use crate::value::row::{Row, Skip};

/// A table of more rows than this is no report made by hand, so its first "totals" that are none settle the matter.
const LONG_TABLE: u64 = 10_000;
const MOST_FALSE_TOTALS: u32 = 3;
const MOST_LABELS: usize = 1000;

/// Gives a function the first rows of the grid once more.
pub type Reread<'a> = dyn FnMut(u64, &mut dyn FnMut(&Row)) -> Result<()> + 'a;

pub(super) struct Table {
    pub frame: Arc<Frame>,
    pub reshaper: Reshaper,
    /// That of the reshaped rows.
    pub header: Arc<Header>,
    /// The same, outside any group.
    own_header: Arc<Header>,
    pub headings: Headings,
    pub data_rows: u64,
    /// `section` does not name another.
    pub is_chosen: bool,
    pub profile: Profile,
    pub sums: Sums,
    last_data: Option<Line>,
    false_totals: u32,
    /// For each label of a total, whether its rows stay as data.
    labels: HashMap<Vec<u8>, bool>,
    /// The places of the rows that were no data, until the sums have caught up.
    skipped: Vec<u64>,
}

impl Table {
    pub fn new(frame: Arc<Frame>, reshaper: Reshaper, header: Arc<Header>, is_chosen: bool) -> Self {
        Self {
            frame,
            reshaper,
            own_header: Arc::clone(&header),
            header,
            headings: Headings::default(),
            data_rows: 0,
            is_chosen,
            profile: Profile::default(),
            sums: Sums::default(),
            last_data: None,
            false_totals: 0,
            labels: HashMap::default(),
            skipped: Vec::new(),
        }
    }

    /// After a group has opened or closed.
    pub fn follow_headings(&mut self) {
        self.header = self.headings.header(&self.own_header);
    }

    pub fn needs_sums(&self) -> bool {
        self.sums.has_proof || self.false_totals > 0 && self.sums.rows < LONG_TABLE
    }

    pub fn note(&mut self, line: &Line, verdict: Option<Skip>) {
        if !self.frame.is_judged {
            return;
        }
        self.skipped.extend(verdict.map(|_| self.sums.rows).filter(|_| !self.sums.has_proof));
        self.sums.add(&line.row(), verdict.is_none());
        match verdict {
            Some(Skip::Total | Skip::Heading) => self.sums.start_group(),
            Some(_) => {}
            None => {
                self.data_rows += 1;
                if !self.profile.is_complete() {
                    self.profile.add(&line.row());
                }
                self.last_data = Some(line.clone());
            }
        }
    }

    pub fn repeats_header(&self, row: &Row) -> bool {
        // In a list of words, one may well be the column's name.
        let is_telling = filled(row).count() > 1 || self.profile.names_in(row) > 0;
        is_telling
            && self.frame.head.iter().any(|(line, role)| *role != Skip::Title && filled(&line.row()).eq(filled(row)))
    }

    /// For the first of the lines. If some rows with a label stay as data, all with that label do.
    pub fn total_at(&mut self, lines: &[Line], reread: &mut Reread) -> Result<Option<Total>> {
        let Some((_, label)) = totals::label(&lines[0].row()) else { return self.weigh(lines, reread) };
        let known = self.labels.get(label).copied();
        let is_hopeless =
            self.sums.rows >= LONG_TABLE && !self.sums.has_proof && self.false_totals >= MOST_FALSE_TOTALS;
        self.frame.screen.ignores_totals.fetch_or(is_hopeless, Ordering::Relaxed);
        let mut total = if known == Some(true) { None } else { self.weigh(lines, reread)? };
        total = total.filter(|_| known.is_some() || !totals::label_stays_later(lines, &self.profile, &self.sums));
        self.false_totals += u32::from(total.is_none());
        if self.labels.len() < MOST_LABELS && has_value(&lines[0].row()) {
            self.labels.insert(label.to_vec(), total.is_none());
        }
        Ok(total)
    }

    fn weigh(&mut self, lines: &[Line], reread: &mut Reread) -> Result<Option<Total>> {
        let is_worth_it = |candidate: &Candidate| self.sums.rows_in_group() < LONG_TABLE || candidate.may_sum_many();
        if !Candidate::new(lines, &self.profile).is_some_and(|candidate| is_worth_it(&candidate)) {
            return Ok(None);
        }
        if self.sums.is_behind {
            self.catch_up(reread)?;
        }
        Ok(Candidate::new(lines, &self.profile)
            .and_then(|candidate| candidate.weigh(&mut self.sums, self.last_data.as_ref())))
    }

    /// Reads the rows again that went to the workers unread.
    fn catch_up(&mut self, reread: &mut Reread) -> Result<()> {
        let rows = self.sums.rows;
        let mut starts = self.sums.restart().into_iter().peekable();
        reread(rows, &mut |row| {
            if starts.next_if_eq(&self.sums.rows).is_some() {
                self.sums.start_group();
            }
            let counts = self.skipped.binary_search(&self.sums.rows).is_err();
            self.sums.add(row, counts);
            if counts && self.sums.rows + 2 >= rows {
                self.last_data = Some(Line::new(row, 0));
            }
        })?;
        if starts.next().is_some() {
            self.sums.start_group();
        }
        Ok(())
    }
}
