//! The one grammar of CSV rows. The cutter, the workers and detection all go by it.
//!
//! A quote opens only at a field's start. It closes at a quote that a delimiter or a line end
//! follows. An opening quote that finds no such partner is text, which no CSV crate allows.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};

use super::parity;
use crate::base::scan::{Specials, find_any};
use crate::value::row::{Cell, Flaw, Kind, Row};

#[derive(Clone, Debug, PartialEq)]
pub struct Dialect {
    pub delimiter: Vec<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    /// The escape is a database's: `\n` is a line end, and so is one that follows it.
    pub is_dump: bool,
    /// `\N` without quotes is null.
    pub has_null_mark: bool,
    /// The spaces after a delimiter belong to it. Where that is a space, those at either end of a row go too.
    pub padded: bool,
    /// A field such as `="nut, zinc"` is one field.
    pub has_guards: bool,
    /// A lone `\r` ends a row.
    pub universal_newlines: bool,
    pub comment: Option<Vec<u8>>,
    /// A row's cells stop at this many, which is past the limit, so that a row of delimiters cannot fill the memory.
    pub most_cells: usize,
}

/// A delimiter that no UTF-8 text holds.
pub const ONE_COLUMN: &[u8] = b"\xFE";

/// The bytes end before the row does, and more may follow.
#[derive(Debug)]
pub struct Incomplete {
    /// Where the quote is that has not closed yet.
    pub open_quote: Option<usize>,
}

const INCOMPLETE: Incomplete = Incomplete { open_quote: None };

pub(super) enum Quoted {
    Closed {
        close: usize,
        end: usize,
        has_escapes: bool,
        has_loose_quotes: bool,
    },
    /// The opening quote is text. `ran_out` says that more bytes might have closed it.
    Stray {
        ran_out: bool,
    },
}

/// A buffer of rows under a dialect.
#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    pub dialect: &'a Dialect,
    pub bytes: &'a [u8],
    /// Nothing follows `bytes`.
    pub is_last: bool,
    /// The quotes before this place that are still open at the end are known to be text.
    pub given_up: usize,
}

#[derive(Default)]
pub struct Fields {
    pub cells: Vec<Cell>,
    pub scratch: Vec<u8>,
    pub flaw: Flaw,
    /// A quote was still open at the end of the bytes.
    pub ran_out: bool,
}

impl Fields {
    pub fn clear(&mut self) {
        self.cells.clear();
        self.scratch.clear();
        self.flaw = Flaw::None;
    }

    pub fn row<'a>(&'a self, source: &'a [u8], raw: Range<usize>, first_line: u64) -> Row<'a> {
        Row { source, scratch: &self.scratch, cells: &self.cells, raw, first_line, flaw: self.flaw, ..Row::default() }
    }
}

/// Where a row's text ends, and where the next row starts.
#[derive(Clone, Copy)]
pub struct RowEnd {
    pub text: usize,
    pub next: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(dialect: &'a Dialect, bytes: &'a [u8], is_last: bool) -> Self {
        Self { dialect, bytes, is_last, given_up: 0 }
    }

    pub fn specials(&self, from: usize) -> Specials<'a> {
        let Dialect { delimiter, quote, escape, .. } = self.dialect;
        Specials::new(self.bytes, from, [delimiter[0], quote.unwrap_or(b'"'), escape.unwrap_or(b'"')])
    }

    #[inline(always)]
    pub(super) fn is_delimiter_at(&self, at: usize) -> bool {
        match self.dialect.delimiter.as_slice() {
            [byte] => self.bytes.get(at) == Some(byte),
            several => self.bytes[at..].starts_with(several),
        }
    }

    #[inline(always)]
    pub(super) fn line_end_at(&self, at: usize) -> Result<Option<RowEnd>, Incomplete> {
        let length = match self.bytes[at..] {
            [] | [b'\r'] if !self.is_last => return Err(INCOMPLETE),
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            [b'\n', ..] => 1,
            [b'\r', ..] if self.dialect.universal_newlines => 1,
            _ => return Ok(None),
        };
        Ok(Some(RowEnd { text: at, next: at + length }))
    }

    /// The end of the line, whatever quotes it holds.
    pub fn line(&self, mut at: usize) -> Result<RowEnd, Incomplete> {
        loop {
            at = memchr2(b'\n', b'\r', &self.bytes[at..]).map_or(self.bytes.len(), |found| at + found);
            match self.line_end_at(at)? {
                Some(end) => return Ok(end),
                None => at += 1,
            }
        }
    }

    pub fn is_comment(&self, at: usize) -> bool {
        self.dialect.comment.as_ref().is_some_and(|prefix| self.bytes[at..].starts_with(prefix))
    }

    /// Where the field ends, if the quote at `close` can close it.
    #[inline(always)]
    fn field_end_after(&self, close: usize) -> Result<Option<usize>, Incomplete> {
        let mut at = close + 1;
        loop {
            if self.is_delimiter_at(at) || self.line_end_at(at)?.is_some() {
                return Ok(Some(at));
            }
            if !self.is_last && self.dialect.delimiter.starts_with(&self.bytes[at..]) {
                return Err(INCOMPLETE);
            }
            if self.bytes[at] != b' ' {
                return Ok(None);
            }
            at += 1;
        }
    }

    #[inline]
    pub(super) fn quoted(&self, open: usize, quote: u8) -> Result<Quoted, Incomplete> {
        let escape = self.dialect.escape.unwrap_or(quote);
        let (mut at, mut has_escapes, mut has_loose_quotes) = (open + 1, false, false);
        if self.dialect.escape.is_none() {
            (at, has_escapes) = parity::lone_quote(self.bytes, at, quote).unwrap_or((self.bytes.len(), false));
            if self.is_delimiter_at((at + 1).min(self.bytes.len())) {
                return Ok(Quoted::Closed { close: at, end: at + 1, has_escapes, has_loose_quotes });
            }
        }
        loop {
            let rest = self.bytes.get(at..).unwrap_or_default();
            // Only a field that stays on its line may hold loose quotes, as in "a 5" nail".
            let found =
                if has_loose_quotes { memchr3(quote, b'\n', b'\r', rest) } else { find_any(rest, [quote, escape]) };
            let Some(found) = found.map(|found| at + found) else {
                let is_final = self.is_last || open < self.given_up;
                return if is_final {
                    Ok(Quoted::Stray { ran_out: true })
                } else {
                    Err(Incomplete { open_quote: Some(open) })
                };
            };
            if self.bytes[found] != quote && has_loose_quotes {
                return Ok(Quoted::Stray { ran_out: false });
            }
            let is_doubled = self.bytes.get(found + 1) == Some(&quote);
            if self.bytes[found] != quote || is_doubled && !has_loose_quotes {
                (at, has_escapes) = (found + 2, true);
                continue;
            }
            if let Some(end) = self.field_end_after(found)? {
                return Ok(Quoted::Closed { close: found, end, has_escapes, has_loose_quotes });
            }
            let text = &self.bytes[open + 1..found];
            if text.ends_with(&self.dialect.delimiter) || !has_loose_quotes && memchr2(b'\n', b'\r', text).is_some() {
                return Ok(Quoted::Stray { ran_out: false });
            }
            (at, has_loose_quotes) = (found + 1, true);
        }
    }

    /// The closing quote of `="nut, zinc"`, given its opening one. Such a field stays on its line.
    #[cold]
    pub(super) fn guard_close(&self, open: usize) -> Result<Option<usize>, Incomplete> {
        if !self.dialect.has_guards || self.dialect.escape.is_some() || self.bytes[open] != b'"' {
            return Ok(None);
        }
        let close = parity::lone_quote(self.bytes, open + 1, b'"').map(|(close, _)| close);
        match close {
            _ if memchr2(b'\n', b'\r', &self.bytes[open..close.unwrap_or(self.bytes.len())]).is_some() => Ok(None),
            Some(close) => Ok((self.field_end_after(close)? == Some(close + 1)).then_some(close)),
            None if self.is_last => Ok(None),
            None => Err(INCOMPLETE),
        }
    }

    /// A row of nothing but delimiters and spaces, unless someone has put those spaces in quotes.
    #[inline(always)]
    pub fn is_blank(&self, row: &Row) -> bool {
        let starts_with_text = |&cell: &Cell| cell.end > cell.start && row.onward(cell)[0] > b' ';
        !row.cells.first().is_some_and(starts_with_text) && self.has_only_spaces(row)
    }

    #[inline(never)]
    fn has_only_spaces(&self, row: &Row) -> bool {
        let is_quoted = |cell: &Cell| {
            let before = (cell.start as usize).checked_sub(1).and_then(|at| self.bytes.get(at)).copied();
            !cell.in_scratch && cell.end > cell.start && before.is_some() && before == self.dialect.quote
        };
        let is_written = |cell: &Cell| cell.kind == Kind::Null || is_quoted(cell);
        row.is_blank() && row.cells.len() < self.dialect.most_cells && !row.cells.iter().any(is_written)
    }

    /// Finds the end of the row at `start`, and whether it is data and not blank or a comment.
    /// It splits the row into `fields` only where a quicker look cannot tell.
    #[inline(always)]
    pub fn skip(&self, start: usize, fields: &mut Fields) -> Result<(RowEnd, bool), Incomplete> {
        let Dialect { delimiter, quote, escape, padded, .. } = self.dialect;
        let is_text = |at: usize| {
            self.bytes.get(at).is_some_and(|&byte| byte > b' ' && byte != delimiter[0] && Some(byte) != *quote)
        };
        let starts_with_text = is_text(start) || self.bytes.get(start).copied() == *quote && is_text(start + 1);
        if !starts_with_text || delimiter.len() > 1 || escape.is_some() || *padded || self.is_comment(start) {
            return self.skip_by_splitting(start, fields);
        }
        let at = self.next_quote_or_break(start);
        match self.line_end_at(at)? {
            Some(end) => Ok((end, true)),
            None => Ok((self.end_past_quotes(start, at, fields)?, true)),
        }
    }

    #[inline(never)]
    fn skip_by_splitting(&self, start: usize, fields: &mut Fields) -> Result<(RowEnd, bool), Incomplete> {
        if self.is_comment(start) {
            return Ok((self.line(start)?, false));
        }
        fields.clear();
        let end = self.split(start, &mut self.specials(start), fields)?;
        Ok((end, !self.is_blank(&fields.row(self.bytes, 0..0, 0))))
    }

    #[inline(always)]
    fn next_quote_or_break(&self, from: usize) -> usize {
        let wanted = [self.dialect.quote.unwrap_or(b'\n'), b'\n', b'\r'];
        find_any(&self.bytes[from..], wanted).map_or(self.bytes.len(), |found| from + found)
    }

    /// The end of the row at `start`, whose first quote or lone `\r` is at `at`.
    #[inline(never)]
    fn end_past_quotes(&self, start: usize, mut at: usize, fields: &mut Fields) -> Result<RowEnd, Incomplete> {
        let Dialect { delimiter, quote, .. } = self.dialect;
        let (quote, mut may_be_well_formed) = (quote.unwrap_or(b'\n'), true);
        loop {
            if self.bytes[at] == quote && (at == start || self.bytes[at - 1] == delimiter[0]) {
                if std::mem::take(&mut may_be_well_formed)
                    && let Some(line_break) = parity::line_break(self.bytes, at, delimiter[0], quote)
                    && let Some(end) = self.line_end_at(line_break)?
                {
                    return Ok(end);
                }
                match self.quoted(at, quote)? {
                    Quoted::Closed { close, .. } => at = close,
                    Quoted::Stray { ran_out } => fields.ran_out |= ran_out,
                }
            } else if self.bytes[at] == quote
                && self.bytes[at - 1] == b'='
                && (at == start + 1 || self.bytes[at - 2] == delimiter[0])
            {
                at = self.guard_close(at)?.unwrap_or(at);
            }
            at = self.next_quote_or_break(at + 1);
            if let Some(end) = self.line_end_at(at)? {
                return Ok(end);
            }
        }
    }

    /// Whether the line below an open quote looks like a row of its own.
    pub fn has_row_below(&self, open_quote: usize) -> bool {
        let below = self.line(open_quote).and_then(|end| Ok(end.next..self.line(end.next)?.text));
        below.is_ok_and(|line| {
            self.dialect.delimiter == ONE_COLUMN || memchr(self.dialect.delimiter[0], &self.bytes[line]).is_some()
        })
    }
}
