//! One checked entry of `tables`: its source, and how its files become tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::fingerprint::{SELECTOR_KEYS, fingerprint};
use super::raw::{NewTables, RawEntry};
use super::{Shared, TableSpec, location, overlay};
use crate::store::location::HttpOptions;
use crate::store::{Address, Location};
use crate::table::{ExcelLayout, Mapping, Mode, ReadyMarker, Selector, SelectorOptions, names};

/// With the selectors, the keys that decide which tables there are, and so cannot differ for one.
const MAPPING_KEYS: [&str; 17] = [
    "archive_to",
    "password",
    "pgp_key",
    "pgp_key_path",
    "pgp_signer",
    "ready_marker",
    "path",
    "storage",
    "name",
    "mode",
    "excel_layout",
    "new_tables",
    "approved_tables",
    "per_table",
    "crawl_config",
    "worksheet_name",
    "worksheet_pattern",
];

pub struct Entry {
    /// How state knows the entry: its name, else its path less any secret.
    pub key: String,
    pub name: Option<String>,
    pub location: Location,
    pub selector: Selector,
    pub ready_marker: Option<ReadyMarker>,
    /// Relative to the source, with its final `/`.
    pub archive_to: Option<String>,
    pub mapping: Mapping,
    pub new_tables: NewTables,
    pub approved_tables: Vec<String>,
    pub spec: Arc<TableSpec>,
    pub per_table: BTreeMap<String, Arc<TableSpec>>,
    /// Stands for the path.
    pub place_hash: u64,
    /// Stands for the path and the selectors.
    pub selection_hash: u64,
    /// Stands for every key but the path and credentials.
    pub settings_hash: u64,
}

impl Entry {
    pub(super) fn new(keys: &Value, shared: Shared) -> Result<Self> {
        let mut raw = shared.read_entry(keys)?;
        let path = raw.path.as_deref().context("path is required: a folder, a file or a URL")?;
        let mut location = location::parse(path, &raw.storage.take().unwrap_or_default()).context("path")?;
        if let Address::Http(options) = &mut location.address {
            address_one_file(options, &mut raw);
        }
        let flat_listing =
            raw.conventions.lists_one_folder && matches!(location.address, Address::Sftp(..) | Address::Ftp(..));
        let selector = Selector::new(&selector_options(&raw, flat_listing))?;
        let mode = raw.mode.unwrap_or(if selector.captures_table() { Mode::Dynamic } else { Mode::Union });
        ensure!(
            mode != Mode::Dynamic || selector.captures_only_table(),
            "pattern: Use exactly one named group (?<table>...) for the table name"
        );
        ensure!(
            mode == Mode::Union
                || raw.excel_layout.is_none_or(|layout| layout == ExcelLayout::UnionAll
                    || mode == Mode::EachFile && layout == ExcelLayout::EachSheet),
            "excel_layout: it names the tables, and so does mode \"{mode}\"; keep one of them"
        );
        let mut per_table = BTreeMap::new();
        for table in raw.per_table.iter().flat_map(BTreeMap::keys) {
            let differing = &keys["per_table"][table];
            let fixed = SELECTOR_KEYS.iter().chain(&MAPPING_KEYS).find(|key| !differing[**key].is_null());
            if let Some(key) = fixed {
                bail!("per_table.{table}: {key} belongs to the whole entry");
            }
            let spec =
                TableSpec::new(&overlay(keys, differing), shared).with_context(|| format!("per_table.{table}"))?;
            per_table.insert(table.clone(), Arc::new(spec));
        }
        let crawl = (raw.crawl_config == Some(true)).then(|| raw.name.as_deref().unwrap_or(location.name()).to_owned());
        let mapping = Mapping { mode, layout: raw.excel_layout, crawl };
        let place_hash = xxhash_rust::xxh3::xxh3_64(location.shown.trim_end_matches('/').as_bytes());
        let archive_to = raw.archive_to.as_deref().map(|folder| archive_folder(folder, &location));
        let entry = Self {
            archive_to: archive_to.transpose().context("archive_to")?,
            key: raw.name.clone().unwrap_or_else(|| location.shown.clone()),
            name: raw.name,
            place_hash,
            selection_hash: fingerprint(keys, |key| SELECTOR_KEYS.contains(&key)) ^ place_hash,
            settings_hash: fingerprint(keys, |key| {
                !["path", "storage", "label", "password", "pgp_key", "hash_key"].contains(&key)
            }),
            location,
            selector,
            ready_marker: raw.ready_marker.as_deref().map(ReadyMarker::new).transpose().context("ready_marker")?,
            mapping,
            new_tables: raw.new_tables.unwrap_or_default(),
            approved_tables: raw.approved_tables.unwrap_or_default(),
            spec: Arc::new(TableSpec::new(keys, shared)?),
            per_table,
        };
        match &entry.name {
            None => ensure!(!entry.mapping.makes_one_table(), "name is required where an entry makes one table"),
            Some(name) => ensure!(
                names::is_valid(name) || raw.conventions.takes_any_table_name && !name.is_empty(),
                "name: Table name must be 1-63 characters: lowercase letters, digits and _"
            ),
        }
        Ok(entry)
    }

    pub fn specs(&self) -> impl Iterator<Item = &Arc<TableSpec>> {
        self.per_table.values().chain([&self.spec])
    }

    pub fn spec_for(&self, table: &str) -> &Arc<TableSpec> {
        self.per_table.get(table).unwrap_or(&self.spec)
    }
}

fn archive_folder(folder: &str, location: &Location) -> Result<String> {
    ensure!(location.can_move_files(), "files can be moved only in a folder, a bucket, or on an SFTP or FTP server");
    let is_relative = !folder.starts_with(['/', '\\']) && !folder.contains(':');
    let steps = folder.split('/').filter(|step| !["", "."].contains(step));
    ensure!(
        steps.clone().skip_while(|step| *step == "..").all(|step| step != ".."),
        "it may have .. only at its start"
    );
    let folder: String = steps.flat_map(|step| [step, "/"]).collect();
    let source = location.address_of("");
    ensure!(
        is_relative && location.address_of(&folder) != source,
        "it must be another folder than path, and relative to it"
    );
    Ok(folder)
}

fn selector_options(raw: &RawEntry, flat_listing: bool) -> SelectorOptions {
    SelectorOptions {
        search_prefix: raw.search_prefix.clone(),
        pattern: raw.pattern.clone(),
        glob: raw.glob.clone(),
        starts_with: raw.starts_with.clone(),
        contains: raw.contains.clone(),
        ends_with: raw.ends_with.clone(),
        extensions: raw.extensions.clone(),
        exclude: raw.exclude.clone(),
        takes_variants: raw.take_variants.unwrap_or(false),
        flat_listing,
    }
}

/// HTTP cannot list, so a `pattern` is the rest of the file's URL, unless `path` already ends in a match.
fn address_one_file(options: &mut HttpOptions, raw: &mut RawEntry) {
    let Some(pattern) = raw.pattern.clone().filter(|pattern| !pattern.is_empty()) else { return };
    let last_segment = options.url.splitn(4, '/').nth(3).and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let matches = fancy_regex::Regex::new(&pattern).is_ok_and(|regex| regex.is_match(last_segment).unwrap_or(false));
    if matches && !last_segment.is_empty() {
        return;
    }
    let literal = pattern.trim_start_matches(['^', '/']).trim_end_matches('$').replace('\\', "");
    let (file, query) = literal.split_once('?').map_or((literal.as_str(), None), |(file, query)| (file, Some(query)));
    options.url = format!("{}/{file}", options.url.trim_end_matches('/'));
    options.query =
        query.inspect(|query| crate::base::secret::register(query)).map(str::to_owned).or(options.query.take());
    raw.pattern = None;
}
