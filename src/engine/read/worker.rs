//! Turns tasks into deliveries.

use std::sync::Mutex;

use anyhow::Result;
use crossbeam_channel::Sender;

use super::feeder::{Feeder, Task};
use super::open_file::{CutChunk, OpenFile, Step};
use super::upcoming::Pending;
use super::{Delivery, EncodedChunk, Event, Job};
use crate::base::parallel::lock;
use crate::encode::{Extras, Halt, RecordWriter, RowEncoder};
use crate::format::ReadRequest;
use crate::state::sketch::Gatherer;

/// A task of small files that inflate sends its output on at this size.
const DELIVERY_BYTES: usize = 1 << 20;

struct Worker<'a, W> {
    job: &'a Job,
    request: ReadRequest,
    writer: W,
    /// The events of the writer's block.
    events: Vec<(usize, Event)>,
}

/// What comes after a step.
#[derive(PartialEq)]
enum Next {
    Chunk,
    File,
    /// The job has ended, or is about to be ended or started anew.
    Nothing,
}

pub fn work(job: &Job, feeder: &Mutex<Feeder>, writer: impl RecordWriter) {
    let request = lock(feeder).request.clone();
    let mut worker = Worker { job, request, writer, events: Vec::new() };
    loop {
        let Some((task, answer)) = lock(feeder).next() else { return };
        let is_cut_ahead = matches!(task, Task::Step(..));
        let next = match task {
            Task::Files(files) => worker.small_files(files, &answer),
            Task::Step(index, step) => worker.take(index, step),
        };
        let delivery = worker.delivery().map(|delivery| Delivery { is_cut_ahead, ends_task: true, ..delivery });
        if answer.send(delivery).is_err() || next == Next::Nothing {
            return;
        }
    }
}

impl<W: RecordWriter> Worker<'_, W> {
    fn delivery(&mut self) -> Result<Delivery> {
        let events = std::mem::take(&mut self.events);
        Ok(Delivery { block: self.writer.finish()?, events, is_cut_ahead: false, ends_task: false })
    }

    fn small_files(&mut self, files: Vec<(usize, Pending)>, answer: &Sender<Result<Delivery>>) -> Next {
        for (index, pending) in files {
            let mut file = match OpenFile::new(self.job, &self.request, index, pending) {
                Ok(file) => file,
                Err(error) => {
                    self.events.push((index, Event::Unreadable(error)));
                    continue;
                }
            };
            let mut next = Next::Chunk;
            while next == Next::Chunk {
                next = self.take(index, file.step(&self.job.layout));
                if self.writer.bytes() >= DELIVERY_BYTES && answer.send(self.delivery()).is_err() {
                    return Next::Nothing;
                }
            }
            if next == Next::Nothing {
                return next;
            }
        }
        Next::File
    }

    fn take(&mut self, index: usize, step: Step) -> Next {
        let CutChunk { chunk, context, content, ids, how_it_is_read } = match step {
            Step::Chunk(cut) => cut,
            Step::End(event) => {
                if let (Event::Done(_), Some((load, Event::Rows(last)))) = (&event, self.events.last_mut()) {
                    last.ends_file |= *load == index;
                }
                self.events.push((index, event));
                return Next::File;
            }
        };
        let start = self.writer.end();
        let unchanged = self.job.unchanged.rows.get(self.job.unchanged.span_of(index)).unwrap_or_default();
        let sketching = self.job.sketching.filter(|sketching| index >= sketching.from_load);
        let gatherer = sketching.map(|sketching| Gatherer::new(&chunk, sketching.watches_dates));
        let extras = Extras { unchanged, ids: ids.as_ref(), gatherer };
        let mut outcome = RowEncoder::encode(&self.job.layout, &context, &chunk, extras, &mut self.writer);
        if let Some(Halt::Failed(error)) = &mut outcome.halt {
            error.message += &how_it_is_read;
        }
        let next = match outcome.halt {
            None => Next::Chunk,
            Some(Halt::Failed(_)) => Next::File,
            Some(Halt::Unknown | Halt::Narrow(..)) => Next::Nothing,
        };
        let encoded = EncodedChunk {
            id: context.id,
            span: start..self.writer.end(),
            first_row: chunk.first_row,
            content,
            outcome,
            ends_file: false,
        };
        self.events.push((index, Event::Rows(Box::new(encoded))));
        next
    }
}
