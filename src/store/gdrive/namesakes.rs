//! Drive lets several files in a folder have one name, and a path must be one file's.

use crate::base::error::some_of;
use crate::store::{FileMeta, Listing};

pub struct Found {
    pub file: FileMeta,
    pub id: String,
    pub created: Option<String>,
}

/// `in/a.csv.gz` becomes `in/a (ID).csv.gz`.
fn with_id(path: &str, id: &str) -> String {
    let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
    let starts_ending =
        |&(dot, _): &(usize, &str)| dot > name_start && path[dot + 1..].starts_with(char::is_alphabetic);
    let stem_end = path.match_indices('.').find(starts_ending).map_or(path.len(), |(dot, _)| dot);
    format!("{} ({id}){}", &path[..stem_end], &path[stem_end..])
}

/// The oldest keeps the name, and the others get their ids. One that has loaded with its id keeps it when the older
/// ones go, or it would load again.
pub fn tell_apart(mut found: Vec<Found>, has_loaded: &dyn Fn(&FileMeta) -> bool) -> Listing {
    found.sort_by(|a, b| (&a.file.path, &a.created, &a.id).cmp(&(&b.file.path, &b.created, &b.id)));
    // A file comes on two pages if its folder changes between them.
    found.dedup_by(|a, b| a.id == b.id && a.file.path == b.file.path);
    let (mut listing, mut renamed, mut previous_path) = (Listing::default(), Vec::new(), Box::default());
    for Found { file, id, .. } in found {
        let is_namesake = std::mem::replace(&mut previous_path, file.path.clone()) == file.path;
        let marked = FileMeta { path: with_id(&file.path, &id).into(), ..file.clone() };
        if has_loaded(&marked) {
            listing.files.push(marked);
        } else if is_namesake {
            renamed.push(marked.path.clone());
            listing.files.push(marked);
        } else {
            listing.files.push(file);
        }
    }
    if !renamed.is_empty() {
        listing.warnings.push(format!(
            "an older file has the same name, so these are known with their ids, which a pattern must allow: {}",
            some_of(renamed, 5)
        ));
    }
    listing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_goes_before_the_endings() {
        for (path, marked) in
            [("v1.x/a.csv.gz", "v1.x/a (7).csv.gz"), ("1.2.2025.csv", "1.2.2025 (7).csv"), ("in/.a", "in/.a (7)")]
        {
            assert_eq!(with_id(path, "7"), marked);
        }
    }
}
