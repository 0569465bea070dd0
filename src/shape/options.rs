//! What the config says about where a table lies in its grid.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fancy_regex::Regex;

use super::Trailer;
use super::line::Line;
use super::profile::filled;
use crate::base::rules::Rules;
use crate::value::row::{Row, Skip};

/// `None` means "detect" throughout.
#[derive(Default)]
pub struct ShapeOptions {
    pub comment_prefix: Option<Vec<u8>>,
    pub header: Option<bool>,
    pub header_rows: Option<usize>,
    pub field_names: Option<Vec<String>>,
    pub skip_initial: Option<u64>,
    /// Rows to drop below the header.
    pub skip_data_rows: u64,
    /// It counts any trailer.
    pub skip_footer: u64,
    pub trailer: Option<Trailer>,
    pub cell_range: CellRange,
    pub fill_merged: bool,
    /// The same for the spans of a page.
    pub fills_spans: bool,
    pub rules: Rules,
    /// `cell_range` bounds CSV files too.
    pub range_bounds_text: bool,
    /// No row is taken for a total, a note, units or another table, unless the config asks.
    pub is_literal: bool,
    /// `totals`, `notes` or `section` asks for that.
    pub asks_to_skip: bool,
    pub keeps_totals: bool,
    pub keeps_notes: bool,
    pub section: Option<SectionChoice>,
    pub drop_rows: Option<Regex>,
    pub stop_at: Option<Regex>,
    pub fill_down: Option<ColumnList>,
    pub unpivot: Option<Unpivot>,
    pub cell_columns: Vec<(String, CellSource)>,
    /// The columns that are dropped or hashed later, wholly or in part.
    pub masked: Option<ColumnList>,
}

pub enum SectionChoice {
    Number(usize),
    Title(Regex),
}

/// Whether a header is the one that a user means by a name.
pub type IsNamed = Arc<dyn Fn(&str, &str) -> bool + Send + Sync>;

pub struct ColumnList {
    pub names: Vec<String>,
    pub is_named: IsNamed,
}

pub struct Unpivot {
    pub keep: ColumnList,
    pub name: String,
    pub value: String,
}

pub enum CellSource {
    /// A row and a column, from 0.
    At(u64, usize),
    Match(Regex),
}

impl CellSource {
    pub fn parse(text: &str) -> Result<Self> {
        let is_cell = text.trim_start_matches('$').starts_with(char::is_alphabetic) && text.ends_with(char::is_numeric);
        if let Some(range) = CellRange::parse(Some(text)).ok().filter(|_| is_cell && !text.contains(':')) {
            return Ok(Self::At((*range.rows.start()).into(), *range.columns.start() as usize));
        }
        let pattern = Regex::new(text)?;
        ensure!(pattern.captures_len() == 2, "give a cell such as B2, or a regular expression with one group");
        Ok(Self::Match(pattern))
    }
}

impl ShapeOptions {
    /// Whether a format must hand over its whole grid, from which the table is then picked out.
    pub fn needs_raw_grid(&self, is_text: bool) -> bool {
        self.section.is_some() || !self.cell_columns.is_empty() || is_text && self.range_bounds_text
    }

    /// Whether every row has to be looked at.
    pub fn changes_rows(&self) -> bool {
        self.drop_rows.is_some()
            || self.stop_at.is_some()
            || self.fill_down.is_some()
            || self.unpivot.is_some()
            || !self.cell_columns.is_empty()
    }

    pub(super) fn skip_by_pattern(&self, row: &Row) -> Result<Option<Skip>> {
        for (pattern, why) in [(&self.stop_at, Skip::StopAt), (&self.drop_rows, Skip::DropRows)] {
            let Some((pattern, (_, first))) = pattern.as_ref().and_then(|pattern| Some((pattern, filled(row).next()?)))
            else {
                continue;
            };
            if pattern.is_match(&*String::from_utf8_lossy(first)).context(why.name())? {
                return Ok(Some(why));
            }
        }
        Ok(None)
    }

    pub(super) fn first_stop(&self, lines: &[Line]) -> Option<usize> {
        self.stop_at.as_ref()?;
        lines.iter().position(|line| matches!(self.skip_by_pattern(&line.row()), Ok(Some(Skip::StopAt))))
    }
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
