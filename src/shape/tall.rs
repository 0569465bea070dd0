//! Headers of several rows, as merged cells leave them: a group's name once, above its columns' names.

use std::ops::Range;

use super::Grid;
use super::grid::is_year;
use crate::value::votes::Family;

const TALLEST: usize = 4;

impl Grid<'_> {
    /// The rows of such a header, if the first row below the titles is one of them.
    pub(super) fn tall_header(&self, titles: usize, end: usize) -> Option<Range<usize>> {
        let mut tops = titles.saturating_sub(TALLEST - 1)..=titles;
        let by_stub = tops.find_map(|top| self.rows_beside_stub(top, end).filter(|rows| rows.contains(&titles)));
        by_stub.or_else(|| (titles > 0 && self.has_groups_above(titles)).then(|| titles - 1..titles + 1))
    }

    /// A header whose first name spans all its rows, so that its lower rows start blank and the data does not.
    fn rows_beside_stub(&self, top: usize, end: usize) -> Option<Range<usize>> {
        let stub = self.filled_columns(top.min(end.checked_sub(1)?)).next()?;
        let is_lower = |&index: &usize| {
            !self.rows[index].after_gap && self.filled_columns(index).next() > Some(stub) && self.holds_names(index)
        };
        let data = top + 1 + (top + 1..end.min(top + TALLEST)).take_while(is_lower).count();
        if data == top + 1 || data >= end || !self.holds_names(top) {
            return None;
        }
        let named_below = || (top + 1..data).flat_map(|index| self.filled_columns(index));
        let is_in_group = |column: usize| self.is_blank(top, column) || self.is_blank(top, column + 1);
        let holds_data = |column: usize| (data..end).any(|index| !self.is_blank(index, column));
        let is_tall = self.has_typed_cell(data)
            && (data..end).take(3).all(|index| !self.is_blank(index, stub))
            && named_below().all(is_in_group)
            && named_below().any(|column| self.is_blank(top, column) && holds_data(column));
        is_tall.then_some(top..data)
    }

    /// Two cells at least, each of them text or a year.
    fn holds_names(&self, index: usize) -> bool {
        let is_name = |column: usize| {
            self.votes(index, column).family() == Some(Family::Text) || is_year(self.text(index, column))
        };
        self.filled(index) >= 2 && self.filled_columns(index).all(is_name)
    }

    fn is_blank(&self, index: usize, column: usize) -> bool {
        self.text(index, column).trim_ascii().is_empty()
    }

    /// A header that repeats its names, right below a row that names their groups.
    fn has_groups_above(&self, index: usize) -> bool {
        let names: std::collections::HashSet<&[u8]> =
            self.filled_columns(index).map(|column| self.text(index, column)).collect();
        !self.rows[index].after_gap
            && self.filled(index - 1) >= 2
            && names.len() < self.filled(index)
            && !self.has_typed_cell(index)
    }

    /// Joins a column's header cells. A group's name above several columns goes to each of them.
    pub(super) fn name(&self, rows: Range<usize>, column: usize) -> String {
        let parts = rows.clone().filter_map(|index| {
            let has_name_below = (index + 1..rows.end).any(|below| !self.is_blank(below, column));
            let group_goes_on = |left: &usize| (rows.start..index).all(|above| self.is_blank(above, left + 1));
            let group = (0..column).rev().take_while(|left| has_name_below && group_goes_on(left));
            let source = std::iter::once(column).chain(group).find(|&candidate| !self.is_blank(index, candidate))?;
            Some(String::from_utf8_lossy(self.text(index, source)))
        });
        parts.collect::<Vec<_>>().join(" ")
    }
}
