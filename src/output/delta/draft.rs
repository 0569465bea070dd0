//! The changes to a table that the next commit is to make. They hold whatever the table has by then, so a commit that
//! another writer forestalls can be worked out again.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::RecordBatch;
use delta_kernel::schema::{SchemaRef, StructType};

use super::columns::{Definition, OwnColumns};
use super::packing::NewFile;
use crate::base::interrupt;
use crate::output::file_changes::FileChanges;
use crate::store::delta::{Batches, DataFile, Folder};

const BATCHES_AHEAD: usize = 4;

pub struct Draft {
    pub definition: Definition,
    pub own_columns: OwnColumns,
    /// In the order of their rows.
    pub written: Vec<NewFile>,
    /// No row that the table holds stays.
    pub clears: bool,
    /// These apply only to the rows that it holds.
    pub by_path: FileChanges,
    pub removed_ids: foldhash::HashMap<String, Vec<RangeInclusive<u64>>>,
    pub removes_repeats: bool,
    /// By the path of a data file, whether each of its rows goes.
    pub dropped: foldhash::HashMap<String, Vec<bool>>,
}

impl Draft {
    pub fn new(definition: Definition, own_columns: OwnColumns) -> Self {
        Self {
            definition,
            own_columns,
            written: Vec::new(),
            clears: false,
            by_path: FileChanges::default(),
            removed_ids: Default::default(),
            removes_repeats: false,
            dropped: Default::default(),
        }
    }
}

/// A data file of the table or of the draft, and what is to become of its rows.
pub struct Part {
    pub file: DataFile,
    pub schema: SchemaRef,
    /// For each row, whether it goes. Rows past its end stay.
    pub dropped: Vec<bool>,
    /// Some of its rows are those of a file that moves or goes.
    pub has_file_changes: bool,
}

impl Part {
    pub fn new(file: &DataFile, schema: &SchemaRef) -> Self {
        Self { file: file.clone(), schema: Arc::clone(schema), dropped: Vec::new(), has_file_changes: false }
    }

    pub fn drop_row(&mut self, row: usize) {
        self.dropped.resize(self.dropped.len().max(row + 1), false);
        self.dropped[row] = true;
    }

    pub fn keeps(&self, row: usize) -> bool {
        self.dropped.get(row) != Some(&true)
    }

    /// Only those of the columns that it has, or else its first, so that the rows can be counted.
    pub fn read(&self, folder: &Arc<Folder>, columns: &[&str]) -> Result<Batches> {
        let mut fields: Vec<_> = columns.iter().filter_map(|name| self.schema.field(name)).cloned().collect();
        fields.extend(self.schema.fields().take(usize::from(fields.is_empty())).cloned());
        let schema = Arc::new(StructType::try_new(fields)?);
        folder.rows(&self.file, &schema, &schema)
    }
}

/// Some rows of a data file.
pub struct PartRows<'a> {
    pub part: &'a Part,
    /// The place of the first in the file.
    pub first: usize,
    pub batch: RecordBatch,
}

/// Gives `take` all the rows of the parts in order. A thread of its own decodes them, and calls `prepare`.
pub fn each_batch<'a, T: Send>(
    folder: &Arc<Folder>,
    parts: impl IntoIterator<Item = &'a Part> + Send,
    prepare: impl Fn(PartRows<'a>) -> Result<T> + Send,
    take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let (sender, prepared) = crossbeam_channel::bounded(BATCHES_AHEAD);
    std::thread::scope(|scope| {
        let decoder = std::thread::Builder::new().spawn_scoped(scope, move || {
            for part in parts {
                let mut first = 0;
                for batch in folder.rows(&part.file, &part.schema, &part.schema)? {
                    interrupt::check()?;
                    let rows = PartRows { part, first, batch: batch? };
                    first += rows.batch.num_rows();
                    if sender.send(prepare(rows)?).is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })?;
        prepared.into_iter().try_for_each(take)?;
        decoder.join().unwrap_or_else(|_| Err(anyhow!("cannot read {}", folder.shown())))
    })
}
