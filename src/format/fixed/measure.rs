//! How a line's places are counted. Programs pad by characters, by what a terminal shows, or by bytes.

use unicode_width::UnicodeWidthChar;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Characters,
    /// A Chinese character takes two places.
    Shown,
    Bytes,
}

pub fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Characters, Self::Shown, Self::Bytes];

    /// For each place in the line, where the character starts that covers it.
    pub fn places(self, line: &[u8]) -> impl Iterator<Item = usize> {
        let text = line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        text.char_indices().flat_map(move |(at, character)| {
            let width = match self {
                Self::Shown if !character.is_ascii() => character.width().unwrap_or(1),
                Self::Bytes => character.len_utf8(),
                _ => 1,
            };
            std::iter::repeat_n(at, width)
        })
    }
}

/// Finds the bytes at which places start, from left to right.
pub struct Walk<'a> {
    line: &'a [u8],
    /// For any measure but characters.
    places: Option<Vec<usize>>,
    place: usize,
    at: usize,
}

impl<'a> Walk<'a> {
    #[inline(always)]
    pub fn new(line: &'a [u8], measure: Measure) -> Self {
        let places = (measure != Measure::Characters).then(|| measure.places(line).collect());
        Self { line, places, place: 0, at: 0 }
    }

    #[inline(always)]
    pub fn to(&mut self, place: usize) -> usize {
        if let Some(places) = &self.places {
            return places.get(place).copied().unwrap_or(self.line.len());
        }
        let mut left = place - std::mem::replace(&mut self.place, place);
        while left > 0 && self.at < self.line.len() {
            let piece = &self.line[self.at..self.line.len().min(self.at.saturating_add(left))];
            left -= if piece.is_ascii() {
                piece.len()
            } else {
                piece.iter().filter(|&&byte| starts_character(byte)).count()
            };
            self.at += piece.len();
        }
        while self.line.get(self.at).is_some_and(|&byte| !starts_character(byte)) {
            self.at += 1;
        }
        self.at
    }
}
