//! Checks the keys that say how a file is read into rows, and makes the readers' options of them.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use fancy_regex::Regex;

use super::location::{confidential, plain};
use super::raw::{RawEntry, RawSection, SkipOrKeep};
use super::transform::transform;
use crate::base::rules::{Rule, Rules};
use crate::format::json::JsonPath;
use crate::format::{FormatName, ReadOptions};
use crate::input::{Charset, Keys, Limits};
use crate::schema::Naming;
use crate::shape::{CellRange, CellSource, ColumnList, IsNamed, SectionChoice, ShapeOptions, Trailer, Unpivot};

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

pub(super) fn read_options(raw: &RawEntry, naming: &Naming) -> Result<ReadOptions> {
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
    ensure!(
        raw.widths.is_none() || matches!(format, FormatName::Detect | FormatName::Fixed),
        "widths: it needs format: fixed"
    );
    let naming = naming.clone();
    let is_named: IsNamed =
        Arc::new(move |header, name| header.trim() == name || naming.likeness(header) == naming.likeness(name));
    let transform = transform(raw, Arc::clone(&is_named))?;
    let masks = transform.as_ref().is_some_and(|transform| transform.masks() != 0);
    Ok(ReadOptions {
        format,
        encoding: unless_detect(&raw.encoding).map(Charset::named).transpose().context("encoding")?,
        delimiter,
        quote,
        escape,
        keeps_carriage_returns: raw.universal_newlines == Some(false),
        worksheet_name: raw.worksheet_name.clone(),
        worksheet_pattern: raw.worksheet_pattern.as_deref().map(Regex::new).transpose().context("worksheet_pattern")?,
        json_path: raw.json_path.as_deref().map(JsonPath::new).transpose().context("json_path")?.map(Arc::new),
        xml_path: raw.xml_path.clone(),
        record_paths: None,
        widths: raw.widths.clone(),
        keys: Arc::new(keys(raw)?),
        flatten_depth: raw.flatten_depth.unwrap_or(0),
        keeps_guards: raw.conventions.keeps_guards,
        ignores_row_names: raw.conventions.ignores_row_names,
        ignores_aligned_columns: raw.conventions.ignores_aligned_columns,
        takes_longest_sheet: raw.conventions.takes_longest_sheet,
        transform: transform.map(Arc::new),
        shape: Arc::new(shape_options(raw, &is_named, masks)?),
        limits: limits(raw),
    })
}

fn shape_options(raw: &RawEntry, is_named: &IsNamed, masks: bool) -> Result<ShapeOptions> {
    let header = raw.header.or(raw.field_names.as_ref().map(|_| false)).or((raw.header_rows > Some(1)).then_some(true));
    ensure!(
        header != Some(false) || raw.header_rows <= Some(1),
        "header_rows: there is no header, unless header is true"
    );
    let trailer = raw.expect.as_ref().and_then(|expect| expect.trailer.as_deref());
    let pattern = |text: &Option<String>, key: &'static str| text.as_deref().map(Regex::new).transpose().context(key);
    let list = |names: Vec<String>| ColumnList { names, is_named: Arc::clone(is_named) };
    let section = match &raw.section {
        None => None,
        Some(RawSection::Number(0)) => bail!("section: sections are numbered from 1"),
        Some(RawSection::Number(number)) => Some(SectionChoice::Number(*number)),
        Some(RawSection::Title(text)) => Some(SectionChoice::Title(Regex::new(text).context("section")?)),
    };
    let unpivot = raw.unpivot.clone().map(|unpivot| Unpivot {
        keep: list(unpivot.keep.unwrap_or_default()),
        name: unpivot.name.unwrap_or_else(|| "name".to_owned()),
        value: unpivot.value.unwrap_or_else(|| "value".to_owned()),
    });
    let mut cell_columns = Vec::new();
    for (name, text) in raw.cell_columns.iter().flatten() {
        cell_columns.push((name.clone(), CellSource::parse(text).with_context(|| format!("cell_columns.{name}"))?));
    }
    let mut masked = Vec::new();
    for name in raw.drop_columns.iter().chain(&raw.hash_columns).flatten() {
        masked.push(name.clone());
        masked.extend(name.split_once('.').map(|(column, _)| column.to_owned()));
    }
    let keeps = |given: Option<SkipOrKeep>| given == Some(SkipOrKeep::Keep);
    let mut rules = raw.skip_rules.iter().flatten().copied().fold(Rules::default(), Rules::without);
    // A heading's text must not be lost for want of `_section`, nor taken from a column that is filled or masked.
    if raw.lineage == Some(false) || raw.fill_down.is_some() || masks {
        rules = rules.without(Rule::Headings);
    }
    Ok(ShapeOptions {
        rules,
        fills_spans: raw.fill_merged.unwrap_or(rules.has(Rule::Spans)),
        range_bounds_text: raw.cell_range.is_some()
            && matches!(raw.format, Some(FormatName::Csv | FormatName::Tsv | FormatName::Fixed))
            || raw.cell_range.is_some() && raw.widths.is_some(),
        is_literal: raw.conventions.takes_grid_as_it_is,
        asks_to_skip: [raw.totals, raw.notes].contains(&Some(SkipOrKeep::Skip)) || section.is_some(),
        keeps_totals: keeps(raw.totals),
        keeps_notes: keeps(raw.notes) || raw.notes.is_none() && raw.skip_footer.is_some(),
        section,
        drop_rows: pattern(&raw.drop_rows, "drop_rows")?,
        stop_at: pattern(&raw.stop_at, "stop_at")?,
        fill_down: raw.fill_down.clone().map(list),
        unpivot,
        cell_columns,
        masked: masks.then(|| list(masked)),
        comment_prefix: raw.comment_prefix.clone().map(String::into_bytes),
        header,
        header_rows: raw.header_rows,
        field_names: raw.field_names.clone(),
        skip_initial: raw.skip_initial,
        skip_data_rows: raw.conventions.skip_data_rows,
        skip_footer: raw.skip_footer.unwrap_or(0).max(trailer.is_some().into()),
        trailer: trailer.map(Trailer::new).transpose().context("expect.trailer")?,
        cell_range: CellRange::parse(raw.cell_range.as_deref()).context("cell_range")?,
        fill_merged: raw.fill_merged.unwrap_or(false),
    })
}

fn keys(raw: &RawEntry) -> Result<Keys> {
    ensure!(raw.pgp_key.is_none() || raw.pgp_key_path.is_none(), "set pgp_key or pgp_key_path, not both");
    // A key in a variable often has its line ends escaped. No message repeats a value: it may be the key itself.
    let read = |text: String| match text.contains("-----BEGIN") {
        true => Ok(text.trim().replace("\\n", "\n").into_bytes()),
        false => {
            crate::base::own_files::register(&text);
            std::fs::read(text).context("it is neither a key in armour nor a file that can be read")
        }
    };
    let pgp_key = confidential(&raw.pgp_key).transpose().or_else(|| plain(&raw.pgp_key_path).transpose());
    let setting = if raw.pgp_key.is_some() { "pgp_key" } else { "pgp_key_path" };
    Ok(Keys::new(
        confidential(&raw.password).context("password")?,
        pgp_key.map(|text| read(text?)).transpose().context(setting)?,
        plain(&raw.pgp_signer).and_then(|text| text.map(read).transpose()).context("pgp_signer")?,
    ))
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
