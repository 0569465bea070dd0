//! Starts on files before their turn. A server's files are fetched several at once, so that their round
//! trips overlap. Large packed files are decoded several at once, so that every core has work.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};

use super::Job;
use crate::base::panics::contain;
use crate::input::{Blob, DecodingAhead, Input, SMALL_FILE};

/// A larger file streams instead of being fetched ahead.
const LARGEST_FETCH: u64 = 4 << 20;
const FETCH_BUDGET: u64 = 16 << 20;
/// Each takes a decoder's memory, and more would only wait for the one cutter.
const MOST_DECODERS: usize = 7;

/// A file, and whatever has been done for it so far.
pub enum Pending {
    Untouched(Blob),
    Fetching(Receiver<Result<Blob>>),
    Decoding(DecodingAhead),
}

impl Pending {
    pub fn wait(self, job: &Job) -> Result<Input> {
        let limits = job.layout.options.read.limits;
        match self {
            Self::Untouched(blob) => Ok(Input::new(blob.hold_if_small()?, limits)),
            Self::Fetching(answer) => Ok(Input::new(answer.recv().context("its download stopped")??, limits)),
            Self::Decoding(decoding) => decoding.take_over(),
        }
    }
}

type Fetch = (Blob, Sender<Result<Blob>>);

pub struct Prefetch {
    job: Arc<Job>,
    started: BTreeMap<usize, Pending>,
    /// The queue of the threads that fetch. They end when it is dropped.
    fetches: (Sender<Fetch>, Receiver<Fetch>),
    fetchers: usize,
    /// The sizes of the fetched files whose turn has not come.
    fetched: BTreeMap<usize, u64>,
    /// The first loads that have not been considered for each.
    next_to_fetch: usize,
    next_to_decode: usize,
}

impl Prefetch {
    pub fn new(job: &Arc<Job>) -> Self {
        Self {
            job: Arc::clone(job),
            started: BTreeMap::new(),
            fetches: crossbeam_channel::unbounded(),
            fetchers: 0,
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
        self.decode_after(index);
        self.fetched.remove(&index);
        self.claim(index)
    }

    fn claim(&mut self, index: usize) -> Pending {
        self.started.remove(&index).unwrap_or_else(|| Pending::Untouched(self.job.blob(index)))
    }

    fn fetch_from(&mut self, index: usize) {
        let end = self.job.loads.len().min(index + self.job.store.capabilities().fetches);
        self.next_to_fetch = self.next_to_fetch.max(index);
        while self.next_to_fetch < end && self.fetched.values().sum::<u64>() < FETCH_BUDGET {
            let (load, blob) = (self.next_to_fetch, self.job.blob(self.next_to_fetch));
            // Of a larger Parquet file, only the selected columns should be fetched.
            let size = blob.file.meta.size;
            let is_worth_it = size <= SMALL_FILE || size <= LARGEST_FETCH && !self.job.layout.withholds;
            if is_worth_it && !self.started.contains_key(&load) && self.has_a_fetcher() {
                let (answer, answers) = crossbeam_channel::bounded(1);
                self.fetched.insert(load, size);
                self.fetches.0.send((blob, answer)).ok();
                self.started.insert(load, Pending::Fetching(answers));
            }
            self.next_to_fetch += 1;
        }
    }

    /// Adds a thread, until there are as many as the store can use.
    fn has_a_fetcher(&mut self) -> bool {
        if self.fetchers < self.job.store.capabilities().fetches {
            let queue = self.fetches.1.clone();
            let fetch = move || {
                for (blob, answer) in queue {
                    answer.send(contain(|| blob.hold())).ok();
                }
            };
            self.fetchers += usize::from(std::thread::Builder::new().spawn(fetch).is_ok());
        }
        self.fetchers > 0
    }

    fn decode_after(&mut self, index: usize) {
        // The file whose turn it is takes a thread and a connection too.
        let at_once = self.job.threads.min(self.job.store.capabilities().fetches).min(MOST_DECODERS + 1);
        let end = self.job.loads.len().min(index + at_once);
        for load in self.next_to_decode.max(index + 1)..end {
            if self.job.is_slow_to_decode(load) {
                let (job, pending) = (Arc::clone(&self.job), self.claim(load));
                // If no thread can be had, the file is read in its turn.
                if let Ok(decoding) = DecodingAhead::start(move || pending.wait(&job)) {
                    self.started.insert(load, Pending::Decoding(decoding));
                }
            }
        }
        self.next_to_decode = self.next_to_decode.max(end);
    }
}
