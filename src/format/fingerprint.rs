//! The hashes by which the ledger knows a file.

use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use xxhash_rust::xxh3::Xxh3;

use super::{ReadOptions, ReadRequest, Reader, Sheets, detect};
use crate::base::interrupt;
use crate::input::{Blob, ContentHasher, Input};
use crate::value::row::{Header, Row, RowSink};

#[derive(Clone, Copy)]
pub struct Fingerprint {
    pub hash: u64,
    /// The byte after those that were hashed.
    pub next_byte: Option<u8>,
}

/// What a [`Reader`] with this request gives as the hash of a digest of `len`. No row is parsed.
pub fn fingerprint(blob: &Blob, len: u64, options: &ReadOptions, request: &ReadRequest) -> Result<Fingerprint> {
    let blob = blob.clone().hold_if_small()?;
    let mut input = Input::new(blob.clone(), options.limits);
    match detect::binary_format(&mut input, options.format)? {
        Some(format) => {
            if let Some(print) = format.fingerprint(input, options, request, len)? {
                return Ok(print);
            }
        }
        // Some servers allow only one download at a time.
        None => drop(input),
    }
    hash_start(&blob, len)
}

/// The hash of a file's first `len` bytes as they are stored, whatever its format.
fn hash_start(blob: &Blob, len: u64) -> Result<Fingerprint> {
    let (mut stream, hasher) = ContentHasher::follow(blob.stream()?);
    let mut start = std::io::BufReader::with_capacity(256 << 10, stream.by_ref().take(len));
    std::io::copy(&mut start, &mut std::io::sink())?;
    let (hash, mut after) = (hasher.digest().hash, [0; 2]);
    // Two bytes, since big-endian UTF-16 puts a zero first.
    let count = stream.read(&mut after)?;
    Ok(Fingerprint { hash, next_byte: after[..count].iter().copied().find(|&byte| byte != 0) })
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
    let mut request = ReadRequest { types_only: false, ..ReadRequest::sample(sheets.clone()) };
    // Small cuts, so that it does not read on into the damage.
    request.size.bytes = 4 << 10;
    let mut reader = Reader::open(Input::new(blob.clone().hold_if_small()?, options.limits), options, &request)?;
    let mut hasher = RowHasher::default();
    let mut hashed = 0;
    while hashed < rows {
        interrupt::check()?;
        let Some(mut chunk) = reader.next()? else { return Ok(None) };
        chunk.truncate(rows - chunk.first_row);
        hashed += chunk.rows();
        chunk.read(&mut hasher)?;
    }
    Ok(Some(hasher.0.digest()))
}
