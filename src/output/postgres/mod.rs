//! PostgreSQL as a destination, for `--load`.
//!
//! One [`session`] has one table's [`writer`] at a time. [`definition`] makes the table fit the schema, [`rows`] copies
//! records into it, and [`state`] keeps its state in the same transaction. [`ownership`] keeps runs and owners apart.

#[cfg(feature = "postgres")]
mod by_path;
#[cfg(feature = "postgres")]
mod connect;
#[cfg(feature = "postgres")]
mod definition;
#[cfg(feature = "postgres")]
mod destination;
#[cfg(feature = "postgres")]
mod merging;
#[cfg(feature = "postgres")]
mod ownership;
#[cfg(feature = "postgres")]
mod rows;
#[cfg(feature = "postgres")]
mod session;
#[cfg(feature = "postgres")]
mod side_table;
#[cfg(feature = "postgres")]
mod state;
#[cfg(feature = "postgres")]
mod tls;
#[cfg(feature = "postgres")]
mod writer;

use anyhow::Result;

use super::Destination;
use crate::plan::Shard;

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

#[cfg(feature = "postgres")]
pub fn destination(options: PostgresOptions) -> Result<Box<dyn Destination>> {
    Ok(Box::new(destination::Postgres::new(options)))
}

#[cfg(not(feature = "postgres"))]
pub fn destination(_: PostgresOptions) -> Result<Box<dyn Destination>> {
    anyhow::bail!("this build has no --load; build it with the cargo feature \"postgres\"")
}
