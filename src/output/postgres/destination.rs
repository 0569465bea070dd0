//! The calls of the engine, as transactions.

use anyhow::Result;
use serde_json::{Value, json};

use super::PostgresOptions;
use super::definition::Definition;
use super::rows::RowCopier;
use super::session::{Session, quoted};
use super::state::{self, Saved};
use crate::base::error::usage;
use crate::encode::{Block, Encoding, REJECT_COLUMNS, Reject};
use crate::output::audit::{self, Action, AuditRecord};
use crate::output::since_checkpoint::SinceCheckpoint;
use crate::output::{Destination, Encoded, Stream};
use crate::schema::TableSchema;
use crate::schema::metadata::ROW_ID;
use crate::state::State;

/// Rejects, audit records and deletes are sent once this many wait.
const MOST_WAITING: usize = 5000;

pub struct Postgres {
    session: Session,
    options: PostgresOptions,
    table: Option<OpenTable>,
    /// The tables that this run has had in hand.
    finished: Vec<String>,
    audit: Option<Definition>,
    audited: Vec<Value>,
    /// Of the open transaction. They are true whatever becomes of it.
    failures: Vec<Value>,
    run_at: String,
    unclaimed: SinceCheckpoint,
}

/// The table whose lock is held.
#[derive(Default)]
struct OpenTable {
    name: String,
    exists: bool,
    copier: Option<RowCopier>,
    rejects: Option<Definition>,
    rejected: Vec<Value>,
    /// Values of `_row_id`.
    deleted: Vec<String>,
    /// What the last commit kept.
    saved: Saved,
    /// The columns that an emptied table had from its files.
    old_columns: Vec<String>,
}

impl Postgres {
    pub fn open(options: &PostgresOptions, audits: bool) -> Result<Self> {
        let session = Session::open(options)?;
        state::create(&session, options)?;
        let mut audit = None;
        if audits {
            let definition = Definition::fixed(audit::STREAM, &audit::COLUMNS, &audit::KEYS);
            create_own_table(&session, options, &definition)?;
            session.commit()?;
            audit = Some(definition);
        }
        let (options, run_at, unclaimed) = (options.clone(), audit::now(), SinceCheckpoint::none());
        Ok(Self {
            session,
            options,
            table: None,
            finished: Vec::new(),
            audit,
            audited: Vec::new(),
            failures: Vec::new(),
            run_at,
            unclaimed,
        })
    }

    /// Sends all that waits, within the open transaction.
    fn flush(&mut self) -> Result<()> {
        let session = &self.session;
        if let Some(table) = &mut self.table {
            table.copier.iter_mut().try_for_each(|copier| copier.flush(session))?;
            if !table.deleted.is_empty() {
                session.begin()?;
                let statement =
                    format!("DELETE FROM {} WHERE {} = ANY ($1)", session.table(&table.name), quoted(ROW_ID));
                session.query(&statement, &[&std::mem::take(&mut table.deleted)])?;
            }
            table
                .rejects
                .iter()
                .try_for_each(|rejects| insert(session, rejects, std::mem::take(&mut table.rejected)))?;
        }
        self.audit.iter().try_for_each(|audit| insert(session, audit, std::mem::take(&mut self.audited)))
    }

    fn flush_if_full(&mut self) -> Result<()> {
        let waiting = self.table.as_ref().map_or(0, |table| table.deleted.len() + table.rejected.len());
        if waiting + self.audited.len() >= MOST_WAITING { self.flush() } else { Ok(()) }
    }

    /// Makes or alters the table, and returns whether its records need casts.
    fn define(&mut self, definition: &Definition, is_fresh: bool) -> Result<bool> {
        let (Some(table), session, options) = (&mut self.table, &self.session, &self.options) else { return Ok(false) };
        let commits_at_once = options.shard.is_some() && !session.is_in_transaction();
        if table.exists
            && let changes = definition.changes(session, is_fresh)?
            && changes.is_empty()
        {
            return Ok(changes.needs_casts);
        }
        // Another shard may be doing the same.
        state::lock_definition(session, options, &table.name)?;
        if !table.exists && !state::check_owner(session, options, &table.name, false)? {
            definition.create(session)?;
            state::forget(session, &table.name)?;
            table.saved.write(session, options, &table.name)?;
        }
        table.exists = true;
        let changes = definition.changes(session, is_fresh)?;
        changes.apply(session)?;
        if commits_at_once {
            session.commit()?;
        }
        Ok(changes.needs_casts)
    }

    /// Keeps other shards from altering the table during the transaction, and sees what they have done before it.
    fn hold_definition(&mut self) -> Result<()> {
        let Some(copier) = self.table.as_mut().and_then(|table| table.copier.as_mut()) else { return Ok(()) };
        if self.options.shard.is_some() && !self.session.is_in_transaction() {
            self.session.begin()?;
            self.session.run(&format!("LOCK {} IN ROW EXCLUSIVE MODE", self.session.table(&copier.definition.name)))?;
            let changes = copier.definition.changes(&self.session, false)?;
            copier.needs_casts = changes.needs_casts || !changes.is_empty();
        }
        Ok(())
    }

    /// A column that a view needs stays.
    fn drop_old_columns(&mut self) -> Result<()> {
        let Some(OpenTable { name, copier: Some(copier), old_columns, .. }) = &mut self.table else { return Ok(()) };
        copier.flush(&self.session)?;
        for old in
            old_columns.drain(..).filter(|old| copier.definition.columns.iter().all(|column| column.name != *old))
        {
            self.session.attempt(&format!("ALTER TABLE {} DROP {}", self.session.table(name), quoted(&old)))?;
        }
        Ok(())
    }

    fn take_back(&mut self, state: &mut State) -> Result<()> {
        self.audited = std::mem::take(&mut self.failures);
        // An open COPY ends with its sink.
        let Some(OpenTable { name, .. }) = self.table.take() else { return Ok(()) };
        state.bookmarks.remove(&name);
        self.session.roll_back()?;
        let options = PostgresOptions { full_refresh: false, ..self.options.clone() };
        state.absorb(state::read(&self.session, &options, Some(&name))?);
        self.flush()?;
        self.session.commit()
    }
}

/// For the audit and for rejects, which all shards write to.
fn create_own_table(session: &Session, options: &PostgresOptions, definition: &Definition) -> Result<()> {
    if !state::check_owner(session, options, &definition.name, true)? {
        state::lock_definition(session, options, &definition.name)?;
        if !state::check_owner(session, options, &definition.name, true)? {
            definition.create(session)?;
        }
    }
    Ok(())
}

fn insert(session: &Session, definition: &Definition, records: Vec<Value>) -> Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let (table, names, columns) =
        (session.table(&definition.name), definition.column_names(), definition.column_list());
    let statement = format!(
        "INSERT INTO {table} ({names}) SELECT * FROM json_to_recordset($1::text::json) AS record({columns}) ON CONFLICT DO NOTHING"
    );
    session.begin()?;
    session.query(&statement, &[&Value::Array(records).to_string()]).map(drop)
}

impl Destination for Postgres {
    fn encoding(&self, _: Stream, _: &TableSchema) -> Encoding {
        Encoding::Copy
    }

    fn is_transactional(&self) -> bool {
        true
    }

    fn begin_table(&mut self, name: &str, entry: &str, state: &mut State) -> Result<()> {
        // A source that could not be read has left records for the audit.
        self.flush()?;
        self.session.commit()?;
        self.failures.clear();
        let (session, options) = (&self.session, &self.options);
        state::lock_table(session, options, name)?;
        let exists = state::check_owner(session, options, name, false)?;
        // Another run may have loaded it since the state was read.
        let mut kept = state::read(session, &PostgresOptions { full_refresh: false, ..options.clone() }, Some(name))
            .or_else(|error| if options.full_refresh { Ok(State::default()) } else { Err(error) })?;
        let bookmark = kept.bookmarks.get(name);
        let old_columns =
            bookmark.iter().flat_map(|bookmark| &bookmark.schema.columns).map(|column| column.name.clone()).collect();
        match bookmark.map(|bookmark| &bookmark.entry) {
            _ if options.full_refresh => kept = State::default(),
            Some(owner) if owner != entry => {
                return Err(usage!("the entry {owner} has loaded this table; choose another name"));
            }
            _ => {}
        }
        let saved = Saved::of(&kept, name)?;
        state.bookmarks.remove(name);
        state.absorb(kept);
        self.table = Some(OpenTable { name: name.to_owned(), exists, saved, old_columns, ..OpenTable::default() });
        Ok(())
    }

    fn announce(&mut self, stream: Stream, schema: &TableSchema) -> Result<()> {
        self.flush()?;
        let (Some(table), session) = (&mut self.table, &self.session) else { return Ok(()) };
        let is_first = table.copier.is_none();
        if let Some(name) = stream.rejects.filter(|_| is_first) {
            let rejects = table.rejects.insert(Definition::fixed(name, &REJECT_COLUMNS, &[]));
            create_own_table(session, &self.options, rejects)?;
            if self.options.shard.is_some() {
                session.commit()?;
            }
        }
        if !stream.replaces_all {
            table.old_columns.clear();
        } else if is_first && table.exists {
            // Unlike TRUNCATE, this lets readers go on seeing the old rows until the commit.
            session.begin()?;
            for name in [stream.name].into_iter().chain(stream.rejects) {
                session.run(&format!("DELETE FROM {}", session.table(name)))?;
            }
            if self.options.full_refresh {
                state::forget(session, stream.name)?;
            }
        }
        let definition = Definition::of(stream.name, schema);
        let needs_casts = self.define(&definition, is_first && stream.replaces_all && self.options.full_refresh)?;
        if let Some(table) = &mut self.table {
            table.copier = Some(RowCopier::new(definition, needs_casts));
        }
        Ok(())
    }

    fn write(&mut self, _: Stream, rows: Encoded) -> Result<()> {
        self.hold_definition()?;
        let (Some(OpenTable { copier: Some(copier), rejected, .. }), Block::Copy(records)) =
            (&mut self.table, rows.block)
        else {
            unreachable!("a table is announced before its records, which are asked for as COPY data");
        };
        self.unclaimed.rows += rows.records + rows.rejects.len() as u64;
        self.unclaimed.bytes += rows.span.len() as u64;
        rejected.extend(rows.rejects.iter().map(Reject::to_json));
        self.session.begin()?;
        copier.write(&self.session, &records.0[rows.span])?;
        self.flush_if_full()
    }

    fn delete(&mut self, _: Stream, key: &[u8]) -> Result<()> {
        let key: Value = serde_json::from_slice(&[b"{", key, b"}"].concat())?;
        let (Some(table), Some(row_id)) = (&mut self.table, key[ROW_ID].as_str()) else {
            unreachable!("only replaced files delete rows by key");
        };
        table.deleted.push(row_id.to_owned());
        self.unclaimed.rows += 1;
        self.flush_if_full()
    }

    fn audit(&mut self, record: AuditRecord) -> Result<()> {
        if self.audit.is_some() {
            let json = record.to_json(&self.run_at);
            self.failures.extend(matches!(record.action, Action::Failed).then(|| json.clone()));
            self.audited.push(json);
        }
        self.flush_if_full()
    }

    fn keeps_state(&self) -> bool {
        true
    }

    fn activate(&mut self, _: Stream, _: u64) -> Result<()> {
        Ok(())
    }

    fn is_checkpoint_due(&self, growth: u64) -> bool {
        let state_bytes = self.table.as_ref().and_then(|table| table.saved.bookmark.as_ref()).map_or(0, String::len);
        self.unclaimed.calls_for_checkpoint(self.options.checkpoint_rows, state_bytes as u64 + growth)
    }

    fn checkpoint(&mut self, state: &State) -> Result<usize> {
        self.flush()?;
        let (session, options) = (&self.session, &self.options);
        if let Some(table) = &mut self.table {
            let saved = Saved::of(state, &table.name)?;
            // Until something has loaded, the table's types are not fixed.
            if saved.bookmark.is_none() {
                return Ok(0);
            }
            if table.exists && (saved != table.saved || session.is_in_transaction()) {
                saved.write(session, options, &table.name)?;
            }
            table.saved = saved;
        } else {
            for name in std::mem::take(&mut self.finished) {
                let entry = state.bookmarks.get(&name).and_then(|bookmark| state.entries.get(&bookmark.entry));
                if let Some(entry) = entry.filter(|entry| !entry.archives_settled_for.is_empty()) {
                    state::write_entry(session, options, &name, &json!(entry).to_string())?;
                }
            }
        }
        session.commit()?;
        self.failures.clear();
        self.unclaimed = SinceCheckpoint::none();
        Ok(0)
    }

    fn end_table(&mut self, state: &mut State, keeps: bool) -> Result<bool> {
        let Some(name) = self.table.as_ref().map(|table| table.name.clone()) else {
            return state::unlock(&self.session).map(|()| false);
        };
        let has_loaded = state.bookmarks.contains_key(&name);
        let is_undone = !keeps || self.session.has_failed.get();
        let mut outcome = Ok(());
        if has_loaded && !is_undone {
            outcome = self.drop_old_columns().and_then(|()| self.checkpoint(state).map(drop));
        }
        if is_undone || !has_loaded || outcome.is_err() {
            outcome = outcome.and(self.take_back(state));
        }
        self.table = None;
        self.finished.push(name);
        outcome.and(state::unlock(&self.session)).map(|()| is_undone)
    }

    fn is_broken(&self) -> bool {
        self.session.client.is_closed()
    }
}
