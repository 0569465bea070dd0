//! What a path says of its file: the numbers and words that tell it from others, and the marks of a copy or a version.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::PathColumns;
use super::mark_words::{
    BACKUP_WORDS, COPY_WORDS, LAST_REVISION_WORDS, LAST_VAGUE_WORDS, REVISION_WORDS, VERSION_WORDS, is_stage,
};
use super::name_runs::{Run, runs_of};
use crate::input::{archive, split_name};
use crate::value::months::leading_month;

/// Each part is a hash, and takes no account of letter case.
#[derive(Clone, Debug, Default)]
pub struct NameParts {
    /// In order: numbers, months and the values of path columns.
    pub numbers: Vec<u32>,
    /// Those of them that belong to a date or a path column.
    pub dates: Vec<u32>,
    pub words: Vec<u32>,
    /// The first word of the file's own name, or 0.
    pub first_word: u32,
    pub marks: Marks,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks {
    /// As in `v2` and `v2.1`.
    pub version: Option<[u32; 2]>,
    /// As in `final`.
    pub is_revised: bool,
    /// As in `(1)` and `copy`.
    pub is_copy: bool,
    /// As in `new`: it is tested as a copy is, but may be newer than a version.
    pub is_vague: bool,
    /// As in `backup/` and `.bak`.
    pub is_backup: bool,
    /// A hash of the words and numbers of its version and copy marks, or 0.
    pub spelling: u32,
}

impl Marks {
    pub fn is_version(self) -> bool {
        self.version.is_some() || self.is_revised
    }

    pub fn claims_to_be_newer(self) -> bool {
        self.is_version() || self.is_vague
    }

    pub fn is_same_version(self, other: Self) -> bool {
        (self.version, self.is_revised) == (other.version, other.is_revised)
    }

    pub fn is_version_or_copy(self) -> bool {
        self.is_version() || self.is_copy
    }

    fn spell(&mut self, runs: &[Run]) {
        for word in runs.iter().map(|run| run.text.to_lowercase()) {
            if !BACKUP_WORDS.contains(&&*word) && !is_stage(&word) {
                self.spelling = hash_of_parts([self.spelling, hash_of(&word, false)]);
            }
        }
    }
}

pub fn hash_of_parts(parts: impl IntoIterator<Item = u32>) -> u32 {
    let mix = |hash: u64, part: u32| (hash.rotate_left(29) ^ u64::from(part)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (parts.into_iter().fold(1, mix) >> 32) as u32
}

fn hash_of(text: &str, is_number: bool) -> u32 {
    xxh3_64_with_seed(text.as_bytes(), is_number.into()) as u32
}

/// Whether one list is the other with parts added, or the same.
pub fn differ_only_by_additions(a: &[u32], b: &[u32]) -> bool {
    let (shorter, longer) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let mut rest = longer.iter();
    shorter.iter().all(|part| rest.any(|other| other == part))
}

/// Whoever packs a folder gets an archive of its name, and so its marks twice.
pub fn repeats_its_archive(folder: &str, above: &str) -> bool {
    archive::ending(above).is_some_and(|ending| above.strip_suffix(ending) == Some(folder))
}

impl NameParts {
    pub fn of(path: &str, columns: Option<&PathColumns>) -> Self {
        let mut parts = Self::default();
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut above = "";
        for folder in folders.split('/').filter(|folder| !folder.is_empty()) {
            if folder.contains('=') {
                parts.add_date(hash_of(folder, true));
            } else if archive::is_archive(folder) {
                parts.add_name(folder);
            } else {
                parts.add_runs(&runs_of(folder), repeats_its_archive(folder, above));
            }
            above = folder;
        }
        let words_of_folders = parts.words.len();
        parts.add_name(name);
        parts.first_word = parts.words.get(words_of_folders).copied().unwrap_or(0);
        if let Some(columns) = columns {
            for value in columns.names().filter_map(|name| columns.value(path, name)) {
                parts.add_date(hash_of(&value, true));
            }
        }
        parts
    }

    /// The same for the versions and copies of one file.
    pub fn family(&self) -> u32 {
        hash_of_parts(self.words.iter().chain(&self.numbers).copied())
    }

    fn add_date(&mut self, hash: u32) {
        self.numbers.push(hash);
        self.dates.push(hash);
    }

    /// For a file or an archive, whose name may have marks. Its extensions say nothing.
    fn add_name(&mut self, name: &str) {
        let mut name = name;
        if let Some((rest, end)) = name.rsplit_once('.')
            && BACKUP_WORDS.iter().any(|word| end.eq_ignore_ascii_case(word))
        {
            (name, self.marks.is_backup) = (rest, true);
        }
        let (mut stem, extension) = split_name(name);
        if let Some(rest) = without_rotation_number(stem) {
            stem = if extension.is_empty() { split_name(rest).0 } else { rest };
        }
        let (runs, parts_before, marks_before) = (runs_of(stem), self.words.len() + self.numbers.len(), self.marks);
        self.add_runs(&runs, true);
        // In a name of nothing else, as in `v1.csv`, a mark is the name.
        if self.words.len() + self.numbers.len() == parts_before && self.marks.is_version() {
            self.marks = marks_before;
            self.add_runs(&runs, false);
        }
    }

    fn add_runs(&mut self, runs: &[Run], may_have_marks: bool) {
        let mut at = 0;
        while at < runs.len() {
            let parts_before = self.words.len() + self.numbers.len();
            let count = self.add_first(&runs[at..], may_have_marks);
            if may_have_marks && self.words.len() + self.numbers.len() == parts_before {
                self.marks.spell(&runs[at..at + count]);
            }
            at += count;
        }
    }

    pub(super) fn add_first(&mut self, runs: &[Run], may_have_marks: bool) -> usize {
        if runs[0].is_number { self.add_numbers(runs, may_have_marks) } else { self.add_word(runs, may_have_marks) }
    }

    /// Takes the numbers that stand together at the start, and returns how many those are.
    fn add_numbers(&mut self, runs: &[Run], may_have_marks: bool) -> usize {
        let is_copy_number = |run: &Run| run.gap.ends_with('(') && run.text.len() <= 3;
        if is_copy_number(&runs[0]) {
            self.marks.is_copy |= may_have_marks;
            return 1;
        }
        let count = 1 + runs[1..].iter().take_while(|run| run.is_number && !is_copy_number(run)).count();
        let starts_with_year = |run: &Run| run.text.len() >= 4 && matches!(run.text.get(..2), Some("19" | "20"));
        let is_date = runs[..count].iter().any(starts_with_year);
        for run in &runs[..count] {
            let hash = hash_of(run.text.trim_start_matches('0'), true);
            if is_date { self.add_date(hash) } else { self.numbers.push(hash) }
        }
        count
    }

    /// Takes the word at the start with what belongs to it, and returns how many runs that is.
    fn add_word(&mut self, runs: &[Run], may_have_marks: bool) -> usize {
        let word = &*lower_case(runs[0].text);
        let number_at = |at: usize, gaps: &[&str]| {
            let run = runs.get(at).filter(|run| run.is_number && run.text.len() <= 3 && gaps.contains(&run.gap))?;
            run.text.parse::<u32>().ok()
        };
        // As in `final2` and `copy 3`. With more digits, or before others, it is more likely a month.
        let last_digit = number_at(1, &["", " "]).filter(|_| runs.len() == 2 && runs[1].text.len() == 1);
        if may_have_marks
            && VERSION_WORDS.contains(&word)
            && let Some(major) = number_at(1, &["", " ", "_", "-", "."])
        {
            let minor = number_at(2, &["."]);
            self.marks.version = Some([major, minor.unwrap_or(0)]);
            return 2 + usize::from(minor.is_some());
        }
        let is_last_of = |words: &[&str], later: &[Run]| !runs[0].is_first && words.contains(&word) && ends_name(later);
        if may_have_marks && is_last_of(&LAST_VAGUE_WORDS, &runs[1..]) {
            (self.marks.is_copy, self.marks.is_vague) = (true, true);
            return 1;
        }
        let later = &runs[1 + usize::from(last_digit.is_some())..];
        if may_have_marks && (REVISION_WORDS.contains(&word) || is_last_of(&LAST_REVISION_WORDS, later)) {
            self.marks.is_revised = true;
            self.marks.version = self.marks.version.or(last_digit.map(|number| [number, 0]));
            return 1 + usize::from(last_digit.is_some());
        }
        if COPY_WORDS.contains(&word) {
            self.marks.is_copy |= may_have_marks;
            self.marks.is_backup = true;
            let has_of = runs.get(1).is_some_and(|run| ["of", "von", "de"].contains(&&*run.text.to_lowercase()));
            return 1 + usize::from(has_of || last_digit.is_some());
        }
        if BACKUP_WORDS.contains(&word) {
            self.marks.is_backup = true;
        } else if let Some((month, b"")) = leading_month(word.as_bytes()) {
            self.add_date(hash_of(itoa::Buffer::new().format(month.number), true));
        } else if !is_stage(word) {
            self.words.push(hash_of(word, false));
        }
        1
    }
}

/// Whether nothing comes `later`, or a mark does.
fn ends_name(later: &[Run]) -> bool {
    if later.is_empty() {
        return true;
    }
    let mut next = NameParts::default();
    next.add_first(later, true);
    next.marks.is_version_or_copy()
}

fn lower_case(word: &str) -> Cow<'_, str> {
    if word.bytes().all(|byte| byte.is_ascii_lowercase()) { word.into() } else { word.to_lowercase().into() }
}

/// `app.log.1` gives `app.log`. After a digit, the number is part of a date.
fn without_rotation_number(stem: &str) -> Option<&str> {
    let (rest, number) = stem.rsplit_once('.')?;
    let is_number = (1..=3).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_digit());
    (is_number && !rest.is_empty() && !rest.ends_with(|c: char| c.is_ascii_digit())).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(path: &str) -> NameParts {
        NameParts::of(path, None)
    }

    #[test]
    fn copies_and_versions_are_of_one_family() {
        let (plain, version, copy) = ((false, false), (true, false), (false, true));
        for (path, marks) in [
            ("archive/Sales_2026-02.CSV.gz", plain),
            ("sales_2026-02.csv.1", plain),
            ("sales_2026-2.csv.bak", plain),
            ("sales 2026 Feb.xlsx", plain),
            ("sales_2026-02 v2.csv", version),
            ("sales_2026-02_V1.1.csv", version),
            ("FINAL sales_2026-02.csv", version),
            ("salesCorrected_2026-02.csv", version),
            ("sales_2026-02 final2.csv", version),
            ("sales_2026-02_Updated.csv", version),
            ("sales_2026-02 (fixed) v3.csv", version),
            ("sales_2026-02 edited2.csv", version),
            ("sales_2026-02 NEW.csv", copy),
            ("sales_2026-02_new_new (1).csv", copy),
            ("sales_2026-02 (1).csv", copy),
            ("Copy of sales_2026-02.csv", copy),
            ("sales_2026-02 - Copy (2).csv", copy),
        ] {
            let found = parts(path);
            assert_eq!(found.family(), parts("sales_2026-02.csv").family(), "{path}");
            assert_eq!((found.marks.is_version(), found.marks.is_copy), marks, "{path}");
        }
        assert_eq!(parts("sales v2.zip/a.csv").family(), parts("sales.zip/a.csv").family());
        assert_eq!(parts("sales v2.zip/sales v2/a.csv").family(), parts("sales.zip/sales/a.csv").family());
    }

    #[test]
    fn numbers_months_and_columns_tell_files_apart_unless_they_are_only_added() {
        let tell_apart = |a, b| !differ_only_by_additions(&parts(a).numbers, &parts(b).numbers);
        for (a, b) in [
            ("store_12.csv", "store_13.csv"),
            ("jan.csv", "feb.csv"),
            ("2026.01.05.csv", "2026.01.06.csv"),
            ("a_1_2.csv", "a_2_1.csv"),
            ("region=eu/a.csv", "region=us/a.csv"),
            ("v1.csv", "v2.csv"),
            ("v1/a.csv", "v2/a.csv"),
            ("sales (2025).csv", "sales (2026).csv"),
            ("sales_final_01.csv", "sales_final_02.csv"),
        ] {
            assert!(tell_apart(a, b), "{a} {b}");
        }
        for (a, b) in
            [("jan.csv", "archive/2026/jan_0931.csv"), ("app.log.1", "app.log.2.gz"), ("a (1).csv", "a (2).csv")]
        {
            assert!(!tell_apart(a, b), "{a} {b}");
        }
    }
}
