//! From bytes to rows. Each format has a [`Cutter`], which runs alone and cuts a file at exact row
//! boundaries, and the [`Rows`] of each cut, which any thread can parse. A [`Reader`] picks the
//! cutter, and numbers its cuts as [`Chunk`]s.

pub mod csv;
pub mod excel;
mod fingerprint;
mod growth;
pub mod json;
mod parquet;
mod reader;
mod sniff;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

pub use self::fingerprint::{Fingerprint, fingerprint, hash_start};
pub use self::growth::starts_as_before;
pub use self::reader::{Chunk, Reader};
use crate::input::Text;
use crate::value::row::RowSink;

/// What the caller needs of a file.
#[derive(Clone)]
pub struct Want {
    /// A chunk ends at the first row past this many bytes, or at this many rows.
    pub chunk_bytes: usize,
    pub chunk_rows: u64,
    pub sheets: excel::Sheets,
    /// Only to infer types, so what the file declares need not be read.
    pub types_only: bool,
    /// Headers whose values will not be used.
    pub unwanted: Arc<HashSet<String>>,
    /// Rows at the start that will not be used.
    pub skip: u64,
    pub threads: usize,
}

impl Want {
    pub fn sample(sheets: excel::Sheets) -> Self {
        Self {
            chunk_bytes: 128 << 10,
            chunk_rows: 2048,
            sheets,
            types_only: true,
            unwanted: Arc::default(),
            skip: 0,
            threads: 1,
        }
    }
}

/// Something that was detected, skipped or assumed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub is_warning: bool,
    pub text: String,
    /// What differs from file to file, such as the words of a title.
    pub example: Option<String>,
}

impl Finding {
    pub fn note(text: impl Into<String>) -> Self {
        Self { is_warning: false, text: text.into(), example: None }
    }

    pub fn warning(text: impl Into<String>, example: Option<String>) -> Self {
        Self { is_warning: true, text: text.into(), example }
    }
}

/// How a text file is read, with its encoding where that was detected.
fn describe_text(mut format: String, text: &Text) -> Vec<Finding> {
    let Some(encoding) = text.detected_encoding() else { return vec![Finding::note(format)] };
    format += &format!(", encoding {encoding}");
    let doubt = format!("its accented letters barely show that it is {encoding}; if they are wrong, set encoding");
    [Finding::note(format)].into_iter().chain(text.is_doubtful.then(|| Finding::warning(doubt, None))).collect()
}

/// How a file ends, which says what an appended version of it has to send again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tail {
    /// More bytes could change any row.
    #[default]
    Sealed,
    /// After a whole row.
    Closed,
    /// In a row with no line end.
    Open,
}

trait Cutter: Send {
    fn next(&mut self) -> Result<Option<Cut>>;

    /// The format, and what was detected so far.
    fn describe(&self) -> Vec<Finding>;

    fn tail(&self) -> Tail {
        Tail::Sealed
    }
}

pub struct Cut {
    pub rows: u64,
    /// Which sheet the rows are from.
    pub section: usize,
    pub body: Box<dyn Rows>,
}

pub trait Rows: Send {
    /// Gives the sink its header, and then those of the cut's rows that are in `window`.
    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()>;
}
