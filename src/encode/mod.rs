//! From rows to output. A [`RowEncoder`] holds the one policy: it coerces each cell to its column's type, and
//! rescues, rejects or refuses what does not fit. A [`RecordWriter`] puts the values into one kind of [`Block`].
//!
//! A [`Layout`] is what they need of a table's schema, and a [`FileContext`] is what a file's rows share.

mod coerce;
mod columns;
mod copy;
mod encoder;
mod file;
mod json;
mod layout;
mod loss;
mod measure;
mod metadata;
mod tally;
mod tombstones;
mod twins;
mod typed;
mod unchanged;
mod value;
mod writer;

pub use self::columns::ColumnSink;
pub use self::copy::CopySink;
#[cfg(feature = "postgres")]
pub use self::copy::EPOCH_MICROS;
pub use self::encoder::{ChunkOutcome, Extras, Halt, REJECT_COLUMNS, Reject, RowEncoder, without_path};
pub use self::file::FileContext;
pub use self::json::{DigestWriter, Digests, Envelope, JsonWriter, gzip};
pub use self::layout::{BadValues, Layout, RescueOptions};
pub use self::measure::Measurer;
pub use self::tally::Tally;
pub use self::tombstones::tombstones;
pub use self::twins::{ChunkIds, Twins};
pub use self::typed::TypedWriter;
pub use self::unchanged::Unchanged;
pub use self::writer::{Block, Encoding, RecordWriter, RowNumbers};
