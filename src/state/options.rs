//! What the config says about which of a table's files load, and when they load again.

use globset::GlobMatcher;

use crate::base::choice::choices;
use crate::value::Nanos;

choices! {
    SyncMode { Incremental = "incremental", FileDate = "file_date", Latest = "latest", Full = "full", Rebuild = "rebuild" }
    OnChange { Reload = "reload", Append = "append", Ignore = "ignore" }
}

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 0.
    pub index: u64,
    pub count: u64,
}

#[derive(Clone, Default)]
pub struct SyncOptions {
    pub mode: SyncMode,
    pub start: Option<Nanos>,
    pub reload: Option<(GlobMatcher, String)>,
    pub on_change: OnChange,
    pub skip_duplicates: bool,
    pub lookback_days: Option<u32>,
    pub min_age_seconds: u32,
    pub max_records: Option<u64>,
    pub shard: Option<Shard>,
}

impl SyncOptions {
    /// Whether a file may grow while it is read: its new rows then load next run.
    pub fn allows_growth(&self) -> bool {
        self.on_change == OnChange::Append
    }
}
