//! A Singer tap for CSV, JSON, Parquet and Excel files. `docs/architecture.md` is the map.
//!
//! This library's API is private to the project. Users rely on the command line, the config, the
//! output and the state.

mod cli;
mod command;
mod config;
mod error;
mod format;
#[doc(hidden)]
pub mod fuzzing;
mod input;
mod interrupt;
mod json_text;
mod log;
mod names;
mod parallel;
mod pipeline;
mod record;
mod row;
mod run;
mod scalar;
mod scan;
mod schema;
mod secret;
mod singer;
mod state;
mod store;
mod table;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cli::{Action, Cli};

const NAME: &str = env!("CARGO_PKG_NAME");
const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

pub fn main() -> ExitCode {
    keep_freed_buffers();
    let cli = Cli::parse();
    if cli.wants_json_logs() {
        log::use_json();
    }
    // A panic is caught and reported as the error of its file, so it prints nothing itself.
    if std::env::var_os("TAP_LAKEFILES__TRACE_PANICS").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    match error::contain(|| run(&cli)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::error(error::describe(&error));
            ExitCode::from(if error::is_usage(&error) { 2 } else { 1 })
        }
    }
}

/// glibc hands freed memory back to the system until it has seen one large block freed. Chunks
/// come and go by the thousand, and faulting their pages in again would cost a seventh of a load.
fn keep_freed_buffers() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
}

fn run(cli: &Cli) -> Result<()> {
    match cli.action() {
        Action::About => command::about(cli.format),
        Action::Completions(shell) => command::completions(shell),
        Action::Init(path) => command::init(path),
        Action::Test => command::check(&cli.inputs()?),
        Action::Discover => command::discover(&cli.inputs()?),
        Action::Preview => command::preview(&cli.inputs()?, cli.format),
        Action::Sync => command::sync(cli.inputs()?),
    }
}
