//! In a keyed table the last row sent wins, so a file that comes late would put old values back.

use super::Plan;
use crate::engine::{Bookkeeper, TableContext};
use crate::state::ledger::key_of_file;
use crate::state::{LoadReason, SkipReason, SyncMode, Verdict};

impl Plan<'_> {
    pub(super) fn mind_late_files(&mut self, context: TableContext, books: &mut Bookkeeper) {
        let options = self.planner.options;
        if books.keeps_newest_value() {
            self.send_later_files_again(context, books);
        } else if options.mode == SyncMode::Incremental && context.has_keys() && !options.replaces_files() {
            self.warn_of_late_file(context, books);
        }
    }

    fn warn_of_late_file(&mut self, context: TableContext, books: &Bookkeeper) {
        let files = &context.table.files;
        let loaded = files
            .iter()
            .zip(&self.verdicts)
            .filter(|(file, verdict)| !verdict.loads() && books.ledger.get(&file.file).is_some());
        let mut newest = loaded.filter_map(|(file, _)| file.date).max();
        for file in self.order.iter().map(|&index| &files[index]) {
            if file.date.is_some() && file.date < newest {
                return self.warnings.push(format!(
                    "{} loads after a file with a later date, and may put old values back; sync: file_date would let \
                     the newest value win",
                    file.file.path()
                ));
            }
            newest = newest.max(file.date);
        }
    }

    /// The later files are forgotten, so they stay due if the run stops before them.
    fn send_later_files_again(&mut self, context: TableContext, books: &mut Bookkeeper) {
        let files = &context.table.files;
        // Records from before the table had a key, or from state version 1, have no date yet.
        for file in files {
            let date = books.date_of(file);
            books.ledger.records.entry(key_of_file(&file.file)).and_modify(|record| record.date = date);
        }
        let Some(&first) = self.order.first() else { return };
        let first_place = self.planner.place(&files[first]);
        let failure_place = self.failure.as_ref().map(|(index, _)| self.planner.place(&files[*index]));
        for (index, file) in files.iter().enumerate() {
            let (place, verdict) = (self.planner.place(file), &mut self.verdicts[index]);
            let can_follow = verdict.is_part_of_table() && *verdict != Verdict::Skip(SkipReason::ChangeIgnored);
            if place <= first_place || !(can_follow || verdict.is_postponed()) || books.ledger.get(&file.file).is_none()
            {
                continue;
            }
            books.ledger.forget(&file.file);
            if can_follow && failure_place.is_some_and(|failure| place > failure) {
                *verdict = Verdict::Skip(SkipReason::HeldBack);
            } else if can_follow && !matches!(verdict, Verdict::Load { from_row: 0, .. }) {
                *verdict = Verdict::whole(LoadReason::FollowsLateFile);
            }
        }
        self.order = (0..files.len()).filter(|&index| self.verdicts[index].loads()).collect();
        self.planner.sort(files, &mut self.order);

        let first_date = books.date_of(&files[first]);
        let newest_listed =
            files.iter().filter(|file| file.date.is_some()).map(|file| self.planner.moment(file).seconds()).max();
        if books.bookmark.newest > newest_listed || books.ledger.records.values().any(|record| record.date > first_date)
        {
            self.warnings.push(format!(
                "{} is older than loaded files that are gone and cannot follow it again, so it may put old values back",
                files[first].file.path()
            ));
        }
    }
}
