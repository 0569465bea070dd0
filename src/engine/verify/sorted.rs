//! Brings like rows together. It holds only a share of them in memory at a time.

use std::io::{Read, Seek, Write};

use anyhow::{Context, Result};

use crate::base::interrupt;
use crate::base::scratch::Scratch;
use crate::output::reader::RowDigest;

const SHARES: usize = 64;
/// A share goes to the temporary folder in pieces of this many marks.
const MARKS_IN_MEMORY: usize = 1 << 15;
const MARK_BYTES: usize = 21;

/// Each number is a place among the table's paths.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A record that this file gives. All the others are rows of the table.
    Record(u32),
    File(u32),
    /// State cannot tell the file's rows from those of an earlier one at its path.
    FileOrEarlier(u32),
    /// Its file is gone, or has other content now.
    Gone(u32),
    Nameless,
}

impl Origin {
    pub fn place(self) -> Option<u32> {
        match self {
            Self::Record(place) | Self::File(place) | Self::FileOrEarlier(place) | Self::Gone(place) => Some(place),
            Self::Nameless => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Mark {
    /// The hash of its key or, without one, of its values.
    pub id: u64,
    pub values: u64,
    pub origin: Origin,
}

impl Mark {
    pub fn of_row(digest: RowDigest, has_key: bool, origin: Origin) -> Self {
        Self { id: if has_key { digest.key } else { digest.values }, values: digest.values, origin }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice([self.id, self.values].map(u64::to_le_bytes).as_flattened());
        out.extend_from_slice(&self.origin.place().unwrap_or(0).to_le_bytes());
        out.push(match self.origin {
            Origin::Record(_) => 0,
            Origin::File(_) => 1,
            Origin::FileOrEarlier(_) => 2,
            Origin::Gone(_) => 3,
            Origin::Nameless => 4,
        });
    }

    fn read(bytes: &[u8; MARK_BYTES]) -> Self {
        let (words, rest) = bytes.as_chunks::<8>();
        let place = u32::from_le_bytes([rest[0], rest[1], rest[2], rest[3]]);
        let origins = [
            Origin::Record(place),
            Origin::File(place),
            Origin::FileOrEarlier(place),
            Origin::Gone(place),
            Origin::Nameless,
        ];
        Self {
            id: u64::from_le_bytes(words[0]),
            values: u64::from_le_bytes(words[1]),
            origin: origins[usize::from(rest[4])],
        }
    }
}

struct Share {
    stored: Scratch,
    newest: Vec<u8>,
}

pub struct Sorter(Vec<Share>);

impl Default for Sorter {
    fn default() -> Self {
        Self((0..SHARES).map(|_| Share { stored: Scratch::new(0), newest: Vec::new() }).collect())
    }
}

impl Sorter {
    pub fn add(&mut self, mark: Mark) -> Result<()> {
        let share = &mut self.0[mark.id as usize % SHARES];
        mark.write(&mut share.newest);
        if share.newest.len() >= MARKS_IN_MEMORY * MARK_BYTES {
            share.stored.write_all(&share.newest).context("cannot write to the temporary folder (TMPDIR)")?;
            share.newest.clear();
        }
        Ok(())
    }

    /// Each group has one id, and its marks in the order in which they were added.
    pub fn each_group(self, mut take: impl FnMut(&[Mark])) -> Result<()> {
        let mut bytes = Vec::new();
        for mut share in self.0 {
            interrupt::check()?;
            bytes.clear();
            share.stored.rewind()?;
            share.stored.read_to_end(&mut bytes)?;
            bytes.append(&mut share.newest);
            let mut marks: Vec<Mark> = bytes.as_chunks().0.iter().map(Mark::read).collect();
            marks.sort_by_key(|mark| mark.id);
            marks.chunk_by(|a, b| a.id == b.id).for_each(&mut take);
        }
        Ok(())
    }
}
