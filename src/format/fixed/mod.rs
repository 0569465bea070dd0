//! Text whose columns are told by their places in the line.

mod boxes;
mod columns;
mod measure;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;

use self::boxes::{Bars, is_border};
use self::columns::{Columns, has_wide_gap, is_rule, width_of};
use self::measure::Measure;
use super::{Cutter, FormatName, HEAD_BYTES, ReadOptions, TextFile, TextFormat, describe_text};
use crate::base::file_error::{At, FileError};
use crate::base::finding::Finding;
use crate::base::rules::Rule;
use crate::base::scan::find_json_special;
use crate::input::Text;
use crate::shape::{Cut, Frame, Grid, HEAD_ROWS, Line};
use crate::value::cut::{CutSize, Rows, Tail};
use crate::value::row::{Cell, Header, Row, RowSink};

/// A drawn table has a line of dashes this near its start.
const DRAWN_BYTES: usize = 8 << 10;

pub(super) struct Fixed;

/// Each whole line's span, and where the next starts.
fn lines_of(bytes: &[u8], is_last: bool) -> impl Iterator<Item = (Range<usize>, usize)> {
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

impl TextFormat for Fixed {
    fn names(&self) -> &'static [FormatName] {
        &[FormatName::Fixed]
    }

    /// Unasked, only where names stand above columns that line up, and nothing could be a delimiter.
    fn claims(&self, head: &[u8], file: &TextFile) -> bool {
        let options = file.options;
        if options.widths.is_some() || file.extension == "fwf" {
            return true;
        }
        if options.ignores_aligned_columns || options.delimiter.is_some() || options.shape.header == Some(false) {
            return false;
        }
        let first_lines = || lines_of(head, head.len() < HEAD_BYTES / 2).take(HEAD_ROWS).map(|(span, _)| &head[span]);
        let may_be_drawn = options.follows(Rule::Boxes) && has_dashes(&head[..head.len().min(DRAWN_BYTES)]);
        if may_be_drawn && is_drawn(&first_lines().collect::<Vec<_>>()) {
            return true;
        }
        if matches!(file.extension, "csv" | "tsv") {
            return false;
        }
        let lines: Vec<&[u8]> = first_lines().collect();
        let rows: Vec<&[u8]> =
            lines.iter().copied().filter(|line| !line.trim_ascii().is_empty() && !is_rule(line)).collect();
        let aligned: Vec<&[u8]> = rows.iter().copied().filter(|line| has_wide_gap(line)).collect();
        let [names, _, _, ..] = aligned[..] else { return false };
        let is_name = |word: &[u8]| !word.first().is_some_and(u8::is_ascii_digit);
        let has_numbers = |line: &&[u8]| !line.split(|&byte| byte == b' ').all(is_name);
        aligned.len() * 4 >= rows.len() * 3
            && !names.iter().any(|byte| b",;|\t\"".contains(byte))
            && !has_numbers(&names)
            && aligned.iter().any(has_numbers)
            && Columns::find(&lines, measures(options)).count() > 1
    }

    fn open(&self, mut text: Text, file: &TextFile) -> Result<Box<dyn Cutter>> {
        let (options, shape) = (file.options, &file.options.shape);
        let is_raw = shape.needs_raw_grid(true);
        let skipped = usize::try_from(shape.skip_initial.unwrap_or(0)).unwrap_or(usize::MAX);
        while lines_of(text.pending(), false).nth(skipped.saturating_add(HEAD_ROWS)).is_none()
            && !text.is_exhausted()
            && text.pending().len() <= options.limits.row_bytes
        {
            text.fill(text.pending().len() * 4)?;
        }
        let (bytes, is_last) = (text.pending(), text.is_exhausted());
        let start = lines_of(bytes, is_last).take(skipped).last().map_or(0, |(_, next)| next);
        let columns = match &options.widths {
            Some(widths) => Columns::given(widths),
            None => {
                let lines =
                    lines_of(&bytes[start..], is_last).take(5 * HEAD_ROWS).map(|(span, _)| &bytes[start..][span]);
                let lines: Vec<&[u8]> = lines.filter(|line| !is_comment(line, options)).collect();
                let bars = options.follows(Rule::Boxes).then(|| Bars::find(&lines)).flatten();
                let (is_barred, find) = (bars.is_some(), || Columns::find(&lines, measures(options)));
                let columns = bars.map_or_else(find, Columns::Barred);
                ensure!(is_barred || columns.count() > 1 || lines.len() < 2, "no columns line up in it; set widths");
                columns
            }
        };
        options.limits.check_columns(columns.count())?;
        let mut layout = Layout {
            columns,
            options: Arc::clone(options),
            frame: Arc::new(Frame::raw(Header::default(), shape.range_bounds_text)),
        };
        let mut findings = Vec::new();
        if !is_raw {
            text.take(start);
            layout.frame = Arc::new(layout.take_head(&mut text, &mut findings)?);
        }
        let size = file.request.size;
        Ok(Box::new(FixedCutter {
            text,
            layout: Arc::new(layout),
            size,
            findings,
            gap: 0,
            has_cut: false,
            tail: Tail::Closed,
            narrowest: None,
        }))
    }
}

fn measures(options: &ReadOptions) -> &'static [Measure] {
    if options.follows(Rule::WideCharacters) { &Measure::ALL } else { &Measure::ALL[..1] }
}

/// A quick look, which spares most files a closer one.
fn has_dashes(start: &[u8]) -> bool {
    memchr::memchr_iter(b'\n', start).any(|at| {
        matches!(start[at + 1..].trim_ascii_start(), [b'-' | b'=' | b'+' | 0xE2, ..] | [b'|', b'-' | b':' | b' ', ..])
    })
}

/// It has bars, or each name stands on dashes of its own.
fn is_drawn(lines: &[&[u8]]) -> bool {
    let is_underlined = |pair: &[&[u8]]| {
        is_rule(pair[1])
            && memchr::memmem::find(pair[1], b"- -").is_some()
            && !pair[0].trim_ascii().is_empty()
            && !pair[0].iter().any(|byte| b",;|\t\"".contains(byte))
    };
    let has_delimiters = |line: &&[u8]| line.iter().any(|byte| b",;|\t".contains(byte));
    Bars::find(lines).is_some()
        || lines.windows(2).take(4).any(is_underlined)
            && !lines.iter().skip(4).take(8).chain(lines.last()).all(has_delimiters)
}

fn is_comment(line: &[u8], options: &ReadOptions) -> bool {
    options.shape.comment_prefix.as_ref().is_some_and(|prefix| line.starts_with(prefix))
}

struct Layout {
    columns: Columns,
    options: Arc<ReadOptions>,
    frame: Arc<Frame>,
}

impl Layout {
    /// Whether a line is a row. `gap` counts the blank ones above the next row.
    #[inline]
    fn is_row(&self, line: &[u8], gap: &mut u32) -> bool {
        match line.trim_ascii_start().first() {
            None => *gap = gap.saturating_add(1),
            Some(b'-' | b'=' | b'_' | b'+') if is_rule(line) => {}
            Some(b'-' | b'=' | b'+' | b'|' | b':' | 0xE2)
                if matches!(self.columns, Columns::Barred(_)) && is_border(line) => {}
            Some(_) => return !is_comment(line, &self.options),
        }
        false
    }

    fn take_head(&self, text: &mut Text, findings: &mut Vec<Finding>) -> Result<Frame> {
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
        let mut head =
            grid.head(shape, self.options.limits, shape.skip_initial.is_none(), |_| 0).at(|| text.position(0))?;
        findings.append(&mut head.findings);
        text.take(ends[head.rows]);
        lines.truncate(head.rows);
        let frame = Frame::new(&grid, head, lines);
        findings.splice(..0, frame.titles_finding());
        Ok(frame)
    }
}

struct FixedCutter {
    text: Text,
    layout: Arc<Layout>,
    size: CutSize,
    findings: Vec<Finding>,
    gap: u32,
    has_cut: bool,
    tail: Tail,
    /// In characters, of the rows that have a line end.
    narrowest: Option<usize>,
}

impl Cutter for FixedCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        let Self { text, layout, size, gap, .. } = self;
        let limits = layout.options.limits;
        text.fill(size.bytes)?;
        while lines_of(text.pending(), false).next().is_none() && !text.is_exhausted() {
            limits.check_row(text.pending().len() - 1).at(|| text.position(0))?;
            text.fill(text.pending().len() * 2)?;
        }
        if text.pending().is_empty() && self.has_cut {
            return Ok(None);
        }
        let (bytes, mut rows, mut end) = (text.pending(), Vec::new(), 0);
        let (mut passes_screen, mut cells) = (layout.frame.is_judged, Vec::<Cell>::new());
        for (span, next) in lines_of(bytes, text.is_exhausted()) {
            limits.check_row(span.len()).at(|| text.position(span.start))?;
            if layout.is_row(&bytes[span.clone()], gap) {
                if matches!(&layout.columns, Columns::Barred(bars) if bars.has_wrapped_value(&bytes[span.clone()])) {
                    let message = "a value runs over several lines, so its rows cannot be told apart; export it as CSV";
                    return Err(FileError::data(text.position(span.start), message).into());
                }
                if passes_screen {
                    cells.clear();
                    layout.columns.split(bytes, span.clone(), false, 2, &mut cells);
                    passes_screen =
                        layout.frame.screen.passes(&Row { source: bytes, cells: &cells, gap: *gap, ..Row::default() });
                }
                self.tail = if next > span.end { Tail::Closed } else { Tail::Open };
                let line = &bytes[span.clone()];
                if self.tail == Tail::Closed {
                    let width = if line.is_ascii() { line.len() } else { width_of(line) };
                    self.narrowest = Some(self.narrowest.map_or(width, |narrowest| narrowest.min(width)));
                } else if self.narrowest.map_or(layout.columns.is_short(line), |narrowest| width_of(line) < narrowest) {
                    let doubt = "its last row is shorter than all the others and has no line end, so it may be cut off";
                    self.findings.push(Finding::warning(
                        doubt,
                        text.position(span.start).line.map(|line| format!("line {line}")),
                    ));
                }
                rows.push((span, std::mem::take(gap)));
            }
            end = next;
            if end >= size.bytes || rows.len() as u64 >= size.rows {
                break;
            }
        }
        self.has_cut = true;
        let (first_line, count) = (text.line, rows.len() as u64);
        let body = FixedRows { layout: Arc::clone(layout), bytes: text.take(end), rows, first_line };
        Ok(Some(Cut {
            rows: count,
            sheet: 0,
            body: Arc::new(body),
            frame: Some(Arc::clone(&layout.frame)),
            passes_screen,
        }))
    }

    fn describe(&self) -> Vec<Finding> {
        let kind = if matches!(self.layout.columns, Columns::Barred(_)) { "a drawn table" } else { "fixed width" };
        let format = format!("{kind} in {} columns", self.layout.columns.count());
        [describe_text(format, &self.text), self.findings.clone()].concat()
    }

    fn tail(&self) -> Tail {
        self.tail
    }
}

struct FixedRows {
    layout: Arc<Layout>,
    bytes: Bytes,
    /// Each row's span, and the blank lines above it.
    rows: Vec<(Range<usize>, u32)>,
    first_line: u64,
}

impl Rows for FixedRows {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let (header, mut cells) = (&*self.layout.frame.header, Vec::new());
        sink.header(header);
        for (raw, gap) in self.rows[window.start as usize..window.end as usize].iter().cloned() {
            let plain = find_json_special(&self.bytes, raw.start).is_none_or(|at| at >= raw.end);
            cells.clear();
            self.layout.columns.split(&self.bytes, raw.clone(), plain, usize::MAX, &mut cells);
            let row =
                Row { source: &self.bytes, cells: &cells, raw, gap, first_line: self.first_line, ..Row::default() };
            if sink.row(header, &row).is_break() {
                break;
            }
        }
        Ok(())
    }
}
