//! Reads and decodes a footer, and mends what old writers got wrong in it though their data is whole.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::{DAMAGED, thrift};
use crate::format::columnar::Style;
use crate::input::RandomAccess;

pub struct Footer {
    pub metadata: Arc<ParquetMetaData>,
    /// One for each leaf of the schema.
    pub styles: Vec<Style>,
}

pub fn read(bytes: &RandomAccess) -> Result<Bytes> {
    let size = bytes.len();
    let tail = bytes.read(size.saturating_sub(64 << 10)..size)?;
    ensure!(!tail.ends_with(b"PARE"), "it is encrypted Parquet, which is not supported");
    let length = tail
        .strip_suffix(b"PAR1")
        .and_then(<[u8]>::last_chunk)
        .context("it is cut off or damaged: its Parquet footer is missing")?;
    let length = u64::from(u32::from_le_bytes(*length)) + 8;
    match (tail.len() as u64).checked_sub(length) {
        Some(start) => Ok(tail.slice(start as usize..tail.len() - 8)),
        None => bytes.read(size.checked_sub(length).context(DAMAGED)?..size - 8),
    }
}

pub fn decode(footer: &[u8]) -> Result<Footer> {
    let mut mended = None;
    let decoded = ParquetMetaDataReader::decode_metadata(footer).or_else(|error| {
        mended = thrift::with_right_list_types(footer);
        mended.as_deref().map_or(Err(error), ParquetMetaDataReader::decode_metadata)
    });
    let mut metadata = decoded.context(DAMAGED)?;
    let schema = metadata.file_metadata().schema_descr_ptr();
    let styles: Vec<Style> = schema.columns().iter().map(style_of).collect();
    if styles.contains(&Style::Interval) {
        let schema = SchemaDescriptor::new(with_intervals_as_bytes(&schema.root_schema_ptr())?);
        let options = ParquetMetaDataOptions::new().with_schema(Arc::new(schema));
        metadata =
            ParquetMetaDataReader::decode_metadata_with_options(mended.as_deref().unwrap_or(footer), Some(&options))
                .context(DAMAGED)?;
    }
    Ok(Footer { metadata: Arc::new(with_rows_counted(metadata)), styles })
}

fn style_of(leaf: &ColumnDescPtr) -> Style {
    match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Uuid), _) => Style::Uuid,
        (Some(LogicalType::Enum), _) => Style::Text,
        (_, ConvertedType::INTERVAL) => Style::Interval,
        _ => Style::Plain,
    }
}

/// The library would drop an interval's months.
fn with_intervals_as_bytes(field: &TypePtr) -> Result<TypePtr> {
    let info = field.get_basic_info();
    Ok(Arc::new(match &**field {
        Type::GroupType { fields, .. } => Type::GroupType {
            basic_info: info.clone(),
            fields: fields.iter().map(with_intervals_as_bytes).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { type_length, .. } if info.converted_type() == ConvertedType::INTERVAL => {
            let bytes = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY);
            bytes.with_length(*type_length).with_repetition(info.repetition()).build()?
        }
        other => other.clone(),
    }))
}

/// Some writers count rows only in the row groups, and the library would then read none.
fn with_rows_counted(metadata: ParquetMetaData) -> ParquetMetaData {
    let file = metadata.file_metadata();
    if file.num_rows() != 0 {
        return metadata;
    }
    let rows = metadata.row_groups().iter().map(|group| group.num_rows()).fold(0, i64::saturating_add);
    let writer = file.created_by().map(str::to_owned);
    let file =
        FileMetaData::new(file.version(), rows, writer, None, file.schema_descr_ptr(), file.column_orders().cloned());
    ParquetMetaData::new(file, metadata.row_groups().to_vec())
}
