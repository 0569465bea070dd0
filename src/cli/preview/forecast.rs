//! What a run would do for one table: its plan, and its first rows.

use anyhow::Result;

use super::{ColumnView, FileView, SkippedView, TableView};
use crate::cli::inputs::Inputs;
use crate::engine::apply::Loader;
use crate::engine::commit::Progress;
use crate::engine::identify::Planned;
use crate::engine::list::entries::entry_mark;
use crate::engine::prepare::heads;
use crate::engine::prepare::live_schema::LiveSchema;
use crate::engine::{Summary, TableContext, sampling};
use crate::output::Preview;
use crate::plan::{Change, Facts, Load, LoadReason, Plan, SkipReason};
use crate::schema::sample::SkippedRow;
use crate::state::{PathKey, TableState};
use crate::value::row::Skip;

const MOST_SKIPPED_ROWS: usize = 100;
const MOST_ROWS: u64 = 20;

#[derive(Clone, Copy)]
pub enum Fate {
    Load(Load),
    Skip(SkipReason),
}

#[derive(Default)]
pub struct Forecast {
    /// One for each file, or none if the table would fail.
    pub fates: Vec<Fate>,
    pub removed: Vec<FileView>,
    pub notes: Vec<String>,
}

impl Forecast {
    /// Only a table with a `view` has rows read. What was found before an error still counts.
    pub fn make(
        &mut self,
        inputs: &Inputs,
        context: TableContext,
        summary: &mut Summary,
        view: Option<&mut TableView>,
    ) -> Result<()> {
        let (name, entry_mark) = (&context.table.name, entry_mark(&context.source.entry));
        let has_unconfirmed_rows =
            inputs.destination.has_unconfirmed_rows(context.output_table(&entry_mark), &inputs.state)?;
        let facts = Facts { has_unconfirmed_rows, ..context.facts() };
        let mut state = match inputs.state.foreign.take_over(name, facts.files)? {
            Some(taken_over) => taken_over,
            None => TableState::open(inputs.state.bookmarks.get(name))?,
        };
        let mut planned = Planned::new(context, facts, &mut state)?;
        let checked = heads::check(context, &mut planned, &state);
        summary.note_plan(&planned);
        summary.warnings.extend(planned.plan.stops().map(|stop| stop.error.to_string()));
        checked?;
        self.note_plan(name, &planned.plan);
        match view {
            Some(view) => self.read_rows(context, facts, only_loads(context, planned.plan), state, summary, view),
            None => Ok(()),
        }
    }

    fn note_plan(&mut self, table: &str, plan: &Plan) {
        self.fates = plan.skips.iter().map(|skip| Fate::Skip(skip.unwrap_or(SkipReason::Loaded))).collect();
        for change in &plan.changes {
            match change {
                Change::Load(load) => self.fates[load.file] = Fate::Load(*load),
                Change::Remove(removal) => self.removed.extend(removal.path.iter().map(|path| FileView {
                    path: path.to_string(),
                    date: None,
                    tables: vec![table.to_owned()],
                    action: "remove",
                    reason: format!("its {} row(s) leave the table", removal.places),
                })),
                Change::Rebuild(rebuild) if rebuild.rows_before > 0 => self.notes.push(format!(
                    "a rebuild would replace its {} row(s); {} loaded file(s) are no part of it",
                    rebuild.rows_before, rebuild.files_dropped
                )),
                _ => {}
            }
        }
    }

    fn read_rows(
        &mut self,
        context: TableContext,
        facts: Facts,
        plan: Plan,
        state: TableState,
        summary: &mut Summary,
        view: &mut TableView,
    ) -> Result<()> {
        let mut sampled = sampling::schema(context, &plan, &state.bookmark.schema, usize::MAX, None)?;
        sampled.schema.widen_as_sampled();
        summary.warnings.extend(sampled.errors(context).iter().map(ToString::to_string));
        for (index, sample) in sampled.samples {
            if sample.error.is_some() && sample.rows == 0 {
                self.fates[index] = Fate::Skip(SkipReason::Unreadable);
            }
            if sample.skipped.iter().any(|row| row.why != Skip::Header) && view.skipped.len() < MOST_SKIPPED_ROWS {
                let show = |row: SkippedRow| SkippedView {
                    at: row.position.in_file(context.path(index)),
                    why: row.why.name(),
                    text: Some(row.text).filter(|_| !sampled.schema.withholds()),
                };
                view.skipped.extend(sample.skipped.into_iter().map(show).take(MOST_SKIPPED_ROWS - view.skipped.len()));
            }
            summary.note_findings(context.path(index), sample.findings);
        }
        let (mut preview, mut live, mut of_rows) =
            (Preview::default(), LiveSchema::new(sampled.schema), Summary::default());
        let progress = &mut Progress::begin(context, facts, state);
        let loader = Loader {
            context,
            facts,
            progress,
            live: &mut live,
            begun: Default::default(),
            writer: &mut preview,
            summary: &mut of_rows,
        };
        let outcome = loader.try_out(&plan, MOST_ROWS);
        let columns = live.schema.properties().into_iter().map(|(name, kind)| ColumnView { name, kind: kind.name() });
        view.columns = Some(columns.collect());
        view.rows = Some(preview.records);
        summary.warnings.append(&mut of_rows.warnings);
        summary.remarks.append(&mut of_rows.remarks);
        summary.tally = of_rows.tally;
        outcome
    }
}

/// The part of a plan that gives rows. Where no file would load, the newest is shown.
fn only_loads(context: TableContext, mut plan: Plan) -> Plan {
    plan.changes.retain(|change| matches!(change, Change::Rebuild(_) | Change::Load(_)));
    let files = &context.table.files;
    let newest =
        (0..files.len()).filter(|&index| files[index].file.meta.size > 0).max_by_key(|&index| files[index].age());
    if let Some(file) = newest.filter(|_| plan.loads().next().is_none()) {
        let (id, why) = (PathKey::of(&files[file].file).into(), LoadReason::Reload);
        plan.changes.push(Change::Load(Load {
            file,
            id,
            is_new: true,
            from_row: 0,
            replaces: None,
            why,
            moment: 0,
            names: None,
        }));
    }
    plan
}
