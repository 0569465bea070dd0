//! The hashes by which the ledger knows a file.

use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use xxhash_rust::xxh3::Xxh3;

use super::{ReadOptions, ReadRequest, Reader, Sheets, detect};
use crate::base::interrupt;
use crate::input::{Blob, ContentHasher, Digest, Input, Stream};
use crate::value::header::Header;
use crate::value::row::{Row, RowSink};

#[derive(Clone, Copy)]
pub struct Fingerprint {
    /// Its `len` counts bytes of content, whatever the format.
    pub content: Digest,
    /// The byte after those that were hashed, if there is more.
    pub next_byte: Option<u8>,
}

/// What a [`Reader`] with this request gives as the hash of a digest of `len`. No row is parsed.
pub fn fingerprint(blob: &Blob, len: u64, options: &ReadOptions, request: &ReadRequest) -> Result<Fingerprint> {
    let blob = blob.clone().hold_if_small()?;
    let mut input = Input::new(blob.clone(), options.limits);
    if let Some(format) = detect::binary_format(&mut input, options.format)? {
        let unwrapped = input.started().map(|content| content.hasher.clone());
        if let Some(hash) = format.fingerprint(input, options, request, len)? {
            let len = unwrapped.map_or(blob.size(), |hasher| hasher.digest().len);
            return Ok(Fingerprint { content: Digest { len, hash }, next_byte: None });
        }
        input = Input::new(blob, options.limits);
    }
    hash_start(input.into_stream()?, len)
}

/// The hash of a stream's first `len` bytes.
pub fn hash_start(stream: Stream, len: u64) -> Result<Fingerprint> {
    let (mut stream, hasher) = ContentHasher::follow(stream);
    let mut start = std::io::BufReader::with_capacity(256 << 10, stream.by_ref().take(len));
    std::io::copy(&mut start, &mut std::io::sink())?;
    let (content, mut after) = (hasher.digest(), Vec::new());
    // Two bytes, since big-endian UTF-16 puts a zero first.
    stream.take(2).read_to_end(&mut after)?;
    Ok(Fingerprint { content, next_byte: after.iter().find(|&&byte| byte != 0).or(after.first()).copied() })
}

#[derive(Default)]
struct RowHasher(Xxh3);

impl RowHasher {
    fn add(&mut self, text: &[u8]) {
        self.0.update(&(text.len() as u64).to_le_bytes());
        self.0.update(text);
    }
}

impl RowSink for RowHasher {
    fn header(&mut self, _: &Header) {}

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        for (index, &cell) in row.cells.iter().enumerate().filter(|(_, cell)| !row.is_empty(**cell)) {
            self.add(if index < header.len() { header.field(index).name.as_bytes() } else { b"" });
            self.add(row.text(cell));
        }
        self.add(b"\n");
        ControlFlow::Continue(())
    }
}

/// The hash of the names and values in a file's first rows, or `None` if it has fewer. It stays the
/// same when a later row is mended, however the file is then saved.
pub fn hash_rows(blob: &Blob, sheets: &Sheets, options: &Arc<ReadOptions>, rows: u64) -> Result<Option<u64>> {
    let mut hasher = RowHasher::default();
    Ok(add_rows(&mut hasher, blob, sheets, options, rows)?.then(|| hasher.0.digest()))
}

/// Of as many of the first rows as tell one file from another. What is wrong with it is left for the load to report.
pub(super) fn hash_first_rows(blob: &Blob, sheets: &Sheets, options: &Arc<ReadOptions>) -> u64 {
    let mut hasher = RowHasher::default();
    add_rows(&mut hasher, blob, sheets, options, 1000).ok();
    hasher.0.digest()
}

/// Returns whether it has that many.
fn add_rows(
    hasher: &mut RowHasher,
    blob: &Blob,
    sheets: &Sheets,
    options: &Arc<ReadOptions>,
    rows: u64,
) -> Result<bool> {
    let mut request = ReadRequest::first_rows(sheets.clone());
    // Small cuts, so that it does not read on into the damage.
    request.size.bytes = 4 << 10;
    let mut reader = Reader::open(Input::new(blob.clone().hold_if_small()?, options.limits), options, &request)?;
    let mut hashed = 0;
    while hashed < rows {
        interrupt::check()?;
        let Some(mut chunk) = reader.next()? else { return Ok(false) };
        chunk.truncate(rows - chunk.first_row);
        hashed += chunk.rows();
        chunk.read(hasher)?;
    }
    Ok(true)
}
