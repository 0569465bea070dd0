//! `--verify`: says for each table whether it is what its files say.

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::base::error::{describe, some_of};
use crate::base::log;
use crate::base::secret::redact;
use crate::cli::flags::Form;
use crate::cli::inputs::Inputs;
use crate::engine::list::entries::check_fixed_settings;
use crate::engine::verify::{Difference, Verdict, verify_table};
use crate::engine::{Admission, Source, TableContext, admit, survey};
use crate::state::State;
use crate::table::Table;

#[derive(Serialize)]
struct Report {
    name: String,
    matches: bool,
    /// Why it could not be checked.
    error: Option<String>,
    #[serde(flatten)]
    verdict: Verdict,
}

impl Report {
    fn new(name: &str, outcome: Result<Verdict, String>) -> Self {
        let (matches, error) =
            (outcome.as_ref().is_ok_and(Verdict::is_true), outcome.as_ref().err().map(|error| redact(error)));
        Self { name: name.to_owned(), matches, error, verdict: outcome.unwrap_or_default() }
    }
}

pub fn verify(Inputs { mut config, catalog, state, mut destination, .. }: Inputs, form: Form) -> Result<()> {
    check_fixed_settings(&config, &state)?;
    config.drop_idle_entries();
    let mut reports = Vec::new();
    for source in survey(&config, &state, catalog.as_ref(), true)?.iter().filter(|source| source.is_asked_for(&config))
    {
        let (entry, has_loaded) = (&source.entry, state.has_loaded(&source.entry.key));
        let unlisted = source.store.as_ref().err().map(describe);
        let no_match = source.no_match(&state).filter(|idle| idle.fails).map(|idle| idle.message);
        let errors = source.unreadable.iter().map(ToString::to_string).chain(unlisted).chain(no_match);
        reports.extend(errors.map(|error| Report::new(&entry.key, Err(error))));
        let Ok(store) = &source.store else { continue };
        for table in source.tables.iter().chain(&tables_without_files(source, &state)) {
            if let Admission::Admitted(listed) = admit(&config, entry, table, catalog.as_ref(), &state, has_loaded) {
                let context = TableContext { config: &config, source, store, table, listed };
                let outcome = verify_table(context, destination.as_mut());
                reports.push(Report::new(&table.name, outcome.map_err(|error| describe(&error))));
            }
        }
    }
    match form {
        Form::Json => super::print_json(&serde_json::json!({"tables": reports}))?,
        _ => super::print(
            &reports.iter().flat_map(lines_of).map(|line| log::harmless(&line) + "\n").collect::<String>(),
        )?,
    }
    let wrong = some_of(reports.iter().filter(|report| !report.matches).map(|report| &report.name), 20);
    ensure!(wrong.is_empty(), "not what the files say: {wrong}");
    Ok(())
}

fn tables_without_files(source: &Source, state: &State) -> Vec<Table> {
    let listed: foldhash::HashSet<&String> = source.tables.iter().map(|table| &table.name).collect();
    let gone = state.tables_of(&source.entry.key).filter(|(name, _)| !listed.contains(name));
    gone.map(|(name, bookmark)| Table { name: name.clone(), source: bookmark.source.clone(), ..Table::default() })
        .collect()
}

fn lines_of(Report { name, matches, error, verdict }: &Report) -> Vec<String> {
    if let Some(error) = error {
        return vec![format!("{name}: cannot be checked: {error}")];
    }
    let Verdict { files_checked, rows_checked, differing, not_loaded, unchecked } = verdict;
    let outcome = if *matches { "matches" } else { "DIFFERS from" };
    let mut lines =
        vec![format!("{name}: {outcome} its files; {rows_checked} row(s) and {files_checked} file(s) were compared")];
    let shown = |path: &String| if path.is_empty() { "rows that name no file".to_owned() } else { path.clone() };
    for (path, Difference { changed, missing, extra }) in differing {
        lines.push(format!("  {}: {changed} row(s) changed, {missing} missing, {extra} extra", shown(path)));
    }
    lines.extend(not_loaded.iter().map(|(path, why)| format!("  {path}: not loaded yet ({why})")));
    if !unchecked.is_empty() {
        let (rows, paths) = (unchecked.values().sum::<u64>(), some_of(unchecked.keys().map(shown), 10));
        lines.push(format!("  {rows} row(s) cannot be checked, since their files are gone or have changed: {paths}"));
    }
    if !differing.is_empty() {
        lines.push("  --reload PATH loads a file again, and --reload '**' all of them".to_owned());
    }
    lines
}
