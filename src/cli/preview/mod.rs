//! `--preview`: plans as a sync does, and runs the sync's own loader for a few rows into memory.

mod forecast;
mod terminal;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::value::RawValue;

use self::forecast::{Fate, Forecast};
use crate::base::error::describe;
use crate::base::log;
use crate::base::secret::redact;
use crate::cli::flags::Form;
use crate::cli::inputs::Inputs;
use crate::engine::list::entries::check_fixed_settings;
use crate::engine::{Admission, Source, Summary, TableContext, admit, sheets_of, survey};
use crate::format::Sheets;
use crate::table::{ExcelLayout, Matched, TableFile, by_layout};
use crate::value::temporal::iso;

const MOST_FILES: usize = 200;
const TABLES_IN_DETAIL: usize = 20;
const TABLES_IN_DETAIL_AN_ENTRY: usize = 10;

#[derive(Default, Serialize)]
struct Group {
    name: String,
    label: Option<String>,
    path: String,
    pattern: String,
    file_count: usize,
    table_count: usize,
    error: Option<String>,
    warnings: Vec<String>,
    detected: Vec<String>,
    layouts: Option<BTreeMap<String, usize>>,
    files: Vec<FileView>,
    tables: Vec<TableView>,
}

#[derive(Serialize)]
struct FileView {
    path: String,
    date: Option<String>,
    tables: Vec<String>,
    action: &'static str,
    reason: String,
}

#[derive(Default, Serialize)]
struct TableView {
    name: String,
    file_count: usize,
    columns: Option<Vec<ColumnView>>,
    rows: Option<Vec<Box<RawValue>>>,
    /// The rows of the newest sampled report that are no data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<SkippedView>,
}

#[derive(Serialize)]
struct SkippedView {
    at: String,
    why: &'static str,
    /// Withheld where it might show a deselected column.
    text: Option<String>,
}

#[derive(Serialize)]
struct ColumnView {
    name: String,
    #[serde(rename = "type")]
    kind: &'static str,
}

/// What would happen to a file in one table.
struct Outlook<'a> {
    file: &'a TableFile,
    table: &'a str,
    loads: bool,
    reason: &'static str,
    /// The rows of its older version.
    replaces: Option<u64>,
}

pub fn preview(inputs: &Inputs, form: Form) -> Result<()> {
    check_fixed_settings(&inputs.config, &inputs.state)?.iter().for_each(log::info);
    let sources = survey(&inputs.config, &inputs.state, inputs.catalog.as_ref(), true)?;
    super::warn_of_idle_reloads(&inputs.config, &sources);
    let mut detail_left = TABLES_IN_DETAIL;
    let groups: Vec<Group> = sources
        .iter()
        .filter(|source| source.is_asked_for(&inputs.config))
        .map(|source| group(inputs, source, &mut detail_left))
        .collect();
    match form {
        Form::Json => super::print_json(&BTreeMap::from([("groups", &groups)]))?,
        _ => super::print(&terminal::render(&groups))?,
    }
    log::count_warnings(groups.iter().map(|group| group.warnings.len()).sum());
    let errors: Vec<&str> = groups.iter().filter_map(|group| group.error.as_deref()).collect();
    ensure!(errors.is_empty(), "{}", errors.join("; "));
    Ok(())
}

fn group(inputs: &Inputs, source: &Source, detail_left: &mut usize) -> Group {
    let (entry, state) = (&source.entry, &inputs.state);
    let texts = |is_warning: bool| {
        source
            .findings
            .iter()
            .filter(move |finding| finding.is_warning == is_warning)
            .map(|finding| finding.text.clone())
    };
    let mut group = Group {
        name: entry.key.clone(),
        label: entry.spec.schema.label.clone(),
        path: entry.location.shown.clone(),
        pattern: entry.selector.describe(),
        file_count: source.files.len(),
        table_count: source.tables.iter().filter(|table| !table.files.is_empty()).count(),
        error: source.store.as_ref().err().map(|error| redact(&describe(error))),
        warnings: texts(true)
            .chain(source.unreadable.iter().map(ToString::to_string))
            .chain(source.no_match(state).filter(|idle| idle.needs_a_look).map(|idle| idle.message))
            .collect(),
        detected: texts(false).collect(),
        ..Group::default()
    };
    let Ok(store) = &source.store else { return group };
    let (has_loaded, mut outlooks, mut removed) = (state.has_loaded(&entry.key), Vec::new(), Vec::new());
    for (place, table) in source
        .tables
        .iter()
        .filter(|table| !table.files.is_empty() || state.bookmarks.contains_key(&table.name))
        .filter(|table| inputs.config.asks_for(&table.name))
        .enumerate()
    {
        let admission = admit(&inputs.config, entry, table, inputs.catalog.as_ref(), state, has_loaded);
        let listed = if let Admission::Admitted(listed) = admission { listed } else { None };
        let in_detail = place < TABLES_IN_DETAIL_AN_ENTRY && *detail_left > 0;
        *detail_left -= usize::from(in_detail);
        let mut view = TableView { name: table.name.clone(), file_count: table.files.len(), ..TableView::default() };
        let (mut summary, mut forecast) = (Summary::default(), Forecast::default());
        let context = TableContext { config: &inputs.config, source, store, table, listed };
        if let Err(error) = forecast.make(inputs, context, &mut summary, in_detail.then_some(&mut view)) {
            summary.warnings.insert(describe(&error));
        }
        outlooks.extend(table.files.iter().enumerate().map(|(index, file)| {
            let (loads, reason, replaces) = match (admission.objection(), forecast.fates.get(index)) {
                (Some(objection), _) => (false, objection, None),
                (None, Some(Fate::Load(load))) => (true, load.why.text(), load.replaces),
                (None, Some(Fate::Skip(why))) => (false, why.text(), None),
                (None, None) => (false, "its table would fail", None),
            };
            Outlook { file, table: &table.name, loads, reason, replaces }
        }));
        group.warnings.extend(summary.all_warnings().iter().map(|warning| format!("{}: {warning}", table.name)));
        let remarks = summary.findings(false).chain(summary.all_remarks());
        group.detected.extend(remarks.map(|remark| redact(&format!("{}: {remark}", table.name))));
        if admission.objection().is_none() {
            removed.append(&mut forecast.removed);
            group.detected.extend(forecast.notes.iter().map(|note| format!("{}: {note}", table.name)));
        }
        if !table.files.is_empty() {
            group.tables.push(view);
        }
    }
    group.warnings = group.warnings.iter().map(|warning| redact(warning)).collect();
    removed.truncate(MOST_FILES);
    group.files = file_views(outlooks);
    group.files.append(&mut removed);
    group.layouts = count_layouts(source, store);
    group
}

/// One view of each file, oldest first, however many tables it feeds.
fn file_views(mut outlooks: Vec<Outlook>) -> Vec<FileView> {
    outlooks.sort_by_key(|outlook| outlook.file.age());
    let files = outlooks.chunk_by(|a, b| Arc::ptr_eq(&a.file.file, &b.file.file)).take(MOST_FILES);
    let view = |all: &[Outlook]| {
        let chief = all.iter().find(|outlook| outlook.loads).unwrap_or(&all[0]);
        FileView {
            path: chief.file.file.path().to_owned(),
            date: chief.file.date.map(iso),
            tables: all.iter().map(|outlook| outlook.table.to_owned()).collect(),
            action: match chief.replaces {
                Some(_) => "replace",
                None if chief.loads => "load",
                None => "skip",
            },
            reason: match chief.replaces {
                Some(rows) => format!("{}; it had {rows} row(s)", chief.reason),
                None => chief.reason.to_owned(),
            },
        }
    };
    files.map(view).collect()
}

fn count_layouts(source: &Source, store: &Arc<dyn crate::store::Store>) -> Option<BTreeMap<String, usize>> {
    let is_workbook =
        |file: &&Arc<crate::input::File>| source.entry.mapping.layout.is_some() || file.is_named_as_workbook();
    let books: Vec<_> = source.files.iter().filter(is_workbook).cloned().collect();
    let sheets = sheets_of(&source.entry, store, &books);
    let opened: Vec<Matched> =
        books.into_iter().zip(sheets).filter_map(|(file, names)| Some((file, Some(names.ok()??)))).collect();
    let layouts =
        [ExcelLayout::EachSheet, ExcelLayout::UnionBySheet, ExcelLayout::UnionInWorkbook, ExcelLayout::UnionAll];
    let count =
        |layout: ExcelLayout| (layout.to_string(), by_layout(layout, &Sheets::All, opened.iter().cloned()).len());
    (!opened.is_empty()).then(|| layouts.map(count).into())
}
