//! Gives a pipeline's events to whoever reads a table's files, and starts it anew where they call for that.

use std::ops::ControlFlow;

use anyhow::Result;

use super::{Delivery, EncodedChunk, Event, FileEnd, FileToRead, Job, Pipeline, Start};
use crate::base::file_error::FileError;
use crate::encode::{Block, Halt};
use crate::schema::Room;

/// The error says that the file does not belong to its table.
pub type Resampled = Result<(), FileError>;

/// Gets each load's rows in order, and then its end or its failure. After `Break` it gets nothing more.
pub trait Consumer {
    /// The job from `start` on, under the schema as it is now.
    fn job(&self, start: Start) -> Job;

    fn rows(&mut self, load: usize, block: &Block, chunk: EncodedChunk) -> Result<()>;

    fn end(&mut self, load: usize, end: FileEnd) -> Result<ControlFlow<()>>;

    fn failed(&mut self, load: usize, error: FileError) -> Result<ControlFlow<()>>;

    /// The row holds a header that the schema lacks. It comes again once the schema has been given that header.
    fn resample(&mut self, at: Start) -> Result<Resampled>;

    /// A row has a value that this column has no room for. It comes again.
    fn widen(&mut self, column: usize, room: Room) -> Result<()>;
}

pub fn drive(loads: &[FileToRead], consumer: &mut impl Consumer) -> Result<()> {
    drive_from(loads, start_of(loads, 0), consumer)
}

pub fn drive_from(loads: &[FileToRead], mut next: Option<Start>, consumer: &mut impl Consumer) -> Result<()> {
    while let Some(start) = next {
        next = run_job(loads, start, consumer)?;
    }
    Ok(())
}

fn start_of(loads: &[FileToRead], load: usize) -> Option<Start> {
    Some(Start { load, row: loads.get(load)?.from_row })
}

/// Returns where the next job has to start, if one has to.
fn run_job(loads: &[FileToRead], start: Start, consumer: &mut impl Consumer) -> Result<Option<Start>> {
    let mut pipeline = Pipeline::start(consumer.job(start))?;
    while let Some(Delivery { block, events, is_cut_ahead, .. }) = pipeline.next()? {
        for (load, event) in events {
            let flow = match event {
                Event::Done(end) => consumer.end(load, end)?,
                Event::Unreadable(error) => consumer.failed(load, error)?,
                Event::Rows(mut chunk) => {
                    let halt = chunk.outcome.halt.take();
                    let next_row = Start { load, row: chunk.first_row + chunk.outcome.rows_read };
                    consumer.rows(load, &block, *chunk)?;
                    match halt {
                        None => ControlFlow::Continue(()),
                        Some(Halt::Unknown) => {
                            let Err(error) = consumer.resample(next_row)? else { return Ok(Some(next_row)) };
                            return Ok(consumer
                                .failed(load, error)?
                                .continue_value()
                                .and_then(|()| start_of(loads, load + 1)));
                        }
                        Some(Halt::Narrow(column, room)) => {
                            return consumer.widen(column, room).map(|()| Some(next_row));
                        }
                        Some(Halt::Failed(error)) => {
                            let flow = consumer.failed(load, error)?;
                            if flow.is_continue() && is_cut_ahead {
                                return Ok(start_of(loads, load + 1));
                            }
                            flow
                        }
                    }
                }
            };
            if flow.is_break() {
                return Ok(None);
            }
        }
    }
    Ok(None)
}
