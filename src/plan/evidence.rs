//! What the plan cannot tell from the listing and the ledger. It asks, and the engine reads the files to answer.

use foldhash::HashMap;

use super::FileIndex;
use crate::base::file_error::FileError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// How does the file compare with what the ledger says has loaded from its path?
    Compare(FileIndex),
    /// What is the hash of its content?
    Hash(FileIndex),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    /// It has what loaded, and no more.
    Equal,
    /// It starts with what loaded, and its rows from this one on are new.
    Continues {
        from_row: u64,
    },
    Different,
}

/// A file that is unreadable counts as the answer to any question about it.
#[derive(Default)]
pub struct Evidence {
    pub comparisons: HashMap<FileIndex, Comparison>,
    pub hashes: HashMap<FileIndex, u64>,
    /// The files that cannot be read, or that fail a guard.
    pub unreadable: HashMap<FileIndex, FileError>,
}

/// The plan cannot be made until these are answered.
#[derive(Debug)]
pub struct NeedsEvidence(pub Vec<Question>);

pub(super) fn ask(questions: Vec<Question>) -> Result<(), NeedsEvidence> {
    if questions.is_empty() { Ok(()) } else { Err(NeedsEvidence(questions)) }
}
