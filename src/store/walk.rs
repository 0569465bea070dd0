//! Walks a tree of folders level by level, several at once, following links but not loops.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{FileMeta, Scope};
use crate::base::{interrupt, parallel};

pub struct Folder {
    /// Relative to the source, and ending in `/` unless it is the source itself.
    pub path: String,
    /// Where the store finds it, with links resolved.
    pub real: PathBuf,
    /// The folders from which links were followed on the way here.
    left_behind: Vec<PathBuf>,
    /// No other folder is being read beside this one.
    pub alone: bool,
}

impl Folder {
    /// `real` as a server spells it, on any client.
    pub fn on_server(&self, name: &str) -> String {
        let folder = self.real.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        if name.is_empty() { folder } else { format!("{}/{name}", folder.trim_end_matches('/')) }
    }
}

pub enum Item {
    File(FileMeta),
    Folder { name: String, real: PathBuf },
}

pub fn walk(
    root: &Path,
    scope: &Scope,
    threads: usize,
    read: impl Fn(&Folder) -> Result<Vec<Item>> + Sync,
) -> Result<Vec<FileMeta>> {
    let mut files = Vec::new();
    let mut level = vec![Folder { path: String::new(), real: root.to_owned(), left_behind: Vec::new(), alone: true }];
    while !level.is_empty() {
        let mut next = Vec::new();
        // In slices, so that the items of a huge level are never all held twice.
        for folders in level.chunks(256) {
            interrupt::check()?;
            for (folder, items) in folders.iter().zip(parallel::map(folders, threads, &read)) {
                for item in items.with_context(|| format!("in the folder \"/{}\"", folder.path))? {
                    match item {
                        Item::File(file) => files.push(file),
                        Item::Folder { name, real } => next.extend(descend(folder, &name, real, scope)),
                    }
                }
            }
        }
        if let [only] = next.as_mut_slice() {
            only.alone = true;
        }
        level = next;
    }
    Ok(files)
}

fn descend(parent: &Folder, name: &str, real: PathBuf, scope: &Scope) -> Option<Folder> {
    let path = format!("{}{name}/", parent.path);
    let within_prefix = path.starts_with(scope.prefix) || scope.prefix.starts_with(&path);
    let loops = parent.left_behind.iter().chain([&parent.real]).any(|visited| visited.starts_with(&real));
    if loops || !within_prefix || !(scope.enters)(&path) {
        return None;
    }
    let mut left_behind = parent.left_behind.clone();
    if real.parent() != Some(&parent.real) {
        left_behind.push(parent.real.clone());
    }
    Some(Folder { path, real, left_behind, alone: false })
}
