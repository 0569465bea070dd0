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

/// `interval` is the time between two listings that no event calls for.
pub fn watch(cli: &Cli, interval: Duration) -> Result<()> {
    let json = gather(&cli.config)?;
    let (config, _) = cli.config_from(json.clone())?;
    interrupt::listen(0)?;
    let mut events = Events::of(config.entries.iter().filter_map(|entry| entry.location.local_path()));
    let (mut memory, mut said) = (Memory::default(), log::Said::default());
    let (mut next_listing, mut retry) = (Instant::now(), FIRST_RETRY);
    log::info("watching for files; SIGTERM or Ctrl-C ends it");
    while !interrupt::requested() && !panics::has_met_a_bug() {
        memory.begin_round(Instant::now() >= next_listing);
        if memory.is_thorough {
            next_listing = Instant::now() + interval;
        }
        log::without_repeats(&mut said, || {
            if let Err(error) = round(cli, &json, &events, &mut memory) {
                log::error(describe(&error));
                memory.has_outage = true;
            }
        });
        retry = if memory.has_outage { (retry * 2).min(LONGEST_RETRY) } else { FIRST_RETRY / 2 };
        let soonest = [memory.has_outage.then(|| Instant::now() + retry), memory.next_look].into_iter().flatten();
        events.wait(soonest.fold(next_listing, Instant::min));
    }
    Ok(())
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
