//! An entry's settings as they apply to one table, given what the state and the catalog say of it.

use std::sync::Arc;

use anyhow::Result;

use crate::base::error::{describe, usage};
use crate::config::{Config, Entry, Standing, TableSpec};
use crate::engine::sampling::spread;
use crate::format::{RecordPaths, SavedPaths};
use crate::input::Blob;
use crate::schema::{ListedTable, RowIds};
use crate::state::State;
use crate::store::Store;
use crate::table::{Table, TableFile, named_aside};

/// This many of a table's files show where its records lie.
const WITNESSES: usize = 32;

pub fn standing_in(state: &State, table: &str) -> Standing {
    let (bookmark, of_other_tap) = (state.bookmarks.get(table), state.foreign.has(table).then_some(RowIds::None));
    Standing {
        loaded_with: bookmark.map(|bookmark| bookmark.row_ids).or(of_other_tap),
        predates_rules: bookmark.is_some_and(|bookmark| bookmark.predates_rules),
        ..Standing::default()
    }
}

/// A setting that cannot apply to the table as it stands is a usage error.
pub fn spec_under(entry: &Entry, table: &str, standing: Standing) -> Result<Arc<TableSpec>> {
    entry.spec_for(table).for_table(standing).map_err(|error| {
        let origin = if standing.has_catalog_key.is_some() { ", with the key that the catalog sets" } else { "" };
        usage!("{table}{origin}: {}", describe(&error))
    })
}

pub fn spec_of(
    config: &Config,
    entry: &Entry,
    store: Option<&Arc<dyn Store>>,
    table: &Table,
    (listed, is_logged): (Option<&ListedTable>, bool),
    state: &State,
) -> Result<Arc<TableSpec>> {
    let bookmark = state.bookmarks.get(&table.name);
    let is_unused = |token: &String| bookmark.is_some_and(|bookmark| !bookmark.reload_tokens.contains(token));
    let of_config = entry.spec_for(&table.name).policy.reload.as_ref().filter(|(_, token)| is_unused(token));
    let globs = config.reload.iter().chain(of_config.map(|(glob, _)| glob));
    let is_reloaded = |file: &TableFile| globs.clone().any(|glob| glob.is_match(file.file.path()));
    let standing = Standing {
        has_catalog_key: listed.and_then(ListedTable::has_key),
        lacks_lineage: listed.is_some_and(ListedTable::lacks_lineage),
        is_logged,
        is_reloaded_whole: bookmark.is_some() && !table.files.is_empty() && table.files.iter().all(is_reloaded),
        ..standing_in(state, &table.name)
    };
    let spec = spec_under(entry, &table.name, standing)?;
    let Some(store) = store.filter(|_| !config.mixes_files) else { return Ok(spec) };
    let saved = match bookmark {
        Some(bookmark) if !standing.is_reloaded_whole => bookmark.record_paths.clone(),
        _ => SavedPaths::default(),
    };
    let chosen = spread(&(0..table.files.len()).collect::<Vec<_>>(), WITNESSES);
    let files =
        chosen.into_iter().map(|index| &table.files[index].file).filter(|file| named_aside(file.name()).is_none());
    let witnesses = files.map(|file| Blob::new(store, file, &spec.read.keys)).collect();
    Ok(Arc::new(spec.with_record_paths(RecordPaths::new(saved, witnesses))))
}
