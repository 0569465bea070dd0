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
use super::draft::{Draft, Part};
use super::packing::Packers;
use super::table::Table;
use super::transaction::Claim;
use super::upkeep;
use crate::base::interrupt;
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

struct Follower<'a> {
    change: &'a Change,
    /// The history's columns.
    target: Target,
    keys: Hasher,
    values: Hasher,
    parents: Hasher,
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
    let mut follower = Follower {
        change: &change,
        target: Target::new(&columns, definition.zone)?,
        keys: Hasher::new(&columns, &change.keys, definition)?,
        values: Hasher::new(&columns, &change.compared, definition)?,
        parents: Hasher::of_text(&change.parent_keys, definition)?,
        packers: Packers::new(&history.folder, history.options.threads),
        unmatched: HashMap::default(),
    };
    each_batch(table, |_, _, batch| follower.note_rows(&batch))?;
    each_batch(history, |part, first, batch| {
        let changed = follower.close_versions(&batch)?;
        if changed.contains(&true) {
            let dropped = draft.dropped.entry(part.file.path.clone()).or_default();
            dropped.resize(first, false);
            dropped.extend(changed);
        }
        Ok(())
    })?;
    if !follower.unmatched.is_empty() {
        each_batch(table, |_, _, batch| follower.open_versions(&batch))?;
    }
    draft.written = follower.packers.finish()?;
    let is_made = history.commit(draft, &mut |history, settled| {
        let is_needed = history.version.is_none() || settled.changes_rows();
        Ok(is_needed.then(|| Claim { progress: Some(progress.clone()), ..Claim::default() }))
    })?;
    upkeep::tidy(history, is_made);
    Ok(())
}

/// `take` also gets the place of the batch's first row in its part.
fn each_batch(table: &Table, mut take: impl FnMut(&Part, usize, RecordBatch) -> Result<()>) -> Result<()> {
    for part in table.parts() {
        let mut first = 0;
        for batch in table.folder.rows(&part.file, &part.schema, &part.schema)? {
            interrupt::check()?;
            let batch = batch?;
            let rows = batch.num_rows();
            take(&part, first, batch)?;
            first += rows;
        }
    }
    Ok(())
}

fn moments<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a TimestampMicrosecondArray> {
    let column = batch.column_by_name(name).and_then(|column| column.as_primitive_opt::<TimestampMicrosecondType>());
    column.with_context(|| format!("the history has lost its column {name}"))
}

impl Follower<'_> {
    fn are_touched(&self, batch: &RecordBatch) -> Result<Vec<bool>> {
        let Some(touched) = &self.change.touched else { return Ok(vec![true; batch.num_rows()]) };
        Ok(self.parents.hashes(batch)?.iter().map(|hash| touched.contains(hash)).collect())
    }

    fn note_rows(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = filter_record_batch(batch, &self.are_touched(batch)?.into())?;
        self.unmatched.extend(self.keys.hashes(&batch)?.into_iter().zip(self.values.hashes(&batch)?));
        Ok(())
    }

    /// Writes the versions again that end otherwise now. Gives the rows that go from where they are.
    fn close_versions(&mut self, batch: &RecordBatch) -> Result<Vec<bool>> {
        let (now, starts, ends) = (self.change.dating.from, moments(batch, VALID_FROM)?, moments(batch, VALID_TO)?);
        let (keys, values) = (self.keys.hashes(batch)?, self.values.hashes(batch)?);
        let (mut goes, mut comes_again, mut new_ends) = (vec![false; keys.len()], vec![false; keys.len()], Vec::new());
        for (row, _) in self.are_touched(batch)?.into_iter().enumerate().filter(|(_, is_touched)| *is_touched) {
            let end = ends.is_valid(row).then(|| ends.value(row));
            if starts.value(row) >= now {
                goes[row] = true;
            } else if end.is_none_or(|end| end >= now) {
                let is_current = self.unmatched.get(&keys[row]) == Some(&values[row]);
                if is_current {
                    self.unmatched.remove(&keys[row]);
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

    fn open_versions(&mut self, batch: &RecordBatch) -> Result<()> {
        let is_new: Vec<bool> = self.keys.hashes(batch)?.iter().map(|key| self.unmatched.contains_key(key)).collect();
        let starts = vec![self.change.dating.from; is_new.iter().filter(|is_new| **is_new).count()];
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
