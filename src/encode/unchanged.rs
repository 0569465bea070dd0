//! The rows that need not be encoded.

use std::ops::Range;

/// For each row of the files that load, whether the destination has it already.
#[derive(Default)]
pub struct Unchanged {
    pub rows: Vec<bool>,
    /// Where each file's rows end.
    pub ends: Vec<usize>,
}

impl Unchanged {
    pub fn span_of(&self, load: usize) -> Range<usize> {
        let end_of = |load: usize| self.ends.get(load).copied().unwrap_or(0);
        load.checked_sub(1).map_or(0, end_of)..end_of(load)
    }
}
