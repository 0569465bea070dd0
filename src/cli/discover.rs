//! `--discover`: samples every table and prints the catalog.
//!
//! Meltano discovers before each sync, so one bad file must not stop it: that is for the sync to report.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::base::error::{describe, is_usage, usage};
use crate::base::{log, parallel};
use crate::cli::inputs::Inputs;
use crate::engine::list::entries::check_fixed_settings;
use crate::engine::{Admission, Summary, TableContext, admit, sampling, survey};
use crate::output::singer::catalog::{describe_audit, describe_rejects, describe_table};

pub fn discover(inputs: &Inputs) -> Result<()> {
    let Inputs { config, state, .. } = inputs;
    check_fixed_settings(config, state)?;
    let (mut streams, mut failures) = (Vec::new(), 0);
    for source in survey(config, state, None, true)?.iter().filter(|source| source.is_asked_for(config)) {
        let key = &source.entry.key;
        let Ok(store) = source.store.as_ref().inspect_err(|error| log::error(format!("{key}: {}", describe(error))))
        else {
            failures += 1;
            continue;
        };
        super::log_findings(source, true);
        let unreadable = source.unreadable.iter().map(ToString::to_string);
        for message in unreadable.chain(source.no_match(state).map(|idle| idle.message)) {
            log::warn(format!("{key}: {message}"));
        }
        let has_loaded = state.has_loaded(key);
        let (tables_at_once, readers) =
            if source.tables.len() > 1 { (store.capabilities().fetches.min(16), 1) } else { (1, usize::MAX) };
        let tables: Vec<_> = source.tables.iter().filter(|table| config.asks_for(&table.name)).collect();
        let found = parallel::map(&tables, tables_at_once, |table| {
            let selected =
                matches!(admit(config, &source.entry, table, None, state, has_loaded), Admission::Admitted(_));
            discover_table(TableContext { config, source, store, table, listed: None }, selected, readers)
        });
        for (table, outcome) in tables.iter().zip(found) {
            let (described, summary) = outcome.map_err(|error| error.context(table.name.clone()))?;
            summary.log_remarks(&table.name);
            streams.extend(described);
        }
    }
    if config.has_audit {
        streams.push(describe_audit());
    }
    super::print_json(&json!({"streams": streams}))?;
    ensure!(failures == 0, "{failures} source(s) could not be listed");
    Ok(())
}

fn discover_table(context: TableContext, selected: bool, readers: usize) -> Result<(Vec<Value>, Summary)> {
    let TableContext { source, table, .. } = context;
    let mut summary = Summary::default();
    let mut sampled = match sampling::schema_afresh(context, readers) {
        Ok(sampled) => sampled,
        Err(error) if is_usage(&error) => return Err(error),
        Err(error) => {
            summary.warnings.insert(describe(&error));
            sampling::Sampled::empty(context)?
        }
    };
    summary.warnings.extend(sampled.errors(context).iter().map(ToString::to_string));
    let is_complete = summary.warnings.is_empty() && !sampled.schema.columns.list.is_empty();
    match sampled.schema.settle_keys() {
        Err(error) if is_complete && source.entry.mapping.makes_one_table() => return Err(usage!("{error}")),
        Err(error) if !table.files.is_empty() => drop(summary.warnings.insert(error.to_string())),
        _ => {}
    }
    summary.note_schema(&mut sampled.schema);
    for (index, sample) in sampled.samples {
        summary.note_findings(table.files[index].file.path(), sample.findings);
    }
    let main = describe_table(&table.name, &source.entry.key, &table.source, &sampled.schema, selected);
    let has_ids = context.spec().schema.has_reject_ids;
    let rejects = table.rejects.iter().map(|name| describe_rejects(name, &table.name, has_ids, selected));
    Ok(([main].into_iter().chain(rejects).collect(), summary))
}
