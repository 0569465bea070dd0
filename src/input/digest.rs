//! Hashes of content, taken as the bytes stream by.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::Stream;
use crate::base::parallel::lock;

/// The hash of a file's first `len` bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Digest {
    pub len: u64,
    pub hash: u64,
}

#[derive(Clone)]
pub enum ContentHasher {
    Done(Digest),
    Following(Arc<Mutex<(u64, Xxh3)>>),
}

impl ContentHasher {
    pub fn of(bytes: &[u8]) -> Self {
        Self::Done(Digest { len: bytes.len() as u64, hash: xxh3_64(bytes) })
    }

    pub fn follow(inner: Stream) -> (Stream, Self) {
        let seen = Arc::new(Mutex::new((0, Xxh3::new())));
        (Box::new(Hashing { inner, seen: Arc::clone(&seen) }), Self::Following(seen))
    }

    pub fn digest(&self) -> Digest {
        match self {
            Self::Done(digest) => *digest,
            Self::Following(seen) => {
                let (len, hash) = &*lock(seen);
                Digest { len: *len, hash: hash.digest() }
            }
        }
    }
}

struct Hashing {
    inner: Stream,
    seen: Arc<Mutex<(u64, Xxh3)>>,
}

impl Read for Hashing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let (len, hash) = &mut *lock(&self.seen);
        *len += count as u64;
        hash.update(&buffer[..count]);
        Ok(count)
    }
}
