//! The audit and the tables of rejects. Their records are few, and all shards write to them.

use anyhow::Result;
use serde_json::Value;

use super::definition::Definition;
use super::session::{Session, quoted};
use super::{ownership, types};
use crate::encode::REJECT_COLUMNS;
use crate::output::audit;

pub struct SideTable {
    definition: Definition,
    /// The records that have not been sent.
    pub waiting: Vec<Value>,
}

impl SideTable {
    /// It commits, so that the table stays whatever becomes of the run.
    pub fn audit(session: &Session) -> Result<Self> {
        let table = Self::create(session, Definition::fixed(audit::STREAM, &audit::COLUMNS, &audit::KEYS))?;
        // An earlier release may have made it with fewer columns.
        let held = types::of_table(session, audit::STREAM)?;
        for (name, kind) in audit::COLUMNS.into_iter().filter(|(name, _)| !held.contains_key(*name)) {
            let (audit, name, kind) = (session.table(audit::STREAM), quoted(name), types::sql_type(kind));
            session.run(&format!("ALTER TABLE {audit} ADD IF NOT EXISTS {name} {kind}"))?;
        }
        session.commit()?;
        Ok(table)
    }

    pub fn rejects(session: &Session, name: &str) -> Result<Self> {
        Self::create(session, Definition::fixed(name, &REJECT_COLUMNS, &[]))
    }

    fn create(session: &Session, definition: Definition) -> Result<Self> {
        if !ownership::exists_as_ours(session, &definition.name)? {
            ownership::lock_definition(session, &definition.name)?;
            if !ownership::exists_as_ours(session, &definition.name)? {
                definition.create(session)?;
            }
        }
        Ok(Self { definition, waiting: Vec::new() })
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn flush(&mut self, session: &Session) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let (table, names, columns) =
            (session.table(self.name()), self.definition.column_names(), self.definition.column_list());
        let statement = format!(
            "INSERT INTO {table} ({names}) SELECT * FROM json_to_recordset($1::text::json) AS record({columns}) ON CONFLICT DO NOTHING"
        );
        session.begin()?;
        session.query(&statement, &[&Value::Array(std::mem::take(&mut self.waiting)).to_string()]).map(drop)
    }
}
