//! Walks a tree of folders level by level, several at once, following links but not loops.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::names::{ServerPath, may_be_respelled, spell};
use super::{FileMeta, Native, Scope};
use crate::base::{interrupt, parallel};
use crate::value::Nanos;

/// How a store addresses a folder.
pub trait Place: Clone + Ord + Send + Sync {
    /// Whether it is that folder, or is known to be below it.
    fn lies_in(&self, folder: &Self) -> bool;

    fn is_child_of(&self, folder: &Self) -> bool;
}

pub struct Folder<P> {
    /// Relative to the source, and ending in `/` unless it is the source itself.
    pub path: String,
    /// Where the store finds it, with links resolved.
    pub real: P,
    /// The folders from which links were followed on the way here.
    left_behind: Vec<P>,
    /// No other folder is being read beside this one.
    pub alone: bool,
}

impl Folder<ServerPath> {
    pub fn file(&self, name: &[u8], size: u64, modified: Nanos) -> Item<ServerPath> {
        let path = format!("{}{}", self.path, spell(name));
        let native = may_be_respelled(&path).then(|| Arc::new(Native::Remote(self.real.join(name).0)));
        Item::File(FileMeta { path: path.into(), size, modified, native, ..FileMeta::default() })
    }
}

pub enum Item<P> {
    File(FileMeta),
    Folder { name: String, real: P },
}

pub fn walk<P: Place>(
    root: P,
    scope: &Scope,
    threads: usize,
    read: impl Fn(&Folder<P>) -> Result<Vec<Item<P>>> + Sync,
) -> Result<Vec<FileMeta>> {
    let mut files = Vec::new();
    let mut level = vec![Folder { path: String::new(), real: root, left_behind: Vec::new(), alone: true }];
    while !level.is_empty() {
        let mut next = Vec::new();
        // In slices, so that the items of a huge level are never all held twice.
        for folders in level.chunks(256) {
            interrupt::check()?;
            for (folder, items) in folders.iter().zip(parallel::map(folders, threads, &read)) {
                let mut items = items.with_context(|| format!("in the folder \"/{}\"", folder.path))?;
                keep_names_apart(&folder.path, &mut items);
                for item in items {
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

/// The byte FF and the text `%FF` are spelled alike. Of two such names, the younger gets a second `%`.
fn keep_names_apart<P: Place>(folder: &str, items: &mut [Item<P>]) {
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for item in items {
        match item {
            Item::File(file) if may_be_respelled(&file.path[folder.len()..]) => files.push(file),
            Item::Folder { name, real } if may_be_respelled(name) => folders.push((real, name)),
            _ => {}
        }
    }
    files.sort_by(|a, b| (a.modified, &a.native).cmp(&(b.modified, &b.native)));
    folders.sort();
    let mut taken = HashSet::new();
    let mut claim = |name: &str| {
        let mut name = name.to_owned();
        while !taken.insert(name.clone()) {
            name = name.replacen('%', "%%", 1);
        }
        name
    };
    for file in files {
        file.path = format!("{folder}{}", claim(&file.path[folder.len()..])).into();
    }
    for (_, name) in folders {
        *name = claim(name);
    }
}

fn descend<P: Place>(parent: &Folder<P>, name: &str, real: P, scope: &Scope) -> Option<Folder<P>> {
    let path = format!("{}{name}/", parent.path);
    let loops = parent.left_behind.iter().chain([&parent.real]).any(|visited| visited.lies_in(&real));
    if loops || !scope.may_hold(&path) || !(scope.enters)(&path) {
        return None;
    }
    let mut left_behind = parent.left_behind.clone();
    if !real.is_child_of(&parent.real) {
        left_behind.push(parent.real.clone());
    }
    Some(Folder { path, real, left_behind, alone: false })
}
