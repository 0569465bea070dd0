//! Makes cuts of a file's Arrow batches.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;

use super::{BatchRows, FileColumns, Slices};
use crate::base::finding::Finding;
use crate::format::Cutter;
use crate::input::{Blob, Digest};
use crate::shape::Cut;

/// A file that decodes to Arrow batches.
pub trait BatchSource: Send {
    /// The format, as the log names it.
    const NAME: &str;

    fn columns(&self) -> &Arc<FileColumns>;

    /// Passes over the first rows, where the request has no use for them, and returns how many they were.
    fn pass_over_start(&mut self) -> Result<u64> {
        Ok(0)
    }

    fn next_batch(&mut self) -> Result<Option<Slices>>;

    /// As [`Cutter::own_digest`] describes it.
    fn digest(&self) -> Digest;
}

pub struct BatchCutter<Source> {
    source: Source,
    blob: Blob,
    batch: Option<Slices>,
    has_started: bool,
    rows: u64,
    /// What its rows have come to as text.
    weight: u64,
}

impl<Source: BatchSource> BatchCutter<Source> {
    pub fn new(source: Source, blob: Blob) -> Self {
        Self { source, blob, batch: None, has_started: false, rows: 0, weight: 0 }
    }

    fn cut(&mut self, rows: u64, batch: Option<RecordBatch>) -> Cut {
        let body = BatchRows { columns: Arc::clone(self.source.columns()), batch, rows_before: self.rows };
        self.rows += rows;
        Cut::of_records(rows, body)
    }
}

impl<Source: BatchSource> Cutter for BatchCutter<Source> {
    fn next(&mut self) -> Result<Option<Cut>> {
        // The first cut gives the header, whether or not any row follows.
        if !self.has_started {
            self.has_started = true;
            let passed_over = self.source.pass_over_start()?;
            return Ok(Some(self.cut(passed_over, None)));
        }
        let limits = self.source.columns().limits;
        loop {
            if let Some(batch) = &mut self.batch
                && let Some(slice) = batch.next(limits, self.rows)?
            {
                return Ok(Some(self.cut(slice.num_rows() as u64, Some(slice))));
            }
            // The last batch is freed before the source begins another.
            self.batch = None;
            let Some(batch) = self.source.next_batch()? else { return Ok(None) };
            self.weight = self.weight.saturating_add(batch.weight);
            self.blob.check_inflation(limits, self.weight)?;
            self.batch = Some(batch);
        }
    }

    fn describe(&self) -> Vec<Finding> {
        vec![Finding::note(Source::NAME)]
    }

    fn own_digest(&self) -> Option<Digest> {
        Some(self.source.digest())
    }
}
