//! Records that are arrays are the rows of a grid, whose header is found as in a sheet.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::Source;
use super::members::{items, write_cell};
use super::records::Records;
use super::syntax::SyntaxError;
use crate::base::error::excerpt;
use crate::base::file_error::{At, FileError, Position};
use crate::base::finding::Finding;
use crate::format::gathering::{Gathered, GatheringCutter, Sheet, SheetGatherer};
use crate::input::Limits;
use crate::value::cut::CutSize;
use crate::value::row::{Cell, Kind};

/// `first` has been taken from the source already.
pub fn start(mut source: Box<dyn Source>, first: Records, size: CutSize, file_bytes: u64) -> Result<GatheringCutter> {
    let mut findings = source.describe();
    findings.push(Finding::note("a grid, since its records are arrays"));
    GatheringCutter::start(findings, move |send| {
        let options = Arc::clone(&first.options);
        let sheet = Sheet { name: None, index: 0, merged: Vec::new(), file_bytes };
        let mut grid = SheetGatherer::new(sheet, &options.shape, options.limits, size, send);
        let (mut next, mut row) = (Some(first), 0u32);
        while let Some(records) = next {
            for span in &records.spans {
                let start = span.start as usize;
                let record = &records.bytes[start..span.end as usize];
                if !add_row(&mut grid, row, record, options.limits).at(|| records.position(start))? {
                    return Ok(());
                }
                row = row.saturating_add(1);
            }
            next = source.next()?;
        }
        let _ = grid.finish()?;
        source.describe().into_iter().for_each(|finding| _ = send(Gathered::Finding(finding)));
        Ok(())
    })
}

/// Returns whether more rows are wanted.
fn add_row(grid: &mut SheetGatherer, row: u32, record: &[u8], limits: Limits) -> Result<bool> {
    if record[0] != b'[' || !record.ends_with(b"]") {
        bail!("its records are arrays, but not {}; set skip_rules to [\"json_grids\"] to rescue them", excerpt(record));
    }
    let mut text = Vec::new();
    for (column, value) in items(record).enumerate() {
        limits.check_columns(column + 1)?;
        text.clear();
        let cell = write_cell(value, &mut text, limits.json_depth).map_err(|error| match error {
            SyntaxError::TooDeep => limits.json_too_deep(),
            SyntaxError::At(_) => FileError::data(Position::default(), format!("not valid JSON at {}", excerpt(value))),
        })?;
        let render = |out: &mut Vec<u8>| {
            out.extend_from_slice(&text);
            // Such a grid often has every value as a string, as CSV has.
            let kind = if cell.kind == Kind::String { Kind::Text } else { cell.kind };
            Cell::new(kind, out.len() - text.len()..out.len(), cell.plain)
        };
        if cell.kind != Kind::Null && !text.is_empty() && grid.add(row, column as u32, render)?.is_break() {
            return Ok(false);
        }
    }
    Ok(true)
}
