//! What the start of each file shows, before any row of its table is sent.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::live_schema::LiveSchema;
use super::sampling::sample;
use super::unrelated_files;
use crate::base::error::some_of;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::{interrupt, parallel};
use crate::engine::TableContext;
use crate::engine::identify::Planned;
use crate::format::{FormatName, Sheets};
use crate::plan::{FileIndex, Load, Select};
use crate::schema::Naming;
use crate::schema::sample::{Sample, SampledSheet, Span};
use crate::state::TableState;
use crate::table::TableFile;

/// Samples are taken this many at a time, so that memory does not follow the number of files.
const FILES_AT_A_TIME: usize = 512;

/// A file's format, and the columns of one of its sheets.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FileKind {
    format: String,
    columns: BTreeSet<String>,
    lacks_header: bool,
}

/// The files of one kind.
struct Group {
    count: usize,
    /// The first of them, and its place among the files that load.
    first: FileIndex,
    place: usize,
}

/// Takes out of the plan the files that lack an expected column, or that would replace rows with
/// something that is no table. It fails if the files of a rebuild are not alike.
pub fn check(context: TableContext, planned: &mut Planned, state: &TableState) -> Result<()> {
    let (files, spec, rebuild) = (&context.table.files, context.spec(), planned.plan.rebuild());
    // A table with no rows has none to lose, and its columns may themselves be those of an error page.
    let rows_at_stake = match rebuild {
        Some(rebuild) => rebuild.rows_before,
        None if spec.policy.replaces_files() => state.ledger.places(),
        None => planned.plan.loads().filter_map(|load| load.replaces).sum(),
    };
    let mut loaded = BTreeSet::new();
    if rows_at_stake > 0 && !planned.facts.row_options_changed(state) {
        loaded = unrelated_files::known_names(context, &state.bookmark.schema);
    }
    if rebuild.is_none() && loaded.is_empty() && spec.expect.columns.is_empty() {
        return Ok(());
    }
    let may_replace = |load: &Load| rebuild.is_some() || spec.policy.replaces_files() || load.replaces.is_some();
    let loads: Vec<&Load> =
        planned.plan.loads().filter(|load| may_replace(load) || !spec.expect.columns.is_empty()).collect();
    let (mut unreadable, mut groups, mut place, mut has_rows) = (Vec::new(), BTreeMap::new(), 0, false);
    for loads in loads.chunks(FILES_AT_A_TIME) {
        let heads = parallel::map(loads, context.readers(), |load| {
            checked_head(context, &files[load.file], Some(&loaded).filter(|_| may_replace(load)))
        });
        for (index, head) in loads.iter().map(|load| load.file).zip(heads) {
            has_rows |= head.as_ref().is_ok_and(Sample::has_rows);
            match head {
                Err(error) => unreadable.push((index, error)),
                Ok(head) if rebuild.is_some() => {
                    for mut kind in kinds_of(&head, &spec.schema.naming) {
                        if spec.policy.takes_differing_columns {
                            kind.columns.clear();
                        }
                        groups.entry(kind).or_insert(Group { count: 0, first: index, place }).count += 1;
                    }
                }
                Ok(_) => {}
            }
            place += 1;
        }
        interrupt::check()?;
    }
    if unreadable.is_empty() {
        check_alike(context, groups)?;
        if let Some(load) = loads.first().filter(|_| spec.policy.refuses_no_rows && !has_rows) {
            bail!(
                "{}: this snapshot has no rows, and would empty the table. If that is meant, set \
                 expect.max_deleted_share to 1",
                context.path(load.file)
            );
        }
    }
    planned.without_unreadable(context, state, unreadable)
}

/// `loaded` are the columns of the rows that it would replace.
fn checked_head(
    context: TableContext,
    file: &TableFile,
    loaded: Option<&BTreeSet<String>>,
) -> Result<Sample, FileError> {
    let spec = context.spec();
    let naming = &spec.schema.naming;
    let first = |rows| {
        let mut head = sample(context, file, Span::first(rows));
        head.error.take().map_or(Ok(head), Err)
    };
    let mut head = first(1)?;
    let has_free_records = head.format.is_some_and(FormatName::has_free_records);
    // Only its rows show which keys a JSON or XML file has, and only reading on shows a workbook's other sheets.
    if has_free_records {
        head = first(spec.schema.typing.sample_span)?;
    }
    let is_unsure = if has_free_records {
        spec.expect.check_columns(&head, naming).is_err()
    } else {
        may_have_more_sheets(context, file, &head)
    };
    if is_unsure && !spec.expect.columns.is_empty() {
        head = first(u64::MAX)?;
    }
    // An empty JSON list is a table with no rows. A rebuild has other files to go by.
    let may_be_blank = has_free_records || spec.policy.rebuilds() && spec.policy.select == Select::All;
    let is_blank = head.headers().next().is_none();
    let fits = |loaded: &BTreeSet<String>| {
        let is_part = head.has_rows() && head.sheets.iter().any(|sheet| sheet.lacks_header);
        loaded.is_empty() || is_part || head.headers().any(|header| loaded.contains(&naming.likeness(header)))
    };
    if !(loaded.is_none_or(fits) || is_blank && may_be_blank) {
        let message = "it shares no column with the loaded table, so it is probably an error page and replaces nothing";
        return Err(FileError::new(ErrorKind::Data, message));
    }
    if !(is_blank && has_free_records) {
        spec.expect.check_columns(&head, naming)?;
    }
    Ok(head)
}

fn may_have_more_sheets(context: TableContext, file: &TableFile, head: &Sample) -> bool {
    head.format == Some(FormatName::Excel)
        && match &file.sheets {
            Sheets::First => context.spec().read.worksheet_pattern.is_some(),
            Sheets::All => true,
            Sheets::Named(names) => names.len() > 1,
        }
}

fn kinds_of(head: &Sample, naming: &Naming) -> Vec<FileKind> {
    let kind = |sheet: &SampledSheet| {
        let has_names = sheet.columns.iter().any(|column| !column.blank);
        let columns = sheet.columns.iter().filter(|column| column.blank != has_names);
        let columns = columns.map(|column| naming.likeness(&column.header)).collect();
        FileKind { format: head.format.unwrap_or_default().to_string(), columns, lacks_header: sheet.lacks_header }
    };
    head.sheets.iter().map(kind).filter(|kind| !kind.columns.is_empty()).collect()
}

fn check_alike(context: TableContext, groups: BTreeMap<FileKind, Group>) -> Result<()> {
    let mut groups: Vec<_> = groups.into_iter().collect();
    // A part with no header takes that of the others.
    let named: BTreeSet<_> = groups
        .iter()
        .filter(|(kind, _)| !kind.lacks_header)
        .map(|(kind, _)| (kind.format.clone(), kind.columns.len()))
        .collect();
    groups.retain(|(kind, _)| !kind.lacks_header || !named.contains(&(kind.format.clone(), kind.columns.len())));
    groups.sort_by_key(|(_, group)| (std::cmp::Reverse(group.count), group.place));
    let [(usual, usual_files), .., (odd, odd_files)] = groups.as_slice() else { return Ok(()) };
    let tell = |FileKind { format, columns, .. }: &FileKind, files: &Group| {
        // A first row that passes for a header may hold a masked value.
        let with = if columns.is_empty() || context.spec().read.masks().is_some() {
            String::new()
        } else {
            format!(" with {}", some_of(columns, 20))
        };
        format!("{} is {format}{with}", context.path(files.first))
    };
    let advice = if usual.format == odd.format { "; new_columns: add would take both" } else { "" };
    bail!(
        "a rebuild needs files that are alike, but {}, while {}{advice}",
        tell(odd, odd_files),
        tell(usual, usual_files)
    )
}

/// Gives the schema the header of every file that loads. It returns the files that may show more columns further in.
pub fn learn(context: TableContext, loads: &[Load], live: &mut LiveSchema) -> Result<Vec<Load>> {
    let files = &context.table.files;
    let mut unsure = Vec::new();
    for loads in loads.chunks(FILES_AT_A_TIME) {
        let heads = parallel::map(loads, context.readers(), |load| sample(context, &files[load.file], Span::first(1)));
        for (load, head) in loads.iter().zip(heads) {
            let file = &files[load.file];
            // An unnamed column counts only from its first value.
            let has_unnamed =
                head.sheets.iter().flat_map(|sheet| &sheet.columns).any(|column| column.blank && !column.has_value);
            let is_resumed = load.from_row > 0;
            let is_open = head.format.is_some_and(|format| format.has_free_records() || format == FormatName::Html)
                || has_unnamed
                || may_have_more_sheets(context, file, &head);
            if is_open || is_resumed && !live.schema.knows(&head) {
                unsure.push(*load);
            } else if head.error.is_none() && head.has_rows() && !live.schema.knows(&head) {
                let span = Span::first(context.spec().schema.typing.sample_span);
                let sample = sample(context, file, span);
                if live.check_belongs(context, &sample).is_ok() {
                    live.schema.learn(sample)?;
                }
            }
        }
        interrupt::check()?;
    }
    Ok(unsure)
}
