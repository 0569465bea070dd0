//! Which local files are open for writing. Linux shows that of one's own programs, and to root of all.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::inode;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The inodes of those below a folder.
pub fn open_for_writing(root: &Path) -> HashSet<u64> {
    let mut inodes = HashSet::default();
    let Ok(root) = root.canonicalize() else { return inodes };
    for link in entries(Path::new("/proc")).flat_map(|process| entries(&process.join("fd"))) {
        // The link's own permissions are those with which the file was opened.
        let is_for_writing = || link.symlink_metadata().is_ok_and(|own| !own.permissions().readonly());
        if link.read_link().is_ok_and(|file| file.starts_with(&root)) && is_for_writing() {
            inodes.extend(link.metadata().ok().map(|file| inode(&file)));
        }
    }
    inodes
}
