//! Finds where tags and elements end, and checks nothing. Each function gives `None` if it needs more text.

use memchr::memmem;

use crate::base::scan::{find_any, mask_any};

#[derive(Clone, Copy, PartialEq)]
pub enum Markup {
    Start,
    /// A tag such as `<a/>`.
    Empty,
    End,
    CData,
    /// A comment, or the like.
    Other,
}

/// What starts with the `<` at `at`, and where that ends.
#[inline]
pub fn markup_at(bytes: &[u8], at: usize) -> Option<(Markup, usize)> {
    let past = |end: &[u8], from: usize| Some(from + memmem::find(bytes.get(from..)?, end)? + end.len());
    Some(match &bytes[at + 1..] {
        [b'!', b'-', ..] => (Markup::Other, past(b"-->", at + 4)?),
        [b'!', b'[', ..] => (Markup::CData, past(b"]]>", at)?),
        [b'!', ..] => (Markup::Other, declaration_end(bytes, at)?),
        [b'?', ..] => (Markup::Other, past(b"?>", at)?),
        [b'/', ..] => (Markup::End, tag_end(bytes, at)?),
        _ => {
            let end = tag_end(bytes, at)?;
            (if bytes[end - 2] == b'/' { Markup::Empty } else { Markup::Start }, end)
        }
    })
}

#[inline]
fn tag_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += find_any(&bytes[at..], *b">\"'")? + 1;
        if bytes[at - 1] == b'>' {
            return Some(at);
        }
        at += find_any(&bytes[at..], [bytes[at - 1]])? + 1;
    }
}

/// A `<!DOCTYPE` may hold further declarations, with comments among them.
fn declaration_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        at += find_any(&bytes[at..], *b"<>\"'")? + 1;
        match bytes[at - 1] {
            b'<' if bytes[at..].starts_with(b"!--") => at += memmem::find(&bytes[at..], b"-->")? + 3,
            b'<' => depth += 1,
            b'>' if depth <= 1 => return Some(at),
            b'>' => depth -= 1,
            quote => at += find_any(&bytes[at..], [quote])? + 1,
        }
    }
}

fn ends_name(byte: &u8) -> bool {
    matches!(byte, b'>' | b'/' | b' ' | b'\t' | b'\r' | b'\n')
}

/// With its prefix.
#[inline]
pub fn name_of(tag: &[u8]) -> &[u8] {
    let inside = tag.strip_prefix(b"</").unwrap_or(&tag[1..]);
    &inside[..inside.iter().position(ends_name).unwrap_or(inside.len())]
}

#[inline]
pub fn without_prefix(name: &[u8]) -> &[u8] {
    name.iter().position(|&byte| byte == b':').map_or(name, |colon| &name[colon + 1..])
}

/// The end of the element whose start tag has this name and ends at `from`. Only tags of that name are looked at.
/// One that nests past `most_depth` takes all the text, so that whoever parses it refuses it at once.
#[inline]
pub fn element_end(bytes: &[u8], from: usize, name: &[u8], most_depth: usize) -> Option<usize> {
    let is_own = |tag: &[u8]| tag.get(name.len()).is_some_and(ends_name) && tag.starts_with(name);
    let (mut depth, mut seen_until) = (1usize, from);
    for block in (from..bytes.len()).step_by(64) {
        let mut mask = mask_any(bytes, block, [b'<']);
        while mask != 0 {
            let at = block + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            let matters = match &bytes[at + 1..] {
                [b'!' | b'?', ..] => true,
                [b'/', tag @ ..] | tag => is_own(tag),
            };
            if !matters || at < seen_until {
                continue;
            }
            let markup;
            (markup, seen_until) = markup_at(bytes, at)?;
            match markup {
                Markup::Start if depth > most_depth => return Some(bytes.len()),
                Markup::Start => depth += 1,
                Markup::End if depth == 1 => return Some(seen_until),
                Markup::End => depth -= 1,
                _ => {}
            }
        }
    }
    None
}
