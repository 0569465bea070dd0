//! From bytes to rows. Each format is a folder here and a line in one of the two lists below.
//!
//! A format opens a [`Cutter`], which runs alone and cuts a file at exact row boundaries. Any thread can
//! then parse a cut. A [`Reader`] finds a file's format, and gives its cuts as numbered chunks.

pub mod csv;
mod detect;
mod excel;
mod fingerprint;
mod growth;
pub mod json;
mod options;
mod parquet;
mod reader;

use std::sync::Arc;

use anyhow::Result;

pub use self::detect::sheet_names;
pub use self::fingerprint::{Fingerprint, fingerprint, hash_rows};
pub use self::growth::starts_as_before;
pub use self::options::{FormatName, ReadOptions, ReadRequest, Sheets};
pub use self::reader::Reader;
use crate::base::finding::Finding;
use crate::input::{Digest, Input, Text};
use crate::shape::Cut;
use crate::value::cut::Tail;

const BINARY_FORMATS: [&dyn BinaryFormat; 2] = [&parquet::Parquet, &excel::Excel];
/// A file is of the first format that claims it. Any text can be read as CSV, so that comes last.
const TEXT_FORMATS: [&dyn TextFormat; 2] = [&json::Json, &csv::Csv];

/// How much text settles the format and the dialect.
const HEAD_BYTES: usize = 64 << 10;

/// A format that is told by a file's first bytes.
trait BinaryFormat: Sync {
    fn name(&self) -> FormatName;

    /// Whether the first bytes, with every wrapper off, are this format's.
    fn matches(&self, magic: &[u8]) -> bool;

    /// Whether it reads by ranges, so that a file with no wrapper need not be fetched whole.
    fn reads_in_place(&self) -> bool {
        false
    }

    fn open(&self, input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Box<dyn Cutter>>;

    /// The sheets that can each be a table, or `None` if the format has no sheets.
    fn sheet_names(&self, _input: Input, _options: &ReadOptions) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// The hash that [`Cutter::own_digest`] gives with this `len`, without decoding any row.
    fn fingerprint(&self, _: Input, _: &ReadOptions, _: &ReadRequest, _len: u64) -> Result<Option<Fingerprint>> {
        Ok(None)
    }
}

/// A format that is told by a file's first text.
trait TextFormat: Sync {
    /// The values of `format` that choose it. The first is its name.
    fn names(&self) -> &'static [FormatName];

    /// Whether the file is in this format. `head` is its first text, from the first byte that is no space.
    fn claims(&self, head: &[u8], extension: &str) -> bool;

    /// `text` has read [`HEAD_BYTES`] or the whole file, and nothing has been taken from it.
    fn open(
        &self,
        text: Text,
        extension: &str,
        options: &Arc<ReadOptions>,
        request: &ReadRequest,
    ) -> Result<Box<dyn Cutter>>;
}

trait Cutter: Send {
    /// The next run of whole rows, or `None` at the end of the file. It is not called again after an error.
    fn next(&mut self) -> Result<Option<Cut>>;

    /// What was detected so far. The first finding names the format.
    fn describe(&self) -> Vec<Finding>;

    /// How the file ends. It counts only once `next` has given `None`.
    fn tail(&self) -> Tail {
        Tail::Sealed
    }

    /// Whether it stopped before a row, as [`ReadRequest::waits_from_row`] asks.
    fn is_waiting(&self) -> bool {
        false
    }

    /// The hash of what the cuts so far came from, where the format does not read every byte in order.
    /// Its `len` is in a unit of the format's own, and is never more than the file's size.
    fn own_digest(&self) -> Option<Digest> {
        None
    }
}

/// How a text file is read, with its encoding where that was detected.
fn describe_text(format: String, text: &Text) -> Vec<Finding> {
    let Some(encoding) = text.detected_encoding() else { return vec![Finding::note(format)] };
    let mut findings = vec![Finding::note(format!("{format}, encoding {encoding}"))];
    if text.is_doubtful {
        let doubt = format!("its accented letters barely show that it is {encoding}; if they are wrong, set encoding");
        findings.push(Finding::warning(doubt, None));
    }
    findings
}
