//! Walks a document's tags down to its records, and passes over each of those to its end.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use super::ancestors::{Ancestor, Inherited, StartTag};
use super::outline::Outline;
use super::records::Records;
use super::scan::{Markup, element_end, markup_at, name_of, without_prefix};
use super::tree::Tree;
use crate::base::error::{excerpt, some_of};
use crate::base::file_error::{At, FileError};
use crate::base::finding::Finding;
use crate::base::rules::Rule;
use crate::format::{Cutter, ReadOptions, TextFile, describe_text};
use crate::input::Text;
use crate::shape::Cut;
use crate::value::cut::CutSize;

const MOST_NAMES_TOLD: usize = 10;
/// An element with no values is no longer than this.
const LONGEST_EMPTY_ROOT: usize = 4096;

/// Where the records are.
pub struct Target {
    /// Below the root.
    pub path: Vec<String>,
    pub if_none: IfNone,
}

/// What it means if there are none.
pub enum IfNone {
    IsEmpty,
    /// No file of the table has shown where they would be.
    IsInDoubt,
    Fails(String),
}

enum Walked {
    /// The walk goes on at this offset.
    To(usize),
    Record(Range<usize>),
    NeedsMore,
    End,
}

pub struct XmlCutter {
    text: Text,
    options: Arc<ReadOptions>,
    size: CutSize,
    stored_bytes: u64,
    outline: Arc<Outline>,
    target: Target,
    /// The names of the open elements. The first of them are the `ancestors`, and any others are left out.
    open: Vec<Vec<u8>>,
    ancestors: Vec<Ancestor>,
    left_out: IndexSet<String>,
    /// Those of a text that was turned into XML.
    first_findings: Vec<Finding>,
    /// Where the pending text starts in the file.
    offset: u64,
    inherited_bytes: u64,
    rows: u64,
}

impl XmlCutter {
    pub fn new(text: Text, file: &TextFile, outline: Outline, target: Target, first_findings: Vec<Finding>) -> Self {
        Self {
            text,
            options: Arc::clone(file.options),
            size: file.request.size,
            stored_bytes: file.stored_bytes,
            outline: Arc::new(outline),
            target,
            open: Vec::new(),
            ancestors: Vec::new(),
            left_out: IndexSet::new(),
            first_findings,
            offset: 0,
            inherited_bytes: 0,
            rows: 0,
        }
    }

    /// Takes some text, one tag or one record. It changes nothing if it needs more text.
    fn step(&mut self, from: usize) -> Result<Walked> {
        let bytes = self.text.pending();
        let start = memchr::memchr(b'<', &bytes[from..]).map_or(bytes.len(), |length| from + length);
        if !bytes[from..start].trim_ascii().is_empty() {
            self.note_left_out();
            return Ok(Walked::To(start));
        }
        if start == bytes.len() {
            let is_over = self.text.is_exhausted() && self.open.is_empty();
            return Ok(match () {
                _ if start > from => Walked::To(start),
                _ if is_over => Walked::End,
                _ => Walked::NeedsMore,
            });
        }
        let Some((markup, end)) = markup_at(bytes, start) else { return Ok(Walked::NeedsMore) };
        match markup {
            Markup::Start | Markup::Empty => return self.start(start..end, markup == Markup::Empty),
            Markup::End => {
                let name = name_of(&bytes[start..end]);
                if self.open.last().is_none_or(|open| open != name) {
                    let message =
                        format!("the XML is cut off or damaged: {} ends no element", excerpt(&bytes[start..end]));
                    bail!(FileError::data(self.text.position(start), message));
                }
                self.close();
            }
            Markup::CData => self.note_left_out(),
            Markup::Other => {}
        }
        Ok(Walked::To(end))
    }

    fn start(&mut self, tag: Range<usize>, is_empty: bool) -> Result<Walked> {
        let (bytes, depth, path, limits) =
            (self.text.pending(), self.open.len(), &self.target.path, self.options.limits);
        let (name, is_beside_path) = (name_of(&bytes[tag.clone()]), self.ancestors.len() == depth);
        let is_on_path = is_beside_path && (depth == 0 || path[depth - 1].as_bytes() == without_prefix(name));
        let place = self.offset + tag.start as u64;
        let is_taken =
            is_beside_path && self.ancestors.last().is_some_and(|parent| parent.taken.last() == Some(&place));
        if is_on_path && depth == path.len() || is_taken {
            let end = if is_empty { Some(tag.end) } else { element_end(bytes, tag.end, name, limits.json_depth) };
            let Some(end) = end else { return Ok(Walked::NeedsMore) };
            limits.check_row(end - tag.start).at(|| self.text.position(tag.start))?;
            let Some(parent) = self.ancestors.last_mut() else { return Ok(self.root_as_record(tag.start..end)) };
            if is_taken {
                parent.taken.pop();
                return Ok(Walked::To(end));
            }
            parent.has_records = true;
            return Ok(Walked::Record(tag.start..end));
        }
        ensure!(depth < limits.json_depth, limits.json_too_deep().at(self.text.position(tag.start)));
        if is_on_path && self.options.follows(Rule::XmlAncestors) {
            let found = StartTag { bytes, span: tag.clone(), offset: self.offset, is_last: self.text.is_exhausted() };
            let opened = Ancestor::open(found, self.ancestors.last(), &path[depth], &self.options);
            let Some(ancestor) = opened.at(|| self.text.position(tag.start))? else { return Ok(Walked::NeedsMore) };
            self.ancestors.push(ancestor);
        } else if is_on_path {
            self.ancestors.push(Ancestor::default());
        }
        let has_attributes = bytes[tag.clone()].contains(&b'=');
        self.open.push(name.to_vec());
        if !is_on_path && has_attributes {
            self.note_left_out();
        }
        if is_empty {
            self.close();
        }
        Ok(Walked::To(tag.end))
    }

    /// An empty root is a table with no rows.
    fn root_as_record(&self, span: Range<usize>) -> Walked {
        let (xml, mut tree) = (&self.text.pending()[span.clone()], Tree::default());
        let is_empty = xml.len() < LONGEST_EMPTY_ROOT && tree.read(xml, 0, &self.options).is_ok() && tree.is_empty(0);
        if is_empty { Walked::To(span.end) } else { Walked::Record(span) }
    }

    fn close(&mut self) {
        let (Some(name), depth) = (self.open.pop(), self.open.len()) else { return };
        let is_on_path = self.ancestors.len() > depth;
        let Some(ended) = self.ancestors.pop_if(|_| is_on_path) else { return };
        match self.ancestors.last_mut() {
            Some(parent) if ended.has_records => parent.has_records = true,
            Some(_) if ended.has_values => {
                self.leave_out(format!("{} with no records", String::from_utf8_lossy(&name)))
            }
            _ => {}
        }
    }

    /// For a value in the element that is open.
    fn note_left_out(&mut self) {
        if let Some(name) = self.open.get(self.ancestors.len()) {
            self.leave_out(String::from_utf8_lossy(name).into_owned());
        }
    }

    fn leave_out(&mut self, name: String) {
        if self.left_out.len() <= MOST_NAMES_TOLD {
            self.left_out.insert(name);
        }
    }

    fn take(&mut self, count: usize) -> bytes::Bytes {
        self.offset += count as u64;
        self.text.take(count)
    }

    fn read_more(&mut self) -> Result<()> {
        let (pending, limits) = (self.text.pending(), self.options.limits);
        let position = self.text.position(pending.len() - pending.trim_ascii_start().len());
        ensure!(!self.text.is_exhausted(), FileError::data(position, "the XML is cut off: it ends inside an element"));
        // The search for an ancestor's children may need more than a low limit allows.
        limits.check_row(pending.len().saturating_sub(1 << 20)).at(|| position)?;
        self.text.fill((pending.len() * 2).min(limits.row_bytes + (2 << 20)).max(self.size.bytes))
    }
}

impl Cutter for XmlCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        let (mut spans, mut inherited, mut at, mut added) = (Vec::new(), Vec::<Arc<Inherited>>::new(), 0, 0);
        while spans.is_empty() || at + added < self.size.bytes && (spans.len() as u64) < self.size.rows {
            match self.step(at)? {
                Walked::To(next) => at = next,
                Walked::Record(span) => {
                    match self.ancestors.last().map(|parent| &parent.inherited) {
                        Some(own) if inherited.last().is_some_and(|last| Arc::ptr_eq(last, own)) => {}
                        own => inherited.push(own.cloned().unwrap_or_default()),
                    }
                    added += inherited[inherited.len() - 1].bytes;
                    spans.push((span.start as u32..span.end as u32, inherited.len() as u32 - 1));
                    at = span.end;
                }
                Walked::NeedsMore | Walked::End if !spans.is_empty() => break,
                Walked::NeedsMore => {
                    self.take(std::mem::take(&mut at));
                    self.read_more()?;
                }
                Walked::End => match &self.target.if_none {
                    IfNone::Fails(error) if self.rows == 0 => bail!("{error}"),
                    _ => return Ok(None),
                },
            }
        }
        self.inherited_bytes += added as u64;
        self.options.limits.check_inflation(self.stored_bytes.max(self.offset), self.inherited_bytes)?;
        let (rows, first_line) = (spans.len() as u64, self.text.line);
        let records = Records {
            bytes: self.take(at),
            spans,
            inherited,
            first_line,
            rows_before: self.rows,
            depth: self.target.path.len(),
            outline: Arc::clone(&self.outline),
            options: Arc::clone(&self.options),
        };
        self.rows += rows;
        Ok(Some(Cut::of_records(rows, records)))
    }

    fn describe(&self) -> Vec<Finding> {
        let format = match &self.target.path[..] {
            [] => "XML with records at its root".to_owned(),
            [none] if none.is_empty() => "XML with no records".to_owned(),
            path => format!("XML with records at {}", path.join("/")),
        };
        let mut findings = [describe_text(format, &self.text), self.first_findings.clone()].concat();
        if matches!(self.target.if_none, IfNone::IsInDoubt) {
            let text = "it is taken for an export with no records; if it is one record, set xml_path to \".\"";
            findings.push(Finding::warning(text, None));
        } else if !self.left_out.is_empty() {
            let names = some_of(self.left_out.iter().take(MOST_NAMES_TOLD), MOST_NAMES_TOLD);
            findings.push(match self.options.xml_path {
                Some(_) => Finding::note(format!("XML without {names}")),
                None => Finding::warning(
                    format!(
                        "elements outside the records are left out: {names}; set xml_path to confirm or change that"
                    ),
                    None,
                ),
            });
        }
        findings
    }
}
