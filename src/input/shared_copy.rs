//! An archive's bytes, for its members to share. Where they cannot be read by ranges they are copied once, and the
//! copies that were used last are kept.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use anyhow::Result;

use super::RandomAccess;
use crate::base::parallel::lock;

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

    /// Others who need the copy wait while it is made.
    pub fn bytes(&self) -> Result<RandomAccess> {
        let mut slot = lock(&self.copy);
        let copy = slot.upgrade().map_or_else(|| (self.make)().map(Arc::new), Ok)?;
        *slot = Arc::downgrade(&copy);
        keep(&copy);
        Ok(RandomAccess::clone(&copy))
    }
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
