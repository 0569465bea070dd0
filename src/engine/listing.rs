//! Lists each source once, and finds the files of an entry in it, inside archives too.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use foldhash::HashSet;

use crate::base::error::describe;
use crate::base::file_error::FileError;
use crate::base::panics::contain;
use crate::base::parallel;
use crate::config::{Config, Entry};
use crate::format::{FormatName, sheet_names};
use crate::input::{Blob, File, archive};
use crate::state::ledger::Stamp;
use crate::store::{self, Scope, Store};
use crate::table::is_litter;

pub struct Listed {
    pub store: Arc<dyn Store>,
    pub files: Vec<Arc<File>>,
    is_one_file: bool,
}

/// The archives of an entry.
#[derive(Default)]
pub struct Archives {
    /// Left unopened, because they are unchanged and hold nothing more to load.
    pub closed: HashSet<Stamp>,
    pub opened: Vec<Stamp>,
}

/// One listing for each entry. Entries with the same source share theirs.
pub fn list_all(config: &Config) -> Vec<Result<Arc<Listed>>> {
    let is_alike =
        |a: &Entry, b: &Entry| a.location == b.location && a.selector.listing_prefix() == b.selector.listing_prefix();
    let mut listings: Vec<Result<Arc<Listed>>> = Vec::new();
    for entry in &config.entries {
        let sharers: Vec<usize> =
            (0..config.entries.len()).filter(|&other| is_alike(entry, &config.entries[other])).collect();
        listings.push(match listings.get(sharers[0]) {
            Some(earlier) => earlier.as_ref().map(Arc::clone).map_err(|error| anyhow!(describe(error))),
            None => {
                let enters = |folder: &str| sharers.iter().any(|&other| config.entries[other].selector.enters(folder));
                let scope = Scope { prefix: entry.selector.listing_prefix(), enters: &enters };
                contain(|| list(entry, &scope, config.threads))
                    .with_context(|| format!("cannot list {}", entry.location.shown))
            }
        });
    }
    listings
}

fn list(entry: &Entry, scope: &Scope, threads: usize) -> Result<Arc<Listed>> {
    let store = store::connect(&entry.location, threads)?;
    let listing = store.list(scope)?;
    let files = listing.files.into_iter().map(|meta| Arc::new(File { meta, member: None })).collect();
    Ok(Arc::new(Listed { store, files, is_one_file: listing.is_one_file }))
}

/// The files that an entry selects. An archive that cannot be opened is added to `unreadable`.
pub fn select(
    entry: &Entry,
    listed: &Listed,
    settled: &HashSet<Stamp>,
    unreadable: &mut Vec<FileError>,
) -> Result<(Vec<Arc<File>>, Archives)> {
    let (mut selected, mut to_open, mut archives) = (Vec::new(), Vec::new(), Archives::default());
    for file in listed.files.iter().filter(|file| listed.is_one_file || !is_litter(file.path())) {
        if !archive::is_archive(file.path()) || file.meta.size == 0 {
            if entry.selector.takes(file.path())? {
                selected.push(Arc::clone(file));
            }
        } else if settled.contains(&Stamp::of(file)) {
            archives.closed.insert(Stamp::of(file));
        } else if entry.selector.opens_archive(file.path())? {
            to_open.push(file);
        }
    }
    let open = |file: &&Arc<File>| archive::members(Blob::new(&listed.store, file), entry.spec.read.limits);
    for (file, members) in to_open.iter().zip(parallel::map(&to_open, listed.store.capabilities().fetches, open)) {
        let members = match members {
            Ok(members) => members,
            Err(error) => {
                unreadable.push(FileError::from(error).in_file(file.path()));
                continue;
            }
        };
        archives.opened.push(Stamp::of(file));
        // Whoever selects an archive by its own name means what is in it.
        let takes_all = entry.selector.names_archive(file.path())?;
        for member in members.into_iter().filter(|member| !is_litter(&member.path()[file.path().len() + 1..])) {
            if entry.selector.takes(member.path())? || takes_all && entry.selector.opens_archive(member.path())? {
                selected.push(Arc::new(member));
            }
        }
    }
    Ok((selected, archives))
}

/// The sheets of each file that is a workbook. On a server only a likely one is fetched to find out.
pub fn sheets_of(entry: &Entry, store: &Arc<dyn Store>, files: &[Arc<File>]) -> Vec<Result<Option<Vec<String>>>> {
    let options = &entry.spec.read;
    parallel::map(files, store.capabilities().fetches.min(4), |file| {
        let is_likely =
            options.format == FormatName::Excel || file.is_named_as_workbook() || file.extension().is_empty();
        let may_be_one = matches!(options.format, FormatName::Detect | FormatName::Excel)
            && (is_likely || entry.location.is_local());
        match (may_be_one && file.meta.size > 0).then(|| sheet_names(Blob::new(store, file), options)) {
            // Any other file's error belongs to its own table, and is met when that loads.
            Some(Err(_)) if !is_likely => Ok(None),
            names => Ok(names.transpose()?.flatten()),
        }
    })
}
