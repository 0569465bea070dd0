//! [`RandomAccess`] for the libraries that seek.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use bytes::Bytes;

use super::random::{BLOCK_BYTES, RandomAccess};
use crate::base::file_error::FileError;

/// `Read + Seek` over random access, a block at a time.
#[derive(Clone)]
pub struct Seekable {
    source: RandomAccess,
    at: u64,
    block_start: u64,
    block: Bytes,
    /// In the order of their offsets.
    patches: Arc<[Patch]>,
}

/// A change to one byte as it is read: its offset, the bits to replace, and their new value.
pub type Patch = (u64, u8, u8);

impl Seekable {
    pub fn new(source: RandomAccess) -> Self {
        Self { source, at: 0, block_start: 0, block: Bytes::new(), patches: Arc::default() }
    }

    pub fn patched(self, mut patches: Vec<Patch>) -> Self {
        patches.sort_unstable();
        Self { patches: patches.into(), ..self }
    }
}

impl Read for Seekable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.at >= self.source.len() {
            return Ok(0);
        }
        if !(self.block_start..self.block_start + self.block.len() as u64).contains(&self.at) {
            let start = self.at - self.at % BLOCK_BYTES;
            self.block =
                self.source.read(start..self.source.len().min(start + BLOCK_BYTES)).map_err(FileError::from)?;
            self.block_start = start;
        }
        let count = (&self.block[(self.at - self.block_start) as usize..]).read(buffer)?;
        let (start, end) = (self.at, self.at + count as u64);
        for &(offset, mask, bits) in self.patches[self.patches.partition_point(|patch| patch.0 < start)..]
            .iter()
            .take_while(|patch| patch.0 < end)
        {
            let byte = &mut buffer[(offset - start) as usize];
            *byte = *byte & !mask | bits & mask;
        }
        self.at = end;
        Ok(count)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.source.len().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidInput, "it is cut off: it points before its own start")
        })?;
        Ok(self.at)
    }
}
