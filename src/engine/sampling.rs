//! Chooses the files to sample, and builds a table's schema from them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::{Plan, Subject};
use crate::base::error::{describe, some_of};
use crate::base::parallel;
use crate::config::choices::Format;
use crate::schema::TableSchema;
use crate::schema::sample::{Sample, Span};
use crate::state::plan::{Reason, Verdict};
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
    pub fn empty(subject: Subject) -> Result<Self> {
        Ok(Self {
            schema: TableSchema::new(subject.spec(), &Default::default(), None, &[], false)?,
            samples: Vec::new(),
        })
    }

    pub fn faults<'a>(&'a self, subject: Subject<'a>) -> impl Iterator<Item = String> {
        let describe = move |(index, sample): &(usize, Sample)| {
            Some(format!("{}: {}", subject.table.files[*index].file.path(), describe(sample.fault.as_ref()?)))
        };
        self.samples.iter().filter_map(describe)
    }
}

pub fn sample(subject: Subject, file: &TableFile, span: Span) -> Sample {
    Sample::take(&subject.blob(file), &file.sheets, subject.spec(), span)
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
fn candidates(subject: Subject, plan: &Plan) -> Vec<usize> {
    let files = &subject.table.files;
    if plan.rebuild.is_some() || !plan.bookmark.schema.columns.is_empty() {
        return plan.order.clone();
    }
    let with = |wanted: &dyn Fn(Verdict) -> bool| {
        (0..files.len())
            .filter(|&index| wanted(plan.verdicts[index]) && files[index].file.meta.size > 0)
            .collect::<Vec<_>>()
    };
    let mut chosen = with(&|verdict| verdict.is_part_of_table() || verdict == Verdict::Skip(Reason::OtherShard));
    if chosen.is_empty() {
        chosen = with(&|_| true);
    }
    plan.planner.sort(files, &mut chosen);
    chosen
}

pub fn schema(subject: Subject, plan: &Plan, readers: usize) -> Result<Sampled> {
    let (spec, candidates) = (subject.spec(), candidates(subject, plan));
    let take =
        |&index: &usize| (index, sample(subject, &subject.table.files[index], Span::first(spec.typing.sample_span)));
    let chosen = spread(&candidates, spec.typing.sampled_files);
    let mut samples = parallel::map(&chosen, readers.min(subject.readers()), take);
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
    let is_rebuilt = plan.rebuild.is_some()
        || plan.bookmark.schema.columns.is_empty() && spec.sync.mode == crate::config::choices::SyncMode::Rebuild;
    let paths = || some_of(samples.iter().map(|(index, _)| subject.table.files[*index].file.path()), 5);
    let schema =
        TableSchema::new(spec, &plan.bookmark.schema, subject.listed, &gathered, is_rebuilt).with_context(paths)?;
    Ok(Sampled { schema, samples })
}

/// A file's format and the columns of one of its sheets.
type Shape = (String, BTreeSet<String>);

/// Before a rebuild's first record: every file must open, and have the format and columns of the rest.
/// Under `invalid_format_action: ignore`, an unreadable file is no error, and its fault is returned.
pub fn check_alike(subject: Subject, plan: &Plan) -> Result<Option<String>> {
    let (files, spec) = (&subject.table.files, subject.spec());
    let shapes = parallel::map(&plan.order, subject.readers(), |&index| {
        let mut head = sample(subject, &files[index], Span::first(1));
        // Only its rows show which keys a JSON file has.
        if head.format == Some(Format::Json) {
            head = sample(subject, &files[index], Span::first(spec.typing.sample_span));
        }
        let shape = |section: &crate::schema::sample::Section| {
            let has_names = section.columns.iter().any(|column| !column.blank);
            let columns = section
                .columns
                .iter()
                .filter(|column| column.blank != has_names)
                .map(|column| spec.naming.base(&column.header).to_lowercase());
            (head.format.unwrap_or_default().to_string(), columns.collect())
        };
        let shapes: Vec<Shape> =
            head.sections.iter().map(shape).filter(|(_, columns): &Shape| !columns.is_empty()).collect();
        head.fault.map_or(Ok(shapes), |fault| Err(fault.context(files[index].file.path().to_owned())))
    });
    // Each shape with how many files have it, and the place of the first.
    let mut kinds: BTreeMap<Shape, (usize, usize)> = BTreeMap::new();
    for (place, found) in shapes.into_iter().enumerate() {
        let found = match found {
            Err(fault) if spec.skip_unreadable => return Ok(Some(describe(&fault))),
            other => other?,
        };
        found.into_iter().for_each(|shape| kinds.entry(shape).or_insert((0, place)).0 += 1);
    }
    let mut kinds: Vec<_> = kinds.into_iter().collect();
    kinds.sort_by_key(|(_, (count, first))| (std::cmp::Reverse(*count), *first));
    let [usual, .., odd] = kinds.as_slice() else { return Ok(None) };
    let tell = |((format, columns), (_, place)): &(Shape, (usize, usize))| {
        format!("{} is {format} with {}", files[plan.order[*place]].file.path(), some_of(columns, 20))
    };
    anyhow::bail!("a rebuild needs files that are alike, but {}, while {}", tell(odd), tell(usual))
}
