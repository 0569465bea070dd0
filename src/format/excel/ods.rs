//! OpenDocument spreadsheets. calamine makes a full grid of each sheet, so that one stray cell far
//! down can cost gigabytes. This reader keeps the filled cells only, with their repeats folded.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Take};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use calamine::{CellErrorType, Data, DataType, Dimensions};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;

use super::number_format::{CellFormat, Shows};
use crate::format::markup::text_of_entity;
use crate::input::{Limits, Seekable};

/// Excel's longest text. A longer run of spaces is damage.
const MOST_SPACES: u32 = 32_767;
const MANIFEST_BYTES: u64 = 1 << 20;

/// With its format, if that pads it.
type Value = (Data, Option<Box<CellFormat>>);

#[derive(Default)]
pub struct Sheet {
    pub name: String,
    pub is_visible: bool,
    pub merged: Vec<Dimensions>,
    pub uncalculated_row: Option<u32>,
    /// Runs of like rows, each with its part of `cells`.
    rows: Vec<(Range<u32>, Range<usize>)>,
    /// Runs of like cells, by their columns.
    cells: Vec<(Range<u32>, Value)>,
}

impl Sheet {
    /// The filled cells, row by row.
    pub fn cells(&self) -> impl Iterator<Item = ((u32, u32), &Value)> {
        let rows = self.rows.iter().flat_map(|(rows, cells)| rows.clone().map(|row| (row, &self.cells[cells.clone()])));
        rows.flat_map(|(row, cells)| {
            cells.iter().flat_map(move |(columns, value)| columns.clone().map(move |column| ((row, column), value)))
        })
    }

    /// About how many bytes its values come to, once the repeats are spelled out.
    pub fn unfolded_bytes(&self) -> u64 {
        let bytes = |value: &Data| if let Data::String(text) = value { text.len() as u64 } else { 8 };
        let run = |(columns, (value, _)): &(Range<u32>, Value)| bytes(value).saturating_mul(columns.len() as u64);
        let rows = self.rows.iter().map(|(rows, cells)| {
            self.cells[cells.clone()].iter().map(run).fold(0, u64::saturating_add).saturating_mul(rows.len() as u64)
        });
        rows.fold(0, u64::saturating_add)
    }
}

pub fn read(mut zip: ZipArchive<Seekable>, file_bytes: u64, limits: Limits) -> Result<Vec<Sheet>> {
    if let Ok(manifest) = zip.by_name("META-INF/manifest.xml") {
        let manifest = std::io::read_to_string(manifest.take(MANIFEST_BYTES)).unwrap_or_default();
        ensure!(!manifest.contains(":encryption-data"), "it needs a password");
    }
    let content = BufReader::with_capacity(64 << 10, zip.by_name("content.xml")?);
    let mut xml = Reader::from_reader(content.take(limits.row_bytes as u64));
    xml.config_mut().expand_empty_elements = true;
    let mut document = Document { xml, buffer: Vec::new(), limits, file_bytes, held: 0 };
    let sheets = document.sheets();
    ensure!(document.xml.get_ref().limit() > 0, limits.row_too_long());
    sheets
}

struct Document<R> {
    /// It ends where a row gets too long.
    xml: Reader<Take<R>>,
    buffer: Vec<u8>,
    limits: Limits,
    file_bytes: u64,
    held: u64,
}

fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>> {
    // Looking for repeated attributes would take the square of their number.
    let found = tag.attributes().with_checks(false).flatten().find(|found| found.key.as_ref() == name);
    Ok(found.map(|found| found.normalized_value(XmlVersion::Explicit1_0)).transpose()?.map(Into::into))
}

fn count(tag: &BytesStart, name: &str) -> Result<u32> {
    attribute(tag, name)?.map_or(Ok(1), |text| text.parse().with_context(|| name.to_owned()))
}

/// The next `count` places from `next`, which moves past them.
fn advance(next: &mut u32, count: u32) -> Range<u32> {
    let start = std::mem::replace(next, next.saturating_add(count));
    start..*next
}

impl<R: BufRead> Document<R> {
    fn next(&mut self) -> Result<Event<'_>> {
        self.buffer.clear();
        Ok(self.xml.read_event_into(&mut self.buffer)?)
    }

    fn sheets(&mut self) -> Result<Vec<Sheet>> {
        let (mut sheets, mut style, mut hidden, mut is_spreadsheet) = (Vec::new(), None, HashSet::new(), false);
        loop {
            match self.next()? {
                Event::Start(tag) => match tag.name().as_ref() {
                    "office:spreadsheet" => is_spreadsheet = true,
                    "style:style" => style = attribute(&tag, "style:name")?,
                    "style:table-properties" if attribute(&tag, "table:display")?.is_some_and(|on| on == "false") => {
                        hidden.extend(style.clone())
                    }
                    // The tables without a name are caches of links to other files.
                    "table:table" if let Some(name) = attribute(&tag, "table:name")? => {
                        let is_visible = attribute(&tag, "table:style-name")?.is_none_or(|own| !hidden.contains(&own));
                        sheets.push(self.sheet(Sheet { name, is_visible, ..Sheet::default() })?);
                    }
                    _ => {}
                },
                Event::Eof if is_spreadsheet => return Ok(sheets),
                Event::Eof => bail!("it holds no spreadsheet"),
                _ => {}
            }
        }
    }

    fn sheet(&mut self, mut sheet: Sheet) -> Result<Sheet> {
        let (mut rows, mut next_row, mut next_column, mut first_cell) = (0..0, 0, 0, 0);
        loop {
            match self.next()? {
                Event::Start(tag) => match tag.name().as_ref() {
                    "table:table-row" => {
                        rows = advance(&mut next_row, count(&tag, "table:number-rows-repeated")?);
                        (next_column, first_cell) = (0, sheet.cells.len());
                        self.xml.get_mut().set_limit(self.limits.row_bytes as u64);
                    }
                    "table:table-cell" | "table:covered-table-cell" => {
                        let cell = CellTag::new(&tag)?;
                        let columns = advance(&mut next_column, cell.repeats);
                        if let (down @ 1.., across @ 1..) = cell.span
                            && cell.span != (1, 1)
                        {
                            let end = (rows.start.saturating_add(down - 1), columns.start.saturating_add(across - 1));
                            sheet.merged.push(Dimensions { start: (rows.start, columns.start), end });
                        }
                        let shown = self.shown_text()?;
                        if cell.is_formula && cell.stored.is_none() && !cell.has_type && shown.is_empty() {
                            sheet.uncalculated_row.get_or_insert(rows.start);
                        }
                        let is_merged = cell.span != (1, 1);
                        let value = cell.value(shown);
                        if value.is_some() || is_merged {
                            let text = value.as_ref().and_then(|(value, _)| value.get_string()).unwrap_or_default();
                            self.held += (size_of::<(Range<u32>, Value)>() + text.len()) as u64;
                            self.limits.check_in_memory(self.file_bytes, self.held)?;
                        }
                        sheet.cells.extend(value.map(|value| (columns, value)));
                    }
                    "table:shapes" => drop(self.shown_text()?),
                    _ => {}
                },
                Event::End(tag) => match tag.name().as_ref() {
                    "table:table-row" if first_cell < sheet.cells.len() => {
                        sheet.rows.push((rows.clone(), first_cell..sheet.cells.len()))
                    }
                    "table:table" => return Ok(sheet),
                    _ => {}
                },
                Event::Eof => bail!("it ends inside a sheet"),
                _ => {}
            }
        }
    }

    /// Reads to the end of the open element, and gives its own paragraphs: not those of notes or drawings.
    fn shown_text(&mut self) -> Result<String> {
        // How many elements are open, and how many of those, from the outermost, are text.
        let (mut depth, mut text_depth) = (0usize, 0);
        let (mut text, mut has_paragraph) = (String::new(), false);
        loop {
            let is_shown = depth > 0 && text_depth == depth;
            match self.next()? {
                Event::Start(tag) => {
                    if text_depth == depth && tag.name().as_ref().starts_with("text:") {
                        text_depth += 1;
                        match tag.local_name().as_ref() {
                            "p" | "h" if std::mem::replace(&mut has_paragraph, true) => text.push('\n'),
                            "line-break" => text.push('\n'),
                            "tab" => text.push('\t'),
                            "s" => {
                                let spaces = count(&tag, "text:c")?;
                                ensure!(
                                    spaces <= 1 || text.len() + spaces as usize <= MOST_SPACES as usize,
                                    "too many spaces"
                                );
                                text.extend(std::iter::repeat_n(' ', spaces as usize));
                            }
                            _ => {}
                        }
                    }
                    depth += 1;
                }
                Event::End(_) if depth == 0 => return Ok(text),
                Event::End(_) => {
                    depth -= 1;
                    text_depth = text_depth.min(depth);
                }
                Event::Text(part) if is_shown => text += &part.xml10_content(),
                Event::CData(part) if is_shown => text += &part.xml10_content(),
                Event::GeneralRef(name) if is_shown => text += &text_of_entity(&name).map_err(anyhow::Error::msg)?,
                Event::Eof => bail!("it ends inside a cell"),
                _ => {}
            }
        }
    }
}

/// What a cell's attributes say.
struct CellTag {
    repeats: u32,
    /// The rows and columns that it covers.
    span: (u32, u32),
    stored: Option<Data>,
    is_error: bool,
    is_formula: bool,
    has_type: bool,
}

impl CellTag {
    fn new(tag: &BytesStart) -> Result<Self> {
        let mut cell =
            Self { repeats: 1, span: (1, 1), stored: None, is_error: false, is_formula: false, has_type: false };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            let text = attribute.normalized_value(XmlVersion::Explicit1_0)?;
            match attribute.key.as_ref() {
                "table:number-columns-repeated" => cell.repeats = text.parse()?,
                "table:number-rows-spanned" => cell.span.0 = text.parse()?,
                "table:number-columns-spanned" => cell.span.1 = text.parse()?,
                "office:value-type" | "calcext:value-type" => {
                    (cell.has_type, cell.is_error) = (true, cell.is_error || text == "error")
                }
                "table:formula" => cell.is_formula = true,
                "office:value" => cell.stored = Some(Data::Float(text.parse()?)),
                "office:boolean-value" => cell.stored = Some(Data::Bool(text.eq_ignore_ascii_case("true"))),
                "office:date-value" => cell.stored = Some(Data::DateTimeIso(text.into())),
                "office:time-value" => cell.stored = Some(Data::DurationIso(text.into())),
                "office:string-value" if cell.stored.is_none() => cell.stored = Some(Data::String(text.into())),
                _ => {}
            }
        }
        Ok(cell)
    }

    fn value(self, shown: String) -> Option<Value> {
        if let Some(Data::Float(number)) = self.stored
            && let shows @ Shows::Padded(_) = Shows::of_shown(number, &shown)
        {
            return Some((Data::Float(number), Some(Box::new(CellFormat { shows, ..CellFormat::default() }))));
        }
        let value = match self.stored {
            Some(Data::String(text)) if self.is_error && !text.is_empty() => Data::Error(CellErrorType::Other(text)),
            _ if self.is_error => Data::Error(CellErrorType::Other(shown)),
            // Midnight is stored as a bare date, so only the shown text tells that the format has a time.
            Some(Data::DateTimeIso(day)) if !day.contains('T') && shown.contains(':') => {
                Data::DateTimeIso(day + "T00:00:00")
            }
            Some(Data::String(text)) if text.is_empty() => return None,
            Some(stored) => stored,
            None if shown.is_empty() => return None,
            None => Data::String(shown),
        };
        Some((value, None))
    }
}
