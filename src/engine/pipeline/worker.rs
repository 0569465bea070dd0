//! Turns tasks into deliveries.

use std::sync::Mutex;
use std::sync::mpsc::SyncSender;

use anyhow::anyhow;

use super::feeder::{Feeder, OpenFile, Step, Task};
use super::{Delivery, Event, Job, Spares};
use crate::base::error::describe;
use crate::base::parallel::lock;
use crate::encode::Encoder;
use crate::format::Want;

/// A task of small files that inflate sends its output on at this size.
const DELIVERY_BYTES: usize = 1 << 20;

pub fn work(job: &Job, feeder: &Mutex<Feeder>, spares: &Spares) {
    let want = lock(feeder).want.clone();
    loop {
        let Some((task, answer)) = lock(feeder).next() else { return };
        let mut courier = Courier { job, spares, answer, delivery: Delivery::default() };
        let is_wanted = match task {
            Task::Files(files) => {
                files.into_iter().try_for_each(|(index, blob)| courier.whole_file(&want, index, blob)).is_some()
            }
            Task::Step(index, step) => {
                courier.take(index, step, true);
                true
            }
        };
        courier.delivery.is_last = true;
        if courier.send().is_none() || !is_wanted {
            return;
        }
    }
}

struct Courier<'a> {
    job: &'a Job,
    spares: &'a Spares,
    answer: SyncSender<Delivery>,
    delivery: Delivery,
}

#[derive(PartialEq)]
enum Next {
    Chunk,
    File,
    /// The encoder halted, and the job will be ended or started anew.
    Nothing,
}

impl Courier<'_> {
    fn send(&mut self) -> Option<()> {
        self.answer.send(std::mem::take(&mut self.delivery)).ok()
    }

    /// `None` where there is no point in going on.
    fn whole_file(&mut self, want: &Want, index: usize, blob: anyhow::Result<crate::input::Blob>) -> Option<()> {
        let mut file = match OpenFile::new(self.job, want, index, blob) {
            Ok(file) => file,
            Err(error) => {
                self.delivery.events.push((index, Event::Unreadable { error, is_cut_ahead: false }));
                return Some(());
            }
        };
        loop {
            let next = self.take(index, file.step(), false);
            if self.delivery.bytes.len() >= DELIVERY_BYTES {
                self.send()?;
            }
            if next != Next::Chunk {
                return (next == Next::File).then_some(());
            }
        }
    }

    fn take(&mut self, index: usize, step: Step, is_cut_ahead: bool) -> Next {
        let Delivery { bytes, events, .. } = &mut self.delivery;
        let (chunk, context, content, reading) = match step {
            Step::Chunk { chunk, context, content, reading } => (chunk, context, content, reading),
            Step::End(event) => {
                events.push((index, event));
                return Next::File;
            }
        };
        if bytes.capacity() == 0 {
            *bytes = lock(self.spares).pop().unwrap_or_default();
        }
        let mut encoder = Encoder::new(&self.job.layout, &context, chunk.first_in_sheet, bytes);
        let outcome = chunk.read(&mut encoder);
        let piece = Box::new(encoder.piece);
        let next = if piece.halt.is_some() { Next::Nothing } else { Next::Chunk };
        // A panic may have left half a record behind.
        if outcome.is_err() {
            bytes.truncate(memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1));
        }
        let told = piece.halt.as_ref().map(|_| reading.to_string());
        events
            .push((index, Event::Rows { end: bytes.len(), first_row: chunk.first_row, content, piece, reading: told }));
        let Err(error) = outcome else { return next };
        events.push((index, Event::Unreadable { error: anyhow!("{} {reading}", describe(&error)), is_cut_ahead }));
        Next::File
    }
}
