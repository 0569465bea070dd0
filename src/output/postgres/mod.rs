//! PostgreSQL as a destination, for `--load`.
//!
//! One [`session`] writes one table at a time. [`definition`] makes the table fit the schema, [`rows`] copies records
//! into it, and [`state`] keeps its state in the same transaction.

#[cfg(feature = "postgres")]
mod connect;
#[cfg(feature = "postgres")]
mod definition;
#[cfg(feature = "postgres")]
mod destination;
#[cfg(feature = "postgres")]
mod rows;
#[cfg(feature = "postgres")]
mod session;
#[cfg(feature = "postgres")]
mod state;
#[cfg(feature = "postgres")]
mod tls;

use anyhow::Result;

use super::Destination;
use crate::state::{Shard, State};

#[derive(Clone, Default)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub struct PostgresOptions {
    pub url: Option<String>,
    pub password: Option<String>,
    pub schema: String,
    pub shard: Option<Shard>,
    pub full_refresh: bool,
    pub checkpoint_rows: u64,
}

/// The state of the tables that the destination holds. It changes nothing there.
#[cfg(feature = "postgres")]
pub fn read_state(options: &PostgresOptions) -> Result<State> {
    state::read(&session::Session::open(options)?, options, None)
}

#[cfg(feature = "postgres")]
pub fn open(options: &PostgresOptions, audits: bool) -> Result<Box<dyn Destination>> {
    Ok(Box::new(destination::Postgres::open(options, audits)?))
}

#[cfg(not(feature = "postgres"))]
pub fn read_state(_: &PostgresOptions) -> Result<State> {
    Err(crate::base::error::usage!("this build has no --load; build it with the cargo feature \"postgres\""))
}

#[cfg(not(feature = "postgres"))]
pub fn open(options: &PostgresOptions, _: bool) -> Result<Box<dyn Destination>> {
    read_state(options).map(|_| unreachable!("there is no state to read"))
}
