//! Sketches rows as they pass.

use std::ops::ControlFlow;

use anyhow::Result;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::dates::DateWatch;
use super::{ROWS_REMEMBERED, RememberedRow, SheetSketch, Sketch, lot_of};
use crate::shape::Chunk;
use crate::value::header::Header;
use crate::value::row::{Row, RowSink, Skip};

/// Up to this row of a file every one is hashed. After it only a few are, to keep large files fast.
const ALL_HASHED_UNTIL: u64 = 2048;
/// The last data rows of a file are among these last rows of a chunk, whatever totals follow them.
const LAST_ROWS_HASHED: u64 = 8;

/// What one chunk adds to a [`Sketch`].
#[derive(Default)]
pub struct ChunkSketch {
    pub sheet: SheetSketch,
    pub(super) last_place: u64,
    pub(super) sum: Option<u64>,
}

/// Is given the data rows of one chunk.
pub struct Gatherer {
    sketch: ChunkSketch,
    /// The rows before the chunk, in the file and in its sheet, and those in it.
    before_in_file: u64,
    before_in_sheet: u64,
    rows: u64,
    /// A row with a higher lot will not be remembered, since enough rows before it have lower ones.
    highest_lot: u64,
    hashes_all: bool,
    /// The hash of each cell's name, and that of the sheet's and the section's.
    names: Vec<u64>,
    part: u64,
    dates: Option<DateWatch>,
}

impl Gatherer {
    pub fn new(chunk: &Chunk, watches_dates: bool) -> Self {
        let rows = Vec::with_capacity(ROWS_REMEMBERED.min(chunk.rows() as usize));
        Self {
            sketch: ChunkSketch { sheet: SheetSketch { rows, ..SheetSketch::default() }, last_place: 0, sum: Some(0) },
            before_in_file: chunk.first_row,
            before_in_sheet: chunk.first_in_sheet,
            rows: chunk.rows(),
            highest_lot: u64::MAX / chunk.first_in_sheet.max(ALL_HASHED_UNTIL) * 2 * ROWS_REMEMBERED as u64,
            hashes_all: false,
            names: Vec::new(),
            part: 0,
            dates: watches_dates.then(DateWatch::default),
        }
    }

    pub fn header(&mut self, header: &Header) {
        let hash = |text: Option<&str>| text.map_or(0, |text| xxh3_64(text.as_bytes()));
        self.names.clear();
        self.names.extend(header.fields().map(|field| hash(Some(field.name.trim()))));
        self.sketch.sheet.name = hash(header.sheet.as_deref()) as u32;
        self.part = hash(header.sheet.as_deref()) ^ hash(header.section.title.as_deref());
        // A workbook has other bytes whenever it is saved, and is slow to read anyway.
        self.hashes_all |= header.sheet.is_some();
        if let Some(dates) = &mut self.dates {
            dates.header(header);
        }
    }

    /// `in_chunk` counts from 1, and also counts the rows that are no data.
    #[inline]
    pub fn row(&mut self, header: &Header, row: &Row, in_chunk: u64) {
        let (place, number) = (self.before_in_file + in_chunk, self.before_in_sheet + in_chunk);
        self.sketch.last_place = place;
        self.sketch.sheet.data_rows += 1;
        if let Some(dates) = &mut self.dates {
            dates.row(header, row);
        }
        if self.hashes_all
            || place <= ALL_HASHED_UNTIL
            || in_chunk + LAST_ROWS_HASHED > self.rows
            || lot_of(number) <= self.highest_lot
        {
            self.hash_row(row, place, number);
        } else {
            self.sketch.sum = None;
        }
    }

    /// The order of the columns, and empty cells, play no part.
    #[inline(never)]
    fn hash_row(&mut self, row: &Row, place: u64, number: u64) {
        let mut hash = 0u64;
        for (index, &cell) in row.cells.iter().enumerate() {
            if !row.is_empty(cell) {
                let name = self.names.get(index).copied().unwrap_or(index as u64);
                hash = hash.wrapping_add(xxh3_64_with_seed(row.text(cell), name));
            }
        }
        self.sketch.sheet.rows.push(RememberedRow { number, hash: (hash >> 32) as u32 });
        if let Some(sum) = &mut self.sketch.sum {
            *sum = sum.wrapping_add(xxh3_64_with_seed(&(hash ^ self.part).to_le_bytes(), place));
        }
    }

    pub fn finish(mut self) -> ChunkSketch {
        self.sketch.sheet.earliest = self.dates.map(|dates| dates.earliest).unwrap_or_default();
        self.sketch
    }
}

/// Gives a [`Gatherer`] the rows of a chunk that is not being loaded.
struct Feed {
    gatherer: Gatherer,
    rows_read: u64,
}

impl RowSink for Feed {
    fn header(&mut self, header: &Header) {
        self.gatherer.header(header);
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        self.rows_read += 1;
        self.gatherer.row(header, row, self.rows_read);
        ControlFlow::Continue(())
    }

    fn skipped(&mut self, _: &Header, _: &Row, _: Skip, is_counted: bool) {
        self.rows_read += u64::from(is_counted);
    }
}

/// Hashes every row of the chunk.
pub(super) fn sketch_all_of(chunk: &Chunk) -> Result<ChunkSketch> {
    let mut feed = Feed { gatherer: Gatherer { hashes_all: true, ..Gatherer::new(chunk, true) }, rows_read: 0 };
    chunk.read(&mut feed)?;
    Ok(feed.gatherer.finish())
}

/// Makes a much fuller sketch than state keeps, of a file that is still there.
pub struct Sketcher(pub Sketch);

impl Sketcher {
    const MOST_ROWS: usize = 200_000;

    pub fn new() -> Self {
        Self(Sketch::begin())
    }

    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        self.0.add_keeping(sketch_all_of(chunk)?, usize::MAX);
        // Thinning out after each chunk would take longer than reading.
        if let Some(sheet) = self.0.sheets.last_mut().filter(|sheet| sheet.rows.len() > 2 * Self::MOST_ROWS) {
            sheet.thin_out(Self::MOST_ROWS);
        }
        Ok(())
    }
}
