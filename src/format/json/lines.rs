//! Cuts JSON Lines at line ends.

use std::sync::Arc;

use anyhow::Result;

use super::Source;
use super::records::Records;
use crate::base::file_error::At;
use crate::base::finding::Finding;
use crate::format::{ReadOptions, ReadRequest, describe_text};
use crate::input::Text;
use crate::value::cut::Tail;

pub struct LineCutter {
    text: Text,
    options: Arc<ReadOptions>,
    request: ReadRequest,
    tail: Tail,
}

impl LineCutter {
    pub fn new(text: Text, options: &Arc<ReadOptions>, request: &ReadRequest) -> Self {
        Self { text, options: Arc::clone(options), request: request.clone(), tail: Tail::Closed }
    }
}

impl Source for LineCutter {
    fn next(&mut self) -> Result<Option<Records>> {
        let Self { text, options, request, tail } = self;
        if text.pending().len() < request.size.bytes / 2 + 1 {
            text.fill(request.size.bytes)?;
        }
        let other_end = if options.keeps_carriage_returns { b'\n' } else { b'\r' };
        let (mut spans, mut at) = (Vec::new(), 0);
        while at < request.size.bytes && (spans.len() as u64) < request.size.rows {
            let rest = &text.pending()[at..];
            let line_end = memchr::memchr2(b'\n', other_end, rest);
            let line = &rest[..line_end.unwrap_or(rest.len())];
            // A `\r` at the very end may be half of a line end, which must count as one line.
            let is_complete = text.is_exhausted() || line_end.is_some_and(|end| rest[end..] != *b"\r");
            if at > 0 && (!is_complete || line.len() > options.limits.row_bytes) || rest.is_empty() && is_complete {
                break;
            }
            options.limits.check_row(line.len()).at(|| text.position(0))?;
            if !is_complete {
                text.fill((rest.len() * 2).clamp(1, options.limits.row_bytes + 2))?;
                continue;
            }
            let record = line.trim_ascii();
            if !record.is_empty()
                && options.shape.comment_prefix.as_ref().is_none_or(|prefix| !record.starts_with(prefix))
            {
                let start = at + line.len() - line.trim_ascii_start().len();
                spans.push(start as u32..(start + record.len()) as u32);
                *tail = if line_end.is_some() { Tail::Closed } else { Tail::Open };
            }
            at += line_end.map_or(line.len(), |end| end + 1);
        }
        if at == 0 {
            return Ok(None);
        }
        let first_line = text.line;
        Ok(Some(Records { bytes: text.take(at), spans, first_line, by_line: true, options: Arc::clone(options) }))
    }

    fn describe(&self) -> Vec<Finding> {
        describe_text("JSON Lines".to_owned(), &self.text)
    }

    fn tail(&self) -> Tail {
        self.tail
    }
}
