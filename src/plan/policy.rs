//! How a table follows its files. The config's presets, such as `sync` and `on_change`, become this once.

use globset::GlobMatcher;

use crate::base::file_error::FileError;
use crate::schema::RowIds;
use crate::state::TableState;
use crate::value::Nanos;

#[derive(Clone, Default)]
pub struct Policy {
    pub select: Select,
    pub refresh: Refresh,
    pub dates: Dates,
    pub changed: Changed,
    pub missing: Missing,
    pub copies: Copies,
    pub versions: Versions,
    pub overlap: Overlap,
    pub takes_back: TakesBack,
    /// The destination can start to merge the rows of a table that has loaded.
    pub can_start_merging: bool,
    /// Only for a table with a key.
    pub late: Late,
    pub atomic: Atomic,
    /// A run that loads anything first removes every row.
    pub clears_table: bool,
    /// The table can be emptied and filled in one commit, with other types.
    pub can_retype: bool,
    /// Each version of a row is kept.
    pub keeps_history: bool,
    /// The ledger keeps the path of every file, to name those that go.
    pub keeps_paths: bool,
    /// A file that is itself at fault is passed over, and does not end the run.
    pub skips_unreadable: bool,
    /// The files of a rebuilt table need not have the same columns.
    pub takes_differing_columns: bool,
    /// A newest batch with no rows fails, and does not empty the table.
    pub refuses_no_rows: bool,
    pub start: Option<Start>,
    /// Files to load again, once for this token.
    pub reload: Option<(GlobMatcher, String)>,
    pub lookback_days: Option<u32>,
    pub min_age_seconds: u32,
    pub max_records: Option<u64>,
    pub shard: Option<Shard>,
}

/// Which of its files a table is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Select {
    #[default]
    All,
    NewestFile,
    /// All the files of the newest date, or without dates those of the newest archive.
    NewestBatch,
}

/// Which of those files a run reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Refresh {
    /// Those that are new or changed. A run goes on where the last one stopped.
    #[default]
    Changes,
    /// All of them, every time.
    Always,
    /// All of them if anything has changed, and they replace the whole table.
    Rebuild,
}

/// Whether files are ordered and aged by the dates in their names. If so, a file with none is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dates {
    #[default]
    Unused,
    Needed,
    NeededIfAnyFileHasOne,
}

/// What happens when a loaded file has other content.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Changed {
    /// It loads again, and its old rows stay.
    #[default]
    AddAgain,
    /// If it has only grown, its new rows load. Else it loads again.
    AddTail,
    Ignore,
    /// It loads again, in the place of its old rows.
    Replace,
    /// Its rows show whether it has grown or was corrected. Anything else stops the run.
    Detect,
}

/// What happens to the rows of a file that is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Missing {
    #[default]
    Keep,
    Delete,
}

/// What happens to a file with the content of another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Copies {
    #[default]
    Load,
    Skip,
    /// It is skipped, unless the paths tell the two apart.
    Detect,
}

/// What happens to files whose names differ only in a mark such as `v2` or `(1)`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Versions {
    #[default]
    All,
    Newest,
    /// The newer replaces the older if it is a correction.
    Detect,
}

/// What happens to rows that several files have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Overlap {
    #[default]
    Keep,
    KeepAndWarn,
    /// A row is in the table as often as in the file that has it most.
    Merge,
}

/// How the destination finds the rows of one file, to remove them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TakesBack {
    #[default]
    No,
    /// By `_row_id`. A row overwrites the one at its place, so only the surplus is removed.
    ById,
    /// By `_file_path`, `_file_modified` and `_file_row`. The old rows go before the new ones come.
    ByPath,
}

/// What happens when a file loads after a newer one, and would put old values back.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Late {
    #[default]
    Ignore,
    /// The newer files load again after it.
    ReloadNewer,
}

/// The most that must change all at once. No checkpoint falls inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Atomic {
    #[default]
    Chunk,
    ReplacedFile,
    Table,
}

#[derive(Clone, Copy, Debug)]
pub enum Start {
    ModifiedAfter(Nanos),
    DatedFrom(Nanos),
}

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 0.
    pub index: u64,
    pub count: u64,
}

impl Policy {
    pub fn rebuilds(&self) -> bool {
        self.refresh == Refresh::Rebuild
    }

    pub fn replaces_files(&self) -> bool {
        self.changed == Changed::Replace
    }

    /// Whether the ledger keeps what it needs of each file's name to find its moves, copies and versions.
    pub fn keeps_names(&self) -> bool {
        self.refresh != Refresh::Always && (self.copies != Copies::Load || self.versions != Versions::All)
    }

    /// Whether it remembers a few rows of each of the newest files.
    pub fn keeps_sketches(&self) -> bool {
        let has_use =
            self.changed == Changed::Detect || self.versions == Versions::Detect || self.takes_back != TakesBack::No;
        self.refresh == Refresh::Changes && (has_use || self.overlap == Overlap::KeepAndWarn)
    }

    pub fn starts_merging(&self, state: &TableState) -> bool {
        self.overlap == Overlap::Merge && state.has_loaded && state.bookmark.row_ids != RowIds::OfValues
    }

    /// Whether a file that goes takes its rows with it.
    pub fn follows_withdrawals(&self) -> bool {
        self.rebuilds() || self.missing == Missing::Delete
    }

    /// Whether a file may grow while it is read: its new rows then load next run.
    pub fn allows_growth(&self) -> bool {
        self.changed == Changed::AddTail
    }

    /// Whether the content of a loaded file is ever compared with what it has become.
    pub fn compares_content(&self) -> bool {
        self.refresh != Refresh::Always && !self.replaces_files()
    }

    /// Whether a run can be planned without seeing the files that have loaded and are unchanged.
    pub fn needs_only_new_files(&self, has_key: bool) -> bool {
        self.refresh == Refresh::Changes && self.select == Select::All && !(has_key && self.dates == Dates::Needed)
    }

    /// Whether a file with this error is passed over. An outage or a bug is never the file's fault.
    pub fn skips(&self, error: &FileError) -> bool {
        self.skips_unreadable && error.kind.is_in_file()
    }
}
