//! Tells a file's format by its bytes. The extension only breaks ties.

use anyhow::{Context, Result, bail, ensure};

use super::{BINARY_FORMATS, BinaryFormat, FormatName, ReadOptions, TEXT_FORMATS, TextFile, TextFormat};
use crate::base::panics::contain_library;
use crate::input::{Blob, Input, archive};

fn by_magic(magic: &[u8]) -> Option<&'static dyn BinaryFormat> {
    BINARY_FORMATS.into_iter().find(|format| format.matches(magic))
}

/// The file's format, unless it is text. It starts the input's stream, unless the format reads in place.
pub(super) fn binary_format(input: &mut Input, given: FormatName) -> Result<Option<&'static dyn BinaryFormat>> {
    if input.blob.file.logged.is_some() && !input.blob.lacks_signature() {
        return Ok(Some(&super::delta::DeltaFile));
    }
    if input.started().is_none()
        && !input.blob.lacks_signature()
        && is_worth_a_peek(&input.blob, given)
        && let Some(magic) = input.blob.peek()?
        && let Some(format) = by_magic(&magic).filter(|format| format.reads_in_place())
    {
        return Ok(Some(format));
    }
    let magic = &input.start()?.magic;
    let format = by_magic(magic);
    if let Some(ending) = archive::ending_by_bytes(magic).filter(|_| format.is_none()) {
        bail!(
            "it is an archive, and only a name that ends in {ending} has it opened; rename it, or leave it out with exclude"
        );
    }
    refuse_other_documents(magic)?;
    Ok(format)
}

/// A peek costs a request, so a server's file gets one only if it is likely to be read in place.
fn is_worth_a_peek(blob: &Blob, given: FormatName) -> bool {
    if given != FormatName::Detect {
        return BINARY_FORMATS.iter().any(|format| format.name() == given && format.reads_in_place());
    }
    let is_named_as_text =
        matches!(blob.file.extension().as_str(), "csv" | "tsv" | "txt" | "json" | "jsonl" | "ndjson" | "xml");
    !is_named_as_text || blob.is_small() || !blob.store.capabilities().remote
}

fn refuse_other_documents(magic: &[u8]) -> Result<()> {
    const OTHERS: [(&[u8], &str); 7] = [
        (b"%PDF-", "a PDF document"),
        (b"\x89PNG", "an image"),
        (b"\xFF\xD8\xFF", "an image"),
        (b"GIF89a", "an image"),
        (b"Rar!\x1A", "a RAR archive"),
        (b"SQLite format", "an SQLite database"),
        (b"FEA1\0", "a file of Feather's first version"),
    ];
    if let Some((_, kind)) = OTHERS.iter().find(|(start, _)| magic.starts_with(start)) {
        bail!("it is {kind}; leave it out with extensions or exclude");
    }
    Ok(())
}

/// Refuses a binary file that is not what the config says.
pub(super) fn check_is_given(found: &dyn BinaryFormat, given: FormatName) -> Result<()> {
    let found = found.name();
    ensure!(
        given == FormatName::Detect || given == found,
        "its bytes are {found}, but format is {given}; use format: detect"
    );
    Ok(())
}

/// The text format that the config names, or `None` if it is to be detected.
pub(super) fn given_text_format(given: FormatName) -> Result<Option<&'static dyn TextFormat>> {
    let format = TEXT_FORMATS.into_iter().find(|format| format.names().contains(&given));
    ensure!(
        format.is_some() || given == FormatName::Detect,
        "it is damaged or is not {given}; format: detect reads text under any name"
    );
    Ok(format)
}

pub(super) fn text_format(head: &[u8], file: &TextFile) -> Result<&'static dyn TextFormat> {
    let start = head.trim_ascii_start();
    let sample = &start[..start.len().min(512)];
    // A narrow sum with no branch becomes vector code.
    let is_control = |&byte: &u8| (byte == 0) | (byte.wrapping_sub(2) <= 8 - 2) | (byte.wrapping_sub(14) <= 26 - 14);
    let controls = usize::from(sample.iter().map(|byte| u16::from(is_control(byte))).sum::<u16>());
    ensure!(
        controls < 8 || controls * 16 < sample.len(),
        "it is damaged, or is binary data in no known format; if it is text, set format and encoding"
    );
    TEXT_FORMATS.into_iter().find(|format| format.claims(start, file)).context("it is in no known format")
}

/// The sheets that a layout makes tables of, or `None` if the file is no workbook.
pub fn sheet_names(blob: Blob, options: &ReadOptions) -> Result<Option<Vec<String>>> {
    contain_library(|| {
        let mut input = Input::new(blob, options.limits);
        match by_magic(&input.start()?.magic) {
            Some(format) => format.sheet_names(input, options),
            None => Ok(None),
        }
    })
}
