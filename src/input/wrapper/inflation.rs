//! Holds every layer of a file to `max_inflate_ratio`, measured against the file's stored size.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Packed, Wrapper};
use crate::base::file_error::FileError;
use crate::input::{Blob, Limits, Stream, blame};

const BUFFER_BYTES: usize = 64 << 10;
/// Below this, a high ratio is no reason to look closer.
const HARMLESS_BYTES: u64 = 128 << 10;

#[derive(Clone)]
pub struct InflationGuard {
    blob: Blob,
    limits: Limits,
    /// The wrappers opened so far, the outermost first.
    layers: Vec<&'static dyn Wrapper>,
    stored_bytes_used: Arc<AtomicU64>,
}

impl InflationGuard {
    pub fn new(blob: &Blob, limits: Limits) -> Self {
        Self { blob: blob.clone(), limits, layers: Vec::new(), stored_bytes_used: Arc::default() }
    }

    /// Opens the next layer.
    pub fn open(&mut self, wrapper: &'static dyn Wrapper, packed: Stream) -> io::Result<Stream> {
        let inner = BufReader::with_capacity(BUFFER_BYTES, packed);
        let packed: Packed = if self.layers.is_empty() {
            Box::new(Counted { inner, used: Arc::clone(&self.stored_bytes_used) })
        } else {
            Box::new(inner)
        };
        self.layers.push(wrapper);
        let decoder = wrapper.open(packed, &self.blob, self.limits)?;
        Ok(Box::new(Inflating { decoder, name: wrapper.name(), guard: self.clone(), inflated: 0, is_vetted: false }))
    }

    fn looks_like_a_bomb(&self, inflated: u64) -> bool {
        let half_the_limit =
            self.stored_bytes_used.load(Ordering::Relaxed).saturating_mul(self.limits.inflate_ratio) / 2;
        inflated > half_the_limit.max(HARMLESS_BYTES)
    }

    /// Inflates the whole file and keeps nothing, so that a bomb is refused before it floods the target.
    /// Damage is left for the real reading to meet.
    fn vet(&self) -> io::Result<()> {
        let mut stream = self.blob.stream().map_err(FileError::from)?;
        for wrapper in &self.layers {
            stream = wrapper.open(Box::new(BufReader::with_capacity(BUFFER_BYTES, stream)), &self.blob, self.limits)?;
        }
        let (mut buffer, mut inflated) = (vec![0; 4 * BUFFER_BYTES], 0);
        while let Ok(count @ 1..) = stream.read(&mut buffer) {
            inflated += count as u64;
            self.blob.check_inflation(self.limits, inflated)?;
        }
        Ok(())
    }
}

struct Inflating {
    decoder: Stream,
    name: &'static str,
    guard: InflationGuard,
    inflated: u64,
    is_vetted: bool,
}

impl Read for Inflating {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer).map_err(|error| blame(self.name, error))?;
        self.inflated += count as u64;
        self.guard.blob.check_inflation(self.guard.limits, self.inflated)?;
        if !self.is_vetted && self.guard.looks_like_a_bomb(self.inflated) {
            self.is_vetted = true;
            self.guard.vet()?;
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
