//! Hands out tasks in order. Cutting happens here, so it is serial; parsing does not.

use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::Sender;

use super::open_file::{OpenFile, Step, request_for};
use super::upcoming::{Pending, Upcoming};
use super::{Answers, Delivery, Event, Job};
use crate::base::file_error::FileError;
use crate::format::ReadRequest;

const MOST_FILES_IN_A_TASK: usize = 64;

pub enum Task {
    /// Small files, each with the index of its load.
    Files(Vec<(usize, Pending)>),
    Step(usize, Step),
}

pub struct Feeder {
    job: Arc<Job>,
    pub request: ReadRequest,
    bookings: Option<Sender<Option<Answers>>>,
    upcoming: Upcoming,
    /// The load that is open, or else comes next.
    index: usize,
    open: Option<OpenFile>,
    rows_left: Option<u64>,
}

impl Feeder {
    pub fn new(job: &Arc<Job>, bookings: Sender<Option<Answers>>) -> Self {
        Self {
            job: Arc::clone(job),
            request: request_for(job),
            bookings: Some(bookings),
            upcoming: Upcoming::new(job),
            index: job.start.load,
            open: None,
            rows_left: job.most_rows,
        }
    }

    /// The next task, and where to answer. It waits while the queue is full.
    pub fn next(&mut self) -> Option<(Task, Sender<Result<Delivery>>)> {
        // Taken while cutting, so that a panic there closes the queue and cannot pass for the end.
        let bookings = self.bookings.take()?;
        let Some(task) = self.cut() else {
            bookings.send(None).ok();
            return None;
        };
        let (answer, answers) = crossbeam_channel::bounded(1);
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
            None if self.rows_left.is_none() && self.job.is_small(index) => return Some(self.gather_small_files()),
            None => match self.open_file(index) {
                Ok(file) => file,
                Err(error) => {
                    self.index += 1;
                    return Some(Task::Step(index, Step::End(Event::Unreadable(error))));
                }
            },
        };
        let mut step = file.step(&self.job.layout);
        match (&mut step, &mut self.rows_left) {
            (Step::End(_), _) => self.index += 1,
            (Step::Chunk(_), Some(0)) => return None,
            (Step::Chunk(cut), Some(left)) if cut.chunk.rows() > *left => cut.chunk.truncate(std::mem::take(left)),
            (Step::Chunk(cut), left) => {
                *left = left.map(|left| left - cut.chunk.rows());
                self.open = Some(file);
            }
        }
        Some(Task::Step(index, step))
    }

    fn open_file(&mut self, index: usize) -> Result<OpenFile, FileError> {
        OpenFile::new(&self.job, &self.request, index, self.upcoming.take(index))
    }

    fn gather_small_files(&mut self) -> Task {
        let (mut files, mut bytes) = (Vec::new(), 0);
        while self.job.is_small(self.index)
            && files.len() < MOST_FILES_IN_A_TASK
            && bytes <= self.job.chunk_bytes as u64 / 2
        {
            bytes += self.job.unpacked_size(self.index);
            files.push((self.index, self.upcoming.take(self.index)));
            self.index += 1;
        }
        Task::Files(files)
    }
}
