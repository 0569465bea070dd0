//! Brings a table's history up to the table. It is worked out from the rows of both, just after the table's commit.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, TimestampMicrosecondArray};
use delta_kernel::arrow::compute::filter_record_batch;
use delta_kernel::schema::{StructField, StructType};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::by_key::{Hash, hashes};
use super::columns::{Definition, OwnColumns, StoredType};
use super::convert::Target;
use super::draft::{Draft, Part, PartRows, each_batch};
use super::packing::{NewFile, Packers};
use super::table::Table;
use super::transaction::Claim;
use super::upkeep;
use crate::output::{Dating, VALID_FROM, VALID_TO};

/// What a commit tells its history.
#[derive(Serialize, Deserialize)]
pub struct Change {
    dating: Dating,
    keys: Vec<String>,
    parent_keys: Vec<String>,
    compared: Vec<String>,
    /// The hashes of the parent's keys that it wrote, unless it concerns them all.
    touched: Option<HashSet<Hash>>,
}

/// Hashes some columns of any batch.
struct Hasher(Target);

impl Hasher {
    fn new(columns: &StructType, names: &[String], definition: &Definition) -> Result<Self> {
        Ok(Self(Target::new(&*columns.project(names)?, definition.zone)?))
    }

    /// As text, a key has one hash whatever its column's type.
    fn of_text(names: &[String], definition: &Definition) -> Result<Self> {
        let fields = names.iter().map(|name| StructField::nullable(name, StoredType::String.in_delta()));
        Self::new(&StructType::try_new(fields)?, names, definition)
    }

    fn hashes(&self, batch: &RecordBatch) -> Result<Vec<Hash>> {
        Ok(hashes(&self.0.conform(batch)?))
    }
}

impl Change {
    pub fn of(table: &Table, draft: &Draft, dating: Dating) -> Result<Self> {
        let definition = &draft.definition;
        let (parent_keys, mut touched) = (definition.parent_keys().to_vec(), None);
        if !dating.covers_all && !draft.clears {
            let (hasher, touched) = (Hasher::of_text(&parent_keys, definition)?, touched.insert(HashSet::default()));
            let names: Vec<&str> = parent_keys.iter().map(String::as_str).collect();
            for new in &draft.written {
                for batch in Part::new(&new.file, &new.schema).read(&table.folder, &names)? {
                    touched.extend(hasher.hashes(&batch?)?);
                }
            }
        }
        let compared = definition.columns.iter().filter(|column| column.is_compared).map(|column| column.name.clone());
        Ok(Self { dating, keys: definition.keys.clone(), parent_keys, compared: compared.collect(), touched })
    }
}

/// What versions are told apart by.
struct Hashers<'a> {
    touched: Option<&'a HashSet<Hash>>,
    keys: Hasher,
    values: Hasher,
    parents: Hasher,
}

/// A row that the commit concerns.
struct TouchedRow {
    place: usize,
    key: Hash,
    values: Hash,
}

impl Hashers<'_> {
    fn with_touched_rows<'p>(&self, rows: PartRows<'p>) -> Result<(PartRows<'p>, Vec<TouchedRow>)> {
        let batch = &rows.batch;
        let are_touched: Vec<bool> = match self.touched {
            Some(touched) => self.parents.hashes(batch)?.iter().map(|hash| touched.contains(hash)).collect(),
            None => vec![true; batch.num_rows()],
        };
        let places = (0..batch.num_rows()).filter(|&place| are_touched[place]);
        let batch = filter_record_batch(batch, &are_touched.clone().into())?;
        let hashes = self.keys.hashes(&batch)?.into_iter().zip(self.values.hashes(&batch)?);
        let touched = places.zip(hashes).map(|(place, (key, values))| TouchedRow { place, key, values }).collect();
        Ok((rows, touched))
    }
}

struct Follower {
    /// The moment from which the table's rows hold.
    now: i64,
    /// The history's columns.
    target: Target,
    packers: Packers,
    /// The hash of each key's values in the table, until a version is found that has them.
    unmatched: HashMap<Hash, Hash>,
}

/// With `progress`, it does nothing that has been done before.
pub fn follow(table: &Table, history: &mut Table, mut change: Change, progress: (String, i64)) -> Result<()> {
    let Some(version) = &table.version else { return Ok(()) };
    if history.progress_of(&progress.0)? >= Some(progress.1) {
        return Ok(());
    }
    change.touched.take_if(|_| history.version.is_none());
    let mut draft = Draft::new(Definition::for_history(&version.snapshot.schema()), OwnColumns::new());
    let definition = &draft.definition;
    let columns = StructType::try_new(match &history.version {
        Some(held) => definition.beside_rows(&held.snapshot.schema(), &draft.own_columns)?,
        None => definition.alone(None, &draft.own_columns),
    })?;
    let hashers = Hashers {
        touched: change.touched.as_ref(),
        keys: Hasher::new(&columns, &change.keys, definition)?,
        values: Hasher::new(&columns, &change.compared, definition)?,
        parents: Hasher::of_text(&change.parent_keys, definition)?,
    };
    let (rows, versions) = (table.parts(), history.parts());
    let all_rows = || rows.iter().filter_map(|part| part.file.rows).sum::<u64>() as usize;
    let mut follower = Follower {
        now: change.dating.from,
        target: Target::new(&columns, definition.zone)?,
        packers: Packers::new(&history.folder, history.options.threads),
        unmatched: HashMap::default(),
    };
    follower.unmatched.reserve(hashers.touched.map_or_else(all_rows, HashSet::len));

    let with_hashes = |rows| hashers.with_touched_rows(rows);
    each_batch(&table.folder, &rows, with_hashes, |(_, touched)| {
        follower.unmatched.extend(touched.into_iter().map(|row| (row.key, row.values)));
        Ok(())
    })?;
    each_batch(&history.folder, &versions, with_hashes, |(PartRows { part, first, batch }, touched)| {
        let changed = follower.close_versions(&batch, touched)?;
        if changed.contains(&true) {
            let dropped = draft.dropped.entry(part.file.path.clone()).or_default();
            dropped.resize(first, false);
            dropped.extend(changed);
        }
        Ok(())
    })?;
    if !follower.unmatched.is_empty() {
        follower.unmatched.shrink_to_fit();
        let with_keys = |rows: PartRows| Ok((hashers.keys.hashes(&rows.batch)?, rows.batch));
        each_batch(&table.folder, &rows, with_keys, |(keys, batch)| follower.open_versions(&batch, &keys))?;
    }
    draft.written = follower.finish()?;
    let is_made = history.commit(draft, &mut |history, settled| {
        let is_needed = history.version.is_none() || settled.changes_rows();
        Ok(is_needed.then(|| Claim { progress: Some(progress.clone()), ..Claim::default() }))
    })?;
    upkeep::tidy(history, is_made);
    Ok(())
}

fn moments<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a TimestampMicrosecondArray> {
    let column = batch.column_by_name(name).and_then(|column| column.as_primitive_opt::<TimestampMicrosecondType>());
    column.with_context(|| format!("the history has lost its column {name}"))
}

impl Follower {
    fn finish(mut self) -> Result<Vec<NewFile>> {
        self.packers.finish()
    }

    /// Writes the versions again that end otherwise now. Gives the rows that go from where they are.
    fn close_versions(&mut self, batch: &RecordBatch, touched: Vec<TouchedRow>) -> Result<Vec<bool>> {
        let (now, starts, ends) = (self.now, moments(batch, VALID_FROM)?, moments(batch, VALID_TO)?);
        let (mut goes, mut comes_again) = (vec![false; batch.num_rows()], vec![false; batch.num_rows()]);
        let mut new_ends = Vec::new();
        for TouchedRow { place: row, key, values } in touched {
            let end = ends.is_valid(row).then(|| ends.value(row));
            if starts.value(row) >= now {
                goes[row] = true;
            } else if end.is_none_or(|end| end >= now) {
                let is_current = self.unmatched.get(&key) == Some(&values);
                if is_current {
                    self.unmatched.remove(&key);
                }
                let new_end = (!is_current).then_some(now);
                if new_end != end {
                    (goes[row], comes_again[row]) = (true, true);
                    new_ends.push(new_end);
                }
            }
        }
        self.write(batch, comes_again, VALID_TO, new_ends.into())?;
        Ok(goes)
    }

    fn open_versions(&mut self, batch: &RecordBatch, keys: &[Hash]) -> Result<()> {
        let is_new: Vec<bool> = keys.iter().map(|key| self.unmatched.contains_key(key)).collect();
        let starts = vec![self.now; is_new.iter().filter(|is_new| **is_new).count()];
        self.write(batch, is_new, VALID_FROM, starts.into())
    }

    /// The chosen rows, with these moments in one of their columns.
    fn write(
        &mut self,
        batch: &RecordBatch,
        chosen: Vec<bool>,
        name: &str,
        moments: TimestampMicrosecondArray,
    ) -> Result<()> {
        if moments.is_empty() {
            return Ok(());
        }
        let rows = self.target.conform(&filter_record_batch(batch, &BooleanArray::from(chosen))?)?;
        let mut columns: Vec<ArrayRef> = rows.columns().to_vec();
        columns[rows.schema().index_of(name)?] = Arc::new(moments.with_timezone("UTC"));
        let rows = RecordBatch::try_new(rows.schema(), columns)?;
        self.packers.add(rows.clone(), &rows)
    }
}
