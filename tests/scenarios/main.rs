//! Scenario tests: make files, run the binary, compare. They are one test binary, to keep builds short.

mod amounts;
mod batches;
mod binary_workbooks;
mod csv;
mod dates;
mod documents;
mod excel;
mod folders;
mod formats;
mod guards;
mod history;
mod init;
mod ledger;
mod limits;
mod model;
mod parquet;
mod project;
mod reports;
mod schema;
mod sparse;
mod spellings;
mod state;
mod support;
mod tables;
mod truth;
mod upgrades;
