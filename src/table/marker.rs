//! Files that say that others are ready.

use crate::base::paths::{last_segment, split_path};
use anyhow::{Result, ensure};

const FILE: &str = "{file}";

pub enum ReadyMarker {
    /// One file of this name vouches for its folder.
    ForFolder(String),
    /// Each file has its own, named as it is with this text around it.
    ForFile { before: String, after: String },
}

impl ReadyMarker {
    pub fn new(text: &str) -> Result<Self> {
        let is_usable = !text.contains('/') && !text.replacen(FILE, "", 1).contains(['{', '}']) && text != FILE;
        ensure!(is_usable, "write it as a name such as _SUCCESS, or as {FILE}.done");
        Ok(match text.split_once(FILE) {
            Some((before, after)) => Self::ForFile { before: before.to_owned(), after: after.to_owned() },
            None => Self::ForFolder(text.to_owned()),
        })
    }

    pub fn is_marker(&self, path: &str) -> bool {
        let name = last_segment(path);
        match self {
            Self::ForFolder(marker) => name == marker,
            Self::ForFile { before, after } => name.strip_prefix(before).is_some_and(|rest| rest.ends_with(after)),
        }
    }

    /// The path of the marker that a file waits for.
    pub fn of(&self, path: &str) -> String {
        let (folder, name) = split_path(path);
        match self {
            Self::ForFolder(marker) => format!("{folder}{marker}"),
            Self::ForFile { before, after } => format!("{folder}{before}{name}{after}"),
        }
    }
}
