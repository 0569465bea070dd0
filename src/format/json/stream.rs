//! Cuts the records out of JSON documents of any size.
//!
//! It walks token by token down to the values that `json_path` selects. A selected array's elements
//! are the records; any other selected value is one. Records are passed over by vectors, and only
//! checked by the workers.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::path::{Child, JsonPath, Reached};
use super::records::Records;
use super::syntax::{self, skip_space};
use crate::base::error::{excerpt, some_of};
use crate::base::scan::mask_any;
use crate::config::ReadOptions;
use crate::format::{Cut, Cutter, Finding, Tail, Want, describe_text};
use crate::input::Text;

struct Frame {
    closer: u8,
    reached: Reached,
    holds_records: bool,
    children: u64,
}

pub struct StreamCutter {
    text: Text,
    options: Arc<ReadOptions>,
    want: Want,
    whole_document: JsonPath,
    open: Vec<Frame>,
    found: bool,
    has_content: bool,
    /// The first keys at the top, for the message when the path is not found.
    top_keys: Vec<String>,
}

enum Step {
    /// The walk goes on at this offset, after any record.
    To(usize, Option<Range<usize>>),
    NeedsMore,
    End,
}

/// The end of the value at `start`, by its brackets and quotes alone.
fn value_end(bytes: &[u8], start: usize) -> Option<usize> {
    if !matches!(bytes[start], b'{' | b'[' | b'"') {
        return bytes[start + 1..]
            .iter()
            .position(|byte| b",]}[{\" \t\r\n".contains(byte))
            .map(|length| start + 1 + length);
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, usize::MAX);
    for block in (start..bytes.len()).step_by(64) {
        let mut mask = mask_any(bytes, block, *b"\"\\{}[]");
        while mask != 0 {
            let at = block + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            match bytes[at] {
                _ if at == escaped => continue,
                b'"' => in_string = !in_string,
                b'\\' => escaped = at + 1,
                _ if in_string => continue,
                b'{' | b'[' => depth += 1,
                _ => depth = depth.saturating_sub(1),
            }
            if depth == 0 && !in_string {
                return Some(at + 1);
            }
        }
    }
    None
}

impl StreamCutter {
    pub fn new(text: Text, options: &Arc<ReadOptions>, want: &Want) -> Self {
        let (options, want) = (Arc::clone(options), want.clone());
        Self {
            text,
            options,
            want,
            whole_document: JsonPath::default(),
            open: Vec::new(),
            found: false,
            has_content: false,
            top_keys: Vec::new(),
        }
    }

    fn invalid(&self, at: usize) -> anyhow::Error {
        anyhow!("line {}: not valid JSON at {}", self.text.line_at(at), excerpt(&self.text.pending()[at..]))
    }

    /// Takes one bracket, or one value with the comma and key before it. Changes nothing if it needs more text.
    fn step(&mut self, from: usize) -> Result<Step> {
        let (bytes, is_last) = (self.text.pending(), self.text.is_exhausted());
        let path = self.options.json_path.as_ref().unwrap_or(&self.whole_document);
        let mut at = skip_space(bytes, from);
        if at == bytes.len() {
            return Ok(if at > from {
                Step::To(at, None)
            } else if is_last && self.open.is_empty() {
                Step::End
            } else {
                Step::NeedsMore
            });
        }
        let (mut reached, mut in_records, mut key) = (JsonPath::START, false, Vec::new());
        if let Some(frame) = self.open.last() {
            if bytes[at] == frame.closer {
                self.found |= frame.children == 0 && path.takes_all(frame.reached);
                self.open.pop();
                return Ok(Step::To(at + 1, None));
            }
            if frame.children > 0 {
                at = skip_space(bytes, syntax::expect(bytes, at, b',').map_err(|_| self.invalid(at))?);
            }
            let mut child = Child::Index(frame.children);
            if frame.closer == b'}' && at < bytes.len() {
                let Some(colon) =
                    value_end(bytes, at).map(|end| skip_space(bytes, end)).filter(|&colon| colon < bytes.len())
                else {
                    return Ok(Step::NeedsMore);
                };
                let end = syntax::string(bytes, at).map_err(|_| self.invalid(at))?.end;
                syntax::unescape(&bytes[at + 1..end - 1], &mut key);
                child = Child::Key(&key);
                at = skip_space(bytes, syntax::expect(bytes, colon, b':').map_err(|_| self.invalid(colon))?);
            }
            in_records = frame.holds_records;
            let mut value = &bytes[..0];
            if !in_records && at < bytes.len() && path.filters(frame.reached) {
                let Some(end) = value_end(bytes, at) else { return Ok(Step::NeedsMore) };
                value = &bytes[at..end];
            }
            reached = if in_records { 0 } else { path.follow(frame.reached, child, value, self.open.len() == 1) };
        }
        let Some(&first) = bytes.get(at) else { return Ok(Step::NeedsMore) };
        let is_record = in_records || path.is_target(reached) && first != b'[';
        let mut frame = None;
        let step = if is_record || !matches!(first, b'{' | b'[') {
            let is_bare = !matches!(first, b'{' | b'[' | b'"');
            let Some(end) = value_end(bytes, at).or((is_last && is_bare).then_some(bytes.len())) else {
                return Ok(Step::NeedsMore);
            };
            self.options.limits.check_row(end - at).with_context(|| format!("line {}", self.text.line_at(at)))?;
            if (is_bare || !is_record) && !syntax::scalar(bytes, at).is_ok_and(|value| value.end == end) {
                return Err(self.invalid(at));
            }
            let is_kept = is_record && (in_records || first != b'n');
            Step::To(end, is_kept.then_some(at..end))
        } else {
            let deepest = self.options.limits.json_depth;
            ensure!(
                self.open.len() < deepest,
                "line {}: JSON is nested more than {deepest} deep (max_json_depth)",
                self.text.line_at(at)
            );
            frame = Some(Frame { closer: first + 2, reached, holds_records: path.is_target(reached), children: 0 });
            Step::To(at + 1, None)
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
        let (pending, line) = (self.text.pending().len(), self.text.line_at(skip_space(self.text.pending(), 0)));
        if self.text.is_exhausted() {
            // A value that never closes is cut off, unless it is nested too deep to be read at all.
            let deepest = self.options.limits.json_depth;
            let start = memchr::memchr2(b'{', b'[', self.text.pending());
            let fault =
                start.and_then(|start| syntax::nested(self.text.pending(), start, deepest, &mut Vec::new()).err());
            ensure!(
                fault != Some(syntax::Fault::TooDeep),
                "line {line}: JSON is nested more than {deepest} deep (max_json_depth)"
            );
            bail!("line {line}: the JSON is cut off or damaged: it ends inside a value");
        }
        let limits = self.options.limits;
        // The pending text also holds the comma, key and spaces before the value.
        limits
            .check_row(pending.saturating_sub(4096))
            .with_context(|| format!("line {line}; if the records are in a list inside it, set json_path"))?;
        self.text.fill((pending * 2).min(limits.row_bytes + 4097).max(self.want.chunk_bytes).max(pending + 1))
    }
}

impl Cutter for StreamCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        let (mut spans, mut at) = (Vec::new(), 0);
        while spans.is_empty() || at < self.want.chunk_bytes && (spans.len() as u64) < self.want.chunk_rows {
            match self.step(at)? {
                Step::To(next, record) => {
                    spans.extend(record.map(|span| span.start as u32..span.end as u32));
                    at = next;
                }
                Step::NeedsMore | Step::End if !spans.is_empty() => break,
                Step::NeedsMore => {
                    self.text.take(std::mem::take(&mut at));
                    self.read_more()?;
                }
                Step::End => {
                    let path = self.options.json_path.as_ref().filter(|_| self.has_content && !self.found);
                    let Some(JsonPath { text, .. }) = path else { return Ok(None) };
                    bail!(
                        "json_path \"{text}\" matches nothing; the keys at the top are {}",
                        some_of(&self.top_keys, 10)
                    );
                }
            }
        }
        let (first_line, rows) = (self.text.line, spans.len() as u64);
        let body = Records {
            bytes: self.text.take(at),
            spans,
            first_line,
            by_line: false,
            options: Arc::clone(&self.options),
        };
        Ok(Some(Cut { rows, section: 0, body: Box::new(body) }))
    }

    fn describe(&self) -> Vec<Finding> {
        describe_text("JSON".to_owned(), &self.text)
    }

    fn tail(&self) -> Tail {
        Tail::Closed
    }
}
