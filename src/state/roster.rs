//! The files whose rows the target holds, by path. Unlike the ledger it forgets none, since their rows
//! may have to be removed at any time.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::ledger::key_of;
use super::packing::{read_varint, seal, unseal, write_varint};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HeldFile {
    /// The target may hold a row for each place up to this one.
    pub rows: u64,
    /// In seconds since 1970: when it was modified, and the moment by which it is aged.
    pub modified: i64,
    pub moment: i64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Roster {
    pub files: BTreeMap<String, HeldFile>,
}

/// What comes before a row's place in its `_row_id`.
pub fn row_id_prefix(path: &str) -> String {
    format!("{:016x}-", key_of(path))
}

impl Roster {
    pub fn rows_of(&self, path: &str) -> Option<u64> {
        self.files.get(path).map(|file| file.rows)
    }

    pub fn rows(&self) -> u64 {
        self.files.values().map(|file| file.rows).fold(0, u64::saturating_add)
    }

    /// The layout is described in `docs/state.md`.
    pub fn encode(&self) -> String {
        if self.files.is_empty() {
            return String::new();
        }
        let (mut bytes, mut previous) = (Vec::new(), "");
        for (path, file) in &self.files {
            let shared = path.bytes().zip(previous.bytes()).take_while(|(a, b)| a == b).count();
            for number in
                [file.rows, file.modified as u64, file.moment as u64, shared as u64, (path.len() - shared) as u64]
            {
                write_varint(&mut bytes, number);
            }
            bytes.extend_from_slice(&path.as_bytes()[shared..]);
            previous = path;
        }
        seal(bytes)
    }

    pub fn decode(text: &str) -> Result<Self> {
        let bytes = if text.is_empty() { Vec::new() } else { unseal(text)? };
        let (mut rest, mut path, mut roster) = (bytes.as_slice(), Vec::new(), Self::default());
        while !rest.is_empty() {
            let file = read_file(&mut rest, &mut path).context("its list of paths is cut off")?;
            roster.files.insert(String::from_utf8(path.clone())?, file);
        }
        Ok(roster)
    }
}

/// `path` is the previous file's, and becomes this one's.
fn read_file(rest: &mut &[u8], path: &mut Vec<u8>) -> Option<HeldFile> {
    let file =
        HeldFile { rows: read_varint(rest)?, modified: read_varint(rest)? as i64, moment: read_varint(rest)? as i64 };
    path.truncate(read_varint(rest)?.try_into().ok()?);
    let own: usize = read_varint(rest)?.try_into().ok()?;
    path.extend_from_slice(rest.split_off(..own)?);
    Some(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_that_share_half_a_character_survive() {
        let paths = ["2025/é.csv", "2025/è.csv", "2025", "z"];
        let files =
            (0..).zip(paths).map(|(rows, path)| (path.to_owned(), HeldFile { rows, modified: -5, moment: 1 << 31 }));
        let roster = Roster { files: files.collect() };
        assert_eq!(Roster::decode(&roster.encode()).unwrap(), roster);
    }
}
