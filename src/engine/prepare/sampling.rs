//! Chooses the files to sample, and builds a table's schema from them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::full_sample::{self, FullSample};
use super::unrelated_files;
use crate::base::error::some_of;
use crate::base::file_error::FileError;
use crate::base::parallel;
use crate::encode::{BadValues, Extras, FileContext, Layout, Measurer, RescueOptions, RowEncoder};
use crate::engine::TableContext;
use crate::engine::identify::manifests;
use crate::engine::read::BegunFiles;
use crate::format::{ReadRequest, Reader};
use crate::input::Input;
use crate::plan::{Evidence, FileIndex, LoadReason, Plan, SkipReason, plan_by_listing};
use crate::schema::sample::{Sample, Span};
use crate::schema::{Digits, Room, SavedSchema, TableSchema};
use crate::state::{FileId, TableState};
use crate::table::TableFile;

/// How many more files are tried where none of the chosen ones shows a column.
const MOST_SUBSTITUTES: usize = 20;
const TINY_FILE: u64 = 64 << 10;

pub struct Sampled {
    pub schema: TableSchema,
    /// Each with the index of its file, or of the first of many like ones.
    pub samples: Vec<(usize, Sample)>,
    /// No row that is to load can show anything new.
    pub has_every_row: bool,
}

impl Sampled {
    /// Only the tap's own columns.
    pub fn empty(context: TableContext) -> Result<Self> {
        Ok(Self {
            schema: TableSchema::new(&context.spec().schema, &Default::default(), None, &[], &[], false)?,
            samples: Vec::new(),
            has_every_row: false,
        })
    }

    pub fn errors(&self, context: TableContext) -> Vec<FileError> {
        let error_of = |(index, sample): &(usize, Sample)| {
            Some(sample.error.clone()?.in_file(context.table.files[*index].file.path()))
        };
        self.samples.iter().filter_map(error_of).collect()
    }
}

pub fn sample(context: TableContext, file: &TableFile, span: Span) -> Sample {
    Sample::take(&context.blob(file), &file.sheets, &context.spec().schema, span)
}

/// Up to `most` of `items`, evenly spread and always with the last.
pub fn spread(items: &[usize], most: usize) -> Vec<usize> {
    match most.min(items.len()) {
        count @ 2.. => (0..count).map(|step| items[step * (items.len() - 1) / (count - 1)]).collect(),
        _ => items.last().copied().into_iter().collect(),
    }
}

/// Loaded columns keep their types, so a later run learns only from the files that it loads. A first
/// run takes those of all shards, so that they agree.
fn candidates(context: TableContext, plan: &Plan, saved: &SavedSchema) -> Vec<FileIndex> {
    if plan.rebuild().is_some() || !saved.columns.is_empty() {
        return plan.loads().filter(|load| load.why != LoadReason::FollowsLateFile).map(|load| load.file).collect();
    }
    let files = &context.table.files;
    let with = |is_wanted: fn(SkipReason) -> bool| -> Vec<FileIndex> {
        (0..files.len())
            .filter(|&index| plan.skips[index].is_none_or(is_wanted) && files[index].file.meta.size > 0)
            .collect()
    };
    let mut chosen =
        with(|why| why.keeps_it_in_table() && why != SkipReason::Superseded || why == SkipReason::OtherShard);
    if chosen.is_empty() {
        chosen = with(|why| !matches!(why, SkipReason::Unreadable | SkipReason::Manifest));
    }
    context.facts().sort(&mut chosen);
    chosen
}

impl Sampled {
    /// Notes how many digits the sampled values have, which batch files of columns must make room for.
    pub fn measure_digits(&mut self, context: TableContext) {
        let spec = context.spec();
        let layout = Layout::new(&self.schema, RescueOptions { bad_values: BadValues::Rescue, rejects: true }, "");
        let measure = |(index, _): &(usize, Sample)| {
            let (file, mut measurer) = (&context.table.files[*index], Measurer::new(&layout));
            let shared = FileContext::new(context.blob(file), file, FileId::default());
            let request = ReadRequest::first_rows(file.sheets.clone());
            let input = Input::new(context.blob(file), spec.read.limits);
            // An error is left for the load to report.
            let mut reader = Some(input)
                .filter(|_| !measurer.fields.is_empty())
                .and_then(|input| Reader::open(input, &spec.read, &request).ok());
            while let Some(chunk) = reader.as_mut().and_then(|reader| reader.next().ok()?) {
                let halt = RowEncoder::encode(&layout, &shared, &chunk, Extras::default(), &mut measurer).halt;
                if halt.is_some() || chunk.first_row + chunk.rows() >= spec.schema.typing.sample_span {
                    break;
                }
            }
            measurer.fields
        };
        let mut needed: BTreeMap<usize, Digits> = BTreeMap::new();
        for (field, digits) in parallel::map(&self.samples, context.readers(), measure).into_iter().flatten() {
            let most = needed.entry(layout.fields[field].column).or_default();
            *most = most.max(digits);
        }
        for (column, digits) in needed {
            let own = &self.schema.columns.list[column];
            if own.digits.is_none_or(|room| !room.storage(own.kind).holds(digits)) {
                self.schema.make_room(column, Room::Digits(digits));
            }
        }
    }
}

/// As if nothing had loaded.
pub fn schema_afresh(context: TableContext, readers: usize) -> Result<Sampled> {
    let evidence = Evidence { manifests: manifests::find(context, &mut TableState::default())?, ..Evidence::default() };
    schema(context, &plan_by_listing(&context.facts(), &evidence), &SavedSchema::default(), readers, None)
}

/// The first rows of a few files, as the sampling keys say.
fn sample_by_keys(context: TableContext, candidates: &[FileIndex], readers: usize) -> Vec<(FileIndex, Sample)> {
    let typing = &context.spec().schema.typing;
    let take = |&index: &usize| (index, sample(context, &context.table.files[index], Span::first(typing.sample_span)));
    let chosen = spread(candidates, typing.sampled_files);
    let mut samples = parallel::map(&chosen, readers, take);
    let shows_columns = |(_, sample): &(usize, Sample)| sample.sheets.iter().any(|section| !section.columns.is_empty());
    for substitute in candidates.iter().rev().filter(|index| !chosen.contains(index)).take(MOST_SUBSTITUTES) {
        if samples.iter().any(shows_columns) {
            break;
        }
        samples.push(take(substitute));
    }
    samples
}

/// Tiny files take little memory, and their time is that of a server's round trips, so they get all its connections.
fn most_readers(context: TableContext, candidates: &[FileIndex]) -> usize {
    let is_tiny = |&index: &FileIndex| {
        let file = &context.table.files[index].file;
        file.meta.size <= TINY_FILE && !file.is_packed()
    };
    if candidates.iter().all(is_tiny) { context.store.capabilities().fetches } else { context.readers() }
}

/// At most `readers` files are read at once. What is read goes to `begun`, if a load is to follow.
pub fn schema(
    context: TableContext,
    plan: &Plan,
    saved: &SavedSchema,
    readers: usize,
    begun: Option<&BegunFiles>,
) -> Result<Sampled> {
    let untyped = plan.finds_types_anew.then(|| saved.without_types());
    let saved = untyped.as_ref().unwrap_or(saved);
    let (spec, candidates) = (context.spec(), candidates(context, plan, saved));
    let readers = readers.min(most_readers(context, &candidates));
    let FullSample { mut samples, has_every_row } = match spec.schema.typing.sample_bytes {
        Some(budget) => full_sample::take(context, &candidates, budget, readers, begun)?,
        None => FullSample { samples: sample_by_keys(context, &candidates, readers), has_every_row: false },
    };
    crate::base::interrupt::check()?;
    unrelated_files::set_aside(context, saved, &mut samples);
    let gathered: Vec<&Sample> = samples.iter().map(|(_, sample)| sample).collect();
    let files = &context.table.files;
    // A table that has lost its last file keeps its columns.
    let is_rebuilt =
        plan.rebuild().is_some() && !files.is_empty() || saved.columns.is_empty() && spec.policy.rebuilds();
    let paths = || some_of(samples.iter().map(|(index, _)| context.table.files[*index].file.path()), 5);
    let schema =
        TableSchema::new(&spec.schema, saved, context.listed, &gathered, files, is_rebuilt).with_context(paths)?;
    Ok(Sampled { schema, samples, has_every_row })
}
