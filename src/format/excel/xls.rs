//! xls workbooks. calamine makes a full grid of each sheet, so that one stray cell far out can cost
//! a gigabyte. Such a workbook is given to it with its empty rows and columns taken out.

use std::collections::BTreeSet;
use std::io::{Cursor, Read, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use calamine::{Data, Reader, Xls, XlsError, XlsOptions};
use cfb::CompoundFile;

use super::number_format::CellFormat;
use super::xls_formats::{Formats, SheetFormats};
use crate::input::{RandomAccess, Seekable};

/// A grid up to this size is harmless, however empty it is.
const SMALL_GRID: u64 = 1 << 18;
/// The records that start with a cell's row and column: formula, rich text, shared text, number, text,
/// boolean or error, and short number.
pub(super) const CELL_RECORDS: [u16; 7] = [0x0006, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E];
/// A row and a column, six bytes for each number, and the last column.
pub(super) const RUN_OF_NUMBERS: u16 = 0x00BD;

pub struct XlsBook {
    pub book: Xls<Seekable>,
    /// The real rows and columns of those that calamine sees, if they differ.
    places: Option<[Vec<u16>; 2]>,
    formats: Formats,
}

impl XlsBook {
    pub fn open(bytes: RandomAccess) -> Result<Self> {
        let mut options = XlsOptions::default();
        // A filled cell takes six bytes at least, so only a grid that is mostly empty passes this.
        options.max_cells = bytes.len().max(SMALL_GRID).try_into()?;
        match Xls::new_with_options(Seekable::new(bytes.clone()), options) {
            Err(XlsError::CellLimitExceeded { .. }) => Self::open_compacted(read_records(bytes)?),
            // calamine opens containers that the cfb crate finds fault with. Their values load unformatted.
            book => {
                Ok(Self { book: book?, places: None, formats: Formats::read(&read_records(bytes).unwrap_or_default()) })
            }
        }
    }

    fn open_compacted(mut records: Vec<u8>) -> Result<Self> {
        let formats = Formats::read(&records);
        let places = compact(&mut records);
        let mut copy = CompoundFile::create(Cursor::new(Vec::new()))?;
        copy.create_stream("Workbook")?.write_all(&records)?;
        let copy = RandomAccess::Memory(copy.into_inner().into_inner().into());
        Ok(Self { book: Xls::new(Seekable::new(copy))?, places: Some(places), formats })
    }

    pub fn sheet(&mut self, name: &str) -> Result<XlsSheet<'_>> {
        let index = self.book.sheets_metadata().iter().position(|sheet| sheet.name == name);
        let formats = index.and_then(|index| self.formats.of_sheet(index));
        Ok(XlsSheet { grid: self.book.worksheet_range(name)?, places: self.places.as_ref(), formats })
    }
}

fn read_records(bytes: RandomAccess) -> Result<Vec<u8>> {
    let (mut file, mut records) = (CompoundFile::open(Seekable::new(bytes))?, Vec::new());
    file.open_stream("Workbook").or_else(|_| file.open_stream("Book"))?.read_to_end(&mut records)?;
    Ok(records)
}

pub struct XlsSheet<'a> {
    grid: calamine::Range<Data>,
    places: Option<&'a [Vec<u16>; 2]>,
    formats: Option<SheetFormats<'a>>,
}

impl XlsSheet<'_> {
    pub fn format_at(&self, place: (u32, u32)) -> &CellFormat {
        self.formats.as_ref().and_then(|formats| formats.at(place)).unwrap_or(CellFormat::UNKNOWN)
    }

    /// The filled cells, row by row.
    pub fn cells(&self) -> impl Iterator<Item = Result<((u32, u32), &Data)>> {
        let (top, left) = self.grid.start().unwrap_or_default();
        let real = move |axis: usize, index: u32| match self.places {
            Some(places) => places[axis].get(index as usize).map(|&place| place.into()).context("a cell is astray"),
            None => Ok(index),
        };
        self.grid
            .used_cells()
            .map(move |(row, column, value)| Ok(((real(0, top + row as u32)?, real(1, left + column as u32)?), value)))
    }
}

pub(super) fn field(records: &[u8], at: usize) -> Option<u16> {
    records.get(at..)?.first_chunk().copied().map(u16::from_le_bytes)
}

/// The kind and the body of each whole record.
pub(super) fn each_record(records: &[u8]) -> impl Iterator<Item = (u16, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (kind, length) = field(records, at).zip(field(records, at + 2))?;
        let body = at + 4..at + 4 + usize::from(length);
        at = body.end;
        (at <= records.len()).then_some((kind, body))
    })
}

/// The body of each record that holds cells, and whether it holds a run of them.
fn cell_records(records: &[u8]) -> Vec<(Range<usize>, bool)> {
    let holds_cells = |kind: &u16| *kind == RUN_OF_NUMBERS || CELL_RECORDS.contains(kind);
    let found = each_record(records).filter(|(kind, body)| body.len() >= 6 && holds_cells(kind));
    found.map(|(kind, body)| (body, kind == RUN_OF_NUMBERS)).collect()
}

/// Numbers the rows and the columns that are in use from 0, and returns what their numbers were.
fn compact(records: &mut [u8]) -> [Vec<u16>; 2] {
    let cells = cell_records(records);
    let (mut rows, mut columns) = (BTreeSet::new(), BTreeSet::new());
    for (body, is_run) in &cells {
        rows.extend(field(records, body.start));
        let first = field(records, body.start + 2).unwrap_or_default();
        columns.extend((first..=u16::MAX).take(if *is_run { body.len() / 6 - 1 } else { 1 }));
    }
    let places = [rows, columns].map(Vec::from_iter);
    for (body, is_run) in cells {
        for (axis, at) in [(0, body.start), (1, body.start + 2)].into_iter().chain(is_run.then_some((1, body.end - 2)))
        {
            if let Some(Ok(rank)) = field(records, at).map(|place| places[axis].binary_search(&place)) {
                records[at..at + 2].copy_from_slice(&(rank as u16).to_le_bytes());
            }
        }
    }
    places
}
