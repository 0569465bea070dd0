//! What a cell's number format says of its value.
//!
//! calamine takes any format with a bare `d`, `m` or `E` for a date, `#,##0.00 EUR` too, so this corrects it.

/// What a format makes of a number.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shows {
    /// calamine and the value decide.
    #[default]
    Unknown,
    Number,
    /// A code, by a pattern in which each `0` stands for a digit.
    Padded(Box<str>),
    Date,
    DateAndTime,
    Time,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CellFormat {
    pub shows: Shows,
    /// The workbook counts its days from 1904.
    pub from_1904: bool,
    /// It shows a date or a time, though calamine gives a number.
    pub is_missed_date: bool,
}

impl CellFormat {
    pub const UNKNOWN: &Self = &Self { shows: Shows::Unknown, from_1904: false, is_missed_date: false };

    /// `code` is empty or `General` for a built-in format that the workbook does not spell out.
    pub fn new(id: Option<u32>, code: &str, from_1904: bool) -> Self {
        let is_built_in = code.is_empty() || code == "General";
        let shows = match id {
            // Those of Thai Excel.
            Some(71..=74 | 81) if is_built_in => Shows::Date,
            Some(77) if is_built_in => Shows::DateAndTime,
            Some(75 | 76 | 78..=80) if is_built_in => Shows::Time,
            _ if is_built_in => Shows::Unknown,
            _ => Shows::of_code(code),
        };
        Self { is_missed_date: is_built_in && shows != Shows::Unknown, shows, from_1904 }
    }

    /// For xls and xlsb: the format, if calamine's reading of a number under it needs mending.
    pub fn if_it_matters(id: u16, code: &str, from_1904: bool) -> Option<Self> {
        let format = Self::new(Some(id.into()), code, from_1904);
        // Most number formats have no letter, and calamine is right about those.
        let is_mistaken = format.shows == Shows::Number && code.contains(char::is_alphabetic);
        (is_mistaken || format.is_missed_date || matches!(format.shows, Shows::Padded(_))).then_some(format)
    }

    pub fn is_number(&self) -> bool {
        matches!(self.shows, Shows::Number | Shows::Padded(_))
    }
}

impl Shows {
    pub fn of_code(code: &str) -> Self {
        let pieces = pieces(code);
        let codes = pieces.iter().filter(|piece| !piece.is_literal).map(|piece| piece.character.to_ascii_lowercase());
        let codes: String = codes.collect();
        let is_general = ["general", "g/", "standard", "estándar"].iter().any(|name| codes.starts_with(name));
        let is_surely_a_moment = ["yy", ":", "s.0", "s,0"].iter().any(|part| codes.contains(part));
        if is_general || codes.contains(['0', '#', '?']) && !is_surely_a_moment {
            return padding(&pieces).map_or(Self::Number, Self::Padded);
        }
        match (codes.contains(['y', 'd']), codes.contains(['h', 's'])) {
            (true, true) => Self::DateAndTime,
            (true, false) => Self::Date,
            (false, true) => Self::Time,
            (false, false) => Self::Unknown,
        }
    }

    /// For a sheet that keeps the text that it shows, such as `00501` or `123-45-6789`.
    pub fn of_shown(value: f64, shown: &str) -> Self {
        let has_padding = shown.len() > 1 && shown.starts_with('0') || shown.rfind('-').is_some_and(|at| at > 0);
        if !has_padding || !shown.chars().all(|c| c.is_ascii_digit() || c == '-' || c == ' ') {
            return Self::Unknown;
        }
        let pattern = shown.replace(|c: char| c.is_ascii_digit(), "0");
        let mut padded = Vec::new();
        let is_same = write_padded(value, &pattern, &mut padded) && padded == shown.as_bytes();
        if is_same { Self::Padded(pattern.into()) } else { Self::Unknown }
    }
}

struct Piece {
    character: char,
    is_literal: bool,
}

/// The format for positive numbers, less its colours, conditions and spacing.
fn pieces(code: &str) -> Vec<Piece> {
    let (mut pieces, mut characters) = (Vec::new(), code.chars());
    let literal = |character| Piece { character, is_literal: true };
    while let Some(character) = characters.next() {
        match character {
            ';' => break,
            '"' => pieces.extend(characters.by_ref().take_while(|&c| c != '"').map(literal)),
            '\\' => pieces.extend(characters.next().map(literal)),
            '_' | '*' => drop(characters.next()),
            '[' => drop(characters.by_ref().find(|&c| c == ']')),
            _ => pieces.push(Piece { character, is_literal: false }),
        }
    }
    pieces
}

/// The pattern of a format that only adds zeros and text to a whole number.
fn padding(pieces: &[Piece]) -> Option<Box<str>> {
    let mut pattern = String::new();
    for &Piece { character, is_literal } in pieces {
        match character {
            '0' if !is_literal => pattern.push('0'),
            // Once a digit is forced, so are all after it.
            '#' if !is_literal && pattern.contains('0') => pattern.push('0'),
            '0'..='9' => return None,
            '-' | ' ' | '(' | ')' | '+' => pattern.push(character),
            _ if is_literal => pattern.push(character),
            _ => return None,
        }
    }
    (pattern.matches('0').count() > 1).then(|| pattern.trim().into())
}

/// Writes nothing, and returns false, for a number that the pattern would round or sign.
pub fn write_padded(value: f64, pattern: &str, out: &mut Vec<u8>) -> bool {
    if value.fract() != 0.0 || !(0.0..1e15).contains(&value) {
        return false;
    }
    let places = pattern.matches('0').count();
    let digits = format!("{:0places$}", value as u64);
    // The first place takes any digits that the pattern has no room for.
    let (mut rest, mut width) = (digits.as_bytes(), 1 + digits.len() - places);
    for byte in pattern.bytes() {
        if byte == b'0' {
            out.extend_from_slice(&rest[..width]);
            (rest, width) = (&rest[width..], 1);
        } else {
            out.push(byte);
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_beside_digits_make_no_date() {
        for code in
            ["#,##0.00 EUR", "0.0 kg", "0 days", "0.0 mm", "G/通用格式", "[$€-407] #,##0.00", "0.00E+00", "00.0"]
        {
            assert_eq!(Shows::of_code(code), Shows::Number, "{code}");
        }
        assert_eq!(Shows::of_code("mm:ss.000"), Shows::Time);
        assert_eq!(Shows::of_code("[$-409]d-mmm-yy;@"), Shows::Date);
        assert_eq!(Shows::of_code("yyyy-mm-dd \"at\" hh:mm"), Shows::DateAndTime);
    }

    #[test]
    fn a_padded_number_is_what_the_sheet_shows() {
        for (code, value, want) in [
            ("00000", 501.0, "00501"),
            ("00000", 1234567.0, "1234567"),
            ("00000\\-0000", 21341234.0, "02134-1234"),
            ("\"INV-\"0000_ ", 7.0, "INV-0007"),
            ("0#\" \"##\" \"##", 12345.0, "01 23 45"),
        ] {
            let (Shows::Padded(pattern), mut shown) = (Shows::of_code(code), Vec::new()) else { panic!("{code}") };
            assert!(write_padded(value, &pattern, &mut shown));
            assert_eq!(str::from_utf8(&shown), Ok(want));
        }
    }
}
