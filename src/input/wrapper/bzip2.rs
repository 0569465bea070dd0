//! bzip2, of one stream or several.

use std::io;

use super::{Packed, Wrapper};
use crate::input::{Blob, Limits, Stream};

pub struct Bzip2;

impl Wrapper for Bzip2 {
    fn name(&self) -> &'static str {
        "bzip2"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["bz2", "bzip2"]
    }

    fn matches(&self, magic: &[u8]) -> bool {
        // Text may start with "BZh9" too, so the mark of a block or of the end must follow.
        let [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..] = magic else { return false };
        rest.starts_with(b"1AY") || rest.starts_with(b"\x17rE") || rest.len() < 3
    }

    fn open(&self, packed: Packed, _: &Blob, _: Limits) -> io::Result<Stream> {
        Ok(Box::new(::bzip2::bufread::MultiBzDecoder::new(packed)))
    }
}
