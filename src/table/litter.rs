//! The files that programs leave beside data, and that are no data themselves.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::base::paths::last_segment;
use crate::base::words::{is_among, words_of};
use crate::store::delta::LOG as DELTA_LOG;

const ICEBERG_LOG: &str = "metadata";
const HUDI_LOG: &str = ".hoodie";

pub(super) fn is_hidden(name: &str) -> bool {
    // A member of an archive may have `..` in its name, which hides nothing.
    let is_dotted = name.starts_with('.') && name != "..";
    is_dotted || matches!(name, "__MACOSX" | "lost+found" | "_temporary" | "_spark_metadata")
}

pub(super) fn is_log_folder(name: &str) -> bool {
    [DELTA_LOG, ICEBERG_LOG, HUDI_LOG].contains(&name)
}

pub fn is_litter(path: &str) -> bool {
    let name = last_segment(path);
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

/// A file whose name says that it describes the data. The later kind is the surer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aside {
    Manifest,
    ReadMe,
}

pub fn named_aside(name: &str) -> Option<Aside> {
    const MANIFESTS: &str = "manifest metadata datapackage checksums sums codebook dictionary schema";
    const READ_MES: &str = "readme liesmich lisezmoi license licence changelog";
    // Few of a million names pass this.
    static MAY_BE_ONE: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let words = MANIFESTS.split(' ').chain(READ_MES.split(' ')).chain(["read"]);
        AhoCorasick::builder().ascii_case_insensitive(true).build(words).expect("a few short words")
    });
    let words = MAY_BE_ONE.is_match(name).then(|| words_of(name))?;
    let has = |known: &str| words.iter().any(|word| is_among(word, known));
    if has(READ_MES) || words.windows(2).any(|pair| pair == ["read", "me"]) {
        return Some(Aside::ReadMe);
    }
    has(MANIFESTS).then_some(Aside::Manifest)
}

#[derive(Clone, Copy, PartialEq)]
pub enum LogKind {
    Delta,
    Iceberg,
    Hudi,
}

/// The tables in a listing that have a log. Only that says which of their files count.
#[derive(Default)]
pub struct LoggedTables {
    /// By each one's folder, with its final `/`.
    pub folders: BTreeMap<String, LogKind>,
}

/// The folder above the file's own, if that one has this name.
fn folder_above<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let above = path.rsplit_once('/')?.0.strip_suffix(name)?;
    (above.is_empty() || above.ends_with('/')).then_some(above)
}

/// `v3.metadata.json` or `00003-….metadata.json`, perhaps compressed.
fn is_iceberg_version(path: &str) -> bool {
    let name = last_segment(path);
    name.contains(".metadata.json") && name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
}

impl LoggedTables {
    pub fn among<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut folders = BTreeMap::new();
        for path in paths {
            // Delta may be kept readable as one of the others too.
            if let Some(folder) = folder_above(path, DELTA_LOG) {
                folders.insert(folder.to_owned(), LogKind::Delta);
            } else if let Some(folder) = folder_above(path, ICEBERG_LOG).filter(|_| is_iceberg_version(path)) {
                folders.entry(folder.to_owned()).or_insert(LogKind::Iceberg);
            } else if let Some(folder) = folder_above(path, HUDI_LOG) {
                folders.entry(folder.to_owned()).or_insert(LogKind::Hudi);
            }
        }
        Self { folders }
    }

    /// The folder of the innermost one that holds the file.
    pub fn holding<'a>(&self, path: &'a str) -> Option<&'a str> {
        if self.folders.is_empty() {
            return None;
        }
        let folders = path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
        folders.into_iter().find(|folder| self.folders.contains_key(*folder))
    }
}
