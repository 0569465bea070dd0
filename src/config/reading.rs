//! The checked options that say how a file is read into rows.

use anyhow::{Context, Result, bail, ensure};
use fancy_regex::Regex;

use super::choices::Format;
use super::raw::RawEntry;
use crate::format::json::JsonPath;
use crate::input::Charset;

/// `None` means "detect" throughout.
pub struct ReadOptions {
    pub format: Format,
    pub encoding: Option<Charset>,
    pub delimiter: Option<Vec<u8>>,
    pub quote: Option<Option<u8>>,
    pub escape: Option<Option<u8>>,
    pub universal_newlines: bool,
    pub comment_prefix: Option<Vec<u8>>,
    pub header: Option<bool>,
    pub header_rows: Option<usize>,
    pub field_names: Option<Vec<String>>,
    pub skip_initial: Option<u64>,
    /// Rows to drop below the header, which is what `skip_initial` means under `compat`.
    pub skip_data_rows: u64,
    pub skip_footer: u64,
    pub worksheet_name: Option<String>,
    pub worksheet_pattern: Option<Regex>,
    pub cell_range: CellRange,
    pub fill_merged: bool,
    pub json_path: Option<JsonPath>,
    pub flatten_depth: usize,
    pub compat: bool,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub row_bytes: usize,
    pub columns: usize,
    pub json_depth: usize,
    pub inflate_ratio: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { row_bytes: 32 << 20, columns: 10_000, json_depth: 128, inflate_ratio: 1000 }
    }
}

impl Limits {
    pub fn check_row(&self, bytes: usize) -> Result<()> {
        ensure!(bytes <= self.row_bytes, "a row is longer than {} bytes (max_row_bytes)", self.row_bytes);
        Ok(())
    }

    pub fn check_columns(&self, count: usize) -> Result<()> {
        ensure!(count <= self.columns, "there are more than {} columns (max_columns)", self.columns);
        Ok(())
    }

    /// Honest small files compress very well, so the ratio counts only past 1 GiB, unless it was lowered.
    pub fn check_inflation(&self, packed: u64, inflated: u64) -> Result<()> {
        let always_allowed = if self.inflate_ratio < Self::default().inflate_ratio { 0 } else { 1 << 30 };
        ensure!(
            inflated <= packed.saturating_mul(self.inflate_ratio).max(always_allowed),
            "it inflates to more than {} times its size (max_inflate_ratio)",
            self.inflate_ratio
        );
        Ok(())
    }
}

/// Rows and columns from 0, ends included.
#[derive(Clone, Debug, PartialEq)]
pub struct CellRange {
    pub rows: std::ops::RangeInclusive<u32>,
    pub columns: std::ops::RangeInclusive<u32>,
    pub given: bool,
}

impl CellRange {
    fn parse(text: Option<&str>) -> Result<Self> {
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

fn unless_detect(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| *text != "detect")
}

fn one_character(text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        [] => Ok(None),
        [byte] if !matches!(byte, b'\r' | b'\n') => Ok(Some(*byte)),
        _ => bail!("it must be one ASCII character, \"\" for none, or \"detect\""),
    }
}

impl ReadOptions {
    pub(super) fn new(raw: &RawEntry, compat: bool) -> Result<Self> {
        let format = raw.format.unwrap_or_default();
        let delimiter = match unless_detect(&raw.delimiter) {
            Some("\\t") => Some(b"\t".to_vec()),
            Some(text) => Some(text.as_bytes().to_vec()),
            None => (format == Format::Tsv).then(|| b"\t".to_vec()),
        };
        let quote = unless_detect(&raw.quotechar).map(one_character).transpose().context("quotechar")?;
        let escape = unless_detect(&raw.escapechar).map(one_character).transpose().context("escapechar")?;
        if let Some(delimiter) = &delimiter {
            let reserved = [Some(b'\r'), Some(b'\n'), quote.flatten(), escape.flatten()];
            let usable = !delimiter.is_empty() && !delimiter.iter().any(|&byte| reserved.contains(&Some(byte)));
            ensure!(usable, "delimiter: it cannot be empty or hold a line end, the quotechar or the escapechar");
        }
        ensure!(
            raw.worksheet_name.is_none() || raw.worksheet_pattern.is_none(),
            "set worksheet_name or worksheet_pattern, not both"
        );
        let header = raw
            .header
            .or(raw.field_names.as_ref().map(|_| false))
            .or((compat || raw.header_rows > Some(1)).then_some(true));
        ensure!(
            header != Some(false) || raw.header_rows <= Some(1),
            "header_rows: there is no header, unless header is true"
        );
        let defaults = Limits::default();
        Ok(Self {
            format,
            encoding: unless_detect(&raw.encoding).map(Charset::named).transpose().context("encoding")?,
            delimiter,
            quote,
            escape,
            universal_newlines: raw.universal_newlines.unwrap_or(true),
            comment_prefix: raw.comment_prefix.clone().map(String::into_bytes),
            header,
            header_rows: raw.header_rows,
            field_names: raw.field_names.clone(),
            skip_initial: if compat { Some(0) } else { raw.skip_initial },
            skip_data_rows: if compat { raw.skip_initial.unwrap_or(0) } else { 0 },
            skip_footer: raw.skip_footer.unwrap_or(0),
            worksheet_name: raw.worksheet_name.clone(),
            worksheet_pattern: raw
                .worksheet_pattern
                .as_deref()
                .map(Regex::new)
                .transpose()
                .context("worksheet_pattern")?,
            cell_range: CellRange::parse(raw.cell_range.as_deref()).context("cell_range")?,
            fill_merged: raw.fill_merged.unwrap_or(false),
            json_path: raw.json_path.as_deref().map(JsonPath::new).transpose().context("json_path")?,
            flatten_depth: raw.flatten_depth.unwrap_or(0),
            compat,
            limits: Limits {
                row_bytes: raw.max_row_bytes.unwrap_or(defaults.row_bytes),
                columns: raw.max_columns.unwrap_or(defaults.columns),
                json_depth: raw.max_json_depth.unwrap_or(defaults.json_depth),
                inflate_ratio: raw.max_inflate_ratio.unwrap_or(defaults.inflate_ratio),
            },
        })
    }
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self::new(&RawEntry::default(), false).expect("the defaults are valid")
    }
}
