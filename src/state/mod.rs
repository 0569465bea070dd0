//! What earlier runs loaded. The [`State`] has a [`Bookmark`] for each table, with its [`Ledger`] of files.
//! Only [`migrate`] knows the states of earlier releases.
//!
//! Meltano merges states key by key and never deletes one. So every key is always written, and
//! whatever can shrink is a string or an array.

mod bookmarks;
mod file;
mod history;
mod ledger;
pub mod migrate;
mod names;
pub mod packing;
mod records;
pub mod sketch;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::bookmarks::Bookmarks;
pub use self::file::{Details, Extent, FileId, LoadedFile, PathKey, Role, Stamp};
pub use self::history::{History, Snapshot};
pub use self::ledger::{Ledger, LedgerEdit, PIECE_SEPARATOR};
use self::migrate::{ForeignBookmarks, Unmigrated};
pub use self::names::{NameKeys, NumbersKey};
pub use self::records::{decode_stamps, encode_stamps};
pub use self::sketch::Sketch;
use crate::base::error::{describe, usage};
use crate::format::SavedPaths;
use crate::schema::{RowIds, SavedSchema};
use crate::table::{ExcelLayout, Mode};

pub const VERSION: u64 = 3;
pub const START_AFRESH: &str = "To start afresh, empty the tables in the target and run without this state (meltano run --full-refresh); with --load, add --full-refresh";

#[derive(Clone, Serialize)]
pub struct State {
    version: u64,
    pub bookmarks: Bookmarks,
    pub entries: BTreeMap<String, EntryMark>,
    #[serde(flatten)]
    pub foreign: ForeignBookmarks,
    /// The bookmarks of the tables that load afresh, which keep their names.
    #[serde(skip)]
    pub former: BTreeMap<String, Bookmark>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bookmark {
    pub entry: String,
    pub source: String,
    /// Stands for the `path` under which its files were last found, or is empty if that is not known.
    #[serde(default)]
    pub place: String,
    /// The name of its stream of rejects, or empty.
    pub rejects: String,
    pub schema: SavedSchema,
    /// The ledger, encoded. It may be tens of megabytes.
    pub files: String,
    /// In seconds since 1970: the newest file loaded, and the moment before which none loads.
    pub newest: Option<i64>,
    pub horizon: Option<i64>,
    pub reload_tokens: Vec<String>,
    /// Stands for the options with which the last rebuild was completed, or is empty if it was not.
    pub built_with: String,
    /// The rows that it left in the table.
    pub rows: Option<u64>,
    /// Stands for the options under which the ledger's rows were counted, or is empty if they are not known.
    pub counted_with: String,
    /// Stands for the options that gave its values, or is empty if they are not known.
    #[serde(default)]
    pub read_with: String,
    /// Whether the table may hold rows that no record of the ledger stands for, if that is known.
    #[serde(default)]
    pub has_orphans: Option<bool>,
    pub row_ids: RowIds,
    /// It loaded before there were rules for exports, and is read without them until it is reloaded.
    #[serde(default)]
    pub predates_rules: bool,
    #[serde(default)]
    pub record_paths: SavedPaths,
    /// The stamps of the manifests and read-mes that were skipped, or nothing.
    #[serde(default)]
    pub manifests: String,
    #[serde(default)]
    pub history: History,
    /// The Singer output's: the last version that it sent records under.
    pub generation: u64,
    /// The Singer output's: the index that describes the table in the target, or 0.
    pub index: u64,
    pub unmigrated: Unmigrated,
}

impl Bookmark {
    /// A copy that leaves out the ledger.
    pub fn without_files(&self) -> Self {
        Self {
            entry: self.entry.clone(),
            source: self.source.clone(),
            place: self.place.clone(),
            rejects: self.rejects.clone(),
            schema: self.schema.clone(),
            files: String::new(),
            reload_tokens: self.reload_tokens.clone(),
            built_with: self.built_with.clone(),
            counted_with: self.counted_with.clone(),
            read_with: self.read_with.clone(),
            record_paths: self.record_paths.clone(),
            history: self.history.clone(),
            manifests: self.manifests.clone(),
            unmigrated: self.unmigrated.clone(),
            ..*self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EntryMark {
    pub mode: Mode,
    pub layout: Option<ExcelLayout>,
    pub selection: String,
    /// The archives that hold nothing more to load, and the settings under which that is so.
    pub archives: String,
    pub archives_settled_for: String,
}

/// One table's state in the form that a run works on, and that a commit stores.
#[derive(Default)]
pub struct TableState {
    /// Its `files` is empty, since `ledger` stands for that.
    pub bookmark: Bookmark,
    pub ledger: Ledger,
    /// The destination has a bookmark of the table.
    pub has_loaded: bool,
}

impl TableState {
    pub fn open(saved: Option<&Bookmark>) -> Result<Self> {
        let Some(saved) = saved else { return Ok(Self::default()) };
        Ok(Self { bookmark: saved.without_files(), ledger: Ledger::decode(&saved.files)?, has_loaded: true })
    }

    /// A table gets a bookmark, and with it fixed types, only once something of it has loaded.
    pub fn is_worth_saving(&self) -> bool {
        self.has_loaded || self.ledger.has_loaded_any()
    }
}

pub fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}

impl Default for State {
    fn default() -> Self {
        Self {
            version: VERSION,
            bookmarks: Bookmarks::default(),
            entries: BTreeMap::new(),
            foreign: ForeignBookmarks::default(),
            former: BTreeMap::new(),
        }
    }
}

fn damaged(error: anyhow::Error) -> anyhow::Error {
    usage!("the state is damaged: {}. Restore an earlier one. {START_AFRESH}", describe(&error))
}

impl State {
    /// Takes a state bare, inside its STATE message, or as `meltano state get` prints it.
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_json(last_state_in(text).map_err(damaged)?)
    }

    pub fn from_json(mut keys: Map<String, Value>) -> Result<Self> {
        if let Some(version) = keys.get("version").and_then(Value::as_u64).filter(|&version| version > VERSION) {
            return Err(usage!(
                "the state has format version {version}, from a newer tap-lakefiles; this one reads up to version {VERSION}. Upgrade the tap"
            ));
        }
        let foreign = ForeignBookmarks::take_from(&mut keys).map_err(damaged)?;
        let mut state = Self { foreign, ..Self::read(keys).map_err(damaged)? };
        for table in state.bookmarks.keys() {
            state.foreign.remove(table);
        }
        Ok(state)
    }

    /// The state of one table, from the parts that a destination keeps.
    pub fn of_table(name: &str, version: u64, bookmark: Value, entry: Value) -> Result<Self> {
        let key = bookmark["entry"].as_str().unwrap_or_default().to_owned();
        let one = |key: &str, value: Value| Value::Object(Map::from_iter([(key.to_owned(), value)]));
        let keys = [("version", version.into()), ("bookmarks", one(name, bookmark)), ("entries", one(&key, entry))];
        Self::from_json(keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    fn read(mut keys: Map<String, Value>) -> Result<Self> {
        keys.retain(|key, value| !(key == "currently_syncing" && value.is_null()));
        if keys.iter().all(|(key, value)| key == "bookmarks" && value.as_object().is_some_and(Map::is_empty)) {
            return Ok(Self::default());
        }
        let version = keys.remove("version").and_then(|version| version.as_u64());
        let version = version.filter(|&version| version > 0).context("it has no valid format version")?;
        let mut part = |key: &str| keys.remove(key).with_context(|| format!("it lacks \"{key}\""));
        let bookmarks: Map<String, Value> = serde_json::from_value(part("bookmarks")?)?;
        let mut state = Self { entries: serde_json::from_value(part("entries")?)?, ..Self::default() };
        if let Some(key) = keys.keys().next() {
            bail!("it has the unknown key \"{key}\"");
        }
        for (table, json) in bookmarks {
            let bookmark = read_bookmark(json, version).with_context(|| format!("table {table}"))?;
            ensure!(state.entries.contains_key(&bookmark.entry), "table {table} belongs to no entry");
            state.bookmarks.insert(&table, bookmark);
        }
        for (entry, mark) in &state.entries {
            packing::unseal(&mark.archives).with_context(|| format!("entry {entry}"))?;
        }
        Ok(state)
    }

    pub fn set_bookmark(&mut self, table: &str, bookmark: Bookmark, entry: &EntryMark) {
        self.foreign.remove(table);
        self.entries.insert(bookmark.entry.clone(), entry.clone());
        self.bookmarks.insert(table, bookmark);
    }

    /// Takes in the tables of another state. Its marks of entries win.
    pub fn absorb(&mut self, other: Self) {
        self.bookmarks.insert_all(other.bookmarks.into_map());
        self.entries.extend(other.entries);
        self.former.extend(other.former);
    }

    /// A state in which nothing has loaded.
    pub fn started_afresh(mut self) -> Self {
        self.former.extend(self.bookmarks.into_map());
        Self { former: self.former, ..Self::default() }
    }

    /// The same for tables that someone has emptied, so that their ledgers stand for no rows.
    pub fn emptied(self) -> Self {
        let mut state = self.started_afresh();
        state.former.values_mut().for_each(|bookmark| bookmark.files.clear());
        state
    }

    /// Only these tables load afresh.
    pub fn with_tables_afresh(mut self, tables: &[String]) -> Self {
        for name in tables {
            self.foreign.remove(name);
            self.former.extend(self.bookmarks.remove(name).map(|bookmark| (name.clone(), bookmark)));
        }
        self
    }

    /// Leaves out all other entries, and their tables.
    pub fn keep_entries(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.entries.retain(|key, _| is_kept(key));
        let mut bookmarks = std::mem::take(&mut self.bookmarks).into_map();
        bookmarks.retain(|_, bookmark| is_kept(&bookmark.entry));
        self.bookmarks.insert_all(bookmarks);
    }

    pub fn tables_of<'a>(&'a self, entry: &str) -> impl Iterator<Item = (&'a String, &'a Bookmark)> + use<'a> {
        self.bookmarks.of_entry(entry)
    }

    pub fn has_loaded(&self, entry: &str) -> bool {
        self.tables_of(entry).next().is_some()
    }
}

fn read_bookmark(json: Value, version: u64) -> Result<Bookmark> {
    let bookmark: Bookmark = serde_json::from_value(migrate::bookmark(json, version)?)?;
    for piece in bookmark.files.split(PIECE_SEPARATOR) {
        packing::unseal(piece)?;
    }
    Ok(bookmark)
}

/// A target prints a line for each STATE, and the last one counts.
fn last_state_in(text: &str) -> Result<Map<String, Value>> {
    let mut states = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let last = states.try_fold(None, |_, state| state.map(Some)).context("it is not valid JSON")?;
    let Value::Object(mut keys) = last.context("it is empty")? else { bail!("it is not a JSON object") };
    let wrapper = if keys.get("type") == Some(&"STATE".into()) { "value" } else { "singer_state" };
    match keys.remove(wrapper) {
        Some(Value::Object(inner)) => Ok(inner),
        Some(_) => bail!("its {wrapper} is not an object"),
        None => Ok(keys),
    }
}
