//! A JSONL batch file. The workers have packed each block as a gzip member, and the file is those members in a row.

use std::io::{BufWriter, IntoInnerError, Write};
use std::ops::Range;

use anyhow::Result;

use crate::base::scratch::Scratch;
use crate::encode::gzip;

pub struct LinesFile {
    out: BufWriter<Scratch>,
    /// The lines that have been taken of the block in hand.
    taken: Vec<u8>,
    /// Where they end in it, if they began at its start and have no gap.
    unbroken_until: Option<usize>,
}

impl LinesFile {
    pub fn new(file: Scratch) -> Self {
        Self { out: BufWriter::new(file), taken: Vec::new(), unbroken_until: None }
    }

    pub fn add(&mut self, lines: &[u8], packed: Option<&[u8]>, span: Range<usize>) -> Result<()> {
        let Some(packed) = packed else { return Ok(self.out.write_all(&lines[span])?) };
        if span.start == 0 {
            self.pack_taken()?;
            self.unbroken_until = Some(0);
        }
        self.unbroken_until = self.unbroken_until.filter(|&end| end == span.start).map(|_| span.end);
        if self.unbroken_until == Some(lines.len()) {
            self.taken.clear();
            self.unbroken_until = None;
            return Ok(self.out.write_all(packed)?);
        }
        self.taken.extend_from_slice(&lines[span]);
        Ok(())
    }

    /// Only a block that two files share is packed here.
    fn pack_taken(&mut self) -> Result<()> {
        if !self.taken.is_empty() {
            self.out.write_all(&gzip(&std::mem::take(&mut self.taken))?)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Scratch> {
        self.pack_taken()?;
        Ok(self.out.into_inner().map_err(IntoInnerError::into_error)?)
    }
}
