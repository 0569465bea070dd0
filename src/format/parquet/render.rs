//! Arrow values as cells.

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::{DateTime, NaiveDate, NaiveTime};

use crate::json_text::{append, write_key, write_string};
use crate::row::{Cell, Kind};
use crate::scalar::temporal::{in_range, write_date, write_date_time, write_time};
use crate::scan::find_json_special;
use crate::schema::Type;

/// What Parquet knows of a binary column and Arrow forgets.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Uuid,
    Text,
}

/// `None` where only the values can tell.
pub fn declared_type(kind: &DataType, style: Style) -> Option<Type> {
    Some(match kind {
        _ if style != Style::Plain => Type::String,
        DataType::UInt64 | DataType::Null | DataType::Binary | DataType::FixedSizeBinary(_) => return None,
        DataType::Decimal128(19.., ..=0) | DataType::Decimal256(19.., ..=0) => return None,
        DataType::Boolean => Type::Boolean,
        _ if kind.is_integer() => Type::Integer,
        _ if kind.is_numeric() => Type::Number,
        DataType::Date32 => Type::Date,
        DataType::Timestamp(..) => Type::DateTime,
        DataType::Struct(_) | DataType::Map(..) => Type::Object,
        DataType::List(_) => Type::Array,
        _ => Type::String,
    })
}

/// Writes the value of a row, which is not null, and gives its kind.
type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Kind + 'a>;

pub fn column<'a>(
    mut array: &ArrayRef,
    steps: &[usize],
    style: Style,
    text: &mut Vec<u8>,
    cells: impl Iterator<Item = &'a mut Cell>,
) -> Result<()> {
    let mut nulls = Vec::from_iter(array.logical_nulls());
    for &step in steps {
        array = array.as_struct().column(step);
        nulls.extend(array.logical_nulls());
    }
    let nulls = nulls.into_iter().reduce(|a, b| (a.inner() & b.inner()).into());
    let present = cells.enumerate().filter(|(row, _)| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)));
    if let Some(strings) = array.as_string_view_opt() {
        let (base, mut cells): (_, Vec<&mut Cell>) = (text.len(), Vec::with_capacity(strings.len()));
        for (row, cell) in present {
            // Arrow's view: a length, then up to 12 bytes of text, or else a prefix, a buffer and an offset.
            let (view, start) = (strings.views()[row], text.len());
            let len = view as u32 as usize;
            if len <= 12 {
                text.extend_from_slice(&(view >> 32).to_le_bytes());
                text.truncate(start + len);
            } else {
                append(text, &strings.data_buffers()[(view >> 64) as u32 as usize][(view >> 96) as usize..], len);
            }
            *cell = Cell::new(Kind::String, start..start + len, true);
            cells.push(cell);
        }
        if find_json_special(text, base).is_some() {
            cells.into_iter().for_each(|cell| cell.plain = false);
        }
        return Ok(());
    }
    let write = writer(array, style)?;
    let plain = array.data_type().is_primitive() || *array.data_type() == DataType::Boolean;
    for (row, cell) in present {
        let start = text.len();
        let kind = write(row, text);
        *cell = Cell::new(kind, start..text.len(), plain);
    }
    Ok(())
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write: impl Fn(T::Native, &mut Vec<u8>) -> Kind + 'a,
) -> Writer<'a> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row, out| write(values[row], out))
}

#[inline]
fn put(out: &mut Vec<u8>, text: &str, kind: Kind) -> Kind {
    out.extend_from_slice(text.as_bytes());
    kind
}

#[inline]
fn integer<T: itoa::Integer + TryInto<i64>>(value: T, out: &mut Vec<u8>) -> Kind {
    match value.try_into() {
        Ok(small @ 1..100_000_000) => short_integer(small as u64, out),
        wide => put(out, itoa::Buffer::new().format(value), if wide.is_ok() { Kind::Integer } else { Kind::Long }),
    }
}

/// Splits up to eight digits into the bytes of one word, with no branch on how many there are.
#[inline]
fn short_integer(value: u64, out: &mut Vec<u8>) -> Kind {
    let fours = (value / 10_000) | ((value % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    let digits = tens | ((twos - tens * 10) << 8);
    let zeros = digits.trailing_zeros() as usize / 8;
    out.extend_from_slice(&((digits | 0x3030_3030_3030_3030) >> (8 * zeros)).to_le_bytes());
    out.truncate(out.len() - zeros);
    Kind::Integer
}

/// The shortest digits that give the float back, so a 32-bit 0.1 stays `0.1`.
#[inline]
fn float<T: zmij::Float + Into<f64> + Copy>(value: T, out: &mut Vec<u8>) -> Kind {
    match value.into() {
        wide if wide.is_finite() => put(out, zmij::Buffer::new().format_finite(value), Kind::Number),
        wide if wide.is_nan() => put(out, "NaN", Kind::Error),
        wide => put(out, if wide < 0.0 { "-Infinity" } else { "Infinity" }, Kind::Error),
    }
}

fn decimal(unscaled: &str, scale: i8, out: &mut Vec<u8>) -> Kind {
    let Ok(scale @ 1..) = usize::try_from(scale) else {
        return put(out, unscaled, if unscaled.parse::<i64>().is_ok() { Kind::Number } else { Kind::Long });
    };
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    for part in [sign, if whole.is_empty() { "0" } else { whole }, "."] {
        out.extend_from_slice(part.as_bytes());
    }
    out.extend(std::iter::repeat_n(b'0', scale - fraction.len()));
    put(out, fraction, Kind::Number)
}

fn out_of_range(value: i64, out: &mut Vec<u8>) -> Kind {
    put(out, itoa::Buffer::new().format(value), Kind::Broken)
}

fn date(days: i32, out: &mut Vec<u8>) -> Kind {
    let Some(date) = NaiveDate::from_epoch_days(days).filter(|&date| in_range(date)) else {
        return out_of_range(days.into(), out);
    };
    write_date(out, date);
    Kind::Date
}

#[inline]
fn split<const PER_SECOND: i64>(ticks: i64) -> (i64, u32) {
    (ticks.div_euclid(PER_SECOND), (ticks.rem_euclid(PER_SECOND) * (1_000_000_000 / PER_SECOND)) as u32)
}

fn timestamp<const PER_SECOND: i64>(is_utc: bool) -> impl Fn(i64, &mut Vec<u8>) -> Kind {
    move |ticks, out| {
        let (seconds, nanos) = split::<PER_SECOND>(ticks);
        let moment = DateTime::from_timestamp(seconds, nanos).map(|moment| moment.naive_utc());
        let Some(moment) = moment.filter(|moment| in_range(moment.date())) else { return out_of_range(ticks, out) };
        write_date_time(out, moment);
        out.extend(is_utc.then_some(b'Z'));
        Kind::DateTime
    }
}

fn time<const PER_SECOND: i64>(ticks: i64, out: &mut Vec<u8>) -> Kind {
    let (seconds, nanos) = split::<PER_SECOND>(ticks);
    let time =
        u32::try_from(seconds).ok().and_then(|seconds| NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos));
    let Some(time) = time else { return out_of_range(ticks, out) };
    write_time(out, time);
    Kind::String
}

fn binary(bytes: &[u8], style: Style, out: &mut Vec<u8>) -> Kind {
    if let (Style::Uuid, Ok(bytes)) = (style, bytes.try_into()) {
        let hex = format!("{:032x}", u128::from_be_bytes(bytes));
        return put(out, &[&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"), Kind::String);
    }
    out.extend_from_slice(bytes);
    if style == Style::Text && str::from_utf8(bytes).is_ok() { Kind::String } else { Kind::Binary }
}

fn writer(array: &dyn Array, style: Style) -> Result<Writer<'_>> {
    Ok(match array.data_type() {
        DataType::Null => Box::new(|_, _| Kind::Null),
        DataType::Boolean => {
            let values = array.as_boolean().values();
            Box::new(move |row, out| {
                let (start, value) = (out.len(), values.value(row));
                out.extend_from_slice(if value { b"true " } else { b"false" });
                out.truncate(start + 5 - usize::from(value));
                Kind::Boolean
            })
        }
        DataType::Int8 => each::<Int8Type>(array, integer),
        DataType::Int16 => each::<Int16Type>(array, integer),
        DataType::Int32 => each::<Int32Type>(array, integer),
        DataType::Int64 => each::<Int64Type>(array, integer),
        DataType::UInt8 => each::<UInt8Type>(array, integer),
        DataType::UInt16 => each::<UInt16Type>(array, integer),
        DataType::UInt32 => each::<UInt32Type>(array, integer),
        DataType::UInt64 => each::<UInt64Type>(array, integer),
        DataType::Float16 => each::<Float16Type>(array, |value, out| float(value.to_f32(), out)),
        DataType::Float32 => each::<Float32Type>(array, float),
        DataType::Float64 => each::<Float64Type>(array, float),
        &DataType::Decimal128(_, scale) => {
            each::<Decimal128Type>(array, move |value, out| decimal(itoa::Buffer::new().format(value), scale, out))
        }
        &DataType::Decimal256(_, scale) => {
            each::<Decimal256Type>(array, move |value, out| decimal(&value.to_string(), scale, out))
        }
        DataType::Date32 => each::<Date32Type>(array, date),
        DataType::Timestamp(TimeUnit::Millisecond, zone) => {
            each::<TimestampMillisecondType>(array, timestamp::<1000>(zone.is_some()))
        }
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            each::<TimestampMicrosecondType>(array, timestamp::<1_000_000>(zone.is_some()))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
            each::<TimestampNanosecondType>(array, timestamp::<1_000_000_000>(zone.is_some()))
        }
        DataType::Time32(TimeUnit::Millisecond) => {
            each::<Time32MillisecondType>(array, |ticks, out| time::<1000>(ticks.into(), out))
        }
        DataType::Time64(TimeUnit::Microsecond) => each::<Time64MicrosecondType>(array, time::<1_000_000>),
        DataType::Time64(TimeUnit::Nanosecond) => each::<Time64NanosecondType>(array, time::<1_000_000_000>),
        DataType::Interval(IntervalUnit::MonthDayNano) => each::<IntervalMonthDayNanoType>(array, |span, out| {
            put(out, &format!("P{}M{}DT{}S", span.months, span.days, span.nanoseconds as f64 / 1e9), Kind::String)
        }),
        DataType::Utf8 => Box::new(|row, out| put(out, array.as_string::<i32>().value(row), Kind::String)),
        DataType::Binary => Box::new(move |row, out| binary(array.as_binary::<i32>().value(row), style, out)),
        DataType::FixedSizeBinary(_) => {
            Box::new(move |row, out| binary(array.as_fixed_size_binary().value(row), style, out))
        }
        DataType::List(_) => {
            let (offsets, item) =
                (array.as_list::<i32>().value_offsets(), json_writer(array.as_list::<i32>().values())?);
            Box::new(move |row, out| {
                sequence(out, Kind::Array, offsets[row] as usize..offsets[row + 1] as usize, &item)
            })
        }
        DataType::Struct(fields) => {
            let values =
                array.as_struct().columns().iter().map(|column| json_writer(column)).collect::<Result<Vec<_>>>()?;
            Box::new(move |row, out| {
                sequence(out, Kind::Object, 0..values.len(), |index, out| {
                    write_key(out, fields[index].name());
                    values[index](row, out);
                })
            })
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (offsets, key, value) =
                (map.value_offsets(), writer(map.keys(), Style::Text)?, json_writer(map.values())?);
            Box::new(move |row, out| {
                sequence(out, Kind::Object, offsets[row] as usize..offsets[row + 1] as usize, |entry, out| {
                    let start = out.len();
                    let kind = key(entry, out);
                    quote(out, start, kind);
                    out.push(b':');
                    value(entry, out);
                })
            })
        }
        other => bail!("the type {other} is not supported; deselect the column in the catalog"),
    })
}

fn sequence(out: &mut Vec<u8>, kind: Kind, items: std::ops::Range<usize>, write: impl Fn(usize, &mut Vec<u8>)) -> Kind {
    let [open, close] = if kind == Kind::Array { *b"[]" } else { *b"{}" };
    out.push(open);
    for item in items.clone() {
        out.extend((item > items.start).then_some(b','));
        write(item, out);
    }
    out.push(close);
    kind
}

/// Makes a JSON string of what was written from `start` on.
fn quote(out: &mut Vec<u8>, start: usize, kind: Kind) {
    if kind == Kind::Binary {
        let bytes = out.split_off(start);
        write_string(out, BASE64.encode(bytes).as_bytes());
    } else if find_json_special(out, start).is_some() {
        let text = out.split_off(start);
        write_string(out, &text);
    } else {
        out.insert(start, b'"');
        out.push(b'"');
    }
}

/// Writes a value inside a nested one. A bare `NaN` stays, for the encoder to mend and rescue.
fn json_writer(array: &dyn Array) -> Result<impl Fn(usize, &mut Vec<u8>) + '_> {
    let (write, nulls) = (writer(array, Style::Plain)?, array.logical_nulls());
    Ok(move |row, out: &mut Vec<u8>| {
        let start = out.len();
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            out.extend_from_slice(b"null");
        } else if let kind @ (Kind::String | Kind::Date | Kind::DateTime | Kind::Binary | Kind::Broken) =
            write(row, out)
        {
            quote(out, start, kind);
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_written_as_the_standard_library_does() {
        let mut random = fastrand::Rng::with_seed(8);
        for value in (-2..20_000)
            .chain([99_999_999, 100_000_000])
            .chain(std::iter::repeat_with(|| random.i64(0..100_000_000)).take(20_000))
        {
            let mut out = Vec::new();
            integer(value, &mut out);
            assert_eq!(out, value.to_string().as_bytes());
        }
    }
}
