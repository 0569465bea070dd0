//! Zstandard.

use std::io;

use super::{Packed, Wrapper};
use crate::input::{Blob, Limits, Stream};

pub struct Zstd;

impl Wrapper for Zstd {
    fn name(&self) -> &'static str {
        "zstd"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["zst", "zstd"]
    }

    fn matches(&self, magic: &[u8]) -> bool {
        // A file may start with a skippable frame.
        matches!(magic, [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..])
    }

    fn open(&self, packed: Packed, _: &Blob, _: Limits) -> io::Result<Stream> {
        let mut decoder = ::zstd::Decoder::with_buffer(packed)?;
        // As far as `zstd --long` goes. The memory is used only as the window fills.
        decoder.window_log_max(31)?;
        Ok(Box::new(decoder))
    }
}
