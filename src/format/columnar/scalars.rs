//! The numbers and times of binary formats as text. These run for most cells, so the usual values take short ways.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::NaiveTime;

use crate::base::json_text::write_string;
use crate::base::scan::find_json_special;
use crate::value::Type;
use crate::value::row::{Kind, put};
use crate::value::temporal::write_time;

/// The days since 1970 of the years 1 to 9999, which are those that targets take.
const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;
const DAY_SECONDS: i64 = 86_400;

/// Splits a value of up to eight digits into the bytes of one word, with no branch on how many there are.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | ((value % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((twos - tens * 10) << 8) | u64::from_le_bytes(*b"00000000")
}

#[inline(always)]
fn short_integer(value: u64, out: &mut Vec<u8>) {
    let digits = eight_digits(value);
    let zeros = (digits & 0x0F0F_0F0F_0F0F_0F0F | 1 << 56).trailing_zeros() as usize / 8;
    out.extend_from_slice(&(digits >> (8 * zeros)).to_le_bytes());
    out.truncate(out.len() - zeros);
}

#[inline(always)]
pub fn integer<T: itoa::Integer + TryInto<i64>>(value: T, out: &mut Vec<u8>) -> Kind {
    match value.try_into() {
        Ok(short @ 0..100_000_000) => short_integer(short as u64, out),
        Ok(_) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
        Err(_) => return put(out, itoa::Buffer::new().format(value), Kind::Long),
    }
    Kind::Integer
}

/// The shortest digits that give the float back, so a 32-bit 0.1 stays `0.1`.
#[inline(always)]
pub fn float<T: zmij::Float + Into<f64> + Copy>(value: T, out: &mut Vec<u8>) -> Kind {
    match value.into() {
        wide if wide.is_finite() => put(out, zmij::Buffer::new().format_finite(value), Kind::Number),
        wide if wide.is_nan() => put(out, "NaN", Kind::Error),
        wide => put(out, if wide < 0.0 { "-Infinity" } else { "Infinity" }, Kind::Error),
    }
}

/// As [`float`], but quicker for amounts of money.
#[inline(always)]
pub fn double(value: f64, out: &mut Vec<u8>) -> Kind {
    let cents = (value * 100.0 + 0.5) as u32;
    if (f64::from(cents) / 100.0).to_bits() != value.to_bits() {
        return float(value, out);
    }
    let (tenths, hundredths) = ((cents / 10 % 10) as u8, (cents % 10) as u8);
    short_integer((cents / 100).into(), out);
    out.extend_from_slice(&[b'.', b'0' + tenths, b'0' + hundredths]);
    out.truncate(out.len() - usize::from(hundredths == 0));
    Kind::Number
}

pub fn decimal(unscaled: &str, scale: i16, out: &mut Vec<u8>) -> Kind {
    let Ok(scale @ 1..) = usize::try_from(scale) else {
        let start = out.len();
        out.extend_from_slice(unscaled.as_bytes());
        out.extend(std::iter::repeat_n(b'0', if unscaled == "0" { 0 } else { scale.unsigned_abs().into() }));
        let fits = str::from_utf8(&out[start..]).is_ok_and(|digits| digits.parse::<i64>().is_ok());
        return if fits { Kind::Number } else { Kind::Long };
    };
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    for part in [sign, if whole.is_empty() { "0" } else { whole }, "."] {
        out.extend_from_slice(part.as_bytes());
    }
    out.extend(std::iter::repeat_n(b'0', scale - fraction.len()));
    put(out, fraction, Kind::Number)
}

/// A whole decimal that may pass 64 bits is typed by its values.
pub fn decimal_type(precision: i64, scale: i64) -> Option<Type> {
    (scale > 0 || precision - scale < 19).then_some(Type::Number)
}

pub fn uuid(bytes: [u8; 16], out: &mut Vec<u8>) -> Kind {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    put(out, &[&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"), Kind::String)
}

/// From the counts of months, days and milliseconds.
pub fn interval(counts: [[u8; 4]; 3], out: &mut Vec<u8>) -> Kind {
    let [months, days, millis] = counts.map(u32::from_le_bytes);
    put(out, &format!("P{months}M{days}DT{}S", f64::from(millis) / 1000.0), Kind::String)
}

/// Makes a JSON string of what was written from `start` on.
pub fn quote(out: &mut Vec<u8>, start: usize, kind: Kind) {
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

/// Makes JSON of the value that was written from `start` on. A bare `NaN` stays, for the encoder to mend and rescue.
pub fn make_json(out: &mut Vec<u8>, start: usize, kind: Kind) {
    match kind {
        Kind::Null => out.extend_from_slice(b"null"),
        Kind::String | Kind::Date | Kind::DateTime | Kind::Binary | Kind::Broken => quote(out, start, kind),
        _ => {}
    }
}

fn out_of_range(value: i64, out: &mut Vec<u8>) -> Kind {
    put(out, itoa::Buffer::new().format(value), Kind::Broken)
}

/// Counts from a 1st of March, so that a leap day is the last of its year.
#[inline(always)]
fn write_day(days_since_1970: i64, out: &mut Vec<u8>) {
    let quarters = 4 * (days_since_1970 + 719_468) as u32 + 3;
    let in_century = (quarters % 146_097) | 3;
    let in_year = in_century % 1461 / 4;
    let (packed, is_next_year) = (2141 * in_year + 197_913, u32::from(in_year >= 306));
    let year = quarters / 146_097 * 100 + in_century / 1461 + is_next_year;
    let (month, day) = ((packed >> 16) - 12 * is_next_year, (packed & 0xFFFF) / 2141 + 1);
    let [a, b, c, d, e, f, g, h] = eight_digits((year * 10_000 + month * 100 + day).into()).to_le_bytes();
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

#[inline(always)]
pub fn date(days: i32, out: &mut Vec<u8>) -> Kind {
    if !DAYS.contains(&days.into()) {
        return out_of_range(days.into(), out);
    }
    write_day(days.into(), out);
    Kind::Date
}

pub fn timestamp<const PER_SECOND: i64>(is_utc: bool) -> impl Fn(i64, &mut Vec<u8>) -> Kind {
    #[inline(always)]
    move |ticks, out| {
        let days = ticks.div_euclid(DAY_SECONDS * PER_SECOND);
        if !DAYS.contains(&days) {
            return out_of_range(ticks, out);
        }
        write_day(days, out);
        out.push(b'T');
        time::<PER_SECOND>(ticks.rem_euclid(DAY_SECONDS * PER_SECOND), out);
        if is_utc {
            out.push(b'Z');
        }
        Kind::DateTime
    }
}

#[inline(always)]
pub fn time<const PER_SECOND: i64>(ticks: i64, out: &mut Vec<u8>) -> Kind {
    let (seconds, nanos) = (ticks.div_euclid(PER_SECOND), ticks.rem_euclid(PER_SECOND) * (1_000_000_000 / PER_SECOND));
    let time = u32::try_from(seconds)
        .ok()
        .and_then(|seconds| NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos as u32));
    let Some(time) = time else { return out_of_range(ticks, out) };
    write_time(out, time);
    Kind::String
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text<T>(write: impl Fn(T, &mut Vec<u8>) -> Kind, value: T) -> String {
        let mut out = Vec::new();
        write(value, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn the_short_ways_write_what_the_libraries_do() {
        let mut random = fastrand::Rng::with_seed(8);
        let edges = [99_999_999, 100_000_000, u32::MAX.into(), i64::from(u32::MAX) + 1];
        for value in (-2..20_000).chain(edges).chain(std::iter::repeat_with(|| random.i64(0..200_000_000)).take(20_000))
        {
            assert_eq!(text(integer, value), value.to_string());
            for wide in [100.0, 1000.0, -1.0].map(|divisor| value as f64 / divisor) {
                assert_eq!(text(double, wide), text(float, wide));
            }
        }
        for days in DAYS.step_by(37).chain(10_900..11_100).chain([*DAYS.end()]).map(|days| days as i32) {
            assert_eq!(text(date, days), chrono::NaiveDate::from_epoch_days(days).unwrap().to_string());
        }
        assert_eq!([text(date, *DAYS.start() as i32), text(date, *DAYS.end() as i32)], ["0001-01-01", "9999-12-31"]);
        assert_eq!(text(timestamp::<1000>(true), -1), "1969-12-31T23:59:59.999Z");
    }
}
