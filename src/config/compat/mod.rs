//! `compat`: a set of options under which the tables of tap-spreadsheets-anywhere stay as they are.
//! They are all set here, and no other code knows of the key.

pub mod fork;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::raw::{
    DuplicateFiles, LateFiles, OnChange, OnMissing, OnOverlap, RawEntry, RawPathColumns, SkipOrKeep, SyncMode,
    WhichVersions,
};
use crate::base::rules::Rule;
use crate::schema::{Lineage, NameStyle};

/// The options that no key of an entry sets.
#[derive(Clone, Default)]
pub struct Conventions {
    pub takes_any_table_name: bool,
    /// On SFTP and FTP, `search_prefix` is a glob on the names in one folder.
    pub lists_one_folder: bool,
    /// It applies where `column_names` is not set.
    pub name_style: NameStyle,
    pub lineage: Lineage,
    pub skip_data_rows: u64,
    pub takes_empty_snapshots: bool,
    // See `ShapeOptions`, `ReadOptions` and `Typing` for these.
    pub takes_grid_as_it_is: bool,
    pub keeps_guards: bool,
    pub ignores_row_names: bool,
    pub ignores_aligned_columns: bool,
    pub takes_longest_sheet: bool,
    pub has_basic_types: bool,
}

/// Gives an entry the options of `compat`. What it has written out still holds.
pub fn apply(entry: &mut RawEntry) {
    entry.header = entry.header.or(Some(entry.field_names.is_none()));
    entry.totals = entry.totals.or(Some(SkipOrKeep::Keep));
    entry.notes = entry.notes.or(Some(SkipOrKeep::Keep));
    entry.skip_rules.get_or_insert(vec![Rule::All]);
    entry.max_sampled_files.get_or_insert(5);
    take_each_file_as_it_comes(entry);
    entry.conventions = Conventions {
        takes_empty_snapshots: true,
        takes_any_table_name: true,
        lists_one_folder: true,
        name_style: NameStyle::WordsOnly,
        lineage: Lineage::SmartSource,
        // There it counts rows below the header, which is always the first row.
        skip_data_rows: entry.skip_initial.replace(0).unwrap_or(0),
        takes_grid_as_it_is: true,
        keeps_guards: true,
        ignores_row_names: true,
        ignores_aligned_columns: true,
        takes_longest_sheet: true,
        has_basic_types: true,
    };
}

fn take_each_file_as_it_comes(entry: &mut RawEntry) {
    if matches!(entry.sync, Some(SyncMode::Rebuild | SyncMode::Snapshot)) {
        entry.duplicate_files.get_or_insert(DuplicateFiles::Skip);
    } else {
        entry.on_change.get_or_insert(OnChange::Reload);
        entry.duplicate_files.get_or_insert(DuplicateFiles::Load);
    }
    entry.on_missing.get_or_insert(OnMissing::Keep);
    entry.versions.get_or_insert(WhichVersions::All);
    entry.overlap.get_or_insert(OnOverlap::Keep);
    entry.late_files.get_or_insert(LateFiles::Load);
    entry.path_columns.get_or_insert(RawPathColumns::Folders(false));
    entry.row_ids.get_or_insert(false);
}

/// Without `compat`, none of the other tap's own keys may be set.
pub fn refuse_its_keys(config: &Value, entry: &Value) -> Result<()> {
    let refusal = |key| format!("{key} needs compat: \"tap-spreadsheets-anywhere\"");
    for key in fork::top_level_keys() {
        ensure!(config[key].is_null(), refusal(key));
    }
    for key in fork::ENTRY_KEYS {
        ensure!(entry[key].is_null(), refusal(key));
    }
    for key in ["crawl_config", "ignore_undefined_field_names"] {
        let tables = entry["per_table"].as_object().into_iter().flat_map(|tables| tables.values());
        ensure!(tables.chain([entry]).all(|keys| keys[key] != true), refusal(key));
    }
    Ok(())
}
