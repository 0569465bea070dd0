//! Puts a row to the [`Screen`] without splitting it, where its first bytes tell enough.

use std::ops::Range;

use super::grammar::{Fields, Lexer};
use crate::base::scan::{find_any, find_in_block};
use crate::shape::Screen;

pub struct RowScreen<'a> {
    lexer: Lexer<'a>,
    screen: &'a Screen,
    delimiter: u8,
    quote: u8,
    /// Fields end at one byte, which nothing escapes.
    is_simple: bool,
    passes_numbers: bool,
}

impl<'a> RowScreen<'a> {
    pub fn new(lexer: Lexer<'a>, screen: &'a Screen) -> Self {
        let (dialect, delimiter) = (lexer.dialect, lexer.dialect.delimiter[0]);
        let is_simple = dialect.delimiter.len() == 1 && dialect.escape.is_none();
        let passes_numbers = is_simple && screen.passes_numbers();
        Self { lexer, screen, delimiter, quote: dialect.quote.unwrap_or(delimiter), is_simple, passes_numbers }
    }

    /// For a row of data with no blank row above it.
    #[inline(always)]
    pub fn passes(&self, row: Range<usize>) -> bool {
        self.starts_with_number(row.start) || self.passes_by_text(row)
    }

    /// The usual row: an id or a date, and then a filled cell.
    #[inline(always)]
    fn starts_with_number(&self, start: usize) -> bool {
        let Some(bytes) = self.lexer.bytes.get(start..).and_then(<[u8]>::first_chunk::<32>) else { return false };
        let Some(end) =
            bytes.first_chunk().and_then(|block| find_in_block(block, [self.delimiter, b' ', b'\n', b'\r']))
        else {
            return false;
        };
        let quotes = usize::from(bytes[0] == self.quote);
        let next = bytes[(end + 1 + usize::from(bytes[(end + 1) % 32] == self.quote)) % 32];
        self.passes_numbers
            & (bytes[end % 32] == self.delimiter)
            & bytes[quotes].is_ascii_digit()
            & bytes[end.wrapping_sub(1 + quotes) % 32].is_ascii_digit()
            & ((quotes == 0) | (bytes[end.wrapping_sub(1) % 32] == self.quote))
            & (next > b' ')
            & (next != self.delimiter)
            & (next != self.quote)
            & (next != b'\\')
    }

    #[inline(never)]
    fn passes_by_text(&self, row: Range<usize>) -> bool {
        match self.first_of_several(row.clone()) {
            Some(first) => self.screen.passes_first(first),
            None => self.passes_when_split(row),
        }
    }

    /// The text of the first cell, if it is filled and some other text follows.
    #[inline(always)]
    fn first_of_several(&self, row: Range<usize>) -> Option<&[u8]> {
        let (delimiter, quote, onward) = (self.delimiter, self.quote, &self.lexer.bytes[row.start..]);
        let (start, closer) = if onward[0] == quote { (1, quote) } else { (0, delimiter) };
        let near = onward[start..].first_chunk().and_then(|block| find_in_block(block, [closer, quote]));
        let end = start + near.or_else(|| find_any(&onward[start..], [closer, quote, b'\n']))?;
        let rest = onward[..row.len()].get(end + start..)?.strip_prefix(&[delimiter])?;
        let first = onward[start..end].trim_ascii();
        let second = rest.iter().position(|&byte| byte > b' ' && byte != delimiter && byte != quote)?;
        let is_copy = rest[second] == *first.first()? && rest[second..].starts_with(first);
        let may_be_null = first[0] == b'\\' || rest[second] == b'\\';
        (self.is_simple && onward[end] == closer && !is_copy && !may_be_null).then_some(first)
    }

    #[inline(never)]
    fn passes_when_split(&self, row: Range<usize>) -> bool {
        let Self { lexer, screen, .. } = self;
        let text = lexer.bytes[row.clone()].trim_ascii();
        if !screen.is_wide && self.is_simple && text.first() != Some(&self.quote) && !text.contains(&self.delimiter) {
            return screen.passes_first(text);
        }
        let mut fields = Fields::default();
        lexer.split(row.start, &mut lexer.specials(row.start), &mut fields).is_ok()
            && screen.passes(&fields.row(lexer.bytes, 0..0, 0))
    }
}
