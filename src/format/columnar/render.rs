//! Arrow values as cells.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, GenericStringArray, OffsetSizeTrait, StringViewArray};
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, TimeUnit};

use super::scalars::{
    date, decimal, decimal_type, double, float, integer, interval, make_json, quote, time, timestamp, uuid,
};
use super::weight::keys_of;
use crate::base::json_text::write_key;
use crate::base::scan::find_json_special;
use crate::value::Type;
use crate::value::row::{Cell, Kind, put};

/// What a file knows of a binary column and Arrow's type does not say.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Uuid,
    Text,
    Interval,
}

/// The fields inside a nested type.
fn inner_fields(kind: &DataType) -> Option<Vec<&FieldRef>> {
    Some(match kind {
        DataType::Struct(fields) => fields.iter().collect(),
        DataType::Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        DataType::List(inner)
        | DataType::LargeList(inner)
        | DataType::FixedSizeList(inner, _)
        | DataType::Map(inner, _) => vec![inner],
        _ => return None,
    })
}

/// How many plain columns make up a value of this type.
pub fn leaves(kind: &DataType) -> usize {
    inner_fields(kind).map_or(1, |fields| fields.iter().map(|field| leaves(field.data_type())).sum())
}

/// One for each leaf, by what Arrow notes beside its type.
pub fn styles_of(field: &Field) -> Vec<Style> {
    let is_uuid = field.metadata().iter().any(|(_, value)| value == "arrow.uuid");
    match inner_fields(field.data_type()) {
        Some(fields) => fields.into_iter().flat_map(|field| styles_of(field)).collect(),
        None => vec![if is_uuid { Style::Uuid } else { Style::Plain }],
    }
}

/// `None` where only the values can tell.
pub fn declared_type(kind: &DataType, styles: &[Style]) -> Option<Type> {
    Some(match kind {
        _ if !kind.is_nested() && styles != [Style::Plain] => Type::String,
        DataType::UInt64 | DataType::Null | DataType::Binary | DataType::FixedSizeBinary(_) => return None,
        DataType::LargeBinary | DataType::BinaryView | DataType::Union(..) => return None,
        DataType::Dictionary(_, values) => return declared_type(values, styles),
        &DataType::Decimal32(precision, scale)
        | &DataType::Decimal64(precision, scale)
        | &DataType::Decimal128(precision, scale)
        | &DataType::Decimal256(precision, scale) => return decimal_type(precision.into(), scale.into()),
        DataType::Boolean => Type::Boolean,
        _ if kind.is_integer() => Type::Integer,
        _ if kind.is_numeric() => Type::Number,
        DataType::Date32 | DataType::Date64 => Type::Date,
        DataType::Timestamp(..) => Type::DateTime,
        DataType::Struct(_) | DataType::Map(..) => Type::Object,
        DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => Type::Array,
        _ => Type::String,
    })
}

trait Values {
    /// Writes the value of a row, which is not null, and gives its kind.
    fn write(&self, row: usize, out: &mut Vec<u8>) -> Kind;

    /// Each type gets a copy of this loop, and so needs no call for a value.
    fn fill(&self, rows: &[usize], plain: bool, text: &mut Vec<u8>, cells: &mut [Cell], width: usize) {
        for &row in rows {
            let start = text.len();
            let kind = self.write(row, text);
            cells[row * width] = Cell::new(kind, start..text.len(), plain);
        }
    }
}

impl<F: Fn(usize, &mut Vec<u8>) -> Kind> Values for F {
    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        (*self)(row, out)
    }
}

type Writer<'a> = Box<dyn Values + 'a>;

fn boxed<'a>(write: impl Fn(usize, &mut Vec<u8>) -> Kind + 'a) -> Writer<'a> {
    Box::new(write)
}

/// Fills every `width`th of `cells`, one for each row.
pub fn column(
    mut array: &ArrayRef,
    steps: &[usize],
    styles: &[Style],
    text: &mut Vec<u8>,
    cells: &mut [Cell],
    width: usize,
) -> Result<()> {
    let mut nulls = Vec::from_iter(array.logical_nulls());
    for &step in steps {
        array = array.as_struct().column(step);
        nulls.extend(array.logical_nulls());
    }
    let nulls = nulls.into_iter().reduce(|a, b| (a.inner() & b.inner()).into());
    let present: Vec<usize> = match &nulls {
        Some(nulls) => {
            cells.iter_mut().step_by(width).for_each(|cell| *cell = Cell::default());
            nulls.valid_indices().collect()
        }
        None => (0..array.len()).collect(),
    };
    match array.data_type() {
        DataType::Utf8View => fill_strings(array.as_string_view(), &present, text, cells, width),
        DataType::Utf8 => fill_adjacent_strings(array.as_string::<i32>(), &present, text, cells, width),
        DataType::LargeUtf8 => fill_adjacent_strings(array.as_string::<i64>(), &present, text, cells, width),
        kind => {
            writer(array, styles)?.fill(&present, kind.is_primitive() || *kind == DataType::Boolean, text, cells, width)
        }
    }
    Ok(())
}

/// These lie one after another already, so one copy takes them all.
fn fill_adjacent_strings<O: OffsetSizeTrait>(
    strings: &GenericStringArray<O>,
    rows: &[usize],
    text: &mut Vec<u8>,
    cells: &mut [Cell],
    width: usize,
) {
    let (base, offsets) = (text.len(), strings.value_offsets());
    let first = offsets[0].as_usize();
    text.extend_from_slice(&strings.value_data()[first..offsets[strings.len()].as_usize()]);
    let (plain, at) = (find_json_special(text, base).is_none(), |row: usize| base + offsets[row].as_usize() - first);
    for &row in rows {
        cells[row * width] = Cell::new(Kind::String, at(row)..at(row + 1), plain);
    }
}

fn duration(months: i32, days: i32, seconds: f64, out: &mut Vec<u8>) -> Kind {
    put(out, &format!("P{months}M{days}DT{seconds}S"), Kind::String)
}

fn list<'a>(values: &'a ArrayRef, styles: &[Style], span: impl Fn(usize) -> Range<usize> + 'a) -> Result<Writer<'a>> {
    let item = json_writer(values, styles)?;
    Ok(boxed(move |row, out| sequence(out, Kind::Array, span(row), &item)))
}

/// A short text is copied as one block of a fixed size, which the next text partly overwrites. That
/// is much faster than a copy of its own length.
#[inline(never)]
fn fill_strings(strings: &StringViewArray, rows: &[usize], text: &mut Vec<u8>, cells: &mut [Cell], width: usize) {
    const BLOCK: usize = 32;
    // Arrow's view: a length, then up to 12 bytes of text, or else a prefix, a buffer and an offset.
    let (base, views, buffers) = (text.len(), &strings.views()[..], strings.data_buffers());
    text.resize(base + rows.iter().map(|&row| views[row] as u32 as usize).sum::<usize>() + BLOCK, 0);
    let (out, mut at) = (&mut text[..], base);
    for &row in rows {
        let (view, len) = (views[row], views[row] as u32 as usize);
        if len <= 12 {
            out[at..at + 12].copy_from_slice(&view.to_le_bytes()[4..]);
        } else {
            let source = &buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..];
            match source.first_chunk::<BLOCK>() {
                Some(block) if len <= BLOCK => out[at..at + BLOCK].copy_from_slice(block),
                _ => out[at..at + len].copy_from_slice(&source[..len]),
            }
        }
        cells[row * width] = Cell::new(Kind::String, at..at + len, true);
        at += len;
    }
    text.truncate(at);
    if find_json_special(text, base).is_some() {
        cells.iter_mut().step_by(width).for_each(|cell| cell.plain = false);
    }
}

/// A function that is passed by name is called through a shim, which is not inlined.
macro_rules! inlined {
    ($write:ident) => {
        #[inline(always)]
        |value, out| $write(value, out)
    };
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write: impl Fn(T::Native, &mut Vec<u8>) -> Kind + 'a,
) -> Writer<'a> {
    let values = array.as_primitive::<T>().values();
    boxed(
        #[inline(always)]
        move |row, out| write(values[row], out),
    )
}

fn binary(bytes: &[u8], style: Style, out: &mut Vec<u8>) -> Kind {
    if let (Style::Uuid, Ok(bytes)) = (style, bytes.try_into()) {
        return uuid(bytes, out);
    }
    if let (Style::Interval, (&[months, days, millis], [])) = (style, bytes.as_chunks()) {
        return interval([months, days, millis], out);
    }
    out.extend_from_slice(bytes);
    if style == Style::Text && str::from_utf8(bytes).is_ok() { Kind::String } else { Kind::Binary }
}

/// `styles` has one for each leaf below the array.
fn writer<'a>(array: &'a dyn Array, mut styles: &[Style]) -> Result<Writer<'a>> {
    let style = styles.first().copied().unwrap_or(Style::Plain);
    Ok(match array.data_type() {
        DataType::Null => boxed(|_, _| Kind::Null),
        DataType::Boolean => {
            let values = array.as_boolean().values();
            boxed(move |row, out| {
                let (start, value) = (out.len(), values.value(row));
                out.extend_from_slice(if value { b"true " } else { b"false" });
                out.truncate(start + 5 - usize::from(value));
                Kind::Boolean
            })
        }
        DataType::Int8 => each::<Int8Type>(array, integer),
        DataType::Int16 => each::<Int16Type>(array, integer),
        DataType::Int32 => each::<Int32Type>(array, inlined!(integer)),
        DataType::Int64 => each::<Int64Type>(array, inlined!(integer)),
        DataType::UInt8 => each::<UInt8Type>(array, integer),
        DataType::UInt16 => each::<UInt16Type>(array, integer),
        DataType::UInt32 => each::<UInt32Type>(array, integer),
        DataType::UInt64 => each::<UInt64Type>(array, integer),
        DataType::Float16 => each::<Float16Type>(array, |value, out| float(value.to_f32(), out)),
        DataType::Float32 => each::<Float32Type>(array, float),
        DataType::Float64 => each::<Float64Type>(array, inlined!(double)),
        &DataType::Decimal128(_, scale) => each::<Decimal128Type>(array, move |value, out| {
            decimal(itoa::Buffer::new().format(value), scale.into(), out)
        }),
        &DataType::Decimal256(_, scale) => {
            each::<Decimal256Type>(array, move |value, out| decimal(&value.to_string(), scale.into(), out))
        }
        &DataType::Decimal32(_, scale) => each::<Decimal32Type>(array, move |value, out| {
            decimal(itoa::Buffer::new().format(value), scale.into(), out)
        }),
        &DataType::Decimal64(_, scale) => each::<Decimal64Type>(array, move |value, out| {
            decimal(itoa::Buffer::new().format(value), scale.into(), out)
        }),
        DataType::Date32 => each::<Date32Type>(array, inlined!(date)),
        DataType::Date64 => each::<Date64Type>(array, |millis, out| {
            date(millis.div_euclid(86_400_000).try_into().unwrap_or(i32::MAX), out)
        }),
        DataType::Timestamp(TimeUnit::Second, zone) => {
            each::<TimestampSecondType>(array, timestamp::<1>(zone.is_some()))
        }
        DataType::Time32(TimeUnit::Second) => {
            each::<Time32SecondType>(array, |ticks, out| time::<1>(ticks.into(), out))
        }
        DataType::Duration(unit) => {
            let per_second = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond]
                .iter()
                .take_while(|own| *own != unit)
                .fold(1.0, |count, _| count * 1000.0);
            let data = array.to_data();
            boxed(move |row, out| duration(0, 0, data.buffer::<i64>(0)[row] as f64 / per_second, out))
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => each::<IntervalMonthDayNanoType>(array, |span, out| {
            duration(span.months, span.days, span.nanoseconds as f64 / 1e9, out)
        }),
        DataType::LargeUtf8 => boxed(|row, out| put(out, array.as_string::<i64>().value(row), Kind::String)),
        DataType::Utf8View => boxed(|row, out| put(out, array.as_string_view().value(row), Kind::String)),
        DataType::LargeBinary => boxed(move |row, out| binary(array.as_binary::<i64>().value(row), style, out)),
        DataType::BinaryView => boxed(move |row, out| binary(array.as_binary_view().value(row), style, out)),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (key, stored) = (keys_of(dictionary.keys())?, dictionary.values());
            let values = writer(stored, styles)?;
            boxed(move |row, out| if stored.is_null(key(row)) { Kind::Null } else { values.write(key(row), out) })
        }
        DataType::Union(fields, _) => {
            let (union, mut choices) = (array.as_union(), BTreeMap::new());
            for (id, field) in fields.iter() {
                choices.insert(
                    id,
                    writer(union.child(id), styles.split_off(..leaves(field.data_type())).unwrap_or_default())?,
                );
            }
            boxed(move |row, out| {
                let (id, place) = (union.type_id(row), union.value_offset(row));
                let own = choices.get(&id).filter(|_| union.child(id).is_valid(place));
                own.map_or(Kind::Null, |own| own.write(place, out))
            })
        }
        DataType::LargeList(_) => {
            let (values, offsets) = (array.as_list::<i64>().values(), array.as_list::<i64>().value_offsets());
            list(values, styles, |row| offsets[row] as usize..offsets[row + 1] as usize)?
        }
        &DataType::FixedSizeList(_, length) => list(array.as_fixed_size_list().values(), styles, move |row| {
            row * length as usize..(row + 1) * length as usize
        })?,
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
        DataType::Utf8 => boxed(|row, out| put(out, array.as_string::<i32>().value(row), Kind::String)),
        DataType::Binary => boxed(move |row, out| binary(array.as_binary::<i32>().value(row), style, out)),
        DataType::FixedSizeBinary(_) => {
            boxed(move |row, out| binary(array.as_fixed_size_binary().value(row), style, out))
        }
        DataType::List(_) => {
            let (values, offsets) = (array.as_list::<i32>().values(), array.as_list::<i32>().value_offsets());
            list(values, styles, |row| offsets[row] as usize..offsets[row + 1] as usize)?
        }
        DataType::Struct(fields) => {
            let mut values = Vec::new();
            for column in array.as_struct().columns() {
                values.push(json_writer(column, styles.split_off(..leaves(column.data_type())).unwrap_or_default())?);
            }
            boxed(move |row, out| {
                sequence(out, Kind::Object, 0..values.len(), |index, out| {
                    write_key(out, fields[index].name());
                    values[index](row, out);
                })
            })
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let key = writer(map.keys(), &[if style == Style::Plain { Style::Text } else { style }])?;
            let value = json_writer(map.values(), styles.get(leaves(map.key_type())..).unwrap_or_default())?;
            let offsets = map.value_offsets();
            boxed(move |row, out| {
                sequence(out, Kind::Object, offsets[row] as usize..offsets[row + 1] as usize, |entry, out| {
                    let start = out.len();
                    let kind = key.write(entry, out);
                    quote(out, start, kind);
                    out.push(b':');
                    value(entry, out);
                })
            })
        }
        other => bail!("the type {other} is not supported; deselect the column in the catalog"),
    })
}

fn sequence(out: &mut Vec<u8>, kind: Kind, items: Range<usize>, write: impl Fn(usize, &mut Vec<u8>)) -> Kind {
    let [open, close] = if kind == Kind::Array { *b"[]" } else { *b"{}" };
    out.push(open);
    for item in items.clone() {
        if item > items.start {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(close);
    kind
}

/// Writes a value inside a nested one.
fn json_writer<'a>(array: &'a dyn Array, styles: &[Style]) -> Result<impl Fn(usize, &mut Vec<u8>) + use<'a>> {
    let (values, nulls) = (writer(array, styles)?, array.nulls());
    Ok(move |row, out: &mut Vec<u8>| {
        let start = out.len();
        let kind = if nulls.is_some_and(|nulls| nulls.is_null(row)) { Kind::Null } else { values.write(row, out) };
        make_json(out, start, kind);
    })
}
