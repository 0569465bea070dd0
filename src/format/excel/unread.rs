//! What calamine leaves unread in an xlsx workbook: its marks on totals, and its raised text.

use std::collections::HashMap;

use calamine::Xlsx;
use zip::ZipArchive;

use super::rich_text::{self, RaisedStrings};
use super::totals;
use crate::input::Seekable;

/// What all sheets share is read once, since a workbook may have thousands.
pub struct Unread {
    zip: ZipArchive<Seekable>,
    part_of_sheet: HashMap<String, String>,
    raised_strings: Option<RaisedStrings>,
}

impl Unread {
    pub fn new(zip: ZipArchive<Seekable>, part_of_sheet: HashMap<String, String>) -> Self {
        Self { zip, part_of_sheet, raised_strings: None }
    }

    pub fn marked_totals(&mut self, book: &mut Xlsx<Seekable>, sheet: &str) -> Option<Vec<u32>> {
        totals::marked_rows(book, &mut self.zip, sheet, self.part_of_sheet.get(sheet)?)
    }

    pub fn raised_cells(&mut self, sheet: &str) -> Option<HashMap<(u32, u32), String>> {
        let shared = self.raised_strings.get_or_insert_with(|| rich_text::raised_strings(&mut self.zip));
        rich_text::raised_cells(&mut self.zip, self.part_of_sheet.get(sheet)?, shared)
    }
}
