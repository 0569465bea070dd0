//! Takes what comes before a CSV file's data: a `sep=` line, skipped rows, titles and the header.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::cutter::{lookahead, with_enough};
use super::detect::{Hints, detect};
use super::doubts::doubts;
use super::grammar::{Dialect, Fields, ONE_COLUMN};
use super::trial::Trial;
use super::{log_fields, preamble};
use crate::base::file_error::At;
use crate::base::finding::Finding;
use crate::base::scan::count_line_ends;
use crate::format::{FormatName, HEAD_BYTES, ReadOptions};
use crate::input::Text;
use crate::shape::{Frame, Line};
use crate::value::cut::Tail;
use crate::value::header::Header;
use crate::value::row::Row;

/// Fewer rows than this say too little about a file, so its head grows.
const ENOUGH_ROWS: usize = 3;

pub struct Start {
    pub dialect: Dialect,
    pub frame: Arc<Frame>,
    /// What its `#Fields` line lists, if it is a log.
    pub log_fields: Option<Vec<u8>>,
    pub findings: Vec<Finding>,
    /// How the file ends if no row follows.
    pub tail: Tail,
}

/// Takes Excel's `sep=;` line.
fn take_separator_line(text: &mut Text) -> Option<Vec<u8>> {
    let pending = text.pending();
    let length = memchr::memchr2(b'\n', b'\r', &pending[..pending.len().min(64)])?;
    let line = pending[..length].strip_prefix(b"\"").unwrap_or(&pending[..length]);
    let [separator, rest @ ..] = line.get(4..).filter(|_| line[..4].eq_ignore_ascii_case(b"sep="))? else {
        return None;
    };
    let separator = Some(*separator)
        .filter(|byte| byte.is_ascii() && *byte != b'"' && rest.iter().all(|other| other == byte || *other == b'"'))?;
    text.take(length + 1 + usize::from(pending[length..].starts_with(b"\r\n")));
    Some(vec![separator])
}

fn skip_rows(text: &mut Text, count: u64, dialect: &Dialect, options: &ReadOptions) -> Result<()> {
    let mut fields = Fields::default();
    for _ in 0..count {
        match with_enough(text, dialect, options.limits, |lexer| lexer.skip(0, &mut fields))?.0.next {
            0 => break,
            next => text.take(next),
        };
    }
    Ok(())
}

/// Under a name such as `.xlsx`, text that makes no table is a damaged file.
fn check_is_table(Trial { dialect, grid, .. }: &Trial, extension: &str, options: &ReadOptions) -> Result<()> {
    let (has_rows, has_columns) = (grid.rows.len() > 1, dialect.delimiter != ONE_COLUMN);
    let is_table = has_rows && has_columns || extension == "xls" && (has_rows || has_columns);
    let promises_another_format = matches!(extension, "json" | "parquet" | "xlsx" | "xlsm" | "xlsb" | "xls" | "ods");
    let is_suspect = options.format == FormatName::Detect && promises_another_format && !grid.rows.is_empty();
    ensure!(is_table || !is_suspect, "it is damaged: it is neither a valid .{extension} file nor a table of text");
    let is_cut_short = grid.rows.iter().any(|row| row.cells.len() == dialect.most_cells);
    Ok(options.limits.check_columns(if is_cut_short { dialect.most_cells } else { 0 })?)
}

/// Takes nothing, and finds the dialect below the first `comments` bytes or the rows that the config passes over.
fn raw_start(text: &Text, comments: usize, hints: Hints) -> Result<Start> {
    let Hints { extension, options, .. } = hints;
    let shape = &options.shape;
    let above_range = if shape.range_bounds_text { *shape.cell_range.rows.start() as usize } else { 0 };
    let above = usize::try_from(shape.skip_initial.unwrap_or(0)).unwrap_or(usize::MAX).saturating_add(above_range);
    let passed = comments.max(preamble::lines(text.pending()).take(above).map(<[u8]>::len).sum());
    let bytes = Some(&text.pending()[passed..]).filter(|rest| !rest.is_empty()).unwrap_or(text.pending());
    let trial = detect(bytes, text.is_exhausted(), hints);
    check_is_table(&trial, extension, options)?;
    let mut header = Header::default();
    header.delimiter = trial.single_delimiter();
    let (frame, findings) = (Frame::raw(header, shape.range_bounds_text), doubts(&trial, options));
    let dialect = Dialect { comment: None, ..trial.dialect };
    Ok(Start { dialect, frame: Arc::new(frame), log_fields: None, findings, tail: Tail::Sealed })
}

/// The first rows of a trial that starts on `first_line`.
fn head_lines(trial: &Trial, count: usize, first_line: u64) -> impl Iterator<Item = Line> {
    (0..count).map(move |index| {
        let (raw, gap) = (trial.spans[index].clone(), trial.grid.rows[index].after_gap.into());
        let line = first_line + count_line_ends(&trial.grid.source[..raw.start]);
        Line::new(&Row { raw, gap, ..trial.grid.row(index) }, line)
    })
}

/// Leaves `text` at the first row of data.
pub fn take_start(text: &mut Text, extension: &str, options: &ReadOptions) -> Result<Start> {
    let announced = take_separator_line(text);
    let hints = Hints { delimiter: options.delimiter.as_deref().or(announced.as_deref()), extension, options };
    if let Some((names, first_row)) = log_fields::find(text.pending(), options) {
        return start_of_log(names, first_row, hints);
    }
    let shape = &options.shape;
    let has_preamble = shape.skip_initial.is_none() && shape.comment_prefix.is_none() && shape.header != Some(false);
    let comments = if has_preamble { preamble::comment_bytes(text, hints)? } else { 0 };
    if shape.needs_raw_grid(true) {
        return raw_start(text, comments, hints);
    }
    let above = take_comments(text, comments);
    if let Some(count @ 1..) = shape.skip_initial {
        // Titles need not be valid CSV, but a quoted one may span lines.
        let dialect = detect(text.pending(), text.is_exhausted(), hints).dialect;
        skip_rows(text, count, &Dialect { comment: None, ..dialect }, options)?;
    }
    take_head(text, above, hints)
}

fn start_of_log(names: &[u8], first_row: &[u8], hints: Hints) -> Result<Start> {
    let own = [log_fields::delimiter(names, first_row)];
    let trial = detect(b"", true, Hints { delimiter: hints.delimiter.or(Some(&own)), ..hints });
    let dialect = Dialect { comment: Some(b"#".to_vec()), ..trial.dialect };
    let frame = log_fields::frame(names, &dialect, hints.options)?;
    let findings = vec![Finding::note("a log, named by its #Fields")];
    Ok(Start { dialect, frame, log_fields: Some(names.to_vec()), findings, tail: Tail::Closed })
}

fn take_comments(text: &mut Text, bytes: usize) -> Vec<Line> {
    let mut comments = Vec::new();
    for (line, number) in preamble::lines(&text.pending()[..bytes]).zip(text.line..) {
        if !line.trim_ascii_end().is_empty() {
            comments.push(Line::of_text(line.trim_ascii_end(), number));
        }
    }
    text.take(bytes);
    comments
}

/// Takes the titles and the header. The lines `above` them have been taken already.
fn take_head(text: &mut Text, above: Vec<Line>, hints: Hints) -> Result<Start> {
    let (limits, enough) = (hints.options.limits, ENOUGH_ROWS + hints.options.shape.header_rows.unwrap_or(1));
    let mut head_bytes = HEAD_BYTES;
    loop {
        text.fill(head_bytes)?;
        let (bytes, is_whole) = text.head(head_bytes);
        let is_final = is_whole || head_bytes > lookahead(limits);
        let trial = detect(bytes, is_final, hints);
        if trial.grid.rows.len() < enough && !is_final {
            let longest_line = bytes.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::len).max().unwrap_or(0);
            if longest_line <= limits.row_bytes {
                head_bytes = (head_bytes * 4).min(lookahead(limits) + 1);
                continue;
            }
            // Below a header, the cutter meets that line and can say which it is.
            if trial.grid.rows.is_empty() {
                limits.check_row(longest_line).at(|| text.position(0))?;
            }
        }
        check_is_table(&trial, hints.extension, hints.options)?;
        let (frame, findings, data_start) = frame_of(&trial, text, above, hints.options)?;
        let Trial { dialect, .. } = trial;
        // A header with no line end may still be growing.
        let is_ended = text.take(data_start).last().is_none_or(|last| matches!(last, b'\n' | b'\r'));
        let tail = if is_ended { Tail::Closed } else { Tail::Sealed };
        return Ok(Start { dialect, frame: Arc::new(frame), log_fields: None, findings, tail });
    }
}

/// For a trial of the pending text. It also returns where the data starts.
fn frame_of(
    trial: &Trial,
    text: &Text,
    mut above: Vec<Line>,
    options: &ReadOptions,
) -> Result<(Frame, Vec<Finding>, usize)> {
    let (shape, limits) = (&options.shape, options.limits);
    let mut head = trial.grid.head(shape, limits, shape.skip_initial.is_none(), |_| 0).at(|| text.position(0))?;
    head.header.delimiter = trial.single_delimiter();
    let (rows, mut doubts) = (head.rows, doubts(trial, options));
    if shape.field_names.is_none() && !options.ignores_row_names && trial.has_row_names(rows, &head.header) {
        head.header.prepend(["row_name"].into_iter());
        head.header.origin = 0;
        let text = "each row has one more field than the header, so the first is row_name (field_names says otherwise)";
        doubts.push(Finding::warning(text, None));
    }
    let row_start = |row: usize| row.checked_sub(1).map_or(0, |above| trial.ends[above]);
    let (header_start, data_start) = (row_start(rows.saturating_sub(1)), row_start(rows));
    let header = trial.grid.source[header_start..data_start].trim_ascii();
    limits.check_row(header.len()).at(|| text.position(header_start))?;
    above.extend(head_lines(trial, rows, text.line));
    let (frame, mut findings) = Frame::new(&trial.grid, head, above);
    findings.append(&mut doubts);
    Ok((frame, findings, data_start))
}
