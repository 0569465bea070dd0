//! What the listing found for one entry.

use super::listing::Archives;
use super::near_misses::PassedOver;
use crate::base::error::some_of;
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::config::{Config, Entry, TableSpec};
use crate::input::{File, archive};
use crate::plan::{Listing, Missing};
use crate::state::{Stamp, State};
use crate::store::Store;
use crate::table::Table;
use anyhow::Result;
use std::collections::HashMap;
use std::sync::Arc;

/// An entry, and what was found for it.
pub struct Source {
    pub entry: Arc<Entry>,
    /// The store, or why the source could not be listed.
    pub store: Result<Arc<dyn Store>>,
    pub files: Vec<Arc<File>>,
    pub tables: Vec<Table>,
    /// The entry's settings as they apply to each table, by its name.
    pub(super) specs: HashMap<String, Arc<TableSpec>>,
    pub archives: Archives,
    pub passed_over: Arc<PassedOver>,
    /// Files that could not be opened to tell which tables they belong to.
    pub unreadable: Vec<FileError>,
    pub findings: Vec<Finding>,
    /// Some of the paths that were listed.
    pub(super) seen: Vec<String>,
    /// The lasting paths of the listed archives and workbooks whose content is not known.
    pub(super) unopened: foldhash::HashSet<String>,
    pub(super) has_data_files: bool,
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
    pub(super) fn unlisted(entry: &Arc<Entry>) -> Self {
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
    pub(super) fn selects(&self, path: &str) -> Result<bool> {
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
