//! The other paths under which a file comes: as a copy or a version, compressed, or put away once it has loaded.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::mark_words::{
    COPY_WORDS, LAST_REVISION_WORDS, LAST_VAGUE_WORDS, PUT_AWAY_WORDS, REVISION_WORDS, VERSION_WORDS,
};
use super::name_parts::{NameParts, repeats_its_archive};
use super::name_runs::runs_of;
use crate::base::paths::split_path;
use crate::input::{archive, split_name, wrapper};

/// Which of a name's marks are meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Marking {
    Sure,
    /// Also a last word such as `new` or `fixed`, which may be part of a feed's own name.
    Possible,
}

impl Marking {
    fn covers(self, word: &str) -> bool {
        let mut last_words = LAST_REVISION_WORDS.iter().chain(&LAST_VAGUE_WORDS);
        self == Self::Possible || !last_words.any(|last| word.eq_ignore_ascii_case(last))
    }
}

/// A name's stem without the marks of a copy or a version, unless it has nothing else.
pub fn without_marks(stem: &str, marking: Marking) -> Cow<'_, str> {
    // Each entry asks about each listed file, and few have a mark.
    static MAY_HAVE_MARK: LazyLock<Regex> = LazyLock::new(|| {
        let others = [&REVISION_WORDS[..], &LAST_REVISION_WORDS, &LAST_VAGUE_WORDS, &COPY_WORDS];
        let (numbered, others) = (VERSION_WORDS.join("|"), others.concat().join("|"));
        Regex::new(&format!(r"(?i)(?:\(|{numbered})[ _.-]?[0-9]|{others}")).expect("a valid pattern")
    });
    if !MAY_HAVE_MARK.is_match(stem) {
        return stem.into();
    }
    let (runs, mut plain, mut rest, mut at) = (runs_of(stem), String::new(), stem, 0);
    let mut is_bracket_open = false;
    while at < runs.len() {
        let mut parts = NameParts::default();
        let count = parts.add_first(&runs[at..], true);
        let (piece, later) = rest.split_at(runs[at..at + count].iter().map(|run| run.gap.len() + run.text.len()).sum());
        if parts.marks.is_version_or_copy() && marking.covers(runs[at].text) {
            is_bracket_open = is_bracket_open && !runs[at].gap.starts_with(')') || runs[at].gap.ends_with('(');
        } else if plain.is_empty() && at > 0 {
            plain += &piece[runs[at].gap.len()..];
            is_bracket_open = false;
        } else {
            plain += if std::mem::take(&mut is_bracket_open) { piece.trim_start_matches(')') } else { piece };
        }
        (rest, at) = (later, at + count);
    }
    if plain.is_empty() {
        return stem.into();
    }
    (plain + if is_bracket_open { rest.trim_start_matches(')') } else { rest }).into()
}

/// With no compression's ending, and no marks in the name of the file or of an archive around it.
pub fn plain_path(path: &str, marking: Marking) -> String {
    let (folders, name) = split_path(path);
    let (mut plain, mut above) = (String::with_capacity(path.len()), "");
    for folder in folders.split_terminator('/') {
        match archive::ending(folder) {
            Some(ending) => {
                plain.extend([&without_marks(&folder[..folder.len() - ending.len()], marking), ending, "/"])
            }
            None if repeats_its_archive(folder, above) => plain.extend([&without_marks(folder, marking), "/"]),
            None => plain.extend([folder, "/"]),
        }
        above = folder;
    }
    let name = name.rsplit_once('.').filter(|(_, end)| wrapper::is_compression(end)).map_or(name, |(rest, _)| rest);
    let stem = split_name(name).0;
    plain.extend([&without_marks(stem, marking), &name[stem.len()..]]);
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
pub fn originals(path: &str) -> Vec<String> {
    let mut originals = Vec::new();
    let plainest = plain_path(path, Marking::Possible);
    let plain = (plainest != path).then(|| plain_path(path, Marking::Sure)).filter(|plain| *plain != plainest);
    for plain in plain.into_iter().chain([plainest]) {
        let unmoved = before_its_move(&plain);
        originals.extend(Some(plain).filter(|plain| plain != path));
        originals.extend(unmoved);
    }
    originals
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
            ("Budget Q2 - updated (1).xlsx", "Budget Q2.xlsx"),
            ("new_new.csv", "new.csv"),
            ("salesCorrected_2026.csv", "sales_2026.csv"),
            ("sales (rev 3) (EU).csv", "sales (EU).csv"),
            ("export (1).tar.gz/a_final.csv", "export.tar.gz/a.csv"),
            ("export_v2.zip/export_v2/a.csv", "export.zip/export/a.csv"),
            ("in/Done/2026/03/export_v2.zip/a.csv", "in/export.zip/a.csv"),
        ] {
            assert_eq!(originals(variant).last().map(String::as_str), Some(original), "{variant}");
        }
    }

    #[test]
    fn other_names_are_no_variants() {
        for path in ["v1.csv", "final.csv", "v2/a.csv", "a_old.csv", "a.csv.asc", "tmp/a.csv", "sales (2026).csv"] {
            assert!(originals(path).is_empty(), "{path}");
        }
        for path in ["new.csv", "fixed_assets.csv", "sales_new_york.csv", "orders_updated_20260105.csv", "a_fix2.csv"] {
            assert!(originals(path).is_empty(), "{path}");
        }
    }
}
