//! [`Text`] for the libraries that take a reader.

use std::io::{self, BufRead, Read};

use bytes::Bytes;

use super::Text;
use crate::base::file_error::{FileError, Position};
use crate::base::scan::count_line_ends;

const BLOCK_BYTES: usize = 128 << 10;

pub struct TextReader {
    pub text: Text,
    block: Bytes,
    at: usize,
    first_line: u64,
    /// The bytes before the block.
    passed: u64,
    /// A library holds a whole token, so reading fails past this offset.
    end: Option<(u64, super::Limits)>,
}

impl TextReader {
    pub fn new(text: Text) -> Self {
        Self { first_line: text.line, text, block: Bytes::new(), at: 0, passed: 0, end: None }
    }

    pub fn offset(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// From here, it gives little more than one row may have.
    pub fn allow_a_row(&mut self, limits: super::Limits) {
        self.end = Some((self.offset() + limits.row_bytes as u64, limits));
    }

    pub fn position(&self) -> Position {
        Position::line(self.first_line + count_line_ends(&self.block[..self.at]))
    }

    #[cold]
    fn next_block(&mut self) -> Result<(), FileError> {
        if let Some((_, limits)) = self.end.filter(|(end, _)| self.offset() > *end) {
            return Err(limits.row_too_long().at(self.position()));
        }
        self.text.fill(BLOCK_BYTES)?;
        self.passed += std::mem::take(&mut self.at) as u64;
        self.first_line = self.text.line;
        self.block = self.text.take(self.text.pending().len());
        Ok(())
    }
}

impl BufRead for TextReader {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.at == self.block.len() {
            self.next_block()?;
        }
        Ok(&self.block[self.at..])
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.at += count;
    }
}

impl Read for TextReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
