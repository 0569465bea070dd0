//! A file as tables see it: a stored file, or a member of an archive.

use std::borrow::Cow;
use std::sync::Arc;

use super::shared_copy::SharedCopy;
use super::{archive, wrapper};
use crate::base::paths::last_segment;
use crate::store::delta::{DataFile, Version};
use crate::store::{Delivery, FileMeta, Store};

pub struct File {
    pub meta: FileMeta,
    pub member: Option<Box<archive::Member>>,
    /// For a file that its store gives only as a whole.
    pub(super) copy: Option<Arc<SharedCopy>>,
    pub logged: Option<Box<Logged>>,
}

/// What a Delta table's log says of one of its data files.
pub struct Logged {
    pub version: Arc<Version>,
    pub file: DataFile,
    /// Differs whenever the same bytes give other rows.
    pub stamp: u64,
}

impl File {
    /// A file that is read by ranges.
    pub fn new(meta: FileMeta) -> Self {
        Self { meta, member: None, copy: None, logged: None }
    }

    pub fn listed_by(store: &Arc<dyn Store>, meta: FileMeta) -> Self {
        let copy = (meta.delivery != Delivery::Ranges).then(|| SharedCopy::of_whole_file(store, meta.clone()));
        Self { copy, ..Self::new(meta) }
    }

    /// The path by which state knows it.
    pub fn lasting_path(&self) -> Cow<'_, str> {
        self.stored().lasting_path(self.path())
    }

    pub fn path(&self) -> &str {
        &self.meta.path
    }

    pub fn name(&self) -> &str {
        last_segment(self.path())
    }

    /// What the store holds: the file itself, or its archive.
    pub fn stored(&self) -> &FileMeta {
        self.member.as_ref().map_or(&self.meta, |member| &member.archive)
    }

    /// The members of an archive all carry its stamp.
    pub fn stamp(&self) -> u64 {
        self.stored().stamp() ^ self.logged.as_ref().map_or(0, |logged| logged.stamp)
    }

    pub fn is_named_as_workbook(&self) -> bool {
        matches!(self.extension().as_str(), "xlsx" | "xlsm" | "xlsb" | "xls" | "ods")
    }

    /// Whether reading it is likely to mean decoding it first.
    pub fn is_packed(&self) -> bool {
        self.member.is_some() || self.is_named_as_wrapped()
    }

    pub fn is_named_as_wrapped(&self) -> bool {
        self.name().rsplit_once('.').is_some_and(|(_, end)| wrapper::is_extension(end))
    }

    /// The extension in lower case, not counting those of wrappers.
    pub fn extension(&self) -> String {
        split_name(self.name()).1.to_ascii_lowercase()
    }
}

/// `a.b.csv.gz` gives `a.b` and `csv`.
pub fn split_name(name: &str) -> (&str, &str) {
    let split = |name| {
        let is_extension = |end: &str| {
            (1..=8).contains(&end.len())
                && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && end.contains(char::is_alphabetic)
        };
        str::rsplit_once(name, '.').filter(|(stem, end)| !stem.is_empty() && is_extension(end)).unwrap_or((name, ""))
    };
    let mut parts = split(name);
    // `.asc` alone is as often plain text.
    while wrapper::is_extension(parts.1) && !(parts.1.eq_ignore_ascii_case("asc") && split(parts.0).1.is_empty()) {
        parts = split(parts.0);
    }
    parts
}
