//! The paths of files in a source, which have `/` between their parts on every system.

/// The folders with their final `/`, and the name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn last_segment(path: &str) -> &str {
    split_path(path).1
}
