//! A run's connection, and what it does between tables.

use anyhow::{Result, ensure};

use super::session::Session;
use super::side_table::SideTable;
use super::writer::PostgresWriter;
use super::{PostgresOptions, ownership, reader, state};
use crate::output::audit::{self, AuditRecord};
use crate::output::reader::StoredTable;
use crate::output::{Broken, Capabilities, Destination, OpenTable, OutputTable};
use crate::schema::SYSTEM_COLUMNS;
use crate::state::State;

pub struct Postgres {
    options: PostgresOptions,
    session: Option<Session>,
    /// When the run began, to the microsecond.
    run_at: String,
    /// The tables that this run has opened.
    opened: Vec<String>,
}

impl Postgres {
    pub fn new(options: PostgresOptions) -> Self {
        Self { options, session: None, run_at: audit::now(), opened: Vec::new() }
    }
}

fn connected<'a>(session: &'a mut Option<Session>, options: &PostgresOptions) -> Result<&'a Session> {
    let session = match session {
        Some(session) => session,
        unopened => {
            let session = Session::open(options)?;
            state::create_tables(&session)?;
            unopened.insert(session)
        }
    };
    ensure!(!session.client.is_closed(), Broken);
    Ok(session)
}

impl Destination for Postgres {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_transactions: true,
            alters_tables: true,
            finds_rows_by_path: true,
            merges_rows: true,
            reserved_columns: &SYSTEM_COLUMNS,
            ..Capabilities::default()
        }
    }

    fn place(&self) -> Option<String> {
        let database = &self.session.as_ref()?.database;
        Some(format!("the schema {} of the PostgreSQL database {database}", self.options.schema))
    }

    /// It has a connection of its own, since a long listing may come before the first table.
    fn state(&mut self, _: State) -> Result<State> {
        let session = Session::open(&self.options)?;
        let state = state::read_all(&session);
        if self.options.full_refresh { Ok(state.unwrap_or_default().started_afresh()) } else { state }
    }

    fn open<'a>(&'a mut self, table: OutputTable<'a>, state: &'a mut State) -> Result<OpenTable<'a>> {
        let session = connected(&mut self.session, &self.options)?;
        self.opened.push(table.name.to_owned());
        let opened = PostgresWriter::open(session, table, state, &self.run_at);
        if opened.is_err() {
            session.roll_back().and_then(|()| ownership::unlock(session)).ok();
        }
        opened
    }

    fn read_back(&mut self, table: &str) -> Result<Option<StoredTable<'_>>> {
        reader::open(&self.options, table)
    }

    fn finish(&mut self, state: &State, failures: &[AuditRecord]) -> Result<()> {
        let session = connected(&mut self.session, &self.options)?;
        if !failures.is_empty() {
            let mut audit = SideTable::audit(session)?;
            audit.waiting.extend(failures.iter().map(|failure| failure.to_json(&self.run_at)));
            audit.flush(session)?;
        }
        for name in &self.opened {
            let entry = state.bookmarks.get(name).and_then(|bookmark| state.entries.get(&bookmark.entry));
            if let Some(entry) = entry.filter(|entry| !entry.archives_settled_for.is_empty()) {
                state::write_entry(session, name, entry)?;
            }
        }
        session.commit()
    }
}
