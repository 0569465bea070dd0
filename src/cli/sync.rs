//! A sync: loads each admitted table in turn. One table's failure spares the others.

use std::mem::ManuallyDrop;
use std::time::Instant;

use anyhow::{Result, anyhow};
use foldhash::HashSet;

use crate::base::error::{describe, is_usage, some_of, usage};
use crate::base::{interrupt, log};
use crate::cli::flags::Inputs;
use crate::config::Config;
use crate::engine::commit::archives_of;
use crate::engine::list::entries::{check_fixed_settings, settle_archives};
use crate::engine::{Admission, Source, TableContext, admit, survey, sync_table};
use crate::output::audit::AuditRecord;
use crate::output::singer::catalog::Catalog;
use crate::output::{Broken, Destination};
use crate::state::{Stamp, State};

struct Sync<'a> {
    config: &'a Config,
    catalog: Option<&'a Catalog>,
    state: State,
    destination: Box<dyn Destination>,
    /// The audit's records of the files that could not be opened to find their tables.
    unopened: Vec<AuditRecord<'a>>,
    failed: Vec<String>,
    /// Some table failed because of the config.
    is_misconfigured: bool,
    has_sent_records: bool,
    is_broken: bool,
    summaries: Vec<String>,
}

pub fn sync(Inputs { mut config, catalog, state, destination, loads }: Inputs) -> Result<()> {
    check_fixed_settings(&config, &state)?.iter().for_each(log::warn);
    interrupt::listen()?;
    // An entry that is left out whole is not even listed, unless it might compete for a table's name.
    config.entries.retain(|entry| !entry.mapping.makes_one_table() || entry.spec_for(&entry.key).selected);
    // Freeing a million listed files one by one would only delay the exit.
    let sources = ManuallyDrop::new(survey(&config, &state, catalog.as_ref(), false)?);
    super::warn_of_idle_reloads(&config, &sources);
    let mut run = Sync {
        config: &config,
        catalog: catalog.as_ref(),
        state,
        destination,
        unopened: Vec::new(),
        failed: Vec::new(),
        is_misconfigured: false,
        has_sent_records: false,
        is_broken: false,
        summaries: Vec::new(),
    };
    for source in sources.iter() {
        run.source(source);
    }
    let finished = run.destination.finish(&run.state, &run.unopened);
    run.summaries.iter().for_each(log::info);
    if !run.failed.is_empty() {
        let message = format!("failed: {}", some_of(&run.failed, 20));
        // Over Singer, exit 2 would say that nothing was sent.
        return Err(if run.is_misconfigured && (loads || !run.has_sent_records) {
            usage!("{message}")
        } else {
            anyhow!(message)
        });
    }
    finished?;
    Ok(interrupt::check()?)
}

impl<'a> Sync<'a> {
    fn fail(&mut self, name: &str, message: &str) {
        log::error(format!("{name}: {message}"));
        if !self.failed.iter().any(|other| other == name) {
            self.failed.push(name.to_owned());
        }
    }

    fn must_stop(&self) -> bool {
        interrupt::requested() || self.is_broken
    }

    /// Reports what is wrong with a source as a whole.
    fn report(&mut self, source: &'a Source) {
        let key = &source.entry.key;
        super::log_findings(source);
        for error in source.unreadable.iter().filter(|_| self.config.writes_audit) {
            self.unopened.push(AuditRecord::failure(key, &error.path, &error.message));
        }
        let unreadable =
            source.unreadable.iter().map(|error| (error.to_string(), !source.entry.spec.policy.skips(error)));
        let unlisted = source.store.as_ref().err().map(|error| (describe(error), true));
        for (message, fails) in unreadable.chain(unlisted).chain(source.no_match(&self.state)).collect::<Vec<_>>() {
            if fails { self.fail(key, &message) } else { log::warn(format!("{key}: {message}")) }
        }
    }

    fn source(&mut self, source: &'a Source) {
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
            if let Admission::NotInCatalog | Admission::AwaitsReview = admission {
                log::warn(format!("{}: {}", table.name, admission.objection().unwrap_or_default()));
            }
            unfinished.extend(match admission {
                Admission::Admitted(listed) if !self.must_stop() => {
                    self.table(TableContext { config: self.config, source, store, table, listed })
                }
                _ => archives_of(source, table),
            });
        }
        settle_archives(source, &unfinished, &mut self.state);
    }

    /// Returns the archives that the next run has to open for it.
    fn table(&mut self, context: TableContext) -> Vec<Stamp> {
        let (name, started) = (&context.table.name, Instant::now());
        let run = sync_table(context, &mut self.state, self.destination.as_mut());
        self.is_broken = run.outcome.as_ref().is_err_and(|error| error.is::<Broken>());
        // The table that met the cause has reported it.
        if self.is_broken && !self.failed.is_empty() {
            return run.unfinished_archives;
        }
        self.has_sent_records |= run.summary.tally.records > 0;
        run.summary.log_remarks(name);
        run.summary.log_metrics(name, started.elapsed(), run.outcome.is_ok());
        self.summaries.push(run.summary.line(name, run.outcome.is_ok()));
        if let Err(error) = run.outcome {
            self.is_misconfigured |= is_usage(&error);
            self.fail(name, &describe(&error));
        }
        run.unfinished_archives
    }
}
