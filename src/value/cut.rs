//! A file is cut into runs of whole rows, so that several threads can parse it.

use std::ops::Range;

use anyhow::Result;

use super::row::RowSink;

/// A cut ends at the first row past this many bytes, or at this many rows.
#[derive(Clone, Copy)]
pub struct CutSize {
    pub bytes: usize,
    pub rows: u64,
}

/// The unparsed rows of one cut.
pub trait Rows: Send + Sync {
    /// Gives the sink its header, even if there is no row, and then the rows whose index is in
    /// `window`. It stops without an error when the sink does.
    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()>;

    /// For text, its length. For cells, the memory that they take.
    fn bytes(&self) -> usize;

    /// Where that is much more than their bytes.
    fn memory(&self) -> usize {
        self.bytes()
    }
}

/// How a file ends, which says what has to be sent again once it has grown.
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
