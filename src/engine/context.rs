//! One table, with all that a run needs to know of it.

use std::sync::Arc;

use super::Source;
use super::read::{FileToRead, Job, Start};
use crate::config::{Config, TableSpec};
use crate::encode::{Encoding, Layout};
use crate::input::Blob;
use crate::output::OutputTable;
use crate::plan::{Facts, Load, LoadReason, Policy, goes_by_date};
use crate::schema::{ListedTable, TableSchema};
use crate::state::EntryMark;
use crate::store::Store;
use crate::table::{Table, TableFile};
use crate::value::Nanos;

#[derive(Clone, Copy)]
pub struct TableContext<'a> {
    pub config: &'a Config,
    pub source: &'a Source,
    pub store: &'a Arc<dyn Store>,
    pub table: &'a Table,
    /// What the catalog says of it.
    pub listed: Option<&'a ListedTable>,
}

impl<'a> TableContext<'a> {
    pub fn spec(&self) -> &'a Arc<TableSpec> {
        self.source.spec_for(&self.table.name)
    }

    pub fn policy(&self) -> &'a Policy {
        &self.spec().policy
    }

    pub fn path(&self, file: usize) -> &'a str {
        self.table.files[file].file.path()
    }

    /// The user's own, as the catalog or the config has them.
    pub(super) fn keys(&self) -> &'a [String] {
        let options = &self.spec().schema;
        let keys = self.listed.and_then(|listed| listed.keys.as_deref()).unwrap_or(&options.key_properties);
        if options.has_key { keys } else { &[] }
    }

    /// What the table is planned from, as of now.
    pub fn facts(&self) -> Facts<'a> {
        let (spec, files) = (self.spec(), &self.table.files);
        Facts {
            policy: &spec.policy,
            files,
            listing: self.source,
            path_columns: spec.schema.path_columns.as_ref(),
            now: Nanos::now(),
            has_key: spec.schema.has_key,
            goes_by_date: goes_by_date(&spec.policy, files),
            reload: &self.config.reload,
            reading_options: spec.reading_hash ^ self.listed.map_or(0, ListedTable::choices_hash),
            row_options: spec.counting_hash,
            value_options: spec.values_hash,
            predates_rules: spec.predates_rules,
            place: self.source.entry.place_hash,
            snapshot: None,
            has_unconfirmed_rows: false,
        }
    }

    pub fn output_table(&self, entry_mark: &'a EntryMark) -> OutputTable<'a> {
        OutputTable {
            name: &self.table.name,
            keys: self.keys(),
            rejects: self.table.rejects.as_deref(),
            entry: &self.source.entry.key,
            entry_mark,
            is_audited: self.config.writes_audit,
            is_reloaded: !self.config.reload.is_empty(),
            keeps_history: self.policy().keeps_history,
            index: self.spec().index.as_ref(),
        }
    }

    pub(super) fn files_to_read<'l>(&self, loads: impl Iterator<Item = &'l Load>) -> Arc<[FileToRead]> {
        let to_read = |load: &Load| FileToRead {
            file: self.table.files[load.file].clone(),
            id: load.id,
            is_new: load.is_new,
            from_row: load.from_row,
            is_unfinished: load.why == LoadReason::Unfinished,
        };
        loads.map(to_read).collect()
    }

    /// A job that reads every row, and keeps no digests.
    pub(super) fn job(&self, schema: &TableSchema, encoding: Encoding, loads: &Arc<[FileToRead]>, start: Start) -> Job {
        let layout = Layout::new(schema, self.spec().rescue, &self.source.entry.location.shown);
        Job {
            store: Arc::clone(self.store),
            layout: if matches!(encoding, Encoding::Digests) { layout.with_keys_first() } else { layout },
            encoding,
            loads: Arc::clone(loads),
            begun: Arc::default(),
            start,
            may_grow: self.policy().allows_growth(),
            unchanged: Arc::default(),
            taken_ids: Arc::default(),
            sketching: None,
            needs_digests: false,
            most_rows: None,
            threads: self.config.threads,
            chunk_bytes: self.config.chunk_bytes,
        }
    }

    pub fn blob(&self, file: &TableFile) -> Blob {
        let mut blob = Blob::new(self.store, &file.file, &self.spec().read.keys);
        blob.may_grow = self.policy().allows_growth();
        blob
    }

    /// How many of its files to read at once outside the pipeline, where each may take a few MiB.
    pub(super) fn readers(&self) -> usize {
        self.store.capabilities().fetches.min(16)
    }
}
