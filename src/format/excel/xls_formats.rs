//! The cells of an xls workbook whose formats change their meaning. calamine does not tell a cell's format.

use foldhash::HashMap;

use super::number_format::CellFormat;
use super::xls::{CELL_RECORDS, RUN_OF_NUMBERS, each_record, field};

const BEGINNING: u16 = 0x0809;
const SHEET_NAME: u16 = 0x0085;
const FROM_1904: u16 = 0x0022;
const FORMAT: u16 = 0x041E;
const STYLE: u16 = 0x00E0;
/// The version of Excel 5 and 95, which was the first to have a workbook of this kind.
const BIFF5: u16 = 0x0500;
/// The version of Excel 97 to 2003.
const BIFF8: u16 = 0x0600;

/// By row and column.
type StyleOfCell = HashMap<(u16, u16), u16>;

#[derive(Default)]
pub struct Formats {
    /// For each style, its format if that matters.
    styles: Vec<Option<CellFormat>>,
    /// For each sheet, where its records start and the style of each such cell.
    sheets: Vec<(usize, StyleOfCell)>,
}

pub struct SheetFormats<'a> {
    styles: &'a [Option<CellFormat>],
    cells: &'a StyleOfCell,
}

impl SheetFormats<'_> {
    pub fn at(&self, (row, column): (u32, u32)) -> Option<&CellFormat> {
        let style = self.cells.get(&(row.try_into().ok()?, column.try_into().ok()?))?;
        self.styles[usize::from(*style)].as_ref()
    }
}

impl Formats {
    pub fn read(records: &[u8]) -> Self {
        let (mut formats, mut codes) = (Self::default(), HashMap::default());
        let (mut sheet, mut from_1904) = (None, false);
        let Some(version @ (BIFF5 | BIFF8)) = field(records, 4) else { return formats };
        for (kind, span) in each_record(records) {
            let body = &records[span.clone()];
            match (kind, field(body, 0), field(body, 2)) {
                (FROM_1904, Some(flag), _) => from_1904 = flag == 1,
                (FORMAT, Some(id), _) => drop(codes.insert(id, text(body, version))),
                (STYLE, _, Some(id)) => {
                    let code = codes.get(&id).map_or("", String::as_str);
                    formats.styles.push(CellFormat::if_it_matters(id, code, from_1904));
                }
                (SHEET_NAME, Some(low), Some(high)) => {
                    formats.sheets.push((usize::from(low) | usize::from(high) << 16, HashMap::default()));
                }
                // A chart inside a sheet begins too.
                (BEGINNING, ..) => sheet = formats.sheets.iter().position(|(at, _)| at + 4 == span.start).or(sheet),
                (_, Some(row), Some(first)) if kind == RUN_OF_NUMBERS || CELL_RECORDS.contains(&kind) => {
                    let cells = if kind == RUN_OF_NUMBERS { (body.len() / 6).saturating_sub(1) } else { 1 };
                    for (nth, column) in (first..=u16::MAX).take(cells).enumerate() {
                        formats.note_cell(sheet, (row, column), field(body, 4 + 6 * nth));
                    }
                }
                _ => {}
            }
        }
        formats
    }

    fn note_cell(&mut self, sheet: Option<usize>, place: (u16, u16), style: Option<u16>) {
        let style = style.filter(|&style| self.styles.get(usize::from(style)).is_some_and(Option::is_some));
        if let Some((sheet, style)) = sheet.zip(style) {
            self.sheets[sheet].1.insert(place, style);
        }
    }

    pub fn of_sheet(&self, index: usize) -> Option<SheetFormats<'_>> {
        Some(SheetFormats { styles: &self.styles, cells: &self.sheets.get(index)?.1 })
    }
}

/// After the format's number come a length, from Excel 97 on a flag for UTF-16, and the text.
fn text(format: &[u8], version: u16) -> String {
    if version == BIFF5 {
        return encoding_rs::mem::decode_latin1(format.get(3..).unwrap_or_default()).into_owned();
    }
    match format.get(4..) {
        Some([flags, wide @ ..]) if flags & 1 == 1 => encoding_rs::UTF_16LE.decode(wide).0.into_owned(),
        Some([_, latin @ ..]) => encoding_rs::mem::decode_latin1(latin).into_owned(),
        _ => String::new(),
    }
}
