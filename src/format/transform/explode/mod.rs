//! Makes a record of each element of a row's list. That changes the count of rows, so it runs beside the cutter.

mod builder;
mod children;

use std::sync::Arc;

use anyhow::Result;

use self::builder::Builder;
use super::Transform;
use crate::input::Limits;
use crate::shape::Chunk;

pub struct Exploder {
    transform: Arc<Transform>,
    limits: Limits,
    /// What is left of the chunk in hand, and an error that comes after the records so far.
    rest: Option<Chunk>,
    failure: Option<anyhow::Error>,
    rows_in_sheet: u64,
    /// All that it has given.
    pub rows: u64,
}

impl Exploder {
    pub fn new(transform: &Arc<Transform>, limits: Limits) -> Self {
        let transform = Arc::clone(transform);
        Self { transform, limits, rest: None, failure: None, rows_in_sheet: 0, rows: 0 }
    }

    pub fn next(&mut self, next_chunk: impl FnOnce() -> Result<Option<Chunk>>) -> Result<Option<Chunk>> {
        self.failure.take().map_or(Ok(()), Err)?;
        let Some(mut chunk) = self.rest.take().map_or_else(next_chunk, |rest| Ok(Some(rest)))? else { return Ok(None) };
        let mut builder = Builder::new(&self.transform, self.limits, chunk.first_in_sheet);
        self.failure = chunk.read(&mut builder).err().or(builder.failure.take().map(Into::into));
        if chunk.first_in_sheet == 0 {
            self.rows_in_sheet = 0;
        }
        self.rest = chunk.split_off(builder.rows_read);
        let children = builder.finish();
        let rows = children.rows.len() as u64;
        let mut own = chunk.with_other_rows(rows, Arc::new(children));
        (own.first_row, own.first_in_sheet) = (self.rows, self.rows_in_sheet);
        (self.rows, self.rows_in_sheet) = (self.rows + rows, self.rows_in_sheet + rows);
        Ok(Some(own))
    }
}
