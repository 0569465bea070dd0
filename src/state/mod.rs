//! What earlier runs loaded. The [`State`] has a [`Bookmark`] for each table, with its
//! [`ledger::Ledger`] of files, and [`plan`] decides from that which files load and why.
//!
//! Meltano merges states key by key and never deletes one. So every key is always written, and
//! whatever can shrink is a string or an array.

mod bookmarks;
mod expect;
pub mod ledger;
mod options;
pub mod packing;
pub mod plan;
pub mod roster;
mod verdict;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::bookmarks::Bookmarks;
pub use self::expect::Expectations;
pub use self::options::{OnChange, OnMissing, Shard, SyncMode, SyncOptions};
pub use self::verdict::{LoadReason, SkipReason, Verdict};
use crate::base::error::{describe, usage};
use crate::schema::SavedSchema;
use crate::table::{ExcelLayout, Mode};
use crate::value::Nanos;

/// Version 1 lacks the keys that have a default, and some flags of the ledger. It opens with its columns marked.
pub const VERSION: u64 = 2;
pub const START_AFRESH: &str = "To start afresh, empty the tables in the target and run without this state (meltano run --full-refresh); with --load, add --full-refresh";

#[derive(Clone, Serialize)]
pub struct State {
    version: u64,
    pub bookmarks: Bookmarks,
    pub entries: BTreeMap<String, EntryMark>,
    /// The bookmarks of tap-spreadsheets-anywhere, for tables that have none of their own yet.
    #[serde(flatten)]
    legacy: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bookmark {
    pub entry: String,
    pub source: String,
    /// The name of its stream of rejects, or empty.
    pub rejects: String,
    pub schema: SavedSchema,
    /// The ledger, encoded.
    pub files: String,
    /// In seconds since 1970: the newest file loaded, and the moment before which none loads.
    pub newest: Option<i64>,
    pub horizon: Option<i64>,
    pub reload_tokens: Vec<String>,
    /// The last `version` that a rebuild sent records under.
    pub generation: u64,
    /// The options with which that rebuild was completed, or empty if it was not.
    pub built_with: String,
    /// The rows that it left in the table.
    #[serde(default)]
    pub rows: Option<u64>,
    /// The index that describes the table in the target, or 0.
    #[serde(default)]
    pub index: u64,
    /// Stands for the options under which the ledger's rows were counted, or is empty if they are not known.
    #[serde(default)]
    pub counted_with: String,
    /// The table was made under `on_change: replace`.
    #[serde(default)]
    pub replaces: bool,
    /// The roster, encoded.
    #[serde(default)]
    pub paths: String,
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

impl Bookmark {
    pub fn new(entry: &str, source: &str) -> Self {
        Self {
            entry: entry.to_owned(),
            source: source.to_owned(),
            rejects: String::new(),
            schema: SavedSchema::default(),
            files: ledger::Ledger::default().encode(),
            newest: None,
            horizon: None,
            reload_tokens: Vec::new(),
            generation: 0,
            built_with: String::new(),
            rows: None,
            index: 0,
            counted_with: String::new(),
            replaces: false,
            paths: String::new(),
        }
    }

    /// A copy without the ledger and the roster, which may be tens of megabytes.
    pub fn without_files(&self) -> Self {
        Self {
            entry: self.entry.clone(),
            source: self.source.clone(),
            rejects: self.rejects.clone(),
            schema: self.schema.clone(),
            files: String::new(),
            reload_tokens: self.reload_tokens.clone(),
            built_with: self.built_with.clone(),
            counted_with: self.counted_with.clone(),
            paths: String::new(),
            ..*self
        }
    }
}

pub fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}

impl Default for State {
    fn default() -> Self {
        Self { version: VERSION, bookmarks: Bookmarks::default(), entries: BTreeMap::new(), legacy: Map::new() }
    }
}

impl State {
    pub fn parse(text: &str, compat: bool) -> Result<Self> {
        let damaged = |error: anyhow::Error| {
            usage!("the state is damaged: {}. Restore an earlier one. {START_AFRESH}", describe(&error))
        };
        let mut keys = unwrap(text).map_err(damaged)?;
        if let Some(version) = keys.get("version").and_then(Value::as_u64).filter(|&version| version > VERSION) {
            return Err(usage!(
                "the state has format version {version}, from a newer tap-lakefiles; this one reads up to version {VERSION}. Upgrade the tap"
            ));
        }
        let legacy: Map<_, _> = keys
            .iter()
            .filter(|(_, value)| value["modified_since"].is_string())
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        keys.retain(|key, _| !legacy.contains_key(key));
        let mut state = Self { legacy, ..Self::read(keys).map_err(damaged)? };
        state.legacy.retain(|table, _| !state.bookmarks.contains_key(table));
        for table in state.legacy.keys() {
            if !compat {
                return Err(usage!(
                    "the state of \"{table}\" is that of tap-spreadsheets-anywhere; set compat: \"tap-spreadsheets-anywhere\" to take it over"
                ));
            }
            state.loaded_until(table).with_context(|| format!("{table}.modified_since")).map_err(damaged)?;
        }
        Ok(state)
    }

    fn read(mut keys: Map<String, Value>) -> Result<Self> {
        keys.retain(|key, value| !(key == "currently_syncing" && value.is_null()));
        if keys.iter().all(|(key, value)| key == "bookmarks" && value.as_object().is_some_and(Map::is_empty)) {
            return Ok(Self::default());
        }
        let version = keys.remove("version").and_then(|version| version.as_u64());
        ensure!(version.is_some_and(|version| (1..=VERSION).contains(&version)), "it has no valid format version");
        let mut part = |key: &str| keys.remove(key).with_context(|| format!("it lacks \"{key}\""));
        let mut bookmarks: BTreeMap<String, Bookmark> = serde_json::from_value(part("bookmarks")?)?;
        let mut state = Self { entries: serde_json::from_value(part("entries")?)?, ..Self::default() };
        if let Some(key) = keys.keys().next() {
            bail!("it has the unknown key \"{key}\"");
        }
        if version == Some(1) {
            bookmarks.values_mut().for_each(|bookmark| bookmark.schema.mark_as_v1());
        }
        for (table, bookmark) in &bookmarks {
            packing::unseal(&bookmark.files).with_context(|| format!("table {table}"))?;
            roster::Roster::decode(&bookmark.paths).with_context(|| format!("table {table}"))?;
            ensure!(state.entries.contains_key(&bookmark.entry), "table {table} belongs to no entry");
        }
        state.entries.iter().try_for_each(|(entry, mark)| {
            packing::unseal(&mark.archives).map(drop).with_context(|| format!("entry {entry}"))
        })?;
        state.bookmarks.insert_all(bookmarks);
        Ok(state)
    }

    /// Up to when tap-spreadsheets-anywhere has loaded a table's files.
    pub fn loaded_until(&self, table: &str) -> Result<Option<Nanos>> {
        self.legacy.get(table).and_then(|old| old["modified_since"].as_str()).map(Nanos::parse).transpose()
    }

    pub fn is_legacy(&self, table: &str) -> bool {
        self.legacy.contains_key(table)
    }

    pub fn set_bookmark(&mut self, table: &str, bookmark: Bookmark) {
        self.legacy.remove(table);
        self.bookmarks.insert(table, bookmark);
    }

    /// Takes in the tables of another state. Its marks of entries win.
    #[cfg(feature = "postgres")]
    pub fn absorb(&mut self, other: Self) {
        self.bookmarks.insert_all(other.bookmarks.into_map());
        self.entries.extend(other.entries);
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

/// Takes a state bare, inside its STATE message, or as `meltano state get` prints it.
/// A target prints a line for each STATE, and then the last one counts.
fn unwrap(text: &str) -> Result<Map<String, Value>> {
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
