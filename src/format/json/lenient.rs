//! Comments and trailing commas, which people put in JSON.

use super::syntax::{is_valid, skip_space};
use crate::value::row::Kind;

/// The end of the comment at `at`: `at` itself if there is none, and `None` if more text is needed to tell.
pub fn comment_end(bytes: &[u8], at: usize, is_last: bool) -> Option<usize> {
    match &bytes[at..] {
        [b'/', b'/', rest @ ..] => {
            memchr::memchr2(b'\n', b'\r', rest).map(|end| at + 2 + end).or(is_last.then_some(bytes.len()))
        }
        [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|end| at + 4 + end),
        [b'/'] if !is_last => None,
        _ => Some(at),
    }
}

/// Passes over spaces and comments.
#[inline]
pub fn skip_blanks(bytes: &[u8], mut at: usize, is_last: bool) -> Option<usize> {
    loop {
        at = skip_space(bytes, at);
        match comment_end(bytes, at, is_last)? {
            end if end == at => return Some(at),
            end => at = end,
        }
    }
}

/// Writes spaces over the comments and trailing commas, so that every offset and line stays as it is.
pub fn blank_out(bytes: &mut [u8]) {
    let (mut at, mut in_string, mut comma, mut last) = (0, false, None, 0);
    while let Some(&byte) = bytes.get(at) {
        let comment = if in_string { at } else { comment_end(bytes, at, true).unwrap_or(at) };
        if comment > at {
            bytes[at..comment].iter_mut().filter(|byte| !matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
            at = comment;
            continue;
        }
        match (byte, comma) {
            (b'\\', _) if in_string => at += 1,
            (b'"', _) => in_string = !in_string,
            (b']' | b'}', Some(comma)) if !in_string => bytes[comma] = b' ',
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            comma = (byte == b',' && !in_string && !matches!(last, b'[' | b'{' | b',')).then_some(at);
            last = byte;
        }
        at += 1;
    }
}

/// The line as a strict object, if comments and trailing commas are all that keeps it from being one. Any other line
/// must stay as it is written, since it is rescued.
pub fn object_in_line(line: &[u8], depth: usize) -> Option<Vec<u8>> {
    let mut line = line.to_vec();
    blank_out(&mut line);
    let line = line.trim_ascii();
    let object = line.strip_suffix(b",").unwrap_or(line).trim_ascii_end();
    is_valid(object, Kind::Object, depth).then(|| object.to_vec())
}
