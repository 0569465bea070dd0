//! Keeps a table's bookmark true to what has been written.

use anyhow::Result;

use super::{TableContext, entry_mark};
use crate::input::Digest;
use crate::schema::SavedSchema;
use crate::state::ledger::{Ledger, LoadedFile};
use crate::state::plan::Planner;
use crate::state::{Bookmark, State, SyncMode};
use crate::table::TableFile;
use crate::value::Nanos;
use crate::value::cut::Tail;

pub struct Bookkeeper<'a> {
    context: TableContext<'a>,
    pub planner: Planner<'a>,
    /// Its `files` are empty; `ledger` stands for them.
    pub bookmark: Bookmark,
    pub ledger: Ledger,
}

impl<'a> Bookkeeper<'a> {
    /// Opens what the state says of the table.
    pub fn new(context: TableContext<'a>, state: &State) -> Result<Self> {
        let (table, spec) = (context.table, context.spec());
        let fresh = Bookmark::new(&context.source.entry.key, &table.source);
        let saved = state.bookmarks.get(&table.name).unwrap_or(&fresh);
        let mut books = Self {
            context,
            planner: Planner { options: &spec.sync, dated: spec.file_dates.is_set(), now: Nanos::now(), horizon: None },
            bookmark: Bookmark { source: table.source.clone(), ..saved.without_files() },
            ledger: Ledger::default(),
        };
        books.advance_horizon();
        if spec.sync.mode == SyncMode::Full {
            return Ok(books);
        }
        books.ledger = Ledger::decode(&saved.files)?;
        if let Some(until) = state.loaded_until(&table.name)? {
            for file in table.files.iter().filter(|file| file.file.meta.modified.to_utc() <= until.to_utc()) {
                books.ledger.set(&file.file, LoadedFile::new(&file.file, Digest::default(), 0, Some(Tail::Sealed)));
            }
        }
        Ok(books)
    }

    /// The horizon only ever moves forward.
    fn advance_horizon(&mut self) {
        let newest = self.bookmark.newest.map(|seconds| Nanos::new(seconds, 0).min(self.planner.now));
        let by_lookback =
            newest.zip(self.planner.options.lookback_days).map(|(newest, days)| newest.minus_days(days).seconds());
        self.bookmark.horizon = self.bookmark.horizon.max(by_lookback);
        let applies = self.planner.options.mode != SyncMode::Rebuild;
        self.planner.horizon = self.bookmark.horizon.filter(|_| applies).map(|seconds| Nanos::new(seconds, 0));
    }

    /// The file's first `rows` rows have been written.
    pub fn note_rows(&mut self, file: &TableFile, content: Digest, rows: u64) {
        self.ledger.set(&file.file, LoadedFile::new(&file.file, content, rows, None));
    }

    /// All of the file has been written.
    pub fn note_end(&mut self, file: &TableFile, content: Digest, rows: u64, tail: Tail) {
        self.ledger.set(&file.file, LoadedFile::new(&file.file, content, rows, Some(tail)));
        self.bookmark.newest = self.bookmark.newest.max(Some(self.planner.moment(file).seconds()));
    }

    /// Ends a run, whether or not all of its files loaded.
    pub fn close(&mut self, copies: &[(usize, Digest)]) {
        self.note_copies(copies);
        if self.planner.options.mode != SyncMode::Rebuild {
            self.advance_horizon();
            self.planner.sweep(&self.context.table.files, &self.context.source.archives.closed, &mut self.ledger);
        }
    }

    /// A copy counts as loaded only once its original has.
    fn note_copies(&mut self, copies: &[(usize, Digest)]) {
        let ledger = &mut self.ledger;
        let whole = ledger.records.values().filter(|record| record.tail.is_some() && !copies.is_empty());
        let loaded: foldhash::HashMap<u64, (u64, Option<Tail>)> =
            whole.map(|record| (record.content.hash, (record.rows, record.tail))).collect();
        for &(index, content) in copies {
            if let Some(&(rows, tail)) = loaded.get(&content.hash) {
                let file = &self.context.table.files[index].file;
                ledger.set(file, LoadedFile::new(file, content, rows, tail));
            }
        }
    }

    /// A table gets a bookmark, and with it fixed types and locks, only once something of it has loaded.
    pub fn save(&self, schema: SavedSchema, state: &mut State) {
        let TableContext { source, table, .. } = self.context;
        if self.ledger.records.is_empty() && !state.bookmarks.contains_key(&table.name) {
            return;
        }
        // Gone before its successor is made, since each may be tens of megabytes.
        state.bookmarks.remove(&table.name);
        let bookmark = Bookmark {
            rejects: table.rejects.clone().unwrap_or_else(|| self.bookmark.rejects.clone()),
            schema,
            files: self.ledger.encode(),
            ..self.bookmark.without_files()
        };
        state.set_bookmark(&table.name, bookmark);
        state.entries.insert(source.entry.key.clone(), entry_mark(&source.entry));
    }
}
