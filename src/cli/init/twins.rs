//! Finds the files that somebody has also saved in another format, such as a workbook and its CSV export.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::paths::split_path;
use crate::engine::TableContext;
use crate::format::{ReadRequest, Reader};
use crate::input::{Input, split_name};
use crate::table::TableFile;
use crate::value::header::Header;
use crate::value::row::{Row, RowSink};

/// More than this is not read only to look for twins.
const MOST_BYTES_READ: u64 = 64 << 20;

/// A hash of each column's texts, by its header.
#[derive(Default)]
struct Outline {
    rows: u64,
    columns: BTreeMap<String, u64>,
}

impl RowSink for Outline {
    fn header(&mut self, header: &Header) {
        for field in header.fields() {
            self.columns.entry(field.name.to_owned()).or_default();
        }
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        self.rows += 1;
        for (field, &cell) in header.fields().zip(row.cells) {
            if let Some(hash) = self.columns.get_mut(field.name) {
                *hash = xxh3_64_with_seed(row.text(cell), *hash);
            }
        }
        ControlFlow::Continue(())
    }
}

impl Outline {
    fn of(context: TableContext, file: &TableFile) -> Result<Self> {
        let (options, mut outline) = (&context.spec().read, Self::default());
        let input = Input::new(context.blob(file), options.limits);
        let mut reader = Reader::open(input, options, &ReadRequest::first_rows(file.sheets.clone()))?;
        while let Some(chunk) = reader.next()? {
            chunk.read(&mut outline)?;
        }
        Ok(outline)
    }

    /// Each format spells dates and amounts in its own way, so not all columns need agree.
    fn is_twin_of(&self, other: &Self) -> bool {
        let equal = self.columns.iter().zip(&other.columns).filter(|(own, others)| own == others).count();
        self.rows > 1
            && self.rows == other.rows
            && self.columns.keys().eq(other.columns.keys())
            && equal * 2 > self.columns.len()
    }
}

/// For each twin's path, why it is left out. A workbook is the one that stays, as it is the one that people edit.
pub fn find<'a>(context: TableContext, files: &[&'a TableFile]) -> HashMap<&'a str, String> {
    let mut by_stem: BTreeMap<(&str, &str), Vec<&TableFile>> = BTreeMap::new();
    for file in files {
        let (folders, name) = split_path(file.file.path());
        by_stem.entry((folders, split_name(name).0)).or_default().push(file);
    }
    let (mut twins, mut bytes) = (HashMap::new(), 0);
    for mut namesakes in by_stem.into_values().filter(|namesakes| namesakes.len() > 1) {
        bytes += namesakes.iter().map(|file| file.file.meta.size).sum::<u64>();
        if bytes > MOST_BYTES_READ {
            break;
        }
        namesakes.sort_by_key(|file| (!file.file.is_named_as_workbook(), file.file.path()));
        let kept = &namesakes[0].file;
        let Ok(original) = Outline::of(context, namesakes[0]) else { continue };
        for other in namesakes[1..].iter().filter(|other| other.file.extension() != kept.extension()) {
            if Outline::of(context, other).is_ok_and(|outline| outline.is_twin_of(&original)) {
                twins.insert(other.file.path(), format!("it is {} in another format", kept.path()));
            }
        }
    }
    twins
}
