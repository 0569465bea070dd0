//! What XML and HTML share: telling them apart, and XML's tokens within the limits.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use regex::bytes::Regex;

use crate::base::error::excerpt;
use crate::base::file_error::FileError;
use crate::base::words::is_among;
use crate::input::{Limits, Text, TextReader};

#[derive(PartialEq)]
pub enum Markup {
    Html,
    Xml,
}

pub fn kind_of(head: &[u8]) -> Option<Markup> {
    if !head.starts_with(b"<") {
        return None;
    }
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?s)^(?:<\?.*?>\s*|<!--.*?-->\s*)*<(!\w+\s+)?([\p{L}_][\w:.-]*)[\s/>]",
            // A CSV file whose first cell holds a tag.
            r"^<[^?!][^\r\n]*>[,;|\t][^\r\n]*[^>\s]\s*?([\r\n]|$)",
            r"(?i)<t[rdh][\s>]",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [first_tag, is_csv, has_table] = &*PATTERNS;
    let found = first_tag.captures(head)?;
    let (name, is_declared) = (found[2].to_ascii_lowercase(), head.starts_with(b"<?xml") || found.get(1).is_some());
    let has_end_tag = [&b"</"[..], b"/>"].iter().any(|end| memchr::memmem::find(head, end).is_some());
    match () {
        _ if name == b"html" => Some(Markup::Html),
        _ if is_among(
            &name,
            "div table head body meta style script title form span center font link p b a br img h1 h2 h3 h4 section main",
        ) && has_table.is_match(head) =>
        {
            Some(Markup::Html)
        }
        _ if !is_declared && is_csv.is_match(head) => None,
        _ if !is_declared && is_among(&name, "div head body meta style script span center p h1 h2") => {
            Some(Markup::Html)
        }
        _ => (is_declared || has_end_tag).then_some(Markup::Xml),
    }
}

pub enum Token<'a> {
    Start(BytesStart<'a>),
    /// With how many elements are still open.
    End(usize),
    /// A piece of an element's text.
    Text(Cow<'a, str>),
    /// A comment, or the like.
    Other,
}

/// No DTD is read, so no entity is known but XML's own five.
pub struct XmlTokens {
    reader: Reader<TextReader>,
    buffer: Vec<u8>,
    depth: usize,
    limits: Limits,
}

/// By its name without a prefix.
pub fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>> {
    for found in tag.attributes().with_checks(false) {
        let found = found?;
        if found.key.local_name().as_ref() == name {
            return Ok(Some(found.normalized_value(XmlVersion::Explicit1_0)?.into_owned()));
        }
    }
    Ok(None)
}

/// It fails with a message.
pub fn text_of_entity(entity: &BytesRef) -> Result<Cow<'static, str>, String> {
    let character = entity.resolve_char_ref().ok().flatten().map(|character| character.to_string().into());
    let text = character.or_else(|| resolve_predefined_entity(entity).map(Cow::Borrowed));
    text.ok_or_else(|| format!("the XML entity {} is not read, since no DTD is followed", excerpt(entity.as_bytes())))
}

impl XmlTokens {
    pub fn new(text: Text, limits: Limits) -> Self {
        let mut reader = Reader::from_reader(TextReader::new(text));
        (reader.config_mut().expand_empty_elements, reader.config_mut().allow_dangling_amp) = (true, true);
        Self { reader, buffer: Vec::new(), depth: 0, limits }
    }

    pub fn offset(&self) -> u64 {
        self.reader.get_ref().offset()
    }

    /// What is read until the next call counts towards `max_row_bytes`.
    pub fn start_a_row(&mut self) {
        self.reader.get_mut().allow_a_row(self.limits);
    }

    /// `None` at the end of a whole document.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Token<'_>>> {
        self.buffer.clear();
        let event = self.reader.read_event_into(&mut self.buffer);
        let invalid = |message: String| FileError::data(self.reader.get_ref().position(), message);
        Ok(Some(match event {
            Ok(Event::Start(_)) if self.depth >= self.limits.json_depth => {
                bail!(self.limits.json_too_deep().at(self.reader.get_ref().position()))
            }
            Ok(Event::Start(tag)) => {
                self.depth += 1;
                Token::Start(tag)
            }
            Ok(Event::End(_)) => {
                self.depth = self.depth.saturating_sub(1);
                Token::End(self.depth)
            }
            Ok(Event::Text(text)) => Token::Text(text.xml10_content()),
            Ok(Event::CData(text)) => Token::Text(text.xml10_content()),
            Ok(Event::GeneralRef(entity)) => Token::Text(text_of_entity(&entity).map_err(invalid)?),
            Ok(Event::Eof) if self.depth == 0 => return Ok(None),
            Ok(Event::Eof) => bail!(invalid("the XML is cut off: it ends inside an element".to_owned())),
            Ok(_) => Token::Other,
            Err(quick_xml::Error::Io(error)) => {
                let own = error.get_ref().and_then(|inner| inner.downcast_ref::<FileError>());
                return Err(own.map_or_else(|| anyhow!("{error}"), |own| own.clone().into()));
            }
            Err(error) => bail!(invalid(format!("the XML is cut off or damaged ({error})"))),
        }))
    }

    /// All the text up to the end of the element that has just started.
    pub fn inner_text(&mut self) -> Result<String> {
        let (outside, mut text) = (self.depth - 1, String::new());
        loop {
            match self.next()? {
                Some(Token::Text(piece)) => text += &piece,
                Some(Token::End(depth)) if depth == outside => return Ok(text),
                None => return Ok(text),
                Some(_) => {}
            }
        }
    }
}
