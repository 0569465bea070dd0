//! A sync: loads each admitted table in turn. One table's failure spares the others.

use std::time::Instant;

use anyhow::{Result, bail};
use foldhash::HashSet;

use crate::base::error::{describe, some_of};
use crate::base::{interrupt, log};
use crate::cli::flags::Inputs;
use crate::config::Config;
use crate::engine::load::Loader;
use crate::engine::{Admission, Plan, Source, Subject, Summary, admit, check_locks, sampling, settle_archives, survey};
use crate::output::catalog::Catalog;
use crate::output::{Batches, Output, standard_output};
use crate::state::State;
use crate::state::ledger::Stamp;
use crate::state::plan::{Reason, Verdict};

const LARGE_STATE: usize = 10 << 20;

struct Sync<'a> {
    config: &'a Config,
    catalog: Option<&'a Catalog>,
    state: State,
    output: Output<'static>,
    failed: Vec<String>,
    summaries: Vec<String>,
}

pub fn sync(Inputs { mut config, catalog, state }: Inputs) -> Result<()> {
    check_locks(&config, &state)?.iter().for_each(log::warn);
    interrupt::listen()?;
    // An entry that is left out whole is not even listed, unless it might compete for a table's name.
    config.entries.retain(|entry| !entry.makes_one_table() || entry.spec_for(&entry.key).selected);
    let sources = survey(&config, &state, catalog.as_ref(), false)?;
    let batches = config.batch.as_ref().map(|options| Batches::new(options, config.threads)).transpose()?;
    let output = Output::new(standard_output()?, batches, config.checkpoint_rows, &state)?;
    let mut run =
        Sync { config: &config, catalog: catalog.as_ref(), state, output, failed: Vec::new(), summaries: Vec::new() };
    sources.iter().for_each(|source| run.source(source));
    let sent = run.output.state(&run.state);
    if sent.as_ref().is_ok_and(|&bytes| bytes > LARGE_STATE) {
        log::warn("the state is over 10 MiB; lookback_days would let it forget old files");
    }
    run.summaries.iter().for_each(log::info);
    // Freeing a million listed files one by one would only delay the exit.
    std::mem::forget(sources);
    if !run.failed.is_empty() {
        bail!("failed: {}", some_of(&run.failed, 20));
    }
    sent.and_then(|_| interrupt::check())
}

impl Sync<'_> {
    fn fail(&mut self, name: &str, message: &str) {
        log::error(format!("{name}: {message}"));
        if !self.failed.iter().any(|other| other == name) {
            self.failed.push(name.to_owned());
        }
    }

    fn must_stop(&self) -> bool {
        interrupt::requested() || self.output.is_broken
    }

    /// Reports what is wrong with a source as a whole.
    fn report(&mut self, source: &Source) {
        let key = &source.entry.key;
        super::log_findings(source);
        let ignored = source.faults.iter().map(|fault| (fault.clone(), !source.entry.spec.skip_unreadable));
        let unlisted = source.store.as_ref().err().map(|error| (describe(error), true));
        for (message, fails) in ignored.chain(unlisted).chain(source.no_match(&self.state)).collect::<Vec<_>>() {
            if fails { self.fail(key, &message) } else { log::warn(format!("{key}: {message}")) }
        }
    }

    fn source(&mut self, source: &Source) {
        let (entry, catalog) = (&source.entry, self.catalog);
        let is_deselected = match entry.makes_one_table() {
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
                    finished = self.table(Subject { config: self.config, source, store, table, listed })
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
    fn table(&mut self, subject: Subject) -> Vec<bool> {
        let (name, started) = (&subject.table.name, Instant::now());
        let (mut summary, mut finished) = (Summary::default(), Vec::new());
        let outcome = self.load(subject, &mut summary, &mut finished);
        summary.log_remarks(name);
        summary.log_metrics(name, started.elapsed(), outcome.is_ok());
        self.summaries.push(summary.line(name, outcome.is_ok()));
        if let Err(error) = outcome {
            self.fail(name, &describe(&error));
        }
        finished
    }

    fn load(&mut self, subject: Subject, summary: &mut Summary, finished: &mut Vec<bool>) -> Result<()> {
        let mut plan = Plan::new(subject, &self.state)?;
        summary.note_verdicts(&subject.table.files, &plan.verdicts);
        summary.warnings.extend(plan.warnings.drain(..));
        if let Some(fault) = plan.rebuild.as_ref().map(|_| sampling::check_alike(subject, &plan)).transpose()?.flatten()
        {
            summary.warnings.insert(format!("the table is not rebuilt, since a file is unreadable: {fault}"));
            return Ok(());
        }
        let schema = sampling::schema(subject, &plan, usize::MAX)?.schema;
        let mut loader = Loader::new(subject, plan, schema, &mut self.output, &mut self.state, summary);
        let outcome = loader.run();
        let files = subject
            .table
            .files
            .iter()
            .zip(&loader.plan.verdicts)
            .filter(|_| !subject.source.archives.opened.is_empty());
        finished.extend(files.map(|(file, verdict)| match verdict {
            Verdict::Skip(Reason::TooYoung | Reason::Unreadable) => false,
            Verdict::Skip(why) if *why != Reason::Duplicate => true,
            _ => loader.plan.ledger.holds(&file.file),
        }));
        outcome
    }
}
