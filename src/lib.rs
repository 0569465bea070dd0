//! A Singer tap for CSV, JSON, Parquet and Excel files. `docs/architecture.md` is the map.
//!
//! This library's API is private to the project. Users rely on the command line, the config, the
//! output and the state.

mod base;
mod cli;
mod config;
mod encode;
mod engine;
mod format;
#[doc(hidden)]
pub mod fuzzing;
mod input;
mod output;
mod plan;
mod schema;
mod shape;
mod state;
mod store;
mod table;
mod value;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::base::{error, log, panics};
use crate::cli::flags::{Action, Cli};

/// The exit status after a panic in our own code.
const BUG: u8 = 3;

pub fn main() -> ExitCode {
    keep_freed_buffers();
    let cli = Cli::parse();
    if cli.wants_json_logs() {
        log::use_json();
    }
    panics::install_hook();
    let outcome = panics::contain(|| run(&cli)).and_then(|()| check_strictness(&cli));
    if let Err(error) = &outcome {
        log::error(error::describe(error));
    }
    match outcome {
        _ if panics::has_met_a_bug() => ExitCode::from(BUG),
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error::is_usage(&error) => ExitCode::from(2),
        Err(_) => ExitCode::FAILURE,
    }
}

/// glibc hands freed memory back to the system until it has seen one large block freed. Chunks
/// come and go by the thousand, and faulting their pages in again would cost a seventh of a load.
fn keep_freed_buffers() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
}

fn check_strictness(cli: &Cli) -> Result<()> {
    let warnings = log::count_warnings(0);
    anyhow::ensure!(!cli.strict || warnings == 0, "{warnings} warning(s), and --strict makes that a failure");
    Ok(())
}

fn run(cli: &Cli) -> Result<()> {
    match cli.action() {
        Action::About => cli::about(cli.format),
        Action::Completions(shell) => cli::completions(shell),
        Action::Init(path) => cli::init(path, cli),
        Action::Test => cli::check(&cli.inputs()?),
        Action::Discover => cli::discover(&cli.inputs()?),
        Action::Preview => cli::preview(&cli.inputs()?, cli.format),
        Action::Verify => cli::verify(cli.inputs()?, cli.format),
        Action::Watch(interval) => cli::watch(cli, interval),
        Action::Sync => cli::sync(cli.inputs()?),
    }
}
