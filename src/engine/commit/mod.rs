//! Keeps a table's bookmark true to what has been written.

use anyhow::Result;

use super::{Plan, TableContext, entry_mark};
use crate::format::hash_rows;
use crate::input::Digest;
use crate::schema::SavedSchema;
use crate::state::ledger::{Ledger, LoadedFile, Mark, key_of, key_of_file};
use crate::state::plan::Planner;
use crate::state::roster::{HeldFile, Roster};
use crate::state::{Bookmark, OnChange, State, SyncMode, Verdict, hex};
use crate::store::Delivery;
use crate::table::TableFile;
use crate::value::Nanos;
use crate::value::cut::Tail;

pub struct Bookkeeper<'a> {
    context: TableContext<'a>,
    pub planner: Planner<'a>,
    /// Its `files` and `paths` are empty; `ledger` and `roster` stand for them.
    pub bookmark: Bookmark,
    pub ledger: Ledger,
    /// Only for the tables that need their files' paths.
    pub roster: Option<Roster>,
    /// The options now give other rows, and perhaps other columns, than they did in the last run.
    pub reads_otherwise: bool,
}

impl<'a> Bookkeeper<'a> {
    /// Opens what the state says of the table.
    pub fn new(context: TableContext<'a>, state: &State) -> Result<Self> {
        let (table, spec) = (context.table, context.spec());
        let (options, counted_with) = (&spec.sync, hex(spec.counting_hash));
        let fresh = Bookmark::new(&context.source.entry.key, &table.source);
        let saved = state.bookmarks.get(&table.name).unwrap_or(&fresh);
        let dated = match options.mode {
            SyncMode::Snapshot => table.files.iter().any(|file| file.date.is_some()),
            _ => spec.file_dates.is_set(),
        };
        let replaces = options.replaces_files();
        let needs_paths =
            replaces || options.mode == SyncMode::Snapshot || options.mode.mirrors() && context.config.audit;
        let mut books = Self {
            context,
            planner: Planner { options, dated, now: Nanos::now(), horizon: None },
            reads_otherwise: !saved.counted_with.is_empty() && saved.counted_with != counted_with,
            bookmark: Bookmark { source: table.source.clone(), counted_with, replaces, ..saved.without_files() },
            ledger: Ledger::default(),
            roster: needs_paths.then(|| Roster::decode(&saved.paths)).transpose()?,
        };
        books.advance_horizon();
        if options.mode == SyncMode::Full {
            return Ok(books);
        }
        books.ledger = Ledger::decode(&saved.files)?;
        if books.reads_otherwise {
            for record in books.ledger.records.values_mut() {
                record.mark(Mark::StaleCount);
            }
        }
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
        let applies = !self.planner.options.mode.mirrors();
        self.planner.horizon = self.bookmark.horizon.filter(|_| applies).map(|seconds| Nanos::new(seconds, 0));
    }

    /// Whether later files are sent again after a late one, for which the ledger keeps their dates.
    pub fn keeps_newest_value(&self) -> bool {
        let options = self.planner.options;
        options.mode == SyncMode::FileDate && self.context.has_keys() && !options.replaces_files()
    }

    /// A file's date as the ledger keeps it.
    pub fn date_of(&self, file: &TableFile) -> u32 {
        if self.keeps_newest_value() { self.planner.moment(file).seconds().clamp(0, u32::MAX.into()) as u32 } else { 0 }
    }

    /// How many places of this file the target may hold rows for.
    pub fn rows_held(&self, path: &str) -> Option<u64> {
        self.roster.as_ref()?.rows_of(path)
    }

    /// The file's first `rows` rows have been written. With a `tail` they are all, and no other is left of it.
    pub fn note_rows(&mut self, file: &TableFile, content: Digest, rows: u64, tail: Option<Tail>) {
        let (meta, moment) = (&file.file.meta, self.planner.moment(file).seconds());
        self.ledger.set(
            &file.file,
            LoadedFile { date: self.date_of(file), ..LoadedFile::new(&file.file, content, rows, tail) },
        );
        if tail.is_some() {
            self.bookmark.newest = self.bookmark.newest.max(Some(moment));
        }
        if let Some(roster) = &mut self.roster {
            let path = file.file.lasting_path();
            let rows = if tail.is_some() { rows } else { rows.max(roster.rows_of(&path).unwrap_or(0)) };
            roster.files.insert(path.into_owned(), HeldFile { rows, modified: meta.modified.seconds(), moment });
        }
    }

    /// Mending a file changes the bytes that were read with its last good rows. So from now on it is known
    /// by those rows themselves.
    pub fn note_failure(&mut self, file: &TableFile) {
        let (context, options) = (self.context, self.planner.options);
        let Some(record) = self.ledger.records.get_mut(&key_of_file(&file.file)) else { return };
        if options.mode.resumes()
            && !options.replaces_files()
            && let Ok(Some(hash)) = hash_rows(&context.blob(file), &file.sheets, &context.spec().read, record.rows)
        {
            record.content = Digest { len: 0, hash };
            record.mark(Mark::HashOfRows);
        }
    }

    /// Has a loaded file known by its rows, where its bytes will not tell what has become of it. A generated file's
    /// bytes differ with each download. And the `skipped` totals and notes at the end of a file that grows are moved
    /// down or become data, so it is known by the rows above them, and its end is judged again.
    pub fn note_by_rows(&mut self, file: &TableFile, skipped: u64) {
        let options = self.planner.options;
        let skipped = if options.on_change == OnChange::Append { skipped } else { 0 };
        let is_ever_compared = options.mode != SyncMode::Full && !options.replaces_files();
        if skipped == 0 && !(file.file.meta.delivery == Delivery::Generated && is_ever_compared) {
            return;
        }
        let Some(record) = self.ledger.records.get_mut(&key_of_file(&file.file)).filter(|record| record.tail.is_some())
        else {
            return;
        };
        let rows = record.rows - skipped;
        if let Ok(Some(hash)) = hash_rows(&self.context.blob(file), &file.sheets, &self.context.spec().read, rows) {
            *record =
                LoadedFile { rows, tail: Some(Tail::Closed), content: Digest { hash, ..record.content }, ..*record };
            record.mark(Mark::HashOfRows);
        }
    }

    /// The target holds no row of this file any more.
    pub fn note_removed(&mut self, path: &str) {
        self.ledger.records.remove(&key_of(path));
        if let Some(roster) = &mut self.roster {
            roster.files.remove(path);
        }
    }

    /// Keeps a file that was passed over from falling behind `lookback_days`.
    pub fn note_postponed(&mut self, path: &str) {
        if self.planner.options.lookback_days.is_some() && self.planner.options.mode.resumes() {
            self.ledger.mark_due(path);
        }
    }

    /// Ends a run, whether or not all of its files loaded.
    pub fn close(&mut self, plan: &Plan) {
        self.note_copies(&plan.copies);
        if self.planner.options.mode.mirrors() {
            return;
        }
        let TableContext { source, table, .. } = self.context;
        if self.planner.options.lookback_days.is_some() {
            for (file, verdict) in table.files.iter().zip(&plan.verdicts) {
                if verdict.is_postponed() {
                    self.note_postponed(&file.file.lasting_path());
                } else if let (Verdict::Skip(_), Some(record)) =
                    (verdict, self.ledger.records.get_mut(&key_of_file(&file.file)))
                {
                    record.unmark(Mark::Due);
                }
            }
            for error in &source.unreadable {
                self.note_postponed(&error.path);
            }
        }
        self.advance_horizon();
        self.planner.sweep(&table.files, &source.archives.closed, &mut self.ledger);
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
        if self.ledger.records.values().all(LoadedFile::is_placeholder) && !state.bookmarks.contains_key(&table.name) {
            return;
        }
        // Gone before its successor is made, since each may be tens of megabytes.
        state.bookmarks.remove(&table.name);
        let bookmark = Bookmark {
            rejects: table.rejects.clone().unwrap_or_else(|| self.bookmark.rejects.clone()),
            schema,
            files: self.ledger.encode(),
            paths: self.roster.as_ref().map(Roster::encode).unwrap_or_default(),
            ..self.bookmark.without_files()
        };
        state.set_bookmark(&table.name, bookmark);
        state.entries.insert(source.entry.key.clone(), entry_mark(&source.entry));
    }
}
