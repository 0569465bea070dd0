//! Checks the keys that say which files load and what they replace.

use anyhow::{Context, Result, ensure};

use super::location;
use super::raw::{DuplicateFiles, RawEntry};
use crate::schema::NewColumns;
use crate::state::{Expectations, OnChange, OnMissing, Shard, SyncMode, SyncOptions};
use crate::store::Location;
use crate::table::glob;
use crate::value::Nanos;

pub(super) fn sync_options(raw: &RawEntry, shard: Option<Shard>) -> Result<SyncOptions> {
    let mode = raw.sync.unwrap_or_default();
    let reload = raw.reload.as_ref().map(|reload| anyhow::Ok((glob(&reload.glob)?, reload.token.clone())));
    let options = SyncOptions {
        mode,
        start: raw.start_date.as_deref().map(Nanos::parse).transpose().context("start_date")?,
        reload: reload.transpose().context("reload.glob")?,
        on_change: raw.on_change.unwrap_or_default(),
        on_missing: raw.on_missing.unwrap_or_default(),
        index: raw.index_path.as_deref().map(|path| index_location(path, raw)).transpose().context("index_path")?,
        takes_differing_columns: raw.new_columns == Some(NewColumns::Add),
        skip_duplicates: raw.duplicate_files.map_or(mode.mirrors(), |choice| choice == DuplicateFiles::Skip),
        warns_of_duplicates: raw.duplicate_files.is_none() && !mode.mirrors(),
        lookback_days: raw.lookback_days,
        min_age_seconds: raw.min_age_seconds.unwrap_or(0),
        max_records: raw.max_records_per_run.and_then(|count| u64::try_from(count).ok()),
        shard,
    };
    check_together(&options, raw)?;
    Ok(options)
}

fn index_location(path: &str, raw: &RawEntry) -> Result<Location> {
    let location = location::parse(path, &raw.storage.clone().unwrap_or_default())?;
    ensure!(location.is_writable(), "it must name a folder or a bucket");
    Ok(location)
}

fn check_together(options: &SyncOptions, raw: &RawEntry) -> Result<()> {
    let mode = options.mode;
    let refused = [
        ("max_records_per_run", options.max_records.is_some() && !mode.resumes()),
        ("lookback_days", raw.lookback_days.is_some() && mode.mirrors()),
        ("on_change", raw.on_change.is_some() && mode.mirrors()),
        ("on_change: replace", options.replaces_files() && matches!(mode, SyncMode::Latest | SyncMode::Full)),
        ("shard", options.shard.is_some() && (mode.mirrors() || mode == SyncMode::Latest)),
    ];
    for (key, clashes) in refused {
        ensure!(!clashes, "{key} cannot be used with sync: {mode}");
    }
    ensure!(mode != SyncMode::FileDate || raw.file_date_format.is_some(), "sync: file_date needs file_date_format");
    let has_keys = raw.key_properties.as_ref().is_some_and(|keys| !keys.is_empty());
    ensure!(!options.replaces_files() || !has_keys, "{REPLACE_TAKES_NO_KEYS}");
    if options.on_missing == OnMissing::Delete {
        ensure!(options.on_change == OnChange::Replace, "on_missing: delete needs on_change: replace");
        ensure!(
            !options.skip_duplicates,
            "on_missing: delete cannot be used with duplicate_files: skip, since a copy may outlive its original"
        );
    }
    ensure!(
        options.index.is_none() || mode.mirrors() && has_keys,
        "index_path needs key_properties, and sync: snapshot or rebuild"
    );
    Ok(())
}

pub const REPLACE_TAKES_NO_KEYS: &str = "on_change: replace makes _row_id the key, so it cannot be used with \
     key_properties. For a table with a key of its own, use sync: rebuild or snapshot";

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
