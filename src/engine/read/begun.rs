//! What the sample has read of a file. The load goes on from there, and does not fetch or cut it again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::FileEnd;
use crate::base::parallel::lock;
use crate::format::Reader;
use crate::input::{Blob, Digest, File};
use crate::shape::Chunk;

/// A file from its first row on.
pub struct Begun {
    /// Each with a digest that covers it.
    pub chunks: VecDeque<(Chunk, Digest)>,
    pub rest: Rest,
    pub blob: Blob,
    pub hash_of_start: u64,
    pub how_it_is_read: Arc<str>,
}

/// What comes after the chunks.
pub enum Rest {
    Unread(Box<Reader>),
    End(FileEnd),
}

impl Begun {
    pub fn new(reader: Reader, blob: Blob) -> Self {
        let (hash_of_start, how_it_is_read) = (reader.hash_of_start, reader.how_it_is_read().into());
        Self { chunks: VecDeque::new(), rest: Rest::Unread(Box::new(reader)), blob, hash_of_start, how_it_is_read }
    }
}

impl FileEnd {
    /// It has no id or evidence yet.
    pub fn of(reader: &Reader) -> Self {
        Self {
            id: Default::default(),
            is_wrapped: reader.is_wrapped(),
            rows: reader.rows(),
            content: if reader.tail().is_some() { reader.whole_content() } else { reader.digest() },
            tail: reader.tail(),
            findings: reader.findings(),
            evidence: Default::default(),
        }
    }
}

/// Each can be taken once.
#[derive(Default)]
pub struct BegunFiles(Mutex<HashMap<usize, Box<Begun>>>);

/// A table has each file once, and all its copies share the listing's.
fn key_of(file: &Arc<File>) -> usize {
    Arc::as_ptr(file).addr()
}

impl BegunFiles {
    pub fn keep(&self, file: &Arc<File>, begun: Begun) {
        lock(&self.0).insert(key_of(file), Box::new(begun));
    }

    pub(super) fn has(&self, file: &Arc<File>) -> bool {
        lock(&self.0).contains_key(&key_of(file))
    }

    pub(super) fn take(&self, file: &Arc<File>) -> Option<Box<Begun>> {
        lock(&self.0).remove(&key_of(file))
    }
}
