//! From a Parquet file's schema to Arrow's.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as Physical;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;

use super::DAMAGED;

/// Goes by Parquet's own types, not by a writer's Arrow hints. INT96 is read in microseconds and as
/// UTC, since nanoseconds end in 2262 and Spark's files are full of the year 9999. Strings are read as views,
/// which spares a copy of each, and keeps a dictionary's one string from filling the memory.
pub fn arrow_metadata(parquet: Arc<ParquetMetaData>) -> Result<ArrowReaderMetadata> {
    let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = ArrowReaderMetadata::try_new(Arc::clone(&parquet), options()).context(DAMAGED)?;
    let mut stored = metadata.parquet_schema().columns().iter().map(|leaf| leaf.physical_type());
    let fields = metadata.schema().fields().iter().map(|field| with_hints(field, &mut stored));
    let hinted = options().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    // The library refuses hints for some old nested layouts, which then read as they are.
    Ok(ArrowReaderMetadata::try_new(parquet, hinted).unwrap_or(metadata))
}

/// `stored` gives the type of each leaf in turn.
fn with_hints(field: &FieldRef, stored: &mut dyn Iterator<Item = Physical>) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| with_hints(field, stored)).collect()),
        DataType::List(item) => DataType::List(with_hints(item, stored)),
        DataType::Map(entry, is_sorted) => DataType::Map(with_hints(entry, stored), *is_sorted),
        _ if stored.next() == Some(Physical::INT96) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        other => other.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(kind))
}

/// Whether the statistics show that an unsigned column stays within 63 bits.
pub fn fits_signed(metadata: &ArrowReaderMetadata, root: usize) -> bool {
    let schema = metadata.parquet_schema();
    let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == root);
    metadata.metadata().row_groups().iter().all(|group| match leaf.and_then(|leaf| group.column(leaf).statistics()) {
        Some(Statistics::Int64(values)) => {
            [values.min_opt(), values.max_opt()].iter().all(|bound| bound.is_some_and(|&bound| bound >= 0))
        }
        _ => false,
    })
}
