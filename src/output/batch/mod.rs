//! BATCH files. Records are gathered until a file is full. It is then packed and stored on a thread of its
//! own, and announced in order.

mod parquet;

use std::collections::VecDeque;
use std::io::{BufReader, BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use arrow_array::{Array, RecordBatch};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::base::choice::choices;
use crate::encode::{Block, Encoding, Envelope};
use crate::store::{self, Location, Store};
use crate::table::names::slug;
use crate::value::Type;

choices! {
    BatchFormat { Jsonl = "jsonl", Parquet = "parquet" }
    BatchCompression { Gzip = "gzip", None = "none" }
}

pub struct BatchOptions {
    pub format: BatchFormat,
    pub compression: BatchCompression,
    pub root: Location,
    pub prefix: String,
    pub rows: u64,
}

/// Columns wait in memory until their file is full, so a file of wide rows ends early.
const MOST_COLUMN_BYTES: usize = 32 << 20;
const CANNOT_WRITE: &str = "cannot write a batch file (batch_config.storage.root)";

/// What the threads that pack need to know.
struct Packing {
    store: Arc<dyn Store>,
    root: Location,
    stream: String,
    columns: Vec<(String, Type)>,
    format: BatchFormat,
    compression: BatchCompression,
}

/// The records of the file that is being filled.
enum Gathered {
    Lines(BufWriter<NamedTempFile>),
    Columns(Vec<RecordBatch>),
}

struct OpenFile {
    gathered: Gathered,
    rows: u64,
    bytes: usize,
}

pub struct Batches {
    store: Arc<dyn Store>,
    root: Location,
    format: BatchFormat,
    compression: BatchCompression,
    prefix: String,
    /// Keeps the names of runs and of shards apart.
    run_id: String,
    most_rows: u64,
    threads: usize,
    packing: Option<Arc<Packing>>,
    open: Option<OpenFile>,
    packers: VecDeque<JoinHandle<Result<Value>>>,
    /// The messages of stored files, oldest first, that have not been handed on.
    stored: Vec<Value>,
    files: u64,
}

fn scratch_file(root: &Location) -> Result<NamedTempFile> {
    store::scratch_file(root).with_context(|| format!("{CANNOT_WRITE}: {}", root.shown))
}

impl Batches {
    pub fn new(options: &BatchOptions, threads: usize) -> Result<Self> {
        // A root that cannot be written to fails before any record is sent.
        scratch_file(&options.root)?;
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()) as u32;
        Ok(Self {
            store: store::connect(&options.root, threads).context("batch_config.storage")?,
            root: options.root.clone(),
            format: options.format,
            compression: options.compression,
            prefix: options.prefix.clone(),
            run_id: format!("{}-{unique:08x}", chrono::Utc::now().format("%Y%m%dT%H%M%S")),
            most_rows: options.rows,
            threads,
            packing: None,
            open: None,
            packers: VecDeque::new(),
            stored: Vec::new(),
            files: 0,
        })
    }

    /// How many rows it takes to keep every packer busy.
    pub fn rows_in_flight(&self) -> u64 {
        self.most_rows.saturating_mul(self.threads as u64)
    }

    /// Parquet has no type for free-form JSON that targets would read back as JSON.
    fn format_for(&self, columns: &[(String, Type)]) -> BatchFormat {
        let is_nested = columns.iter().any(|(_, kind)| matches!(kind, Type::Object | Type::Array));
        if is_nested { BatchFormat::Jsonl } else { self.format }
    }

    pub fn encoding(&self, columns: &[(String, Type)]) -> Encoding {
        match self.format_for(columns) {
            BatchFormat::Jsonl => Encoding::Json(Envelope::bare()),
            BatchFormat::Parquet => Encoding::Columns,
        }
    }

    /// Starts on a stream or a new schema. No file may be open.
    pub fn begin(&mut self, stream: &str, columns: Vec<(String, Type)>) {
        let format = self.format_for(&columns);
        if format != self.format {
            crate::base::log::info(format!("{stream}: its batches are JSONL, since it has nested columns"));
        }
        let (store, root) = (Arc::clone(&self.store), self.root.clone());
        self.packing = Some(Arc::new(Packing {
            store,
            root,
            stream: stream.to_owned(),
            columns,
            format,
            compression: self.compression,
        }));
    }

    /// Takes a span of a block, and returns about how many bytes that is.
    pub fn add(&mut self, block: &Block, mut span: Range<usize>) -> Result<usize> {
        let mut added = 0;
        while !span.is_empty() {
            let file = match &mut self.open {
                Some(open) => open,
                closed => closed.insert(OpenFile::new(block, &self.root)?),
            };
            let bytes_before = file.bytes;
            span.start = file.add(block, span.clone(), self.most_rows)?;
            added += file.bytes - bytes_before;
            let is_too_large = matches!(file.gathered, Gathered::Columns(_)) && file.bytes >= MOST_COLUMN_BYTES;
            if file.rows == self.most_rows || is_too_large {
                self.close()?;
            }
        }
        Ok(added)
    }

    fn close(&mut self) -> Result<()> {
        let (Some(file), Some(packing)) = (self.open.take(), self.packing.clone()) else { return Ok(()) };
        self.files += 1;
        let name = format!("{}{}-{}-{}", self.prefix, slug(&packing.stream), self.run_id, self.files);
        if self.packers.len() >= self.threads {
            self.wait_for_oldest()?;
        }
        let pack = move || packing.pack(file.gathered, &name).context(CANNOT_WRITE);
        self.packers.push_back(std::thread::Builder::new().spawn(pack)?);
        Ok(())
    }

    fn wait_for_oldest(&mut self) -> Result<()> {
        if let Some(packer) = self.packers.pop_front() {
            self.stored.push(packer.join().unwrap_or_else(|_| Err(anyhow!(CANNOT_WRITE)))?);
        }
        Ok(())
    }

    /// The BATCH messages of the files that are stored; with `all`, of every row so far.
    pub fn finished(&mut self, all: bool) -> Result<Vec<Value>> {
        if all {
            self.close()?;
        }
        while self.packers.front().is_some_and(|packer| all || packer.is_finished()) {
            self.wait_for_oldest()?;
        }
        Ok(std::mem::take(&mut self.stored))
    }
}

impl OpenFile {
    fn new(block: &Block, root: &Location) -> Result<Self> {
        let gathered = match block {
            Block::Json(_) => Gathered::Lines(BufWriter::new(scratch_file(root)?)),
            Block::Columns(_) => Gathered::Columns(Vec::new()),
            Block::Digests(_) => unreachable!("batches never ask for digests"),
        };
        Ok(Self { gathered, rows: 0, bytes: 0 })
    }

    /// Takes as much of the span as there is room for, and returns where the rest starts.
    fn add(&mut self, block: &Block, span: Range<usize>, most_rows: u64) -> Result<usize> {
        let room = usize::try_from(most_rows - self.rows).unwrap_or(usize::MAX);
        match (&mut self.gathered, block) {
            (Gathered::Lines(file), Block::Json(lines)) => {
                let lines = &lines.0[span.clone()];
                let line_ends = memchr::memchr_iter(b'\n', lines).take(room);
                let (index, last) = line_ends.enumerate().last().context("a record has no line end")?;
                file.write_all(&lines[..=last]).context(CANNOT_WRITE)?;
                self.rows += index as u64 + 1;
                self.bytes += last + 1;
                Ok(span.start + last + 1)
            }
            (Gathered::Columns(batches), Block::Columns(batch)) => {
                let rows = span.len().min(room);
                let whole_bytes: usize = batch.columns().iter().map(Array::get_buffer_memory_size).sum();
                batches.push(batch.slice(span.start, rows));
                self.rows += rows as u64;
                self.bytes += whole_bytes * rows / batch.num_rows();
                Ok(span.start + rows)
            }
            _ => unreachable!("a new encoding comes with a new schema, which closes the file"),
        }
    }
}

impl Packing {
    fn pack(&self, gathered: Gathered, name: &str) -> Result<Value> {
        let (file, extension) = match (gathered, self.compression) {
            (Gathered::Lines(lines), BatchCompression::None) => (lines.into_inner()?, "jsonl"),
            (Gathered::Lines(lines), BatchCompression::Gzip) => {
                let mut packed = flate2::write::GzEncoder::new(scratch_file(&self.root)?, flate2::Compression::fast());
                std::io::copy(&mut BufReader::with_capacity(256 << 10, lines.into_inner()?.reopen()?), &mut packed)?;
                (packed.finish()?, "jsonl.gz")
            }
            (Gathered::Columns(batches), compression) => {
                (parquet::write(batches, scratch_file(&self.root)?, &self.columns, compression)?, "parquet")
            }
        };
        let url = self.store.put(&format!("{name}.{extension}"), file)?;
        let encoding = json!({"format": self.format, "compression": self.compression});
        Ok(json!({"type": "BATCH", "stream": self.stream, "encoding": encoding, "manifest": [url]}))
    }
}
