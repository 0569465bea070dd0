//! The XML workbooks of Excel 2003, which many programs still export as `.xls`.

use std::collections::HashMap;
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use calamine::{CellErrorType, DataRef, Dimensions};
use quick_xml::events::BytesStart;

use super::number_format::CellFormat;
use crate::format::ReadOptions;
use crate::format::markup::{Token, XmlTokens, attribute};
use crate::input::{Charset, Limits, RandomAccess, Text, TextReader};

pub fn matches(magic: &[u8]) -> bool {
    if !magic.iter().take(8).any(|&byte| byte == b'<') {
        return false;
    }
    // Less its zeros, UTF-16 reads as ASCII.
    let text: String = magic.iter().filter(|byte| (1..0x80).contains(*byte)).map(|&byte| char::from(byte)).collect();
    let root = text.split('<').skip(1).find(|tag| !tag.starts_with(['?', '!'])).unwrap_or_default();
    let name = root.split_whitespace().next().and_then(|name| name.rsplit(':').next());
    name == Some("Workbook") && text.contains("urn:schemas-microsoft-com:office:")
}

pub struct Sheet {
    pub name: String,
    pub is_visible: bool,
    pub merged: Vec<Dimensions>,
    pub uncalculated_row: Option<u32>,
    /// Where its element starts.
    offset: u64,
}

pub struct XmlBook {
    /// As UTF-8.
    text: RandomAccess,
    limits: Limits,
    formats: HashMap<String, CellFormat>,
    pub sheets: Vec<Sheet>,
}

/// Follows rows and cells, each of which may name its place or take the next.
#[derive(Default)]
struct Cursor {
    at: (u32, u32),
    next: (u32, u32),
}

fn number(tag: &BytesStart, name: &str) -> Result<Option<u32>> {
    attribute(tag, name)?
        .map(|text| text.trim().parse().with_context(|| format!("its {name} is no number")))
        .transpose()
}

impl Cursor {
    fn row(&mut self, tag: &BytesStart) -> Result<()> {
        self.at.0 = number(tag, "Index")?.map_or(self.next.0, |index| index.saturating_sub(1));
        self.next = (self.at.0.saturating_add(number(tag, "Span")?.unwrap_or(0)).saturating_add(1), 0);
        Ok(())
    }

    /// Returns the far corner of what the cell covers.
    fn cell(&mut self, tag: &BytesStart) -> Result<(u32, u32)> {
        self.at.1 = number(tag, "Index")?.map_or(self.next.1, |index| index.saturating_sub(1));
        let last_column = self.at.1.saturating_add(number(tag, "MergeAcross")?.unwrap_or(0));
        self.next.1 = last_column.saturating_add(1);
        Ok((self.at.0.saturating_add(number(tag, "MergeDown")?.unwrap_or(0)), last_column))
    }
}

impl XmlBook {
    /// Reads it through once, so a workbook that is cut off gives no row.
    pub fn open(bytes: &RandomAccess, options: &ReadOptions) -> Result<Self> {
        let text = RandomAccess::copy(TextReader::new(Text::new(bytes.whole()?, bytes.len(), options.encoding)))?;
        let mut book = Self { text, limits: options.limits, formats: HashMap::new(), sheets: Vec::new() };
        let (mut tokens, mut cursor) = (book.tokens(0)?, Cursor::default());
        let (mut style, mut is_in_visibility, mut awaits_value) = (None, false, false);
        loop {
            tokens.start_a_row();
            let offset = tokens.offset();
            let Some(token) = tokens.next()? else { return Ok(book) };
            match (token, book.sheets.last_mut()) {
                (Token::Start(tag), sheet) => {
                    is_in_visibility = tag.local_name().as_ref() == "Visible";
                    match (tag.local_name().as_ref(), sheet) {
                        ("Style", _) => style = attribute(&tag, "ID")?,
                        ("NumberFormat", _) => {
                            let format = attribute(&tag, "Format")?.map(|code| CellFormat::new(None, &code, false));
                            book.formats.extend(style.clone().zip(format.filter(CellFormat::is_number)));
                        }
                        ("Worksheet", _) => {
                            let name =
                                attribute(&tag, "Name")?.unwrap_or_else(|| format!("Sheet{}", book.sheets.len() + 1));
                            book.sheets.push(Sheet {
                                name,
                                is_visible: true,
                                merged: Vec::new(),
                                uncalculated_row: None,
                                offset,
                            });
                            cursor = Cursor::default();
                        }
                        ("Row", _) => cursor.row(&tag)?,
                        ("Cell", Some(sheet)) => {
                            let end = cursor.cell(&tag)?;
                            awaits_value = attribute(&tag, "Formula")?.is_some();
                            sheet.merged.extend((end != cursor.at).then_some(Dimensions { start: cursor.at, end }));
                        }
                        ("Data", _) => awaits_value = false,
                        _ => {}
                    }
                }
                (Token::End(_), Some(sheet)) if std::mem::take(&mut awaits_value) => {
                    sheet.uncalculated_row.get_or_insert(cursor.at.0);
                }
                (Token::Text(text), Some(sheet)) if is_in_visibility && text.contains("Hidden") => {
                    sheet.is_visible = false
                }
                _ => {}
            }
        }
    }

    fn tokens(&self, offset: u64) -> Result<XmlTokens> {
        let stream = self.text.stream(offset..self.text.len())?;
        Ok(XmlTokens::new(Text::new(stream, self.text.len() - offset, Some(Charset::UTF_8)), self.limits))
    }

    pub fn sheet(&self, name: &str) -> Result<&Sheet> {
        self.sheets.iter().find(|sheet| sheet.name == name).with_context(|| format!("it has no sheet \"{name}\""))
    }

    pub fn cells(
        &self,
        name: &str,
        stops: &mut impl FnMut((u32, u32), &DataRef, &CellFormat) -> Result<bool>,
    ) -> Result<ControlFlow<()>> {
        let (mut tokens, mut cursor, mut format) = (self.tokens(self.sheet(name)?.offset)?, Cursor::default(), None);
        loop {
            tokens.start_a_row();
            let tag = match tokens.next()? {
                Some(Token::Start(tag)) => tag,
                Some(Token::End(0)) | None => return Ok(ControlFlow::Continue(())),
                Some(_) => continue,
            };
            match tag.local_name().as_ref() {
                "Row" => cursor.row(&tag)?,
                "Cell" => {
                    cursor.cell(&tag)?;
                    format = attribute(&tag, "StyleID")?.and_then(|id| self.formats.get(&id));
                }
                // A comment has a Data element too.
                "Comment" => drop(tokens.inner_text()?),
                "Data" => {
                    let kind = attribute(&tag, "Type")?.unwrap_or_default();
                    if stops(cursor.at, &value(&kind, tokens.inner_text()?), format.unwrap_or(CellFormat::UNKNOWN))? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                _ => {}
            }
        }
    }
}

fn value(kind: &str, text: String) -> DataRef<'static> {
    let trimmed = text.trim();
    // More digits than a float holds stay text, which keeps them.
    let number = trimmed.parse().ok().filter(|_| trimmed.contains(['.', 'e', 'E']) || trimmed.len() <= 15);
    match (kind, number, trimmed.split_once('T')) {
        ("Number", Some(number), _) => DataRef::Float(number),
        ("Boolean", ..) if !trimmed.is_empty() => DataRef::Bool(matches!(trimmed, "1" | "true")),
        ("Error", ..) => trimmed.parse().map_or(DataRef::Error(CellErrorType::Value), DataRef::Error),
        ("DateTime", _, Some(("1899-12-31" | "1899-12-30", time))) => {
            DataRef::String(time.trim_end_matches(".000").to_owned())
        }
        ("DateTime", _, Some((day, "00:00:00" | "00:00:00.000"))) => DataRef::String(day.to_owned()),
        ("DateTime", ..) => DataRef::DateTimeIso(trimmed.to_owned()),
        _ => DataRef::String(text),
    }
}
