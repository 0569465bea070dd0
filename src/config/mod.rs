//! From what the user wrote ([`raw`]) to what it means. A [`Config`] holds [`Entry`]s, each of which
//! says which files make which tables, and a [`TableSpec`] says how one table is read and loaded.
//! Each layer below declares its own options, and gets them from here, checked.

mod catalog;
mod compat;
mod destination;
mod entry;
mod fingerprint;
mod identity;
pub mod load;
mod location;
mod policy;
pub mod raw;
mod reading;
mod schema;
mod table;
mod transform;
pub mod validate;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use globset::GlobMatcher;
use serde_json::Value;

pub use self::catalog::Catalog;
use self::compat::fork;
use self::destination::RunOptions;
pub use self::destination::is_of_postgres;
pub use self::entry::Entry;
pub use self::identity::Standing;
use self::raw::{RawConfig, RawEntry};
pub use self::table::TableSpec;
use crate::base::error::{describe, usage};
use crate::output::{Capabilities, Destination, audit};
use crate::plan::Shard;

/// More workers than this only wait for the one pipe that they share.
const MOST_THREADS: usize = 8;
const CHUNK_BYTES: usize = 256 << 10;

pub struct Config {
    pub entries: Vec<Arc<Entry>>,
    /// Those that this run leaves out. Their files are still theirs.
    pub idle_entries: Vec<Arc<Entry>>,
    /// Those of the destination that it was read for.
    pub capabilities: Capabilities,
    /// The state may be that of another tap.
    pub takes_foreign_state: bool,
    pub threads: usize,
    pub chunk_bytes: usize,
    /// It has the audit among its streams; and a sync writes that, unless the catalog deselects it.
    pub has_audit: bool,
    pub writes_audit: bool,
    /// The files that `--reload` names.
    pub reload: Vec<GlobMatcher>,
    /// The tables that `--table` names. With none, all are meant.
    pub only_tables: Vec<String>,
    /// The files of a table need not be alike, so each is read as if it were alone.
    pub mixes_files: bool,
}

/// The top-level settings that reach into each entry.
#[derive(Clone, Copy)]
struct Shared {
    compat: bool,
    shard: Option<Shard>,
    audit: bool,
    full_refresh: bool,
    capabilities: Capabilities,
}

impl Shared {
    fn read_entry(self, keys: &Value) -> Result<RawEntry> {
        // It takes the same way as `validate`, so that the long code that reads an entry is compiled once.
        let mut raw: RawEntry = serde_path_to_error::deserialize(keys)?;
        if self.compat {
            compat::apply(&mut raw);
        }
        Ok(raw)
    }
}

/// The flags that change what a config means.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub load: bool,
    pub full_refresh: bool,
}

/// The config, and the destination that it names. Every error is a usage error.
pub fn read(json: &Value, flags: Flags) -> Result<(Config, Box<dyn Destination>)> {
    validate::validate(json).and_then(|raw| compile(json, raw, flags)).map_err(|error| usage!("{}", describe(&error)))
}

impl Config {
    /// For a config that the tap makes up itself, to look at files.
    pub fn new(json: &Value) -> Result<Self> {
        Ok(read(json, Flags::default())?.0)
    }

    pub fn asks_for(&self, table: &str) -> bool {
        self.only_tables.is_empty() || self.only_tables.iter().any(|name| name == table)
    }

    /// Over Singer no file moves, since nothing tells when its rows are safe.
    pub fn puts_files_away(&self) -> bool {
        self.capabilities.has_transactions && self.entries.iter().any(|entry| entry.archive_to.is_some())
    }

    /// Leaves out the entries that no table of this run can come from. One that may compete for a table's name stays,
    /// and so do all where files move, since any may need them.
    pub fn drop_idle_entries(&mut self) {
        let is_idle = |entry: &Entry| {
            let is_wanted = self.asks_for(&entry.key) && entry.spec_for(&entry.key).selected;
            entry.mapping.makes_one_table() && !is_wanted
        };
        if !self.puts_files_away() {
            (self.idle_entries, self.entries) = self.entries.iter().cloned().partition(|entry| is_idle(entry));
        }
    }

    pub fn entry_keys(&self) -> foldhash::HashSet<&str> {
        self.entries.iter().map(|entry| entry.key.as_str()).collect()
    }
}

fn compile(json: &Value, mut raw: RawConfig, flags: Flags) -> Result<(Config, Box<dyn Destination>)> {
    let shard = raw.shard.as_deref().map(parse_shard).transpose().context("shard")?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = raw.threads.unwrap_or(cores.min(MOST_THREADS));
    let (checkpoint_rows, full_refresh) = (raw.checkpoint_rows, flags.full_refresh);
    let run = RunOptions { loads: flags.load, full_refresh, shard, checkpoint_rows, threads };
    let destination = destination::choose(raw.destination.take(), raw.batch_config.take(), run)?;
    let (capabilities, audit) = (destination.capabilities(), raw.audit.unwrap_or(false));
    let shared = Shared { compat: raw.compat.is_some(), shard, audit, full_refresh, capabilities };
    let config = Config {
        entries: entries(json, &raw, shared)?,
        capabilities,
        takes_foreign_state: shared.compat,
        threads,
        chunk_bytes: CHUNK_BYTES,
        idle_entries: Vec::new(),
        has_audit: audit,
        writes_audit: audit,
        reload: Vec::new(),
        only_tables: Vec::new(),
        mixes_files: false,
    };
    Ok((config, destination))
}

fn entries(json: &Value, raw: &RawConfig, shared: Shared) -> Result<Vec<Arc<Entry>>> {
    let (mut entries, mut taken) = (Vec::new(), HashSet::new());
    for (index, written) in raw.tables.iter().enumerate() {
        let title = validate::entry_title(index, written.name.as_deref());
        let mut keys = json["tables"][index].clone();
        if raw.defaults.is_some() {
            keys = overlay(&json["defaults"], &keys);
        }
        if shared.compat {
            keys = fork::translate(json, keys).context(title.clone())?;
        } else {
            compat::refuse_its_keys(json, &keys).context(title.clone())?;
        }
        let entry = Entry::new(&keys, shared).context(title.clone())?;
        if !taken.insert(entry.key.clone()) {
            ensure!(
                entry.name.is_some(),
                "{title}: two entries on one path need a name each, so that state can tell them apart"
            );
            bail!(
                "{title}: Table name \"{}\" is used by another group of files; give each entry its own name",
                entry.key
            );
        }
        ensure!(!shared.audit || entry.key != audit::STREAM, "{title}: that is the name of the audit stream");
        entries.push(Arc::new(entry));
    }
    Ok(entries)
}

/// The keys of `base`, replaced by those that `over` sets.
fn overlay(base: &Value, over: &Value) -> Value {
    let pairs = [base, over].into_iter().filter_map(Value::as_object).flatten();
    pairs.filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn parse_shard(text: &str) -> Result<Shard> {
    let numbers = text.split_once('/').and_then(|(a, b)| Some((a.trim().parse().ok()?, b.trim().parse().ok()?)));
    let (number, count): (u64, u64) = numbers
        .filter(|(number, count)| (1..=*count).contains(number))
        .context("write it as \"2/8\", counting from 1")?;
    Ok(Shard { index: number - 1, count })
}
