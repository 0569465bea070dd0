//! Tells, without a branch on its length, whether a short text is a value in its plainest form.

use crate::base::scan::mask_digits;

/// The longest key and the longest value that are looked at as one block.
pub const BLOCK: usize = 32;

/// Whether the text is JSON as it stands, fits 64 bits, and means the same whatever the file's mark is.
#[inline(always)]
pub fn is_number(text: &[u8; BLOCK], len: usize, may_have_fraction: bool) -> bool {
    let sign = usize::from(text[0] == b'-');
    let others = (!mask_digits(text) | u32::MAX << len) >> sign;
    let whole = others.trailing_zeros() as usize;
    let starts_with_zero = text[sign] == b'0';
    let is_whole_valid = (1..=18).contains(&whole) & !(starts_with_zero & (whole > 1));
    let fraction = (others >> whole >> 1).trailing_zeros() as usize;
    let could_be_thousands = (fraction == 3) & (whole <= 3) & !starts_with_zero;
    let has_valid_fraction = (text[(sign + whole) % BLOCK] == b'.')
        & (fraction > 0)
        & (sign + whole + 1 + fraction == len)
        & !could_be_thousands;
    let is_negative_zero = starts_with_zero & (len > 1);
    is_whole_valid & ((sign + whole == len) & !is_negative_zero | may_have_fraction & has_valid_fraction)
}

#[inline(always)]
pub fn pair(text: &[u8; BLOCK], at: usize) -> u8 {
    (text[at] & 15) * 10 + (text[at + 1] & 15)
}

/// The 29th of February and the years before 100 take the long way.
#[inline(always)]
pub fn is_date(text: &[u8; BLOCK], digits: u32) -> bool {
    const DAYS: [u8; 16] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0, 0, 0];
    const DIGITS: u32 = 0b11_0110_1111;
    let (month, day) = (pair(text, 5), pair(text, 8));
    (digits & DIGITS == DIGITS)
        & (text[4] == b'-')
        & (text[7] == b'-')
        & (pair(text, 0) > 0)
        & (day > 0)
        & (day <= DAYS[usize::from(month.min(15))])
}

#[inline(always)]
pub fn is_date_time(text: &[u8; BLOCK], len: usize) -> bool {
    const DIGITS: u32 = 0b1101_1011 << 11;
    let digits = mask_digits(text);
    let is_time = (digits & DIGITS == DIGITS)
        & (text[13] == b':')
        & (text[16] == b':')
        & (pair(text, 11) < 24)
        & (text[14] < b'6')
        & (text[17] < b'6');
    let has_valid_fraction = (len > 20) & (text[19] == b'.') & ((digits >> 20).trailing_ones() as usize + 20 >= len);
    is_date(text, digits) & matches!(text[10], b' ' | b'T') & is_time & ((len == 19) | has_valid_fraction)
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
