//! Decides whether a table that mirrors its files is made anew.

use anyhow::{Result, bail};
use foldhash::HashSet;

use super::{Plan, Removal};
use crate::base::file_error::{ErrorKind, FileError};
use crate::engine::index::Shelf;
use crate::engine::{Bookkeeper, TableContext};
use crate::state::ledger::{Ledger, key_of, key_of_file};
use crate::state::{LoadReason, SkipReason, Verdict, hex};

/// The table is read whole, to replace what the target holds.
pub struct Rebuild {
    pub version: u64,
    /// Stands for the options with which it is built.
    pub built_with: String,
    /// The rows that the last finished rebuild left in the table.
    pub rows_before: u64,
    /// How many loaded files are no part of it.
    pub files_dropped: usize,
    /// The table's indexes, if it sends differences.
    pub shelf: Option<Shelf>,
}

impl Plan<'_> {
    pub(super) fn consider_rebuild(&mut self, context: TableContext, books: &mut Bookkeeper) -> Result<()> {
        let (files, spec) = (&context.table.files, context.spec());
        if let Some(empty) = self.verdicts.iter().position(|verdict| *verdict == Verdict::Skip(SkipReason::Empty)) {
            let message = "it has no bytes, so the table is not rebuilt; remove the file or leave it out with exclude";
            bail!(FileError::new(ErrorKind::Data, message).in_file(files[empty].file.path()));
        }
        let shelf =
            spec.sync.index.as_ref().map(|location| Shelf::open(location, &context.table.name, books.bookmark.index));
        let shelf = shelf.transpose()?;
        let members: Vec<usize> = (0..files.len()).filter(|&index| self.verdicts[index].is_part_of_table()).collect();
        let built_with = hex(spec.reading_hash ^ context.listed.map_or(0, |listed| listed.choices_hash()));
        let is_current = books.bookmark.built_with == built_with
            && members.len() == books.ledger.records.len()
            && !members.iter().any(|&index| self.verdicts[index].loads())
            && shelf.as_ref().is_none_or(Shelf::is_settled);
        if is_current || members.is_empty() {
            return Ok(());
        }
        if let Some(obstacle) = self.obstacle(context) {
            self.warnings.push(format!("the table is not rebuilt yet: {obstacle}"));
            for index in members {
                self.verdicts[index] = Verdict::Skip(SkipReason::RebuildWaits);
            }
            return Ok(());
        }
        let mut kept = HashSet::default();
        for index in members {
            self.verdicts[index] = Verdict::whole(LoadReason::Rebuild);
            kept.insert(key_of_file(&files[index].file));
        }
        let held = books.roster.iter().flat_map(|roster| &roster.files);
        let dropped = held.filter(|(path, _)| !kept.contains(&key_of(path)));
        self.removals = dropped.map(|(path, held)| Removal { path: path.clone(), rows: held.rows }).collect();
        // Targets expect versions to be times, and they must rise even if the clock goes back.
        let last = books.bookmark.generation.max(shelf.as_ref().map_or(0, Shelf::newest_generation));
        self.rebuild = Some(Rebuild {
            version: chrono::Utc::now().timestamp_millis().unsigned_abs().max(last.saturating_add(1)),
            built_with,
            rows_before: books.bookmark.rows.unwrap_or_else(|| distinct_rows(&books.ledger)),
            files_dropped: books.ledger.records.keys().filter(|key| !kept.contains(key)).count(),
            shelf,
        });
        books.ledger = Ledger::default();
        Ok(())
    }

    fn obstacle(&self, context: TableContext) -> Option<String> {
        for (file, verdict) in context.table.files.iter().zip(&self.verdicts) {
            if let (true, Verdict::Skip(why)) = (verdict.is_postponed(), verdict) {
                return Some(format!("{} ({})", file.file.path(), why.text()));
            }
        }
        context.source.unreadable.first().map(|error| format!("{} is unreadable", error.path))
    }
}

/// State version 1 does not keep a table's rows. Its ledger does, though it counts copies too.
fn distinct_rows(ledger: &Ledger) -> u64 {
    let mut seen = HashSet::default();
    let distinct = ledger.records.values().filter(|record| seen.insert(record.content));
    distinct.map(|record| record.rows).fold(0, u64::saturating_add)
}
