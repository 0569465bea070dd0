//! From which moment rows count in a table's history, and which snapshot is the next to go into it.
//!
//! Each snapshot is a run of its own, in which it is the newest. So the table and its history agree at every commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use xxhash_rust::xxh3::xxh3_64;

use super::TableContext;
use crate::format::{ReadRequest, fingerprint};
use crate::output::Dating;
use crate::plan::{Evidence, Facts, FileIndex, Late, Load, LoadReason, Select, SkipReason, plan_by_listing};
use crate::state::{History, Snapshot, TableState, hex};
use crate::table::TableFile;
use crate::value::Nanos;
use crate::value::temporal::iso;

/// One run of a table of snapshots.
pub struct Step {
    /// The snapshots that the history has once it is done.
    pub snapshots: Vec<Snapshot>,
    /// The moment of the one that loads, unless the history has them all.
    pub loads: Option<Nanos>,
    pub is_last: bool,
}

fn micros(moment: Nanos) -> i64 {
    moment.to_utc().and_utc().timestamp_micros()
}

fn moment_of(file: &TableFile) -> i64 {
    micros(file.date.map_or(file.file.meta.modified, Nanos::from_utc))
}

/// Neither their order nor a copy counts.
fn hash_of_all(hashes: BTreeSet<u64>) -> String {
    hex(xxh3_64(&hashes.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<u8>>()))
}

fn content_of(context: TableContext, files: &[FileIndex]) -> Result<String> {
    let hash = |index: &FileIndex| {
        let file = &context.table.files[*index];
        let request = ReadRequest::for_hash(file.sheets.clone(), Arc::default());
        let found = fingerprint(&context.blob(file), u64::MAX, &context.spec().read, &request);
        Ok(found.with_context(|| file.file.path().to_owned())?.content.hash)
    };
    Ok(hash_of_all(files.iter().map(hash).collect::<Result<_>>()?))
}

/// `None` unless the table keeps a history of snapshots. With `reloads`, those that `--reload` names count as changed.
pub fn next_step(context: TableContext, history: &History, reloads: bool) -> Result<Option<Step>> {
    let facts = context.facts();
    if !facts.policy.keeps_history || facts.policy.select != Select::NewestBatch {
        return Ok(None);
    }
    let manifests = super::identify::manifests::find(context, &mut TableState::default())?;
    let skips = plan_by_listing(&facts, &Evidence { manifests, ..Evidence::default() }).skips;
    let mut listed: BTreeMap<Nanos, Vec<FileIndex>> = BTreeMap::new();
    for (index, skip) in skips.iter().enumerate() {
        if skip.is_none_or(|why| why.is_for_now() || matches!(why, SkipReason::NotLatest | SkipReason::Empty)) {
            listed.entry(facts.moment(&facts.files[index])).or_default().push(index);
        }
    }
    let mut snapshots = history.snapshots.clone();
    for (&moment, files) in &listed {
        let stamps = hash_of_all(files.iter().map(|&index| facts.files[index].file.stamp()).collect());
        let is_reloaded =
            |index: &FileIndex| reloads && facts.reload.iter().any(|glob| glob.is_match(context.path(*index)));
        let place = snapshots.partition_point(|known| known.moment < micros(moment));
        let known =
            snapshots.get_mut(place).filter(|known| known.moment == micros(moment) && !files.iter().any(is_reloaded));
        if known.as_ref().is_some_and(|known| known.stamps == stamps) {
            continue;
        }
        let own = Snapshot { moment: micros(moment), stamps, content: content_of(context, files)? };
        if let Some(touched) = known.filter(|known| known.content == own.content) {
            *touched = own;
            continue;
        }
        let is_listed: BTreeSet<i64> = listed.keys().copied().map(micros).collect();
        if let Some(gone) = snapshots[place..].iter().find(|later| !is_listed.contains(&later.moment)) {
            bail!(
                "{}: this snapshot is late or corrected, so the history must be redone from its date, but the snapshot of {} \
                 is gone. Put the later files back, or leave this one out with exclude",
                context.path(files[0]),
                iso(chrono::DateTime::from_timestamp_micros(gone.moment).unwrap_or_default().naive_utc())
            );
        }
        snapshots.truncate(place);
        snapshots.push(own);
        return Ok(Some(Step { snapshots, loads: Some(moment), is_last: listed.keys().next_back() == Some(&moment) }));
    }
    Ok(Some(Step { snapshots, loads: None, is_last: true }))
}

/// For rows that replace all of the table's.
pub fn dating_of_all<'a>(facts: &Facts, history: &mut History, loads: impl Iterator<Item = &'a Load>) -> Dating {
    let newest = loads.map(|load| moment_of(&facts.files[load.file])).max().unwrap_or(micros(facts.now));
    // Only snapshots are done again from an earlier date.
    let from =
        if facts.policy.select == Select::NewestBatch { newest } else { newest.max(history.latest.unwrap_or(newest)) };
    let follows_latest = history.latest.replace(from).is_some_and(|latest| latest < from);
    Dating { from, covers_all: !follows_latest }
}

/// For the rows of one file, which update the table's.
pub fn dating_of_file(facts: &Facts, history: &mut History, load: &Load) -> Dating {
    let file = &facts.files[load.file];
    let from = match history.latest {
        // The newer files load again after it.
        Some(_) if file.date.is_some() && facts.policy.late == Late::ReloadNewer => moment_of(file),
        Some(latest) if matches!(load.why, LoadReason::FollowsLateFile | LoadReason::Unfinished) => {
            moment_of(file).max(latest)
        }
        // The table takes its rows, so they are the latest, whatever its time.
        Some(latest) => moment_of(file).max(latest + 1),
        None => moment_of(file),
    };
    let covers_all = history.latest.is_none();
    history.latest = history.latest.max(Some(from));
    Dating { from, covers_all }
}
