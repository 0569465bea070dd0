//! From listed files to tables. A [`Selector`] picks an entry's files, a [`Mapping`] groups them into
//! [`Table`]s, [`names`] names those, and [`FileDates`] dates their files.

mod file_date;
mod litter;
mod mapping;
mod mark_words;
mod marker;
mod name_parts;
mod name_runs;
pub mod names;
mod selector;
mod variants;

use std::sync::Arc;

use anyhow::{Result, ensure};
use chrono::NaiveDateTime;
use fancy_regex::Regex;

pub use self::file_date::{FileDates, detect_format};
pub use self::litter::{Aside, LogKind, LoggedTables, is_litter, named_aside};
pub use self::mapping::{ExcelLayout, Mapping, Matched, Mode, by_layout};
pub use self::marker::ReadyMarker;
pub use self::name_parts::{Marks, NameParts, differ_only_by_additions, hash_of_parts, repeats_its_archive};
pub use self::selector::{Selector, SelectorOptions, glob};
pub use self::variants::{Marking, originals, plain_path, without_marks};
use crate::format::Sheets;
use crate::input::File;
use crate::value::Nanos;

#[derive(Clone)]
pub struct TableFile {
    pub file: Arc<File>,
    pub sheets: Sheets,
    pub date: Option<NaiveDateTime>,
    /// Its `ready_marker` does not exist yet.
    pub awaits_marker: bool,
    /// A watch has not seen it lie still yet.
    pub is_being_written: bool,
    /// It moves to `archive_to` once it has loaded.
    pub may_be_put_away: bool,
}

impl TableFile {
    pub fn new(file: Arc<File>, sheets: Sheets) -> Self {
        Self { file, sheets, date: None, awaits_marker: false, is_being_written: false, may_be_put_away: false }
    }

    /// The order in which files load, unless they go by their dates.
    pub fn age(&self) -> (Nanos, &str) {
        (self.file.meta.modified, self.file.path())
    }
}

#[derive(Default)]
pub struct Table {
    pub name: String,
    /// What in its entry makes this table: a path, a sheet or a captured text. Empty for a union.
    pub source: String,
    /// The text from which its name is derived.
    pub title: String,
    /// The name of its stream of rejects, where it has one.
    pub rejects: Option<String>,
    pub files: Vec<TableFile>,
}

/// Hive and Spark escape a folder's value as in a URL, and have a word for null.
pub fn folder_value(raw: &str) -> Option<String> {
    let decoded = percent_encoding::percent_decode_str(raw).decode_utf8().unwrap_or(raw.into());
    (raw != "__HIVE_DEFAULT_PARTITION__").then(|| decoded.into_owned())
}

#[derive(Clone)]
pub struct PathColumns(Regex);

impl PathColumns {
    pub fn new(regex: Regex) -> Result<Self> {
        ensure!(
            regex.capture_names().flatten().next().is_some(),
            "it needs a named group, as in region=(?<region>\\w+)"
        );
        Ok(Self(regex))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.capture_names().flatten()
    }

    pub fn value(&self, path: &str, name: &str) -> Option<String> {
        folder_value(&self.raw_value(path, name)?)
    }

    pub fn raw_value(&self, path: &str, name: &str) -> Option<String> {
        let subject = selector::subject(&self.0, path);
        Some(self.0.captures(&*subject).ok()??.name(name)?.as_str().to_owned())
    }
}
