//! Where records go. The engine commits to a [`Destination`]: [`Singer`] messages, with or without
//! [`batch`] files, a [`postgres`] database, or the [`Preview`]. The [`catalog`] is the Singer protocol's other half.

pub mod audit;
pub mod postgres;
mod preview;
mod since_checkpoint;
pub mod singer;

use std::ops::Range;

use anyhow::Result;
use serde_json::{Value, json};

use self::audit::AuditRecord;
pub use self::preview::Preview;
pub use self::singer::Singer;
use crate::encode::{Block, Encoding, Reject};
use crate::schema::TableSchema;
use crate::state::State;
use crate::value::Type;

/// A table as its destination knows it.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub name: &'a str,
    /// The name of its stream of rejects, if it has one.
    pub rejects: Option<&'a str>,
    /// Its records replace all earlier ones, once this version is activated.
    pub version: Option<u64>,
    /// Rows may be deleted from it by key.
    pub has_tombstones: bool,
    /// A transactional destination empties the table first.
    pub replaces_all: bool,
}

/// What one chunk of a file gave.
pub struct Encoded<'a> {
    pub block: &'a Block,
    /// The chunk's part of the block.
    pub span: Range<usize>,
    pub records: u64,
    pub rejects: &'a [Reject],
}

/// Is called on one thread, in the order of the rows. A table's calls all come before the next table's.
pub trait Destination {
    /// How the workers must encode the records of this schema. Every block that `write` gets is of this kind.
    fn encoding(&self, stream: Stream, schema: &TableSchema) -> Encoding;

    /// Whether the columns need their [`Digits`](crate::schema::Digits) before the first record.
    fn needs_digits(&self) -> bool {
        false
    }

    /// The version that each record must hold as a column, where no message carries it.
    fn version_in_rows(&self, _: Stream) -> Option<u64> {
        None
    }

    /// Whether nothing that is written counts until a checkpoint, so that it can be taken back.
    fn is_transactional(&self) -> bool {
        false
    }

    /// Comes before a table is planned. A destination that keeps the state itself brings that up to date.
    fn begin_table(&mut self, _table: &str, _entry: &str, _: &mut State) -> Result<()> {
        Ok(())
    }

    /// Comes after a table, whatever its outcome. A transactional destination keeps the rest of its rows or, without
    /// `keeps`, takes them and their state back. It returns whether it took anything back.
    fn end_table(&mut self, _: &mut State, _keeps: bool) -> Result<bool> {
        Ok(false)
    }

    /// Comes before a table's first record, and again whenever its schema has changed.
    fn announce(&mut self, stream: Stream, schema: &TableSchema) -> Result<()>;

    /// Takes records. They need not be safe until the next checkpoint.
    fn write(&mut self, stream: Stream, rows: Encoded) -> Result<()>;

    /// Deletes the row of a key, which is given as the members of a JSON object.
    fn delete(&mut self, stream: Stream, key: &[u8]) -> Result<()>;

    /// May come at any time. A destination that was not asked for an audit drops it.
    fn audit(&mut self, record: AuditRecord) -> Result<()>;

    /// Whether `checkpoint` keeps anything. If not, files need not be hashed.
    fn keeps_state(&self) -> bool;

    /// All the records of this version have been written, and every other is to go.
    fn activate(&mut self, stream: Stream, version: u64) -> Result<()>;

    /// `growth` is about how many bytes the state has gained since the last checkpoint.
    fn is_checkpoint_due(&self, growth: u64) -> bool;

    /// Makes everything that was written safe, and only then keeps the state. It returns the state's size.
    /// A broken destination must not keep it.
    fn checkpoint(&mut self, state: &State) -> Result<usize>;

    /// A checkpoint that need not be over before more records come.
    fn checkpoint_between_rows(&mut self, state: &State) -> Result<()> {
        self.checkpoint(state).map(drop)
    }

    /// Whether records may have been lost on their way out. The run then ends.
    fn is_broken(&self) -> bool;
}

/// The JSON Schema of one of the tap's own streams.
fn fixed_schema(columns: &[(&str, Type)], keys: &[&str]) -> Value {
    let properties: Value =
        columns.iter().map(|(name, kind)| (*name, kind.to_json_schema(!keys.contains(name)))).collect();
    json!({"type": "object", "properties": properties})
}
