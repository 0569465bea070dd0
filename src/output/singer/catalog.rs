//! Writes the catalog that discovery prints.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{fixed_schema, reject_columns};
use crate::output::audit;
use crate::schema::TableSchema;

// Metadata of the tap's own. Discovery has no state, so these tie its names to their sources, and
// they tell what the user has changed from what was inferred.
pub const ENTRY: &str = "lakefiles-entry";
pub const SOURCE: &str = "lakefiles-source";
pub const KEYS: &str = "lakefiles-keys";
const REJECTS_OF: &str = "lakefiles-rejects-of";
pub const HEADERS: &str = "lakefiles-headers";
pub const TYPE: &str = "lakefiles-type";

fn stream(name: &str, keys: &[String], schema: &Value, selected: bool, own: Value, columns: Vec<Value>) -> Value {
    let mut root = json!({"inclusion": "available", "selected": selected, "selected-by-default": selected, "table-key-properties": keys});
    root.as_object_mut().into_iter().zip(own.as_object()).for_each(|(root, own)| root.extend(own.clone()));
    let metadata: Vec<Value> = [json!({"breadcrumb": [], "metadata": root})].into_iter().chain(columns).collect();
    json!({"tap_stream_id": name, "stream": name, "key_properties": keys, "schema": schema, "metadata": metadata})
}

fn column_metadata(name: &str, is_automatic: bool) -> Value {
    json!({"breadcrumb": ["properties", name], "metadata": {"inclusion": if is_automatic { "automatic" } else { "available" }, "selected-by-default": true}})
}

pub fn describe_table(name: &str, entry: &str, source: &str, schema: &TableSchema, selected: bool) -> Value {
    let headers: HashMap<_, _> = schema.output().map(|column| (&column.name, &column.headers)).collect();
    let columns = schema.properties().into_iter().map(|(name, kind)| {
        let mut item = column_metadata(&name, schema.is_automatic(&name));
        if let Some(headers) = headers.get(&name) {
            item["metadata"][HEADERS] = json!(headers);
        }
        item["metadata"][TYPE] = json!(kind);
        item
    });
    stream(
        name,
        &schema.keys,
        &schema.to_json_schema(),
        selected,
        json!({ENTRY: entry, SOURCE: source, KEYS: schema.keys}),
        columns.collect(),
    )
}

pub fn describe_rejects(name: &str, table: &str, has_ids: bool, selected: bool) -> Value {
    let (columns, keys) = reject_columns(has_ids);
    let (schema, keys) = (fixed_schema(&columns, keys), Vec::from_iter(keys.iter().map(|&key| key.to_owned())));
    let columns = columns.iter().map(|(name, _)| column_metadata(name, true));
    stream(name, &keys, &schema, selected, json!({REJECTS_OF: table}), columns.collect())
}

pub fn describe_audit() -> Value {
    let columns = audit::COLUMNS.iter().map(|(name, _)| column_metadata(name, true));
    let schema = fixed_schema(&audit::COLUMNS, &audit::KEYS);
    stream(audit::STREAM, &audit::KEYS.map(str::to_owned), &schema, true, json!({}), columns.collect())
}
