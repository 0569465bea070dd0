//! What people write around a number's digits: a currency or percent sign, and a sign as accountants put it.

use super::number::{Mark, Number};
use super::unit::Unit;

/// Currency codes that are also words, or that often begin other codes.
const WORDS: [&[u8]; 20] = [
    b"ALL", b"AMD", b"BAM", b"BOB", b"CAD", b"COP", b"CRC", b"CUP", b"CVE", b"DOP", b"GEL", b"MAD", b"MOP", b"PEN",
    b"PHP", b"RON", b"SAR", b"SOS", b"TOP", b"TRY",
];

/// Those that are read as money before any number.
const WELL_KNOWN: [&[u8]; 5] = [b"USD", b"EUR", b"GBP", b"JPY", b"CHF"];

/// A number as it is written, before its decimal mark is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount<'a> {
    /// With its sign, where nothing else surrounds it.
    pub digits: &'a [u8],
    negative: bool,
    /// It has no unit, and no sign but one in front.
    pub is_plain: bool,
    pub unit: Option<Unit>,
    /// It may well be a code, as `(212)`, `12-` and `R100` may.
    pub is_loose: bool,
    /// Its sign is written by people who use a decimal point.
    pub implies_point: bool,
    /// The mark in `12,-`, where a dash stands for no cents.
    pub mark_before_dash: Option<Mark>,
}

#[derive(Default)]
struct Signs {
    minus: u32,
    plus: u32,
    opening: u32,
    closing: u32,
}

impl Signs {
    /// Takes signs and spaces from both ends of the text on one side of the digits.
    #[inline(always)]
    fn peel<'a>(&mut self, mut side: &'a [u8]) -> &'a [u8] {
        loop {
            let (rest, count) = match side {
                [] => return side,
                // The hyphen, U+2212 and the en dash.
                [b'-', rest @ ..]
                | [rest @ .., b'-']
                | [0xE2, 0x88, 0x92, rest @ ..]
                | [rest @ .., 0xE2, 0x88, 0x92]
                | [0xE2, 0x80, 0x93, rest @ ..]
                | [rest @ .., 0xE2, 0x80, 0x93] => (rest, &mut self.minus),
                [b'+', rest @ ..] | [rest @ .., b'+'] => (rest, &mut self.plus),
                [b'(', rest @ ..] | [rest @ .., b'('] => (rest, &mut self.opening),
                [b')', rest @ ..] | [rest @ .., b')'] => (rest, &mut self.closing),
                // The space, the no-break one, and the narrow ones.
                [b' ', rest @ ..]
                | [rest @ .., b' ']
                | [0xC2, 0xA0, rest @ ..]
                | [rest @ .., 0xC2, 0xA0]
                | [0xE2, 0x80, 0xAF | 0x89, rest @ ..]
                | [rest @ .., 0xE2, 0x80, 0xAF | 0x89] => {
                    side = rest;
                    continue;
                }
                _ => return side,
            };
            *count = count.saturating_add(1);
            side = rest;
        }
    }
}

impl<'a> Amount<'a> {
    /// The digits are checked only by [`Self::number`].
    #[inline(always)]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let mut start = text.iter().position(u8::is_ascii_digit)?;
        let end = text.iter().rposition(u8::is_ascii_digit)? + 1;
        // The point of `$.50` is a mark, and that of `Fr.50` is not.
        match text[..start] {
            [.., letter, b'.'] if letter.is_ascii_alphabetic() => {}
            [.., b'.' | b','] => start -= 1,
            _ => {}
        }
        match (&text[..start], &text[end..]) {
            (b"" | b"-" | b"+" | b"\xE2\x88\x92", b"" | b".") => {
                Some(Self { digits: text, is_plain: true, ..Self::default() })
            }
            // The commonest amounts need none of the care that follows.
            (b"$", b"") => {
                Some(Self { digits: &text[start..], unit: Some(Unit::DOLLAR), implies_point: true, ..Self::default() })
            }
            (b"", b" \xE2\x82\xAC" | b"\xC2\xA0\xE2\x82\xAC") => {
                Some(Self { digits: &text[..end], unit: Some(Unit::EURO), ..Self::default() })
            }
            (before, after) => Self::decorated(before, &text[start..end], after),
        }
    }

    fn decorated(before: &[u8], digits: &'a [u8], after: &[u8]) -> Option<Self> {
        let (mark_before_dash, after) = without_dash_for_cents(after);
        let (mut leading, mut trailing) = (Signs::default(), Signs::default());
        let (prefix, suffix) = (leading.peel(before), trailing.peel(after));
        let (symbol, gap) = match (prefix, suffix) {
            (symbol, []) => (symbol, before.last()),
            ([], symbol) => (symbol, after.first()),
            _ => return None,
        };
        let unit = if symbol.is_empty() { None } else { Some(Unit::parse(symbol)?) };
        let negative = match ([leading.minus, trailing.minus, leading.plus, trailing.plus], leading.opening) {
            _ if leading.opening != trailing.closing || leading.closing > 0 || trailing.opening > 0 => return None,
            ([0, 0, 0, 0], 1) | ([1, 0, 0, 0] | [0, 1, 0, 0], 0) => true,
            ([0, 0, 0 | 1, 0], 0) => false,
            // 18+ and 4.5+ are lower bounds.
            ([0, 0, 0, 1], 0) if has_cents(digits) => false,
            _ => return None,
        };
        let is_loose = match symbol {
            _ if mark_before_dash.is_some() => false,
            [] => digits.iter().all(u8::is_ascii_digit),
            [first, .., last] | [first @ last] if first.is_ascii_alphabetic() && *last != b'$' => {
                let is_spaced = gap.is_some_and(|gap| b" \xA0\xC2\xAF\xE2".contains(gap));
                !is_plainly_money(symbol, digits, is_spaced, prefix.is_empty())
            }
            _ => false,
        };
        let implies_point = matches!(prefix, b"$" | b"US$" | b"\xC2\xA3" | b"\xC2\xA5" | b"\xE2\x82\xB9");
        Some(Self { digits, negative, is_plain: false, unit, is_loose, implies_point, mark_before_dash })
    }

    /// The last point or comma among its digits.
    pub fn last_mark(&self) -> Option<Mark> {
        self.digits.iter().rev().find_map(|byte| match byte {
            b'.' => Some(Mark::Point),
            b',' => Some(Mark::Comma),
            _ => None,
        })
    }

    #[inline]
    pub fn number(&self, mark: Mark) -> Option<Number<'a>> {
        let number = Number::parse(self.digits, mark)?;
        if self.is_plain {
            return Some(number);
        }
        let fits_dash =
            self.mark_before_dash.is_none_or(|own| !number.has_mark() && (own == mark || self.last_mark().is_none()));
        (fits_dash && !number.has_exponent()).then(|| number.decorated(self.negative, self.unit == Some(Unit::PERCENT)))
    }
}

/// Splits the `,-` from `12,-`, and likewise `.–` and `,--`.
fn without_dash_for_cents(after: &[u8]) -> (Option<Mark>, &[u8]) {
    let (mark, rest) = match after {
        [b'.', rest @ ..] => (Mark::Point, rest),
        [b',', rest @ ..] => (Mark::Comma, rest),
        _ => return (None, after),
    };
    match rest {
        [b'-', b'-', rest @ ..] | [b'-', rest @ ..] | [0xE2, 0x80, 0x93 | 0x94, rest @ ..] => (Some(mark), rest),
        _ => (None, after),
    }
}

/// Letters beside a number are as often part of a code, such as `R10.13` or `SDG 6`.
fn is_plainly_money(letters: &[u8], digits: &[u8], is_spaced: bool, is_suffix: bool) -> bool {
    if is_grouped(digits) || has_cents(digits) {
        return is_grouped(digits) || is_spaced || letters.len() > 1 || digits.len() > "99.99".len();
    }
    let may_be_word = matches!(letters, b"R" | b"RM" | b"Ft") || WORDS.contains(&letters);
    is_spaced && !may_be_word && (is_suffix || digits.len() > 2 || WELL_KNOWN.contains(&letters))
}

fn has_cents(digits: &[u8]) -> bool {
    matches!(digits, [.., b'.' | b',', _, _])
}

fn is_grouped(digits: &[u8]) -> bool {
    matches!(digits, [.., separator, _, _, _] if !separator.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, mark: Mark) -> Option<String> {
        let mut out = Vec::new();
        Amount::parse(text.as_bytes())?.number(mark)?.write(&mut out);
        String::from_utf8(out).ok()
    }

    #[test]
    fn signs_and_units_stand_in_any_usual_place() {
        for text in [
            "-$2.75",
            "$-2.75",
            "($2.75)",
            "$(2.75)",
            "$ (2.75)",
            "(2.75)",
            "2.75-",
            "2.75 -",
            "-2.75 €",
            "2.75- EUR",
            "EUR -2.75",
            "(2.75 €)",
            "−2.75\u{a0}€",
            "–2.75",
            "Fr. -2.75",
            "-275%",
            "(275 %)",
        ] {
            assert_eq!(read(text, Mark::Point).as_deref(), Some("-2.75"), "{text}");
        }
        for (text, want) in [("12,-", "12"), ("1.200,– €", "1200"), ("kr. 8,50", "8.50"), ("12,50+", "12.50")] {
            assert_eq!(read(text, Mark::Comma).as_deref(), Some(want), "{text}");
        }
    }

    #[test]
    fn percent_moves_the_point_and_keeps_the_digits() {
        for (text, want) in [("4.5%", "0.045"), ("100%", "1.00"), ("0%", "0.00"), (".5%", "0.005"), ("1,250%", "12.50")]
        {
            assert_eq!(read(text, Mark::Point).as_deref(), Some(want), "{text}");
        }
    }

    #[test]
    fn what_only_looks_like_an_amount() {
        for text in ["(030)", "(-5)", "-5-", "$5€", "(5", ")5(", "18+", "5 kg", "ABC 5", "$5-$10", "$1e5", "12.50,-"]
        {
            assert_eq!((read(text, Mark::Point), read(text, Mark::Comma)), (None, None), "{text}");
        }
        let is_loose = |text: &str| Amount::parse(text.as_bytes()).unwrap().is_loose;
        assert!(["(212)", "12-", "R100", "PHP 8.1", "USD-7", "CAD 204", "R10.13", "SDG 6"].into_iter().all(is_loose));
        assert!(!["(2.75)", "$5", "JPY 1200", "CAD 2.50", "R1,200", "R$5", "12,-"].into_iter().any(is_loose));
    }
}
