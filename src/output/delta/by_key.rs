//! Finds the rows that give way to others with the same key or the same values. It reads only the columns that it
//! compares, and holds a hash of 128 bits for each new row.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::convert::Target;
use super::draft::Part;
use crate::base::interrupt;
use crate::encode::without_path;
use crate::schema::metadata::{FILE_PATH, RESCUED_DATA, ROW_ID};
use crate::store::delta::Folder;

/// More rows than this take several passes, each over a share of the hashes, so that memory stays bounded.
const ROWS_IN_A_PASS: u64 = 3_000_000;

/// Two words, which a table holds in less room than one of 128 bits.
pub type Hash = [u64; 2];

pub struct Comparison<'a> {
    pub folder: &'a Arc<Folder>,
    pub columns: Vec<&'a str>,
    /// Just those columns, as the table is to have them.
    pub target: Target,
}

pub fn hashes(batch: &RecordBatch) -> Vec<Hash> {
    let columns: Vec<_> = batch
        .schema_ref()
        .fields()
        .iter()
        .zip(batch.columns())
        .map(|(field, array)| (field.name() == RESCUED_DATA, array, array.to_data()))
        .collect();
    let mut bytes = Vec::new();
    let of_row = |row: usize| {
        bytes.clear();
        for (is_rescued, array, data) in &columns {
            bytes.push(data.is_valid(row).into());
            match (data.data_type(), data.data_type().primitive_width()) {
                _ if data.is_null(row) => {}
                (_, Some(width)) => {
                    bytes.extend_from_slice(&data.buffers()[0][(data.offset() + row) * width..][..width])
                }
                (DataType::Boolean, _) => bytes.push(array.as_boolean().value(row).into()),
                _ => {
                    let text = array.as_string::<i32>().value(row).as_bytes();
                    let text = if *is_rescued { without_path(text) } else { text };
                    bytes.extend_from_slice(&text.len().to_le_bytes());
                    bytes.extend_from_slice(text);
                }
            }
        }
        let hash = xxh3_128(&bytes);
        [hash as u64, (hash >> 64) as u64]
    };
    (0..batch.num_rows()).map(of_row).collect()
}

/// One of several passes over the same rows.
#[derive(Clone, Copy)]
struct Pass {
    index: u64,
    count: u64,
    rows: usize,
}

impl Pass {
    fn has(self, hash: Hash) -> bool {
        self.count == 1 || hash[1] % self.count == self.index
    }
}

fn passes(parts: &[Part]) -> impl Iterator<Item = Pass> + use<> {
    let rows: u64 = parts.iter().map(|part| part.file.rows.unwrap_or(part.file.size)).sum();
    let count = rows.div_ceil(ROWS_IN_A_PASS);
    (0..count).map(move |index| Pass { index, count, rows: (rows / count) as usize })
}

impl Comparison<'_> {
    /// For a new file, which is never large.
    fn hashes_of(&self, part: &Part) -> Result<Vec<Hash>> {
        let mut all = Vec::new();
        for batch in part.read(self.folder, &self.columns)? {
            all.extend(hashes(&self.target.conform(&batch?)?));
        }
        Ok(all)
    }

    /// Gives `goes` the hash of each row of the pass, with its text in the column `beside`.
    fn judge(&self, part: &mut Part, pass: Pass, beside: &str, mut goes: impl FnMut(Hash, &str) -> bool) -> Result<()> {
        let mut names = self.columns.clone();
        names.extend(Some(beside).filter(|name| !self.columns.contains(name)));
        let mut first = 0;
        for batch in part.read(self.folder, &names)? {
            interrupt::check()?;
            let batch = batch?;
            let texts = batch.column_by_name(beside).and_then(|texts| texts.as_string_opt::<i32>());
            for (row, hash) in hashes(&self.target.conform(&batch)?).into_iter().enumerate() {
                let is_judged = pass.has(hash) && part.keeps(first + row);
                if is_judged && goes(hash, texts.map_or("", |texts| texts.value(row))) {
                    part.drop_row(first + row);
                }
            }
            first += batch.num_rows();
        }
        Ok(())
    }

    /// The last new row of each key stays, and no other with that key.
    pub fn keep_last(&self, held: &mut [&mut Part], new: &mut [Part]) -> Result<()> {
        for pass in passes(new) {
            let mut seen = foldhash::HashSet::with_capacity_and_hasher(pass.rows, Default::default());
            for part in new.iter_mut().rev() {
                for (row, hash) in self.hashes_of(part)?.into_iter().enumerate().rev() {
                    if pass.has(hash) && !seen.insert(hash) {
                        part.drop_row(row);
                    }
                }
            }
            for part in held.iter_mut() {
                self.judge(part, pass, "", |hash, _| seen.contains(&hash))?;
            }
        }
        Ok(())
    }

    /// Of two equal rows the held one stays. Any other held row goes.
    pub fn keep_equal(&self, held: &mut [Part], new: &mut [Part]) -> Result<()> {
        for pass in passes(held) {
            let mut unmatched = foldhash::HashSet::default();
            for part in new.iter_mut() {
                self.judge(part, pass, "", |hash, _| {
                    unmatched.insert(hash);
                    false
                })?;
            }
            for part in held.iter_mut() {
                self.judge(part, pass, "", |hash, _| !unmatched.remove(&hash))?;
            }
            for part in new.iter_mut() {
                self.judge(part, pass, "", |hash, _| !unmatched.contains(&hash))?;
            }
        }
        Ok(())
    }

    /// For a comparison of the parent's keys. With the first record of a parent, all its earlier ones go.
    pub fn keep_last_children(&self, positions: &[String], held: &mut [&mut Part], new: &mut [Part]) -> Result<()> {
        for pass in passes(new) {
            let mut begun = foldhash::HashSet::default();
            for part in new.iter_mut().rev() {
                let are_first = are_first_children(self.folder, part, positions)?;
                for (row, hash) in self.hashes_of(part)?.into_iter().enumerate().rev() {
                    if begun.contains(&hash) {
                        part.drop_row(row);
                    } else if pass.has(hash) && are_first[row] {
                        begun.insert(hash);
                    }
                }
            }
            for part in held.iter_mut() {
                self.judge(part, pass, "", |hash, _| begun.contains(&hash))?;
            }
        }
        Ok(())
    }

    /// `overlap: merge`. Each new row's `_row_id` says how many rows of its file up to it have its values, and it is
    /// added only if the table has fewer.
    pub fn keep_missing(&self, held: &mut [Part], new: &mut [Part]) -> Result<()> {
        for pass in passes(new) {
            let mut counts: HashMap<Hash, u32> = HashMap::default();
            for part in new.iter().filter(|_| !held.is_empty()) {
                counts.extend(self.hashes_of(part)?.into_iter().filter(|hash| pass.has(*hash)).map(|hash| (hash, 0)));
            }
            for part in held.iter_mut() {
                self.judge(part, pass, "", |hash, _| {
                    counts.entry(hash).and_modify(|count| *count += 1);
                    false
                })?;
            }
            for part in new.iter_mut() {
                self.judge(part, pass, ROW_ID, |hash, twin| {
                    is_known(&mut counts, hash, twin.parse().unwrap_or(u32::MAX))
                })?;
            }
        }
        Ok(())
    }

    /// For a table that has loaded without merging. Rows with no `_file_path` count as one file's, so none of them goes.
    pub fn drop_repeats(&self, held: &mut [Part]) -> Result<()> {
        for pass in passes(held) {
            let (mut counts, mut in_file) = (HashMap::default(), HashMap::<Hash, u32>::default());
            for part in held.iter_mut() {
                self.judge(part, pass, FILE_PATH, |hash, path| {
                    let twin = in_file.entry([hash[0] ^ xxh3_128(path.as_bytes()) as u64, hash[1]]).or_default();
                    *twin += 1;
                    is_known(&mut counts, hash, *twin)
                })?;
            }
        }
        Ok(())
    }
}

fn are_first_children(folder: &Arc<Folder>, part: &Part, positions: &[String]) -> Result<Vec<bool>> {
    let mut are_first = Vec::new();
    for batch in part.read(folder, &positions.iter().map(String::as_str).collect::<Vec<_>>())? {
        let batch = batch?;
        let columns: Vec<_> =
            batch.columns().iter().filter_map(|column| column.as_primitive_opt::<Int64Type>()).collect();
        are_first.extend((0..batch.num_rows()).map(|row| columns.iter().all(|column| column.value(row) <= 1)));
    }
    Ok(are_first)
}

/// Whether there are as many rows with these values already. If not, there are from now on.
fn is_known(counts: &mut HashMap<Hash, u32>, hash: Hash, twin: u32) -> bool {
    let count = counts.entry(hash).or_default();
    twin <= std::mem::replace(count, twin.max(*count))
}

/// `removed` has the places of the rows that go, by the start of their `_row_id`.
pub fn drop_ids(
    folder: &Arc<Folder>,
    part: &mut Part,
    removed: &HashMap<String, Vec<RangeInclusive<u64>>>,
) -> Result<()> {
    let mut first = 0;
    for batch in part.read(folder, &[ROW_ID])? {
        let batch = batch?;
        let ids = batch.column_by_name(ROW_ID).and_then(|ids| ids.as_string_opt::<i32>());
        for (row, id) in ids.context("the table has lost its column _row_id")?.iter().enumerate() {
            let id = id.unwrap_or_default();
            let (start, place) = id.split_at(id.find('-').map_or(0, |dash| dash + 1));
            if let Some((spans, place)) = removed.get(start).zip(place.parse().ok())
                && spans.iter().any(|span| span.contains(&place))
            {
                part.drop_row(first + row);
            }
        }
        first += batch.num_rows();
    }
    Ok(())
}
