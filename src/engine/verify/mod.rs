//! Compares a table's rows with the records that its files give now. It changes nothing.
//!
//! The ledger only says which files should be in the table. Every row of both sides becomes a [`Mark`], the marks are
//! [`sorted`] in bounded memory, and [`judge`] goes through each group of like ones.

mod files;
mod judge;
mod sorted;

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;

use self::judge::{Judge, Rules};
use self::sorted::{Mark, Origin, Sorter};
use super::TableContext;
use super::identify::Planned;
use crate::base::parallel::lock;
use crate::output::Destination;
use crate::output::reader::{StoredRow, StoredTable};
use crate::plan::{Change, FileIndex, Overlap, Plan, Refresh, SkipReason, order_of_updates};
use crate::schema::TableSchema;
use crate::state::{Ledger, LoadedFile, Role, TableState};

#[derive(Default, Serialize)]
pub struct Verdict {
    pub files_checked: usize,
    pub rows_checked: u64,
    /// By their paths. The empty one stands for the rows that name no file.
    pub differing: BTreeMap<String, Difference>,
    /// By their paths, why files are not in the table as they should be.
    pub not_loaded: BTreeMap<String, String>,
    /// By the paths that they name, the rows whose files are gone or were written over.
    pub unchecked: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Difference {
    pub changed: u64,
    pub missing: u64,
    pub extra: u64,
}

impl Verdict {
    pub fn is_true(&self) -> bool {
        self.differing.is_empty() && self.not_loaded.is_empty()
    }
}

pub fn verify_table(context: TableContext, destination: &mut dyn Destination) -> Result<Verdict> {
    let (reader, mut state) = match destination.read_back(&context.table.name)? {
        Some(StoredTable { reader, state }) => (Some(reader), state),
        None => (None, TableState::default()),
    };
    let Planned { facts, plan, .. } = Planned::new(context, context.facts(), &mut state)?;
    plan.follow_files(&mut state.ledger);
    let mut verdict = Verdict { not_loaded: outstanding(context, &plan, &state.ledger), ..Verdict::default() };
    let Some(mut reader) = reader else { return Ok(verdict) };

    let is_loaded = |index: &FileIndex| {
        let file = &facts.files[*index].file;
        let is_held = state.ledger.get(file).is_some_and(|record| record.role == Role::Held && record.is_current(file));
        is_held && !verdict.not_loaded.contains_key(file.path())
    };
    let mut loaded: Vec<FileIndex> = (0..facts.files.len()).filter(is_loaded).collect();
    let is_order_fixed = order_of_updates(&facts, &mut loaded);
    let mut schema = TableSchema::new(&context.spec().schema, &state.bookmark.schema, context.listed, &[], &[], false)?;
    if schema.columns.list.is_empty() {
        return Ok(verdict);
    }
    schema.settle_keys()?;
    reader.define(&schema)?;

    let mut sorter = Sorter::default();
    files::mark_records(context, &loaded, schema, reader.as_ref(), &mut sorter)?;
    let marking = Mutex::new((sorter, Origins::new(context, &loaded, &plan, &state.ledger)));
    reader.scan(&|rows| {
        let (sorter, origins) = &mut *lock(&marking);
        rows.iter().try_for_each(|row| sorter.add(Mark::of_row(row.digest, facts.has_key, origins.of(row))))
    })?;
    let (sorter, origins) = marking.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());

    let is_whole = facts.policy.refresh != Refresh::Changes;
    let held_files = state.ledger.records().filter(|record| record.has_rows_in_table()).count();
    let files_with_rows = loaded.iter().filter_map(|&index| state.ledger.get(&facts.files[index].file));
    let has_other_rows = held_files > files_with_rows.filter(|record| record.has_rows_in_table()).count()
        || !is_whole && (state.bookmark.has_orphans != Some(false) || facts.policy.shard.is_some());
    let merges = facts.policy.overlap == Overlap::Merge;
    let mut judge = Judge::new(Rules { has_key: facts.has_key, is_order_fixed, is_whole, merges, has_other_rows });
    sorter.each_group(|group| judge.group(group))?;

    let path = |place: Option<u32>| place.map_or("", |place| &origins.paths[place as usize]).to_owned();
    (verdict.files_checked, verdict.rows_checked) = (loaded.len(), judge.rows_checked);
    verdict.differing = judge.differences().map(|(place, difference)| (path(place), difference)).collect();
    verdict.unchecked = judge.unchecked.into_iter().map(|(place, rows)| (path(place), rows)).collect();
    Ok(verdict)
}

/// What the next run would have to do, or wait for.
fn outstanding(context: TableContext, plan: &Plan, ledger: &Ledger) -> BTreeMap<String, String> {
    let is_due = |index: FileIndex| !ledger.holds(&context.table.files[index].file);
    let waiting = plan.skips.iter().enumerate().filter_map(|(index, skip)| Some((index, (*skip)?)));
    let waiting = waiting.filter(|(_, why)| why.is_for_now() || *why == SkipReason::RebuildWaits);
    let files =
        waiting.map(|(index, why)| (index, why.text())).chain(plan.loads().map(|load| (load.file, load.why.text())));
    let due = files.filter(|(index, _)| is_due(*index)).map(|(index, why)| (context.path(index), why));
    let stopped = plan.failures().map(|failure| (context.path(failure.file), failure.error.message.as_str()));
    let gone = plan.removals().filter_map(|file| Some((file.path.as_deref()?, "it is gone, and its rows are to go")));
    due.chain(stopped).chain(gone).map(|(path, why)| (path.to_owned(), why.to_owned())).collect()
}

/// Tells which file each of the table's rows says that it is from.
struct Origins<'a> {
    /// The loaded files in their order, and then any other path that a row has.
    paths: Vec<String>,
    places: HashMap<String, u32>,
    records: Vec<Option<&'a LoadedFile>>,
    /// Most rows have the path of the one before.
    last: (String, u32),
}

impl<'a> Origins<'a> {
    fn new(context: TableContext, loaded: &[FileIndex], plan: &Plan, ledger: &'a Ledger) -> Self {
        let paths: Vec<String> = loaded.iter().map(|&index| context.path(index).to_owned()).collect();
        let now: HashMap<String, u32> = paths.iter().cloned().zip(0..).collect();
        let mut places = now.clone();
        // The rows of a file that has moved still have its old path.
        for change in &plan.changes {
            if let Change::Move(moved) = change {
                places.extend(
                    moved.from.path.as_deref().map(str::to_owned).zip(now.get(context.path(moved.to)).copied()),
                );
            }
        }
        let records = loaded.iter().map(|&index| ledger.get(&context.table.files[index].file)).collect();
        Self { paths, places, records, last: Default::default() }
    }

    fn of(&mut self, row: &StoredRow) -> Origin {
        let Some(path) = row.path.filter(|path| !path.is_empty()) else { return Origin::Nameless };
        if self.last.0 != path {
            let place = *self.places.entry(path.to_owned()).or_insert_with(|| {
                self.paths.push(path.to_owned());
                self.paths.len() as u32 - 1
            });
            self.last = (path.to_owned(), place);
        }
        let place = self.last.1;
        let Some(Some(record)) = self.records.get(place as usize) else { return Origin::Gone(place) };
        // A time is rounded to the microsecond, which may carry into the next second.
        let seconds = |micros: i64| micros.div_euclid(1_000_000).clamp(0, u32::MAX.into()) as u32;
        match record.times.zip(row.modified) {
            Some(([first, last], micros)) if seconds(micros) < first || seconds(micros.saturating_sub(1)) > last => {
                Origin::Gone(place)
            }
            Some(_) => Origin::File(place),
            None => Origin::FileOrEarlier(place),
        }
    }
}
