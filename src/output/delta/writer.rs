//! One table's changes as commits. Each holds rows together with the state that claims them.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::columns::{Definition, OwnColumns, StoredType};
use super::draft::Draft;
use super::history::Change;
use super::journal::{Entry, Journal, SideTables};
use super::packing::Packers;
use super::settle::Settled;
use super::state::{Stored, next_number};
use super::table::{EPOCH, Table};
use super::transaction::Claim;
use super::upkeep;
use crate::base::error::usage;
use crate::base::log;
use crate::encode::{Block, Encoding};
use crate::output::audit::AuditRecord;
use crate::output::since_checkpoint::SinceCheckpoint;
use crate::output::{Dating, Encoded, OpenTable, OutputTable, RecordForm, Removal, TableWriter};
use crate::plan::HeldFile;
use crate::schema::TableSchema;
use crate::schema::metadata::FILE_PATH;
use crate::state::{State, TableState};

pub const FORESTALLED: &str = "another run has loaded this table meanwhile; nothing more was changed";

pub struct DeltaWriter<'a> {
    table: Table<'a>,
    sides: SideTables<'a>,
    output: OutputTable<'a>,
    run_state: &'a mut State,
    run_at: &'a str,
    lease: Lease,
    stored: Stored,
    draft: Draft,
    packers: Packers,
    journal: Journal,
    dating: Option<Dating>,
    /// Entries that came where no error could be given.
    moves: Vec<Entry>,
    /// The audit's records of failures since the last commit. They are true whatever becomes of it.
    failures: Vec<Value>,
    since_checkpoint: SinceCheckpoint,
    has_committed: bool,
    /// Rows may have been lost, so no state that claims them may be committed.
    has_failed: bool,
}

/// What this run has built on. Another run that changes it has forestalled this one.
struct Lease {
    epoch: Option<String>,
    number: Option<i64>,
    /// No shard's state counts any more.
    starts_afresh: bool,
    /// It has loaded nothing that a state of the table claims.
    is_fresh: bool,
}

impl Lease {
    /// The epoch of the next commit.
    fn check(&self, table: &Table) -> Result<String> {
        let (epoch, number) = (table.property(EPOCH), table.state_number()?);
        if epoch == self.epoch.as_deref() {
            ensure!(number == self.number, FORESTALLED);
            let kept = epoch.filter(|_| !self.starts_afresh);
            return Ok(kept.map_or_else(|| next_number(None).to_string(), str::to_owned));
        }
        // Another shard may have made the table, or started it afresh.
        table.check_can_go_on(number)?;
        match epoch {
            Some(epoch) if self.is_fresh && number.is_none() => Ok(epoch.to_owned()),
            _ => bail!(FORESTALLED),
        }
    }
}

impl<'a> DeltaWriter<'a> {
    pub fn open(
        table: Table<'a>,
        mut sides: SideTables<'a>,
        output: OutputTable<'a>,
        run_state: &'a mut State,
        run_at: &'a str,
    ) -> Result<OpenTable<'a>> {
        let (options, number) = (table.options, table.state_number()?);
        let mut stored = match Stored::read(&table) {
            Err(_) if options.full_refresh => Stored::default(),
            read => read?,
        };
        if let Some(journal) = stored.file.journal.filter(|&number| table.has_journal(number)) {
            sides.play(&table, journal)?;
        }
        let starts_afresh = options.full_refresh || stored.is_emptied(&table);
        if !options.full_refresh {
            table.check_can_go_on(number)?;
        }
        if let Some(number) = number.filter(|_| !starts_afresh && !output.is_reloaded) {
            table.refuse_older_copy(number)?;
        }
        if starts_afresh && !options.full_refresh {
            log::info(format!("{}: the table was emptied, so it loads afresh", output.name));
        }
        let own_columns = stored.file.columns.clone();
        if starts_afresh {
            stored = Stored::default();
        }
        // Another run may have loaded it since the state was read.
        let kept = stored.to_state(&table, output.name)?;
        let bookmark = kept.bookmarks.get(output.name);
        if let Some(owner) = bookmark.map(|bookmark| &bookmark.entry).filter(|owner| *owner != output.entry) {
            return Err(usage!("the entry {owner} has loaded this table; choose another name"));
        }
        run_state.bookmarks.remove(output.name);
        if let Some(bookmark) = bookmark {
            run_state.bookmarks.insert(output.name, bookmark.without_files());
        }
        let epoch = table.property(EPOCH).map(str::to_owned);
        let mut writer = Self {
            lease: Lease { epoch, number, starts_afresh, is_fresh: bookmark.is_none() },
            packers: Packers::new(&table.folder, options.threads),
            draft: Draft::new(Definition::fixed(&[]), own_columns),
            table,
            sides,
            output,
            run_state,
            run_at,
            stored,
            journal: Journal::default(),
            dating: None,
            moves: Vec::new(),
            failures: Vec::new(),
            since_checkpoint: SinceCheckpoint::nothing(),
            has_committed: false,
            has_failed: false,
        };
        // Its old types and rejects count for nothing, unless other shards may be loading it already.
        if bookmark.is_none() && options.shard.is_none() {
            writer.clear();
        }
        Ok(OpenTable { writer: Box::new(writer), state: TableState::open(bookmark)? })
    }

    fn clear(&mut self) {
        self.draft.clears = true;
        self.moves.extend(self.sides.rejects.is_some().then_some(Entry::ClearRejects));
    }

    fn note(&mut self, entry: Option<Entry>) -> Result<()> {
        self.moves.drain(..).chain(entry).try_for_each(|entry| self.journal.add(&self.table, &entry))
    }

    fn failing(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        ensure!(!self.has_failed, "the rows since the last commit were not all stored, so they are taken back");
        step(self).inspect_err(|_| self.has_failed = true)
    }

    fn commit_draft(&mut self, state: &TableState) -> Result<()> {
        if self.table.version.is_none() && self.draft.definition.columns.is_empty() {
            return Ok(());
        }
        self.note(None)?;
        let next = Draft::new(self.draft.definition.clone(), OwnColumns::new());
        let draft = Draft { written: self.packers.finish()?, ..std::mem::replace(&mut self.draft, next) };
        if let Some(dating) = self.dating.as_mut().filter(|_| draft.clears || !draft.written.is_empty()) {
            self.journal.add(&self.table, &Entry::History(Change::of(&self.table, &draft, *dating)?))?;
            dating.covers_all = false;
        }
        let journal = std::mem::take(&mut self.journal).store(&self.table, next_number(self.lease.number))?;
        let (entry, mut own_columns) = (self.output.entry_mark, draft.own_columns.clone());
        let is_stored = journal.is_none() && self.stored.holds(&state.bookmark, &state.ledger, entry);
        let names: Vec<String> = draft.definition.columns.iter().map(|column| column.name.clone()).collect();
        let (keys, mut claimed) = (draft.definition.keys.clone(), None);
        let is_made = self.table.commit(draft, &mut |table, settled| {
            own_columns = columns_after(&own_columns, &names, settled);
            let fits = table.version.as_ref().is_some_and(|version| version.snapshot.schema() == settled.schema);
            if is_stored && fits && !settled.changes_rows() && table.keys() == keys {
                return Ok(None);
            }
            let (epoch, mut file) =
                (self.lease.check(table)?, self.stored.followed_by(&state.bookmark, &state.ledger, entry));
            let held = table.version.as_ref().map_or(0, |version| version.files.len());
            file.has_rows = held + settled.kept.len() + settled.rewritten.len() > settled.removed.len();
            (file.columns, file.journal) = (own_columns.clone(), journal);
            let tests_store = !table.options.root.is_local() && self.lease.is_fresh;
            let stored = file.write(table, self.lease.number.max(journal), tests_store)?;
            let mut properties = table.shard_properties();
            properties.insert(EPOCH.to_owned(), epoch.clone());
            let progress = stored.number.map(|number| (table.application(&epoch), number));
            claimed = Some((stored, epoch));
            Ok(Some(Claim { progress, properties, is_compaction: false }))
        })?;
        self.draft.own_columns = own_columns;
        if let Some((stored, epoch)) = claimed.filter(|_| is_made) {
            self.lease = Lease { epoch: Some(epoch), number: stored.number, starts_afresh: false, is_fresh: false };
            (self.stored, self.has_committed) = (stored, true);
        }
        self.run_state.set_bookmark(self.output.name, state.bookmark.without_files(), entry);
        self.failures.clear();
        self.since_checkpoint = SinceCheckpoint::nothing();
        journal.map_or(Ok(()), |number| self.sides.play(&self.table, number))?;
        self.sides.create_missing()
    }
}

/// Those that the tap has written and the table still has. Of one that it has written now, the type is noted.
fn columns_after(before: &OwnColumns, written: &[String], settled: &Settled) -> OwnColumns {
    let mut columns = before.clone();
    columns.retain(|name, _| settled.schema.field(name).is_some());
    let type_of = |name: &String| StoredType::of_held(&settled.schema.field(name)?.data_type);
    columns.extend(written.iter().filter_map(|name| Some((name.clone(), type_of(name)?))));
    columns
}

impl TableWriter for DeltaWriter<'_> {
    fn encoding(&self, _: &TableSchema) -> RecordForm {
        Encoding::Columns.into()
    }

    fn define(&mut self, schema: &TableSchema) -> Result<()> {
        self.failing(|writer| {
            let Self { draft, table, .. } = writer;
            draft.definition = Definition::of(schema)?;
            // Where the table cannot take them, no row need be read.
            match table.version.as_ref().filter(|_| !draft.clears) {
                Some(version) => draft.definition.beside_rows(&version.snapshot.schema(), &draft.own_columns).map(drop),
                None => Ok(()),
            }
        })
    }

    fn write(&mut self, rows: Encoded) -> Result<()> {
        let Block::Columns(block) = rows.block else { unreachable!("records are asked for as columns") };
        self.since_checkpoint.rows += rows.records + rows.rejects.len() as u64;
        self.failing(|writer| {
            rows.rejects.iter().try_for_each(|reject| writer.note(Some(Entry::Reject(reject.to_json()))))?;
            writer.packers.add(block.slice(rows.span.start, rows.span.len()), block)
        })
    }

    fn remove(&mut self, removal: Removal) -> Result<()> {
        match removal {
            Removal::All { .. } => self.clear(),
            Removal::Repeats => self.draft.removes_repeats = true,
            Removal::Rows { file, after_row, .. } => self.draft.by_path.remove(file, after_row),
            Removal::RejectsByPath { file, after_row } => {
                self.moves.push(Entry::RemoveRejects { file: file.key.0, after_row })
            }
            Removal::RejectsById(..) => unreachable!("its rejects have no ids"),
            Removal::Places(file, places) => {
                self.draft.removed_ids.entry(file.row_id_prefix()).or_default().push(places)
            }
        }
        Ok(())
    }

    fn rename(&mut self, file: &HeldFile, to: &str) {
        // A key must stay as it is.
        if !self.output.keys.iter().any(|key| key == FILE_PATH) {
            self.draft.by_path.rename(file, to);
        }
        if self.sides.rejects.is_some() {
            self.moves.push(Entry::MoveRejects { file: file.key.0, to: to.to_owned() });
        }
    }

    fn date_rows(&mut self, dating: Dating) {
        self.dating = Some(dating);
    }

    fn audit(&mut self, record: AuditRecord) -> Result<()> {
        if self.sides.audit.is_none() {
            return Ok(());
        }
        let json = record.to_json(self.run_at);
        self.failures.extend(record.action.outlasts_rollback().then(|| json.clone()));
        if self.has_failed { Ok(()) } else { self.failing(|writer| writer.note(Some(Entry::Audit(json)))) }
    }

    fn is_checkpoint_due(&self, _: &TableState) -> bool {
        self.since_checkpoint.calls_for_checkpoint(self.table.options.checkpoint_rows)
    }

    fn checkpoint(&mut self, state: &TableState) -> Result<()> {
        self.failing(|writer| writer.commit_draft(state))?;
        upkeep::checkpoint_if_due(&mut self.table).ok();
        Ok(())
    }

    fn commit(mut self: Box<Self>, state: &TableState) -> Result<()> {
        if let Err(error) = self.failing(|writer| writer.commit_draft(state)) {
            self.abort(None).ok();
            return Err(error);
        }
        upkeep::tidy(&mut self.table, self.has_committed);
        upkeep::remove_old_states(&self.table, &self.stored);
        Ok(())
    }

    fn abort(mut self: Box<Self>, _: Option<&TableState>) -> Result<()> {
        let Some(audit) = self.sides.audit.as_mut().filter(|_| !self.failures.is_empty()) else { return Ok(()) };
        self.failures.drain(..).try_for_each(|failure| audit.add(failure))?;
        audit.commit(None)
    }
}
