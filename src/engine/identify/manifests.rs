//! Finds the manifests and read-mes among a table's files: those that are named so, and share no column with it.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashSet;

use crate::base::rules::Rule;
use crate::base::{interrupt, parallel};
use crate::engine::TableContext;
use crate::engine::sampling::spread;
use crate::plan::FileIndex;
use crate::schema::sample::{Sample, Span};
use crate::state::{Stamp, TableState, decode_stamps, encode_stamps};
use crate::table::{Aside, named_aside};

/// This many rows of this many other files show the columns of a table that has not loaded.
const ROWS: u64 = 100;
const OTHER_FILES: usize = 5;

/// State remembers them, so that each is opened once.
pub fn find(context: TableContext, state: &mut TableState) -> Result<Vec<FileIndex>> {
    let files = &context.table.files;
    if !context.spec().read.follows(Rule::Manifests) {
        return Ok(Vec::new());
    }
    let kinds: Vec<Option<Aside>> = files.iter().map(|file| named_aside(file.file.name())).collect();
    // In a table of shipping manifests, those are the data.
    let of_data = kinds.iter().min().copied().flatten();
    let has_columns = !state.bookmark.schema.columns.is_empty();
    let is_suspect = |index: &FileIndex| {
        kinds[*index].is_some()
            && (kinds[*index] > of_data || has_columns)
            && state.ledger.get(&files[*index].file).is_none()
    };
    let known: HashSet<Stamp> = match &state.bookmark.manifests[..] {
        "" => HashSet::default(),
        text => decode_stamps(text)?.into_iter().collect(),
    };
    let stamp = |index: &FileIndex| Stamp::of(&files[*index].file);
    let (mut found, unknown): (Vec<FileIndex>, Vec<FileIndex>) =
        (0..files.len()).filter(is_suspect).partition(|index| known.contains(&stamp(index)));
    if !unknown.is_empty() {
        let data: Vec<FileIndex> = (0..files.len()).filter(|&index| kinds[index] == of_data).collect();
        let columns = columns_of_table(context, state, &data);
        let verdicts = parallel::map(&unknown, context.readers(), |&index| {
            is_unrelated(context, &head(context, index), &columns, kinds[index] > of_data)
        });
        interrupt::check()?;
        found.extend(
            unknown.into_iter().zip(verdicts).filter(|(_, is_unrelated)| *is_unrelated).map(|(index, _)| index),
        );
    }
    let mut stamps: Vec<Stamp> = found.iter().map(stamp).collect();
    stamps.sort_unstable();
    state.bookmark.manifests = if stamps.is_empty() { String::new() } else { encode_stamps(&stamps) };
    Ok(found)
}

/// It is read by itself, since it need not have the table's record path.
fn head(context: TableContext, index: FileIndex) -> Sample {
    let (file, spec) = (&context.table.files[index], context.source.entry.spec_for(&context.table.name));
    Sample::take(&context.blob(file), &file.sheets, &spec.schema, Span::first(ROWS))
}

fn columns_of_table(context: TableContext, state: &TableState, data: &[FileIndex]) -> BTreeSet<String> {
    let naming = &context.spec().schema.naming;
    let mut headers: Vec<String> = state.bookmark.schema.headers().into_iter().collect();
    if headers.is_empty() {
        let samples = parallel::map(&spread(data, OTHER_FILES), context.readers(), |&index| head(context, index));
        headers.extend(samples.iter().flat_map(Sample::headers).map(str::to_owned));
    }
    headers.iter().map(|header| naming.likeness(header)).collect()
}

/// A read-me need not be a table at all. `stands_out` says that the table's other files are not named so.
fn is_unrelated(context: TableContext, sample: &Sample, columns: &BTreeSet<String>, stands_out: bool) -> bool {
    if let Some(error) = &sample.error {
        return stands_out && error.kind.is_in_file();
    }
    let is_part = sample.sheets.iter().any(|sheet| sheet.lacks_header && sheet.real_columns().count() == columns.len());
    let named = sample.sheets.iter().flat_map(|sheet| sheet.real_columns()).filter(|column| !column.blank);
    let mut names = named.map(|column| context.spec().schema.naming.likeness(&column.header));
    !is_part && !names.any(|name| columns.contains(&name))
}
