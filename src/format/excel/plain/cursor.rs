//! Reads cells in their plainest form. Any other form gives `None`.

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};
use memchr::{memchr, memmem};

use super::Position;
use super::strings::{Strings, plain_text};

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    let is_short = (1..=9).contains(&digits.len());
    is_short.then(|| {
        digits.iter().try_fold(0, |value, digit| digit.is_ascii_digit().then(|| value * 10 + u32::from(digit - b'0')))
    })?
}

/// `B3` as a row and a column from 0.
#[inline]
fn position(name: &[u8]) -> Option<Position> {
    let (letters, digits) = name.split_at(name.iter().take(4).position(|byte| !byte.is_ascii_uppercase())?);
    let column = letters.iter().fold(0, |sum, letter| sum * 26 + u32::from(letter - b'A') + 1);
    Some((number(digits)?.checked_sub(1)?, column.checked_sub(1)?))
}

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

    /// What follows `<c r="`.
    #[inline(always)]
    pub fn cell(
        &mut self,
        strings: &'a Strings,
        dates: &[Option<bool>],
        is_1904: bool,
    ) -> Option<(Position, DataRef<'a>, usize)> {
        let at = position(self.until(b'"')?)?;
        let style = if self.eat(b" s=\"") { number(self.until(b'"')?)? as usize } else { 0 };
        let kind = if self.eat(b" t=\"") { self.until(b'"')? } else { b"n" };
        if self.eat(b"/>") || self.eat(b" />") || self.eat(b"></c>") {
            return Some((at, DataRef::Empty, style));
        }
        if kind == b"inlineStr" && self.eat(b"><is>") {
            let (xml, rest) = self.0.split_at(memmem::find(self.0, b"</is></c>")?);
            self.0 = &rest[9..];
            return Some((at, DataRef::String(plain_text(xml)?.into_owned()), style));
        }
        if self.eat(b"><f") {
            self.0 = &self.0[memchr(b'<', self.0)? - 1..];
            self.0 = self.0[1..].strip_prefix(b"</f").unwrap_or(self.0);
        }
        let text = self.eat(b"><v>").then(|| self.until(b'<'))??;
        let value = match kind {
            b"s" => DataRef::SharedString(strings.get(number(text)? as usize)?),
            b"b" => DataRef::Bool(number(text).filter(|&value| value < 2 && text.len() == 1)? == 1),
            b"n" => {
                let value = number(text).map(f64::from).or_else(|| str::from_utf8(text).ok()?.parse().ok())?;
                match dates.get(style).copied().unwrap_or(Some(false))? {
                    true => DataRef::DateTime(ExcelDateTime::new(value, ExcelDateTimeType::DateTime, is_1904)),
                    false => DataRef::Float(value),
                }
            }
            _ => return None,
        };
        self.eat(b"/v></c>").then_some((at, value, style))
    }
}
