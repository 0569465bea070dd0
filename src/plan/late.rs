//! In a keyed table the last row sent wins, so a file that comes late would put old values back.

use super::{Draft, Facts, Failure, FileIndex, Late, LoadReason, Refresh, SkipReason, Verdict};
use crate::base::file_error::{ErrorKind, FileError};
use crate::input::File;
use crate::state::{Ledger, LedgerEdit, LoadedFile, Role};
use crate::table::{TableFile, detect_format};
use crate::value::Nanos;

/// The files' own dates; or else those in their names or paths, if every one has a date that can be read only one way.
fn dates_of(files: &[TableFile]) -> Option<Vec<Option<Nanos>>> {
    if files.iter().any(|file| file.date.is_some()) {
        return Some(files.iter().map(|file| file.date.map(Nanos::from_utc)).collect());
    }
    for text_of in [File::name, File::path] {
        let texts: Vec<&str> = files.iter().map(|file| text_of(&file.file)).collect();
        if let Some(format) = detect_format(&texts, None).ok()? {
            let dates: Vec<_> = texts.iter().map(|text| format.find(text).map(Nanos::from_utc)).collect();
            if dates.iter().all(Option::is_some) {
                return Some(dates);
            }
        }
    }
    None
}

/// Whether a file has to load that may be older than a loaded one. The newer ones must then be found, in archives too.
pub fn may_come_late(files: &[TableFile], ledger: &Ledger) -> bool {
    let is_loaded: Vec<bool> = files.iter().map(|file| ledger.holds(&file.file)).collect();
    let Some(dates) = is_loaded.contains(&false).then(|| dates_of(files)).flatten() else { return false };
    let earliest = dates.into_iter().zip(is_loaded).filter_map(|(date, is_loaded)| date.filter(|_| !is_loaded)).min();
    let may_be_newer = |record: &LoadedFile| record.moment == 0 || Some(Nanos::new(record.moment.into(), 0)) > earliest;
    ledger.records().any(|record| record.role == Role::Held && record.missing_since == 0 && may_be_newer(record))
}

/// Puts files in the order in which the last row of a key wins. Says whether that is so however late they came.
pub fn order_of_updates(facts: &Facts, files: &mut [FileIndex]) -> bool {
    let minds_dates = facts.policy.late == Late::ReloadNewer;
    let dates = (minds_dates && !facts.goes_by_date).then(|| dates_of(facts.files)).flatten();
    facts.sort(files);
    if let Some(dates) = &dates {
        files.sort_by_key(|&index| dates[index].unwrap_or(facts.moment(&facts.files[index])));
    }
    facts.policy.refresh != Refresh::Changes || dates.is_some() || minds_dates && facts.goes_by_date
}

impl Draft<'_> {
    pub fn reloads_newer_files(&self) -> bool {
        self.facts.has_key
            && self.facts.policy.late == Late::ReloadNewer
            && (self.facts.goes_by_date || !self.dates.is_empty())
    }

    pub fn mind_late_files(&mut self) {
        let (facts, has_loads) = (self.facts, self.verdicts.iter().any(|verdict| verdict.loads()));
        if facts.has_key && facts.policy.late == Late::ReloadNewer && !facts.goes_by_date && has_loads {
            self.dates = dates_of(facts.files).unwrap_or_default();
        }
        if !self.reloads_newer_files() {
            return;
        }
        self.note_moments();
        if let Some(first) = self.first_readable() {
            self.reload_files_after(first);
            self.warn_of_newer_files_gone(first);
        }
    }

    fn first_readable(&self) -> Option<FileIndex> {
        for index in self.order() {
            match self.evidence.unreadable.get(&index) {
                None => return Some(index),
                Some(error) if self.facts.policy.skips(error) => {}
                Some(_) => break,
            }
        }
        None
    }

    /// A file that loaded before the table had its key has no moment in the ledger yet.
    fn note_moments(&mut self) {
        for index in self.files_where(|verdict| verdict == Verdict::Skip(SkipReason::Loaded)) {
            let moment = self.moment_to_keep(index);
            if let Some(record) = self.record(index).filter(|record| record.moment != moment) {
                self.note(LedgerEdit::set(self.key(index), LoadedFile { moment, ..record.clone() }));
            }
        }
    }

    fn reload_files_after(&mut self, first: FileIndex) {
        let first_place = self.place(first);
        for index in 0..self.verdicts.len() {
            let verdict = self.verdicts[index];
            let can_follow = verdict.is_part_of_table() && verdict != Verdict::Skip(SkipReason::ChangeIgnored);
            let is_concerned = (can_follow || verdict.is_postponed()) && self.place(index) > first_place;
            if !is_concerned || self.held_record(index).is_none() {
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
        let first_moment = self.moment_to_keep(first);
        let is_newer_gone = (self.ledger.records().zip(self.files_of_records()))
            .any(|(record, file)| file.is_none() && record.moment > first_moment);
        if is_newer_gone || facts.goes_by_date && self.state.bookmark.newest > newest_listed {
            let doubt = "is older than loaded files that are gone and cannot follow it again";
            if !facts.policy.keeps_history {
                return self.warnings.push(format!("{} {doubt}, so it may put old values back", self.path(first)));
            }
            let message =
                format!("it {doubt}, so the history cannot be redone. Put them back, or leave it out with exclude");
            let error = FileError::new(ErrorKind::Refused, message).in_file(self.path(first));
            self.stops.push(Failure { file: first, error: Box::new(error) });
            self.call_off();
        }
    }
}
