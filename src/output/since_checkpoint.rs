//! What has been written since the last checkpoint, and when that calls for another.

use std::time::{Duration, Instant};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct SinceCheckpoint {
    pub rows: u64,
    pub bytes: u64,
    began: Instant,
}

impl SinceCheckpoint {
    pub fn nothing() -> Self {
        Self { rows: 0, bytes: 0, began: Instant::now() }
    }

    pub fn calls_for_checkpoint(&self, least_rows: u64) -> bool {
        self.rows >= least_rows || self.rows > 0 && self.began.elapsed() >= LONGEST_WAIT
    }
}
