//! A table's key, and what else removing its rows depends on. What the user has added stays.

use anyhow::{Result, bail};

use super::definition::Changes;
use super::session::{Session, quoted, quoted_list};

struct UniqueIndex {
    constraint: Option<String>,
    is_primary: bool,
    /// An upsert can go by it.
    is_plain: bool,
    columns: Vec<String>,
}

fn are_same(a: &[String], b: &[String]) -> bool {
    a.len() == b.len() && a.iter().all(|column| b.contains(column))
}

fn unique_indexes(session: &Session, table: &str) -> Result<Vec<UniqueIndex>> {
    let rows = session.query(
        "SELECT conname::text, indisprimary, indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL, \
         ARRAY(SELECT attname::text FROM pg_attribute \
         WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])) \
         FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid AND contype IN ('p', 'u') \
         WHERE indrelid = $1::text::regclass AND indisunique ORDER BY indexrelid",
        &[&table],
    )?;
    let index = |row: &tokio_postgres::Row| UniqueIndex {
        constraint: row.get(0),
        is_primary: row.get(1),
        is_plain: row.get(2),
        columns: row.get(3),
    };
    Ok(rows.iter().map(index).collect())
}

/// Adds what gives the table this key. `own` is the key that the tap has made, if that is known.
pub fn change(
    session: &Session,
    name: &str,
    wanted: &[String],
    own: Option<&[String]>,
    changes: &mut Changes,
) -> Result<()> {
    let table = session.table(name);
    let mut indexes = unique_indexes(session, &table)?;
    let is_own = |index: &UniqueIndex| match own {
        Some(own) => index.constraint.is_some() && are_same(&index.columns, own),
        None => index.is_primary && are_same(&index.columns, wanted),
    };
    let mut parts = Vec::new();
    match indexes.iter().position(is_own) {
        Some(own) if are_same(&indexes[own].columns, wanted) => changes.own_key = wanted.to_vec(),
        Some(own) => {
            let old = indexes.remove(own);
            parts.extend(old.constraint.map(|name| format!("DROP CONSTRAINT {}", quoted(&name))));
            let freed = old.columns.iter().filter(|column| old.is_primary && !wanted.contains(column));
            parts.extend(freed.map(|column| format!("ALTER {} DROP NOT NULL", quoted(column))));
        }
        None => {}
    }
    if !wanted.is_empty() && !indexes.iter().any(|index| index.is_plain && are_same(&index.columns, wanted)) {
        let kind = if indexes.iter().any(|index| index.is_primary) { "UNIQUE" } else { "PRIMARY KEY" };
        parts.push(format!("ADD {kind} ({})", quoted_list(wanted)));
        changes.own_key = wanted.to_vec();
    }
    for part in parts {
        let purpose = "give the table the key that key_properties names; --full-refresh would load it afresh";
        changes.add(format!("ALTER TABLE {table} {part}"), purpose.to_owned());
    }
    Ok(())
}

/// Rows that are deleted only to come again must not take the rows that refer to them along.
pub fn refuse_cascades(session: &Session, name: &str) -> Result<()> {
    let statement = "SELECT conrelid::regclass::text, conname::text FROM pg_constraint \
        WHERE confrelid = $1::text::regclass AND contype = 'f' AND confdeltype IN ('c', 'n', 'd')";
    if let Some(row) = session.query(statement, &[&session.table(name)])?.first() {
        let (other, constraint): (&str, &str) = (row.get(0), row.get(1));
        bail!(
            "its rows would be deleted and written again, and the foreign key {constraint} would then change {other}. \
             With the columns that it refers to as key_properties, they are updated in place"
        );
    }
    Ok(())
}

/// The server refuses to delete from a published table that has no primary key, unless whole rows stand for one.
pub fn allow_published_deletes(session: &Session, name: &str) -> Result<()> {
    let table = session.table(name);
    let statement = "SELECT true FROM pg_class WHERE oid = to_regclass($1) AND relreplident = 'd' \
        AND EXISTS (SELECT FROM pg_publication) AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)";
    if session.holds(statement, &[&table])? {
        session.run(&format!("ALTER TABLE {table} REPLICA IDENTITY FULL"))?;
    }
    Ok(())
}
