//! Which errors are worth another try, and how long to wait for it.

use std::time::Duration;

use anyhow::Result;

use crate::base::error::{causes, describe};
use crate::base::{interrupt, log};

const FIRST_WAIT: Duration = Duration::from_millis(150);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A server that throttles counts an early request against the client.
pub const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(300);

/// An error that may pass: a 5xx, a 429, a reset, a stall.
#[derive(Clone, Debug)]
pub struct Temporary {
    pub cause: String,
    /// The wait that the server asked for.
    pub wait: Option<Duration>,
    /// The server only wants fewer requests. Quotas are by the minute, so this gets twice the retries.
    pub is_throttling: bool,
}

impl Temporary {
    pub fn new(cause: impl std::fmt::Display) -> Self {
        Self { cause: cause.to_string(), wait: None, is_throttling: false }
    }

    pub fn throttling(cause: impl std::fmt::Display, wait: Option<Duration>) -> Self {
        Self { wait, is_throttling: true, ..Self::new(cause) }
    }
}

impl std::fmt::Display for Temporary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Temporary {}

pub fn temporary(cause: impl std::fmt::Display) -> anyhow::Error {
    Temporary::new(cause).into()
}

pub const SILENCE: &str = "the server was silent for too long (storage.timeout_seconds)";

pub fn as_temporary(error: &anyhow::Error) -> Option<&Temporary> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Counts the failures in a row.
pub struct Backoff {
    retries: u32,
    failures: u32,
}

impl Backoff {
    pub fn new(retries: u32) -> Self {
        Self { retries, failures: 0 }
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// Waits before the next try, or gives the error back if there is to be none.
    pub fn wait_or_fail(&mut self, error: anyhow::Error) -> Result<()> {
        let Some(temporary) = as_temporary(&error) else { return Err(error) };
        if self.failures >= self.retries.saturating_mul(if temporary.is_throttling { 2 } else { 1 }) {
            return Err(error.context(format!("gave up after {} retries (storage.retries)", self.failures)));
        }
        // The clock's last digits keep many fetchers from coming back at the same instant.
        let jitter = 1.0 + f64::from(chrono::Utc::now().timestamp_subsec_micros() % 250) / 1000.0;
        let doubled = FIRST_WAIT.mul_f64(jitter) * (1 << self.failures.min(10));
        let wait = doubled.min(LONGEST_WAIT).max(temporary.wait.unwrap_or_default().min(LONGEST_ASKED_WAIT));
        if self.failures == 2 {
            log::info(format!("still retrying: {}", describe(&error)));
        }
        self.failures += 1;
        Ok(interrupt::sleep(wait)?)
    }
}

pub fn retry<T>(retries: u32, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut backoff = Backoff::new(retries);
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => backoff.wait_or_fail(error)?,
        }
    }
}
