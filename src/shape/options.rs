//! What the config says about where a table lies in its grid.

use anyhow::{Context, Result};

use super::Trailer;

/// `None` means "detect" throughout.
#[derive(Default)]
pub struct ShapeOptions {
    pub comment_prefix: Option<Vec<u8>>,
    pub header: Option<bool>,
    pub header_rows: Option<usize>,
    pub field_names: Option<Vec<String>>,
    pub skip_initial: Option<u64>,
    /// Rows to drop below the header, which is what `skip_initial` means under `compat`.
    pub skip_data_rows: u64,
    /// It counts any trailer.
    pub skip_footer: u64,
    pub trailer: Option<Trailer>,
    pub cell_range: CellRange,
    pub fill_merged: bool,
}

/// Rows and columns from 0, ends included.
#[derive(Clone, Debug, PartialEq)]
pub struct CellRange {
    pub rows: std::ops::RangeInclusive<u32>,
    pub columns: std::ops::RangeInclusive<u32>,
    pub given: bool,
}

impl Default for CellRange {
    fn default() -> Self {
        Self { rows: 0..=u32::MAX, columns: 0..=u32::MAX, given: false }
    }
}

impl CellRange {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let corner = |text: &str| -> Option<(Option<u32>, Option<u32>)> {
            let text = text.trim().replace('$', "").to_ascii_uppercase();
            let (letters, digits) = text.split_at(text.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(text.len()));
            let column = letters.bytes().take(4).fold(0, |sum, letter| sum * 26 + u32::from(letter - b'A') + 1);
            let row = if digits.is_empty() { None } else { Some(digits.parse::<u32>().ok()?.checked_sub(1)?) };
            (letters.len() <= 3).then_some((row, column.checked_sub(1)))
        };
        let written = text.unwrap_or_default();
        let (first, last) = written.split_once(':').unwrap_or((written, ""));
        let range = corner(first).zip(corner(last)).map(|((top, left), (bottom, right))| Self {
            rows: top.unwrap_or(0)..=bottom.unwrap_or(u32::MAX),
            columns: left.unwrap_or(0)..=right.unwrap_or(u32::MAX),
            given: text.is_some(),
        });
        range.filter(|range| !range.rows.is_empty() && !range.columns.is_empty()).context("write it as B3:F or B3:F90")
    }
}
