//! Which lines of fixed-width text are rows, and which of those are its head.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::boxes::is_border;
use super::columns::{Columns, is_rule};
use crate::base::file_error::At;
use crate::base::finding::Finding;
use crate::format::ReadOptions;
use crate::input::Text;
use crate::shape::{Frame, Grid, HEAD_ROWS, Line};
use crate::value::row::Row;

/// Each whole line's span, and where the next starts.
pub fn lines_of(bytes: &[u8], is_last: bool) -> impl Iterator<Item = (Range<usize>, usize)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length);
        // A `\r` at the very end may be half of a line end.
        if at == bytes.len() || !is_last && matches!(bytes[end..], [] | [b'\r']) {
            return None;
        }
        let next = bytes.len().min(end + 1 + usize::from(bytes[end..].starts_with(b"\r\n")));
        // A printer's form feed takes no place.
        let start = std::mem::replace(&mut at, next);
        Some((start + usize::from(bytes[start] == 0x0C)..end, next))
    })
}

pub fn is_comment(line: &[u8], options: &ReadOptions) -> bool {
    options.shape.comment_prefix.as_ref().is_some_and(|prefix| line.starts_with(prefix))
}

pub struct Layout {
    pub columns: Columns,
    pub options: Arc<ReadOptions>,
    pub frame: Arc<Frame>,
}

impl Layout {
    /// Whether a line is a row. `gap` counts the blank ones above the next row.
    #[inline]
    pub fn is_row(&self, line: &[u8], gap: &mut u32) -> bool {
        match line.trim_ascii_start().first() {
            None => *gap = gap.saturating_add(1),
            Some(b'-' | b'=' | b'_' | b'+') if is_rule(line) => {}
            Some(b'-' | b'=' | b'+' | b'|' | b':' | 0xE2)
                if matches!(self.columns, Columns::Barred(_)) && is_border(line) => {}
            Some(_) => return !is_comment(line, &self.options),
        }
        false
    }

    pub fn take_head(&self, text: &mut Text) -> Result<(Frame, Vec<Finding>)> {
        let (bytes, shape) = (text.pending(), &self.options.shape);
        let (mut lines, mut ends, mut gap) = (Vec::new(), vec![0], 0);
        for ((raw, next), number) in lines_of(bytes, text.is_exhausted()).zip(text.line..) {
            if lines.len() < HEAD_ROWS && self.is_row(&bytes[raw.clone()], &mut gap) {
                let mut cells = Vec::new();
                self.columns.split(bytes, raw.clone(), false, usize::MAX, &mut cells);
                let gap = std::mem::take(&mut gap);
                lines.push(Line::new(&Row { source: bytes, cells: &cells, raw, gap, ..Row::default() }, number));
                ends.push(next);
            }
        }
        let grid = Grid::of_lines(lines.iter(), text.is_exhausted() && lines.len() < HEAD_ROWS);
        let head =
            grid.head(shape, self.options.limits, shape.skip_initial.is_none(), |_| 0).at(|| text.position(0))?;
        text.take(ends[head.rows]);
        lines.truncate(head.rows);
        Ok(Frame::new(&grid, head, lines))
    }
}
