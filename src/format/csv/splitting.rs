//! Splits a row into cells, by the [grammar](super::grammar).

use std::ops::{ControlFlow, Range};

use super::dumps::escaped;
use super::grammar::{Dialect, Fields, Incomplete, Lexer, Quoted, RowEnd};
use crate::base::scan::{Specials, find_any, find_json_special, mask_any, window};
use crate::value::row::{Cell, Flaw, Kind};

/// Takes the run of fields from `field` on that hold no special byte and end at a delimiter. Returns the next field.
#[inline(always)]
fn take_plain(mut field: usize, specials: &mut Specials, cells: &mut Vec<Cell>, room: usize) -> usize {
    specials.take_firsts(|at| {
        // The first test is the one that `push` makes anyway.
        if cells.len() != cells.capacity() || cells.len() < room {
            cells.push(Cell::new(Kind::Text, field..at, true));
        }
        field = at + 1;
    });
    cells.truncate(room);
    field
}

impl<'a> Lexer<'a> {
    /// Adds the cells of the row at `start` to `fields`. `specials` must not be past `start`.
    #[inline(always)]
    pub fn split(&self, start: usize, specials: &mut Specials<'a>, fields: &mut Fields) -> Result<RowEnd, Incomplete> {
        let room = fields.cells.len().saturating_add(self.dialect.most_cells);
        specials.skip_to(start);
        if self.dialect.delimiter.len() > 1 || self.dialect.padded {
            return self.split_rest(start, start, specials, fields, room);
        }
        // Most rows have no special byte but their delimiters and their end.
        let field = take_plain(start, specials, &mut fields.cells, room);
        match specials.peek().map(|at| self.line_end_at(at)) {
            Some(Ok(Some(end))) if fields.cells.len() < room => {
                fields.cells.push(Cell::new(Kind::Text, field..end.text, true));
                Ok(end)
            }
            _ => self.split_rest(start, field, specials, fields, room),
        }
    }

    /// Goes on at `field` in the row at `start`, until there are `room` cells.
    #[inline(never)]
    fn split_rest(
        &self,
        start: usize,
        mut field: usize,
        specials: &mut Specials<'a>,
        fields: &mut Fields,
        room: usize,
    ) -> Result<RowEnd, Incomplete> {
        let Dialect { delimiter, quote, escape, padded, .. } = self.dialect;
        let (first, length) = (delimiter[0], delimiter.len());
        let is_aligned = *padded && first == b' ';
        let (mut plain, mut has_escapes) = (true, false);
        // A quoted field's cell, which waits for the delimiter or line end that is known to come next.
        let mut quoted = None;
        loop {
            if *padded && plain && (field > start || is_aligned) {
                field += self.bytes[field..].iter().take_while(|&&byte| byte == b' ').count();
                specials.skip_to(field);
            } else if plain && length == 1 && !padded {
                field = take_plain(field, specials, &mut fields.cells, room);
            }
            let at = specials.next().unwrap_or(self.bytes.len()).min(self.bytes.len());
            let byte = self.bytes.get(at).copied();
            let is_delimiter = byte == Some(first) && (length == 1 || self.is_delimiter_at(at));
            let row_end = if is_delimiter { None } else { self.line_end_at(at)? };
            if let Some(end) = row_end.filter(|_| is_aligned && field == at) {
                return Ok(end);
            }
            if is_delimiter || row_end.is_some() {
                if !plain && self.dialect.has_null_mark && self.bytes[field..at] == *b"\\N" {
                    fields.cells.push(Cell::new(Kind::Null, field..at, false));
                } else if has_escapes {
                    let cell = quoted.take().unwrap_or_else(|| self.unescaped_cell(field..at, false, &[], fields));
                    fields.cells.push(cell);
                } else {
                    fields.cells.push(Cell::new(Kind::Text, field..at, plain));
                }
                fields.cells.truncate(room);
                if let Some(end) = row_end {
                    return Ok(end);
                }
                (field, plain, has_escapes) = (at + length, true, false);
                if length > 1 {
                    specials.skip_to(field);
                }
                continue;
            }
            if byte == *quote && at == field && length == 1 && escape.is_none() && !padded {
                field = match self.take_simply_quoted(at, specials, fields, room) {
                    ControlFlow::Break(end) => return Ok(end),
                    ControlFlow::Continue(next) => next,
                };
                if field > at {
                    continue;
                }
            }
            plain = false;
            if byte == *quote && at == field {
                if let Some((cell, end)) = self.quoted_cell(at, fields)? {
                    (quoted, has_escapes) = (Some(cell), true);
                    specials.skip_to(end);
                }
            } else if byte == *quote && at == field + 1 && self.bytes[field] == b'=' {
                if let Some(close) = self.guard_close(at)? {
                    specials.skip_to(close + 1);
                }
            } else if byte == *escape {
                has_escapes = true;
                match self.bytes[at + 1..] {
                    [b'\r', b'\n', ..] if self.dialect.is_dump => specials.skip_to(at + 3),
                    [b'\n' | b'\r', ..] if !self.dialect.is_dump => {}
                    [_, ..] => specials.skip_to(at + 2),
                    [] => {}
                }
            }
        }
    }

    /// Takes the run of fields such as `"a",` that starts at `open`, up to the row's end or the start
    /// of another kind of field. Where it takes none, `specials` is left just past `open`.
    #[inline(always)]
    fn take_simply_quoted(
        &self,
        open: usize,
        specials: &mut Specials<'a>,
        fields: &mut Fields,
        room: usize,
    ) -> ControlFlow<RowEnd, usize> {
        let (quote, delimiter) = (self.bytes[open], self.dialect.delimiter[0]);
        let needs_escape = find_json_special(&[delimiter], 0).is_some();
        let mut field = open;
        while self.bytes.get(field) == Some(&quote) {
            let mut holds_delimiter = false;
            specials.skip_to(field + 1);
            specials.take_firsts(|_| holds_delimiter = true);
            let Some(close) = specials.next().filter(|&close| self.bytes[close] == quote) else { break };
            let row_end = match self.bytes.get(close + 1) == Some(&delimiter) {
                true => None,
                false if let Ok(end @ Some(_)) = self.line_end_at(close + 1) => end,
                false => break,
            };
            if fields.cells.len() < room {
                fields.cells.push(Cell::new(Kind::Text, field + 1..close, !(holds_delimiter && needs_escape)));
            }
            field = close + 2;
            row_end.map_or(ControlFlow::Continue(()), ControlFlow::Break)?;
        }
        specials.restart_at(field.max(open + 1));
        ControlFlow::Continue(field)
    }

    /// Finds the end of a well-formed quoted field and copies it less its doubled quotes, in one pass.
    #[inline(always)]
    fn well_formed_cell(&self, open: usize, scratch: &mut Vec<u8>) -> Option<(Cell, usize)> {
        let (quote, start) = (self.bytes[open], scratch.len());
        let (mut from, mut has_pairs) = (open + 1, false);
        // Whole blocks are copied, and cut back at each pair.
        let (close, end) = loop {
            let (block, copy) = (window::<64>(self.bytes, from), scratch.len());
            scratch.extend_from_slice(&block);
            let at = mask_any(&block, 0, [quote]).trailing_zeros() as usize;
            if at == block.len() {
                from = Some(from + at).filter(|&next| next < self.bytes.len())?;
            } else if self.bytes.get(from + at + 1) == Some(&quote) {
                scratch.truncate(copy + at + 1);
                (from, has_pairs) = (from + at + 2, true);
            } else {
                break (from + at, copy + at);
            }
        };
        if !self.is_delimiter_at(close + 1) && !matches!(self.line_end_at(close + 1), Ok(Some(_))) {
            return None;
        }
        if !has_pairs {
            scratch.truncate(start);
            return Some((self.cell_between_quotes(open, close), close + 1));
        }
        // With room after it, a writer can take the text in whole blocks too.
        scratch.extend_from_slice(&[0; 128]);
        Some((Cell::scratch(Kind::Text, start..end, false), close + 1))
    }

    fn cell_between_quotes(&self, open: usize, close: usize) -> Cell {
        // The search finds the closing quote of a plain field, if it is the usual one.
        Cell::new(Kind::Text, open + 1..close, find_json_special(self.bytes, open + 1) == Some(close))
    }

    fn quoted_cell(&self, open: usize, fields: &mut Fields) -> Result<Option<(Cell, usize)>, Incomplete> {
        if self.dialect.escape.is_none() {
            let used = fields.scratch.len();
            if let Some(found) = self.well_formed_cell(open, &mut fields.scratch) {
                return Ok(Some(found));
            }
            fields.scratch.truncate(used);
        }
        match self.quoted(open, self.bytes[open])? {
            Quoted::Stray { ran_out } => {
                fields.flaw = Flaw::StrayQuote;
                fields.ran_out |= ran_out;
                Ok(None)
            }
            Quoted::Closed { close, end, has_escapes, has_loose_quotes } => {
                if has_loose_quotes {
                    fields.flaw = Flaw::StrayQuote;
                }
                let spaces = if self.dialect.padded { &[] } else { &self.bytes[close + 1..end] };
                let cell = match has_escapes || !spaces.is_empty() {
                    true => self.unescaped_cell(open + 1..close, true, spaces, fields),
                    false => self.cell_between_quotes(open, close),
                };
                Ok(Some((cell, end)))
            }
        }
    }

    fn unescaped_cell(&self, text: Range<usize>, in_quotes: bool, spaces: &[u8], fields: &mut Fields) -> Cell {
        let start = fields.scratch.len();
        self.unescape(&self.bytes[text], in_quotes, &mut fields.scratch);
        fields.scratch.extend_from_slice(spaces);
        Cell::scratch(Kind::Text, start..fields.scratch.len(), false)
    }

    /// Copies a field less its escapes. An escape before any other character is text, as in `C:\dir`.
    fn unescape(&self, mut text: &[u8], in_quotes: bool, out: &mut Vec<u8>) {
        let Dialect { quote, escape, delimiter, .. } = self.dialect;
        let doubled = quote.filter(|_| in_quotes);
        let (first, second) = (doubled.or(*escape).unwrap_or(b'"'), escape.or(doubled).unwrap_or(b'"'));
        while let Some(at) = find_any(text, [first, second]) {
            let next = text.get(at + 1).copied();
            let is_escape = next == Some(text[at])
                || Some(text[at]) == *escape && next.is_some() && (next == *quote || next == Some(delimiter[0]));
            let skipped = usize::from(is_escape);
            out.extend_from_slice(&text[..at]);
            if let Some(byte) = next.and_then(escaped).filter(|_| self.dialect.is_dump && text[at] == b'\\') {
                out.push(byte);
                text = &text[at + 2..];
                continue;
            }
            out.push(text[at + skipped]);
            text = &text[at + skipped + 1..];
        }
        out.extend_from_slice(text);
    }
}
