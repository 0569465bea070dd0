//! JSON and JSON Lines. [`lines`] and [`stream`] cut records out of the text, and [`records`] reads
//! them with the validating [`syntax`] scanner.
//!
//! The scanner is this project's own because no JSON crate keeps a number's digits, admits a bare
//! `NaN` as the fault of one field, and allocates nothing.

mod lenient;
mod lines;
mod path;
mod records;
mod stream;
mod syntax;

use anyhow::Result;

pub use self::path::JsonPath;
pub use self::syntax::{is_valid, mend, numbers_in};
use super::{Cutter, FormatName, TextFile, TextFormat};
use crate::input::Text;

pub(super) struct Json;

impl TextFormat for Json {
    fn names(&self) -> &'static [FormatName] {
        &[FormatName::Json, FormatName::Jsonl]
    }

    fn claims(&self, head: &[u8], &TextFile { extension, .. }: &TextFile) -> bool {
        let head = &head[lenient::skip_blanks(head, 0, true).unwrap_or(0)..];
        let starts_with_bracket = matches!(head, [b'{' | b'[', ..]);
        is_named_as_lines(extension) || starts_with_bracket && (extension == "json" || starts_like_json(head))
    }

    fn open(&self, text: Text, &TextFile { extension, options, request, .. }: &TextFile) -> Result<Box<dyn Cutter>> {
        let is_misnamed_list = options.format == FormatName::Detect && starts_a_list_of_objects(text.pending());
        let by_line = options.format == FormatName::Jsonl || is_named_as_lines(extension) && !is_misnamed_list;
        if by_line && options.json_path.is_none() {
            Ok(Box::new(lines::LineCutter::new(text, options, request)))
        } else {
            Ok(Box::new(stream::StreamCutter::new(text, options, request)))
        }
    }
}

fn is_named_as_lines(extension: &str) -> bool {
    matches!(extension, "jsonl" | "ndjson")
}

fn starts_a_list_of_objects(text: &[u8]) -> bool {
    text.trim_ascii_start().strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"))
}

/// `[id],[name]` and `{"a":1},x` start CSV files.
fn starts_like_json(text: &[u8]) -> bool {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<serde::de::IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => matches!(text[values.byte_offset()..].trim_ascii_start(), [] | [b'{' | b'[', ..]),
        Some(Err(error)) if error.is_eof() => true,
        _ => {
            let mut text = text[..text.len().min(4096)].to_vec();
            lenient::blank_out(&mut text);
            let start: Vec<u8> = text.into_iter().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
            start.starts_with(b"{\"") || start == b"[{\""
        }
    }
}
