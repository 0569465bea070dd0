//! What `drop_columns`, `hash_columns` and `explode` mean for a table's columns and its key.

use anyhow::{Context, Result};

use super::sample::Sample;
use super::{Column, SavedSchema, SchemaOptions};
use crate::base::error::usage;
use crate::format::FormatName;
use crate::format::transform::{Action, ColumnPath, POSITION};
use crate::value::header::NameSet;

const ALL: [Action; 3] = [Action::Drop, Action::Hash, Action::Explode];

fn as_saved(action: Action, path: &ColumnPath) -> String {
    format!("{} {}", action.key(), path.text)
}

/// The names that the table's files have had, now or before. It fails for one that they have not.
pub fn check_names(options: &SchemaOptions, saved: &SavedSchema, samples: &[&Sample]) -> Result<Vec<String>> {
    let Some(transform) = &options.read.transform else { return Ok(Vec::new()) };
    let found = samples.iter().fold(0, |set, sample| set | sample.found);
    let is_loaded = |path: &ColumnPath| saved.headers().iter().any(|header| (transform.is_named)(header, &path.text));
    let mut known = Vec::new();
    for (bit, action, path) in transform.of(&ALL) {
        if found & bit != 0 || saved.transformed.contains(&as_saved(action, path)) || is_loaded(path) {
            known.push(as_saved(action, path));
        } else if samples.iter().any(|sample| sample.rows > 0) {
            return Err(usage!("{} names \"{}\", which matches no column", action.key(), path.text));
        }
    }
    Ok(known)
}

/// The dropped and hashed columns that a loaded table has not had so.
pub fn newly_masked<'a>(options: &'a SchemaOptions, saved: &SavedSchema) -> Vec<&'a str> {
    let masks = options.read.masks().filter(|_| saved.columns.iter().any(|column| column.kind.is_some()));
    let names = masks.into_iter().flat_map(|transform| transform.of(&ALL[..2]));
    let new = names.filter(|(_, action, path)| !saved.transformed.contains(&as_saved(*action, path)));
    new.map(|(.., path)| path.text.as_str()).collect()
}

/// What counts as standing beside a sampled column. A record of JSON may lack any key, so there the whole file does.
pub fn beside(sample: &Sample, own: NameSet) -> NameSet {
    let all =
        || sample.sheets.iter().flat_map(|sheet| &sheet.columns).fold(sample.found, |set, column| set | column.beside);
    if own == 0 && sample.found == 0 {
        return 0;
    }
    if sample.format.is_some_and(FormatName::has_free_records) { all() } else { own }
}

/// Whether a new column may be a dropped or hashed one under another header. One that the config names is not.
pub fn is_suspect(options: &SchemaOptions, column: &Column) -> bool {
    let Some(transform) = options.read.masks() else { return false };
    let is_own = |name: &String| column.headers.iter().any(|header| (transform.is_named)(header, name));
    column.beside & transform.masks() != transform.masks() && !options.typing.overrides.keys().any(is_own)
}

/// The columns that a key of the parent's columns gains.
pub fn positions<'a>(options: &SchemaOptions, columns: impl Iterator<Item = &'a Column>) -> Result<Vec<String>> {
    let Some(transform) = options.read.explodes().filter(|transform| transform.has_positions_in_key) else {
        return Ok(Vec::new());
    };
    let ending = format!("__{POSITION}");
    let mut left: Vec<&Column> =
        columns.filter(|column| column.headers.iter().any(|header| header.ends_with(&ending))).collect();
    let mut positions = Vec::new();
    for (.., list) in transform.of(&[Action::Explode]) {
        let is_own = |column: &&Column| {
            let above = ColumnPath::new(column.headers[0].trim_end_matches(&ending));
            above.steps.ends_with(&list.steps) || (transform.is_named)(&above.text, &list.text)
        };
        let place =
            left.iter().position(is_own).with_context(|| format!("explode: there is no column \"{}\"", list.text))?;
        positions.push(left.remove(place).name.clone());
    }
    Ok(positions)
}
