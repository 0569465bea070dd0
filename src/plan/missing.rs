//! Under `on_missing: delete`, the loaded files that are gone.

use foldhash::HashSet;

use super::{Change, Draft, Facts, HeldFile, LoadReason, Missing, Plan, SkipReason, Verdict};
use crate::state::{LedgerEdit, NameKeys, Role, TableState, hex};
use crate::table::TableFile;
use crate::value::Nanos;

/// Whether the plan would delete a table's rows because its `path` now leads somewhere else.
pub fn deletes_for_a_new_path(facts: &Facts, state: &TableState, plan: &Plan) -> bool {
    let place = &state.bookmark.place;
    if place.is_empty() || *place == hex(facts.place) || plan.removals().all(|file| file.places == 0) {
        return false;
    }
    let name_of = |path: &'_ str| path.rsplit('/').next().map(str::to_owned);
    let names: HashSet<_> = state.ledger.records().filter_map(|record| name_of(record.path()?)).collect();
    let is_loaded = |file: &TableFile| {
        state.ledger.get(&file.file).is_some() || name_of(file.file.path()).is_some_and(|name| names.contains(&name))
    };
    !facts.files.iter().any(is_loaded) && !plan.changes.iter().any(|change| matches!(change, Change::Move(_)))
}

impl Draft<'_> {
    pub fn remove_missing_files(&mut self) {
        let facts = self.facts;
        if facts.policy.missing == Missing::Keep || facts.policy.rebuilds() {
            return;
        }
        let (mut removals, mut families, mut nameless) = (Vec::new(), HashSet::default(), 0);
        let mut skipped_and_gone = Vec::new();
        for ((key, record), file) in self.ledger.iter().zip(self.files_of_records()) {
            // People clear away what is past `lookback_days`, and do not mean its rows to go.
            let is_old = facts.is_past_horizon(Nanos::new(record.moment.into(), 0), &self.state.bookmark);
            if file.is_some() || record.role == Role::Waiting || is_old || facts.listing.hides(record.stamp) {
                continue;
            }
            match record.path() {
                _ if record.role != Role::Held => skipped_and_gone.push(key),
                Some(path) if facts.listing.would_show(path) => {
                    removals.push(HeldFile::of(key, record));
                    families.extend(record.names);
                }
                Some(_) => {}
                None => nameless += 1,
            }
        }
        removals.sort_by(|a, b| a.path.cmp(&b.path));
        self.removals = removals;
        if nameless > 0 {
            self.warnings.push(format!(
                "{nameless} loaded file(s) went before on_missing: delete was set, and state no longer has their paths, so \
                 their rows stay"
            ));
        }
        if !self.removals.is_empty() {
            skipped_and_gone.into_iter().for_each(|key| self.edit(LedgerEdit::Forget(key)));
            self.revive_skipped_files(&families);
        }
    }

    /// What was skipped in favour of a removed file is needed after all.
    fn revive_skipped_files(&mut self, families: &HashSet<NameKeys>) {
        let is_needless = |verdict| matches!(verdict, Verdict::Skip(SkipReason::Duplicate | SkipReason::Superseded));
        for index in self.files_where(is_needless) {
            if self.record(index).and_then(|record| record.names).is_some_and(|names| families.contains(&names)) {
                self.edit(LedgerEdit::Forget(self.key(index)));
                self.verdicts[index] = Verdict::whole(LoadReason::New);
            }
        }
    }
}
