//! What earlier runs loaded. The [`State`] has a [`Bookmark`] for each table, with its
//! [`ledger::Ledger`] of files, and [`plan`] decides from that which files load and why.
//!
//! Meltano merges states key by key and never deletes one. So every key is always written, and
//! whatever can shrink is a string or an array.

pub mod ledger;
mod options;
pub mod plan;
mod verdict;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::options::{OnChange, Shard, SyncMode, SyncOptions};
pub use self::verdict::{LoadReason, SkipReason, Verdict};
use crate::base::error::{describe, usage};
use crate::schema::SavedSchema;
use crate::table::{ExcelLayout, Mode};
use crate::value::Nanos;

const VERSION: u64 = 1;
pub const START_AFRESH: &str =
    "To start afresh, empty the tables in the target and run without this state (meltano run --full-refresh)";

#[derive(Clone, Serialize)]
pub struct State {
    version: u64,
    pub bookmarks: BTreeMap<String, Bookmark>,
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
        }
    }

    /// A copy without the ledger, which may be tens of megabytes.
    pub fn without_files(&self) -> Self {
        Self {
            entry: self.entry.clone(),
            source: self.source.clone(),
            rejects: self.rejects.clone(),
            schema: self.schema.clone(),
            files: String::new(),
            reload_tokens: self.reload_tokens.clone(),
            built_with: self.built_with.clone(),
            ..*self
        }
    }
}

pub fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}

impl Default for State {
    fn default() -> Self {
        Self { version: VERSION, bookmarks: BTreeMap::new(), entries: BTreeMap::new(), legacy: Map::new() }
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
                "the state has format version {version}, from a newer tap-lakefiles; this one reads version {VERSION}. Upgrade the tap"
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
        ensure!(keys.remove("version") == Some(VERSION.into()), "it has no valid format version");
        let mut part = |key: &str| keys.remove(key).with_context(|| format!("it lacks \"{key}\""));
        let state = Self {
            bookmarks: serde_json::from_value(part("bookmarks")?)?,
            entries: serde_json::from_value(part("entries")?)?,
            ..Self::default()
        };
        if let Some(key) = keys.keys().next() {
            bail!("it has the unknown key \"{key}\"");
        }
        for (table, bookmark) in &state.bookmarks {
            ledger::unseal(&bookmark.files).with_context(|| format!("table {table}"))?;
            ensure!(state.entries.contains_key(&bookmark.entry), "table {table} belongs to no entry");
        }
        state.entries.iter().try_for_each(|(entry, mark)| {
            ledger::unseal(&mark.archives).map(drop).with_context(|| format!("entry {entry}"))
        })?;
        Ok(state)
    }

    /// Up to when tap-spreadsheets-anywhere has loaded a table's files.
    pub fn loaded_until(&self, table: &str) -> Result<Option<Nanos>> {
        self.legacy.get(table).and_then(|old| old["modified_since"].as_str()).map(Nanos::parse).transpose()
    }

    pub fn set_bookmark(&mut self, table: &str, bookmark: Bookmark) {
        self.legacy.remove(table);
        self.bookmarks.insert(table.to_owned(), bookmark);
    }

    pub fn tables_of<'a>(&'a self, entry: &'a str) -> impl Iterator<Item = (&'a String, &'a Bookmark)> {
        self.bookmarks.iter().filter(move |(_, bookmark)| bookmark.entry == entry)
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
