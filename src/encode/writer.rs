//! The seam between the policy and the outputs.

use anyhow::Result;
use arrow_array::RecordBatch;

use super::coerce::Coerced;
use super::json::{Digests, Envelope, Lines};
use super::metadata::MetadataValue;
use super::value::Value;
use crate::schema::Digits;
use crate::value::row::Row;

/// In a binding, a field that no cell fills.
pub const NO_CELL: usize = usize::MAX;

/// The form in which a destination wants a table's records. Each has one writer and one kind of block.
pub enum Encoding {
    Json(Envelope),
    Columns,
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    Copy,
    /// The layout must have its keys first.
    Digests,
}

/// Finished records, on their way from a worker to the destination.
pub enum Block {
    Json(Lines),
    PackedJson {
        lines: Lines,
        packed: Vec<u8>,
    },
    Columns(RecordBatch),
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    Copy(Lines),
    Digests(Digests),
}

#[derive(Clone, Copy, Default)]
pub struct RowNumbers {
    /// Both count from 1.
    pub in_sheet: u64,
    pub in_file: u64,
    /// What ends its `_row_id`: its place in the file, unless rows are merged.
    pub id: u128,
}

impl RowNumbers {
    #[inline(always)]
    pub fn write_id(self, out: &mut Vec<u8>) {
        match u64::try_from(self.id) {
            Ok(id) => out.extend_from_slice(itoa::Buffer::new().format(id).as_bytes()),
            Err(_) => out.extend_from_slice(format!("{:032x}", self.id).as_bytes()),
        }
    }
}

/// Runs on a worker. A record is `begin_record`, a value for each field in order, and `end_record`.
pub trait RecordWriter {
    /// The most bytes that a key may have.
    const LONGEST_KEY: Option<usize> = None;

    /// Adds what the destination loses of a value.
    fn as_stored<'v>(&self, coerced: Coerced<'v>, _is_key: bool) -> Coerced<'v> {
        coerced
    }

    /// Says which cell fills each field in the rows that follow.
    fn bind(&mut self, cell_of_field: &[usize]);

    /// Gives the tap's own columns for the records that follow.
    fn set_metadata(&mut self, values: Vec<MetadataValue>);

    fn begin_record(&mut self);

    /// Writes the fields from `from` on straight from their cells, for as long as it is sure to write what
    /// coercion would give. It returns the first field that it left, which `value` must write next.
    fn shortcut(&mut self, from: usize, row: &Row) -> Option<usize>;

    /// The digits that the field would need for a value which it cannot hold.
    fn lacks_room(&self, _field: usize, _value: Value) -> Option<Digits> {
        None
    }

    /// The value is null, or has the type of the field's column.
    fn value(&mut self, field: usize, value: Value);

    /// `rescued` is the JSON text of `_rescued_data`.
    fn end_record(&mut self, rescued: Option<&[u8]>, numbers: RowNumbers);

    /// Drops a record that was begun and not ended.
    fn take_back(&mut self);

    /// The place in the block after its last record. A destination is given the spans between such places.
    fn end(&self) -> usize;

    /// About how much memory the block takes.
    fn bytes(&self) -> usize;

    /// Hands over the block, and starts an empty one.
    fn finish(&mut self) -> Result<Block>;
}
