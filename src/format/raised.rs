//! Raised text in a cell. Written on the line, a footnote's mark would become a digit of the number beside it.

use std::ops::Range;

use crate::value::amount::Amount;
use crate::value::number::Mark;

/// The cell's text, in which `marks` are raised.
pub fn settle(text: &[u8], marks: &[Range<usize>]) -> Vec<u8> {
    let (mut out, mut at) = (Vec::new(), 0);
    for span in marks.iter().filter(|span| span.start <= span.end && span.end <= text.len()) {
        let Some(before) = text.get(at..span.start) else { continue };
        out.extend_from_slice(before);
        add_mark(&mut out, &text[span.clone()], &text[span.end..]);
        at = span.end;
    }
    out.extend_from_slice(&text[at..]);
    out.truncate(out.trim_ascii_end().len());
    out
}

fn is_amount(text: &[u8]) -> bool {
    let amount = Amount::parse(text.trim_ascii());
    amount.is_some_and(|amount| amount.number(Mark::Point).or(amount.number(Mark::Comma)).is_some())
}

fn add_mark(out: &mut Vec<u8>, written: &[u8], after: &[u8]) {
    /// No number is longer than this, so a cell of many marks takes no long searches.
    const NEAR: usize = 64;
    let (before, mark) = (out[out.len().saturating_sub(NEAR)..].trim_ascii_end(), written.trim_ascii());
    let last_number = before.rsplit(|byte| !byte.is_ascii_digit() && !b".,".contains(byte)).next().unwrap_or_default();
    let follows_number = last_number.last().is_some_and(u8::is_ascii_digit) || is_amount(before);
    let digits = mark.strip_prefix(b"-").or(mark.strip_prefix("−".as_bytes())).unwrap_or(mark);
    let is_digits = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    let is_ordinal = ["st", "nd", "rd", "th", "er", "re", "e", "ème"].iter().any(|end| mark == end.as_bytes());
    if is_digits && (after.starts_with(b"/") || after.starts_with("⁄".as_bytes())) {
        // A fraction, as in 1 1/2.
        out.extend(out.last().is_some_and(u8::is_ascii_digit).then_some(b' '));
        out.extend_from_slice(mark);
    } else if before.is_empty() && is_digits && after.len() <= NEAR && is_amount(after) {
        // A footnote's mark before its number.
    } else if !follows_number
        || is_ordinal
        || !mark.iter().any(u8::is_ascii_alphanumeric) && is_amount(&[before, mark].concat())
    {
        out.extend_from_slice(written);
    } else if is_digits && (is_power(last_number, before) || is_cents(before, mark)) {
        // It is a part of the value, which stays text.
        out.extend(superscript(mark).bytes());
    }
}

/// `10²` and `3×10⁸`.
fn is_power(base: &[u8], before: &[u8]) -> bool {
    base == b"10" || base == b"2" && before == base
}

/// `$19⁹⁹`.
fn is_cents(before: &[u8], mark: &[u8]) -> bool {
    let amount = Amount::parse(before.strip_suffix(b".").or(before.strip_suffix(b",")).unwrap_or(before));
    mark.len() == 2
        && amount.is_some_and(|amount| amount.unit.is_some() && amount.digits.iter().all(u8::is_ascii_digit))
}

fn superscript(number: &[u8]) -> String {
    let raised = |sign: char| match sign.to_digit(10) {
        Some(digit) => ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'][digit as usize],
        None => '⁻',
    };
    String::from_utf8_lossy(number).chars().map(raised).collect()
}
