//! A table's index files in `index_path`.
//!
//! Each run stores its index before it sends a row. The state names the one whose run was confirmed. Any
//! newer one is from a run of which the target may have taken a part.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::base::scratch::Scratch;
use crate::input::{Blob, File};
use crate::store::{self, Location, Scope, Store};

const EXTENSION: &str = ".lakeindex";

pub struct IndexStore {
    store: Arc<dyn Store>,
    location: Location,
    /// How the names of this table's files start.
    prefix: String,
    /// The generation that the state names, or 0.
    confirmed: u64,
    /// By generation, oldest first.
    files: Vec<(u64, Arc<File>)>,
}

impl IndexStore {
    pub fn open(location: &Location, table: &str, confirmed: u64) -> Result<Self> {
        let store = store::connect(location, 1).context("index_path")?;
        let prefix = format!("{}.", percent_encoding::utf8_percent_encode(table, UNSAFE_IN_NAMES));
        let mut files = Vec::new();
        if location.local_path().is_none_or(|path| std::path::Path::new(path).exists()) {
            let listing = store.list(&Scope { prefix: &prefix, enters: &|_| false, has_loaded: &|_| false });
            for meta in listing.with_context(|| format!("cannot list index_path {}", location.shown))?.files {
                let number = meta.path.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(EXTENSION));
                if let Some(generation) = number.and_then(|number| number.parse().ok()) {
                    files.push((generation, Arc::new(File::new(meta))));
                }
            }
        }
        files.sort_by_key(|(generation, _)| *generation);
        let indexes = Self { store, location: location.clone(), prefix, confirmed, files };
        ensure!(
            confirmed == 0 || indexes.files.iter().any(|(generation, _)| *generation == confirmed),
            "the index {} that the state names is not in index_path {}. {RESTORE}",
            indexes.name(confirmed),
            location.shown
        );
        Ok(indexes)
    }

    fn name(&self, generation: u64) -> String {
        format!("{}{generation}{EXTENSION}", self.prefix)
    }

    pub fn has_confirmed(&self) -> bool {
        self.confirmed > 0
    }

    /// Whether the target is known to hold just what the confirmed index says.
    pub fn is_settled(&self) -> bool {
        self.has_confirmed() && self.newest_generation() == self.confirmed
    }

    pub fn newest_generation(&self) -> u64 {
        self.files.last().map_or(0, |(generation, _)| *generation)
    }

    /// The indexes whose rows the target may hold. The confirmed one, if there is one, comes first.
    pub fn possibly_held(&self) -> Vec<Blob> {
        let files = self.files.iter().filter(|(generation, _)| *generation >= self.confirmed);
        files.map(|(_, file)| Blob::new(&self.store, file, &Default::default())).collect()
    }

    pub fn scratch_file(&self) -> Result<Scratch> {
        store::scratch_file(&self.location).with_context(|| self.cannot_write())
    }

    /// Stores an index, and removes those that are older than the confirmed one.
    pub fn put(&self, generation: u64, file: Scratch) -> Result<()> {
        for (old, _) in self.files.iter().filter(|(old, _)| *old < self.confirmed) {
            self.store.remove(&self.name(*old)).with_context(|| self.cannot_write())?;
        }
        self.store.put(&self.name(generation), file).map(drop).with_context(|| self.cannot_write())
    }

    pub fn cannot_write(&self) -> String {
        format!("cannot write to index_path {}", self.location.shown)
    }
}

pub const RESTORE: &str =
    "Restore it; or empty the table in the target and remove its bookmark from the state, to load it afresh";

/// Under `compat` a table's name may hold anything.
const UNSAFE_IN_NAMES: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'_').remove(b'-');
