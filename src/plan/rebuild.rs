//! Whether a table that mirrors its files is made anew.

use foldhash::HashSet;

use super::{Change, Draft, Failure, HeldFile, LoadReason, Missing, Rebuild, SkipReason, Verdict};
use crate::base::file_error::{ErrorKind, FileError};
use crate::state::{Role, hex};

impl Draft<'_> {
    /// An older version is needed again once no newer one is there.
    pub fn revive_older_versions(&mut self) {
        let superseded = self.files_where(|verdict| verdict == Verdict::Skip(SkipReason::Superseded));
        if superseded.is_empty() {
            return;
        }
        let members = self.files_where(Verdict::is_part_of_table);
        let held: HashSet<_> = members.into_iter().filter_map(|index| self.held_record(index)?.names).collect();
        for index in superseded {
            if self.record(index).and_then(|record| record.names).is_none_or(|names| !held.contains(&names)) {
                self.verdicts[index] = Verdict::whole(LoadReason::New);
            }
        }
    }

    pub fn consider_rebuild(&mut self) {
        if let Some(file) = self.verdicts.iter().position(|verdict| *verdict == Verdict::Skip(SkipReason::Empty)) {
            let message = "it has no bytes, so the table is not rebuilt; remove the file or leave it out with exclude";
            let error = FileError::new(ErrorKind::Data, message).in_file(self.path(file));
            self.stops.push(Failure { file, error: Box::new(error) });
        }
        if !self.stops.is_empty() {
            return self.call_off();
        }
        let members = self.files_where(Verdict::is_part_of_table);
        let is_current = self.state.bookmark.built_with == hex(self.facts.reading_options)
            && members.len() == self.ledger.len()
            && self.skipped.is_empty()
            && !members.iter().any(|&index| self.verdicts[index].loads())
            && self.facts.snapshot.is_none()
            && !self.facts.has_unconfirmed_rows;
        if is_current || members.is_empty() && !self.has_lost_last_file() {
            return;
        }
        if let Some(obstacle) = self.obstacle() {
            self.remarks.push(format!("the table is not rebuilt yet: {obstacle}"));
            self.skipped.clear();
            for index in members {
                self.verdicts[index] = Verdict::Skip(SkipReason::RebuildWaits);
            }
            return;
        }
        let kept: HashSet<_> = members.iter().map(|&index| self.key(index)).collect();
        for index in members {
            if ![Verdict::whole(LoadReason::Reload), Verdict::Skip(SkipReason::Superseded)]
                .contains(&self.verdicts[index])
            {
                self.verdicts[index] = Verdict::whole(LoadReason::Rebuild);
            }
        }
        for (key, record) in self.ledger.iter().filter(|(key, _)| !kept.contains(key)) {
            let path = record.path().filter(|_| record.role == Role::Held).map(Box::from);
            self.removals.push(HeldFile { path, ..HeldFile::of(key, record) });
        }
        self.removals.sort_by(|a, b| a.path.cmp(&b.path));
        let rows_before = self.state.bookmark.rows.unwrap_or_else(|| self.ledger.places());
        self.rebuild = Some(Rebuild { rows_before, files_dropped: self.removals.len() });
    }

    /// An empty listing or an edited selector is no sign of that.
    fn has_lost_last_file(&self) -> bool {
        let mut paths = self.ledger.records().filter_map(|record| record.path());
        self.facts.policy.missing == Missing::Delete
            && self.facts.files.is_empty()
            && paths.any(|path| self.facts.listing.would_show(path))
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
        self.notes.retain(|change| matches!(change, Change::PassOver(_)));
        self.rebuild = None;
        self.skipped.clear();
        self.removals.clear();
        self.is_called_off = true;
    }
}
