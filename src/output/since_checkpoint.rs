//! What has been written since the last checkpoint, and when that calls for another.

use std::time::{Duration, Instant};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);
/// A state up to this size is never held back.
const SMALL_STATE: u64 = 16 << 10;

pub struct SinceCheckpoint {
    pub rows: u64,
    pub bytes: u64,
    since: Instant,
}

impl SinceCheckpoint {
    pub fn none() -> Self {
        Self { rows: 0, bytes: 0, since: Instant::now() }
    }

    /// A large state is kept only once ten times its size has been written.
    pub fn calls_for_checkpoint(&self, least_rows: u64, state_bytes: u64) -> bool {
        let is_time = self.rows >= least_rows || self.rows > 0 && self.since.elapsed() >= CHECKPOINT_INTERVAL;
        is_time && (state_bytes <= SMALL_STATE || self.bytes >= state_bytes * 10)
    }
}
