//! Carries out a plan: runs the pipeline, and commits its rows in order to a destination.

mod rebuild;
mod schema;

use std::sync::Arc;

use anyhow::{Result, bail};

pub use self::schema::LiveSchema;
use super::pipeline::{Delivery, EncodedChunk, Event, FileEnd, Job, Load, Pipeline, Start};
use super::{Bookkeeper, Plan, Summary, TableContext};
use crate::base::file_error::FileError;
use crate::base::log::Progress;
use crate::encode::{Block, Halt, Layout};
use crate::output::{Destination, Encoded, Stream};
use crate::state::{SkipReason, State, SyncMode, Verdict};
use crate::table::TableFile;

/// About what a file adds to the state.
const STATE_BYTES_A_FILE: u64 = 36;

pub struct Loader<'a, 'r> {
    pub context: TableContext<'a>,
    pub plan: &'r Plan<'a>,
    pub books: &'r mut Bookkeeper<'a>,
    pub live: &'r mut LiveSchema,
    pub destination: &'r mut dyn Destination,
    pub state: &'r mut State,
    pub summary: &'r mut Summary,
}

/// How far a load has come.
struct Advance {
    loads: Arc<[Load]>,
    rows_left: Option<u64>,
    files_since_checkpoint: u64,
    bytes_done: u64,
    progress: Progress,
}

impl Advance {
    fn start_of(&self, load: usize) -> Start {
        Start { load, row: self.loads.get(load).map_or(0, |load| load.from_row) }
    }
}

impl<'a> Loader<'a, '_> {
    /// Reads at most `most_rows` rows. Whatever the outcome, the state afterwards is true.
    pub fn run(mut self, most_rows: Option<u64>) -> Result<()> {
        let outcome = self.send_rows(most_rows).and_then(|()| self.finish_rebuild());
        self.summary.warnings.append(&mut self.live.schema.warnings);
        self.books.close(&self.plan.copies);
        self.books.save(self.live.schema.save(), self.state);
        outcome
    }

    fn stream(&self) -> Stream<'a> {
        let (table, version) = (self.context.table, self.plan.rebuild.as_ref().map(|rebuild| rebuild.version));
        Stream { name: &table.name, rejects: table.rejects.as_deref(), version }
    }

    fn announce(&mut self) -> Result<()> {
        self.live.announce(self.stream(), self.destination)
    }

    fn loads(&self) -> Arc<[Load]> {
        let load = |&index: &usize| {
            let from_row = if let Verdict::Load { from_row, .. } = self.plan.verdicts[index] { from_row } else { 0 };
            Load { file: self.context.table.files[index].clone(), from_row }
        };
        self.plan.order.iter().map(load).collect()
    }

    fn send_rows(&mut self, most_rows: Option<u64>) -> Result<()> {
        // A table whose key cannot be checked yet must not be created without it.
        let (schema, table) = (&self.live.schema, self.context.table);
        if !schema.columns.list.is_empty() || schema.wanted_keys().is_empty() && !table.files.is_empty() {
            self.announce()?;
        }
        let loads = self.loads();
        // Growing by doubling would hold two huge tables at once.
        let records = &mut self.books.ledger.records;
        records.reserve(loads.len().saturating_sub(records.len()));
        let progress = Progress::start(&table.name, loads.iter().map(|load| load.file.file.meta.size).sum());
        let mut advance = Advance { loads, rows_left: most_rows, files_since_checkpoint: 0, bytes_done: 0, progress };
        let mut start = Some(advance.start_of(0));
        while let Some(at) = start.filter(|at| at.load < advance.loads.len()) {
            start = self.run_pipeline(at, &mut advance)?;
        }
        let is_unfinished = advance.loads.last().is_some_and(|load| !self.books.ledger.holds(&load.file.file));
        self.summary.hit_limit = advance.rows_left == Some(0) && is_unfinished;
        Ok(())
    }

    /// Commits until the job ends, or until it has to start anew at the place that is returned.
    fn run_pipeline(&mut self, start: Start, advance: &mut Advance) -> Result<Option<Start>> {
        let (TableContext { config, source, store, .. }, spec) = (self.context, self.context.spec());
        let loads = Arc::clone(&advance.loads);
        let mut pipeline = Pipeline::start(Job {
            store: Arc::clone(store),
            layout: Layout::new(&self.live.schema, spec.rescue, &source.entry.location.shown),
            encoding: self.destination.encoding(self.stream(), &self.live.schema),
            loads: Arc::clone(&loads),
            start,
            may_grow: spec.sync.allows_growth(),
            most_rows: advance.rows_left,
            threads: config.threads,
            chunk_bytes: config.chunk_bytes,
        })?;
        while let Some(Delivery { block, events, is_cut_ahead, .. }) = pipeline.next()? {
            for (load, event) in events {
                let file = &loads[load].file;
                match event {
                    Event::Done(end) => self.end_file(file, end, advance)?,
                    Event::Unreadable(error) => self.skip_or_fail(file, error)?,
                    Event::Rows(mut chunk) => {
                        let halt = chunk.outcome.halt.take();
                        let next_row = Start { load, row: chunk.first_row + chunk.outcome.rows_read };
                        self.commit_rows(file, &block, *chunk, advance)?;
                        match halt {
                            None => {}
                            Some(Halt::Refused(error)) => bail!(error.in_file(file.file.path())),
                            Some(Halt::Unknown) => {
                                self.live.resample(self.context, file, next_row)?;
                                self.announce()?;
                                return Ok(Some(next_row));
                            }
                            Some(Halt::Unreadable(error)) => {
                                self.skip_or_fail(file, error)?;
                                if is_cut_ahead {
                                    return Ok(Some(advance.start_of(load + 1)));
                                }
                            }
                        }
                    }
                }
            }
        }
        Ok(None)
    }

    fn commit_rows(
        &mut self,
        file: &TableFile,
        block: &Block,
        chunk: EncodedChunk,
        advance: &mut Advance,
    ) -> Result<()> {
        let EncodedChunk { span, first_row, content, outcome } = chunk;
        if outcome.rows_read == 0 {
            return Ok(());
        }
        if !self.live.is_announced() {
            self.announce()?;
        }
        self.mark_rebuild_begun();
        let encoded = Encoded { block, span, records: outcome.tally.records, rejects: &outcome.rejects };
        self.destination.write(self.stream(), encoded)?;
        self.books.note_rows(file, content, first_row + outcome.rows_read);
        self.summary.tally.add(outcome.tally);
        advance.rows_left = advance.rows_left.map(|left| left - outcome.rows_read);
        advance.progress.reach(advance.bytes_done + content.len);
        // The end of a small file comes next, and makes a better checkpoint.
        let size = file.file.meta.size;
        if content.len == size && size <= self.context.config.chunk_bytes as u64 {
            return Ok(());
        }
        self.checkpoint_if_due(advance)
    }

    fn end_file(&mut self, file: &TableFile, end: FileEnd, advance: &mut Advance) -> Result<()> {
        self.books.note_end(file, end.content, end.rows, end.tail);
        self.live.schema.evidence_for_later |= end.evidence;
        self.summary.files += 1;
        self.summary.note_findings(file.file.path(), end.findings);
        advance.files_since_checkpoint += 1;
        advance.bytes_done += file.file.meta.size;
        self.checkpoint_if_due(advance)
    }

    fn skip_or_fail(&mut self, file: &TableFile, error: FileError) -> Result<()> {
        let path = file.file.path();
        if self.context.spec().skips(&error) {
            self.summary.skip(SkipReason::Unreadable, path);
            self.summary.warn(format!("skipped {path}, to be tried again next run: {error}"));
            return Ok(());
        }
        let advice = if error.kind.is_in_file() { "; invalid_format_action: ignore would skip the file" } else { "" };
        bail!(error.in_file(path).followed_by(advice))
    }

    fn checkpoint_if_due(&mut self, advance: &mut Advance) -> Result<()> {
        // The next run of these modes starts from the top, so no STATE between their rows could be resumed.
        let resumes = !matches!(self.context.spec().sync.mode, SyncMode::Rebuild | SyncMode::Full);
        if resumes && self.destination.is_checkpoint_due(advance.files_since_checkpoint * STATE_BYTES_A_FILE) {
            advance.files_since_checkpoint = 0;
            self.books.save(self.live.schema.save(), self.state);
            self.destination.checkpoint(self.state)?;
        }
        Ok(())
    }
}
