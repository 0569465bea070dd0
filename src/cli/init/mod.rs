//! `--init`: writes the config that a careful user would, for whatever a path holds.

mod advice;
mod copies;
mod entry;
mod grouping;
mod names;
mod saving;
mod series;
mod sheets;
mod storage;
mod twins;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

use self::grouping::{Columns, Group};
use self::series::{Series, series_of};
use self::sheets::Workbook;
use crate::base::error::{describe, some_of};
use crate::base::log;
use crate::base::names::TakenNames;
use crate::base::paths::last_segment;
use crate::cli::flags::Cli;
use crate::config::Config;
use crate::engine::{Source, TableContext, sampling, survey};
use crate::schema::sample::{Sample, Span};
use crate::state::State;
use crate::table::TableFile;
use crate::table::names::slug;

const NO_DATA: [&str; 14] =
    ["md", "pdf", "doc", "docx", "pptx", "png", "jpg", "jpeg", "gif", "py", "sh", "yml", "yaml", "log"];

const MOST_LEFT_OUT_SHOWN: usize = 30;

pub fn init(path: &str, cli: &Cli) -> Result<()> {
    let given = cli.given_config()?;
    if cli.loads() {
        return saving::save_and_load(cli, &given, || config_for(path, &given["defaults"]["storage"]));
    }
    let config = config_for(path, &given["defaults"]["storage"])?;
    log::info("save this as config.json, then run: tap-lakefiles --config config.json --preview");
    super::print_json(&config)
}

/// `storage` is how to reach the path, or null.
fn config_for(path: &str, storage: &Value) -> Result<Value> {
    // Flattening shows a list of records that lies inside other objects.
    let all = json!({
        "name": "all", "path": path, "storage": storage, "flatten_depth": entry::JSON_DEPTH, "skip_rules": ["json_envelopes"],
    });
    let config = Config { mixes_files: true, ..Config::new(&json!({"tables": [all]}))? };
    let sources = survey(&config, &State::default(), None, true)?;
    let source = &sources[0];
    let store = source.store.as_ref().map_err(|error| anyhow!(describe(error)))?;
    let context = TableContext { config: &config, source, store, table: &source.tables[0], listed: None };
    let mut left_out: Vec<String> =
        source.unreadable.iter().map(|error| format!("{} ({})", error.path, error.message)).collect();
    let (files, copies) = data_files(context, &mut left_out);
    let groups =
        grouping::group(&files, source.entry.location.name(), &|file| columns_of(context, file), &mut left_out);
    let shown = &source.entry.location.shown;
    ensure!(
        !groups.is_empty() || !source.delta_tables.is_empty(),
        "no readable file was found in {shown}; seen: {}",
        some_of(&left_out, 5)
    );

    let (mut entries, mut taken) = (Vec::new(), TakenNames::default());
    for group in &groups {
        let mut entry = entry::entry(context, group, &taken.claim(&slug(&group.name)), &mut left_out)?;
        exclude_copies(&mut entry, group, &copies, source)?;
        entries.push(entry);
    }
    let written_storage = storage::without_secrets(storage, &source.entry.location.address);
    if !entries.is_empty() {
        add_advice(&mut entries, path, storage)?;
    }
    for folder in &source.delta_tables {
        let path = format!("{}/{folder}", shown.trim_end_matches('/')).trim_end_matches('/').to_owned();
        let name = taken.claim(&slug(last_segment(&path)));
        log::info(format!("{name}: the Delta table {path}"));
        entries.push(json!({"name": name, "path": path}));
    }
    for reason in left_out.iter().take(MOST_LEFT_OUT_SHOWN) {
        log::warn(format!("left out: {reason}"));
    }
    if left_out.len() > MOST_LEFT_OUT_SHOWN {
        log::warn(format!("left out: {} more", left_out.len() - MOST_LEFT_OUT_SHOWN));
    }
    let mut written = json!({"tables": entries});
    if !written_storage.is_empty() {
        written["defaults"] = json!({"storage": written_storage});
    }
    Ok(written)
}

/// The files that may hold a table, and the paths of the copies of those.
fn data_files<'a>(context: TableContext<'a>, left_out: &mut Vec<String>) -> (Vec<&'a TableFile>, Vec<&'a str>) {
    let mut files = Vec::new();
    for file in context.table.files.iter().filter(|file| file.file.logged.is_none()) {
        let is_document =
            NO_DATA.contains(&file.file.extension().as_str()) || file.file.name().to_lowercase().starts_with("readme");
        if file.file.meta.size == 0 {
            left_out.push(format!("{} (it has no bytes)", file.file.path()));
        } else if is_document {
            left_out.push(format!("{} (by its name it is no table)", file.file.path()));
        } else {
            files.push(file);
        }
    }
    let mut copies = twins::find(context, &files);
    copies.extend(copies::find(context, &files));
    let mut copies: Vec<(&str, String)> = copies.into_iter().collect();
    copies.sort();
    left_out.extend(copies.iter().map(|(path, why)| format!("{path} ({why})")));
    let copies: Vec<&str> = copies.into_iter().map(|(path, _)| path).collect();
    files.retain(|file| copies.binary_search(&file.file.path()).is_err());
    (files, copies)
}

/// A cover sheet names its period, so only the sheets with tables show whether two workbooks are alike.
fn columns_of(context: TableContext, file: &TableFile) -> Result<Columns> {
    let samples: Vec<Sample> = match Workbook::open(context, file) {
        Some(book) => book.tables.into_iter().map(|(_, sample)| sample).collect(),
        None => vec![sampling::sample(context, file, Span::first(20))],
    };
    if let Some(error) = samples.iter().find_map(|sample| sample.error.clone()) {
        return Err(error.into());
    }
    ensure!(file.file.extension() != "txt" || !samples.iter().all(is_a_note), "it reads as a note, and no table");
    Ok(samples.iter().flat_map(Sample::headers).map(|header| context.spec().schema.naming.base(header)).collect())
}

/// It has one column, whose name would be a sentence.
fn is_a_note(sample: &Sample) -> bool {
    let [header] = sample.headers().collect::<Vec<_>>()[..] else { return false };
    header.split_whitespace().count() >= 4 && (sample.rows == 0 || header.ends_with(['.', '!', '?']))
}

/// Keeps out the copies that the entry's pattern would take, and any archive that cannot be opened.
fn exclude_copies(entry: &mut Value, group: &Group, copies: &[&str], source: &Source) -> Result<()> {
    let selector = group.selector()?;
    let broken = source.unreadable.iter().map(|error| error.path.as_str());
    let mut paths: Vec<&str> =
        copies.iter().copied().filter(|path| selector.takes(path).unwrap_or(false)).chain(broken).collect();
    let mut parts = Vec::new();
    let has_marked_member = group.files.iter().any(|file| copies::is_named_as_copy(file.file.path()));
    if !has_marked_member && paths.iter().any(|path| copies::is_named_as_copy(path)) {
        paths.retain(|path| !copies::is_named_as_copy(path));
        parts.push(format!("(?:{})", copies::COPY_MARK));
    }
    parts.extend(paths.iter().map(|path| format!("^{}$", names::escape(path))));
    if !parts.is_empty() {
        entry["exclude"] = parts.join("|").into();
    }
    Ok(())
}

/// Reads the files as the entries will, with the path as it was given, and adds what that shows.
fn add_advice(entries: &mut [Value], path: &str, storage: &Value) -> Result<()> {
    let mut trial = json!({"tables": entries, "defaults": {"storage": storage}});
    for entry in trial["tables"].as_array_mut().into_iter().flatten() {
        entry["path"] = path.into();
    }
    let config = Config::new(&trial)?;
    for (source, entry) in survey(&config, &State::default(), None, true)?.iter().zip(entries) {
        let (Ok(store), name) = (&source.store, &source.entry.key) else { continue };
        let context_of = |table| TableContext { config: &config, source, store, table, listed: None };
        for table in &source.tables {
            let overrides = advice::overrides(context_of(table)).unwrap_or_default();
            if overrides.is_empty() {
                continue;
            }
            log::info(format!(
                "{}: typed by their names as money or codes: {}",
                table.name,
                some_of(overrides.keys(), 10)
            ));
            let keys =
                if source.entry.mapping.makes_one_table() { &mut *entry } else { &mut entry["per_table"][&table.name] };
            keys["schema_overrides"] = overrides.into();
        }
        let found: Vec<_> = source.tables.iter().map(|table| series_of(context_of(table))).collect();
        match found.first().filter(|first| found.iter().all(|other| other == *first)) {
            Some(Some(Series::Snapshots)) => {
                entry["sync"] = "snapshot".into();
                log::info(format!(
                    "{name}: its newest files have mostly the same rows, so sync is snapshot and only the newest counts. \
                     Remove that if each file's rows are to be kept"
                ));
            }
            Some(Some(Series::Overlapping)) => {
                entry["overlap"] = "merge".into();
                log::info(format!("{name}: its newest files overlap, so overlap is merge and each row loads once"));
            }
            Some(Some(Series::SameKeys(key))) => log::info(format!(
                "{name}: its newest files repeat the same {key}. If each is a full extract, add \"sync\": \"snapshot\" \
                 and \"key_properties\": [{}]",
                json!(key)
            )),
            Some(None) | None => {}
        }
    }
    Ok(())
}
