//! Notices a file that repeats a run of another's rows.

use foldhash::HashMap;

use super::{RememberedRow, Sketch};

/// So many remembered rows in succession are no chance. At an end of a long file, where few are remembered, one fewer.
const LEAST_RUN: usize = 3;

struct Found {
    file: u32,
    /// Its place among the remembered rows of its sheet, and its number there. Only their differences count.
    place: u8,
    number: u32,
    is_at_sparse_end: bool,
}

/// The remembered rows of some files.
#[derive(Default)]
pub struct Overlaps {
    paths: Vec<Box<str>>,
    rows: HashMap<u32, Found>,
}

impl Overlaps {
    pub fn add(&mut self, path: &str, sketch: &Sketch) {
        for sheet in &sketch.sheets {
            for (place, row) in sheet.rows.iter().enumerate() {
                let is_at_sparse_end = !sheet.has_every_row() && (place == 1 || place + 1 == sheet.rows.len());
                let (file, place, number) = (self.paths.len() as u32, place as u8, row.number as u32);
                self.rows.insert(row.hash, Found { file, place, number, is_at_sparse_end });
            }
        }
        self.paths.push(path.into());
    }

    /// The path of a file that has a run of these rows, at the same distances.
    pub fn repeated_by(&self, rows: &[RememberedRow]) -> Option<&str> {
        let (mut last, mut run) = (None, 0);
        for row in rows {
            let Some(found) = self.rows.get(&row.hash) else { continue };
            let shift = found.number.wrapping_sub(row.number as u32);
            run = if last == Some((found.file, found.place.wrapping_sub(1), shift)) { run + 1 } else { 1 };
            if run + usize::from(found.is_at_sparse_end) >= LEAST_RUN {
                return Some(&self.paths[found.file as usize]);
            }
            last = Some((found.file, found.place, shift));
        }
        None
    }
}
