//! Chooses the files to sample, and builds a table's schema from them.

use anyhow::{Context, Result};

use super::{Plan, TableContext};
use crate::base::error::some_of;
use crate::base::file_error::FileError;
use crate::base::parallel;
use crate::schema::TableSchema;
use crate::schema::sample::{Sample, Span};
use crate::state::{SkipReason, Verdict};
use crate::table::TableFile;

/// How many more files are tried where none of the chosen ones shows a column.
const MOST_SUBSTITUTES: usize = 20;

pub struct Sampled {
    pub schema: TableSchema,
    /// Each sampled file's index, with its sample.
    pub samples: Vec<(usize, Sample)>,
}

impl Sampled {
    /// Only the tap's own columns.
    pub fn empty(context: TableContext) -> Result<Self> {
        Ok(Self {
            schema: TableSchema::new(&context.spec().schema, &Default::default(), None, &[], false)?,
            samples: Vec::new(),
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
fn spread(items: &[usize], most: usize) -> Vec<usize> {
    match most.min(items.len()) {
        count @ 2.. => (0..count).map(|step| items[step * (items.len() - 1) / (count - 1)]).collect(),
        _ => items.last().copied().into_iter().collect(),
    }
}

/// Loaded columns keep their types, so a later run learns only from the files that it loads. A first
/// run takes those of all shards, so that they agree.
fn candidates(context: TableContext, plan: &Plan) -> Vec<usize> {
    let files = &context.table.files;
    if plan.rebuild.is_some() || !plan.saved_schema.columns.is_empty() {
        return plan.order.clone();
    }
    let with = |wanted: &dyn Fn(Verdict) -> bool| {
        (0..files.len())
            .filter(|&index| wanted(plan.verdicts[index]) && files[index].file.meta.size > 0)
            .collect::<Vec<_>>()
    };
    let mut chosen = with(&|verdict| verdict.is_part_of_table() || verdict == Verdict::Skip(SkipReason::OtherShard));
    if chosen.is_empty() {
        chosen = with(&|verdict| verdict != Verdict::Skip(SkipReason::Unreadable));
    }
    plan.planner.sort(files, &mut chosen);
    chosen
}

pub fn schema(context: TableContext, plan: &Plan, readers: usize) -> Result<Sampled> {
    let (spec, candidates) = (context.spec(), candidates(context, plan));
    let take = |&index: &usize| {
        (index, sample(context, &context.table.files[index], Span::first(spec.schema.typing.sample_span)))
    };
    let chosen = spread(&candidates, spec.schema.typing.sampled_files);
    let mut samples = parallel::map(&chosen, readers.min(context.readers()), take);
    let shows_columns = |(_, sample): &(usize, Sample)| sample.sheets.iter().any(|section| !section.columns.is_empty());
    for substitute in candidates.iter().rev().filter(|index| !chosen.contains(index)).take(MOST_SUBSTITUTES) {
        if samples.iter().any(shows_columns) {
            break;
        }
        samples.push(take(substitute));
    }
    crate::base::interrupt::check()?;
    let gathered: Vec<&Sample> = samples.iter().map(|(_, sample)| sample).collect();
    let is_rebuilt = plan.rebuild.is_some() || plan.saved_schema.columns.is_empty() && spec.sync.mode.mirrors();
    let paths = || some_of(samples.iter().map(|(index, _)| context.table.files[*index].file.path()), 5);
    let schema = TableSchema::new(&spec.schema, &plan.saved_schema, context.listed, &gathered, is_rebuilt)
        .with_context(paths)?;
    Ok(Sampled { schema, samples })
}
