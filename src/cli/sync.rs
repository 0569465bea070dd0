//! A sync: loads each admitted table in turn. One table's failure spares the others.

use std::time::Instant;

use anyhow::{Result, anyhow};
use foldhash::HashSet;

use crate::base::error::{describe, is_usage, some_of, usage};
use crate::base::{interrupt, log};
use crate::cli::flags::Inputs;
use crate::config::Config;
use crate::engine::{
    Admission, Source, Summary, TableContext, admit, check_locks, settle_archives, survey, sync_table,
};
use crate::output::audit::{Action, AuditRecord};
use crate::output::singer::batch::Batches;
use crate::output::singer::catalog::Catalog;
use crate::output::{Destination, Singer, postgres};
use crate::state::State;
use crate::state::ledger::Stamp;

const LARGE_STATE: usize = 10 << 20;

struct Sync<'a> {
    config: &'a Config,
    catalog: Option<&'a Catalog>,
    state: State,
    destination: Box<dyn Destination>,
    failed: Vec<String>,
    /// Some table failed because of the config.
    is_misconfigured: bool,
    summaries: Vec<String>,
}

pub fn sync(Inputs { mut config, catalog, state }: Inputs) -> Result<()> {
    check_locks(&config, &state)?.iter().for_each(log::warn);
    interrupt::listen()?;
    // An entry that is left out whole is not even listed, unless it might compete for a table's name.
    config.entries.retain(|entry| !entry.mapping.makes_one_table() || entry.spec_for(&entry.key).selected);
    let sources = survey(&config, &state, catalog.as_ref(), false)?;
    super::warn_of_idle_reloads(&config, &sources);
    let audits = config.audit && !catalog.as_ref().is_some_and(Catalog::deselects_audit);
    let destination: Box<dyn Destination> = match &config.destination {
        Some(options) => postgres::open(options, audits)?,
        None => {
            let batches = config.batch.as_ref().map(|options| Batches::new(options, config.threads)).transpose()?;
            Box::new(Singer::new(batches, audits, config.checkpoint_rows, &state)?)
        }
    };
    let mut run = Sync {
        config: &config,
        catalog: catalog.as_ref(),
        state,
        destination,
        failed: Vec::new(),
        is_misconfigured: false,
        summaries: Vec::new(),
    };
    for source in &sources {
        run.source(source);
    }
    let sent = run.destination.checkpoint(&run.state);
    if sent.as_ref().is_ok_and(|&bytes| bytes > LARGE_STATE) {
        log::warn("the state is over 10 MiB; lookback_days would let it forget old files");
    }
    run.summaries.iter().for_each(log::info);
    // Freeing a million listed files one by one would only delay the exit.
    std::mem::forget(sources);
    if !run.failed.is_empty() {
        let message = format!("failed: {}", some_of(&run.failed, 20));
        return Err(if run.is_misconfigured { usage!("{message}") } else { anyhow!(message) });
    }
    sent?;
    Ok(interrupt::check()?)
}

impl Sync<'_> {
    fn fail(&mut self, name: &str, message: &str) {
        log::error(format!("{name}: {message}"));
        if !self.failed.iter().any(|other| other == name) {
            self.failed.push(name.to_owned());
        }
    }

    fn must_stop(&self) -> bool {
        interrupt::requested() || self.destination.is_broken()
    }

    /// Reports what is wrong with a source as a whole.
    fn report(&mut self, source: &Source) {
        let key = &source.entry.key;
        super::log_findings(source);
        for error in &source.unreadable {
            let (path, reason) = (error.path.as_str(), &error.message);
            let record =
                AuditRecord { table: key, path, file: None, action: Action::Failed, reason, rows: 0, rescued: 0 };
            if let Err(error) = self.destination.audit(record) {
                self.fail(key, &describe(&error));
            }
        }
        let unreadable = source.unreadable.iter().map(|error| (error.to_string(), !source.entry.spec.skips(error)));
        let unlisted = source.store.as_ref().err().map(|error| (describe(error), true));
        for (message, fails) in unreadable.chain(unlisted).chain(source.no_match(&self.state)).collect::<Vec<_>>() {
            if fails { self.fail(key, &message) } else { log::warn(format!("{key}: {message}")) }
        }
    }

    fn source(&mut self, source: &Source) {
        let (entry, catalog) = (&source.entry, self.catalog);
        let is_deselected = match entry.mapping.makes_one_table() {
            true => catalog
                .is_some_and(|catalog| catalog.find(&entry.key, "", &entry.key).is_some_and(|listed| !listed.selected)),
            false => !entry.spec.selected && !entry.per_table.values().any(|spec| spec.selected),
        };
        if is_deselected || self.must_stop() {
            return;
        }
        self.report(source);
        let Ok(store) = &source.store else { return };
        let (has_loaded, mut unfinished) = (self.state.has_loaded(&entry.key), HashSet::default());
        for table in &source.tables {
            let admission = admit(entry, table, catalog, &self.state, has_loaded);
            let mut finished = Vec::new();
            match admission {
                Admission::Admitted(listed) if !self.must_stop() => {
                    finished = self.table(TableContext { config: self.config, source, store, table, listed })
                }
                Admission::Admitted(_) | Admission::Deselected => {}
                _ => log::warn(format!("{}: {}", table.name, admission.objection().unwrap_or_default())),
            }
            let members = table
                .files
                .iter()
                .enumerate()
                .filter(|(index, file)| file.file.member.is_some() && finished.get(*index) != Some(&true));
            unfinished.extend(members.map(|(_, file)| Stamp::of(&file.file)));
        }
        settle_archives(source, &unfinished, &mut self.state);
    }

    /// Returns, for each of the table's files, whether later runs have nothing to do for it.
    fn table(&mut self, context: TableContext) -> Vec<bool> {
        let (name, started) = (&context.table.name, Instant::now());
        let (mut summary, mut finished) = (Summary::default(), Vec::new());
        let outcome = sync_table(context, &mut self.state, self.destination.as_mut(), &mut summary, &mut finished);
        summary.log_remarks(name);
        summary.log_metrics(name, started.elapsed(), outcome.is_ok());
        self.summaries.push(summary.line(name, outcome.is_ok()));
        if let Err(error) = outcome {
            self.is_misconfigured |= is_usage(&error) && self.destination.is_transactional();
            self.fail(name, &describe(&error));
        }
        finished
    }
}
