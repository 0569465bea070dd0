//! Hands out tasks in order. Cutting happens here, so it is serial; parsing does not.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::Result;

use super::prefetch::Prefetch;
use super::{Delivery, Event, Job};
use crate::encode::FileContext;
use crate::format::{Chunk, Reader, Want};
use crate::input::{Blob, Digest};

/// A chunk has at most the rows whose keys alone come to this many times its bytes.
const MOST_GROWTH: usize = 3;
const MOST_FILES_IN_A_TASK: usize = 64;

pub enum Task {
    /// Small files, which a worker opens, cuts and encodes by itself.
    Files(Vec<(usize, Result<Blob>)>),
    Step(usize, Step),
}

pub enum Step {
    Chunk { chunk: Chunk, context: Arc<FileContext>, content: Digest, reading: Arc<str> },
    End(Event),
}

/// A file that is being cut.
pub struct OpenFile {
    reader: Reader,
    context: Arc<FileContext>,
    from_row: u64,
    reading: Arc<str>,
}

impl OpenFile {
    pub fn new(job: &Job, want: &Want, index: usize, blob: Result<Blob>) -> Result<Self> {
        let (load, blob) = (&job.loads[index], blob?.hold_if_small()?);
        let from_row = if index == job.start.0 { job.start.1 } else { load.from_row };
        let reader = Reader::open(
            &blob,
            &job.layout.spec.read,
            &Want { sheets: load.file.sheets.clone(), skip: from_row, ..want.clone() },
        )?;
        let reading = Reader::reading(&reader.findings()).into();
        Ok(Self { reader, context: Arc::new(FileContext::new(blob, &load.file)), from_row, reading })
    }

    pub fn step(&mut self) -> Step {
        let reader = &mut self.reader;
        loop {
            match reader.next() {
                Ok(Some(mut chunk)) => {
                    chunk.start_at(self.from_row);
                    if chunk.rows() > 0 {
                        return Step::Chunk {
                            chunk,
                            context: Arc::clone(&self.context),
                            content: reader.digest(),
                            reading: Arc::clone(&self.reading),
                        };
                    }
                }
                Ok(None) => {
                    let (findings, evidence) = (reader.findings(), self.context.evidence());
                    return Step::End(Event::Done {
                        rows: reader.rows(),
                        content: reader.digest(),
                        tail: reader.tail(),
                        findings,
                        evidence,
                    });
                }
                Err(error) => return Step::End(Event::Unreadable { error, is_cut_ahead: false }),
            }
        }
    }
}

pub struct Feeder {
    job: Arc<Job>,
    pub want: Want,
    bookings: Option<SyncSender<Option<Receiver<Delivery>>>>,
    prefetch: Prefetch,
    /// The load that is open, or else comes next.
    index: usize,
    open: Option<OpenFile>,
    rows_left: Option<u64>,
}

impl Feeder {
    pub fn new(job: &Arc<Job>, bookings: SyncSender<Option<Receiver<Delivery>>>) -> Self {
        let want = Want {
            chunk_bytes: job.chunk_bytes,
            chunk_rows: (MOST_GROWTH * job.chunk_bytes / job.layout.least_record_bytes()).max(1) as u64,
            sheets: Default::default(),
            types_only: false,
            unwanted: Arc::new(job.layout.unwanted_headers()),
            skip: 0,
            threads: job.threads,
        };
        Self {
            job: Arc::clone(job),
            want,
            bookings: Some(bookings),
            prefetch: Prefetch::default(),
            index: job.start.0,
            open: None,
            rows_left: job.most_rows,
        }
    }

    /// The next task, and where to answer. It waits while the queue is full.
    pub fn next(&mut self) -> Option<(Task, SyncSender<Delivery>)> {
        // Taken while cutting, so that a panic there closes the queue and cannot pass for the end.
        let bookings = self.bookings.take()?;
        let Some(task) = self.cut() else {
            bookings.send(None).ok();
            return None;
        };
        let (answer, answers) = sync_channel(1);
        bookings.send(Some(answers)).ok()?;
        self.bookings = Some(bookings);
        Some((task, answer))
    }

    fn cut(&mut self) -> Option<Task> {
        let index = self.index;
        let mut file = match self.open.take() {
            Some(file) => file,
            None if index >= self.job.loads.len() || self.rows_left == Some(0) => return None,
            // A limit needs every row counted here, in order.
            None if self.rows_left.is_none() && self.is_small(index) => return Some(self.gather_small_files()),
            None => match OpenFile::new(&self.job, &self.want, index, self.prefetch.take(&self.job, index)) {
                Ok(file) => file,
                Err(error) => {
                    self.index += 1;
                    return Some(Task::Step(index, Step::End(Event::Unreadable { error, is_cut_ahead: false })));
                }
            },
        };
        let mut step = file.step();
        match (&mut step, &mut self.rows_left) {
            (Step::End(_), _) => self.index += 1,
            (Step::Chunk { .. }, Some(0)) => return None,
            (Step::Chunk { chunk, .. }, Some(left)) if chunk.rows() > *left => {
                chunk.truncate(std::mem::take(left));
                self.index = usize::MAX;
            }
            (Step::Chunk { chunk, .. }, left) => {
                *left = left.map(|left| left - chunk.rows());
                self.open = Some(file);
            }
        }
        Some(Task::Step(index, step))
    }

    fn is_small(&self, index: usize) -> bool {
        self.job.loads.get(index).is_some_and(|load| load.file.file.meta.size <= self.job.chunk_bytes as u64)
    }

    fn gather_small_files(&mut self) -> Task {
        let (mut files, mut bytes) = (Vec::new(), 0);
        while self.is_small(self.index)
            && files.len() < MOST_FILES_IN_A_TASK
            && bytes <= self.job.chunk_bytes as u64 / 2
        {
            bytes += self.job.loads[self.index].file.file.meta.size;
            files.push((self.index, self.prefetch.take(&self.job, self.index)));
            self.index += 1;
        }
        Task::Files(files)
    }
}
