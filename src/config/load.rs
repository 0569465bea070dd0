//! Gathers the config's JSON from files and from the environment.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use super::fork;
use crate::base::error::usage;

const PREFIX: &str = "TAP_LAKEFILES_";
const TEXT_SETTINGS: [&str; 2] = ["compat", "shard"];
const JSON_SETTINGS: [&str; 7] =
    ["audit", "destination", "tables", "defaults", "threads", "checkpoint_rows", "batch_config"];

/// Merges the sources in order; later ones win. `ENV` stands for the environment.
pub fn gather(sources: &[PathBuf]) -> Result<Value> {
    let mut merged = Map::new();
    for source in sources {
        merged.extend(if source.as_os_str() == "ENV" { from_environment()? } else { from_file(source)? });
    }
    if sources.is_empty() {
        merged = from_environment()?;
        if !merged.contains_key("tables") {
            let fallback = Path::new("config.json");
            if !fallback.exists() {
                return Err(usage!("no config: pass --config FILE, set {PREFIX}TABLES, or write one with --init PATH"));
            }
            merged = from_file(fallback)?.into_iter().chain(merged).collect();
        }
    }
    Ok(Value::Object(merged))
}

/// Reads a config, catalog or state file, less the BOM that Windows editors add.
pub fn read_text(what: &str, path: &Path) -> Result<String> {
    crate::base::own_files::register(path);
    let mut text =
        std::fs::read_to_string(path).map_err(|error| usage!("cannot read the {what} {}: {error}", path.display()))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

fn from_file(path: &Path) -> Result<Map<String, Value>> {
    let text = read_text("config", path)?;
    let is_yaml =
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yml") || end.eq_ignore_ascii_case("yaml"));
    let parsed = if is_yaml {
        // The library's own message quotes the lines around the fault, which may hold a secret.
        let options = serde_saphyr::options! { strict_booleans: true };
        serde_saphyr::from_str_with_options(&text, options).map_err(|error| match error.location() {
            Some(at) => format!("not valid YAML at line {} column {}", at.line(), at.column()),
            None => "not valid YAML".to_owned(),
        })
    } else {
        serde_json::from_str(&text).map_err(|error| format!("not valid JSON: {error}"))
    };
    match parsed {
        Ok(Value::Object(settings)) => Ok(settings),
        Ok(_) => Err(usage!("the config {} must be an object with a \"tables\" list", path.display())),
        Err(cause) => Err(usage!("the config {} is {cause}", path.display())),
    }
}

fn from_environment() -> Result<Map<String, Value>> {
    let mut settings = Map::new();
    // Without compat, a variable such as TAP_LAKEFILES_PASSWORD is the user's own.
    let is_compat = std::env::var(format!("{PREFIX}COMPAT")).is_ok_and(|text| !text.is_empty());
    let of_fork = fork::top_level_keys().filter(|_| is_compat);
    for key in TEXT_SETTINGS.into_iter().chain(JSON_SETTINGS).chain(of_fork) {
        let variable = format!("{PREFIX}{}", key.to_uppercase());
        let Some(text) = std::env::var(&variable).ok().filter(|text| !text.is_empty()) else { continue };
        let value = if JSON_SETTINGS.contains(&key) || key == fork::OAUTH {
            serde_json::from_str(&text).map_err(|error| usage!("{variable} is not valid JSON: {error}"))?
        } else {
            Value::String(text)
        };
        settings.insert(key.to_owned(), value);
    }
    Ok(settings)
}
