//! Cuts fixed-width text at line ends, and splits the lines of each cut.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;

use super::columns::{Columns, width_of};
use super::layout::{Layout, lines_of};
use crate::base::file_error::{At, FileError};
use crate::base::finding::Finding;
use crate::base::scan::find_json_special;
use crate::format::{Cutter, describe_text};
use crate::input::Text;
use crate::shape::Cut;
use crate::value::cut::{CutSize, Rows, Tail};
use crate::value::row::{Cell, Row, RowSink};

pub struct FixedCutter {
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

impl FixedCutter {
    pub fn new(text: Text, layout: Layout, size: CutSize, findings: Vec<Finding>) -> Self {
        let layout = Arc::new(layout);
        Self { text, layout, size, findings, gap: 0, has_cut: false, tail: Tail::Closed, narrowest: None }
    }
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
