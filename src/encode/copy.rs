//! Writes records in the binary form of PostgreSQL's COPY.

use anyhow::Result;
use chrono::NaiveDateTime;

use super::coerce::Coerced;
use super::json::{Lines, spare_buffer};
use super::loss::{Guess, Loss};
use super::typed::{Sink, micros_of};
use super::value::Value;
use super::{Block, Layout};
use crate::format::json;
use crate::schema::Digits;
use crate::value::Type;
use crate::value::number::Number;
use crate::value::plain;

/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;
const JSONB_VERSION: u8 = 1;
const NEGATIVE: u16 = 0x4000;
/// The digits before and after the point that a `numeric` holds, and COPY can carry together.
const MOST_DIGITS: (i64, i64) = (110_000, 16_383);

pub struct CopySink {
    is_json: Vec<bool>,
    out: Vec<u8>,
    /// Where the last whole record ends.
    end: usize,
    groups: Vec<u16>,
}

impl CopySink {
    pub fn new(layout: &Layout) -> Self {
        let is_json = layout.stored_columns().map(|column| matches!(column.kind, Type::Object | Type::Array)).collect();
        Self { is_json, out: Vec::new(), end: 0, groups: Vec::new() }
    }

    #[inline(always)]
    fn field<const N: usize>(&mut self, bytes: [u8; N]) {
        self.out.extend_from_slice(&(N as i32).to_be_bytes());
        self.out.extend_from_slice(&bytes);
    }
}

/// A `numeric` is digits to the base 10,000. `weight` is the power of the first; the server drops zeros at either end.
#[inline(always)]
fn write_numeric(out: &mut Vec<u8>, groups: &[u16], weight: i16, is_negative: bool, scale: u16) {
    let head = [
        0,
        8 + 2 * groups.len() as u16,
        groups.len() as u16,
        weight as u16,
        if is_negative { NEGATIVE } else { 0 },
        scale,
    ];
    out.extend_from_slice(head.map(u16::to_be_bytes).as_flattened());
    for group in groups {
        out.extend_from_slice(&group.to_be_bytes());
    }
}

fn has_room_for((whole, fraction): (i64, i64)) -> bool {
    whole <= MOST_DIGITS.0 && fraction <= MOST_DIGITS.1
}

/// For a number of JSON.
fn digits_of(number: &[u8]) -> (i64, i64) {
    let mut parts = number.splitn(2, |byte| matches!(byte, b'e' | b'E'));
    let digits = parts.next().unwrap_or_default();
    let power = parts.next().map_or(Some(0), |power| str::from_utf8(power).ok()?.parse::<i32>().ok());
    let (power, point) = (i64::from(power.unwrap_or(i32::MAX)), memchr::memchr(b'.', digits).unwrap_or(digits.len()));
    (point as i64 + power, (digits.len() - point).saturating_sub(1) as i64 - power)
}

impl Sink for CopySink {
    const LONGEST_KEY: Option<usize> = Some(2692);

    fn as_stored<'v>(&self, coerced: Coerced<'v>, is_key: bool) -> Coerced<'v> {
        let has_room = match coerced.value {
            Value::Number(number) => has_room_for(number.digits()),
            Value::Json(text) => json::numbers_in(text).all(|number| has_room_for(digits_of(number))),
            Value::DateTime { fraction, .. } if is_key && fraction.iter().skip(6).any(|&digit| digit != b'0') => {
                return Coerced { loss: coerced.loss.or(Some(Loss::Guessed(Guess::RoundedKey))), ..coerced };
            }
            _ => true,
        };
        if has_room { coerced } else { Coerced { value: Value::Null, loss: Some(Loss::HugeNumber) } }
    }

    #[inline(always)]
    fn begin_record(&mut self) {
        if self.out.capacity() == 0 {
            self.out = spare_buffer();
        }
        self.out.extend_from_slice(&(self.is_json.len() as u16).to_be_bytes());
    }

    #[inline(always)]
    fn null(&mut self, _: usize) {
        self.out.extend_from_slice(&(-1i32).to_be_bytes());
    }

    #[inline(always)]
    fn text(&mut self, column: usize, onward: &[u8], len: usize) {
        let is_json = self.is_json[column];
        self.out.extend_from_slice(&(len as u32 + u32::from(is_json)).to_be_bytes());
        if is_json {
            self.out.push(JSONB_VERSION);
        }
        plain::append(&mut self.out, onward, len);
    }

    #[inline(always)]
    fn integer(&mut self, _: usize, value: i64) {
        self.field(value.to_be_bytes());
    }

    #[inline(always)]
    fn decimal(&mut self, _: usize, unscaled: i64, scale: u32) -> bool {
        let below_point = scale.div_ceil(4);
        let Some(mut value) =
            unscaled.unsigned_abs().checked_mul([1, 10, 100, 1000][(below_point * 4 - scale) as usize])
        else {
            return false;
        };
        let (mut groups, mut first) = ([0; 5], 5);
        while value > 0 {
            first -= 1;
            groups[first] = (value % 10_000) as u16;
            value /= 10_000;
        }
        write_numeric(
            &mut self.out,
            &groups[first..],
            4 - first as i16 - below_point as i16,
            unscaled < 0,
            scale as u16,
        );
        true
    }

    fn number(&mut self, _: usize, value: Number) {
        let (whole, scale) = value.digits();
        // Zeros in front bring the point to the edge of a group.
        let mut place = (-whole).rem_euclid(4);
        self.groups.clear();
        self.groups.push(0);
        for digit in value.all_digits() {
            if place == 4 {
                self.groups.push(0);
                place = 0;
            }
            if let Some(last) = self.groups.last_mut() {
                *last += u16::from(digit - b'0') * 10u16.pow(3 - place as u32);
            }
            place += 1;
        }
        let weight = (whole - 1).div_euclid(4);
        write_numeric(&mut self.out, &self.groups, weight as i16, value.is_negative(), scale.max(0) as u16);
    }

    #[inline(always)]
    fn boolean(&mut self, _: usize, value: bool) {
        self.field([value.into()]);
    }

    #[inline(always)]
    fn date(&mut self, _: usize, days: i32) {
        self.field((days - EPOCH_DAYS).to_be_bytes());
    }

    #[inline(always)]
    fn micros(&mut self, _: usize, micros: i64) -> bool {
        self.field((micros - EPOCH_MICROS).to_be_bytes());
        true
    }

    fn moment(&mut self, column: usize, utc: NaiveDateTime, fraction: &[u8]) {
        self.micros(column, micros_of(utc, fraction));
    }

    fn lacks_room(&self, _: usize, _: Value) -> Option<Digits> {
        None
    }

    #[inline(always)]
    fn end_record(&mut self) {
        self.end = self.out.len();
    }

    fn take_back(&mut self) {
        self.out.truncate(self.end);
    }

    fn end(&self) -> usize {
        self.end
    }

    fn bytes(&self) -> usize {
        self.end
    }

    fn finish(&mut self) -> Result<Block> {
        self.end = 0;
        Ok(Block::Copy(Lines(std::mem::take(&mut self.out))))
    }
}
