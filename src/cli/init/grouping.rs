//! Guesses which files make one table, from their names, folders and columns.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use regex::Regex;

use super::names::{
    ANY_NAME, RANDOM, allow_other_months, escape, is_numbered, open_template, path_template, steady_words,
    strict_template,
};
use crate::base::paths::split_path;
use crate::input::{archive, split_name};
use crate::table::{Marking, Selector, SelectorOptions, TableFile, plain_path, without_marks};

pub type Columns = BTreeSet<String>;

/// A few numbered files may be different tables; many are a series.
const MOST_FILES_COMPARED: usize = 12;
const GENERIC_NAMES: [&str; 9] =
    ["", "data", "part", "part_c", "part_c_snappy", "part_snappy", "export", "file", "output"];

pub struct Group<'a> {
    pub name: String,
    pub files: Vec<&'a TableFile>,
    patterns: BTreeSet<String>,
    /// Another group's names differ from its own only in their case.
    minds_case: bool,
    pub takes_variants: bool,
    folder: String,
    pub columns: Columns,
}

impl<'a> Group<'a> {
    pub fn pattern(&self) -> String {
        let alternatives = self.patterns.iter().map(String::as_str).collect::<Vec<_>>().join("|");
        let alternatives = allow_other_months(alternatives, self.files.iter().map(|file| file.file.path()));
        let flags = if self.minds_case { "" } else { "(?i)" };
        if self.patterns.len() == 1 {
            format!("{flags}^{alternatives}$")
        } else {
            format!("{flags}^(?:{alternatives})$")
        }
    }

    pub fn selector(&self) -> Result<Selector> {
        let (pattern, takes_variants) = (Some(self.pattern()), self.takes_variants);
        Selector::new(&SelectorOptions { pattern, takes_variants, ..SelectorOptions::default() })
    }

    pub fn newest(&self) -> &'a TableFile {
        self.files.iter().copied().max_by_key(|file| file.age()).expect("a group has a file")
    }

    /// Its names carry a date or a long number, so it is a series of its own.
    fn is_series(&self) -> bool {
        is_numbered(self.newest().file.name())
    }
}

fn are_alike(a: &Columns, b: &Columns) -> bool {
    a.intersection(b).count() * 2 > a.len().min(b.len()) || a.is_empty() || b.is_empty()
}

/// An archive counts as a folder.
fn words_of_folders(path: &str) -> String {
    let plain = plain_path(path, Marking::Sure);
    let stems = split_path(&plain).0.split('/').map(|name| name.trim_end_matches(archive::ending(name).unwrap_or("")));
    steady_words(&stems.collect::<Vec<_>>().join("/"))
}

fn describe<'a>(pattern: String, files: Vec<&'a TableFile>, columns: Columns, top: &str) -> Group<'a> {
    // The name with the fewest steady words is the one in which all that varies was seen to.
    let file = &files.iter().min_by_key(|file| steady_words(file.file.name()).len()).unwrap_or(&files[0]).file;
    let (folder, whole) = (words_of_folders(file.path()), split_name(file.name()).0);
    let plain = without_marks(whole, Marking::Sure);
    // Before other words, as in `final_grades`, a mark is likely to be part of the name.
    let mut stem = steady_words(if whole.starts_with(&*plain) { &plain } else { whole });
    let plain_words = |file: &TableFile| steady_words(&without_marks(split_name(file.file.name()).0, Marking::Sure));
    if files.iter().any(|other| plain_words(other) != steady_words(&plain)) {
        stem.retain(|c| !c.is_ascii_digit());
    }
    let name = match GENERIC_NAMES.contains(&stem.as_str()) {
        true if !folder.is_empty() => folder.clone(),
        true if stem.is_empty() || stem.starts_with("part") => top.to_owned(),
        _ => stem,
    };
    Group { name, files, patterns: BTreeSet::from([pattern]), minds_case: false, takes_variants: true, folder, columns }
}

fn by_template<'a>(files: &[&'a TableFile]) -> BTreeMap<String, Vec<&'a TableFile>> {
    let mut series: BTreeMap<String, Vec<&TableFile>> = BTreeMap::new();
    for file in files {
        series.entry(path_template(file.file.path())).or_default().push(file);
    }
    // `orders_new` is a variant where there is an `orders`, and else a feed of its own.
    let examples: Vec<_> = series.iter().map(|(template, files)| (template.clone(), files[0].file.path())).collect();
    for (template, path) in examples {
        let plainest = path_template(&plain_path(path, Marking::Possible));
        if plainest != template && series.contains_key(&plainest) {
            let variants = series.remove(&template).unwrap_or_default();
            series.entry(plainest).or_default().extend(variants);
        }
    }
    // A random suffix may look like a word or a number by chance. Its siblings show what it is.
    let random: Vec<String> = series.keys().filter(|template| template.contains(RANDOM)).take(100).cloned().collect();
    for template in random {
        let Ok(pattern) = Regex::new(&format!("^{template}$")) else { continue };
        let fits = |other: &String, files: &mut Vec<&TableFile>| {
            !other.contains(RANDOM)
                && files.iter().all(|file| pattern.is_match(&plain_path(file.file.path(), Marking::Sure)))
        };
        let siblings: Vec<&TableFile> = series.extract_if(.., fits).flat_map(|(_, files)| files).collect();
        series.entry(template).or_default().extend(siblings);
    }
    series
}

pub fn group<'a>(
    files: &[&'a TableFile],
    top: &str,
    columns_of: &dyn Fn(&TableFile) -> Result<Columns>,
    left_out: &mut Vec<String>,
) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    for (pattern, mut files) in by_template(files) {
        files.sort_by_key(|file| file.age());
        let is_few = files.len() <= MOST_FILES_COMPARED;
        let mut read = |file: &&'a TableFile| {
            columns_of(file)
                .inspect_err(|error| left_out.push(format!("{} ({error})", file.file.path())))
                .ok()
                .map(|columns| (*file, columns))
        };
        let readable: Vec<_> =
            files.iter().rev().take(if is_few { files.len() } else { 3 }).filter_map(&mut read).collect();
        let Some((_, newest)) = readable.first() else { continue };
        let found = if is_few
            && (readable.len() < files.len() || !readable.iter().all(|(_, columns)| are_alike(columns, newest)))
        {
            readable
                .into_iter()
                .rev()
                .map(|(file, columns)| describe(escape(file.file.path()), vec![file], columns, top))
                .map(|group| Group { takes_variants: false, ..group })
                .collect()
        } else {
            vec![describe(pattern, files, newest.clone(), top)]
        };
        found.into_iter().for_each(|group| merge_or_add(&mut groups, group));
    }
    groups.iter_mut().for_each(widen_to_sibling_folders);
    widen_to_folders(&mut groups);
    keep_apart(&mut groups);
    name_by_folders(&mut groups);
    groups
}

/// A group whose pattern would take another's files takes only names as they are now.
fn keep_apart(groups: &mut [Group]) {
    for index in 0..groups.len() {
        let Ok(selector) = groups[index].selector() else { continue };
        let others = groups.iter().enumerate().filter(|(other, _)| *other != index);
        if others.flat_map(|(_, other)| &other.files).any(|file| selector.takes(file.file.path()).unwrap_or(false)) {
            let group = &mut groups[index];
            group.patterns =
                group.files.iter().map(|file| strict_template(file.file.path(), &group.patterns)).collect();
            (group.minds_case, group.takes_variants) = (true, false);
        }
    }
}

/// Of groups with one name, those in a folder are named by that too.
fn name_by_folders(groups: &mut [Group]) {
    let names: Vec<String> = groups.iter().map(|group| group.name.clone()).collect();
    for group in groups.iter_mut().filter(|group| !group.folder.is_empty() && group.folder != group.name) {
        if names.iter().filter(|name| **name == group.name).count() > 1 {
            group.name = format!("{}_{}", group.folder, group.name);
        }
    }
}

/// Files of one name in the folders of several customers or shops will be joined by those of the next.
fn widen_to_sibling_folders(group: &mut Group) {
    if group.patterns.len() < 2 {
        return;
    }
    let depth = group.files.iter().map(|file| file.file.path().matches('/').count()).min().unwrap_or(0);
    for level in 0..depth {
        let with_any_folder = |file: &&TableFile| {
            let mut segments: Vec<&str> = file.file.path().split('/').collect();
            segments[level] = ANY_NAME;
            open_template(&segments.join("/"))
        };
        let widened: BTreeSet<String> = group.files.iter().map(with_any_folder).collect();
        if widened.len() == 1 {
            (group.patterns, group.takes_variants) = (widened, true);
            return;
        }
    }
}

/// A group of differently named files that has a folder to itself also takes the files that come later.
fn widen_to_folders(groups: &mut [Group]) {
    let folders: Vec<String> = groups.iter().map(|group| group.folder.clone()).collect();
    let is_alone =
        |group: &Group| !group.folder.is_empty() && folders.iter().filter(|other| **other == group.folder).count() == 1;
    for group in groups.iter_mut().filter(|group| group.patterns.len() > 1 && is_alone(group)) {
        let widened = group.files.iter().map(|file| {
            let (path, name) = (file.file.path(), file.file.name());
            let ending = &name[split_name(name).0.len()..];
            open_template(&format!("{}{ANY_NAME}{ending}", &path[..path.len() - name.len()]))
        });
        (group.patterns, group.takes_variants) = (widened.collect(), true);
    }
}

/// Joins groups of one name with like columns, and lone files with the same columns that share a
/// folder of their own or the first word of their names.
fn merge_or_add<'a>(groups: &mut Vec<Group<'a>>, new: Group<'a>) {
    let first_word = |group: &Group| group.name.split('_').next().unwrap_or_default().to_owned();
    let joint_name = |old: &Group| match old.columns == new.columns
        && old.folder == new.folder
        && !old.is_series()
        && !new.is_series()
    {
        _ if old.name == new.name && are_alike(&old.columns, &new.columns) => Some(old.name.clone()),
        true if first_word(old) == first_word(&new) => Some(first_word(old)),
        true if !old.folder.is_empty() => Some(old.folder.clone()),
        _ => None,
    };
    let Some((index, name)) = groups.iter().enumerate().find_map(|(index, old)| Some((index, joint_name(old)?))) else {
        return groups.push(new);
    };
    groups[index].name = name;
    groups[index].takes_variants |= new.takes_variants;
    groups[index].patterns.extend(new.patterns);
    groups[index].files.extend(new.files);
}
