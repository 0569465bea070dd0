//! Tells a workbook's cover sheet from a sheet that holds a table.

use std::ops::ControlFlow;

use super::words::word_count;

/// A cover has no more filled cells than this.
const MOST_CELLS: usize = 60;
const NAMES: [&str; 12] = [
    "cover",
    "readme",
    "read me",
    "about",
    "info",
    "contents",
    "instructions",
    "title",
    "notes",
    "deckblatt",
    "couverture",
    "portada",
];

/// Takes a sheet's first cells.
#[derive(Default)]
pub struct CoverTest {
    /// Each row's number, and its cells: the text, or `None` for another value.
    rows: Vec<(u32, Vec<Option<String>>)>,
    cells: usize,
}

impl CoverTest {
    pub fn add(&mut self, row: u32, text: Option<&str>) -> ControlFlow<()> {
        if self.rows.last().is_none_or(|(last, _)| *last != row) {
            self.rows.push((row, Vec::new()));
        }
        if let Some((_, cells)) = self.rows.last_mut() {
            cells.push(text.map(|text| text.trim().to_owned()));
        }
        self.cells += 1;
        if self.cells > MOST_CELLS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// A few lines of prose, and perhaps labels with their values.
    pub fn is_cover(&self, sheet: &str) -> bool {
        let is_named_so = NAMES.iter().any(|name| sheet.to_lowercase().starts_with(name));
        let (mut most_words, mut pairs, mut values) = (0, 0, 0);
        for (_, cells) in &self.rows {
            match &cells[..] {
                [Some(text)] => most_words = most_words.max(word_count(text.as_bytes())),
                [None] => values += 1,
                [Some(label), _] if label.ends_with(':') => {}
                [Some(_), _] => pairs += 1,
                _ => return false,
            }
        }
        let has_gap = self.rows.windows(2).any(|pair| pair[0].0 + 1 < pair[1].0);
        // A list of one column has neither gaps nor sentences.
        let is_prose = most_words > 1 && (has_gap || self.rows.len() <= 2) || most_words > 5;
        let has_title = self.rows.first().is_some_and(|(_, cells)| cells.len() == 1);
        self.cells <= MOST_CELLS && values < 2 && (is_named_so && (pairs == 0 || has_title) || is_prose && pairs == 0)
    }
}
