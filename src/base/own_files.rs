//! The files that the tap is given to work with, such as its config and its keys. They are never data.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::parallel::lock;

static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// A file, or a folder with all that is in it.
pub fn register(path: impl AsRef<Path>) {
    if let Ok(real) = path.as_ref().canonicalize().or_else(|_| std::path::absolute(path)) {
        lock(&PATHS).insert(real);
    }
}

/// Those below a folder, as a listing of it would name them.
pub fn below(folder: &Path) -> Vec<String> {
    let Ok(folder) = folder.canonicalize() else { return Vec::new() };
    let paths = lock(&PATHS);
    let inside = paths.iter().filter_map(|path| path.strip_prefix(&folder).ok()?.to_str());
    inside.filter(|path| !path.is_empty()).map(|path| path.replace(std::path::MAIN_SEPARATOR, "/")).collect()
}
