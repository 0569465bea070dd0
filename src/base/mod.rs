//! Plumbing that knows nothing of files or tables: errors, logs, secrets, signals, threads and byte searches.

pub mod error;
pub mod interrupt;
pub mod json_text;
pub mod log;
pub mod names;
pub mod parallel;
pub mod scan;
pub mod secret;
