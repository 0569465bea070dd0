//! Which archives the next run has to open for a table.

use crate::engine::Source;
use crate::plan::{Missing, Plan, SkipReason};
use crate::state::{Ledger, Stamp};
use crate::table::Table;

/// For a table whose run did not get through its plan. An archive that has lost a member shows that only while it is
/// opened, and may have no other file of this table.
pub fn archives_of(source: &Source, table: &Table) -> Vec<Stamp> {
    if source.entry.spec_for(&table.name).policy.missing == Missing::Delete {
        return source.archives.opened.clone();
    }
    table.files.iter().filter(|file| file.file.member.is_some()).map(|file| Stamp::of(&file.file)).collect()
}

/// Those with a member that has yet to load or to go. `ledger` is as the run committed it.
pub fn unfinished_archives(source: &Source, table: &Table, plan: &Plan, ledger: &Ledger) -> Vec<Stamp> {
    // Behind a file that stops the run, the plan leaves the removals out.
    if plan.stops().next().is_some() || plan.removals().any(|removal| ledger.by_key(removal.key).is_some()) {
        return archives_of(source, table);
    }
    let mut unfinished = Vec::new();
    for (file, skip) in table.files.iter().zip(&plan.skips).filter(|(file, _)| file.file.member.is_some()) {
        let is_finished = match skip {
            None | Some(SkipReason::Duplicate | SkipReason::Superseded | SkipReason::Moved) => ledger.holds(&file.file),
            Some(why) => !why.is_for_now(),
        };
        if !is_finished {
            unfinished.push(Stamp::of(&file.file));
        }
    }
    unfinished
}
