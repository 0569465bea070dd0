//! gzip, of one member or several.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

use super::{Packed, Wrapper};
use crate::input::{Blob, Limits, Stream};

pub struct Gzip;

impl Wrapper for Gzip {
    fn name(&self) -> &'static str {
        "gzip"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["gz", "gzip"]
    }

    fn matches(&self, magic: &[u8]) -> bool {
        magic.starts_with(b"\x1F\x8B")
    }

    fn open(&self, packed: Packed, _: &Blob, _: Limits) -> io::Result<Stream> {
        Ok(Box::new(GzipMembers(Some(GzDecoder::new(packed)))))
    }
}

/// One gzip member after another. Unlike the library's reader, and like `gzip`, it passes over the
/// zeros with which some tools fill their last block.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            if let count @ 1.. = member.read(buffer)? {
                return Ok(count);
            }
            let packed = member.get_mut();
            while let zeros @ 1.. = packed.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                packed.consume(zeros);
            }
            let has_more = !packed.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
