//! What tells a table's rows apart. The config says so for a new table; a loaded one goes on as it began.

use anyhow::{Result, ensure};

use super::Shared;
use super::raw::{DuplicateFiles, OnChange, OnMissing, OnOverlap, RawEntry, SyncMode, WhichVersions};
use crate::plan::TakesBack;
use crate::schema::{Lineage, RowIds};

const REPLACE_TAKES_NO_KEYS: &str = "on_change: replace makes _row_id the key, so it cannot be used with \
     key_properties. For a table with a key of its own, use sync: rebuild or snapshot";
const KEEP_THE_OLD_TABLE: &str = "Start afresh under a new name, and keep the old table: it may hold rows of files that \
     have since changed or gone, which no file holds any more";

/// What the state and the catalog say of a table.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Standing {
    /// `None` if nothing of it has loaded.
    pub loaded_with: Option<RowIds>,
    /// Whether the catalog gives it a key, where the user has changed that.
    pub has_catalog_key: Option<bool>,
    /// The catalog deselects a column that says where a row was found.
    pub lacks_lineage: bool,
    /// Its files are those of a Delta table.
    pub is_logged: bool,
    /// It loaded before there were rules for exports.
    pub predates_rules: bool,
    /// The user asks for all its files again.
    pub is_reloaded_whole: bool,
}

#[derive(Clone, Copy)]
pub struct Identity {
    /// The user has given it a key.
    pub has_key: bool,
    pub row_ids: RowIds,
    pub takes_back: TakesBack,
}

impl Identity {
    pub(super) fn of(raw: &RawEntry, shared: Shared, standing: Standing) -> Result<Self> {
        let has_config_key = raw.key_properties.as_ref().is_some_and(|keys| !keys.is_empty());
        let has_key = standing.has_catalog_key.unwrap_or(has_config_key);
        let replaces = raw.on_change == Some(OnChange::Replace);
        ensure!(!replaces || !has_key, REPLACE_TAKES_NO_KEYS);
        let row_ids = row_ids(raw, shared, has_key, standing.loaded_with)?;
        let has_lineage =
            raw.lineage != Some(false) && raw.conventions.lineage == Lineage::File && !standing.lacks_lineage;
        let takes_back = match row_ids {
            _ if has_key || !follows_each_file(raw) => TakesBack::No,
            RowIds::OfValues => TakesBack::No,
            RowIds::OfPath | RowIds::OfContent => TakesBack::ById,
            _ if shared.capabilities.finds_rows_by_path && has_lineage => TakesBack::ByPath,
            _ => TakesBack::No,
        };
        if takes_back == TakesBack::No && follows_each_file(raw) && standing.loaded_with.is_some() {
            let cannot = "it was loaded with no _row_id or _file_path to find a file's rows by";
            ensure!(!replaces, "{cannot}, so on_change: replace cannot be turned on now. {KEEP_THE_OLD_TABLE}");
            let deletes = raw.on_missing == Some(OnMissing::Delete) && !has_key;
            ensure!(!deletes, "{cannot}, so on_missing: delete cannot be turned on now. {KEEP_THE_OLD_TABLE}");
        }
        Ok(Self { has_key, row_ids, takes_back })
    }
}

/// A log says which files count, so nothing is guessed of them. A file that it drops must lose its rows, or else a
/// compaction would double them. Where one file's rows cannot be taken back, the table is rebuilt.
pub(super) fn follow_a_log(raw: &mut RawEntry, shared: Shared, standing: Standing) {
    (raw.duplicate_files, raw.versions) = (Some(DuplicateFiles::Load), Some(WhichVersions::All));
    (raw.overlap, raw.lookback_days) = (Some(OnOverlap::Keep), None);
    (raw.on_change, raw.on_missing) = (Some(OnChange::Replace), Some(OnMissing::Delete));
    if raw.sync == Some(SyncMode::Full) {
        (raw.on_change, raw.on_missing) = (None, None);
    } else if !Identity::of(raw, shared, standing).is_ok_and(|identity| identity.takes_back != TakesBack::No) {
        (raw.sync, raw.on_change) = (Some(SyncMode::Rebuild), None);
    }
}

pub(super) fn follows_each_file(raw: &RawEntry) -> bool {
    matches!(raw.sync.unwrap_or_default(), SyncMode::Incremental | SyncMode::FileDate)
}

fn row_ids(raw: &RawEntry, shared: Shared, has_key: bool, loaded_with: Option<RowIds>) -> Result<RowIds> {
    let (merges, finds_by_path) = (raw.overlap == Some(OnOverlap::Merge), shared.capabilities.finds_rows_by_path);
    let Some(loaded_with) = loaded_with else { return Ok(row_ids_of_new_table(raw, finds_by_path, has_key)) };
    if merges {
        ensure!(
            loaded_with == RowIds::OfValues || shared.capabilities.merges_rows,
            "it was loaded without overlap: merge, which gives its rows other ids. {KEEP_THE_OLD_TABLE}"
        );
        return Ok(RowIds::OfValues);
    }
    ensure!(
        loaded_with != RowIds::OfValues,
        "it was loaded with overlap: merge, so its rows belong to no one file, and that cannot be turned off. \
         {KEEP_THE_OLD_TABLE}"
    );
    Ok(loaded_with)
}

fn row_ids_of_new_table(raw: &RawEntry, finds_by_path: bool, has_key: bool) -> RowIds {
    let wants_ids = follows_each_file(raw) && raw.row_ids != Some(false) && raw.lineage != Some(false);
    // A message's path in a mailbox changes as it is filed.
    let paths_last = !raw.path.as_deref().is_some_and(|path| path.starts_with("imap"));
    if raw.overlap == Some(OnOverlap::Merge) {
        RowIds::OfValues
    } else if raw.on_change == Some(OnChange::Replace) {
        RowIds::OfPath
    } else if !wants_ids || finds_by_path && (paths_last || raw.on_missing != Some(OnMissing::Delete)) {
        RowIds::None
    } else if has_key {
        RowIds::OfRejects
    } else {
        RowIds::OfContent
    }
}
