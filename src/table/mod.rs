//! From listed files to tables. A [`Selector`] picks an entry's files, a [`Mapping`] groups them into
//! [`Table`]s, [`names`] names those, and [`FileDates`] dates their files.

mod file_date;
mod litter;
mod mapping;
mod marker;
pub mod names;
mod selector;

use std::sync::Arc;

use anyhow::{Result, ensure};
use chrono::NaiveDateTime;
use fancy_regex::Regex;

pub use self::file_date::{FileDates, detect_format};
pub use self::litter::{LoggedTables, is_litter};
pub use self::mapping::{ExcelLayout, Mapping, Matched, Mode, by_layout};
pub use self::marker::ReadyMarker;
pub use self::selector::{Selector, SelectorOptions, glob};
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
}

impl TableFile {
    pub fn new(file: Arc<File>, sheets: Sheets) -> Self {
        Self { file, sheets, date: None, awaits_marker: false }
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

    /// Hive and Spark escape a folder's value as in a URL, and have a word for null.
    pub fn value(&self, path: &str, name: &str) -> Option<String> {
        let raw = self.raw_value(path, name).filter(|raw| raw != "__HIVE_DEFAULT_PARTITION__")?;
        let decoded = percent_encoding::percent_decode_str(&raw).decode_utf8().map(String::from);
        Some(decoded.unwrap_or(raw))
    }

    /// Whether some group takes its value from these bytes of the path.
    pub fn captures_within(&self, path: &str, span: std::ops::Range<usize>) -> bool {
        let subject = selector::subject(&self.0, path);
        let Ok(Some(captures)) = self.0.captures(&*subject) else { return false };
        let added = subject.len() - path.len();
        let mut groups = self.names().filter_map(|name| captures.name(name));
        groups.any(|group| group.start() < span.end + added && span.start + added < group.end())
    }

    pub fn raw_value(&self, path: &str, name: &str) -> Option<String> {
        let subject = selector::subject(&self.0, path);
        Some(self.0.captures(&*subject).ok()??.name(name)?.as_str().to_owned())
    }
}
