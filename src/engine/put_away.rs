//! `archive_to`: which files may leave their folder, and under which names.
//!
//! A file moves only once every table that takes it has committed it as it was listed. [`store::moving`] sees to it
//! that it has not changed since.

use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::{Source, TableContext};
use crate::base::interrupt;
use crate::config::Config;
use crate::input::{File, split_name};
use crate::plan::{FileIndex, Missing, Refresh, Select};
use crate::state::Ledger;
use crate::store::{self, FileMeta};
use crate::table::ReadyMarker;
use crate::value::Nanos;

/// A file with no marker must not have been written to for this long.
const STILL_SECONDS: u32 = 60;

fn marker_of<'a>(source: &'a Source, file: &FileMeta) -> Option<&'a Arc<File>> {
    source.markers.get(&source.entry.ready_marker.as_ref()?.of(&file.path))
}

fn has_own_markers(source: &Source) -> bool {
    matches!(source.entry.ready_marker, Some(ReadyMarker::ForFile { .. }))
}

/// Marks the files that their writers have finished with.
pub fn mark_still_files(config: &Config, sources: &mut [Source]) {
    for source in sources.iter_mut().filter(|source| config.puts_files_away() && source.entry.archive_to.is_some()) {
        let Ok(store) = &source.store else { continue };
        let (open, long_ago) = (store.open_for_writing(), Nanos::now().minus_seconds(STILL_SECONDS));
        let is_still = |file: &FileMeta| {
            // A folder's marker stays, so it may be that of earlier files.
            let is_vouched_for = marker_of(source, file)
                .is_some_and(|marker| has_own_markers(source) || marker.meta.modified >= file.modified);
            // A link that moves may lead nowhere.
            (is_vouched_for || file.modified <= long_ago) && !open.contains(&file.inode) && !store.is_linked(file)
        };
        let plain = source.files.iter().filter(|file| file.logged.is_none()).map(|file| file.stored());
        let still: HashSet<Box<str>> = plain.filter(|file| is_still(file)).map(|file| file.path.clone()).collect();
        for file in source.tables.iter_mut().flat_map(|table| &mut table.files) {
            file.may_be_put_away = still.contains(&file.file.stored().path);
        }
    }
}

/// A file that a table can do without.
#[derive(Clone, Copy)]
pub struct FinishedFile {
    index: FileIndex,
    /// It was found still by this run, or by one that died before the move and may have taken its marker.
    may_move: bool,
}

/// By the ledger that the table has committed.
pub fn finished_files(context: TableContext, ledger: &Ledger) -> Vec<FinishedFile> {
    let (policy, files) = (context.policy(), &context.table.files);
    let lets_go = policy.refresh == Refresh::Changes && policy.select == Select::All && policy.missing == Missing::Keep;
    if !context.config.puts_files_away() || !lets_go {
        return Vec::new();
    }
    let mut finished = Vec::new();
    for (index, listed) in files.iter().enumerate() {
        if let Some(record) = ledger.get(&listed.file).filter(|record| record.is_current(&listed.file)) {
            finished.push(FinishedFile { index, may_move: listed.may_be_put_away || record.is_put_away });
        }
    }
    finished
}

/// For each table that has run, by its name, what [`finished_files`] gave.
pub type Finished = HashMap<String, Vec<FinishedFile>>;

/// The addresses of the stored files that some table still needs.
pub fn needed_files(sources: &[Source], finished: &Finished) -> HashSet<String> {
    let mut needed = HashSet::default();
    for source in sources {
        let address = source.addresses();
        for table in &source.tables {
            let finished = finished.get(&table.name).map_or(&[][..], Vec::as_slice);
            let is_finished = |index: usize| finished.binary_search_by_key(&index, |file| file.index).is_ok();
            let unfinished = table.files.iter().enumerate().filter(|(index, _)| !is_finished(*index));
            needed.extend(unfinished.map(|(_, file)| address(&file.file.stored().path)));
        }
        // An unreadable file may lie in an archive.
        for path in source.unreadable.iter().map(|error| &error.path) {
            needed.extend(path.match_indices('/').map(|(slash, _)| &path[..slash]).chain([&path[..]]).map(&address));
        }
        // Nothing is known of what it needs.
        needed.extend(source.store.is_err().then(|| source.entry.location.address_of("")));
    }
    needed
}

fn files_to_move<'a>(source: &'a Source, finished: &Finished) -> Vec<&'a FileMeta> {
    let mut files = Vec::new();
    for table in &source.tables {
        let own = finished.get(&table.name).into_iter().flatten();
        files.extend(own.filter(|file| file.may_move).map(|file| table.files[file.index].file.stored()));
    }
    files
}

/// Moves what it can, and adds that to `needed`, so that no other entry moves it too. It counts the files in `moved`.
pub fn put_away(source: &Source, finished: &Finished, needed: &mut HashSet<String>, moved: &mut u64) -> Result<()> {
    let (Some(folder), Ok(store)) = (&source.entry.archive_to, &source.store) else { return Ok(()) };
    let move_file = |file: &FileMeta| {
        store::moving::move_file(store, &source.entry.location, file, names_in(folder, file)).with_context(|| {
            format!(
                "cannot move {} to {folder} (archive_to). Its rows stay loaded, and the next run tries again",
                file.path
            )
        })
    };
    let (address_of, mut outcome) = (source.addresses(), Ok(()));
    let open = store.open_for_writing();
    for file in files_to_move(source, finished).into_iter().filter(|file| !open.contains(&file.inode)) {
        interrupt::check()?;
        let address = address_of(&file.path);
        let is_in_unlisted_folder = address.match_indices('/').any(|(slash, _)| needed.contains(&address[..=slash]));
        if is_in_unlisted_folder || !needed.insert(address) {
            continue;
        }
        // A marker that stayed behind would vouch for the next file of that name.
        let own_marker = marker_of(source, file).filter(|_| has_own_markers(source));
        match own_marker
            .map_or(Ok(true), |marker| move_file(&marker.meta))
            .and_then(|is_gone| Ok(is_gone && move_file(file)?))
        {
            Ok(has_moved) => *moved += u64::from(has_moved),
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    outcome
}

/// Its own path; then that with its time, as in `a.20260315T080000Z.csv`; then that with a number too.
fn names_in(folder: &str, file: &FileMeta) -> impl Iterator<Item = String> {
    let name_starts = file.path.rfind('/').map_or(0, |slash| slash + 1);
    let (stem, ending) = file.path.split_at(name_starts + split_name(&file.path[name_starts..]).0.len());
    let time = file.modified.to_utc().format("%Y%m%dT%H%M%SZ").to_string();
    (0..u32::MAX).map(move |attempt| match attempt {
        0 => format!("{folder}{stem}{ending}"),
        1 => format!("{folder}{stem}.{time}{ending}"),
        _ => format!("{folder}{stem}.{time}-{attempt}{ending}"),
    })
}
