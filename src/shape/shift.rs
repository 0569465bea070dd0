//! In a row with too many cells or too few, each value may lie that many places from its column.

use crate::value::header::Header;
use crate::value::row::{Flaw, Row};

pub struct Shift {
    extra: usize,
    missing: usize,
    /// A stray quote may have joined any cells.
    is_unbounded: bool,
}

impl Shift {
    /// `None` if the row fits its header.
    pub fn of(header: &Header, row: &Row) -> Option<Self> {
        let count = row.cells.len();
        let (extra, missing) = (count.saturating_sub(header.len()), header.required.saturating_sub(count));
        let is_unbounded = row.flaw == Flaw::StrayQuote;
        (!header.is_sparse && extra + missing > 0).then_some(Self { extra, missing, is_unbounded })
    }

    /// Whether the value of `column` may be in `cell`.
    pub fn may_move(&self, column: usize, cell: usize) -> bool {
        self.is_unbounded || (column.saturating_sub(self.missing)..=column + self.extra).contains(&cell)
    }
}
