//! One table's changes as transactions. Each commits rows together with the state that claims them.

use anyhow::Result;
use serde_json::Value;

use super::definition::{Definition, Retyping};
use super::footprint::{Footprint, Witness};
use super::rebuild::Rebuild;
use super::rows::RowCopier;
use super::session::{Session, quoted};
use super::side_table::SideTable;
use super::state::{self, Stored};
use super::{history, keys, merging, ownership};
use crate::base::error::usage;
use crate::encode::{Block, Encoding, Reject};
use crate::output::audit::AuditRecord;
use crate::output::file_changes::FileChanges;
use crate::output::since_checkpoint::SinceCheckpoint;
use crate::output::{Dating, Encoded, OpenTable, OutputTable, RecordForm, Removal, TableWriter};
use crate::plan::HeldFile;
use crate::schema::TableSchema;
use crate::schema::metadata::{FILE_PATH, ROW_ID};
use crate::state::{PathKey, State, TableState};

/// Rejects, audit records and deletes are sent once this many wait.
const MOST_WAITING: usize = 5000;
/// Records wait for the removal of the rows that they replace, until they are this many bytes.
const MOST_HELD_BYTES: usize = 16 << 20;

/// It holds the table's lock until it commits or aborts.
pub struct PostgresWriter<'a> {
    session: &'a Session,
    table: OutputTable<'a>,
    run_state: &'a mut State,
    run_at: &'a str,
    exists: bool,
    stored: Stored,
    /// The columns that the table has had from its files.
    old_columns: Vec<String>,
    rebuild: Option<Rebuild<'a>>,
    copier: Option<RowCopier>,
    dating: Option<Dating>,
    rejects: Option<SideTable>,
    audit: Option<SideTable>,
    /// The audit's records of failures in the open transaction. They are true whatever becomes of it.
    failures: Vec<Value>,
    /// Values of `_row_id`.
    to_delete: Vec<String>,
    rows_by_path: FileChanges,
    rejects_by_path: FileChanges,
    held_records: Vec<u8>,
    since_checkpoint: SinceCheckpoint,
    /// It has committed without waiting for the server's disk.
    awaits_disk: bool,
}

impl<'a> PostgresWriter<'a> {
    pub fn open(
        session: &'a Session,
        table: OutputTable<'a>,
        run_state: &'a mut State,
        run_at: &'a str,
    ) -> Result<OpenTable<'a>> {
        let audit = table.is_audited.then(|| SideTable::audit(session)).transpose()?;
        ownership::lock_table(session, table.name)?;
        let exists = ownership::exists_and_can_go_on(session, table.name)?;
        if exists {
            ownership::take_over(session, table)?;
        }
        // Another run may have loaded it since the state was read.
        let (kept, mut stored) = match state::read_table(session, table.name) {
            Err(_) if session.options.full_refresh => Default::default(),
            read => read?,
        };
        let bookmark = kept.bookmarks.get(table.name);
        let old_columns = bookmark.iter().flat_map(|bookmark| &bookmark.schema.columns);
        let old_columns = old_columns.map(|column| column.name.clone()).collect();
        let bookmark = bookmark.filter(|_| !session.options.full_refresh);
        if let Some(owner) = bookmark.map(|bookmark| &bookmark.entry).filter(|owner| *owner != table.entry) {
            return Err(usage!("the entry {owner} has loaded this table; choose another name"));
        }
        let state = TableState::open(bookmark)?;
        if !state.has_loaded {
            stored.forget_state();
        } else if let Some(footprint) = stored.footprint.as_ref().filter(|_| !table.is_reloaded) {
            footprint.refuse_older_copy(session, table.name)?;
        }
        run_state.bookmarks.remove(table.name);
        if let Some(bookmark) = bookmark {
            run_state.bookmarks.insert(table.name, bookmark.without_files());
        }
        let writer = Self {
            session,
            table,
            run_state,
            run_at,
            exists,
            stored,
            old_columns,
            rebuild: None,
            copier: None,
            dating: None,
            rejects: None,
            audit,
            failures: Vec::new(),
            to_delete: Vec::new(),
            rows_by_path: FileChanges::default(),
            rejects_by_path: FileChanges::default(),
            held_records: Vec::new(),
            since_checkpoint: SinceCheckpoint::nothing(),
            awaits_disk: false,
        };
        Ok(OpenTable { writer: Box::new(writer), state })
    }

    /// Sends all that waits, within the open transaction.
    fn flush(&mut self) -> Result<()> {
        let session = self.session;
        session.failing(self.flush_by_path())?;
        self.flush_rows()?;
        if !self.to_delete.is_empty() {
            session.begin()?;
            let statement =
                format!("DELETE FROM {} WHERE {} = ANY ($1)", session.table(self.table.name), quoted(ROW_ID));
            session.query(&statement, &[&std::mem::take(&mut self.to_delete)])?;
        }
        for side_table in self.rejects.iter_mut().chain(&mut self.audit) {
            side_table.flush(session)?;
        }
        Ok(())
    }

    /// Frees the session for other statements.
    fn flush_rows(&mut self) -> Result<()> {
        self.copier.as_mut().map_or(Ok(()), |copier| copier.flush(self.session))
    }

    fn footprint(&mut self) -> &mut Footprint {
        self.stored.footprint.get_or_insert_default()
    }

    fn flush_by_path(&mut self) -> Result<()> {
        let session = self.session;
        if self.rows_by_path.is_empty() && self.rejects_by_path.is_empty() {
            return Ok(());
        }
        self.flush_rows()?;
        self.rows_by_path.flush(session, self.table.name, true)?;
        if let Some(name) = self.table.rejects {
            self.rejects_by_path.flush(session, name, false)?;
        }
        match &mut self.copier {
            Some(copier) => copier.write(session, &std::mem::take(&mut self.held_records)),
            None => Ok(()),
        }
    }

    fn delete_repeats(&mut self) -> Result<()> {
        self.flush()?;
        self.footprint().newest = None;
        let definition = self.copier.as_ref().map(|copier| &copier.definition);
        let has_paths = |definition: &&Definition| definition.columns.iter().any(|column| column.name == FILE_PATH);
        let Some(definition) = definition.filter(has_paths) else { return Ok(()) };
        self.session.begin()?;
        self.session.run(&merging::delete_repeats(definition, &self.session.table(self.table.name)))
    }

    fn flush_if_full(&mut self) -> Result<()> {
        let records: usize = self.rejects.iter().chain(&self.audit).map(|table| table.waiting.len()).sum();
        let is_full = records + self.to_delete.len() >= MOST_WAITING || self.held_records.len() >= MOST_HELD_BYTES;
        if is_full { self.flush() } else { Ok(()) }
    }

    fn create_rejects(&mut self) -> Result<()> {
        if let Some(name) = self.table.rejects.filter(|_| self.rejects.is_none()) {
            self.rejects = Some(SideTable::rejects(self.session, name)?);
            if self.session.options.shard.is_some() {
                self.session.commit()?;
            }
        }
        Ok(())
    }

    fn begin_rebuild(&mut self, forgets_types: bool) -> Result<()> {
        let (session, name) = (self.session, self.table.name);
        if !self.exists {
            return Ok(());
        }
        self.create_rejects()?;
        session.begin()?;
        if let Some(rejects) = self.table.rejects {
            session.run(&format!("DELETE FROM {}", session.table(rejects)))?;
        }
        if session.options.full_refresh {
            state::start_afresh(session, name)?;
        }
        let (has_key, forgets_types) = (!self.table.keys.is_empty(), forgets_types || session.options.full_refresh);
        self.rebuild = Some(Rebuild::begin(session, name, has_key, forgets_types, self.old_columns.clone())?);
        Ok(())
    }

    fn finish_rebuild(&mut self) -> Result<()> {
        let (session, name, Some(rebuild)) = (self.session, self.table.name, self.rebuild.take()) else {
            return Ok(());
        };
        if let Some(definition) = rebuild.finish()? {
            self.copier = Some(self.make_fit(definition)?);
        }
        self.footprint().find_newest(session, name)
    }

    /// Makes or alters the table, and gives what takes its records.
    fn make_fit(&mut self, mut definition: Definition) -> Result<RowCopier> {
        let (session, name) = (self.session, self.table.name);
        // Readers and other shards wait for an altered table until the commit.
        let commits_at_once = (self.exists || session.options.shard.is_some()) && !session.is_in_transaction();
        let mut changes = self.exists.then(|| definition.changes(session, Retyping::default())).transpose()?;
        if changes.as_ref().is_none_or(|changes| !changes.is_empty()) {
            // Another shard may be doing the same.
            ownership::lock_definition(session, name)?;
            if !self.exists && !ownership::exists_and_can_go_on(session, name)? {
                definition.create(session)?;
                state::start_afresh(session, name)?;
            }
            self.exists = true;
            changes.insert(definition.changes(session, Retyping::default())?).apply(session)?;
            if commits_at_once {
                session.commit()?;
            }
        }
        let changes = changes.unwrap_or_default();
        definition.own_key = Some(changes.own_key);
        self.footprint().own_key.clone_from(&definition.own_key);
        Ok(RowCopier::new(definition, changes.needs_casts))
    }

    /// Keeps other shards from altering the table during the transaction, and sees what they have done before it.
    fn hold_definition(&mut self) -> Result<()> {
        let session = self.session;
        if let Some(copier) = &mut self.copier
            && session.options.shard.is_some()
            && !session.is_in_transaction()
        {
            session.begin()?;
            session.run(&format!("LOCK {} IN ROW EXCLUSIVE MODE", session.table(self.table.name)))?;
            let changes = copier.definition.changes(session, Retyping::default())?;
            copier.needs_casts = changes.needs_casts || !changes.is_empty();
        }
        Ok(())
    }

    fn commit_so_far(&mut self, state: &TableState, is_last: bool) -> Result<()> {
        self.flush()?;
        if is_last && self.awaits_disk {
            self.session.begin()?;
        } else if !is_last && self.session.is_in_transaction() {
            self.session.run("SET LOCAL synchronous_commit = off")?;
        }
        self.session.failing(self.finish_rebuild())?;
        if let Some((copier, dating)) = self.copier.as_ref().zip(self.dating.as_mut()) {
            self.session.failing(history::follow(self.session, &copier.definition, *dating))?;
            dating.covers_all = false;
        }
        if self.exists {
            self.stored.write(self.session, self.table.name, state, self.table.entry_mark)?;
        }
        self.session.commit()?;
        self.run_state.set_bookmark(self.table.name, state.bookmark.without_files(), self.table.entry_mark);
        self.failures.clear();
        self.since_checkpoint = SinceCheckpoint::nothing();
        Ok(())
    }

    fn take_back(&mut self) -> Result<()> {
        // An open COPY ends with its sink.
        self.copier = None;
        self.session.roll_back()?;
        if let Some(audit) = &mut self.audit {
            audit.waiting = std::mem::take(&mut self.failures);
            audit.flush(self.session)?;
        }
        self.session.commit()
    }
}

impl TableWriter for PostgresWriter<'_> {
    fn encoding(&self, _: &TableSchema) -> RecordForm {
        Encoding::Copy.into()
    }

    fn define(&mut self, schema: &TableSchema) -> Result<()> {
        self.flush()?;
        self.create_rejects()?;
        let mut definition = Definition::of(self.table.name, schema, self.stored.footprint.as_ref());
        definition.keeps_history = self.table.keeps_history;
        let copier = match &mut self.rebuild {
            Some(rebuild) => rebuild.define(definition),
            None => self.make_fit(definition),
        };
        self.copier = Some(self.session.failing(copier)?);
        self.footprint().own_columns = schema.metadata().into_iter().map(|column| column.name).collect();
        Ok(())
    }

    fn write(&mut self, rows: Encoded) -> Result<()> {
        self.hold_definition()?;
        let (Some(copier), Block::Copy(records)) = (&mut self.copier, rows.block) else {
            unreachable!("a table is defined before its records, which are asked for as COPY data");
        };
        self.since_checkpoint.rows += rows.records + rows.rejects.len() as u64;
        if let Some(rejects) = &mut self.rejects {
            rejects.waiting.extend(rows.rejects.iter().map(Reject::to_json));
        }
        // A merged row may not be written, and another shard may write over a key's.
        let may_vanish =
            copier.definition.merges || self.session.options.shard.is_some() && !self.table.keys.is_empty();
        if let Some(footprint) = self.stored.footprint.as_mut().filter(|_| rows.records > 0) {
            let witness = Witness { path: rows.file.path().to_owned(), modified: rows.file.meta.modified.seconds() };
            footprint.newest = (footprint.has_lineage() && !may_vanish).then_some(witness);
        }
        self.session.begin()?;
        if self.rows_by_path.is_empty() {
            copier.write(self.session, &records.0[rows.span])?;
        } else {
            self.held_records.extend_from_slice(&records.0[rows.span]);
        }
        self.flush_if_full()
    }

    fn remove(&mut self, removal: Removal) -> Result<()> {
        match removal {
            Removal::All { forgets_types } => self.session.failing(self.begin_rebuild(forgets_types)),
            Removal::Repeats => self.delete_repeats(),
            Removal::Rows { .. } | Removal::RejectsByPath { .. } if self.rebuild.is_some() => Ok(()),
            Removal::Rows { file, after_row, is_replaced } => {
                if is_replaced && self.rows_by_path.is_empty() {
                    self.flush_rows()?;
                    keys::refuse_cascades(self.session, self.table.name)?;
                }
                self.footprint().newest.take_if(|newest| PathKey::of_path(&newest.path) == file.key);
                self.rows_by_path.remove(file, after_row);
                Ok(())
            }
            Removal::RejectsByPath { file, after_row } => {
                self.rejects_by_path.remove(file, after_row);
                Ok(())
            }
            Removal::RejectsById(..) => unreachable!("its rejects have no ids"),
            Removal::Places(file, places) => {
                self.footprint().newest.take_if(|_| places.contains(&1));
                let prefix = file.row_id_prefix();
                for place in places {
                    self.to_delete.push(format!("{prefix}{place}"));
                    self.since_checkpoint.rows += 1;
                    self.flush_if_full()?;
                }
                Ok(())
            }
        }
    }

    fn rename(&mut self, file: &HeldFile, to: &str) {
        // A key must stay as it is.
        if !self.table.keys.iter().any(|key| key == FILE_PATH) {
            self.rows_by_path.rename(file, to);
            if let Some(newest) =
                self.footprint().newest.as_mut().filter(|newest| PathKey::of_path(&newest.path) == file.key)
            {
                to.clone_into(&mut newest.path);
            }
        }
        if self.table.rejects.is_some() {
            self.rejects_by_path.rename(file, to);
        }
    }

    fn date_rows(&mut self, dating: Dating) {
        self.dating = Some(dating);
    }

    fn audit(&mut self, record: AuditRecord) -> Result<()> {
        if let Some(audit) = &mut self.audit {
            let json = record.to_json(self.run_at);
            self.failures.extend(record.action.outlasts_rollback().then(|| json.clone()));
            audit.waiting.push(json);
        }
        self.flush_if_full()
    }

    fn is_checkpoint_due(&self, _: &TableState) -> bool {
        self.since_checkpoint.calls_for_checkpoint(self.session.options.checkpoint_rows)
    }

    /// The last commit waits for the disk, and with that for all before it. A crash of the server before then takes back
    /// rows and state together.
    fn checkpoint(&mut self, state: &TableState) -> Result<()> {
        self.commit_so_far(state, false)?;
        self.awaits_disk = true;
        Ok(())
    }

    fn commit(mut self: Box<Self>, state: &TableState) -> Result<()> {
        let committed = self.session.check_not_failed().and_then(|()| self.commit_so_far(state, true));
        let released = if committed.is_ok() { ownership::unlock(self.session) } else { self.abort(None) };
        committed.and(released)
    }

    fn abort(mut self: Box<Self>, _: Option<&TableState>) -> Result<()> {
        let taken_back = self.take_back();
        taken_back.and(ownership::unlock(self.session))
    }
}
