//! A stream as checked UTF-8, in a buffer from which cutters take their chunks.

use std::io::Read;

use anyhow::Result;
use bytes::Bytes;
use encoding_rs::Encoding;

use super::charset::Decoder;
use super::encoding::{guess, unmarked_utf16};
use super::{Charset, Stream};
use crate::base::file_error::{FileError, Position};
use crate::base::scan::count_line_ends;

/// How much text, from its first foreign byte, settles the encoding.
const EVIDENCE_BYTES: usize = 64 << 10;
/// Ctrl-Z, which old programs and Windows' `copy` put after the last line.
const DOS_END_OF_FILE: u8 = 0x1A;

enum Decoding {
    Unstarted,
    /// Only ASCII so far, which every candidate reads alike.
    Undecided,
    Utf8,
    Other(Charset, Decoder),
}

pub struct Text {
    source: Stream,
    /// About how many bytes the source still holds; it keeps small files in small buffers.
    expected: u64,
    exhausted: bool,
    given: Option<Charset>,
    /// What markup says of itself. Writers often get it wrong, so it counts only for bytes that are not UTF-8.
    declared: Option<Charset>,
    decoding: Decoding,
    /// Nothing in the file or the config names its encoding, and it is not UTF-8 or UTF-16.
    pub is_guessed: bool,
    /// The start of a character whose end has not been read.
    carry: Vec<u8>,
    pending: Bytes,
    /// The line on which `pending` starts.
    pub line: u64,
}

impl Text {
    pub fn new(source: Stream, expected: u64, given: Option<Charset>) -> Self {
        Self {
            source,
            expected,
            exhausted: false,
            given,
            declared: None,
            decoding: Decoding::Unstarted,
            is_guessed: false,
            carry: Vec::new(),
            pending: Bytes::new(),
            line: 1,
        }
    }

    pub fn pending(&self) -> &[u8] {
        &self.pending
    }

    /// Up to `len` bytes of `pending`, and whether they are all that is left.
    pub fn head(&self, len: usize) -> (&[u8], bool) {
        (&self.pending[..self.pending.len().min(len)], self.exhausted && self.pending.len() <= len)
    }

    /// Whether `pending` is all that is left.
    pub fn is_exhausted(&self) -> bool {
        self.exhausted
    }

    /// The encoding, where it was detected and is not UTF-8.
    pub fn detected_encoding(&self) -> Option<Charset> {
        match &self.decoding {
            Decoding::Other(charset, _) if self.given.is_none() => Some(*charset),
            _ => None,
        }
    }

    pub fn take(&mut self, count: usize) -> Bytes {
        let taken = self.pending.split_to(count);
        let split_line_end = taken.ends_with(b"\r") && self.pending.starts_with(b"\n");
        self.line += count_line_ends(&taken) - u64::from(split_line_end);
        taken
    }

    /// The line of a place in `pending`.
    pub fn position(&self, offset: usize) -> Position {
        Position::line(self.line + count_line_ends(&self.pending[..offset]))
    }

    /// Reads until `pending` holds `len` bytes or all that is left.
    pub fn fill(&mut self, len: usize) -> Result<()> {
        while self.pending.len() < len && !self.exhausted {
            let least = if matches!(self.decoding, Decoding::Unstarted) { 4096 } else { 1 };
            let more = (len - self.pending.len()).max(least);
            let mut buffer = Vec::with_capacity(self.pending.len() + self.carry.len() + self.first_read(more));
            buffer.extend_from_slice(&self.pending);
            buffer.append(&mut self.carry);
            self.read(&mut buffer, more)?;
            self.decode(&mut buffer, self.pending.len())?;
            buffer.pop_if(|last| self.exhausted && *last == DOS_END_OF_FILE);
            self.pending = buffer.into();
        }
        Ok(())
    }

    fn first_read(&self, most: usize) -> usize {
        most.min(self.expected.saturating_add(1).try_into().unwrap_or(usize::MAX))
    }

    fn read(&mut self, buffer: &mut Vec<u8>, most: usize) -> Result<()> {
        let (mut filled, end) = (buffer.len(), buffer.len() + most);
        buffer.resize(filled + self.first_read(most), 0);
        while filled < end && !self.exhausted {
            if filled == buffer.len() {
                buffer.resize(end, 0);
            }
            let count = self.source.read(&mut buffer[filled..])?;
            self.expected = self.expected.checked_sub(count as u64).unwrap_or(u64::MAX);
            self.exhausted = count == 0;
            filled += count;
        }
        buffer.truncate(filled);
        Ok(())
    }

    fn use_encoding(&mut self, charset: Charset) {
        self.decoding =
            if charset == Charset::UTF_8 { Decoding::Utf8 } else { Decoding::Other(charset, charset.decoder()) };
    }

    fn start(&mut self, buffer: &mut Vec<u8>) {
        let marked = Charset::of_mark(buffer).map(|(charset, length)| {
            buffer.drain(..length);
            charset
        });
        match marked.or(self.given).or_else(|| unmarked_utf16(buffer)) {
            Some(charset) => self.use_encoding(charset),
            None => (self.decoding, self.declared) = (Decoding::Undecided, Charset::declared_in(buffer)),
        }
    }

    /// Turns the raw bytes of `buffer`, which start at `from`, into UTF-8.
    fn decode(&mut self, buffer: &mut Vec<u8>, from: usize) -> Result<()> {
        if matches!(self.decoding, Decoding::Unstarted) {
            self.start(buffer);
        }
        if matches!(self.decoding, Decoding::Undecided) {
            let foreign = from + Encoding::ascii_valid_up_to(&buffer[from..]);
            if foreign == buffer.len() {
                return Ok(());
            }
            self.read(buffer, (foreign + EVIDENCE_BYTES).saturating_sub(buffer.len()))?;
            // The letters just before the foreign byte help to tell its language.
            let evidence = foreign.saturating_sub(32)..buffer.len().min(foreign + EVIDENCE_BYTES);
            let is_all = self.exhausted && evidence.end == buffer.len();
            let charset = guess(&buffer[evidence], is_all);
            let declared = self.declared.filter(|_| charset != Charset::UTF_8);
            self.is_guessed = charset != Charset::UTF_8 && declared.is_none();
            self.use_encoding(declared.unwrap_or(charset));
        }
        let (encoding, valid) = match &mut self.decoding {
            Decoding::Other(charset, decoder) => {
                let raw = buffer.split_off(from);
                if decoder.decode(&raw, self.exhausted, buffer) {
                    return Ok(());
                }
                (*charset, buffer.len())
            }
            _ => match simdutf8::compat::from_utf8(&buffer[from..]) {
                Ok(_) => return Ok(()),
                Err(error) if error.error_len().is_none() && !self.exhausted => {
                    self.carry = buffer.split_off(from + error.valid_up_to());
                    return Ok(());
                }
                Err(error) => (Charset::UTF_8, from + error.valid_up_to()),
            },
        };
        let line = self.line + count_line_ends(&buffer[..valid]);
        let origin = if self.given.is_some() { "which the config names" } else { "which the file seems to be in" };
        let advice = "the file is damaged or mixed, or needs another encoding setting";
        Err(FileError::data(Position::line(line), format!("a byte is not valid {encoding}, {origin}; {advice}")).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(bytes: &[u8], step: usize) -> Result<String> {
        let mut text = Text::new(Box::new(std::io::Cursor::new(bytes.to_vec())), 0, None);
        while !text.is_exhausted() {
            text.fill(text.pending().len() + step)?;
        }
        Ok(String::from_utf8(text.pending().to_vec())?)
    }

    #[test]
    fn every_encoding_reads_alike_at_any_step() {
        let japanese = "id,name\n1,東京都の配達について\n2,大阪府の在庫です\n".repeat(200);
        let western = format!("{}2,crème brûlée\n", "1,plain\n".repeat(9000));
        let utf16: Vec<u8> = japanese.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let utf32: Vec<u8> = format!("\u{feff}{japanese}").chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
        for step in [7, 100_000] {
            assert_eq!(read_all(&utf32, step).unwrap(), japanese);
            assert!(read_all(&utf32[..utf32.len() - 1], step).is_err());
            assert_eq!(read_all(japanese.as_bytes(), step).unwrap(), japanese);
            assert_eq!(read_all(&utf16, step).unwrap(), japanese);
            assert_eq!(read_all(&encoding_rs::SHIFT_JIS.encode(&japanese).0, step).unwrap(), japanese);
            assert_eq!(read_all(&encoding_rs::WINDOWS_1252.encode(&western).0, step).unwrap(), western);
        }
    }

    #[test]
    fn a_bad_byte_in_utf8_names_its_line() {
        let error = read_all(b"Zo\xC3\xAB\nJos\xC3\xA9\ncr\xE8me\n", 5).unwrap_err().to_string();
        assert!(error.contains("line 3") && error.contains("encoding"), "{error}");
    }
}
