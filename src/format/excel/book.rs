//! One interface over the five kinds of workbook.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use calamine::{Data, DataRef, Dimensions, Reader, SheetType, SheetVisible};

use super::cache::{self, Identity};
use super::number_format::CellFormat;
use super::ods;
use super::opening::{self, Backend, damaged};
use super::plain::Progress;
use crate::base::file_error::{At, Position};
use crate::format::ReadOptions;
use crate::input::{Digest, Input, RandomAccess};

pub struct Book {
    sheets: Backend,
    pub identity: Identity,
    /// Of all the file's stored bytes.
    pub digest: Digest,
    pub bytes: u64,
    /// The last sheet that was visited has an empty cell which the fast lane has not seen to be free of formulas.
    may_lack_values: bool,
    /// It takes a reading of its own, so it is for the visit that loads a sheet.
    pub settles_raised_text: bool,
}

/// Takes a filled cell's row and column, its value and its format.
pub type Visit<'a> = dyn FnMut((u32, u32), &DataRef, &CellFormat) -> Result<ControlFlow<()>> + 'a;

impl Book {
    pub fn open(mut input: Input, options: &ReadOptions) -> Result<Self> {
        let identity = Identity::of(&input.blob);
        if let Some(book) = cache::take(&identity) {
            return Ok(book);
        }
        let hasher = input.start()?.hasher.clone();
        let bytes = RandomAccess::copy(input.into_stream()?)?;
        let length = bytes.len();
        let sheets = opening::open(bytes, options)?;
        Ok(Self {
            sheets,
            identity,
            digest: hasher.digest(),
            bytes: length,
            may_lack_values: false,
            settles_raised_text: false,
        })
    }

    pub fn kind(&self) -> &'static str {
        match self.sheets {
            Backend::Xls(_) => "an xls workbook",
            Backend::Xlsx(..) => "an xlsx workbook",
            Backend::Xlsb(..) => "an xlsb workbook",
            Backend::Ods(_) => "an ods workbook",
            Backend::Xml(_) => "a SpreadsheetML workbook",
        }
    }

    /// Each worksheet's name, and whether it is visible.
    pub fn sheets(&self) -> Vec<(String, bool)> {
        let all = match &self.sheets {
            Backend::Xls(xls) => xls.book.sheets_metadata(),
            Backend::Xlsx(book, ..) => book.sheets_metadata(),
            Backend::Xlsb(book, _) => book.sheets_metadata(),
            Backend::Xml(book) => {
                return book.sheets.iter().map(|sheet| (sheet.name.clone(), sheet.is_visible)).collect();
            }
            Backend::Ods(sheets) => return sheets.iter().map(|sheet| (sheet.name.clone(), sheet.is_visible)).collect(),
        };
        let worksheets = all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        worksheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
    }

    /// Compares the checksum of a sheet that the fast lane has not read to its end.
    pub fn check_sheet(&mut self, name: &str) -> Result<()> {
        match &mut self.sheets {
            Backend::Xlsx(_, Some(plain), _) => plain.check(name).map_err(damaged),
            _ => Ok(()),
        }
    }

    pub fn has_data(&mut self, name: &str) -> Result<bool> {
        Ok(self.cells(name, &mut |_, _, _| Ok(ControlFlow::Break(())))?.is_break())
    }

    /// The row of a formula that has no saved value, as in a workbook that a script wrote. It is known once all of the
    /// sheet's cells have been visited.
    pub fn uncalculated_row(&mut self, name: &str) -> Option<u32> {
        match &mut self.sheets {
            // Formulas take a reading of their own.
            Backend::Xlsx(book, ..) if self.may_lack_values => {
                let mut reader = book.worksheet_cells_reader(name).ok()?;
                let mut cells = std::iter::from_fn(|| reader.next_cell_with_formula().ok().flatten());
                cells.find(|cell| cell.formula.is_some() && cell.value == DataRef::Empty).map(|cell| cell.pos.0)
            }
            Backend::Ods(sheets) => named(sheets, name).ok()?.uncalculated_row,
            Backend::Xml(book) => book.sheet(name).ok()?.uncalculated_row,
            _ => None,
        }
    }

    pub fn marked_totals(&mut self, name: &str) -> Vec<u32> {
        let Backend::Xlsx(book, _, unread) = &mut self.sheets else { return Vec::new() };
        unread.marked_totals(book, name).unwrap_or_default()
    }

    pub fn rows_if_xls(&mut self, name: &str) -> Option<u32> {
        let Backend::Xls(book) = &mut self.sheets else { return None };
        book.sheet(name).ok()?.cells().last()?.ok().map(|((row, _), _)| row)
    }

    pub fn merged_regions(&mut self, name: &str) -> Result<Vec<Dimensions>> {
        match &mut self.sheets {
            Backend::Xls(xls) => xls.book.merge_cells_by_sheet_name(name).map_err(damaged),
            Backend::Xlsx(book, ..) => book.merge_cells_by_sheet_name(name).map_err(damaged),
            Backend::Xlsb(book, _) => book.merge_cells_by_sheet_name(name).map_err(damaged),
            Backend::Xml(book) => Ok(book.sheet(name)?.merged.clone()),
            Backend::Ods(sheets) => Ok(named(sheets, name)?.merged.clone()),
        }
    }

    /// Visits the filled cells row by row. xls and ods are held; the others stream.
    pub fn cells(&mut self, name: &str, visit: &mut Visit) -> Result<ControlFlow<()>> {
        let mut stops = |at, value: &DataRef, format: &CellFormat| {
            let is_empty = matches!(value, DataRef::Empty | DataRef::SharedString(""))
                || matches!(value, DataRef::String(text) if text.is_empty());
            anyhow::Ok(
                !is_empty
                    && visit(at, value, format)
                        .at(|| Position::row(u64::from(at.0) + 1).in_sheet(Some(name)))?
                        .is_break(),
            )
        };
        match &mut self.sheets {
            Backend::Xlsx(book, plain, unread) => {
                let is_1904 = book.has_1904_epoch();
                let mut reader = book.worksheet_cells_reader(name).map_err(damaged)?;
                let format_of = |style: &calamine::Style| match &style.number_format {
                    Some(format) => CellFormat::new(format.format_id, &format.format_code, is_1904),
                    None => CellFormat::default(),
                };
                let formats: Vec<_> = reader.styles().iter().map(format_of).collect();
                let format = |style: usize| formats.get(style).unwrap_or(CellFormat::UNKNOWN);
                let mut done = None;
                self.may_lack_values = false;
                if let Some(plain) = plain {
                    match plain.cells(name, reader.styles(), &formats, is_1904, &mut |at, value, style| {
                        stops(at, value, format(style))
                    })? {
                        Progress::Ended(flow) => return Ok(flow),
                        Progress::GaveUpAfter(last) => done = last,
                    }
                }
                // The fast lane gives up at any rich text.
                let raised = self.settles_raised_text.then(|| unread.raised_cells(name)).flatten();
                while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(damaged)? {
                    let settled = raised.as_ref().and_then(|raised| raised.get(&cell.get_position()));
                    let settled = settled.map(|text| DataRef::SharedString(text));
                    if done.is_some() {
                        done.take_if(|last| *last == cell.get_position());
                    } else if *cell.get_value() == DataRef::Empty {
                        self.may_lack_values = true;
                    } else if stops(cell.get_position(), settled.as_ref().unwrap_or(cell.get_value()), format(style))? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            Backend::Xlsb(book, formats) => {
                let mut reader = book.worksheet_cells_reader(name).map_err(damaged)?;
                let mut formats = formats.as_mut().and_then(|formats| formats.of_sheet(name));
                while let Some(cell) = reader.next_cell().map_err(damaged)? {
                    let format = formats.as_mut().and_then(|formats| formats.at(cell.get_position()));
                    if stops(cell.get_position(), cell.get_value(), format.unwrap_or(CellFormat::UNKNOWN))? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            Backend::Xml(book) => return book.cells(name, &mut stops),
            Backend::Ods(sheets) => {
                for (at, (value, format)) in named(sheets, name)?.cells() {
                    if stops(at, &borrowed(value), format.as_deref().unwrap_or(CellFormat::UNKNOWN))? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            Backend::Xls(book) => {
                let sheet = book.sheet(name).map_err(damaged)?;
                for cell in sheet.cells() {
                    let (at, value) = cell.map_err(damaged)?;
                    if stops(at, &borrowed(value), sheet.format_at(at))? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn named<'a>(sheets: &'a [ods::Sheet], name: &str) -> Result<&'a ods::Sheet> {
    sheets.iter().find(|sheet| sheet.name == name).with_context(|| format!("it has no sheet \"{name}\""))
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(value) => DataRef::Int(*value),
        Data::Float(value) => DataRef::Float(*value),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::DateTime(value) => DataRef::DateTime(*value),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}
