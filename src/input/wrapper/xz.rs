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

    fn open(&self, packed: Packed, _: &Blob, _: Limits) -> io::Result<Stream> {
        // `xz -9` needs 65 MiB, and a header can ask for gigabytes.
        const MEMORY_KIB: u32 = 1 << 20;
        Ok(Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, MEMORY_KIB)))
    }
}
