//! Gives rows the columns of their table. No value is ever rounded or cut: one that does not fit is a [`Misfit`].

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal64Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray, new_null_array,
};
use arrow_schema::{DataType, Schema, SchemaRef};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use chrono_tz::Tz;
use delta_kernel::arrow::compute::cast;
use delta_kernel::engine::arrow_conversion::TryFromKernel;
use delta_kernel::schema::StructType;

use super::columns::{PRECISION, StoredType};
use crate::base::error::excerpt;
use crate::format::columnar::scalars;
use crate::value::number::{Mark, Number};
use crate::value::row::{Kind, put};

#[derive(Debug)]
pub struct Misfit {
    pub column: String,
    pub message: String,
    /// For a number, the scale of the decimal that would hold it, or more than any has.
    pub scale: Option<u8>,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot change the column {}, so it is left as it is (see schema_overrides): {}",
            self.column, self.message
        )
    }
}

impl std::error::Error for Misfit {}

/// The columns of a table.
pub struct Target {
    schema: SchemaRef,
    kinds: Vec<Option<StoredType>>,
    /// That of a date which becomes a time.
    zone: Tz,
}

impl Target {
    pub fn new(columns: &StructType, zone: Tz) -> Result<Self> {
        let kinds = columns.fields().map(|field| StoredType::of_held(&field.data_type)).collect();
        Ok(Self { schema: Arc::new(Schema::try_from_kernel(columns)?), kinds, zone })
    }

    /// A column that the batch lacks is null, and one that the table lacks is left out.
    pub fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let places: foldhash::HashMap<&String, usize> =
            batch.schema_ref().fields().iter().enumerate().map(|(place, field)| (field.name(), place)).collect();
        let mut arrays = Vec::new();
        for (field, kind) in self.schema.fields().iter().zip(&self.kinds) {
            arrays.push(match (places.get(field.name()).map(|&place| batch.column(place)), kind) {
                (None, _) => new_null_array(field.data_type(), batch.num_rows()),
                (Some(array), Some(kind)) if array.data_type() != field.data_type() => match with_all_digits(array) {
                    wide if wide.data_type() == field.data_type() => wide,
                    wide => self.parse(&as_text(&wide)?, *kind, field.name())?,
                },
                // Writers name the items of a list in several ways.
                (Some(array), None) => cast(array, field.data_type())?,
                (Some(array), _) => Arc::clone(array),
            });
        }
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), arrays)?)
    }

    fn parse(&self, texts: &StringArray, kind: StoredType, column: &str) -> Result<ArrayRef> {
        fn each<T, A: FromIterator<Option<T>>>(
            texts: &StringArray,
            parse: impl Fn(&str) -> Option<T>,
        ) -> Result<A, &str> {
            texts.iter().map(|text| text.map(|text| parse(text).ok_or(text)).transpose()).collect()
        }
        let fits = |unscaled: &i128| unscaled.unsigned_abs() < 10u128.pow(PRECISION.into());
        let array = || -> Result<ArrayRef, &str> {
            Ok(match kind {
                StoredType::String => Arc::new(texts.clone()),
                StoredType::Long => {
                    Arc::new(each::<_, Int64Array>(texts, |text| number(text)?.scaled(0)?.try_into().ok())?)
                }
                StoredType::Decimal(scale) => {
                    let values: Decimal128Array = each(texts, |text| number(text)?.scaled(scale.into()).filter(fits))?;
                    Arc::new(values.with_data_type(DataType::Decimal128(PRECISION, scale as i8)))
                }
                StoredType::Double => Arc::new(each::<_, Float64Array>(texts, |text| {
                    number(text).filter(|number| number.is_a_float()).map(Number::nearest_float)
                })?),
                StoredType::Boolean => {
                    Arc::new(each::<_, BooleanArray>(texts, |text| text.to_lowercase().parse().ok())?)
                }
                StoredType::Date => Arc::new(each::<_, Date32Array>(texts, |text| self.days(text))?),
                StoredType::Timestamp => Arc::new(
                    each::<_, TimestampMicrosecondArray>(texts, |text| self.micros(text))?.with_timezone("UTC"),
                ),
            })
        };
        array().map_err(|text| {
            let scale =
                number(text).filter(|_| kind.is_fractional()).map(|number| number.digits().1.clamp(0, 99) as u8);
            Misfit { column: column.to_owned(), message: format!("{} is no {kind}", excerpt(text.as_bytes())), scale }
                .into()
        })
    }

    fn moment(&self, text: &str) -> Option<DateTime<Tz>> {
        let text = text.replacen(' ', "T", 1);
        if let Ok(moment) = DateTime::parse_from_rfc3339(&text) {
            return Some(moment.with_timezone(&self.zone));
        }
        let midnight = || text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN));
        text.parse::<NaiveDateTime>().or_else(|_| midnight()).ok()?.and_local_timezone(self.zone).earliest()
    }

    fn micros(&self, text: &str) -> Option<i64> {
        self.moment(text)
            .filter(|moment| moment.timestamp_subsec_nanos() % 1000 == 0)
            .map(|moment| moment.timestamp_micros())
    }

    fn days(&self, text: &str) -> Option<i32> {
        Some(self.moment(text).filter(|moment| moment.time() == NaiveTime::MIN)?.date_naive().to_epoch_days())
    }
}

/// Workers give decimals in half the room.
fn with_all_digits(array: &ArrayRef) -> ArrayRef {
    let Some(narrow) = array.as_primitive_opt::<Decimal64Type>() else { return Arc::clone(array) };
    let wide: Decimal128Array = narrow.unary(i128::from);
    Arc::new(wide.with_data_type(DataType::Decimal128(PRECISION, narrow.scale())))
}

fn number(text: &str) -> Option<Number<'_>> {
    Number::parse(text.as_bytes(), Mark::Point)
}

/// Each value as a file would have it.
fn as_text(array: &ArrayRef) -> Result<StringArray> {
    let write: &dyn Fn(usize, &mut Vec<u8>) -> Kind = match *array.data_type() {
        DataType::Utf8 => return Ok(array.as_string().clone()),
        DataType::Int64 => &|row, out| scalars::integer(array.as_primitive::<Int64Type>().value(row), out),
        DataType::Float64 => &|row, out| scalars::double(array.as_primitive::<Float64Type>().value(row), out),
        DataType::Boolean => &|row, out| put(out, &array.as_boolean().value(row).to_string(), Kind::Boolean),
        DataType::Date32 => &|row, out| scalars::date(array.as_primitive::<Date32Type>().value(row), out),
        DataType::Timestamp(..) => &|row, out| {
            scalars::timestamp::<1_000_000>(true)(array.as_primitive::<TimestampMicrosecondType>().value(row), out)
        },
        DataType::Decimal128(_, scale) => &move |row, out| {
            let (mut unscaled, mut scale) = (array.as_primitive::<Decimal128Type>().value(row), scale);
            // Its last zeros are the column's, and not the value's.
            while scale > 0 && unscaled % 10 == 0 {
                (unscaled, scale) = (unscaled / 10, scale - 1);
            }
            scalars::decimal(itoa::Buffer::new().format(unscaled), scale.into(), out)
        },
        ref other => bail!("a column of the type {other} cannot be converted"),
    };
    let text_of = |row| {
        let mut text = Vec::new();
        write(row, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    };
    Ok((0..array.len()).map(|row| array.is_valid(row).then(|| text_of(row))).collect())
}
