//! A plan: the changes that make a table agree with its files.

use super::{LoadReason, SkipReason};
use crate::base::file_error::FileError;
use crate::input::Digest;
use crate::state::{FileId, LedgerEdit, PathKey};

/// A file's place in the list of its table's files.
pub type FileIndex = usize;

#[derive(Debug, Default)]
pub struct Plan {
    /// In the order in which they are applied.
    pub changes: Vec<Change>,
    /// For each file, why it does not load, or `None` if it does.
    pub skips: Vec<Option<SkipReason>>,
    pub warnings: Vec<String>,
    /// The table must be replaced whole and cannot be, so it and its state stay as they are.
    pub is_called_off: bool,
}

#[derive(Debug)]
pub enum Change {
    /// Only the ledger changes.
    Note(LedgerEdit),
    /// The `reload` of the config is used up.
    UseToken(String),
    /// A file that cannot be read is tried again next run.
    PassOver(Failure),
    /// The rows that load after this replace all that the table holds.
    Clear,
    /// The same, for a table that is made of all its files as they are now.
    Rebuild(Rebuild),
    Load(Load),
    /// A file is skipped as a copy. The ledger notes it once its original has loaded.
    SkipCopy {
        file: FileIndex,
        content: Digest,
    },
    Remove(Removal),
    /// The table's run ends with this error.
    Stop(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    pub file: FileIndex,
    pub id: FileId,
    /// The rows before it have loaded already.
    pub from_row: u64,
    /// The rows of its older version, whose place it takes.
    pub replaces: Option<u64>,
    pub why: LoadReason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rebuild {
    /// The rows that the last finished rebuild left in the table.
    pub rows_before: u64,
    /// How many loaded files are no part of it.
    pub files_dropped: usize,
}

/// A file whose rows leave the table.
#[derive(Debug)]
pub struct Removal {
    pub key: PathKey,
    pub id: FileId,
    pub path: Box<str>,
    pub rows: u64,
}

#[derive(Debug)]
pub struct Failure {
    pub file: FileIndex,
    /// It names the file, and what would help.
    pub error: Box<FileError>,
}

impl Plan {
    pub fn loads(&self) -> impl Iterator<Item = &Load> + Clone {
        self.changes.iter().filter_map(|change| match change {
            Change::Load(load) => Some(load),
            _ => None,
        })
    }

    pub fn removals(&self) -> impl Iterator<Item = &Removal> {
        self.changes.iter().filter_map(|change| match change {
            Change::Remove(removal) => Some(removal),
            _ => None,
        })
    }

    pub fn rebuild(&self) -> Option<Rebuild> {
        self.changes.iter().find_map(|change| match change {
            Change::Rebuild(rebuild) => Some(*rebuild),
            _ => None,
        })
    }

    pub fn stop(&self) -> Option<&Failure> {
        match self.changes.last() {
            Some(Change::Stop(failure)) => Some(failure),
            _ => None,
        }
    }

    /// The files that are passed over, and then the one that stops the run.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.changes.iter().filter_map(|change| match change {
            Change::PassOver(failure) | Change::Stop(failure) => Some(failure),
            _ => None,
        })
    }
}

/// The error with which a file ends its table's run, once it has sent that many rows.
pub fn explain_failure(path: &str, error: FileError, rows_sent: u64) -> FileError {
    let mut error = error.in_file(path);
    if rows_sent > 0 {
        error.message += &format!("; {rows_sent} row(s) of it were sent before that");
    }
    if error.kind.is_in_file() {
        error.message += "; invalid_format_action: ignore would skip the file";
    }
    error
}
