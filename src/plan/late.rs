//! In a keyed table the last row sent wins, so a file that comes late would put old values back.

use super::missing::listed_records;
use super::{Draft, FileIndex, Late, LoadReason, SkipReason, Verdict};
use crate::state::{LedgerEdit, LoadedFile};

impl Draft<'_> {
    pub fn mind_late_files(&mut self) {
        if !self.facts.has_key {
            return;
        }
        match self.facts.policy.late {
            Late::Ignore => {}
            Late::Warn => self.warn_of_late_file(),
            Late::ReloadNewer => {
                self.note_moments();
                if let Some(&first) = self.readable_order().first() {
                    self.reload_files_after(first);
                    self.warn_of_newer_files_gone(first);
                }
            }
        }
    }

    /// The files that will load, as far as is known.
    fn readable_order(&self) -> Vec<FileIndex> {
        let mut order = Vec::new();
        for index in self.order() {
            match self.evidence.unreadable.get(&index) {
                None => order.push(index),
                Some(error) if self.facts.policy.skips(error) => {}
                Some(_) => break,
            }
        }
        order
    }

    fn warn_of_late_file(&mut self) {
        let (files, order) = (self.facts.files, self.readable_order());
        if order.is_empty() {
            return;
        }
        let loaded =
            self.files_where(|verdict| !verdict.loads()).into_iter().filter(|&index| self.record(index).is_some());
        let mut newest = loaded.filter_map(|index| files[index].date).max();
        for index in order {
            if files[index].date.is_some() && files[index].date < newest {
                return self.warnings.push(format!(
                    "{} loads after a file with a later date, and may put old values back; sync: file_date would let \
                     the newest value win",
                    self.path(index)
                ));
            }
            newest = newest.max(files[index].date);
        }
    }

    /// A file that loaded before the table had its key has no moment in the ledger yet.
    fn note_moments(&mut self) {
        for index in self.files_where(|verdict| verdict == Verdict::Skip(SkipReason::Loaded)) {
            let moment = self.facts.moment_to_keep(&self.facts.files[index]);
            if let Some(record) = self.record(index).filter(|record| record.moment != moment) {
                let has_stale_count = record.has_stale_count || self.facts.row_options_changed(self.state);
                self.note(LedgerEdit::set(self.key(index), LoadedFile { moment, has_stale_count, ..record.clone() }));
            }
        }
    }

    fn reload_files_after(&mut self, first: FileIndex) {
        let first_place = self.facts.place(first);
        for index in 0..self.verdicts.len() {
            let verdict = self.verdicts[index];
            let can_follow = verdict.is_part_of_table() && verdict != Verdict::Skip(SkipReason::ChangeIgnored);
            let is_concerned = (can_follow || verdict.is_postponed()) && self.facts.place(index) > first_place;
            if !is_concerned || self.known_record(index).is_none() {
                continue;
            }
            self.forget_content(index);
            if can_follow && !matches!(verdict, Verdict::Load { from_row: 0, .. }) {
                self.verdicts[index] = Verdict::whole(LoadReason::FollowsLateFile);
            }
        }
    }

    fn warn_of_newer_files_gone(&mut self, first: FileIndex) {
        let facts = self.facts;
        let dated = facts.files.iter().filter(|file| file.date.is_some());
        let newest_listed = dated.map(|file| facts.moment(file).seconds()).max();
        let first_moment = facts.moment_to_keep(&facts.files[first]);
        let mut records = self.ledger().records().zip(listed_records(facts.files, self.ledger()));
        if self.state.bookmark.newest > newest_listed
            || records.any(|(record, is_listed)| !is_listed && record.moment > first_moment)
        {
            self.warnings.push(format!(
                "{} is older than loaded files that are gone and cannot follow it again, so it may put old values back",
                self.path(first)
            ));
        }
    }
}
