//! Writes JSON strings straight into byte buffers.

use crate::base::scan::{mask_json_special, window};

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";
/// For each byte, what follows the backslash, or 0.
const SHORT_ESCAPES: [u8; 256] = {
    let mut table = [0; 256];
    (table[b'"' as usize], table[b'\\' as usize]) = (b'"', b'\\');
    (table[b'\n' as usize], table[b'\r' as usize], table[b'\t' as usize]) = (b'n', b'r', b't');
    table
};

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
    while from < source.len() {
        // A whole block is copied, and then cut back to its first byte that needs an escape.
        let block = window(source, from);
        let (start, most) = (out.len(), block.len().min(source.len() - from));
        let clean = most.min(mask_json_special(&block).trailing_zeros() as usize);
        out.extend_from_slice(&block);
        out.truncate(start + clean);
        from += clean;
        if clean == most {
            continue;
        }
        let byte = source[from];
        has_nul |= byte == 0;
        match SHORT_ESCAPES[usize::from(byte)] {
            0 if byte == 0 && !keep_nul => {}
            0 => out.extend_from_slice(&[
                b'\\',
                b'u',
                b'0',
                b'0',
                b'0' + (byte >> 4),
                HEX_DIGITS[usize::from(byte & 15)],
            ]),
            letter => out.extend_from_slice(&[b'\\', letter]),
        }
        from += 1;
    }
    out.push(b'"');
    has_nul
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
        }
    }
}
