//! Which rows are totals. One with a key, a date or a year of its own never is, since a sum has none.
//!
//! | The row | Is a total if |
//! |---|---|
//! | has a total's label | it adds up |
//! | has one, and is sparser than the others | it adds up, or ends its table or group |
//! | has one, is sparser and comes first | it adds up the rows below |
//! | has none, and is sparser | it ends its table, and adds up three rows or more |
//! | has its label past the last column, or is marked as a total by its file | always |
//!
//! If a row with some label stays as data, so do the others with that label, as far as the rows in sight show.

use super::line::Line;
use super::profile::{Look, Profile, filled, has_value, is_lone, looks, whole_number};
use super::sums::{Sums, number};
use super::words::{is_bare_total, is_placeholder, is_plain_total, is_total};
use crate::value::number::Number;
use crate::value::row::Row;
use crate::value::votes::Family;

/// A label stands in one of this many first filled cells.
const LABEL_CELLS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Total {
    AddsUp,
    DoesNotAddUp,
    Unlabelled,
}

/// The column and the text of a label that says "total". `2024,Total,9` has none: it is a category.
pub fn label<'a>(row: &Row<'a>) -> Option<(usize, &'a [u8])> {
    let mut cells = filled(row).take(LABEL_CELLS).enumerate();
    cells.find(|(nth, (_, text))| is_total(text) && (*nth == 0 || !is_bare_total(text))).map(|(_, cell)| cell)
}

/// The label that ends a row which starts with an empty cell, as in `,,90,Grand total`.
pub fn has_label_at_end(row: &Row) -> bool {
    matches!(row.cells, [first, .., last] if row.is_empty(*first) && is_total(row.text(*last)) && is_plain_total(row.text(*last)))
}

/// What must be told of the first of the lines, if it was taken for that kind of total or for none.
pub fn doubt(total: Option<Total>, lines: &[Line]) -> Option<&'static str> {
    let is_last = lines.get(1).is_none_or(|next| next.gap > 0);
    let may_be_one =
        is_last && has_value(&lines[0].row()) && label(&lines[0].row()).is_some_and(|(_, label)| is_plain_total(label));
    match total {
        Some(Total::AddsUp) => None,
        Some(Total::DoesNotAddUp) => {
            Some("a row is skipped as a total, though it does not add up (totals: keep loads it)")
        }
        Some(Total::Unlabelled) => {
            Some("a last row is skipped as a total, since it adds up the others (totals: keep loads it)")
        }
        None => may_be_one
            .then_some("a last row is named as a total, but loads, since it may be data (drop_rows leaves it out)"),
    }
}

/// A row that may be a total, among its neighbours.
pub struct Candidate<'a> {
    row: Row<'a>,
    /// Its label; or, where that is unknown, its first text.
    label: Option<(usize, &'a [u8])>,
    is_labelled: bool,
    is_sparse: bool,
    profile: &'a Profile,
    below: &'a [Line],
}

impl<'a> Candidate<'a> {
    /// For the first of the lines. They hold the next one too, if there is any.
    pub fn new(lines: &'a [Line], profile: &'a Profile) -> Option<Self> {
        let (row, below) = (lines[0].row(), &lines[1..]);
        let known = label(&row);
        let first_text = || filled(&row).next().filter(|(column, _)| Look::of(&row, row.cells[*column]) == Look::Text);
        let (label, is_sparse) = (known.or_else(first_text), profile.is_sparser(&row));
        let candidate = Self { row, label, is_labelled: known.is_some(), is_sparse, profile, below };
        let may_be_one = candidate.is_labelled || is_sparse && candidate.ends_table();
        let has_number = candidate.cells().any(|(column, _)| number(&candidate.row, column).is_some());
        Some(candidate).filter(|candidate| may_be_one && has_number && !candidate.has_key_or_date())
    }

    /// All but its label and its placeholders.
    fn cells(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        filled(&self.row)
            .filter(|(_, text)| !is_placeholder(text) && self.label.is_none_or(|(_, label)| label != *text))
    }

    fn has_key_or_date(&self) -> bool {
        self.cells().any(|(column, text)| {
            let look = Look::of(&self.row, self.row.cells[column]);
            let is_code = text.iter().any(u8::is_ascii_digit)
                && (look == Look::Text || self.label.is_some_and(|(label, _)| column < label));
            is_code || look == Look::Value(Family::Temporal)
        })
    }

    fn ends_table(&self) -> bool {
        self.below.first().is_none_or(|next| {
            next.gap > 0 || is_lone(&next.row()) || !has_value(&next.row()) && self.profile.is_sparser(&next.row())
        })
    }

    /// The next row is another total, or starts a group: its first cell is not the one that the rows above shared.
    fn ends_group(&self, above: Option<&Line>) -> bool {
        let (Some(above), Some(next), Some((_, own))) = (above, self.below.first(), self.label) else { return false };
        let (Some((column, name)), Some((next_column, next_name))) =
            (filled(&above.row()).next(), filled(&next.row()).next())
        else {
            return false;
        };
        let names_group = memchr::memmem::find(own, name).is_some() || filled(&self.row).next() == Some((column, name));
        label(&next.row()).is_some() && self.profile.is_sparser(&next.row())
            || next_column < column
            || names_group && next_name != name
    }

    /// Whether it could sum thousands of rows like the table's first. If not, they need not be read again.
    pub fn may_sum_many(&self) -> bool {
        let is_longer = |(column, text): (usize, &[u8])| {
            number(&self.row, column).is_some() && text.len() > self.profile.longest(column)
        };
        self.is_labelled && self.is_sparse || self.cells().any(is_longer)
    }

    pub fn weigh(&self, sums: &mut Sums, above: Option<&Line>) -> Option<Total> {
        let adds_up = |is_sum: &dyn Fn(usize, [Number; 2]) -> bool| self.adds_up(is_sum, above);
        if !self.is_labelled {
            return sums.prove(3, adds_up).then_some(Total::Unlabelled);
        }
        // One row is no sum, unless the table is known to have totals.
        if sums.prove(if sums.has_proof || self.is_sparse { 1 } else { 2 }, adds_up)
            || sums.rows == 0 && self.sums_below().prove(2, adds_up)
        {
            return Some(Total::AddsUp);
        }
        let is_own = |(column, text): (usize, &[u8])| {
            self.is_own(column, text, above) || looks(&self.row).any(|look| look == (column, Look::Year))
        };
        let is_last = sums.rows > 1
            && above.is_some_and(|above| has_value(&above.row()))
            && (self.ends_table() || self.ends_group(above));
        (self.is_sparse && is_last && !self.cells().any(is_own)).then_some(Total::DoesNotAddUp)
    }

    /// A total may stand above its rows, if it is plainly no row itself.
    fn sums_below(&self) -> Sums {
        let mut sums = Sums::default();
        let is_sparse = Profile::of(self.below.iter().take(20).map(Line::row)).is_sparser(&self.row);
        self.below.iter().take_while(|line| is_sparse && line.gap == 0).for_each(|line| sums.add(&line.row(), true));
        sums
    }

    /// A text that the row above does not have too, or an id.
    fn is_own(&self, column: usize, text: &[u8], above: Option<&Line>) -> bool {
        match number(&self.row, column) {
            Some(_) => self.profile.is_key(column) && whole_number(text).is_some(),
            None => !above.is_some_and(|above| filled(&above.row()).any(|other| other == (column, text))),
        }
    }

    fn adds_up(&self, is_sum: &dyn Fn(usize, [Number; 2]) -> bool, above: Option<&Line>) -> bool {
        let label = self.label.map_or(&[][..], |(_, label)| label);
        let (mut sums, mut has_long_sum, mut other_numbers, mut has_own_text) = (0, false, 0, false);
        for (column, text) in self.cells() {
            let own = number(&self.row, column);
            if own.is_some_and(|own| is_sum(column, own)) {
                // Zeros add up by chance, and short numbers often do.
                let digits =
                    text.iter().filter(|byte| byte.is_ascii_digit()).skip_while(|&&digit| digit == b'0').count();
                (sums, has_long_sum) = (sums + usize::from(digits > 0), has_long_sum || digits >= 4);
            } else if own.is_some() {
                if self.is_own(column, text, above) || Look::of(&self.row, self.row.cells[column]) == Look::Year {
                    return false;
                }
                other_numbers += 1;
            } else {
                // In `Total,North,9` the region goes on from the row above, so this is one more category.
                has_own_text |= self.is_own(column, text, above) || is_bare_total(label);
            }
        }
        // Averages and rates stand beside sums.
        let is_plain = self.is_labelled && (self.is_sparse || is_plain_total(label));
        is_plain && has_long_sum || !has_own_text && sums > other_numbers
    }
}

/// Whether a later row among the lines has the first one's label, and would stay as data. `sums` are those after it.
pub fn label_stays_later(lines: &[Line], profile: &Profile, sums: &Sums) -> bool {
    let label_of = |line: &Line| label(&line.row()).map(|(_, text)| text.to_vec());
    let own = label_of(&lines[0]);
    let Some(last) = lines.iter().rposition(|line| label_of(line) == own).filter(|&last| last > 0) else {
        return false;
    };
    let (mut sums, mut above) = (sums.clone(), None);
    for (index, line) in lines[..=last].iter().enumerate() {
        if line.gap > 0 || is_lone(&line.row()) {
            sums.start_group();
        }
        let is_labelled = label(&line.row()).is_some();
        let weigh = |sums| Candidate::new(&lines[index..], profile)?.weigh(sums, above);
        let is_total = index == 0 || is_labelled && weigh(&mut sums).is_some();
        if !is_total && label_of(line) == own && has_value(&line.row()) {
            return true;
        }
        sums.add(&line.row(), !is_total);
        if is_total { sums.start_group() } else { above = Some(line) }
    }
    false
}
