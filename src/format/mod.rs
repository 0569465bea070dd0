//! From bytes to rows. Each format is a folder here and a line in one of the two lists below.
//!
//! A format opens a [`Cutter`], which runs alone and cuts a file at exact row boundaries. Any thread can
//! then parse a cut. A [`Reader`] finds a file's format, and gives its cuts as numbered chunks.

mod arrow;
mod avro;
pub mod columnar;
pub mod csv;
mod delta;
mod detect;
mod excel;
mod fingerprint;
mod fixed;
mod gathering;
mod growth;
mod html;
pub mod json;
mod markup;
mod options;
mod parquet;
mod raised;
mod reader;
mod record_paths;
pub mod transform;
mod xml;

use std::sync::Arc;

use anyhow::Result;

pub use self::detect::sheet_names;
pub use self::excel::are_covers;
pub use self::fingerprint::{Fingerprint, fingerprint, hash_rows, hash_start};
pub use self::growth::starts_as_before;
pub use self::options::{FormatName, ReadOptions, ReadRequest, Sheets};
pub use self::reader::Reader;
pub use self::record_paths::{RecordPaths, SavedPaths};
use crate::base::finding::Finding;
use crate::input::{Blob, Digest, Input, Text};
use crate::shape::Cut;
use crate::value::cut::Tail;

const BINARY_FORMATS: [&dyn BinaryFormat; 4] = [&parquet::Parquet, &excel::Excel, &avro::Avro, &arrow::Arrow];
/// A file is of the first format that claims it. Any text can be read as CSV, so that comes last.
const TEXT_FORMATS: [&dyn TextFormat; 5] = [&html::Html, &xml::Xml, &json::Json, &fixed::Fixed, &csv::Csv];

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
    fn fingerprint(&self, _: Input, _: &ReadOptions, _: &ReadRequest, _len: u64) -> Result<Option<u64>> {
        Ok(None)
    }
}

/// What a format of text may know of a file beside its text.
struct TextFile<'a> {
    extension: &'a str,
    options: &'a Arc<ReadOptions>,
    request: &'a ReadRequest,
    /// `None` where the text lies inside a wrapper.
    stored: Option<&'a Blob>,
    stored_bytes: u64,
}

impl TextFile<'_> {
    /// The end of a long file, where that can show at little cost that it is cut off, before any row is sent.
    fn last_text(&self, text: &Text) -> Result<Option<bytes::Bytes>> {
        const LENGTH: usize = 16 << 10;
        if text.is_exhausted() {
            return Ok(Some(text.pending()[text.pending().len().saturating_sub(LENGTH)..].to_vec().into()));
        }
        let Some(blob) = self.stored else { return Ok(None) };
        // UTF-16 cannot be searched as it is.
        Ok(blob.last_bytes(LENGTH as u64)?.filter(|bytes| !bytes.contains(&0)))
    }
}

/// A format that is told by a file's first text.
trait TextFormat: Sync {
    /// The values of `format` that choose it. The first is its name.
    fn names(&self) -> &'static [FormatName];

    /// Whether the file is in this format. `head` is its first text, from the first byte that is no space.
    fn claims(&self, head: &[u8], file: &TextFile) -> bool;

    /// `text` has read [`HEAD_BYTES`] or the whole file, and nothing has been taken from it.
    fn open(&self, text: Text, file: &TextFile) -> Result<Box<dyn Cutter>>;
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

    /// Whether it drops the rows of `skip_data_rows` itself, by their place in the grid.
    fn drops_leading_rows(&self) -> bool {
        false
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
    if text.is_guessed {
        let doubt = format!("it is not UTF-8, and is taken for {encoding}; if its letters are wrong, set encoding");
        findings.push(Finding::warning(doubt, None));
    }
    findings
}
