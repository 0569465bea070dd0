//! What the config says about which of a table's files load, and when they load again.

use globset::GlobMatcher;

use crate::base::choice::choices;
use crate::store::Location;
use crate::value::Nanos;

choices! {
    SyncMode {
        Incremental = "incremental",
        FileDate = "file_date",
        Latest = "latest",
        Full = "full",
        Rebuild = "rebuild",
        Snapshot = "snapshot"
    }
    OnChange { Reload = "reload", Append = "append", Ignore = "ignore", Replace = "replace" }
    OnMissing { Keep = "keep", Delete = "delete" }
}

impl SyncMode {
    /// Whether any change makes the table anew from all of its files.
    pub fn mirrors(self) -> bool {
        matches!(self, Self::Rebuild | Self::Snapshot)
    }

    /// Whether a run goes on where the last one stopped. The others start from the top.
    pub fn resumes(self) -> bool {
        matches!(self, Self::Incremental | Self::FileDate | Self::Latest)
    }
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
    pub on_missing: OnMissing,
    /// Where a mirrored table keeps what it needs to send only differences.
    pub index: Option<Location>,
    /// The files of a mirrored table need not have the same columns.
    pub takes_differing_columns: bool,
    pub skip_duplicates: bool,
    /// The config does not say what to do with copies, and they load.
    pub warns_of_duplicates: bool,
    pub lookback_days: Option<u32>,
    pub min_age_seconds: u32,
    pub max_records: Option<u64>,
    pub shard: Option<Shard>,
}

impl SyncOptions {
    pub fn replaces_files(&self) -> bool {
        self.on_change == OnChange::Replace
    }

    /// Whether a file may grow while it is read: its new rows then load next run.
    pub fn allows_growth(&self) -> bool {
        self.on_change == OnChange::Append
    }
}
