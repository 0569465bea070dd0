//! BATCH files. Lines are gathered in a temporary file; each full one is packed and stored on a
//! thread of its own, and announced in order.

mod parquet;

use std::collections::VecDeque;
use std::io::{BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::config::choices::{BatchCompression, BatchFormat};
use crate::config::{BatchOptions, Scheme};
use crate::schema::Type;
use crate::store::{self, Store};
use crate::table::names::slug;

const CANNOT_WRITE: &str = "cannot write a batch file (batch_config.storage.root)";

/// What the threads that pack need to know.
struct Packing {
    store: Arc<dyn Store>,
    scratch: PathBuf,
    stream: String,
    columns: Vec<(String, Type)>,
    format: BatchFormat,
    compression: BatchCompression,
}

pub struct Batches {
    store: Arc<dyn Store>,
    /// Beside a local root's files, so that finishing one is a rename.
    scratch: PathBuf,
    format: BatchFormat,
    compression: BatchCompression,
    prefix: String,
    /// Keeps the names of runs and of shards apart.
    run_id: String,
    most_rows: u64,
    threads: usize,
    packing: Option<Arc<Packing>>,
    open: Option<(BufWriter<NamedTempFile>, u64)>,
    packers: VecDeque<JoinHandle<Result<Value>>>,
    files: u64,
}

fn scratch_file(folder: &PathBuf) -> Result<NamedTempFile> {
    // Opened plainly, so that the umask decides who may read it, as for any other file.
    let create = |path: &std::path::Path| std::fs::File::options().read(true).write(true).create_new(true).open(path);
    tempfile::Builder::new().suffix(".tmp").make_in(folder, create).context(CANNOT_WRITE)
}

impl Batches {
    pub fn new(options: &BatchOptions, threads: usize) -> Result<Self> {
        let scratch =
            if options.root.scheme == Scheme::Local { PathBuf::from(&options.root.path) } else { std::env::temp_dir() };
        std::fs::create_dir_all(&scratch).with_context(|| format!("{CANNOT_WRITE}: {}", scratch.display()))?;
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()) as u32;
        Ok(Self {
            store: store::connect(&options.root, threads).context("batch_config.storage")?,
            scratch,
            format: options.format,
            compression: options.compression,
            prefix: options.prefix.clone(),
            run_id: format!("{}-{unique:08x}", chrono::Utc::now().format("%Y%m%dT%H%M%S")),
            most_rows: options.rows,
            threads,
            packing: None,
            open: None,
            packers: VecDeque::new(),
            files: 0,
        })
    }

    /// How many rows it takes to keep every packer busy.
    pub fn rows_in_flight(&self) -> u64 {
        self.most_rows.saturating_mul(self.threads as u64)
    }

    /// Starts on a stream or a new schema. No file may be open.
    pub fn begin(&mut self, stream: &str, columns: Vec<(String, Type)>) {
        // Parquet has no type for free-form JSON that targets would read back as JSON.
        let is_nested = columns.iter().any(|(_, kind)| matches!(kind, Type::Object | Type::Array));
        let format = if is_nested { BatchFormat::Jsonl } else { self.format };
        if format != self.format {
            crate::base::log::info(format!("{stream}: its batches are JSONL, since it has nested columns"));
        }
        let (store, scratch) = (Arc::clone(&self.store), self.scratch.clone());
        self.packing = Some(Arc::new(Packing {
            store,
            scratch,
            stream: stream.to_owned(),
            columns,
            format,
            compression: self.compression,
        }));
    }

    pub fn add(&mut self, mut lines: &[u8]) -> Result<()> {
        while !lines.is_empty() {
            let (file, rows) = match &mut self.open {
                Some(open) => open,
                closed => closed.insert((BufWriter::new(scratch_file(&self.scratch)?), 0)),
            };
            let room = usize::try_from(self.most_rows - *rows).unwrap_or(usize::MAX);
            let (count, last) =
                memchr::memchr_iter(b'\n', lines).take(room).enumerate().last().context("a record has no line end")?;
            file.write_all(&lines[..=last]).context(CANNOT_WRITE)?;
            *rows += count as u64 + 1;
            lines = &lines[last + 1..];
            if *rows == self.most_rows {
                self.close()?;
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let (Some((file, _)), Some(packing)) = (self.open.take(), self.packing.clone()) else { return Ok(()) };
        let lines = file.into_inner().map_err(|failure| failure.into_error()).context(CANNOT_WRITE)?;
        self.files += 1;
        let name = format!("{}{}-{}-{}", self.prefix, slug(&packing.stream), self.run_id, self.files);
        while self.packers.iter().filter(|packer| !packer.is_finished()).count() >= self.threads {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        self.packers
            .push_back(std::thread::Builder::new().spawn(move || packing.pack(lines, &name).context(CANNOT_WRITE))?);
        Ok(())
    }

    /// The BATCH messages of the files that are stored; with `all`, of every row so far.
    pub fn finished(&mut self, all: bool) -> Result<Vec<Value>> {
        if all {
            self.close()?;
        }
        let done = std::iter::from_fn(|| self.packers.pop_front_if(|packer| all || packer.is_finished()));
        done.map(|packer| packer.join().unwrap_or_else(|_| Err(anyhow!(CANNOT_WRITE)))).collect()
    }
}

impl Packing {
    fn pack(&self, lines: NamedTempFile, name: &str) -> Result<Value> {
        let (file, extension) = match (self.format, self.compression) {
            (BatchFormat::Jsonl, BatchCompression::None) => (lines, "jsonl"),
            (BatchFormat::Jsonl, BatchCompression::Gzip) => {
                let mut packed =
                    flate2::write::GzEncoder::new(scratch_file(&self.scratch)?, flate2::Compression::fast());
                std::io::copy(&mut BufReader::with_capacity(256 << 10, lines.reopen()?), &mut packed)?;
                (packed.finish()?, "jsonl.gz")
            }
            (BatchFormat::Parquet, compression) => {
                (parquet::convert(&lines, scratch_file(&self.scratch)?, &self.columns, compression)?, "parquet")
            }
        };
        let url = self.store.put(&format!("{name}.{extension}"), file)?;
        let encoding = json!({"format": self.format, "compression": self.compression});
        Ok(json!({"type": "BATCH", "stream": self.stream, "encoding": encoding, "manifest": [url]}))
    }
}
