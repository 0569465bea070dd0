//! Numbers as people write them. Digits are checked and copied, never passed through a float.

use super::{count_digits, value_of};

/// The character before the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

const LARGEST_EXPONENT: u32 = 308;
/// A `+` before this many digits is a telephone number.
const TELEPHONE_DIGITS: usize = 7;

#[derive(Clone, Copy, Debug)]
pub struct Number<'a> {
    negative: bool,
    /// Digits, with any group separators still between them.
    whole: &'a [u8],
    /// Present, though perhaps empty, where there was a decimal mark.
    fraction: Option<&'a [u8]>,
    /// With its `e`, or empty.
    exponent: &'a [u8],
    /// The separator between groups of three digits, or empty.
    pub separator: &'static [u8],
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a [u8], mark: Mark) -> Option<Self> {
        let (negative, plus, rest) = match text {
            [b'-', rest @ ..] | [0xE2, 0x88, 0x92, rest @ ..] => (true, false, rest),
            [b'+', rest @ ..] => (false, true, rest),
            _ => (false, false, text),
        };
        let (whole, separator) = whole_part(rest, mark)?;
        let mut rest = &rest[whole.len()..];
        let mut fraction = None;
        if let Some(after) = rest.strip_prefix(if mark == Mark::Point { b"." } else { b"," }) {
            let (digits, after) = after.split_at(count_digits(after));
            // "5," is more likely a list than a number.
            if digits.is_empty() && mark == Mark::Comma {
                return None;
            }
            (fraction, rest) = (Some(digits), after);
        }
        let number = Self { negative, whole, fraction, exponent: rest, separator };
        let has_digits = !whole.is_empty() || fraction.is_some_and(|digits| !digits.is_empty());
        let telephone = plus && fraction.is_none() && number.whole_digits().count() >= TELEPHONE_DIGITS;
        (has_digits && !telephone && number.power().is_some()).then_some(number)
    }

    /// As Python reads a number: leading zeros and a `+` are dropped, and nothing is grouped.
    pub fn parse_zero_padded(text: &'a [u8]) -> Option<Self> {
        let mut digits = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
        while let [b'0', b'0'..=b'9', ..] = digits {
            digits = &digits[1..];
        }
        let number = Self::parse(digits, Mark::Point)
            .filter(|number| number.separator.is_empty() && !number.negative && digits[0] != b'+')?;
        Some(Self { negative: text[0] == b'-', ..number })
    }

    fn whole_digits(&self) -> impl Iterator<Item = u8> {
        self.whole.iter().copied().filter(u8::is_ascii_digit)
    }

    fn power(&self) -> Option<i32> {
        let (sign, digits) = match self.exponent {
            [] => return Some(0),
            [b'e' | b'E', b'-', digits @ ..] => (-1, digits),
            [b'e' | b'E', b'+', digits @ ..] | [b'e' | b'E', digits @ ..] => (1, digits),
            _ => return None,
        };
        let valid = (1..=4).contains(&digits.len()) && count_digits(digits) == digits.len();
        valid.then(|| value_of(digits)).filter(|&power| power <= LARGEST_EXPONENT).map(|power| sign * power as i32)
    }

    pub fn has_mark(&self) -> bool {
        self.fraction.is_some()
    }

    /// Written with neither a decimal mark nor an exponent.
    pub fn is_whole(&self) -> bool {
        self.fraction.is_none() && self.exponent.is_empty()
    }

    /// The value, where it is exactly an integer of 64 bits: `5.0` and `1e3` are, `5.5` is not.
    pub fn to_integer(self) -> Option<i64> {
        self.scaled(0)?.try_into().ok()
    }

    /// How many digits stand before the mark and after it, once the exponent is applied.
    pub fn digits(&self) -> (i64, i64) {
        let power = i64::from(self.power().unwrap_or(0));
        (self.whole_digits().count() as i64 + power, self.fraction.unwrap_or_default().len() as i64 - power)
    }

    /// The value times ten to the power of `scale`, where that is exactly an integer.
    pub fn scaled(self, scale: i64) -> Option<i128> {
        let places = self.digits().0 + scale;
        let digits = self.whole_digits().chain(self.fraction.unwrap_or_default().iter().copied());
        let (mut value, mut seen) = (0i128, 0);
        for digit in digits.map(|digit| i128::from(digit - b'0')) {
            if seen < places {
                value = value.checked_mul(10)?.checked_add(digit)?;
            } else if digit != 0 {
                return None;
            }
            seen += 1;
        }
        for _ in seen..places {
            value = value.checked_mul(10)?;
        }
        Some(if self.negative { -value } else { value })
    }

    /// Writes the same digits in JSON's grammar.
    pub fn write(&self, out: &mut Vec<u8>) {
        if self.negative {
            out.push(b'-');
        }
        if self.whole.is_empty() {
            out.push(b'0');
        }
        out.extend(self.whole_digits());
        if let Some(digits @ [_, ..]) = self.fraction {
            out.push(b'.');
            out.extend_from_slice(digits);
        }
        out.extend_from_slice(self.exponent);
    }
}

/// The digits before the mark and their group separator. A leading zero makes a code, not a number.
fn whole_part(text: &[u8], mark: Mark) -> Option<(&[u8], &'static [u8])> {
    let first = count_digits(text);
    if first > 1 && text[0] == b'0' {
        return None;
    }
    let other_mark = if mark == Mark::Point { "," } else { "." };
    let separator = [other_mark, " ", "'", "\u{a0}", "\u{202f}", "\u{2019}"]
        .map(str::as_bytes)
        .into_iter()
        .find(|separator| text[first..].starts_with(separator));
    let Some(separator) = separator.filter(|_| (1..=3).contains(&first) && text[0] != b'0') else {
        return Some((&text[..first], b""));
    };
    let mut end = first;
    while let Some(group) = text[end..].strip_prefix(separator) {
        if count_digits(group) != 3 {
            return None;
        }
        end += separator.len() + 3;
    }
    Some((&text[..end], separator))
}

/// Whether the text is a short integer that is valid JSON as it stands.
#[inline(always)]
pub fn is_plain_integer(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    match digits {
        [] | [b'0', _, ..] => false,
        _ => digits.len() <= 18 && digits.iter().all(u8::is_ascii_digit),
    }
}

pub fn is_ipv4(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| text.parse::<std::net::Ipv4Addr>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str, mark: Mark) -> Option<String> {
        let mut out = Vec::new();
        Number::parse(text.as_bytes(), mark)?.write(&mut out);
        String::from_utf8(out).ok()
    }

    #[test]
    fn digits_stay_as_written() {
        for (text, want) in
            [("0.10", "0.10"), ("+5.", "5"), (".5", "0.5"), ("4E-05", "4E-05"), ("−1,234.50", "-1234.50")]
        {
            assert_eq!(json(text, Mark::Point).as_deref(), Some(want));
        }
        for (text, want) in
            [("12,5", "12.5"), ("1.234,50", "1234.50"), ("1\u{a0}234", "1234"), ("1'000'000", "1000000")]
        {
            assert_eq!(json(text, Mark::Comma).as_deref(), Some(want));
        }
    }

    #[test]
    fn codes_are_not_numbers() {
        for text in ["00731", "+4915112345", "1e309", "1.2.3", "12,34,5", "1 234,567 8", "", "-", ".", "1e", "0x1F"] {
            assert_eq!((json(text, Mark::Point), json(text, Mark::Comma)), (None, None), "{text}");
        }
    }

    #[test]
    fn integers_are_exact() {
        let integer = |text: &str| Number::parse(text.as_bytes(), Mark::Point).and_then(Number::to_integer);
        assert_eq!([integer("5.0"), integer("1.5e3"), integer("500e-2")], [Some(5), Some(1500), Some(5)]);
        assert_eq!(integer("-9223372036854775808"), Some(i64::MIN));
        assert_eq!([integer("5.5"), integer("9223372036854775808"), integer("1e-1")], [None; 3]);
    }
}
