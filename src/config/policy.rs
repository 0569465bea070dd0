//! Turns the presets that say which files load, such as `sync` and `on_change`, into one [`Policy`].

use anyhow::{Context, Result, ensure};

use super::raw::{DuplicateFiles, InvalidFormatAction, OnChange, OnMissing, RawEntry, SyncMode};
use super::{Shared, location};
use crate::plan::{Atomic, Changed, Copies, Dates, Expectations, Late, Missing, Policy, Refresh, Select, Start};
use crate::schema::NewColumns;
use crate::store::Location;
use crate::table::glob;
use crate::value::Nanos;

pub const REPLACE_TAKES_NO_KEYS: &str = "on_change: replace makes _row_id the key, so it cannot be used with \
     key_properties. For a table with a key of its own, use sync: rebuild or snapshot";

pub(super) fn policy(raw: &RawEntry, shared: Shared) -> Result<Policy> {
    let mode = raw.sync.unwrap_or_default();
    let dates_if_set = if raw.file_date_format.is_some() { Dates::Needed } else { Dates::Unused };
    let (select, refresh, dates, late) = match mode {
        SyncMode::Incremental => (Select::All, Refresh::Changes, Dates::Unused, Late::Warn),
        SyncMode::FileDate => (Select::All, Refresh::Changes, Dates::Needed, Late::ReloadNewer),
        SyncMode::Latest => (Select::NewestFile, Refresh::Changes, dates_if_set, Late::Ignore),
        SyncMode::Full => (Select::All, Refresh::Always, Dates::Unused, Late::Ignore),
        SyncMode::Rebuild => (Select::All, Refresh::Rebuild, Dates::Unused, Late::Ignore),
        SyncMode::Snapshot => (Select::NewestBatch, Refresh::Rebuild, Dates::NeededIfAnyFileHasOne, Late::Ignore),
    };
    let changed = match raw.on_change.unwrap_or_default() {
        OnChange::Reload => Changed::AddAgain,
        OnChange::Append => Changed::AddTail,
        OnChange::Ignore => Changed::Ignore,
        OnChange::Replace => Changed::Replace,
    };
    let (rebuilds, replaces) = (refresh == Refresh::Rebuild, changed == Changed::Replace);
    let copies = match raw.duplicate_files {
        Some(DuplicateFiles::Load) => Copies::Load,
        Some(DuplicateFiles::Skip) => Copies::Skip,
        None if rebuilds => Copies::Skip,
        None => Copies::LoadAndWarn,
    };
    // Only what can be taken back is cleared first.
    let has_transactions = shared.capabilities.has_transactions;
    let clears_table = has_transactions && (refresh == Refresh::Always || shared.full_refresh);
    let atomic = match refresh {
        Refresh::Always | Refresh::Rebuild => Atomic::Table,
        Refresh::Changes if clears_table => Atomic::Table,
        Refresh::Changes if replaces && has_transactions => Atomic::ReplacedFile,
        Refresh::Changes => Atomic::Chunk,
    };
    let start = raw.start_date.as_deref().map(Nanos::parse).transpose().context("start_date")?;
    let reload = raw.reload.as_ref().map(|reload| anyhow::Ok((glob(&reload.glob)?, reload.token.clone())));
    let policy = Policy {
        select,
        refresh,
        dates,
        changed,
        missing: if raw.on_missing == Some(OnMissing::Delete) { Missing::Delete } else { Missing::Keep },
        copies,
        // `_row_id` is a key that no two files share.
        late: if replaces { Late::Ignore } else { late },
        atomic,
        clears_table,
        keeps_paths: replaces || mode == SyncMode::Snapshot || rebuilds && shared.audit,
        skips_unreadable: raw.invalid_format_action == Some(InvalidFormatAction::Ignore),
        takes_differing_columns: raw.new_columns == Some(NewColumns::Add),
        start: start.map(if mode == SyncMode::FileDate { Start::DatedFrom } else { Start::ModifiedAfter }),
        reload: reload.transpose().context("reload.glob")?,
        lookback_days: raw.lookback_days,
        min_age_seconds: raw.min_age_seconds.unwrap_or(0),
        max_records: raw.max_records_per_run.and_then(|count| u64::try_from(count).ok()),
        shard: shared.shard,
    };
    check_together(&policy, raw)?;
    Ok(policy)
}

fn check_together(policy: &Policy, raw: &RawEntry) -> Result<()> {
    let mode = raw.sync.unwrap_or_default();
    let follows_each_file = policy.refresh == Refresh::Changes && policy.select == Select::All;
    let refused = [
        ("max_records_per_run", policy.max_records.is_some() && policy.refresh != Refresh::Changes),
        ("lookback_days", raw.lookback_days.is_some() && policy.rebuilds()),
        ("on_change", raw.on_change.is_some() && policy.rebuilds()),
        ("on_change: replace", policy.replaces_files() && !follows_each_file),
        ("shard", policy.shard.is_some() && (policy.rebuilds() || policy.select != Select::All)),
    ];
    for (key, clashes) in refused {
        ensure!(!clashes, "{key} cannot be used with sync: {mode}");
    }
    ensure!(
        policy.shard.is_none() || !policy.clears_table,
        "shard cannot be used with sync: full or --full-refresh under --load, since each shard would empty the table"
    );
    ensure!(mode != SyncMode::FileDate || raw.file_date_format.is_some(), "sync: file_date needs file_date_format");
    let has_keys = raw.key_properties.as_ref().is_some_and(|keys| !keys.is_empty());
    ensure!(!policy.replaces_files() || !has_keys, "{REPLACE_TAKES_NO_KEYS}");
    if policy.missing == Missing::Delete {
        ensure!(policy.replaces_files(), "on_missing: delete needs on_change: replace");
        ensure!(
            policy.copies != Copies::Skip,
            "on_missing: delete cannot be used with duplicate_files: skip, since a copy may outlive its original"
        );
    }
    ensure!(
        raw.index_path.is_none() || policy.rebuilds() && has_keys,
        "index_path needs key_properties, and sync: snapshot or rebuild"
    );
    Ok(())
}

/// A destination that removes rows itself needs no index to find them by.
pub(super) fn index_location(raw: &RawEntry, shared: Shared) -> Result<Option<Location>> {
    let Some(path) = &raw.index_path else { return Ok(None) };
    let location = location::parse(path, &raw.storage.clone().unwrap_or_default())?;
    ensure!(location.is_writable(), "it must name a folder or a bucket");
    Ok(Some(location).filter(|_| shared.capabilities.marks_removed_rows))
}

pub(super) fn expectations(raw: &RawEntry) -> Expectations {
    let expect = raw.expect.clone().unwrap_or_default();
    Expectations {
        columns: expect.columns.unwrap_or_default(),
        min_rows: expect.min_rows,
        max_rescued_share: expect.max_rescued_share,
        has_trailer: expect.trailer.is_some(),
        max_deleted_share: expect.max_deleted_share,
        fresh_hours: expect.fresh_hours,
    }
}
