//! A data file of a Delta table, as its log says to read it: without its deleted rows, with its partition's values, and
//! under the table's names for its columns.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_schema::Schema;
use delta_kernel::engine::arrow_conversion::TryFromKernel;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::columnar::{BatchRows, FileColumns, Slices};
use super::{BinaryFormat, Cutter, FormatName, ReadOptions, ReadRequest};
use crate::base::finding::Finding;
use crate::input::{Blob, Digest, Input};
use crate::shape::Cut;
use crate::store::delta::Batches;

pub(super) struct DeltaFile;

/// A data file never changes, so its name stands for its bytes.
fn hash_of(blob: &Blob) -> u64 {
    xxh3_64_with_seed(blob.file.name().as_bytes(), blob.file.logged.as_ref().map_or(0, |logged| logged.stamp))
}

impl BinaryFormat for DeltaFile {
    fn name(&self) -> FormatName {
        FormatName::Parquet
    }

    /// It is told by its table's log.
    fn matches(&self, _: &[u8]) -> bool {
        false
    }

    fn open(&self, input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Box<dyn Cutter>> {
        let logged = input.blob.file.logged.as_ref().context("it is in no Delta table")?;
        let schema = Schema::try_from_kernel(&**logged.version.scan.logical_schema())?;
        let columns = FileColumns::of(&schema, options, request)?;
        let needs_rows = !request.types_only || !columns.roots.is_empty();
        let batches = if needs_rows { logged.version.rows(&logged.file)? } else { Box::new(std::iter::empty()) };
        let step = request.size.rows.try_into().unwrap_or(usize::MAX);
        Ok(Box::new(DeltaCutter { blob: input.blob, columns, batches, step, batch: None, weight: 0, rows: None }))
    }

    fn fingerprint(&self, input: Input, _: &ReadOptions, _: &ReadRequest, _: u64) -> Result<Option<u64>> {
        Ok(Some(hash_of(&input.blob)))
    }
}

struct DeltaCutter {
    blob: Blob,
    columns: Arc<FileColumns>,
    batches: Batches,
    step: usize,
    batch: Option<Slices>,
    /// What its rows have come to as text.
    weight: u64,
    /// `None` before the first cut.
    rows: Option<u64>,
}

impl DeltaCutter {
    fn cut(&mut self, batch: Option<RecordBatch>) -> Cut {
        let (rows, rows_before) = (batch.as_ref().map_or(0, RecordBatch::num_rows) as u64, self.rows.unwrap_or(0));
        self.rows = Some(rows_before + rows);
        Cut::of_records(rows, BatchRows { columns: Arc::clone(&self.columns), batch, rows_before })
    }
}

impl Cutter for DeltaCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        // The first cut gives the header, whether or not any row follows.
        let Some(rows_before) = self.rows else { return Ok(Some(self.cut(None))) };
        loop {
            if let Some(slices) = &mut self.batch
                && let Some(slice) = slices.next(self.columns.limits, rows_before)?
            {
                return Ok(Some(self.cut(Some(slice))));
            }
            let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
            let slices = self.batch.insert(Slices::new(batch.project(&self.columns.roots)?, self.step));
            self.weight = self.weight.saturating_add(slices.weight);
            self.blob.check_inflation(self.columns.limits, self.weight)?;
        }
    }

    fn describe(&self) -> Vec<Finding> {
        vec![Finding::note("a Delta table")]
    }

    fn own_digest(&self) -> Option<Digest> {
        Some(Digest { len: 1, hash: hash_of(&self.blob) })
    }
}
