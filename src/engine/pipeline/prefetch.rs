//! Fetches the next few files of a server at once, so that their round trips overlap.

use std::collections::VecDeque;
use std::thread::JoinHandle;

use anyhow::{Result, anyhow};

use super::Job;
use crate::input::Blob;

/// A larger file streams instead.
const LARGEST: u64 = 4 << 20;
const BUDGET: u64 = 16 << 20;

#[derive(Default)]
pub struct Prefetch {
    started: VecDeque<(usize, JoinHandle<Result<Blob>>)>,
    /// The first load that has not been considered.
    next: usize,
    bytes: u64,
}

pub fn blob_of(job: &Job, index: usize) -> Blob {
    let mut blob = Blob::new(&job.store, &job.loads[index].file.file);
    blob.may_grow = job.layout.spec.sync.allows_growth();
    blob
}

impl Prefetch {
    /// The blob of a load, in memory if it was worth fetching ahead. Loads must be asked for in order.
    pub fn take(&mut self, job: &Job, index: usize) -> Result<Blob> {
        self.next = self.next.max(index);
        let traits = job.store.traits();
        while traits.remote && self.next < job.loads.len().min(index + traits.fetches) && self.bytes < BUDGET {
            let blob = blob_of(job, self.next);
            let size = blob.size();
            // Of a larger Parquet file, only the selected columns should be fetched.
            if size <= LARGEST && (blob.is_small() || !job.layout.withholds) {
                self.started.push_back((self.next, std::thread::Builder::new().spawn(|| blob.hold())?));
                self.bytes += size;
            }
            self.next += 1;
        }
        let Some((_, fetch)) = self.started.pop_front_if(|(started, _)| *started == index) else {
            return Ok(blob_of(job, index));
        };
        self.bytes -= job.loads[index].file.file.meta.size;
        fetch.join().unwrap_or_else(|_| Err(anyhow!("its download stopped")))
    }
}
