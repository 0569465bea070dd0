//! The files that no entry takes. One is a near miss if its name is that of a table's files but for case, numbers and
//! marks.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Source;
use super::listing::Listed;
use crate::base::error::some_of;
use crate::base::paths::split_path;
use crate::config::Entry;
use crate::input::{archive, split_name};
use crate::state::Ledger;
use crate::table::{NameParts, Selector, TableFile, hash_of_parts, repeats_its_archive};
use crate::value::Nanos;

/// Only this many of the newest files are compared, on each side.
const MOST_COMPARED: usize = 2000;

/// The paths that all selectors pass over, by their shape, each with its file's time.
#[derive(Default)]
pub struct PassedOver(HashMap<Shape, Vec<(Nanos, String)>>);

#[derive(PartialEq, Eq, Hash)]
struct Shape {
    words: u32,
    extension: String,
    /// With an archive's name left open.
    folders: String,
}

impl Shape {
    fn of(path: &str) -> Self {
        let (folders, name) = split_path(path);
        let (mut steady, mut above) = (String::new(), "");
        for folder in folders.split_terminator('/') {
            let is_open = archive::is_archive(folder) || repeats_its_archive(folder, above);
            steady.extend([if is_open { "*" } else { folder }, "/"]);
            above = folder;
        }
        let words = hash_of_parts(NameParts::of(path, None).words);
        Self { words, extension: split_name(name).1.to_lowercase(), folders: steady }
    }
}

impl PassedOver {
    fn of(listed: &Listed) -> Self {
        let mut files = listed.untaken();
        if files.len() > MOST_COMPARED {
            files.select_nth_unstable_by_key(MOST_COMPARED, |file| std::cmp::Reverse(file.meta.modified));
            files.truncate(MOST_COMPARED);
        }
        let stored = files.iter().map(|file| (file.meta.modified, file.path().to_owned()));
        let members = listed.untaken_members(MOST_COMPARED).into_iter().map(|path| (Nanos::default(), path));
        let mut passed_over = Self::default();
        for (modified, path) in stored.chain(members) {
            passed_over.0.entry(Shape::of(&path)).or_default().push((modified, path));
        }
        passed_over
    }

    fn leave_out(&mut self, taken_by: &Selector) {
        for paths in self.0.values_mut() {
            paths.retain(|(_, path)| !taken_by.takes(path).unwrap_or(false));
        }
    }

    /// Only a file beside the table's own counts, since selectors often leave out a folder on purpose.
    pub fn warning(&self, files: &[TableFile], ledger: &Ledger, selector: &Selector) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let listed = files.iter().rev().map(|file| file.file.path()).take(MOST_COMPARED);
        let loaded = ledger.records().filter_map(|record| record.path()).take(MOST_COMPARED);
        let own: HashSet<Shape> = listed.chain(loaded).map(Shape::of).collect();
        let alike = own.iter().filter_map(|shape| self.0.get(shape)).flatten().map(|(_, path)| path);
        let mut missed: Vec<&String> = alike.filter(|path| !selector.is_excluded(path).unwrap_or(false)).collect();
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

/// The newest first, without those that some entry excludes.
pub fn untaken_paths(sources: &[Source]) -> Vec<&str> {
    let mut seen = HashSet::default();
    let lists = sources.iter().map(|source| &source.passed_over).filter(|list| seen.insert(Arc::as_ptr(list)));
    let mut files: Vec<&(Nanos, String)> = lists.flat_map(|list| list.0.values().flatten()).collect();
    files.retain(|(_, path)| !sources.iter().any(|source| source.entry.selector.is_excluded(path).unwrap_or(false)));
    files.sort_unstable();
    files.iter().rev().map(|(_, path)| path.as_str()).collect()
}

/// Gives each source the files of its listing that no entry takes.
pub fn note_passed_over(sources: &mut [Source], listings: &[Option<Arc<Listed>>], idle: &[Arc<Entry>]) {
    let mut by_listing: HashMap<*const Listed, Arc<PassedOver>> = HashMap::default();
    for (index, listed) in listings.iter().enumerate() {
        let Some(listed) = listed else { continue };
        let passed_over = by_listing.entry(Arc::as_ptr(listed)).or_insert_with(|| {
            let mut passed_over = PassedOver::of(listed);
            // An entry with another `search_prefix` has a listing of its own.
            for (other, its_listing) in sources.iter().zip(listings) {
                if passed_over.0.is_empty() {
                    break;
                }
                let shares_listing = its_listing.as_ref().is_some_and(|own| Arc::ptr_eq(own, listed));
                if !shares_listing && other.entry.location == sources[index].entry.location {
                    passed_over.leave_out(&other.entry.selector);
                }
            }
            for other in idle.iter().filter(|other| other.location == sources[index].entry.location) {
                passed_over.leave_out(&other.selector);
            }
            Arc::new(passed_over)
        });
        sources[index].passed_over = Arc::clone(passed_over);
    }
}
