//! From the config to named tables of dated files.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::listing::{Archives, Listed, list_all, select, sheets_of};
use super::locks::settled_archives;
use crate::base::error::{some_of, usage};
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::config::{Config, Entry};
use crate::input::File;
use crate::output::catalog::Catalog;
use crate::state::{START_AFRESH, State};
use crate::store::Store;
use crate::table::{Table, names};

/// An entry, and what was found for it.
pub struct Source {
    pub entry: Arc<Entry>,
    /// The store, or why the source could not be listed.
    pub store: Result<Arc<dyn Store>>,
    pub files: Vec<Arc<File>>,
    pub tables: Vec<Table>,
    pub archives: Archives,
    /// Files that could not be opened to tell which tables they belong to.
    pub unreadable: Vec<FileError>,
    pub findings: Vec<Finding>,
    /// Some of the paths that were listed.
    seen: Vec<String>,
}

impl Source {
    /// What to say if nothing matches, and whether a sync fails for it.
    pub fn no_match(&self, state: &State) -> Option<(String, bool)> {
        if self.store.is_err()
            || !self.files.is_empty()
            || !self.archives.closed.is_empty()
            || !self.unreadable.is_empty()
        {
            return None;
        }
        let seen = if self.seen.is_empty() {
            "no file was seen".to_owned()
        } else {
            format!("seen: {}", some_of(&self.seen, 5))
        };
        let fails = self.entry.location.is_local() && !state.has_loaded(&self.entry.key);
        let what = if fails { "No file matches this group" } else { "No file matches yet; files may arrive later" };
        Some((format!("{what} (in {}; {seen})", self.entry.location.shown), fails))
    }
}

/// With `open_all`, archives that state knows to be done are opened too.
pub fn survey(config: &Config, state: &State, catalog: Option<&Catalog>, open_all: bool) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for (entry, listed) in config.entries.iter().zip(list_all(config)) {
        let settled = if open_all { Default::default() } else { settled_archives(entry, state)? };
        let mut source = Source {
            entry: Arc::clone(entry),
            store: Err(anyhow::anyhow!("not listed")),
            files: Vec::new(),
            tables: Vec::new(),
            archives: Archives::default(),
            unreadable: Vec::new(),
            findings: Vec::new(),
            seen: Vec::new(),
        };
        source.store = listed.and_then(|listed| find_tables(&mut source, &listed, &settled));
        sources.push(source);
    }
    note_overlap(&mut sources);
    name_tables(&mut sources, state, catalog)?;
    for source in &mut sources {
        let mut remarks = std::collections::BTreeSet::new();
        for table in &mut source.tables {
            let dated = source.entry.spec_for(&table.name).file_dates.apply(&mut table.files);
            remarks.extend(dated.map_err(|error| error.context(table.name.clone()))?);
        }
        source.findings.extend(remarks.into_iter().map(Finding::note));
        let unused = source.entry.per_table.keys().filter(|name| {
            !source.tables.iter().any(|table| table.name == **name) && !state.bookmarks.contains_key(*name)
        });
        source.findings.extend(
            unused.map(|name| Finding::warning(format!("per_table names \"{name}\", which is no table so far"), None)),
        );
    }
    Ok(sources)
}

fn find_tables(
    source: &mut Source,
    listed: &Listed,
    settled: &foldhash::HashSet<crate::state::ledger::Stamp>,
) -> Result<Arc<dyn Store>> {
    let entry = &source.entry;
    (source.files, source.archives) = select(entry, listed, settled, &mut source.unreadable)?;
    source.seen = listed.files.iter().take(100).map(|file| file.path().to_owned()).collect();
    source.seen.sort();
    let mut sheets =
        if entry.mapping.needs_sheets() { sheets_of(entry, &listed.store, &source.files) } else { Vec::new() }
            .into_iter();
    let matched = source.files.iter().filter_map(|file| match sheets.next().transpose() {
        Ok(names) => Some((Arc::clone(file), names.flatten())),
        Err(error) => {
            source.unreadable.push(FileError::from(error).in_file(file.path()));
            None
        }
    });
    source.tables = entry.mapping.group(&entry.selector, matched);
    Ok(Arc::clone(&listed.store))
}

fn note_overlap(sources: &mut [Source]) {
    if sources.len() < 2 {
        return;
    }
    let addresses = |source: &Source| {
        let location = &source.entry.location;
        let real = location.local_path().and_then(|path| std::fs::canonicalize(path).ok());
        let root = real.map_or_else(|| location.shown.clone(), |real| real.to_string_lossy().into_owned());
        let address = |file: &Arc<File>| match root.trim_end_matches('/') {
            whole if source.files.len() == 1 && whole.ends_with(&format!("/{}", file.path())) => whole.to_owned(),
            folder => format!("{folder}/{}", file.path()),
        };
        source.files.iter().map(|file| crate::state::ledger::key_of(&address(file))).collect::<Vec<u64>>()
    };
    let all: Vec<Vec<u64>> = sources.iter().map(addresses).collect();
    let mut counts: foldhash::HashMap<u64, u32> = Default::default();
    all.iter().flatten().for_each(|address| *counts.entry(*address).or_default() += 1);
    for (source, own) in sources.iter_mut().zip(&all) {
        let shared = own.iter().filter(|address| counts[address] > 1).count();
        if shared > 0 {
            source.findings.push(Finding::warning(format!("{shared} matching file(s) also match another group"), None));
        }
    }
}

/// A name comes from the config, else the state, else the catalog, and only then from the source.
fn name_tables(sources: &mut [Source], state: &State, catalog: Option<&Catalog>) -> Result<()> {
    let marks = state.bookmarks.iter();
    let loaded: BTreeMap<(&str, &str), &String> =
        marks.clone().map(|(name, mark)| ((mark.entry.as_str(), mark.source.as_str()), name)).collect();
    let mut taken: HashSet<String> = marks.flat_map(|(name, mark)| [name.clone(), mark.rejects.clone()]).collect();
    for entry in sources.iter().map(|source| &source.entry).filter(|entry| entry.mapping.makes_one_table()) {
        let owner = state.bookmarks.get(&entry.key).map(|mark| &mark.entry).filter(|owner| **owner != entry.key);
        if let Some(owner) = owner {
            return Err(usage!(
                "Table name \"{}\" is used by another group, {owner}, which has loaded it. Choose another name. {START_AFRESH}",
                entry.key
            ));
        }
        taken.insert(entry.key.clone());
    }
    let mut owners = Vec::new();
    let mut tables: Vec<&mut Table> = Vec::new();
    for (index, Source { entry, tables: own, .. }) in sources.iter_mut().enumerate() {
        for table in own {
            let from_state = || loaded.get(&(entry.key.as_str(), table.source.as_str())).map(|name| (*name).clone());
            let listed = || catalog?.by_origin(&entry.key, &table.source).map(|listed| listed.name.clone());
            let from_catalog = || listed().filter(|name| names::is_valid(name) && taken.insert(name.clone()));
            table.name = entry
                .mapping
                .makes_one_table()
                .then(|| entry.key.clone())
                .or_else(from_state)
                .or_else(from_catalog)
                .unwrap_or_default();
            owners.push(index);
            tables.push(table);
        }
    }
    for (table, warning) in names::derive(&mut tables, &mut taken) {
        sources[owners[table]].findings.push(Finding::warning(warning, None));
    }
    for Source { entry, tables, .. } in sources {
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        for table in tables.iter_mut().filter(|table| entry.spec_for(&table.name).rescue.rejects) {
            let known =
                state.bookmarks.get(&table.name).map(|mark| mark.rejects.clone()).filter(|name| !name.is_empty());
            table.rejects = Some(known.unwrap_or_else(|| names::claim(&names::for_rejects(&table.name), &mut taken)));
        }
    }
    Ok(())
}
