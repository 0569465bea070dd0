//! Checks a config against its JSON Schema, with messages that name the entry and the key.

use anyhow::Result;
use serde_json::{Value, json};

use super::raw::{RawConfig, RawEntry};
use crate::base::error::usage;

pub fn schema() -> Value {
    schemars::schema_for!(RawConfig).to_value()
}

/// How messages refer to an entry.
pub fn entry_title(index: usize, name: Option<&str>) -> String {
    name.map_or_else(|| format!("tables[{index}]"), |name| format!("tables[{index}] ({name})"))
}

pub fn validate(config: &Value) -> Result<()> {
    let schema = schema();
    known_keys(config, &schema, "the config")?;
    for (index, entry) in config["tables"].as_array().into_iter().flatten().enumerate() {
        check_entry(entry, &schema, &entry_title(index, entry["name"].as_str()))?;
    }
    check_entry(&config["defaults"], &schema, "defaults")?;
    let batch = &config["batch_config"];
    known_keys(batch, &schema["$defs"]["RawBatch"], "batch_config")?;
    known_keys(&batch["encoding"], &schema["$defs"]["RawBatchEncoding"], "batch_config.encoding")?;
    known_keys(&batch["storage"], &schema["$defs"]["RawBatchStorage"], "batch_config.storage")?;

    let validator = jsonschema::validator_for(&schema)?;
    let Some(error) = validator.iter_errors(config).next() else { return Ok(()) };
    let pointer = error.instance_path().to_string();
    let mut steps: Vec<String> = pointer.split('/').skip(1).map(str::to_owned).collect();
    if let [tables, index, ..] = steps.as_slice()
        && let ("tables", Ok(index)) = (tables.as_str(), index.parse::<usize>())
    {
        steps.splice(..2, [entry_title(index, config["tables"][index]["name"].as_str())]);
    }
    let place = if steps.is_empty() { "the config".to_owned() } else { steps.join(": ") };
    // Masked, because the value may be a secret.
    Err(usage!("{place}: {}", error.masked_with("the value")))
}

fn check_entry(entry: &Value, schema: &Value, title: &str) -> Result<()> {
    known_keys(entry, &schema["$defs"]["RawEntry"], title)?;
    known_keys(&entry["storage"], &schema["$defs"]["RawStorage"], &format!("{title}: storage"))?;
    for (table, keys) in entry["per_table"].as_object().into_iter().flatten() {
        check_entry(keys, schema, &format!("{title}: per_table.{table}"))?;
    }
    // Serde says more than the schema does about a wrong word, but it quotes the value.
    for (key, value) in entry.as_object().into_iter().flatten().filter(|(key, _)| *key != "storage") {
        if let Err(error) = serde_json::from_value::<RawEntry>(json!({key: value})) {
            return Err(usage!("{title}: {key}: {error}"));
        }
    }
    for (key, value) in entry["storage"].as_object().into_iter().flatten() {
        if serde_json::from_value::<RawEntry>(json!({"storage": {key: value}})).is_err() {
            return Err(usage!("{title}: storage.{key}: the value has the wrong type"));
        }
    }
    Ok(())
}

fn known_keys(object: &Value, schema: &Value, title: &str) -> Result<()> {
    let (Some(object), Some(known)) = (object.as_object(), schema["properties"].as_object()) else { return Ok(()) };
    match object.keys().find(|key| !known.contains_key(*key)) {
        Some(key) => Err(usage!("{title}: unknown key \"{key}\"; did you mean \"{}\"?", nearest(key, known.keys()))),
        None => Ok(()),
    }
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a String>) -> &'a str {
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(word, other) + strsim::sorensen_dice(word, other);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).map_or("", String::as_str)
}
