//! What the layers above pass around: the [`row`]s that formats give, the [`cut`]s that hold them, and
//! column [`Type`]s. Also the one grammar of numbers, booleans and dates, which inference ([`votes`])
//! and coercion share.

mod column_type;
pub mod cut;
pub mod date_format;
mod nanos;
pub mod number;
pub mod row;
pub mod temporal;
pub mod votes;

pub use self::column_type::Type;
pub use self::nanos::Nanos;

/// Drops the spaces that people leave around a number or date, no-break ones too.
pub fn trim(mut text: &[u8]) -> &[u8] {
    const NO_BREAK: &[u8] = "\u{a0}".as_bytes();
    loop {
        text = text.trim_ascii();
        match text.strip_prefix(NO_BREAK).or_else(|| text.strip_suffix(NO_BREAK)) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

fn is_one_of(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

/// `lenient` admits `0`, `1`, `yes` and `no`, which are booleans only where the user says so.
pub fn boolean(text: &[u8], lenient: bool) -> Option<bool> {
    if is_one_of(text, &["true"]) || lenient && is_one_of(text, &["1", "yes", "y", "t"]) {
        Some(true)
    } else if is_one_of(text, &["false"]) || lenient && is_one_of(text, &["0", "no", "n", "f"]) {
        Some(false)
    } else {
        None
    }
}

/// Whether the text is a usual way to write "no value". It may also be real text: `NA` is Namibia.
pub fn is_null_marker(text: &[u8]) -> bool {
    text.len() <= 4 && is_one_of(text, &["NA", "N/A", "null", "NaN", "#N/A", "\\N", "-"])
}

pub fn count_digits(text: &[u8]) -> usize {
    text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len())
}

/// The value of at most nine digits.
fn value_of(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}
