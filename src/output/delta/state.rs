//! A table's state, in files beside its data. Each commit names one by its number, as the version of a `txn` action,
//! which other programs keep when they compact the table. A file that no commit names counts for nothing.
//!
//! The action's application is `tap-lakefiles/EPOCH/SHARD`, and the file is `_lakefiles/SHARD-NUMBER.json`, a [`StateFile`].
//! `SHARD-NUMBER.journal` holds a commit's rejects, audit and history as JSON lines, until those have landed.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::columns::OwnColumns;
use super::table::{EPOCH, Table};
use crate::base::error::usage;
use crate::state::{Bookmark, EntryMark, Ledger, PIECE_SEPARATOR, State, VERSION};
use crate::store::delta::LOG;

/// Readers and `VACUUM` pass over a folder whose name starts with `_`.
pub const FOLDER: &str = "_lakefiles/";
const SHARDS: &str = "tap-lakefiles.shards";
/// Each is a request, so past this many the whole ledger is written again.
const MOST_PIECES: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StateFile {
    version: u64,
    /// Its `files` is only the last piece of the ledger.
    bookmark: Value,
    pub entry: Value,
    /// The numbers of the files with the earlier pieces, each with the length of its piece. The first is a whole ledger.
    pub earlier: Vec<(i64, usize)>,
    pub columns: OwnColumns,
    pub has_rows: bool,
    /// The number of the file that holds this commit's rejects and audit.
    pub journal: Option<i64>,
}

/// Microseconds since 1970, so numbers grow, and those of two runs differ.
pub fn next_number(last: Option<i64>) -> i64 {
    chrono::Utc::now().timestamp_micros().max(last.map_or(0, |last| last + 1))
}

impl Table<'_> {
    pub fn state_prefix(&self) -> String {
        format!("{FOLDER}{}-", self.options.shard_name())
    }

    fn state_name(&self, number: i64) -> String {
        format!("{}{number}.json", self.state_prefix())
    }

    pub fn application(&self, epoch: &str) -> String {
        format!("tap-lakefiles/{epoch}/{}", self.options.shard_name())
    }

    /// The number of the state that counts for this shard.
    pub fn state_number(&self) -> Result<Option<i64>> {
        self.progress_of(&self.application(self.property(EPOCH).unwrap_or_default()))
    }

    fn read_state_file(&self, number: i64) -> Result<StateFile> {
        let name = self.state_name(number);
        let file = self.folder.read(&name)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        file.ok_or_else(|| {
            let shown = self.folder.shown();
            usage!("its state {shown}/{name} is missing or damaged; restore it, or load afresh with --full-refresh")
        })
    }

    pub fn shard_properties(&self) -> BTreeMap<String, String> {
        BTreeMap::from([(SHARDS.to_owned(), self.options.shard.map_or(0, |shard| shard.count).to_string())])
    }

    /// `RESTORE` takes rows back, and leaves the state that claims them.
    pub fn refuse_older_copy(&self, number: i64) -> Result<()> {
        let mut restored_to = None;
        for (name, _) in self.folder.listed(&format!("{LOG}/0")).iter().rev() {
            let Some(version) =
                name[LOG.len() + 1..].strip_suffix(".json").and_then(|digits| digits.parse::<i64>().ok())
            else {
                continue;
            };
            let commit = self.folder.read(name)?.unwrap_or_default();
            for action in serde_json::Deserializer::from_slice(&commit).into_iter::<Value>().map_while(Result::ok) {
                if action["commitInfo"]["operation"] == "RESTORE" {
                    // It may have been given a time instead.
                    let to =
                        action["commitInfo"]["operationParameters"]["version"].as_str().and_then(|to| to.parse().ok());
                    restored_to.get_or_insert(to.unwrap_or(-1));
                } else if action["txn"]["version"] == number {
                    ensure!(
                        restored_to.is_none_or(|to| to >= version),
                        "{} was restored to a version before its last load, so nothing was loaded. Restore version \
                         {version}; or load the files that are still there again, with --reload '**'",
                        self.folder.shown()
                    );
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// It fails if loading the table would repeat its rows.
    pub fn check_can_go_on(&self, number: Option<i64>) -> Result<()> {
        let shown = self.folder.shown();
        match self.property(SHARDS) {
            Some(count) if count != self.shard_properties()[SHARDS] => Err(usage!(
                "{shown} was loaded {}, so its files would load twice; keep to that, or remove the table",
                if count == "0" { "without shards".to_owned() } else { format!("by {count} shards") }
            )),
            _ if number.is_none() && self.options.shard.is_none() && self.has_rows() => {
                Err(usage!("the log of {shown} no longer names its state; load it afresh with --full-refresh"))
            }
            _ => Ok(()),
        }
    }
}

/// The state that a table's last commit names.
#[derive(Clone, Default)]
pub struct Stored {
    pub number: Option<i64>,
    pub file: StateFile,
}

impl Stored {
    pub fn read(table: &Table) -> Result<Self> {
        let number = table.state_number()?;
        Ok(Self { number, file: number.map(|number| table.read_state_file(number)).transpose()?.unwrap_or_default() })
    }

    /// Whether someone has deleted all of the table's rows since.
    pub fn is_emptied(&self, table: &Table) -> bool {
        self.file.has_rows && !table.has_rows()
    }

    /// A state that has only this table.
    pub fn to_state(&self, table: &Table, name: &str) -> Result<State> {
        if self.number.is_none() {
            return Ok(State::default());
        }
        let mut pieces = Vec::new();
        for &(number, _) in &self.file.earlier {
            pieces.push(table.read_state_file(number)?.piece().to_owned());
        }
        pieces.push(self.file.piece().to_owned());
        let mut bookmark = self.file.bookmark.clone();
        bookmark["files"] = pieces.join(PIECE_SEPARATOR).into();
        let state = State::of_table(name, self.file.version, bookmark, self.file.entry.clone());
        state.with_context(|| format!("{}/{FOLDER}", table.folder.shown()))
    }

    /// Whether it says all that these do. An entry's finished archives are noted at the end of the run.
    pub fn holds(&self, bookmark: &Bookmark, ledger: &Ledger, entry: &EntryMark) -> bool {
        let mut bookmark = json!(bookmark);
        bookmark["files"] = self.file.piece().into();
        let is_alike =
            |own: EntryMark| (own.mode, own.layout, &own.selection) == (entry.mode, entry.layout, &entry.selection);
        !ledger.has_changed()
            && bookmark == self.file.bookmark
            && EntryMark::deserialize(&self.file.entry).is_ok_and(is_alike)
    }

    /// The next state file. Once the changes outweigh the whole ledger, the whole is written again.
    pub fn followed_by(&self, bookmark: &Bookmark, ledger: &Ledger, entry: &EntryMark) -> StateFile {
        let mut earlier = self.file.earlier.clone();
        earlier.extend(self.number.map(|number| (number, self.file.piece().len())));
        let is_light = |changes: &String| match &earlier[..] {
            [(_, whole), rest @ ..] => {
                rest.len() < MOST_PIECES
                    && rest.iter().map(|(_, length)| length).sum::<usize>() + changes.len() <= *whole
            }
            [] => false,
        };
        let piece = ledger.encode_changes().filter(is_light).unwrap_or_else(|| {
            earlier.clear();
            ledger.encode()
        });
        let mut bookmark = json!(bookmark);
        bookmark["files"] = piece.into();
        StateFile { version: VERSION, bookmark, entry: json!(entry), earlier, ..StateFile::default() }
    }
}

impl StateFile {
    fn piece(&self) -> &str {
        self.bookmark["files"].as_str().unwrap_or_default()
    }

    /// Stores it under a new number. A second write of it shows whether the store can refuse one, as commits need.
    pub fn write(self, table: &Table, last: Option<i64>, tests_store: bool) -> Result<Stored> {
        let (number, bytes) = (next_number(last), serde_json::to_vec(&self)?);
        let name = table.state_name(number);
        ensure!(table.folder.claim(&name, &bytes)?, "another run is loading this table; nothing more was changed");
        ensure!(
            !tests_store || !table.folder.put_new(&name, &bytes)?,
            "the store overwrites a file that it is told to write only if absent (If-None-Match), so two writers could \
             lose each other's rows. Nothing was committed; use a store that honours it"
        );
        Ok(Stored { number: Some(number), file: self })
    }
}
