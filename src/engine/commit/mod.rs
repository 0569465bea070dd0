//! Keeps a table's state true to what has been written, and commits the two together.

mod archives;

use std::sync::Arc;

use anyhow::Result;

pub use self::archives::{archives_of, unfinished_archives};
use super::TableContext;
use crate::format::RecordPaths;
use crate::input::Digest;
use crate::output::TableWriter;
use crate::plan::{Atomic, Facts, Plan, Refresh, drop_oldest_details, set_waiting, upkeep};
use crate::schema::TableSchema;
use crate::state::{Extent, History, LoadedFile, PathKey, TableState, hex};
use crate::table::TableFile;
use crate::value::cut::Tail;

/// A table's state while its plan is applied.
pub struct Progress<'a> {
    facts: Facts<'a>,
    record_paths: Option<Arc<RecordPaths>>,
    pub state: TableState,
    /// Since the last checkpoint.
    has_new_details: bool,
}

impl<'a> Progress<'a> {
    pub fn begin(context: TableContext, facts: Facts<'a>, mut state: TableState) -> Self {
        if !facts.policy.starts_merging(&state) {
            state.bookmark.row_ids = context.spec().schema.row_ids;
        }
        let bookmark = &mut state.bookmark;
        bookmark.entry.clone_from(&context.source.entry.key);
        bookmark.source.clone_from(&context.table.source);
        if let Some(rejects) = &context.table.rejects {
            bookmark.rejects.clone_from(rejects);
        }
        bookmark.counted_with = hex(facts.row_options);
        bookmark.read_with = hex(facts.value_options);
        bookmark.has_orphans = bookmark.has_orphans.or((!state.has_loaded).then_some(false));
        bookmark.horizon = facts.horizon(bookmark);
        if !facts.policy.keeps_history {
            bookmark.history = History::default();
        }
        bookmark.predates_rules = facts.predates_rules;
        Self { facts, record_paths: context.spec().read.record_paths.clone(), state, has_new_details: false }
    }

    fn note_columns(&mut self, schema: &TableSchema) {
        self.state.bookmark.schema = schema.save();
        self.state.bookmark.record_paths = self.record_paths.as_ref().map(|paths| paths.save()).unwrap_or_default();
    }

    pub fn record(&self, file: &TableFile) -> Option<&LoadedFile> {
        self.state.ledger.get(&file.file)
    }

    /// Notes what has been written of a file.
    pub fn note_rows(&mut self, file: &TableFile, record: LoadedFile) {
        if record.is_whole() {
            self.state.bookmark.newest = self.state.bookmark.newest.max(Some(self.facts.moment(file).seconds()));
        }
        self.has_new_details |= record.details.is_some();
        self.state.ledger.set(PathKey::of(&file.file), record);
    }

    /// From now on the file is known by the hash of its first `rows` rows, and not by its bytes.
    pub fn note_hash_of_rows(&mut self, file: &TableFile, rows: u64, hash: u64) {
        let Some(record) = self.record(file).cloned() else { return };
        let (extent, len) =
            if record.is_whole() { (Extent::Whole(Tail::Closed), record.size) } else { (Extent::Part, 0) };
        let record = LoadedFile { rows, extent, content: Digest { len, hash }, is_known_by_rows: true, ..record };
        self.state.ledger.set(PathKey::of(&file.file), record);
    }

    /// Keeps a file that has failed from falling behind `lookback_days`.
    pub fn note_waiting(&mut self, file: &TableFile) {
        if self.facts.policy.lookback_days.is_some()
            && self.facts.policy.refresh == Refresh::Changes
            && let Some(edit) = set_waiting(&self.state.ledger, PathKey::of(&file.file), true)
        {
            self.state.ledger.apply(&edit);
        }
    }

    /// From here on the table is a mixture that only a finished rebuild mends.
    pub fn note_rebuild_begun(&mut self, rows_before: u64) {
        self.state.bookmark.built_with.clear();
        self.state.bookmark.rows = Some(rows_before);
    }

    pub fn note_rebuild_finished(&mut self, rows: u64) {
        self.state.bookmark.built_with = hex(self.facts.reading_options);
        self.state.bookmark.rows = Some(rows);
    }

    pub fn checkpoint(&mut self, writer: &mut dyn TableWriter, schema: &TableSchema) -> Result<()> {
        if self.facts.policy.atomic == Atomic::Table || !self.state.is_worth_saving() {
            return Ok(());
        }
        if std::mem::take(&mut self.has_new_details) {
            drop_oldest_details(&self.facts, &mut self.state.ledger);
        }
        self.note_columns(schema);
        writer.checkpoint(&self.state)?;
        self.state.ledger.mark_committed();
        self.state.has_loaded = true;
        Ok(())
    }

    /// Ends the table's run, however far it has come. `is_whole` says that nothing atomic is left half done.
    pub fn end(
        &mut self,
        writer: Box<dyn TableWriter + '_>,
        plan: &Plan,
        schema: &TableSchema,
        is_whole: bool,
    ) -> Result<()> {
        upkeep(&self.facts, plan, &mut self.state);
        self.note_columns(schema);
        match self.state.is_worth_saving() {
            true if is_whole => writer.commit(&self.state),
            true => writer.abort(Some(&self.state)),
            false => writer.abort(None),
        }
    }
}
