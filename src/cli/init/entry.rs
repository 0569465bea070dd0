//! Writes the entry for one group of files.

use anyhow::Result;
use serde_json::{Value, json};

use super::grouping::Group;
use super::sheets::Workbook;
use crate::base::log;
use crate::config::Config;
use crate::engine::{TableContext, sampling};
use crate::format::FormatName;
use crate::format::json::JsonPath;
use crate::input::File;
use crate::schema::sample::{Sample, Span};
use crate::store::Address;
use crate::table::{TableFile, detect_format};
use crate::value::header::LITERAL_KEY_MARK;

/// How deep in a JSON document a list of records is looked for.
pub const JSON_DEPTH: usize = 3;

/// `left_out` is told of cover sheets.
pub fn entry(context: TableContext, group: &Group, name: &str, left_out: &mut Vec<String>) -> Result<Value> {
    let (location, newest) = (&context.source.entry.location, group.newest());
    let mut entry = json!({"name": name, "path": location.shown});
    if !matches!(location.address, Address::Http(_)) {
        entry["pattern"] = group.pattern().into();
        if group.takes_variants {
            entry["take_variants"] = true.into();
        }
    }
    let mut account = vec![format!("{} file(s)", group.files.len())];
    account.extend(add_dates(&mut entry, group, name));
    if let Some(book) = Workbook::open(context, newest) {
        account.push(book.choose_sheets(&mut entry));
        left_out.extend(
            book.covers
                .iter()
                .map(|sheet| format!("the sheet \"{sheet}\" of {} (it is a cover sheet)", newest.file.path())),
        );
    } else if let Some(path) = path_to_records(context, newest)? {
        account.push(format!("records under \"{path}\""));
        entry["json_path"] = path.into();
    }
    log::info(format!("{name}: {}, such as {}", account.join(", "), newest.file.path()));
    Ok(entry)
}

fn add_dates(entry: &mut Value, group: &Group, name: &str) -> Option<String> {
    for (from, text_of) in [("name", File::name as fn(&File) -> &str), ("path", File::path)] {
        let texts: Vec<&str> = group.files.iter().map(|file| text_of(&file.file)).collect();
        let format = match detect_format(&texts, None) {
            Ok(format) => format,
            Err(ambiguous) => {
                log::warn(format!("{name}: left undated ({ambiguous}, with file_date_format: detect)"));
                return None;
            }
        };
        if let Some(format) = format {
            entry["file_date_format"] = format.text.as_str().into();
            if from == "path" {
                entry["file_date_from"] = from.into();
            }
            return Some(format!("dated {} in the {from}", format.text));
        }
    }
    None
}

/// The path to the one list of objects in a JSON document that is not a list itself.
fn path_to_records(context: TableContext, file: &TableFile) -> Result<Option<String>> {
    let sample = sampling::sample(context, file, Span::first(2));
    if sample.format != Some(FormatName::Json) || sample.rows != 1 || file.file.extension() != "json" {
        return Ok(None);
    }
    let lists: Vec<_> =
        sample.sheets.iter().flat_map(|section| &section.columns).filter(|column| column.lists_objects).collect();
    let [list] = lists.as_slice() else { return Ok(None) };
    let name = list.header.trim_end_matches(LITERAL_KEY_MARK);
    // A flattened name joins keys with "__", which a key may hold too. Each shallower reading shows where one ends.
    let (mut keys, mut start) = (Vec::new(), 0);
    for depth in 0..=JSON_DEPTH {
        let config = Config::new(
            &json!({"tables": [{"name": "t", "path": ".", "flatten_depth": depth, "skip_rules": ["json_envelopes"]}]}),
        )?;
        let blob = context.blob(file);
        let shallow = Sample::take(&blob, &file.sheets, &config.entries[0].spec.schema, Span::first(1));
        let leads_to_list =
            |header: &&str| name.strip_prefix(header).is_some_and(|rest| rest.is_empty() || rest.starts_with("__"));
        let end = shallow
            .headers()
            .map(|header| header.trim_end_matches(LITERAL_KEY_MARK))
            .filter(leads_to_list)
            .map(str::len)
            .max();
        let Some(key) = end.and_then(|end| name.get(start..end)) else { break };
        keys.push(key.to_owned());
        start += key.len() + 2;
    }
    Ok(Some(JsonPath::of_keys(&keys).text))
}
