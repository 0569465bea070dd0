//! What `--full-refresh` would lose.

use anyhow::Result;

use super::TableContext;
use super::identify::Planned;
use crate::base::error::some_of;
use crate::plan::{Listing, Missing, Refresh};
use crate::state::{Bookmark, PathKey, TableState};

/// Names the rows that the table holds and that no file would give again, if there are any.
pub fn rows_lost_by_refresh(context: TableContext, former: &Bookmark) -> Result<Option<String>> {
    let policy = context.policy();
    // A damaged state says nothing, and this is how one is mended.
    let Ok(mut state) = TableState::open(Some(former)) else { return Ok(None) };
    if policy.refresh != Refresh::Changes || policy.missing == Missing::Delete {
        return Ok(None);
    }
    let planned = Planned::new(context, context.facts(), &mut state)?;
    planned.plan.follow_files(&mut state.ledger);
    let listed: foldhash::HashSet<PathKey> = context.table.files.iter().map(|file| PathKey::of(&file.file)).collect();
    let (mut paths, mut rows) = (Vec::new(), 0);
    for (_, record) in state.ledger.iter().filter(|(key, record)| record.has_rows_in_table() && !listed.contains(key)) {
        // A file that the selectors no longer take is meant to go.
        if record.path().is_none_or(|path| context.source.would_show(path)) {
            paths.push(record.path().unwrap_or("an older file"));
            rows += record.places.saturating_sub(record.empty_places.into());
        }
    }
    Ok(match &paths[..] {
        // A changed file of a keyed table has most often written over all its rows.
        [] if former.has_orphans == Some(true) && !planned.facts.has_key => {
            Some("the rows of files that were written over or forgotten".to_owned())
        }
        [] => None,
        _ => Some(format!("up to {rows} row(s) of files that are gone ({})", some_of(&paths, 5))),
    })
}
