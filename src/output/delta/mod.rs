//! Delta Lake as a destination, for `--load`. Each table is a folder.
//!
//! A table's [`writer`] gathers a [`draft`] of its changes, while [`packing`] stores the new rows as data files. At a
//! commit, [`settle`] works out which files go and which are written anew, and [`table`] puts that in the log. The
//! commit names the file that holds the table's [`state`], so the two count together. [`upkeep`] then tidies up.

mod by_key;
mod by_path;
mod columns;
mod convert;
mod destination;
mod draft;
mod history;
mod journal;
mod packing;
mod reader;
mod settle;
mod state;
mod table;
mod transaction;
mod upkeep;
mod writer;

pub use self::destination::Delta;
use crate::plan::Shard;
use crate::store::Location;

pub struct DeltaOptions {
    pub root: Location,
    pub shard: Option<Shard>,
    pub full_refresh: bool,
    pub checkpoint_rows: u64,
    pub threads: usize,
}

impl DeltaOptions {
    /// Such as `2of8`. It is part of names in the table's folder and log.
    fn shard_name(&self) -> String {
        self.shard.map_or("all".to_owned(), |shard| format!("{}of{}", shard.index + 1, shard.count))
    }
}
