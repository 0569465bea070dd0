//! Commits a table's rows in order, and keeps its bookmark true to what has been written.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::{Plan, Subject, Summary, entry_mark, sampling};
use crate::base::error::describe;
use crate::base::log::Progress;
use crate::config::choices::SyncMode;
use crate::encode::{Envelope, Halt, Layout};
use crate::engine::pipeline::{Delivery, Event, Job, Load, Pipeline};
use crate::format::Tail;
use crate::output::Output;
use crate::schema::TableSchema;
use crate::schema::sample::Span;
use crate::state::ledger::Record;
use crate::state::plan::{Reason, Verdict};
use crate::state::{Bookmark, State};

/// About what a file adds to the state.
const STATE_BYTES_A_FILE: u64 = 36;

pub struct Loader<'a, 'o> {
    subject: Subject<'a>,
    pub plan: Plan<'a>,
    pub schema: TableSchema,
    output: &'a mut Output<'o>,
    state: &'a mut State,
    summary: &'a mut Summary,
    loads: Arc<[Load]>,
    rows_left: Option<u64>,
    version: Option<u64>,
    /// The last SCHEMA sent.
    announced: Option<serde_json::Value>,
    /// The load last sampled for unknown headers, and over how many rows.
    last_lesson: (usize, u64),
    files_since_checkpoint: u64,
    bytes_done: u64,
    has_unreadable: bool,
}

/// Where the pipeline starts anew: a load, and a row in it.
type Restart = (usize, u64);

impl<'a, 'o> Loader<'a, 'o> {
    pub fn new(
        subject: Subject<'a>,
        plan: Plan<'a>,
        schema: TableSchema,
        output: &'a mut Output<'o>,
        state: &'a mut State,
        summary: &'a mut Summary,
    ) -> Self {
        let from_row =
            |index: usize| if let Verdict::Load { from_row, .. } = plan.verdicts[index] { from_row } else { 0 };
        let loads = plan
            .order
            .iter()
            .map(|&index| Load { file: subject.table.files[index].clone(), from_row: from_row(index) })
            .collect();
        let clock = chrono::Utc::now().timestamp_millis().unsigned_abs();
        let version = plan.rebuild.is_some().then(|| clock.max(plan.bookmark.generation.saturating_add(1)));
        Self {
            subject,
            plan,
            schema,
            output,
            state,
            summary,
            loads,
            rows_left: subject.spec().sync.max_records,
            version,
            announced: None,
            last_lesson: (usize::MAX, 0),
            files_since_checkpoint: 0,
            bytes_done: 0,
            has_unreadable: false,
        }
    }

    pub fn limited_to(mut self, rows: u64) -> Self {
        self.rows_left = Some(rows);
        self
    }

    /// Whatever the outcome, the state afterwards is true.
    pub fn run(&mut self) -> Result<()> {
        let outcome = self.send_rows().and_then(|()| self.activate());
        self.loads = Arc::default();
        self.summary.warnings.append(&mut self.schema.warnings);
        self.record_copies();
        if self.subject.spec().sync.mode != SyncMode::Rebuild {
            self.plan.advance_horizon();
            self.plan.planner.sweep(
                &self.subject.table.files,
                &self.subject.source.archives.closed,
                &mut self.plan.ledger,
            );
        }
        self.save();
        outcome
    }

    fn send_rows(&mut self) -> Result<()> {
        // A table whose key cannot be checked yet must not be created without it.
        let is_known = !self.schema.columns.list.is_empty();
        if is_known || self.schema.wanted_keys().is_empty() && !self.subject.table.files.is_empty() {
            self.announce()?;
        }
        let progress =
            Progress::start(&self.subject.table.name, self.loads.iter().map(|load| load.file.file.meta.size).sum());
        // Growing by doubling would hold two huge tables at once.
        let unrecorded = self.loads.len().saturating_sub(self.plan.ledger.records.len());
        self.plan.ledger.records.reserve(unrecorded);
        let mut start = self.start_of(0);
        while let Some(at) = start.take() {
            let mut pipeline = Pipeline::start(self.job(at))?;
            while start.is_none()
                && let Some(delivery) = pipeline.next()?
            {
                let Delivery { bytes, events, .. } = delivery;
                let mut written = 0;
                for (index, event) in events {
                    if let Some(restart) = self.commit(index, event, &bytes, &mut written, &progress)? {
                        start = Some(restart);
                        break;
                    }
                }
                pipeline.recycle(bytes);
            }
        }
        self.summary.hit_limit =
            self.rows_left == Some(0) && self.loads.last().is_some_and(|load| !self.plan.ledger.holds(&load.file.file));
        Ok(())
    }

    fn start_of(&self, index: usize) -> Option<Restart> {
        self.loads.get(index).map(|load| (index, load.from_row))
    }

    fn job(&self, start: Restart) -> Job {
        let Subject { config, source, store, table, .. } = self.subject;
        let envelope = Envelope {
            stream: &table.name,
            rejects: table.rejects.as_deref(),
            version: self.version,
            bare: self.output.uses_batches(self.version.is_some()),
            source: &source.entry.location.shown,
        };
        Job {
            store: Arc::clone(store),
            layout: Layout::new(&self.schema, &envelope),
            loads: Arc::clone(&self.loads),
            start,
            most_rows: self.rows_left,
            threads: config.threads,
            chunk_bytes: config.chunk_bytes,
        }
    }

    /// Sends a SCHEMA if it differs from the last.
    fn announce(&mut self) -> Result<()> {
        self.schema.settle_keys()?;
        let described = Some(self.schema.to_json_schema());
        if described == self.announced {
            return Ok(());
        }
        self.output.schema(&self.subject.table.name, &self.schema, self.version.is_some())?;
        let is_first = std::mem::replace(&mut self.announced, described).is_none();
        self.subject.table.rejects.iter().filter(|_| is_first).try_for_each(|stream| self.output.rejects_schema(stream))
    }

    fn commit(
        &mut self,
        index: usize,
        event: Event,
        bytes: &[u8],
        written: &mut usize,
        progress: &Progress,
    ) -> Result<Option<Restart>> {
        let load = &Arc::clone(&self.loads)[index];
        let file = &load.file.file;
        match event {
            Event::Rows { end, first_row, content, mut piece, reading } => {
                if piece.rows > 0 {
                    if self.announced.is_none() {
                        self.announce()?;
                    }
                    self.mark_rebuild_begun();
                    self.output.rows(bytes, std::mem::replace(written, end)..end, &piece.rejects, piece.rows)?;
                    self.plan.ledger.set(file, Record::new(file, content, first_row + piece.rows, None));
                    self.rows_left = self.rows_left.map(|left| left - piece.rows);
                    self.summary.tally.add(std::mem::take(&mut piece.tally));
                    progress.reach(self.bytes_done + content.len);
                }
                match piece.halt {
                    Some(Halt::Refused(message)) => bail!("{message} {}", reading.unwrap_or_default()),
                    Some(Halt::Unknown) => return self.learn(index, first_row + piece.rows).map(Some),
                    // Its end comes next, and makes a better checkpoint.
                    None if content.len == file.meta.size
                        && file.meta.size <= self.subject.config.chunk_bytes as u64 =>
                    {
                        return Ok(None);
                    }
                    None => {}
                }
            }
            Event::Done { rows, content, tail, findings, evidence } => {
                self.plan.ledger.set(file, Record::new(file, content, rows, Some(tail)));
                self.plan.bookmark.newest =
                    self.plan.bookmark.newest.max(Some(self.plan.planner.moment(&load.file).seconds()));
                self.schema.evidence_for_later |= evidence;
                self.summary.files += 1;
                self.summary.note_findings(file.path(), findings);
                self.files_since_checkpoint += 1;
                self.bytes_done += file.meta.size;
            }
            Event::Unreadable { error, .. }
                if !self.subject.spec().skip_unreadable || crate::base::interrupt::requested() =>
            {
                bail!("{}: {}; invalid_format_action: ignore would skip the file", file.path(), describe(&error))
            }
            Event::Unreadable { error, is_cut_ahead } => {
                self.has_unreadable = true;
                self.summary.skip(Reason::Unreadable, file.path());
                self.summary.warnings.insert(format!(
                    "skipped {}, to be tried again next run: {}",
                    file.path(),
                    describe(&error)
                ));
                return Ok(is_cut_ahead.then(|| self.start_of(index + 1).unwrap_or((index + 1, 0))));
            }
        }
        // The next run of these modes starts from the top, so no STATE between their rows could be resumed.
        let resumes = !matches!(self.subject.spec().sync.mode, SyncMode::Rebuild | SyncMode::Full);
        if resumes && self.output.is_checkpoint_due(self.files_since_checkpoint * STATE_BYTES_A_FILE) {
            self.files_since_checkpoint = 0;
            self.save();
            self.output.state(self.state)?;
        }
        Ok(None)
    }

    /// Samples from the row that holds an unknown header. Each time in one file it looks four times as
    /// far, so that a file whose keys keep changing is not read again for each of them.
    fn learn(&mut self, index: usize, row: u64) -> Result<Restart> {
        let (file, span) = (&self.loads[index].file, self.subject.spec().typing.sample_span);
        let rows = if self.last_lesson.0 == index { self.last_lesson.1.saturating_mul(4) } else { span };
        self.last_lesson = (index, rows);
        let sample = sampling::sample(self.subject, file, Span { from: row, rows, until: None });
        let fault = sample.fault.as_ref().map_or("its columns cannot be told apart".to_owned(), describe);
        let has_learnt = self.schema.learn(sample).with_context(|| file.file.path().to_owned())?;
        has_learnt.then_some(()).ok_or_else(|| anyhow!("{}: {fault}", file.file.path()))?;
        self.announce()?;
        Ok((index, row))
    }

    /// From its first record on, the target holds a mixture that only a finished rebuild mends.
    fn mark_rebuild_begun(&mut self) {
        if let Some(version) = self.version {
            (self.plan.bookmark.generation, self.plan.bookmark.built_with) = (version, String::new());
        }
    }

    fn activate(&mut self) -> Result<()> {
        let Some((version, built_with)) = self.version.zip(self.plan.rebuild.clone()) else { return Ok(()) };
        self.mark_rebuild_begun();
        if self.has_unreadable {
            self.summary.warnings.insert("the rebuild is not activated, since a file is unreadable".to_owned());
            return Ok(());
        }
        let shape = |saved: &crate::schema::SavedSchema| {
            saved.columns.iter().map(|column| (column.name.clone(), column.kind)).collect::<Vec<_>>()
        };
        let (old, new) = (shape(&self.plan.bookmark.schema), shape(&self.schema.save()));
        if !old.is_empty() && old != new {
            self.summary
                .warnings
                .insert("the columns of its files have changed; the new schema replaces the old".to_owned());
        }
        self.announce()?;
        self.output.activate(&self.subject.table.name, version)?;
        self.plan.bookmark.built_with = built_with;
        Ok(())
    }

    /// A copy counts as loaded only once its original has.
    fn record_copies(&mut self) {
        let Plan { copies, ledger, .. } = &mut self.plan;
        let whole = ledger.records.values().filter(|record| record.tail.is_some() && !copies.is_empty());
        let loaded: foldhash::HashMap<u64, (u64, Option<Tail>)> =
            whole.map(|record| (record.content.hash, (record.rows, record.tail))).collect();
        for &(index, content) in copies.iter() {
            if let Some(&(rows, tail)) = loaded.get(&content.hash) {
                let file = &self.subject.table.files[index].file;
                ledger.set(file, Record::new(file, content, rows, tail));
            }
        }
    }

    /// A table gets a bookmark, and with it fixed types and locks, only once something of it has loaded.
    fn save(&mut self) {
        let Subject { source, table, .. } = self.subject;
        if self.plan.ledger.records.is_empty() && !self.state.bookmarks.contains_key(&table.name) {
            return;
        }
        // Gone before its successor is made, since each may be tens of megabytes.
        self.state.bookmarks.remove(&table.name);
        let bookmark = Bookmark {
            rejects: table.rejects.clone().unwrap_or_else(|| self.plan.bookmark.rejects.clone()),
            schema: self.schema.save(),
            files: self.plan.ledger.encode(),
            ..self.plan.bookmark.without_files()
        };
        self.state.set_bookmark(&table.name, bookmark);
        self.state.entries.insert(source.entry.key.clone(), entry_mark(&source.entry));
    }
}
