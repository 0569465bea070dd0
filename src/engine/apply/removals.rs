//! Takes out the rows that a file no longer has, and those of files that are gone.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::Run;
use super::in_hand::FileInHand;
use crate::base::interrupt;
use crate::output::Removal;
use crate::output::audit::{Action, AuditRecord};
use crate::plan::{HeldFile, TakesBack};
use crate::state::{FileId, LedgerEdit};

impl Run<'_, '_> {
    /// Where rows are found by their path, the old ones go before the new ones come.
    pub(super) fn make_room_for(&mut self, sent: &FileInHand) -> Result<()> {
        let (load, Some(older)) = (self.loads[sent.load], &sent.older) else { return Ok(()) };
        let record = self.loader.progress.record(self.file(sent.load));
        let mends_last_row = record.is_some_and(|record| record.goes_on_at_half_row(load.from_row));
        if load.from_row == 0 || mends_last_row { self.remove_by_path(older, load.from_row, true) } else { Ok(()) }
    }

    /// Where they are found by their ids, this removes those that an older version may have left at these places.
    pub(super) fn remove_places(&mut self, sent: &FileInHand, places: RangeInclusive<u64>) -> Result<()> {
        let held = sent.older.as_ref().map_or(0, |older| older.places);
        self.remove_by_id(sent.id, *places.start()..=held.min(*places.end()))
    }

    /// Once a file has ended.
    pub(super) fn remove_surplus(&mut self, sent: &FileInHand, rows: u64) -> Result<()> {
        self.remove_places(sent, rows + 1..=u64::MAX)?;
        if let Some(older) = sent.older.as_ref().filter(|_| self.loader.facts.policy.takes_back == TakesBack::ById) {
            self.loader.summary.deleted +=
                older.records().saturating_sub(rows.saturating_sub(sent.empty_places.into()));
        }
        self.remove_rejects_by_id(sent.id, sent.rejects, sent.older.as_ref().map_or(0, |older| older.rejects))
    }

    fn remove_by_id(&mut self, file: FileId, places: RangeInclusive<u64>) -> Result<()> {
        if places.is_empty() || self.loader.facts.policy.takes_back != TakesBack::ById {
            return Ok(());
        }
        self.remove(Removal::Places(file, places))
    }

    fn remove_rejects_by_id(&mut self, file: FileId, kept: u32, held: u32) -> Result<()> {
        if kept >= held || !self.loader.context.spec().schema.has_reject_ids {
            return Ok(());
        }
        self.remove(Removal::RejectsById(file, u64::from(kept) + 1..=held.into()))
    }

    fn remove_by_path(&mut self, file: &HeldFile, after_row: u64, is_replaced: bool) -> Result<()> {
        if self.loader.facts.policy.takes_back == TakesBack::ByPath && file.places > 0 {
            self.loader.summary.deleted += file.places.saturating_sub(after_row).min(file.records());
            self.remove(Removal::Rows { file, after_row, is_replaced })?;
        }
        if self.loader.context.config.capabilities.finds_rows_by_path && self.loader.context.table.rejects.is_some() {
            self.remove(Removal::RejectsByPath { file, after_row })?;
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, removal: Removal) -> Result<()> {
        interrupt::check()?;
        self.define_once()?;
        self.loader.writer.remove(removal)
    }

    pub(super) fn remove_file(&mut self, file: &HeldFile) -> Result<()> {
        let (table, rows) = (&self.loader.context.table.name, file.records());
        let mut reason = "it is no part of the new table";
        if self.plan.rebuild().is_none() {
            reason = "it is gone";
            if self.loader.facts.policy.takes_back == TakesBack::ById {
                self.loader.summary.deleted += rows;
            }
            self.remove_by_id(file.id, 1..=file.places)?;
            self.remove_rejects_by_id(file.id, 0, file.rejects)?;
            self.remove_by_path(file, 0, false)?;
            // A Delta table drops files whenever it changes or compacts them.
            if self.loader.context.source.delta_tables.is_empty() {
                self.loader.summary.removed.extend(file.path.iter().map(|path| format!("{path} ({rows} row(s))")));
            }
        }
        if let Some(path) = &file.path {
            self.audit(AuditRecord { action: Action::Deleted, rows, ..AuditRecord::failure(table, path, reason) })?;
        }
        self.loader.progress.state.ledger.apply(&LedgerEdit::Forget(file.key));
        self.checkpoint_if_due()
    }
}
