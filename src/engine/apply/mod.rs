//! Carries out a plan: runs the pipeline, and commits its rows in order to a destination.

mod deletes;
mod rebuild;
mod report;

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail};

use self::report::FileInHand;
pub use self::report::{audit_failure, explain_failure};
use super::index::Differences;
use super::plan::copies;
pub use super::prepare::live_schema::LiveSchema;
use super::{Bookkeeper, Plan, Summary, TableContext, folder_keys};
use crate::base::error::describe;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::log::Progress;
use crate::encode::Block;
use crate::engine::read::{Consumer, EncodedChunk, FileEnd, Job, Load, Resampled, Start, Unchanged, drive, drive_from};
use crate::output::{Destination, Encoded, Stream};
use crate::schema::Digits;
use crate::state::{SkipReason, State, SyncMode};

/// About what a file adds to the state.
const STATE_BYTES_A_FILE: u64 = 36;

/// The state of this many files is cheap enough to keep after each.
const SMALL_LEDGER: usize = 2000;

/// All that a load works with.
pub struct Loader<'a, 'r> {
    pub context: TableContext<'a>,
    pub plan: &'r Plan<'a>,
    pub books: &'r mut Bookkeeper<'a>,
    pub live: &'r mut LiveSchema,
    pub destination: &'r mut dyn Destination,
    pub state: &'r mut State,
    pub summary: &'r mut Summary,
}

/// A load, and how far it has come.
struct Run<'a, 'r> {
    loader: Loader<'a, 'r>,
    stream: Stream<'a>,
    loads: Arc<[Load]>,
    /// What an index says: the rows that need not be sent, and how many keys there are.
    unchanged: Arc<Unchanged>,
    keys: Option<u64>,
    in_hand: Option<FileInHand>,
    /// The columns that no loaded file has had so far, in order.
    unseen_columns: Vec<usize>,
    rows_left: Option<u64>,
    files_since_checkpoint: u64,
    bytes_done: u64,
    progress: Progress,
}

impl Loader<'_, '_> {
    /// Reads at most `most_rows` rows. Whatever the outcome, the state afterwards is true.
    pub fn run(self, most_rows: Option<u64>, differences: Option<Differences>) -> Result<()> {
        let (context, plan, table) = (self.context, self.plan, self.context.table);
        let loads = plan.loads(context, &plan.order);
        let columns = self.live.schema.columns.list.iter().enumerate();
        let mut run = Run {
            stream: Stream {
                name: &table.name,
                rejects: table.rejects.as_deref(),
                version: plan.rebuild.as_ref().map(|rebuild| rebuild.version),
                has_tombstones: context.spec().schema.has_tombstones,
                replaces_all: plan.rebuild.is_some()
                    || !plan.order.is_empty()
                        && (context.config.full_refresh || context.spec().sync.mode == SyncMode::Full),
            },
            unchanged: Arc::default(),
            keys: None,
            in_hand: None,
            unseen_columns: columns.filter(|(_, column)| column.loaded.is_none()).map(|(index, _)| index).collect(),
            rows_left: most_rows,
            files_since_checkpoint: 0,
            bytes_done: 0,
            progress: Progress::start(&table.name, loads.iter().map(|load| load.file.file.meta.size).sum()),
            loads,
            loader: self,
        };
        let mut outcome = run.send(differences);
        let is_short = outcome.is_err() || plan.rebuild.is_some() && run.loader.summary.has_skipped_unreadable();
        run.loader.summary.is_half_done = run.is_replacing_file() || run.stream.replaces_all && is_short;
        if let Some(sent) = run.in_hand.take() {
            let error = outcome.as_ref().err().map(describe);
            outcome = outcome.and(run.audit_file(&sent, error.as_deref()));
        }
        drop(run.loads);
        let Loader { books, live, state, summary, .. } = run.loader;
        summary.units = live.schema.unit_notes().collect();
        summary.warnings.append(&mut live.schema.warnings);
        summary.warnings.extend(live.schema.type_change_warnings());
        summary.warnings.extend(folder_keys::warnings(
            context,
            &live.schema,
            plan.order.iter().map(|&index| &table.files[index]),
        ));
        summary.warnings.extend(copies::warning(context, plan, &books.ledger));
        books.close(plan);
        books.save(live.schema.save(), state);
        outcome
    }
}

impl Run<'_, '_> {
    fn send(&mut self, differences: Option<Differences>) -> Result<()> {
        if let Some(differences) = differences {
            self.begin_differences(differences)?;
        }
        // A table whose key cannot be checked yet must not be created without it.
        let (schema, table) = (&self.loader.live.schema, self.loader.context.table);
        if !schema.columns.list.is_empty() || schema.wanted_keys().is_empty() && !table.files.is_empty() {
            self.announce()?;
        }
        // Growing by doubling would hold two huge tables at once.
        let records = &mut self.loader.books.ledger.records;
        records.reserve(self.loads.len().saturating_sub(records.len()));
        drive(&Arc::clone(&self.loads), self)?;
        self.finish_replaced_file()?;
        let is_unfinished = self.loads.last().is_some_and(|load| !self.loader.books.ledger.holds(&load.file.file));
        self.loader.summary.hit_limit = self.rows_left == Some(0) && is_unfinished;
        self.remove_gone_files()?;
        self.finish_rebuild()
    }

    /// Whether a destination that changes a file's rows all at once has only some of them.
    fn is_replacing_file(&self) -> bool {
        let replaces = self.loader.context.spec().sync.replaces_files();
        replaces
            && self.loader.destination.is_transactional()
            && self.in_hand.as_ref().is_some_and(|file| file.replaces)
    }

    /// A limit cannot stop inside such a file.
    fn finish_replaced_file(&mut self) -> Result<()> {
        let Some(load) = self.in_hand.as_ref().map(|file| file.load).filter(|_| self.is_replacing_file()) else {
            return Ok(());
        };
        let row = self.loader.books.ledger.get(&self.loads[load].file.file).map_or(0, |record| record.rows);
        let (all, rows_left) = (Arc::clone(&self.loads), self.rows_left.take());
        self.loads = all[..=load].into();
        let outcome = drive_from(&Arc::clone(&self.loads), Some(Start { load, row }), self);
        (self.loads, self.rows_left) = (all, rows_left);
        outcome
    }

    fn announce(&mut self) -> Result<()> {
        self.loader.live.announce(self.stream, self.loader.destination)
    }

    fn announce_once(&mut self) -> Result<()> {
        if self.loader.live.is_announced() { Ok(()) } else { self.announce() }
    }

    fn checkpoint_if_due(&mut self) -> Result<()> {
        let growth = self.files_since_checkpoint * STATE_BYTES_A_FILE;
        if self.loader.destination.is_checkpoint_due(growth) { self.checkpoint() } else { Ok(()) }
    }

    /// It does nothing where the state would claim a part of what must be whole.
    fn checkpoint(&mut self) -> Result<()> {
        let is_inside_whole =
            self.is_replacing_file() || self.stream.replaces_all && self.loader.destination.is_transactional();
        let Loader { context, books, live, destination, state, .. } = &mut self.loader;
        if context.spec().sync.mode.resumes() && !is_inside_whole {
            self.files_since_checkpoint = 0;
            books.save(live.schema.save(), state);
            destination.checkpoint_between_rows(state)?;
        }
        Ok(())
    }

    /// Ends a transaction, so that what comes next can fail or wait for a lock by itself.
    fn commit(&mut self) -> Result<()> {
        if self.loader.destination.is_transactional() { self.checkpoint() } else { Ok(()) }
    }
}

impl Consumer for Run<'_, '_> {
    fn job(&self, start: Start) -> Job {
        let Loader { context, live, destination, .. } = &self.loader;
        let mut job = context.job(&live.schema, destination.encoding(self.stream, &live.schema), &self.loads, start);
        job.layout = job.layout.with_version(destination.version_in_rows(self.stream));
        Job {
            unchanged: Arc::clone(&self.unchanged),
            needs_digests: destination.keeps_state(),
            most_rows: self.rows_left,
            ..job
        }
    }

    fn rows(&mut self, load: usize, block: &Block, chunk: EncodedChunk) -> Result<()> {
        let EncodedChunk { span, first_row, content, mut outcome } = chunk;
        if outcome.rows_read == 0 {
            return Ok(());
        }
        let file = &Arc::clone(&self.loads)[load].file;
        let is_first = self.in_hand.is_none();
        let sent = self.take_file_in_hand(load);
        // Should it fail, the files before it need not be taken back too.
        if is_first && sent.replaces && self.loader.books.ledger.records.len() <= SMALL_LEDGER {
            self.commit()?;
        }
        self.in_hand.insert(sent).add(&mut outcome);
        self.announce_once()?;
        self.mark_rebuild_begun();
        let encoded = Encoded { block, span, records: outcome.tally.records, rejects: &outcome.rejects };
        self.loader.destination.write(self.stream, encoded)?;
        // A row with no record overwrites nothing, so an older version's row would stay in its place.
        for &place in &outcome.empty_places {
            self.delete_places(&file.file.lasting_path(), place..=place)?;
        }
        self.loader.books.note_rows(file, content, first_row + outcome.rows_read, None);
        self.loader.summary.tally.add(outcome.tally);
        self.rows_left = self.rows_left.map(|left| left - outcome.rows_read);
        self.progress.reach(self.bytes_done + content.len);
        // The end of a small file comes next, and makes a better checkpoint.
        let is_small = file.file.meta.size <= self.loader.context.config.chunk_bytes as u64;
        if is_small { Ok(()) } else { self.checkpoint_if_due() }
    }

    fn end(&mut self, load: usize, end: FileEnd) -> Result<ControlFlow<()>> {
        let file = &Arc::clone(&self.loads)[load].file;
        let (path, sent) = (file.file.path(), self.take_file_in_hand(load));
        self.delete_places(&file.file.lasting_path(), end.rows.all + 1..=u64::MAX)?;
        self.audit_file(&sent, None)?;
        self.remark_on_columns(&sent, end.rows.all);
        let Loader { books, live, summary, .. } = &mut self.loader;
        books.note_rows(file, end.content, end.rows.all, end.tail);
        books.note_by_rows(file, end.rows.skipped_at_end);
        live.schema.evidence_for_later |= end.evidence;
        summary.files += 1;
        summary.note_findings(path, end.findings);
        if end.tail.is_none() {
            summary.warn(format!(
                "{path} ends inside a quoted field, so the rest of it waits for its writer until the next run"
            ));
        }
        self.files_since_checkpoint += 1;
        self.bytes_done += file.file.meta.size;
        self.checkpoint_if_due().map(ControlFlow::Continue)
    }

    fn failed(&mut self, load: usize, error: FileError) -> Result<ControlFlow<()>> {
        let file = &Arc::clone(&self.loads)[load].file;
        if self.is_replacing_file() {
            bail!(explain_failure(file, error, 0));
        }
        let has_sent_rows = self.in_hand.is_some();
        let sent = self.take_file_in_hand(load);
        self.audit_file(&sent, Some(&error.to_string()))?;
        let Loader { context, books, summary, destination, .. } = &mut self.loader;
        if has_sent_rows && destination.keeps_state() && (error.kind.is_in_file() || error.kind == ErrorKind::Refused) {
            books.note_failure(file);
        }
        books.note_postponed(&file.file.lasting_path());
        if context.spec().skips(&error) {
            summary.skip(SkipReason::Unreadable, file.file.path());
            summary.note_skipped(file.file.path(), &error);
            return Ok(ControlFlow::Continue(()));
        }
        for later in &self.loads[load + 1..] {
            summary.skip(SkipReason::HeldBack, later.file.file.path());
        }
        bail!(explain_failure(file, error, sent.records))
    }

    fn resample(&mut self, at: Start) -> Result<Resampled> {
        self.commit()?;
        let outcome = self.loader.live.resample(self.loader.context, &self.loads[at.load].file, at)?;
        // A limit may stop the run before the next file.
        if self.rows_left.is_none() {
            let Loader { context, live, .. } = &mut self.loader;
            let known = live.schema.columns.list.len();
            live.look_ahead(*context, &self.loads, at.load)?;
            self.unseen_columns.extend(known..live.schema.columns.list.len());
        }
        self.announce().map(|()| outcome)
    }

    fn widen(&mut self, column: usize, digits: Option<Digits>) -> Result<()> {
        self.commit()?;
        match digits {
            Some(digits) => self.loader.live.schema.make_room(column, digits),
            None => self.loader.live.schema.widen(column),
        }
        self.announce()
    }
}
