//! The bookmarks of all tables, which can also be found by their entry.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use serde::Serialize;

use super::Bookmark;

/// It reads, and is saved, as a map from each table's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Bookmarks {
    by_table: BTreeMap<String, Bookmark>,
    #[serde(skip)]
    tables_by_entry: BTreeMap<String, BTreeSet<String>>,
}

impl Deref for Bookmarks {
    type Target = BTreeMap<String, Bookmark>;

    fn deref(&self) -> &Self::Target {
        &self.by_table
    }
}

impl Bookmarks {
    pub fn insert(&mut self, table: &str, bookmark: Bookmark) {
        self.remove(table);
        self.tables_by_entry.entry(bookmark.entry.clone()).or_default().insert(table.to_owned());
        self.by_table.insert(table.to_owned(), bookmark);
    }

    pub fn insert_all(&mut self, others: BTreeMap<String, Bookmark>) {
        for (table, bookmark) in others {
            self.insert(&table, bookmark);
        }
    }

    pub fn remove(&mut self, table: &str) -> Option<Bookmark> {
        let old = self.by_table.remove(table)?;
        if let Some(tables) = self.tables_by_entry.get_mut(&old.entry) {
            tables.remove(table);
        }
        Some(old)
    }

    /// In the order of their names.
    pub fn of_entry<'a>(&'a self, entry: &str) -> impl Iterator<Item = (&'a String, &'a Bookmark)> + use<'a> {
        self.tables_by_entry.get(entry).into_iter().flatten().map(|table| (table, &self.by_table[table]))
    }

    pub fn into_map(self) -> BTreeMap<String, Bookmark> {
        self.by_table
    }
}
