//! Keeps the small files of a server for the rest of the run. A mailbox for file transfers deletes a file once it has
//! been read, and a run may read one several times: to compare it, to sample it and to load it.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{Body, Capabilities, Download, FileMeta, Listing, Request, Scope, Store};
use crate::base::parallel::lock;
use crate::base::scratch::Scratch;

/// Up to the first size, any read fetches all of a file. Up to the second, one is kept if it is read whole.
const ALWAYS_WHOLE: u64 = 4 << 20;
const LARGEST_KEPT: u64 = 16 << 20;
const MOST_BYTES: u64 = 1 << 30;
const MEMORY_BYTES: usize = 1 << 20;

pub struct FetchedOnce {
    server: Arc<dyn Store>,
    kept: Arc<Mutex<Kept>>,
}

/// The files, one after another.
struct Kept {
    bytes: Scratch,
    len: u64,
    /// By each file's stamp.
    starts: HashMap<u64, u64>,
    /// It is full, or the temporary folder cannot be written.
    is_closed: bool,
}

impl FetchedOnce {
    pub fn new(server: impl Store + 'static) -> Self {
        let kept = Kept { bytes: Scratch::new(MEMORY_BYTES), len: 0, starts: HashMap::new(), is_closed: false };
        Self { server: Arc::new(server), kept: Arc::new(Mutex::new(kept)) }
    }
}

impl Kept {
    fn add(&mut self, stamp: u64, mut file: &[u8]) {
        let appended = self.bytes.seek(SeekFrom::Start(self.len)).and_then(|_| io::copy(&mut file, &mut self.bytes));
        if let Ok(count) = appended {
            self.starts.insert(stamp, self.len);
            self.len += count;
        }
        self.is_closed = appended.is_err() || self.len >= MOST_BYTES;
    }
}

struct KeptBody {
    kept: Arc<Mutex<Kept>>,
    left: Range<u64>,
}

impl Body for KeptBody {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let bytes = &mut lock(&self.kept).bytes;
        bytes.seek(SeekFrom::Start(self.left.start))?;
        let count = bytes.take(self.left.end - self.left.start).read(buffer)?;
        self.left.start += count as u64;
        Ok(count)
    }
}

impl Store for FetchedOnce {
    fn capabilities(&self) -> Capabilities {
        self.server.capabilities()
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        self.server.list(scope)
    }

    fn look_up(&self, file: &FileMeta) -> Result<Option<FileMeta>> {
        self.server.look_up(file)
    }

    fn rename(&self, file: &FileMeta, to: &FileMeta) -> Result<bool> {
        self.server.rename(file, to)
    }

    fn open(&self, request: &Request) -> Result<Box<dyn Body>> {
        let (Request { file, range, .. }, stamp) = (request, request.file.stamp());
        let is_read_whole = *range == (0..file.size) && !request.is_for_a_sample;
        let kept = lock(&self.kept);
        if let Some(start) = kept.starts.get(&stamp) {
            return Ok(Box::new(KeptBody {
                kept: Arc::clone(&self.kept),
                left: start + range.start..start + range.end,
            }));
        }
        let is_wanted = !kept.is_closed && file.size <= if is_read_whole { LARGEST_KEPT } else { ALWAYS_WHOLE };
        drop(kept);
        if !is_wanted {
            return self.server.open(request);
        }
        let mut bytes = Vec::with_capacity(file.size as usize);
        Download::new(&self.server, file, 0..file.size, request.may_grow).read_to_end(&mut bytes)?;
        lock(&self.kept).add(stamp, &bytes);
        bytes.truncate(range.end as usize);
        bytes.drain(..range.start as usize);
        Ok(Box::new(io::Cursor::new(bytes)))
    }
}
