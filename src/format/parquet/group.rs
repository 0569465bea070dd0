//! The bytes of one row group that a load reads, and their hash. A footer has only counts and bounds,
//! so it does not show that a value was corrected.

use std::io::{self, BufReader};
use std::ops::Range;

use anyhow::Result;
use bytes::Bytes;

use crate::input::{ContentHasher, RandomAccess, Stream};

/// A download up to this size is kept in memory.
const SMALL_DOWNLOAD: u64 = 4 << 20;

#[derive(Clone)]
pub struct GroupBytes {
    file: RandomAccess,
    /// The selected column chunks, in order, with those that touch joined.
    runs: Vec<Range<u64>>,
    /// The runs, one after another, once they have been fetched from a server.
    copy: Option<RandomAccess>,
}

impl GroupBytes {
    pub fn new(file: RandomAccess, mut columns: Vec<Range<u64>>) -> Self {
        columns.sort_by_key(|span| span.start);
        columns.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self { file, runs: columns, copy: None }
    }

    fn stream(&self) -> Result<Stream> {
        self.file.stream_all(&self.runs)
    }

    pub fn size(&self) -> u64 {
        self.runs.iter().map(|run| run.end.saturating_sub(run.start)).fold(0, u64::saturating_add)
    }

    pub fn hash(&self) -> Result<u64> {
        let (stream, hasher) = ContentHasher::follow(self.stream()?);
        io::copy(&mut BufReader::with_capacity(128 << 10, stream), &mut io::sink())?;
        Ok(hasher.digest().hash)
    }

    /// As [`Self::hash`], and keeps a server's bytes so that decoding need not fetch them again.
    pub fn hash_and_keep(&mut self) -> Result<u64> {
        if !self.file.is_remote() || self.size() > SMALL_DOWNLOAD && tempfile::tempfile().is_err() {
            return self.hash();
        }
        let (stream, hasher) = ContentHasher::follow(self.stream()?);
        self.copy = Some(RandomAccess::copy(stream)?);
        Ok(hasher.digest().hash)
    }

    pub fn file_len(&self) -> u64 {
        self.file.len()
    }

    /// Whether each read is a request to a server.
    pub fn is_remote(&self) -> bool {
        self.copy.is_none() && self.file.is_remote()
    }

    pub fn reads_at_once(&self) -> usize {
        self.file.reads_at_once()
    }

    /// The range is one of the file.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if let Some(copy) = &self.copy {
            let mut run_starts_at = 0;
            for run in &self.runs {
                if run.start <= range.start && range.start <= range.end && range.end <= run.end {
                    let start = run_starts_at + range.start - run.start;
                    return copy.read(start..start + (range.end - range.start));
                }
                run_starts_at += run.end - run.start;
            }
        }
        self.file.read(range)
    }
}
