//! Makes a table, or alters it until it fits a schema.

use anyhow::{Context, Result};
use chrono_tz::Tz;

use super::ownership::MARK;
use super::session::{Session, quoted, quoted_list};
use crate::schema::TableSchema;
use crate::schema::metadata::{MetadataColumn, MetadataSource};
use crate::value::Type;

const TYPES: [(Type, &str); 7] = [
    (Type::Integer, "bigint"),
    (Type::Number, "numeric"),
    (Type::String, "text"),
    (Type::Boolean, "boolean"),
    (Type::Date, "date"),
    (Type::DateTime, "timestamp with time zone"),
    (Type::Object, "jsonb"),
];

fn stored_type(kind: Type) -> Type {
    match kind {
        Type::Binary => Type::String,
        Type::Array => Type::Object,
        other => other,
    }
}

fn sql_type(kind: Type) -> &'static str {
    TYPES.iter().find(|(own, _)| *own == kind).map_or("text", |(_, name)| name)
}

#[derive(Clone)]
pub struct WantedColumn {
    pub name: String,
    pub kind: Type,
    /// It holds a value of the row, and does not only say where that was found.
    pub is_compared: bool,
    /// The config has given it another type, so the table must follow even if that is a narrower one.
    is_changed: bool,
}

/// A table as the records need it.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub columns: Vec<WantedColumn>,
    pub keys: Vec<String>,
    /// Records end with a `_row_id` that counts a file's equal rows, and that the table does not store.
    pub merges: bool,
    zone: Tz,
}

/// What a table needs before it fits.
#[derive(Default)]
pub struct Changes {
    /// Each with what it is for.
    statements: Vec<(String, String)>,
    /// Some column keeps a type that records must be converted to.
    pub needs_casts: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.statements.is_empty()
    }

    pub fn apply(&self, session: &Session) -> Result<()> {
        self.statements
            .iter()
            .try_for_each(|(statement, purpose)| session.run(statement).with_context(|| format!("cannot {purpose}")))
    }
}

impl Definition {
    pub fn of(name: &str, schema: &TableSchema) -> Self {
        let mut columns = Vec::new();
        for column in schema.output() {
            let before = column.loaded.or(column.before_rebuild);
            let is_changed = before.map_or(column.forced, |before| before.widen(column.kind) != column.kind);
            columns.push(WantedColumn {
                name: column.name.clone(),
                kind: stored_type(column.kind),
                is_compared: true,
                is_changed,
            });
        }
        let merges = schema.options.is_merged_by_destination;
        for MetadataColumn { name, kind, value } in schema.metadata() {
            let is_compared = matches!(value, MetadataSource::Captured | MetadataSource::Rescued);
            if !merges || value != MetadataSource::RowId {
                columns.push(WantedColumn { name, kind, is_compared, is_changed: false });
            }
        }
        Self { name: name.to_owned(), columns, keys: schema.keys.clone(), merges, zone: schema.options.typing.zone }
    }

    /// For the tap's own tables.
    pub fn fixed(name: &str, columns: &[(&str, Type)], keys: &[&str]) -> Self {
        let column = |&(name, kind): &(&str, Type)| WantedColumn {
            name: name.to_owned(),
            kind,
            is_compared: false,
            is_changed: false,
        };
        let keys = keys.iter().map(|&key| key.to_owned()).collect();
        Self {
            name: name.to_owned(),
            columns: columns.iter().map(column).collect(),
            keys,
            merges: false,
            zone: Tz::UTC,
        }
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
        session.run(&format!("CREATE TABLE {table} ({columns}{key}); COMMENT ON TABLE {table} IS '{MARK}'"))
    }

    /// With `forgets_types`, the table has been emptied and its old types count for nothing.
    pub fn changes(&self, session: &Session, forgets_types: bool) -> Result<Changes> {
        let (table, mut changes) = (session.table(&self.name), Changes::default());
        let held = session.query(
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute \
             WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped",
            &[&table],
        )?;
        let held: foldhash::HashMap<&str, &str> = held.iter().map(|row| (row.get(0), row.get(1))).collect();
        for column in &self.columns {
            let (name, wanted) = (quoted(&column.name), sql_type(column.kind));
            let Some(&held) = held.get(column.name.as_str()) else {
                changes
                    .statements
                    .push((format!("ALTER TABLE {table} ADD {name} {wanted}"), format!("add the column {name}")));
                continue;
            };
            // Another shard may have widened the column, or its owner may have given it a type of their own.
            let from = TYPES.iter().find(|(_, name)| *name == held).map(|(kind, _)| *kind);
            let to = if forgets_types || column.is_changed {
                Some(column.kind)
            } else {
                from.map(|from| from.widen(column.kind))
            };
            changes.needs_casts |= to != Some(column.kind);
            if let Some(to) = to.filter(|&to| Some(to) != from) {
                let (conversion, new) =
                    (if forgets_types { "NULL".to_owned() } else { self.conversion(&name, from, to) }, sql_type(to));
                changes.statements.push((
                    format!("ALTER TABLE {table} ALTER {name} TYPE {new} USING {conversion}"),
                    format!(
                        "change the column {name} from {held} to {new}, so it is left as it is (see schema_overrides)"
                    ),
                ));
            }
        }
        self.change_key(session, &mut changes)?;
        Ok(changes)
    }

    /// It fails for a value that the new type would round, cut or read another way.
    fn conversion(&self, column: &str, from: Option<Type>, to: Type) -> String {
        let (new, zone) = (sql_type(to), self.zone.name());
        let refusal = format!("('cannot convert ' || {column})::{new}");
        match (from, to) {
            (Some(Type::Integer), Type::Number) => column.to_owned(),
            (Some(Type::Number), Type::Integer) => {
                format!("CASE WHEN {column} = trunc({column}) THEN {column}::bigint ELSE {refusal} END")
            }
            (Some(Type::Date), Type::DateTime) => format!("{column}::timestamp AT TIME ZONE '{zone}'"),
            (Some(Type::DateTime), Type::Date) => {
                let local = format!("({column} AT TIME ZONE '{zone}')");
                format!("CASE WHEN {local} = date_trunc('day', {local}) THEN {local}::date ELSE {refusal} END")
            }
            (Some(Type::Date), Type::String) => format!("to_json({column}) #>> '{{}}'"),
            (Some(Type::DateTime), Type::String) => format!("replace(to_json({column}) #>> '{{}}', '+00:00', 'Z')"),
            (_, Type::Date) => format!(
                r"CASE WHEN {column}::text ~ '^\d{{4}}-\d\d-\d\d$' THEN {column}::text::date ELSE {refusal} END"
            ),
            (_, Type::DateTime) => {
                let starts = format!(r"WHEN {column}::text ~ '^\d{{4}}-\d\d-\d\d");
                let with_zone = format!(r"{starts}[ T][\d:.]+(Z|[+-][\d:]+)$' THEN {column}::text::timestamptz");
                let local = format!(r"{starts}([ T][\d:.]+)?$' THEN {column}::text::timestamp AT TIME ZONE '{zone}'");
                format!("CASE {with_zone} {local} ELSE {refusal} END")
            }
            _ => format!("{column}::text::{new}"),
        }
    }

    fn change_key(&self, session: &Session, changes: &mut Changes) -> Result<()> {
        let table = session.table(&self.name);
        let held = session.query(
            "SELECT conname::text, attname::text FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey) \
             WHERE conrelid = $1::text::regclass AND contype = 'p'",
            &[&table],
        )?;
        if held.len() == self.keys.len() && held.iter().all(|row| self.keys.contains(&row.get(1))) {
            return Ok(());
        }
        let mut parts = Vec::from_iter(held.first().map(|row| format!("DROP CONSTRAINT {}", quoted(row.get(0)))));
        let old_keys = held.iter().map(|row| row.get::<_, String>(1)).filter(|key| !self.keys.contains(key));
        parts.extend(old_keys.map(|key| format!("ALTER {} DROP NOT NULL", quoted(&key))));
        if !self.keys.is_empty() {
            parts.push(format!("ADD PRIMARY KEY ({})", quoted_list(&self.keys)));
        }
        for part in parts {
            let purpose = "give the table the key that key_properties names; --full-refresh would load it afresh";
            changes.statements.push((format!("ALTER TABLE {table} {part}"), purpose.to_owned()));
        }
        Ok(())
    }
}
