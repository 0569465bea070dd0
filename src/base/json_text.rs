//! Writes JSON strings straight into byte buffers.

use crate::base::scan::{mask_json_special, window};

const BLOCK: usize = 64;
const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";
/// For each byte, what follows the backslash, or 0.
const SHORT_ESCAPES: [u8; 256] = {
    let mut table = [0; 256];
    (table[b'"' as usize], table[b'\\' as usize]) = (b'"', b'\\');
    (table[b'\n' as usize], table[b'\r' as usize], table[b'\t' as usize]) = (b'n', b'r', b't');
    table
};

pub fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    write_escaped(out, text, text.len(), true);
}

/// The text is the first `len` bytes of `onward`; any after them only make it quicker. Returns whether there was a
/// U+0000 to leave out.
pub fn write_string_without_nul(out: &mut Vec<u8>, onward: &[u8], len: usize) -> bool {
    write_escaped(out, onward, len, false)
}

/// Copies whole blocks, and cuts them back to the next byte that needs an escape. Returns whether one was U+0000.
#[inline]
fn write_escaped(out: &mut Vec<u8>, onward: &[u8], len: usize, keep_nul: bool) -> bool {
    let mut has_nul = false;
    out.push(b'"');
    for from in (0..len).step_by(BLOCK) {
        let padded;
        let bytes: &[u8; 2 * BLOCK] = match onward[from..].first_chunk() {
            Some(bytes) => bytes,
            None => {
                padded = window(onward, from);
                &padded
            }
        };
        let count = BLOCK.min(len - from);
        let mut specials = mask_json_special(bytes) & u64::MAX >> (BLOCK - count);
        // The last copy began at the block's byte `first`, and lies at `start`.
        let (mut first, mut start) = (0, out.len());
        out.extend_from_slice(&bytes[..BLOCK]);
        while specials != 0 {
            let at = specials.trailing_zeros() as usize;
            specials &= specials - 1;
            out.truncate(start + at - first);
            has_nul |= bytes[at] == 0;
            if bytes[at] != 0 || keep_nul {
                write_escape(out, bytes[at]);
            }
            (first, start) = (at + 1, out.len());
            out.extend_from_slice(&bytes[first..][..BLOCK]);
        }
        out.truncate(start + count - first);
    }
    out.push(b'"');
    has_nul
}

#[inline(always)]
fn write_escape(out: &mut Vec<u8>, byte: u8) {
    match SHORT_ESCAPES[usize::from(byte)] {
        0 => {
            out.extend_from_slice(b"\\u00");
            out.extend_from_slice(&[b'0' + (byte >> 4), HEX_DIGITS[usize::from(byte & 15)]]);
        }
        letter => out.extend_from_slice(&[b'\\', letter]),
    }
}

/// Writes `"name":`.
pub fn write_key(out: &mut Vec<u8>, name: &str) {
    write_string(out, name.as_bytes());
    out.push(b':');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_reads_back() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let text: String =
                (0..random.usize(..150)).map(|_| if random.u8(..8) == 0 { random.char(..='é') } else { 'a' }).collect();
            let mut out = Vec::new();
            write_string(&mut out, text.as_bytes());
            assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), text);
            out.clear();
            let onward = format!("{text}{}", "\"\0".repeat(random.usize(..80)));
            assert_eq!(write_string_without_nul(&mut out, onward.as_bytes(), text.len()), text.contains('\0'));
            assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), text.replace('\0', ""));
        }
    }
}
