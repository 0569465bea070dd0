//! Avro's values as text.

use anyhow::{Context, Result, bail, ensure};
use num_bigint::BigInt;

use super::blocks::read_number;
use super::schema::{AvroType, Content, Count, Schema, TypeId, Unit};
use crate::base::json_text::{write_key, write_string};
use crate::format::columnar::DAMAGED;
use crate::format::columnar::scalars::{
    date, decimal, double, float, integer, interval, make_json, time, timestamp, uuid,
};
use crate::input::Limits;
use crate::value::row::{Kind, put};

/// The digits of a longer decimal would take long to find, and no target holds them.
const LONGEST_DECIMAL: usize = 512;

pub struct Decoder<'a> {
    schema: &'a Schema,
    limits: Limits,
    /// What has not been read yet.
    pub rest: &'a [u8],
    /// The text of one row.
    pub text: Vec<u8>,
}

impl<'a> Decoder<'a> {
    pub fn new(schema: &'a Schema, limits: Limits, bytes: &'a [u8]) -> Self {
        Self { schema, limits, rest: bytes, text: Vec::new() }
    }

    fn take(&mut self, size: Option<usize>) -> Result<&'a [u8]> {
        let size = size.map_or_else(|| self.place(), Ok)?;
        self.rest.split_off(..size).context(DAMAGED)
    }

    /// A length, or a place in a list.
    fn place(&mut self) -> Result<usize> {
        usize::try_from(read_number(&mut self.rest)?).context(DAMAGED)
    }

    /// The type of the value that follows, which for a union is the one that it chooses.
    pub fn chosen(&mut self, id: TypeId) -> Result<&'a AvroType> {
        let types = &self.schema.types;
        match &types[id] {
            AvroType::Union(choices) => Ok(&types[*choices.get(self.place()?).context(DAMAGED)?]),
            own => Ok(own),
        }
    }

    pub fn value(&mut self, id: TypeId, depth: usize) -> Result<Kind> {
        Ok(match self.chosen(id)? {
            AvroType::Null => Kind::Null,
            AvroType::Boolean => {
                let word = if self.take(Some(1))? == [0] { "false" } else { "true" };
                put(&mut self.text, word, Kind::Boolean)
            }
            AvroType::Whole(count) => whole(read_number(&mut self.rest)?, *count, &mut self.text),
            AvroType::Float => float(f32::from_le_bytes(self.take(Some(4))?.try_into()?), &mut self.text),
            AvroType::Double => double(f64::from_le_bytes(self.take(Some(8))?.try_into()?), &mut self.text),
            AvroType::Bytes(size, content) => bytes(self.take(*size)?, *content, &mut self.text)?,
            AvroType::Enum(symbols) => {
                let symbol = symbols.get(self.place()?).context(DAMAGED)?;
                put(&mut self.text, symbol, Kind::String)
            }
            AvroType::Union(_) => bail!("its Avro schema has a union right inside another"),
            _ if depth >= self.limits.json_depth => bail!(self.limits.json_too_deep()),
            AvroType::Array(item) => self.items(*item, Kind::Array, depth)?,
            AvroType::Map(value) => self.items(*value, Kind::Object, depth)?,
            AvroType::Record(fields) => {
                self.text.push(b'{');
                for (name, field) in fields {
                    write_key(&mut self.text, name);
                    self.inner_value(*field, depth)?;
                }
                self.close(b'}');
                Kind::Object
            }
        })
    }

    /// Writes it as JSON, with a comma after it.
    fn inner_value(&mut self, id: TypeId, depth: usize) -> Result<()> {
        let start = self.text.len();
        let kind = self.value(id, depth + 1)?;
        make_json(&mut self.text, start, kind);
        self.text.push(b',');
        Ok(self.limits.check_row(self.text.len())?)
    }

    fn close(&mut self, bracket: u8) {
        self.text.pop_if(|last| *last == b',');
        self.text.push(bracket);
    }

    /// An array or a map comes in blocks, of which the last is empty.
    fn items(&mut self, id: TypeId, kind: Kind, depth: usize) -> Result<Kind> {
        let [open, close] = if kind == Kind::Array { *b"[]" } else { *b"{}" };
        self.text.push(open);
        loop {
            let count = read_number(&mut self.rest)?;
            if count == 0 {
                self.close(close);
                return Ok(kind);
            }
            if count < 0 {
                let _their_size = read_number(&mut self.rest)?;
            }
            self.limits.check_row(count.unsigned_abs().try_into().unwrap_or(usize::MAX))?;
            for _ in 0..count.unsigned_abs() {
                if kind == Kind::Object {
                    let key = self.take(None)?;
                    ensure!(simdutf8::basic::from_utf8(key).is_ok(), DAMAGED);
                    write_string(&mut self.text, key);
                    self.text.push(b':');
                }
                self.inner_value(id, depth)?;
            }
        }
    }
}

fn whole(value: i64, count: Count, out: &mut Vec<u8>) -> Kind {
    match count {
        Count::Plain => integer(value, out),
        Count::Date => date(value.try_into().unwrap_or(i32::MAX), out),
        Count::Time(Unit::Millis) => time::<1000>(value, out),
        Count::Time(Unit::Micros) => time::<1_000_000>(value, out),
        Count::Time(Unit::Nanos) => time::<1_000_000_000>(value, out),
        Count::Timestamp { unit: Unit::Millis, is_utc } => timestamp::<1000>(is_utc)(value, out),
        Count::Timestamp { unit: Unit::Micros, is_utc } => timestamp::<1_000_000>(is_utc)(value, out),
        Count::Timestamp { unit: Unit::Nanos, is_utc } => timestamp::<1_000_000_000>(is_utc)(value, out),
    }
}

fn bytes(mut bytes: &[u8], content: Content, out: &mut Vec<u8>) -> Result<Kind> {
    Ok(match (content, bytes.as_chunks().0) {
        (Content::Text, _) => put(out, simdutf8::basic::from_utf8(bytes).context(DAMAGED)?, Kind::String),
        (Content::Decimal { scale, .. }, _) => scaled(bytes, scale, out)?,
        (Content::BigDecimal, _) => {
            let length = usize::try_from(read_number(&mut bytes)?).context(DAMAGED)?;
            let unscaled = bytes.split_off(..length).context(DAMAGED)?;
            scaled(unscaled, read_number(&mut bytes)?.try_into().context(DAMAGED)?, out)?
        }
        (Content::Uuid, _) => uuid(bytes.try_into()?, out),
        (Content::Duration, &[months, days, millis]) => interval([months, days, millis], out),
        _ => {
            out.extend_from_slice(bytes);
            Kind::Binary
        }
    })
}

fn scaled(unscaled: &[u8], scale: i16, out: &mut Vec<u8>) -> Result<Kind> {
    ensure!(unscaled.len() <= LONGEST_DECIMAL, "a decimal is past the limit of {LONGEST_DECIMAL} bytes");
    if unscaled.len() > size_of::<i128>() {
        return Ok(decimal(&BigInt::from_signed_bytes_be(unscaled).to_string(), scale, out));
    }
    let sign = if unscaled.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
    let value = unscaled.iter().fold(sign, |value: i128, byte| value << 8 | i128::from(*byte));
    Ok(decimal(itoa::Buffer::new().format(value), scale, out))
}
