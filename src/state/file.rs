//! What the ledger knows of one file.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::migrate::Inherited;
use super::{NameKeys, Sketch};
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

    /// What the id of the next file at this one's path is derived from.
    pub fn followed_at(self, key: PathKey) -> Self {
        self.derive(Some(key.0), |_| false)
    }

    /// The id of a file that has none yet. `start` is the hash of its first bytes, if that is to count.
    pub fn derive(self, start: Option<u64>, is_taken: impl Fn(Self) -> bool) -> Self {
        let mixed = |id: Self, with: u64| Self(xxh3_64_with_seed(&id.0.to_le_bytes(), with));
        let mut id = start.map_or(self, |start| mixed(self, start));
        while is_taken(id) {
            id = mixed(id, 0);
        }
        id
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
    /// It was skipped, or its rows were replaced, since another file is a newer version of it.
    Superseded,
}

/// What is kept only of the newest files, since it takes much room.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    pub path: Box<str>,
    /// In seconds since 1970.
    pub modified: i64,
    pub sketch: Option<Sketch>,
}

impl Details {
    pub fn of(file: &File, sketch: Option<Sketch>) -> Box<Self> {
        Box::new(Self { path: file.lasting_path().into(), modified: file.meta.modified.seconds(), sketch })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadedFile {
    pub id: FileId,
    pub role: Role,
    pub extent: Extent,
    pub stamp: Stamp,
    /// Once it is whole, that of its content. Until then, as listed.
    pub size: u64,
    /// Its listed size is that of a packed file, and says little of its content.
    pub is_wrapped: bool,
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
    /// How many of its rows made no record, such as totals and rejects.
    pub empty_places: u32,
    /// How many of its rows were rejected, where each reject has an id.
    pub rejects: u32,
    /// Where rows are found by their path: the first and the last `_file_modified` of its own, in seconds since 1970.
    /// They tell them from those of an earlier file at that path.
    pub times: Option<[u32; 2]>,
    pub names: Option<NameKeys>,
    /// It had to wait, so `lookback_days` does not apply to it.
    pub has_waited: bool,
    /// It has been moved to `archive_to`, or is about to be. Other content at its path is then another file's.
    pub is_put_away: bool,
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

    /// For a file whose first `rows` rows the table holds. If they are all, `content` has the length of them all.
    pub fn held(file: &File, id: FileId, content: Digest, rows: u64, extent: Extent) -> Self {
        let size = if extent == Extent::Part { file.meta.size } else { content.len };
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
        let Self { id, role, places, empty_places, rejects, times, names, moment, .. } = *self;
        let details =
            self.details.as_ref().map(|details| Box::new(Details { sketch: None, ..Details::clone(details) }));
        Self { id, role, places, empty_places, rejects, times, names, moment, details, ..Self::default() }
    }

    /// The same rows, which may now be other bytes.
    pub fn saved_again(&self, content: Digest) -> Self {
        if content == self.content {
            return self.clone();
        }
        let extent = Extent::Whole(Tail::Sealed);
        Self { content, size: content.len, extent, is_known_by_rows: false, inherited: Inherited::No, ..self.clone() }
    }

    pub fn sketch(&self) -> Option<&Sketch> {
        self.details.as_ref()?.sketch.as_ref()
    }

    pub fn has_rows_in_table(&self) -> bool {
        self.role == Role::Held && self.places > 0 && self.sketch().is_none_or(Sketch::has_rows)
    }

    /// Whether to load it from this row mends a last row that was half written.
    pub fn goes_on_at_half_row(&self, from_row: u64) -> bool {
        self.extent == Extent::Whole(Tail::Open) && from_row + 1 == self.rows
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
