//! The hash by which the ledger knows a file, taken without reading its rows.

use std::io::Read;

use anyhow::Result;

use super::{ReadOptions, detect};
use crate::input::{Blob, ContentHasher, Input};

#[derive(Clone, Copy)]
pub struct Fingerprint {
    pub hash: u64,
    /// The byte after those that were hashed.
    pub next_byte: Option<u8>,
    /// The hash covers only the end of a Parquet file.
    pub is_partial: bool,
}

/// The hash that a [`super::Reader`] gives for a file's first `len` bytes.
pub fn fingerprint(blob: &Blob, len: u64, options: &ReadOptions) -> Result<Fingerprint> {
    let blob = blob.clone().hold_if_small()?;
    let mut input = Input::new(blob.clone(), options.limits);
    match detect::binary_format(&mut input, options.format)? {
        Some(format) => {
            if let Some(hash) = format.own_hash(input)? {
                return Ok(Fingerprint { hash, next_byte: None, is_partial: true });
            }
        }
        // Some servers allow only one download at a time.
        None => drop(input),
    }
    hash_start(&blob, len)
}

/// The hash of a file's first `len` bytes as they are stored, whatever its format.
pub fn hash_start(blob: &Blob, len: u64) -> Result<Fingerprint> {
    let (mut stream, hasher) = ContentHasher::follow(blob.stream()?);
    let mut start = std::io::BufReader::with_capacity(256 << 10, stream.by_ref().take(len));
    std::io::copy(&mut start, &mut std::io::sink())?;
    let (hash, mut after) = (hasher.digest().hash, [0; 2]);
    // Two bytes, since big-endian UTF-16 puts a zero first.
    let count = stream.read(&mut after)?;
    Ok(Fingerprint { hash, next_byte: after[..count].iter().copied().find(|&byte| byte != 0), is_partial: false })
}
