//! Writes JSON strings straight into byte buffers.

use crate::scan::find_json_special;

/// Appends the first `len` bytes of `source`. Where `source` is long enough, a short text is copied
/// as one block of a fixed size and then cut, which is much faster than a copy of its own length.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, source: &[u8], len: usize) {
    match source.first_chunk::<32>() {
        Some(block) if len <= 32 => {
            let end = out.len() + len;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[..len]),
    }
}

pub fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    write_escaped(out, text, true);
}

/// Returns whether there was a U+0000 to leave out.
pub fn write_string_without_nul(out: &mut Vec<u8>, text: &[u8]) -> bool {
    write_escaped(out, text, false)
}

/// Returns whether the text holds a U+0000.
#[inline]
fn write_escaped(out: &mut Vec<u8>, source: &[u8], keep_nul: bool) -> bool {
    let (mut from, mut has_nul) = (0, false);
    out.push(b'"');
    while let Some(at) = find_json_special(source, from) {
        append(out, &source[from..], at - from);
        has_nul |= source[at] == 0;
        match source[at] {
            0 if !keep_nul => {}
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            byte => out.extend_from_slice(&[
                b'\\',
                b'u',
                b'0',
                b'0',
                b'0' + (byte >> 4),
                b"0123456789abcdef"[usize::from(byte & 15)],
            ]),
        }
        from = at + 1;
    }
    out.extend_from_slice(&source[from..]);
    out.push(b'"');
    has_nul
}

/// Writes `"name":`.
pub fn write_key(out: &mut Vec<u8>, name: &str) {
    write_string(out, name.as_bytes());
    out.push(b':');
}
