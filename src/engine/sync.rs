//! One table's sync, from its plan to its commit.

use anyhow::{Result, bail};

use super::apply::{Applied, Loader};
use super::commit::{Progress, archives_of, unfinished_archives};
use super::history::{Step, next_step};
use super::identify::Planned;
use super::list::entries::entry_mark;
use super::prepare::{Prepared, prepare};
use super::{Summary, TableContext, put_away};
use crate::base::error::some_of;
use crate::base::file_error::FileError;
use crate::base::interrupt;
use crate::output::audit::AuditRecord;
use crate::output::{Destination, OpenTable, TableWriter};
use crate::plan::{Facts, Plan, SkipReason};
use crate::state::{Stamp, State, TableState};
use crate::value::Nanos;

pub struct TableRun {
    pub outcome: Result<()>,
    pub summary: Summary,
    /// The archives that the next run has to open for this table.
    pub unfinished_archives: Vec<Stamp>,
    /// Of the files that may be put away or hold up others that may, those that the table needs no more.
    pub finished_files: Vec<put_away::FinishedFile>,
}

pub fn sync_table(context: TableContext, state: &mut State, destination: &mut dyn Destination) -> TableRun {
    let unfinished_archives = archives_of(context.source, context.table);
    let mut report =
        TableRun { outcome: Ok(()), summary: Summary::default(), unfinished_archives, finished_files: Vec::new() };
    report.outcome = run_steps(context, state, destination, &mut report);
    report
}

/// A table has one run, unless several snapshots are due for its history.
fn run_steps(
    context: TableContext,
    state: &mut State,
    destination: &mut dyn Destination,
    report: &mut TableRun,
) -> Result<()> {
    let history =
        |state: &State| state.bookmarks.get(&context.table.name).map(|own| own.history.clone()).unwrap_or_default();
    let mut step = next_step(context, &history(state), true)?;
    loop {
        run(context, step.as_ref(), state, destination, report)?;
        let now = history(state);
        if step.is_none_or(|done| done.is_last || done.snapshots != now.snapshots) {
            return Ok(());
        }
        interrupt::check()?;
        step = next_step(context, &now, false)?;
    }
}

fn run(
    context: TableContext,
    step: Option<&Step>,
    run_state: &mut State,
    destination: &mut dyn Destination,
    report: &mut TableRun,
) -> Result<()> {
    let summary = &mut report.summary;
    let entry_mark = entry_mark(&context.source.entry);
    let table = context.output_table(&entry_mark);
    let has_unconfirmed_rows = destination.has_unconfirmed_rows(table, run_state)?;
    let facts = Facts { has_unconfirmed_rows, snapshot: step.and_then(|step| step.loads), ..context.facts() };
    let choices = run_state.former.get(table.name).map(|former| former.schema.only_choices());
    let taken_over = run_state.foreign.take_over(table.name, facts.files)?;
    let OpenTable { mut writer, state } = destination.open(table, run_state)?;
    let mut state = taken_over.unwrap_or(state);
    if let Some(choices) = choices.filter(|_| !state.has_loaded) {
        state.bookmark.schema = choices;
    }

    let (plan, prepared) = match plan_and_prepare(context, facts, &mut state, writer.as_mut(), summary) {
        Ok(ready) => ready,
        Err(error) => {
            writer.abort(None).ok();
            return Err(error);
        }
    };
    let Some(Prepared { mut live, begun, differences }) = prepared else {
        writer.abort(None)?;
        return check_ending(context, &facts, &plan, &state);
    };

    let mut progress = Progress::begin(context, facts, state);
    let loader =
        Loader { context, facts, progress: &mut progress, live: &mut live, begun, writer: writer.as_mut(), summary };
    let Applied { outcome, is_whole } = loader.apply(&plan, differences);
    if let Some(step) = step.filter(|step| step.loads.is_none() || plan.rebuild().is_some()) {
        progress.state.bookmark.history.snapshots.clone_from(&step.snapshots);
    }
    let ended = progress.end(writer, &plan, &live.schema, is_whole);
    summary.is_rolled_back = context.config.capabilities.has_transactions && (!is_whole || ended.is_err());
    if !summary.is_rolled_back {
        report.unfinished_archives = unfinished_archives(context.source, context.table, &plan, &progress.state.ledger);
        report.finished_files = put_away::finished_files(context, &progress.state.ledger);
    }
    outcome.and(ended)?;
    check_ending(context, &facts, &plan, &progress.state)
}

/// Nothing is prepared if the plan is called off.
fn plan_and_prepare(
    context: TableContext,
    facts: Facts,
    state: &mut TableState,
    writer: &mut dyn TableWriter,
    summary: &mut Summary,
) -> Result<(Plan, Option<Prepared>)> {
    let mut planned = Planned::new(context, facts, state)?;
    let prepared = prepare(context, &mut planned, state, writer);
    summary.note_plan(&planned);
    for failure in planned.plan.failures().filter(|_| context.config.writes_audit) {
        let (file, reason) = (&facts.files[failure.file], failure.error.to_string());
        writer.audit(AuditRecord {
            file: Some(file),
            ..AuditRecord::failure(&context.table.name, file.file.path(), &reason)
        })?;
    }
    for (file, skip) in facts.files.iter().zip(&planned.plan.skips).filter(|_| context.config.writes_audit) {
        if *skip == Some(SkipReason::HeldBack) {
            writer.audit(AuditRecord::held_back(&context.table.name, file))?;
        }
    }
    Ok((planned.plan, prepared?))
}

/// A run that has done all it can may still have to fail.
fn check_ending(context: TableContext, facts: &Facts, plan: &Plan, state: &TableState) -> Result<()> {
    if let Some(first) = plan.stops().next() {
        let mut error = FileError::clone(&first.error);
        let others = some_of(plan.stops().skip(1).map(|stop| context.path(stop.file)), 10);
        if !others.is_empty() {
            error.message += &format!(". Also stopped: {others}");
        }
        bail!(error);
    }
    let expect = &context.spec().expect;
    if expect.fresh_hours.is_none() {
        return Ok(());
    }
    let counts = |skip: &Option<SkipReason>| {
        !matches!(skip, Some(SkipReason::NoDate | SkipReason::Empty | SkipReason::Manifest))
    };
    let listed = facts.files.iter().zip(&plan.skips).filter(|(_, skip)| counts(skip));
    let newest_listed = listed.map(|(file, _)| facts.moment(file)).max();
    // Files that were loaded may since have been cleared away, or lie in archives that were not opened.
    let newest_loaded =
        state.bookmark.newest.filter(|_| !facts.policy.rebuilds()).map(|seconds| Nanos::new(seconds, 0));
    expect.check_freshness(newest_listed.max(newest_loaded), facts.now)
}
