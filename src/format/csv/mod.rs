//! CSV and TSV: [`grammar`] says what a row is, [`detect`] finds the dialect, [`start`] takes the
//! header, the [`cutter`] finds the other [`rows`], and a worker splits them.

mod cutter;
mod detect;
mod doubts;
mod dumps;
mod grammar;
mod log_fields;
mod parity;
mod preamble;
mod rows;
mod screening;
mod splitting;
mod start;
mod trial;

use anyhow::Result;

use self::cutter::CsvCutter;
use super::{Cutter, FormatName, TextFile, TextFormat};
use crate::input::Text;

pub(super) struct Csv;

impl TextFormat for Csv {
    fn names(&self) -> &'static [FormatName] {
        &[FormatName::Csv, FormatName::Tsv]
    }

    fn claims(&self, _: &[u8], _: &TextFile) -> bool {
        true
    }

    fn open(&self, text: Text, file: &TextFile) -> Result<Box<dyn Cutter>> {
        Ok(Box::new(CsvCutter::open(text, file)?))
    }
}
