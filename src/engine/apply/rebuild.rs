//! The two ends of a rebuild.

use std::io::{BufRead, BufReader};

use anyhow::Result;

use super::Run;
use crate::engine::index::Differences;
use crate::schema::SavedSchema;

fn names(saved: &SavedSchema) -> Vec<&str> {
    saved.columns.iter().map(|column| column.name.as_str()).collect()
}

impl Run<'_, '_> {
    /// From its first record on, the target holds a mixture that only a finished rebuild mends.
    pub(super) fn mark_rebuild_begun(&mut self) {
        if let Some(rebuild) = &self.loader.plan.rebuild {
            let bookmark = &mut self.loader.books.bookmark;
            bookmark.generation = rebuild.version;
            bookmark.built_with.clear();
            bookmark.rows = Some(rebuild.rows_before);
            if rebuild.shelf.is_none() {
                bookmark.index = 0;
            }
        }
    }

    /// Stores the new index, and sends the tombstones. They go first, in case the target takes two spellings
    /// of a key, such as 1.5 and 1.50, for one.
    pub(super) fn begin_differences(&mut self, differences: Differences) -> Result<()> {
        let Some(rebuild) = &self.loader.plan.rebuild else { return Ok(()) };
        let Some(shelf) = &rebuild.shelf else { return Ok(()) };
        if !differences.needs_version {
            self.stream.version = None;
        }
        self.unchanged = differences.unchanged;
        self.keys = Some(differences.keys);
        self.mark_rebuild_begun();
        shelf.put(rebuild.version, differences.index)?;
        self.announce()?;
        for key in BufReader::new(differences.gone).split(b'\n') {
            self.delete(&key?)?;
        }
        Ok(())
    }

    pub(super) fn finish_rebuild(&mut self) -> Result<()> {
        let plan = self.loader.plan;
        let Some(rebuild) = &plan.rebuild else { return Ok(()) };
        self.mark_rebuild_begun();
        if self.loader.summary.has_skipped_unreadable() {
            self.loader.summary.warn("the rebuild is not activated, since a file is unreadable");
            return Ok(());
        }
        if !plan.saved_schema.columns.is_empty() && names(&plan.saved_schema) != names(&self.loader.live.schema.save())
        {
            self.loader.summary.warn("the columns of its files have changed; the new schema replaces the old");
        }
        self.announce()?;
        if let Some(version) = self.stream.version {
            self.loader.destination.activate(self.stream, version)?;
            self.loader.summary.has_retired_rows =
                rebuild.rows_before > 0 && !self.loader.destination.is_transactional();
        }
        // A file that is now left out as a copy has no rows of its own any more.
        for &(index, _) in &plan.copies {
            self.loader.books.note_removed(&self.loader.context.table.files[index].file.lasting_path());
        }
        for removal in &plan.removals {
            self.note_removed(removal, "it is no part of the new table")?;
        }
        let bookmark = &mut self.loader.books.bookmark;
        bookmark.built_with.clone_from(&rebuild.built_with);
        bookmark.rows = Some(self.keys.unwrap_or(self.loader.summary.tally.records));
        bookmark.index = if rebuild.shelf.is_some() { rebuild.version } else { 0 };
        Ok(())
    }
}
