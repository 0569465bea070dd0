//! The rows that an xlsx workbook itself marks as totals.

use std::io::Read;
use std::sync::LazyLock;

use calamine::Xlsx;
use regex::Regex;
use zip::ZipArchive;

use super::parts;
use crate::input::Seekable;
use crate::shape::CellRange;

/// Formulas take a reading of their own. A larger sheet is an export, and its totals go by their labels.
const LARGEST_SEARCHED: u64 = 16 << 20;

/// A range that is anchored at only one end is a running count, which each row of data has.
static SUBTOTAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^SUBTOTAL\(\d+, ?(\$?[A-Z]+\d+:\$?[A-Z]+\d+|\$?[A-Z]+\$\d+:\$?[A-Z]+\$\d+)\)$")
        .expect("a valid pattern")
});

/// Rows count from 0.
pub fn marked_rows(
    book: &mut Xlsx<Seekable>,
    zip: &mut ZipArchive<Seekable>,
    sheet: &str,
    part: &str,
) -> Option<Vec<u32>> {
    let mut rows = last_rows_of_tables(zip, part).unwrap_or_default();
    if has_subtotals(zip, part) == Some(true) {
        let mut cells = book.worksheet_cells_reader(sheet).ok()?;
        while let Ok(Some(cell)) = cells.next_cell_with_formula() {
            if cell.formula.is_some_and(|formula| sums_rows_above(&formula, cell.pos)) {
                rows.push(cell.pos.0);
            }
        }
    }
    Some(rows)
}

fn sums_rows_above(formula: &str, (row, column): (u32, u32)) -> bool {
    let range = SUBTOTAL.captures(formula).and_then(|found| CellRange::parse(Some(&found[1])).ok());
    // A grand total leaves out the subtotal just above it.
    range.is_some_and(|range| {
        range.columns == (column..=column) && matches!(row.checked_sub(*range.rows.end()), Some(1 | 2))
    })
}

fn has_subtotals(zip: &mut ZipArchive<Seekable>, part: &str) -> Option<bool> {
    let (part, mut xml) = (zip.by_name(part).ok().filter(|part| part.size() <= LARGEST_SEARCHED)?, Vec::new());
    part.take(LARGEST_SEARCHED).read_to_end(&mut xml).ok()?;
    Some(memchr::memmem::find(&xml, b"SUBTOTAL(").is_some())
}

/// Of the sheet's named tables that have a totals row.
fn last_rows_of_tables(zip: &mut ZipArchive<Seekable>, part: &str) -> Option<Vec<u32>> {
    let (folder, name) = part.rsplit_once('/')?;
    let related = parts::pairs(zip, &format!("{folder}/_rels/{name}.rels"), "Relationship", ["Type", "Target"])?;
    let mut rows = Vec::new();
    for [_, target] in related.into_iter().filter(|[kind, _]| kind.ends_with("/table")) {
        let table = format!("xl/tables/{}", target.rsplit('/').next()?);
        for [cells, count] in parts::pairs(zip, &table, "table", ["ref", "totalsRowCount"]).unwrap_or_default() {
            rows.extend(CellRange::parse(Some(&cells)).ok().filter(|_| count != "0").map(|range| *range.rows.end()));
        }
    }
    Some(rows)
}
