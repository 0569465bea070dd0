//! Checks JSON values and finds their ends, without recursion. Strings are scanned by vectors.

use crate::base::scan::{find_json_special, mask_digits, window};
use crate::value::count_digits;
use crate::value::number::EXPONENTS;
use crate::value::row::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyntaxError {
    /// The text is no JSON at this offset.
    At(usize),
    TooDeep,
}

#[derive(Clone, Copy)]
pub struct Value {
    pub kind: Kind,
    pub end: usize,
    /// A string has no escapes. A nested value can be sent as it is.
    pub plain: bool,
}

#[inline(always)]
pub fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t' | b'\n' | b'\r') = bytes.get(at) {
        at += 1;
    }
    at
}

#[inline(always)]
pub fn expect(bytes: &[u8], at: usize, byte: u8) -> Result<usize, SyntaxError> {
    if bytes.get(at) == Some(&byte) { Ok(at + 1) } else { Err(SyntaxError::At(at)) }
}

fn hex(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..at + 4)?.iter().try_fold(0, |value, &digit| Some(value * 16 + char::from(digit).to_digit(16)? as u16))
}

/// The character of the escape at `at`, if it is one, and the escape's end.
fn escape(bytes: &[u8], at: usize) -> Result<(Option<char>, usize), SyntaxError> {
    let simple = match bytes.get(at + 1) {
        Some(b'u') => {
            let first = hex(bytes, at + 2).ok_or(SyntaxError::At(at))?;
            let second = hex(bytes, at + 8).filter(|_| bytes[at + 6..].starts_with(b"\\u"));
            let decoded = char::decode_utf16([first].into_iter().chain(second)).next().and_then(Result::ok);
            return Ok((decoded, at + 6 * decoded.map_or(1, char::len_utf16)));
        }
        Some(&same @ (b'"' | b'\\' | b'/')) => char::from(same),
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        _ => return Err(SyntaxError::At(at)),
    };
    Ok((Some(simple), at + 2))
}

/// The string whose opening quote is at `at`. Its kind is `Broken` if it holds half a surrogate pair.
#[inline(always)]
pub fn string(bytes: &[u8], at: usize) -> Result<Value, SyntaxError> {
    let mut value = Value { kind: Kind::String, end: expect(bytes, at, b'"')?, plain: true };
    loop {
        let special = find_json_special(bytes, value.end).ok_or(SyntaxError::At(bytes.len()))?;
        match bytes[special] {
            b'"' => return Ok(Value { end: special + 1, ..value }),
            b'\\' => {
                let (character, end) = escape(bytes, special)?;
                value = Value { kind: if character.is_some() { value.kind } else { Kind::Broken }, end, plain: false };
            }
            _ => return Err(SyntaxError::At(special)),
        }
    }
}

/// Decodes the inside of a string that [`string`] has accepted.
pub fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', text) {
        let (character, end) = escape(text, at).unwrap_or((None, at + 1));
        out.extend_from_slice(&text[..at]);
        out.extend_from_slice(character.unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[end..];
    }
    out.extend_from_slice(text);
}

#[inline(always)]
fn number(bytes: &[u8], start: usize) -> Result<Value, SyntaxError> {
    let digits = |at: usize| match mask_digits(&window(bytes, at), 32).trailing_ones() as usize {
        0 => Err(SyntaxError::At(at)),
        32 => Ok(at + count_digits(&bytes[at..])),
        count => Ok(at + count),
    };
    let first = start + usize::from(bytes[start] == b'-');
    let whole_end = if bytes.get(first) == Some(&b'0') { first + 1 } else { digits(first)? };
    let (mut end, mut kind) = (whole_end, Kind::Number);
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(end) {
        let power = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        end = digits(power)?;
        let sign = if bytes[power - 1] == b'-' { -1 } else { 1 };
        if parse::<i32>(&bytes[power..end]).is_none_or(|power| !EXPONENTS.contains(&(sign * power))) {
            kind = Kind::Long;
        }
    }
    // No integer is -0.
    if end == whole_end && (first == start || bytes[first] != b'0') {
        kind = if end - first <= 18 || parse::<i64>(&bytes[start..end]).is_some() { Kind::Integer } else { Kind::Long };
    }
    Ok(Value { kind, end, plain: true })
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

#[inline(always)]
pub fn scalar(bytes: &[u8], at: usize) -> Result<Value, SyntaxError> {
    let word = |word: &str, kind| match bytes[at..].starts_with(word.as_bytes()) {
        true => Ok(Value { kind, end: at + word.len(), plain: true }),
        false => Err(SyntaxError::At(at)),
    };
    match bytes.get(at) {
        Some(b'"') => string(bytes, at),
        Some(b'-') if bytes.get(at + 1) == Some(&b'I') => word("-Infinity", Kind::Error),
        Some(b'0'..=b'9' | b'-') => number(bytes, at),
        Some(b'n') => word("null", Kind::Null),
        Some(b't') => word("true", Kind::Boolean),
        Some(b'f') => word("false", Kind::Boolean),
        Some(b'N') => word("NaN", Kind::Error),
        Some(b'I') => word("Infinity", Kind::Error),
        _ => Err(SyntaxError::At(at)),
    }
}

/// The object or array at `start`, which may nest `depth` deep. `open` is scratch space.
pub fn nested(bytes: &[u8], start: usize, depth: usize, open: &mut Vec<u8>) -> Result<Value, SyntaxError> {
    let (mut at, mut plain) = (start, true);
    let token = |value: Value, from: usize, plain: &mut bool| {
        *plain &= !matches!(value.kind, Kind::Error | Kind::Broken)
            && (value.plain || memchr::memmem::find(&bytes[from..value.end], b"\\u0000").is_none());
        value.end
    };
    open.clear();
    loop {
        if open.last() == Some(&b'}') {
            let key_end = token(string(bytes, at)?, at, &mut plain);
            at = skip_space(bytes, expect(bytes, skip_space(bytes, key_end), b':')?);
        }
        if let Some(&bracket @ (b'{' | b'[')) = bytes.get(at) {
            if open.len() >= depth {
                return Err(SyntaxError::TooDeep);
            }
            // In ASCII, each closing bracket comes two after its opening one.
            open.push(bracket + 2);
            at = skip_space(bytes, at + 1);
            if bytes.get(at) != open.last() {
                continue;
            }
        } else {
            at = skip_space(bytes, token(scalar(bytes, at)?, at, &mut plain));
        }
        while bytes.get(at).is_some_and(|byte| Some(byte) == open.last()) {
            open.pop();
            if open.is_empty() {
                let kind = if bytes[start] == b'{' { Kind::Object } else { Kind::Array };
                return Ok(Value {
                    kind,
                    end: at + 1,
                    plain: plain && memchr::memchr2(b'\n', b'\r', &bytes[start..at]).is_none(),
                });
            }
            at = skip_space(bytes, at + 1);
        }
        at = skip_space(bytes, expect(bytes, at, b',')?);
    }
}

/// Whether the text is one object or array, as `kind` says.
pub fn is_valid(text: &[u8], kind: Kind, depth: usize) -> bool {
    matches!(text.first(), Some(b'{' | b'['))
        && nested(text, 0, depth, &mut Vec::new()).is_ok_and(|value| value.kind == kind && value.end == text.len())
}

/// What [`mend`] had to change, beyond white space.
#[derive(Clone, Copy, Default)]
pub struct Mended {
    pub removed_nul: bool,
    pub replaced_value: bool,
}

/// The numbers of valid JSON, as they are written.
pub fn numbers_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + text.get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9'))?;
            at = scalar(text, start).ok()?.end;
            if text[start] != b'"' {
                return Some(&text[start..at]);
            }
        }
    })
}

/// Copies a value that [`nested`] has accepted as strict JSON on one line, with no U+0000.
pub fn mend(text: &[u8], out: &mut Vec<u8>) -> Mended {
    let (mut mended, mut at, mut decoded) = (Mended::default(), 0, Vec::new());
    while let Some(&byte) = text.get(at) {
        let Ok(value) = scalar(text, at) else {
            out.extend(Some(byte).filter(|byte| !byte.is_ascii_whitespace()));
            at += 1;
            continue;
        };
        mended.replaced_value |= matches!(value.kind, Kind::Error | Kind::Broken);
        if value.kind == Kind::Error {
            out.extend_from_slice(b"null");
        } else if value.plain {
            out.extend_from_slice(&text[at..value.end]);
        } else {
            decoded.clear();
            unescape(&text[at + 1..value.end - 1], &mut decoded);
            mended.removed_nul |= crate::base::json_text::write_string_without_nul(out, &decoded, decoded.len());
        }
        at = value.end;
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_accepts_what_serde_accepts() {
        let pieces = [
            "[",
            "]",
            "{",
            "}",
            ",",
            ":",
            "\"a\"",
            "\"\\u00e9\\n\"",
            "1",
            "-0.5e3 ",
            "01",
            "true",
            "null",
            " ",
            "\"",
            "\\",
            "\"k\":",
        ];
        let (mut random, mut valid) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..30_000 {
            let text = format!(
                "[{}]",
                (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
            );
            let expected = serde_json::from_str::<serde_json::Value>(&text).ok();
            assert_eq!(is_valid(text.as_bytes(), Kind::Array, 128), expected.is_some(), "{text}");
            if expected.is_some() {
                let mut mended = Vec::new();
                mend(text.as_bytes(), &mut mended);
                assert_eq!(serde_json::from_slice(&mended).ok(), expected);
                valid += 1;
            }
        }
        assert!(valid > 1000);
    }
}
