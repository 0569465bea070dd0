//! Singer messages on standard output.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::audit::{self, AuditRecord};
use super::batch::Batches;
use super::{Destination, Encoded, Stream, fixed_schema};
use crate::encode::{Block, Encoding, Envelope, REJECT_COLUMNS, Reject};
use crate::schema::TableSchema;
use crate::schema::metadata::DELETED_AT;
use crate::state::State;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);
/// A state up to this size is never held back.
const SMALL_STATE: u64 = 16 << 10;
const CANNOT_WRITE: &str = "cannot write to standard output; has the target stopped, or is the disk full?";

/// A RECORD message up to the members of its record.
fn record_opening(stream: Stream) -> String {
    let version = stream.version.map(|version| format!(r#","version":{version}"#)).unwrap_or_default();
    format!(r#"{{"type":"RECORD","stream":{}{version},"record":{{"#, json!(stream.name))
}

/// Batch files have no place for a version, and targets do not keep them in order with tombstones.
fn can_use_batches(stream: Stream) -> bool {
    stream.version.is_none() && !stream.has_tombstones
}

/// Standard output, without the line buffering that would search every block for its last line end.
fn standard_output() -> Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned()?;
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&std::io::stdout()).try_clone_to_owned()?;
    // A larger pipe means far fewer switches between the tap and its target. It may be no pipe at all.
    #[cfg(target_os = "linux")]
    rustix::pipe::fcntl_setpipe_size(&handle, 1 << 20).ok();
    Ok(File::from(handle))
}

/// What has been sent since the last STATE.
struct Unclaimed {
    rows: u64,
    bytes: u64,
    since: Instant,
}

impl Unclaimed {
    fn none() -> Self {
        Self { rows: 0, bytes: 0, since: Instant::now() }
    }
}

pub struct Singer {
    out: BufWriter<File>,
    batches: Option<Batches>,
    /// The last stream of rejects whose SCHEMA was sent.
    announced_rejects: String,
    /// When the run began, to the microsecond.
    run_at: String,
    audits: bool,
    has_announced_audit: bool,
    checkpoint_rows: u64,
    unclaimed: Unclaimed,
    state_bytes: usize,
    /// The last STATE message. It is kept only with batches, whose failure still lets it be sent again.
    last_state: Vec<u8>,
    is_broken: bool,
}

impl Singer {
    pub fn new(batches: Option<Batches>, audits: bool, checkpoint_rows: u64, state: &State) -> Result<Self> {
        let message = state_message(state)?;
        Ok(Self {
            state_bytes: message.len(),
            last_state: if batches.is_some() { message } else { Vec::new() },
            out: BufWriter::with_capacity(256 << 10, standard_output()?),
            batches,
            announced_rejects: String::new(),
            run_at: chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true),
            audits,
            has_announced_audit: false,
            checkpoint_rows,
            unclaimed: Unclaimed::none(),
            is_broken: false,
        })
    }

    /// Any failure to write may have lost records.
    fn checked<T>(&mut self, outcome: Result<T>) -> Result<T> {
        self.is_broken |= outcome.is_err();
        outcome
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        let outcome = self.out.write_all(bytes).context(CANNOT_WRITE);
        self.checked(outcome)
    }

    fn message(&mut self, message: &Value) -> Result<()> {
        self.send(format!("{message}\n").as_bytes())
    }

    fn batches_for(&mut self, stream: Stream) -> Option<&mut Batches> {
        self.batches.as_mut().filter(|_| can_use_batches(stream))
    }

    /// Announces the batch files that are finished; with `all`, finishes every one first.
    fn announce_batches(&mut self, all: bool) -> Result<()> {
        let Some(batches) = &mut self.batches else { return Ok(()) };
        let outcome = batches.finished(all);
        for message in self.checked(outcome)? {
            self.message(&message)?;
        }
        Ok(())
    }

    fn records(&mut self, stream: Stream, block: &Block, span: Range<usize>) -> Result<()> {
        let outcome = match (self.batches_for(stream), block) {
            (Some(batches), _) => batches.add(block, span),
            (None, Block::Json(lines)) => self.send(&lines.0[span.clone()]).map(|()| span.len()),
            (None, Block::Columns(_) | Block::Digests(_)) => unreachable!("messages are asked for as JSON"),
        };
        self.unclaimed.bytes += self.checked(outcome)? as u64;
        Ok(())
    }

    fn reject(&mut self, stream: Stream, reject: &Reject) -> Result<()> {
        let [path, number, reason, raw] = REJECT_COLUMNS.map(|(name, _)| name);
        let record =
            json!({path: reject.path, number: reject.numbers.in_sheet, reason: reject.reason, raw: reject.raw});
        let line = format!("{}\n", json!({"type": "RECORD", "stream": stream.rejects, "record": record}));
        self.unclaimed.bytes += line.len() as u64;
        self.send(line.as_bytes())
    }
}

impl Destination for Singer {
    fn encoding(&self, stream: Stream, schema: &TableSchema) -> Encoding {
        match &self.batches {
            Some(batches) if can_use_batches(stream) => batches.encoding(&schema.properties()),
            _ => Encoding::Json(Envelope { opening: record_opening(stream).into_bytes(), closing: b"}}\n" }),
        }
    }

    fn announce(&mut self, stream: Stream, schema: &TableSchema) -> Result<()> {
        self.announce_batches(true)?;
        let described = schema.to_json_schema();
        self.message(
            &json!({"type": "SCHEMA", "stream": stream.name, "schema": described, "key_properties": schema.keys}),
        )?;
        if let Some(batches) = self.batches_for(stream) {
            batches.begin(stream.name, schema.properties());
        }
        if let Some(name) = stream.rejects.filter(|name| *name != self.announced_rejects) {
            self.announced_rejects = name.to_owned();
            self.message(&json!({"type": "SCHEMA", "stream": name, "schema": fixed_schema(&REJECT_COLUMNS, &[]), "key_properties": []}))?;
        }
        Ok(())
    }

    fn write(&mut self, stream: Stream, rows: Encoded) -> Result<()> {
        self.unclaimed.rows += rows.records + rows.rejects.len() as u64;
        let mut from = rows.span.start;
        for reject in rows.rejects {
            self.records(stream, rows.block, from..reject.at)?;
            self.reject(stream, reject)?;
            from = reject.at;
        }
        self.records(stream, rows.block, from..rows.span.end)?;
        self.announce_batches(false)
    }

    fn delete(&mut self, stream: Stream, key: &[u8]) -> Result<()> {
        let closing = format!(",\"{DELETED_AT}\":\"{}\"}}}}\n", self.run_at);
        let line = [record_opening(stream).as_bytes(), key, closing.as_bytes()].concat();
        self.unclaimed.rows += 1;
        self.unclaimed.bytes += line.len() as u64;
        self.send(&line)
    }

    fn audit(&mut self, record: AuditRecord) -> Result<()> {
        if !self.audits {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_announced_audit, true) {
            let schema = fixed_schema(&audit::COLUMNS, &audit::KEYS);
            self.message(
                &json!({"type": "SCHEMA", "stream": audit::STREAM, "schema": schema, "key_properties": audit::KEYS}),
            )?;
        }
        self.message(&json!({"type": "RECORD", "stream": audit::STREAM, "record": record.to_json(&self.run_at)}))
    }

    fn keeps_state(&self) -> bool {
        true
    }

    fn activate(&mut self, stream: Stream, version: u64) -> Result<()> {
        self.message(&json!({"type": "ACTIVATE_VERSION", "stream": stream.name, "version": version}))
    }

    fn is_checkpoint_due(&self, growth: u64) -> bool {
        let Unclaimed { rows, bytes, since } = self.unclaimed;
        let state_bytes = self.state_bytes as u64 + growth;
        // A checkpoint ends the open batch file, so it waits for one that is full.
        let least_rows = self.batches.as_ref().map_or(0, Batches::rows_in_flight).max(self.checkpoint_rows);
        let is_time = rows >= least_rows || rows > 0 && since.elapsed() >= CHECKPOINT_INTERVAL;
        is_time && (state_bytes <= SMALL_STATE || bytes >= state_bytes * 10)
    }

    fn checkpoint(&mut self, state: &State) -> Result<usize> {
        let announced = if self.is_broken { Ok(()) } else { self.announce_batches(true) };
        if !self.is_broken {
            self.last_state = state_message(state)?;
        }
        let sent = self.out.write_all(&self.last_state).and_then(|()| self.out.flush()).context(CANNOT_WRITE);
        self.checked(sent)?;
        self.unclaimed = Unclaimed::none();
        self.state_bytes = self.last_state.len();
        if self.batches.is_none() {
            self.last_state = Vec::new();
        }
        announced.map(|()| self.state_bytes)
    }

    fn is_broken(&self) -> bool {
        self.is_broken
    }
}

fn state_message(state: &State) -> Result<Vec<u8>> {
    let mut message = Vec::with_capacity(
        state.bookmarks.values().map(|bookmark| bookmark.files.len() + bookmark.paths.len() + 4096).sum(),
    );
    message.extend_from_slice(br#"{"type":"STATE","value":"#);
    serde_json::to_writer(&mut message, state)?;
    message.extend_from_slice(b"}\n");
    Ok(message)
}
