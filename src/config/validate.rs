//! Checks the keys, types and bounds of a config, with messages that name the entry and the key.

use anyhow::Result;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::raw::RawConfig;
use crate::base::error::usage;

pub fn schema() -> Value {
    schemars::schema_for!(RawConfig).to_value()
}

/// How messages refer to an entry.
pub fn entry_title(index: usize, name: Option<&str>) -> String {
    name.map_or_else(|| format!("tables[{index}]"), |name| format!("tables[{index}] ({name})"))
}

pub fn validate(config: &Value) -> Result<RawConfig> {
    let schema = schema();
    let mut checker = Checker { config, definitions: &schema["$defs"], path: Vec::new() };
    checker.check(config, &schema)?;
    let error = match serde_path_to_error::deserialize(config) {
        Ok(raw) => return Ok(raw),
        Err(error) => error,
    };
    for segment in error.path() {
        checker.path.push(match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
    }
    // Serde quotes the value, which may be a secret. A value in the place of an object may be a URL with one.
    let message = error.inner().to_string();
    let may_be_secret = checker
        .path
        .iter()
        .any(|key| matches!(key.as_str(), "storage" | "path" | "params" | "password" | "pgp_key" | "destination"))
        || checker.path.first().is_some_and(|first| super::fork::top_level_keys().any(|key| key == first))
        || message.contains("expected struct")
        || checker.path == ["tables"];
    Err(checker.error(if may_be_secret { "the value has the wrong type" } else { &message }))
}

/// Walks a config beside its schema, for what serde does not check or does not explain.
struct Checker<'a> {
    config: &'a Value,
    definitions: &'a Value,
    /// The keys and indexes that lead to the value at hand.
    path: Vec<String>,
}

impl Checker<'_> {
    fn error(&self, message: &str) -> anyhow::Error {
        let place = match self.path.as_slice() {
            [] => "the config".to_owned(),
            [tables, index, keys @ ..]
                if tables == "tables"
                    && let Ok(index) = index.parse::<usize>() =>
            {
                let title = entry_title(index, self.config["tables"][index]["name"].as_str());
                if keys.is_empty() { title } else { format!("{title}: {}", keys.join(".")) }
            }
            keys => keys.join("."),
        };
        usage!("{place}: {message}")
    }

    fn check(&mut self, value: &Value, schema: &Value) -> Result<()> {
        // An optional object is a choice between its definition and null.
        let reference = schema["$ref"].as_str().or(schema["anyOf"][0]["$ref"].as_str());
        if let Some(name) = reference.and_then(|reference| reference.strip_prefix("#/$defs/")) {
            return self.check(value, &self.definitions[name]);
        }
        self.check_bounds(value, schema)?;
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.check_child(index.to_string(), item, &schema["items"])?;
        }
        for (key, item) in value.as_object().into_iter().flatten() {
            let item_schema = match schema["properties"].as_object() {
                Some(known) => known.get(key).ok_or_else(|| {
                    self.error(&format!("unknown key \"{key}\"; did you mean \"{}\"?", nearest(key, known.keys())))
                })?,
                None => &schema["additionalProperties"],
            };
            self.check_child(key.clone(), item, item_schema)?;
        }
        Ok(())
    }

    fn check_child(&mut self, step: String, value: &Value, schema: &Value) -> Result<()> {
        self.path.push(step);
        self.check(value, schema)?;
        self.path.pop();
        Ok(())
    }

    fn check_bounds(&self, value: &Value, schema: &Value) -> Result<()> {
        let (least, most) = (&schema["minimum"], &schema["maximum"]);
        if value.as_f64().zip(least.as_f64()).is_some_and(|(value, least)| value < least) {
            return Err(self.error(&format!("the value is less than the minimum of {least}")));
        }
        if value.as_f64().zip(most.as_f64()).is_some_and(|(value, most)| value > most) {
            return Err(self.error(&format!("the value is greater than the maximum of {most}")));
        }
        let is_empty = value.as_str() == Some("") || value.as_array().is_some_and(Vec::is_empty);
        if is_empty && (schema["minLength"] == 1 || schema["minItems"] == 1) {
            return Err(self.error("it cannot be empty"));
        }
        Ok(())
    }
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a String>) -> &'a str {
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(word, other) + strsim::sorensen_dice(word, other);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).map_or("", String::as_str)
}
