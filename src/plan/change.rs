//! A plan: the changes that make a table agree with its files.

use super::{LoadReason, SkipReason};
use crate::base::file_error::FileError;
use crate::input::Digest;
use crate::state::{Extent, FileId, Ledger, LedgerEdit, LoadedFile, NameKeys, PathKey, Role};

/// A file's place in the list of its table's files.
pub type FileIndex = usize;

#[derive(Debug, Default)]
pub struct Plan {
    /// In the order in which they are applied.
    pub changes: Vec<Change>,
    /// For each file, why it does not load, or `None` if it does.
    pub skips: Vec<Option<SkipReason>>,
    pub warnings: Vec<String>,
    /// What needs no decision.
    pub remarks: Vec<String>,
    /// Afterwards the table holds rows that no record of the ledger stands for.
    pub leaves_orphans: bool,
    /// All its rows load again, so its columns get the types that those need.
    pub finds_types_anew: bool,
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
    /// Of the rows that several loaded files have, only those of the file that has them most stay.
    MergeLoaded,
    Load(Load),
    /// A loaded file is at another path.
    Move(Box<Move>),
    Skip(Box<Skipped>),
    Remove(Box<HeldFile>),
    /// Nothing of the file loads, and the table's run ends with this error.
    Stop(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    pub file: FileIndex,
    /// Its id; or, if it `is_new` to the table, what its id is derived from.
    pub id: FileId,
    pub is_new: bool,
    /// The rows before it have loaded already.
    pub from_row: u64,
    /// The rows of its older version, whose place it takes.
    pub replaces: Option<u64>,
    pub why: LoadReason,
    /// For the ledger.
    pub moment: u32,
    pub names: Option<NameKeys>,
}

#[derive(Debug)]
pub struct Move {
    pub from: HeldFile,
    pub to: FileIndex,
}

/// A copy or an older version.
#[derive(Debug)]
pub struct Skipped {
    pub file: FileIndex,
    pub role: Role,
    pub content: Option<Digest>,
    pub names: NameKeys,
    /// The ledger notes it only once this other file has loaded.
    pub waits_for: Option<FileIndex>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rebuild {
    /// The rows that the last finished rebuild left in the table.
    pub rows_before: u64,
    /// How many loaded files are no part of it.
    pub files_dropped: usize,
}

/// A loaded file, with all that it takes to find its rows.
#[derive(Clone, Debug)]
pub struct HeldFile {
    pub key: PathKey,
    pub id: FileId,
    /// State has the paths of only the newest files.
    pub path: Option<Box<str>>,
    pub times: Option<[u32; 2]>,
    pub places: u64,
    pub empty_places: u32,
    pub rejects: u32,
    /// All the rows with its path and times are to go, even if they are more than it had.
    pub is_alone: bool,
}

impl HeldFile {
    pub fn of(key: PathKey, record: &LoadedFile) -> Self {
        let LoadedFile { id, times, places, empty_places, rejects, .. } = *record;
        Self { key, id, path: record.path().map(Box::from), times, places, empty_places, rejects, is_alone: false }
    }

    pub fn records(&self) -> u64 {
        self.places.saturating_sub(self.empty_places.into())
    }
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

    /// Notes the files that were moved or touched, and nothing that would change rows.
    pub fn follow_files(&self, ledger: &mut Ledger) {
        for change in &self.changes {
            match change {
                Change::Note(LedgerEdit::Set(_, record)) if record.extent == Extent::Unknown => {}
                Change::Note(edit @ (LedgerEdit::Set(..) | LedgerEdit::Forget(_))) => ledger.apply(edit),
                _ => {}
            }
        }
    }

    pub fn replaces_all(&self) -> bool {
        self.changes.iter().any(|change| matches!(change, Change::Clear | Change::Rebuild(_)))
    }

    pub fn removals(&self) -> impl Iterator<Item = &HeldFile> {
        self.changes.iter().filter_map(|change| match change {
            Change::Remove(removal) => Some(&**removal),
            _ => None,
        })
    }

    /// Those that it replaces or removes.
    pub fn files_whose_rows_go(&self) -> foldhash::HashSet<FileId> {
        let replaced = self.loads().filter(|load| load.replaces.is_some()).map(|load| load.id);
        replaced.chain(self.removals().map(|file| file.id)).collect()
    }

    pub fn rebuild(&self) -> Option<Rebuild> {
        self.changes.iter().find_map(|change| match change {
            Change::Rebuild(rebuild) => Some(*rebuild),
            _ => None,
        })
    }

    pub fn stops(&self) -> impl Iterator<Item = &Failure> {
        self.changes.iter().filter_map(|change| match change {
            Change::Stop(failure) => Some(failure),
            _ => None,
        })
    }

    /// The files that are passed over, and then those that stop the run.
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
