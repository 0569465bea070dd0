//! Where records go. The engine commits to a [`Destination`]: [`Singer`] messages, with or without
//! [`batch`] files, or the [`Preview`]. The [`catalog`] is the Singer protocol's other half.

pub mod audit;
pub mod batch;
pub mod catalog;
mod preview;
mod singer;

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

    /// Whether records may have been lost on their way out. The run then ends.
    fn is_broken(&self) -> bool;
}

/// The JSON Schema of one of the tap's own streams.
fn fixed_schema(columns: &[(&str, Type)], keys: &[&str]) -> Value {
    let properties: Value =
        columns.iter().map(|(name, kind)| (*name, kind.to_json_schema(!keys.contains(name)))).collect();
    json!({"type": "object", "properties": properties})
}
