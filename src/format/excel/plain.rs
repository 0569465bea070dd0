//! A fast lane for large xlsx sheets, whose XML is nearly always as plain as `<c r="A1"><v>1</v></c>`.
//!
//! calamine stays the authority. This lane takes only the forms whose meaning is beyond doubt, and
//! at the first other one it hands the sheet back.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::ops::ControlFlow;

use anyhow::Result;
use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType, Style};
use crossbeam_channel::Sender;
use memchr::{memchr, memmem};
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use zip::ZipArchive;

use super::number_format::CellFormat;
use crate::base::panics::contain_library;
use crate::input::Seekable;

/// A smaller workbook is not worth a second copy of its strings.
const LARGE_PART: u64 = 256 << 10;
const BLOCK_BYTES: usize = 128 << 10;
const BLOCKS_AHEAD: usize = 8;
/// No plain row or string is longer.
const LONGEST_ELEMENT: usize = 4 << 20;

const STRINGS_PART: &str = "xl/sharedStrings.xml";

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

#[derive(Default)]
struct Strings {
    text: String,
    /// Where each one ends. They are looked up at random, so the list is kept small.
    ends: Vec<u32>,
}

/// Marks the end of a string that is not plain.
const NOT_PLAIN: u32 = 1 << 31;

/// Feeds `take` blocks of XML that end with `closer`, and then the rest, until it returns `None`. The part is
/// inflated on another thread.
fn blocks(part: impl Read + Send, closer: &[u8], mut take: impl FnMut(&[u8]) -> Option<()>) -> Option<()> {
    std::thread::scope(|scope| {
        let (sender, blocks) = crossbeam_channel::bounded(BLOCKS_AHEAD);
        let inflate = move || contain_library(|| Ok(send_blocks(part, closer, &sender)));
        let inflating = std::thread::Builder::new().spawn_scoped(scope, inflate).ok()?;
        for block in blocks {
            take(&block)?;
        }
        inflating.join().ok()?.ok()?
    })
}

fn send_blocks(mut part: impl Read, closer: &[u8], sender: &Sender<Vec<u8>>) -> Option<()> {
    let mut block = Vec::new();
    loop {
        block.reserve(BLOCK_BYTES);
        if part.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block).ok()? == 0 {
            return sender.send(block).ok();
        }
        match memmem::rfind(&block, closer) {
            Some(at) => {
                let rest = block.split_off(at + closer.len());
                sender.send(std::mem::replace(&mut block, rest)).ok()?;
            }
            None if block.len() > LONGEST_ELEMENT => return None,
            None => {}
        }
    }
}

/// Two attributes of each element of one name in a small part.
fn pairs(zip: &mut ZipArchive<Seekable>, part: &str, element: &str, names: [&str; 2]) -> Option<Vec<[String; 2]>> {
    let xml = std::io::read_to_string(zip.by_name(part).ok()?.take(LONGEST_ELEMENT as u64)).ok()?;
    let (mut reader, mut found) = (quick_xml::Reader::from_str(&xml), Vec::new());
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) if tag.name().as_ref() == element => {
                let [a, b] =
                    names.map(|name| Some(unescape(&tag.try_get_attribute(name).ok()??.value).ok()?.into_owned()));
                found.push([a?, b?]);
            }
            Event::Eof => return Some(found),
            _ => {}
        }
    }
}

/// The text of `<t>…</t>`, unless it has runs, line-end rules or Excel's `_x000D_` escapes.
fn plain_text(xml: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    let kept = xml.strip_prefix(b"<t xml:space=\"preserve\">");
    let text = str::from_utf8(kept.or(xml.strip_prefix(b"<t>"))?.strip_suffix(b"</t>")?).ok()?;
    if kept.is_none() && text.trim().len() != text.len() {
        return None;
    }
    if !text.bytes().any(|byte| matches!(byte, b'<' | b'\r' | b'_' | b'&')) {
        return Some(text.into());
    }
    let is_plain = !text.contains(['<', '\r']) && !text.contains("_x");
    is_plain.then(|| unescape(text).ok()).flatten()
}

impl Strings {
    fn read(part: impl Read + Send) -> Option<Self> {
        let mut strings = Self::default();
        let (opener, closer) = (memmem::Finder::new("<si"), memmem::Finder::new("</si>"));
        blocks(part, closer.needle(), |mut xml| {
            while let Some(start) = opener.find(xml) {
                let item = xml[start..].strip_prefix(b"<si>")?;
                let length = closer.find(item)?;
                let text = plain_text(&item[..length]);
                strings.text += text.as_deref().unwrap_or_default();
                let end = u32::try_from(strings.text.len()).ok().filter(|&end| end < NOT_PLAIN)?;
                strings.ends.push(if text.is_some() { end } else { end | NOT_PLAIN });
                xml = &item[length..];
            }
            Some(())
        })?;
        Some(strings)
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Option<&str> {
        let end = *self.ends.get(index).filter(|&&end| end < NOT_PLAIN)?;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] & !NOT_PLAIN);
        Some(&self.text[start as usize..end as usize])
    }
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

fn number(digits: &[u8]) -> Option<u32> {
    let is_short = (1..=9).contains(&digits.len());
    is_short.then(|| {
        digits.iter().try_fold(0, |value, digit| digit.is_ascii_digit().then(|| value * 10 + u32::from(digit - b'0')))
    })?
}

/// `B3` as a row and a column from 0.
fn position(name: &[u8]) -> Option<Position> {
    let (letters, digits) = name.split_at(name.iter().take(4).position(|byte| !byte.is_ascii_uppercase())?);
    let column = letters.iter().fold(0, |sum, letter| sum * 26 + u32::from(letter - b'A') + 1);
    Some((number(digits)?.checked_sub(1)?, column.checked_sub(1)?))
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn eat<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let found = self.0.first_chunk() == Some(text);
        self.0 = &self.0[if found { N } else { 0 }..];
        found
    }

    /// Takes `end` too. The texts here are too short for a vector search to pay.
    #[inline(always)]
    fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let (text, rest) = self.0.split_at(self.0.iter().position(|&byte| byte == end)?);
        self.0 = &rest[1..];
        Some(text)
    }

    /// What follows `<c r="`.
    #[inline(always)]
    fn cell(
        &mut self,
        strings: &'a Strings,
        dates: &[Option<bool>],
        is_1904: bool,
    ) -> Option<(Position, DataRef<'a>, usize)> {
        let at = position(self.until(b'"')?)?;
        let style = if self.eat(b" s=\"") { number(self.until(b'"')?)? as usize } else { 0 };
        let kind = if self.eat(b" t=\"") { self.until(b'"')? } else { b"n" };
        if self.eat(b"/>") || self.eat(b" />") || self.eat(b"></c>") {
            return Some((at, DataRef::Empty, style));
        }
        if kind == b"inlineStr" && self.eat(b"><is>") {
            let (xml, rest) = self.0.split_at(memmem::find(self.0, b"</is></c>")?);
            self.0 = &rest[9..];
            return Some((at, DataRef::String(plain_text(xml)?.into_owned()), style));
        }
        if self.eat(b"><f") {
            self.0 = &self.0[memchr(b'<', self.0)? - 1..];
            self.0 = self.0[1..].strip_prefix(b"</f").unwrap_or(self.0);
        }
        let text = self.eat(b"><v>").then(|| self.until(b'<'))??;
        let value = match kind {
            b"s" => DataRef::SharedString(strings.get(number(text)? as usize)?),
            b"b" => DataRef::Bool(number(text).filter(|&value| value < 2 && text.len() == 1)? == 1),
            b"n" => {
                let value = number(text).map(f64::from).or_else(|| str::from_utf8(text).ok()?.parse().ok())?;
                match dates.get(style).copied().unwrap_or(Some(false))? {
                    true => DataRef::DateTime(ExcelDateTime::new(value, ExcelDateTimeType::DateTime, is_1904)),
                    false => DataRef::Float(value),
                }
            }
            _ => return None,
        };
        self.eat(b"/v></c>").then_some((at, value, style))
    }
}

impl PlainSheets {
    /// `None` for a small workbook, or one that is not laid out in the usual way.
    pub fn open(mut zip: ZipArchive<Seekable>) -> Option<Self> {
        (0..zip.len()).find(|&index| zip.by_index_data(index).is_ok_and(|part| part.size() >= LARGE_PART))?;
        let targets: HashMap<_, _> = pairs(&mut zip, "xl/_rels/workbook.xml.rels", "Relationship", ["Id", "Target"])?
            .into_iter()
            .map(<(_, _)>::from)
            .collect();
        let part_of = |id: &String| {
            targets.get(id).map(|target| target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned))
        };
        let parts = pairs(&mut zip, "xl/workbook.xml", "sheet", ["name", "r:id"])?
            .into_iter()
            .filter_map(|[name, id]| Some((name, part_of(&id)?)))
            .collect();
        let strings = zip.by_name(STRINGS_PART).map_or(Some(Strings::default()), Strings::read)?;
        Some(Self { zip, parts, strings, checked: HashSet::new() })
    }

    /// Whether the part's checksum is this lane's to compare.
    pub fn checks(&self, part: &str) -> bool {
        let is_sheet = self.parts.values().any(|sheet| sheet == part);
        is_sheet || part == STRINGS_PART && !self.strings.ends.is_empty()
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
                    let (at, value, style) = cursor.cell(&self.strings, &dates, is_1904)?;
                    (last, stopped) = (Some(at), stops(at, &value, style));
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
