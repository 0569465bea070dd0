//! A few rows of a file, as hashes. They show whether a changed file was corrected, has slid or was written over.
//!
//! A [`Gatherer`] sketches each chunk as it loads, and the parts add up to a [`Sketch`]. A [`Matcher`] later looks for
//! those rows in what the file has become.

mod dates;
mod gather;
mod matching;
mod overlap;

use self::dates::Earliest;
pub use self::gather::{ChunkSketch, Gatherer, Sketcher};
pub use self::matching::{Likeness, Matcher};
pub use self::overlap::Overlaps;
use super::packing::{Bytes, write_varint};

/// How many rows of a sheet state remembers, and how many of those are at each of its ends.
const ROWS_REMEMBERED: usize = 64;
const ROWS_AT_EACH_END: usize = 2;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sketch {
    pub sheets: Vec<SheetSketch>,
    /// The place in the file of its last data row.
    last_place: u64,
    /// A hash of all the data rows with their places, if every one was hashed.
    sum: Option<u64>,
}

/// Of one sheet, or of a whole file that has no sheets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SheetSketch {
    name: u32,
    data_rows: u64,
    /// In order.
    pub rows: Vec<RememberedRow>,
    earliest: Earliest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RememberedRow {
    /// In its sheet, from 1.
    pub number: u64,
    pub hash: u32,
}

/// The rows with the lowest lots are remembered. Multiples of the golden ratio spread those evenly, whatever the
/// file's length, and in step with no pattern that its rows may have.
fn lot_of(number: u64) -> u64 {
    number.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Sketch {
    /// For a file from its first row on.
    pub fn begin() -> Self {
        Self { sum: Some(0), ..Self::default() }
    }

    pub fn add(&mut self, chunk: ChunkSketch) {
        self.add_keeping(chunk, ROWS_REMEMBERED);
    }

    fn add_keeping(&mut self, chunk: ChunkSketch, most_rows: usize) {
        if chunk.sheet.data_rows == 0 {
            return;
        }
        self.last_place = chunk.last_place;
        self.sum = self.sum.zip(chunk.sum).map(|(sum, more)| sum.wrapping_add(more));
        match self.sheets.last_mut().filter(|sheet| sheet.name == chunk.sheet.name) {
            Some(sheet) => {
                sheet.data_rows += chunk.sheet.data_rows;
                sheet.rows.extend(chunk.sheet.rows);
                sheet.earliest.merge(chunk.sheet.earliest);
            }
            None => {
                self.sheets.reserve_exact(1);
                self.sheets.push(chunk.sheet);
            }
        }
        if let Some(sheet) = self.sheets.last_mut() {
            sheet.thin_out(most_rows);
        }
    }

    /// The file goes on loading after this place. If that is before its last row, the row was only half written.
    pub fn resume_after(&mut self, place: u64) {
        if let Some(sheet) = self.sheets.last_mut().filter(|_| place < self.last_place) {
            sheet.rows.pop();
            sheet.data_rows = sheet.data_rows.saturating_sub(1);
            (self.last_place, self.sum) = (place, None);
        }
    }

    pub fn has_rows(&self) -> bool {
        self.sheets.iter().any(|sheet| sheet.data_rows > 0)
    }

    /// As [`Self::write`] writes it.
    pub fn bytes(&self) -> usize {
        let mut out = Vec::with_capacity(8 * ROWS_REMEMBERED);
        self.write(&mut out);
        out.len()
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        write_varint(out, self.sheets.len() as u64 * 2 + u64::from(self.sum.is_some()));
        write_varint(out, self.last_place);
        out.extend(self.sum.iter().flat_map(|sum| sum.to_le_bytes()));
        for sheet in &self.sheets {
            write_varint(out, sheet.name.into());
            write_varint(out, sheet.data_rows);
            write_varint(out, sheet.rows.len() as u64);
            let mut last_number = 0;
            for row in &sheet.rows {
                write_varint(out, row.number.wrapping_sub(last_number));
                out.extend_from_slice(&row.hash.to_le_bytes());
                last_number = row.number;
            }
            sheet.earliest.write(out);
        }
    }

    pub(super) fn read(bytes: &mut Bytes) -> Option<Self> {
        let (count, last_place) = (bytes.varint()?, bytes.varint()?);
        let sum = if count % 2 == 1 { Some(bytes.fixed(8)?) } else { None };
        let mut sheets = Vec::new();
        for _ in 0..count / 2 {
            let (name, data_rows) = (bytes.varint()?.try_into().ok()?, bytes.varint()?);
            let (mut rows, mut number) = (Vec::new(), 0u64);
            for _ in 0..bytes.varint()? {
                number = number.wrapping_add(bytes.varint()?);
                rows.push(RememberedRow { number, hash: bytes.fixed(4)? as u32 });
            }
            sheets.push(SheetSketch { name, data_rows, rows, earliest: Earliest::read(bytes)? });
        }
        Some(Self { sheets, last_place, sum })
    }
}

impl SheetSketch {
    fn has_every_row(&self) -> bool {
        self.rows.len() as u64 == self.data_rows
    }

    fn thin_out(&mut self, most_rows: usize) {
        let count = self.rows.len();
        if count <= most_rows {
            return;
        }
        let inner = ROWS_AT_EACH_END..count - ROWS_AT_EACH_END;
        let mut lots: Vec<u64> = self.rows[inner.clone()].iter().map(|row| lot_of(row.number)).collect();
        let highest_lot = *lots.select_nth_unstable(most_rows - 2 * ROWS_AT_EACH_END - 1).1;
        let is_kept =
            |(index, row): &(usize, &RememberedRow)| !inner.contains(index) || lot_of(row.number) <= highest_lot;
        self.rows = self.rows.iter().enumerate().filter(is_kept).map(|(_, row)| *row).collect();
    }
}
