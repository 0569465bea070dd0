//! From the config to named tables of dated files.

pub mod admission;
pub mod entries;
mod links;
pub mod listing;
mod logs;
pub mod near_misses;
mod sharing;
mod source;
mod specs;
mod table_names;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use self::entries::settled_archives;
use self::listing::{Listed, list_all, select, sheets_of};
pub use self::source::{NoMatch, Source};
use self::specs::spec_of;
use self::table_names::name_tables;
use crate::base::error::usage;
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::config::{Catalog, Config};
use crate::format::transform::Action;
use crate::input::File;
use crate::plan::{Late, Missing, may_come_late};
use crate::state::{Ledger, PathKey, Stamp, State};
use crate::store::Store;
use crate::table::Table;

/// With `open_all`, archives that state knows to be done are opened too.
pub fn survey(config: &Config, state: &State, catalog: Option<&Catalog>, open_all: bool) -> Result<Vec<Source>> {
    let (mut sources, mut listings) = (Vec::new(), Vec::new());
    for (entry, listed) in config.entries.iter().zip(list_all(config, state)) {
        let settled = if open_all || !config.reload.is_empty() || config.puts_files_away() {
            Default::default()
        } else {
            settled_archives(entry, state)?
        };
        let mut source = Source::unlisted(entry);
        listings.push(listed.as_ref().ok().cloned());
        source.store = listed.and_then(|listed| {
            let store = find_tables(&mut source, &listed, &settled, state)?;
            if !needs_closed_archives(&mut source, state, catalog) {
                return Ok(store);
            }
            source = Source::unlisted(entry);
            find_tables(&mut source, &listed, &Default::default(), state)
        });
        sources.push(source);
    }
    near_misses::note_passed_over(&mut sources, &listings, &config.idle_entries);
    note_overlap(&mut sources);
    name_tables(&mut sources, config, state, catalog)?;
    for source in &mut sources {
        let mut remarks = std::collections::BTreeSet::new();
        for table in &mut source.tables {
            let listed = catalog.and_then(|catalog| catalog.find(&source.entry.key, &table.source, &table.name));
            let is_logged =
                !source.delta_tables.is_empty() && table.files.iter().all(|file| file.file.logged.is_some());
            let listed = listed.map(|listed| &listed.table);
            let spec = spec_of(config, &source.entry, source.store.as_ref().ok(), table, (listed, is_logged), state)?;
            source.specs.insert(table.name.clone(), spec);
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
    check_asked_tables(config, &sources, state)?;
    Ok(sources)
}

fn check_asked_tables(config: &Config, sources: &[Source], state: &State) -> Result<()> {
    let has = |source: &Source, name: &String| match source.entry.mapping.makes_one_table() {
        true => source.entry.key == *name,
        false => source.store.is_err() || source.tables.iter().any(|table| table.name == *name),
    };
    let is_known =
        |name: &&String| state.bookmarks.contains_key(*name) || sources.iter().any(|source| has(source, name));
    match config.only_tables.iter().find(|name| !is_known(name)) {
        Some(name) => Err(usage!("--table {name}: there is no such table; --preview lists them")),
        None => Ok(()),
    }
}

fn find_tables(
    source: &mut Source,
    listed: &Listed,
    settled: &foldhash::HashSet<Stamp>,
    state: &State,
) -> Result<Arc<dyn Store>> {
    let entry = &Arc::clone(&source.entry);
    let mut selection = select(entry, listed, settled)?;
    links::keep_one_path(&mut selection.files, entry, listed.store.as_ref(), state)?;
    source.findings.extend(selection.warnings.into_iter().map(|warning| Finding::warning(warning, None)));
    source.files = selection.files;
    source.archives = selection.archives;
    source.unreadable = selection.unreadable;
    source.unopened = selection.unopened;
    source.has_data_files = selection.has_data_files;
    source.delta_tables = selection.delta_tables;
    source.markers = selection.markers;
    source.seen = listed.files.iter().take(100).map(|file| file.path().to_owned()).collect();
    source.seen.sort();
    let is_ready = |file: &File| !selection.unready.contains(&*file.stored().path);
    let sheets = if entry.mapping.needs_sheets() { sheets_of(entry, &listed.store, &source.files) } else { Vec::new() };
    let mut sheets = sheets.into_iter();
    let matched = source.files.iter().filter_map(|file| match sheets.next().transpose() {
        Ok(names) => Some((Arc::clone(file), names.flatten())),
        Err(error) => {
            source.unopened.insert(file.lasting_path().into_owned());
            // A workbook that is not ready may well be half written.
            if is_ready(file) {
                source.unreadable.push(FileError::from(error).in_file(file.path()));
            }
            None
        }
    });
    source.tables = entry.mapping.group(&entry.selector, matched);
    if !selection.unready.is_empty() {
        for file in source.tables.iter_mut().flat_map(|table| &mut table.files) {
            file.awaits_marker = !is_ready(&file.file);
        }
    }
    add_emptied_tables(source, state);
    Ok(Arc::clone(&listed.store))
}

/// A loaded table that has no file left still has rows to delete, or a feed to watch.
fn add_emptied_tables(source: &mut Source, state: &State) {
    let present: HashSet<String> = source.tables.iter().map(|table| table.source.clone()).collect();
    for (name, bookmark) in
        state.tables_of(&source.entry.key).filter(|(_, bookmark)| !present.contains(&bookmark.source))
    {
        let spec = source.entry.spec_for(name);
        let has_rows = || Ledger::decode(&bookmark.files).is_ok_and(|ledger| ledger.has_loaded_any());
        if spec.policy.missing == Missing::Delete && has_rows() || spec.expect.fresh_hours.is_some() {
            source.tables.push(Table { source: bookmark.source.clone(), ..Table::default() });
        }
    }
}

/// The files that are newer than a late one load again after it, and may lie in archives that were left closed.
fn needs_closed_archives(source: &mut Source, state: &State, catalog: Option<&Catalog>) -> bool {
    let Source { entry, tables, archives, .. } = source;
    for (name, bookmark) in state.tables_of(&entry.key).filter(|_| !archives.closed.is_empty()) {
        let listed = catalog.and_then(|catalog| catalog.find(&entry.key, &bookmark.source, name));
        let spec = entry.spec_for(name);
        let has_key = listed.and_then(|listed| listed.table.has_key()).unwrap_or(spec.schema.has_key);
        if has_key
            && spec.policy.late == Late::ReloadNewer
            && let Some(table) = tables.iter_mut().find(|table| table.source == bookmark.source)
            && spec.file_dates.apply(&mut table.files).is_ok()
            && Ledger::decode(&bookmark.files).is_ok_and(|ledger| may_come_late(&table.files, &ledger))
        {
            return true;
        }
    }
    false
}

fn note_overlap(sources: &mut [Source]) {
    if sources.len() < 2 {
        return;
    }
    let addresses = |source: &Source| {
        let address = source.addresses();
        // A parent table and its children are meant to share their files.
        let lists = source.entry.spec.read.transform.iter().flat_map(|transform| transform.of(&[Action::Explode]));
        let lists: String = lists.map(|(.., list)| list.text.as_str()).collect();
        source.files.iter().map(|file| PathKey::of_path(&(address(file.path()) + &lists)).0).collect::<Vec<u64>>()
    };
    let all: Vec<Vec<u64>> = sources.iter().map(addresses).collect();
    let mut counts: foldhash::HashMap<u64, u32> = Default::default();
    all.iter().flatten().for_each(|address| *counts.entry(*address).or_default() += 1);
    for (source, own) in sources.iter_mut().zip(&all) {
        let shared = own.iter().filter(|address| counts[address] > 1).count();
        if shared > 0 {
            let text =
                format!("{shared} matching file(s) also match another group of selectors, so two entries load them");
            source.findings.push(Finding::warning(text, None));
        }
    }
}
