//! Standard output as an ordered stream of messages. A STATE is sent only after the batch files that it claims.

use std::io::{BufWriter, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::batch::Batches;
use super::stdout::{self, StandardOutput};
use super::{SingerOptions, fixed_schema};
use crate::encode::Block;
use crate::output::audit::{self, AuditRecord};
use crate::output::since_checkpoint::SinceCheckpoint;
use crate::state::State;

const CANNOT_WRITE: &str = "cannot write to standard output; has the target stopped, or is the disk full?";
/// A state up to this size is never held back.
const SMALL_STATE: u64 = 16 << 10;

pub struct Messages {
    out: BufWriter<StandardOutput>,
    pub batches: Option<Batches>,
    /// When the run began, to the microsecond.
    pub run_at: String,
    pub since_checkpoint: SinceCheckpoint,
    /// The size of the last STATE.
    pub state_bytes: usize,
    checkpoint_rows: u64,
    has_announced_audit: bool,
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

impl Messages {
    pub fn open(options: &SingerOptions, state: &State) -> Result<Self> {
        let batches = options.batch.as_ref().map(|batch| Batches::new(batch, options.threads)).transpose()?;
        let message = state_message(state)?;
        Ok(Self {
            out: BufWriter::with_capacity(256 << 10, stdout::open()?),
            run_at: audit::now(),
            since_checkpoint: SinceCheckpoint::nothing(),
            state_bytes: message.len(),
            checkpoint_rows: options.checkpoint_rows,
            has_announced_audit: false,
            last_state: if batches.is_some() { message } else { Vec::new() },
            batches,
            held_state: None,
            is_broken: false,
        })
    }

    /// Whether records may have been lost on their way out. No new state is sent then.
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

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

    /// For a message that must follow every record so far.
    pub fn send_after_batches(&mut self, message: &Value) -> Result<()> {
        self.announce_all_batches()?;
        self.message(message)
    }

    /// Whole RECORD messages.
    pub fn send_records(&mut self, lines: &[u8]) -> Result<()> {
        self.since_checkpoint.bytes += lines.len() as u64;
        self.send_held_state()?;
        self.send(lines)
    }

    pub fn add_to_batch(&mut self, block: &Block, span: Range<usize>) -> Result<()> {
        let outcome = self.batches.as_mut().map_or(Ok(0), |batches| batches.add(block, span));
        self.since_checkpoint.bytes += self.checked(outcome)? as u64;
        self.announce_batches(0)
    }

    pub fn audit(&mut self, record: &AuditRecord) -> Result<()> {
        self.send_held_state()?;
        if !std::mem::replace(&mut self.has_announced_audit, true) {
            let schema = fixed_schema(&audit::COLUMNS, &audit::KEYS);
            self.message(
                &json!({"type": "SCHEMA", "stream": audit::STREAM, "schema": schema, "key_properties": audit::KEYS}),
            )?;
        }
        self.message(&json!({"type": "RECORD", "stream": audit::STREAM, "record": record.to_json(&self.run_at)}))
    }

    /// A STATE has all of every ledger, so a large one is sent only once ten times its size has been written.
    /// `growth` is about how many bytes it has gained.
    pub fn is_state_due(&self, growth: u64) -> bool {
        // A STATE ends the open batch file, so it waits for one that is full.
        let least_rows = self.batches.as_ref().map_or(0, Batches::rows_in_flight).max(self.checkpoint_rows);
        let state_bytes = self.state_bytes as u64 + growth;
        self.since_checkpoint.calls_for_checkpoint(least_rows)
            && (state_bytes <= SMALL_STATE || self.since_checkpoint.bytes >= state_bytes * 10)
    }

    /// Waits for all batch files first. If records were lost, it sends the last state that was true.
    pub fn send_state(&mut self, state: &State) -> Result<()> {
        let announced = if self.is_broken { Ok(()) } else { self.announce_all_batches() };
        if !self.is_broken {
            self.last_state = state_message(state)?;
        }
        self.send_last_state()?;
        self.since_checkpoint = SinceCheckpoint::nothing();
        self.state_bytes = self.last_state.len();
        if self.batches.is_none() {
            self.last_state = Vec::new();
        }
        announced
    }

    /// Does not wait for batch files: the state follows when they are stored.
    pub fn send_state_when_safe(&mut self, state: &State) -> Result<()> {
        self.send_held_state()?;
        let after_file = self.end_batch_file()?;
        if self.batches.as_ref().is_none_or(|batches| batches.has_handed_on(after_file)) {
            return self.send_state(state);
        }
        let message = state_message(state)?;
        self.since_checkpoint = SinceCheckpoint::nothing();
        self.state_bytes = message.len();
        self.held_state = Some(HeldState { message, after_file });
        Ok(())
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
        match &self.held_state {
            Some(held) => self.announce_batches(held.after_file),
            None => Ok(()),
        }
    }

    fn send_last_state(&mut self) -> Result<()> {
        let sent = self.out.write_all(&self.last_state).and_then(|()| self.out.flush()).context(CANNOT_WRITE);
        self.checked(sent)
    }
}

fn state_message(state: &State) -> Result<Vec<u8>> {
    let mut message = Vec::with_capacity(state.bookmarks.values().map(|bookmark| bookmark.files.len() + 4096).sum());
    message.extend_from_slice(br#"{"type":"STATE","value":"#);
    serde_json::to_writer(&mut message, state)?;
    message.extend_from_slice(b"}\n");
    Ok(message)
}
