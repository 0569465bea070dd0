//! The checked options of one table: its types, its names, its faults and its loads.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Shared;
use super::fingerprint::{CHANGES_VALUES, MOVES_ROWS, NO_BEARING_ON_ROWS, SELECTOR_KEYS, fingerprint};
use super::identity::{Identity, Standing, follow_a_log};
use super::policy::{expectations, index_location, policy};
use super::raw::FileDateFrom;
use super::schema::schema_options;
use crate::base::parallel::lock;
use crate::base::rules::Rule;
use crate::encode::RescueOptions;
use crate::format::{ReadOptions, RecordPaths};
use crate::plan::{Changed, Expectations, Policy, TakesBack};
use crate::schema::SchemaOptions;
use crate::store::Location;
use crate::table::FileDates;

#[derive(Clone)]
pub struct TableSpec {
    pub selected: bool,
    pub read: Arc<ReadOptions>,
    pub schema: Arc<SchemaOptions>,
    pub file_dates: FileDates,
    pub rescue: RescueOptions,
    pub policy: Policy,
    /// Its `index_path`, where the destination has a use for one.
    pub index: Option<Location>,
    pub expect: Expectations,
    /// Stands for every option that shapes the rows.
    pub reading_hash: u64,
    /// Stands for those that say which rows a file has.
    pub counting_hash: u64,
    /// Stands for those that say which values its rows have.
    pub values_hash: u64,
    /// Its files are read without the rules for exports, unless the config names some.
    pub predates_rules: bool,
    /// What it was made from, and what has been made of that for tables of each standing.
    keys: Arc<Value>,
    shared: Shared,
    variants: Arc<Mutex<Vec<Variant>>>,
}

type Variant = (Standing, Arc<TableSpec>);

impl TableSpec {
    /// For a table that has not loaded, and that no catalog has changed.
    pub(super) fn new(keys: &Value, shared: Shared) -> Result<Self> {
        Self::with_standing(keys, shared, Standing::default())
    }

    /// It fails where the settings cannot apply to the table as it stands.
    pub fn for_table(self: &Arc<Self>, standing: Standing) -> Result<Arc<Self>> {
        if standing == Standing::default() {
            return Ok(Arc::clone(self));
        }
        let mut variants = lock(&self.variants);
        if let Some((_, spec)) = variants.iter().find(|(other, _)| *other == standing) {
            return Ok(Arc::clone(spec));
        }
        let spec = Arc::new(Self::with_standing(&self.keys, self.shared, standing)?);
        variants.push((standing, Arc::clone(&spec)));
        Ok(spec)
    }

    pub fn with_record_paths(&self, paths: RecordPaths) -> Self {
        let read = Arc::new(ReadOptions { record_paths: Some(Arc::new(paths)), ..ReadOptions::clone(&self.read) });
        let schema = Arc::new(SchemaOptions { read: Arc::clone(&read), ..SchemaOptions::clone(&self.schema) });
        Self { read, schema, ..self.clone() }
    }

    fn with_standing(keys: &Value, shared: Shared, standing: Standing) -> Result<Self> {
        let mut raw = shared.read_entry(keys)?;
        if standing.is_logged {
            follow_a_log(&mut raw, shared, standing);
        }
        let identity = Identity::of(&raw, shared, standing)?;
        let policy = policy(&raw, shared, identity)?;
        let can_reload = policy.changed != Changed::Detect || policy.takes_back != TakesBack::No;
        let predates_rules = standing.predates_rules && !(standing.is_reloaded_whole && can_reload);
        if predates_rules {
            raw.skip_rules.get_or_insert(vec![Rule::All]);
        }
        let index = index_location(&raw, shared).context("index_path")?;
        let schema = schema_options(&raw, &policy, identity, shared)?;
        let transform = schema.read.transform.as_deref();
        ensure!(
            shared.capabilities.has_transactions
                || policy.rebuilds()
                || !transform.is_some_and(|own| own.has_positions_in_key),
            "explode with a key of the parent's columns needs sync: rebuild or snapshot, or else --load, since a list \
             that gets shorter would leave old records behind"
        );
        // It shows a change of the key, and tells no more of it than any hashed value does.
        let of_hash_key = transform.map_or(0, |transform| xxhash_rust::xxh3::xxh3_64(&transform.hasher.hex(b"")));
        // State has these hashes, so they must stay as they are for a config that does.
        let other_settings = u64::from(shared.compat) | u64::from(schema.read.shape.trailer.is_some()) << 1;
        let from_path = raw.file_date_from.unwrap_or_default() == FileDateFrom::Path;
        Ok(Self {
            selected: raw.selected.unwrap_or(true),
            read: Arc::clone(&schema.read),
            file_dates: FileDates::new(raw.file_date_format.as_deref(), from_path, schema.typing.given.order)
                .context("file_date_format")?,
            schema: Arc::new(schema),
            rescue: RescueOptions {
                bad_values: raw.bad_values.unwrap_or_default(),
                rejects: raw.rejects.unwrap_or(false),
            },
            policy,
            index,
            expect: expectations(&raw),
            reading_hash: fingerprint(keys, |key| !NO_BEARING_ON_ROWS.contains(&key) && !SELECTOR_KEYS.contains(&key))
                ^ other_settings
                ^ of_hash_key,
            counting_hash: fingerprint(keys, |key| MOVES_ROWS.contains(&key)) ^ other_settings,
            values_hash: fingerprint(keys, |key| MOVES_ROWS.contains(&key) || CHANGES_VALUES.contains(&key))
                ^ if raw.hash_columns.is_some() { of_hash_key } else { 0 },
            predates_rules,
            keys: Arc::new(keys.clone()),
            shared,
            variants: Arc::default(),
        })
    }
}
