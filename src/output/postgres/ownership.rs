//! Which tables are the tap's own, and the locks that keep its runs apart.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::keys;
use super::session::Session;
use super::state::{self, STATE_TABLE};
use crate::base::error::usage;
use crate::base::{interrupt, log};
use crate::output::OutputTable;

/// A table is known as the tap's by its number, or by this comment, which survives a dump.
pub const MARK: &str = "Loaded by tap-lakefiles";
/// Long enough for the server to notice that a run was killed.
const LOCK_PATIENCE: Duration = Duration::from_millis(400);

fn lock_key(session: &Session, table: &str, part: &str) -> i64 {
    xxh3_64(json!([STATE_TABLE, session.options.schema, table, part]).to_string().as_bytes()) as i64
}

/// Until the transaction ends, no other run makes or alters this table.
pub fn lock_definition(session: &Session, table: &str) -> Result<()> {
    session.begin()?;
    session.query("SELECT pg_advisory_xact_lock($1)::text", &[&lock_key(session, table, "definition")]).map(drop)
}

/// Shards share a table's lock, and each has one of its own.
pub fn lock_table(session: &Session, table: &str) -> Result<()> {
    let (whole, own) = (lock_key(session, table, ""), lock_key(session, table, &session.shard_name()));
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

/// Whether the table exists. It fails if the table is another's.
pub fn exists_as_ours(session: &Session, table: &str) -> Result<bool> {
    Ok(shards_of_own_table(session, table)?.is_some())
}

/// The same, and it also fails if loading the table would repeat its rows.
pub fn exists_and_can_go_on(session: &Session, table: &str) -> Result<bool> {
    let Some(shards) = shards_of_own_table(session, table)? else { return Ok(false) };
    if session.options.full_refresh {
        return Ok(true);
    }
    let name = session.table(table);
    if shards.is_empty() {
        return Err(usage!(
            "{STATE_TABLE} has lost the state of {name}; restore it, or load afresh with --full-refresh"
        ));
    }
    let count_of = |shard: &str| shard.split_once('/').map(|(_, count)| count.to_owned());
    let own_count = count_of(&session.shard_name());
    match shards.iter().map(|shard| count_of(shard)).find(|count| *count != own_count) {
        Some(count) => Err(usage!(
            "{name} was loaded {}, so its files would load twice; keep to that, or drop the table",
            count.map_or("without shards".to_owned(), |count| format!("by {count} shards"))
        )),
        None => Ok(true),
    }
}

/// The shards that have a state for the table, or `None` if there is no such table.
fn shards_of_own_table(session: &Session, table: &str) -> Result<Option<Vec<String>>> {
    if table.len() > crate::base::names::LONGEST {
        return Err(usage!("its name is longer than the 63 bytes that PostgreSQL keeps"));
    }
    if !session.has_table(table)? {
        return Ok(None);
    }
    let (name, shards) = (session.table(table), state::shards_of(session, table)?);
    let has_mark = "SELECT true WHERE obj_description(to_regclass($1), 'pg_class') = $2";
    if shards.is_empty() && !session.holds(has_mark, &[&name, &MARK])? {
        return Err(usage!(
            "the table {name} was not made by tap-lakefiles, so it is left alone; choose another name or destination.schema"
        ));
    }
    Ok(Some(shards))
}

/// Readies a table that exists, in a transaction of its own. One that someone has emptied loses its state.
pub fn take_over(session: &Session, table: OutputTable) -> Result<()> {
    for name in [table.name].into_iter().chain(table.rejects) {
        keys::allow_published_deletes(session, name)?;
    }
    if session.options.full_refresh || !state::is_emptied(session, table.name)? {
        return Ok(());
    }
    // Another shard may be doing the same.
    lock_definition(session, table.name)?;
    if state::is_emptied(session, table.name)? {
        log::info(format!("{}: the table was emptied, so it loads afresh", table.name));
        state::start_afresh(session, table.name)?;
        if let Some(rejects) = table.rejects
            && exists_as_ours(session, rejects)?
        {
            session.run(&format!("DELETE FROM {}", session.table(rejects)))?;
        }
    }
    session.commit()
}
