//! Whether a table takes part in a sync: `selected`, the catalog and `new_tables`.

use crate::config::raw::NewTables;
use crate::config::{Catalog, Config, Entry};
use crate::schema::ListedTable;
use crate::state::State;
use crate::table::Table;

pub enum Admission<'a> {
    /// With what the catalog says of it.
    Admitted(Option<&'a ListedTable>),
    Deselected,
    NotInCatalog,
    AwaitsReview,
}

impl Admission<'_> {
    pub fn objection(&self) -> Option<&'static str> {
        match self {
            Self::Admitted(_) => None,
            Self::Deselected => Some("not selected"),
            Self::NotInCatalog => Some("not in the catalog; discover again, or set new_tables: allow"),
            Self::AwaitsReview => Some("held for review until approved_tables lists it"),
        }
    }
}

/// `entry_has_loaded` is as of the start of the run, so that a first run admits all its tables.
pub fn admit<'a>(
    config: &Config,
    entry: &Entry,
    table: &Table,
    catalog: Option<&'a Catalog>,
    state: &State,
    entry_has_loaded: bool,
) -> Admission<'a> {
    let listed = catalog.and_then(|catalog| catalog.find(&entry.key, &table.source, &table.name));
    let is_reviewed =
        entry.new_tables == NewTables::Review && entry_has_loaded && !state.bookmarks.contains_key(&table.name);
    let is_approved = entry.new_tables == NewTables::Review && entry.approved_tables.contains(&table.name);
    match listed {
        _ if !entry.spec_for(&table.name).selected || !config.asks_for(&table.name) => Admission::Deselected,
        _ if is_reviewed && !is_approved => Admission::AwaitsReview,
        Some(listed) if !listed.selected => Admission::Deselected,
        // Discovery does not list a table whose files have all gone.
        None if table.files.is_empty() && state.bookmarks.contains_key(&table.name) => Admission::Admitted(None),
        None if catalog.is_some() && entry.new_tables != NewTables::Allow && !is_approved => Admission::NotInCatalog,
        _ => Admission::Admitted(listed.map(|listed| &listed.table)),
    }
}
