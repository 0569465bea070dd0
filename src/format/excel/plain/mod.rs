//! A fast lane for large xlsx sheets, whose XML is nearly always as plain as `<c r="A1"><v>1</v></c>`.
//!
//! calamine stays the authority. This lane takes only the forms whose meaning is beyond doubt, and
//! at the first other one it hands the sheet back.

mod blocks;
mod cursor;
mod strings;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use anyhow::Result;
use calamine::{DataRef, Style};
use memchr::memmem;
use zip::ZipArchive;

use self::blocks::blocks;
use self::cursor::Cursor;
use self::strings::Strings;
use super::number_format::CellFormat;
use crate::format::excel::parts::STRINGS_PART;
use crate::input::Seekable;

/// A smaller workbook is not worth a second copy of its strings.
const LARGE_PART: u64 = 256 << 10;

type Position = (u32, u32);
/// Takes a cell and the index of its style, and says whether to stop.
type Stops<'a> = dyn FnMut(Position, &DataRef, usize) -> Result<bool> + 'a;

pub enum Progress {
    Ended(ControlFlow<()>),
    /// With the last cell that was given.
    GaveUpAfter(Option<Position>),
}

pub struct PlainSheets {
    zip: ZipArchive<Seekable>,
    parts: HashMap<String, String>,
    strings: Strings,
    /// The sheets whose checksums are known to be right.
    checked: HashSet<String>,
}

/// Whether a style shows a number as a date; `None` where that takes a closer look.
fn shows_date((style, judged): (&Style, &CellFormat)) -> Option<bool> {
    if judged.is_number() {
        return Some(false);
    }
    let Some(format) = &style.number_format else { return Some(false) };
    let code = format.format_code.to_ascii_lowercase();
    let only = |allowed: &str| code.chars().all(|c| allowed.contains(c));
    match format.format_id? {
        0 if code == "general" => Some(false),
        1..=13 | 37..=44 | 48 | 49 | 164.. if only("0#?.,%e+-@ ()$€£;\\/") || code == "general" => Some(false),
        14..=22 | 164.. if only("ymdhs-/.:, \\") && code.starts_with(['y', 'm', 'd', 'h']) => Some(true),
        _ => None,
    }
}

impl PlainSheets {
    /// `None` for a small workbook, or one that is not laid out in the usual way.
    pub fn open(mut zip: ZipArchive<Seekable>, part_of_sheet: &HashMap<String, String>) -> Option<Self> {
        (0..zip.len()).find(|&index| zip.by_index_data(index).is_ok_and(|part| part.size() >= LARGE_PART))?;
        let strings = zip.by_name(STRINGS_PART).map_or(Some(Strings::default()), Strings::read)?;
        Some(Self { zip, parts: part_of_sheet.clone(), strings, checked: HashSet::new() })
    }

    /// Whether the part's checksum is this lane's to compare.
    pub fn checks(&self, part: &str) -> bool {
        let is_sheet = self.parts.values().any(|sheet| sheet == part);
        is_sheet || part == STRINGS_PART && !self.strings.is_empty()
    }

    pub fn check(&mut self, sheet: &str) -> Result<()> {
        let unchecked = self.parts.get(sheet).filter(|_| !self.checked.contains(sheet));
        if let Some(mut part) = unchecked.and_then(|part| self.zip.by_name(part).ok()) {
            std::io::copy(&mut part, &mut std::io::sink())?;
            self.checked.insert(sheet.to_owned());
        }
        Ok(())
    }

    pub fn cells(
        &mut self,
        sheet: &str,
        styles: &[Style],
        formats: &[CellFormat],
        is_1904: bool,
        stops: &mut Stops,
    ) -> Result<Progress> {
        let Some(part) = self.parts.get(sheet).and_then(|part| self.zip.by_name(part).ok()) else {
            return Ok(Progress::GaveUpAfter(None));
        };
        let dates: Vec<Option<bool>> = styles.iter().zip(formats).map(shows_date).collect();
        let (mut last, mut is_inside, mut is_over, mut stopped) = (None, false, false, Ok(false));
        let finished = blocks(part, b"</row>", |xml| {
            let mut cursor = Cursor(xml);
            if !std::mem::replace(&mut is_inside, true) {
                cursor.0 = &xml[memmem::find(xml, b"<sheetData>")? + 11..];
            }
            while !cursor.0.is_empty() && !is_over {
                if cursor.eat(b"<c r=\"") {
                    let take = |at, value: &DataRef, style| (Some(at), stops(at, value, style));
                    (last, stopped) = cursor.cell(&self.strings, &dates, is_1904, take)?;
                    matches!(stopped, Ok(false)).then_some(())?;
                } else if cursor.eat(b"<row ") {
                    cursor.until(b'>')?;
                } else if !cursor.eat(b"</row>") {
                    is_over = cursor.eat(b"</sheetData>");
                    is_over.then_some(())?;
                }
            }
            Some(())
        });
        if finished.is_some() {
            self.checked.insert(sheet.to_owned());
        }
        Ok(match stopped? {
            true => Progress::Ended(ControlFlow::Break(())),
            false if is_over && finished.is_some() => Progress::Ended(ControlFlow::Continue(())),
            false => Progress::GaveUpAfter(last),
        })
    }
}
