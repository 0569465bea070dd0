//! From what the user wrote ([`raw`]) to what it means. A [`Config`] holds [`Entry`]s, each of which
//! says which files make which tables, and a [`TableSpec`] says how one table is read and loaded.
//! Each layer below declares its own options, and gets them from here, checked.

mod entry;
pub mod load;
mod loading;
mod location;
pub mod raw;
mod reading;
mod table;
pub mod validate;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use globset::GlobMatcher;
use serde_json::Value;

pub use self::entry::Entry;
pub use self::loading::REPLACE_TAKES_NO_KEYS;
use self::raw::{RawBatch, RawConfig};
pub use self::table::TableSpec;
use crate::base::error::{describe, usage};
use crate::output::audit;
use crate::output::batch::BatchOptions;
use crate::state::Shard;

/// More workers than this only wait for the one pipe that they share.
const MOST_THREADS: usize = 8;
const CHUNK_BYTES: usize = 256 << 10;

pub struct Config {
    pub entries: Vec<Arc<Entry>>,
    pub compat: bool,
    pub threads: usize,
    pub chunk_bytes: usize,
    pub checkpoint_rows: u64,
    pub batch: Option<BatchOptions>,
    pub audit: bool,
    /// The files that `--reload` names.
    pub reload: Vec<GlobMatcher>,
}

/// The top-level settings that reach into each entry.
#[derive(Clone, Copy)]
struct Shared {
    compat: bool,
    shard: Option<Shard>,
}

impl Config {
    /// Every error is a usage error.
    pub fn new(json: &Value) -> Result<Self> {
        validate::validate(json).and_then(|()| Self::compile(json)).map_err(|error| usage!("{}", describe(&error)))
    }

    /// Skips the check against the schema, which only makes better messages and bounds numbers.
    pub fn compile(json: &Value) -> Result<Self> {
        let raw: RawConfig = serde_json::from_value(json.clone())?;
        let shard = raw.shard.as_deref().map(parse_shard).transpose().context("shard")?;
        let shared = Shared { compat: raw.compat.is_some(), shard };
        let mut entries: Vec<Arc<Entry>> = Vec::new();
        for (index, written) in raw.tables.iter().enumerate() {
            let title = validate::entry_title(index, written.name.as_deref());
            let mut keys = json["tables"][index].clone();
            if raw.defaults.is_some() {
                keys = overlay(&json["defaults"], &keys);
            }
            let entry = Entry::new(&keys, shared).context(title.clone())?;
            if entries.iter().any(|other| other.key == entry.key) {
                ensure!(
                    entry.name.is_some(),
                    "{title}: two entries on one path need a name each, so that state can tell them apart"
                );
                anyhow::bail!("{title}: Table name \"{}\" is used by another group", entry.key);
            }
            ensure!(
                raw.audit != Some(true) || entry.key != audit::STREAM,
                "{title}: that is the name of the audit stream"
            );
            entries.push(Arc::new(entry));
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            entries,
            compat: shared.compat,
            threads: raw.threads.unwrap_or(cores.min(MOST_THREADS)),
            chunk_bytes: CHUNK_BYTES,
            checkpoint_rows: raw.checkpoint_rows.unwrap_or(100_000),
            audit: raw.audit.unwrap_or(false),
            reload: Vec::new(),
            batch: raw.batch_config.map(batch_options).transpose().context("batch_config")?,
        })
    }
}

/// The keys of `base`, replaced by those that `over` sets.
fn overlay(base: &Value, over: &Value) -> Value {
    let pairs = [base, over].into_iter().filter_map(Value::as_object).flatten();
    pairs.filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A hash of the chosen keys of an entry, whatever their order. State keeps it to notice an edit.
fn fingerprint(keys: &Value, chosen: impl Fn(&str) -> bool) -> u64 {
    let pairs = keys.as_object().into_iter().flatten().filter(|(key, value)| chosen(key) && !value.is_null());
    let mut picked: Value = pairs.map(|(key, value)| (key.clone(), value.clone())).collect();
    picked.sort_all_objects();
    xxhash_rust::xxh3::xxh3_64(picked.to_string().as_bytes())
}

fn parse_shard(text: &str) -> Result<Shard> {
    let numbers = text.split_once('/').and_then(|(a, b)| Some((a.trim().parse().ok()?, b.trim().parse().ok()?)));
    let (number, count): (u64, u64) = numbers
        .filter(|(number, count)| (1..=*count).contains(number))
        .context("write it as \"2/8\", counting from 1")?;
    Ok(Shard { index: number - 1, count })
}

fn batch_options(raw: RawBatch) -> Result<BatchOptions> {
    let (encoding, storage) = (raw.encoding.unwrap_or_default(), raw.storage.unwrap_or_default());
    let root = storage.root.context("storage.root must name a folder or a bucket")?;
    let root = location::parse(&root, &storage.params.unwrap_or_default()).context("storage.root")?;
    ensure!(root.is_writable(), "storage.root must name a folder or a bucket");
    Ok(BatchOptions {
        format: encoding.format.unwrap_or_default(),
        compression: encoding.compression.unwrap_or_default(),
        root,
        prefix: storage.prefix.unwrap_or_default(),
        rows: raw.batch_size.unwrap_or(100_000),
    })
}
