//! One short file for each command.

mod about;
mod check;
mod discover;
pub mod flags;
mod init;
mod inputs;
mod preview;
mod recap;
mod sync;
mod verify;
mod watch;

use std::io::Write;

use anyhow::{Context, Result};

pub use self::about::{about, completions};
pub use self::check::check;
pub use self::discover::discover;
pub use self::init::init;
pub use self::preview::preview;
pub use self::sync::sync;
pub use self::verify::verify;
pub use self::watch::watch;
use crate::base::log;
use crate::config::Config;
use crate::engine::Source;

fn print(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()).context("cannot write to standard output")
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&serde_json::to_string_pretty(value)?)
}

fn log_findings(source: &Source, with_notes: bool) {
    for finding in source.findings.iter().filter(|finding| finding.is_warning || with_notes) {
        let line = format!("{}: {}", source.entry.key, finding.text);
        if finding.is_warning { log::warn(line) } else { log::info(line) }
    }
}

fn warn_of_idle_reloads(config: &Config, sources: &[Source]) {
    for glob in &config.reload {
        if !sources.iter().flat_map(|source| &source.files).any(|file| glob.is_match(file.path())) {
            log::warn(format!("--reload {} matches no file; its paths start inside each entry's path", glob.glob()));
        }
    }
}
