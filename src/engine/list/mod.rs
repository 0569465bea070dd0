//! From the config to named tables of dated files.

pub mod admission;
pub mod entries;
mod links;
pub mod listing;
mod logs;
mod near_misses;
mod sharing;
mod specs;
mod table_names;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use self::entries::settled_archives;
use self::listing::{Archives, Listed, list_all, select, sheets_of};
use self::near_misses::PassedOver;
use self::specs::spec_of;
use self::table_names::name_tables;
use crate::base::error::{some_of, usage};
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::config::{Config, Entry, TableSpec};
use crate::format::transform::Action;
use crate::input::{File, archive};
use crate::output::singer::catalog::Catalog;
use crate::plan::{Late, Listing, Missing, may_come_late};
use crate::state::{Ledger, PathKey, Stamp, State};
use crate::store::Store;
use crate::table::Table;

/// An entry, and what was found for it.
pub struct Source {
    pub entry: Arc<Entry>,
    /// The store, or why the source could not be listed.
    pub store: Result<Arc<dyn Store>>,
    pub files: Vec<Arc<File>>,
    pub tables: Vec<Table>,
    /// The entry's settings as they apply to each table, by its name.
    specs: HashMap<String, Arc<TableSpec>>,
    pub archives: Archives,
    pub passed_over: Arc<PassedOver>,
    /// Files that could not be opened to tell which tables they belong to.
    pub unreadable: Vec<FileError>,
    pub findings: Vec<Finding>,
    /// Some of the paths that were listed.
    seen: Vec<String>,
    /// The lasting paths of the listed archives and workbooks whose content is not known.
    unopened: foldhash::HashSet<String>,
    has_data_files: bool,
    /// The folders of the Delta tables that it takes files from.
    pub delta_tables: Vec<String>,
    /// By its path, each `ready_marker` that exists.
    pub markers: foldhash::HashMap<String, Arc<File>>,
}

/// Why an entry has no file.
pub struct NoMatch {
    pub message: String,
    /// A folder that has been cleared needs none.
    pub needs_a_look: bool,
    pub fails: bool,
}

impl Listing for Source {
    /// An empty listing shows nothing: the volume may not be mounted. Neither does a selector that fails on the path.
    fn would_show(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
        // Beside a Delta table, a plain file that is gone loses its rows only if the entry says so.
        let is_followed = self.delta_tables.is_empty()
            || self.entry.spec.policy.missing == Missing::Delete
            || self.delta_tables.iter().any(|folder| path.starts_with(folder));
        self.has_data_files
            && is_followed
            && !self.unopened.contains(path)
            && !folders.any(|folder| self.unopened.contains(folder))
            && self.selects(path).unwrap_or(false)
    }

    fn hides(&self, stamp: Stamp) -> bool {
        self.archives.closed.contains(&stamp)
    }

    fn unreadable(&self) -> Vec<&str> {
        self.unreadable.iter().map(|error| error.path.as_str()).collect()
    }

    fn shows_uploads_by_time(&self) -> bool {
        self.entry.location.shows_uploads_by_time()
    }
}

impl Source {
    fn unlisted(entry: &Arc<Entry>) -> Self {
        Self {
            entry: Arc::clone(entry),
            store: Err(anyhow::anyhow!("not listed")),
            files: Vec::new(),
            tables: Vec::new(),
            specs: HashMap::new(),
            archives: Archives::default(),
            passed_over: Arc::default(),
            unreadable: Vec::new(),
            findings: Vec::new(),
            seen: Vec::new(),
            unopened: Default::default(),
            has_data_files: false,
            delta_tables: Vec::new(),
            markers: Default::default(),
        }
    }

    pub fn spec_for(&self, table: &str) -> &Arc<TableSpec> {
        self.specs.get(table).unwrap_or_else(|| self.entry.spec_for(table))
    }

    /// Gives the address of a file's path, which is the same through whichever entry it was found.
    pub fn addresses(&self) -> impl Fn(&str) -> String {
        let root = self.entry.location.address_of("");
        move |path| match root.trim_end_matches('/') {
            whole if self.seen.len() == 1 && whole.ends_with(&format!("/{path}")) => whole.to_owned(),
            folder => format!("{folder}/{path}"),
        }
    }

    /// Whether the selectors take the path, and every archive on the way to it was opened.
    fn selects(&self, path: &str) -> Result<bool> {
        let selector = &self.entry.selector;
        let mut is_selected = selector.takes(path)?;
        for folder in
            path.match_indices('/').map(|(slash, _)| &path[..slash]).filter(|folder| archive::is_archive(folder))
        {
            if self.unopened.contains(folder) {
                return Ok(false);
            }
            is_selected |= selector.names_archive(folder)? && selector.opens_archive(path)?;
        }
        Ok(is_selected)
    }

    /// Whether `--table` leaves it a part in the run.
    pub fn is_asked_for(&self, config: &Config) -> bool {
        match self.entry.mapping.makes_one_table() {
            true => config.asks_for(&self.entry.key),
            false => {
                config.only_tables.is_empty()
                    || self.store.is_err()
                    || self.tables.iter().any(|table| config.asks_for(&table.name))
            }
        }
    }

    pub fn no_match(&self, state: &State) -> Option<NoMatch> {
        if self.store.is_err()
            || !self.files.is_empty()
            || !self.archives.closed.is_empty()
            || !self.unreadable.is_empty()
            || !self.delta_tables.is_empty()
        {
            return None;
        }
        let seen = if self.seen.is_empty() {
            "no file was seen".to_owned()
        } else {
            format!("seen: {}", some_of(&self.seen, 5))
        };
        let deletes = self.entry.specs().any(|spec| spec.policy.follows_withdrawals());
        if deletes && !self.has_data_files && state.has_loaded(&self.entry.key) {
            let shown = &self.entry.location.shown;
            let message =
                format!("No file at all is in {shown}, so nothing is deleted; is it mounted? The table keeps its rows");
            return Some(NoMatch { message, needs_a_look: true, fails: true });
        }
        let fails = self.entry.location.is_local() && !state.has_loaded(&self.entry.key);
        let what = match fails {
            true => "No file matches this group of selectors; check the entry's path and pattern",
            false => "No file matches yet; files may arrive later",
        };
        let is_cleared = state.has_loaded(&self.entry.key) && (self.seen.is_empty() || self.entry.archive_to.is_some());
        let message = format!("{what} (in {}; {seen})", self.entry.location.shown);
        Some(NoMatch { message, needs_a_look: !is_cleared, fails })
    }
}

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
    near_misses::note_passed_over(&mut sources, &listings);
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
