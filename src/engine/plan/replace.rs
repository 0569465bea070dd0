//! Under `on_change: replace`, finds the files that are gone, and those that have been away.

use std::borrow::Cow;

use anyhow::Result;
use foldhash::HashSet;

use super::Plan;
use crate::engine::{Bookkeeper, TableContext};
use crate::state::{LoadReason, OnMissing, SkipReason, Verdict};
use crate::value::Nanos;

pub struct Removal {
    pub path: String,
    pub rows: u64,
}

impl Plan<'_> {
    pub(super) fn consider_replacing(&mut self, context: TableContext, books: &Bookkeeper) -> Result<()> {
        let (files, source) = (&context.table.files, context.source);
        let Some(roster) = &books.roster else { return Ok(()) };
        // An object that was deleted and uploaded again has its old stamp. A run whose STATE was lost may have
        // deleted its rows meanwhile.
        if source.entry.location.shows_uploads_by_time() {
            for (file, verdict) in files.iter().zip(&mut self.verdicts) {
                let is_newer = roster
                    .files
                    .get(file.file.path())
                    .is_some_and(|held| held.modified != file.file.meta.modified.seconds());
                if is_newer
                    && matches!(verdict, Verdict::Skip(SkipReason::Loaded) | Verdict::Load { from_row: 1.., .. })
                {
                    *verdict = Verdict::whole(LoadReason::Changed);
                }
            }
        }
        if self.planner.options.on_missing == OnMissing::Keep {
            return Ok(());
        }
        let listed: HashSet<Cow<str>> = files.iter().map(|file| file.file.lasting_path()).collect();
        for (path, held) in &roster.files {
            let is_past_lookback = self.planner.is_past_horizon(Nanos::new(held.moment, 0));
            if !listed.contains(path.as_str()) && !is_past_lookback && source.would_have_found(path)? {
                self.removals.push(Removal { path: path.clone(), rows: held.rows });
            }
        }
        Ok(())
    }
}
