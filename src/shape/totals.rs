//! Whether a row's numbers are the sums of the rows above it.

use super::line::Line;
use super::profile::{Profile, filled};
use super::words::{is_bare_total, is_placeholder, is_total};
use crate::value::amount::Amount;
use crate::value::number::{Mark, Number};
use crate::value::row::{Kind, Row};

/// Past this many groups, the oldest but the table's start are forgotten.
const MOST_MARKS: usize = 256;
/// A label stands in one of this many first filled cells.
const LABEL_CELLS: usize = 3;

/// A number under each decimal mark, since the file's is not known here.
type Readings = [f64; 2];

/// The column and the text of a label that says "total". `2024,Total,9` has none: it is a category.
pub fn label<'a>(row: &Row<'a>) -> Option<(usize, &'a [u8])> {
    let mut cells = filled(row).take(LABEL_CELLS).enumerate();
    cells.find(|(nth, (_, text))| is_total(text) && (*nth == 0 || !is_bare_total(text))).map(|(_, cell)| cell)
}

fn number<'a>(row: &Row<'a>, column: usize) -> Option<[Number<'a>; 2]> {
    let cell = *row.cells.get(column)?;
    let amount = Amount::parse(row.text(cell).trim_ascii())?;
    let point = amount.number(Mark::Point);
    let comma = if cell.kind == Kind::Text { amount.number(Mark::Comma) } else { None };
    Some([point.or(comma)?, comma.or(point)?])
}

/// Where a group may start, and the sums above it.
struct GroupStart {
    /// The rows of the section above it, whether or not they were summed.
    at: u64,
    summed_rows: u64,
    sums: Vec<Readings>,
}

pub struct Sums {
    sums: Vec<Readings>,
    summed_rows: u64,
    /// The rows of the section so far.
    pub rows: u64,
    starts: Vec<GroupStart>,
    /// Some rows went by unread, so the sums mean nothing until [`Self::restart`].
    pub is_behind: bool,
    /// A total has been found by its sums.
    pub has_proof: bool,
}

impl Default for Sums {
    fn default() -> Self {
        let starts = vec![GroupStart { at: 0, summed_rows: 0, sums: Vec::new() }];
        Self { sums: Vec::new(), summed_rows: 0, rows: 0, starts, is_behind: false, has_proof: false }
    }
}

impl Sums {
    /// Takes the next row. `counts` is false for one that is no data.
    pub fn add(&mut self, row: &Row, counts: bool) {
        self.rows += 1;
        if !counts || self.is_behind || label(row).is_some() {
            return;
        }
        self.sums.resize(self.sums.len().max(row.cells.len()), [0.0; 2]);
        let mut has_number = false;
        for (column, sums) in self.sums.iter_mut().enumerate() {
            if let Some([point, comma]) = number(row, column) {
                *sums = [sums[0] + point.to_float(), sums[1] + comma.to_float()];
                has_number = true;
            }
        }
        self.summed_rows += u64::from(has_number);
    }

    pub fn pass_over(&mut self, rows: u64) {
        self.rows += rows;
        self.is_behind |= rows > 0;
    }

    /// A group may start at the next row.
    pub fn start_group(&mut self) {
        if self.starts.last().is_some_and(|last| last.at == self.rows) {
            return;
        }
        if self.starts.len() == MOST_MARKS {
            self.starts.remove(1);
        }
        self.starts.push(GroupStart { at: self.rows, summed_rows: self.summed_rows, sums: self.sums.clone() });
    }

    /// Forgets the sums, so that the rows can be added again. It returns the places where groups start.
    pub fn restart(&mut self) -> Vec<u64> {
        let fresh = Self { has_proof: self.has_proof, ..Self::default() };
        std::mem::replace(self, fresh).starts.iter().map(|start| start.at).collect()
    }

    /// How many rows lie between the next one and the nearest place where a group starts.
    pub fn rows_in_group(&self) -> u64 {
        let starts = self.starts.iter().map(|start| self.rows - start.at);
        starts.filter(|&rows| rows > 1).min().unwrap_or(0)
    }

    /// Whether the row sums the rows since some group's start. The groups inside that one are then closed.
    pub fn prove(&mut self, row: &Row, above: Option<&Line>) -> bool {
        // One row is no sum, unless the table is known to have totals.
        let fewest = if self.has_proof { 1 } else { 2 };
        let is_summed =
            |start: &GroupStart| self.summed_rows - start.summed_rows >= fewest && self.adds_up(row, above, start);
        let Some(found) = self.starts.iter().rposition(is_summed) else { return false };
        self.starts.truncate(found + 1);
        self.has_proof = true;
        true
    }

    fn adds_up(&self, row: &Row, above: Option<&Line>, start: &GroupStart) -> bool {
        let Some((label_column, label)) = label(row) else { return false };
        let repeats = |cell: (usize, &[u8])| above.is_some_and(|above| filled(&above.row()).any(|other| other == cell));
        let (mut matches, mut has_long_match, mut other_numbers, mut has_own_text) = (0, false, 0, false);
        for (column, text) in filled(row).filter(|(column, text)| *column != label_column && *text != label) {
            let own = number(row, column).filter(|_| column > label_column);
            if own.is_some_and(|own| self.is_sum(own, column, start)) {
                // Zeros add up by chance, and short numbers often do.
                let digits =
                    text.iter().filter(|byte| byte.is_ascii_digit()).skip_while(|&&digit| digit == b'0').count();
                matches += usize::from(digits > 0);
                has_long_match |= digits >= 4;
            } else if is_placeholder(text) {
                continue;
            } else if repeats((column, text)) && is_bare_total(label) {
                // In `Total,2024,9` the year goes on from the row above, so this is one more category.
                return false;
            } else if own.is_some() {
                other_numbers += 1;
            } else {
                has_own_text |= !repeats((column, text));
            }
        }
        // Averages and rates stand beside sums.
        has_long_match || !has_own_text && matches > other_numbers
    }

    fn is_sum(&self, own: [Number; 2], column: usize, start: &GroupStart) -> bool {
        let sum_of = |sums: &[Readings], mark: usize| sums.get(column).map_or(0.0, |sums| sums[mark]);
        let rows = self.summed_rows - start.summed_rows;
        (0..2).any(|mark| is_near(own[mark], sum_of(&self.sums, mark) - sum_of(&start.sums, mark), rows))
    }
}

/// Each of the rows may have been rounded, but that explains no more than a thousandth.
fn is_near(own: Number, sum: f64, rows: u64) -> bool {
    let (value, last_place) = (own.to_float(), 10f64.powi(-own.digits().1.clamp(0, 20) as i32));
    let rounding = (last_place * rows as f64 / 2.0).min(value.abs() / 1000.0);
    (value - sum).abs() <= rounding.max(value.abs() * 1e-9)
}

/// Whether the row could sum thousands of rows like the table's first. If not, they need not be read again.
pub fn may_sum_many(row: &Row, profile: &Profile) -> bool {
    let is_longer =
        |(column, text): (usize, &[u8])| number(row, column).is_some() && text.len() > profile.longest(column);
    filled(row).count() < profile.usual_filled() || filled(row).any(is_longer)
}
