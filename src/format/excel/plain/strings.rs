//! A workbook's shared strings.

use std::io::Read;

use memchr::memmem;
use quick_xml::escape::unescape;

use super::blocks::blocks;

#[derive(Default)]
pub struct Strings {
    text: String,
    /// Where each one ends. They are looked up at random, so the list is kept small.
    ends: Vec<u32>,
}

/// Marks the end of a string that is not plain.
const NOT_PLAIN: u32 = 1 << 31;

/// The text of `<t>…</t>`, unless it has runs, line-end rules or Excel's `_x000D_` escapes.
pub fn plain_text(xml: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    let kept = xml.strip_prefix(b"<t xml:space=\"preserve\">");
    let text = str::from_utf8(kept.or(xml.strip_prefix(b"<t>"))?.strip_suffix(b"</t>")?).ok()?;
    if kept.is_none() && text.trim().len() != text.len() {
        return None;
    }
    if !text.bytes().any(|byte| matches!(byte, b'<' | b'\r' | b'_' | b'&')) {
        return Some(text.into());
    }
    let is_plain = !text.contains(['<', '\r']) && !text.contains("_x");
    is_plain.then(|| unescape(text).ok()).flatten()
}

impl Strings {
    pub fn read(part: impl Read + Send) -> Option<Self> {
        let mut strings = Self::default();
        let (opener, closer) = (memmem::Finder::new("<si"), memmem::Finder::new("</si>"));
        blocks(part, closer.needle(), |mut xml| {
            while let Some(start) = opener.find(xml) {
                let item = xml[start..].strip_prefix(b"<si>")?;
                let length = closer.find(item)?;
                let text = plain_text(&item[..length]);
                strings.text += text.as_deref().unwrap_or_default();
                let end = u32::try_from(strings.text.len()).ok().filter(|&end| end < NOT_PLAIN)?;
                strings.ends.push(if text.is_some() { end } else { end | NOT_PLAIN });
                xml = &item[length..];
            }
            Some(())
        })?;
        Some(strings)
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&str> {
        let end = *self.ends.get(index).filter(|&&end| end < NOT_PLAIN)?;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] & !NOT_PLAIN);
        Some(&self.text[start as usize..end as usize])
    }
}
