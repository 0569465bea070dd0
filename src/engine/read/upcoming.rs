//! Chooses the files to read ahead. A server's files are fetched several at once, so that their round trips overlap.
//! Large packed files are decoded several at once, so that every core has work.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};

use super::{Begun, Job};
use crate::input::{Blob, Input, Limits, ReadAhead, SMALL_FILE};

/// A larger file streams instead of being fetched ahead.
pub const LARGEST_FETCH: u64 = 4 << 20;
const FETCH_BUDGET: u64 = 16 << 20;
/// Each takes a decoder's memory, and more would only wait for the one cutter.
const MOST_DECODERS: usize = 8;

pub enum Pending {
    Untouched(Blob),
    Started(ReadAhead),
    Begun(Box<Begun>),
}

impl Pending {
    pub fn wait(self, limits: Limits) -> Result<Input> {
        match self {
            Self::Untouched(blob) => Ok(Input::new(blob.hold_if_small()?, limits)),
            Self::Started(read_ahead) => read_ahead.wait(),
            Self::Begun(begun) => Self::Untouched(begun.blob).wait(limits),
        }
    }
}

/// One of the store's connections. It is free again when this is dropped.
struct FetchSlot(Receiver<()>);

impl Drop for FetchSlot {
    fn drop(&mut self) {
        self.0.try_recv().ok();
    }
}

pub struct Upcoming {
    job: Arc<Job>,
    started: BTreeMap<usize, ReadAhead>,
    /// Has a message for each fetch that is under way.
    slots: (Sender<()>, Receiver<()>),
    /// The sizes of the fetched files whose turn has not come.
    fetched: BTreeMap<usize, u64>,
    /// The first loads that have not been considered for each.
    next_to_fetch: usize,
    next_to_decode: usize,
}

impl Upcoming {
    pub fn new(job: &Arc<Job>) -> Self {
        Self {
            job: Arc::clone(job),
            started: BTreeMap::new(),
            slots: crossbeam_channel::bounded(job.store.capabilities().fetches.max(1)),
            fetched: BTreeMap::new(),
            next_to_fetch: 0,
            next_to_decode: 0,
        }
    }

    /// Loads must be asked for in order.
    pub fn take(&mut self, index: usize) -> Pending {
        if self.job.store.capabilities().remote {
            self.fetch_from(index);
        }
        self.decode_from(index);
        self.fetched.remove(&index);
        self.job.begun.take(&self.job.loads[index].file.file).map_or_else(|| self.claim(index), Pending::Begun)
    }

    fn is_begun(&self, index: usize) -> bool {
        self.job.begun.has(&self.job.loads[index].file.file)
    }

    fn claim(&mut self, index: usize) -> Pending {
        self.started.remove(&index).map_or_else(|| Pending::Untouched(self.job.blob(index)), Pending::Started)
    }

    /// If no thread can be had, the file is read in its turn.
    fn start(&mut self, index: usize, open: impl FnOnce() -> Result<Input> + Send + 'static, decodes: bool) {
        if let Ok(read_ahead) = ReadAhead::start(open, decodes) {
            self.started.insert(index, read_ahead);
        }
    }

    fn fetch_from(&mut self, index: usize) {
        let end = self.job.loads.len().min(index + self.job.store.capabilities().fetches);
        self.next_to_fetch = self.next_to_fetch.max(index);
        while self.next_to_fetch < end && self.fetched.values().sum::<u64>() < FETCH_BUDGET {
            let (load, blob, limits) = (self.next_to_fetch, self.job.blob(self.next_to_fetch), self.job.limits());
            // Of a larger Parquet file, only the selected columns should be fetched.
            let size = blob.file.meta.size;
            let is_worth_it = size <= SMALL_FILE || size <= LARGEST_FETCH && !self.job.layout.withholds;
            if is_worth_it && !self.started.contains_key(&load) && !self.is_begun(load) {
                let slot = self.wait_for_slot();
                let fetch = move || {
                    let _slot = slot;
                    Ok(Input::new(blob.hold()?, limits))
                };
                self.fetched.insert(load, size);
                self.start(load, fetch, false);
            }
            self.next_to_fetch += 1;
        }
    }

    fn wait_for_slot(&self) -> FetchSlot {
        self.slots.0.send(()).ok();
        FetchSlot(self.slots.1.clone())
    }

    fn decode_from(&mut self, index: usize) {
        let at_once = self.job.threads.min(self.job.store.capabilities().fetches).clamp(1, MOST_DECODERS);
        let end = self.job.loads.len().min(index + at_once);
        for load in self.next_to_decode.max(index)..end {
            if self.job.is_slow_to_decode(load) && !self.is_begun(load) {
                let (pending, limits) = (self.claim(load), self.job.limits());
                self.start(load, move || pending.wait(limits), true);
            }
        }
        self.next_to_decode = self.next_to_decode.max(end);
    }
}
