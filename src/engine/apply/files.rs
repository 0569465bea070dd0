//! Writes the rows of the files that load, as the pipeline gives them.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::in_hand::FileInHand;
use super::{Loader, Run};
use crate::base::error::describe;
use crate::base::file_error::{ErrorKind, FileError};
use crate::encode::Block;
use crate::engine::identify::hash_of_rows;
use crate::engine::read::{Consumer, EncodedChunk, FileEnd, Job, Resampled, Sketching, Start, drive, drive_from};
use crate::output::audit::AuditRecord;
use crate::output::{Encoded, RecordForm};
use crate::plan::{Changed, Refresh, SkipReason, TakesBack, explain_failure};
use crate::schema::Room;
use crate::state::FileId;
use crate::store::Delivery;
use crate::table::TableFile;

impl<'a> Run<'a, '_> {
    pub(super) fn load_files(&mut self) -> Result<()> {
        self.loader.progress.state.ledger.reserve_for(self.files.len());
        drive(&Arc::clone(&self.files), self)?;
        self.finish_atomic_file()
    }

    /// Finishes a replaced file despite `max_records_per_run`.
    fn finish_atomic_file(&mut self) -> Result<()> {
        let Some(load) = self.in_hand.as_ref().map(|file| file.load).filter(|_| self.is_inside_atomic_file()) else {
            return Ok(());
        };
        let row = self.loader.progress.record(self.file(load)).map_or(0, |record| record.rows);
        let (all, rows_left) = (Arc::clone(&self.files), self.rows_left.take());
        self.files = all[..=load].into();
        let outcome = drive_from(&Arc::clone(&self.files), Some(Start { load, row }), self);
        (self.files, self.rows_left) = (all, rows_left);
        outcome
    }

    pub(super) fn file(&self, load: usize) -> &'a TableFile {
        &self.loader.facts.files[self.loads[load].file]
    }

    /// Before the first row of a file, or else its end, the rows that give way to it are removed.
    fn take_file_in_hand(&mut self, load: usize, id: FileId) -> Result<FileInHand> {
        if let Some(sent) = self.in_hand.take() {
            return Ok(sent);
        }
        self.date_rows_of(load)?;
        let sent = self.begin_file(load, id);
        self.with_file_in_hand(sent, Self::make_room_for)
    }

    /// If the step fails, the file stays in hand, as one that is half done.
    fn with_file_in_hand(
        &mut self,
        sent: FileInHand,
        step: impl FnOnce(&mut Self, &FileInHand) -> Result<()>,
    ) -> Result<FileInHand> {
        match step(self, &sent) {
            Ok(()) => Ok(sent),
            Err(error) => {
                self.in_hand = Some(sent);
                Err(error)
            }
        }
    }

    fn hold_back_after(&mut self, load: usize) -> Result<()> {
        for later in load + 1..self.files.len() {
            let file = self.file(later);
            self.loader.summary.skip(SkipReason::HeldBack, file.file.path());
            self.audit(AuditRecord::held_back(&self.loader.context.table.name, file))?;
        }
        Ok(())
    }

    /// For a file whose bytes will not show what has become of it.
    fn know_by_rows(&mut self, file: &TableFile, rows: u64) {
        match hash_of_rows(self.loader.context, file, rows) {
            Ok(Some(hash)) if !self.is_trial => self.loader.progress.note_hash_of_rows(file, rows, hash),
            Ok(_) => {}
            Err(error) => self.loader.summary.warn(format!(
                "{} could not be read once more, so it will load whole if its bytes change: {}",
                file.file.path(),
                describe(&error)
            )),
        }
    }

    /// A generated file's bytes differ with each download. And the totals and notes that end a growing file are moved
    /// down or become data, so it is known by the rows above them.
    fn know_by_rows_if_needed(&mut self, file: &TableFile, end: &FileEnd) {
        let policy = self.loader.facts.policy;
        let footer = if policy.changed == Changed::AddTail { end.rows.skipped_at_end } else { 0 };
        let is_compared =
            policy.compares_content() || file.file.meta.changes_unseen && policy.refresh != Refresh::Always;
        let is_generated = file.file.meta.delivery == Delivery::Generated && is_compared;
        if end.tail.is_some() && !self.is_trial && (footer > 0 || is_generated) {
            self.know_by_rows(file, end.rows.all - footer);
        }
    }
}

impl Consumer for Run<'_, '_> {
    fn job(&self, start: Start) -> Job {
        let Loader { context, facts, live, writer, .. } = &self.loader;
        let RecordForm { encoding, version } = writer.encoding(&live.schema);
        let job = context.job(&live.schema, encoding, &self.files, start);
        Job {
            layout: job.layout.with_version(version),
            unchanged: self
                .differences
                .as_ref()
                .map(|differences| Arc::clone(&differences.unchanged))
                .unwrap_or_default(),
            taken_ids: Arc::clone(&self.taken_ids),
            sketching: facts.policy.keeps_sketches().then(|| Sketching {
                from_load: self.first_load_in_detail(),
                watches_dates: facts.policy.takes_back != TakesBack::No,
            }),
            begun: Arc::clone(&self.loader.begun),
            needs_digests: !self.is_trial,
            most_rows: self.rows_left,
            ..job
        }
    }

    fn rows(&mut self, load: usize, block: &Block, chunk: EncodedChunk) -> Result<()> {
        let EncodedChunk { id, span, first_row, content, mut outcome, ends_file } = chunk;
        if outcome.rows_read == 0 {
            return Ok(());
        }
        let file = self.file(load);
        // Should the rest of a replaced file fail, the files before it need not be taken back too.
        if self.in_hand.is_none() && self.loads[load].replaces.is_some() && !ends_file {
            self.end_transaction()?;
        }
        let mut sent = self.take_file_in_hand(load, id)?;
        let first_reject = (id, u64::from(sent.rejects) + 1);
        self.remark_on_overlap(&mut sent, outcome.sketch.as_ref());
        if self.loader.context.config.writes_audit {
            sent.tally.add(outcome.tally.clone());
        }
        sent.add(&mut outcome);
        let sent = self.with_file_in_hand(sent, |run, sent| {
            run.define_once()?;
            let (records, rejects) = (outcome.tally.records, &outcome.rejects);
            run.loader.writer.write(Encoded { file: &file.file, block, span, records, rejects, first_reject })?;
            // A row with no record overwrites nothing, so an older version's row would stay in its place.
            outcome.empty_places.iter().try_for_each(|&place| run.remove_places(sent, place..=place))
        })?;
        self.loader.progress.note_rows(file, self.record_of_part(&sent, content, first_row + outcome.rows_read));
        self.in_hand = Some(sent);
        self.records += outcome.tally.records;
        self.loader.summary.tally.add(outcome.tally);
        self.rows_left = self.rows_left.map(|left| left - outcome.rows_read);
        self.bar.reach(self.bytes_done + content.len);
        // The end of a small file comes next, and makes a better checkpoint.
        let is_small = file.file.meta.size <= self.loader.context.config.chunk_bytes as u64;
        if is_small { Ok(()) } else { self.checkpoint_if_due() }
    }

    fn end(&mut self, load: usize, mut end: FileEnd) -> Result<ControlFlow<()>> {
        let (file, sent) = (self.file(load), self.take_file_in_hand(load, end.id)?);
        let mut sent = self.with_file_in_hand(sent, |run, sent| run.remove_surplus(sent, end.rows.all))?;
        self.loader.progress.note_rows(file, self.record_at_end(&sent, &end));
        self.note_findings(&mut sent, std::mem::take(&mut end.findings));
        self.remark_on_columns(&mut sent, end.rows.all);
        self.audit_file(&sent, None)?;
        if let Some((overlaps, sketch)) = self.overlaps.as_mut().zip(sent.sketch.as_ref()) {
            overlaps.add(file.file.path(), sketch);
        }
        self.know_by_rows_if_needed(file, &end);
        let (path, summary) = (file.file.path(), &mut self.loader.summary);
        self.loader.live.schema.evidence_for_later |= end.evidence;
        summary.files += 1;
        if end.tail.is_none() {
            summary.remarks.insert(format!(
                "{path} ends inside a quoted field, so the rest of it waits for its writer until the next run"
            ));
        }
        self.ended += 1;
        self.bytes_done += file.file.meta.size;
        self.checkpoint_if_due().map(ControlFlow::Continue)
    }

    fn failed(&mut self, load: usize, error: FileError) -> Result<ControlFlow<()>> {
        let (file, policy) = (self.file(load), self.loader.facts.policy);
        let path = file.file.path();
        if self.is_inside_atomic_file() {
            self.hold_back_after(load)?;
            bail!(explain_failure(path, error, 0));
        }
        let has_sent_rows = self.in_hand.is_some();
        let sent = self.in_hand.take().unwrap_or(FileInHand { load, ..FileInHand::default() });
        self.audit_file(&sent, Some(&error.to_string()))?;
        // Mending a file changes the bytes that were read with its last good rows.
        let may_be_mended = error.kind.is_in_file() || error.kind == ErrorKind::Refused;
        if has_sent_rows && may_be_mended && policy.refresh == Refresh::Changes && policy.compares_content() {
            self.know_by_rows(file, self.loader.progress.record(file).map_or(0, |record| record.rows));
        }
        self.loader.progress.note_waiting(file);
        self.ended += 1;
        if policy.skips(&error) {
            self.has_skipped_a_file = true;
            self.loader.summary.skip(SkipReason::Unreadable, path);
            self.loader.summary.note_passed_over(path, &error);
            return Ok(ControlFlow::Continue(()));
        }
        self.hold_back_after(load)?;
        bail!(explain_failure(path, error, sent.records))
    }

    fn resample(&mut self, at: Start) -> Result<Resampled> {
        self.end_transaction()?;
        let outcome = self.loader.live.resample(self.loader.context, &self.files[at.load].file, at)?;
        // A limit may stop the run before the next file.
        if self.rows_left.is_none() {
            let Loader { context, live, .. } = &mut self.loader;
            let known = live.schema.columns.list.len();
            live.look_ahead(*context, &self.files, at.load)?;
            self.unseen_columns.extend(known..live.schema.columns.list.len());
        }
        self.define().map(|()| outcome)
    }

    fn widen(&mut self, column: usize, room: Room) -> Result<()> {
        self.end_transaction()?;
        self.loader.live.schema.make_room(column, room);
        self.define()
    }
}
