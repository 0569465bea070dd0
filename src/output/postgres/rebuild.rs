//! Replaces all the rows of a table, while readers go on seeing the old ones.
//!
//! A table with no key is emptied, and takes the new rows as they come. Those of a keyed table wait in a staging table,
//! and at the end only the rows that differ are touched. So do the rows that need the table altered, since that locks
//! readers out until the commit.

use anyhow::Result;

use super::definition::{Definition, ORDER, Retyping, WantedColumn};
use super::rows::{self, RowCopier};
use super::session::{Session, quoted, quoted_list};
use super::types::sql_type;
use super::{history, keys, types};

pub struct Rebuild<'a> {
    session: &'a Session,
    name: &'a str,
    /// The user has given the table a key.
    has_key: bool,
    forgets_types: bool,
    /// The columns that the table has had from its files.
    old_columns: Vec<String>,
    /// The table as it is to be.
    wanted: Option<Definition>,
    is_staged: bool,
}

impl<'a> Rebuild<'a> {
    pub fn begin(
        session: &'a Session,
        name: &'a str,
        has_key: bool,
        forgets_types: bool,
        old_columns: Vec<String>,
    ) -> Result<Self> {
        let rebuild = Self { session, name, has_key, forgets_types, old_columns, wanted: None, is_staged: false };
        if !has_key {
            keys::refuse_cascades(session, name)?;
            rebuild.delete_all()?;
        }
        Ok(rebuild)
    }

    /// Unlike TRUNCATE, this lets readers go on seeing the old rows until the commit.
    fn delete_all(&self) -> Result<()> {
        self.session.run(&format!("DELETE FROM {}", self.session.table(self.name)))
    }

    fn staging_name(&self) -> String {
        format!("_lakefiles_rebuilt_{}", self.session.id)
    }

    fn retyping(&self, drops_values: bool) -> Retyping {
        Retyping { forgets_types: self.forgets_types, drops_values }
    }

    /// Gives what takes the records of this definition.
    pub fn define(&mut self, definition: Definition) -> Result<RowCopier> {
        let session = self.session;
        let changes = definition.changes(session, self.retyping(false))?;
        let staging = definition.for_staging(self.staging_name());
        self.wanted = Some(definition.clone());
        if !self.has_key && !self.is_staged && changes.is_empty() {
            return Ok(RowCopier::new(definition, changes.needs_casts));
        }
        if !std::mem::replace(&mut self.is_staged, true) {
            rows::create_staging(session, &session.table(&staging.name), &staging.column_list())?;
        }
        let changes = staging.changes(session, Retyping::default())?;
        changes.apply(session)?;
        Ok(RowCopier::new(staging, changes.needs_casts))
    }

    /// Once every record has been flushed. Gives the table's definition, if there has been one.
    pub fn finish(self) -> Result<Option<Definition>> {
        let Some(mut wanted) = self.wanted.clone() else { return self.delete_all().map(|()| None) };
        wanted.own_key = Some(self.make_fit(&wanted)?);
        if self.is_staged {
            let (table, staged) = (self.session.table(self.name), self.session.table(&self.staging_name()));
            match self.has_key {
                true => self.apply_differences(&wanted, &table, &staged)?,
                false => self.session.run(&rows::upsert(&wanted, &table, &staged))?,
            }
            self.session.run(&format!("DROP TABLE {staged}"))?;
        }
        for old in self.old_columns.iter().filter(|old| wanted.columns.iter().all(|column| column.name != **old)) {
            self.retire_column(old)?;
        }
        Ok(Some(wanted))
    }

    /// It keeps as much of the old rows as the new types and key allow. Gives the key that is the tap's own.
    fn make_fit(&self, wanted: &Definition) -> Result<Vec<String>> {
        let changes = wanted.changes(self.session, self.retyping(false))?;
        if !changes.attempt(self.session)?
            && !wanted.changes(self.session, self.retyping(true))?.attempt(self.session)?
        {
            keys::refuse_cascades(self.session, self.name)?;
            self.delete_all()?;
            changes.apply(self.session)?;
        }
        Ok(changes.own_key)
    }

    /// A row whose values are the same stays as it is, with the `_file_path` that it has.
    fn apply_differences(&self, wanted: &Definition, table: &str, staged: &str) -> Result<()> {
        let held_types = types::of_table(self.session, self.name)?;
        let (mut converted, mut same_key, mut differs, mut updates) = (vec![], vec![], vec![], vec![]);
        for column @ WantedColumn { name, kind, .. } in &wanted.columns {
            let (is_key, held_type, name) = (wanted.keys.contains(name), &held_types[name], quoted(name));
            converted.push(format!("{name}::{held_type} AS {name}"));
            // Not every type has an equality, and some have a loose one.
            let as_text = if held_type == sql_type(*kind) { "" } else { "::text" };
            let [held, new] = ["held", "new"].map(|row| column.comparable(&format!("{row}.{name}{as_text}")));
            if is_key {
                same_key.push(format!("held.{name} = new.{name}"));
            } else {
                updates.push(format!("{name} = new.{name}"));
                differs.extend(column.is_compared.then(|| format!("{held} IS DISTINCT FROM {new}")));
            }
        }
        let (keys, names, same_key) = (quoted_list(&wanted.keys), wanted.column_names(), same_key.join(" AND "));
        let new = format!("(SELECT {} FROM {staged}) new", converted.join(", "));
        if wanted.positions > 0 {
            self.session.run(&rows::drop_earlier_children(wanted, staged))?;
        }
        self.session.run(&format!(
            "DELETE FROM {staged} WHERE {ORDER} IN (SELECT {ORDER} FROM (\
             SELECT {ORDER}, row_number() OVER (PARTITION BY {keys} ORDER BY {ORDER} DESC) AS age FROM {staged}\
             ) twins WHERE age > 1); ANALYZE {staged}"
        ))?;
        let (updates, differs) = (updates.join(", "), differs.join(" OR "));
        for change in [
            format!("DELETE FROM {table} held WHERE NOT EXISTS (SELECT FROM {new} WHERE {same_key})"),
            format!("UPDATE {table} held SET {updates} FROM {new} WHERE {same_key} AND ({differs})"),
            format!(
                "INSERT INTO {table} AS held ({names}) SELECT {names} FROM {new} \
                 WHERE NOT EXISTS (SELECT FROM {table} held WHERE {same_key})"
            ),
        ] {
            match wanted.keeps_history {
                true => self.session.run(&history::note_keys(
                    self.session,
                    wanted,
                    &format!("{change} RETURNING held.*"),
                ))?,
                false => self.session.run(&change)?,
            }
        }
        Ok(())
    }

    /// A column that no file has any more is dropped, unless a view, an index or the like would go with it.
    fn retire_column(&self, name: &str) -> Result<()> {
        let (table, column) = (self.session.table(self.name), quoted(name));
        let statement = "SELECT true FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid) \
            WHERE refclassid = 'pg_class'::regclass AND attrelid = $1::text::regclass AND attname = $2 LIMIT 1";
        match self.session.holds(statement, &[&table, &name])? {
            true => self.session.run(&format!("UPDATE {table} SET {column} = NULL WHERE {column} IS NOT NULL")),
            false => self.session.run(&format!("ALTER TABLE {table} DROP IF EXISTS {column}")),
        }
    }
}
