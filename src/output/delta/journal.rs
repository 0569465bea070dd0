//! Rejects, the history and the audit are tables of their own, and one commit covers one table. So their changes are stored first as
//! a journal, which the main table's commit makes count. It is then played into them, by the next run if need be.

use std::io::{BufRead, BufReader, BufWriter, IntoInnerError, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_schema::Schema;
use delta_kernel::arrow::json::ReaderBuilder;
use delta_kernel::engine::arrow_conversion::TryFromKernel;
use delta_kernel::schema::StructType;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::columns::{Definition, OwnColumns};
use super::draft::Draft;
use super::packing::Packers;
use super::table::Table;
use super::transaction::Claim;
use super::{history, upkeep};
use crate::base::scratch::Scratch;
use crate::plan::HeldFile;
use crate::state::{FileId, PathKey};
use crate::value::Type;

const RECORDS_AT_A_TIME: usize = 1000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Audit(Value),
    Reject(Value),
    History(history::Change),
    /// These apply to the rejects of earlier commits. A file is the hash of its path.
    ClearRejects,
    RemoveRejects {
        file: u64,
        after_row: u64,
    },
    MoveRejects {
        file: u64,
        to: String,
    },
}

#[derive(Default)]
pub struct Journal(Option<BufWriter<Scratch>>);

pub fn name(table: &Table, number: i64) -> String {
    format!("{}{number}.journal", table.state_prefix())
}

impl Table<'_> {
    /// By its last listing.
    pub fn has_journal(&self, number: i64) -> bool {
        !self.folder.listed(&name(self, number)).is_empty()
    }
}

impl Journal {
    pub fn add(&mut self, table: &Table, entry: &Entry) -> Result<()> {
        let out = match &mut self.0 {
            Some(out) => out,
            empty => empty.insert(BufWriter::new(table.folder.scratch()?)),
        };
        writeln!(out, "{}", serde_json::to_string(entry)?).with_context(|| table.folder.cannot_write())
    }

    /// Gives its number, unless it is empty.
    pub fn store(self, table: &Table, number: i64) -> Result<Option<i64>> {
        let Some(out) = self.0 else { return Ok(None) };
        let file = out.into_inner().map_err(IntoInnerError::into_error).with_context(|| table.folder.cannot_write())?;
        table.folder.put(&name(table, number), file).map(|()| Some(number))
    }
}

pub struct SideTable<'a> {
    table: Table<'a>,
    draft: Draft,
    packers: Packers,
    waiting: Vec<Value>,
}

impl<'a> SideTable<'a> {
    pub fn new(table: Table<'a>, columns: &[(&str, Type)]) -> Self {
        let (draft, packers) =
            (Draft::new(Definition::fixed(columns), OwnColumns::new()), Packers::new(&table.folder, 1));
        Self { table, draft, packers, waiting: Vec::new() }
    }

    pub fn add(&mut self, record: Value) -> Result<()> {
        self.waiting.push(record);
        if self.waiting.len() >= RECORDS_AT_A_TIME { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let schema =
            Schema::try_from_kernel(&StructType::try_new(self.draft.definition.alone(None, &OwnColumns::new()))?)?;
        let mut decoder = ReaderBuilder::new(Arc::new(schema)).build_decoder()?;
        decoder.serialize(&std::mem::take(&mut self.waiting))?;
        decoder.flush()?.map_or(Ok(()), |rows| self.packers.add(rows.clone(), &rows))
    }

    /// It makes the table even if there is nothing to add. With `progress`, it does nothing that has been done before.
    pub fn commit(&mut self, progress: Option<(String, i64)>) -> Result<()> {
        self.flush()?;
        let next = Draft::new(self.draft.definition.clone(), OwnColumns::new());
        let draft = Draft { written: self.packers.finish()?, ..std::mem::replace(&mut self.draft, next) };
        let is_made = self.table.commit(draft, &mut |table, settled| {
            let is_done = match &progress {
                Some((application, number)) => table.progress_of(application)? >= Some(*number),
                None => false,
            };
            let is_needed = table.version.is_none() || settled.changes_rows() && !is_done;
            Ok(is_needed.then(|| Claim { progress: progress.clone(), ..Claim::default() }))
        })?;
        upkeep::tidy(&mut self.table, is_made);
        Ok(())
    }
}

/// A table's rejects, its history and the audit, where it has them.
pub struct SideTables<'a> {
    pub rejects: Option<SideTable<'a>>,
    pub audit: Option<SideTable<'a>>,
    pub history: Option<Table<'a>>,
}

impl SideTables<'_> {
    /// Plays a journal that a commit of `table` has named, if it is still there, and then removes it.
    pub fn play(&mut self, table: &Table, number: i64) -> Result<()> {
        let name = name(table, number);
        let Some(journal) = table.folder.open(&name)? else { return Ok(()) };
        let with_key = |file: u64| HeldFile {
            key: PathKey(file),
            id: FileId(file),
            path: None,
            times: None,
            places: 0,
            empty_places: 0,
            rejects: 0,
            is_alone: false,
        };
        let application = format!("tap-lakefiles/{}{}", table.folder.prefix, table.options.shard_name());
        for line in BufReader::new(journal).lines() {
            let entry = serde_json::from_str(&line?).with_context(|| format!("{}/{name}", table.folder.shown()))?;
            match (entry, &mut self.rejects, &mut self.audit) {
                (Entry::Audit(record), _, Some(side)) | (Entry::Reject(record), Some(side), _) => side.add(record)?,
                (Entry::ClearRejects, Some(side), _) => side.draft.clears = true,
                (Entry::RemoveRejects { file, after_row }, Some(side), _) => {
                    side.draft.by_path.remove(&with_key(file), after_row)
                }
                (Entry::MoveRejects { file, to }, Some(side), _) => side.draft.by_path.rename(&with_key(file), &to),
                (Entry::History(change), ..) => {
                    if let Some(own) = &mut self.history {
                        history::follow(table, own, change, (application.clone(), number))?;
                    }
                }
                _ => {}
            }
        }
        for side in self.rejects.iter_mut().chain(&mut self.audit) {
            side.commit(Some((application.clone(), number)))?;
        }
        table.folder.remove(&name)
    }

    pub fn create_missing(&mut self) -> Result<()> {
        let mut missing = self.rejects.iter_mut().chain(&mut self.audit).filter(|side| side.table.version.is_none());
        missing.try_for_each(|side| side.commit(None))
    }
}
