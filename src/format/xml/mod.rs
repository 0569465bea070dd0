//! XML. An [`outline`] of a file's start leads to the [`choice`] of its records. The [`cutter`] finds where each one
//! lies, and on a worker [`records`] reads it into a [`tree`] and makes [`fields`] of that.

mod ancestors;
mod choice;
mod cutter;
mod fields;
mod names;
mod outline;
mod records;
mod scan;
mod sgml;
mod template;
mod tree;

use anyhow::{Context, Result, bail, ensure};

use self::choice::{Choice, choose};
use self::cutter::{IfNone, Target, XmlCutter};
use self::outline::Document;
use super::markup::{self, Markup};
use super::{Cutter, FormatName, ReadOptions, TextFile, TextFormat, describe_text};
use crate::base::error::some_of;
use crate::base::rules::Rule;
use crate::input::Text;

/// How much of a document shows which of its elements repeat.
const OUTLINE_BYTES: usize = 512 << 10;

pub(super) struct Xml;

impl TextFormat for Xml {
    fn names(&self) -> &'static [FormatName] {
        &[FormatName::Xml]
    }

    fn claims(&self, head: &[u8], file: &TextFile) -> bool {
        markup::kind_of(head).map_or(file.extension == "xml" && head.starts_with(b"<"), |kind| kind == Markup::Xml)
            || sgml::matches(head, file.options)
    }

    fn open(&self, mut text: Text, file: &TextFile) -> Result<Box<dyn Cutter>> {
        let mut findings = Vec::new();
        if sgml::matches(text.pending().trim_ascii_start(), file.options) {
            let xml = sgml::as_xml(&mut text, file)?;
            findings = describe_text("SGML".to_owned(), &text);
            text = Text::new(Box::new(std::io::Cursor::new(xml)), 0, None);
        }
        text.fill(OUTLINE_BYTES + 1)?;
        let document = outline(text.head(OUTLINE_BYTES).0, file.options).context("it is no XML: it has no element")?;
        if let Some(end) = file.last_text(&text)?.filter(|_| document.root.is_ascii()) {
            ensure!(ends_root(&end, &document.root)?, "the XML is cut off: it does not end with </{}>", document.root);
        }
        let target = target(&document, file)?;
        Ok(Box::new(XmlCutter::new(text, file, document.outline.take(&target.path), target, findings)))
    }
}

fn outline(head: &[u8], options: &ReadOptions) -> Option<Document> {
    Document::of(head, options.limits.json_depth.min(256))
}

fn ends_root(end: &[u8], root: &str) -> Result<bool> {
    // With Unicode classes this would take longer to compile than a small file takes to read.
    let name = format!(r"([^\s<>/:]+:)?{}", regex::escape(root));
    let is_usual = end.trim_ascii_end().ends_with(format!("</{root}>").as_bytes());
    Ok(is_usual || regex::bytes::Regex::new(&format!(r"(?-u)</{name}\s*>|<{name}(\s[^<>]*)?/>"))?.is_match(end))
}

fn target(document: &Document, file: &TextFile) -> Result<Target> {
    let options = file.options;
    if let Some(given) = &options.xml_path {
        return Ok(given_target(given, document));
    }
    if !options.follows(Rule::XmlRecords) {
        return Ok(Target { path: choice::shallowest_list(document), if_none: IfNone::IsEmpty });
    }
    let look = |head: &[u8], _| outline(head, options);
    let kept = options
        .record_paths
        .as_ref()
        .and_then(|paths| paths.xml.settle(file, OUTLINE_BYTES, look, choice::choose_for_table, document));
    match kept.and_then(<[String]>::split_first) {
        Some((root, path)) => kept_target(root, path, document),
        None => Ok(match choose(document) {
            Choice::List(path) | Choice::Document(path) => Target { path, if_none: IfNone::IsEmpty },
            Choice::Nothing => Target { path: vec![String::new()], if_none: IfNone::IsInDoubt },
        }),
    }
}

/// It may start with the root, and its names may have prefixes.
fn given_target(given: &str, document: &Document) -> Target {
    let steps = given.split('/').filter(|step| !matches!(*step, "" | "."));
    let mut path: Vec<String> = steps.map(|step| step.rsplit(':').next().unwrap_or(step).to_owned()).collect();
    let tops = &document.outline.children;
    if path.first().is_some_and(|first| *first == document.root && !tops.contains_key(first)) {
        path.remove(0);
    }
    // Their parent may be there and hold none.
    let has_empty_parent = path.split_last().is_none_or(|(_, above)| {
        let parent = document.outline.find(above).filter(|_| !above.is_empty() || tops.is_empty());
        parent.is_some_and(|parent| {
            parent.children.iter().all(|(name, child)| !child.repeats || names::is_beside_data(name))
        })
    });
    let tops = some_of(tops.keys(), 10);
    let error = format!("xml_path \"{given}\" matches nothing in the XML; the elements below its root are {tops}");
    Target { path, if_none: if has_empty_parent { IfNone::IsEmpty } else { IfNone::Fails(error) } }
}

/// For a file of a table whose records lie at `path` below `root`.
fn kept_target(root: &str, path: &[String], document: &Document) -> Result<Target> {
    let at = |path: &[String], if_none| Ok(Target { path: path.to_vec(), if_none });
    if !path.is_empty() && document.outline.find(path).is_some() {
        return at(path, IfNone::IsEmpty);
    }
    let (own, has_same_root) = (choose(document), document.root == root);
    let own_path = own.path();
    let name_of = |path: &[String], root: &str| path.last().map_or(root, String::as_str).to_owned();
    let error = format!(
        "the table's records are at {root}/{}, but this file has {}/{}; set xml_path, or leave it out with exclude",
        path.join("/"),
        document.root,
        own_path.join("/")
    );
    let has_other_list = matches!(own, Choice::List(_)) && names::is_container(root);
    // Where the records have no list of their own, other elements stand beside them on any day.
    let lies_beside_records = matches!(own, Choice::Document(_))
        && matches!(path, [.., parent, _] if !names::is_plural(parent) && own_path.contains(parent));
    let is_no_data = path.starts_with(own_path) || own_path.iter().any(|name| names::is_beside_data(name));
    match own {
        _ if path.is_empty() && has_same_root && !has_other_list => at(path, IfNone::IsEmpty),
        Choice::Nothing if path.is_empty() => at(&[String::new()], IfNone::IsInDoubt),
        Choice::Nothing => at(path, IfNone::IsEmpty),
        // The same records in another wrapping, or one more kind of document.
        _ if name_of(own_path, &document.root) == name_of(path, root) => at(own_path, IfNone::IsEmpty),
        _ if path.is_empty() && own_path.is_empty() => at(path, IfNone::IsEmpty),
        _ if path.is_empty() => bail!(error),
        _ if has_same_root && (is_no_data || lies_beside_records) => at(path, IfNone::IsEmpty),
        _ => at(path, IfNone::Fails(error)),
    }
}
