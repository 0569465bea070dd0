//! Where a table starts: at the first row that fills most of its width, unless a better header follows.
//!
//! Titles are narrow, since they are written in one cell or as a label and its value. Rows that pass for data are never
//! titles, since a title that loads is a smaller harm than a row that is lost.

use std::ops::Range;

use super::Grid;
use super::profile::{Look, has_value, is_split_sentence, looks};
use super::words::opens_a_note;
use crate::value::row::Marked;

const MOST_TITLE_ROWS: usize = 150;
/// A block of labels such as `Author,Ada` is no longer than this.
const MOST_LABELS: usize = 20;

impl Grid<'_> {
    pub(super) fn count_titles(&self, end: usize) -> usize {
        let is_plain = end < 2 || self.filled(0) >= (1..end).map(|index| self.width(index)).max().unwrap_or(0).max(2);
        if is_plain && (end < 2 || !self.rows[1].after_gap && !self.is_prose(0)) {
            return 0;
        }
        let width = self.usual_width(end);
        let is_wide = |index: usize| {
            // A table's corner is often left empty.
            let cells = self.filled(index)
                + usize::from(self.stub(index) == self.stub(end - 1) + 1 && self.filled(index) + 1 == width);
            cells > 1 && cells * 2 > width || self.heads_values(index, end)
        };
        let Some(mut first) = (0..end.min(MOST_TITLE_ROWS)).find(|&index| is_wide(index)) else {
            // Every row of a list is narrow.
            return (1..end.min(4))
                .find(|&index| self.rows[index].after_gap && self.is_header(index, end))
                .unwrap_or(0);
        };
        while let Some(header) = self.better_header(first, end) {
            first = header;
        }
        if self.is_header(first, end) { first } else { self.first_of_its_rows(first, end) }
    }

    /// The cells that three in four of the table's rows do not exceed. Notes may outnumber those, so where rows have
    /// values only they count.
    fn usual_width(&self, end: usize) -> usize {
        let mut rows: Vec<usize> =
            (0..end).filter(|&index| self.filled(index) > 1 && has_value(&self.row(index))).collect();
        if rows.last().is_none_or(|&last| rows.len() == 1 && last + 1 < end) {
            rows = (0..end).collect();
        }
        let mut widths: Vec<usize> = rows.into_iter().map(|index| self.filled(index)).collect();
        widths.sort_unstable();
        widths[widths.len() * 3 / 4]
    }

    fn is_header(&self, index: usize, end: usize) -> bool {
        let row = self.row(index);
        let has_only_names = !has_value(&row) && looks(&row).any(|(_, look)| look != Look::Placeholder);
        self.rows[index].marked == Marked::Header || has_only_names && self.is_surely_header(index, end)
    }

    fn is_prose(&self, index: usize) -> bool {
        opens_a_note(self.text(index, self.stub(index))) || is_split_sentence(&self.row(index))
    }

    /// Names with rows of typed values right below, however narrow. Two columns may be labels, so they need three.
    fn heads_values(&self, index: usize, end: usize) -> bool {
        let body = index + 1..index + if self.filled(index) > 2 { 3 } else { 4 };
        body.end <= end
            && self.filled(index) > 1
            && !self.has_typed_cell(index)
            && body.clone().all(|below| !self.rows[below].after_gap)
            && self.filled_columns(index).any(|column| body.clone().all(|below| self.votes(below, column).is_typed()))
    }

    /// A header that shows the rows from `first` down to it to be no table: they are prose, or narrower and set apart.
    fn better_header(&self, first: usize, end: usize) -> Option<usize> {
        for index in first + 1..end.min(first + MOST_LABELS) {
            let (above, cells) = (first..index, self.filled(index));
            if self.heads_values(index - 1, end) && cells <= self.filled(index - 1) || self.is_data(index - 1, end) {
                return None;
            }
            let widest = above.clone().map(|row| self.filled(row)).max().unwrap_or(0);
            let is_apart = self.rows[index].after_gap || above.clone().all(|row| self.width(row) < self.width(index));
            let has_rows = index + 1 < end && self.width(index + 1) >= cells && self.is_header(index, end);
            let names_all = || (0..cells).all(|column| self.votes(index + 1, column).is_typed());
            let is_better = match cells > widest {
                _ if cells < 2 || self.is_prose(index) => false,
                _ if has_rows && above.clone().all(|row| self.is_prose(row) || self.filled(row) < 2) => true,
                true if has_rows => is_apart,
                // As in the statement of a month in which nothing happened.
                true => {
                    self.is_whole
                        && index + 1 == end
                        && self.rows[index].after_gap
                        && !self.has_typed_cell(index)
                        && self.are_labels(above)
                }
                false => has_rows && index == first + 1 && cells == widest && self.rows[index].after_gap && names_all(),
            };
            if is_better {
                return Some(index);
            }
        }
        None
    }

    /// A header has no value, and a table's rows have their values in columns.
    fn are_labels(&self, rows: Range<usize>) -> bool {
        let first = rows.start;
        rows.clone().all(|index| self.filled(index) <= 2)
            && (self.text(first, self.stub(first)).ends_with(b":")
                || self.has_typed_cell(first) && self.fits(first, first + 1..rows.end).is_none())
    }

    /// The first wide row is no header, so what stands right above it may be a short header and sparse rows.
    fn first_of_its_rows(&self, first: usize, end: usize) -> usize {
        let mut start = first;
        for index in (0..first).rev() {
            let is_sparse_row =
                self.votes(index, self.stub(index)).is_typed() && self.fits(index, first..end) == Some(true);
            let is_near = !self.rows[index + 1].after_gap;
            if is_sparse_row || is_near && self.filled(index) >= self.filled(start).min(2) && !self.is_prose(index) {
                start = index;
            } else if self.filled(index) > 1 || !is_near {
                break;
            }
        }
        start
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
}
