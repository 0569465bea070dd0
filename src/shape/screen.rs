//! A look at each row that is cheap enough for a cutter. Only the rows that it stops are ever judged, so a clean
//! file is parsed once, by the workers.

use std::sync::atomic::{AtomicBool, Ordering};

use super::profile::{filled, is_lone};
use super::totals::has_label_at_end;
use super::words::{is_total, may_be_a_label, opens_a_note};
use crate::value::row::{Marked, Row};

#[derive(Default)]
pub struct Screen {
    /// The first name in each row of the header.
    pub(super) first_names: Vec<Vec<u8>>,
    /// The table's first rows all start with a digit.
    pub(super) starts_with_digits: bool,
    /// The table has more than one column.
    pub is_wide: bool,
    /// A total may have its label past the last column.
    pub(super) has_outer_totals: bool,
    /// The table has one column, and may end in a count such as `(3 rows)`.
    pub(super) has_row_counts: bool,
    /// Set once `Total` has proved to be an ordinary value.
    pub(super) ignores_totals: AtomicBool,
}

impl Screen {
    /// Whether a row can only be data.
    pub fn passes(&self, row: &Row) -> bool {
        row.gap == 0
            && row.marked == Marked::No
            && filled(row).next().is_some_and(|(_, first)| self.passes_first(first))
            && !(self.is_wide && is_lone(row))
            && !(self.has_outer_totals && has_label_at_end(row))
    }

    /// Whether [`Self::passes_first`] holds for every text that starts and ends with a digit and has no space.
    pub fn passes_numbers(&self) -> bool {
        !self.first_names.iter().any(|name| name[0].is_ascii_digit())
    }

    /// The part of [`Self::passes`] that concerns the trimmed text of the first filled cell.
    #[inline(always)]
    pub fn passes_first(&self, text: &[u8]) -> bool {
        let is_word = self.starts_with_digits && text.first().is_some_and(u8::is_ascii_alphabetic);
        let is_name = |name: &Vec<u8>| name.len() == text.len() && name.first() == text.first() && name == text;
        !(is_word || may_be_a_label(text) && self.is_label(text) || self.first_names.iter().any(is_name))
    }

    #[cold]
    fn is_label(&self, text: &[u8]) -> bool {
        let may_be_count =
            self.has_row_counts && (text.ends_with(b" rows)") || text.ends_with(b" row)") || text.ends_with(b" sec)"));
        may_be_count || opens_a_note(text) || is_total(text) && !self.ignores_totals.load(Ordering::Relaxed)
    }
}
