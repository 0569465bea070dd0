//! With `index_path`, a keyed table sends only what differs from the target's rows.
//!
//! A first reading gives a [`KeyTable`]: the hashes of each row and of its key. Sorted, it is merged with each
//! index in the [`IndexStore`]. The load then reads the files again, and passes over the rows that are unchanged.

mod file;
mod store;

use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use foldhash::HashSet;

use self::file::Entry;
pub use self::file::IndexReader;
pub use self::store::IndexStore;
use self::store::RESTORE;
use crate::base::error::describe;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::scratch::Scratch;
use crate::encode::{Digests, Unchanged};
use crate::input::Blob;
use crate::output::{Differences, RowComparison};
use crate::schema::TableSchema;

const NO_ROOM: &str = "cannot keep the table's keys in the temporary folder (TMPDIR)";

/// Lines that stay in memory while they are few.
type Spool = BufWriter<Scratch>;

fn spool() -> Spool {
    BufWriter::with_capacity(256 << 10, Scratch::new(1 << 20))
}

fn rewound(spool: Spool) -> Result<Scratch> {
    let mut file = spool.into_inner().map_err(|failure| failure.into_error()).context(NO_ROOM)?;
    file.rewind()?;
    Ok(file)
}

/// The rows of a table as its files have them now.
struct KeyTable {
    entries: Vec<Entry>,
    /// A line for each row: its key, or nothing if it is a reject.
    key_lines: Spool,
    lines: u64,
    /// Where each finished file's rows end.
    ends: Vec<usize>,
}

/// What a run has to send besides the rows that differ.
struct Compared {
    /// A line for each key that the target may hold and the files do not, as the members of a JSON object.
    gone: Option<Scratch>,
    new_index: Option<Scratch>,
    /// No index describes the target's rows, so all are sent under a version.
    needs_version: bool,
}

/// One table's use of its indexes in a run.
pub struct Index {
    store: IndexStore,
    /// The target holds rows of this table.
    has_loaded: bool,
    keys: KeyTable,
    compared: Option<Compared>,
}

impl Index {
    pub fn new(store: IndexStore, has_loaded: bool) -> Self {
        Self { store, has_loaded, keys: KeyTable::new(), compared: None }
    }

    pub fn newest_generation(&self) -> u64 {
        self.store.newest_generation()
    }

    pub fn needs_version(&self) -> bool {
        self.compared.as_ref().is_none_or(|compared| compared.needs_version)
    }

    /// Stores the new index. That must come before any of its rows is sent.
    pub fn store(&mut self, generation: u64) -> Result<()> {
        let file = self.compared.as_mut().and_then(|compared| compared.new_index.take());
        self.store.put(generation, file.context("the table's rows were not compared with its index")?)
    }

    pub fn take_gone_keys(&mut self) -> Option<std::io::Split<BufReader<Scratch>>> {
        Some(BufReader::new(self.compared.as_mut()?.gone.take()?).split(b'\n'))
    }
}

impl RowComparison for Index {
    fn restart(&mut self) {
        self.keys = KeyTable::new();
    }

    fn add(&mut self, digests: &Digests, span: Range<usize>) -> Result<()> {
        self.keys.add(digests, span)
    }

    fn end_file(&mut self, rows: u64) -> Result<()> {
        self.keys.end_file(rows)
    }

    fn finish(&mut self, schema: &TableSchema, forced: &[usize]) -> Result<Differences> {
        let keys = std::mem::replace(&mut self.keys, KeyTable::new());
        let (differences, compared) = keys.differences(&self.store, schema, self.has_loaded, forced)?;
        self.compared = Some(compared);
        Ok(differences)
    }
}

/// What the indexes say of the rows in a [`KeyTable`].
struct Comparison {
    /// For each entry, whether every index so far has it with the same values.
    is_same: Vec<bool>,
    gone: Spool,
    keys_gone: u64,
    /// The keys in `gone`, while another index may have them too.
    gone_keys: HashSet<[u64; 2]>,
}

impl KeyTable {
    fn new() -> Self {
        Self { entries: Vec::new(), key_lines: spool(), lines: 0, ends: Vec::new() }
    }

    fn file_start(&self) -> u64 {
        self.ends.last().map_or(0, |&end| end as u64)
    }

    fn skip_lines_until(&mut self, place: u64) -> Result<()> {
        while self.lines < place {
            self.key_lines.write_all(b"\n").context(NO_ROOM)?;
            self.lines += 1;
        }
        Ok(())
    }

    fn add(&mut self, digests: &Digests, span: Range<usize>) -> Result<()> {
        for index in span {
            let row = &digests.rows[index];
            let place = self.file_start() + row.row_in_file - 1;
            self.skip_lines_until(place)?;
            self.key_lines.write_all(digests.key(index)).context(NO_ROOM)?;
            self.skip_lines_until(place + 1)?;
            self.entries.push(Entry {
                key: [(row.key_hash >> 64) as u64, row.key_hash as u64],
                place,
                row_hash: row.row_hash,
            });
        }
        Ok(())
    }

    fn end_file(&mut self, rows: u64) -> Result<()> {
        self.skip_lines_until(self.file_start() + rows)?;
        self.ends.push(self.lines as usize);
        Ok(())
    }

    /// `has_loaded` says that the target holds rows of this table. All the rows of the `forced` loads are sent.
    fn differences(
        mut self,
        store: &IndexStore,
        schema: &TableSchema,
        has_loaded: bool,
        forced: &[usize],
    ) -> Result<(Differences, Compared)> {
        let mut unchanged = Unchanged { rows: vec![false; self.lines as usize], ends: std::mem::take(&mut self.ends) };
        self.keep_last_of_each_key(&mut unchanged.rows);
        let signature = key_signature(schema);
        let mut comparison = Comparison {
            is_same: vec![true; self.entries.len()],
            gone: spool(),
            keys_gone: 0,
            gone_keys: HashSet::default(),
        };
        let (mut needs_version, mut keys_before) = (has_loaded && !store.has_confirmed(), None);
        let indexes = store.possibly_held();
        for (number, blob) in indexes.iter().enumerate() {
            let keys = comparison
                .merge(&self.entries, blob, signature, indexes.len() > 1)
                .map_err(|error| unusable(blob, error))?;
            needs_version |= keys.is_none();
            if number == 0 && store.has_confirmed() {
                keys_before = keys;
            }
        }
        if store.has_confirmed() && !needs_version {
            let forced: Vec<Range<usize>> = forced.iter().map(|&load| unchanged.span_of(load)).collect();
            for (entry, &is_same) in self.entries.iter().zip(&comparison.is_same) {
                let place = entry.place as usize;
                let is_forced = forced
                    .get(forced.partition_point(|span| span.end <= place))
                    .is_some_and(|span| span.contains(&place));
                unchanged.rows[place] = is_same && !is_forced;
            }
        }
        let mut index = store.scratch_file()?;
        file::write(&mut index, signature, &self.entries, rewound(self.key_lines)?)
            .with_context(|| store.cannot_write())?;
        let (keys, keys_gone) = (self.entries.len() as u64, comparison.keys_gone);
        let compared = Compared { gone: Some(rewound(comparison.gone)?), new_index: Some(index), needs_version };
        Ok((Differences { unchanged: Arc::new(unchanged), keys, keys_before, keys_gone }, compared))
    }

    /// Sorts the entries, and marks the rows that a later row of their key overrules.
    fn keep_last_of_each_key(&mut self, is_overruled: &mut [bool]) {
        self.entries.sort_unstable();
        self.entries.dedup_by(|later, kept| {
            let is_repeated = later.key == kept.key;
            if is_repeated {
                is_overruled[kept.place as usize] = true;
                *kept = *later;
            }
            is_repeated
        });
    }
}

impl Comparison {
    /// Returns how many keys the index has, or `None` if it was made for other key columns.
    fn merge(&mut self, entries: &[Entry], blob: &Blob, signature: u64, has_others: bool) -> Result<Option<u64>> {
        let mut index = IndexReader::open(blob.stream()?, blob.size())?;
        if index.key_signature != signature {
            return index.finish(&[], &mut self.gone).map(|()| None);
        }
        let (keys, mut next, mut gone_places) = (index.keys, 0, Vec::new());
        for _ in 0..keys {
            let old = index.next_entry()?;
            while entries.get(next).is_some_and(|new| new.key < old.key) {
                self.is_same[next] = false;
                next += 1;
            }
            if let Some(new) = entries.get(next).filter(|new| new.key == old.key) {
                self.is_same[next] &= new.row_hash == old.row_hash;
                next += 1;
            } else if !has_others || self.gone_keys.insert(old.key) {
                gone_places.push(old.place);
            }
        }
        self.is_same[next..].fill(false);
        self.keys_gone += gone_places.len() as u64;
        gone_places.sort_unstable();
        index.finish(&gone_places, &mut self.gone)?;
        Ok(Some(keys))
    }
}

fn key_signature(schema: &TableSchema) -> u64 {
    let mut keys = schema.properties();
    keys.retain(|(name, _)| schema.keys.contains(name));
    xxhash_rust::xxh3::xxh3_64(serde_json::json!(keys).to_string().as_bytes())
}

fn unusable(blob: &Blob, error: anyhow::Error) -> anyhow::Error {
    let (path, cause) = (blob.file.path(), describe(&error));
    match FileError::from(error).kind {
        ErrorKind::Data => {
            anyhow!("the index {path} in index_path is damaged: {cause}. {RESTORE}, and remove this file")
        }
        _ => anyhow!("cannot read the index {path} in index_path: {cause}"),
    }
}
