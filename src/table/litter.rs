//! The files that programs leave beside data, and that are no data themselves.

use std::collections::BTreeMap;

const DELTA_LOG: &str = "_delta_log";
const ICEBERG_LOG: &str = "metadata";

pub(super) fn is_hidden(name: &str) -> bool {
    // A member of an archive may have `..` in its name, which hides nothing.
    let is_dotted = name.starts_with('.') && name != "..";
    is_dotted || matches!(name, "__MACOSX" | "lost+found" | "_temporary" | "_spark_metadata")
}

pub(super) fn is_log_folder(name: &str) -> bool {
    name == DELTA_LOG || name == ICEBERG_LOG
}

pub fn is_litter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let ends_with = |end: &str| {
        name.len() >= end.len() && name.as_bytes()[name.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
    };
    path.split('/').any(|segment| is_hidden(segment) || segment == DELTA_LOG)
        || ["~$", "_committed_", "_started_"].into_iter().any(|start| name.starts_with(start))
        || matches!(name, "" | "_SUCCESS" | "_metadata" | "_common_metadata" | "Thumbs.db" | "desktop.ini")
        || [".crc", ".part", ".tmp", ".filepart", ".crdownload", "_$folder$", ".lakeindex", "._COPYING_"]
            .into_iter()
            .any(ends_with)
}

/// The Delta and Iceberg tables in a listing. Only their logs say which of their files count.
#[derive(Default)]
pub struct LoggedTables {
    /// Each one's folder, with its final `/`, and its kind.
    folders: BTreeMap<String, &'static str>,
}

/// The folder above the file's own, if that one has this name.
fn folder_above<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let above = path.rsplit_once('/')?.0.strip_suffix(name)?;
    (above.is_empty() || above.ends_with('/')).then_some(above)
}

/// `v3.metadata.json` or `00003-….metadata.json`, perhaps compressed.
fn is_iceberg_version(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.contains(".metadata.json") && name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
}

impl LoggedTables {
    pub fn among<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut folders = BTreeMap::new();
        for path in paths {
            if let Some(folder) = folder_above(path, DELTA_LOG) {
                folders.insert(folder.to_owned(), "a Delta");
            } else if let Some(folder) = folder_above(path, ICEBERG_LOG).filter(|_| is_iceberg_version(path)) {
                folders.insert(folder.to_owned(), "an Iceberg");
            }
        }
        Self { folders }
    }

    /// Delta's log is litter by its name alone.
    pub fn is_iceberg_log(&self, path: &str) -> bool {
        !self.folders.is_empty()
            && folder_above(path, ICEBERG_LOG).is_some_and(|folder| self.folders.contains_key(folder))
    }

    /// If the file lies in such a table.
    pub fn warning_for(&self, path: &str) -> Option<String> {
        let mut folders = std::iter::once("").chain(path.match_indices('/').map(|(slash, _)| &path[..=slash]));
        let (folder, kind) = folders.find_map(|folder| self.folders.get_key_value(folder))?;
        let place = if folder.is_empty() { "the folder" } else { folder };
        Some(format!(
            "{place} is {kind} table. Its log is not read, so rows that it has replaced or deleted load too; \
             export the table to plain files"
        ))
    }

    pub fn is_empty(&self) -> bool {
        self.folders.is_empty()
    }
}
