//! Takes out the rows that a file no longer has, and those of files that are gone.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::Run;
use crate::base::interrupt;
use crate::output::Removal;
use crate::output::audit::{Action, AuditRecord};
use crate::plan;
use crate::state::{FileId, LedgerEdit};

impl Run<'_, '_> {
    /// Removes the rows that an older version of the file may have left at these places.
    pub(super) fn remove_places(&mut self, load: usize, places: RangeInclusive<u64>) -> Result<()> {
        if !self.loader.facts.policy.replaces_files() {
            return Ok(());
        }
        let held = self.loader.progress.record(self.file(load)).map_or(0, |record| record.places);
        self.remove(self.loads[load].id, *places.start()..=held.min(*places.end()))
    }

    fn remove(&mut self, file: FileId, places: RangeInclusive<u64>) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        interrupt::check()?;
        self.define_once()?;
        self.loader.summary.deleted += places.end() - places.start() + 1;
        self.loader.writer.remove(Removal::Places(file, places))
    }

    pub(super) fn remove_file(&mut self, removal: &plan::Removal) -> Result<()> {
        let mut reason = "it is no part of the new table";
        if !self.is_replacing_all {
            reason = "it is gone";
            self.remove(removal.id, 1..=removal.rows)?;
        }
        let table = &self.loader.context.table.name;
        let (path, rows) = (&*removal.path, removal.rows);
        self.audit(AuditRecord { table, path, file: None, action: Action::Deleted, reason, rows, rescued: 0 })?;
        self.loader.progress.state.ledger.apply(&LedgerEdit::Forget(removal.key));
        self.checkpoint_if_due()
    }
}
