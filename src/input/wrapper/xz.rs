//! xz.

use std::io;

use super::{Packed, Wrapper};
use crate::input::{Blob, Limits, Stream};

pub struct Xz;

impl Wrapper for Xz {
    fn name(&self) -> &'static str {
        "xz"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["xz"]
    }

    fn matches(&self, magic: &[u8]) -> bool {
        magic.starts_with(b"\xFD7zXZ")
    }

    fn open(&self, packed: Packed, blob: &Blob, limits: Limits) -> io::Result<Stream> {
        // `xz -9` needs 65 MiB, and a header can ask for gigabytes.
        let memory_kib = u32::try_from(limits.most_in_memory(blob.size()) >> 10).unwrap_or(u32::MAX);
        Ok(Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, memory_kib)))
    }
}
