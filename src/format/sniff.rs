//! Tells a file's format by its bytes. The extension only breaks ties.

use anyhow::{Result, bail, ensure};

use crate::config::choices::Format;

pub fn binary_format(magic: &[u8]) -> Option<Format> {
    match magic {
        [b'P', b'A', b'R', b'1' | b'E', rest @ ..]
            if !rest.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) =>
        {
            Some(Format::Parquet)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => Some(Format::Excel),
        _ => None,
    }
}

/// Refuses bytes that are plainly not what the config says, or no table at all.
pub fn check(given: Format, magic: &[u8]) -> Result<()> {
    const OTHERS: [(&[u8], &str); 8] = [
        (b"%PDF-", "a PDF document"),
        (b"\x89PNG", "an image"),
        (b"\xFF\xD8\xFF", "an image"),
        (b"GIF89a", "an image"),
        (b"7z\xBC\xAF", "a 7z archive"),
        (b"Rar!\x1A", "a RAR archive"),
        (b"SQLite format", "an SQLite database"),
        (b"Obj\x01", "an Avro file"),
    ];
    if let Some((_, kind)) = OTHERS.iter().find(|(start, _)| magic.starts_with(start)) {
        bail!("it is {kind}; leave it out with extensions or exclude");
    }
    match (given, binary_format(magic)) {
        (Format::Detect, _) => {}
        (_, Some(found)) => ensure!(found == given, "its bytes are {found}, but format is {given}; use format: detect"),
        (_, None) => ensure!(
            !matches!(given, Format::Parquet | Format::Excel),
            "it is damaged or is not {given}; format: detect reads text under any name"
        ),
    }
    Ok(())
}

pub fn text_format(given: Format, extension: &str, head: &[u8]) -> Result<Format> {
    let by_line = matches!(extension, "jsonl" | "ndjson");
    match given {
        Format::Json if by_line => return Ok(Format::Jsonl),
        Format::Detect => {}
        _ => return Ok(given),
    }
    let start = head.trim_ascii_start();
    let sample = &start[..start.len().min(512)];
    let controls = sample.iter().filter(|byte| matches!(byte, 0 | 2..=8 | 14..=26)).count();
    ensure!(
        controls < 8 || controls * 16 < sample.len(),
        "it is damaged, or is binary data in no known format; if it is text, set format and encoding"
    );
    let is_markup = [&b"<?xml"[..], b"<!doctype", b"<html", b"<table", b"<head", b"<meta", b"<style"]
        .iter()
        .any(|tag| start.get(..tag.len()).is_some_and(|text| text.eq_ignore_ascii_case(tag)));
    ensure!(!is_markup, "it is HTML or XML, which is not supported; save it as xlsx or CSV");
    Ok(match start {
        [b'[', rest @ ..] if by_line && rest.trim_ascii_start().starts_with(b"{") => Format::Json,
        _ if by_line => Format::Jsonl,
        [b'{' | b'[', ..] if extension == "json" => Format::Json,
        [b'{' | b'[', ..] if starts_like_json(start) => Format::Json,
        _ => Format::Csv,
    })
}

/// `[id],[name]` and `{"a":1},x` start CSV files.
fn starts_like_json(text: &[u8]) -> bool {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<serde::de::IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => matches!(text[values.byte_offset()..].trim_ascii_start(), [] | [b'{' | b'[', ..]),
        Some(Err(error)) if error.is_eof() => true,
        _ => {
            let start: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
            start.starts_with(b"{\"") || start == b"[{\""
        }
    }
}

/// Under these names, text that makes no table is a damaged file, not a file of one odd column.
pub fn promises_other_than_csv(extension: &str) -> bool {
    matches!(extension, "json" | "parquet" | "xlsx" | "xlsm" | "xlsb" | "xls" | "ods")
}
