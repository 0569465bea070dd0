//! Finds the attachments of a message in the outline that the server gives of it.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use imap_proto::{AttributeValue, BodyContentCommon, BodyParams, BodyStructure, ContentEncoding};
use mail_parser::{MessageParser, MimeHeaders};
use regex::Regex;
use xxhash_rust::xxh3::Xxh3;

use super::whole;
use crate::store::{Attachment, Delivery, FileMeta, Native, PlaceInMail, TransferEncoding};
use crate::value::Nanos;

/// Mail programs attach these by themselves.
const NO_DATA: [&str; 6] =
    ["pkcs7-signature", "x-pkcs7-signature", "pgp-signature", "pgp-encrypted", "calendar", "ics"];

static BETWEEN_WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\?=\s+=\?").expect("a valid pattern"));

pub struct Message {
    pub uid: u32,
    /// Equal for a message and its copy, wherever that is stored.
    pub identity: u64,
    received: Nanos,
    parts: Vec<Part>,
}

struct Part {
    name: String,
    place: PlaceInMail,
    size: u64,
}

fn decoded_size(encoded: u64, encoding: &TransferEncoding) -> u64 {
    // A line of 78 bytes holds 57.
    if *encoding == TransferEncoding::Base64 { encoded * 57 / 78 } else { encoded }
}

pub fn is_litter(kind: &str, subtype: &str) -> bool {
    kind.eq_ignore_ascii_case("image") || NO_DATA.iter().any(|own| own.eq_ignore_ascii_case(subtype))
}

/// As the last part of a path. `None` for a part that is no attachment.
pub fn spelled(name: Option<&str>, is_attached: bool) -> Option<String> {
    let name = name.map(str::trim).filter(|name| !name.is_empty());
    name.or(is_attached.then_some("attachment")).map(|name| name.trim_start_matches("../").replace('/', "%2F"))
}

fn identity(date: Option<&[u8]>, id: Option<&[u8]>, received: Nanos) -> u64 {
    let mut hash = Xxh3::new();
    // Some programs give all their messages one id, and a server may spell a date anew.
    let date = date.and_then(|date| mail_parser::DateTime::parse_rfc822(str::from_utf8(date).ok()?));
    hash.update(&date.map_or(received.seconds(), |date| date.to_timestamp()).to_le_bytes());
    hash.update(id.unwrap_or_default().trim_ascii());
    hash.digest()
}

/// The server gives parameters as they were sent, split and encoded. As headers again, the MIME library can read them.
fn file_name(common: &BodyContentCommon) -> Option<String> {
    let header = |start: &str, parameters: &BodyParams| {
        let mut line = start.to_owned();
        for (name, value) in parameters.iter().flatten() {
            let value = value.replace("\\\"", "\"").replace('"', "\\\"").replace(['\r', '\n'], "");
            // A long name is split into several encoded words, and the space between those is no part of it.
            let value = BETWEEN_WORDS.replace_all(&value, "?==?");
            line += &format!("; {name}=\"{value}\"");
        }
        line + "\r\n"
    };
    let mut headers = header("Content-Type: application/octet-stream", &common.ty.params);
    if let Some(disposition) = &common.disposition {
        headers += &header("Content-Disposition: attachment", &disposition.params);
    }
    headers += "\r\n";
    let parsed = MessageParser::new().parse_headers(headers.as_bytes());
    let is_attached = common.disposition.as_ref().is_some_and(|own| own.ty.eq_ignore_ascii_case("attachment"));
    spelled(parsed.as_ref().and_then(|parsed| parsed.attachment_name()), is_attached)
}

fn encoding_of(encoding: &ContentEncoding) -> TransferEncoding {
    match encoding {
        ContentEncoding::SevenBit | ContentEncoding::EightBit | ContentEncoding::Binary => TransferEncoding::None,
        ContentEncoding::Base64 => TransferEncoding::Base64,
        ContentEncoding::QuotedPrintable => TransferEncoding::QuotedPrintable,
        ContentEncoding::Other(name) => TransferEncoding::named(name),
    }
}

/// `section` is empty for the whole message. A forwarded message's attachments count too. It gives `None` if the
/// server has not looked into one.
fn gather(body: &BodyStructure, section: &str, is_message: bool, parts: &mut Vec<Part>) -> Option<()> {
    let child = |number: usize| format!("{section}{}{number}", if section.is_empty() { "" } else { "." });
    match body {
        BodyStructure::Multipart { bodies, .. } => {
            for (index, body) in bodies.iter().enumerate() {
                gather(body, &child(index + 1), false, parts)?;
            }
        }
        // The only part of a message is its part 1.
        _ if is_message => gather(body, &child(1), false, parts)?,
        BodyStructure::Message { other, .. } if encoding_of(&other.transfer_encoding) != TransferEncoding::None => {
            None?
        }
        BodyStructure::Message { body, .. } => gather(body, section, true, parts)?,
        BodyStructure::Basic { common, .. } if whole::is_message(&common.ty.ty, &common.ty.subtype) => None?,
        BodyStructure::Basic { common, other, .. } | BodyStructure::Text { common, other, .. } => {
            if let Some(name) = file_name(common).filter(|_| !is_litter(&common.ty.ty, &common.ty.subtype)) {
                let encoding = encoding_of(&other.transfer_encoding);
                let size = decoded_size(other.octets.into(), &encoding);
                parts.push(Part { name, place: PlaceInMail::Section(section.to_owned(), encoding), size });
            }
        }
    }
    Some(())
}

fn parts_of_text(text: &[u8]) -> Vec<Part> {
    let part = |(index, found): (usize, whole::Attached)| Part {
        size: decoded_size(found.encoded.len() as u64, &found.encoding),
        name: found.name,
        place: PlaceInMail::Index(index),
    };
    whole::attachments(text).into_iter().enumerate().map(part).collect()
}

/// The second `a.csv` of a message is `2/a.csv`, so that it keeps the name by which it is selected.
fn claim(name: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{number}/{name}"));
    std::iter::once(name.to_owned()).chain(numbered).find(|path| taken.insert(path.clone())).unwrap_or_default()
}

impl Message {
    pub const OUTLINE: &str = "(UID FLAGS INTERNALDATE ENVELOPE BODYSTRUCTURE)";
    pub const TEXT: &str = "(UID FLAGS INTERNALDATE BODY.PEEK[])";

    /// `None` for a mere notice that a flag has changed, and where the outline is not enough. A message that is marked as deleted has no parts.
    pub fn read(attributes: &[AttributeValue]) -> Result<Option<Self>> {
        let (mut uid, mut received, mut envelope, mut body, mut is_deleted) = (None, None, None, None, false);
        let mut text = None;
        for attribute in attributes {
            match attribute {
                AttributeValue::Uid(number) => uid = Some(*number),
                AttributeValue::InternalDate(text) => received = Some(text.trim()),
                AttributeValue::Envelope(own) => envelope = Some(own),
                AttributeValue::BodyStructure(own) => body = Some(own),
                AttributeValue::BodySection { data, .. } => text = data.as_deref(),
                AttributeValue::Flags(flags) => {
                    is_deleted = flags.iter().any(|flag| flag.eq_ignore_ascii_case("\\Deleted"))
                }
                _ => {}
            }
        }
        let (Some(uid), Some(received)) = (uid, received) else { return Ok(None) };
        let received = chrono::DateTime::parse_from_str(received, "%d-%b-%Y %H:%M:%S %z")
            .with_context(|| format!("message {uid} has the time {received}"))?;
        let (received, mut parts) = (Nanos::new(received.timestamp(), 0), Vec::new());
        let identity = match (text, envelope.zip(body)) {
            (Some(text), _) => {
                parts = parts_of_text(text);
                let [date, id] = whole::date_and_id(text);
                identity(date.as_deref(), id.as_deref(), received)
            }
            (None, Some((envelope, body))) if gather(body, "", true, &mut parts).is_some() => identity(
                envelope.date.as_deref(),
                envelope.message_id.as_deref().or(envelope.subject.as_deref()),
                received,
            ),
            _ => return Ok(None),
        };
        Ok(Some(Self { uid, identity, received, parts: if is_deleted { Vec::new() } else { parts } }))
    }

    pub fn into_files(self) -> Vec<FileMeta> {
        let (mut files, mut taken) = (Vec::new(), HashSet::new());
        for Part { name, place, size } in self.parts {
            let attachment = Attachment { uid: self.uid, message: self.identity, place };
            files.push(FileMeta {
                path: format!("{}/{}", self.uid, claim(&name, &mut taken)).into(),
                size,
                delivery: Delivery::Whole,
                modified: self.received,
                // A message never changes, though its time may when it is moved to another server.
                etag: Some("".into()),
                native: Some(Arc::new(Native::Attachment(attachment))),
                ..FileMeta::default()
            });
        }
        files
    }
}
