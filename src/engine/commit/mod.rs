//! Keeps a table's state true to what has been written, and commits the two together.

mod archives;

use anyhow::Result;

pub use self::archives::{archives_of, unfinished_archives};
use super::TableContext;
use crate::input::Digest;
use crate::output::TableWriter;
use crate::plan::{Atomic, Facts, Plan, Refresh, set_waiting, upkeep};
use crate::schema::TableSchema;
use crate::state::{Details, Extent, FileId, LoadedFile, PathKey, TableState, hex};
use crate::table::TableFile;
use crate::value::cut::Tail;

/// A table's state while its plan is applied.
pub struct Progress<'a> {
    facts: Facts<'a>,
    pub state: TableState,
}

impl<'a> Progress<'a> {
    pub fn begin(context: TableContext, facts: Facts<'a>, mut state: TableState) -> Self {
        let bookmark = &mut state.bookmark;
        bookmark.entry.clone_from(&context.source.entry.key);
        bookmark.source.clone_from(&context.table.source);
        if let Some(rejects) = &context.table.rejects {
            bookmark.rejects.clone_from(rejects);
        }
        bookmark.counted_with = hex(facts.row_options);
        bookmark.replaces = facts.policy.replaces_files();
        bookmark.horizon = facts.horizon(bookmark);
        Self { facts, state }
    }

    pub fn record(&self, file: &TableFile) -> Option<&LoadedFile> {
        self.state.ledger.get(&file.file)
    }

    /// The file's first `rows` rows have been written. With a `tail` they are all, and no other is left of it.
    pub fn note_rows(&mut self, file: &TableFile, id: FileId, content: Digest, rows: u64, tail: Option<Tail>) {
        let (facts, key) = (&self.facts, PathKey::of(&file.file));
        let mut record = LoadedFile::held(&file.file, id, content, rows, tail.map_or(Extent::Part, Extent::Whole));
        record.moment = facts.moment_to_keep(file);
        if facts.policy.keeps_paths {
            let (path, modified) = (file.file.lasting_path().into(), file.file.meta.modified.seconds());
            record.details = Some(Box::new(Details { path, modified }));
        }
        if tail.is_some() {
            self.state.bookmark.newest = self.state.bookmark.newest.max(Some(facts.moment(file).seconds()));
        } else if facts.policy.replaces_files() {
            record.places = rows.max(self.state.ledger.by_key(key).map_or(0, |older| older.places));
        }
        self.state.ledger.set(key, record);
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
        self.state.bookmark.schema = schema.save();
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
        self.state.bookmark.schema = schema.save();
        match self.state.is_worth_saving() {
            true if is_whole => writer.commit(&self.state),
            true => writer.abort(Some(&self.state)),
            false => writer.abort(None),
        }
    }
}
