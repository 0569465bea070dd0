//! The ledger: one small record for each file that a table has loaded, kept in state as one string.

use anyhow::{Context, Result};
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::packing::{read_fixed, read_varint, seal, unseal, write_varint};
use crate::input::{Digest, File};
use crate::value::cut::Tail;

const STAMP_BYTES: usize = 6;
const SHORTEST_RECORD: usize = 25;

// A record's flags: one of four codes for how much has loaded, and a bit for each thing that may be so.
const SEALED: u8 = 0;
const CLOSED: u8 = 1;
const OPEN: u8 = 2;
const PARTIAL: u8 = 3;
const IS_MISSING: u8 = 4;
const IS_DATED: u8 = 64;

/// What else is known of a record. Each is one of its flags.
#[derive(Clone, Copy)]
pub enum Mark {
    /// Its rows were counted under options that gave other rows.
    StaleCount = 8,
    /// It was passed over for now, so `lookback_days` does not apply to it.
    Due = 16,
    /// Its hash is that of the rows that were sent, and not of bytes.
    HashOfRows = 32,
    /// Its rows were counted below the header that is found today. State version 1 may have found another.
    SameHead = 128,
}

const MARKS: u8 = Mark::StaleCount as u8 | Mark::Due as u8 | Mark::HashOfRows as u8 | Mark::SameHead as u8;

/// A file's stamp, cut to the bytes that state keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stamp(u64);

impl Stamp {
    pub fn of(file: &File) -> Self {
        Self(file.stamp() >> (64 - 8 * STAMP_BYTES))
    }
}

pub fn key_of(path: &str) -> u64 {
    xxh3_64(path.as_bytes())
}

pub fn key_of_file(file: &File) -> u64 {
    key_of(&file.lasting_path())
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoadedFile {
    pub stamp: Stamp,
    pub size: u64,
    /// The bytes that the loaded rows came from.
    pub content: Digest,
    pub rows: u64,
    /// `None` while only some of its rows have loaded.
    pub tail: Option<Tail>,
    /// The day on which a listing first lacked it, or 0.
    pub missing_since: u16,
    /// Its `_file_date` in seconds since 1970, where later files must follow a late one. Else 0.
    pub date: u32,
    pub marks: u8,
}

impl LoadedFile {
    pub fn new(file: &File, content: Digest, rows: u64, tail: Option<Tail>) -> Self {
        let size = file.meta.size;
        let content = Digest { len: if tail.is_some() { size } else { content.len }, ..content };
        Self { stamp: Stamp::of(file), size, content, rows, tail, marks: Mark::SameHead as u8, ..Self::default() }
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marks & mark as u8 != 0
    }

    pub fn mark(&mut self, mark: Mark) {
        self.marks |= mark as u8;
    }

    pub fn unmark(&mut self, mark: Mark) {
        self.marks &= !(mark as u8);
    }

    /// Whether the record is there only to carry [`Mark::Due`].
    pub fn is_placeholder(&self) -> bool {
        self.tail.is_none() && self.content == Digest::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub records: HashMap<u64, LoadedFile>,
}

impl Ledger {
    pub fn get(&self, file: &File) -> Option<&LoadedFile> {
        self.records.get(&key_of_file(file))
    }

    pub fn set(&mut self, file: &File, record: LoadedFile) {
        self.records.insert(key_of_file(file), record);
    }

    pub fn forget(&mut self, file: &File) {
        self.records.remove(&key_of_file(file));
    }

    /// Keeps a file, or all the members of an archive, from falling behind `lookback_days`.
    pub fn mark_due(&mut self, path: &str) {
        self.records.entry(key_of(path)).or_default().mark(Mark::Due);
    }

    /// Whether a file has waited or has been left part way, so that it must load however old it is.
    pub fn is_due(&self, file: &File) -> bool {
        let is_due = |path: &str| {
            self.records.get(&key_of(path)).is_some_and(|record| record.tail.is_none() || record.has(Mark::Due))
        };
        is_due(&file.lasting_path()) || file.member.is_some() && is_due(&file.stored().path)
    }

    /// Whether all of the file, as it is now, has loaded.
    pub fn holds(&self, file: &File) -> bool {
        self.get(file).is_some_and(|record| record.tail.is_some() && record.stamp == Stamp::of(file))
    }

    /// The layout is described in `docs/state.md`.
    pub fn encode(&self) -> String {
        let mut records: Vec<(u64, &LoadedFile)> = self.records.iter().map(|(key, record)| (*key, record)).collect();
        records.sort_unstable_by_key(|(key, _)| *key);
        let mut bytes = Vec::with_capacity(records.len() * 28 + 8);
        for (key, record) in records {
            bytes.extend_from_slice(&key.to_le_bytes());
            bytes.extend_from_slice(&record.stamp.0.to_le_bytes()[..STAMP_BYTES]);
            bytes.extend_from_slice(&record.content.hash.to_le_bytes());
            let code = match record.tail {
                Some(Tail::Sealed) => SEALED,
                Some(Tail::Closed) => CLOSED,
                Some(Tail::Open) => OPEN,
                None => PARTIAL,
            };
            let is_missing = if record.missing_since > 0 { IS_MISSING } else { 0 };
            bytes.push(code | is_missing | record.marks | if record.date > 0 { IS_DATED } else { 0 });
            write_varint(&mut bytes, record.size);
            write_varint(&mut bytes, record.rows);
            if record.tail.is_none() {
                write_varint(&mut bytes, record.content.len);
            }
            if record.missing_since > 0 {
                write_varint(&mut bytes, record.missing_since.into());
            }
            if record.date > 0 {
                write_varint(&mut bytes, record.date.into());
            }
        }
        seal(bytes)
    }

    pub fn decode(text: &str) -> Result<Self> {
        Self::from_bytes(&unseal(text)?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (mut rest, mut ledger) = (bytes, Self::default());
        ledger.records.reserve(bytes.len() / SHORTEST_RECORD);
        while !rest.is_empty() {
            let (key, record) = read_record(&mut rest).context("its list of files is cut off")?;
            ledger.records.insert(key, record);
        }
        Ok(ledger)
    }
}

fn read_record(rest: &mut &[u8]) -> Option<(u64, LoadedFile)> {
    let (key, stamp, hash, flags) =
        (read_fixed(rest, 8)?, read_fixed(rest, STAMP_BYTES)?, read_fixed(rest, 8)?, read_fixed(rest, 1)? as u8);
    let tail = match flags & PARTIAL {
        SEALED => Some(Tail::Sealed),
        CLOSED => Some(Tail::Closed),
        OPEN => Some(Tail::Open),
        _ => None,
    };
    let (size, rows) = (read_varint(rest)?, read_varint(rest)?);
    let len = if tail.is_none() { read_varint(rest)? } else { size };
    let missing_since = if flags & IS_MISSING != 0 { read_varint(rest)?.try_into().ok()? } else { 0 };
    let date = if flags & IS_DATED != 0 { read_varint(rest)?.try_into().ok()? } else { 0 };
    let (stamp, content, marks) = (Stamp(stamp), Digest { len, hash }, flags & MARKS);
    Some((key, LoadedFile { stamp, size, content, rows, tail, missing_since, date, marks }))
}

pub fn encode_stamps(stamps: impl IntoIterator<Item = Stamp>) -> String {
    seal(stamps.into_iter().flat_map(|stamp| stamp.0.to_le_bytes().into_iter().take(STAMP_BYTES)).collect())
}

pub fn decode_stamps(text: &str) -> Result<Vec<Stamp>> {
    let bytes = unseal(text)?;
    let mut rest = bytes.as_slice();
    Ok(std::iter::from_fn(|| read_fixed(&mut rest, STAMP_BYTES).map(Stamp)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ledger_survives_its_encoding_in_48_bytes_a_file() {
        let (mut random, mut ledger) = (fastrand::Rng::with_seed(3), Ledger::default());
        for index in 0..500 {
            let (size, tail) = (
                random.u64(..30 << 30),
                [Some(Tail::Sealed), Some(Tail::Closed), Some(Tail::Open)][index % 3].filter(|_| index > 0),
            );
            let content = Digest { len: if tail.is_some() { size } else { 7 }, hash: random.u64(..) };
            let record = LoadedFile {
                stamp: Stamp(random.u64(..1 << 48)),
                size,
                content,
                rows: random.u64(..1 << 28),
                tail,
                missing_since: 20_000 * (index % 2) as u16,
                date: if index % 50 == 0 { 1_767_225_600 } else { 0 },
                marks: random.u8(..) & MARKS,
            };
            ledger.records.insert(random.u64(..), record);
        }
        let text = ledger.encode();
        assert_eq!(Ledger::decode(&text).unwrap(), ledger);
        assert!(text.len() <= 48 * 500);
        assert!(Ledger::decode(&text[..text.len() - 40]).is_err());
    }
}
