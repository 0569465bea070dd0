//! The ledger: a record of each file that a table has loaded. It keeps track of what has changed since the last
//! commit, so that a destination can store only that.

use anyhow::Result;
use indexmap::IndexMap;

use super::file::{LoadedFile, PathKey, Role};
use super::records::{RecordReader, RecordWriter};
use crate::input::File;

/// Stands between the pieces of a ledger's text. The first piece is a whole ledger, and each other is one commit's changes.
pub const PIECE_SEPARATOR: &str = ".";

#[derive(Clone, Debug, PartialEq)]
pub enum LedgerEdit {
    Set(PathKey, Box<LoadedFile>),
    Forget(PathKey),
    ForgetAll,
    /// The options now give the files other rows.
    MarkCountsStale,
}

impl LedgerEdit {
    pub fn set(key: PathKey, record: LoadedFile) -> Self {
        Self::Set(key, Box::new(record))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    records: IndexMap<PathKey, LoadedFile, foldhash::fast::RandomState>,
    /// The keys that were set or forgotten since the last commit. A key may be here several times.
    changed: Vec<PathKey>,
    /// Any record may have changed since the last commit.
    has_all_changed: bool,
}

impl Ledger {
    pub fn get(&self, file: &File) -> Option<&LoadedFile> {
        self.by_key(PathKey::of(file))
    }

    pub fn by_key(&self, key: PathKey) -> Option<&LoadedFile> {
        self.records.get(&key)
    }

    /// The record's place among those that [`Self::iter`] gives.
    pub fn position(&self, key: PathKey) -> Option<usize> {
        self.records.get_index_of(&key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (PathKey, &LoadedFile)> {
        self.records.iter().map(|(key, record)| (*key, record))
    }

    pub fn records(&self) -> impl Iterator<Item = &LoadedFile> {
        self.records.values()
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether all of the file, as it is listed, has loaded.
    pub fn holds(&self, file: &File) -> bool {
        self.get(file).is_some_and(|record| record.is_current(file))
    }

    /// Whether a file, or the archive that it lies in, must load however old it is.
    pub fn is_due(&self, file: &File) -> bool {
        let is_due = |key| self.by_key(key).is_some_and(LoadedFile::is_due);
        is_due(PathKey::of(file)) || file.member.is_some() && is_due(PathKey::of_path(&file.stored().path))
    }

    /// How many rows the table may hold of all its files.
    pub fn places(&self) -> u64 {
        self.records().map(|record| record.places).fold(0, u64::saturating_add)
    }

    pub fn has_loaded_any(&self) -> bool {
        self.records().any(|record| record.role != Role::Waiting)
    }

    /// Makes room for that many records in all. Growing by doubling would hold two huge tables at once.
    pub fn reserve_for(&mut self, files: usize) {
        self.records.reserve_exact(files.saturating_sub(self.len()));
    }

    pub fn set(&mut self, key: PathKey, record: LoadedFile) {
        self.records.insert(key, record);
        self.note_change(key);
    }

    pub fn apply(&mut self, edit: &LedgerEdit) {
        match edit {
            LedgerEdit::Set(key, record) => self.set(*key, LoadedFile::clone(record)),
            LedgerEdit::Forget(key) => {
                self.records.swap_remove(key);
                self.note_change(*key);
            }
            LedgerEdit::ForgetAll => {
                self.records.clear();
                self.has_all_changed = true;
            }
            LedgerEdit::MarkCountsStale => {
                self.records.values_mut().for_each(|record| record.has_stale_count = true);
                self.has_all_changed = true;
            }
        }
    }

    fn note_change(&mut self, key: PathKey) {
        if self.changed.last() != Some(&key) {
            self.changed.push(key);
        }
    }

    pub fn has_changed(&self) -> bool {
        self.has_all_changed || !self.changed.is_empty()
    }

    /// About how many records have changed since the last commit.
    pub fn changes(&self) -> usize {
        self.changed.len()
    }

    pub fn mark_committed(&mut self) {
        self.changed.clear();
        self.has_all_changed = false;
    }

    pub fn encode(&self) -> String {
        let mut writer = RecordWriter::for_records(self.len());
        for (key, record) in self.iter() {
            writer.write(key, Some(record));
        }
        writer.finish()
    }

    /// The piece that brings the last commit's text up to date, or `None` if the whole must be written again.
    pub fn encode_changes(&self) -> Option<String> {
        if self.has_all_changed {
            return None;
        }
        let mut writer = RecordWriter::for_records(self.changed.len());
        for &key in &self.changed {
            writer.write(key, self.by_key(key));
        }
        Some(writer.finish())
    }

    pub fn decode(text: &str) -> Result<Self> {
        let mut ledger = Self::default();
        for piece in text.split(PIECE_SEPARATOR) {
            let mut reader = RecordReader::new(piece)?;
            ledger.reserve_for(reader.estimated_records());
            while let Some((key, record)) = reader.next()? {
                match record {
                    Some(record) => ledger.records.insert(key, record),
                    None => ledger.records.swap_remove(&key),
                };
            }
        }
        Ok(ledger)
    }
}

impl PartialEq for Ledger {
    fn eq(&self, other: &Self) -> bool {
        self.records == other.records
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::input::Digest;
    use crate::state::{Details, Extent, FileId, NameKeys, NumbersKey, Stamp};
    use crate::value::cut::Tail;

    /// A loaded file of up to 256 MiB, as most are.
    fn plain_record(random: &mut Rng, key: PathKey) -> LoadedFile {
        let (size, rows) = (random.u64(..1 << 28), random.u64(..1 << 21));
        LoadedFile {
            role: Role::Held,
            extent: Extent::Whole(Tail::Closed),
            stamp: Stamp(random.u64(..1 << 48)),
            size,
            content: Digest { len: size, hash: random.u64(..) },
            rows,
            places: rows,
            id: FileId(random.u64(..)),
            names: Some(NameKeys { family: random.u32(..), numbers: NumbersKey(random.u32(..)) }),
            ..LoadedFile::waiting(key)
        }
    }

    fn any_record(random: &mut Rng, key: PathKey) -> LoadedFile {
        // Two of the paths share half a character.
        let path = *random.choice(&["2025/é.csv", "2025/è.csv", "2025", "z"]).unwrap();
        let record = LoadedFile {
            times: random.bool().then(|| [random.u32(..), random.u32(..)]),
            rejects: random.u32(..3),
            empty_places: random.u32(..3),
            is_wrapped: random.bool(),
            role: random.choice([Role::Waiting, Role::Held, Role::Copy, Role::Superseded]).unwrap(),
            is_known_by_rows: random.bool(),
            has_stale_count: random.bool(),
            has_waited: random.bool(),
            places: random.u64(..9),
            missing_since: random.u16(..2) * 20_000,
            moment: random.u32(..2) * 1_767_225_600,
            details: random
                .bool()
                .then(|| Box::new(Details { path: path.into(), modified: random.i64(..), sketch: None })),
            ..plain_record(random, key)
        };
        match random.u8(..4) {
            0 => record.with_content_forgotten(),
            1 => LoadedFile { extent: Extent::Part, content: Digest { len: 7, hash: 1 }, ..record },
            _ => record,
        }
    }

    #[test]
    fn a_file_takes_at_most_64_characters() {
        let (mut random, mut ledger) = (Rng::with_seed(3), Ledger::default());
        for _ in 0..500 {
            let key = PathKey(random.u64(..));
            ledger.set(key, plain_record(&mut random, key));
        }
        let text = ledger.encode();
        assert_eq!(Ledger::decode(&text).unwrap(), ledger);
        assert!(text.len() <= 64 * 500);
        assert!(Ledger::decode(&text[..text.len() - 40]).is_err());
    }

    #[test]
    fn the_changes_of_each_commit_add_up_to_the_ledger() {
        let (mut random, mut ledger) = (Rng::with_seed(4), Ledger::default());
        let mut stored = ledger.encode();
        for _ in 0..200 {
            for _ in 0..random.u8(..5) {
                let key = PathKey(random.u64(..30));
                ledger.apply(&match random.u8(..40) {
                    0 => LedgerEdit::ForgetAll,
                    1 => LedgerEdit::MarkCountsStale,
                    2..12 => LedgerEdit::Forget(key),
                    _ => LedgerEdit::set(key, any_record(&mut random, key)),
                });
            }
            stored = match ledger.encode_changes() {
                Some(piece) => [stored, piece].join(PIECE_SEPARATOR),
                None => ledger.encode(),
            };
            ledger.mark_committed();
            assert_eq!(Ledger::decode(&stored).unwrap(), ledger);
        }
    }
}
