//! A file that no entry takes, though its name is that of a table's files but for case, numbers and marks.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Source;
use crate::base::error::some_of;
use crate::input::{File, split_name};
use crate::state::Ledger;
use crate::table::{NameParts, TableFile, hash_of_parts};

/// Only this many of the newest files are compared, on each side.
const MOST_COMPARED: usize = 2000;

/// The files that an entry's selectors pass over, by the shape of their names.
#[derive(Default)]
pub struct PassedOver(HashMap<Shape, Vec<Arc<File>>>);

/// The words of a name, and its extension.
type Shape = (u32, String);

fn shape_of(path: &str) -> Shape {
    let name = path.rsplit('/').next().unwrap_or(path);
    (hash_of_parts(NameParts::of(name, None).words), split_name(name).1.to_lowercase())
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl PassedOver {
    pub fn new(mut files: Vec<Arc<File>>) -> Self {
        if files.len() > MOST_COMPARED {
            files.select_nth_unstable_by_key(MOST_COMPARED, |file| std::cmp::Reverse(file.meta.modified));
            files.truncate(MOST_COMPARED);
        }
        let mut by_shape: HashMap<Shape, Vec<Arc<File>>> = HashMap::default();
        for file in files {
            by_shape.entry(shape_of(file.path())).or_default().push(file);
        }
        Self(by_shape)
    }

    /// Only a file beside the table's own counts, since selectors often leave out a folder on purpose.
    pub fn warning(&self, files: &[TableFile], ledger: &Ledger) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let listed = files.iter().rev().map(|file| file.file.path()).take(MOST_COMPARED);
        let loaded = ledger.records().filter_map(|record| record.path()).take(MOST_COMPARED);
        let own: HashSet<(Shape, &str)> = listed.chain(loaded).map(|path| (shape_of(path), folder_of(path))).collect();
        let mut missed = Vec::new();
        for (shape, folder) in &own {
            let alike = self.0.get(shape).into_iter().flatten().map(|file| file.path());
            missed.extend(alike.filter(|path| folder_of(path) == *folder));
        }
        missed.sort_unstable();
        (!missed.is_empty()).then(|| {
            format!(
                "named like its files, but taken by no entry: {}. Widen the selectors to load them, or name them in \
                 exclude",
                some_of(missed, 5)
            )
        })
    }
}

/// Leaves out the files that another entry takes.
pub fn keep_only_untaken(sources: &mut [Source]) {
    let entries: Vec<_> = sources.iter().map(|source| Arc::clone(&source.entry)).collect();
    for source in sources.iter_mut().filter(|source| !source.passed_over.0.is_empty()) {
        let neighbours: Vec<_> = entries.iter().filter(|entry| entry.location == source.entry.location).collect();
        for files in source.passed_over.0.values_mut() {
            files.retain(|file| !neighbours.iter().any(|entry| entry.selector.takes(file.path()).unwrap_or(false)));
        }
    }
}
