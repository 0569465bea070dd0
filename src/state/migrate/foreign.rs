//! The state of tap-spreadsheets-anywhere: for each table, the time up to which its files have loaded.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::base::error::usage;
use crate::input::Digest;
use crate::state::{Extent, LoadedFile, PathKey, TableState};
use crate::table::TableFile;
use crate::value::Nanos;
use crate::value::cut::Tail;

const LOADED_UNTIL: &str = "modified_since";

/// They stay in the state, as they were written, until their table has a bookmark of its own.
#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub struct ForeignBookmarks(Map<String, Value>);

impl ForeignBookmarks {
    /// Takes them out of a state's top-level keys.
    pub(in crate::state) fn take_from(keys: &mut Map<String, Value>) -> Result<Self> {
        let (foreign, own) = std::mem::take(keys).into_iter().partition(|(_, value)| value[LOADED_UNTIL].is_string());
        *keys = own;
        let bookmarks = Self(foreign);
        for table in bookmarks.0.keys() {
            bookmarks.loaded_until(table).with_context(|| format!("{table}.{LOADED_UNTIL}"))?;
        }
        Ok(bookmarks)
    }

    fn loaded_until(&self, table: &str) -> Result<Option<Nanos>> {
        self.0.get(table).and_then(|bookmark| bookmark[LOADED_UNTIL].as_str()).map(Nanos::parse).transpose()
    }

    pub fn has(&self, table: &str) -> bool {
        self.0.contains_key(table)
    }

    pub(in crate::state) fn remove(&mut self, table: &str) {
        self.0.remove(table);
    }

    /// For a config that would give the other tap's tables other columns.
    pub fn refuse(&self) -> Result<()> {
        match self.0.keys().next() {
            Some(table) => Err(usage!(
                "the state of \"{table}\" is that of tap-spreadsheets-anywhere; set compat: \"tap-spreadsheets-anywhere\" to take it over"
            )),
            None => Ok(()),
        }
    }

    /// The state of a table that the other tap has loaded.
    pub fn take_over(&self, table: &str, files: &[TableFile]) -> Result<Option<TableState>> {
        let Some(until) = self.loaded_until(table)? else { return Ok(None) };
        let mut state = TableState::default();
        for file in files.iter().map(|file| &file.file).filter(|file| file.meta.modified.to_utc() <= until.to_utc()) {
            let key = PathKey::of(file);
            state.ledger.set(
                key,
                LoadedFile::held(
                    file,
                    key.into(),
                    Digest { len: file.meta.size, hash: 0 },
                    0,
                    Extent::Whole(Tail::Sealed),
                ),
            );
        }
        Ok(Some(state))
    }
}
