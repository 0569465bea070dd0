//! Text whose columns are told by their places in the line.

mod boxes;
mod columns;
mod cutter;
mod layout;
mod measure;

use std::sync::Arc;

use anyhow::{Result, ensure};

use self::boxes::Bars;
use self::columns::{Columns, has_wide_gap, is_rule};
use self::cutter::FixedCutter;
use self::layout::{Layout, is_comment, lines_of};
use self::measure::Measure;
use super::{Cutter, FormatName, HEAD_BYTES, ReadOptions, TextFile, TextFormat};
use crate::base::rules::Rule;
use crate::input::Text;
use crate::shape::{Frame, HEAD_ROWS};
use crate::value::header::Header;

/// A drawn table has a line of dashes this near its start.
const DRAWN_BYTES: usize = 8 << 10;

pub(super) struct Fixed;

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
            let (frame, of_head) = layout.take_head(&mut text)?;
            (layout.frame, findings) = (Arc::new(frame), of_head);
        }
        Ok(Box::new(FixedCutter::new(text, layout, file.request.size, findings)))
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
