//! Cuts a batch by what its rows come to as text. A dictionary or a list of nulls can make that vastly more than it
//! takes in memory.

use std::ops::Range;

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait, RecordBatch, downcast_integer_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use crate::base::file_error::{At, Position};
use crate::input::Limits;

/// A slice may weigh this much, however small the cuts should be.
const HARMLESS_BYTES: u64 = 4 << 20;
/// What a row counts towards `max_inflate_ratio` beside its texts and nested values.
const ROW_BYTES: u64 = 16;
const WORD_BYTES: u64 = "false".len() as u64;

/// The place among a dictionary's values that each row refers to.
pub fn keys_of(keys: &dyn Array) -> Result<Box<dyn Fn(usize) -> usize + '_>> {
    downcast_integer_array!(
        keys => Ok(Box::new(|row| keys.value(row).as_usize())),
        other => bail!("a dictionary has keys of the type {other}")
    )
}

fn span<O: OffsetSizeTrait>(offsets: &[O], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

/// About how many bytes these rows take as text. Past `most` it may stop counting.
fn weight(array: &dyn Array, rows: Range<usize>, most: u64) -> u64 {
    let count = rows.len() as u64;
    let of_views = |views: &[u128]| views[rows.clone()].iter().map(|&view| u64::from(view as u32)).sum();
    let row_by_row = |of_row: &dyn Fn(usize) -> u64| {
        let mut sum = 0u64;
        for row in rows.clone().filter(|&row| array.is_valid(row)) {
            sum = sum.saturating_add(of_row(row));
            if sum > most {
                break;
            }
        }
        sum
    };
    let content = match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets(), rows).len() as u64,
        DataType::LargeUtf8 => span(array.as_string::<i64>().value_offsets(), rows).len() as u64,
        DataType::Binary => span(array.as_binary::<i32>().value_offsets(), rows).len() as u64,
        DataType::LargeBinary => span(array.as_binary::<i64>().value_offsets(), rows).len() as u64,
        DataType::Utf8View => of_views(array.as_string_view().views()),
        DataType::BinaryView => of_views(array.as_binary_view().views()),
        DataType::FixedSizeBinary(length) => count.saturating_mul(length.unsigned_abs().into()),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            weight(list.values(), span(list.value_offsets(), rows), most)
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            weight(list.values(), span(list.value_offsets(), rows), most)
        }
        &DataType::FixedSizeList(_, length) => {
            let items = rows.start * length as usize..rows.end * length as usize;
            weight(array.as_fixed_size_list().values(), items, most)
        }
        DataType::Map(..) => weight(array.as_map().entries(), span(array.as_map().value_offsets(), rows), most),
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns()).map(|(field, column)| {
                weight(column, rows.clone(), most).saturating_add(count.saturating_mul(field.name().len() as u64))
            });
            members.fold(0, u64::saturating_add)
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let of_key = |key: usize| weight(dictionary.values(), key..key + 1, most);
            keys_of(dictionary.keys()).map_or(0, |key| row_by_row(&|row| of_key(key(row))))
        }
        DataType::Union(..) => row_by_row(&|row| {
            let (union, place) = (array.as_union(), array.as_union().value_offset(row));
            weight(union.child(union.type_id(row)), place..place + 1, most)
        }),
        other => count.saturating_mul(other.primitive_width().map_or(WORD_BYTES, |width| width as u64)),
    };
    content.saturating_add(count)
}

/// Columns of one size are left out, since their number bounds them.
fn weight_of_first(batch: &RecordBatch, rows: usize, most: u64) -> u64 {
    let varies = |kind: &DataType| !kind.is_primitive() && !matches!(kind, DataType::Boolean | DataType::Null);
    let columns = batch.columns().iter().filter(|column| varies(column.data_type()));
    let weights = columns.map(|column| weight(column, 0..rows, most).saturating_sub(rows as u64));
    weights.fold((rows as u64).saturating_mul(ROW_BYTES), u64::saturating_add)
}

/// What is left of a batch.
pub struct Slices {
    rest: RecordBatch,
    /// How many rows make a slice, if they are light.
    step: usize,
    /// Of the whole batch.
    pub weight: u64,
}

impl Slices {
    pub fn new(batch: RecordBatch, step: usize) -> Self {
        Self { weight: weight_of_first(&batch, batch.num_rows(), u64::MAX), rest: batch, step }
    }

    pub fn rows_left(&self) -> usize {
        self.rest.num_rows()
    }

    pub fn next(&mut self, limits: Limits, rows_before: u64) -> Result<Option<RecordBatch>> {
        let mut rows = self.step.min(self.rest.num_rows());
        if rows == 0 {
            return Ok(None);
        }
        if self.weight > HARMLESS_BYTES {
            let most = HARMLESS_BYTES.max(limits.row_bytes as u64);
            let mut own = weight_of_first(&self.rest, rows, most);
            while own > HARMLESS_BYTES && rows > 1 {
                rows /= 2;
                own = weight_of_first(&self.rest, rows, most);
            }
            if own > HARMLESS_BYTES {
                limits.check_row(own.try_into().unwrap_or(usize::MAX)).at(|| Position::row(rows_before + 1))?;
            }
        }
        let slice = self.rest.slice(0, rows);
        self.rest = self.rest.slice(rows, self.rest.num_rows() - rows);
        Ok(Some(slice))
    }
}
