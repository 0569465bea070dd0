//! Finds the files that are somebody's copy of another, whose rows would load twice.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::names::path_template;
use crate::engine::TableContext;
use crate::format::{ReadRequest, fingerprint};
use crate::table::TableFile;

/// What people add to the name of an older state that they keep. A sync sorts out `(1)` and `copy` by itself.
pub const COPY_MARK: &str = r"(?i)(?: - |[ _-])(?:backup|old)(?: \d+| \(\d+\))?\.|\.(?:bak|old|orig)$";
static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(COPY_MARK).expect("a valid pattern"));

/// More than this is not fetched only to look for copies.
const MOST_BYTES_HASHED: u64 = 64 << 20;
const MOST_FILES_HASHED: usize = 200;

pub fn is_named_as_copy(path: &str) -> bool {
    MARK.is_match(path)
}

fn without_mark(path: &str) -> String {
    let keep_separator = |mark: &regex::Captures| if mark[0].ends_with('.') { "." } else { "" };
    MARK.replace_all(path, keep_separator).into_owned()
}

/// For each copy's path, why it is left out.
pub fn find<'a>(context: TableContext, files: &[&'a TableFile]) -> HashMap<&'a str, String> {
    let by_path: HashMap<&str, &TableFile> = files.iter().map(|file| (file.file.path(), *file)).collect();
    let mut copies = HashMap::new();
    let mut by_size: HashMap<u64, Vec<&TableFile>> = HashMap::new();
    for file in files {
        let path = file.file.path();
        match by_path.get(without_mark(path).as_str()).filter(|_| is_named_as_copy(path)) {
            Some(original) => {
                let remark = if original.file.meta.size == file.file.meta.size { "" } else { ", though it differs" };
                copies.insert(path, format!("it is named as a copy of {}{remark}", original.file.path()));
            }
            None => by_size.entry(file.file.meta.size).or_default().push(file),
        }
    }
    let mut groups: Vec<(u64, Vec<&TableFile>)> = by_size.into_iter().filter(|(_, alike)| alike.len() > 1).collect();
    groups.sort_by_key(|(size, _)| *size);
    let (mut bytes, mut count) = (0, 0);
    for (size, mut alike) in groups {
        bytes += size * alike.len() as u64;
        count += alike.len();
        if bytes > MOST_BYTES_HASHED || count > MOST_FILES_HASHED {
            break;
        }
        alike.sort_by_key(|file| file.age());
        let mut originals: HashMap<u64, &str> = HashMap::new();
        for file in alike {
            let request = ReadRequest::first_rows(file.sheets.clone());
            let Ok(print) = fingerprint(&context.blob(file), u64::MAX, &context.spec().read, &request) else {
                continue;
            };
            let (path, original) = (file.file.path(), *originals.entry(print.content.hash).or_insert(file.file.path()));
            // Two days of one series may well be the same, and so may two small tables.
            if path_template(path) != path_template(original)
                && is_derived(file.file.name(), by_path[original].file.name())
            {
                copies.insert(path, format!("it has the same bytes as {original}"));
            }
        }
    }
    copies
}

/// Whether one name is the other, or has something added to it.
fn is_derived(name: &str, original: &str) -> bool {
    name.to_lowercase().contains(&crate::input::split_name(original).0.to_lowercase())
}
