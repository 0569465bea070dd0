//! Reads one version of a table back.

use std::ops::Range;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};

use super::by_key::hashes;
use super::columns::{Definition, OwnColumns};
use super::convert::Target;
use super::draft::Part;
use super::state::Stored;
use super::table::Table;
use crate::base::{interrupt, parallel};
use crate::encode::{Block, Encoding};
use crate::output::reader::{RowDigest, StoredRow, StoredTable, TableReader};
use crate::schema::TableSchema;
use crate::schema::metadata::{FILE_MODIFIED, FILE_PATH};
use crate::state::TableState;

pub struct DeltaReader<'a> {
    table: Table<'a>,
    own_columns: OwnColumns,
    /// Once it is defined.
    hasher: Option<Hasher>,
}

struct Hasher {
    /// The columns that are read.
    names: Vec<String>,
    values: Target,
    keys: Option<Target>,
    positions: Vec<String>,
}

pub fn open<'a>(table: Table<'a>, name: &str) -> Result<Option<StoredTable<'a>>> {
    let stored = Stored::read(&table)?;
    table.check_can_go_on(stored.number)?;
    let kept = stored.to_state(&table, name)?;
    let Some(bookmark) = kept.bookmarks.get(name) else { return Ok(None) };
    let reader = DeltaReader { table, own_columns: stored.file.columns, hasher: None };
    Ok(Some(StoredTable { reader: Box::new(reader), state: TableState::open(Some(bookmark))? }))
}

impl Hasher {
    fn digests(&self, batch: &RecordBatch) -> Result<Vec<RowDigest>> {
        let digest = |[values, _]: [u64; 2]| RowDigest { key: 0, values, starts_parent: true };
        let mut digests: Vec<RowDigest> = hashes(&self.values.conform(batch)?).into_iter().map(digest).collect();
        if let Some(keys) = &self.keys {
            for (digest, [key, _]) in digests.iter_mut().zip(hashes(&keys.conform(batch)?)) {
                digest.key = key;
            }
        }
        for positions in
            self.positions.iter().filter_map(|name| batch.column_by_name(name)?.as_primitive_opt::<Int64Type>())
        {
            for (digest, position) in digests.iter_mut().zip(positions) {
                digest.starts_parent &= position <= Some(1);
            }
        }
        Ok(digests)
    }

    fn rows<'a>(&self, batch: &'a RecordBatch) -> Result<Vec<StoredRow<'a>>> {
        let paths = batch.column_by_name(FILE_PATH).and_then(|paths| paths.as_string_opt::<i32>());
        let times =
            batch.column_by_name(FILE_MODIFIED).and_then(|times| times.as_primitive_opt::<TimestampMicrosecondType>());
        let stored = |(row, digest)| StoredRow {
            digest,
            path: paths.filter(|paths| paths.is_valid(row)).map(|paths| paths.value(row)),
            modified: times.filter(|times| times.is_valid(row)).map(|times| times.value(row)),
        };
        Ok(self.digests(batch)?.into_iter().enumerate().map(stored).collect())
    }
}

impl DeltaReader<'_> {
    fn hasher(&self) -> &Hasher {
        self.hasher.as_ref().expect("a table is defined before it is read")
    }
}

impl TableReader for DeltaReader<'_> {
    fn define(&mut self, schema: &TableSchema) -> Result<()> {
        let (definition, held) =
            (Definition::of(schema)?, self.table.version.as_ref().context("it has no log")?.snapshot.schema());
        let columns = delta_kernel::schema::StructType::try_new(definition.beside_rows(&held, &self.own_columns)?)?;
        let target = |names: &[String]| Target::new(&*columns.project(names)?, definition.zone);
        let compared = definition.columns.iter().filter(|column| column.is_compared);
        let compared: Vec<String> = compared.map(|column| column.name.clone()).collect();
        let (keys, positions) = definition.keys.split_at(definition.parent_keys().len());
        let mut names = [&compared, keys, &[FILE_PATH.to_owned(), FILE_MODIFIED.to_owned()]].concat();
        names.sort_unstable();
        names.dedup();
        let keys = (!keys.is_empty()).then(|| target(keys)).transpose()?;
        self.hasher = Some(Hasher { names, values: target(&compared)?, keys, positions: positions.to_vec() });
        Ok(())
    }

    fn encoding(&self) -> Encoding {
        Encoding::Columns
    }

    fn digests(&self, block: &Block, span: Range<usize>) -> Result<Vec<RowDigest>> {
        let Block::Columns(block) = block else { unreachable!("records are asked for as columns") };
        self.hasher().digests(&block.slice(span.start, span.len()))
    }

    fn scan(&self, take: &(dyn Fn(&[StoredRow]) -> Result<()> + Sync)) -> Result<()> {
        let (hasher, folder) = (self.hasher(), &self.table.folder);
        let names: Vec<&str> = hasher.names.iter().map(String::as_str).collect();
        let read = |part: &Part| {
            for batch in part.read(folder, &names)? {
                interrupt::check()?;
                take(&hasher.rows(&batch?)?)?;
            }
            Ok(())
        };
        parallel::map(&self.table.parts(), self.table.options.threads, read).into_iter().collect()
    }
}
