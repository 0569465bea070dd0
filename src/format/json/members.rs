//! The members of an object and the items of an array, by their brackets and quotes alone.

use super::lenient::{comment_end, skip_blanks};
use super::syntax::{self, SyntaxError, Value};
use crate::base::scan::mask_any;
use crate::value::row::{Cell, Kind};

/// The end of the value at `start`, by its brackets and quotes alone.
pub fn value_end(bytes: &[u8], start: usize) -> Option<usize> {
    if !matches!(bytes[start], b'{' | b'[' | b'"') {
        return bytes[start + 1..]
            .iter()
            .position(|byte| b",]}[{\"/ \t\r\n".contains(byte))
            .map(|length| start + 1 + length);
    }
    let (mut depth, mut in_string, mut unseen_until) = (0usize, false, 0);
    for block in (start..bytes.len()).step_by(64) {
        let mut mask = mask_any(bytes, block, *b"\"\\{}[]/");
        while mask != 0 {
            let at = block + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            match bytes[at] {
                _ if at < unseen_until => continue,
                b'"' => in_string = !in_string,
                b'\\' => unseen_until = at + 2,
                _ if in_string => continue,
                b'/' => unseen_until = comment_end(bytes, at, false)?,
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

/// What stands between the brackets of the value that starts the text. The last may be cut off, as the text may be.
/// Of an object it gives keys and values by turns.
pub fn items(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 1;
    std::iter::from_fn(move || {
        let mut start = skip_blanks(text, at.min(text.len()), true)?;
        if matches!(text.get(start)?, b',' | b':') {
            start = skip_blanks(text, start + 1, true)?;
        }
        if matches!(text.get(start)?, b']' | b'}') {
            return None;
        }
        at = value_end(text, start).unwrap_or(text.len());
        Some(&text[start..at])
    })
}

/// Each key, without its quotes and with its escapes, and its value.
pub fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut items = items(object);
    std::iter::from_fn(move || Some((inside_quotes(items.next()?)?, items.next()?)))
}

pub fn inside_quotes(string: &[u8]) -> Option<&[u8]> {
    string.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

/// For what stands between a string's quotes.
pub fn key_as_text(key: &[u8]) -> String {
    let mut text = Vec::new();
    syntax::unescape(key, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// Checks one value, and appends the text of its cell.
pub fn write_cell(value: &[u8], out: &mut Vec<u8>, depth: usize) -> Result<Cell, SyntaxError> {
    let Value { kind, end, plain } = match value[0] {
        b'{' | b'[' => syntax::nested(value, 0, depth, &mut Vec::new())?,
        _ => syntax::scalar(value, 0)?,
    };
    let start = out.len();
    match kind {
        _ if end < value.len() => return Err(SyntaxError::At(end)),
        Kind::String | Kind::Broken => syntax::unescape(&value[1..end - 1], out),
        _ => out.extend_from_slice(value),
    }
    Ok(Cell::new(kind, start..out.len(), plain))
}

pub fn is_list_of_plain_values(value: &[u8]) -> bool {
    value.starts_with(b"[") && items(value).next().is_some_and(|first| !matches!(first[0], b'{' | b'['))
}
