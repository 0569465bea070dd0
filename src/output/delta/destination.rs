//! The folder or bucket that holds the tables, and what a run does there between them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::columns::{Definition, REFUSED_MARKS, RESERVED};
use super::draft::Draft;
use super::journal::{SideTable, SideTables};
use super::state::{self, Stored};
use super::table::{EPOCH, Table, folder_of};
use super::transaction::Claim;
use super::writer::DeltaWriter;
use super::{DeltaOptions, reader};
use crate::base::parallel;
use crate::encode::REJECT_COLUMNS;
use crate::output::audit::{self, AuditRecord};
use crate::output::reader::StoredTable;
use crate::output::{Capabilities, Destination, OpenTable, OutputTable, history_name};
use crate::state::{EntryMark, State};
use crate::store::{self, Store};
use crate::value::Type;

const TABLES_READ_AT_ONCE: usize = 8;

pub struct Delta {
    options: DeltaOptions,
    store: Option<Arc<dyn Store>>,
    /// When the run began, to the microsecond.
    run_at: String,
    /// Why the state of some tables could not be read. It is reported when they are loaded.
    unreadable: BTreeMap<String, anyhow::Error>,
    /// The tables that this run has opened.
    opened: Vec<String>,
}

impl Delta {
    pub fn new(options: DeltaOptions) -> Self {
        Self { options, store: None, run_at: audit::now(), unreadable: BTreeMap::new(), opened: Vec::new() }
    }

    fn connect(&mut self) -> Result<Arc<dyn Store>> {
        let store = match self.store.take() {
            Some(store) => store,
            None => store::connect(&self.options.root, 1).context("destination")?,
        };
        Ok(Arc::clone(self.store.insert(store)))
    }

    fn table(&self, store: &Arc<dyn Store>, name: &str) -> Result<Table<'_>> {
        Table::open(&self.options, folder_of(&self.options, store, name)?)
    }

    fn side_table(&self, store: &Arc<dyn Store>, name: &str, columns: &[(&str, Type)]) -> Result<SideTable<'_>> {
        Ok(SideTable::new(self.table(store, name)?, columns))
    }

    /// With the number of the state, by which a later one is known. `None` for a folder that has none.
    fn state_of(&self, store: &Arc<dyn Store>, name: &str) -> Result<Option<(i64, State)>> {
        let folder = folder_of(&self.options, store, name)?;
        folder.list(state::FOLDER)?;
        if folder.listed(state::FOLDER).is_empty() {
            return Ok(None);
        }
        let table = Table::open(&self.options, folder)?;
        let stored = Stored::read(&table)?;
        let state = stored.to_state(&table, name)?;
        let state = if stored.is_emptied(&table) { state.emptied() } else { state };
        Ok(stored.number.map(|number| (number, state)))
    }

    /// An entry's finished archives are known only once all its tables have loaded.
    fn note_entry(&self, store: &Arc<dyn Store>, name: &str, entry: &EntryMark) -> Result<()> {
        let mut table = self.table(store, name)?;
        let (Stored { number, mut file }, keys) = (Stored::read(&table)?, table.keys());
        if number.is_none() || file.entry == json!(entry) {
            return Ok(());
        }
        file.entry = json!(entry);
        let draft = Draft::new(Definition { keys, ..Definition::fixed(&[]) }, file.columns.clone());
        let committed = table.commit(draft, &mut |table, _| {
            if table.state_number()? != number {
                return Ok(None);
            }
            let application = table.application(table.property(EPOCH).unwrap_or_default());
            let progress = file.clone().write(table, number, false)?.number.map(|number| (application, number));
            Ok(Some(Claim { progress, ..Claim::default() }))
        });
        committed.map(drop)
    }
}

impl Destination for Delta {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_transactions: true,
            alters_tables: true,
            finds_rows_by_path: true,
            merges_rows: true,
            needs_digits: true,
            has_machine_types: true,
            reserved_columns: &RESERVED,
            refused_marks: &REFUSED_MARKS,
            ..Capabilities::default()
        }
    }

    fn place(&self) -> Option<String> {
        let root = &self.options.root;
        Some(format!("{}, as Delta tables", root.address_of("").trim_end_matches('/')))
    }

    fn state(&mut self, _: State) -> Result<State> {
        let (store, mut found) = (self.connect()?, Vec::new());
        let names =
            store.folders().with_context(|| format!("cannot list the destination {}", self.options.root.shown))?;
        let states = parallel::map(&names, TABLES_READ_AT_ONCE, |name| self.state_of(&store, name));
        for (name, state) in names.into_iter().zip(states) {
            match state {
                Ok(state) => found.extend(state),
                Err(_) if self.options.full_refresh => {}
                Err(error) => drop(self.unreadable.insert(name, error)),
            }
        }
        found.sort_by_key(|(number, _)| *number);
        let mut all = State::default();
        found.into_iter().for_each(|(_, state)| all.absorb(state));
        Ok(if self.options.full_refresh { all.started_afresh() } else { all })
    }

    fn open<'a>(&'a mut self, output: OutputTable<'a>, state: &'a mut State) -> Result<OpenTable<'a>> {
        self.unreadable.remove(output.name).map_or(Ok(()), Err)?;
        let store = self.connect()?;
        self.opened.push(output.name.to_owned());
        let sides = SideTables {
            rejects: output.rejects.map(|name| self.side_table(&store, name, &REJECT_COLUMNS)).transpose()?,
            audit: output.is_audited.then(|| self.side_table(&store, audit::STREAM, &audit::COLUMNS)).transpose()?,
            history: output.keeps_history.then(|| self.table(&store, &history_name(output.name))).transpose()?,
        };
        DeltaWriter::open(self.table(&store, output.name)?, sides, output, state, &self.run_at)
    }

    fn read_back(&mut self, table: &str) -> Result<Option<StoredTable<'_>>> {
        let store = self.connect()?;
        reader::open(self.table(&store, table)?, table)
    }

    fn finish(&mut self, state: &State, failures: &[AuditRecord]) -> Result<()> {
        let store = self.connect()?;
        if !failures.is_empty() {
            let mut audit = self.side_table(&store, audit::STREAM, &audit::COLUMNS)?;
            failures.iter().try_for_each(|failure| audit.add(failure.to_json(&self.run_at)))?;
            audit.commit(None)?;
        }
        for name in &self.opened {
            let entry = state.bookmarks.get(name).and_then(|bookmark| state.entries.get(&bookmark.entry));
            if let Some(entry) = entry.filter(|entry| !entry.archives_settled_for.is_empty()) {
                self.note_entry(&store, name, entry)?;
            }
        }
        Ok(())
    }
}
