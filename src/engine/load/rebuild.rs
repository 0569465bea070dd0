//! The two ends of a rebuild.

use anyhow::Result;

use super::Loader;
use crate::schema::SavedSchema;
use crate::value::Type;

fn names_and_types(saved: &SavedSchema) -> Vec<(&str, Option<Type>)> {
    saved.columns.iter().map(|column| (column.name.as_str(), column.kind)).collect()
}

impl Loader<'_, '_> {
    /// From its first record on, the target holds a mixture that only a finished rebuild mends.
    pub(super) fn mark_rebuild_begun(&mut self) {
        if let Some(rebuild) = &self.plan.rebuild {
            self.books.bookmark.generation = rebuild.version;
            self.books.bookmark.built_with.clear();
        }
    }

    pub(super) fn finish_rebuild(&mut self) -> Result<()> {
        let Some(rebuild) = &self.plan.rebuild else { return Ok(()) };
        self.mark_rebuild_begun();
        if self.summary.has_skipped_unreadable() {
            self.summary.warn("the rebuild is not activated, since a file is unreadable");
            return Ok(());
        }
        let (old, new) = (&self.plan.saved_schema, self.live.schema.save());
        if !old.columns.is_empty() && names_and_types(old) != names_and_types(&new) {
            self.summary.warn("the columns of its files have changed; the new schema replaces the old");
        }
        self.announce()?;
        self.destination.activate(self.stream(), rebuild.version)?;
        self.books.bookmark.built_with.clone_from(&rebuild.built_with);
        Ok(())
    }
}
