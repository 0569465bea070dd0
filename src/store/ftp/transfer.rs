//! A download. FTP cannot tie one to a version of the file, so each span is held back until the file is
//! known to be unchanged.

use std::io::Read;
use std::sync::Arc;

use anyhow::Result;
use bytes::{Buf, Bytes};

use super::Pool;
use super::client::{Client, Data};
use super::listing::{modified, size};
use crate::store::names::ServerPath;
use crate::store::retry::as_temporary;
use crate::store::tls::connection_error;
use crate::store::{Body, Expectation, Request};

const SPAN_BYTES: u64 = 4 << 20;
const SAMPLE_SPAN_BYTES: u64 = 128 << 10;

pub struct Transfer {
    pool: Arc<Pool>,
    running: Option<(Client, Data)>,
    path: ServerPath,
    expected: Expectation,
    left: u64,
    reaches_the_end: bool,
    is_for_a_sample: bool,
    span: Bytes,
    has_grown: bool,
}

impl Transfer {
    pub fn start(pool: &Arc<Pool>, path: ServerPath, request: &Request) -> Result<Self> {
        let mut client = pool.take()?;
        let data = match client.transfer("RETR", &path.0, request.range.start)? {
            Ok(data) => data,
            Err(refusal) => {
                pool.give_back(client);
                return Err(refusal.error());
            }
        };
        Ok(Self {
            pool: Arc::clone(pool),
            running: Some((client, data)),
            path,
            expected: request.expectation(),
            left: request.range.end - request.range.start,
            reaches_the_end: request.range.end == request.file.size,
            is_for_a_sample: request.is_for_a_sample,
            span: Bytes::new(),
            has_grown: false,
        })
    }

    fn next_span(&mut self) -> Result<Vec<u8>> {
        let Some((mut client, mut data)) = self.running.take() else { return Ok(Vec::new()) };
        let wanted = self.left.min(if self.is_for_a_sample { SAMPLE_SPAN_BYTES } else { SPAN_BYTES });
        let mut span = Vec::with_capacity(wanted as usize);
        let outcome = data.by_ref().take(wanted).read_to_end(&mut span);
        self.left -= span.len() as u64;
        // The connection can be used again only if the server has nothing more to send.
        if span.len() as u64 == wanted && self.left > 0 {
            self.running = Some((client, data));
        } else if self.left == 0 && self.reaches_the_end && matches!(data.read(&mut [0]), Ok(0)) {
            drop(data);
            if client.final_reply().is_ok() {
                self.pool.give_back(client);
            }
        } else {
            drop((client, data));
        }
        if !self.is_for_a_sample || self.running.is_none() {
            self.has_grown = self.check()?;
        }
        match outcome {
            Err(error) if span.is_empty() => Err(connection_error(error)),
            _ => Ok(span),
        }
    }

    fn check(&mut self) -> Result<bool> {
        let (path, expected) = (&self.path, self.expected);
        let check = |client: &mut Client| expected.check(size(client, path)?, modified(client, path)?);
        match self.pool.once(check) {
            // The server may allow only one connection. The download then goes on from here on a new one.
            Err(error) if as_temporary(&error).is_some() => {
                self.running = None;
                self.pool.retrying(check)
            }
            outcome => outcome,
        }
    }
}

impl Body for Transfer {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.span.is_empty() {
            self.span = self.next_span()?.into();
        }
        let count = buffer.len().min(self.span.len());
        self.span.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }

    fn is_in_doubt(&self) -> bool {
        self.has_grown
    }
}
