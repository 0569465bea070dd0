//! gzip, zstd, bzip2 and xz, told by their first bytes, behind the limit on inflation.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use flate2::bufread::GzDecoder;

use super::{Blob, Stream};
use crate::config::Limits;
use crate::store::SourceFault;

pub const EXTENSIONS: [&str; 7] = ["gz", "gzip", "zst", "zstd", "bz2", "bzip2", "xz"];
const BUFFER_BYTES: usize = 64 << 10;
/// Below this, a high ratio is no reason to look closer.
const HARMLESS_BYTES: u64 = 128 << 10;
/// `xz -9` needs 65 MiB; a header can ask for gigabytes.
const XZ_MEMORY_KIB: u32 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Codec {
    pub fn of(magic: &[u8]) -> Option<Self> {
        match magic {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if rest.starts_with(b"1AY") || rest.starts_with(b"\x17rE") || rest.len() < 3 =>
            {
                Some(Self::Bzip2)
            }
            [0xFD, b'7', b'z', b'X', b'Z', ..] => Some(Self::Xz),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        ["gzip", "zstd", "bzip2", "xz"][self as usize]
    }

    pub fn decoder(self, packed: impl BufRead + Send + 'static) -> io::Result<Stream> {
        Ok(match self {
            Self::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(packed)))),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, XZ_MEMORY_KIB)),
        })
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

/// Says that the data is at fault, unless it was the store.
pub fn blame(kind: &str, error: io::Error) -> io::Error {
    if error.get_ref().is_some_and(|inner| inner.is::<SourceFault>()) {
        return error;
    }
    io::Error::other(format!("its {kind} data is cut off or damaged ({error})"))
}

pub fn inflate(codec: Codec, packed: Stream, blob: Blob, limits: Limits) -> Result<Stream> {
    let used = Arc::new(AtomicU64::new(0));
    let counted = Counted { inner: BufReader::with_capacity(BUFFER_BYTES, packed), used: Arc::clone(&used) };
    Ok(Box::new(Inflating { decoder: codec.decoder(counted)?, codec, blob, limits, used, inflated: 0, vetted: false }))
}

struct Inflating {
    decoder: Stream,
    codec: Codec,
    blob: Blob,
    limits: Limits,
    used: Arc<AtomicU64>,
    inflated: u64,
    vetted: bool,
}

impl Inflating {
    /// Inflates a suspect file once for nothing, so that a bomb is refused before it floods the target.
    fn vet(&mut self) -> io::Result<()> {
        self.vetted = true;
        let packed = BufReader::with_capacity(BUFFER_BYTES, self.blob.stream().map_err(io::Error::other)?);
        let (mut decoder, mut buffer, mut inflated) = (self.codec.decoder(packed)?, vec![0; 4 * BUFFER_BYTES], 0);
        while let Ok(count @ 1..) = decoder.read(&mut buffer) {
            inflated += count as u64;
            self.limits.check_inflation(self.blob.size(), inflated).map_err(io::Error::other)?;
        }
        Ok(())
    }
}

impl Read for Inflating {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer).map_err(|error| blame(self.codec.name(), error))?;
        self.inflated += count as u64;
        self.limits.check_inflation(self.blob.size(), self.inflated).map_err(io::Error::other)?;
        let suspect = self.used.load(Ordering::Relaxed).saturating_mul(self.limits.inflate_ratio) / 2;
        if !self.vetted && self.inflated > suspect.max(HARMLESS_BYTES) {
            self.vet()?;
        }
        Ok(count)
    }
}

/// Counts the bytes that a decoder has really used.
struct Counted {
    inner: BufReader<Stream>,
    used: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Counted {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.inner.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.used.fetch_add(count as u64, Ordering::Relaxed);
        self.inner.consume(count);
    }
}
