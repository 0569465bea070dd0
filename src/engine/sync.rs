//! One table's sync: everything that has to be known first, and then its load.

use anyhow::{Result, bail};

use super::apply::{LiveSchema, Loader, audit_failure};
use super::index::Differences;
use super::prepare::inspect::{Inspection, Purpose, inspect};
use super::{Bookkeeper, Plan, Summary, TableContext, heads, sampling};
use crate::base::file_error::FileError;
use crate::output::Destination;
use crate::state::{SkipReason, State, SyncMode, Verdict};
use crate::value::Nanos;

/// What is known of a table before its first message.
struct Prepared {
    live: LiveSchema,
    differences: Option<Differences>,
}

/// `finished` is told, for each of the table's files, whether later runs have nothing to do for it.
pub fn sync_table(
    context: TableContext,
    state: &mut State,
    destination: &mut dyn Destination,
    summary: &mut Summary,
    finished: &mut Vec<bool>,
) -> Result<()> {
    summary.deletes_directly = destination.is_transactional();
    let begun = destination.begin_table(&context.table.name, &context.source.entry.key, state);
    let outcome = begun.and_then(|()| plan_and_load(context, state, destination, summary, finished));
    let ended = destination.end_table(state, !summary.is_half_done);
    summary.is_rolled_back = *ended.as_ref().unwrap_or(&true);
    if summary.is_rolled_back {
        finished.clear();
    }
    outcome.and(ended.map(drop))
}

fn plan_and_load(
    context: TableContext,
    state: &mut State,
    destination: &mut dyn Destination,
    summary: &mut Summary,
    finished: &mut Vec<bool>,
) -> Result<()> {
    let mut books = Bookkeeper::new(context, state)?;
    let mut plan = match Plan::new(context, &mut books) {
        Ok(plan) => plan,
        Err(error) => {
            if let Some(error) = error.downcast_ref::<FileError>() {
                audit_failure(context, destination, None, error)?;
            }
            return Err(error);
        }
    };
    let has_loaded = state.bookmarks.contains_key(&context.table.name) || state.is_legacy(&context.table.name);
    let prepared = prepare(context, &mut plan, &mut books, destination, has_loaded);
    summary.note_plan(&context.table.files, &plan);
    for (index, error) in plan.skipped.iter().chain(&plan.failure) {
        audit_failure(context, destination, Some(&context.table.files[*index]), error)?;
    }
    if let Some(Prepared { mut live, differences }) = prepared? {
        let loader = Loader { context, plan: &plan, books: &mut books, live: &mut live, destination, state, summary };
        let outcome = loader.run(context.spec().sync.max_records, differences);
        if !context.source.archives.opened.is_empty() {
            finished.extend(context.table.files.iter().zip(&plan.verdicts).map(|(file, verdict)| match verdict {
                _ if verdict.is_postponed() => false,
                Verdict::Skip(why) if *why != SkipReason::Duplicate => true,
                _ => books.ledger.holds(&file.file),
            }));
        }
        outcome?;
    }
    if let Some((index, error)) = plan.failure.take() {
        bail!(super::apply::explain_failure(&context.table.files[index], error, 0));
    }
    check_freshness(context, &plan, &books)
}

/// Gives `None` if the table is to be left as it is.
fn prepare(
    context: TableContext,
    plan: &mut Plan,
    books: &mut Bookkeeper,
    destination: &dyn Destination,
    has_loaded: bool,
) -> Result<Option<Prepared>> {
    let replaces_all = destination.is_transactional() && has_loaded && context.spec().sync.mode == SyncMode::Full;
    let is_called_off = |plan: &mut Plan| {
        let is_called_off = plan.rebuild.is_some() && plan.has_unreadable()
            || replaces_all && (plan.has_unreadable() || plan.verdicts.iter().any(|verdict| verdict.is_postponed()));
        if is_called_off {
            let why = if plan.has_unreadable() { "is unreadable" } else { "is not ready" };
            plan.warnings.push(format!("the table is not rebuilt, since a file {why}"));
        }
        is_called_off
    };
    heads::check(context, plan, books)?;
    if is_called_off(plan) {
        return Ok(None);
    }
    let mut sampled = sampling::schema(context, plan, usize::MAX)?;
    if destination.needs_digits() {
        sampled.measure_digits(context);
    }
    let mut live = LiveSchema::new(sampled.schema);
    let mut inspection = read_ahead(context, plan, &mut live)?;
    plan.leave_out_unreadable(context, std::mem::take(&mut inspection.unreadable));
    if is_called_off(plan) {
        return Ok(None);
    }
    let mut differences = None;
    if let Some((keys, shelf)) =
        inspection.keys.take().zip(plan.rebuild.as_ref().and_then(|rebuild| rebuild.shelf.as_ref()))
    {
        let is_reloaded = |load: &usize| plan.reloaded.binary_search(&plan.order[*load]).is_ok();
        let forced: Vec<usize> = (0..plan.order.len()).filter(is_reloaded).collect();
        live.schema.settle_keys()?;
        differences = Some(keys.differences(shelf, &live.schema, has_loaded, &forced)?);
    }
    if context.spec().expect.max_deleted_share.is_some() {
        let (before, after) = rows_before_and_after(context, plan, books, &inspection, differences.as_ref());
        context.spec().expect.check_shrinking(before, after)?;
    }
    plan.settle(context, books);
    Ok(Some(Prepared { live, differences }))
}

/// Reads as much of the files as the table's settings need before the first record, which is most often nothing.
fn read_ahead(context: TableContext, plan: &Plan, live: &mut LiveSchema) -> Result<Inspection> {
    let spec = context.spec();
    if plan.order.is_empty() {
        return Ok(Inspection::default());
    }
    if spec.skip_unreadable || spec.expect.need_all_rows() || spec.sync.index.is_some() || live.schema.may_widen() {
        return inspect(context, plan, &plan.order, Purpose::Verdicts, live);
    }
    // After a second SCHEMA, targets may write a key's old row over its new one.
    if context.has_keys() && !spec.schema.alters_tables {
        let unsure =
            if spec.sync.max_records.is_some() { plan.order.clone() } else { heads::learn(context, plan, live)? };
        inspect(context, plan, &unsure, Purpose::Columns, live)?;
    }
    Ok(Inspection::default())
}

fn rows_before_and_after(
    context: TableContext,
    plan: &Plan,
    books: &Bookkeeper,
    inspection: &Inspection,
    differences: Option<&Differences>,
) -> (u64, u64) {
    if let Some(rebuild) = &plan.rebuild {
        return match differences {
            Some(differences) => (differences.keys_before.unwrap_or(rebuild.rows_before), differences.keys),
            None => (rebuild.rows_before, inspection.records),
        };
    }
    let Some(roster) = books.roster.as_ref().filter(|_| context.spec().sync.replaces_files()) else { return (0, 0) };
    let (mut added, mut removed) = (0, plan.removals.iter().map(|removal| removal.rows).sum::<u64>());
    for &(index, rows) in &inspection.rows {
        added += rows;
        removed += roster.rows_of(&context.table.files[index].file.lasting_path()).unwrap_or(0);
    }
    (roster.rows(), (roster.rows() + added).saturating_sub(removed))
}

fn check_freshness(context: TableContext, plan: &Plan, books: &Bookkeeper) -> Result<()> {
    let expect = &context.spec().expect;
    if expect.fresh_hours.is_none() {
        return Ok(());
    }
    let counts = |verdict: &Verdict| !matches!(verdict, Verdict::Skip(SkipReason::NoDate | SkipReason::Empty));
    let listed = context.table.files.iter().zip(&plan.verdicts).filter(|(_, verdict)| counts(verdict));
    // Files that were loaded may since have been cleared away, or lie in archives that were not opened.
    let loaded = books.bookmark.newest.map(|seconds| Nanos::new(seconds, 0));
    let newest = listed.map(|(file, _)| plan.planner.moment(file)).max();
    let newest = if context.spec().sync.mode.mirrors() { newest } else { newest.max(loaded) };
    expect.check_freshness(newest, plan.planner.now)
}
