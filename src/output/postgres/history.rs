//! Brings a table's history up to the table, in the same transaction.

use anyhow::Result;

use super::definition::{Definition, Retyping};
use super::session::{Session, quoted, quoted_list};
use super::{ownership, types};
use crate::output::{Dating, VALID_FROM, VALID_TO, history_name};

/// It lasts for one transaction, and has the keys that were written or removed.
pub fn touched_table(session: &Session) -> String {
    session.table(&format!("_lakefiles_touched_{}", session.id))
}

/// Runs a query or a change that returns the parent's keys, and notes those.
pub fn note_keys(session: &Session, definition: &Definition, statement: &str) -> String {
    let (touched, keys) = (touched_table(session), definition.parent_keys());
    // As text they outlast a change of their type.
    let columns: Vec<String> = keys.iter().map(|key| format!("{} text", quoted(key))).collect();
    format!(
        "CREATE UNLOGGED TABLE IF NOT EXISTS {touched} ({}); \
         WITH changed AS ({statement}) INSERT INTO {touched} SELECT {} FROM changed",
        columns.join(", "),
        quoted_list(keys)
    )
}

pub fn follow(session: &Session, definition: &Definition, dating: Dating) -> Result<()> {
    let own = definition.for_history(history_name(&definition.name));
    let (table, history, touched) = (session.table(&definition.name), session.table(&own.name), touched_table(session));
    session.begin()?;
    let exists = ownership::exists_as_ours(session, &own.name)?;
    if exists {
        own.changes(session, Retyping::default())?.apply(session)?;
    } else {
        own.create(session)?;
    }
    let types = types::of_table(session, &own.name)?;
    let as_kept = |row: &str, name: &String| format!("{row}.{}::{}", quoted(name), types[name]);
    let (mut old_is_touched, mut new_is_touched) = ("true".to_owned(), "true".to_owned());
    if exists && !dating.covers_all {
        if !session.holds("SELECT true WHERE to_regclass($1) IS NOT NULL", &[&touched])? {
            return Ok(());
        }
        session.run(&format!("ANALYZE {touched}"))?;
        let keys_of =
            |row: &str| definition.parent_keys().iter().map(|key| as_kept(row, key)).collect::<Vec<_>>().join(", ");
        [old_is_touched, new_is_touched] = ["was", "now_is"]
            .map(|row| format!("({}) IN (SELECT {} FROM {touched} touched)", keys_of(row), keys_of("touched")));
    }
    let same_key = definition.keys.iter().map(|key| format!("was.{} = {}", quoted(key), as_kept("now_is", key)));
    let same_key = same_key.collect::<Vec<_>>().join(" AND ");
    let (mut same_values, mut values) = (vec!["true".to_owned()], Vec::new());
    for column in &definition.columns {
        let (old, new) = (format!("was.{}", quoted(&column.name)), as_kept("now_is", &column.name));
        if column.is_compared {
            same_values.push(format!("{} IS NOT DISTINCT FROM {}", column.comparable(&old), column.comparable(&new)));
        }
        values.push(new);
    }
    let from = format!("(timestamptz 'epoch' + interval '{} microseconds')", dating.from);
    let is_current = format!("EXISTS (SELECT FROM {table} now_is WHERE {same_key} AND {})", same_values.join(" AND "));
    session.run(&format!(
        "DELETE FROM {history} was WHERE {VALID_FROM} >= {from} AND {old_is_touched}; \
         UPDATE {history} was SET {VALID_TO} = NULL WHERE {VALID_TO} >= {from} AND {old_is_touched}; \
         UPDATE {history} was SET {VALID_TO} = {from} WHERE {VALID_TO} IS NULL AND {old_is_touched} AND NOT {is_current}; \
         INSERT INTO {history} ({}, {VALID_FROM}) SELECT {}, {from} FROM {table} now_is WHERE {new_is_touched} \
         AND NOT EXISTS (SELECT FROM {history} was WHERE {same_key} AND {VALID_TO} IS NULL); \
         DROP TABLE IF EXISTS {touched}",
        definition.column_names(),
        values.join(", ")
    ))
}
