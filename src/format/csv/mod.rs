//! CSV and TSV: [`grammar`] says what a row is, [`detect`] finds the dialect, [`start`] takes the
//! header, and this file cuts and reads the rest.

mod detect;
mod doubts;
mod dumps;
mod grammar;
mod log_fields;
mod parity;
mod preamble;
mod screening;
mod splitting;
mod start;
mod trial;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use self::grammar::{Dialect, Fields, Incomplete, Lexer};
use self::screening::RowScreen;
use self::start::{Start, take_start};
use super::{Cutter, FormatName, ReadOptions, TextFile, TextFormat, describe_text};
use crate::base::file_error::{At, FileError, Position};
use crate::base::finding::Finding;
use crate::input::{Limits, Text};
use crate::shape::{Cut, Frame};
use crate::value::cut::{CutSize, Rows, Tail};
use crate::value::row::{Cell, Row, RowSink};

/// What all the cuts of a file share.
struct CsvFile {
    dialect: Dialect,
    frame: Arc<Frame>,
    limits: Limits,
    /// In a log, what the last `#Fields` line lists. There a dash is null.
    log_fields: Option<Vec<u8>>,
}

impl CsvFile {
    /// A server that is set up anew goes on in the same log.
    fn other_fields_in<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        self.log_fields.as_ref().and_then(|own| log_fields::listed_in(line).filter(|listed| listed != own))
    }
}

struct CsvCutter {
    text: Text,
    options: Arc<ReadOptions>,
    file: Arc<CsvFile>,
    findings: Vec<Finding>,
    size: CutSize,
    fields: Fields,
    has_cut: bool,
    /// The rows in all cuts so far.
    rows: u64,
    /// The blank rows since the last row of data.
    gap: u32,
    waits_from_row: Option<u64>,
    is_waiting: bool,
    tail: Tail,
}

/// How far a quote may stay open before it is taken as text. A lower row limit does not lower it.
fn lookahead(limits: Limits) -> usize {
    limits.row_bytes.max(Limits::default().row_bytes)
}

/// Runs `attempt` on the pending text, with more of it each time that it is not enough.
fn with_enough<T>(
    text: &mut Text,
    dialect: &Dialect,
    limits: Limits,
    mut attempt: impl FnMut(Lexer) -> Result<T, Incomplete>,
) -> Result<T> {
    let mut given_up = 0;
    loop {
        let lexer = Lexer { given_up, ..Lexer::new(dialect, text.pending(), text.is_exhausted()) };
        let open_quote = match attempt(lexer) {
            Ok(value) => return Ok(value),
            Err(Incomplete { open_quote }) => open_quote,
        };
        let (pending, room) = (lexer.bytes.len(), lookahead(limits) + 2);
        match open_quote {
            Some(open) if pending >= room && lexer.has_row_below(open) => given_up = open + 1,
            Some(_) if pending < room => text.fill((pending * 2).clamp(64, room))?,
            _ => {
                limits.check_row(pending.saturating_sub(1)).at(|| text.position(0))?;
                text.fill((pending * 2).clamp(64, room.max(pending + 1)))?;
            }
        }
    }
}

pub(super) struct Csv;

impl TextFormat for Csv {
    fn names(&self) -> &'static [FormatName] {
        &[FormatName::Csv, FormatName::Tsv]
    }

    fn claims(&self, _: &[u8], _: &TextFile) -> bool {
        true
    }

    fn open(
        &self,
        mut text: Text,
        &TextFile { extension, options, request, .. }: &TextFile,
    ) -> Result<Box<dyn Cutter>> {
        let Start { dialect, frame, log_fields, findings, tail } = take_start(&mut text, extension, options)?;
        Ok(Box::new(CsvCutter {
            text,
            options: Arc::clone(options),
            file: Arc::new(CsvFile { dialect, frame, limits: options.limits, log_fields }),
            findings,
            gap: 0,
            size: request.size,
            fields: Fields::default(),
            has_cut: false,
            rows: 0,
            waits_from_row: request.waits_from_row,
            is_waiting: false,
            tail,
        }))
    }
}

/// How many bytes make the next chunk, its data rows, and where a row that is too long starts.
struct Extent {
    bytes: usize,
    rows: u64,
    too_long: Option<usize>,
    /// The blank rows at its end.
    gap: u32,
    passes_screen: bool,
    /// It ends in a line that lists these for the rows below.
    other_fields: Option<Vec<u8>>,
}

impl Cutter for CsvCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        if self.is_waiting {
            return Ok(None);
        }
        let waits_from = self.waits_from_row.map(|row| row.saturating_sub(self.rows));
        let gap = self.gap;
        let Self { text, file, fields, size, is_waiting, .. } = self;
        if text.pending().len() < size.bytes / 2 + 1 {
            text.fill(size.bytes)?;
        }
        if text.pending().is_empty() && std::mem::replace(&mut self.has_cut, true) {
            return Ok(None);
        }
        let extent = with_enough(text, &file.dialect, file.limits, |lexer| {
            let mut extent = Extent {
                bytes: 0,
                rows: 0,
                too_long: None,
                gap,
                passes_screen: file.frame.is_judged,
                other_fields: None,
            };
            let screen = RowScreen::new(lexer, &file.frame.screen);
            while extent.bytes < lexer.bytes.len().min(size.bytes) && extent.rows < size.rows {
                let had_run_out = fields.ran_out;
                match lexer.skip(extent.bytes, fields) {
                    Ok(_)
                        if fields.ran_out
                            && !had_run_out
                            && lexer.is_last
                            && waits_from.is_some_and(|row| extent.rows >= row) =>
                    {
                        *is_waiting = true;
                        break;
                    }
                    Ok((end, _)) if end.text - extent.bytes > file.limits.row_bytes => {
                        return Ok(Extent { too_long: Some(extent.bytes), ..extent });
                    }
                    Ok((end, true)) => {
                        extent.passes_screen =
                            extent.passes_screen && extent.gap == 0 && screen.passes(extent.bytes..end.text);
                        (extent.bytes, extent.rows, extent.gap) = (end.next, extent.rows + 1, 0);
                    }
                    Ok((end, false)) => {
                        extent.gap = extent.gap.saturating_add(u32::from(!lexer.is_comment(extent.bytes)));
                        extent.other_fields =
                            file.other_fields_in(&lexer.bytes[extent.bytes..end.text]).map(<[u8]>::to_vec);
                        extent.bytes = end.next;
                        if extent.other_fields.is_some() {
                            break;
                        }
                    }
                    Err(incomplete) if extent.bytes == 0 => return Err(incomplete),
                    Err(_) => break,
                }
            }
            Ok(extent)
        })?;
        if extent.too_long == Some(0) {
            return Err(file.limits.row_too_long().at(text.position(0)).into());
        }
        let first_line = text.line;
        let bytes = text.take(extent.bytes);
        if bytes.last().is_some_and(|last| !matches!(last, b'\n' | b'\r')) {
            // More text could turn a last blank row into data, but then no old row has grown.
            let last_line = bytes.rsplit(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
            let is_data = Lexer::new(&file.dialect, last_line, true)
                .skip(0, &mut Fields::default())
                .is_ok_and(|(_, is_data)| is_data);
            self.tail = if is_data { Tail::Open } else { Tail::Closed };
        }
        self.has_cut = true;
        self.rows += extent.rows;
        self.gap = extent.gap;
        let cut = Cut {
            rows: extent.rows,
            sheet: 0,
            body: Arc::new(CsvRows { file: Arc::clone(file), bytes, first_line, gap }),
            frame: Some(Arc::clone(&file.frame)),
            passes_screen: extent.passes_screen,
        };
        if let Some(names) = extent.other_fields {
            let message = "its #Fields change, and the keys that shape a table cannot follow that";
            ensure!(!self.options.shape.changes_rows(), FileError::data(text.position(0), message));
            let frame = log_fields::frame(&names, &file.dialect, &self.options)?;
            *file = Arc::new(CsvFile {
                dialect: file.dialect.clone(),
                frame,
                limits: file.limits,
                log_fields: Some(names),
            });
        }
        Ok(Some(cut))
    }

    fn describe(&self) -> Vec<Finding> {
        let Dialect { delimiter, quote, escape, padded, .. } = &self.file.dialect;
        let mut text = match str::from_utf8(delimiter) {
            Ok(delimiter) => format!("CSV with delimiter {delimiter:?}"),
            Err(_) => {
                "CSV with no delimiter, so each line is one value; if it has several columns, set delimiter".to_owned()
            }
        };
        for (setting, character) in [("quotechar", quote.filter(|&quote| quote != b'"')), ("escapechar", *escape)] {
            if let Some(character) = character {
                text += &format!(", {setting} {}", char::from(character));
            }
        }
        if *padded {
            text += ", spaces after it dropped";
        }
        [describe_text(text, &self.text), self.findings.clone()].concat()
    }

    fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    fn tail(&self) -> Tail {
        // Appended text could close a quote that was taken as text, and so join rows.
        if self.fields.ran_out { Tail::Sealed } else { self.tail }
    }
}

struct CsvRows {
    file: Arc<CsvFile>,
    bytes: Bytes,
    first_line: u64,
    /// The blank rows just above it.
    gap: u32,
}

impl Rows for CsvRows {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let CsvFile { dialect, frame, limits, log_fields } = &*self.file;
        let header = &*frame.header;
        let lexer = Lexer::new(dialect, &self.bytes, true);
        let (mut specials, mut fields) = (lexer.specials(0), Fields::default());
        fields.cells.reserve(header.len());
        let (mut at, mut index, mut gap) = (0, 0, self.gap);
        sink.header(header);
        while at < self.bytes.len() && index < window.end {
            fields.clear();
            let end = if lexer.is_comment(at) { lexer.line(at) } else { lexer.split(at, &mut specials, &mut fields) };
            let end = end.ok().context("a chunk ends inside a row")?;
            if log_fields.is_some() {
                let is_dash =
                    |cell: &&mut Cell| !cell.in_scratch && self.bytes[cell.start as usize..cell.end as usize] == *b"-";
                fields.cells.iter_mut().filter(is_dash).for_each(|cell| *cell = Cell::default());
            }
            let row = Row { gap, ..fields.row(&self.bytes, at..end.text, self.first_line) };
            at = end.next;
            if lexer.is_blank(&row) {
                gap = gap.saturating_add(u32::from(!lexer.is_comment(row.raw.start)));
                continue;
            }
            gap = 0;
            if row.cells.len() == dialect.most_cells || row.cells.len() > header.len().max(limits.columns) {
                limits.check_columns(row.cells.len()).at(|| row.position())?;
            }
            if index >= window.start && sink.row(header, &row).is_break() {
                return Ok(());
            }
            index += 1;
        }
        if index < window.end {
            let message = "the rows here cannot be told apart; set delimiter and quotechar";
            return Err(FileError::data(Position::line(self.first_line), message).into());
        }
        Ok(())
    }
}
