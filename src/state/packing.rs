//! Lists in state are bytes, with a checksum, as base64.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use xxhash_rust::xxh3::xxh3_64;

pub fn write_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Adds a checksum, so that damage cannot pass for a shorter list.
pub fn seal(mut bytes: Vec<u8>) -> String {
    bytes.extend_from_slice(&(xxh3_64(&bytes) as u32).to_le_bytes());
    BASE64.encode(bytes)
}

pub fn unseal(text: &str) -> Result<Bytes> {
    let mut bytes =
        BASE64.decode(text).ok().filter(|bytes| bytes.len() >= 4).context("its list of files cannot be decoded")?;
    let checksum = bytes.split_off(bytes.len() - 4);
    ensure!(checksum == (xxh3_64(&bytes) as u32).to_le_bytes(), "its list of files fails its checksum");
    Ok(Bytes { bytes, position: 0 })
}

/// The bytes of a list, read from the front. Each method gives `None` where they end too soon.
pub struct Bytes {
    bytes: Vec<u8>,
    position: usize,
}

impl Bytes {
    /// How many are left.
    pub fn len(&self) -> usize {
        self.bytes.len() - self.position
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn take(&mut self, count: usize) -> Option<&[u8]> {
        let taken = self.bytes[self.position..].get(..count)?;
        self.position += count;
        Some(taken)
    }

    /// A little-endian number of `count` bytes.
    pub fn fixed(&mut self, count: usize) -> Option<u64> {
        Some(self.take(count)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn varint(&mut self) -> Option<u64> {
        let length = self.bytes[self.position..].iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        Some(self.take(length)?.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7F)))
    }

    /// A path that was written as the length of its start in `last`, and the rest. It becomes the new `last`.
    pub fn path(&mut self, last: &mut Vec<u8>) -> Option<Box<str>> {
        last.truncate(self.varint()?.try_into().ok()?);
        let rest = self.varint()?.try_into().ok()?;
        last.extend_from_slice(self.take(rest)?);
        str::from_utf8(last).ok().map(Box::from)
    }
}
