//! Which paths an entry takes.

use std::borrow::Cow;

use anyhow::{Context, Result};
use fancy_regex::Regex;
use globset::{GlobBuilder, GlobMatcher};

use super::litter::{is_hidden, is_log_folder};
use super::variants;
use crate::base::paths::last_segment;
use crate::input::{archive, split_name};

const TABLE_GROUP: &str = "table";
const GLOB_MARKS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// The selecting keys, as written.
#[derive(Default)]
pub struct SelectorOptions {
    pub search_prefix: Option<String>,
    pub pattern: Option<String>,
    pub glob: Option<String>,
    pub starts_with: Option<String>,
    pub contains: Option<String>,
    pub ends_with: Option<String>,
    pub extensions: Option<Vec<String>>,
    pub exclude: Option<String>,
    pub takes_variants: bool,
    /// `search_prefix` is a glob on the names in one folder.
    pub flat_listing: bool,
}

pub struct Selector {
    pub prefix: String,
    pattern: Option<Regex>,
    glob: Option<GlobMatcher>,
    /// The glob's leading folders, one each, and whether the file must lie right below them.
    glob_folders: (Vec<GlobMatcher>, bool),
    /// The literal start of an anchored pattern.
    anchor: String,
    /// Texts that every path which it takes holds.
    pub literals: Vec<String>,
    /// The one folder below the source in which its glob can match.
    pub top_folder: Option<String>,
    starts_with: String,
    contains: String,
    ends_with: String,
    extensions: Vec<String>,
    exclude: Option<Regex>,
    takes_variants: bool,
}

pub fn glob(text: &str) -> Result<GlobMatcher> {
    Ok(GlobBuilder::new(text.trim_start_matches('/')).literal_separator(true).build()?.compile_matcher())
}

/// A pattern that begins with `/` or `^/` sees the path with a `/` in front.
pub(super) fn subject<'a>(pattern: &Regex, path: &'a str) -> Cow<'a, str> {
    if pattern.as_str().trim_start_matches('^').starts_with('/') { format!("/{path}").into() } else { path.into() }
}

fn matches(pattern: &Regex, path: &str) -> Result<bool> {
    pattern
        .is_match(&*subject(pattern, path))
        .with_context(|| format!("the pattern {pattern} is too complex for the path {path}"))
}

fn literal_start(pattern: &str) -> String {
    let Some(rest) = pattern.strip_prefix('^').filter(|_| !pattern.contains('|')) else { return String::new() };
    let literal = &rest[..rest.find(|c: char| !c.is_alphanumeric() && !"/_-= ".contains(c)).unwrap_or(rest.len())];
    // A quantifier may follow, and make the last character optional.
    let certain = literal
        .char_indices()
        .last()
        .filter(|_| rest[literal.len()..].starts_with(['?', '*', '{']))
        .map_or(literal, |(last, _)| &literal[..last]);
    certain.trim_start_matches('/').to_owned()
}

/// Only up to the first class or choice, inside which nothing is certain.
fn glob_literals(text: &str) -> Vec<String> {
    let plain = text.split(['[', '{', '\\']).next().unwrap_or_default();
    // A `**` may swallow the slashes beside it.
    plain.split(['*', '?', '/']).map(str::to_owned).collect()
}

fn glob_folders(text: &str) -> (Vec<GlobMatcher>, bool) {
    let segments: Vec<&str> = text.trim_start_matches('/').split('/').collect();
    let folders: Vec<_> = segments[..segments.len() - 1]
        .iter()
        .map_while(|segment| glob(segment).ok().filter(|_| !segment.contains("**")))
        .collect();
    let is_whole = folders.len() == segments.len() - 1 && !text.contains("**");
    (folders, is_whole)
}

impl Selector {
    pub fn new(options: &SelectorOptions) -> Result<Self> {
        let flat_listing = options.flat_listing;
        let lower = |text: &Option<String>| text.as_deref().unwrap_or_default().to_lowercase();
        let prefix = options.search_prefix.as_deref().unwrap_or_default().trim_start_matches('/');
        let flat_glob = flat_listing.then_some(if prefix.is_empty() { "*" } else { prefix });
        let glob_text = options.glob.as_deref().or(flat_glob);
        // A variant's path need not hold anything that the selectors spell out.
        let (sure_pattern, sure_glob) =
            if options.takes_variants { (None, None) } else { (options.pattern.as_deref(), glob_text) };
        let anchor = sure_pattern.map(literal_start).unwrap_or_default();
        let mut literals = sure_glob.map(glob_literals).unwrap_or_default();
        let top_folder = sure_glob.and_then(|text| text.trim_start_matches('/').split_once('/')).map(|(top, _)| top);
        literals.push(anchor.clone());
        literals.retain(|literal| !literal.is_empty());
        Ok(Self {
            anchor,
            literals,
            top_folder: top_folder.filter(|top| !top.contains(GLOB_MARKS)).map(str::to_owned),
            prefix: if flat_listing { "" } else { prefix }.to_owned(),
            pattern: options.pattern.as_deref().map(Regex::new).transpose().context("pattern")?,
            glob: glob_text.map(glob).transpose().context("glob")?,
            glob_folders: sure_glob.map(glob_folders).unwrap_or_default(),
            starts_with: lower(&options.starts_with),
            contains: lower(&options.contains),
            ends_with: lower(&options.ends_with),
            extensions: options
                .extensions
                .iter()
                .flatten()
                .map(|end| end.trim_start_matches(['*', '.']).to_lowercase())
                .collect(),
            exclude: options.exclude.as_deref().map(Regex::new).transpose().context("exclude")?,
            takes_variants: options.takes_variants,
        })
    }

    fn group_names(&self) -> impl Iterator<Item = &str> {
        self.pattern.iter().flat_map(|pattern| pattern.capture_names().flatten())
    }

    pub fn captures_table(&self) -> bool {
        self.group_names().any(|name| name == TABLE_GROUP)
    }

    pub fn captures_only_table(&self) -> bool {
        self.group_names().eq([TABLE_GROUP])
    }

    pub fn captured_table(&self, path: &str) -> Option<String> {
        let (pattern, path) = (self.pattern.as_ref()?, self.fitting_path(path).ok()??);
        Some(pattern.captures(&*subject(pattern, &path)).ok()??.name(TABLE_GROUP)?.as_str().to_owned())
    }

    /// The prefix for a store, which knows nothing of what is inside an archive.
    pub fn listing_prefix(&self) -> &str {
        let mut folders = self.prefix.match_indices('/').map(|(slash, _)| &self.prefix[..slash]);
        folders.find(|folder| archive::is_archive(folder)).unwrap_or(&self.prefix)
    }

    /// Whether anything in a folder, given with its final `/`, could match.
    pub fn enters(&self, folder: &str) -> bool {
        let (folders, is_whole) = &self.glob_folders;
        let segments = || folder.trim_end_matches('/').split('/');
        let excludes_all = |exclude: &Regex| {
            !exclude.as_str().contains(['$', '?'])
                && !exclude.as_str().contains("\\b")
                && matches(exclude, folder).unwrap_or(false)
        };
        if self.exclude.as_ref().is_some_and(excludes_all) {
            return false;
        }
        // Nothing in it may match, but it shows that the files beside it are no plain files.
        if let Some(name) = segments().next_back().filter(|name| is_log_folder(name)) {
            let parent = &folder[..folder.trim_end_matches('/').len() - name.len()];
            return parent.is_empty() || self.enters(parent);
        }
        !segments().any(is_hidden)
            && (folder.starts_with(&self.anchor) || self.anchor.starts_with(folder))
            && segments().zip(folders).all(|(segment, wanted)| wanted.is_match(segment))
            && (!is_whole || segments().count() <= folders.len())
    }

    pub fn is_excluded(&self, path: &str) -> Result<bool> {
        self.exclude.as_ref().map_or(Ok(false), |exclude| matches(exclude, path))
    }

    pub fn opens_archive(&self, path: &str) -> Result<bool> {
        Ok(path.starts_with(self.listing_prefix()) && !self.is_excluded(path)?)
    }

    /// Whether the selectors ask for this archive as such, as `*.zip` does.
    pub fn names_archive(&self, path: &str) -> Result<bool> {
        Ok(self.takes(path)? && !self.takes(&format!("{path}/member"))? && !self.captures_table())
    }

    pub fn takes(&self, path: &str) -> Result<bool> {
        Ok(path.starts_with(&self.prefix) && self.fitting_path(path)?.is_some() && !self.is_excluded(path)?)
    }

    /// The path itself, or else the one of which it is a variant.
    fn fitting_path<'a>(&self, path: &'a str) -> Result<Option<Cow<'a, str>>> {
        if self.fits(path)? {
            return Ok(Some(path.into()));
        }
        if self.takes_variants {
            for original in variants::originals(path) {
                if self.fits(&original)? {
                    return Ok(Some(original.into()));
                }
            }
        }
        Ok(None)
    }

    fn fits(&self, path: &str) -> Result<bool> {
        Ok(self.takes_name(last_segment(path))
            && self.glob.as_ref().is_none_or(|glob| glob.is_match(path))
            && self.pattern.as_ref().map_or(Ok(true), |pattern| matches(pattern, path))?)
    }

    fn takes_name(&self, name: &str) -> bool {
        if self.starts_with.len() + self.contains.len() + self.ends_with.len() + self.extensions.len() == 0 {
            return true;
        }
        let name = name.to_lowercase();
        let (stem, extension) = split_name(&name);
        let has_extension =
            |wanted: &String| wanted == extension || name.strip_suffix(wanted).is_some_and(|rest| rest.ends_with('.'));
        name.starts_with(&self.starts_with)
            && name.contains(&self.contains)
            && (stem.ends_with(&self.ends_with) || self.ends_with.contains('.') && name.ends_with(&self.ends_with))
            && (self.extensions.is_empty() || self.extensions.iter().any(has_extension))
    }

    /// The regular expressions that the selectors come to, for a person to read.
    pub fn describe(&self) -> String {
        let escape = regex::escape;
        let mut parts = Vec::new();
        if !self.prefix.is_empty() {
            parts.push(format!("^{}", escape(&self.prefix)));
        }
        parts.extend(self.pattern.as_ref().map(ToString::to_string));
        parts.extend(self.glob.as_ref().map(|glob| glob.glob().regex().trim_start_matches("(?-u)").to_owned()));
        if !self.takes_name("\0") {
            let middle =
                if self.contains.is_empty() { String::new() } else { format!("(?=[^/]*{})", escape(&self.contains)) };
            let ends = if self.extensions.is_empty() {
                "\\w+".to_owned()
            } else {
                self.extensions.iter().map(|end| escape(end)).collect::<Vec<_>>().join("|")
            };
            parts.push(format!(
                "(?i)(^|/){middle}{}[^/]*{}\\.({ends})(\\.(gz|zst|bz2|xz|gpg|pgp|asc))*$",
                escape(&self.starts_with),
                escape(&self.ends_with)
            ));
        }
        let mut taken = if parts.is_empty() { ".*".to_owned() } else { parts.join("  and  ") };
        if self.takes_variants {
            taken += "  and its variants";
        }
        self.exclude.as_ref().map_or(taken.clone(), |exclude| format!("{taken}  but not  {exclude}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_that_cannot_match_are_not_entered() {
        let glob = |text: &str| SelectorOptions { glob: Some(text.to_owned()), ..Default::default() };
        let pattern = SelectorOptions { pattern: Some("^/exports?/".to_owned()), ..Default::default() };
        let exclude = SelectorOptions { exclude: Some("^archive/".to_owned()), ..Default::default() };
        for (options, entered, left_out) in [
            (glob("2025-*/*.csv"), "2025-01/", "2025-01/old/"),
            (glob("in/**/a.csv"), "in/x/y/", "out/"),
            (pattern, "export/", "imports/"),
            (exclude, "new/archive/", "archive/"),
        ] {
            let selector = Selector::new(&options).unwrap();
            assert!(selector.enters(entered) && !selector.enters(left_out), "{entered} {left_out}");
        }
    }
}
