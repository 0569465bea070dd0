//! Runs a [`Job`] on a pool of threads and gives its [`Event`]s back in order.
//!
//! Workers take turns at the [`feeder`], which cuts the next task and books its place in a bounded
//! queue. Each task answers on a channel of its own, and the [`Pipeline`] drains those in turn. So
//! memory is bounded, a slow target holds everything back, and the oldest task can always go on.

mod feeder;
mod prefetch;
mod worker;

use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};

use self::feeder::Feeder;
use crate::base::interrupt;
use crate::base::parallel::lock;
use crate::encode::{Layout, Piece};
use crate::format::{Finding, Tail};
use crate::input::Digest;
use crate::store::Store;
use crate::table::TableFile;
use crate::value::votes::Votes;

pub struct Load {
    pub file: TableFile,
    pub from_row: u64,
}

pub struct Job {
    pub store: Arc<dyn Store>,
    pub layout: Layout,
    pub loads: Arc<[Load]>,
    /// The load to start with, and the row in it.
    pub start: (usize, u64),
    pub most_rows: Option<u64>,
    pub threads: usize,
    pub chunk_bytes: usize,
}

pub enum Event {
    /// The output up to `end` holds the rows of the file from `first_row` on.
    Rows {
        end: usize,
        first_row: u64,
        content: Digest,
        piece: Box<Piece>,
        reading: Option<String>,
    },
    Done {
        rows: u64,
        content: Digest,
        tail: Tail,
        findings: Vec<Finding>,
        evidence: Votes,
    },
    /// `is_cut_ahead` says that later chunks of the file may follow, and must not be used.
    Unreadable {
        error: anyhow::Error,
        is_cut_ahead: bool,
    },
}

/// Output, and the events that it belongs to, each with the index of its load.
#[derive(Default)]
pub struct Delivery {
    pub bytes: Vec<u8>,
    pub events: Vec<(usize, Event)>,
    is_last: bool,
}

/// Used output buffers. Taking one again spares the faults of fresh pages.
type Spares = Arc<Mutex<Vec<Vec<u8>>>>;

/// Dropping it stops the workers.
pub struct Pipeline {
    /// `None` ends the job.
    queue: Receiver<Option<Receiver<Delivery>>>,
    current: Option<Receiver<Delivery>>,
    spares: Spares,
}

impl Pipeline {
    pub fn start(job: Job) -> Result<Self> {
        let (bookings, queue) = sync_channel(job.threads + 4);
        let (job, spares) = (Arc::new(job), Spares::default());
        let feeder = Arc::new(Mutex::new(Feeder::new(&job, bookings)));
        for _ in 0..job.threads {
            let (job, feeder, spares) = (Arc::clone(&job), Arc::clone(&feeder), Arc::clone(&spares));
            std::thread::Builder::new().spawn(move || worker::work(&job, &feeder, &spares))?;
        }
        Ok(Self { queue, current: None, spares })
    }

    pub fn next(&mut self) -> Result<Option<Delivery>> {
        let task = match self.current.take() {
            Some(task) => task,
            None => match wait(&self.queue)? {
                Some(task) => task,
                None => return Ok(None),
            },
        };
        let delivery = wait(&task)?;
        self.current = (!delivery.is_last).then_some(task);
        Ok(Some(delivery))
    }

    pub fn recycle(&self, mut bytes: Vec<u8>) {
        // One huge row must not pin its buffer for the rest of the run.
        if (1..8 << 20).contains(&bytes.capacity()) {
            bytes.clear();
            lock(&self.spares).push(bytes);
        }
    }
}

fn wait<T>(channel: &Receiver<T>) -> Result<T> {
    loop {
        interrupt::check()?;
        match channel.recv_timeout(Duration::from_millis(100)) {
            Ok(message) => return Ok(message),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("a worker stopped before its task was done"),
        }
    }
}
