//! Tells a workbook's cover sheet from a sheet that holds a table.

use std::ops::ControlFlow;

/// A cover has no more filled cells than this.
const MOST_CELLS: usize = 60;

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

    /// A cover has only a few lines of prose, and perhaps labels with their values. A list or a table makes it none.
    pub fn is_cover(&self) -> bool {
        let is_prose = |cells: &[Option<String>]| match cells {
            [Some(text)] => text.ends_with(['.', '!', ':']),
            [Some(label), _] => label.ends_with(':'),
            _ => false,
        };
        let is_one_word =
            |cells: &[Option<String>]| matches!(cells, [Some(text)] if !text.contains(char::is_whitespace));
        // Rows of one shape with no gap: a heading and two items, or one where the sheet has nothing else.
        let is_list = |run: &[(u32, Vec<Option<String>>)]| {
            let items = run[1..].iter().filter(|(_, cells)| !is_prose(cells)).count();
            let is_all = run.len() == self.rows.len() && (run[0].1.len() > 1 || is_one_word(&run[0].1));
            items > 1 || is_all && run.len() > 1 && !is_prose(&run[0].1)
        };
        let mut runs = self.rows.chunk_by(|above, below| above.0 + 1 == below.0 && above.1.len() == below.1.len());
        let has_words =
            self.rows.iter().any(|(_, cells)| !is_one_word(cells) && matches!(cells[..], [Some(_)]) || is_prose(cells));
        self.cells <= MOST_CELLS
            && self.rows.iter().all(|(_, cells)| cells.len() <= 2)
            && has_words
            && !runs.any(is_list)
    }
}
