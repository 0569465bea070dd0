//! Finds where rows end, without splitting them.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::grammar::{Dialect, Fields, Incomplete, Lexer};
use super::log_fields;
use super::rows::{CsvFile, CsvRows};
use super::screening::RowScreen;
use super::start::{Start, take_start};
use crate::base::file_error::{At, FileError};
use crate::base::finding::Finding;
use crate::format::{Cutter, ReadOptions, TextFile, describe_text};
use crate::input::{Limits, Text};
use crate::shape::Cut;
use crate::value::cut::{CutSize, Tail};

pub struct CsvCutter {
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
pub fn lookahead(limits: Limits) -> usize {
    limits.row_bytes.max(Limits::default().row_bytes)
}

/// Runs `attempt` on the pending text, with more of it each time that it is not enough.
pub fn with_enough<T>(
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

impl CsvCutter {
    pub fn open(mut text: Text, &TextFile { extension, options, request, .. }: &TextFile) -> Result<Self> {
        let Start { dialect, frame, log_fields, findings, tail } = take_start(&mut text, extension, options)?;
        Ok(Self {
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
        })
    }

    fn measure_cut(&mut self) -> Result<Extent> {
        let waits_from = self.waits_from_row.map(|row| row.saturating_sub(self.rows));
        let gap = self.gap;
        let Self { text, file, fields, size, is_waiting, .. } = self;
        with_enough(text, &file.dialect, file.limits, |lexer| {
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
        })
    }

    /// For a cut that may end without a line end.
    fn note_tail(&mut self, bytes: &[u8]) {
        let last_line = bytes.rsplit(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
        if !last_line.is_empty() {
            // More text could turn a last blank row into data, but then no old row has grown.
            let row = Lexer::new(&self.file.dialect, last_line, true).skip(0, &mut Fields::default());
            self.tail = if row.is_ok_and(|(_, is_data)| is_data) { Tail::Open } else { Tail::Closed };
        }
    }

    fn change_log_fields(&mut self, names: Vec<u8>) -> Result<()> {
        let message = "its #Fields change, and the keys that shape a table cannot follow that";
        ensure!(!self.options.shape.changes_rows(), FileError::data(self.text.position(0), message));
        let (dialect, limits) = (self.file.dialect.clone(), self.file.limits);
        let frame = log_fields::frame(&names, &dialect, &self.options)?;
        self.file = Arc::new(CsvFile { dialect, frame, limits, log_fields: Some(names) });
        Ok(())
    }
}

impl Cutter for CsvCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        if self.is_waiting {
            return Ok(None);
        }
        if self.text.pending().len() < self.size.bytes / 2 + 1 {
            self.text.fill(self.size.bytes)?;
        }
        if self.text.pending().is_empty() && self.has_cut {
            return Ok(None);
        }
        let extent = self.measure_cut()?;
        if extent.too_long == Some(0) {
            return Err(self.file.limits.row_too_long().at(self.text.position(0)).into());
        }
        let first_line = self.text.line;
        let bytes = self.text.take(extent.bytes);
        self.note_tail(&bytes);
        let cut = Cut {
            rows: extent.rows,
            sheet: 0,
            body: Arc::new(CsvRows { file: Arc::clone(&self.file), bytes, first_line, gap: self.gap }),
            frame: Some(Arc::clone(&self.file.frame)),
            passes_screen: extent.passes_screen,
        };
        self.has_cut = true;
        self.rows += extent.rows;
        self.gap = extent.gap;
        if let Some(names) = extent.other_fields {
            self.change_log_fields(names)?;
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
