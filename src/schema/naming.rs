//! From a header to the name that it asks for.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::metadata::{Lineage, reserved_names};
use crate::base::choice::choices;
use crate::value::header::LITERAL_KEY_MARK;

choices! {
    ColumnNames { Snake = "snake", Keep = "keep" }
}

#[derive(Clone, Copy, Default)]
pub enum NameStyle {
    #[default]
    Snake,
    Keep,
    /// Symbols are dropped and not replaced, so `Order-ID` is `orderid`.
    WordsOnly,
}

/// PostgreSQL has columns of these names in every table, and refuses others like them.
pub const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

#[derive(Clone)]
pub struct Naming {
    style: NameStyle,
    rename: BTreeMap<String, String>,
    /// In lower case.
    reserved: Vec<String>,
    /// The names that the destination refuses, which cannot be kept in any style.
    pub refused: &'static [&'static str],
    /// The characters that it refuses in a name.
    pub refused_marks: &'static [char],
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || is_combining_mark(c)
}

fn snake(header: &str) -> String {
    let lower = header.nfc().collect::<String>().to_lowercase();
    lower.split(|c| !is_word(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Spaces at either end become `_` too.
fn words_only(header: &str) -> String {
    let kept: Vec<char> = header.chars().filter(|&c| c.is_alphanumeric() || c == '_' || c.is_whitespace()).collect();
    let runs = kept.chunk_by(|a, b| a.is_whitespace() && b.is_whitespace());
    runs.map(|run| if run[0].is_whitespace() { '_' } else { run[0] }).collect::<String>().to_lowercase()
}

impl Naming {
    /// The same for all the spellings of a header that go to one column.
    pub fn likeness(&self, header: &str) -> String {
        self.base(header).trim().to_lowercase()
    }

    pub fn new<'a>(
        style: NameStyle,
        lineage: Lineage,
        rename: BTreeMap<String, String>,
        path_columns: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut reserved: Vec<String> = reserved_names(lineage).map(str::to_owned).collect();
        for name in path_columns.map(str::to_lowercase) {
            ensure!(
                !reserved.contains(&name) && name.len() <= crate::base::names::LONGEST,
                "path_columns: a group cannot be named {name}"
            );
            reserved.push(name);
        }
        for (header, name) in &rename {
            ensure!(
                !name.trim().is_empty() && !reserved.contains(&name.to_lowercase()),
                "rename.{header}: a column cannot be named \"{name}\""
            );
        }
        Ok(Self { style, rename, reserved, refused: &[], refused_marks: &[] })
    }

    pub fn reserved(&self) -> &[String] {
        &self.reserved
    }

    fn renamed(&self, header: &str) -> Option<&String> {
        let header = header.trim_end_matches(LITERAL_KEY_MARK);
        let is_alike = |other: &str| snake(other) == snake(header) && symbols(other) == symbols(header);
        let as_named = || self.rename.get(&snake(header));
        self.rename
            .get(header)
            .or_else(|| self.rename.iter().find(|(other, _)| is_alike(other)).map(|(_, name)| name))
            .or_else(as_named)
    }

    /// The name before it is cut or made distinct. It is empty for a header of symbols only.
    pub fn base(&self, header: &str) -> String {
        match (self.renamed(header), self.style) {
            (Some(name), _) => name.clone(),
            (None, NameStyle::Snake) => snake(header),
            (None, NameStyle::Keep) => header.trim_end_matches(LITERAL_KEY_MARK).replace('\0', ""),
            (None, NameStyle::WordsOnly) => words_only(header),
        }
    }

    /// The name of a new column. One that the tap derives itself is safe in PostgreSQL, whatever the destination.
    pub fn loadable_name(&self, header: &str, base: &str) -> Option<String> {
        let is_derived = matches!(self.style, NameStyle::Snake) && self.renamed(header).is_none();
        match base {
            "" => None,
            _ if self.refused.contains(&base) || is_derived && SYSTEM_COLUMNS.contains(&base) => {
                Some(format!("{base}_"))
            }
            _ => Some(base.replace(self.refused_marks, "_")),
        }
    }

    /// What tells `Price ($)` from `Price (€)`, though both ask for `price`.
    pub fn distinction(&self, header: &str) -> String {
        if matches!(self.style, NameStyle::WordsOnly) || self.renamed(header).is_some() {
            String::new()
        } else {
            symbols(header)
        }
    }
}

fn symbols(header: &str) -> String {
    let chars: Vec<char> = header.trim().chars().map(|c| if matches!(c, '−' | '–') { '-' } else { c }).collect();
    let mut symbols = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let counts = match c {
            // A dash between words is punctuation. In `A-` and `Amount (-)` it is a minus.
            '-' => {
                let (before, after) = (at.checked_sub(1).map(|before| chars[before]), chars.get(at + 1).copied());
                let is_inside = |c: Option<char>| c.is_some_and(|c| is_word(c) || c.is_whitespace());
                !is_inside(before) || !is_inside(after)
            }
            _ => !is_word(c) && !c.is_whitespace() && !c.is_control() && !".,:;/\\()[]{}'\"?!*\u{feff}".contains(c),
        };
        if counts {
            symbols.push(c);
        }
    }
    symbols
}
