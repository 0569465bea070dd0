//! Reads JSON objects into rows. Each sequence of keys is a header, so like records share one.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;

use super::lenient::{blank_out, object_in_line};
use super::syntax::{self, SyntaxError, Value, expect, skip_space};
use super::wrappers::{self, EXTENDED_MARK, may_have_typed_attributes, unwrap_record};
use crate::base::error::excerpt;
use crate::base::file_error::{At, FileError, Position};
use crate::base::rules::Rule;
use crate::base::scan::{count_line_ends, mask_equal, window};
use crate::format::ReadOptions;
use crate::value::cut::Rows;
use crate::value::header::{Header, LITERAL_KEY_MARK};
use crate::value::row::{Cell, Flaw, Kind, Row, RowSink};

pub struct Records {
    pub bytes: Bytes,
    pub spans: Vec<Range<u32>>,
    pub first_line: u64,
    /// A record that is no JSON is one bad line. In an array it means that the file is damaged.
    pub by_line: bool,
    pub options: Arc<ReadOptions>,
}

#[derive(Default)]
struct Parser {
    cells: Vec<Cell>,
    scratch: Vec<u8>,
    /// What came before each value of the last record. A flattened record has none.
    leads: Vec<Lead>,
    header: Header,
    /// The keys of the record being read.
    names: Vec<u8>,
    name_ends: Vec<usize>,
    brackets: Vec<u8>,
    most_cells: usize,
    /// Of the names, each of which repeats those that it is lifted out of.
    most_bytes: usize,
}

impl Parser {
    #[inline(always)]
    fn value(&mut self, bytes: &[u8], at: usize, depth: usize) -> Result<usize, SyntaxError> {
        let Value { kind, end, plain } = match bytes.get(at) {
            Some(b'{' | b'[') => syntax::nested(bytes, at, depth, &mut self.brackets)?,
            _ => syntax::scalar(bytes, at)?,
        };
        self.cells.push(match kind {
            Kind::String if !plain => {
                let start = self.scratch.len();
                syntax::unescape(&bytes[at + 1..end - 1], &mut self.scratch);
                Cell::scratch(kind, start..self.scratch.len(), false)
            }
            Kind::String | Kind::Broken => Cell::new(kind, at + 1..end - 1, plain),
            _ => Cell::new(kind, at..end, plain),
        });
        Ok(end)
    }

    /// Reads a record on the bet that all but its values is as in the last one, byte for byte. Returns its end.
    #[inline(always)]
    fn same_shape(&mut self, bytes: &[u8], mut at: usize, depth: usize) -> Option<usize> {
        for index in 0..self.leads.len() {
            let lead = &self.leads[index];
            if !lead.is_at(bytes, at) {
                return None;
            }
            at = self.value(bytes, at + lead.span.len(), depth).ok()?;
        }
        expect(bytes, skip_space(bytes, at), b'}').ok().filter(|_| !self.leads.is_empty())
    }

    /// Reads any record, lifting `flatten` levels of objects. Returns its end.
    fn any_shape(&mut self, bytes: &[u8], start: usize, depth: usize, flatten: usize) -> Result<usize, SyntaxError> {
        self.cells.clear();
        self.scratch.clear();
        self.leads.clear();
        self.names.clear();
        self.name_ends.clear();
        // The names of the open objects, joined, and the length of that text at each level.
        let (mut prefix, mut levels, mut last_end) = (Vec::new(), Vec::new(), start);
        let mut at = skip_space(bytes, expect(bytes, start, b'{')?);
        if bytes.get(at) == Some(&b'}') {
            return Ok(at + 1);
        }
        loop {
            // Past the limit, the caller needs only to know that it is passed.
            if self.cells.len() > self.most_cells || self.names.len() > self.most_bytes {
                return Ok(bytes.len());
            }
            let key = at..syntax::string(bytes, at)?.end;
            at = skip_space(bytes, expect(bytes, skip_space(bytes, key.end), b':')?);
            let is_filled_object = bytes.get(at) == Some(&b'{') && bytes.get(skip_space(bytes, at + 1)) != Some(&b'}');
            if levels.len() < flatten.min(depth) && is_filled_object {
                levels.push(prefix.len());
                syntax::unescape(&bytes[key.start + 1..key.end - 1], &mut prefix);
                prefix.extend_from_slice(b"__");
                at = skip_space(bytes, at + 1);
                continue;
            }
            let lead = last_end..at;
            last_end = self.value(bytes, at, depth - levels.len())?;
            at = skip_space(bytes, last_end);
            // A null or empty object that would have been lifted leaves its columns null, and is none itself.
            if levels.len() < flatten
                && self.cells.last().is_some_and(|cell| matches!(cell.kind, Kind::Null | Kind::Object))
            {
                self.cells.pop();
            } else {
                self.names.extend_from_slice(&prefix);
                syntax::unescape(&bytes[key.start + 1..key.end - 1], &mut self.names);
                if flatten > 0 && memchr::memmem::find(&bytes[key], b"__").is_some() {
                    self.names.extend_from_slice(LITERAL_KEY_MARK.as_bytes());
                }
                self.name_ends.push(self.names.len());
                if flatten == 0 {
                    self.leads.push(Lead::new(bytes, lead));
                }
            }
            while bytes.get(at) == Some(&b'}') {
                let Some(length) = levels.pop() else { return Ok(at + 1) };
                prefix.truncate(length);
                at = skip_space(bytes, at + 1);
            }
            at = skip_space(bytes, expect(bytes, at, b',')?);
        }
    }

    /// Makes the header from the names just read. Returns whether it differs from the last.
    fn update_header(&mut self) -> bool {
        let starts = std::iter::once(&0).chain(&self.name_ends);
        let names = starts.zip(&self.name_ends).map(|(&start, &end)| &self.names[start..end]);
        if names.clone().eq(self.header.fields().map(|field| field.name.as_bytes())) {
            return false;
        }
        self.header.clear();
        names.for_each(|name| self.header.push(&String::from_utf8_lossy(name), None));
        true
    }
}

/// The text between one value and the next: a comma or brace, a key, a colon and any spaces.
struct Lead {
    span: Range<usize>,
    start: [u8; 32],
    /// One bit for each byte of `start` that belongs to it.
    mask: u32,
}

impl Lead {
    fn new(bytes: &[u8], span: Range<usize>) -> Self {
        Self { start: window(bytes, span.start), mask: u32::MAX >> 32usize.saturating_sub(span.len()), span }
    }

    #[inline(always)]
    fn is_at(&self, bytes: &[u8], at: usize) -> bool {
        mask_equal(&self.start, &window(bytes, at)) & self.mask == self.mask
            && (self.span.len() <= 32 || bytes[at..].starts_with(&bytes[self.span.clone()]))
    }
}

impl Rows for Records {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn memory(&self) -> usize {
        self.bytes.len() + size_of_val(&self.spans[..])
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        match self.unwrapped(window.clone()) {
            Some(unwrapped) => unwrapped.read_as(false, window, sink),
            None => self.read_as(false, window, sink),
        }
    }
}

impl Records {
    pub fn position(&self, at: usize) -> Position {
        Position::line(self.first_line + count_line_ends(&self.bytes[..at]))
    }

    /// The same records with plain values for their type wrappers, if any in the window has one.
    fn unwrapped(&self, window: Range<u64>) -> Option<Self> {
        let window = window.start as usize..window.end as usize;
        let record = |span: &Range<u32>| &self.bytes[span.start as usize..span.end as usize];
        self.options.follows(Rule::JsonWrappers).then_some(())?;
        let extended = memchr::memmem::Finder::new(EXTENDED_MARK);
        let has_mark = extended.find(&self.bytes).is_some();
        let may_be_wrapped =
            |record: &[u8]| has_mark && extended.find(record).is_some() || may_have_typed_attributes(record);
        self.spans[window.clone()].iter().find(|span| may_be_wrapped(record(span)))?;
        let (mut bytes, mut spans, mut copied) = (Vec::new(), self.spans.clone(), 0);
        let depth = self.options.limits.json_depth.min(wrappers::DEEPEST);
        for span in &mut spans[window] {
            let record = record(span);
            bytes.extend_from_slice(&self.bytes[copied..span.start as usize]);
            let (start, mut lines) = (bytes.len(), count_line_ends(record));
            let is_wrapped = may_be_wrapped(record) && syntax::is_valid(record, Kind::Object, depth);
            if !(is_wrapped && unwrap_record(record, &mut bytes)) {
                bytes.truncate(start);
                bytes.extend_from_slice(record);
            }
            (copied, *span) = (span.end as usize, start as u32..bytes.len() as u32);
            // Later records stay on their lines.
            lines = lines.saturating_sub(count_line_ends(&bytes[start..]));
            bytes.resize(bytes.len() + lines as usize, b'\n');
        }
        Some(Self { bytes: bytes.into(), spans, options: Arc::clone(&self.options), ..*self })
    }

    /// A line that is simply broken must not cost the good lines after it a second pass.
    #[cold]
    fn leniency_may_help(&self, record: &[u8]) -> bool {
        !self.by_line || object_in_line(record, self.options.limits.json_depth).is_some()
    }

    /// Comments and trailing commas are looked for only once a record has proved to be no strict JSON.
    #[cold]
    fn read_leniently(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let mut bytes = self.bytes.to_vec();
        let mut spans = self.spans.clone();
        for span in &mut spans[window.start as usize..window.end as usize] {
            let record = &mut bytes[span.start as usize..span.end as usize];
            if !self.by_line {
                blank_out(record);
            } else if let Some(object) = object_in_line(record, self.options.limits.json_depth) {
                record[..object.len()].copy_from_slice(&object);
                span.end = span.start + object.len() as u32;
            }
        }
        let blanked = Self { bytes: bytes.into(), spans, options: Arc::clone(&self.options), ..*self };
        blanked.read_as(true, window, sink)
    }

    fn read_as(&self, is_blanked: bool, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let (limits, flatten) = (self.options.limits, self.options.flatten_depth);
        let mut parser = Parser { most_cells: limits.columns, most_bytes: limits.row_bytes, ..Parser::default() };
        sink.header(&parser.header);
        for (span, index) in self.spans[window.start as usize..window.end as usize].iter().zip(window.start..) {
            let (start, end) = (span.start as usize, span.end as usize);
            let position = |at: usize| self.position(at);
            let mut flaw = Flaw::None;
            parser.cells.clear();
            parser.scratch.clear();
            // The bet may look past the record, which keeps its vector reads whole; it wins only by ending with it.
            if parser.same_shape(&self.bytes, start, limits.json_depth - 1) != Some(end) {
                let record = &self.bytes[..end];
                let mut outcome = parser.any_shape(record, start, limits.json_depth - 1, flatten);
                if record[start] != b'{' {
                    flaw = Flaw::Unparsed;
                    outcome = match record[start] {
                        b'[' => syntax::nested(record, start, limits.json_depth, &mut parser.brackets),
                        _ => syntax::scalar(record, start),
                    }
                    .map(|value| value.end);
                }
                limits.check_row(parser.names.len()).at(|| position(start))?;
                match outcome.and_then(|at| if at == end { Ok(()) } else { Err(SyntaxError::At(at)) }) {
                    Ok(()) => limits.check_columns(parser.cells.len()).at(|| position(start))?,
                    Err(SyntaxError::TooDeep) => bail!(limits.json_too_deep().at(position(start))),
                    Err(SyntaxError::At(_)) if !is_blanked && self.leniency_may_help(&record[start..]) => {
                        return self.read_leniently(index..window.end, sink);
                    }
                    Err(SyntaxError::At(at)) if !self.by_line => {
                        bail!(FileError::data(position(at), format!("not valid JSON at {}", excerpt(&record[at..]))))
                    }
                    Err(SyntaxError::At(_)) => flaw = Flaw::Unparsed,
                }
                if flaw == Flaw::Unparsed {
                    parser.cells.clear();
                    parser.leads.clear();
                    parser.name_ends.clear();
                }
                if parser.update_header() {
                    sink.header(&parser.header);
                }
            }
            let row = Row {
                source: &self.bytes,
                scratch: &parser.scratch,
                cells: &parser.cells,
                raw: start..end,
                first_line: self.first_line,
                flaw,
                ..Row::default()
            };
            if sink.row(&parser.header, &row).is_break() {
                break;
            }
        }
        Ok(())
    }
}
