//! Chooses the files to sample, and builds a table's schema from them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::{Plan, TableContext};
use crate::base::error::some_of;
use crate::base::file_error::FileError;
use crate::base::parallel;
use crate::format::FormatName;
use crate::schema::TableSchema;
use crate::schema::sample::{Sample, Span};
use crate::state::{SkipReason, SyncMode, Verdict};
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
        chosen = with(&|_| true);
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
    let shows_columns =
        |(_, sample): &(usize, Sample)| sample.sections.iter().any(|section| !section.columns.is_empty());
    for substitute in candidates.iter().rev().filter(|index| !chosen.contains(index)).take(MOST_SUBSTITUTES) {
        if samples.iter().any(shows_columns) {
            break;
        }
        samples.push(take(substitute));
    }
    crate::base::interrupt::check()?;
    let gathered: Vec<&Sample> = samples.iter().map(|(_, sample)| sample).collect();
    let is_rebuilt =
        plan.rebuild.is_some() || plan.saved_schema.columns.is_empty() && spec.sync.mode == SyncMode::Rebuild;
    let paths = || some_of(samples.iter().map(|(index, _)| context.table.files[*index].file.path()), 5);
    let schema = TableSchema::new(&spec.schema, &plan.saved_schema, context.listed, &gathered, is_rebuilt)
        .with_context(paths)?;
    Ok(Sampled { schema, samples })
}

/// A file's format and the columns of one of its sheets.
type FileKind = (String, BTreeSet<String>);

/// Before a rebuild's first record: every file must open, and have the format and columns of the rest.
/// Under `invalid_format_action: ignore`, an unreadable file does not fail the table, and its error is returned.
pub fn check_alike(context: TableContext, plan: &Plan) -> Result<Option<FileError>> {
    let (files, spec) = (&context.table.files, context.spec());
    let file_kinds = parallel::map(&plan.order, context.readers(), |&index| {
        let mut head = sample(context, &files[index], Span::first(1));
        // Only its rows show which keys a JSON file has.
        if head.format == Some(FormatName::Json) {
            head = sample(context, &files[index], Span::first(spec.schema.typing.sample_span));
        }
        let kind = |section: &crate::schema::sample::Section| {
            let has_names = section.columns.iter().any(|column| !column.blank);
            let columns = section
                .columns
                .iter()
                .filter(|column| column.blank != has_names)
                .map(|column| spec.schema.naming.base(&column.header).to_lowercase());
            (head.format.unwrap_or_default().to_string(), columns.collect())
        };
        let file_kinds: Vec<FileKind> =
            head.sections.iter().map(kind).filter(|(_, columns): &FileKind| !columns.is_empty()).collect();
        head.error.map_or(Ok(file_kinds), |error| Err(error.in_file(files[index].file.path())))
    });
    // Each kind with how many files have it, and the place of the first.
    let mut kinds: BTreeMap<FileKind, (usize, usize)> = BTreeMap::new();
    for (place, found) in file_kinds.into_iter().enumerate() {
        let found = match found {
            Err(error) if spec.skips(&error) => return Ok(Some(error)),
            other => other?,
        };
        found.into_iter().for_each(|kind| kinds.entry(kind).or_insert((0, place)).0 += 1);
    }
    let mut kinds: Vec<_> = kinds.into_iter().collect();
    kinds.sort_by_key(|(_, (count, first))| (std::cmp::Reverse(*count), *first));
    let [usual, .., odd] = kinds.as_slice() else { return Ok(None) };
    let tell = |((format, columns), (_, place)): &(FileKind, (usize, usize))| {
        format!("{} is {format} with {}", files[plan.order[*place]].file.path(), some_of(columns, 20))
    };
    anyhow::bail!("a rebuild needs files that are alike, but {}, while {}", tell(odd), tell(usual))
}
