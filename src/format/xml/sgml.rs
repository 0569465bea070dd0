//! Bank statements in OFX 1, whose values have no end tags.

use std::collections::HashSet;

use anyhow::Result;

use crate::base::rules::Rule;
use crate::format::{ReadOptions, TextFile};
use crate::input::Text;

pub fn matches(head: &[u8], options: &ReadOptions) -> bool {
    head.starts_with(b"OFXHEADER:") && options.follows(Rule::Sgml)
}

/// Only the whole text shows which tags are never closed, so it is held in memory.
pub fn as_xml(text: &mut Text, file: &TextFile) -> Result<Vec<u8>> {
    while !text.is_exhausted() {
        file.options.limits.check_in_memory(file.stored_bytes, 8 * text.pending().len() as u64)?;
        text.fill(2 * text.pending().len())?;
    }
    let sgml = String::from_utf8_lossy(text.pending());
    let mut pieces = sgml.split('<');
    // The lines of the header stay, so that errors name the right line.
    let mut xml = "\n".repeat(pieces.next().unwrap_or_default().matches('\n').count());
    let tags = pieces.map(|piece| piece.split_once('>').unwrap_or((piece, "")));
    let closed: HashSet<&str> = tags.clone().filter_map(|(tag, _)| tag.strip_prefix('/')).collect();
    let mut tags = tags.peekable();
    while let Some((tag, after)) = tags.next() {
        let value = after.trim();
        let is_closed_next = tags.peek().is_some_and(|(next, _)| next.strip_prefix('/') == Some(tag));
        let has_no_end = !tag.starts_with(['/', '!', '?']) && !tag.ends_with('/') && !is_closed_next;
        if has_no_end && (!value.is_empty() || !closed.contains(tag)) {
            xml += &format!("<{tag}>{value}</{tag}>{}", "\n".repeat(after.matches('\n').count()));
        } else {
            xml += &format!("<{tag}>{after}");
        }
    }
    Ok(xml.into_bytes())
}
