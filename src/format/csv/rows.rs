//! Splits the rows of one cut, on any thread.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;

use super::grammar::{Dialect, Fields, Lexer};
use super::log_fields;
use crate::base::file_error::{At, FileError, Position};
use crate::input::Limits;
use crate::shape::Frame;
use crate::value::cut::Rows;
use crate::value::row::{Cell, Row, RowSink};

/// What all the cuts of a file share.
pub struct CsvFile {
    pub dialect: Dialect,
    pub frame: Arc<Frame>,
    pub limits: Limits,
    /// In a log, what the last `#Fields` line lists. There a dash is null.
    pub log_fields: Option<Vec<u8>>,
}

impl CsvFile {
    /// A server that is set up anew goes on in the same log.
    pub fn other_fields_in<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        self.log_fields.as_ref().and_then(|own| log_fields::listed_in(line).filter(|listed| listed != own))
    }
}

pub struct CsvRows {
    pub file: Arc<CsvFile>,
    pub bytes: Bytes,
    pub first_line: u64,
    /// The blank rows just above it.
    pub gap: u32,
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
