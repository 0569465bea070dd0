//! What the plan cannot tell from the listing and the ledger. It asks, and the engine reads the files to answer.

use foldhash::HashMap;

use super::FileIndex;
use crate::base::file_error::FileError;
use crate::input::Digest;
use crate::state::PathKey;
use crate::state::sketch::Likeness;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    Compare(FileIndex, Older),
    /// What is the hash of its content?
    Hash(FileIndex),
}

/// What a file is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Older {
    /// The bytes that loaded from this path.
    Bytes(PathKey),
    /// The same, and where those differ, the rows that the ledger remembers.
    Rows(PathKey),
    /// The rows that another file has now.
    File(FileIndex),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    /// It has the older one's rows, and no more. This is its own content, which may be other bytes.
    Equal(Digest),
    /// It starts with the older one's rows, and those from this one on are new.
    Continues {
        from_row: u64,
        /// The first of them had loaded half written.
        mends_last_row: bool,
    },
    /// Its rows show what it is to the older one.
    Changed(Likeness),
    /// Its bytes differ, and nothing more is known.
    Different,
}

/// A file that is unreadable counts as the answer to any question about it.
#[derive(Default)]
pub struct Evidence {
    pub comparisons: HashMap<(FileIndex, Older), Comparison>,
    pub contents: HashMap<FileIndex, Digest>,
    /// The files that describe the data, and are no part of it.
    pub manifests: Vec<FileIndex>,
    /// The files that cannot be read, or that fail a guard.
    pub unreadable: HashMap<FileIndex, FileError>,
}

impl Evidence {
    pub(super) fn comparison(&self, file: FileIndex, older: Older) -> Option<Comparison> {
        let is_unreadable = |index| self.unreadable.contains_key(&index);
        let cannot_be_had = is_unreadable(file) || matches!(older, Older::File(other) if is_unreadable(other));
        self.comparisons.get(&(file, older)).copied().or(cannot_be_had.then_some(Comparison::Different))
    }

    pub(super) fn ask_for_contents(&self, files: impl IntoIterator<Item = FileIndex>) -> Result<(), NeedsEvidence> {
        let is_open = |file: &FileIndex| !self.contents.contains_key(file) && !self.unreadable.contains_key(file);
        ask(files.into_iter().filter(is_open).map(Question::Hash).collect())
    }
}

/// The plan cannot be made until these are answered.
#[derive(Debug)]
pub struct NeedsEvidence(pub Vec<Question>);

pub(super) fn ask(questions: Vec<Question>) -> Result<(), NeedsEvidence> {
    if questions.is_empty() { Ok(()) } else { Err(NeedsEvidence(questions)) }
}
