//! Where the columns of a fixed-width file lie, and how a line is split at them.

use std::ops::Range;

use crate::value::row::{Cell, Kind};

/// Lines at each end of a table that may be titles or totals.
const MOST_OUTSIDERS: usize = 3;

/// Places count characters from 0.
pub enum Columns {
    /// Where each column ends.
    Given(Vec<usize>),
    /// The blank places between each column and the next.
    Found(Vec<Range<usize>>),
}

/// A line such as `---- ------`, which is drawn and holds nothing.
pub fn is_rule(line: &[u8]) -> bool {
    line.iter().all(|byte| b"-=_+| ".contains(byte))
        && line.windows(3).any(|three| matches!(three, b"---" | b"===" | b"___"))
}

fn filled_places(line: &[u8]) -> impl Iterator<Item = bool> {
    line.iter().filter(|&&byte| byte & 0xC0 != 0x80).map(|&byte| byte != b' ')
}

pub fn width_of(line: &[u8]) -> usize {
    filled_places(line).count()
}

fn with_line(filled: &[bool], line: &[u8]) -> Vec<bool> {
    let mut filled = filled.to_vec();
    for (place, is_filled) in filled_places(line).enumerate() {
        filled.resize(filled.len().max(place + 1), false);
        filled[place] |= is_filled;
    }
    filled
}

fn gaps_of(filled: &[bool]) -> Vec<Range<usize>> {
    let (mut gaps, mut start) = (Vec::new(), 0);
    for run in filled.chunk_by(|a, b| a == b) {
        if !run[0] && start > 0 && start + run.len() < filled.len() {
            gaps.push(start..start + run.len());
        }
        start += run.len();
    }
    gaps
}

impl Columns {
    pub fn given(widths: &[usize]) -> Self {
        let ends = widths.iter().scan(0usize, |end, width| {
            *end = end.saturating_add(*width);
            Some(*end)
        });
        Self::Given(ends.collect())
    }

    /// From the places that are blank in every line of the longest paragraph.
    pub fn find(lines: &[&[u8]]) -> Self {
        let paragraph = lines.split(|line| line.trim_ascii().is_empty()).rev().max_by_key(|lines| lines.len());
        let (rules, rows): (Vec<&[u8]>, Vec<&[u8]>) =
            paragraph.unwrap_or_default().iter().partition(|line| is_rule(line));
        if let Some(gaps) = rules.iter().map(|rule| gaps_of(&with_line(&[], rule))).find(|gaps| !gaps.is_empty()) {
            return Self::Found(gaps);
        }
        let outsiders = MOST_OUTSIDERS.min(rows.len() / 4);
        let inner = outsiders..rows.len() - outsiders;
        let mut filled = rows[inner.clone()].iter().fold(Vec::new(), |filled, line| with_line(&filled, line));
        // An outer line is of the table unless it runs across a gap, or has none of its own.
        let mut first = inner.start;
        for index in (0..inner.start).rev().chain(inner.end..rows.len()) {
            let (gaps, with) = (gaps_of(&filled), with_line(&filled, rows[index]));
            let closed = gaps.iter().filter(|&gap| !with[gap.clone()].contains(&false));
            if closed.clone().all(|gap| gap.len() == 1) && (closed.count() == 0 || has_wide_gap(rows[index])) {
                (filled, first) = (with, first.min(index));
            }
        }
        // One space with no name after it lies inside a value, as between a date and its time.
        let (mut gaps, names) = (gaps_of(&filled), with_line(&[], rows.get(first).unwrap_or(&&b""[..])));
        let ends: Vec<usize> = gaps.iter().skip(1).map(|gap| gap.start).chain([usize::MAX]).collect();
        // And one with no value on one side of it lies inside a name.
        let values = rows.iter().skip(first + 1).fold(Vec::new(), |filled, line| with_line(&filled, line));
        let has_wide_gaps = gaps.iter().any(|gap| gap.len() > 1);
        let (mut ends, mut start) = (ends.into_iter(), 0);
        gaps.retain(|gap| {
            let (left, right) = (start..gap.start, gap.end..ends.next().unwrap_or(usize::MAX));
            let fills = |filled: &[bool], places: &Range<usize>| {
                filled.iter().take(places.end).skip(places.start).any(|&is_filled| is_filled)
            };
            let is_in_name = has_wide_gaps && fills(&values, &left) != fills(&values, &right);
            let is_kept = gap.len() > 1 || fills(&names, &right) && !is_in_name;
            start = if is_kept { gap.end } else { start };
            is_kept
        });
        Self::Found(gaps)
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Given(ends) => ends.len(),
            Self::Found(gaps) => gaps.len() + 1,
        }
    }

    /// Whether a line has too few characters to reach the last column's end or, where that is not known, its start.
    pub fn is_short(&self, line: &[u8]) -> bool {
        let least = match self {
            Self::Given(ends) => ends.last().copied(),
            Self::Found(gaps) => gaps.last().map(|gap| gap.end + 1),
        };
        width_of(line) < least.unwrap_or(0)
    }

    /// Adds a line's cells without their padding, and stops once `most` of them are filled. A line that runs across
    /// a found gap is one cell, and text past the given widths is one more.
    #[inline]
    pub fn split(&self, bytes: &[u8], span: Range<usize>, plain: bool, most: usize, cells: &mut Vec<Cell>) {
        let (line, first_cell) = (&bytes[span.clone()], cells.len());
        let cell = |own: Range<usize>| {
            let text = line[own.clone()].trim_ascii_end();
            let end = span.start + own.start + text.len();
            Cell::new(Kind::Text, end - text.trim_ascii_start().len()..end, plain)
        };
        let (mut walk, mut start, mut filled) = (Walk::new(line), 0, 0);
        for column in 0..self.count() {
            let end = match self {
                Self::Given(ends) => walk.to(ends[column]),
                Self::Found(gaps) if column == gaps.len() => line.len(),
                Self::Found(gaps) => {
                    let gap = walk.to(gaps[column].start)..walk.to(gaps[column].end);
                    // A value may be longer than any that was looked at.
                    match line[gap.clone()].iter().rposition(|&byte| byte == b' ') {
                        _ if gap.end == line.len() => line.len(),
                        Some(blank) => gap.start + blank,
                        None => {
                            cells.truncate(first_cell);
                            return cells.push(cell(0..line.len()));
                        }
                    }
                }
            };
            cells.push(cell(start..end));
            filled += usize::from(cells.last().is_some_and(|cell| cell.start < cell.end));
            if filled == most {
                return;
            }
            start = end;
        }
        if !line[start..].trim_ascii().is_empty() {
            cells.push(cell(start..line.len()));
        }
    }
}

pub fn has_wide_gap(line: &[u8]) -> bool {
    memchr::memmem::find(line.trim_ascii(), b"  ").is_some()
}

/// Finds the bytes at which characters start, from left to right.
struct Walk<'a> {
    line: &'a [u8],
    place: usize,
    at: usize,
}

impl<'a> Walk<'a> {
    fn new(line: &'a [u8]) -> Self {
        Self { line, place: 0, at: 0 }
    }

    #[inline(always)]
    fn to(&mut self, place: usize) -> usize {
        let mut left = place - std::mem::replace(&mut self.place, place);
        while left > 0 && self.at < self.line.len() {
            let piece = &self.line[self.at..self.line.len().min(self.at.saturating_add(left))];
            left -=
                if piece.is_ascii() { piece.len() } else { piece.iter().filter(|&&byte| byte & 0xC0 != 0x80).count() };
            self.at += piece.len();
        }
        while self.line.get(self.at).is_some_and(|byte| byte & 0xC0 == 0x80) {
            self.at += 1;
        }
        self.at
    }
}
