//! Checks the keys that say how a file is read into rows, and makes the readers' options of them.

use anyhow::{Context, Result, bail, ensure};
use fancy_regex::Regex;

use super::raw::RawEntry;
use crate::format::json::JsonPath;
use crate::format::{FormatName, ReadOptions};
use crate::input::{Charset, Limits};
use crate::shape::{CellRange, ShapeOptions, Trailer};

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

pub(super) fn read_options(raw: &RawEntry, compat: bool) -> Result<ReadOptions> {
    let format = raw.format.unwrap_or_default();
    let delimiter = match unless_detect(&raw.delimiter) {
        Some("\\t") => Some(b"\t".to_vec()),
        Some(text) => Some(text.as_bytes().to_vec()),
        None => (format == FormatName::Tsv).then(|| b"\t".to_vec()),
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
    Ok(ReadOptions {
        format,
        encoding: unless_detect(&raw.encoding).map(Charset::named).transpose().context("encoding")?,
        delimiter,
        quote,
        escape,
        keeps_carriage_returns: raw.universal_newlines == Some(false),
        worksheet_name: raw.worksheet_name.clone(),
        worksheet_pattern: raw.worksheet_pattern.as_deref().map(Regex::new).transpose().context("worksheet_pattern")?,
        json_path: raw.json_path.as_deref().map(JsonPath::new).transpose().context("json_path")?,
        flatten_depth: raw.flatten_depth.unwrap_or(0),
        compat,
        shape: shape_options(raw, compat)?,
        limits: limits(raw),
    })
}

fn shape_options(raw: &RawEntry, compat: bool) -> Result<ShapeOptions> {
    let header = raw
        .header
        .or(raw.field_names.as_ref().map(|_| false))
        .or((compat || raw.header_rows > Some(1)).then_some(true));
    ensure!(
        header != Some(false) || raw.header_rows <= Some(1),
        "header_rows: there is no header, unless header is true"
    );
    let trailer = raw.expect.as_ref().and_then(|expect| expect.trailer.as_deref());
    Ok(ShapeOptions {
        comment_prefix: raw.comment_prefix.clone().map(String::into_bytes),
        header,
        header_rows: raw.header_rows,
        field_names: raw.field_names.clone(),
        skip_initial: if compat { Some(0) } else { raw.skip_initial },
        skip_data_rows: if compat { raw.skip_initial.unwrap_or(0) } else { 0 },
        skip_footer: raw.skip_footer.unwrap_or(0).max(trailer.is_some().into()),
        trailer: trailer.map(Trailer::new).transpose().context("expect.trailer")?,
        cell_range: CellRange::parse(raw.cell_range.as_deref()).context("cell_range")?,
        fill_merged: raw.fill_merged.unwrap_or(false),
    })
}

fn limits(raw: &RawEntry) -> Limits {
    let defaults = Limits::default();
    Limits {
        row_bytes: raw.max_row_bytes.unwrap_or(defaults.row_bytes),
        columns: raw.max_columns.unwrap_or(defaults.columns),
        json_depth: raw.max_json_depth.unwrap_or(defaults.json_depth),
        inflate_ratio: raw.max_inflate_ratio.unwrap_or(defaults.inflate_ratio),
    }
}
