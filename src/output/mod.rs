//! The Singer protocol: the [`catalog::Catalog`] that comes in, and the [`Output`] of messages.

mod batch;
pub mod catalog;

use std::io::{BufWriter, Write};
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

pub use self::batch::Batches;
use crate::encode::REJECT_COLUMNS;
use crate::schema::TableSchema;
use crate::state::State;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);
/// A state up to this size is never held back.
const SMALL_STATE: u64 = 16 << 10;

pub fn rejects_schema() -> Value {
    let properties: Map<_, _> =
        REJECT_COLUMNS.iter().map(|(name, kind)| ((*name).to_owned(), kind.to_json_schema(true))).collect();
    json!({"type": "object", "properties": properties})
}

/// Standard output, without the line buffering that would search every block for its last line end.
pub fn standard_output() -> Result<Box<dyn Write>> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned()?;
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&std::io::stdout()).try_clone_to_owned()?;
    // A larger pipe means far fewer switches between the tap and its target. It may be no pipe at all.
    #[cfg(target_os = "linux")]
    rustix::pipe::fcntl_setpipe_size(&handle, 1 << 20).ok();
    Ok(Box::new(std::fs::File::from(handle)))
}

pub struct Output<'a> {
    out: BufWriter<Box<dyn Write + 'a>>,
    batches: Option<Batches>,
    /// The current table's records go to batch files.
    is_batching: bool,
    checkpoint_rows: u64,
    /// Since the last STATE.
    rows: u64,
    bytes: u64,
    checkpointed_at: Instant,
    state_bytes: usize,
    /// The last STATE message. It is kept only with batches, whose failure still lets it be sent again.
    last_state: Vec<u8>,
    /// Rows may have been lost on their way out, so no newer state may be sent.
    pub is_broken: bool,
}

impl<'a> Output<'a> {
    pub fn new(
        out: Box<dyn Write + 'a>,
        batches: Option<Batches>,
        checkpoint_rows: u64,
        state: &State,
    ) -> Result<Self> {
        let message = state_message(state)?;
        Ok(Self {
            state_bytes: message.len(),
            last_state: if batches.is_some() { message } else { Vec::new() },
            out: BufWriter::with_capacity(256 << 10, out),
            batches,
            is_batching: false,
            checkpoint_rows,
            rows: 0,
            bytes: 0,
            checkpointed_at: Instant::now(),
            is_broken: false,
        })
    }

    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        work(self).inspect_err(|_| self.is_broken = true)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.guarded(|output| output.out.write_all(bytes).context(CANNOT_WRITE))
    }

    fn message(&mut self, message: &Value) -> Result<()> {
        self.write(format!("{message}\n").as_bytes())
    }

    /// Announces the batch files that are finished; with `all`, finishes every one first.
    fn announce_batches(&mut self, all: bool) -> Result<()> {
        self.guarded(|output| {
            let messages = output.batches.as_mut().map(|batches| batches.finished(all)).transpose()?;
            messages.iter().flatten().try_for_each(|message| output.message(message))
        })
    }

    /// Whether a table's records go to batch files, which have no place for a version.
    pub fn uses_batches(&self, is_versioned: bool) -> bool {
        self.batches.is_some() && !is_versioned
    }

    pub fn schema(&mut self, stream: &str, schema: &TableSchema, is_versioned: bool) -> Result<()> {
        self.announce_batches(true)?;
        self.message(&json!({"type": "SCHEMA", "stream": stream, "schema": schema.to_json_schema(), "key_properties": schema.keys}))?;
        let batches = self.batches.as_mut().filter(|_| !is_versioned);
        self.is_batching = batches.map(|batches| batches.begin(stream, schema.properties())).is_some();
        Ok(())
    }

    pub fn rejects_schema(&mut self, stream: &str) -> Result<()> {
        self.message(&json!({"type": "SCHEMA", "stream": stream, "schema": rejects_schema(), "key_properties": []}))
    }

    /// Sends `lines` of `bytes`. The `rejects` among them are always whole messages.
    pub fn rows(&mut self, bytes: &[u8], lines: Range<usize>, rejects: &[Range<usize>], count: u64) -> Result<()> {
        self.rows += count;
        self.bytes += lines.len() as u64;
        if !self.is_batching {
            return self.write(&bytes[lines]);
        }
        let mut from = lines.start;
        for reject in rejects.iter().chain([&(lines.end..lines.end)]) {
            self.guarded(|output| {
                output.batches.as_mut().map_or(Ok(()), |batches| batches.add(&bytes[from..reject.start]))
            })?;
            self.write(&bytes[reject.clone()])?;
            from = reject.end;
        }
        self.announce_batches(false)
    }

    pub fn activate(&mut self, stream: &str, version: u64) -> Result<()> {
        self.message(&json!({"type": "ACTIVATE_VERSION", "stream": stream, "version": version}))
    }

    /// `growth` is about how many bytes the state has gained since it was last sent.
    pub fn is_checkpoint_due(&self, growth: u64) -> bool {
        let state_bytes = self.state_bytes as u64 + growth;
        // A checkpoint ends the open batch file, so it waits for one that is full.
        let least_rows = self.batches.as_ref().map_or(0, Batches::rows_in_flight).max(self.checkpoint_rows);
        let is_time = self.rows >= least_rows || self.rows > 0 && self.checkpointed_at.elapsed() >= CHECKPOINT_INTERVAL;
        is_time && (state_bytes <= SMALL_STATE || self.bytes >= state_bytes * 10)
    }

    /// Sends the state, after everything that it claims. Returns its size.
    pub fn state(&mut self, state: &State) -> Result<usize> {
        let announced = if self.is_broken { Ok(()) } else { self.announce_batches(true) };
        if !self.is_broken {
            self.last_state = state_message(state)?;
        }
        self.guarded(|output| {
            output.out.write_all(&output.last_state).and_then(|()| output.out.flush()).context(CANNOT_WRITE)
        })?;
        (self.rows, self.bytes, self.checkpointed_at) = (0, 0, Instant::now());
        self.state_bytes = self.last_state.len();
        if self.batches.is_none() {
            self.last_state = Vec::new();
        }
        announced.map(|()| self.state_bytes)
    }
}

const CANNOT_WRITE: &str = "cannot write to standard output; has the target stopped, or is the disk full?";

fn state_message(state: &State) -> Result<Vec<u8>> {
    let mut message = Vec::with_capacity(state.bookmarks.values().map(|bookmark| bookmark.files.len() + 4096).sum());
    message.extend_from_slice(br#"{"type":"STATE","value":"#);
    serde_json::to_writer(&mut message, state)?;
    message.extend_from_slice(b"}\n");
    Ok(message)
}
