//! Where the columns of a fixed-width file lie, and how a line is split at them.

use std::ops::Range;

use super::boxes::Bars;
use super::measure::{Measure, Walk, starts_character};
use crate::value::row::{Cell, Kind};

/// Lines at each end of a table that may be titles or totals.
const MOST_OUTSIDERS: usize = 3;

/// Places count from 0.
pub enum Columns {
    /// Where each column ends.
    Given(Vec<usize>),
    /// The blank places between each column and the next, and the measures that a line may be padded by.
    Found(Vec<Range<usize>>, Vec<Measure>),
    Barred(Bars),
}

/// A line such as `---- ------`, which is drawn and holds nothing.
pub fn is_rule(line: &[u8]) -> bool {
    line.iter().all(|byte| b"-=_+| ".contains(byte))
        && line.windows(3).any(|three| matches!(three, b"---" | b"===" | b"___"))
}

pub fn width_of(line: &[u8]) -> usize {
    line.iter().filter(|&&byte| starts_character(byte)).count()
}

fn with_line(filled: &[bool], line: &[u8], measure: Measure) -> Vec<bool> {
    let mut filled = filled.to_vec();
    for (place, is_filled) in measure.places(line).map(|at| line[at] != b' ').enumerate() {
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

    /// By the one of the measures under which the lines line up best. Of equal ones, the first.
    pub fn find(lines: &[&[u8]], measures: &[Measure]) -> Self {
        let tried = if lines.iter().all(|line| line.is_ascii()) { &measures[..1] } else { measures };
        let found = tried.iter().rev().map(|&measure| (Self::gaps(lines, measure), measure));
        // The wrong measure joins columns, or makes some that few lines fill.
        let score = |(gaps, measure): &(Vec<Range<usize>>, Measure)| {
            let (columns, mut cells) = (Self::Found(gaps.clone(), vec![*measure]), Vec::new());
            for line in lines.iter().filter(|_| tried.len() > 1) {
                columns.split(line, 0..line.len(), false, usize::MAX, &mut cells);
            }
            let filled = cells.iter().map(|cell| if cell.start < cell.end { 1 } else { -1 }).sum::<i64>();
            (filled, gaps.iter().map(Range::len).sum::<usize>())
        };
        let (gaps, best) = found.max_by_key(score).unwrap_or((Vec::new(), Measure::Characters));
        Self::Found(gaps, [best].into_iter().chain(measures.iter().copied().filter(|other| *other != best)).collect())
    }

    /// The places that are blank in every line of the longest paragraph.
    fn gaps(lines: &[&[u8]], measure: Measure) -> Vec<Range<usize>> {
        let with_line = |filled: &[bool], line: &[u8]| with_line(filled, line, measure);
        let paragraph = lines.split(|line| line.trim_ascii().is_empty()).rev().max_by_key(|lines| lines.len());
        let (rules, rows): (Vec<&[u8]>, Vec<&[u8]>) =
            paragraph.unwrap_or_default().iter().partition(|line| is_rule(line));
        if let Some(gaps) = rules.iter().map(|rule| gaps_of(&with_line(&[], rule))).find(|gaps| !gaps.is_empty()) {
            return gaps;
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
        gaps
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Given(ends) => ends.len(),
            Self::Found(gaps, _) => gaps.len() + 1,
            Self::Barred(bars) => bars.count(),
        }
    }

    /// Whether a line has too few characters to reach the last column's end or, where that is not known, its start.
    pub fn is_short(&self, line: &[u8]) -> bool {
        let least = match self {
            Self::Given(ends) => ends.last().copied(),
            Self::Found(gaps, _) => gaps.last().map(|gap| gap.end + 1),
            Self::Barred(_) => None,
        };
        width_of(line) < least.unwrap_or(0)
    }

    /// Adds a line's cells without their padding, and stops once `most` of them are filled. A line that runs across
    /// a found gap is one cell, and text past the given widths is one more.
    #[inline]
    pub fn split(&self, bytes: &[u8], span: Range<usize>, plain: bool, most: usize, cells: &mut Vec<Cell>) {
        let (line, first_cell) = (&bytes[span.clone()], cells.len());
        let measures = match self {
            Self::Found(_, measures) if !line.is_ascii() => &measures[..],
            _ => &[Measure::Characters],
        };
        // Most lines fit the first measure, which splitting them shows, as far as that goes.
        let fits_first = self.split_by(measures[0], bytes, span.clone(), plain, most, cells);
        if let (Self::Found(gaps, _), [first, _, ..], false) = (self, measures, fits_first)
            && let Some(&other) =
                measures.iter().find(|&&measure| fits(line, gaps, measure)).filter(|found| *found != first)
        {
            cells.truncate(first_cell);
            self.split_by(other, bytes, span, plain, most, cells);
        }
    }

    /// Returns whether the gaps were blank.
    #[inline]
    fn split_by(
        &self,
        measure: Measure,
        bytes: &[u8],
        span: Range<usize>,
        plain: bool,
        most: usize,
        cells: &mut Vec<Cell>,
    ) -> bool {
        let (line, first_cell) = (&bytes[span.clone()], cells.len());
        let cell = |own: Range<usize>| {
            let text = line[own.clone()].trim_ascii_end();
            let end = span.start + own.start + text.len();
            Cell::new(Kind::Text, end - text.trim_ascii_start().len()..end, plain)
        };
        if let Self::Barred(bars) = self {
            cells.extend(bars.cells(line).into_iter().map(cell));
            return true;
        }
        let (mut walk, mut start, mut filled, mut has_blank_gaps) = (Walk::new(line, measure), 0, 0, true);
        for column in 0..self.count() {
            let end = match self {
                Self::Given(ends) => walk.to(ends[column]),
                Self::Found(gaps, _) if column < gaps.len() => {
                    let gap = walk.to(gaps[column].start)..walk.to(gaps[column].end);
                    has_blank_gaps &= line[gap.clone()].iter().all(|&byte| byte == b' ');
                    // A value may be longer than any that was looked at.
                    match line[gap.clone()].iter().rposition(|&byte| byte == b' ') {
                        _ if gap.end == line.len() => line.len(),
                        Some(blank) => gap.start + blank,
                        None => {
                            cells.truncate(first_cell);
                            cells.push(cell(0..line.len()));
                            return false;
                        }
                    }
                }
                _ => line.len(),
            };
            cells.push(cell(start..end));
            filled += usize::from(cells.last().is_some_and(|cell| cell.start < cell.end));
            if filled == most {
                return has_blank_gaps;
            }
            start = end;
        }
        if !line[start..].trim_ascii().is_empty() {
            cells.push(cell(start..line.len()));
        }
        has_blank_gaps
    }
}

/// Whether the line is blank in all the gaps.
fn fits(line: &[u8], gaps: &[Range<usize>], measure: Measure) -> bool {
    let mut walk = Walk::new(line, measure);
    gaps.iter().all(|gap| line[walk.to(gap.start)..walk.to(gap.end)].iter().all(|&byte| byte == b' '))
}

pub fn has_wide_gap(line: &[u8]) -> bool {
    memchr::memmem::find(line.trim_ascii(), b"  ").is_some()
}
