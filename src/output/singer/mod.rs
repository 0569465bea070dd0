//! Singer messages on standard output.

pub mod batch;
pub mod catalog;
#[cfg(target_os = "linux")]
mod pipe;
mod stdout;

use std::io::{BufWriter, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::batch::Batches;
use self::stdout::StandardOutput;
use super::audit::{self, AuditRecord};
use super::{Destination, Encoded, Stream, fixed_schema};
use crate::encode::{Block, Encoding, Envelope, REJECT_COLUMNS, Reject};
use crate::output::since_checkpoint::SinceCheckpoint;
use crate::schema::TableSchema;
use crate::schema::metadata::DELETED_AT;
use crate::state::State;

const CANNOT_WRITE: &str = "cannot write to standard output; has the target stopped, or is the disk full?";

/// A RECORD message up to the members of its record.
fn record_opening(stream: Stream) -> String {
    let version = stream.version.map(|version| format!(r#","version":{version}"#)).unwrap_or_default();
    format!(r#"{{"type":"RECORD","stream":{}{version},"record":{{"#, json!(stream.name))
}

/// Targets do not keep batches in order with tombstones.
fn can_use_batches(stream: Stream) -> bool {
    !stream.has_tombstones
}

pub struct Singer {
    out: BufWriter<StandardOutput>,
    batches: Option<Batches>,
    /// The last stream of rejects whose SCHEMA was sent.
    announced_rejects: String,
    /// When the run began, to the microsecond.
    run_at: String,
    audits: bool,
    has_announced_audit: bool,
    checkpoint_rows: u64,
    unclaimed: SinceCheckpoint,
    state_bytes: usize,
    /// The last STATE message. It is kept only with batches, whose failure still lets it be sent again.
    last_state: Vec<u8>,
    held_state: Option<HeldState>,
    is_broken: bool,
}

/// A STATE message that waits for batch files, while the rows after it are read.
struct HeldState {
    message: Vec<u8>,
    /// It follows the file of this number.
    after_file: u64,
}

impl Singer {
    pub fn new(batches: Option<Batches>, audits: bool, checkpoint_rows: u64, state: &State) -> Result<Self> {
        let message = state_message(state)?;
        Ok(Self {
            state_bytes: message.len(),
            last_state: if batches.is_some() { message } else { Vec::new() },
            out: BufWriter::with_capacity(256 << 10, stdout::open()?),
            batches,
            announced_rejects: String::new(),
            run_at: audit::now(),
            audits,
            has_announced_audit: false,
            checkpoint_rows,
            unclaimed: SinceCheckpoint::none(),
            held_state: None,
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

    /// Announces the batch files that are stored, having waited for the first `awaited`.
    fn announce_batches(&mut self, awaited: u64) -> Result<()> {
        while let Some(batches) = &mut self.batches {
            let outcome = batches.next_stored(awaited);
            let Some((number, message)) = self.checked(outcome)? else { break };
            self.message(&message)?;
            if let Some(held) = self.held_state.take_if(|held| held.after_file == number) {
                self.last_state = held.message;
                self.send_last_state()?;
            }
        }
        Ok(())
    }

    fn end_batch_file(&mut self) -> Result<u64> {
        let outcome = self.batches.as_mut().map_or(Ok(0), Batches::end_file);
        self.checked(outcome)
    }

    fn announce_all_batches(&mut self) -> Result<()> {
        let files = self.end_batch_file()?;
        self.announce_batches(files)
    }

    /// Comes before any message that a held state does not claim.
    fn send_held_state(&mut self) -> Result<()> {
        self.held_state.as_ref().map(|held| held.after_file).map_or(Ok(()), |files| self.announce_batches(files))
    }

    fn send_last_state(&mut self) -> Result<()> {
        let sent = self.out.write_all(&self.last_state).and_then(|()| self.out.flush()).context(CANNOT_WRITE);
        self.checked(sent)
    }

    fn records(&mut self, stream: Stream, block: &Block, span: Range<usize>) -> Result<()> {
        let outcome = match (self.batches_for(stream), block) {
            (Some(batches), _) => batches.add(block, span),
            (None, Block::Json(lines)) => self.send(&lines.0[span.clone()]).map(|()| span.len()),
            (None, _) => unreachable!("messages are asked for as JSON"),
        };
        self.unclaimed.bytes += self.checked(outcome)? as u64;
        Ok(())
    }

    fn reject(&mut self, stream: Stream, reject: &Reject) -> Result<()> {
        let line = format!("{}\n", json!({"type": "RECORD", "stream": stream.rejects, "record": reject.to_json()}));
        self.unclaimed.bytes += line.len() as u64;
        self.send_held_state()?;
        self.send(line.as_bytes())
    }
}

impl Destination for Singer {
    fn encoding(&self, stream: Stream, schema: &TableSchema) -> Encoding {
        match &self.batches {
            Some(batches) if can_use_batches(stream) => batches.encoding(&schema.properties()),
            _ => Encoding::Json(Envelope {
                opening: record_opening(stream).into_bytes(),
                closing: b"}}\n",
                packs: false,
            }),
        }
    }

    fn needs_digits(&self) -> bool {
        self.batches.as_ref().is_some_and(Batches::has_columns)
    }

    fn version_in_rows(&self, stream: Stream) -> Option<u64> {
        stream.version.filter(|_| self.batches.is_some() && can_use_batches(stream))
    }

    fn announce(&mut self, stream: Stream, schema: &TableSchema) -> Result<()> {
        self.announce_all_batches()?;
        let described = schema.to_json_schema();
        self.message(
            &json!({"type": "SCHEMA", "stream": stream.name, "schema": described, "key_properties": schema.keys}),
        )?;
        if let Some(batches) = self.batches_for(stream) {
            batches.begin(stream.name, &schema.properties());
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
        self.announce_batches(0)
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
        self.send_held_state()?;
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
        self.announce_all_batches()?;
        self.message(&json!({"type": "ACTIVATE_VERSION", "stream": stream.name, "version": version}))
    }

    fn is_checkpoint_due(&self, growth: u64) -> bool {
        // A checkpoint ends the open batch file, so it waits for one that is full.
        let least_rows = self.batches.as_ref().map_or(0, Batches::rows_in_flight).max(self.checkpoint_rows);
        self.unclaimed.calls_for_checkpoint(least_rows, self.state_bytes as u64 + growth)
    }

    fn checkpoint(&mut self, state: &State) -> Result<usize> {
        let announced = if self.is_broken { Ok(()) } else { self.announce_all_batches() };
        if !self.is_broken {
            self.last_state = state_message(state)?;
        }
        self.send_last_state()?;
        self.unclaimed = SinceCheckpoint::none();
        self.state_bytes = self.last_state.len();
        if self.batches.is_none() {
            self.last_state = Vec::new();
        }
        announced.map(|()| self.state_bytes)
    }

    fn checkpoint_between_rows(&mut self, state: &State) -> Result<()> {
        self.send_held_state()?;
        let after_file = self.end_batch_file()?;
        if self.batches.as_ref().is_none_or(|batches| batches.has_handed_on(after_file)) {
            return self.checkpoint(state).map(drop);
        }
        let message = state_message(state)?;
        self.unclaimed = SinceCheckpoint::none();
        self.state_bytes = message.len();
        self.held_state = Some(HeldState { message, after_file });
        Ok(())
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
