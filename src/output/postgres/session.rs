//! One connection, as blocking calls whose errors say what to do.

use std::cell::Cell;

use anyhow::{Result, anyhow, ensure};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};

use super::PostgresOptions;
use super::connect::{Connector, pooler};
use crate::base::error::{describe, usage};
use crate::store::runtime::{block_on, wait};

/// A transaction, and a COPY too, may wait long for a slow source.
/// A server gets those of them that its version has.
const SETTINGS: &str = "SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES \
    ('statement_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'), \
    ('idle_in_transaction_session_timeout', '0'), ('TimeZone', 'UTC'), ('work_mem', '64MB'), \
    ('default_transaction_isolation', 'read committed'), ('standard_conforming_strings', 'on')\
    ) AS wanted(name, value) USING (name)";
/// So that a killed tap's locks soon go. Servers before version 14, and those on Windows, lack it.
const WATCH_CLIENT: &str = "SET client_connection_check_interval = 100";

pub struct Session {
    pub client: Client,
    /// The number of its process on the server.
    pub id: i32,
    pub database: String,
    pub options: PostgresOptions,
    in_transaction: Cell<bool>,
    /// A statement of the open transaction has failed, so it can only be rolled back.
    has_failed: Cell<bool>,
}

/// A name in SQL, whatever it holds.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn quoted_list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}

pub fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    let Some(refusal) = error.as_db_error() else {
        let is_lost = error.is_closed();
        let error = anyhow::Error::new(error);
        return if is_lost {
            error.context("the connection to PostgreSQL was lost; the next run goes on from the last commit")
        } else {
            error
        };
    };
    let advice = match *refusal.code() {
        SqlState::INVALID_PASSWORD | SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
            "check the user, destination.password and sslmode"
        }
        SqlState::INSUFFICIENT_PRIVILEGE => {
            "the role must be able to create tables in destination.schema, and own those that it loads"
        }
        SqlState::DISK_FULL => "the server's disk is full; once it has room, the next run goes on from the last commit",
        SqlState::ADMIN_SHUTDOWN | SqlState::CRASH_SHUTDOWN | SqlState::T_R_DEADLOCK_DETECTED => {
            "the next run goes on from the last commit"
        }
        SqlState::DUPLICATE_PSTATEMENT | SqlState::UNDEFINED_PSTATEMENT => pooler::IN_TRANSACTION_MODE,
        _ => "",
    };
    let parts = [Some(refusal.message()), refusal.detail(), refusal.where_(), Some(advice)];
    let parts: Vec<&str> =
        parts.into_iter().flatten().filter(|part| !part.is_empty()).map(|part| part.trim_end_matches('.')).collect();
    anyhow!("PostgreSQL: {}", parts.join("; ").replace('\n', "; "))
}

impl Session {
    pub fn open(options: &PostgresOptions) -> Result<Self> {
        let connector = Connector::new(options).map_err(|error| usage!("{}", describe(&error)))?;
        let connected = wait(connector.connect())?;
        wait(pooler::refuse_transaction_mode(&connector, &connected))?;
        let client = connected.client;
        let mut session = Self {
            client,
            id: 0,
            database: String::new(),
            options: options.clone(),
            in_transaction: false.into(),
            has_failed: false.into(),
        };
        session.run(SETTINGS)?;
        block_on(session.client.batch_execute(WATCH_CLIENT)).ok();
        if let Some(row) = session.query("SELECT pg_backend_pid(), current_database()::text", &[])?.first() {
            (session.id, session.database) = (row.get(0), row.get(1));
        }
        Ok(session)
    }

    /// A table of the destination's schema, in SQL.
    pub fn table(&self, name: &str) -> String {
        format!("{}.{}", quoted(&self.options.schema), quoted(name))
    }

    /// `to_regclass` would answer from a cache, which may not know of a table that another shard has just made.
    pub fn has_table(&self, name: &str) -> Result<bool> {
        let statement = "SELECT true FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
            WHERE nspname = $1 AND relname = $2";
        self.holds(statement, &[&self.options.schema, &name])
    }

    /// Such as `2/8`, or empty.
    pub fn shard_name(&self) -> String {
        self.options.shard.map(|shard| format!("{}/{}", shard.index + 1, shard.count)).unwrap_or_default()
    }

    pub fn checked<T>(&self, outcome: Result<T, tokio_postgres::Error>) -> Result<T> {
        self.has_failed.set(self.has_failed.get() || outcome.is_err() && self.in_transaction.get());
        outcome.map_err(explain)
    }

    pub fn run(&self, statements: &str) -> Result<()> {
        self.checked(block_on(self.client.batch_execute(statements)))
    }

    pub fn query(&self, statement: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        self.checked(block_on(self.client.query(statement, parameters)))
    }

    /// For a statement that gives one boolean.
    pub fn holds(&self, statement: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<bool> {
        Ok(self.query(statement, parameters)?.first().map(|row| row.try_get(0)).transpose()?.unwrap_or(false))
    }

    /// Runs statements whose failure leaves the transaction as it was.
    pub fn attempt(&self, statements: &str) -> Result<bool> {
        self.run("SAVEPOINT attempt")?;
        let has_worked = block_on(self.client.batch_execute(statements)).is_ok();
        self.run(if has_worked { "RELEASE attempt" } else { "ROLLBACK TO attempt; RELEASE attempt" })?;
        Ok(has_worked)
    }

    pub fn is_in_transaction(&self) -> bool {
        self.in_transaction.get()
    }

    pub fn begin(&self) -> Result<()> {
        if self.in_transaction.replace(true) {
            return Ok(());
        }
        // A busy pooler may have passed for a server.
        let id = self.failing(block_on(pooler::ask(&self.client, "BEGIN; SELECT pg_backend_pid()")))?;
        self.failing(if id == [self.id.to_string()] { Ok(()) } else { Err(anyhow!(pooler::IN_TRANSACTION_MODE)) })
    }

    /// A step of the transaction could not be done, so it must not be committed.
    pub fn failing<T>(&self, outcome: Result<T>) -> Result<T> {
        self.has_failed.set(self.has_failed.get() || outcome.is_err());
        outcome
    }

    pub fn check_not_failed(&self) -> Result<()> {
        ensure!(!self.has_failed.get(), "the transaction has failed");
        Ok(())
    }

    pub fn commit(&self) -> Result<()> {
        // The server would answer COMMIT by rolling back, and report no error.
        self.check_not_failed()?;
        if self.in_transaction.get() {
            self.run("COMMIT")?;
        }
        self.in_transaction.set(false);
        Ok(())
    }

    pub fn roll_back(&self) -> Result<()> {
        self.has_failed.set(false);
        if self.in_transaction.replace(false) { self.run("ROLLBACK") } else { Ok(()) }
    }
}
