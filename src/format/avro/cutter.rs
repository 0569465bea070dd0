//! Gathers blocks into cuts, which the workers decode.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use super::blocks::Blocks;
use super::records::{AvroRows, Columns};
use super::schema::Schema;
use crate::base::file_error::{At, Position};
use crate::base::finding::Finding;
use crate::format::{Cutter, ReadOptions, ReadRequest};
use crate::input::{Blob, Input};
use crate::shape::Cut;
use crate::value::cut::{CutSize, Tail};

/// Blocks past either of these are cut up, which takes a decoding of its own.
const LARGE_BYTES: usize = 1 << 20;
const MANY_ROWS: u64 = 1 << 16;

pub struct AvroCutter {
    blocks: Blocks,
    columns: Arc<Columns>,
    blob: Blob,
    size: CutSize,
    inflated: u64,
    /// The records that are in hand, and their number.
    pending: (Bytes, u64),
    /// `None` before the first cut.
    rows: Option<u64>,
}

impl AvroCutter {
    pub fn open(input: Input, options: &ReadOptions, request: &ReadRequest) -> Result<Self> {
        let (blob, is_wrapped) = (input.blob.clone(), input.is_wrapped());
        let blocks = Blocks::open(input.into_stream()?, blob.size(), options.limits)?;
        if !is_wrapped && let Some(end) = blob.last_bytes(16)? {
            ensure!(end == blocks.sync[..], "it is cut off: it ends inside a block of Avro data");
        }
        let schema = Schema::parse(&blocks.schema).context("its Avro schema cannot be read")?;
        let columns = Arc::new(Columns::new(schema, options)?);
        Ok(Self { blocks, columns, blob, size: request.size, inflated: 0, pending: Default::default(), rows: None })
    }

    fn gather_blocks(&mut self) -> Result<()> {
        let (mut bytes, mut rows) = (Vec::new(), 0);
        while bytes.len() < self.size.bytes && rows < self.size.rows {
            let Some(count) = self.blocks.next(&mut bytes)? else { break };
            rows += count;
        }
        self.inflated += bytes.len() as u64;
        self.blob.check_inflation(self.columns.limits, self.inflated)?;
        self.pending = (bytes.into(), rows);
        Ok(())
    }

    /// The bytes and the number of the records that make the next cut.
    fn measure_cut(&self, rows_before: u64) -> Result<(usize, u64)> {
        let (bytes, count) = &self.pending;
        if bytes.len() <= LARGE_BYTES && *count <= MANY_ROWS {
            return Ok((bytes.len(), *count));
        }
        let (mut decoder, mut cells, mut rows) = (self.columns.decoder(bytes), Vec::new(), 0);
        while rows < self.size.rows.min(*count) && bytes.len() - decoder.rest.len() < self.size.bytes {
            rows += 1;
            self.columns.read_record(&mut decoder, &mut cells).at(|| Position::row(rows_before + rows))?;
        }
        Ok((if rows == *count { bytes.len() } else { bytes.len() - decoder.rest.len() }, rows))
    }
}

impl Cutter for AvroCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        if self.pending.1 == 0 {
            self.gather_blocks()?;
        }
        if self.pending.0.is_empty() && self.pending.1 == 0 && self.rows.is_some() {
            return Ok(None);
        }
        let rows_before = self.rows.unwrap_or(0);
        let (length, rows) = self.measure_cut(rows_before)?;
        let (columns, bytes) = (Arc::clone(&self.columns), self.pending.0.split_to(length));
        self.pending.1 -= rows;
        self.rows = Some(rows_before + rows);
        Ok(Some(Cut::of_records(rows, AvroRows { columns, bytes, rows, rows_before })))
    }

    fn describe(&self) -> Vec<Finding> {
        vec![Finding::note("Avro")]
    }

    fn tail(&self) -> Tail {
        Tail::Closed
    }
}
