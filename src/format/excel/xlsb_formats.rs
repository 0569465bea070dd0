//! The cells of an xlsb workbook whose formats change their meaning. calamine does not tell a cell's format, so a
//! sheet that may have such cells is read a second time, in step with it.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::ops::RangeInclusive;

use zip::ZipArchive;

use super::number_format::CellFormat;
use super::parts;
use super::xls::field;
use crate::input::Seekable;

const ROW: u32 = 0x00;
/// These start with a column and a style.
const CELLS: RangeInclusive<u32> = 0x01..=0x0B;
/// These start with a style, and lie in the next column.
const SHORT_CELLS: RangeInclusive<u32> = 0x0C..=0x12;
const FORMAT: u32 = 0x2C;
const STYLE: u32 = 0x2F;
const SHEET_NAME: u32 = 0x9C;
/// The styles before it are named ones, to which no cell refers.
const START_OF_CELL_STYLES: u32 = 0x269;

pub struct Formats {
    zip: ZipArchive<Seekable>,
    /// For each style, its format if that matters.
    styles: Vec<Option<CellFormat>>,
    part_of_sheet: HashMap<String, String>,
}

impl Formats {
    /// `None` if no format matters.
    pub fn read(mut zip: ZipArchive<Seekable>, from_1904: bool) -> Option<Self> {
        let styles = read_styles(Records::open(&mut zip, "xl/styles.bin")?, from_1904)?;
        styles.iter().find(|format| format.is_some())?;
        let parts = parts::by_id(&mut zip, "workbook.bin")?;
        let (mut records, mut part_of_sheet) = (Records::open(&mut zip, "xl/workbook.bin")?, HashMap::new());
        while let Some((kind, body)) = records.next() {
            if kind == SHEET_NAME
                && let Some((id, rest)) = body.get(8..).and_then(text)
            {
                part_of_sheet.insert(text(rest)?.0, parts.get(&id)?.clone());
            }
        }
        drop(records);
        Some(Self { zip, styles, part_of_sheet })
    }

    pub fn of_sheet(&mut self, name: &str) -> Option<SheetFormats<'_>> {
        let records = Records::open(&mut self.zip, self.part_of_sheet.get(name)?)?;
        Some(SheetFormats { styles: &self.styles, records, row: 0, next_column: 0 })
    }
}

fn read_styles(mut records: Records, from_1904: bool) -> Option<Vec<Option<CellFormat>>> {
    let (mut codes, mut styles) = (HashMap::new(), Vec::new());
    while let Some((kind, body)) = records.next() {
        match kind {
            FORMAT => drop(codes.insert(field(body, 0)?, text(&body[2..])?.0)),
            START_OF_CELL_STYLES => styles.clear(),
            STYLE => {
                let id = field(body, 2)?;
                styles.push(CellFormat::if_it_matters(id, codes.get(&id).map_or("", String::as_str), from_1904));
            }
            _ => {}
        }
    }
    Some(styles)
}

pub struct SheetFormats<'a> {
    styles: &'a [Option<CellFormat>],
    records: Records<'a>,
    row: u32,
    next_column: u32,
}

impl<'a> SheetFormats<'a> {
    /// Cells must be asked for in the order of the file.
    pub fn at(&mut self, place: (u32, u32)) -> Option<&'a CellFormat> {
        loop {
            let (column, style) = match self.records.next()? {
                (ROW, body) => {
                    (self.row, self.next_column) = (number(body, 0)?, 0);
                    continue;
                }
                (kind, body) if CELLS.contains(&kind) => (number(body, 0)?, number(body, 4)?),
                (kind, body) if SHORT_CELLS.contains(&kind) => (self.next_column, number(body, 0)?),
                _ => continue,
            };
            self.next_column = column.saturating_add(1);
            if (self.row, column) == place {
                // The top byte holds flags.
                return self.styles.get(style as usize & 0xFF_FFFF)?.as_ref();
            }
        }
    }
}

/// The records of a part. Damage ends them, and is calamine's to report.
struct Records<'a> {
    part: BufReader<Box<dyn Read + 'a>>,
    body: Vec<u8>,
}

impl<'a> Records<'a> {
    fn open(zip: &'a mut ZipArchive<Seekable>, part: &str) -> Option<Self> {
        Some(Self { part: BufReader::new(Box::new(zip.by_name(part).ok()?)), body: Vec::new() })
    }

    /// The next record's kind and body.
    fn next(&mut self) -> Option<(u32, &[u8])> {
        let (kind, length) = (self.short_number()?, self.short_number()?);
        self.body.clear();
        self.part.by_ref().take(length.into()).read_to_end(&mut self.body).ok()?;
        Some((kind, &self.body))
    }

    /// Seven bits a byte, the lowest first. The eighth says that another byte follows.
    fn short_number(&mut self) -> Option<u32> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.part.by_ref().bytes().next()?.ok()?;
            value |= u32::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Some(value)
    }
}

fn number(body: &[u8], at: usize) -> Option<u32> {
    body.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// A count of UTF-16 units and those units. Also returns what follows.
fn text(body: &[u8]) -> Option<(String, &[u8])> {
    let length = (number(body, 0)? as usize).checked_mul(2)?;
    let (units, rest) = body[4..].split_at_checked(length)?;
    Some((encoding_rs::UTF_16LE.decode_without_bom_handling(units).0.into_owned(), rest))
}
