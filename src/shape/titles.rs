//! Counts the title rows above a table.

use super::Grid;
use super::profile::{Look, has_value, looks};
use super::words::opens_a_note;
use crate::value::votes::Family;

const MOST_TITLE_ROWS: usize = 150;
/// A block of notes such as `Author,Ada` is no longer than this.
const MOST_NOTE_ROWS: usize = 20;

impl Grid<'_> {
    /// Names with three rows of typed values right below, however narrow.
    fn starts_a_table(&self, index: usize, end: usize) -> bool {
        let body = index + 1..index + 4;
        body.end <= end
            && self.filled(index) >= 2
            && !self.has_typed_cell(index)
            && body.clone().all(|below| !self.rows[below].after_gap)
            && self.filled_columns(index).any(|column| body.clone().all(|below| self.votes(below, column).is_typed()))
    }

    /// A title such as `Sales, Q1` may be as wide as its table. Then only the gap and the names below it tell.
    fn has_wide_title(&self, end: usize) -> bool {
        end > 3
            && self.rows[1].after_gap
            && self.filled(1) >= self.filled(0).max(2)
            && !self.has_typed_cell(1)
            && self.is_surely_header(1, end)
            && (0..self.width(1)).all(|column| self.votes(1, column).family().is_some())
    }

    pub(super) fn count_titles(&self, end: usize) -> usize {
        if self.has_wide_title(end) {
            return 1;
        }
        let is_comment = |index: usize| opens_a_note(self.text(index, 0));
        let comments = (0..end).take_while(|&index| is_comment(index)).count();
        if comments > 0
            && comments + 1 < end
            && !self.has_typed_cell(comments)
            && self.filled(comments) > 1
            && self.is_surely_header(comments, end)
        {
            return comments;
        }
        if end < 2 || self.filled(0) >= (1..end).map(|index| self.width(index)).max().unwrap_or(0).max(2) {
            return 0;
        }
        if end > 2 && self.starts_a_small_table(end) {
            return 0;
        }
        if self.ends_in_a_bare_header(end) {
            return end - 1;
        }
        let mut filled: Vec<usize> = (0..end).map(|index| self.filled(index)).collect();
        // Notes may outnumber the rows of their table.
        let has_values = |index: &usize| filled[*index] > 2 && has_value(&self.row(*index));
        let is_table_of_values = (0..end).filter(has_values).nth(1).is_some() || self.ends_in_a_table(end);
        filled.retain(|&count| count > 1 || !is_table_of_values);
        filled.sort_unstable();
        let usual = filled[filled.len() * 3 / 4];
        if usual < 2 {
            let is_header = |index: usize| {
                self.rows[index].after_gap
                    && self.is_surely_header(index, end)
                    && looks(&self.row(index)).all(|(_, look)| look == Look::Text)
            };
            return (1..end.min(4)).find(|&index| is_header(index)).unwrap_or(0);
        }
        let is_full = |index: usize| {
            let filled = self.filled(index);
            // A table's corner is often left empty.
            let lacks_only_corner = filled + 1 == usual
                && self.filled_columns(index).next() == self.filled_columns(end - 1).next().map(|first| first + 1);
            filled >= 2 && filled * 2 > usual || lacks_only_corner || self.starts_a_table(index, end)
        };
        let Some(first) = (0..end.min(MOST_TITLE_ROWS)).find(|&index| is_full(index)) else { return 0 };
        let first = self.below_notes(first, end).unwrap_or(first);
        // Rows of data are never titles, however sparse, and neither is the line just above them.
        let has_own_header = self.is_surely_header(first, end);
        let starts_typed = |index: usize| {
            self.family(index..index + 1, self.filled_columns(index).next().unwrap_or(0)) != Some(Family::Text)
        };
        let first_data = (0..=first).find(|&index| {
            (index == first || !has_own_header && starts_typed(index))
                && self.has_typed_cell(index)
                && self.fits(index, first + 1..end) == Some(true)
        });
        match first_data {
            Some(data @ 1..)
                if !self.rows[data].after_gap
                    && (data == 1 && (end < 4 || self.filled(1) < 2) || self.filled(data - 1) >= 2) =>
            {
                data - 1
            }
            Some(data) => self.names_above(data, end).unwrap_or(data),
            // With nothing to show that it is a header, a row must not displace the plausible one above it.
            None if !has_own_header => {
                let is_just_above =
                    |&index: &usize| !self.rows[index + 1].after_gap && self.could_be_short_header(index);
                (0..first).rev().take_while(is_just_above).last().unwrap_or(first)
            }
            None => first,
        }
    }

    /// Labels with their values, a gap and a header, as in the statement of a month in which nothing happened.
    fn ends_in_a_bare_header(&self, end: usize) -> bool {
        let header = end - 1;
        let is_prose = (0..self.width(header)).any(|column| self.text(header, column).starts_with(b" "));
        let pairs: Vec<usize> = (0..header).filter(|&index| self.filled(index) > 1).collect();
        // A header has no value, and a table's rows have their values in columns.
        let are_labels = |run: &[usize]| {
            self.text(run[0], self.stub(run[0])).ends_with(b":")
                || self.has_typed_cell(run[0]) && self.fits(run[0], run[0] + 1..run[0] + run.len()).is_none()
        };
        self.is_whole
            && header <= MOST_NOTE_ROWS
            && self.rows[header].after_gap
            && self.filled(header) > 2
            && !is_prose
            && !self.has_typed_cell(header)
            && !opens_a_note(self.text(header, self.stub(header)))
            && !pairs.is_empty()
            && pairs.iter().all(|&index| self.filled(index) == 2)
            && pairs.chunk_by(|above, below| above + 1 == *below).all(are_labels)
    }

    /// Lines of text, and then only a header and its rows of values, however few or narrow.
    fn ends_in_a_table(&self, end: usize) -> bool {
        let Some(header) = (0..end).find(|&index| self.filled(index) > 1) else { return false };
        let is_row = |index: usize| self.filled(index) > 1 && has_value(&self.row(index));
        header + 1 < end
            && (self.rows[header].after_gap || self.filled(header) > 2)
            && !(0..=header).any(|index| self.has_typed_cell(index))
            && (header + 1..end).all(is_row)
    }

    /// A header over two rows of values that fill it, whatever comes below.
    fn starts_a_small_table(&self, end: usize) -> bool {
        let is_full = |index: usize| self.filled(index) == self.filled(0) && !self.rows[index].after_gap;
        self.filled(0) > 2
            && !self.has_typed_cell(0)
            && (1..3).all(is_full)
            && self.fits(0, 1..end.min(3)) == Some(false)
    }

    /// A sparse row of names, above the first row of data and any headings of its group.
    fn names_above(&self, data: usize, end: usize) -> Option<usize> {
        let body = self.profile_from(data, end);
        let above = (data.saturating_sub(4)..data).rfind(|&index| self.filled(index) > 1)?;
        (body.names_in(&self.row(above)) > 1).then_some(above)
    }

    /// With no header between them, a short text just above the data may be a row that lacks its other values.
    pub(super) fn first_sparse_row(&self, data: usize, end: usize) -> usize {
        let may_be_row = |&index: &usize| {
            let (column, body) = (self.stub(index), self.profile_from(data, end));
            let text = self.text(index, column);
            !self.rows[index + 1].after_gap
                && body.family(column).is_none()
                && !opens_a_note(text)
                && text.len() <= 2 * body.longest(column)
        };
        data - (0..data).rev().take_while(may_be_row).count()
    }

    fn could_be_short_header(&self, index: usize) -> bool {
        self.filled(index) >= 2 && self.filled(index) == self.width(index) && !self.has_typed_cell(index)
    }

    /// The header below a block of notes that are each too wide to look like a title.
    fn below_notes(&self, first: usize, end: usize) -> Option<usize> {
        let mut widest = 0;
        for index in first + 1..end.min(first + MOST_NOTE_ROWS) {
            if self.starts_a_table(index - 1, end) && self.filled(index) <= self.filled(index - 1)
                || self.is_data(index - 1, end)
            {
                return None;
            }
            widest = widest.max(self.filled(index - 1));
            let is_set_apart = self.rows[index].after_gap && index - first > 1
                || (first..index).all(|above| self.width(above) < self.width(index));
            let is_wider =
                self.filled(index) > widest && index + 1 < end && self.width(index + 1) >= self.filled(index);
            let is_header = !self.has_typed_cell(index) && self.is_surely_header(index, end);
            if is_wider && is_header && (is_set_apart || self.rows[index].after_gap) {
                return Some(index);
            }
        }
        None
    }
}
