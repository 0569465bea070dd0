//! The stored bytes of one file.

use std::io::{Cursor, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use bytes::Bytes;

use super::random::check_range;
use super::{File, Keys, Limits, MAGIC_BYTES, RandomAccess, Stream};
use crate::base::file_error::FileError;
use crate::store::{Download, FileMeta, Store};

/// A file up to this size is read in one go.
pub const SMALL_FILE: u64 = 256 << 10;

#[derive(Clone)]
pub struct Blob {
    pub store: Arc<dyn Store>,
    pub file: Arc<File>,
    pub keys: Arc<Keys>,
    /// Read only the bytes that were listed, even if more have been appended since.
    pub may_grow: bool,
    /// The reader will stop early, so fetch little at a time.
    pub reads_prefix_only: bool,
    held: Option<Bytes>,
    /// The download of a file that comes only as a whole. It is kept, since another might have other bytes.
    copy: Option<Arc<OnceLock<Result<RandomAccess, FileError>>>>,
}

impl Blob {
    pub fn new(store: &Arc<dyn Store>, file: &Arc<File>, keys: &Arc<Keys>) -> Self {
        Self {
            store: Arc::clone(store),
            file: Arc::clone(file),
            keys: Arc::clone(keys),
            may_grow: false,
            reads_prefix_only: false,
            held: None,
            copy: file.copy.as_ref().map(|_| Arc::default()),
        }
    }

    /// A file that comes only as a whole is downloaded for this. Should that fail, the next read says so.
    pub fn size(&self) -> u64 {
        self.copy().ok().flatten().map_or(self.file.meta.size, RandomAccess::len)
    }

    pub(super) fn copy(&self) -> Result<Option<&RandomAccess>> {
        let Some((own, shared)) = self.copy.as_ref().zip(self.file.copy.as_ref()) else { return Ok(None) };
        Ok(Some(own.get_or_init(|| Ok(shared.bytes()?)).as_ref().map_err(FileError::clone)?))
    }

    pub fn is_small(&self) -> bool {
        self.size() <= SMALL_FILE
    }

    /// Reads the file into memory, so that later reads cost nothing.
    pub fn hold(self) -> Result<Self> {
        if self.held.is_some() || self.copy()?.is_some_and(|copy| copy.len() > SMALL_FILE) {
            return Ok(self);
        }
        let bytes = read_exactly(self.stream()?, self.size())?;
        Ok(self.holding(bytes))
    }

    pub fn holding(self, bytes: Bytes) -> Self {
        Self { held: Some(bytes), ..self }
    }

    pub fn hold_if_small(self) -> Result<Self> {
        if self.is_small() { self.hold() } else { Ok(self) }
    }

    fn download(&self, file: &FileMeta, range: Range<u64>) -> Download {
        Download::new(&self.store, file, range, self.may_grow)
    }

    /// As [`Self::download`], for a reader that may not go on to the end.
    pub(super) fn paced_download(&self, file: &FileMeta, range: Range<u64>) -> Download {
        let download = self.download(file, range);
        if self.reads_prefix_only { download.for_a_sample() } else { download }
    }

    pub(super) fn held(&self) -> Option<&Bytes> {
        self.held.as_ref()
    }

    /// The bytes as they are stored; for a member, as they were before they went into the archive.
    pub fn stream(&self) -> Result<Stream> {
        Ok(match (&self.held, &self.file.member) {
            (Some(bytes), _) => Box::new(Cursor::new(bytes.clone())),
            (None, Some(member)) => member.open(self)?,
            (None, None) => match self.copy()? {
                Some(copy) => copy.whole()?,
                None => Box::new(self.paced_download(&self.file.meta, 0..self.size())),
            },
        })
    }

    /// Whether [`Self::range`] is cheap.
    pub fn has_ranges(&self) -> bool {
        self.held.is_some() || self.copy.is_some() || self.file.member.is_none() && self.store.capabilities().ranges
    }

    pub(super) fn range(&self, range: Range<u64>) -> Result<Bytes> {
        if let Some(copy) = self.copy()? {
            return copy.read(range);
        }
        check_range(&range, self.size())?;
        match &self.held {
            Some(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            None => read_exactly(self.download(&self.file.meta, range.clone()), range.end - range.start),
        }
    }

    /// Whether it must prove its signer itself, since no archive around it has.
    pub fn lacks_signature(&self) -> bool {
        self.keys.pgp_signer.is_some() && !self.file.member.as_ref().is_some_and(|member| member.is_signed)
    }

    /// The last bytes as stored, where they can be had without reading the rest.
    pub fn last_bytes(&self, count: u64) -> Result<Option<Bytes>> {
        self.has_ranges().then(|| self.range(self.size().saturating_sub(count)..self.size())).transpose()
    }

    /// The members of an archive share what it may inflate to, each by its size.
    pub fn check_inflation(&self, limits: Limits, inflated: u64) -> Result<(), FileError> {
        match &self.file.member {
            None => limits.check_inflation(self.size(), inflated),
            Some(member) => {
                limits.check_inflation(member.archive.size, member.scaled_to_archive(self.size(), inflated))
            }
        }
    }

    /// The first bytes as stored, where they can be had without starting a long download.
    pub fn peek(&self) -> Result<Option<Bytes>> {
        self.has_ranges().then(|| self.range(0..self.size().min(MAGIC_BYTES))).transpose()
    }
}

/// Also reads the end of the stream, which is where a checksum is checked.
fn read_exactly(mut stream: impl Read, size: u64) -> Result<Bytes> {
    let mut bytes = vec![0; size.try_into()?];
    stream.read_exact(&mut bytes)?;
    anyhow::ensure!(stream.read(&mut [0])? == 0, "it is longer than its listing says");
    Ok(bytes.into())
}
