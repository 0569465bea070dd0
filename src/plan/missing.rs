//! Under `on_missing: delete`, the loaded files that are gone.

use super::{Draft, Missing, Removal};
use crate::state::{Ledger, PathKey, Role};
use crate::table::TableFile;
use crate::value::Nanos;

/// For each record of the ledger, in its order, whether the listing has its path.
pub(super) fn listed_records(files: &[TableFile], ledger: &Ledger) -> Vec<bool> {
    let mut is_listed = vec![false; ledger.len()];
    for position in files.iter().filter_map(|file| ledger.position(PathKey::of(&file.file))) {
        is_listed[position] = true;
    }
    is_listed
}

impl Draft<'_> {
    pub fn remove_missing_files(&mut self) {
        let facts = self.facts;
        if facts.policy.missing == Missing::Keep {
            return;
        }
        let is_listed = listed_records(facts.files, self.ledger());
        for ((key, record), is_listed) in self.ledger().iter().zip(is_listed) {
            let Some(path) = record.path().filter(|_| !is_listed && record.role == Role::Held) else { continue };
            // People clear away what is past `lookback_days`, and do not mean its rows to go.
            let is_old = facts.is_past_horizon(Nanos::new(record.moment.into(), 0), &self.state.bookmark);
            if !is_old && facts.listing.would_show(path) {
                self.removals.push(Removal { key, id: record.id, path: path.into(), rows: record.places });
            }
        }
        self.removals.sort_by(|a, b| a.path.cmp(&b.path));
    }
}
