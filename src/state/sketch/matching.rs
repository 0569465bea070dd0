//! Looks for a sketch's rows in another file, and tells what that file is to the sketched one.

use anyhow::Result;
use foldhash::HashMap;

use super::dates::Earliest;
use super::gather::sketch_all_of;
use super::{SheetSketch, Sketch};
use crate::shape::Chunk;

/// In the order of the tests, and of how much is in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// It has the same rows.
    Equal,
    /// It has the same rows up to this place, and then more.
    Grown {
        after_place: u64,
    },
    /// It has every row, though not at the same place.
    Superset,
    /// At least half of the rows are still there.
    Corrected,
    /// Its last rows are gone, and it ends inside a row.
    CutOff,
    /// Rows left one end and others came at the other, or those that left had the earliest dates.
    Slid {
        rows_left: u64,
    },
    SheetGone,
    /// Fewer than half of the rows are still there.
    Overwritten,
}

pub struct Matcher<'a> {
    old: &'a Sketch,
    sheets: Vec<NewSheet>,
    /// For the old sheet in hand: the numbers of its rows that have not been found, the first last.
    wanted: HashMap<u32, Vec<u64>>,
    /// As [`Sketch::sum`], of the rows up to the old file's last place.
    sum: u64,
    has_rows_past_old_end: bool,
}

#[derive(Default)]
struct NewSheet {
    name: u32,
    /// The old sheet of its name, or else the one at its position.
    old: Option<usize>,
    /// The rows that were found, by their numbers in the old sheet and in this one.
    found: Vec<(u64, u64)>,
    first_number: u64,
    last_number: u64,
    earliest: Earliest,
}

impl<'a> Matcher<'a> {
    pub fn new(old: &'a Sketch) -> Self {
        Self { old, sheets: Vec::new(), wanted: HashMap::default(), sum: 0, has_rows_past_old_end: false }
    }

    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        let (mut within, mut past) = (chunk.clone(), chunk.clone());
        within.truncate(self.old.last_place.saturating_sub(chunk.first_row));
        past.start_at(self.old.last_place);
        for (part, is_within) in [(within, true), (past, false)].into_iter().filter(|(part, _)| part.rows() > 0) {
            let sketch = sketch_all_of(&part)?;
            if is_within {
                self.sum = self.sum.wrapping_add(sketch.sum.unwrap_or(0));
            } else {
                self.has_rows_past_old_end |= sketch.sheet.data_rows > 0;
            }
            self.add_rows(sketch.sheet);
        }
        Ok(())
    }

    fn add_rows(&mut self, rows: SheetSketch) {
        let Some((first, last)) = rows.rows.first().zip(rows.rows.last()) else { return };
        if self.sheets.last().is_none_or(|sheet| sheet.name != rows.name) {
            self.begin_sheet(rows.name, first.number);
        }
        let Some(sheet) = self.sheets.last_mut() else { return };
        for row in &rows.rows {
            if let Some(old_number) = self.wanted.get_mut(&row.hash).and_then(Vec::pop) {
                sheet.found.push((old_number, row.number));
            }
        }
        sheet.last_number = last.number;
        sheet.earliest.merge(rows.earliest);
    }

    fn begin_sheet(&mut self, name: u32, first_number: u64) {
        let by_name = self.old.sheets.iter().position(|sheet| sheet.name == name);
        let old = by_name.or(Some(self.sheets.len()).filter(|&position| position < self.old.sheets.len()));
        self.wanted.clear();
        for row in old.iter().flat_map(|&old| self.old.sheets[old].rows.iter().rev()) {
            self.wanted.entry(row.hash).or_default().push(row.number);
        }
        self.sheets.push(NewSheet { name, old, first_number, ..NewSheet::default() });
    }

    /// Each says whether that file's last row has no line end.
    pub fn finish(self, old_ends_open: bool, new_ends_open: bool) -> Likeness {
        if self.old.sum == Some(self.sum) {
            return match self.has_rows_past_old_end {
                true => Likeness::Grown { after_place: self.old.last_place },
                false => Likeness::Equal,
            };
        }
        let mut successors: Vec<Option<&NewSheet>> = vec![None; self.old.sheets.len()];
        for (sheet, old) in self.sheets.iter().filter_map(|sheet| Some((sheet, sheet.old?))) {
            if successors[old].is_none() || sheet.name == self.old.sheets[old].name {
                successors[old] = Some(sheet);
            }
        }
        let mut worst = Likeness::Superset;
        for (old, successor) in self.old.sheets.iter().zip(successors).filter(|(old, _)| !old.rows.is_empty()) {
            worst = worst.max(match successor {
                Some(new) if new_ends_open && is_cut_off(old, new, old_ends_open) => Likeness::CutOff,
                Some(new) => likeness(old, new),
                None if self.sheets.is_empty() => Likeness::Overwritten,
                None => Likeness::SheetGone,
            });
        }
        worst
    }
}

fn is_cut_off(old: &SheetSketch, new: &NewSheet, old_ends_open: bool) -> bool {
    let is_shorter = old.rows.last().is_some_and(|last| new.last_number < last.number);
    let has_kept_places = !new.found.is_empty() && new.found.iter().all(|(before, now)| before == now);
    let ends_in_known_row = new.found.last().is_some_and(|(_, now)| *now == new.last_number);
    // Some programs never end their last line, so then only a last row that is new shows a cut.
    is_shorter && has_kept_places && !ends_in_known_row && (!old_ends_open || old.has_every_row())
}

fn likeness(old: &SheetSketch, new: &NewSheet) -> Likeness {
    let (Some(&(first_before, first_now)), Some(&(last_before, last_now))) =
        (new.found.iter().min(), new.found.iter().max())
    else {
        return Likeness::Overwritten;
    };
    if new.found.len() as u64 == old.data_rows {
        return Likeness::Superset;
    }
    // How many rows stand above the first that is still there, and below the last, then and now.
    let (first_number, last_number) = (old.rows[0].number, old.rows[old.rows.len() - 1].number);
    let (above_before, above_now) = (first_before.saturating_sub(first_number), first_now - new.first_number);
    let (below_before, below_now) = (last_number.saturating_sub(last_before), new.last_number - last_now);
    let is_half_there = new.found.len() * 2 >= old.rows.len();
    let keeps_order = first_now <= last_now;
    if keeps_order && above_now < above_before && below_now > below_before {
        Likeness::Slid { rows_left: above_before - above_now }
    } else if keeps_order && below_now < below_before && above_now > above_before {
        Likeness::Slid { rows_left: below_before - below_now }
    } else if new.earliest.starts_after(&old.earliest) {
        let missing = (old.rows.len() - new.found.len()).max(1) as u64;
        Likeness::Slid { rows_left: missing.saturating_mul(old.data_rows) / old.rows.len() as u64 }
    } else if is_half_there {
        Likeness::Corrected
    } else {
        Likeness::Overwritten
    }
}
