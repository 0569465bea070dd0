//! Numbers as people write them. Digits are checked and copied, never passed through a float.

use super::{count_digits, value_of};

/// The character before the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

/// The powers of ten that a float of 64 bits reaches, and so every target.
pub const EXPONENTS: std::ops::RangeInclusive<i32> = -324..=308;
/// A `+` before this many digits is a telephone number.
const TELEPHONE_DIGITS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// `1,2` and `11,12` may be lists, and `1.2` a version.
    Weak,
    /// `12,5`, `0,5` and `1,20`.
    Likely,
    /// `-1,2` and `1.234,5`, which no list has.
    Sure,
}

#[derive(Clone, Copy, Debug)]
pub struct Number<'a> {
    negative: bool,
    /// Digits, with any group separators still between them.
    whole: &'a [u8],
    /// Present, though perhaps empty, where there was a decimal mark.
    fraction: Option<&'a [u8]>,
    /// With its `e`, or empty.
    exponent: &'a [u8],
    /// The point lies two places left of where it is written.
    is_percent: bool,
    /// The separator between groups of three digits, or empty.
    pub separator: &'static [u8],
}

impl<'a> Number<'a> {
    #[inline(always)]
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
        let number = Self { negative, whole, fraction, exponent: rest, is_percent: false, separator };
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

    /// With the sign and the percent sign that stood outside its digits.
    pub(super) fn decorated(self, negative: bool, is_percent: bool) -> Self {
        Self { negative, is_percent, ..self }
    }

    fn whole_digits(&self) -> impl Iterator<Item = u8> {
        self.whole.iter().copied().filter(u8::is_ascii_digit)
    }

    #[inline(always)]
    fn power(&self) -> Option<i32> {
        let (sign, digits) = match self.exponent {
            [] => return Some(if self.is_percent { -2 } else { 0 }),
            [b'e' | b'E', b'-', digits @ ..] => (-1, digits),
            [b'e' | b'E', b'+', digits @ ..] | [b'e' | b'E', digits @ ..] => (1, digits),
            _ => return None,
        };
        let valid = (1..=4).contains(&digits.len()) && count_digits(digits) == digits.len();
        valid.then(|| sign * value_of(digits) as i32).filter(|power| EXPONENTS.contains(power))
    }

    pub fn has_mark(&self) -> bool {
        self.fraction.is_some()
    }

    /// Whether its mark cannot be taken to group thousands.
    pub fn has_only_one_reading(&self) -> bool {
        self.fraction.is_some_and(|fraction| fraction.len() != 3 || !self.separator.is_empty())
    }

    pub fn has_exponent(&self) -> bool {
        !self.exponent.is_empty()
    }

    /// Written with no decimal mark, exponent or percent sign.
    pub fn is_whole(&self) -> bool {
        self.fraction.is_none() && self.exponent.is_empty() && !self.is_percent
    }

    /// `45E3`. Programs write an exponent with a sign or a decimal mark, and lot numbers have neither.
    pub fn looks_like_code(&self) -> bool {
        !self.negative && self.fraction.is_none() && matches!(self.exponent, [_, b'0'..=b'9', ..])
    }

    /// How surely its mark is a decimal one.
    pub fn strength(&self) -> Strength {
        let Some(fraction) = self.fraction else { return Strength::Likely };
        if self.negative || self.has_exponent() || !self.separator.is_empty() {
            return Strength::Sure;
        }
        if matches!(self.whole, [] | [b'0']) || matches!(fraction, [b'0', ..] | [.., b'0']) {
            return Strength::Likely;
        }
        let is_short = self.whole.len() <= 9 && fraction.len() <= 9;
        let is_next = is_short && (1..10).contains(&value_of(fraction).wrapping_sub(value_of(self.whole)));
        if is_next || self.whole.len() == 1 && fraction.len() == 1 { Strength::Weak } else { Strength::Likely }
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
        let digits = self.all_digits();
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

    /// Those before the mark and those after it.
    pub fn all_digits(&self) -> impl Iterator<Item = u8> {
        self.whole_digits().chain(self.fraction.unwrap_or_default().iter().copied())
    }

    pub fn is_negative(&self) -> bool {
        self.negative
    }

    /// Whether the nearest float, written in the fewest digits, is this very number.
    pub fn is_a_float(self) -> bool {
        let significant = |number: Number| {
            let digits: Vec<u8> = number.all_digits().collect();
            String::from_utf8_lossy(&digits).trim_matches('0').to_owned()
        };
        let mut shortest = zmij::Buffer::new();
        Number::parse(shortest.format(self.nearest_float()).as_bytes(), Mark::Point).map(significant)
            == Some(significant(self))
    }

    pub fn nearest_float(self) -> f64 {
        let mut text = Vec::new();
        self.write(&mut text);
        fast_float2::parse(text).unwrap_or(f64::NAN)
    }

    /// Near enough to add up and compare. No value is written from it.
    pub fn to_float(self) -> f64 {
        let digits = self.all_digits();
        let unscaled = digits.fold(0.0, |value, digit| value * 10.0 + f64::from(digit - b'0'));
        let value = unscaled / 10f64.powi(self.digits().1.clamp(-400, 400) as i32);
        if self.negative { -value } else { value }
    }

    /// Writes the same digits in JSON's grammar.
    pub fn write(&self, out: &mut Vec<u8>) {
        if self.negative {
            out.push(b'-');
        }
        if self.is_percent {
            return self.write_hundredth(out);
        }
        match self.whole {
            [] => out.push(b'0'),
            digits if self.separator.is_empty() => out.extend_from_slice(digits),
            _ => {
                for &byte in self.whole {
                    if byte.is_ascii_digit() {
                        out.push(byte);
                    }
                }
            }
        }
        if let Some(digits @ [_, ..]) = self.fraction {
            out.push(b'.');
            out.extend_from_slice(digits);
        }
        if self.has_exponent() {
            out.extend_from_slice(self.exponent);
        }
    }

    fn write_hundredth(&self, out: &mut Vec<u8>) {
        out.extend(std::iter::repeat_n(b'0', 3usize.saturating_sub(self.whole_digits().count())));
        out.extend(self.whole_digits());
        out.insert(out.len() - 2, b'.');
        out.extend_from_slice(self.fraction.unwrap_or_default());
    }
}

/// The digits before the mark and their group separator. A leading zero makes a code, not a number.
#[inline(always)]
fn whole_part(text: &[u8], mark: Mark) -> Option<(&[u8], &'static [u8])> {
    let first = count_digits(text);
    if first > 1 && text[0] == b'0' {
        return None;
    }
    let separator: &'static [u8] = match text[first..] {
        _ if !(1..=3).contains(&first) || text[0] == b'0' => b"",
        [b',', ..] if mark == Mark::Point => b",",
        [b'.', ..] if mark == Mark::Comma => b".",
        [b' ', ..] => b" ",
        [b'\'', ..] => b"'",
        [0xC2, 0xA0, ..] => "\u{a0}".as_bytes(),
        [0xE2, 0x80, 0x89, ..] => "\u{2009}".as_bytes(),
        [0xE2, 0x80, 0xAF, ..] => "\u{202f}".as_bytes(),
        [0xE2, 0x80, 0x99, ..] => "\u{2019}".as_bytes(),
        _ => b"",
    };
    if separator.is_empty() {
        return Some((&text[..first], separator));
    }
    // India writes 12,34,567: pairs, and then one group of three.
    let (mut end, mut pairs, mut triples) = (first, 0, 0);
    while text.get(end) == Some(&separator[0]) && (separator.len() == 1 || text[end..].starts_with(separator)) {
        let group = count_digits(&text[end + separator.len()..]);
        match group {
            3 => triples += 1,
            2 if separator == b"," && first <= 2 && triples == 0 => pairs += 1,
            _ => return None,
        }
        end += separator.len() + group;
    }
    (pairs == 0 || triples == 1).then_some((&text[..end], if end == first { b"" } else { separator }))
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
        for (text, want) in [
            ("0.10", "0.10"),
            ("+5.", "5"),
            (".5", "0.5"),
            ("4E-05", "4E-05"),
            ("−1,234.50", "-1234.50"),
            ("12,34,567.00", "1234567.00"),
            ("5e-324", "5e-324"),
        ] {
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
        for text in [
            "00731",
            "+4915112345",
            "1e309",
            "1.2.3",
            "12,34,5",
            "12,34,56",
            "1,23,456,789",
            "1 234,567 8",
            "",
            "-",
            ".",
            "1e",
            "0x1F",
        ] {
            assert_eq!((json(text, Mark::Point), json(text, Mark::Comma)), (None, None), "{text}");
        }
    }

    #[test]
    fn every_float_is_read_back_as_itself() {
        let mut random = fastrand::Rng::with_seed(28);
        for float in (0..2_000).map(|_| f64::from_bits(random.u64(..))).filter(|float| float.is_finite()) {
            let text = zmij::Buffer::new().format(float).to_owned();
            let number = Number::parse(text.as_bytes(), Mark::Point).unwrap();
            assert!(number.is_a_float() && number.nearest_float() == float, "{text}");
        }
        assert!(!Number::parse(b"0.12345678901234567891", Mark::Point).unwrap().is_a_float());
    }

    #[test]
    fn integers_are_exact() {
        let integer = |text: &str| Number::parse(text.as_bytes(), Mark::Point).and_then(Number::to_integer);
        assert_eq!([integer("5.0"), integer("1.5e3"), integer("500e-2")], [Some(5), Some(1500), Some(5)]);
        assert_eq!(integer("-9223372036854775808"), Some(i64::MIN));
        assert_eq!([integer("5.5"), integer("9223372036854775808"), integer("1e-1")], [None; 3]);
    }
}
