//! xls workbooks. calamine makes a full grid of each sheet, so that one stray cell far out can cost
//! a gigabyte. Such a workbook is given to it with its empty rows and columns taken out.

use std::collections::BTreeSet;
use std::io::{Cursor, Read, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use calamine::{Data, Reader, Xls, XlsError, XlsOptions};
use cfb::CompoundFile;

use crate::input::{RandomAccess, Seekable};

/// A grid up to this size is harmless, however empty it is.
const SMALL_GRID: u64 = 1 << 18;
/// The records that start with a cell's row and column: formula, rich text, shared text, number, text,
/// boolean or error, and short number.
const CELL_RECORDS: [u16; 7] = [0x0006, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E];
/// A row and a column, six bytes for each number, and the last column.
const RUN_OF_NUMBERS: u16 = 0x00BD;

pub struct XlsBook {
    pub book: Xls<Seekable>,
    /// The real rows and columns of those that calamine sees, if they differ.
    places: Option<[Vec<u16>; 2]>,
}

impl XlsBook {
    pub fn open(bytes: RandomAccess) -> Result<Self> {
        let mut options = XlsOptions::default();
        // A filled cell takes six bytes at least, so only a grid that is mostly empty passes this.
        options.max_cells = bytes.len().max(SMALL_GRID).try_into()?;
        match Xls::new_with_options(Seekable::new(bytes.clone()), options) {
            Err(XlsError::CellLimitExceeded { .. }) => Self::open_compacted(Seekable::new(bytes)),
            book => Ok(Self { book: book?, places: None }),
        }
    }

    fn open_compacted(file: Seekable) -> Result<Self> {
        let (mut file, mut records) = (CompoundFile::open(file)?, Vec::new());
        file.open_stream("Workbook").or_else(|_| file.open_stream("Book"))?.read_to_end(&mut records)?;
        let places = compact(&mut records);
        let mut copy = CompoundFile::create(Cursor::new(Vec::new()))?;
        copy.create_stream("Workbook")?.write_all(&records)?;
        let copy = RandomAccess::Memory(copy.into_inner().into_inner().into());
        Ok(Self { book: Xls::new(Seekable::new(copy))?, places: Some(places) })
    }

    pub fn sheet(&mut self, name: &str) -> Result<XlsSheet<'_>> {
        Ok(XlsSheet { grid: self.book.worksheet_range(name)?, places: self.places.as_ref() })
    }
}

pub struct XlsSheet<'a> {
    grid: calamine::Range<Data>,
    places: Option<&'a [Vec<u16>; 2]>,
}

impl XlsSheet<'_> {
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

fn field(records: &[u8], at: usize) -> Option<u16> {
    records.get(at..)?.first_chunk().copied().map(u16::from_le_bytes)
}

/// The body of each record that holds cells, and whether it holds a run of them.
fn cell_records(records: &[u8]) -> Vec<(Range<usize>, bool)> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some((kind, length)) = field(records, at).zip(field(records, at + 2)) {
        let body = at + 4..at + 4 + usize::from(length);
        at = body.end;
        if length >= 6 && at <= records.len() && (kind == RUN_OF_NUMBERS || CELL_RECORDS.contains(&kind)) {
            found.push((body, kind == RUN_OF_NUMBERS));
        }
    }
    found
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
