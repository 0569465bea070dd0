//! Whether a table that mirrors its files is made anew.

use foldhash::HashSet;

use super::{Draft, Failure, LoadReason, Rebuild, Removal, SkipReason, Verdict};
use crate::base::file_error::{ErrorKind, FileError};
use crate::state::{Role, hex};

impl Draft<'_> {
    pub fn consider_rebuild(&mut self) {
        if let Some(file) = self.verdicts.iter().position(|verdict| *verdict == Verdict::Skip(SkipReason::Empty)) {
            let message = "it has no bytes, so the table is not rebuilt; remove the file or leave it out with exclude";
            let error = FileError::new(ErrorKind::Data, message).in_file(self.path(file));
            self.call_off();
            self.stop = Some(Failure { file, error: Box::new(error) });
            return;
        }
        let members = self.files_where(Verdict::is_part_of_table);
        let is_current = self.state.bookmark.built_with == hex(self.facts.reading_options)
            && members.len() == self.ledger().len()
            && !members.iter().any(|&index| self.verdicts[index].loads())
            && !self.facts.has_unconfirmed_rows;
        if is_current || members.is_empty() {
            return;
        }
        if let Some(obstacle) = self.obstacle() {
            self.warnings.push(format!("the table is not rebuilt yet: {obstacle}"));
            for index in members {
                self.verdicts[index] = Verdict::Skip(SkipReason::RebuildWaits);
            }
            return;
        }
        let kept: HashSet<_> = members.iter().map(|&index| self.key(index)).collect();
        for index in members {
            if self.verdicts[index] != Verdict::whole(LoadReason::Reload) {
                self.verdicts[index] = Verdict::whole(LoadReason::Rebuild);
            }
        }
        for (key, record) in self.ledger().iter().filter(|(key, _)| !kept.contains(key)) {
            match record.path().filter(|_| record.role == Role::Held) {
                Some(path) => {
                    self.removals.push(Removal { key, id: record.id, path: path.into(), rows: record.places })
                }
                None => self.dropped.push(key),
            }
        }
        self.removals.sort_by(|a, b| a.path.cmp(&b.path));
        let rows_before = self.state.bookmark.rows.unwrap_or_else(|| self.ledger().places());
        self.rebuild = Some(Rebuild { rows_before, files_dropped: self.removals.len() + self.dropped.len() });
    }

    /// What the rebuild has to wait for.
    fn obstacle(&self) -> Option<String> {
        for (index, verdict) in self.verdicts.iter().enumerate() {
            if let Verdict::Skip(why) = verdict
                && why.is_for_now()
            {
                return Some(format!("{} ({})", self.path(index), why.text()));
            }
        }
        self.facts.listing.unreadable().first().map(|path| format!("{path} is unreadable"))
    }

    /// Takes back every change. Only the failures are left to report.
    pub fn call_off(&mut self) {
        for index in self.files_where(Verdict::loads) {
            self.verdicts[index] = Verdict::Skip(SkipReason::RebuildWaits);
        }
        self.notes.retain(|change| matches!(change, super::Change::PassOver(_)));
        self.rebuild = None;
        self.copies.clear();
        self.removals.clear();
        self.dropped.clear();
        self.is_called_off = true;
    }
}
