//! Lists each source once, and finds the files of an entry in it, inside archives too.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::{HashMap, HashSet};

use super::links;
use super::logs::{self, LoggedTable};
use super::sharing::{Folders, Literals};
use crate::base::error::describe;
use crate::base::file_error::FileError;
use crate::base::panics::contain;
use crate::base::parallel::lock;
use crate::base::{own_files, parallel};
use crate::config::{Config, Entry};
use crate::format::{FormatName, sheet_names};
use crate::input::{Blob, File, archive};
use crate::state::{Ledger, PathKey, Stamp, State, decode_stamps};
use crate::store::{self, FileMeta, Scope, Store};
use crate::table::{Selector, is_litter};

pub struct Listed {
    pub store: Arc<dyn Store>,
    pub files: Vec<Arc<File>>,
    /// The places of the files that could hold data, and of the archives among them.
    data: Vec<usize>,
    archives: Vec<usize>,
    literals: Literals,
    logged: Vec<LoggedTable>,
    /// For each file, whether an entry has taken it or has it as a marker.
    taken: Vec<AtomicBool>,
    /// The same by the path of each member of the archives that have been opened in this run.
    taken_members: Mutex<HashMap<String, bool>>,
    is_one_file: bool,
    warnings: Vec<String>,
}

impl Listed {
    /// The files that no entry of this listing has taken so far.
    pub fn untaken(&self) -> Vec<Arc<File>> {
        let places = self.data.iter().filter(|&&place| !self.taken[place].load(Ordering::Relaxed));
        places.map(|&place| Arc::clone(&self.files[place])).collect()
    }

    pub fn untaken_members(&self, most: usize) -> Vec<String> {
        let members = lock(&self.taken_members);
        members.iter().filter(|(_, is_taken)| !**is_taken).map(|(path, _)| path.clone()).take(most).collect()
    }

    /// The places of the files that the selector may take or open, in order.
    fn candidates(&self, selector: &Selector) -> Cow<'_, [usize]> {
        let Some(places) = self.literals.candidates(selector) else { return Cow::Borrowed(&self.data) };
        let mut places: Vec<usize> =
            places.iter().map(|&place| self.data[place]).chain(self.archives.clone()).collect();
        places.sort_unstable();
        places.dedup();
        Cow::Owned(places)
    }
}

/// The archives of an entry.
#[derive(Default)]
pub struct Archives {
    /// Left unopened, because they are unchanged and hold nothing more to load.
    pub closed: HashSet<Stamp>,
    pub opened: Vec<Stamp>,
}

/// A marker's name need not start as those of its files do.
fn listing_prefix(entry: &Entry) -> &str {
    let prefix = entry.selector.listing_prefix();
    if entry.ready_marker.is_some() { &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)] } else { prefix }
}

/// One listing for each entry. Entries with the same source share theirs.
pub fn list_all(config: &Config, state: &State) -> Vec<Result<Arc<Listed>>> {
    // Equal sources are shown alike, so only those few need to be compared.
    let mut shown_alike: HashMap<(&str, &str), Vec<usize>> = HashMap::default();
    for (index, entry) in config.entries.iter().enumerate() {
        shown_alike.entry((&entry.location.shown, listing_prefix(entry))).or_default().push(index);
    }
    let address = |entry: &Arc<Entry>| Some(entry.location.address_of(entry.archive_to.as_ref()?));
    let all_put_away: Vec<String> = config.entries.iter().filter_map(address).collect();
    let mut listings: Vec<Result<Arc<Listed>>> = Vec::new();
    for entry in &config.entries {
        let alike = &shown_alike[&(entry.location.shown.as_str(), listing_prefix(entry))];
        let mut sharers = alike.iter().filter(|&&other| config.entries[other].location == entry.location).peekable();
        listings.push(match sharers.peek().and_then(|&&first| listings.get(first)) {
            Some(earlier) => earlier.as_ref().map(Arc::clone).map_err(|error| anyhow!(describe(error))),
            None => {
                let sharers: Vec<&Entry> = sharers.map(|&other| &*config.entries[other]).collect();
                let selectors: Vec<&Selector> = sharers.iter().map(|other| &other.selector).collect();
                let folders = Folders::new(&selectors);
                let put_away = archive_folders_in(entry, &all_put_away);
                let enters = |folder: &str| folders.enters(folder) && !put_away.iter().any(|own| own == folder);
                let loaded = LazyLock::new(|| Loaded::by(&sharers, state));
                let has_loaded = |file: &FileMeta| loaded.holds(file);
                let scope = Scope { prefix: listing_prefix(entry), enters: &enters, has_loaded: &has_loaded };
                contain(|| list(entry, &scope, &selectors, &put_away, config.threads))
                    .with_context(|| format!("cannot list {}", entry.location.shown))
            }
        });
    }
    listings
}

/// Those of any entry that lie below this one's source. They never load, unless a `path` leads into them.
fn archive_folders_in(entry: &Entry, addresses: &[String]) -> Vec<String> {
    let below = |address: &String| Some(address.strip_prefix(&entry.location.address_of(""))?.to_owned());
    addresses.iter().filter_map(below).filter(|folder| !folder.is_empty()).collect()
}

/// The files and archives that some entries have loaded. Damage to the state is reported where a table is planned.
#[derive(Default)]
struct Loaded {
    keys: HashSet<PathKey>,
    archives: HashSet<Stamp>,
}

impl Loaded {
    fn by(entries: &[&Entry], state: &State) -> Self {
        let mut loaded = Self::default();
        for entry in entries {
            for (_, bookmark) in state.tables_of(&entry.key) {
                loaded.keys.extend(Ledger::decode(&bookmark.files).unwrap_or_default().iter().map(|(key, _)| key));
            }
            let mark = state.entries.get(&entry.key);
            loaded.archives.extend(mark.and_then(|mark| decode_stamps(&mark.archives).ok()).unwrap_or_default());
        }
        loaded
    }

    fn holds(&self, file: &FileMeta) -> bool {
        self.keys.contains(&PathKey::of_path(&file.path))
            || self.archives.contains(&Stamp::of(&File::new(file.clone())))
    }
}

fn list(
    entry: &Entry,
    scope: &Scope,
    selectors: &[&Selector],
    put_away: &[String],
    threads: usize,
) -> Result<Arc<Listed>> {
    let store = store::connect(&entry.location, threads)?;
    let mut listing = store.list(scope)?;
    // Only the ending is taken, since the name may differ with each download.
    if let (Some(ending), [file]) = (listing.offered_name.as_deref().and_then(archive::ending), &mut listing.files[..])
        && !archive::is_archive(&file.path)
    {
        file.path = format!("{}{ending}", file.path).into();
    }
    for own in entry.location.local_path().map(|folder| own_files::below(folder.as_ref())).unwrap_or_default() {
        listing
            .files
            .retain(|file| !file.path.strip_prefix(&own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')));
    }
    for folder in put_away {
        listing.files.retain(|file| !file.path.starts_with(folder));
    }
    let (files, logged) = logs::follow(&store, &entry.location, listing.files, selectors);
    let is_data = |file: &File| listing.is_one_file || file.logged.is_some() || !is_litter(file.path());
    let data: Vec<usize> = (0..files.len()).filter(|&place| is_data(&files[place])).collect();
    Ok(Arc::new(Listed {
        archives: data.iter().copied().filter(|&place| archive::is_archive(files[place].path())).collect(),
        literals: Literals::find(selectors, data.iter().map(|&place| files[place].path()))?,
        taken: files.iter().map(|_| AtomicBool::new(false)).collect(),
        taken_members: Mutex::default(),
        store,
        files,
        data,
        logged,
        is_one_file: listing.is_one_file,
        warnings: listing.warnings,
    }))
}

/// What an entry makes of a listing.
#[derive(Default)]
pub struct Selection {
    pub files: Vec<Arc<File>>,
    pub archives: Archives,
    /// The archives that could not be opened.
    pub unreadable: Vec<FileError>,
    /// The lasting paths of the listed archives and logged tables whose members are not known.
    pub unopened: HashSet<String>,
    /// The paths of the stored files whose `ready_marker` does not exist.
    pub unready: HashSet<String>,
    /// By its path, each marker that exists.
    pub markers: HashMap<String, Arc<File>>,
    /// The listing has some file that could hold data, whether or not it is selected.
    pub has_data_files: bool,
    /// The folders of the Delta tables that it takes files from.
    pub delta_tables: Vec<String>,
    pub warnings: BTreeSet<String>,
}

/// Archives among `settled` are not opened.
pub fn select(entry: &Entry, listed: &Listed, settled: &HashSet<Stamp>) -> Result<Selection> {
    let marker = entry.ready_marker.as_ref();
    ensure!(
        marker.is_none() || !listed.is_one_file,
        "ready_marker needs a folder as path, since markers are found by listing it"
    );
    let is_marker = |path: &str| marker.is_some_and(|marker| marker.is_marker(path));
    ensure!(entry.archive_to.is_none() || !listed.is_one_file, "archive_to needs a folder as path");
    let mut markers = HashMap::default();
    for (file, taken) in listed.files.iter().zip(&listed.taken).take_while(|_| marker.is_some()) {
        if is_marker(file.path()) {
            markers.insert(file.path().to_owned(), Arc::clone(file));
            taken.store(true, Ordering::Relaxed);
        }
    }
    let (mut selection, mut to_open, mut closed) = (Selection::default(), Vec::new(), HashSet::default());
    selection.has_data_files = listed.data.iter().any(|&place| !is_marker(listed.files[place].path()));
    for &place in listed.candidates(&entry.selector).iter() {
        let (file, path) = (&listed.files[place], listed.files[place].path());
        if is_marker(path) {
            continue;
        }
        let is_ready = marker.is_none_or(|marker| markers.contains_key(&marker.of(path)));
        if !is_ready {
            selection.unready.insert(path.to_owned());
        }
        let is_archive = listed.archives.binary_search(&place).is_ok();
        if is_archive {
            listed.taken[place].store(true, Ordering::Relaxed);
            selection.unopened.insert(file.lasting_path().into_owned());
        }
        if !is_archive || file.meta.size == 0 {
            if entry.selector.takes(path)? {
                selection.files.push(Arc::clone(file));
                listed.taken[place].store(true, Ordering::Relaxed);
            }
        } else if settled.contains(&Stamp::of(file)) {
            selection.archives.closed.insert(Stamp::of(file));
            closed.extend(links::identity(file));
        } else if entry.selector.opens_archive(path)? {
            if is_ready {
                to_open.push(file);
            } else if entry.mapping.makes_one_table() {
                // It may be half written, so it waits unopened, in the place of its members.
                selection.files.push(Arc::clone(file));
            }
        }
    }
    for table in listed.logged.iter().filter(|table| table.concerns(&entry.selector)) {
        match &table.failure {
            Some(failure) => {
                selection.unreadable.push(failure.clone());
                selection.unopened.insert(table.folder.clone());
            }
            None => {
                selection.delta_tables.push(table.folder.clone());
                selection.has_data_files = true;
            }
        }
    }
    selection.markers = markers;
    selection.warnings.extend(listed.warnings.iter().cloned());
    to_open.retain(|file| links::identity(file).is_none_or(|identity| !closed.contains(&identity)));
    add_members(&mut selection, entry, listed, &to_open)?;
    Ok(selection)
}

/// Opens the archives, and then those that they hold.
fn add_members(selection: &mut Selection, entry: &Entry, listed: &Listed, outermost: &[&Arc<File>]) -> Result<()> {
    let (options, selector) = (&entry.spec.read, &entry.selector);
    let open =
        |(file, _): &(Arc<File>, bool)| archive::members(Blob::new(&listed.store, file, &options.keys), options.limits);
    let mut failed = HashSet::default();
    let mut to_open: Vec<(Arc<File>, bool)> = outermost.iter().map(|&file| (Arc::clone(file), false)).collect();
    while !to_open.is_empty() {
        let opened = parallel::map(&to_open, listed.store.capabilities().fetches.min(8), open);
        for ((file, is_wanted_whole), members) in std::mem::take(&mut to_open).into_iter().zip(opened) {
            let members = match members {
                Ok(members) => members,
                Err(error) => {
                    selection.unreadable.push(FileError::from(error).in_file(file.path()));
                    failed.insert(Stamp::of(&file));
                    continue;
                }
            };
            selection.unopened.remove(&*file.lasting_path());
            // Whoever selects an archive by its own name means what is in it.
            let takes_all = is_wanted_whole || selector.names_archive(file.path())?;
            for member in members.into_iter().filter(|member| !is_litter(&member.path()[file.path().len() + 1..])) {
                let path = member.path();
                if archive::is_archive(path) && member.meta.size > 0 {
                    selection.unopened.insert(member.lasting_path().into_owned());
                    if selector.opens_archive(path)? {
                        to_open.push((Arc::new(member), takes_all));
                    }
                    continue;
                }
                let is_taken = selector.takes(path)? || takes_all && selector.opens_archive(path)?;
                *lock(&listed.taken_members).entry(path.to_owned()).or_default() |= is_taken;
                if is_taken {
                    selection.files.push(Arc::new(member));
                }
            }
        }
    }
    selection.archives.opened =
        outermost.iter().map(|file| Stamp::of(file)).filter(|stamp| !failed.contains(stamp)).collect();
    Ok(())
}

/// The sheets of each file that is a workbook. On a server only a likely one is fetched to find out.
pub fn sheets_of(entry: &Entry, store: &Arc<dyn Store>, files: &[Arc<File>]) -> Vec<Result<Option<Vec<String>>>> {
    let options = &entry.spec.read;
    parallel::map(files, store.capabilities().fetches.min(4), |file| {
        let is_likely = options.format == FormatName::Excel
            || file.is_named_as_workbook()
            || matches!(file.extension().as_str(), "" | "xml");
        let may_be_one = matches!(options.format, FormatName::Detect | FormatName::Excel)
            && (is_likely || entry.location.is_local());
        match (may_be_one && file.meta.size > 0).then(|| sheet_names(Blob::new(store, file, &options.keys), options)) {
            // Any other file's error belongs to its own table, and is met when that loads.
            Some(Err(_)) if !is_likely => Ok(None),
            names => Ok(names.transpose()?.flatten()),
        }
    })
}
