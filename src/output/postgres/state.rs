//! The state in the database. `_lakefiles_state` has a bookmark for each table and shard. `_lakefiles_files` has its
//! ledger in pieces: a whole one, and then what each commit has changed. Once those outweigh the first, the whole is
//! written again.
//!
//! A row of `_lakefiles_state` has the `table_name`, `shard` and `table_oid`, the state's `version`, the `bookmark` and its
//! `entry` as JSON text, and `updated_at`. The bookmark's `table` is a [`Footprint`], and its `files` is the number of
//! rows that `_lakefiles_files` has for it, each with its `piece` and its `records`.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio_postgres::Row;

use super::footprint::{self, Footprint};
use super::ownership::{self, MARK};
use super::session::{Session, quoted};
use crate::state::{EntryMark, PIECE_SEPARATOR, State, TableState, VERSION};

pub const STATE_TABLE: &str = "_lakefiles_state";
const FILES_TABLE: &str = "_lakefiles_files";
/// Past this many, reading the pieces would cost more than writing the whole.
const MOST_PIECES: i32 = 1000;

pub fn create_tables(session: &Session) -> Result<()> {
    if session.has_table(STATE_TABLE)? && session.has_table(FILES_TABLE)? {
        return Ok(());
    }
    ownership::lock_definition(session, STATE_TABLE)?;
    // IF NOT EXISTS would still need the right to make a schema.
    let schema = &session.options.schema;
    if !session.holds("SELECT true FROM pg_namespace WHERE nspname = $1", &[schema])? {
        session.run(&format!("CREATE SCHEMA {}", quoted(schema)))?;
    }
    session.run(&format!(
        "CREATE TABLE IF NOT EXISTS {} (table_name text, shard text, table_oid oid NOT NULL, version integer NOT NULL, \
         bookmark text, entry text, updated_at timestamptz NOT NULL, PRIMARY KEY (table_name, shard)); \
         CREATE TABLE IF NOT EXISTS {} (table_name text, shard text, piece integer, records text NOT NULL, \
         PRIMARY KEY (table_name, shard, piece))",
        session.table(STATE_TABLE),
        session.table(FILES_TABLE)
    ))?;
    session.commit()
}

/// The rows whose tables are still those that the tap made. `$1` is the schema.
fn live_rows(session: &Session) -> String {
    format!(
        "{} state JOIN pg_class ON relname = table_name::name AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1) \
         AND (pg_class.oid = table_oid OR obj_description(pg_class.oid, 'pg_class') = '{MARK}')",
        session.table(STATE_TABLE)
    )
}

pub fn shards_of(session: &Session, table: &str) -> Result<Vec<String>> {
    let statement = format!("SELECT shard FROM {} WHERE table_name = $2", live_rows(session));
    Ok(session.query(&statement, &[&session.options.schema, &table])?.iter().map(|row| row.get(0)).collect())
}

pub fn read_all(session: &Session) -> Result<State> {
    let mut state = State::default();
    if session.has_table(STATE_TABLE)? {
        for row in select(session, None)? {
            // Whatever keeps a table from being read is reported when it is loaded.
            let is_emptied = is_emptied(session, row.get(0)).unwrap_or(false);
            let own = parse(&row)?.0;
            state.absorb(if is_emptied { own.emptied() } else { own });
        }
    }
    Ok(state)
}

/// Whether the table has no row, though the last commit of any shard left some.
pub fn is_emptied(session: &Session, table: &str) -> Result<bool> {
    let statement = format!(
        "SELECT coalesce((bookmark::json #>> '{{table,has_rows}}')::boolean, true) FROM {} \
         WHERE table_name = $1 AND bookmark IS NOT NULL ORDER BY updated_at DESC LIMIT 1",
        session.table(STATE_TABLE)
    );
    Ok(!footprint::has_rows(session, table)? && session.holds(&statement, &[&table])?)
}

/// A state that has only this table, and what is stored of it.
pub fn read_table(session: &Session, table: &str) -> Result<(State, Stored)> {
    select(session, Some(table))?.first().map_or(Ok(Default::default()), parse)
}

fn select(session: &Session, table: Option<&str>) -> Result<Vec<Row>> {
    let mut pieces = "ARRAY[]::text[]".to_owned();
    if session.has_table(FILES_TABLE)? {
        pieces = format!(
            "ARRAY(SELECT records FROM {} files WHERE (files.table_name, files.shard) = (state.table_name, state.shard) ORDER BY piece)",
            session.table(FILES_TABLE)
        );
    }
    let statement = format!(
        "SELECT table_name, version, bookmark, entry, {pieces} FROM {} \
         WHERE shard = $2 AND bookmark IS NOT NULL AND table_name = coalesce($3, table_name) ORDER BY updated_at",
        live_rows(session)
    );
    session.query(&statement, &[&session.options.schema, &session.shard_name(), &table])
}

fn parse(row: &Row) -> Result<(State, Stored)> {
    let (name, version, pieces): (String, i32, Vec<&str>) = (row.try_get(0)?, row.try_get(1)?, row.try_get(4)?);
    let texts: [String; 2] = [2, 3].map(|column| row.try_get(column).unwrap_or_default());
    let [mut bookmark, entry] = texts.each_ref().map(|text| serde_json::from_str(text).unwrap_or(Value::Null));
    let mut stored = Stored::default();
    let footprint = bookmark.as_object_mut().and_then(|keys| keys.remove("table"));
    // In the place of its ledger, a bookmark has the number of its pieces.
    if let Some(count) = bookmark["files"].as_u64() {
        let is_complete = count == pieces.len() as u64;
        bookmark["files"] = if is_complete { pieces.join(PIECE_SEPARATOR) } else { String::new() }.into();
        let lengths = pieces.iter().map(|piece| piece.len());
        let (whole_bytes, change_bytes) = (lengths.clone().next().unwrap_or(0), lengths.skip(1).sum());
        stored = Stored { row: Some(texts), pieces: pieces.len() as i32, whole_bytes, change_bytes, footprint: None };
    }
    stored.footprint = footprint.map(serde_json::from_value).transpose().context(STATE_TABLE)?;
    let state = State::of_table(&name, version.unsigned_abs().into(), bookmark, entry);
    Ok((state.with_context(|| format!("{STATE_TABLE} and {FILES_TABLE}, for the table {name}"))?, stored))
}

/// What the database has of one table's state.
#[derive(Default)]
pub struct Stored {
    /// Its bookmark and its entry's mark.
    row: Option<[String; 2]>,
    pieces: i32,
    /// The size of the first piece, and that of the others together.
    whole_bytes: usize,
    change_bytes: usize,
    pub footprint: Option<Footprint>,
}

impl Stored {
    /// For a table that loads afresh.
    pub fn forget_state(&mut self) {
        *self = Self { footprint: self.footprint.take(), ..Self::default() };
    }

    /// Writes what has changed, in the open transaction.
    pub fn write(&mut self, session: &Session, table: &str, state: &TableState, entry: &EntryMark) -> Result<()> {
        if self.pieces == 0 || state.ledger.has_changed() {
            self.write_ledger(session, table, state)?;
        }
        let mut bookmark = json!(state.bookmark);
        bookmark["files"] = self.pieces.into();
        let footprint = self.footprint.get_or_insert_default();
        footprint.take(session, table)?;
        bookmark["table"] = json!(footprint);
        let row = [bookmark.to_string(), json!(entry).to_string()];
        if self.row.as_ref() != Some(&row) || session.is_in_transaction() {
            write_row(session, table, Some(&row))?;
            self.row = Some(row);
        }
        Ok(())
    }

    /// Once the changes outweigh the whole, the whole is written again. So all commits together write at most
    /// about twice what they change.
    fn write_ledger(&mut self, session: &Session, table: &str, state: &TableState) -> Result<()> {
        let (files, shard) = (session.table(FILES_TABLE), session.shard_name());
        let is_light = |changes: &String| self.change_bytes + changes.len() <= self.whole_bytes;
        session.begin()?;
        let piece = match state.ledger.encode_changes().filter(is_light).filter(|_| self.pieces < MOST_PIECES) {
            Some(changes) => {
                self.change_bytes += changes.len();
                changes
            }
            None => {
                session
                    .query(&format!("DELETE FROM {files} WHERE table_name = $1 AND shard = $2"), &[&table, &shard])?;
                let whole = state.ledger.encode();
                (self.pieces, self.whole_bytes, self.change_bytes) = (0, whole.len(), 0);
                whole
            }
        };
        session
            .query(&format!("INSERT INTO {files} VALUES ($1, $2, $3, $4)"), &[&table, &shard, &self.pieces, &piece])?;
        self.pieces += 1;
        Ok(())
    }
}

fn write_row(session: &Session, table: &str, row: Option<&[String; 2]>) -> Result<()> {
    let statement = format!(
        "INSERT INTO {} VALUES ($1, $2, $3::text::regclass, {VERSION}, $4, $5, clock_timestamp()) ON CONFLICT (table_name, shard) \
         DO UPDATE SET (table_oid, version, bookmark, entry, updated_at) = \
         (excluded.table_oid, excluded.version, excluded.bookmark, excluded.entry, excluded.updated_at)",
        session.table(STATE_TABLE)
    );
    let (bookmark, entry) = row.map(|[bookmark, entry]| (bookmark, entry)).unzip();
    session.begin()?;
    session.query(&statement, &[&table, &session.shard_name(), &session.table(table), &bookmark, &entry]).map(drop)
}

/// For a table that is new or emptied: it is the tap's own, and nothing has loaded into it.
pub fn start_afresh(session: &Session, table: &str) -> Result<()> {
    for kept_in in [STATE_TABLE, FILES_TABLE] {
        session.query(&format!("DELETE FROM {} WHERE table_name = $1", session.table(kept_in)), &[&table])?;
    }
    write_row(session, table, None)
}

/// An entry's finished archives are known only once all its tables have loaded.
pub fn write_entry(session: &Session, table: &str, entry: &EntryMark) -> Result<()> {
    let statement = format!(
        "UPDATE {} SET entry = $3, updated_at = clock_timestamp() WHERE table_name = $1 AND shard = $2 AND entry <> $3",
        session.table(STATE_TABLE)
    );
    session.query(&statement, &[&table, &session.shard_name(), &json!(entry).to_string()]).map(drop)
}
