//! A sync: loads each admitted table in turn. One table's failure spares the others.

use std::mem::ManuallyDrop;
use std::time::Instant;

use anyhow::{Result, anyhow};
use foldhash::HashSet;

use super::recap::Recap;
use crate::base::error::{describe, is_usage, some_of, usage};
use crate::base::{interrupt, log};
use crate::cli::inputs::Inputs;
use crate::config::{Catalog, Config};
use crate::engine::commit::archives_of;
use crate::engine::list::entries::{check_fixed_settings, settle_archives};
use crate::engine::list::near_misses::untaken_paths;
use crate::engine::put_away::{self, Finished};
use crate::engine::{Admission, Source, TableContext, TableRun, admit, rows_lost_by_refresh, survey, sync_table};
use crate::output::audit::AuditRecord;
use crate::output::{Broken, Destination};
use crate::state::{Stamp, State};

/// Says which tables take part in a run, and hears how they fare. One run takes them all, and a watch those with news.
pub trait Schedule {
    /// Whether a run that finds nothing to do says so.
    fn reports_idleness(&self) -> bool {
        true
    }

    fn is_due(&mut self, _: TableContext) -> bool {
        true
    }

    /// `run` loads the table, and logs what there is to say.
    fn run(&mut self, _: TableContext, run: &mut dyn FnMut() -> TableRun) -> TableRun {
        run()
    }

    /// A source, or the moving of its files, has failed.
    fn note_outage(&mut self) {}
}

struct Once;

impl Schedule for Once {}

struct Sync<'a> {
    config: &'a Config,
    catalog: Option<&'a Catalog>,
    state: State,
    destination: &'a mut dyn Destination,
    /// The audit's records of the files that could not be opened to find their tables.
    unopened: Vec<AuditRecord<'a>>,
    failed: Vec<String>,
    /// Some table failed because of the config.
    is_misconfigured: bool,
    has_sent_records: bool,
    is_broken: bool,
    finished: Finished,
    summaries: Vec<String>,
    recap: Recap,
}

pub fn sync(mut inputs: Inputs) -> Result<()> {
    check_fixed_settings(&inputs.config, &inputs.state)?.iter().for_each(log::info);
    interrupt::listen(1)?;
    // Freeing a million listed files one by one would only delay the exit.
    let sources = ManuallyDrop::new(list(&mut inputs)?);
    super::warn_of_idle_reloads(&inputs.config, &sources);
    if inputs.guards_refresh {
        refuse_to_lose_rows(&inputs, &sources)?;
    }
    run(inputs, &sources, &mut Once)?;
    Ok(interrupt::check()?)
}

pub fn list(inputs: &mut Inputs) -> Result<Vec<Source>> {
    inputs.config.drop_idle_entries();
    let mut sources = survey(&inputs.config, &inputs.state, inputs.catalog.as_ref(), false)?;
    put_away::mark_still_files(&inputs.config, &mut sources);
    Ok(sources)
}

fn refuse_to_lose_rows(Inputs { config, catalog, state, .. }: &Inputs, sources: &[Source]) -> Result<()> {
    for source in sources {
        for table in &source.tables {
            if let (Ok(store), Some(former)) = (&source.store, state.former.get(&table.name))
                && let Admission::Admitted(listed) = admit(config, &source.entry, table, catalog.as_ref(), state, false)
                && let Some(rows) = rows_lost_by_refresh(TableContext { config, source, store, table, listed }, former)?
            {
                return Err(usage!(
                    "{}: --full-refresh would drop {rows}, so nothing was changed. Add --force to drop them, or keep them \
                     and read the other files again with --reload '**'",
                    table.name
                ));
            }
        }
    }
    Ok(())
}

pub fn run(inputs: Inputs, sources: &[Source], schedule: &mut dyn Schedule) -> Result<()> {
    let Inputs { config, catalog, state, mut destination, loads, .. } = inputs;
    let mut run = Sync {
        config: &config,
        catalog: catalog.as_ref(),
        state,
        destination: destination.as_mut(),
        unopened: Vec::new(),
        failed: Vec::new(),
        is_misconfigured: false,
        has_sent_records: false,
        is_broken: false,
        finished: Finished::default(),
        summaries: Vec::new(),
        recap: Recap::default(),
    };
    for source in sources {
        run.source(source, schedule);
    }
    let finished = run.destination.finish(&run.state, &run.unopened).inspect_err(|_| schedule.note_outage());
    if config.puts_files_away() {
        run.put_files_away(sources, schedule);
    }
    run.summaries.iter().for_each(log::info);
    if let Some(place) = run.destination.place().filter(|_| schedule.reports_idleness() && !run.summaries.is_empty()) {
        run.recap.show(&place, &untaken_paths(sources));
    }
    if run.failed.is_empty() {
        return finished;
    }
    let message = format!("failed: {}", some_of(&run.failed, 20));
    // Over Singer, exit 2 would say that nothing was sent.
    Err(if run.is_misconfigured && (loads || !run.has_sent_records) { usage!("{message}") } else { anyhow!(message) })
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
    fn report(&mut self, source: &'a Source, schedule: &mut dyn Schedule) {
        let key = &source.entry.key;
        super::log_findings(source, schedule.reports_idleness());
        for error in &source.unreadable {
            if self.config.writes_audit && schedule.reports_idleness() {
                self.unopened.push(AuditRecord::failure(key, &error.path, &error.message));
            }
            match source.entry.spec.policy.skips(error) {
                true => log::warn(format!("{key}: {error}")),
                false => self.fail(key, &error.to_string()),
            }
        }
        if let Err(error) = &source.store {
            schedule.note_outage();
            self.fail(key, &describe(error));
        }
        match source.no_match(&self.state) {
            Some(idle) if idle.fails => self.fail(key, &idle.message),
            Some(idle) if idle.needs_a_look => log::warn(format!("{key}: {}", idle.message)),
            Some(idle) if schedule.reports_idleness() => log::info(format!("{key}: {}", idle.message)),
            _ => {}
        }
    }

    fn source(&mut self, source: &'a Source, schedule: &mut dyn Schedule) {
        let (config, entry, catalog) = (self.config, &source.entry, self.catalog);
        let is_selected = entry.specs().any(|spec| spec.selected);
        let is_deselected = entry.mapping.makes_one_table()
            && catalog
                .is_some_and(|catalog| catalog.find(&entry.key, "", &entry.key).is_some_and(|listed| !listed.selected));
        if !is_selected || is_deselected || !source.is_asked_for(config) || self.must_stop() {
            return;
        }
        self.report(source, schedule);
        let Ok(store) = &source.store else { return };
        let (has_loaded, mut unfinished) = (self.state.has_loaded(&entry.key), HashSet::default());
        for table in &source.tables {
            let admission = admit(config, entry, table, catalog, &self.state, has_loaded);
            if let Admission::NotInCatalog | Admission::AwaitsReview = admission {
                log::warn(format!("{}: {}", table.name, admission.objection().unwrap_or_default()));
            }
            let context = match admission {
                Admission::Admitted(listed) if !self.must_stop() => {
                    Some(TableContext { config, source, store, table, listed })
                }
                _ => None,
            };
            unfinished.extend(match context.filter(|context| schedule.is_due(*context)) {
                Some(context) => self.table(context, schedule),
                None => archives_of(source, table),
            });
        }
        settle_archives(source, &unfinished, &mut self.state);
    }

    /// Returns the archives that the next run has to open for it.
    fn table(&mut self, context: TableContext, schedule: &mut dyn Schedule) -> Vec<Stamp> {
        let reports_idleness = schedule.reports_idleness();
        let run = schedule.run(context, &mut || self.load_and_log(context, reports_idleness));
        self.finished.insert(context.table.name.clone(), run.finished_files);
        run.unfinished_archives
    }

    fn load_and_log(&mut self, context: TableContext, reports_idleness: bool) -> TableRun {
        let (name, started) = (&context.table.name, Instant::now());
        let run = sync_table(context, &mut self.state, self.destination);
        self.is_broken = run.outcome.as_ref().is_err_and(|error| error.is::<Broken>());
        // The table that met the cause has reported it.
        if self.is_broken && !self.failed.is_empty() {
            return run;
        }
        self.recap.add(name, &run);
        self.has_sent_records |= run.summary.tally.records > 0;
        if reports_idleness || run.summary.has_changed_rows() {
            run.summary.log_remarks(name);
            run.summary.log_metrics(name, started.elapsed(), run.outcome.is_ok());
            self.summaries.push(run.summary.line(name, run.outcome.is_ok()));
        } else {
            run.summary.log_warnings(name);
        }
        if let Err(error) = &run.outcome {
            self.is_misconfigured |= is_usage(error);
            self.fail(name, &describe(error));
        }
        run
    }

    fn put_files_away(&mut self, sources: &[Source], schedule: &mut dyn Schedule) {
        let mut needed = put_away::needed_files(sources, &self.finished);
        for source in sources {
            let (key, mut moved) = (&source.entry.key, 0);
            if let Err(error) = put_away::put_away(source, &self.finished, &mut needed, &mut moved) {
                schedule.note_outage();
                self.fail(key, &describe(&error));
            }
            if let Some(folder) = source.entry.archive_to.as_ref().filter(|_| moved > 0) {
                self.summaries.push(format!("{key}: {moved} file(s) moved to {folder}"));
            }
        }
    }
}
