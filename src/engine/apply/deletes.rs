//! Tombstones for the rows that a file no longer has.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::Run;
use crate::base::interrupt;
use crate::engine::plan::Removal;
use crate::output::audit::{Action, AuditRecord};
use crate::schema::metadata::ROW_ID;
use crate::state::roster::row_id_prefix;

impl Run<'_, '_> {
    pub(super) fn delete(&mut self, key: &[u8]) -> Result<()> {
        interrupt::check()?;
        self.announce_once()?;
        self.loader.summary.tombstones += 1;
        self.loader.destination.delete(self.stream, key)
    }

    /// Under `on_change: replace`, deletes the rows that the target may hold at these places of a file.
    pub(super) fn delete_places(&mut self, path: &str, places: RangeInclusive<u64>) -> Result<()> {
        if !self.loader.context.spec().sync.replaces_files() {
            return Ok(());
        }
        let (held, prefix) = (self.loader.books.rows_held(path).unwrap_or(0), row_id_prefix(path));
        for place in *places.start()..=held.min(*places.end()) {
            self.delete(format!(r#""{ROW_ID}":"{prefix}{place}""#).as_bytes())?;
        }
        Ok(())
    }

    /// It comes last, so that the rows of a renamed file go only once they have come under the new name.
    pub(super) fn remove_gone_files(&mut self) -> Result<()> {
        let plan = self.loader.plan;
        if plan.rebuild.is_some() || plan.failure.is_some() || self.loader.summary.hit_limit {
            return Ok(());
        }
        for removal in &plan.removals {
            self.delete_places(&removal.path, 1..=removal.rows)?;
            self.note_removed(removal, "it is gone")?;
            self.checkpoint_if_due()?;
        }
        Ok(())
    }

    pub(super) fn note_removed(&mut self, Removal { path, rows }: &Removal, reason: &str) -> Result<()> {
        let table = self.stream.name;
        let record = AuditRecord { table, path, file: None, action: Action::Deleted, reason, rows: *rows, rescued: 0 };
        self.loader.destination.audit(record)?;
        self.loader.books.note_removed(path);
        Ok(())
    }
}
