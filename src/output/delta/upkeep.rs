//! Keeps a table quick to read and its folder small. None of this changes a row, so a failure is only a warning.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use chrono_tz::Tz;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::schema::{DataType, StructField, StructType};

use super::by_path::Fates;
use super::convert::Target;
use super::packing;
use super::settle::{Settled, rewrite};
use super::state::Stored;
use super::table::Table;
use super::transaction::Claim;
use crate::base::error::describe;
use crate::base::paths::last_segment;
use crate::base::{interrupt, log};
use crate::store::FileMeta;
use crate::store::delta::{LOG, Version};

const DAY: Duration = Duration::from_secs(86_400);
/// The table's own properties may ask for longer.
const DATA_RETENTION: Duration = DAY.saturating_mul(7);
const LOG_RETENTION: Duration = DAY.saturating_mul(30);
/// Once there are so many files below this size, they are joined.
const MANY_FILES: usize = 16;
const SMALL_FILE: u64 = 1 << 20;
const COMMITS_BETWEEN_CHECKPOINTS: usize = 10;
/// A run that has just read the log may still want the state that it names.
const STATES_KEPT: usize = 20;

/// A run that has committed nothing only removes what has expired.
pub fn tidy(table: &mut Table, has_committed: bool) {
    let mut steps = || {
        if has_committed {
            compact(table)?;
            checkpoint_if_due(table)?;
        }
        let Some(version) = &table.version else { return Ok(()) };
        remove_old_data(version).and_then(|()| remove_old_log(version))
    };
    if let Err(error) = steps()
        && !interrupt::requested()
    {
        log::warn(format!("{} is whole, but could not be tidied: {}", table.folder.shown(), describe(&error)));
    }
}

fn compact(table: &mut Table) -> Result<()> {
    let mut small = table.parts();
    small.retain(|part| part.file.size < SMALL_FILE);
    if small.len() < MANY_FILES {
        return Ok(());
    }
    // The log lists the newest first.
    small.reverse();
    let schema = Arc::clone(&small[0].schema);
    let rewritten = rewrite(table, &small, &Fates::default(), &Target::new(&schema, Tz::UTC)?)?;
    if rewritten.len() * 2 > small.len() {
        packing::discard(&table.folder, &rewritten);
        return Ok(());
    }
    let removed = small.into_iter().map(|part| part.file.path).collect();
    let settled = Settled { schema, kept: Vec::new(), rewritten, removed };
    table.try_commit(&settled, Claim { is_compaction: true, ..Claim::default() }).map(drop)
}

pub fn checkpoint_if_due(table: &mut Table) -> Result<()> {
    let Some(Version { snapshot, engine, .. }) = &table.version else { return Ok(()) };
    let since = snapshot.version() - snapshot.log_segment().checkpoint_version.unwrap_or(0);
    if since >= COMMITS_BETWEEN_CHECKPOINTS as u64 {
        snapshot.checkpoint(&**engine, None).map_err(|error| table.folder.explain(error))?;
    }
    Ok(())
}

/// In seconds since 1970.
fn horizon(least: Duration, asked_for: Option<Duration>) -> i64 {
    let retention = least.max(asked_for.unwrap_or_default());
    chrono::Utc::now().timestamp().saturating_sub_unsigned(retention.as_secs())
}

/// Only the tap's own files go: those that a killed run left, and those that no version of the last days has.
fn remove_old_data(version: &Version) -> Result<()> {
    let horizon = horizon(DATA_RETENTION, version.snapshot.table_properties().deleted_file_retention_duration);
    let is_old = |(name, file): &(String, FileMeta)| packing::is_ours(name) && file.modified.seconds() < horizon;
    let mut unused: foldhash::HashSet<String> =
        version.folder.listed("").into_iter().filter(is_old).map(|(name, _)| name).collect();
    for file in &version.files {
        unused.remove(&file.name());
    }
    if unused.is_empty() {
        return Ok(());
    }
    for path in removed_since(version, horizon)? {
        unused.remove(last_segment(&path));
    }
    unused.iter().try_for_each(|name| version.folder.remove(name))
}

fn removed_since(version: &Version, seconds: i64) -> Result<Vec<String>> {
    let members =
        [StructField::nullable("path", DataType::STRING), StructField::nullable("deletionTimestamp", DataType::LONG)];
    let schema = StructType::try_new([StructField::nullable("remove", StructType::try_new(members)?)])?;
    let mut paths = Vec::new();
    for found in version.snapshot.log_segment().read_actions(&*version.engine, Arc::new(schema))? {
        let batch = RecordBatch::from(*ArrowEngineData::try_from_engine_data(found?.actions)?);
        let removals = batch.column(0).as_struct_opt().context("the log has odd removals")?;
        let removals = removals.column(0).as_string::<i32>().iter().zip(removals.column(1).as_primitive::<Int64Type>());
        let recent = removals.filter(|(_, millis)| millis.is_none_or(|millis| millis / 1000 >= seconds));
        paths.extend(recent.filter_map(|(path, _)| path).map(str::to_owned));
    }
    Ok(paths)
}

/// All that comes before the last old checkpoint.
fn remove_old_log(version: &Version) -> Result<()> {
    const DIGITS: usize = 20;
    let properties = version.snapshot.table_properties();
    let horizon = horizon(LOG_RETENTION, properties.log_retention_duration);
    let files = version.folder.listed(&format!("{LOG}/0"));
    let is_checkpoint = |name: &str| name.get(LOG.len() + 1 + DIGITS..) == Some(".checkpoint.parquet");
    let last_old = files.iter().rfind(|(name, file)| is_checkpoint(name) && file.modified.seconds() < horizon);
    let Some((first_kept, _)) = last_old.filter(|_| properties.enable_expired_log_cleanup != Some(false)) else {
        return Ok(());
    };
    let mut expired = files.iter().take_while(|(name, _)| name.as_str() < &first_kept[..LOG.len() + 1 + DIGITS]);
    expired.try_for_each(|(name, _)| version.folder.remove(name))
}

pub fn remove_old_states(table: &Table, stored: &Stored) {
    let (prefix, Some(current)) = (table.state_prefix(), stored.number) else { return };
    let mut files = table.folder.listed(&prefix);
    files.truncate(files.len().saturating_sub(STATES_KEPT));
    for (name, _) in files {
        let number = name[prefix.len()..].split('.').next().and_then(|number| number.parse().ok()).unwrap_or(current);
        if number < current
            && stored.file.journal != Some(number)
            && stored.file.earlier.iter().all(|(own, _)| *own != number)
        {
            table.folder.remove(&name).ok();
        }
    }
}
