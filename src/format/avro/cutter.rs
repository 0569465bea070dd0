//! Gathers blocks into cuts, which the workers decode.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_avro::reader::ReaderBuilder;

use super::blocks::{Blocks, file_start};
use crate::base::finding::Finding;
use crate::format::columnar::{BatchRows, DAMAGED, FileColumns};
use crate::format::{Cutter, ReadOptions, ReadRequest};
use crate::input::{Blob, Input};
use crate::shape::Cut;
use crate::value::cut::{CutSize, Rows, Tail};
use crate::value::row::RowSink;

pub struct AvroCutter {
    blocks: Blocks,
    schema: Arc<[u8]>,
    columns: Arc<FileColumns>,
    blob: Blob,
    size: CutSize,
    inflated: u64,
    /// `None` before the first cut.
    rows: Option<u64>,
}

impl AvroCutter {
    pub fn open(input: Input, options: &ReadOptions, request: &ReadRequest) -> Result<Self> {
        let (blob, is_wrapped) =
            (input.blob.clone(), input.started().is_some_and(|content| !content.wrappers.is_empty()));
        let blocks = Blocks::open(input.into_stream()?)?;
        if !is_wrapped && let Some(end) = blob.last_bytes(16)? {
            ensure!(end == blocks.sync[..], "it is cut off: it ends inside a block of Avro data");
        }
        let start = file_start(&blocks.schema, 0, 0);
        let reader = ReaderBuilder::new().build(&start[..]).context("its Avro schema cannot be read")?;
        let columns = FileColumns::of(&reader.schema(), options, request)?;
        Ok(Self {
            schema: blocks.schema[..].into(),
            blocks,
            columns,
            blob,
            size: request.size,
            inflated: 0,
            rows: None,
        })
    }
}

impl Cutter for AvroCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        let (mut bytes, mut rows) = (Vec::new(), 0);
        while bytes.len() < self.size.bytes && rows < self.size.rows {
            let Some(count) = self.blocks.next(&mut bytes)? else { break };
            rows += count;
        }
        self.inflated += bytes.len() as u64;
        self.blob.check_inflation(self.columns.limits, self.inflated)?;
        if bytes.is_empty() && self.rows.is_some() {
            return Ok(None);
        }
        let rows_before = self.rows.unwrap_or(0);
        self.rows = Some(rows_before + rows);
        let (schema, columns) = (Arc::clone(&self.schema), Arc::clone(&self.columns));
        Ok(Some(Cut::of_records(rows, AvroRows { schema, columns, bytes, rows, rows_before })))
    }

    fn describe(&self) -> Vec<Finding> {
        vec![Finding::note("Avro")]
    }

    fn tail(&self) -> Tail {
        Tail::Closed
    }
}

struct AvroRows {
    schema: Arc<[u8]>,
    columns: Arc<FileColumns>,
    bytes: Vec<u8>,
    rows: u64,
    rows_before: u64,
}

impl AvroRows {
    fn decode(&self) -> Result<RecordBatch> {
        // The library spins on bytes that a block's count leaves over. With twice the count they show as a second batch.
        let start = file_start(&self.schema, self.rows * 2, self.bytes.len());
        let file = start.chain(&self.bytes[..]).chain(&[0; 16][..]);
        let mut reader = ReaderBuilder::new().with_batch_size(self.rows as usize).build(file)?;
        let batch = reader.next().transpose()?.filter(|_| reader.next().is_none());
        Ok(batch.context("a block does not hold the records that it counts")?.project(&self.columns.roots)?)
    }
}

impl Rows for AvroRows {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let batch = (!window.is_empty()).then(|| self.decode()).transpose().context(DAMAGED)?;
        BatchRows { columns: Arc::clone(&self.columns), batch, rows_before: self.rows_before }.read(window, sink)
    }
}
