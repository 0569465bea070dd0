//! The other paths under which a file comes: as a copy or a version, compressed, or put away once it has loaded.

use super::name_parts::{PUT_AWAY_WORDS, repeats_its_archive, without_marks};
use crate::base::paths::split_path;
use crate::input::{archive, split_name, wrapper};

/// With no compression's ending, and no marks in the name of the file or of an archive around it.
pub fn plain_path(path: &str) -> String {
    let (folders, name) = split_path(path);
    let (mut plain, mut above) = (String::with_capacity(path.len()), "");
    for folder in folders.split_terminator('/') {
        match archive::ending(folder) {
            Some(ending) => plain.extend([&without_marks(&folder[..folder.len() - ending.len()]), ending, "/"]),
            None if repeats_its_archive(folder, above) => plain.extend([&without_marks(folder), "/"]),
            None => plain.extend([folder, "/"]),
        }
        above = folder;
    }
    let name = name.rsplit_once('.').filter(|(_, end)| wrapper::is_compression(end)).map_or(name, |(rest, _)| rest);
    let stem = split_name(name).0;
    plain.extend([&without_marks(stem), &name[stem.len()..]]);
    plain
}

/// Without its last folder such as `done/`, and the folders of a date below that.
fn before_its_move(path: &str) -> Option<String> {
    let (folders, name) = split_path(path);
    let folders: Vec<&str> = folders.split_terminator('/').collect();
    let is_put_away = |folder: &&str| PUT_AWAY_WORDS.iter().any(|word| folder.eq_ignore_ascii_case(word));
    let is_dated = |folder: &&&str| folder.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let place = folders.iter().rposition(is_put_away)?;
    let kept = folders[..place].iter().chain(folders[place + 1..].iter().skip_while(is_dated));
    Some(kept.flat_map(|folder| [*folder, "/"]).chain([name]).collect())
}

/// The paths of which this one may be a variant.
pub fn originals(path: &str) -> impl Iterator<Item = String> {
    let plain = plain_path(path);
    let unmoved = before_its_move(&plain);
    Some(plain).filter(|plain| plain != path).into_iter().chain(unmoved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_leads_back_to_its_original() {
        for (variant, original) in [
            ("in/sales_2026-02 v2.1.csv.zst", "in/sales_2026-02.csv"),
            ("Kopie von Umsatz_korrigiert.xlsx", "Umsatz.xlsx"),
            ("FINAL sales - Copy (2).csv", "sales.csv"),
            ("salesCorrected_2026.csv", "sales_2026.csv"),
            ("sales (rev 3) (EU).csv", "sales (EU).csv"),
            ("export (1).tar.gz/a_final.csv", "export.tar.gz/a.csv"),
            ("export_v2.zip/export_v2/a.csv", "export.zip/export/a.csv"),
            ("in/Done/2026/03/export_v2.zip/a.csv", "in/export.zip/a.csv"),
        ] {
            assert_eq!(originals(variant).last().as_deref(), Some(original), "{variant}");
        }
    }

    #[test]
    fn other_names_are_no_variants() {
        for path in ["v1.csv", "final.csv", "v2/a.csv", "a_old.csv", "a.csv.asc", "tmp/a.csv", "sales (2026).csv"] {
            assert_eq!(originals(path).next(), None, "{path}");
        }
    }
}
