//! `--init`: looks at a folder and prints a config for it.

mod grouping;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value, json};

use self::grouping::{Columns, Group};
use crate::base::error::{describe, some_of};
use crate::base::log;
use crate::config::Config;
use crate::engine::{Source, TableContext, sampling, sheets_of, survey};
use crate::format::FormatName;
use crate::input::File;
use crate::schema::sample::{Sample, Span};
use crate::state::State;
use crate::store::Address;
use crate::table::{TableFile, detect_format, names};

const PASSWORD_VARIABLE: &str = "LAKEFILES_PASSWORD";
const NO_DATA: [&str; 16] =
    ["md", "pdf", "doc", "docx", "pptx", "html", "xml", "png", "jpg", "jpeg", "gif", "py", "sh", "yml", "yaml", "log"];

pub fn init(path: &str) -> Result<()> {
    // Flattening shows a list of records that lies inside other objects.
    let config = Config::new(&json!({"tables": [{"name": "all", "path": path, "flatten_depth": 3}]}))?;
    let sources = survey(&config, &State::default(), None, true)?;
    let source = &sources[0];
    let store = source.store.as_ref().map_err(|error| anyhow!(describe(error)))?;
    let context = TableContext { config: &config, source, store, table: &source.tables[0], listed: None };
    let mut left_out = source.unreadable.iter().map(ToString::to_string).collect::<Vec<_>>();
    let is_data = |file: &&TableFile| {
        file.file.meta.size > 0
            && !NO_DATA.contains(&file.file.extension().as_str())
            && !file.file.name().to_lowercase().starts_with("readme")
    };
    let (files, others): (Vec<&TableFile>, Vec<_>) = context.table.files.iter().partition(is_data);
    left_out.extend(others.iter().map(|file| file.file.path().to_owned()));

    let look = |file: &TableFile| sampling::sample(context, file, Span::first(20));
    let top = source.entry.location.name();
    let groups = grouping::group(&files, top, &|file| columns_of(context, &look(file)), &mut left_out);
    ensure!(
        !groups.is_empty(),
        "no readable file was found in {}; seen: {}",
        source.entry.location.shown,
        some_of(&left_out, 5)
    );

    let mut taken = HashSet::new();
    let entries: Vec<Value> = groups
        .iter()
        .map(|group| entry(source, store, group, names::claim(&names::slug(&group.name), &mut taken), &look))
        .collect();
    if !left_out.is_empty() {
        log::warn(format!("left out: {}", some_of(&left_out, 10)));
    }
    log::info("save this as config.json, then run: tap-lakefiles --config config.json --preview");
    let mut written = json!({"tables": entries});
    let defaults = defaults(source);
    if !defaults.is_empty() {
        written["defaults"] = defaults.into();
    }
    super::print_json(&written)
}

fn columns_of(context: TableContext, sample: &Sample) -> Result<Columns> {
    let columns = sample.sections.iter().flat_map(|section| section.real_columns());
    let columns: Columns = columns.map(|column| context.spec().schema.naming.base(&column.header)).collect();
    match &sample.error {
        Some(error) => Err(error.clone().into()),
        None => Ok(columns),
    }
}

/// The config never holds a secret that the path had, nor trips over an archive that could not be opened.
fn defaults(source: &Source) -> Map<String, Value> {
    let (has_password, has_other_secret) = match &source.entry.location.address {
        Address::Sftp(server, _) | Address::Ftp(server, _) => (server.password.is_some(), false),
        Address::Http(options) => (false, options.query.is_some() || options.password.is_some()),
        Address::S3(_, options) => (false, options.secret_access_key.is_some()),
        Address::Azure(_, options) => (false, options.sas_token.is_some()),
        Address::Local(_) | Address::Gcs(..) => (false, false),
    };
    let mut defaults = Map::new();
    if has_password {
        log::warn(format!("the password is left out: set the environment variable {PASSWORD_VARIABLE}"));
        defaults.insert("storage".to_owned(), json!({"password": {"env": PASSWORD_VARIABLE}}));
    } else if has_other_secret {
        log::warn("the URL's login and query are secrets and are left out: add them to path or storage");
    }
    let broken: Vec<String> = source.unreadable.iter().map(|error| regex::escape(&error.path)).collect();
    if !broken.is_empty() {
        defaults.insert("exclude".to_owned(), format!("^({})$", broken.join("|")).into());
    }
    defaults
}

fn entry(
    source: &Source,
    store: &Arc<dyn crate::store::Store>,
    group: &Group,
    name: String,
    look: &dyn Fn(&TableFile) -> Sample,
) -> Value {
    let location = &source.entry.location;
    let mut entry = json!({"name": name, "path": location.shown});
    if !matches!(location.address, Address::Http(_)) {
        entry["pattern"] = group.pattern().into();
    }
    let mut account = vec![format!("{} file(s)", group.files.len())];
    for (from, text_of) in [("name", File::name as fn(&File) -> &str), ("path", File::path)] {
        match detect_format(&group.files.iter().map(|file| text_of(&file.file)).collect::<Vec<_>>(), None) {
            Ok(None) => continue,
            Ok(Some(format)) => {
                account.push(format!("dated {} in the {from}", format.text));
                entry["file_date_format"] = format.text.into();
                if from == "path" {
                    entry["file_date_from"] = from.into();
                }
            }
            Err(ambiguous) => log::warn(format!("{name}: left undated ({ambiguous}, with file_date_format: detect)")),
        }
        break;
    }
    let newest = group.newest();
    let sample = look(newest);
    let lists: Vec<_> = sample
        .sections
        .iter()
        .flat_map(|section| section.columns.iter().filter(|column| column.lists_objects))
        .collect();
    match (sample.format, lists.as_slice()) {
        (Some(FormatName::Json), [list]) if sample.rows == 1 && newest.file.extension() == "json" => {
            let path = list.header.replace("__", ".");
            account.push(format!("records under \"{path}\""));
            entry["json_path"] = path.into();
        }
        (Some(FormatName::Excel), _) => {
            if let Some(Ok(Some(sheets @ [_, _, ..]))) = sheets_of(&source.entry, store, &[Arc::clone(&newest.file)])
                .first()
                .map(|found| found.as_ref().map(Option::as_deref))
            {
                account.push(format!("one table for each sheet ({})", some_of(sheets, 5)));
                entry["excel_layout"] = "union_by_sheet".into();
            }
        }
        _ => {}
    }
    log::info(format!("{name}: {}, such as {}", account.join(", "), newest.file.path()));
    entry
}
