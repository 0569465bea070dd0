//! The running sums of a table's columns, from each place where a group of rows may start.

use crate::value::amount::Amount;
use crate::value::number::{Mark, Number};
use crate::value::row::{Kind, Row};

/// Past this many groups, the oldest but the table's start are forgotten.
const MOST_MARKS: usize = 256;

/// A number under each decimal mark, since the file's is not known here.
type Readings = [f64; 2];

pub fn number<'a>(row: &Row<'a>, column: usize) -> Option<[Number<'a>; 2]> {
    let cell = *row.cells.get(column)?;
    let amount = Amount::parse(row.text(cell).trim_ascii())?;
    let point = amount.number(Mark::Point);
    let comma = if cell.kind == Kind::Text { amount.number(Mark::Comma) } else { None };
    Some([point.or(comma)?, comma.or(point)?])
}

/// Where a group may start, and the sums above it.
#[derive(Clone)]
struct GroupStart {
    /// The rows of the section above it, whether or not they were summed.
    at: u64,
    summed_rows: u64,
    sums: Vec<Readings>,
}

#[derive(Clone)]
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
        if !counts || self.is_behind {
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

    /// Whether `is_total` holds for the sums of at least that many rows since some group's start. It is given a test of
    /// one column's number. The groups inside that one are then closed.
    pub fn prove(&mut self, fewest_rows: u64, is_total: impl Fn(&dyn Fn(usize, [Number; 2]) -> bool) -> bool) -> bool {
        let holds = |start: &GroupStart| {
            let rows = self.summed_rows - start.summed_rows;
            let sum_of =
                |sums: &[Readings], column: usize, mark: usize| sums.get(column).map_or(0.0, |sums| sums[mark]);
            let is_sum = |column: usize, own: [Number; 2]| {
                (0..2).any(|mark| {
                    is_near(own[mark], sum_of(&self.sums, column, mark) - sum_of(&start.sums, column, mark), rows)
                })
            };
            rows >= fewest_rows && is_total(&is_sum)
        };
        let Some(found) = self.starts.iter().rposition(holds) else { return false };
        self.starts.truncate(found + 1);
        self.has_proof = true;
        true
    }
}

/// Each of the rows may have been rounded, but that explains no more than a thousandth.
fn is_near(own: Number, sum: f64, rows: u64) -> bool {
    let (value, last_place) = (own.to_float(), 10f64.powi(-own.digits().1.clamp(0, 20) as i32));
    let rounding = (last_place * rows as f64 / 2.0).min(value.abs() / 1000.0);
    (value - sum).abs() <= rounding.max(value.abs() * 1e-9)
}
