//! The one path that discovery, preview and sync share.
//!
//! [`survey`] lists the sources and maps their files to tables. For each table a [`Plan`] says which files
//! load, are replaced or go, and [`sampling`] gives it its schema. Where a setting needs that, [`heads`],
//! [`inspect`] and [`index`] read the files before anything is sent. Then [`load`] sends the rows, and a
//! [`Bookkeeper`] keeps the bookmark true. [`sync_table`] puts these in order.

pub mod apply;
mod commit;
mod index;
mod list;
mod plan;
mod prepare;
mod read;
mod summary;
mod sync;

use std::sync::Arc;

pub use self::commit::Bookkeeper;
pub use self::index::IndexReader;
pub use self::list::admission::{Admission, admit};
pub use self::list::entries::{check_locks, entry_mark, settle_archives};
pub use self::list::listing::sheets_of;
pub use self::list::{Source, survey};
pub use self::plan::Plan;
use self::prepare::unrelated_files;
pub use self::prepare::{folder_keys, heads, sampling};
use self::read::{Job, Load, Start};
pub use self::summary::Summary;
pub use self::sync::sync_table;
use crate::config::{Config, TableSpec};
use crate::encode::{Encoding, Layout};
use crate::input::Blob;
use crate::schema::{ListedTable, TableSchema};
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

    /// Whether the target will keep one row for each key.
    fn has_keys(&self) -> bool {
        let chosen = self.listed.and_then(|listed| listed.keys.as_ref());
        !chosen.unwrap_or(&self.spec().schema.key_properties).is_empty()
    }

    /// A job that reads every row, and keeps no digests.
    fn job(&self, schema: &TableSchema, encoding: Encoding, loads: &Arc<[Load]>, start: Start) -> Job {
        let layout = Layout::new(schema, self.spec().rescue, &self.source.entry.location.shown);
        Job {
            store: Arc::clone(self.store),
            layout: if matches!(encoding, Encoding::Digests) { layout.with_keys_first() } else { layout },
            encoding,
            loads: Arc::clone(loads),
            start,
            may_grow: self.spec().sync.allows_growth(),
            unchanged: Arc::default(),
            needs_digests: false,
            most_rows: None,
            threads: self.config.threads,
            chunk_bytes: self.config.chunk_bytes,
        }
    }

    fn blob(&self, file: &TableFile) -> Blob {
        let mut blob = Blob::new(self.store, &file.file, &self.spec().read.keys);
        blob.may_grow = self.spec().sync.allows_growth();
        blob
    }

    /// How many of its files to read at once outside the pipeline, where each may take a few MiB.
    fn readers(&self) -> usize {
        self.store.capabilities().fetches.min(16)
    }
}
