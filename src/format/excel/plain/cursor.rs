//! Reads cells in their plainest form. Any other form gives `None`.

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};
use memchr::{memchr, memmem};

use super::Position;
use super::strings::{Strings, plain_text};
use crate::base::scan::{leading_number, window};

pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn eat<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let found = self.0.first_chunk() == Some(text);
        self.0 = &self.0[if found { N } else { 0 }..];
        found
    }

    /// Takes `end` too. The texts here are too short for a vector search to pay.
    #[inline(always)]
    pub fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let (text, rest) = self.0.split_at(self.0.iter().position(|&byte| byte == end)?);
        self.0 = &rest[1..];
        Some(text)
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        let (value, digits) = leading_number(&window(self.0, 0))?;
        self.0 = &self.0[digits..];
        Some(value)
    }

    /// `B3` as a row and a column from 0.
    #[inline(always)]
    fn position(&mut self) -> Option<Position> {
        let (letters, rest) = self.0.split_at(self.0.iter().take(4).position(|byte| !byte.is_ascii_uppercase())?);
        let column = letters.iter().fold(0, |sum, letter| sum * 26 + u32::from(letter - b'A') + 1);
        self.0 = rest;
        Some((self.number()?.checked_sub(1)?, column.checked_sub(1)?))
    }

    #[inline(always)]
    fn float(&mut self) -> Option<f64> {
        let start = self.0;
        if let Some(whole) = self.number().filter(|_| self.0.starts_with(b"<")) {
            return Some(whole.into());
        }
        let (value, length) = fast_float2::parse_partial(start).ok()?;
        self.0 = &start[length..];
        Some(value)
    }

    /// Gives `take` the cell that follows `<c r="`. Returning the value instead would cost a slow copy of it.
    #[inline(always)]
    pub fn cell<T>(
        &mut self,
        strings: &'a Strings,
        dates: &[Option<bool>],
        is_1904: bool,
        take: impl FnOnce(Position, &DataRef, usize) -> T,
    ) -> Option<T> {
        let at = self.position()?;
        let style = if self.eat(b"\" s=\"") { self.number()? as usize } else { 0 };
        self.eat(b"\"").then_some(())?;
        let kind = if self.eat(b" t=\"") { self.until(b'"')? } else { b"n" };
        if self.eat(b"/>") || self.eat(b" />") || self.eat(b"></c>") {
            return Some(take(at, &DataRef::Empty, style));
        }
        if kind == b"inlineStr" && self.eat(b"><is>") {
            let (xml, rest) = self.0.split_at(memmem::find(self.0, b"</is></c>")?);
            self.0 = &rest[9..];
            return Some(take(at, &DataRef::String(plain_text(xml)?.into_owned()), style));
        }
        if self.eat(b"><f") {
            self.0 = &self.0[memchr(b'<', self.0)? - 1..];
            self.0 = self.0[1..].strip_prefix(b"</f").unwrap_or(self.0);
        }
        self.eat(b"><v>").then_some(())?;
        let value = match kind {
            b"s" => DataRef::SharedString(strings.get(self.number()? as usize)?),
            b"b" if self.eat(b"0") => DataRef::Bool(false),
            b"b" if self.eat(b"1") => DataRef::Bool(true),
            b"n" => {
                let value = self.float()?;
                match dates.get(style).copied().unwrap_or(Some(false))? {
                    true => DataRef::DateTime(ExcelDateTime::new(value, ExcelDateTimeType::DateTime, is_1904)),
                    false => DataRef::Float(value),
                }
            }
            _ => return None,
        };
        self.eat(b"</v></c>").then(|| take(at, &value, style))
    }
}
