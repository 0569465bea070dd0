//! The one path that discovery, preview and sync share. [`survey`] lists the sources and maps their
//! files to tables, a [`Plan`] says which of a table's files load, [`sampling`] gives the table its
//! schema, [`load`] sends its rows, and a [`Bookkeeper`] keeps its bookmark true.

mod admission;
mod books;
mod copies;
mod listing;
pub mod load;
mod locks;
mod pipeline;
mod plan;
pub mod sampling;
mod summary;
mod survey;

use std::sync::Arc;

pub use self::admission::{Admission, admit};
pub use self::books::Bookkeeper;
pub use self::listing::sheets_of;
pub use self::locks::{check_locks, entry_mark, settle_archives};
pub use self::plan::Plan;
pub use self::summary::Summary;
pub use self::survey::{Source, survey};
use crate::config::{Config, TableSpec};
use crate::input::Blob;
use crate::schema::ListedTable;
use crate::store::Store;
use crate::table::{Table, TableFile};

/// One table, with all that a run needs to know of it.
#[derive(Clone, Copy)]
pub struct TableContext<'a> {
    pub config: &'a Config,
    pub source: &'a Source,
    pub store: &'a Arc<dyn Store>,
    pub table: &'a Table,
    pub listed: Option<&'a ListedTable>,
}

impl<'a> TableContext<'a> {
    pub fn spec(&self) -> &'a Arc<TableSpec> {
        self.source.entry.spec_for(&self.table.name)
    }

    fn blob(&self, file: &TableFile) -> Blob {
        let mut blob = Blob::new(self.store, &file.file);
        blob.may_grow = self.spec().sync.allows_growth();
        blob
    }

    /// How many of its files to read at once outside the pipeline, where each may take a few MiB.
    fn readers(&self) -> usize {
        self.store.capabilities().fetches.min(16)
    }
}
