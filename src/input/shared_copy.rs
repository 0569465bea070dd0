//! Bytes for several readers to share: an archive's, or those of a file that comes only as a whole. Where they cannot
//! be read by ranges they are copied once, and the copies that were used last are kept.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use anyhow::Result;

use super::RandomAccess;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::parallel::lock;
use crate::store::{Body, FileMeta, Store, retry};

const MOST_COPIES: usize = 128;
const MEMORY_BYTES: u64 = 24 << 20;
const DISK_BYTES: u64 = 4 << 30;

/// The one that was used last comes first.
static KEPT: Mutex<VecDeque<Arc<RandomAccess>>> = Mutex::new(VecDeque::new());

pub struct SharedCopy {
    make: Box<dyn Fn() -> Result<RandomAccess> + Send + Sync>,
    copy: Mutex<Weak<RandomAccess>>,
}

impl SharedCopy {
    pub fn new(make: impl Fn() -> Result<RandomAccess> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { make: Box::new(make), copy: Mutex::default() })
    }

    pub fn of_whole_file(store: &Arc<dyn Store>, file: FileMeta) -> Arc<Self> {
        let (store, is_repeat) = (Arc::clone(store), AtomicBool::new(false));
        Self::new(move || {
            let attempt = || spool(store.open_whole(&file, is_repeat.load(Ordering::Relaxed))?);
            let copy = retry(store.capabilities().retries, attempt);
            is_repeat.fetch_or(copy.is_ok(), Ordering::Relaxed);
            Ok(copy.map_err(|error| FileError::classify(&error, ErrorKind::Store))?)
        })
    }

    /// Others who need the copy wait while it is made.
    pub fn bytes(&self) -> Result<RandomAccess> {
        let mut slot = lock(&self.copy);
        let copy = slot.upgrade().map_or_else(|| (self.make)().map(Arc::new), Ok)?;
        *slot = Arc::downgrade(&copy);
        keep(&copy);
        Ok(RandomAccess::clone(&copy))
    }
}

fn spool(mut body: Box<dyn Body>) -> Result<RandomAccess> {
    let (mut spooler, mut buffer) = (RandomAccess::spooler(), vec![0; 64 << 10]);
    while let count @ 1.. = body.read(&mut buffer)? {
        spooler.push(&buffer[..count])?;
    }
    Ok(spooler.finish())
}

fn keep(copy: &Arc<RandomAccess>) {
    let mut kept = lock(&KEPT);
    if kept.front().is_some_and(|first| Arc::ptr_eq(first, copy)) {
        return;
    }
    kept.retain(|other| !Arc::ptr_eq(other, copy));
    let (mut in_memory, mut on_disk) = (0, 0);
    // The one before stays whatever its size, since the members of two archives may be read at once.
    let mut is_first = true;
    kept.truncate(MOST_COPIES);
    kept.retain(|other| {
        let (total, most) = match **other {
            RandomAccess::Memory(_) => (&mut in_memory, MEMORY_BYTES),
            RandomAccess::Spooled(..) => (&mut on_disk, DISK_BYTES),
            RandomAccess::Stored(_) => return false,
        };
        *total += other.len();
        std::mem::take(&mut is_first) || *total <= most
    });
    kept.push_front(Arc::clone(copy));
}
