//! From what the user wrote ([`raw`]) to what it means. A [`Config`] holds [`Entry`]s, each of which
//! says which files make which tables, and a [`TableSpec`] says how one table is read and loaded.
//! Each layer below declares its own options, and gets them from here, checked.

mod compat;
mod entry;
pub mod load;
mod loading;
mod location;
pub mod raw;
mod reading;
mod table;
pub mod validate;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use globset::GlobMatcher;
use serde_json::Value;

use self::compat::fork;
pub use self::entry::Entry;
pub use self::loading::REPLACE_TAKES_NO_KEYS;
use self::raw::{RawBatch, RawConfig, RawDestination};
pub use self::table::TableSpec;
use crate::base::error::{describe, usage};
use crate::base::names;
use crate::output::audit;
use crate::output::postgres::PostgresOptions;
use crate::output::singer::batch::{BatchCompression, BatchFormat, BatchOptions};
use crate::state::{Shard, SyncMode};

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
    /// Set under `--load`.
    pub destination: Option<PostgresOptions>,
    pub full_refresh: bool,
    pub audit: bool,
    /// The files that `--reload` names.
    pub reload: Vec<GlobMatcher>,
}

/// The top-level settings that reach into each entry.
#[derive(Clone, Copy)]
struct Shared {
    compat: bool,
    shard: Option<Shard>,
    loads: bool,
}

/// The flags that change what a config means.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub load: bool,
    pub full_refresh: bool,
}

impl Config {
    pub fn entry_keys(&self) -> foldhash::HashSet<&str> {
        self.entries.iter().map(|entry| entry.key.as_str()).collect()
    }

    /// Every error is a usage error.
    pub fn new(json: &Value, flags: Flags) -> Result<Self> {
        validate::validate(json)
            .and_then(|()| Self::compile(json, flags))
            .map_err(|error| usage!("{}", describe(&error)))
    }

    /// Skips the check against the schema, which only makes better messages and bounds numbers.
    pub fn compile(json: &Value, flags: Flags) -> Result<Self> {
        let raw: RawConfig = serde_json::from_value(json.clone())?;
        let shard = raw.shard.as_deref().map(parse_shard).transpose().context("shard")?;
        let shared = Shared { compat: raw.compat.is_some(), shard, loads: flags.load };
        let mut entries: Vec<Arc<Entry>> = Vec::new();
        let mut taken = HashSet::new();
        for (index, written) in raw.tables.iter().enumerate() {
            let title = validate::entry_title(index, written.name.as_deref());
            let mut keys = json["tables"][index].clone();
            if raw.defaults.is_some() {
                keys = overlay(&json["defaults"], &keys);
            }
            if shared.compat {
                keys = fork::translate(json, keys).context(title.clone())?;
            } else {
                fork::refuse(json, &keys)?;
            }
            let entry = Entry::new(&keys, shared).context(title.clone())?;
            if !taken.insert(entry.key.clone()) {
                ensure!(
                    entry.name.is_some(),
                    "{title}: two entries on one path need a name each, so that state can tell them apart"
                );
                anyhow::bail!(
                    "{title}: Table name \"{}\" is used by another group of files; give each entry its own name",
                    entry.key
                );
            }
            ensure!(
                raw.audit != Some(true) || entry.key != audit::STREAM,
                "{title}: that is the name of the audit stream"
            );
            entries.push(Arc::new(entry));
        }
        let checkpoint_rows = raw.checkpoint_rows.unwrap_or(100_000);
        let mut destination = None;
        if flags.load {
            let is_full = entries.iter().flat_map(|entry| entry.specs()).any(|spec| spec.sync.mode == SyncMode::Full);
            ensure!(
                shard.is_none() || !is_full && !flags.full_refresh,
                "shard cannot be used with sync: full or --full-refresh under --load, since each shard would empty the table"
            );
            let options = PostgresOptions {
                shard,
                full_refresh: flags.full_refresh,
                checkpoint_rows,
                ..address(raw.destination)?
            };
            destination = Some(options);
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            entries,
            compat: shared.compat,
            threads: raw.threads.unwrap_or(cores.min(MOST_THREADS)),
            chunk_bytes: CHUNK_BYTES,
            checkpoint_rows,
            destination,
            full_refresh: flags.full_refresh,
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

fn address(raw: Option<RawDestination>) -> Result<PostgresOptions> {
    let raw = raw.unwrap_or_default();
    let is_in_environment = ["PGHOST", "PGDATABASE"].into_iter().any(|name| std::env::var_os(name).is_some());
    ensure!(
        raw.url.is_some() || is_in_environment,
        "--load needs destination.url in the config, or PGHOST or PGDATABASE"
    );
    let schema = location::plain(&raw.schema).context("destination.schema")?.unwrap_or_else(|| "public".to_owned());
    ensure!((1..=names::LONGEST).contains(&schema.len()), "destination.schema must have 1 to 63 bytes");
    Ok(PostgresOptions {
        url: location::plain(&raw.url).context("destination.url")?,
        password: location::confidential(&raw.password).context("destination.password")?,
        schema,
        ..PostgresOptions::default()
    })
}

fn batch_options(raw: RawBatch) -> Result<BatchOptions> {
    let (encoding, storage) = (raw.encoding.unwrap_or_default(), raw.storage.unwrap_or_default());
    let root = storage.root.context("storage.root must name a folder or a bucket")?;
    let root = location::parse(&root, &storage.params.unwrap_or_default()).context("storage.root")?;
    ensure!(root.is_writable(), "storage.root must name a folder or a bucket");
    let format = encoding.format.unwrap_or_default();
    let usual = if format == BatchFormat::Arrow { BatchCompression::None } else { BatchCompression::Gzip };
    let compression = encoding.compression.unwrap_or(usual);
    ensure!(
        format == BatchFormat::Parquet || matches!(compression, BatchCompression::Gzip | BatchCompression::None),
        "encoding.compression: {compression} is only for parquet; {format} takes gzip or none"
    );
    Ok(BatchOptions {
        format,
        compression,
        root,
        prefix: storage.prefix.unwrap_or_default(),
        rows: raw.batch_size.unwrap_or(100_000),
    })
}
