//! Scenario tests: make files, run the binary, compare. They are one test binary, to keep builds short.

mod batches;
mod csv;
mod excel;
mod formats;
mod history;
mod limits;
mod project;
mod schema;
mod spellings;
mod state;
mod support;
mod tables;
