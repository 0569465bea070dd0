//! The parts of a grid that the config picks out by their place: a range, a cell, or one of several tables side by side.

use std::ops::RangeInclusive;

use anyhow::{Result, bail};

use super::ShapeOptions;
use super::line::Line;
use super::options::CellSource;
use super::profile::filled;
use crate::value::row::{Cell, Kind, Row};

/// `cell_columns` looks no further down than this.
const MOST_ROWS_KEPT: usize = 10_000;

/// Takes the rows of a grid that nothing has been taken from yet.
#[derive(Default)]
pub struct Bounds {
    /// The place of the next row, from 0, if no blank one comes first.
    place: u64,
    /// Blank rows since the last one that was admitted.
    gap: u32,
    /// The first rows with their places, where `cell_columns` needs them.
    top: Vec<(u64, Line)>,
    /// The columns of the chosen one of several tables side by side.
    pub strip: Option<RangeInclusive<usize>>,
}

impl Bounds {
    pub fn admit(&mut self, mut line: Line, options: &ShapeOptions, has_range: bool) -> Option<Line> {
        let place = self.place + if line.gap == Row::NEW_TABLE { 1 } else { u64::from(line.gap) };
        self.place = place + 1;
        self.gap = self.gap.saturating_add(line.gap);
        if !options.cell_columns.is_empty() && self.top.len() < MOST_ROWS_KEPT {
            self.top.push((place, line.clone()));
        }
        let first = filled(&line.row()).next().map(|(_, text)| text);
        if first.zip(options.comment_prefix.as_ref()).is_some_and(|(text, prefix)| text.starts_with(prefix)) {
            return None;
        }
        let mut rows = options.skip_initial.unwrap_or(0)..=u64::MAX;
        if has_range {
            let range = &options.cell_range;
            rows = rows.start().saturating_add((*range.rows.start()).into())..=(*range.rows.end()).into();
            line.crop(&(*range.columns.start() as usize..=*range.columns.end() as usize));
        }
        if let Some(strip) = &self.strip {
            line.crop(strip);
        }
        if line.row().is_blank() || !rows.contains(&place) {
            self.gap = self.gap.saturating_add(1);
            return None;
        }
        line.gap = std::mem::take(&mut self.gap);
        Some(line)
    }

    /// One cell for each of `cell_columns`, for a table with these titles and this first row below them.
    pub fn cell_values(&self, options: &ShapeOptions, titles: &[Line], header: Option<&Line>) -> Result<Line> {
        let end = header.map_or(u64::MAX, |header| header.row().first_line);
        let above = self.top.iter().map(|(_, line)| line).take_while(|line| line.row().first_line < end);
        let mut values = Line::default();
        for (name, source) in &options.cell_columns {
            match source {
                CellSource::At(place, column) => {
                    let row =
                        self.top.iter().find(|(own, _)| own == place).map(|(_, line)| line.row()).unwrap_or_default();
                    let Some(&cell) = row.cells.get(*column).filter(|&&cell| !row.is_empty(cell)) else {
                        bail!("the cell that cell_columns.{name} names is empty");
                    };
                    values.push(cell, row.text(cell));
                }
                CellSource::Match(pattern) => {
                    // A later table's own titles come first.
                    let mut texts = titles.iter().chain(above.clone()).flat_map(|line| filled(&line.row()));
                    let group = |text| Some(pattern.captures(str::from_utf8(text).ok()?).ok()??.get(1)?.as_str());
                    let Some(found) = texts.find_map(|(_, text)| group(text)) else {
                        bail!("no cell above the header matches cell_columns.{name}");
                    };
                    values.push(Cell { kind: Kind::Text, ..Cell::default() }, found.as_bytes());
                }
            }
        }
        Ok(values)
    }
}

/// The runs of columns that blank columns part. A run of one column belongs with its neighbour.
pub fn strips(lines: &[Line]) -> Vec<RangeInclusive<usize>> {
    let used: std::collections::BTreeSet<usize> =
        lines.iter().flat_map(|line| filled(&line.row())).map(|(column, _)| column).collect();
    let mut strips: Vec<RangeInclusive<usize>> = Vec::new();
    for &column in &used {
        let starts_run = column > 0 && !used.contains(&(column - 1)) && used.contains(&(column + 1));
        match strips.last_mut() {
            Some(last) if !starts_run || last.start() == last.end() => *last = *last.start()..=column,
            _ => strips.push(column..=column),
        }
    }
    strips
}
