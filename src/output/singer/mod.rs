//! Singer messages on standard output, for a target to apply.
//!
//! The [`writer`] turns a table's changes into [`messages`]: records, which may go into [`batch`] files, tombstones,
//! and versions. With an [`index`] it sends only the rows that differ. The [`catalog`] is the protocol's other half.

pub mod batch;
pub mod catalog;
mod index;
mod messages;
#[cfg(target_os = "linux")]
mod pipe;
mod stdout;
mod writer;

use anyhow::Result;
use serde_json::{Value, json};

use self::batch::{BatchFormat, BatchOptions};
pub use self::index::IndexReader;
use self::index::IndexStore;
use self::messages::Messages;
use self::writer::SingerWriter;
use super::audit::AuditRecord;
use super::{Broken, Capabilities, Destination, OpenTable, OutputTable};
use crate::base::log;
use crate::encode::REJECT_COLUMNS;
use crate::schema::metadata::{DELETED_AT, ROW_ID};
use crate::state::{State, TableState};
use crate::value::Type;

const LARGE_STATE: usize = 10 << 20;

pub struct SingerOptions {
    pub batch: Option<BatchOptions>,
    pub checkpoint_rows: u64,
    pub threads: usize,
}

pub struct Singer {
    options: SingerOptions,
    messages: Option<Messages>,
}

impl Singer {
    pub fn new(options: SingerOptions) -> Self {
        Self { options, messages: None }
    }

    fn messages(&mut self, state: &State) -> Result<&mut Messages> {
        Ok(match &mut self.messages {
            Some(messages) => messages,
            unopened => unopened.insert(Messages::open(&self.options, state)?),
        })
    }
}

fn index_store(table: OutputTable, state: &State) -> Result<Option<IndexStore>> {
    let confirmed = state.bookmarks.get(table.name).map_or(0, |bookmark| bookmark.index);
    table.index.map(|location| IndexStore::open(location, table.name, confirmed)).transpose()
}

impl Destination for Singer {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            marks_removed_rows: true,
            needs_digits: self.options.batch.as_ref().is_some_and(|batch| batch.format != BatchFormat::Jsonl),
            ..Capabilities::default()
        }
    }

    fn state(&mut self, given: State) -> Result<State> {
        Ok(given)
    }

    fn has_unconfirmed_rows(&self, table: OutputTable, state: &State) -> Result<bool> {
        Ok(index_store(table, state)?.is_some_and(|store| !store.is_settled()))
    }

    fn open<'a>(&'a mut self, table: OutputTable<'a>, state: &'a mut State) -> Result<OpenTable<'a>> {
        let messages = self.messages(state)?;
        anyhow::ensure!(!messages.is_broken(), Broken);
        let (index, table_state) = (index_store(table, state)?, TableState::open(state.bookmarks.get(table.name))?);
        Ok(OpenTable { writer: Box::new(SingerWriter::new(messages, table, state, index)), state: table_state })
    }

    fn finish(&mut self, state: &State, failures: &[AuditRecord]) -> Result<()> {
        let messages = self.messages(state)?;
        for failure in failures {
            messages.audit(failure)?;
        }
        messages.send_state(state)?;
        if messages.state_bytes > LARGE_STATE {
            log::warn("the state is over 10 MiB; lookback_days would let it forget old files");
        }
        Ok(())
    }
}

/// The columns of a stream of rejects, and its key.
fn reject_columns(has_ids: bool) -> (Vec<(&'static str, Type)>, &'static [&'static str]) {
    if !has_ids {
        return (REJECT_COLUMNS.to_vec(), &[]);
    }
    ([&REJECT_COLUMNS[..], &[(ROW_ID, Type::String), (DELETED_AT, Type::DateTime)]].concat(), &[ROW_ID])
}

/// The JSON Schema of one of the tap's own streams.
fn fixed_schema(columns: &[(&str, Type)], keys: &[&str]) -> Value {
    let properties: Value =
        columns.iter().map(|(name, kind)| (*name, kind.to_json_schema(!keys.contains(name)))).collect();
    json!({"type": "object", "properties": properties})
}
