//! PostgreSQL as a destination, for `--load`.
//!
//! One [`session`] has one table's [`writer`] at a time. [`definition`] makes the table fit the schema, [`rows`] copies
//! records into it, and [`state`] keeps its state in the same transaction. [`ownership`] keeps runs and owners apart.

mod by_path;
mod connect;
mod definition;
mod destination;
mod footprint;
mod history;
mod keys;
mod merging;
mod ownership;
mod reader;
mod rebuild;
mod rows;
mod session;
mod side_table;
mod state;
mod types;
mod writer;

pub use self::destination::Postgres;
use crate::plan::Shard;

#[derive(Clone, Default)]
pub struct PostgresOptions {
    pub url: Option<String>,
    pub password: Option<String>,
    pub schema: String,
    pub shard: Option<Shard>,
    pub full_refresh: bool,
    pub checkpoint_rows: u64,
}
