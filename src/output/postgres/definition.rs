//! Makes a table, or alters it until it fits a schema.

use anyhow::{Context, Result, bail};
use chrono_tz::Tz;

use super::footprint::Footprint;
use super::ownership::MARK;
use super::session::{Session, quoted, quoted_list};
use super::types::{conversion, kind_of, sql_type, stored_type};
use super::{keys, types};
use crate::output::{VALID_FROM, VALID_TO};
use crate::schema::TableSchema;
use crate::schema::metadata::{MetadataColumn, MetadataSource, RESCUED_DATA};
use crate::value::Type;

/// Numbers the rows of a staging table.
pub const ORDER: &str = "_lakefiles_order";

#[derive(Clone)]
pub struct WantedColumn {
    pub name: String,
    pub kind: Type,
    /// It holds a value of the row, and does not only say where that was found.
    pub is_compared: bool,
    was_written: bool,
    /// For a column of the files, the type with which it was.
    loaded: Option<Type>,
    /// The config has given it another type, so the table must follow even if that is a narrower one.
    is_changed: bool,
}

impl WantedColumn {
    /// Its value in SQL, for comparing rows. That of `_rescued_data` lacks its last member, the file's path.
    pub fn comparable(&self, value: &str) -> String {
        match self.name.as_str() {
            RESCUED_DATA => format!("substring({value} FROM '^(.*)\"_file_path\":')"),
            _ => value.to_owned(),
        }
    }
}

/// A table as the records need it.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub columns: Vec<WantedColumn>,
    pub keys: Vec<String>,
    /// How many of them, at their end, are positions in lists.
    pub positions: usize,
    /// The keys that change are noted for its history.
    pub keeps_history: bool,
    /// The key that the tap has given it so far, if that is known.
    pub own_key: Option<Vec<String>>,
    /// Records end with a `_row_id` that counts a file's equal rows, and that the table does not store.
    pub merges: bool,
    zone: Tz,
}

/// What becomes of the types and values that a table has.
#[derive(Clone, Copy, Default)]
pub struct Retyping {
    /// It is loaded afresh, so its old types count for nothing.
    pub forgets_types: bool,
    /// Every row is about to be written again, so only its key need be converted.
    pub drops_values: bool,
}

/// What a table needs before it fits.
#[derive(Default)]
pub struct Changes {
    /// Each with what it is for.
    statements: Vec<(String, String)>,
    /// Some column keeps a type that records must be converted to.
    pub needs_casts: bool,
    /// The key that is the tap's own afterwards.
    pub own_key: Vec<String>,
}

impl Changes {
    pub fn add(&mut self, statement: String, purpose: String) {
        self.statements.push((statement, purpose));
    }

    pub fn is_empty(&self) -> bool {
        self.statements.is_empty()
    }

    pub fn apply(&self, session: &Session) -> Result<()> {
        self.statements
            .iter()
            .try_for_each(|(statement, purpose)| session.run(statement).with_context(|| format!("cannot {purpose}")))
    }

    /// Makes all of them or none, and says which.
    pub fn attempt(&self, session: &Session) -> Result<bool> {
        let statements: Vec<&str> = self.statements.iter().map(|(statement, _)| statement.as_str()).collect();
        Ok(self.is_empty() || session.attempt(&statements.join("; "))?)
    }
}

impl Definition {
    pub fn of(name: &str, schema: &TableSchema, footprint: Option<&Footprint>) -> Self {
        let mut columns = Vec::new();
        for column in schema.output() {
            let before = column.loaded.or(column.before_rebuild);
            columns.push(WantedColumn {
                name: column.name.clone(),
                kind: stored_type(column.kind),
                is_compared: true,
                was_written: before.is_some(),
                loaded: before.map(stored_type),
                is_changed: before.map_or(column.forced, |before| before.widen(column.kind) != column.kind),
            });
        }
        let merges = schema.options.is_merged_by_destination;
        for MetadataColumn { name, kind, value } in schema.metadata() {
            let is_compared = matches!(value, MetadataSource::Captured | MetadataSource::Rescued);
            let was_written = footprint.is_some_and(|footprint| footprint.own_columns.contains(&name));
            if !merges || value != MetadataSource::RowId {
                columns.push(WantedColumn { name, kind, is_compared, was_written, loaded: None, is_changed: false });
            }
        }
        Self {
            name: name.to_owned(),
            columns,
            keys: schema.keys.clone(),
            positions: schema.positions_in_key,
            keeps_history: false,
            own_key: footprint.and_then(|footprint| footprint.own_key.clone()),
            merges,
            zone: schema.options.typing.zone,
        }
    }

    /// For the tap's own tables.
    pub fn fixed(name: &str, columns: &[(&str, Type)], keys: &[&str]) -> Self {
        let column = |&(name, kind): &(&str, Type)| WantedColumn {
            name: name.to_owned(),
            kind,
            is_compared: false,
            was_written: false,
            loaded: None,
            is_changed: false,
        };
        Self {
            name: name.to_owned(),
            columns: columns.iter().map(column).collect(),
            keys: keys.iter().map(|&key| key.to_owned()).collect(),
            positions: 0,
            keeps_history: false,
            own_key: None,
            merges: false,
            zone: Tz::UTC,
        }
    }

    /// The same columns with no key, under another name.
    pub fn for_staging(&self, name: String) -> Self {
        let fresh = |column: &WantedColumn| WantedColumn {
            was_written: false,
            loaded: None,
            is_changed: false,
            ..column.clone()
        };
        let columns = self.columns.iter().map(fresh).collect();
        Self { name, columns, keys: Vec::new(), positions: 0, keeps_history: false, own_key: None, ..*self }
    }

    pub fn for_history(&self, name: String) -> Self {
        let mut history = self.for_staging(name);
        history
            .columns
            .extend(Self::fixed("", &[(VALID_FROM, Type::DateTime), (VALID_TO, Type::DateTime)], &[]).columns);
        history.keys = self.keys.iter().cloned().chain([VALID_FROM.to_owned()]).collect();
        history
    }

    /// All its keys, unless its rows are the elements of lists.
    pub fn parent_keys(&self) -> &[String] {
        &self.keys[..self.keys.len() - self.positions]
    }

    pub fn column_names(&self) -> String {
        quoted_list(self.columns.iter().map(|column| &column.name))
    }

    /// The columns with their types, as CREATE TABLE lists them.
    pub fn column_list(&self) -> String {
        let columns = self.columns.iter().map(|column| format!("{} {}", quoted(&column.name), sql_type(column.kind)));
        columns.collect::<Vec<_>>().join(", ")
    }

    pub fn create(&self, session: &Session) -> Result<()> {
        let (table, columns) = (session.table(&self.name), self.column_list());
        let key =
            if self.keys.is_empty() { String::new() } else { format!(", PRIMARY KEY ({})", quoted_list(&self.keys)) };
        session.run(&format!("CREATE TABLE {table} ({columns}{key}); COMMENT ON TABLE {table} IS '{MARK}'"))?;
        keys::allow_published_deletes(session, &self.name)
    }

    /// It fails where someone has taken from the table what it needs to hold the files' values.
    pub fn changes(&self, session: &Session, retyping: Retyping) -> Result<Changes> {
        let (table, mut changes) = (session.table(&self.name), Changes::default());
        let held = types::of_table(session, &self.name)?;
        for column in &self.columns {
            let (name, wanted) = (quoted(&column.name), sql_type(column.kind));
            match held.get(&column.name) {
                Some(held) if held == wanted => {}
                Some(held) => self.change_type(&table, column, held, retyping, &mut changes)?,
                None if column.was_written && !retyping.forgets_types => bail!(
                    "the loaded column {name} was dropped or renamed, so nothing was loaded. Put it back, or deselect it \
                     in a catalog; --full-refresh would load the table afresh"
                ),
                None => {
                    changes.add(format!("ALTER TABLE {table} ADD {name} {wanted}"), format!("add the column {name}"))
                }
            }
        }
        keys::change(session, &self.name, &self.keys, self.own_key.as_deref(), &mut changes)?;
        Ok(changes)
    }

    /// Another shard may have widened the column, or its owner may have given it a type of their own.
    fn change_type(
        &self,
        table: &str,
        column: &WantedColumn,
        held: &str,
        retyping: Retyping,
        changes: &mut Changes,
    ) -> Result<()> {
        let (name, from) = (quoted(&column.name), kind_of(held));
        let is_wide_enough = |from: &Type| column.loaded.is_none_or(|loaded| from.widen(loaded) == *from);
        let to = match from.filter(is_wide_enough) {
            _ if retyping.forgets_types || column.is_changed => column.kind,
            Some(from) => from.widen(column.kind),
            None => bail!(
                "the column {name} was made {held}, which cannot hold every {}, so nothing was loaded. Change it back, \
                 or choose its type in schema_overrides; --full-refresh would load the table afresh",
                sql_type(column.loaded.unwrap_or(column.kind))
            ),
        };
        changes.needs_casts |= to != column.kind || Some(to) == from;
        if Some(to) != from {
            let is_dropped = retyping.drops_values && !self.keys.contains(&column.name);
            let value = if is_dropped { "NULL".to_owned() } else { conversion(&name, from, to, self.zone) };
            let new = sql_type(to);
            changes.add(
                format!("ALTER TABLE {table} ALTER {name} TYPE {new} USING {value}"),
                format!("change the column {name} from {held} to {new}, so it is left as it is (see schema_overrides)"),
            );
        }
        Ok(())
    }
}
