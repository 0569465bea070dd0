//! Turns the presets that say which files load, such as `sync` and `on_change`, into one [`Policy`].

use anyhow::{Context, Result, ensure};

use super::identity::{Identity, follows_each_file};
use super::raw::{
    DuplicateFiles, InvalidFormatAction, LateFiles, OnChange, OnMissing, OnOverlap, RawEntry, SyncMode, WhichVersions,
};
use super::{Shared, location};
use crate::plan::{
    Atomic, Changed, Copies, Dates, Expectations, Late, Missing, Overlap, Policy, Refresh, Select, Start, TakesBack,
    Versions,
};
use crate::schema::NewColumns;
use crate::store::Location;
use crate::table::glob;
use crate::value::Nanos;

pub(super) fn policy(raw: &RawEntry, shared: Shared, identity: Identity) -> Result<Policy> {
    let mode = raw.sync.unwrap_or_default();
    let dates_if_set = if raw.file_date_format.is_some() { Dates::Needed } else { Dates::Unused };
    let late_if_wanted = if raw.late_files == Some(LateFiles::Load) { Late::Ignore } else { Late::ReloadNewer };
    let (select, refresh, dates, late) = match mode {
        SyncMode::Incremental => (Select::All, Refresh::Changes, Dates::Unused, late_if_wanted),
        SyncMode::FileDate => (Select::All, Refresh::Changes, Dates::Needed, Late::ReloadNewer),
        SyncMode::Latest => (Select::NewestFile, Refresh::Changes, dates_if_set, Late::Ignore),
        SyncMode::Full => (Select::All, Refresh::Always, Dates::Unused, Late::Ignore),
        SyncMode::Rebuild => (Select::All, Refresh::Rebuild, Dates::Unused, Late::Ignore),
        SyncMode::Snapshot => (Select::NewestBatch, Refresh::Rebuild, Dates::NeededIfAnyFileHasOne, Late::Ignore),
    };
    let rebuilds = refresh == Refresh::Rebuild;
    // Only what can be taken back is cleared first.
    let has_transactions = shared.capabilities.has_transactions;
    let clears_table = has_transactions && (refresh == Refresh::Always || shared.full_refresh);
    let atomic = match refresh {
        Refresh::Always | Refresh::Rebuild => Atomic::Table,
        Refresh::Changes if clears_table => Atomic::Table,
        Refresh::Changes if has_transactions => Atomic::ReplacedFile,
        Refresh::Changes => Atomic::Chunk,
    };
    let usual_missing = if mode == SyncMode::Rebuild { OnMissing::Delete } else { OnMissing::Keep };
    let deletes = raw.on_missing.unwrap_or(usual_missing) == OnMissing::Delete;
    let names_every_file = raw.on_change == Some(OnChange::Replace) || deletes && !rebuilds;
    let expect = raw.expect.clone().unwrap_or_default();
    let may_be_emptied = expect.max_deleted_share == Some(1.0) || raw.conventions.takes_empty_snapshots;
    let start = raw.start_date.as_deref().map(Nanos::parse).transpose().context("start_date")?;
    let reload = raw.reload.as_ref().map(|reload| anyhow::Ok((glob(&reload.glob)?, reload.token.clone())));
    let policy = Policy {
        select,
        refresh,
        dates,
        missing: if deletes { Missing::Delete } else { Missing::Keep },
        takes_back: identity.takes_back,
        can_start_merging: shared.capabilities.merges_rows,
        late,
        atomic,
        clears_table,
        can_retype: has_transactions
            && shared.shard.is_none()
            && raw.history != Some(true)
            && raw.max_records_per_run.is_none_or(|count| count < 0),
        keeps_history: raw.history == Some(true),
        keeps_paths: names_every_file || mode == SyncMode::Snapshot || rebuilds && shared.audit,
        skips_unreadable: raw.invalid_format_action == Some(InvalidFormatAction::Ignore),
        takes_differing_columns: raw.new_columns == Some(NewColumns::Add),
        refuses_no_rows: mode == SyncMode::Snapshot && !may_be_emptied,
        start: start.map(if mode == SyncMode::FileDate { Start::DatedFrom } else { Start::ModifiedAfter }),
        reload: reload.transpose().context("reload.glob")?,
        lookback_days: raw.lookback_days,
        min_age_seconds: raw.min_age_seconds.unwrap_or(0),
        max_records: raw.max_records_per_run.and_then(|count| u64::try_from(count).ok()),
        shard: shared.shard,
        ..following(raw, rebuilds, identity.has_key)
    };
    check_together(&policy, raw, identity.has_key)?;
    ensure!(!policy.keeps_history || has_transactions && identity.has_key, "history needs key_properties and --load");
    ensure!(!policy.keeps_history || policy.shard.is_none(), "history cannot be used with shard");
    Ok(policy)
}

/// What `detect` comes to. A table with a key, or one that merges, loses nothing by loading a file again.
fn following(raw: &RawEntry, rebuilds: bool, has_key: bool) -> Policy {
    let follows = follows_each_file(raw);
    let has_rows_of_files = follows && !has_key && raw.overlap != Some(OnOverlap::Merge);
    let changed = match raw.on_change.unwrap_or_default() {
        OnChange::Detect if has_rows_of_files => Changed::Detect,
        OnChange::Detect | OnChange::Reload => Changed::AddAgain,
        OnChange::Append => Changed::AddTail,
        OnChange::Ignore => Changed::Ignore,
        OnChange::Replace => Changed::Replace,
    };
    let copies = match raw.duplicate_files.unwrap_or_default() {
        DuplicateFiles::Detect if follows || rebuilds => Copies::Detect,
        DuplicateFiles::Detect | DuplicateFiles::Load => Copies::Load,
        DuplicateFiles::Skip => Copies::Skip,
    };
    let versions = match raw.versions.unwrap_or_default() {
        WhichVersions::Detect if follows && !has_key || rebuilds => Versions::Detect,
        WhichVersions::Detect | WhichVersions::All => Versions::All,
        WhichVersions::Newest => Versions::Newest,
    };
    let overlap = match raw.overlap.unwrap_or_default() {
        OnOverlap::Detect if has_rows_of_files => Overlap::KeepAndWarn,
        OnOverlap::Detect | OnOverlap::Keep => Overlap::Keep,
        OnOverlap::Merge => Overlap::Merge,
    };
    Policy { changed, copies, versions, overlap, ..Policy::default() }
}

fn check_together(policy: &Policy, raw: &RawEntry, has_key: bool) -> Result<()> {
    let (mode, follows, merges) =
        (raw.sync.unwrap_or_default(), follows_each_file(raw), policy.overlap == Overlap::Merge);
    let refused = [
        ("max_records_per_run", policy.max_records.is_some() && policy.refresh != Refresh::Changes),
        ("lookback_days", raw.lookback_days.is_some() && policy.rebuilds()),
        ("on_change", raw.on_change.is_some_and(|chosen| chosen != OnChange::Detect) && policy.rebuilds()),
        ("on_change: replace", policy.replaces_files() && !follows),
        ("on_missing: delete", policy.missing == Missing::Delete && !follows && mode != SyncMode::Rebuild),
        ("overlap: merge", merges && !follows),
        ("archive_to", raw.archive_to.is_some() && !follows),
        ("shard", policy.shard.is_some() && (policy.rebuilds() || policy.select != Select::All)),
    ];
    for (key, clashes) in refused {
        ensure!(!clashes, "{key} cannot be used with sync: {mode}");
    }
    ensure!(
        raw.archive_to.is_none() || policy.missing == Missing::Keep,
        "archive_to cannot be used with on_missing: delete, which needs the files to stay"
    );
    let refused_by_merge = [
        ("key_properties", has_key),
        ("on_change: replace", policy.replaces_files()),
        ("on_missing: delete", policy.missing == Missing::Delete),
        ("shard under --load", policy.shard.is_some() && policy.can_start_merging),
    ];
    for (key, clashes) in refused_by_merge {
        ensure!(!merges || !clashes, "overlap: merge cannot be used with {key}");
    }
    ensure!(
        policy.shard.is_none() || !policy.clears_table,
        "shard cannot be used with sync: full or --full-refresh under --load, since each shard would empty the table"
    );
    ensure!(mode != SyncMode::FileDate || raw.file_date_format.is_some(), "sync: file_date needs file_date_format");
    if policy.missing == Missing::Delete && follows {
        ensure!(
            policy.takes_back != TakesBack::No && matches!(policy.changed, Changed::Detect | Changed::Replace),
            "on_missing: delete needs on_change: replace; or on_change: detect, with lineage and no key_properties"
        );
    }
    ensure!(
        raw.index_path.is_none() || policy.rebuilds() && has_key,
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
