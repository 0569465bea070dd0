//! Records that say that rows are gone, for batch files.

use std::ops::RangeInclusive;

use anyhow::Result;
use chrono::NaiveDateTime;

use super::metadata::MetadataValue;
use super::value::Value;
use super::{Block, ColumnSink, Encoding, JsonWriter, Layout, RecordWriter, RowNumbers, TypedWriter};
use crate::schema::metadata::MetadataSource;
use crate::state::FileId;
use crate::value::row::Row;

/// For these places of a file: a record with only its `_row_id` and `_sdc_deleted_at`. It returns the block and its end.
pub fn tombstones(
    layout: &Layout,
    encoding: &Encoding,
    (file, places): (FileId, RangeInclusive<u64>),
    deleted_at: NaiveDateTime,
) -> Result<(Block, usize)> {
    let values = layout.metadata.iter().map(|column| match column.value {
        MetadataSource::RowId => MetadataValue::RowId(file.row_id_prefix()),
        MetadataSource::DeletedAt => MetadataValue::Moment(deleted_at),
        _ => MetadataValue::Null,
    });
    match encoding {
        Encoding::Json(envelope) => write(JsonWriter::new(layout, envelope), values.collect(), places),
        _ => write(TypedWriter::new(layout, ColumnSink::new(layout)), values.collect(), places),
    }
}

fn write(
    mut writer: impl RecordWriter,
    values: Vec<MetadataValue>,
    places: RangeInclusive<u64>,
) -> Result<(Block, usize)> {
    writer.set_metadata(values);
    for place in places {
        writer.begin_record();
        let mut next = 0;
        while let Some(field) = writer.shortcut(next, &Row::default()) {
            writer.value(field, Value::Null);
            next = field + 1;
        }
        writer.end_record(None, RowNumbers { in_sheet: 0, in_file: place, id: place.into() });
    }
    let end = writer.end();
    Ok((writer.finish()?, end))
}
