//! Lists in state are bytes, with a checksum, as base64.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use xxhash_rust::xxh3::xxh3_64;

pub fn read_fixed(rest: &mut &[u8], count: usize) -> Option<u64> {
    Some(rest.split_off(..count)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

pub fn write_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn read_varint(rest: &mut &[u8]) -> Option<u64> {
    let length = rest.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(rest.split_off(..length)?.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7F)))
}

/// Adds a checksum, so that damage cannot pass for a shorter list.
pub fn seal(mut bytes: Vec<u8>) -> String {
    bytes.extend_from_slice(&(xxh3_64(&bytes) as u32).to_le_bytes());
    BASE64.encode(bytes)
}

pub fn unseal(text: &str) -> Result<Vec<u8>> {
    let mut bytes =
        BASE64.decode(text).ok().filter(|bytes| bytes.len() >= 4).context("its list of files cannot be decoded")?;
    let checksum = bytes.split_off(bytes.len() - 4);
    ensure!(checksum == (xxh3_64(&bytes) as u32).to_le_bytes(), "its list of files fails its checksum");
    Ok(bytes)
}
