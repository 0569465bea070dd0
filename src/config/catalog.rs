//! Reads a catalog, which selects tables and columns and may change their types and keys.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::base::error::usage;
use crate::output::audit;
use crate::output::singer::catalog::{ENTRY, HEADERS, KEYS, SOURCE, TYPE};
use crate::schema::{ListedColumn, ListedTable};
use crate::value::Type;

pub struct ListedStream {
    pub name: String,
    pub selected: bool,
    pub table: ListedTable,
}

#[derive(Default)]
pub struct Catalog {
    by_origin: HashMap<(String, String), ListedStream>,
    /// The streams of a catalog that this tap did not write.
    by_name: HashMap<String, ListedStream>,
}

fn strings(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn type_of(schema: &Value) -> Option<Type> {
    if let Some(options) = schema["anyOf"].as_array() {
        let kinds: Vec<Type> = options.iter().filter_map(type_of).collect();
        // "A date-time or else any string" is how older taps wrote a date-time.
        return kinds
            .iter()
            .copied()
            .find(|&kind| kind == Type::DateTime)
            .or(kinds.iter().copied().reduce(Type::widen));
    }
    match Type::from_json_schema(&strings(&schema["type"]), schema["format"].as_str())? {
        Type::String if schema["contentEncoding"] == "base64" => Some(Type::Binary),
        kind => Some(kind),
    }
}

fn is_selected(metadata: &Value, schema: &Value) -> Option<bool> {
    [&metadata["selected"], &schema["selected"], &metadata["selected-by-default"]].into_iter().find_map(Value::as_bool)
}

fn read_column(name: &str, schema: &Value, metadata: &Value) -> ListedColumn {
    let kind = type_of(schema);
    let selected = metadata["inclusion"] == "automatic"
        || is_selected(metadata, schema).unwrap_or(true) && metadata["inclusion"] != "unsupported";
    ListedColumn {
        name: name.to_owned(),
        headers: strings(&metadata[HEADERS]),
        kind,
        is_metadata: metadata[HEADERS].is_null() && !metadata[TYPE].is_null(),
        changed: kind.is_some() && json!(kind) != metadata[TYPE],
        selected,
    }
}

impl Catalog {
    pub fn parse(text: &str) -> Result<Self> {
        let json: Value =
            serde_json::from_str(text).map_err(|error| usage!("the catalog is not valid JSON: {error}"))?;
        let streams = json["streams"]
            .as_array()
            .ok_or_else(|| usage!("the catalog has no \"streams\" list; make one with --discover"))?;
        let mut catalog = Self::default();
        for (index, stream) in streams.iter().enumerate() {
            let name = stream["tap_stream_id"].as_str().or(stream["stream"].as_str());
            let name = name.ok_or_else(|| usage!("the catalog's streams[{index}] has no tap_stream_id"))?;
            let items = stream["metadata"].as_array().into_iter().flatten();
            let metadata: HashMap<Vec<String>, &Value> =
                items.map(|item| (strings(&item["breadcrumb"]), &item["metadata"])).collect();
            let metadata_at = |crumbs: Vec<String>| metadata.get(&crumbs).copied().unwrap_or(&Value::Null);
            let (root, no_properties) = (metadata_at(Vec::new()), Map::new());
            let properties = stream["schema"]["properties"].as_object().unwrap_or(&no_properties);
            let columns = properties.iter().map(|(name, schema)| {
                read_column(name, schema, metadata_at(vec!["properties".to_owned(), name.clone()]))
            });
            let mut chosen_keys = [&root["table-key-properties"], &root["key-properties"], &stream["key_properties"]]
                .into_iter()
                .filter(|keys| keys.is_array());
            let keys = chosen_keys.find(|keys| strings(keys) != strings(&root[KEYS])).map(strings);
            let selected = is_selected(root, &stream["schema"]).unwrap_or(true);
            let listed = ListedStream {
                name: name.to_owned(),
                selected,
                table: ListedTable { columns: columns.collect(), keys },
            };
            match root[ENTRY].as_str().zip(root[SOURCE].as_str()) {
                Some((entry, source)) => catalog.by_origin.insert((entry.to_owned(), source.to_owned()), listed),
                None => catalog.by_name.insert(name.to_owned(), listed),
            };
        }
        Ok(catalog)
    }

    pub fn deselects_audit(&self) -> bool {
        self.by_name.get(audit::STREAM).is_some_and(|listed| !listed.selected)
    }

    pub fn by_origin(&self, entry: &str, source: &str) -> Option<&ListedStream> {
        self.by_origin.get(&(entry.to_owned(), source.to_owned()))
    }

    pub fn find(&self, entry: &str, source: &str, name: &str) -> Option<&ListedStream> {
        self.by_origin(entry, source).or_else(|| self.by_name.get(name))
    }
}
