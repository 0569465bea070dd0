//! Plumbing that knows nothing of tables: errors, logs, secrets, signals, threads and byte searches.

pub mod choice;
pub mod error;
pub mod file_error;
pub mod finding;
pub mod interrupt;
pub mod json_text;
pub mod log;
pub mod names;
pub mod own_files;
pub mod panics;
pub mod parallel;
pub mod paths;
pub mod rules;
pub mod scan;
pub mod scratch;
pub mod secret;
pub mod words;

pub const NAME: &str = env!("CARGO_PKG_NAME");
