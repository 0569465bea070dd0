//! A file that several links lead to is one file.

use std::sync::Arc;

use anyhow::Result;

use crate::config::Entry;
use crate::input::File;
use crate::state::{Ledger, State};
use crate::store::Store;
use crate::value::Nanos;

/// The same for all the paths to one file. Some file systems number their files badly, so the rest must agree too.
pub fn identity(file: &File) -> Option<(u64, u64, Nanos, u64, &str)> {
    let stored = file.stored();
    let within_archive = &file.path()[stored.path.len()..];
    (stored.inode != 0).then_some((stored.inode, stored.size, stored.modified, stored.revision, within_archive))
}

/// Keeps one path to each file: any under which it has loaded, or else one without a link.
pub fn keep_one_path(files: &mut Vec<Arc<File>>, entry: &Entry, store: &dyn Store, state: &State) -> Result<()> {
    let mut inodes: Vec<(u64, usize)> =
        files.iter().map(|file| file.stored().inode).zip(0..).filter(|(inode, _)| *inode != 0).collect();
    inodes.sort_unstable();
    let shared = inodes.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1);
    let mut suspects: Vec<usize> = shared.flatten().map(|(_, index)| *index).collect();
    suspects.sort_by_key(|&index| identity(&files[index]));
    let groups = suspects.chunk_by(|&a, &b| identity(&files[a]) == identity(&files[b])).filter(|paths| paths.len() > 1);
    let groups: Vec<&[usize]> = groups.collect();
    if groups.is_empty() {
        return Ok(());
    }
    let mut ledgers = Vec::new();
    for (table, bookmark) in state.tables_of(&entry.key) {
        ledgers.push((&entry.spec_for(table).policy, Ledger::decode(&bookmark.files)?));
    }
    // A link such as latest.csv may have been turned to another file since its path loaded.
    let has_loaded = |file: &File| {
        ledgers.iter().any(|(policy, ledger)| {
            let has_grown = |size| policy.allows_growth() && file.meta.size > size;
            ledger.get(file).is_some_and(|record| {
                let is_as_loaded = record.is_current(file) || file.meta.size == record.size;
                policy.replaces_files() || is_as_loaded || has_grown(record.size)
            })
        })
    };
    let mut is_kept = vec![true; files.len()];
    for paths in groups {
        for &index in paths {
            is_kept[index] = has_loaded(&files[index]);
        }
        if !paths.iter().any(|&index| is_kept[index]) {
            let best = paths.iter().min_by_key(|&&index| (store.is_linked(files[index].stored()), files[index].path()));
            is_kept[*best.unwrap_or(&paths[0])] = true;
        }
    }
    let mut is_kept = is_kept.into_iter();
    files.retain(|_| is_kept.next().unwrap_or(true));
    Ok(())
}
