//! Runs a [`Job`] on a pool of threads and gives its [`Event`]s back in order.
//!
//! Workers take turns at the [`feeder`], which cuts the next task and books its place in a bounded
//! queue. Each task answers on a channel of its own, and the [`Pipeline`] drains those in turn. So
//! memory is bounded, a slow target holds everything back, and the oldest task can always go on.

mod begun;
mod consumer;
mod feeder;
mod open_file;
mod upcoming;
mod worker;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;

pub use self::begun::{Begun, BegunFiles, Rest};
pub use self::consumer::{Consumer, Resampled, drive, drive_from};
use self::feeder::Feeder;
pub use self::upcoming::LARGEST_FETCH;
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::base::interrupt;
use crate::encode::{
    Block, ChunkOutcome, ColumnSink, CopySink, DigestWriter, Encoding, JsonWriter, Layout, TypedWriter, Unchanged,
};
use crate::input::{Blob, Digest, Limits};
use crate::shape::RowCounts;
use crate::state::FileId;
use crate::store::Store;
use crate::table::TableFile;
use crate::value::cut::Tail;
use crate::value::spelling::Evidence;

#[derive(Clone)]
pub struct FileToRead {
    pub file: TableFile,
    /// Its id; or, if it `is_new` to the table, what its id is derived from.
    pub id: FileId,
    pub is_new: bool,
    pub from_row: u64,
    /// An earlier run stopped before that row.
    pub is_unfinished: bool,
}

impl FileToRead {
    pub fn size(&self) -> u64 {
        self.file.file.meta.size
    }
}

/// A row in one of a job's loads.
#[derive(Clone, Copy)]
pub struct Start {
    pub load: usize,
    pub row: u64,
}

#[derive(Clone, Copy)]
pub struct Sketching {
    /// The loads before this one get no sketch.
    pub from_load: usize,
    pub watches_dates: bool,
}

pub struct Job {
    pub store: Arc<dyn Store>,
    pub layout: Layout,
    pub encoding: Encoding,
    pub loads: Arc<[FileToRead]>,
    pub begun: Arc<BegunFiles>,
    pub start: Start,
    /// Files may grow while they are read.
    pub may_grow: bool,
    pub unchanged: Arc<Unchanged>,
    /// The ids that a new file must not get.
    pub taken_ids: Arc<foldhash::HashSet<FileId>>,
    pub sketching: Option<Sketching>,
    pub needs_digests: bool,
    pub most_rows: Option<u64>,
    pub threads: usize,
    pub chunk_bytes: usize,
}

impl Job {
    fn blob(&self, load: usize) -> Blob {
        let mut blob = Blob::new(&self.store, &self.loads[load].file.file, &self.layout.options.read.keys);
        blob.may_grow = self.may_grow;
        blob
    }

    fn limits(&self) -> Limits {
        self.layout.options.read.limits
    }

    /// About how many bytes a load's rows take.
    fn unpacked_size(&self, load: usize) -> u64 {
        const USUAL_RATIO: u64 = 8;
        let file = &self.loads[load].file.file;
        // A member's size is already that of its content.
        if file.is_packed() && file.member.is_none() {
            file.meta.size.saturating_mul(USUAL_RATIO)
        } else {
            file.meta.size
        }
    }

    /// Whether one worker opens, cuts and encodes the load by itself.
    fn is_small(&self, load: usize) -> bool {
        load < self.loads.len() && self.unpacked_size(load) <= self.chunk_bytes as u64
    }

    /// Whether decoding the load is worth a thread. Under a limit on rows, most of it may never be read.
    fn is_slow_to_decode(&self, load: usize) -> bool {
        self.loads[load].file.file.is_packed() && !self.is_small(load) && self.threads > 1 && self.most_rows.is_none()
    }
}

pub enum Event {
    Rows(Box<EncodedChunk>),
    Done(FileEnd),
    /// The file cannot be opened, or cannot be cut any further.
    Unreadable(FileError),
}

pub struct EncodedChunk {
    pub id: FileId,
    /// Its part of the delivery's block.
    pub span: Range<usize>,
    /// How many rows of the file come before it.
    pub first_row: u64,
    /// Covers at least the bytes of its rows.
    pub content: Digest,
    pub outcome: ChunkOutcome,
    /// The file is known to end well after it.
    pub ends_file: bool,
}

#[derive(Clone)]
pub struct FileEnd {
    pub id: FileId,
    pub is_wrapped: bool,
    pub rows: RowCounts,
    pub content: Digest,
    /// `None` if its last row was left for a later run.
    pub tail: Option<Tail>,
    pub findings: Vec<Finding>,
    pub evidence: Evidence,
}

/// Records, and the events that they belong to, each with the index of its load.
pub struct Delivery {
    pub block: Block,
    pub events: Vec<(usize, Event)>,
    /// Later chunks of its file may have been cut already. Else a halt is the last event of its file.
    pub is_cut_ahead: bool,
    ends_task: bool,
}

type Answers = Receiver<Result<Delivery>>;

/// Dropping it stops the workers.
struct Pipeline {
    /// `None` ends the job.
    queue: Receiver<Option<Answers>>,
    current: Option<Answers>,
}

impl Pipeline {
    fn start(job: Job) -> Result<Self> {
        let (bookings, queue) = crossbeam_channel::bounded(job.threads + 4);
        let job = Arc::new(job);
        let feeder = Arc::new(Mutex::new(Feeder::new(&job, bookings)));
        for _ in 0..job.threads {
            let (job, feeder) = (Arc::clone(&job), Arc::clone(&feeder));
            std::thread::Builder::new().spawn(move || match &job.encoding {
                Encoding::Json(envelope) => worker::work(&job, &feeder, JsonWriter::new(&job.layout, envelope)),
                Encoding::Digests => worker::work(&job, &feeder, DigestWriter::new(&job.layout)),
                Encoding::Columns => {
                    worker::work(&job, &feeder, TypedWriter::new(&job.layout, ColumnSink::new(&job.layout)))
                }
                Encoding::Copy => {
                    worker::work(&job, &feeder, TypedWriter::new(&job.layout, CopySink::new(&job.layout)))
                }
            })?;
        }
        Ok(Self { queue, current: None })
    }

    fn next(&mut self) -> Result<Option<Delivery>> {
        let task = match self.current.take() {
            Some(task) => task,
            None => match wait(&self.queue)? {
                Some(task) => task,
                None => return Ok(None),
            },
        };
        let delivery = wait(&task)??;
        if !delivery.ends_task {
            self.current = Some(task);
        }
        Ok(Some(delivery))
    }
}

fn wait<T>(channel: &Receiver<T>) -> Result<T> {
    interrupt::receive(channel)?.context("a worker stopped before its task was done")
}
