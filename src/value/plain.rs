//! Tells, without a loop over its bytes, whether a short text is a value in its plainest form, and reads one that is.

use super::temporal::nanos_of;
use crate::base::scan::{leading_number, window};
use crate::base::scan::{mask_between, mask_digits};

/// The longest key and the longest value that are looked at as one block.
pub const BLOCK: usize = 32;
const DAY_MICROS: i64 = 86_400_000_000;
pub const POWERS_OF_TEN: [i64; 19] = {
    let (mut powers, mut index) = ([1; 19], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// Whether the text is JSON as it stands, fits 64 bits, and means the same whatever the file's mark is.
#[inline(always)]
pub fn is_number(text: &[u8; BLOCK], len: usize, may_have_fraction: bool) -> bool {
    let sign = usize::from(text[0] == b'-');
    let others = !mask_digits(text, len) >> sign;
    let (whole, unsigned_len) = (others.trailing_zeros() as usize, len.wrapping_sub(sign));
    let starts_with_zero = text[sign] == b'0';
    if whole >= unsigned_len {
        // A zero stands alone, with no sign either.
        return (1..=18).contains(&unsigned_len) && (!starts_with_zero | (len == 1));
    }
    let fraction = unsigned_len - whole - 1;
    let second_other = (others & others.wrapping_sub(1)).trailing_zeros() as usize;
    let could_be_thousands = || fraction == 3 && (whole <= 3) & !starts_with_zero;
    may_have_fraction
        && text[(sign + whole) % BLOCK] == b'.'
        && (1..=if starts_with_zero { 1 } else { 18 }).contains(&whole)
        && fraction > 0
        && second_other >= unsigned_len
        && !could_be_thousands()
}

#[inline(always)]
pub fn is_boolean(text: &[u8; BLOCK], len: usize) -> bool {
    (len == 4) & text.starts_with(b"true") | (len == 5) & text.starts_with(b"false")
}

#[inline(always)]
fn pair(text: &[u8; BLOCK], at: usize) -> u8 {
    (text[at] & 15) * 10 + (text[at + 1] & 15)
}

/// Whether each of the `N` bytes from `at` lies between those of two patterns.
#[inline(always)]
fn is_between<const N: usize>(text: &[u8; BLOCK], at: usize, lowest: &[u8; N], highest: &[u8; N]) -> bool {
    let (mut low, mut high) = ([0; 16], [0xFF; 16]);
    low[..N].copy_from_slice(lowest);
    high[..N].copy_from_slice(highest);
    text[at..].first_chunk().is_some_and(|bytes| mask_between(bytes, &low, &high) == 0xFFFF)
}

/// The 29th of February and the years before 100 take the long way.
#[inline(always)]
pub fn is_date(text: &[u8; BLOCK]) -> bool {
    const DAYS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    is_between(text, 0, b"0000-00-00", b"9999-99-99")
        && !text.starts_with(b"00")
        && DAYS.get(usize::from(pair(text, 5))).is_some_and(|&days| pair(text, 8).wrapping_sub(1) < days)
}

#[inline(always)]
pub fn is_date_time(text: &[u8; BLOCK], len: usize) -> bool {
    let has_valid_fraction =
        || len > 20 && text[19] == b'.' && (mask_digits(text, len) >> 20).trailing_ones() as usize + 20 >= len;
    is_date(text)
        && matches!(text[10], b' ' | b'T')
        && is_between(text, 11, b"00:00:00", b"29:59:59")
        && u16::from_be_bytes([text[11], text[12]]) < u16::from_be_bytes(*b"24")
        && (len == 19 || has_valid_fraction())
}

/// The digits of a plain number as an integer, and how many of them follow the point.
#[inline(always)]
pub fn unscaled(text: &[u8; BLOCK], len: usize) -> (i64, u32) {
    if let Some((whole, digits)) = leading_number(&window(text, 0)) {
        if digits == len {
            return (whole.into(), 0);
        }
        let fraction = leading_number(&window(text, digits + 1)).filter(|(_, scale)| digits + 1 + scale == len);
        if let Some((fraction, scale)) = fraction {
            return (i64::from(whole) * POWERS_OF_TEN[scale] + i64::from(fraction), scale as u32);
        }
    }
    let is_negative = text[0] == b'-';
    let (mut value, mut point) = (0, len - 1);
    for (at, &byte) in text[..len].iter().enumerate().skip(is_negative.into()) {
        if byte == b'.' {
            point = at;
        } else {
            value = value * 10 + i64::from(byte & 15);
        }
    }
    (if is_negative { -value } else { value }, (len - 1 - point) as u32)
}

/// Counts years from March, so that a leap day is the last of its year.
#[inline(always)]
pub fn days(text: &[u8; BLOCK]) -> i32 {
    let (month, day) = (u32::from(pair(text, 5)), u32::from(pair(text, 8)));
    let year = u32::from(pair(text, 0)) * 100 + u32::from(pair(text, 2)) - u32::from(month <= 2);
    let in_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    (year * 365 + year / 4 - year / 100 + year / 400 + in_year) as i32 - 719_468
}

#[inline(always)]
pub fn micros(text: &[u8; BLOCK], len: usize) -> i64 {
    let seconds = [11, 14, 17].into_iter().fold(0, |seconds, at| seconds * 60 + i64::from(pair(text, at)));
    let fraction = if len > 20 { nanos_of(&text[20..len]) / 1000 } else { 0 };
    i64::from(days(text)) * DAY_MICROS + seconds * 1_000_000 + i64::from(fraction)
}

/// Appends the first `len` bytes. A short text is copied as one block, which is much faster than its own length.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, onward: &[u8], len: usize) {
    match onward.first_chunk::<BLOCK>() {
        Some(block) if len <= BLOCK => {
            let end = out.len() + len;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&onward[..len]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_counted_as_the_library_counts_them() {
        for count in (-683_000..2_932_896).step_by(97) {
            let date = chrono::NaiveDate::from_epoch_days(count).unwrap();
            assert_eq!(days(&window(date.to_string().as_bytes(), 0)), count);
        }
    }
}
