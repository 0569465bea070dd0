//! What state keeps about whole entries: the settings that may not change, and the finished archives.

use anyhow::Result;
use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Source;
use super::specs::{spec_under, standing_in};
use crate::base::error::usage;
use crate::config::{Config, Entry};
use crate::plan::{Overlap, TakesBack};
use crate::schema::RowIds;
use crate::state::{EntryMark, START_AFRESH, Stamp, State, decode_stamps, encode_stamps, hex};

/// Returns a remark on each entry that has loaded and is no longer in the config.
pub fn check_fixed_settings(config: &Config, state: &State) -> Result<Vec<String>> {
    let keys = config.entry_keys();
    let removed: Vec<_> =
        state.entries.iter().filter(|(key, _)| !keys.contains(key.as_str()) && state.has_loaded(key)).collect();
    for entry in &config.entries {
        let key = &entry.key;
        for (table, _) in state.tables_of(key) {
            spec_under(entry, table, standing_in(state, table))?;
        }
        match state.entries.get(key).filter(|_| state.has_loaded(key)) {
            Some(mark) if mark.mode != entry.mapping.mode || mark.layout != entry.mapping.layout => {
                let (what, was) = match mark.layout {
                    _ if mark.mode != entry.mapping.mode => ("mode", mark.mode.to_string()),
                    layout => ("layout", layout.map_or("not set".to_owned(), |layout| layout.to_string())),
                };
                return Err(usage!(
                    "{key}: Tables of this source are already imported, so the {what} cannot change (it was {was}). {START_AFRESH}"
                ));
            }
            Some(_) => {}
            // To begin merging is to start afresh under a new name.
            None if entry.spec.policy.overlap == Overlap::Merge => {}
            None => {
                let selection = hex(entry.selection_hash);
                // So it is to take over from a table that cannot take rows back.
                let gains_ids = |old: &str| {
                    entry.spec.policy.takes_back == TakesBack::ById
                        && state.tables_of(old).all(|(_, bookmark)| bookmark.row_ids == RowIds::None)
                };
                if let Some((old, _)) =
                    removed.iter().find(|(old, mark)| mark.selection == selection && !gains_ids(old))
                {
                    return Err(usage!(
                        "{key}: Imported tables keep their name; only the label can change (it was {old}). {START_AFRESH}"
                    ));
                }
            }
        }
    }
    Ok(removed
        .iter()
        .map(|(key, _)| format!("{key}: this entry is no longer in the config; its state is kept"))
        .collect())
}

pub fn entry_mark(entry: &Entry) -> EntryMark {
    EntryMark {
        mode: entry.mapping.mode,
        layout: entry.mapping.layout,
        selection: hex(entry.selection_hash),
        archives: encode_stamps(&[]),
        archives_settled_for: String::new(),
    }
}

/// An archive stays finished only while the settings, the shard and the tables with a bookmark stay the same.
fn archive_cache_key(entry: &Entry, state: &State) -> String {
    let tables: Vec<&String> = state.tables_of(&entry.key).map(|(name, _)| name).collect();
    let shard = entry.spec.policy.shard.map(|shard| [shard.index, shard.count]);
    hex(xxh3_64_with_seed(serde_json::json!([tables, shard]).to_string().as_bytes(), entry.settings_hash))
}

pub fn settled_archives(entry: &Entry, state: &State) -> Result<HashSet<Stamp>> {
    let needs_only_new_files = entry.specs().all(|spec| spec.policy.needs_only_new_files(spec.schema.has_key));
    let mark = state
        .entries
        .get(&entry.key)
        .filter(|mark| needs_only_new_files && mark.archives_settled_for == archive_cache_key(entry, state));
    Ok(mark.map(|mark| decode_stamps(&mark.archives)).transpose()?.into_iter().flatten().collect())
}

/// Notes the archives that the next run need not open. `unfinished` are the stamps of files that still have to load.
pub fn settle_archives(source: &Source, unfinished: &HashSet<Stamp>, state: &mut State) {
    let all = source.archives.closed.iter().chain(&source.archives.opened);
    let mut settled: Vec<Stamp> =
        all.filter(|stamp| !unfinished.contains(stamp) && source.unreadable.is_empty()).copied().collect();
    settled.sort_unstable();
    let archives_settled_for = if settled.is_empty() { String::new() } else { archive_cache_key(&source.entry, state) };
    if let Some(mark) = state.entries.get_mut(&source.entry.key) {
        *mark = EntryMark { archives: encode_stamps(&settled), archives_settled_for, ..entry_mark(&source.entry) };
    }
}
