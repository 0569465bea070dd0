//! Version 1 wrote some values and headers otherwise than today's readers do. The files show whether that matters.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Result, bail};

use super::Files;
use crate::format::{ReadRequest, Reader};
use crate::input::Input;
use crate::schema::SavedColumn;
use crate::state::{Bookmark, START_AFRESH};
use crate::table::TableFile;
use crate::value::header::Header;
use crate::value::row::{Kind, Row, RowSink};
use crate::value::{Type, unguard};

const FILES_READ: usize = 8;
const ROWS_READ: u64 = 10_000;

/// It fails if the values of a key would look otherwise than they do in the target.
pub fn check(bookmark: &mut Bookmark, files: &Files) -> Result<Vec<String>> {
    if bookmark.unmigrated.columns.is_empty() || files.files.is_empty() {
        return Ok(Vec::new());
    }
    let naming = &files.options.naming;
    let seen = Seen::in_newest_of(files)?;
    let mut looks_otherwise = paths_that_look_otherwise(files);
    let mut warnings = Vec::new();
    let old_columns = std::mem::take(&mut bookmark.unmigrated.columns);
    for column in bookmark.schema.columns.iter_mut().filter(|column| old_columns.contains(&column.name)) {
        follow_joined_header(column, &seen, files);
        if column.kind == Some(Type::String) && column.headers().any(|header| seen.with_other_look.contains(header)) {
            looks_otherwise.push((column.name.clone(), column.headers().cloned().collect()));
        }
        if column.kind == Some(Type::Array) {
            warnings.push(format!(
                "column {0} no longer has \"items\" in its schema. If target-postgres made it jsonb[], run: \
                 ALTER TABLE … ALTER {0} TYPE jsonb USING to_jsonb({0})",
                column.name
            ));
        }
    }
    for (name, headers) in looks_otherwise {
        let is_meant =
            |key: &String| *key == name || headers.iter().any(|own| naming.likeness(own) == naming.likeness(key));
        let what = "has values such as =\"01\", a padded number or a%20b, which are now read as 01, with their zeros, and as a b";
        if files.keys.iter().any(is_meant) {
            bail!(
                "the key {name} {what}. They would no longer match the rows that state version 1 loaded, so the table \
                 must be loaded afresh. {START_AFRESH}"
            );
        }
        warnings.push(format!("column {name} {what}; the rows that state version 1 loaded keep their old look"));
    }
    Ok(warnings)
}

/// The `path_columns` with a value that version 1 did not decode. They have no headers.
fn paths_that_look_otherwise(files: &Files) -> Vec<(String, Vec<String>)> {
    let Some(columns) = &files.options.path_columns else { return Vec::new() };
    let mut found = Vec::new();
    for name in columns.names().filter(|name| !files.options.typing.overrides.contains_key(*name)) {
        let mut paths = files.files.iter().map(|file| file.file.path());
        if paths.any(|path| columns.raw_value(path, name) != columns.value(path, name)) {
            found.push((name.to_owned(), Vec::new()));
        }
    }
    found
}

/// In a header of two rows, version 1 had a merged cell's text twice. The column goes on under the text alone.
fn follow_joined_header(column: &mut SavedColumn, seen: &Seen, files: &Files) {
    let Some(header) = column.headers().next().filter(|header| !seen.headers.contains(*header)) else { return };
    let mut halves = header.match_indices(' ').map(|(at, _)| (&header[..at], &header[at + 1..]));
    if let Some((once, _)) = halves.find(|(first, second)| first == second && seen.headers.contains(*first)) {
        let once = once.to_owned();
        column.base = Some(files.options.naming.base(&once));
        column.headers = Some(vec![once]);
    }
}

#[derive(Default)]
struct Seen {
    headers: BTreeSet<String>,
    /// The headers of the columns with a value that version 1 wrote otherwise.
    with_other_look: BTreeSet<String>,
}

impl Seen {
    fn in_newest_of(files: &Files) -> Result<Self> {
        let mut newest: Vec<&TableFile> = files.files.iter().filter(|file| file.file.meta.size > 0).collect();
        newest.sort_by(|a, b| b.age().cmp(&a.age()));
        let mut seen = Self::default();
        for file in newest.into_iter().take(FILES_READ) {
            // A damaged file is reported when it loads.
            if let Err(error) = seen.read(file, files).map_err(crate::base::file_error::FileError::from)
                && !error.kind.is_in_file()
            {
                bail!(error.in_file(file.file.path()));
            }
        }
        Ok(seen)
    }

    fn read(&mut self, file: &TableFile, files: &Files) -> Result<()> {
        let options = &files.options.read;
        let input = Input::new((files.open)(file), options.limits);
        let mut reader = Reader::open(input, options, &ReadRequest::sample(file.sheets.clone()))?;
        while let Some(chunk) = reader.next()?.filter(|chunk| chunk.first_row < ROWS_READ) {
            chunk.read(self)?;
        }
        if options.keeps_guards {
            self.with_other_look.clear();
        }
        Ok(())
    }
}

impl RowSink for Seen {
    fn header(&mut self, header: &Header) {
        self.headers.extend(header.fields().map(|field| field.name.to_owned()));
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        for (index, &cell) in row.cells.iter().enumerate() {
            if cell.kind == Kind::Padded || cell.kind == Kind::Text && unguard(row.text(cell)).is_some() {
                self.with_other_look.insert(header.name_of(index));
            }
        }
        ControlFlow::Continue(())
    }
}
