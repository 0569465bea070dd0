//! `--watch`: the ordinary run in a loop. Each round reads the state, lists the sources and connects anew, so it
//! outlives any outage. [`events`] wake it for local folders, and its [`memory`] says which tables have news.

mod events;
mod memory;

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use self::events::Events;
use self::memory::Memory;
use super::sync;
use crate::base::error::describe;
use crate::base::{interrupt, log, panics};
use crate::cli::flags::Cli;
use crate::config::load::gather;
use crate::engine::list::entries::check_fixed_settings;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
const USUAL_INTERVAL: Duration = Duration::from_secs(60);
/// Local folders have events, so a large one is listed less often. This keeps an idle watch near 0.5% of a core.
const REST_PER_LOCAL_FILE: Duration = Duration::from_micros(1200);

/// `interval` is the time between two listings that no event calls for, if the user has chosen one.
pub fn watch(cli: &Cli, interval: Option<Duration>) -> Result<()> {
    let json = gather(&cli.config)?;
    let (config, _) = cli.config_from(json.clone())?;
    interrupt::listen(0)?;
    let mut events = Events::of(config.entries.iter().filter_map(|entry| entry.location.local_path()));
    let (mut memory, mut said) = (Memory::default(), log::Said::default());
    let is_all_local = config.entries.iter().all(|entry| entry.location.local_path().is_some());
    let (mut next_listing, mut last_listing, mut retry) = (Instant::now(), Instant::now(), FIRST_RETRY);
    log::info("watching for files; SIGTERM or Ctrl-C ends it");
    while !interrupt::requested() && !panics::has_met_a_bug() {
        memory.begin_round(Instant::now() >= next_listing);
        if memory.is_thorough {
            last_listing = Instant::now();
        }
        log::without_repeats(&mut said, || {
            if let Err(error) = round(cli, &json, &events, &mut memory) {
                log::error(describe(&error));
                memory.has_outage = true;
            }
        });
        release_freed_memory();
        next_listing = last_listing + interval.unwrap_or(usual_interval(is_all_local, memory.file_count()));
        retry = if memory.has_outage { (retry * 2).min(LONGEST_RETRY) } else { FIRST_RETRY / 2 };
        let soonest = [memory.has_outage.then(|| Instant::now() + retry), memory.next_look].into_iter().flatten();
        events.wait(soonest.fold(next_listing, Instant::min));
    }
    Ok(())
}

fn usual_interval(is_all_local: bool, files: usize) -> Duration {
    if is_all_local { USUAL_INTERVAL.max(REST_PER_LOCAL_FILE.mul_f64(files as f64)) } else { USUAL_INTERVAL }
}

/// glibc keeps what a round has freed, so a watch would always hold as much as its largest round needed.
#[allow(unsafe_code)]
fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn round(cli: &Cli, json: &Value, events: &Events, memory: &mut Memory) -> Result<()> {
    let mut inputs = cli.inputs_from(json.clone())?;
    check_fixed_settings(&inputs.config, &inputs.state)?;
    let mut sources = sync::list(&mut inputs)?;
    memory.hold_back_unfinished_files(&mut sources, &events.open_files());
    // Each failure has been logged, and the memory has heard of it.
    if let Err(error) = sync::run(inputs, &sources, memory)
        && memory.has_outage
    {
        return Err(error);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_large_local_folders_are_listed_less_often() {
        assert_eq!(usual_interval(true, 50_000).as_secs(), 60);
        assert_eq!(usual_interval(true, 100_000).as_secs(), 120);
        assert_eq!(usual_interval(false, 100_000).as_secs(), 60);
    }
}
