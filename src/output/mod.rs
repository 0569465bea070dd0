//! Where rows go. A [`Destination`] opens a [`TableWriter`] for one table at a time, and says what it can do as
//! [`Capabilities`]. There are [`singer`] messages, and [`delta`] and [`postgres`] tables. The [`Preview`] keeps a few
//! rows.

pub mod audit;
pub mod delta;
mod file_changes;
mod parquet;
#[cfg(feature = "postgres")]
pub mod postgres;
mod preview;
pub mod reader;
mod since_checkpoint;
pub mod singer;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::Result;

use self::audit::AuditRecord;
pub use self::preview::Preview;
use self::reader::StoredTable;
use crate::encode::{Block, Digests, Encoding, Reject, Unchanged};
use crate::input::File;
use crate::plan::HeldFile;
use crate::schema::TableSchema;
use crate::state::{EntryMark, FileId, State, TableState};
use crate::store::Location;

/// What a destination can do. The config and the engine go by this, and never by which destination it is.
#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    /// Rows and state commit together, and what has not been committed can be taken back.
    pub has_transactions: bool,
    /// A column can be added or widened at any row. Otherwise a table should get its whole schema first.
    pub alters_tables: bool,
    /// A removed row is a record with `_sdc_deleted_at`, so the table needs that column.
    pub marks_removed_rows: bool,
    /// It can find a file's rows by `_file_path`, so a table needs no `_row_id`.
    pub finds_rows_by_path: bool,
    /// It can compare rows' values with those that the table has.
    pub merges_rows: bool,
    /// The columns need their [`Digits`](crate::schema::Digits) before the first record.
    pub needs_digits: bool,
    /// Its columns hold binary floats as they are, and times only to the microsecond.
    pub has_machine_types: bool,
    /// The names that no column can have, and the characters that none can hold.
    pub reserved_columns: &'static [&'static str],
    pub refused_marks: &'static [char],
}

/// A table as its destination knows it.
#[derive(Clone, Copy)]
pub struct OutputTable<'a> {
    pub name: &'a str,
    /// The key that the user has given it.
    pub keys: &'a [String],
    /// The name of its table of rejects, if it has one.
    pub rejects: Option<&'a str>,
    /// The key of its entry, and what is to be kept of that entry with the table's state.
    pub entry: &'a str,
    pub entry_mark: &'a EntryMark,
    /// The run keeps an audit.
    pub is_audited: bool,
    /// The user has asked for files to load again.
    pub is_reloaded: bool,
    /// Each version of its rows goes to the table that [`history_name`] gives.
    pub keeps_history: bool,
    /// Its `index_path`.
    pub index: Option<&'a Location>,
}

pub const VALID_FROM: &str = "_valid_from";
pub const VALID_TO: &str = "_valid_to";

pub fn history_name(table: &str) -> String {
    format!("{table}_history")
}

/// How a commit goes into the table's history. For each key that it writes or removes, the versions from that moment on
/// go. The one that held then is closed, and another opened, unless it has the values that the table now has.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Dating {
    /// In microseconds since 1970.
    pub from: i64,
    /// That is done for every key, since the history is not known to agree with the table.
    pub covers_all: bool,
}

/// It connects to nothing until it is asked for something.
pub trait Destination {
    fn capabilities(&self) -> Capabilities;

    /// Where a person finds the tables, if the tap writes them itself.
    fn place(&self) -> Option<String> {
        None
    }

    /// The state of all tables. `given` is that of `--state`, which a destination that keeps its own does not need.
    /// It changes nothing.
    fn state(&mut self, given: State) -> Result<State>;

    /// Whether the table may hold rows of a run that `state` knows nothing of. It changes nothing.
    fn has_unconfirmed_rows(&self, _: OutputTable, _: &State) -> Result<bool> {
        Ok(false)
    }

    /// Takes the table for this run, and gives its state as of now. Each commit also brings `state` up to date.
    /// It fails with [`Broken`] once no table can be written any more.
    fn open<'a>(&'a mut self, table: OutputTable<'a>, state: &'a mut State) -> Result<OpenTable<'a>>;

    /// A table's rows and its state, both as of one moment. `None` if it has not loaded. It changes nothing.
    fn read_back(&mut self, _table: &str) -> Result<Option<StoredTable<'_>>> {
        anyhow::bail!("only the tables of --load can be read back")
    }

    /// Ends the run, and keeps the marks of the entries. `failures` are for the audit, and belong to no table.
    fn finish(&mut self, state: &State, failures: &[AuditRecord]) -> Result<()>;
}

pub struct OpenTable<'a> {
    pub writer: Box<dyn TableWriter + 'a>,
    pub state: TableState,
}

/// Writes one table. It is called on one thread, in the order of the rows.
pub trait TableWriter {
    /// How the workers must encode records of this schema. Every block that `write` gets is of this kind.
    fn encoding(&self, schema: &TableSchema) -> RecordForm;

    /// Comes before the first record, and again whenever the schema has changed.
    fn define(&mut self, schema: &TableSchema) -> Result<()>;

    /// Takes records. They need not be safe until the next checkpoint.
    fn write(&mut self, rows: Encoded) -> Result<()>;

    fn remove(&mut self, removal: Removal) -> Result<()>;

    /// A file's rows are from now on those of this path. All the moves of a plan happen at once.
    fn rename(&mut self, _file: &HeldFile, _to: &str) {}

    /// For a table with a history. It comes just after a commit, and holds for all the later ones.
    fn date_rows(&mut self, _: Dating) {}

    /// A record of a failure is kept even if the rest is taken back.
    fn audit(&mut self, record: AuditRecord) -> Result<()>;

    /// Where the writer can leave out the rows that the table has already, once it has been shown them all.
    fn row_comparison(&mut self) -> Option<&mut dyn RowComparison> {
        None
    }

    /// Whether enough has been written to be worth the cost of keeping this state.
    fn is_checkpoint_due(&self, state: &TableState) -> bool;

    /// Makes all that was written safe, and then keeps the state, which claims just that. More rows may follow.
    fn checkpoint(&mut self, state: &TableState) -> Result<()>;

    /// The last checkpoint. It makes a [`Removal::All`] count.
    fn commit(self: Box<Self>, state: &TableState) -> Result<()>;

    /// Ends a run that wrote nothing, or only a part of what must change at once. A destination with transactions
    /// takes that part back. Any other keeps `state`, which says how far the run came.
    fn abort(self: Box<Self>, state: Option<&TableState>) -> Result<()>;
}

pub struct RecordForm {
    pub encoding: Encoding,
    /// The value of `_sdc_table_version`, if each record must hold one.
    pub version: Option<u64>,
}

impl From<Encoding> for RecordForm {
    fn from(encoding: Encoding) -> Self {
        Self { encoding, version: None }
    }
}

/// What one chunk of a file gave.
pub struct Encoded<'a> {
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub file: &'a File,
    pub block: &'a Block,
    /// The chunk's part of the block.
    pub span: Range<usize>,
    pub records: u64,
    pub rejects: &'a [Reject],
    /// Their file, and the number of the first among its rejects.
    pub first_reject: (FileId, u64),
}

pub enum Removal<'a> {
    /// Every row that is not written again before the commit. It comes before anything else.
    All {
        /// The columns get the types of the schema, even where those are narrower.
        #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
        forgets_types: bool,
    },
    /// The rows at these places of a file, in a table that has `_row_id`.
    Places(FileId, RangeInclusive<u64>),
    /// A file's rejects with these numbers, where they have a `_row_id`.
    RejectsById(FileId, RangeInclusive<u64>),
    /// Where rows are found by their path: those of a file whose `_file_row` is higher. Rows that come later stay.
    Rows {
        file: &'a HeldFile,
        after_row: u64,
        /// Its new rows take their place.
        #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
        is_replaced: bool,
    },
    RejectsByPath {
        file: &'a HeldFile,
        after_row: u64,
    },
    /// Where the destination merges rows: all but those of the file that has them most.
    Repeats,
}

/// Is shown every row of a keyed table's files, before any is written.
pub trait RowComparison {
    /// Forgets the rows so far, since they come again under another schema.
    fn restart(&mut self);

    fn add(&mut self, digests: &Digests, span: Range<usize>) -> Result<()>;

    /// `rows` counts those that made no record too.
    fn end_file(&mut self, rows: u64) -> Result<()>;

    /// The rows of the `forced` files, which are counted in the order shown, all count as changed.
    fn finish(&mut self, schema: &TableSchema, forced: &[usize]) -> Result<Differences>;
}

pub struct Differences {
    pub unchanged: Arc<Unchanged>,
    /// How many keys the files have, how many the table had if that is known, and how many of those will go.
    pub keys: u64,
    pub keys_before: Option<u64>,
    pub keys_gone: u64,
}

/// Records may have been lost on their way out, or the connection is gone.
#[derive(Debug)]
pub struct Broken;

impl std::fmt::Display for Broken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the destination cannot be written any more; the next run goes on from the last commit")
    }
}

impl std::error::Error for Broken {}
