//! A range of a file as one reader, however many requests that takes.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use bytes::{Buf, Bytes};

use super::retry::{Backoff, temporary};
use super::{Body, FileMeta, Request, Store, changed};
use crate::base::file_error::{ErrorKind, FileError};

const FIRST_WINDOW: u64 = 512 << 10;
/// Once a file is in doubt, this much at a time is read twice, with the last bytes that were handed on.
const VERIFIED_BYTES: u64 = 4 << 20;
const REMEMBERED_BYTES: usize = 32 << 10;

pub struct Download {
    requests: Requests,
    last_bytes: Vec<u8>,
    verified: Bytes,
}

/// Asks for what is left of a range until it has it all.
struct Requests {
    store: Arc<dyn Store>,
    file: FileMeta,
    left: Range<u64>,
    may_grow: bool,
    is_for_a_sample: bool,
    is_of_a_stream: bool,
    /// The most to ask for next.
    window: u64,
    /// The open body and the offset at which it ends.
    body: Option<(Box<dyn Body>, u64)>,
    backoff: Backoff,
    is_in_doubt: bool,
}

impl Download {
    pub fn new(store: &Arc<dyn Store>, file: &FileMeta, range: Range<u64>, may_grow: bool) -> Self {
        Self { requests: Requests::new(store, file, range, may_grow), last_bytes: Vec::new(), verified: Bytes::new() }
    }

    /// For a reader that will stop early: asks for a little, then for twice as much each time.
    pub fn for_a_sample(mut self) -> Self {
        let capabilities = self.requests.store.capabilities();
        if capabilities.remote && capabilities.ranges {
            self.requests.window = FIRST_WINDOW;
        }
        self.requests.is_for_a_sample = true;
        self
    }

    /// A file that has grown may have been rewritten too. If these bytes and those before them read the same
    /// again, no row across them is made of two versions.
    fn verify(&mut self, fresh: &[u8]) -> io::Result<Bytes> {
        let mut span = [&self.last_bytes, fresh].concat();
        self.requests.by_ref().take(VERIFIED_BYTES).read_to_end(&mut span)?;
        // Some servers allow only one download at a time.
        self.requests.body = None;
        self.requests.is_in_doubt = false;
        let Requests { store, file, left, may_grow, is_of_a_stream, .. } = &self.requests;
        let again = Requests::new(store, file, left.start - span.len() as u64..left.start, *may_grow);
        let mut second = Vec::with_capacity(span.len());
        Requests { is_of_a_stream: *is_of_a_stream, ..again }.read_to_end(&mut second)?;
        if second != span {
            return Err(FileError::from(changed()).into());
        }
        Ok(Bytes::from(span).slice(self.last_bytes.len()..))
    }

    fn remember(&mut self, bytes: &[u8]) {
        let kept = REMEMBERED_BYTES.saturating_sub(bytes.len());
        self.last_bytes.drain(..self.last_bytes.len().saturating_sub(kept));
        self.last_bytes.extend_from_slice(&bytes[bytes.len().saturating_sub(REMEMBERED_BYTES)..]);
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut count = 0;
        if self.verified.is_empty() {
            count = self.requests.read(buffer)?;
            if self.requests.is_in_doubt && !self.requests.is_for_a_sample {
                self.verified = self.verify(&buffer[..count])?;
            }
        }
        if !self.verified.is_empty() {
            count = buffer.len().min(self.verified.len());
            self.verified.copy_to_slice(&mut buffer[..count]);
        }
        if !self.requests.left.is_empty() {
            self.remember(&buffer[..count]);
        }
        Ok(count)
    }
}

impl Requests {
    fn new(store: &Arc<dyn Store>, file: &FileMeta, range: Range<u64>, may_grow: bool) -> Self {
        Self {
            store: Arc::clone(store),
            file: file.clone(),
            is_of_a_stream: range.start == 0,
            left: range,
            may_grow,
            is_for_a_sample: false,
            window: u64::MAX,
            body: None,
            backoff: Backoff::new(store.capabilities().retries),
            is_in_doubt: false,
        }
    }

    fn attempt(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let (mut body, end) = match self.body.take() {
            Some(open) => open,
            None => {
                let Self { may_grow, is_for_a_sample, is_of_a_stream, .. } = *self;
                let end = self.left.end.min(self.left.start.saturating_add(self.window));
                let range = self.left.start..end;
                (self.store.open(&Request { file: &self.file, range, may_grow, is_for_a_sample, is_of_a_stream })?, end)
            }
        };
        let wanted = buffer.len().min((end - self.left.start).try_into().unwrap_or(usize::MAX));
        let count = body.read(&mut buffer[..wanted])?;
        if count == 0 {
            return Err(temporary("the download ended early"));
        }
        self.is_in_doubt |= body.is_in_doubt();
        self.left.start += count as u64;
        if self.left.start < end {
            self.body = Some((body, end));
        } else {
            self.window = self.window.saturating_mul(2);
            body.finish();
        }
        Ok(count)
    }
}

impl Read for Requests {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.left.is_empty() && !buffer.is_empty() {
            match self.attempt(buffer) {
                Ok(count) => {
                    self.backoff.reset();
                    return Ok(count);
                }
                Err(error) => {
                    self.backoff.wait_or_fail(error).map_err(|error| FileError::classify(&error, ErrorKind::Store))?
                }
            }
        }
        Ok(0)
    }
}
