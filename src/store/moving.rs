//! Moves a listed file within its store. It overwrites nothing, and leaves a file that has changed where it is.

use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::Xxh3;

use super::{Download, FileMeta, Location, Store, scratch_file};

fn is_unchanged(listed: &FileMeta, now: &FileMeta) -> bool {
    let has_same_time = now.has_no_time || now.modified == listed.modified;
    now.size == listed.size && if listed.etag.is_some() { now.etag == listed.etag } else { has_same_time }
}

fn hash_of(store: &Arc<dyn Store>, file: &FileMeta) -> Result<u128> {
    let (mut bytes, mut hasher, mut buffer) =
        (Download::new(store, file, 0..file.size, false), Xxh3::new(), vec![0; 1 << 18]);
    while let count @ 1.. = bytes.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    Ok(hasher.digest128())
}

/// It gets the first of `names` that is free. Returns false if it has changed or gone.
pub fn move_file(
    store: &Arc<dyn Store>,
    location: &Location,
    file: &FileMeta,
    names: impl Iterator<Item = String>,
) -> Result<bool> {
    let is_as_listed = || {
        anyhow::Ok(store.look_up(file)?.is_some_and(|now| is_unchanged(file, &now) && now.revision == file.revision))
    };
    for name in names {
        let target = FileMeta { path: name.into(), ..FileMeta::default() };
        let mut copy = store.look_up(&target)?;
        if !is_as_listed()? {
            return Ok(false);
        }
        if copy.is_none() && store.rename(file, &target)? {
            // A writer may have come between the look and the move.
            let is_whole = store.look_up(&target)?.is_none_or(|moved| is_unchanged(file, &moved));
            if !is_whole {
                ensure!(
                    store.look_up(file)?.is_none() && store.rename(&target, file)?,
                    "it changed while it was moved to {}",
                    target.path
                );
            }
            return Ok(is_whole);
        }
        let is_own_copy = copy.is_none();
        if is_own_copy {
            let mut bytes = scratch_file(location)?;
            io::copy(&mut Download::new(store, file, 0..file.size, false), &mut bytes)?;
            store.put(&target.path, bytes)?;
            copy = store.look_up(&target)?;
        }
        let copy = copy.context("its copy is not there")?;
        // In a bucket, a run that was killed may have left the copy.
        let may_be_copy = copy.size == file.size && (is_own_copy || location.is_writable() && !location.is_local());
        if may_be_copy && hash_of(store, &copy)? == hash_of(store, file)? {
            return if is_as_listed()? { store.remove(&file.path).map(|()| true) } else { Ok(false) };
        }
        ensure!(!is_own_copy, "its copy {} differs from it", target.path);
    }
    Ok(false)
}
