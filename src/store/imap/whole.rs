//! Finds the attachments in a message's own text. It serves where the server's outline of it cannot be read, or does not
//! look into a forwarded message that is encoded.

use mail_parser::{HeaderName, MessageParser, MimeHeaders, PartType};

use super::encoding::decode;
use super::message::{is_litter, spelled};
use crate::store::TransferEncoding;

/// Of messages within messages.
const DEEPEST: usize = 8;

pub struct Attached {
    pub name: String,
    pub encoding: TransferEncoding,
    pub encoded: Vec<u8>,
}

pub fn attachments(text: &[u8]) -> Vec<Attached> {
    let mut found = Vec::new();
    gather(text, 0, &mut found);
    found
}

/// The library's own decoding would change the bytes of a text, so each part is taken as it was sent.
fn gather(text: &[u8], depth: usize, found: &mut Vec<Attached>) {
    let Some(message) = MessageParser::new().parse(text).filter(|_| depth <= DEEPEST) else { return };
    for part in message.parts.iter().filter(|part| !matches!(part.body, PartType::Multipart(_))) {
        let encoded = text.get(part.offset_body as usize..part.offset_end as usize).unwrap_or_default().to_vec();
        let encoding = TransferEncoding::named(part.content_transfer_encoding().unwrap_or("7bit"));
        let (kind, subtype) =
            part.content_type().map_or(("text", ""), |own| (own.ctype(), own.subtype().unwrap_or_default()));
        let is_attached = part.content_disposition().is_some_and(|own| own.is_attachment());
        if is_message(kind, subtype) {
            gather(&decode(encoded, &encoding).unwrap_or_default(), depth + 1, found);
        } else if let Some(name) = spelled(part.attachment_name(), is_attached).filter(|_| !is_litter(kind, subtype)) {
            found.push(Attached { name, encoding, encoded });
        }
    }
}

pub fn is_message(kind: &str, subtype: &str) -> bool {
    kind.eq_ignore_ascii_case("message") && ["rfc822", "global"].iter().any(|own| own.eq_ignore_ascii_case(subtype))
}

/// Its date, and its id or else its subject, as they were sent.
pub fn date_and_id(text: &[u8]) -> [Option<Vec<u8>>; 2] {
    let message = MessageParser::new().parse_headers(text);
    let raw = |name| Some(message.as_ref()?.header_raw(name)?.trim().as_bytes().to_vec());
    [raw(HeaderName::Date), raw(HeaderName::MessageId).or_else(|| raw(HeaderName::Subject))]
}
