//! What it means when all of a table's files load again, or ought to.

use super::{Draft, LoadReason, Overlap, Refresh, Verdict};
use crate::state::{LoadedFile, Role, hex};

impl Draft<'_> {
    fn reloads_every_listed_file(&self) -> bool {
        let mut loaded = (0..self.verdicts.len()).filter(|&index| self.held_record(index).is_some()).peekable();
        loaded.peek().is_some() && loaded.all(|index| self.verdicts[index] == Verdict::whole(LoadReason::Reload))
    }

    /// The table is then emptied first, so it must hold no row that would not come again.
    pub fn finds_types_anew(&self) -> bool {
        let policy = self.facts.policy;
        if !policy.can_retype || !self.stops.is_empty() || !self.reloads_every_listed_file() {
            return false;
        }
        let is_gone = |(record, file): (&LoadedFile, Option<_>)| file.is_none() && record.has_rows_in_table();
        policy.rebuilds()
            || self.state.bookmark.has_orphans == Some(false)
                && !self.leaves_orphans
                && policy.overlap != Overlap::Merge
                && !self.ledger.records().zip(self.files_of_records()).any(is_gone)
    }

    pub fn warn_of_edited_options(&mut self) {
        let read_with = &self.state.bookmark.read_with;
        let is_edited = !read_with.is_empty() && *read_with != hex(self.facts.value_options);
        if !is_edited || self.facts.policy.refresh != Refresh::Changes {
            return;
        }
        if !self.reloads_every_listed_file() && self.ledger.records().any(|record| record.role == Role::Held) {
            self.warnings.push(
                "an option that changes values was edited, and the rows that have loaded keep their old ones; \
                 --reload '**' reads their files again"
                    .to_owned(),
            );
        }
    }

    pub fn remark_on_kept_types(&mut self) {
        if self.facts.policy.can_retype && self.reloads_every_listed_file() && !self.finds_types_anew() {
            let text = "its columns keep their types, since it may hold rows that no file has any more; \
                 schema_overrides changes a type";
            self.remarks.push(text.to_owned());
        }
    }
}
