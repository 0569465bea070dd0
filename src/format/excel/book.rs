//! One interface over the five kinds of workbook.

use std::ops::ControlFlow;

use ::zip::ZipArchive;
use anyhow::{Context, Result, anyhow, ensure};
use calamine::{Data, DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsb, Xlsx};

use super::held;
use super::number_format::CellFormat;
use super::ods;
use super::plain::{PlainSheets, Progress};
use super::shelf::{self, Identity};
use super::spreadsheet_ml::XmlBook;
use super::unread::Unread;
use super::xls::XlsBook;
use super::xlsb_formats;
use crate::base::error::describe;
use crate::base::file_error::{At, ErrorKind, FileError, Position};
use crate::base::panics::contain_library;
use crate::format::ReadOptions;
use crate::input::archive::zip;
use crate::input::{Digest, Input, Keys, Limits, RandomAccess, Seekable};

enum Backend {
    Xls(XlsBook),
    Xlsx(Xlsx<Seekable>, Option<Box<PlainSheets>>, Box<Unread>),
    Xlsb(Xlsb<Seekable>, Option<Box<xlsb_formats::Formats>>),
    Ods(Vec<ods::Sheet>),
    Xml(XmlBook),
}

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

fn damaged(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    match describe(&error) {
        _ if error.downcast_ref::<FileError>().is_some_and(|error| error.kind == ErrorKind::Limit) => error,
        cause if cause.contains("password") => {
            anyhow!("it is password-protected, which can be opened only for xlsx and xlsb; save it as that")
        }
        cause => anyhow!("the workbook is cut off or damaged ({cause})"),
    }
}

/// calamine stops before the end of a part, which is where its checksum is compared.
fn check_parts(zip: &mut ZipArchive<Seekable>, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    for index in 0..zip.len() {
        let name = String::from_utf8_lossy(zip.by_index_data(index)?.name_raw()).into_owned();
        let file_name = name.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
        let holds_data =
            ["sheet", "sharedstrings", "styles", "workbook"].iter().any(|start| file_name.starts_with(start))
                || name.contains("worksheets/");
        if holds_data && is_wanted(&name) {
            let mut part = zip.by_index(index).map_err(damaged)?;
            std::io::copy(&mut part, &mut std::io::sink()).context(name).map_err(damaged)?;
        }
    }
    Ok(())
}

fn open_zipped(bytes: RandomAccess, limits: Limits) -> Result<Backend> {
    let directory = zip::open_directory(bytes.clone(), limits)?;
    held::check(&mut directory.clone(), bytes.len(), limits)?;
    let reader = zip::with_agreeing_headers(bytes.clone(), &directory)?;
    let holds = |end: &[u8]| directory.file_names_raw().any(|name| name.to_ascii_lowercase().ends_with(end));
    if holds(b"workbook.bin") {
        check_parts(&mut directory.clone(), |_| true)?;
        let book = Xlsb::new(reader).map_err(damaged)?;
        let formats = xlsb_formats::Formats::read(directory, book.has_1904_epoch());
        return Ok(Backend::Xlsb(book, formats.map(Box::new)));
    }
    if holds(b"[content_types].xml") || holds(b"workbook.xml") {
        // Each of the two readers starts by reading all the shared strings.
        return std::thread::scope(|scope| {
            let opening = scope.spawn(|| contain_library(|| Ok(PlainSheets::open(directory.clone()))));
            let book = Xlsx::new(reader).map_err(damaged)?;
            ensure!(!book.sheets_metadata().is_empty(), "the workbook is damaged: it lists no sheet");
            let plain = opening.join().ok().and_then(Result::ok).flatten();
            // The fast lane has checked the strings, and checks each sheet as it reads it.
            check_parts(&mut directory.clone(), |part| plain.as_ref().is_none_or(|plain| !plain.checks(part)))?;
            Ok(Backend::Xlsx(book, plain.map(Box::new), Box::new(Unread::new(directory.clone()))))
        });
    }
    ensure!(
        holds(b"content.xml"),
        "it is a zip archive and no workbook; only a file named *.zip is opened as an archive"
    );
    let sheets = ods::read(directory, bytes.len(), limits).map_err(damaged)?;
    let unfolded = sheets.iter().map(ods::Sheet::unfolded_bytes).fold(0, u64::saturating_add);
    limits.check_inflation(bytes.len(), unfolded)?;
    Ok(Backend::Ods(sheets))
}

/// An encrypted xlsx comes in the container of an xls.
fn is_locked(bytes: &RandomAccess) -> bool {
    matches!(Xlsx::new(Seekable::new(bytes.clone())), Err(calamine::XlsxError::Password))
}

#[cfg(feature = "encryption")]
fn unlock(bytes: &RandomAccess, keys: &Keys, limits: Limits) -> Result<RandomAccess> {
    let plain = RandomAccess::Memory(contain_library(|| super::locked::unlock(bytes, keys))?.into());
    // No row may leave before the whole has been checked.
    check_parts(&mut zip::open_directory(plain.clone(), limits)?, |_| true)?;
    Ok(plain)
}

#[cfg(not(feature = "encryption"))]
fn unlock(_: &RandomAccess, _: &Keys, _: Limits) -> Result<RandomAccess> {
    Err(crate::base::error::not_built_with("encryption").context("it is password-protected"))
}

impl Book {
    pub fn open(mut input: Input, options: &ReadOptions) -> Result<Self> {
        let identity = Identity::of(&input.blob);
        if let Some(book) = shelf::take(&identity) {
            return Ok(book);
        }
        let hasher = input.start()?.hasher.clone();
        let bytes = RandomAccess::copy(input.into_stream()?)?;
        let length = bytes.len();
        let sheets = match &bytes.read(0..2)?[..] {
            b"PK" => open_zipped(bytes, options.limits)?,
            b"\xD0\xCF" if is_locked(&bytes) => {
                open_zipped(unlock(&bytes, &options.keys, options.limits)?, options.limits)?
            }
            b"\xD0\xCF" => Backend::Xls(XlsBook::open(bytes).map_err(damaged)?),
            _ => Backend::Xml(XmlBook::open(&bytes, options)?),
        };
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
