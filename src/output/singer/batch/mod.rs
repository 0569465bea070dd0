//! BATCH files. Records are gathered until a file is full. It is then packed and stored on a thread of its
//! own, and announced in order.

mod columnar;
mod lines;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use arrow_array::{Array, RecordBatch};
use serde_json::{Value, json};

use self::lines::LinesFile;
use crate::base::choice::choices;
use crate::base::scratch::Scratch;
use crate::encode::{Block, Encoding, Envelope};
use crate::output::parquet::{MOST_COLUMN_BYTES, MOST_PACKERS};
use crate::store::{self, Location, Store};
use crate::table::names::slug;
use crate::value::Type;

choices! {
    BatchFormat { Jsonl = "jsonl", Parquet = "parquet", Arrow = "arrow" }
    BatchCompression { Gzip = "gzip", None = "none", Snappy = "snappy", Zstd = "zstd" }
}

pub struct BatchOptions {
    pub format: BatchFormat,
    pub compression: BatchCompression,
    pub root: Location,
    pub prefix: String,
    pub rows: u64,
}

const CANNOT_WRITE: &str = "cannot write a batch file (batch_config.storage.root)";

/// What the threads that pack need to know.
struct Packing {
    store: Arc<dyn Store>,
    root: Location,
    stream: String,
    format: BatchFormat,
    compression: BatchCompression,
}

/// The records of the file that is being filled.
enum Gathered {
    Lines(LinesFile),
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
    stored: VecDeque<Value>,
    /// How many files have been closed, and how many of those have been handed on.
    files: u64,
    handed_on: u64,
}

fn scratch_file(root: &Location) -> Result<Scratch> {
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
            threads: threads.min(MOST_PACKERS),
            packing: None,
            open: None,
            packers: VecDeque::new(),
            stored: VecDeque::new(),
            files: 0,
            handed_on: 0,
        })
    }

    /// How many rows it takes to keep every packer busy.
    pub fn rows_in_flight(&self) -> u64 {
        self.most_rows.saturating_mul(self.threads as u64)
    }

    /// Parquet and Arrow have no type for free-form JSON that targets would read back as JSON.
    fn format_for(&self, columns: &[(String, Type)]) -> BatchFormat {
        let is_nested = columns.iter().any(|(_, kind)| matches!(kind, Type::Object | Type::Array));
        if is_nested { BatchFormat::Jsonl } else { self.format }
    }

    pub fn encoding(&self, columns: &[(String, Type)]) -> Encoding {
        match self.format_for(columns) {
            BatchFormat::Jsonl => {
                Encoding::Json(Envelope { packs: self.compression != BatchCompression::None, ..Envelope::bare() })
            }
            BatchFormat::Parquet | BatchFormat::Arrow => Encoding::Columns,
        }
    }

    /// JSONL, where it stands in for Parquet, has only gzip.
    fn compression_for(&self, format: BatchFormat) -> BatchCompression {
        if format == BatchFormat::Jsonl && self.compression != BatchCompression::None {
            BatchCompression::Gzip
        } else {
            self.compression
        }
    }

    /// Starts on a stream or a new schema. No file may be open.
    pub fn begin(&mut self, stream: &str, columns: &[(String, Type)]) {
        let format = self.format_for(columns);
        if format != self.format {
            crate::base::log::info(format!("{stream}: its batches are JSONL, since it has nested columns"));
        }
        let (store, root) = (Arc::clone(&self.store), self.root.clone());
        self.packing = Some(Arc::new(Packing {
            store,
            root,
            stream: stream.to_owned(),
            format,
            compression: self.compression_for(format),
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
            self.stored.push_back(packer.join().unwrap_or_else(|_| Err(anyhow!(CANNOT_WRITE)))?);
        }
        Ok(())
    }

    /// Ends the open file, and returns how many files hold the rows so far.
    pub fn end_file(&mut self) -> Result<u64> {
        self.close().map(|()| self.files)
    }

    /// The BATCH message of the next file, with its number, if it is stored. The first `awaited` files are waited for.
    pub fn next_stored(&mut self, awaited: u64) -> Result<Option<(u64, Value)>> {
        let is_due = self.packers.front().is_some_and(|packer| self.handed_on < awaited || packer.is_finished());
        if self.stored.is_empty() && is_due {
            self.wait_for_oldest()?;
        }
        let Some(message) = self.stored.pop_front() else { return Ok(None) };
        self.handed_on += 1;
        Ok(Some((self.handed_on, message)))
    }

    pub fn has_handed_on(&self, files: u64) -> bool {
        self.handed_on >= files
    }
}

impl OpenFile {
    fn new(block: &Block, root: &Location) -> Result<Self> {
        let gathered = match block {
            Block::Json(_) | Block::PackedJson { .. } => Gathered::Lines(LinesFile::new(scratch_file(root)?)),
            Block::Columns(_) => Gathered::Columns(Vec::new()),
            Block::Copy(_) | Block::Digests(_) => unreachable!("batches ask for lines or columns"),
        };
        Ok(Self { gathered, rows: 0, bytes: 0 })
    }

    /// Takes as much of the span as there is room for, and returns where the rest starts.
    fn add(&mut self, block: &Block, span: Range<usize>, most_rows: u64) -> Result<usize> {
        let room = usize::try_from(most_rows - self.rows).unwrap_or(usize::MAX);
        match (&mut self.gathered, block) {
            (Gathered::Lines(file), Block::Json(lines) | Block::PackedJson { lines, .. }) => {
                let line_ends = memchr::memchr_iter(b'\n', &lines.0[span.clone()]).take(room);
                let (index, last) = line_ends.enumerate().last().context("a record has no line end")?;
                let packed = if let Block::PackedJson { packed, .. } = block { Some(&packed[..]) } else { None };
                file.add(&lines.0, packed, span.start..span.start + last + 1).context(CANNOT_WRITE)?;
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
        let file = match (gathered, self.format) {
            (Gathered::Lines(lines), _) => lines.finish()?,
            (Gathered::Columns(batches), BatchFormat::Arrow) => {
                columnar::arrow(batches, scratch_file(&self.root)?, self.compression)?
            }
            (Gathered::Columns(batches), _) => columnar::parquet(batches, scratch_file(&self.root)?, self.compression)?,
        };
        let is_wrapped = self.compression == BatchCompression::Gzip && self.format != BatchFormat::Parquet;
        let url = self.store.put(&format!("{name}.{}{}", self.format, if is_wrapped { ".gz" } else { "" }), file)?;
        let encoding = json!({"format": self.format, "compression": self.compression});
        Ok(json!({"type": "BATCH", "stream": self.stream, "encoding": encoding, "manifest": [url]}))
    }
}
