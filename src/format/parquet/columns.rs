//! From a Parquet file's schema to a header, and to the columns that have to be read.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as Physical;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;

use super::DAMAGED;
use super::render::{self, Style, leaves};
use crate::format::{ReadOptions, ReadRequest};
use crate::input::Limits;
use crate::value::Type;
use crate::value::row::{Header, LITERAL_KEY_MARK};

/// One cell of each row: a column of the file, or a field lifted out of one.
pub struct Slot {
    pub root: usize,
    /// The fields to follow down from the root.
    pub steps: Vec<usize>,
    /// One for each leaf below it.
    pub styles: Vec<Style>,
    pub is_read: bool,
}

pub struct FileColumns {
    pub header: Header,
    pub slots: Vec<Slot>,
    /// The file's columns that are read, in order.
    pub roots: Vec<usize>,
    pub limits: Limits,
}

/// Goes by Parquet's own types, not by a writer's Arrow hints. INT96 is read in microseconds and as
/// UTC, since nanoseconds end in 2262 and Spark's files are full of the year 9999. Strings are read as views,
/// which spares a copy of each.
pub fn arrow_metadata(parquet: Arc<ParquetMetaData>) -> Result<ArrowReaderMetadata> {
    let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = ArrowReaderMetadata::try_new(Arc::clone(&parquet), options()).context(DAMAGED)?;
    let mut stored = metadata.parquet_schema().columns().iter().map(|leaf| leaf.physical_type());
    let fields = metadata.schema().fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 => {
            stored.next();
            Arc::new(Field::clone(field).with_data_type(DataType::Utf8View))
        }
        _ => with_int96_hints(field, &mut stored),
    });
    let hinted = options().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    // The library refuses hints for some old nested layouts, which then read as they are.
    Ok(ArrowReaderMetadata::try_new(parquet, hinted).unwrap_or(metadata))
}

/// `stored` gives the type of each leaf in turn.
fn with_int96_hints(field: &FieldRef, stored: &mut dyn Iterator<Item = Physical>) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| with_int96_hints(field, stored)).collect())
        }
        DataType::List(item) => DataType::List(with_int96_hints(item, stored)),
        DataType::Map(entry, is_sorted) => DataType::Map(with_int96_hints(entry, stored), *is_sorted),
        _ if stored.next() == Some(Physical::INT96) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        other => other.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(kind))
}

impl FileColumns {
    /// `styles` has one for each leaf of the file.
    pub fn new(
        metadata: &ArrowReaderMetadata,
        mut styles: &[Style],
        options: &ReadOptions,
        request: &ReadRequest,
    ) -> Self {
        let mut columns =
            Self { header: Header::default(), slots: Vec::new(), roots: Vec::new(), limits: options.limits };
        for (root, field) in metadata.schema().fields().iter().enumerate() {
            let mut waiting = vec![(field.name().clone(), field, Vec::new())];
            while let Some((mut name, field, steps)) = waiting.pop() {
                let kind = field.data_type();
                if let (DataType::Struct(fields), true) = (kind, steps.len() < options.flatten_depth) {
                    let lifted = fields.iter().enumerate().rev();
                    waiting.extend(lifted.map(|(index, field)| {
                        (format!("{name}__{}", field.name()), field, [&steps[..], &[index]].concat())
                    }));
                    continue;
                }
                if options.flatten_depth > 0 && field.name().contains("__") {
                    name += LITERAL_KEY_MARK;
                }
                let own = styles.split_off(..leaves(kind)).unwrap_or_default();
                let fits = *kind == DataType::UInt64 && steps.is_empty() && fits_signed(metadata, root);
                let declared = if fits { Some(Type::Integer) } else { render::declared_type(kind, own) };
                let is_read = if request.types_only { declared.is_none() } else { !request.unwanted.contains(&name) };
                columns.header.push(&name, declared);
                columns.slots.push(Slot { root, steps, styles: own.to_vec(), is_read });
                if is_read && columns.roots.last() != Some(&root) {
                    columns.roots.push(root);
                }
            }
        }
        columns
    }
}

/// Whether the statistics show that an unsigned column stays within 63 bits.
fn fits_signed(metadata: &ArrowReaderMetadata, root: usize) -> bool {
    let schema = metadata.parquet_schema();
    let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == root);
    metadata.metadata().row_groups().iter().all(|group| match leaf.and_then(|leaf| group.column(leaf).statistics()) {
        Some(Statistics::Int64(values)) => {
            [values.min_opt(), values.max_opt()].iter().all(|bound| bound.is_some_and(|&bound| bound >= 0))
        }
        _ => false,
    })
}
