//! What a footer and a page's header say that the data decodes to.

use anyhow::Result;
use parquet::basic::Encoding;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics;

use crate::input::Limits;

/// About what a value takes in memory, beside its text.
const VALUE_BYTES: u64 = 8;

/// A dictionary makes long strings look small, so the writer's own count is better where there is one.
pub fn decoded(column: &ColumnChunkMetaData) -> u64 {
    let values = column.num_values().unsigned_abs();
    let stored = column.uncompressed_size().unsigned_abs();
    let each = match column.statistics().and_then(Statistics::max_bytes_opt) {
        _ if column.column_descr().type_length() > 0 => column.column_descr().type_length() as u64,
        // Each of these may repeat all of the one before it.
        _ if column.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY) => stored.min(64 << 10),
        bound => bound.map_or(VALUE_BYTES, |bound| bound.len() as u64),
    };
    let text = column.unencoded_byte_array_data_bytes().map_or(values.saturating_mul(each), i64::unsigned_abs);
    text.max(stored).max(values_in_lists(column).saturating_mul(VALUE_BYTES))
}

fn values_in_lists(column: &ColumnChunkMetaData) -> u64 {
    if column.column_descr().max_rep_level() > 0 { column.num_values().unsigned_abs() } else { 0 }
}

/// Refuses a file that is sure to pass a limit.
pub fn check(groups: &[RowGroupMetaData], file_bytes: u64, limits: Limits) -> Result<()> {
    let mut inflated = 0u64;
    for group in groups {
        let texts = group.columns().iter().filter_map(ColumnChunkMetaData::unencoded_byte_array_data_bytes);
        let texts = texts.fold(0, i64::saturating_add);
        inflated = inflated.saturating_add(texts.max(group.total_byte_size()).max(group.num_rows()).unsigned_abs());
        for column in group.columns() {
            // One row may hold all of them.
            let each = VALUE_BYTES.max(column.column_descr().type_length().max(0) as u64);
            limits.check_in_memory(file_bytes, values_in_lists(column).saturating_mul(each))?;
        }
    }
    Ok(limits.check_inflation(file_bytes, inflated)?)
}

/// The library allocates this unseen. It is the second field of the header, after the kind of page.
pub fn of_page(header: &[u8]) -> Option<u64> {
    const NEXT_INT32: u8 = 0x15;
    let [NEXT_INT32, _kind, NEXT_INT32, digits @ ..] = header else { return None };
    let length = digits.iter().take(5).position(|byte| *byte < 0x80)? + 1;
    Some(digits[..length].iter().rev().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7F)) / 2)
}
