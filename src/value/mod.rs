//! What the layers above pass around: the [`row`]s that formats give, the [`cut`]s that hold them, and
//! column [`Type`]s. Also the one grammar of numbers, booleans and dates, which inference ([`votes`])
//! and coercion share.

pub mod amount;
mod column_type;
pub mod cut;
pub mod date_format;
mod date_grammar;
pub mod header;
pub mod months;
mod nanos;
pub mod number;
pub mod plain;
pub mod row;
pub mod spelling;
pub mod temporal;
pub mod unit;
pub mod votes;

pub use self::column_type::Type;
pub use self::nanos::Nanos;

/// Drops the spaces that people leave around a number or date, no-break ones too.
#[inline(always)]
pub fn trim(text: &[u8]) -> &[u8] {
    match text {
        [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => trim_spaces(text),
    }
}

fn trim_spaces(mut text: &[u8]) -> &[u8] {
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

/// What statistical offices print for a figure that they lack or withhold.
pub fn is_missing_figure(text: &[u8]) -> bool {
    matches!(text, b"--" | b".." | b"..." | b":")
}

/// Whether a program wrote the text where it had no number or date to write.
pub fn is_failed_value(text: &[u8]) -> bool {
    match text {
        // Excel's errors, in any language.
        [b'#', name @ .., b'!' | b'?'] => !name.is_empty() && !name.iter().any(u8::is_ascii_lowercase),
        b"#NV" | b"#N/D" | b"#N/B" | b"#GETTING_DATA" | [b'E', b'r', b'r', b':', b'5', _, _] => true,
        // A cell too narrow for its value.
        [b'#', b'#', b'#', rest @ ..] => rest.iter().all(|&byte| byte == b'#'),
        [b'0', b'0', ..] if text.len() >= 10 => {
            ["0000-00-00", "0000/00/00", "00/00/0000", "00.00.0000"]
                .iter()
                .any(|zero| text.starts_with(zero.as_bytes()))
                && text[10..].iter().all(|byte| b"0 T:.Z".contains(byte))
        }
        [b'-' | b'+', name @ ..] if is_one_of(name, &["inf", "infinity", "nan"]) => true,
        // The accounting format's dash, as in `$ -`.
        [unit @ .., b'-'] | [b'-', unit @ ..] => unit::Unit::parse(trim(unit)).is_some(),
        _ => is_one_of(text, &["inf", "infinity"]),
    }
}

/// What is inside `="01234"`, by which exports keep Excel from changing a text. Its quotes are still doubled.
#[inline]
pub fn unguard(text: &[u8]) -> Option<&[u8]> {
    let inside = text.strip_prefix(b"=\"")?.strip_suffix(b"\"")?;
    let mut runs = inside.chunk_by(|a, b| a == b);
    runs.all(|run| run[0] != b'"' || run.len() % 2 == 0).then_some(inside)
}

/// The text with any full-width digits and signs, as East Asian keyboards type them, in their usual forms.
#[inline(always)]
pub fn narrow<'a>(text: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    // They begin with 0xEF. Only the ends are looked at, past any sign.
    match text {
        [0xEF, ..] | [_, 0xEF, ..] | [_, _, 0xEF, ..] | [.., 0xEF, _, _] | [.., 0xEF, _, _, _] => {
            narrowed(text, scratch)
        }
        _ => text,
    }
}

#[cold]
fn narrowed<'a>(text: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    let text = String::from_utf8_lossy(text);
    let usual = text.chars().map(|wide| match wide {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(wide) - 0xFEE0) as u8),
        '\u{3000}' => ' ',
        '￡' => '£',
        '￥' => '¥',
        '￦' => '₩',
        other => other,
    });
    *scratch = usual.collect::<String>().into_bytes();
    trim(scratch)
}

pub fn count_digits(text: &[u8]) -> usize {
    text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len())
}

/// The value of at most nine digits.
fn value_of(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}
