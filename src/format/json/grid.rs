//! Records that are arrays are the rows of a grid, whose header is found as in a sheet.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::Source;
use super::members::items;
use super::records::Records;
use super::syntax::{self, SyntaxError, Value};
use crate::base::error::excerpt;
use crate::base::file_error::{At, FileError};
use crate::base::finding::Finding;
use crate::format::gathering::{Gathered, GatheringCutter, Sheet, SheetGatherer};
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
fn add_row(grid: &mut SheetGatherer, row: u32, record: &[u8], limits: crate::input::Limits) -> Result<bool> {
    let read = |value: &[u8]| {
        let outcome = match value[0] {
            b'{' | b'[' => syntax::nested(value, 0, limits.json_depth, &mut Vec::new()),
            _ => syntax::scalar(value, 0),
        };
        match outcome {
            Ok(found) if found.end == value.len() => Ok(found),
            Err(SyntaxError::TooDeep) => Err(limits.json_too_deep()),
            _ => Err(FileError::data(Default::default(), format!("not valid JSON at {}", excerpt(value)))),
        }
    };
    if record[0] != b'[' || !record.ends_with(b"]") {
        bail!("its records are arrays, but not {}; set skip_rules to [\"json_grids\"] to rescue them", excerpt(record));
    }
    for (column, value) in items(record).enumerate() {
        limits.check_columns(column + 1)?;
        let Value { kind, plain, .. } = read(value)?;
        let render = |out: &mut Vec<u8>| {
            let start = out.len();
            match kind {
                Kind::String | Kind::Broken => syntax::unescape(&value[1..value.len() - 1], out),
                _ => out.extend_from_slice(value),
            }
            // Such a grid often has every value as a string, as CSV has.
            Cell::new(if kind == Kind::String { Kind::Text } else { kind }, start..out.len(), plain)
        };
        if kind != Kind::Null && value != b"\"\"" && grid.add(row, column as u32, render)?.is_break() {
            return Ok(false);
        }
    }
    Ok(true)
}
