//! HTML and MHTML. A page's tables go into one grid, one below the other.

mod hidden;
mod page;
mod table;

use std::io::{Cursor, Read};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mail_parser::{MessageParser, MimeHeaders};

use self::page::Page;
use super::gathering::{GatheringCutter, Sheet, SheetGatherer};
use super::markup::{self, Markup};
use super::{Cutter, FormatName, TextFile, TextFormat, describe_text};
use crate::input::{Text, TextReader};

pub(super) struct Html;

fn is_mhtml(head: &[u8]) -> bool {
    let starts = [&b"mime-version:"[..], b"from:", b"content-type:", b"subject:", b"date:", b"message-id:"];
    starts.iter().any(|start| head.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start)))
        && MessageParser::new().parse_headers(head).is_some_and(|message| {
            message.is_content_type("multipart", "related") || message.is_content_type("text", "html")
        })
}

/// Excel adds a page of links to its sheets.
fn pages_of_mhtml(text: Text, file: &TextFile) -> Result<Vec<Text>> {
    // The library holds such a file whole.
    let (limits, mut bytes) = (file.options.limits, Vec::new());
    TextReader::new(text).take(limits.most_in_memory(file.stored_bytes)).read_to_end(&mut bytes)?;
    limits.check_in_memory(file.stored_bytes, 2 * bytes.len() as u64)?;
    let message = MessageParser::new().parse(bytes.trim_ascii_start()).context("its MHTML is damaged")?;
    let pages = message.parts.iter().filter(|part| part.is_text_html());
    let pages = pages.filter(|part| !part.content_location().is_some_and(|place| place.ends_with("tabstrip.htm")));
    let text_of = |bytes: Vec<u8>| Text::new(Box::new(Cursor::new(bytes)), 0, None);
    Ok(pages.map(|part| text_of(part.contents().to_vec())).collect())
}

/// Whether a row comes after the last sign that a table or the page has ended.
fn ends_inside_a_table(end: &[u8]) -> bool {
    let end = String::from_utf8_lossy(end).to_ascii_lowercase();
    let last_of = |tags: &[&str]| tags.iter().filter_map(|tag| end.rfind(tag)).max();
    last_of(&["<td", "<tr"]) > last_of(&["</table", "</body", "</html", "</script"])
}

impl TextFormat for Html {
    fn names(&self) -> &'static [FormatName] {
        &[FormatName::Html]
    }

    fn claims(&self, head: &[u8], _: &TextFile) -> bool {
        markup::kind_of(head) == Some(Markup::Html) || is_mhtml(head)
    }

    fn open(&self, text: Text, file: &TextFile) -> Result<Box<dyn Cutter>> {
        let (findings, pages) = if is_mhtml(text.pending().trim_ascii_start()) {
            (describe_text("MHTML".to_owned(), &text), pages_of_mhtml(text, file)?)
        } else {
            ensure!(!file.last_text(&text)?.is_some_and(|end| ends_inside_a_table(&end)), page::CUT_OFF);
            (describe_text("HTML".to_owned(), &text), vec![text])
        };
        let (options, size, file_bytes) = (Arc::clone(file.options), file.request.size, file.stored_bytes);
        Ok(Box::new(GatheringCutter::start(findings, move |send| {
            let sheet = Sheet { name: None, index: 0, merged: Vec::new(), file_bytes };
            let mut page =
                Page::new(SheetGatherer::new(sheet, &options.shape, options.limits, size, send), &options, file_bytes);
            pages.into_iter().try_for_each(|text| page.read(text))?;
            page.finish()
        })?))
    }
}
