//! A data file of a Delta table, as its log says to read it: without its deleted rows, with its partition's values, and
//! under the table's names for its columns.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_schema::Schema;
use delta_kernel::engine::arrow_conversion::TryFromKernel;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::columnar::{BatchCutter, BatchSource, FileColumns, Slices};
use super::{BinaryFormat, Cutter, FormatName, ReadOptions, ReadRequest};
use crate::input::{Blob, Digest, Input};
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
        let rows = LiveRows { columns, batches, step, hash: hash_of(&input.blob) };
        Ok(Box::new(BatchCutter::new(rows, input.blob)))
    }

    fn fingerprint(&self, input: Input, _: &ReadOptions, _: &ReadRequest, _: u64) -> Result<Option<u64>> {
        Ok(Some(hash_of(&input.blob)))
    }
}

struct LiveRows {
    columns: Arc<FileColumns>,
    batches: Batches,
    /// The rows in a cut.
    step: usize,
    hash: u64,
}

impl BatchSource for LiveRows {
    const NAME: &str = "a Delta table";

    fn columns(&self) -> &Arc<FileColumns> {
        &self.columns
    }

    fn next_batch(&mut self) -> Result<Option<Slices>> {
        let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
        Ok(Some(Slices::new(batch.project(&self.columns.roots)?, self.step)))
    }

    fn digest(&self) -> Digest {
        Digest { len: 1, hash: self.hash }
    }
}
