//! One table's changes as messages. A removed row is a tombstone. To replace all rows, the new ones are sent under a
//! version that the commit activates; or, with an index, only those that differ are sent.

use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use serde_json::{Value, json};

use super::batch::Batches;
use super::index::{Index, IndexStore};
use super::messages::Messages;
use super::{fixed_schema, reject_columns};
use crate::base::{interrupt, log};
use crate::encode::{BadValues, Block, Encoding, Envelope, Layout, RescueOptions, tombstones};
use crate::output::audit::AuditRecord;
use crate::output::{Encoded, OutputTable, RecordForm, Removal, RowComparison, TableWriter};
use crate::schema::TableSchema;
use crate::schema::metadata::{DELETED_AT, ROW_ID};
use crate::state::{Bookmark, FileId, State, TableState};

/// About what a file adds to the state.
const STATE_BYTES_A_FILE: u64 = 36;

pub struct SingerWriter<'a> {
    messages: &'a mut Messages,
    table: OutputTable<'a>,
    state: &'a mut State,
    index: Option<Index>,
    /// What the bookmark is to have as `generation` and `index`.
    generation: u64,
    confirmed_index: u64,
    is_replacing_all: bool,
    /// The version that the records carry.
    version: Option<u64>,
    is_defined: bool,
    /// How its records are written, if they go into batches.
    batched: Option<(Layout, Encoding)>,
    has_reject_ids: bool,
    tombstones: u64,
}

impl<'a> SingerWriter<'a> {
    pub fn new(
        messages: &'a mut Messages,
        table: OutputTable<'a>,
        state: &'a mut State,
        index: Option<IndexStore>,
    ) -> Self {
        let bookmark = state.bookmarks.get(table.name);
        let (generation, confirmed_index) = bookmark.map_or((0, 0), |bookmark| (bookmark.generation, bookmark.index));
        let has_loaded = bookmark.is_some() || state.foreign.has(table.name);
        Self {
            messages,
            table,
            state,
            index: index.map(|store| Index::new(store, has_loaded)),
            generation,
            confirmed_index,
            is_replacing_all: false,
            version: None,
            is_defined: false,
            batched: None,
            has_reject_ids: false,
            tombstones: 0,
        }
    }

    /// Targets do not keep batches in order with other records, and an index has its keys only as JSON.
    fn batches_for(&self, schema: &TableSchema) -> Option<&Batches> {
        self.messages.batches.as_ref().filter(|_| !schema.options.has_tombstones || schema.options.has_row_ids)
    }

    /// A RECORD message up to the members of its record.
    fn record_opening(&self) -> String {
        let version = self.version.map(|version| format!(r#","version":{version}"#)).unwrap_or_default();
        format!(r#"{{"type":"RECORD","stream":{}{version},"record":{{"#, json!(self.table.name))
    }

    fn send_span(&mut self, block: &Block, span: Range<usize>) -> Result<()> {
        match block {
            _ if self.batched.is_some() => self.messages.add_to_batch(block, span),
            Block::Json(lines) => self.messages.send_records(&lines.0[span]),
            _ => unreachable!("messages are asked for as JSON"),
        }
    }

    /// Each key is the members of a JSON object.
    fn send_tombstones(&mut self, keys: impl Iterator<Item = std::io::Result<Vec<u8>>>) -> Result<()> {
        let opening = self.record_opening();
        let closing = format!(",\"{DELETED_AT}\":\"{}\"}}}}\n", self.messages.run_at);
        for key in keys {
            interrupt::check()?;
            self.messages.send_records(&[opening.as_bytes(), &key?, closing.as_bytes()].concat())?;
            self.messages.since_checkpoint.rows += 1;
            self.tombstones += 1;
        }
        Ok(())
    }

    fn add_tombstones_to_batch(&mut self, file: FileId, places: RangeInclusive<u64>) -> Result<()> {
        const ROWS_IN_A_BLOCK: u64 = 4096;
        let Some((layout, encoding)) = &self.batched else { return Ok(()) };
        let deleted_at = chrono::DateTime::parse_from_rfc3339(&self.messages.run_at)?.naive_utc();
        for first in places.clone().step_by(ROWS_IN_A_BLOCK as usize) {
            interrupt::check()?;
            let last = (first + ROWS_IN_A_BLOCK - 1).min(*places.end());
            let (block, end) = tombstones(layout, encoding, (file, first..=last), deleted_at)?;
            self.messages.add_to_batch(&block, 0..end)?;
            self.messages.since_checkpoint.rows += last - first + 1;
            self.tombstones += last - first + 1;
        }
        Ok(())
    }

    fn send_reject(&mut self, mut record: Value, file: FileId, number: u64, deleted_at: Value) -> Result<()> {
        let Some(stream) = self.table.rejects else { return Ok(()) };
        if self.has_reject_ids {
            record[ROW_ID] = format!("{}{number}", file.row_id_prefix()).into();
            record[DELETED_AT] = deleted_at;
        }
        self.messages
            .send_records(format!("{}\n", json!({"type": "RECORD", "stream": stream, "record": record})).as_bytes())
    }

    fn begin_replacing_all(&mut self) -> Result<()> {
        // Targets expect versions to be times, and they must rise even if the clock goes back.
        let last = self.generation.max(self.index.as_ref().map_or(0, Index::newest_generation));
        self.generation = chrono::Utc::now().timestamp_millis().unsigned_abs().max(last.saturating_add(1));
        self.is_replacing_all = true;
        self.version = self.index.as_ref().is_none_or(Index::needs_version).then_some(self.generation);
        match &mut self.index {
            Some(index) => index.store(self.generation)?,
            None => self.confirmed_index = 0,
        }
        Ok(())
    }

    fn finish_replacing_all(&mut self) -> Result<()> {
        let name = self.table.name;
        if let Some(version) = self.version {
            self.messages
                .send_after_batches(&json!({"type": "ACTIVATE_VERSION", "stream": name, "version": version}))?;
            if self.state.bookmarks.get(name).is_some_and(|before| before.rows > Some(0)) {
                log::info(format!(
                    "{name}: its older rows are deleted by ACTIVATE_VERSION, which the target must act on. For one that \
                     does not, such as target-duckdb, set key_properties and index_path"
                ));
            }
        }
        if self.index.is_some() {
            self.confirmed_index = self.generation;
        }
        Ok(())
    }

    /// Puts the table's state into that of the run, which the next STATE carries.
    fn keep(&mut self, table_state: &TableState) {
        // The old text goes before the new one is made, since each may be tens of megabytes.
        let old = self.state.bookmarks.remove(self.table.name).filter(|_| !table_state.ledger.has_changed());
        let bookmark = Bookmark {
            files: old.map_or_else(|| table_state.ledger.encode(), |old| old.files),
            generation: self.generation,
            index: self.confirmed_index,
            ..table_state.bookmark.without_files()
        };
        self.state.set_bookmark(self.table.name, bookmark, self.table.entry_mark);
    }

    fn tell_of_tombstones(&self) {
        if self.tombstones > 0 {
            log::info(format!(
                "{}: {} tombstone(s) were sent. The target must upsert by key, and keep or act on \
                 _sdc_deleted_at; meltanolabs-target-postgres needs add_record_metadata: true for that",
                self.table.name, self.tombstones
            ));
        }
    }
}

impl TableWriter for SingerWriter<'_> {
    fn encoding(&self, schema: &TableSchema) -> RecordForm {
        match self.batches_for(schema) {
            // No message of a batch carries the version, so its rows do.
            Some(batches) => RecordForm { encoding: batches.encoding(&schema.properties()), version: self.version },
            None => {
                let opening = self.record_opening().into_bytes();
                Encoding::Json(Envelope { opening, closing: b"}}\n", packs: false }).into()
            }
        }
    }

    fn define(&mut self, schema: &TableSchema) -> Result<()> {
        let (name, described) = (self.table.name, schema.to_json_schema());
        self.messages.send_after_batches(
            &json!({"type": "SCHEMA", "stream": name, "schema": described, "key_properties": schema.keys}),
        )?;
        let layout = || Layout::new(schema, RescueOptions { bad_values: BadValues::Rescue, rejects: false }, "");
        self.batched = self.batches_for(schema).map(|batches| (layout(), batches.encoding(&schema.properties())));
        self.has_reject_ids = schema.options.has_reject_ids;
        if let Some(batches) = self.messages.batches.as_mut().filter(|_| self.batched.is_some()) {
            batches.begin(name, &schema.properties());
        }
        if std::mem::replace(&mut self.is_defined, true) {
            return Ok(());
        }
        if let Some(rejects) = self.table.rejects {
            let (columns, keys) = reject_columns(self.has_reject_ids);
            let described = fixed_schema(&columns, keys);
            self.messages.send_after_batches(
                &json!({"type": "SCHEMA", "stream": rejects, "schema": described, "key_properties": keys}),
            )?;
        }
        // These go before the records, in case the target takes two spellings of a key, such as 1.5 and 1.50, for one.
        match self.index.as_mut().filter(|_| self.is_replacing_all).and_then(Index::take_gone_keys) {
            Some(keys) => self.send_tombstones(keys),
            None => Ok(()),
        }
    }

    fn write(&mut self, rows: Encoded) -> Result<()> {
        self.messages.since_checkpoint.rows += rows.records + rows.rejects.len() as u64;
        let mut from = rows.span.start;
        let (file, first) = rows.first_reject;
        for (number, reject) in (first..).zip(rows.rejects) {
            self.send_span(rows.block, from..reject.at)?;
            self.send_reject(reject.to_json(), file, number, Value::Null)?;
            from = reject.at;
        }
        self.send_span(rows.block, from..rows.span.end)
    }

    fn remove(&mut self, removal: Removal) -> Result<()> {
        match removal {
            Removal::All { .. } => self.begin_replacing_all(),
            Removal::Places(file, places) if self.batched.is_some() => self.add_tombstones_to_batch(file, places),
            Removal::RejectsById(file, mut numbers) => {
                let deleted_at = json!(self.messages.run_at);
                numbers.try_for_each(|number| self.send_reject(json!({}), file, number, deleted_at.clone()))
            }
            Removal::Rows { .. } | Removal::RejectsByPath { .. } | Removal::Repeats => {
                unreachable!("its capabilities rule these out")
            }
            Removal::Places(file, places) => {
                let prefix = file.row_id_prefix();
                self.send_tombstones(places.map(|place| Ok(format!(r#""{ROW_ID}":"{prefix}{place}""#).into_bytes())))
            }
        }
    }

    fn audit(&mut self, record: AuditRecord) -> Result<()> {
        self.messages.audit(&record)
    }

    fn row_comparison(&mut self) -> Option<&mut dyn RowComparison> {
        Some(self.index.as_mut()?)
    }

    fn is_checkpoint_due(&self, state: &TableState) -> bool {
        self.messages.is_state_due(state.ledger.changes() as u64 * STATE_BYTES_A_FILE)
    }

    fn checkpoint(&mut self, state: &TableState) -> Result<()> {
        self.keep(state);
        self.messages.send_state_when_safe(self.state)
    }

    fn commit(mut self: Box<Self>, state: &TableState) -> Result<()> {
        if self.is_replacing_all {
            self.finish_replacing_all()?;
        }
        self.abort(Some(state))
    }

    fn abort(mut self: Box<Self>, state: Option<&TableState>) -> Result<()> {
        if let Some(state) = state {
            self.keep(state);
        }
        self.tell_of_tombstones();
        Ok(())
    }
}
