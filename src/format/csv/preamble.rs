//! A block of `#` comments above the header. It may be longer than a head, and its prose would mislead detection.

use anyhow::Result;

use super::cutter::lookahead;
use super::detect::{Hints, detect};
use crate::format::HEAD_BYTES;
use crate::input::Text;

/// A header that is written as a comment is among this many last ones.
const NEAR_TABLE: usize = 3;

pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

fn block_len(bytes: &[u8]) -> usize {
    lines(bytes).take_while(|line| line.starts_with(b"#") || line.trim_ascii().is_empty()).map(<[u8]>::len).sum()
}

/// How many of the pending bytes are comments, less any last lines that may be the header.
pub fn comment_bytes(text: &mut Text, hints: Hints) -> Result<usize> {
    if !text.pending().starts_with(b"#") {
        return Ok(0);
    }
    while block_len(text.pending()) + HEAD_BYTES > text.pending().len() && !text.is_exhausted() {
        if text.pending().len() > lookahead(hints.options.limits) {
            return Ok(0);
        }
        text.fill(text.pending().len() * 2)?;
    }
    let (block, rest) = text.pending().split_at(block_len(text.pending()));
    let trial = detect(&rest[..rest.len().min(HEAD_BYTES)], text.is_exhausted() && rest.len() <= HEAD_BYTES, hints);
    let Some(first) = trial.grid.rows.first() else { return Ok(0) };
    let is_like_row = |line: &[u8]| {
        let cells = memchr::memmem::find_iter(line, &trial.dialect.delimiter).count() + 1;
        let is_padded = line.trim_ascii_end().ends_with(&trial.dialect.delimiter.repeat(cells - 1));
        cells == first.cells.len() && !is_padded
    };
    let comments: Vec<&[u8]> = lines(block).collect();
    let is_prose = |line: &&&[u8]| line.starts_with(b"# ") || line.trim_ascii().is_empty() || !is_like_row(line);
    // `#1001,Ada` is a row. One line may be a header such as `# of items`, and misleads nothing.
    if comments.iter().filter(is_prose).count() * 2 < comments.len() || comments.len() == 1 {
        return Ok(0);
    }
    let header = comments.iter().rev().take(NEAR_TABLE).position(|line| is_like_row(line));
    Ok(comments[..comments.len() - header.map_or(0, |from_end| from_end + 1)].iter().map(|line| line.len()).sum())
}
