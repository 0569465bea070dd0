//! Carries out a plan's changes on a writer, in order.

mod files;
mod in_hand;
mod removals;
mod report;

use std::sync::Arc;

use anyhow::Result;

use self::in_hand::FileInHand;
use super::commit::Progress;
use super::history::{dating_of_all, dating_of_file};
use super::prepare::live_schema::LiveSchema;
use super::read::{BegunFiles, FileToRead};
use super::{Summary, TableContext};
use crate::base::error::describe;
use crate::base::log::ProgressBar;
use crate::output::{Differences, Removal, TableWriter};
use crate::plan::{Atomic, Change, Facts, Load, Overlap, Plan, Refresh};
use crate::schema::RowIds;
use crate::state::sketch::Overlaps;
use crate::state::{FileId, Role};

/// All that a load works with.
pub struct Loader<'a, 'r> {
    pub context: TableContext<'a>,
    pub facts: Facts<'a>,
    pub progress: &'r mut Progress<'a>,
    pub live: &'r mut LiveSchema,
    pub begun: Arc<BegunFiles>,
    pub writer: &'r mut dyn TableWriter,
    pub summary: &'r mut Summary,
}

pub struct Applied {
    pub outcome: Result<()>,
    /// Nothing that must change all at once is left half done.
    pub is_whole: bool,
}

/// A plan that is being applied, and how far that has come.
struct Run<'a, 'r> {
    loader: Loader<'a, 'r>,
    plan: &'r Plan,
    /// The plan's loads, and the same as the pipeline takes them.
    loads: Vec<&'r Load>,
    files: Arc<[FileToRead]>,
    differences: Option<Differences>,
    taken_ids: Arc<foldhash::HashSet<FileId>>,
    /// The rows that the ledger remembers, where a file that repeats them is warned of.
    overlaps: Option<Overlaps>,
    last_overlapping: Option<usize>,
    /// Its state will not be kept, so no file need be hashed.
    is_trial: bool,
    rows_left: Option<u64>,
    in_hand: Option<FileInHand>,
    /// How many loads have ended, well or not.
    ended: usize,
    has_skipped_a_file: bool,
    /// It has begun to replace all rows, and has not finished.
    is_replacing_all: bool,
    records: u64,
    /// The columns that no loaded file has had so far, in order.
    unseen_columns: Vec<usize>,
    bytes_done: u64,
    bar: ProgressBar,
}

impl<'a, 'r> Loader<'a, 'r> {
    /// Whatever the outcome, the progress afterwards is true.
    pub fn apply(self, plan: &'r Plan, differences: Option<Differences>) -> Applied {
        let rows_left = self.facts.policy.max_records;
        Run { differences, rows_left, ..Run::new(self, plan) }.finish()
    }

    /// Loads a few rows, for a preview.
    pub fn try_out(self, plan: &'r Plan, rows: u64) -> Result<()> {
        Run { is_trial: true, rows_left: Some(rows), ..Run::new(self, plan) }.finish().outcome
    }
}

impl<'a, 'r> Run<'a, 'r> {
    fn new(loader: Loader<'a, 'r>, plan: &'r Plan) -> Self {
        let files = loader.context.files_to_read(plan.loads());
        let columns = loader.live.schema.columns.list.iter().enumerate();
        Self {
            plan,
            loads: plan.loads().collect(),
            differences: None,
            taken_ids: Arc::default(),
            overlaps: None,
            last_overlapping: None,
            is_trial: false,
            rows_left: None,
            in_hand: None,
            ended: 0,
            has_skipped_a_file: false,
            is_replacing_all: false,
            records: 0,
            unseen_columns: columns.filter(|(_, column)| column.loaded.is_none()).map(|(index, _)| index).collect(),
            bytes_done: 0,
            bar: ProgressBar::start(&loader.context.table.name, files.iter().map(|file| file.size()).sum()),
            files,
            loader,
        }
    }

    fn finish(mut self) -> Applied {
        let mut outcome = self.apply_changes();
        let is_whole = !self.is_replacing_all && !self.is_inside_atomic_file();
        if let Some(sent) = self.in_hand.take() {
            let error = outcome.as_ref().err().map(describe);
            outcome = outcome.and(self.audit_file(&sent, error.as_deref()));
        }
        let Loader { live, summary, .. } = self.loader;
        summary.note_schema(&mut live.schema);
        summary.warnings.extend(live.schema.type_change_warnings());
        Applied { outcome, is_whole }
    }

    fn apply_changes(&mut self) -> Result<()> {
        if self.plan.leaves_orphans || self.plan.replaces_all() {
            self.loader.progress.state.bookmark.has_orphans = Some(!self.plan.replaces_all());
        }
        let are_loads = |a: &Change, b: &Change| matches!((a, b), (Change::Load(_), Change::Load(_)));
        for changes in self.plan.changes.chunk_by(are_loads) {
            match &changes[0] {
                Change::Note(edit) => self.loader.progress.state.ledger.apply(edit),
                Change::UseToken(token) => self.loader.progress.state.bookmark.reload_tokens.push(token.clone()),
                Change::Clear => self.begin_replacing_all()?,
                Change::Rebuild(rebuild) => {
                    self.loader.progress.note_rebuild_begun(rebuild.rows_before);
                    self.begin_replacing_all()?;
                }
                Change::MergeLoaded => {
                    self.remove(Removal::Repeats)?;
                    self.loader.progress.state.bookmark.row_ids = RowIds::OfValues;
                }
                Change::Move(moved) => self.loader.writer.rename(&moved.from, self.loader.context.path(moved.to)),
                Change::Load(_) => {
                    self.recall_loaded_files();
                    self.define_if_possible()?;
                    self.load_files()?;
                    if self.must_stop_after_loads() {
                        return Ok(());
                    }
                }
                Change::Remove(removal) => self.remove_file(removal)?,
                // These are reported before the first change, noted at the commit, and raised after it.
                Change::PassOver(_) | Change::Skip(_) | Change::Stop(_) => {}
            }
        }
        self.define_if_possible()?;
        if self.plan.rebuild().is_some() {
            self.finish_rebuild()?;
        }
        self.is_replacing_all = false;
        Ok(())
    }

    /// What the files that load must be told from.
    fn recall_loaded_files(&mut self) {
        let (policy, ledger) = (self.loader.facts.policy, &self.loader.progress.state.ledger);
        let held = || ledger.records().filter(|record| record.role == Role::Held);
        if policy.refresh == Refresh::Changes && self.loads.iter().any(|load| load.is_new) {
            self.taken_ids = Arc::new(held().map(|record| record.id).collect());
        }
        if policy.overlap == Overlap::KeepAndWarn {
            let (overlaps, going) = (self.overlaps.insert(Overlaps::default()), self.plan.files_whose_rows_go());
            let staying = held().filter(|record| !going.contains(&record.id));
            for (path, sketch) in staying.filter_map(|record| record.path().zip(record.sketch())) {
                overlaps.add(path, sketch);
            }
        }
    }

    fn begin_replacing_all(&mut self) -> Result<()> {
        self.is_replacing_all = true;
        self.loader.summary.deleted += self.differences.as_ref().map_or(0, |differences| differences.keys_gone);
        let Loader { facts, progress, writer, .. } = &mut self.loader;
        if facts.policy.keeps_history {
            writer.date_rows(dating_of_all(facts, &mut progress.state.bookmark.history, self.plan.loads()));
        }
        writer.remove(Removal::All { forgets_types: self.plan.finds_types_anew })
    }

    /// All the rows of one commit hold from the same moment.
    fn date_rows_of(&mut self, load: usize) -> Result<()> {
        if !self.loader.facts.policy.keeps_history || self.is_replacing_all {
            return Ok(());
        }
        self.end_transaction()?;
        let Loader { facts, progress, writer, .. } = &mut self.loader;
        writer.date_rows(dating_of_file(facts, &mut progress.state.bookmark.history, self.loads[load]));
        Ok(())
    }

    fn must_stop_after_loads(&mut self) -> bool {
        if self.plan.rebuild().is_some() && self.has_skipped_a_file {
            self.loader.summary.warn("the rebuild is not activated, since a file is unreadable");
            return true;
        }
        let has_hit_limit = self.rows_left == Some(0) && self.ended < self.loads.len();
        // A table that was cleared keeps what the limit allowed, and the next run goes on from there.
        self.is_replacing_all &= !has_hit_limit;
        self.loader.summary.has_hit_limit = has_hit_limit;
        has_hit_limit
    }

    fn finish_rebuild(&mut self) -> Result<()> {
        let Loader { progress, live, summary, .. } = &mut self.loader;
        let (before, now) = (&progress.state.bookmark.schema, live.schema.save());
        if !before.columns.is_empty() && !before.names().eq(now.names()) {
            summary.warn("the columns of its files have changed; the new schema replaces the old");
        }
        self.define()?;
        let rows = self.differences.as_ref().map_or(self.records, |differences| differences.keys);
        self.loader.progress.note_rebuild_finished(rows);
        Ok(())
    }

    /// Tells the writer the schema, if it has changed.
    fn define(&mut self) -> Result<()> {
        self.loader.live.define(self.loader.writer)
    }

    fn define_once(&mut self) -> Result<()> {
        if self.loader.live.is_defined() { Ok(()) } else { self.define() }
    }

    /// A table whose key cannot be checked yet must not be created without it.
    fn define_if_possible(&mut self) -> Result<()> {
        let schema = &self.loader.live.schema;
        let is_possible =
            !schema.columns.list.is_empty() || !schema.options.has_key && !self.loader.facts.files.is_empty();
        if is_possible { self.define_once() } else { Ok(()) }
    }

    /// Whether it has written only a part of a file that must replace its older version all at once.
    fn is_inside_atomic_file(&self) -> bool {
        let replaces = |file: &FileInHand| self.loads[file.load].replaces.is_some();
        self.loader.facts.policy.atomic == Atomic::ReplacedFile && self.in_hand.as_ref().is_some_and(replaces)
    }

    fn checkpoint(&mut self) -> Result<()> {
        if self.is_inside_atomic_file() || self.is_replacing_all {
            return Ok(());
        }
        self.loader.progress.checkpoint(self.loader.writer, &self.loader.live.schema)
    }

    fn checkpoint_if_due(&mut self) -> Result<()> {
        if self.loader.writer.is_checkpoint_due(&self.loader.progress.state) { self.checkpoint() } else { Ok(()) }
    }

    /// So that what comes next can fail, or wait for a lock, without taking back what came before.
    fn end_transaction(&mut self) -> Result<()> {
        if self.loader.context.config.capabilities.has_transactions { self.checkpoint() } else { Ok(()) }
    }
}
