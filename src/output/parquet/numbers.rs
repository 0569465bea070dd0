//! Columns whose values are whole numbers of up to 64 bits: integers, dates, times and most decimals.

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal64Type, Decimal128Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};
use parquet::basic::{Encoding, Type as Physical};
use parquet::file::statistics::Statistics;

use super::chunk::{Chunk, Summary, write_places};
use super::differences;

/// Where all values lie this close together, a table finds their places in the dictionary with no hashing.
const WIDEST_SPAN: u64 = 1 << 18;
/// Past this, differences save little, and some readers have mishandled the widest.
const LARGEST_DIFFERENCE: u64 = 1 << 54;

fn values_of<T: ArrowPrimitiveType<Native: TryInto<i64>>>(arrays: &[ArrayRef]) -> Option<Vec<i64>> {
    let (mut values, mut all_fit) = (Vec::with_capacity(arrays.iter().map(|array| array.len()).sum()), true);
    let mut narrow = |value: T::Native| value.try_into().inspect_err(|_| all_fit = false).unwrap_or(0);
    for array in arrays {
        let array = array.as_primitive::<T>();
        match array.nulls() {
            None => values.extend(array.values().iter().map(|&value| narrow(value))),
            Some(nulls) => values.extend(nulls.valid_indices().map(|row| narrow(array.value(row)))),
        }
    }
    all_fit.then_some(values)
}

/// The values that are not null, if the column is of this kind.
pub fn of(arrays: &[ArrayRef]) -> Option<Vec<i64>> {
    match arrays.first()?.data_type() {
        DataType::Int64 => values_of::<Int64Type>(arrays),
        DataType::Date32 => values_of::<Date32Type>(arrays),
        DataType::Timestamp(TimeUnit::Microsecond, _) => values_of::<TimestampMicrosecondType>(arrays),
        DataType::Decimal64(..) => values_of::<Decimal64Type>(arrays),
        DataType::Decimal128(38, _) => values_of::<Decimal128Type>(arrays),
        _ => None,
    }
}

fn write_plain(values: &[i64], stored_as: Physical, out: &mut Vec<u8>) {
    match stored_as {
        Physical::INT32 => out.extend(values.iter().flat_map(|&value| (value as i32).to_le_bytes())),
        Physical::INT64 => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
        _ => out.extend(values.iter().flat_map(|&value| i128::from(value).to_be_bytes())),
    }
}

/// The distinct values and each value's place among them, where they are few enough to pay.
fn dictionary(values: &[i64], [least, most]: [i64; 2]) -> Option<(Vec<i64>, Vec<u16>)> {
    let span = Some(most.abs_diff(least)).filter(|span| *span < WIDEST_SPAN.min(values.len() as u64))?;
    let (mut distinct, mut place_of) = (Vec::new(), vec![0u16; span as usize + 1]);
    values.iter().for_each(|value| place_of[value.abs_diff(least) as usize] = 1);
    for (offset, place) in place_of.iter_mut().enumerate().filter(|(_, place)| **place == 1) {
        *place = u16::try_from(distinct.len()).ok().filter(|_| distinct.len() <= values.len() / 4)?;
        distinct.push(least + offset as i64);
    }
    Some((distinct, values.iter().map(|value| place_of[value.abs_diff(least) as usize]).collect()))
}

pub fn encode(values: &[i64], arrays: &[ArrayRef], chunk: &mut Chunk) -> Result<Summary> {
    let stored_as = chunk.column.physical_type();
    let widen = |[least, most]: [i64; 2], &value: &i64| [least.min(value), most.max(value)];
    let (bounds, mut done) = (values.first().map(|&first| values.iter().fold([first; 2], widen)), 0);
    let mut next = |count| {
        done += count;
        done - count..done
    };
    match bounds.and_then(|bounds| dictionary(values, bounds)) {
        Some((distinct, places)) => {
            let mut plain = Vec::new();
            write_plain(&distinct, stored_as, &mut plain);
            chunk.add_dictionary(&plain, distinct.len())?;
            let write = |_, count, out: &mut _| write_places(&places[next(count)], distinct.len(), out);
            chunk.add_pages(arrays, Encoding::RLE_DICTIONARY, |_| 0, write)?;
        }
        None if stored_as == Physical::INT64
            && bounds.is_some_and(|[least, most]| most.abs_diff(least) < LARGEST_DIFFERENCE) =>
        {
            let write = |_, count, out: &mut _| differences::write(&values[next(count)], out);
            chunk.add_pages(arrays, Encoding::DELTA_BINARY_PACKED, |_| 0, write)?;
        }
        None => chunk.add_pages(
            arrays,
            Encoding::PLAIN,
            |_| 0,
            |_, count, out| write_plain(&values[next(count)], stored_as, out),
        )?,
    }
    let (least, most) = bounds.map(|[least, most]| (least, most)).unzip();
    let nulls = Some(arrays.iter().map(|array| array.null_count() as u64).sum());
    let long = |bound: Option<i64>| bound.map(|value| i128::from(value).to_be_bytes().to_vec().into());
    let statistics = match stored_as {
        Physical::INT32 => {
            Statistics::int32(least.map(|day| day as i32), most.map(|day| day as i32), None, nulls, false)
        }
        Physical::INT64 => Statistics::int64(least, most, None, nulls, false),
        _ => Statistics::fixed_len_byte_array(long(least), long(most), None, nulls, false),
    };
    Ok(Summary { statistics, text_bytes: None })
}
