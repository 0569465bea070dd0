//! Where the parts of a zipped workbook are. calamine keeps that to itself.

use std::collections::HashMap;
use std::io::Read;

use quick_xml::escape::unescape;
use quick_xml::events::Event;
use zip::ZipArchive;

use crate::input::Seekable;

pub const STRINGS_PART: &str = "xl/sharedStrings.xml";
const LARGEST_LIST: u64 = 4 << 20;

/// Two attributes of each element of one name in a small part.
pub fn pairs(zip: &mut ZipArchive<Seekable>, part: &str, element: &str, names: [&str; 2]) -> Option<Vec<[String; 2]>> {
    let xml = std::io::read_to_string(zip.by_name(part).ok()?.take(LARGEST_LIST)).ok()?;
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

/// The part behind each id that `workbook`, such as `workbook.xml`, refers to.
pub fn by_id(zip: &mut ZipArchive<Seekable>, workbook: &str) -> Option<HashMap<String, String>> {
    let targets = pairs(zip, &format!("xl/_rels/{workbook}.rels"), "Relationship", ["Id", "Target"])?;
    let part_of = |target: String| target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned);
    Some(targets.into_iter().map(|[id, target]| (id, part_of(target))).collect())
}

/// Each sheet's part in an xlsx workbook, by the sheet's name.
pub fn of_sheets(zip: &mut ZipArchive<Seekable>) -> Option<HashMap<String, String>> {
    let targets = by_id(zip, "workbook.xml")?;
    let sheets = pairs(zip, "xl/workbook.xml", "sheet", ["name", "r:id"])?;
    Some(sheets.into_iter().filter_map(|[name, id]| Some((name, targets.get(&id)?.clone()))).collect())
}
