//! Cuts the records out of JSON documents of any size.
//!
//! It walks token by token down to the values that `json_path` selects. A selected array's elements
//! are the records; any other selected value is one. Records are passed over by vectors, and only
//! checked by the workers.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::Source;
use super::left_out::LeftOut;
use super::lenient::skip_blanks;
use super::members::value_end;
use super::path::{Child, JsonPath, Reached};
use super::records::Records;
use super::syntax::{self, SyntaxError, skip_space};
use crate::base::error::{excerpt, some_of};
use crate::base::file_error::{At, FileError};
use crate::base::finding::Finding;
use crate::format::{ReadOptions, ReadRequest, describe_text};
use crate::input::Text;
use crate::value::cut::Tail;

struct Frame {
    closer: u8,
    reached: Reached,
    holds_records: bool,
    children: u64,
}

/// Where the records are.
pub enum Target {
    /// Each is a document, or an item of one that is an array. The text names a list that may be meant in their place.
    Documents(Option<String>),
    Given(Arc<JsonPath>),
    /// In an envelope, which may be known to be empty.
    Found(Arc<JsonPath>, bool),
}

pub struct StreamCutter {
    text: Text,
    options: Arc<ReadOptions>,
    request: ReadRequest,
    target: Target,
    path: Arc<JsonPath>,
    left_out: LeftOut,
    open: Vec<Frame>,
    found: bool,
    has_content: bool,
    /// The first keys at the top, for the message when the path is not found.
    top_keys: Vec<String>,
}

enum Walked {
    /// The walk goes on at this offset, after any record.
    To(usize, Option<Range<usize>>),
    NeedsMore,
    End,
}

impl StreamCutter {
    pub fn new(text: Text, target: Target, options: &Arc<ReadOptions>, request: &ReadRequest) -> Self {
        let (options, request) = (Arc::clone(options), request.clone());
        let (path, found) = match &target {
            Target::Documents(_) => (Arc::default(), true),
            Target::Given(path) => (Arc::clone(path), false),
            Target::Found(path, is_empty) => (Arc::clone(path), *is_empty),
        };
        Self {
            text,
            options,
            request,
            target,
            path,
            left_out: LeftOut::default(),
            open: Vec::new(),
            found,
            has_content: false,
            top_keys: Vec::new(),
        }
    }

    fn invalid(&self, at: usize) -> anyhow::Error {
        let message = format!("not valid JSON at {}", excerpt(&self.text.pending()[at..]));
        FileError::data(self.text.position(at), message).into()
    }

    /// Takes one bracket, or one value with the comma and key before it. Changes nothing if it needs more text.
    fn step(&mut self, from: usize) -> Result<Walked> {
        let (bytes, is_last) = (self.text.pending(), self.text.is_exhausted());
        let path = &*self.path;
        let Some(mut at) = skip_blanks(bytes, from, is_last) else { return Ok(Walked::NeedsMore) };
        if at == bytes.len() {
            return Ok(if at > from {
                Walked::To(at, None)
            } else if is_last && self.open.is_empty() {
                Walked::End
            } else {
                Walked::NeedsMore
            });
        }
        let after = |end: usize| skip_blanks(bytes, end, is_last).unwrap_or(bytes.len());
        let (mut reached, mut in_records, mut key) = (JsonPath::START, false, Vec::new());
        if let Some(frame) = self.open.last() {
            if frame.children > 0 && bytes[at] != frame.closer {
                at = after(syntax::expect(bytes, at, b',').map_err(|_| self.invalid(at))?);
            }
            if bytes.get(at) == Some(&frame.closer) {
                self.found |= frame.children == 0 && path.takes_all(frame.reached);
                self.open.pop();
                return Ok(Walked::To(at + 1, None));
            }
            let mut child = Child::Index(frame.children);
            if frame.closer == b'}' && at < bytes.len() {
                let Some(colon) = value_end(bytes, at).map(after).filter(|&colon| colon < bytes.len()) else {
                    return Ok(Walked::NeedsMore);
                };
                let end = syntax::string(bytes, at).map_err(|_| self.invalid(at))?.end;
                syntax::unescape(&bytes[at + 1..end - 1], &mut key);
                child = Child::Key(&key);
                at = after(syntax::expect(bytes, colon, b':').map_err(|_| self.invalid(colon))?);
            }
            in_records = frame.holds_records;
            let mut value = &bytes[..0];
            if !in_records && at < bytes.len() && path.filters(frame.reached) {
                let Some(end) = value_end(bytes, at) else { return Ok(Walked::NeedsMore) };
                value = &bytes[at..end];
            }
            reached = if in_records { 0 } else { path.follow(frame.reached, child, value, self.open.len() == 1) };
        }
        let Some(&first) = bytes.get(at) else { return Ok(Walked::NeedsMore) };
        let is_beside_list = reached == 0 && !in_records && self.open.last().is_some_and(|frame| frame.reached != 0);
        if is_beside_list && matches!(self.target, Target::Found(..)) {
            // Its start tells enough of a long value.
            let seen = &bytes[..bytes.len().min(at + 4096)];
            let Some(end) = value_end(seen, at).or((is_last || seen.len() == at + 4096).then_some(seen.len())) else {
                return Ok(Walked::NeedsMore);
            };
            let key = String::from_utf8_lossy(&key);
            self.left_out.add(&key, &bytes[at..end], &path.text).at(|| self.text.position(at))?;
        }
        let is_record = in_records || path.is_target(reached) && first != b'[';
        let mut frame = None;
        let step = if is_record || !matches!(first, b'{' | b'[') {
            let is_bare = !matches!(first, b'{' | b'[' | b'"');
            let Some(end) = value_end(bytes, at).or((is_last && is_bare).then_some(bytes.len())) else {
                return Ok(Walked::NeedsMore);
            };
            self.options.limits.check_row(end - at).at(|| self.text.position(at))?;
            if (is_bare || !is_record) && !syntax::scalar(bytes, at).is_ok_and(|value| value.end == end) {
                return Err(self.invalid(at));
            }
            let is_kept = is_record && (in_records || first != b'n');
            Walked::To(end, is_kept.then_some(at..end))
        } else {
            let limits = self.options.limits;
            ensure!(self.open.len() < limits.json_depth, limits.json_too_deep().at(self.text.position(at)));
            frame = Some(Frame { closer: first + 2, reached, holds_records: path.is_target(reached), children: 0 });
            Walked::To(at + 1, None)
        };
        self.found |= path.is_target(reached) || path.filters(reached);
        self.has_content = true;
        if self.open.len() == 1 && self.top_keys.len() < 20 && !key.is_empty() {
            self.top_keys.push(excerpt(&key));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
        }
        self.open.extend(frame);
        Ok(step)
    }

    fn read_more(&mut self) -> Result<()> {
        let (text, limits) = (self.text.pending(), self.options.limits);
        let (pending, position) = (text.len(), self.text.position(skip_space(text, 0)));
        if self.text.is_exhausted() {
            // A value that never closes is cut off, unless it is nested too deep to be read at all.
            let start = memchr::memchr2(b'{', b'[', text);
            let error = start.and_then(|start| syntax::nested(text, start, limits.json_depth, &mut Vec::new()).err());
            if error == Some(SyntaxError::TooDeep) {
                bail!(limits.json_too_deep().at(position));
            }
            bail!(FileError::data(position, "the JSON is cut off or damaged: it ends inside a value"));
        }
        // The pending text also holds the comma, key and spaces before the value.
        if let Err(error) = limits.check_row(pending.saturating_sub(4096)) {
            bail!(error.at(position).followed_by("; if the records are in a list inside it, set json_path"));
        }
        self.text.fill((pending * 2).min(limits.row_bytes + 4097).max(self.request.size.bytes).max(pending + 1))
    }
}

impl Source for StreamCutter {
    fn next(&mut self) -> Result<Option<Records>> {
        let (mut spans, mut at) = (Vec::new(), 0);
        while spans.is_empty() || at < self.request.size.bytes && (spans.len() as u64) < self.request.size.rows {
            match self.step(at)? {
                Walked::To(next, record) => {
                    spans.extend(record.map(|span| span.start as u32..span.end as u32));
                    at = next;
                }
                Walked::NeedsMore | Walked::End if !spans.is_empty() => break,
                Walked::NeedsMore => {
                    self.text.take(std::mem::take(&mut at));
                    self.read_more()?;
                }
                Walked::End if self.found || !self.has_content => return Ok(None),
                Walked::End => bail!(
                    "json_path \"{}\" matches nothing; the keys at the top are {}",
                    self.path.text,
                    some_of(&self.top_keys, 10)
                ),
            }
        }
        let (first_line, options) = (self.text.line, Arc::clone(&self.options));
        Ok(Some(Records { bytes: self.text.take(at), spans, first_line, by_line: false, options }))
    }

    fn describe(&self) -> Vec<Finding> {
        let (format, doubt) = match &self.target {
            Target::Found(path, _) => {
                (format!("JSON with records at {}{}", path.text, self.left_out.remark()), self.left_out.warning())
            }
            Target::Documents(Some(list)) => {
                let text =
                    format!("it is one record; if its records are in \"{list}\", set json_path to that, else to \"$\"");
                ("JSON".to_owned(), Some(Finding::warning(text, None)))
            }
            _ => ("JSON".to_owned(), None),
        };
        let mut findings = describe_text(format, &self.text);
        findings.extend(doubt);
        findings
    }

    fn tail(&self) -> Tail {
        Tail::Closed
    }
}
