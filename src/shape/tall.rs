//! Headers of several rows, as merged cells leave them: a group's name once, above its columns' names.

use std::collections::HashSet;
use std::ops::Range;

use super::Grid;
use super::profile::{Look, Profile, filled, has_value, is_lone, looks};
use super::words::{is_unit, opens_a_note};
use crate::value::row::Marked;

/// The first row of values lies no further than this below a header's first row.
const TALLEST: usize = 12;
const BODY_ROWS: usize = 20;

impl Grid<'_> {
    /// What the rows from `data` on are like.
    pub(super) fn profile_from(&self, data: usize, end: usize) -> Profile {
        let is_names =
            |&index: &usize| self.rows[index].after_gap && !is_lone(&self.row(index)) && !has_value(&self.row(index));
        let end = (data + 1..end.min(data + BODY_ROWS)).find(is_names).unwrap_or(end.min(data + BODY_ROWS));
        Profile::of((data..end).map(|index| self.row(index)))
    }

    /// Where the header ends that has its first full row at `top`. Any row of units is part of it.
    pub(super) fn header_end(&self, top: usize, end: usize) -> usize {
        let marked = (top..end).take_while(|&index| self.rows[index].marked == Marked::Header).count();
        if (2..TALLEST).contains(&marked) && top + marked < end {
            return top + marked;
        }
        let has_number = |&index: &usize| {
            let row = self.row(index);
            let lacks_first_column =
                || (index + 1..end.min(index + BODY_ROWS)).any(|below| self.stub(below) < self.stub(index));
            let is_dated_header =
                || self.stub(index) > 0 && lacks_first_column() && self.profile_from(index + 1, end).names_in(&row) > 1;
            has_value(&row) && !is_dated_header()
        };
        let Some(data) =
            (top + 1..end.min(top + TALLEST)).find(has_number).filter(|&data| data > top + 1 && self.width(data) > 1)
        else {
            return top + 1;
        };
        let (body, mut bottom) = (self.profile_from(data, end), top);
        for index in top + 1..data {
            if self.is_lower_header(top..index, &body) || self.is_units(index, &body) || self.is_rule(index) {
                bottom = index;
            } else if !is_lone(&self.row(index)) {
                break;
            }
        }
        bottom + 1
    }

    pub(super) fn stub(&self, index: usize) -> usize {
        self.filled_columns(index).next().unwrap_or(0)
    }

    /// Whether the row below `above` names columns. A row of data with words for its numbers does not.
    fn is_lower_header(&self, above: Range<usize>, body: &Profile) -> bool {
        let (index, row) = (above.end, self.row(above.end));
        let (names, stub) = (body.names_in(&row), body.used_columns().next().unwrap_or(0));
        let is_unnamed = |column: usize| above.clone().all(|higher| self.is_blank(higher, column));
        let spans_rows = self.is_blank(index, stub) || self.text(index, stub) == self.text(index - 1, stub);
        let has_groups = self.repeats_names(above.clone(), body) || filled(&row).any(|(column, _)| is_unnamed(column));
        // The name of a group of rows may stand over the numbers.
        let is_heading = is_lone(&row) && !has_groups;
        names > 0 && !is_heading && (spans_rows && (has_groups || names > 1) || has_groups && names > 1)
    }

    pub(super) fn is_units(&self, index: usize, body: &Profile) -> bool {
        let row = self.row(index);
        let texts = || {
            looks(&row)
                .filter(|(_, look)| *look != Look::Placeholder)
                .map(|(column, _)| (column, self.text(index, column).trim_ascii()))
        };
        let units = texts().filter(|(_, text)| is_unit(text)).count();
        // A row of data has its name in a column of text.
        let has_name = texts().any(|(column, text)| body.family(column).is_none() && !is_unit(text));
        let has_number = looks(&row).any(|(_, look)| matches!(look, Look::Year | Look::Value(_)));
        let has_typed_unit = texts().any(|(column, text)| body.family(column).is_some() && is_unit(text));
        has_typed_unit && !has_number && !has_name && units * 2 >= texts().count()
    }

    /// `-----`, as under a header that a program has printed.
    pub(super) fn is_rule(&self, index: usize) -> bool {
        let row = self.row(index);
        filled(&row).all(|(_, text)| text.iter().all(|byte| b"-=_+: ".contains(byte)))
            && filled(&row).map(|(_, text)| text.len()).sum::<usize>() > 2
    }

    /// Whether these rows give two of the body's columns the same name.
    pub(super) fn repeats_names(&self, rows: Range<usize>, body: &Profile) -> bool {
        let mut seen = HashSet::new();
        body.used_columns().any(|column| !seen.insert(self.name(rows.clone(), column)))
    }

    /// Where the header starts, given its rows from the first full one on. Sparse rows above may name groups.
    pub(super) fn header_start(&self, rows: Range<usize>, end: usize) -> usize {
        if rows.start == 0 || rows.end >= end {
            return rows.start;
        }
        let (body, mut start) = (self.profile_from(rows.end, end), rows.start);
        let stub = body.used_columns().next().unwrap_or(0);
        for above in (rows.start.saturating_sub(TALLEST)..rows.start).rev() {
            let row = self.row(above);
            let is_title = is_lone(&row) && self.stub(above) <= stub
                || has_value(&row)
                || filled(&row).any(|(_, text)| opens_a_note(text));
            let is_unnamed = |column: usize| (start..rows.end).all(|lower| self.is_blank(lower, column));
            let adds_name = body.used_columns().any(|column| is_unnamed(column) && !self.is_blank(above, column));
            let is_near = !self.rows[above + 1].after_gap || !is_lone(&row);
            if is_title || !is_near || !adds_name && !self.repeats_names(start..rows.end, &body) {
                break;
            }
            start = above;
        }
        start
    }

    pub(super) fn is_blank(&self, index: usize, column: usize) -> bool {
        self.text(index, column).trim_ascii().is_empty()
    }

    /// Joins a column's header cells. A group's name above several columns goes to each of them.
    pub(super) fn name(&self, rows: Range<usize>, column: usize) -> String {
        let parts = rows.clone().filter(|&index| !self.is_rule(index)).filter_map(|index| {
            let has_name_below = (index + 1..rows.end).any(|below| !self.is_blank(below, column));
            let group_goes_on = |left: &usize| (rows.start..index).all(|above| self.is_blank(above, left + 1));
            let group = (0..column).rev().take_while(|left| has_name_below && group_goes_on(left));
            let source = std::iter::once(column).chain(group).find(|&candidate| !self.is_blank(index, candidate))?;
            Some(String::from_utf8_lossy(self.text(index, source)))
        });
        let mut parts: Vec<_> = parts.collect();
        // A merged cell is there in each of its rows.
        parts.dedup_by(|a, b| a.trim() == b.trim());
        parts.join(" ")
    }
}
