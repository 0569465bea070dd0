//! Hive and Spark keep a column's value in a folder's name, as in `region=eu`, and leave it out of the files.

use super::{Naming, SchemaOptions};
use crate::base::names::LONGEST;
use crate::table::folder_value;

/// Each such folder of a path: its key and its value, as they are written.
fn folders_of(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    let pairs = folders.split('/').filter_map(|folder| folder.split_once('='));
    pairs.filter(|(key, _)| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c)))
}

fn name_of(naming: &Naming, key: &str) -> Option<String> {
    let name = naming.loadable_name(key, &naming.base(key))?;
    (name.len() <= LONGEST && !naming.reserved().contains(&name.to_lowercase())).then_some(name)
}

/// Adds the names of the columns that these paths give.
pub fn add_names<'a>(names: &mut Vec<String>, options: &SchemaOptions, paths: impl Iterator<Item = &'a str>) {
    let mut seen = foldhash::HashSet::default();
    for path in paths.filter(|path| options.takes_folder_keys && path.contains('=')) {
        for (key, _) in folders_of(path).filter(|(key, _)| seen.insert(*key)) {
            let is_new = |name: &String| !names.iter().any(|other| other.eq_ignore_ascii_case(name));
            names.extend(name_of(&options.naming, key).filter(is_new));
        }
    }
}

/// Of two folders with one key, the inner counts.
pub fn value(naming: &Naming, path: &str, name: &str) -> Option<String> {
    let own =
        folders_of(path).filter(|(key, _)| name_of(naming, key).is_some_and(|own| own.eq_ignore_ascii_case(name)));
    folder_value(own.last()?.1).filter(|value| !value.is_empty())
}
