//! Serves the pages of one row group from a few large reads and not from many small ones.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

use super::group::GroupBytes;
use super::sizes;
use crate::base::file_error::FileError;
use crate::base::parallel::{self, lock};
use crate::input::{GAP_BYTES, Limits};

/// It holds a dictionary and a first page, as most writers make them.
const REMOTE_BLOCK: u64 = 2 << 20;
const LOCAL_BLOCK: u64 = 16 << 10;

/// A span of the file, and the block of it that was read last.
struct Lane {
    span: Range<u64>,
    block: Mutex<(u64, Bytes)>,
}

#[derive(Clone)]
pub struct GroupSource {
    bytes: Arc<GroupBytes>,
    lanes: Arc<[Lane]>,
    block_bytes: u64,
    limits: Limits,
    /// The library turns our errors into text, which would make an outage look like damage.
    failure: Arc<OnceLock<FileError>>,
}

impl GroupSource {
    /// `columns` are the spans of the selected column chunks.
    pub fn new(bytes: GroupBytes, mut columns: Vec<Range<u64>>, limits: Limits) -> Result<Self> {
        // A kept copy lacks the gaps.
        let (block_bytes, gap) = if bytes.is_remote() { (REMOTE_BLOCK, GAP_BYTES) } else { (LOCAL_BLOCK, 0) };
        columns.sort_by_key(|span| span.start);
        // Small neighbours share one read.
        columns.dedup_by(|next, kept| {
            let is_near = next.start.checked_sub(kept.end).is_some_and(|between| between <= gap);
            let joins = is_near && next.end - kept.start <= block_bytes;
            kept.end = if joins { next.end } else { kept.end };
            joins
        });
        let source = Self {
            bytes: Arc::new(bytes),
            lanes: columns.into_iter().map(|span| Lane { span, block: Mutex::default() }).collect(),
            block_bytes,
            limits,
            failure: Arc::default(),
        };
        // The library would ask for each column's first page in turn.
        if source.bytes.is_remote() {
            let start = |lane: &Lane| source.at_least(lane.span.start, 1).map(drop);
            parallel::map(&source.lanes, source.bytes.reads_at_once(), start).into_iter().collect::<Result<()>>()?;
        }
        Ok(source)
    }

    /// The failed read behind an error of the library, or else that error.
    pub fn explain(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        match self.failure.get() {
            Some(failure) => failure.clone().into(),
            None => error.into(),
        }
    }

    fn remember(&self, error: anyhow::Error) -> io::Error {
        self.failure.get_or_init(|| error.into()).clone().into()
    }

    /// At least `length` bytes from `start`.
    fn at_least(&self, start: u64, length: u64) -> Result<Bytes> {
        let end = start.saturating_add(length);
        let lane = self.lanes.get(self.lanes.partition_point(|lane| lane.span.end <= start));
        let Some(lane) = lane.filter(|lane| lane.span.start <= start && end <= lane.span.end) else {
            return self.bytes.read(start..end);
        };
        let (block_start, block) = &mut *lock(&lane.block);
        if start < *block_start || end > *block_start + block.len() as u64 {
            let from = if lane.span.end - lane.span.start <= self.block_bytes { lane.span.start } else { start };
            *block = self.bytes.read(from..end.max(from + self.block_bytes).min(lane.span.end))?;
            *block_start = from;
        }
        Ok(block.slice((start - *block_start) as usize..))
    }
}

impl Length for GroupSource {
    fn len(&self) -> u64 {
        self.bytes.file_len()
    }
}

impl ChunkReader for GroupSource {
    type T = Onward;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Onward> {
        const START_OF_HEADER: u64 = 8;
        let ready = self.at_least(start, START_OF_HEADER).map_err(|error| self.remember(error))?;
        let page = sizes::of_page(&ready).unwrap_or(0);
        self.limits.check_in_memory(self.len(), page).map_err(|error| self.remember(error.into()))?;
        Ok(Onward { source: self.clone(), at: start, ready })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let bytes = self.at_least(start, length as u64).map_err(|error| self.remember(error))?;
        Ok(bytes.slice(..length))
    }
}

/// Reads on from an offset; the library uses it for page headers.
pub struct Onward {
    source: GroupSource,
    at: u64,
    ready: Bytes,
}

impl Read for Onward {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() {
            self.ready = self.source.at_least(self.at, 1).map_err(|error| self.source.remember(error))?;
        }
        let count = (&self.ready[..]).read(buffer)?;
        bytes::Buf::advance(&mut self.ready, count);
        self.at += count as u64;
        Ok(count)
    }
}
