//! The text encodings that can be read: their names, and their decoders.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use encoding_rs::{DecoderResult, Encoding};
use oem_cp::code_table::DECODING_TABLE_CP_MAP;
use regex::bytes::Regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Charset {
    /// One of the web's standard, which has UTF-8, UTF-16, and the Windows, Mac and East Asian code pages.
    Web(&'static Encoding),
    /// By its number. Excel's "CSV (MS-DOS)" and Windows' consoles write these.
    Dos(u16),
    Utf32 {
        is_big_endian: bool,
    },
}

impl Charset {
    pub const UTF_8: Self = Self::Web(encoding_rs::UTF_8);

    /// Takes the names of the web's standard and of Python.
    pub fn named(name: &str) -> Result<Self> {
        let dashed = name.trim().to_ascii_lowercase().replace('_', "-");
        let label = match dashed.as_str() {
            "utf-32" | "utf32" | "utf-32le" | "utf-32-le" => return Ok(Self::Utf32 { is_big_endian: false }),
            "utf-32be" | "utf-32-be" => return Ok(Self::Utf32 { is_big_endian: true }),
            "utf-8-sig" | "utf8-sig" | "ascii" | "us-ascii" | "cp65001" => "utf-8",
            "utf16" | "utf-16-le" => "utf-16le",
            "utf-16-be" => "utf-16be",
            "cp932" | "shift-jis" | "shiftjis" => "shift_jis",
            "cp936" => "gbk",
            "cp949" => "euc-kr",
            "cp950" => "big5",
            "cp874" => "windows-874",
            "mac-roman" | "macroman" => "macintosh",
            "mac-cyrillic" => "x-mac-cyrillic",
            other => other,
        };
        let web = [label.to_owned(), label.replacen('-', "", 1), label.replace('-', "")]
            .iter()
            .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        let page =
            ["cp", "ibm"].iter().find_map(|start| label.strip_prefix(start)?.trim_start_matches('-').parse().ok());
        web.map(Self::Web)
            .or(page.filter(|page| DECODING_TABLE_CP_MAP.contains_key(page)).map(Self::Dos))
            .with_context(|| format!("unknown encoding \"{name}\"; try utf-8, utf-16, cp1252, cp850 or shift_jis"))
    }

    /// The code page that XML or HTML names at its start.
    pub fn declared_in(bytes: &[u8]) -> Option<Self> {
        let start = Some(bytes[..bytes.len().min(4096)].trim_ascii_start()).filter(|start| start.starts_with(b"<"))?;
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i-u)(?:<\?xml[^>]*encoding|<meta[^>]*charset)\s*=\s*["']?([\w-]+)"#)
                .expect("a valid pattern")
        });
        let name = String::from_utf8_lossy(NAME.captures(start)?.get(1)?.as_bytes()).to_lowercase();
        Self::named(&name)
            .ok()
            .filter(|charset| *charset != Self::UTF_8 && !name.starts_with("utf") && name != "unicode")
    }

    /// The encoding that a byte order mark announces, and the mark's length.
    pub fn of_mark(bytes: &[u8]) -> Option<(Self, usize)> {
        match bytes {
            [0xFF, 0xFE, 0, 0, ..] => Some((Self::Utf32 { is_big_endian: false }, 4)),
            [0, 0, 0xFE, 0xFF, ..] => Some((Self::Utf32 { is_big_endian: true }, 4)),
            _ => Encoding::for_bom(bytes).map(|(encoding, length)| (Self::Web(encoding), length)),
        }
    }

    pub fn decoder(self) -> Decoder {
        match self {
            Self::Web(encoding) => Decoder::Web(Box::new(encoding.new_decoder_without_bom_handling())),
            Self::Dos(page) => Decoder::Dos(page),
            Self::Utf32 { is_big_endian } => Decoder::Utf32 { is_big_endian, carry: Vec::new() },
        }
    }
}

impl std::fmt::Display for Charset {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Web(encoding) => f.write_str(encoding.name()),
            Self::Dos(page) => write!(f, "cp{page}"),
            Self::Utf32 { is_big_endian } => write!(f, "UTF-32{}E", if *is_big_endian { 'B' } else { 'L' }),
        }
    }
}

pub enum Decoder {
    Web(Box<encoding_rs::Decoder>),
    Dos(u16),
    /// `carry` is the start of a character whose end has not been read.
    Utf32 {
        is_big_endian: bool,
        carry: Vec<u8>,
    },
}

impl Decoder {
    /// Appends `raw` as UTF-8, up to any byte that is not valid. Returns whether all of them were.
    pub fn decode(&mut self, raw: &[u8], is_last: bool, out: &mut Vec<u8>) -> bool {
        let mut push = |character: Option<char>| {
            character.inspect(|c| out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes())).is_some()
        };
        match self {
            Self::Dos(page) => {
                let table = DECODING_TABLE_CP_MAP.get(page);
                raw.iter().all(|&byte| push(table.and_then(|table| table.decode_char_checked(byte))))
            }
            Self::Utf32 { is_big_endian, carry } => {
                carry.extend_from_slice(raw);
                let value = if *is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
                let (units, rest) = carry.as_chunks();
                let is_valid = units.iter().all(|&unit| push(char::from_u32(value(unit))));
                *carry = rest.to_vec();
                is_valid && (carry.is_empty() || !is_last)
            }
            Self::Web(decoder) => {
                let start = out.len();
                out.resize(start + decoder.max_utf8_buffer_length_without_replacement(raw.len()).unwrap_or(0), 0);
                let (outcome, _, written) = decoder.decode_to_utf8_without_replacement(raw, &mut out[start..], is_last);
                out.truncate(start + written);
                outcome == DecoderResult::InputEmpty
            }
        }
    }
}
