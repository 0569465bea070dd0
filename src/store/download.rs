//! A range of a file as one reader, however many requests that takes.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::retry::{Backoff, as_temporary, temporary};
use super::{Body, FileMeta, Request, Store};
use crate::base::file_error::{ErrorKind, FileError};

const FIRST_WINDOW: u64 = 512 << 10;

pub struct Download {
    store: Arc<dyn Store>,
    file: FileMeta,
    left: Range<u64>,
    may_grow: bool,
    /// The most to ask for next.
    window: u64,
    /// The open body and the offset at which it ends.
    body: Option<(Box<dyn Body>, u64)>,
    backoff: Backoff,
}

impl Download {
    pub fn new(store: &Arc<dyn Store>, request: Request) -> Self {
        Self {
            store: Arc::clone(store),
            file: request.file.clone(),
            left: request.range,
            may_grow: request.may_grow,
            window: u64::MAX,
            body: None,
            backoff: Backoff::new(store.capabilities().retries),
        }
    }

    /// For a reader that will stop early: asks for a little, then for twice as much each time.
    pub fn for_a_prefix(mut self) -> Self {
        let capabilities = self.store.capabilities();
        if capabilities.remote && capabilities.ranges {
            self.window = FIRST_WINDOW;
        }
        self
    }

    fn attempt(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let (mut body, end) = match self.body.take() {
            Some(open) => open,
            None => {
                let end = self.left.end.min(self.left.start.saturating_add(self.window));
                let request = Request { file: &self.file, range: self.left.start..end, may_grow: self.may_grow };
                (self.store.open(&request)?, end)
            }
        };
        let wanted = buffer.len().min((end - self.left.start).try_into().unwrap_or(usize::MAX));
        let count = body.read(&mut buffer[..wanted])?;
        if count == 0 {
            return Err(temporary("the download ended early"));
        }
        if self.left.start + (count as u64) < end {
            self.body = Some((body, end));
        } else {
            self.window = self.window.saturating_mul(2);
            // All the bytes are here, so only a change to the file still matters.
            if let Err(error) = body.finish()
                && as_temporary(&error).is_none()
            {
                return Err(error);
            }
        }
        self.left.start += count as u64;
        Ok(count)
    }
}

impl Read for Download {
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
