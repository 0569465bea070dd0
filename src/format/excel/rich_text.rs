//! The cells of an xlsx sheet that have raised text, which calamine joins to the rest.

use std::collections::HashMap;
use std::io::BufReader;

use aho_corasick::AhoCorasick;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::parts::STRINGS_PART;
use crate::format::markup::{attribute, text_of_entity};
use crate::format::raised;
use crate::input::Seekable;
use crate::shape::CellRange;

const RAISED: &str = "superscript";

/// The text that each such shared string stands for, by its index as a cell spells it.
pub type RaisedStrings = HashMap<String, String>;

/// Damage is left for calamine to report.
pub fn raised_strings(zip: &mut ZipArchive<Seekable>) -> RaisedStrings {
    let (mut shared, mut count) = (HashMap::new(), 0usize);
    if has_raised_text(zip, STRINGS_PART) {
        walk(zip, STRINGS_PART, &mut |found| {
            if let Found::String(settled) = found {
                shared.extend(settled.map(|text| (count.to_string(), text)));
                count += 1;
            }
        });
    }
    shared
}

/// The text that each such cell of a sheet's part stands for, by its row and column.
pub fn raised_cells(
    zip: &mut ZipArchive<Seekable>,
    part: &str,
    shared: &RaisedStrings,
) -> Option<HashMap<(u32, u32), String>> {
    if shared.is_empty() && !has_raised_text(zip, part) {
        return None;
    }
    let (mut cells, mut at, mut is_shared) = (HashMap::new(), None, false);
    walk(zip, part, &mut |found| match found {
        Found::Cell(tag) => {
            let range = attribute(tag, "r").ok().flatten().and_then(|name| CellRange::parse(Some(&name)).ok());
            at = range.map(|range| (*range.rows.start(), *range.columns.start()));
            is_shared = attribute(tag, "t").is_ok_and(|kind| kind.as_deref() == Some("s"));
        }
        Found::String(settled) => cells.extend(at.zip(settled)),
        Found::Value(index) => cells.extend(at.zip(shared.get(index.trim()).filter(|_| is_shared).cloned())),
    })?;
    Some(cells)
}

fn has_raised_text(zip: &mut ZipArchive<Seekable>, part: &str) -> bool {
    let (Ok(part), Ok(search)) = (zip.by_name(part), AhoCorasick::new([RAISED])) else { return false };
    search.stream_find_iter(part).next().is_some_and(|found| found.is_ok())
}

enum Found<'a> {
    Cell(&'a BytesStart<'a>),
    Value(&'a str),
    /// With its text, if its marks change that.
    String(Option<String>),
}

fn walk(zip: &mut ZipArchive<Seekable>, part: &str, take: &mut dyn FnMut(Found)) -> Option<()> {
    let (mut reader, mut buffer) = (Reader::from_reader(BufReader::new(zip.by_name(part).ok()?)), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let (mut text, mut marks, mut mark_start) = (String::new(), Vec::new(), None);
    let (mut is_in_text, mut is_in_reading_aid) = (false, false);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "c" => take(Found::Cell(&tag)),
                "t" | "v" => is_in_text = !is_in_reading_aid,
                "rPh" => is_in_reading_aid = true,
                "vertAlign" if attribute(&tag, "val").ok()?.as_deref() == Some(RAISED) => mark_start = Some(text.len()),
                _ => {}
            },
            Event::Text(piece) if is_in_text => text += &piece.xml10_content(),
            Event::GeneralRef(entity) if is_in_text => text += &text_of_entity(&entity).ok()?,
            Event::End(tag) => {
                is_in_text = false;
                match tag.local_name().as_ref() {
                    "rPh" => is_in_reading_aid = false,
                    "r" => marks.extend(mark_start.take().map(|start| start..text.len())),
                    "v" => take(Found::Value(&std::mem::take(&mut text))),
                    "si" | "is" => {
                        let settled = String::from_utf8(raised::settle(text.as_bytes(), &marks)).ok();
                        take(Found::String(settled.filter(|settled| !marks.is_empty() && settled != text.trim_end())));
                        (text, marks) = (String::new(), Vec::new());
                    }
                    _ => {}
                }
            }
            Event::Eof => return Some(()),
            _ => {}
        }
    }
}
