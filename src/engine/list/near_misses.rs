//! A file that no entry takes, though its name is that of a table's files but for case, numbers and marks.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Source;
use super::listing::Listed;
use crate::base::error::some_of;
use crate::base::paths::last_segment;
use crate::input::{File, split_name};
use crate::state::Ledger;
use crate::table::{NameParts, Selector, TableFile, hash_of_parts};

/// Only this many of the newest files are compared, on each side.
const MOST_COMPARED: usize = 2000;

/// The files that all selectors pass over, by the shape of their names.
#[derive(Default)]
pub struct PassedOver(HashMap<Shape, Vec<Arc<File>>>);

/// The words of a name, and its extension.
type Shape = (u32, String);

fn shape_of(path: &str) -> Shape {
    let name = last_segment(path);
    (hash_of_parts(NameParts::of(name, None).words), split_name(name).1.to_lowercase())
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl PassedOver {
    fn new(mut files: Vec<Arc<File>>) -> Self {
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

    fn leave_out(&mut self, taken_by: &Selector) {
        for files in self.0.values_mut() {
            files.retain(|file| !taken_by.takes(file.path()).unwrap_or(false));
        }
    }

    /// Only a file beside the table's own counts, since selectors often leave out a folder on purpose.
    pub fn warning(&self, files: &[TableFile], ledger: &Ledger, selector: &Selector) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let listed = files.iter().rev().map(|file| file.file.path()).take(MOST_COMPARED);
        let loaded = ledger.records().filter_map(|record| record.path()).take(MOST_COMPARED);
        let own: HashSet<(Shape, &str)> = listed.chain(loaded).map(|path| (shape_of(path), folder_of(path))).collect();
        let mut missed = Vec::new();
        for (shape, folder) in &own {
            let alike = self.0.get(shape).into_iter().flatten().map(|file| file.path());
            missed.extend(
                alike.filter(|path| folder_of(path) == *folder && !selector.is_excluded(path).unwrap_or(false)),
            );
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

/// Gives each source the files of its listing that no entry takes.
pub fn note_passed_over(sources: &mut [Source], listings: &[Option<Arc<Listed>>]) {
    let mut by_listing: HashMap<*const Listed, Arc<PassedOver>> = HashMap::default();
    for (index, listed) in listings.iter().enumerate() {
        let Some(listed) = listed else { continue };
        let passed_over = by_listing.entry(Arc::as_ptr(listed)).or_insert_with(|| {
            let mut passed_over = PassedOver::new(listed.untaken());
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
            Arc::new(passed_over)
        });
        sources[index].passed_over = Arc::clone(passed_over);
    }
}
