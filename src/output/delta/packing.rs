//! Stores rows as data files. They are in no table until a commit adds them.

use std::collections::VecDeque;
use std::io::Seek;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use arrow_array::builder::{MapBuilder, MapFieldNames, StringBuilder};
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray, StructArray};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::schema::{SchemaRef, StructType};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaData;

use super::columns::PRECISION;
use crate::output::parquet::{self as parquet_file, MOST_COLUMN_BYTES, MOST_PACKERS};
use crate::store::delta::{DataFile, Folder};

/// By this, a file in a table's folder is known to be the tap's.
const NAME_START: &str = "part-lakefiles-";
/// Readers look at the statistics of only this many first columns.
const COLUMNS_WITH_STATISTICS: usize = 32;

pub fn is_ours(name: &str) -> bool {
    name.starts_with(NAME_START) && name.ends_with(".parquet") && !name.contains('/')
}

#[derive(Clone)]
pub struct NewFile {
    pub file: DataFile,
    pub schema: SchemaRef,
    /// What the log is to say of it, as one row.
    pub action: RecordBatch,
}

/// Every decimal of a table has all the digits.
fn with_table_decimals(schema: &Schema) -> Schema {
    let field = |field: &FieldRef| match *field.data_type() {
        DataType::Decimal64(_, scale) => Field::clone(field).with_data_type(DataType::Decimal128(PRECISION, scale)),
        _ => Field::clone(field),
    };
    Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>())
}

fn pack(folder: &Folder, batches: Vec<RecordBatch>) -> Result<NewFile> {
    let schema = Arc::new(with_table_decimals(batches.first().context("a data file has no rows")?.schema_ref()));
    let mut out = folder.scratch()?;
    let footer = parquet_file::write(batches, &schema, &mut out, Compression::SNAPPY);
    let footer = footer.with_context(|| folder.cannot_write())?;
    let mut unique = [0; 16];
    getrandom::fill(&mut unique)?;
    let file = DataFile {
        path: format!("{NAME_START}{:032x}.snappy.parquet", u128::from_le_bytes(unique)),
        size: out.stream_position()?,
        rows: Some(footer.file_metadata().num_rows().unsigned_abs()),
        deleted: Default::default(),
        transform: None,
    };
    folder.put(&file.path, out)?;
    let action = add_action(&file, statistics(&schema, &footer)?)?;
    Ok(NewFile { file, schema: Arc::new(StructType::try_from_arrow(&*schema)?), action })
}

fn one(value: i64) -> ArrayRef {
    Arc::new(Int64Array::from(vec![value]))
}

fn struct_of(members: Vec<(&str, ArrayRef)>) -> ArrayRef {
    let field = |(name, array): (&str, ArrayRef)| (Arc::new(Field::new(name, array.data_type().clone(), true)), array);
    match members.is_empty() {
        true => Arc::new(StructArray::new_empty_fields(1, None)),
        false => Arc::new(StructArray::from(members.into_iter().map(field).collect::<Vec<_>>())),
    }
}

fn statistics(schema: &Schema, footer: &ParquetMetaData) -> Result<ArrayRef> {
    let (mut nulls, mut least, mut most) = (Vec::new(), Vec::new(), Vec::new());
    let fields = schema.fields().iter().take(COLUMNS_WITH_STATISTICS);
    for field in fields.filter(|field| !field.data_type().is_nested()) {
        let (name, groups) = (field.name().as_str(), footer.row_groups());
        let column = StatisticsConverter::try_new(name, schema, footer.file_metadata().schema_descr())?;
        nulls.push((name, one(column.row_group_null_counts(groups)?.value(0) as i64)));
        if !matches!(field.data_type(), DataType::Boolean | DataType::Binary) {
            least.push((name, column.row_group_mins(groups)?));
            most.push((name, column.row_group_maxes(groups)?));
        }
    }
    Ok(struct_of(vec![
        ("numRecords", one(footer.file_metadata().num_rows())),
        ("nullCount", struct_of(nulls)),
        ("minValues", struct_of(least)),
        ("maxValues", struct_of(most)),
        ("tightBounds", Arc::new(BooleanArray::from(vec![true]))),
    ]))
}

fn add_action(file: &DataFile, statistics: ArrayRef) -> Result<RecordBatch> {
    let [entry, key, value] = ["key_value", "key", "value"].map(str::to_owned);
    let mut no_partition =
        MapBuilder::new(Some(MapFieldNames { entry, key, value }), StringBuilder::new(), StringBuilder::new());
    no_partition.append(true)?;
    Ok(RecordBatch::try_from_iter([
        ("path", Arc::new(StringArray::from(vec![file.path.as_str()])) as ArrayRef),
        ("partitionValues", Arc::new(no_partition.finish())),
        ("size", one(file.size.try_into()?)),
        ("modificationTime", one(chrono::Utc::now().timestamp_millis())),
        ("stats", statistics),
    ])?)
}

/// Gathers rows until a file is full, and packs that on a thread of its own. Files keep the order of their rows.
pub struct Packers {
    folder: Arc<Folder>,
    threads: usize,
    gathered: Vec<RecordBatch>,
    bytes: usize,
    packing: VecDeque<JoinHandle<Result<NewFile>>>,
    stored: Vec<NewFile>,
}

impl Packers {
    pub fn new(folder: &Arc<Folder>, threads: usize) -> Self {
        let (folder, threads) = (Arc::clone(folder), threads.min(MOST_PACKERS));
        Self { folder, threads, gathered: Vec::new(), bytes: 0, packing: VecDeque::new(), stored: Vec::new() }
    }

    /// `rows` is a part of `whole`, or all of it.
    pub fn add(&mut self, rows: RecordBatch, whole: &RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 {
            return Ok(());
        }
        if self.gathered.first().is_some_and(|first| first.schema_ref() != rows.schema_ref()) {
            self.end_file()?;
        }
        // A slice of a few rows takes more than its values.
        let per_slice = rows.num_columns() * size_of::<StringArray>();
        self.bytes += whole.get_array_memory_size() * rows.num_rows() / whole.num_rows() + per_slice;
        self.gathered.push(rows);
        if self.bytes >= MOST_COLUMN_BYTES { self.end_file() } else { Ok(()) }
    }

    fn end_file(&mut self) -> Result<()> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        if self.packing.len() >= self.threads {
            self.wait_for_oldest()?;
        }
        let (folder, batches) = (Arc::clone(&self.folder), std::mem::take(&mut self.gathered));
        self.bytes = 0;
        self.packing.push_back(std::thread::Builder::new().spawn(move || pack(&folder, batches))?);
        Ok(())
    }

    fn wait_for_oldest(&mut self) -> Result<()> {
        if let Some(packer) = self.packing.pop_front() {
            self.stored.push(packer.join().unwrap_or_else(|_| Err(anyhow!(self.folder.cannot_write())))?);
        }
        Ok(())
    }

    /// Hands over the files of all the rows so far.
    pub fn finish(&mut self) -> Result<Vec<NewFile>> {
        self.end_file()?;
        while !self.packing.is_empty() {
            self.wait_for_oldest()?;
        }
        Ok(std::mem::take(&mut self.stored))
    }
}

impl Drop for Packers {
    fn drop(&mut self) {
        while !self.packing.is_empty() {
            self.wait_for_oldest().ok();
        }
        discard(&self.folder, &self.stored);
    }
}

/// For files that no commit has named. One that stays behind goes with the other orphans.
pub fn discard<'a>(folder: &Folder, files: impl IntoIterator<Item = &'a NewFile>) {
    for new in files {
        folder.remove(&new.file.path).ok();
    }
}
