//! What has to be known of a table's files before its first row is written. Most often that is only a sample.

mod full_sample;
pub mod heads;
mod inspect;
pub mod live_schema;
pub mod sampling;
mod unrelated_files;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use self::inspect::{Inspection, Purpose, inspect};
use self::live_schema::LiveSchema;
use super::TableContext;
use super::identify::Planned;
use super::read::BegunFiles;
use crate::output::{Differences, RowComparison, TableWriter};
use crate::plan::{Load, LoadReason, Plan, TakesBack, deletes_for_a_new_path};
use crate::schema::RowIds;
use crate::state::TableState;

pub struct Prepared {
    pub live: LiveSchema,
    pub begun: Arc<BegunFiles>,
    /// Where the writer leaves out the rows that the table has already.
    pub differences: Option<Differences>,
}

/// The plan loses the files that are found to be unreadable. Gives `None` if that calls it off.
pub fn prepare(
    context: TableContext,
    planned: &mut Planned,
    state: &TableState,
    writer: &mut dyn TableWriter,
) -> Result<Option<Prepared>> {
    refuse_mixed_files(context)?;
    heads::check(context, planned, state)?;
    if planned.plan.is_called_off {
        return Ok(None);
    }
    ensure!(
        context.spec().expect.max_deleted_share == Some(1.0)
            || !deletes_for_a_new_path(&planned.facts, state, &planned.plan),
        "its path has changed, and none of its loaded files is under the new one, so all its rows would go. Nothing was \
         changed; if the path is right, set expect.max_deleted_share to 1 for one run"
    );
    let begun = Arc::default();
    let mut sampled = sampling::schema(context, &planned.plan, &state.bookmark.schema, usize::MAX, Some(&*begun))?;
    if context.config.capabilities.needs_digits {
        sampled.measure_digits(context);
    }
    let mut live = LiveSchema::new(sampled.schema);
    let mut comparison = writer.row_comparison().filter(|_| planned.plan.rebuild().is_some());
    let mut inspection = read_first(context, &planned.plan, &mut live, sampled.has_every_row, &mut comparison)?;
    planned.without_unreadable(context, state, std::mem::take(&mut inspection.unreadable))?;
    let plan = &planned.plan;
    if plan.is_called_off {
        return Ok(None);
    }
    let mut differences = None;
    if let Some(comparison) = comparison {
        let reloaded = plan.loads().enumerate().filter(|(_, load)| load.why == LoadReason::Reload);
        let forced: Vec<usize> = reloaded.map(|(place, _)| place).collect();
        live.schema.settle_keys()?;
        differences = Some(comparison.finish(&live.schema, &forced)?);
    }
    if context.spec().expect.max_deleted_share.is_some() {
        let (before, after) = rows_before_and_after(context, plan, state, &inspection, differences.as_ref());
        context.spec().expect.check_shrinking(before, after)?;
    }
    Ok(Some(Prepared { live, begun, differences }))
}

/// A Delta table takes its rows back as it drops its files, and plain files do not.
fn refuse_mixed_files(context: TableContext) -> Result<()> {
    let files = &context.table.files;
    let Some(folder) = context.source.delta_tables.first() else { return Ok(()) };
    match files.iter().find(|file| file.file.logged.is_none()) {
        Some(plain) if files.iter().any(|file| file.file.logged.is_some()) => bail!(
            "it takes both the Delta table {folder} and plain files, such as {}; give the Delta table an entry of its \
             own, and leave it out here with exclude",
            plain.file.path()
        ),
        _ => Ok(()),
    }
}

/// Reads as much of the files as the table's settings need before the first record.
fn read_first(
    context: TableContext,
    plan: &Plan,
    live: &mut LiveSchema,
    knows_every_row: bool,
    comparison: &mut Option<&mut dyn RowComparison>,
) -> Result<Inspection> {
    let (spec, policy) = (context.spec(), context.policy());
    if plan.loads().next().is_none() {
        return Ok(Inspection::default());
    }
    let all_loads = || plan.loads().copied().collect::<Vec<Load>>();
    if policy.skips_unreadable || spec.expect.need_all_rows() || comparison.is_some() || live.schema.may_widen() {
        return inspect(context, &all_loads(), Purpose::Verdicts, live, comparison);
    }
    // After a second SCHEMA, targets may write a key's old row over its new one.
    let may_send_key_twice = spec.schema.has_key || matches!(spec.schema.row_ids, RowIds::OfPath | RowIds::OfValues);
    if may_send_key_twice && !knows_every_row && !context.config.capabilities.alters_tables {
        let unsure =
            if policy.max_records.is_some() { all_loads() } else { heads::learn(context, &all_loads(), live)? };
        inspect(context, &unsure, Purpose::Columns, live, &mut None)?;
    }
    Ok(Inspection::default())
}

fn rows_before_and_after(
    context: TableContext,
    plan: &Plan,
    state: &TableState,
    inspection: &Inspection,
    differences: Option<&Differences>,
) -> (u64, u64) {
    if let Some(rebuild) = plan.rebuild() {
        return match differences {
            Some(differences) => (differences.keys_before.unwrap_or(rebuild.rows_before), differences.keys),
            None => (rebuild.rows_before, inspection.records),
        };
    }
    if context.policy().takes_back == TakesBack::No {
        return (0, 0);
    }
    let before = state.ledger.places();
    let (mut added, mut removed) = (0, plan.removals().map(|removal| removal.places).sum::<u64>());
    for &(load, rows) in &inspection.rows {
        added += rows;
        removed += if load.is_new { 0 } else { load.replaces.unwrap_or(load.from_row) };
    }
    (before, (before + added).saturating_sub(removed))
}
