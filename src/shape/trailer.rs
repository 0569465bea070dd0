//! A last row that says that the file is whole, and often how many rows it has.

use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};
use fancy_regex::Regex;

use crate::base::file_error::{FileError, Position};
use crate::value::header::Header;
use crate::value::row::{Row, RowSink};

#[derive(Clone)]
pub struct Trailer(Regex);

/// A row as written or, where its format has no text, its cells with commas between them.
#[derive(Default)]
pub(super) struct LastRow {
    text: String,
    position: Position,
}

impl RowSink for LastRow {
    fn header(&mut self, _: &Header) {}

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        self.text = row.written();
        self.position = row.position().in_sheet(header.sheet.as_deref());
        ControlFlow::Break(())
    }
}

impl Trailer {
    pub fn new(pattern: &str) -> Result<Self> {
        let regex = Regex::new(pattern)?;
        ensure!(regex.captures_len() <= 2, "it may have one group, for the number of rows; write others as (?:...)");
        Ok(Self(regex))
    }

    pub(super) fn check(&self, last: Option<LastRow>, data_rows: u64) -> Result<()> {
        let Some(LastRow { text, position }) = last else { bail!("it has no last row to match expect.trailer") };
        let Some(found) = self.0.captures(&text)? else {
            bail!(FileError::data(position, "its last row does not match expect.trailer, so it may be cut off"));
        };
        if self.0.captures_len() == 1 {
            return Ok(());
        }
        let stated = found.get(1).map_or("", |group| group.as_str().trim());
        if stated.parse() != Ok(data_rows) {
            let message = format!("its last row counts {stated} rows, but it has {data_rows} (expect.trailer)");
            bail!(FileError::data(position, message));
        }
        Ok(())
    }
}
