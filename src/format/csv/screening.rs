//! Puts a row to the [`Screen`] without splitting it, where its first bytes tell enough.

use std::ops::Range;

use super::grammar::{Fields, Lexer};
use crate::base::scan::find_any;
use crate::shape::Screen;

impl Lexer<'_> {
    /// For a row of data with no blank row above it.
    #[inline(always)]
    pub fn passes(&self, row: Range<usize>, screen: &Screen) -> bool {
        match self.first_of_several(row.clone()) {
            Some(first) => screen.passes_first(first),
            None => self.passes_when_split(row, screen),
        }
    }

    /// The text of the first cell, if it is filled and some other text follows.
    #[inline(always)]
    fn first_of_several(&self, row: Range<usize>) -> Option<&[u8]> {
        let (&[delimiter], None) = (&self.dialect.delimiter[..], self.dialect.escape) else { return None };
        let (quote, onward) = (self.dialect.quote.unwrap_or(delimiter), &self.bytes[row.start..]);
        let is_quoted = onward[0] == quote;
        let (start, closer) = if is_quoted { (1, quote) } else { (0, delimiter) };
        let end = start + find_any(&onward[start..], [closer, quote, b'\n'])?;
        let rest = onward[..row.len()].get(end + start..)?.strip_prefix(&[delimiter])?;
        let first = onward[start..end].trim_ascii();
        let second = rest.iter().position(|&byte| byte > b' ' && byte != delimiter && byte != quote)?;
        let is_copy = rest[second] == *first.first()? && rest[second..].starts_with(first);
        (onward[end] == closer && !is_copy).then_some(first)
    }

    #[inline(never)]
    fn passes_when_split(&self, row: Range<usize>, screen: &Screen) -> bool {
        let text = self.bytes[row.clone()].trim_ascii();
        let is_simple = self.dialect.escape.is_none() && text.first().copied() != self.dialect.quote;
        if !screen.is_wide && is_simple && !text.contains(&self.dialect.delimiter[0]) {
            return screen.passes_first(text);
        }
        let mut fields = Fields::default();
        self.split(row.start, &mut self.specials(row.start), &mut fields).is_ok()
            && screen.passes(&fields.row(self.bytes, 0..0, 0))
    }
}
