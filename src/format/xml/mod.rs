//! XML. The cutter reads the elements at one path into nodes, and [`records`] makes rows of those.

mod outline;
mod records;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use quick_xml::XmlVersion;
use quick_xml::events::BytesStart;
use quick_xml::name::QName;

use self::outline::Outline;
use self::records::{Node, Records};
use super::markup::{self, Markup, Token, XmlTokens};
use super::{Cutter, FormatName, ReadOptions, TextFile, TextFormat, describe_text};
use crate::base::error::some_of;
use crate::base::file_error::At;
use crate::base::finding::Finding;
use crate::input::Text;
use crate::shape::Cut;
use crate::value::cut::CutSize;

/// How much of a document shows which of its elements repeat.
const OUTLINE_BYTES: usize = 512 << 10;

pub(super) struct Xml;

impl TextFormat for Xml {
    fn names(&self) -> &'static [FormatName] {
        &[FormatName::Xml]
    }

    fn claims(&self, head: &[u8], file: &TextFile) -> bool {
        markup::kind_of(head).map_or(file.extension == "xml" && head.starts_with(b"<"), |kind| kind == Markup::Xml)
    }

    fn open(&self, mut text: Text, file: &TextFile) -> Result<Box<dyn Cutter>> {
        let options = file.options;
        text.fill(OUTLINE_BYTES)?;
        let head = &text.pending()[..text.pending().len().min(OUTLINE_BYTES)];
        let (root, outline) =
            Outline::of(head, options.limits.json_depth.min(256)).context("it is no XML: it has no element")?;
        if let Some(end) = file.last_text(&text)?.filter(|_| root.is_ascii()) {
            // With Unicode classes this would take longer to compile than a small file takes to read.
            let name = format!(r"([^\s<>/:]+:)?{}", regex::escape(&root));
            let end_tag = regex::bytes::Regex::new(&format!(r"(?-u)</{name}\s*>|<{name}(\s[^<>]*)?/>"))?;
            ensure!(end_tag.is_match(&end), "the XML is cut off: it does not end with </{root}>");
        }
        let mut tops: Vec<String> = outline.children.keys().cloned().collect();
        tops.sort();
        let path = match &options.xml_path {
            Some(given) => given_path(given, &root, &tops),
            None => outline.find_records(&root),
        };
        Ok(Box::new(XmlCutter {
            outline: Arc::new(outline.take(&path)),
            tokens: XmlTokens::new(text, options.limits),
            options: Arc::clone(options),
            size: file.request.size,
            path,
            tops,
            depth: 0,
            on_path: 0,
            deepest_on_path: 0,
            passed_over: None,
            last_stranger: String::new(),
            rows: 0,
        }))
    }
}

/// It may start with the root, and its names may have prefixes.
fn given_path(given: &str, root: &str, tops: &[String]) -> Vec<String> {
    let steps = given.split('/').filter(|step| !matches!(*step, "" | "."));
    let mut path: Vec<String> = steps.map(|step| step.rsplit(':').next().unwrap_or(step).to_owned()).collect();
    if path.first().is_some_and(|first| first == root && !tops.contains(first)) {
        path.remove(0);
    }
    path
}

/// Namespaces and the hints for a schema are no data.
fn is_data(attribute: QName) -> bool {
    !matches!(attribute.as_ref().split(':').next(), Some("xmlns" | "xsi"))
        && attribute.local_name().as_ref() != "nil"
        && attribute.as_ref() != "xml:space"
}

struct XmlCutter {
    tokens: XmlTokens,
    options: Arc<ReadOptions>,
    size: CutSize,
    outline: Arc<Outline>,
    /// Of the records, below the root.
    path: Vec<String>,
    /// The names of the root's children, for a message.
    tops: Vec<String>,
    /// How many elements are open, and how many of those are on the path.
    depth: usize,
    on_path: usize,
    deepest_on_path: usize,
    /// An element that repeats beside the records, and the last one that was off the path.
    passed_over: Option<String>,
    last_stranger: String,
    rows: u64,
}

impl Records {
    fn keep(&mut self, text: &str) -> std::ops::Range<usize> {
        self.text += text;
        self.text.len() - text.len()..self.text.len()
    }

    /// Returns the element's node.
    fn start(&mut self, tag: &BytesStart) -> Result<usize> {
        let (own, name) = (self.nodes.len(), self.keep(tag.local_name().as_ref()));
        self.nodes.push(Node { name, ..Node::default() });
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.context("the XML has a damaged attribute")?;
            if is_data(attribute.key) {
                let name = self.keep(attribute.key.local_name().as_ref());
                let text =
                    self.keep(&attribute.normalized_value(XmlVersion::Explicit1_0).context("in an XML attribute")?);
                self.nodes.push(Node { name, text, end: self.nodes.len() + 1, is_attribute: true });
            }
        }
        Ok(own)
    }
}

impl XmlCutter {
    /// Goes on to the next record, and starts it. Returns its node.
    fn find_record(&mut self, records: &mut Records) -> Result<Option<usize>> {
        loop {
            self.tokens.start_a_row();
            let tag = match self.tokens.next()? {
                None => return Ok(None),
                Some(Token::Start(tag)) => tag,
                Some(Token::End(depth)) => {
                    (self.depth, self.on_path) = (depth, self.on_path.min(depth));
                    continue;
                }
                Some(_) => continue,
            };
            let (name, is_beside_path) = (tag.local_name(), self.on_path == self.depth);
            if is_beside_path && (self.depth == 0 || self.path[self.depth - 1] == name.as_ref()) {
                self.deepest_on_path = self.deepest_on_path.max(self.depth + 1);
                if self.depth == self.path.len() {
                    return records.start(&tag).map(Some);
                }
                self.on_path += 1;
            } else if self.passed_over.is_none() && self.depth <= self.path.len() {
                let stranger = format!("{}:{}", self.depth, name.as_ref());
                self.passed_over = (stranger == self.last_stranger).then(|| name.as_ref().to_owned());
                self.last_stranger = stranger;
            }
            self.depth += 1;
        }
    }

    fn read_record(&mut self, first: usize, records: &mut Records) -> Result<()> {
        // Each open element, with where its text starts in `texts`.
        let (mut open, mut texts) = (vec![(first, 0)], String::new());
        while let Some(&(node, start)) = open.last() {
            match self.tokens.next()?.context("the XML is cut off")? {
                Token::Start(tag) => open.push((records.start(&tag)?, texts.len())),
                Token::Text(text) => texts += &text,
                Token::End(_) => {
                    // Text on lines of its own is only laid out.
                    let (text, is_leaf) =
                        (&texts[start..], records.nodes[node + 1..].last().is_none_or(|last| last.is_attribute));
                    let is_laid_out = !is_leaf || text.starts_with('\n');
                    records.nodes[node].text = records.keep(if is_laid_out { text.trim_ascii() } else { text });
                    records.nodes[node].end = records.nodes.len();
                    texts.truncate(start);
                    open.pop();
                }
                Token::Other => {}
            }
        }
        Ok(())
    }
}

impl Cutter for XmlCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        let mut records = Records {
            text: String::new(),
            nodes: Vec::new(),
            starts: Vec::new(),
            rows_before: self.rows,
            outline: Arc::clone(&self.outline),
            options: Arc::clone(&self.options),
        };
        while records.text.len() < self.size.bytes && (records.starts.len() as u64) < self.size.rows {
            let start = records.text.len();
            let Some(node) = self.find_record(&mut records).map_err(|error| self.placed(error))? else { break };
            self.read_record(node, &mut records).map_err(|error| self.placed(error))?;
            self.options.limits.check_row(records.text.len() - start).at(|| self.tokens.source().position())?;
            // An empty root is a table with no rows.
            if !self.path.is_empty() || records.nodes.len() > node + 1 || !records.nodes[node].text.is_empty() {
                records.starts.push(node);
            } else {
                records.text.truncate(start);
                records.nodes.truncate(node);
            }
        }
        self.rows += records.starts.len() as u64;
        if !records.starts.is_empty() {
            return Ok(Some(Cut::of_records(records.starts.len() as u64, records)));
        }
        // Their parent may be there and hold none.
        let has_empty_parent = self.deepest_on_path == self.path.len() && (self.path.len() > 1 || self.tops.is_empty());
        let given = self.options.xml_path.as_deref().unwrap_or_default();
        ensure!(
            self.deepest_on_path > self.path.len() || has_empty_parent && self.passed_over.is_none(),
            "xml_path \"{given}\" matches nothing in the XML; the elements below its root are {}",
            some_of(&self.tops, 10)
        );
        Ok(None)
    }

    fn describe(&self) -> Vec<Finding> {
        let place = if self.path.is_empty() { "its root".to_owned() } else { self.path.join("/") };
        let mut findings = describe_text(format!("XML with records at {place}"), &self.tokens.source().text);
        if let Some(name) = self.passed_over.as_ref().filter(|_| self.options.xml_path.is_none()) {
            findings.push(Finding::warning(
                format!("the element {name} repeats too, and is not read (xml_path chooses)"),
                None,
            ));
        }
        findings
    }
}

impl XmlCutter {
    fn placed(&self, error: anyhow::Error) -> anyhow::Error {
        let error = crate::base::file_error::FileError::from(error);
        if error.position.line.is_some() { error } else { error.at(self.tokens.source().position()) }.into()
    }
}
