//! What the ledger knows of one file.

use xxhash_rust::xxh3::xxh3_64;

use super::migrate::Inherited;
use crate::input::{Digest, File};
use crate::value::cut::Tail;

/// The hash of a file's path, by which the ledger finds a listed file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PathKey(pub u64);

impl PathKey {
    pub fn of_path(path: &str) -> Self {
        Self(xxh3_64(path.as_bytes()))
    }

    pub fn of(file: &File) -> Self {
        Self::of_path(&file.lasting_path())
    }
}

/// Names a file's rows in the destination. A file gets it when it first loads, and keeps it under any later path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u64);

impl FileId {
    /// What comes before a row's place in its `_row_id`.
    pub fn row_id_prefix(self) -> String {
        format!("{:016x}-", self.0)
    }
}

impl From<PathKey> for FileId {
    fn from(key: PathKey) -> Self {
        Self(key.0)
    }
}

/// A hash of what a listing shows of a file. While it stays the same, the file is not opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stamp(pub(super) u64);

impl Stamp {
    pub(super) const BYTES: usize = 6;

    pub fn of(file: &File) -> Self {
        Self(file.stamp() >> (64 - 8 * Self::BYTES))
    }
}

/// How much of a file has loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Extent {
    /// Nothing is known of its content, so it loads from its first row.
    #[default]
    Unknown,
    Part,
    Whole(Tail),
}

/// What a file is to its table.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// None of its rows has loaded yet.
    #[default]
    Waiting,
    /// The table holds its rows.
    Held,
    /// It was skipped, since another file has the same content.
    Copy,
}

/// What is kept only of some files, since it takes much room.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    pub path: Box<str>,
    /// In seconds since 1970.
    pub modified: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadedFile {
    pub id: FileId,
    pub role: Role,
    pub extent: Extent,
    pub stamp: Stamp,
    /// As listed.
    pub size: u64,
    /// Covers at least the bytes that the loaded rows came from.
    pub content: Digest,
    /// The hash in `content` is that of the loaded rows, and not of bytes.
    pub is_known_by_rows: bool,
    /// The rows that have been read, including those that made no record.
    pub rows: u64,
    /// They were counted under options that gave other rows.
    pub has_stale_count: bool,
    /// The table may hold a row for each place up to this one. It exceeds `rows` while a longer version is replaced.
    pub places: u64,
    /// It had to wait, so `lookback_days` does not apply to it.
    pub has_waited: bool,
    /// The day on which a listing first lacked it, or 0.
    pub missing_since: u16,
    /// The moment by which it is ordered, in seconds since 1970, or 0 where the policy has no use for it.
    pub moment: u32,
    pub details: Option<Box<Details>>,
    pub inherited: Inherited,
}

impl LoadedFile {
    /// For a file of which nothing has loaded.
    pub fn waiting(key: PathKey) -> Self {
        Self { id: key.into(), ..Self::default() }
    }

    /// For a file whose first `rows` rows the table holds.
    pub fn held(file: &File, id: FileId, content: Digest, rows: u64, extent: Extent) -> Self {
        let size = file.meta.size;
        let len = if extent == Extent::Part { content.len } else { size };
        let content = Digest { len, ..content };
        Self {
            id,
            role: Role::Held,
            extent,
            stamp: Stamp::of(file),
            size,
            content,
            rows,
            places: rows,
            ..Self::default()
        }
    }

    /// The same file, to be loaded from its first row. Its rows can still be replaced or removed.
    pub fn with_content_forgotten(&self) -> Self {
        let Self { id, role, places, moment, .. } = *self;
        Self { id, role, places, moment, details: self.details.clone(), ..Self::default() }
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.extent, Extent::Whole(_))
    }

    /// Whether all of this file, as it is listed, has loaded.
    pub fn is_current(&self, file: &File) -> bool {
        self.is_whole() && self.stamp == Stamp::of(file)
    }

    /// Whether it must load however old it is.
    pub fn is_due(&self) -> bool {
        self.has_waited || self.extent == Extent::Part
    }

    pub fn path(&self) -> Option<&str> {
        self.details.as_ref().map(|details| &*details.path)
    }
}
