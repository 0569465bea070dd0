//! What a table's two newest deliveries show: that each is the whole table, or that their periods overlap.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use anyhow::Result;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::engine::TableContext;
use crate::format::{ReadRequest, Reader};
use crate::input::Input;
use crate::table::{NameParts, TableFile};
use crate::value::header::Header;
use crate::value::row::{Row, RowSink};

const MOST_ROWS: usize = 50_000;
/// So many rows at the end of one export, that the next has too, are no chance.
const LEAST_OVERLAP: usize = 2;

#[derive(PartialEq)]
pub enum Series {
    Snapshots,
    Overlapping,
    /// They have the same values in this column. Each may be the whole table, or one period's figures.
    SameKeys(String),
}

/// The hashes of each row's first cell, and of all its cells.
#[derive(Default)]
struct Delivery {
    first_column: String,
    rows: Vec<(u64, u64)>,
}

impl RowSink for Delivery {
    fn header(&mut self, header: &Header) {
        self.first_column = header.name_of(header.origin);
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        let key = row.cells.get(header.origin).map_or(0, |&cell| xxh3_64(row.text(cell)));
        let filled = row.cells.iter().filter(|&&cell| !row.is_empty(cell));
        self.rows.push((key, filled.fold(0, |hash, &cell| xxh3_64_with_seed(row.text(cell), hash))));
        ControlFlow::Continue(())
    }
}

impl Delivery {
    fn read(context: TableContext, files: &[&TableFile]) -> Result<Self> {
        let (options, mut delivery) = (&context.spec().read, Self::default());
        for file in files {
            let mut blob = context.blob(file);
            blob.reads_prefix_only = true;
            let request = ReadRequest::first_rows(file.sheets.clone());
            let mut reader = Reader::open(Input::new(blob, options.limits), options, &request)?;
            while let Some(chunk) = reader.next()? {
                chunk.read(&mut delivery)?;
                if delivery.rows.len() >= MOST_ROWS {
                    return Ok(delivery);
                }
            }
        }
        Ok(delivery)
    }

    /// Each row by its first cell, if no two share that.
    fn by_key(&self) -> Option<HashMap<u64, u64>> {
        Some(self.rows.iter().copied().collect::<HashMap<_, _>>()).filter(|by_key| by_key.len() == self.rows.len())
    }
}

/// The files of the two newest dates, the older first. Without dates, the two newest that are no versions of one.
fn newest_deliveries(files: &[TableFile]) -> Option<[Vec<&TableFile>; 2]> {
    let mut files: Vec<&TableFile> = files.iter().collect();
    files.sort_by_key(|file| std::cmp::Reverse((file.date, file.age())));
    let mut families = HashSet::new();
    files.retain(|file| families.insert(NameParts::of(file.file.path(), None).family()));
    let mut deliveries = files.chunk_by(|a, b| a.date.is_some() && a.date == b.date);
    let new = deliveries.next()?.to_vec();
    Some([deliveries.next()?.to_vec(), new])
}

pub fn series_of(context: TableContext) -> Option<Series> {
    let [old_files, new_files] = newest_deliveries(&context.table.files)?;
    let (old, new) = (Delivery::read(context, &old_files).ok()?, Delivery::read(context, &new_files).ok()?);
    let new_rows: HashSet<(u64, u64)> = new.rows.iter().copied().collect();
    let stays: Vec<bool> = old.rows.iter().map(|row| new_rows.contains(row)).collect();
    let staying = stays.iter().filter(|&&stays| stays).count();
    let keys = old.by_key().zip(new.by_key());
    let shared_keys = keys.as_ref().map_or(0, |(old, new)| old.keys().filter(|key| new.contains_key(key)).count());
    let has_same_keys = shared_keys >= 2 && shared_keys * 2 >= old.rows.len();
    let has_updates = shared_keys > staying;

    let at_start = stays.iter().take_while(|&&stays| stays).count();
    let at_end = stays.iter().rev().take_while(|&&stays| stays).count();
    let has_only_one_end = at_start.min(at_end) == 0 && at_start.max(at_end) >= LEAST_OVERLAP;
    let has_new_rows = new.rows.len() > staying;
    let has_only_grown = staying == old.rows.len() && staying >= LEAST_OVERLAP && has_new_rows;
    // Monthly files with much the same rows are as likely a payroll, of which every month counts.
    let is_daily = old_files[0].date.zip(new_files[0].date).is_some_and(|(old, new)| (new - old).num_days() < 28);
    if has_only_one_end && has_new_rows && !has_updates && old.rows.len() < MOST_ROWS {
        Some(Series::Overlapping)
    } else if has_same_keys && staying * 2 >= old.rows.len() && (is_daily || has_only_grown) {
        Some(Series::Snapshots)
    } else if has_only_grown {
        Some(Series::Overlapping)
    } else {
        has_same_keys.then(|| Series::SameKeys(context.spec().schema.naming.base(&new.first_column)))
    }
}
