//! The table `_lakefiles_state`, with a row for each table and shard, and the locks that keep runs apart.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::PostgresOptions;
use super::session::{Session, quoted};
use crate::base::error::usage;
use crate::base::interrupt;
use crate::state::{State, VERSION};

const TABLE: &str = "_lakefiles_state";
/// A table is known as the tap's by its number, or by this comment, which survives a dump.
pub const MARK: &str = "Loaded by tap-lakefiles";
/// Long enough for the server to notice that a run was killed.
const LOCK_PATIENCE: Duration = Duration::from_millis(400);

fn shard_name(options: &PostgresOptions) -> String {
    options.shard.map(|shard| format!("{}/{}", shard.index + 1, shard.count)).unwrap_or_default()
}

fn lock_key(options: &PostgresOptions, table: &str, part: &str) -> i64 {
    xxh3_64(json!([TABLE, options.schema, table, part]).to_string().as_bytes()) as i64
}

/// `to_regclass` would answer from a cache, which may not know of a table that another shard has just made.
fn exists(session: &Session, options: &PostgresOptions, table: &str) -> Result<bool> {
    let statement = "SELECT true FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
        WHERE nspname = $1 AND relname = $2";
    session.holds(statement, &[&options.schema, &table])
}

/// Until the transaction ends, no other run makes or alters this table.
pub fn lock_definition(session: &Session, options: &PostgresOptions, table: &str) -> Result<()> {
    session.begin()?;
    session.query("SELECT pg_advisory_xact_lock($1)::text", &[&lock_key(options, table, "definition")]).map(drop)
}

pub fn create(session: &Session, options: &PostgresOptions) -> Result<()> {
    if exists(session, options, TABLE)? {
        return Ok(());
    }
    lock_definition(session, options, TABLE)?;
    // IF NOT EXISTS would still need the right to make a schema.
    if !session.holds("SELECT true FROM pg_namespace WHERE nspname = $1", &[&options.schema])? {
        session.run(&format!("CREATE SCHEMA {}", quoted(&options.schema)))?;
    }
    session.run(&format!(
        "CREATE TABLE IF NOT EXISTS {} (table_name text, shard text, table_oid oid NOT NULL, version integer NOT NULL, \
         bookmark text, entry text, updated_at timestamptz NOT NULL, PRIMARY KEY (table_name, shard))",
        session.table(TABLE)
    ))?;
    session.commit()
}

/// Shards share a table's lock, and each has one of its own.
pub fn lock_table(session: &Session, options: &PostgresOptions, table: &str) -> Result<()> {
    let (whole, own) = (lock_key(options, table, ""), lock_key(options, table, &shard_name(options)));
    let (statement, began) = ("SELECT pg_try_advisory_lock_shared($1) AND pg_try_advisory_lock($2)", Instant::now());
    while !session.holds(statement, &[&whole, &own])? {
        unlock(session)?;
        if began.elapsed() > LOCK_PATIENCE {
            bail!("another run is loading this table; nothing was changed");
        }
        // Two runs that start together must not keep in step.
        interrupt::sleep(Duration::from_millis(20 + u64::from(std::process::id() % 23)))?;
    }
    Ok(())
}

pub fn unlock(session: &Session) -> Result<()> {
    session.run("SELECT pg_advisory_unlock_all()")
}

/// The rows whose tables are still those that the tap made.
fn live_rows(session: &Session) -> String {
    format!(
        "{} state JOIN pg_class ON relname = table_name::name AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1) \
         AND (pg_class.oid = table_oid OR obj_description(pg_class.oid, 'pg_class') = '{MARK}')",
        session.table(TABLE)
    )
}

/// The state of every table, or of one.
pub fn read(session: &Session, options: &PostgresOptions, table: Option<&str>) -> Result<State> {
    if options.full_refresh || !exists(session, options, TABLE)? {
        return Ok(State::default());
    }
    let statement = format!(
        "SELECT table_name, version, bookmark, entry FROM {} \
         WHERE shard = $2 AND bookmark IS NOT NULL AND table_name = coalesce($3, table_name) ORDER BY updated_at",
        live_rows(session)
    );
    let mut state = State::default();
    for row in session.query(&statement, &[&options.schema, &shard_name(options), &table])? {
        let (name, version): (String, i32) = (row.try_get(0)?, row.try_get(1)?);
        let [bookmark, entry] =
            [2, 3].map(|column| serde_json::from_str(row.try_get(column).unwrap_or_default()).unwrap_or(Value::Null));
        let key = bookmark["entry"].as_str().unwrap_or_default().to_owned();
        let text = json!({"version": version, "bookmarks": {&name: bookmark}, "entries": {key: entry}}).to_string();
        state.absorb(State::parse(&text, false).with_context(|| format!("{TABLE}, for the table {name}"))?);
    }
    Ok(state)
}

/// Whether the table exists. It fails if the table is another's, or if loading it would repeat its rows.
pub fn check_owner(session: &Session, options: &PostgresOptions, table: &str, is_shared: bool) -> Result<bool> {
    let name = session.table(table);
    if table.len() > crate::base::names::LONGEST {
        return Err(usage!("its name is longer than the 63 bytes that PostgreSQL keeps"));
    }
    if !exists(session, options, table)? {
        return Ok(false);
    }
    let rows = session.query(
        &format!("SELECT shard FROM {} WHERE table_name = $2", live_rows(session)),
        &[&options.schema, &table],
    )?;
    let has_mark =
        || session.holds("SELECT true WHERE obj_description(to_regclass($1), 'pg_class') = $2", &[&name, &MARK]);
    let count_of = |shard: &str| shard.split_once('/').map(|(_, count)| count.to_owned());
    let other_count =
        rows.iter().map(|row| count_of(row.get(0))).find(|count| *count != count_of(&shard_name(options)));
    match other_count {
        _ if rows.is_empty() && !has_mark()? => Err(usage!(
            "the table {name} was not made by tap-lakefiles, so it is left alone; choose another name or destination.schema"
        )),
        _ if options.full_refresh || is_shared => Ok(true),
        _ if rows.is_empty() => {
            Err(usage!("{TABLE} has lost the state of {name}; restore it, or load afresh with --full-refresh"))
        }
        Some(count) => Err(usage!(
            "{name} was loaded {}, so its files would load twice; keep to that, or drop the table",
            count.map_or("without shards".to_owned(), |count| format!("by {count} shards"))
        )),
        None => Ok(true),
    }
}

/// For a table that is made anew, whatever was loaded into one of its name before.
pub fn forget(session: &Session, table: &str) -> Result<()> {
    session.query(&format!("DELETE FROM {} WHERE table_name = $1", session.table(TABLE)), &[&table]).map(drop)
}

/// A table's bookmark and its entry's mark, as they are kept.
#[derive(Default, PartialEq)]
pub struct Saved {
    pub bookmark: Option<String>,
    pub entry: Option<String>,
}

impl Saved {
    pub fn of(state: &State, table: &str) -> Result<Self> {
        let Some(bookmark) = state.bookmarks.get(table) else { return Ok(Self::default()) };
        let entry = state.entries.get(&bookmark.entry).map(serde_json::to_string).transpose()?;
        Ok(Self { bookmark: Some(serde_json::to_string(bookmark)?), entry })
    }

    pub fn write(&self, session: &Session, options: &PostgresOptions, table: &str) -> Result<()> {
        let statement = format!(
            "INSERT INTO {} VALUES ($1, $2, $3::text::regclass, {VERSION}, $4, $5, clock_timestamp()) ON CONFLICT (table_name, shard) \
             DO UPDATE SET (table_oid, version, bookmark, entry, updated_at) = \
             (excluded.table_oid, excluded.version, excluded.bookmark, excluded.entry, excluded.updated_at)",
            session.table(TABLE)
        );
        session.begin()?;
        session
            .query(&statement, &[&table, &shard_name(options), &session.table(table), &self.bookmark, &self.entry])
            .map(drop)
    }
}

/// An entry's finished archives are known only once all its tables have loaded.
pub fn write_entry(session: &Session, options: &PostgresOptions, table: &str, entry: &str) -> Result<()> {
    let statement = format!(
        "UPDATE {} SET entry = $3, updated_at = clock_timestamp() WHERE table_name = $1 AND shard = $2 AND entry <> $3",
        session.table(TABLE)
    );
    session.query(&statement, &[&table, &shard_name(options), &entry]).map(drop)
}
