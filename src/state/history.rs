//! How far a table's history has come.

use serde::{Deserialize, Serialize};

/// Moments are in microseconds since 1970.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// The latest moment from which a version holds. `None` while the history does not follow the table.
    pub latest: Option<i64>,
    /// Those that are in it, oldest first.
    pub snapshots: Vec<Snapshot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    pub moment: i64,
    /// Hashes of what the listing shows of its files, and of their content.
    pub stamps: String,
    pub content: String,
}
