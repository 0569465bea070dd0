//! The text that databases export, in which a backslash escapes tabs and line ends and `\N` is null.

use super::grammar::Dialect;
use super::trial::Trial;
use crate::base::rules::Rule;
use crate::format::ReadOptions;
use crate::value::row::Kind;

/// What a backslash and this byte stand for.
pub fn escaped(byte: u8) -> Option<u8> {
    Some(match byte {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'v' => 0x0B,
        b'f' => 0x0C,
        b'Z' => 0x1A,
        b'0' => 0,
        b'\\' | b'"' | b'\'' | b'\t' | b'\n' | b'\r' => byte,
        _ => return None,
    })
}

/// The bytes that follow a backslash, or `None` if some backslash escapes nothing, as in `C:\users`.
pub fn escapes_in(mut text: &[u8], delimiter: u8) -> Option<Vec<u8>> {
    let mut found = Vec::new();
    while let Some(&[_, next]) = memchr::memchr(b'\\', text).and_then(|at| {
        let pair = text.get(at..at + 2)?;
        text = &text[at + 2..];
        Some(pair)
    }) {
        (escaped(next).is_some() || [b'N', b'.', delimiter].contains(&next)).then_some(())?;
        found.push(next);
    }
    Some(found)
}

/// The better reading, if the text is such an export. `C:\new` may be a path, so it takes a null or the config to show that.
pub fn as_dump<'a>(usual: &Trial<'a>, bytes: &'a [u8], is_last: bool, options: &ReadOptions) -> Option<Trial<'a>> {
    let allows = options.follows(Rule::Backslashes) && options.escape.is_none_or(|given| given == Some(b'\\'));
    let found = allows.then(|| escapes_in(bytes, usual.dialect.delimiter[0]))??;
    if found.is_empty() && options.escape.is_none() {
        return None;
    }
    // MySQL leaves a carriage return as it is.
    let universal_newlines = usual.dialect.universal_newlines && !bytes.contains(&b'\n');
    let dialect = Dialect { escape: Some(b'\\'), is_dump: true, universal_newlines, ..usual.dialect.clone() };
    let mut dump = Trial::new(dialect.clone(), bytes, is_last);
    let has_null = dump.grid.cells.iter().any(|cell| cell.kind == Kind::Null);
    // Between tabs nothing needs quotes, so they are text unless a whole column has them.
    if has_null && options.quote.is_none() && dialect.delimiter == b"\t" {
        let unquoted = Trial::new(Dialect { quote: None, ..dialect }, bytes, is_last);
        if !unquoted.has_column_wrapped_in(b'"') && unquoted.evenness() >= dump.evenness() {
            dump = unquoted;
        }
    }
    let joins_lines = found.iter().any(|byte| matches!(byte, b'\n' | b'\r')) && dump.evenness() > usual.evenness();
    let is_shown = has_null || options.escape.is_some() || joins_lines && dump.is_flawless();
    (is_shown && dump.evenness() >= usual.evenness()).then_some(dump)
}
