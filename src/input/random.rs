//! Random access, for the formats that keep their index at their end.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes};

use super::spool::{Spool, Spooler};
use super::{Blob, Stream};
use crate::base::file_error::FileError;
use crate::base::parallel;

/// A stream longer than this is copied to a temporary file instead of to memory.
const MEMORY_BYTES: u64 = 8 << 20;
pub(super) const BLOCK_BYTES: u64 = 256 << 10;
/// A gap of this size costs less to read than a request does. Some writers leave one after each Parquet column.
pub const GAP_BYTES: u64 = 4 << 10;

#[derive(Clone)]
pub enum RandomAccess {
    Stored(Blob),
    Memory(Bytes),
    Spooled(Arc<Spool>),
}

impl RandomAccess {
    /// The file's bytes as they are stored: by ranges where the store serves them, else from a copy.
    pub fn of_stored(blob: Blob) -> Result<Self> {
        if let Some(copy) = blob.copy()? {
            return Ok(copy.clone());
        }
        if blob.has_ranges() { Ok(Self::Stored(blob)) } else { Self::copy(blob.stream()?) }
    }

    pub fn copy(stream: impl Read) -> Result<Self> {
        let mut spooler = Self::spooler();
        spooler.push_all(stream)?;
        Ok(spooler.finish())
    }

    pub(super) fn spooler() -> Spooler {
        Spooler::new(MEMORY_BYTES as usize)
    }

    pub fn whole(&self) -> Result<Stream> {
        self.stream(0..self.len())
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Stored(blob) => blob.size(),
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Spooled(spool) => spool.len,
        }
    }

    /// A range that may be too long to hold.
    pub fn stream(&self, range: Range<u64>) -> Result<Stream> {
        check_range(&range, self.len())?;
        Ok(match self {
            Self::Stored(blob) if blob.held().is_none() => Box::new(blob.paced_download(&blob.file.meta, range)),
            _ => Box::new(Pieces::new(self.clone(), &[range], BLOCK_BYTES)),
        })
    }

    /// The ranges one after another. A server is asked for several at once.
    pub fn stream_all(&self, ranges: &[Range<u64>]) -> Result<Stream> {
        match ranges {
            [only] => self.stream(only.clone()),
            _ => Ok(Box::new(Pieces::new(
                self.clone(),
                ranges,
                if self.is_remote() { 4 * BLOCK_BYTES } else { BLOCK_BYTES },
            ))),
        }
    }

    /// How many reads are worth making at once.
    pub fn reads_at_once(&self) -> usize {
        match self {
            Self::Stored(blob) if self.is_remote() => blob.store.capabilities().fetches,
            _ => 1,
        }
    }

    /// An archive is fetched as sparingly as its member is read.
    pub(super) fn for_reader_of(mut self, member: &Blob) -> Self {
        if let Self::Stored(archive) = &mut self {
            archive.reads_prefix_only = member.reads_prefix_only;
        }
        self
    }

    /// Whether each read is a request to a server.
    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Stored(blob) if blob.held().is_none() && blob.store.capabilities().remote)
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        check_range(&range, self.len())?;
        match self {
            Self::Stored(blob) => blob.range(range),
            Self::Memory(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            Self::Spooled(spool) => Ok(spool.read(range)?.into()),
        }
    }
}

pub(super) fn check_range(range: &Range<u64>, size: u64) -> Result<()> {
    ensure!(range.start <= range.end && range.end <= size, "it is cut off or damaged: it points past its own end");
    Ok(())
}

/// Reads ranges in pieces of a bounded size.
struct Pieces {
    source: RandomAccess,
    ranges: VecDeque<Range<u64>>,
    piece_bytes: u64,
    ready: VecDeque<Bytes>,
}

impl Pieces {
    fn new(source: RandomAccess, ranges: &[Range<u64>], piece_bytes: u64) -> Self {
        let ranges = ranges.iter().filter(|range| !range.is_empty()).cloned().collect();
        Self { source, ranges, piece_bytes, ready: VecDeque::new() }
    }

    /// The ranges that one read covers: the first part of a long one, or several that lie close together.
    fn next_piece(&mut self) -> Option<Vec<Range<u64>>> {
        let first = self.ranges.front_mut()?;
        let (start, limit) = (first.start, first.start.saturating_add(self.piece_bytes));
        if first.end > limit {
            first.start = limit;
            self.ranges.push_front(start..limit);
        }
        let (mut piece, mut end) = (Vec::new(), start);
        while let Some(range) =
            self.ranges.pop_front_if(|next| next.end <= limit && next.start >= end && next.start - end <= GAP_BYTES)
        {
            end = range.end;
            piece.push(range);
        }
        Some(piece)
    }

    fn read_piece(&self, piece: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let start = piece[0].start;
        let bytes = self.source.read(start..piece[piece.len() - 1].end)?;
        Ok(piece
            .iter()
            .map(|range| bytes.slice((range.start - start) as usize..(range.end - start) as usize))
            .collect())
    }

    fn fetch(&mut self) -> Result<()> {
        let (mut pieces, mut bytes, at_once) = (Vec::new(), 0, self.source.reads_at_once());
        while pieces.len() < at_once
            && bytes < MEMORY_BYTES
            && let Some(piece) = self.next_piece()
        {
            bytes += piece[piece.len() - 1].end - piece[0].start;
            pieces.push(piece);
        }
        for parts in parallel::map(&pieces, at_once, |piece| self.read_piece(piece)) {
            self.ready.extend(parts?);
        }
        Ok(())
    }
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() {
            self.fetch().map_err(FileError::from)?;
        }
        let Some(piece) = self.ready.front_mut() else { return Ok(0) };
        let count = buffer.len().min(piece.len());
        piece.copy_to_slice(&mut buffer[..count]);
        self.ready.pop_front_if(|piece| piece.is_empty());
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_ranges_share_a_read_and_give_only_their_own_bytes() {
        let file: Bytes = (0..5000u32).flat_map(u32::to_le_bytes).collect();
        let ranges = [0..10, 50..60, 60..61, 9000..9010, 9020..15_000, 15_001..15_002];
        let pieces = || Pieces::new(RandomAccess::Memory(file.clone()), &ranges, 5000);

        let mut planned = pieces();
        let counts: Vec<usize> = std::iter::from_fn(|| planned.next_piece()).map(|piece| piece.len()).collect();
        assert_eq!(counts, [3, 1, 1, 2]);

        let mut read = Vec::new();
        pieces().read_to_end(&mut read).unwrap();
        assert_eq!(read, ranges.map(|range| &file[range.start as usize..range.end as usize]).concat());
    }
}
