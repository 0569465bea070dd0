//! `--init PATH --load`: saves the config as `config.json`, and loads by it.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::storage::without_secrets;
use crate::base::error::usage;
use crate::base::{log, own_files};
use crate::cli::flags::Cli;
use crate::config::is_of_postgres;
use crate::store::Address;

const FILE: &str = "config.json";

/// `given` is what `--config` says: how to reach the source and the destination.
pub fn save_and_load(cli: &Cli, given: &Value, make_config: impl FnOnce() -> Result<Value>) -> Result<()> {
    own_files::register(FILE);
    let url = cli.to.as_deref().or(given["destination"]["url"].as_str());
    url.into_iter().for_each(own_files::register);
    let mut config = make_config()?;
    let mut with_secrets = given.clone();
    with_secrets["tables"] = config["tables"].clone();
    let inputs = cli.inputs_from(with_secrets)?;

    if let Some(destination) = destination_to_save(url, &given["destination"]) {
        config["destination"] = destination;
    }
    save(&format!("{config:#}\n"))?;
    crate::cli::sync(inputs)
}

/// The same command may be given again, as long as it would write the same.
fn save(text: &str) -> Result<()> {
    if std::fs::read_to_string(FILE).is_ok_and(|saved| saved == text) {
        return Ok(());
    }
    if Path::new(FILE).symlink_metadata().is_ok() {
        return Err(usage!(
            "{FILE} exists, and is never overwritten. Load by it with --load alone, or remove it first"
        ));
    }
    let saved = std::fs::File::create_new(FILE).and_then(|mut file| file.write_all(text.as_bytes()));
    saved.with_context(|| format!("cannot write {FILE}"))?;
    log::info(format!("wrote {FILE}; from now on, tap-lakefiles --load loads what is new"));
    Ok(())
}

/// It holds no secret. A later `--load` then fails for want of the variable, and does not load somewhere else.
fn destination_to_save(url: Option<&str>, given: &Value) -> Option<Value> {
    let mut destination = without_secrets(given, &Address::Local(String::new()));
    if given["storage"].is_object() {
        destination["storage"] = without_secrets(&given["storage"], &Address::Local(String::new())).into();
    }
    if let Some(url) = url {
        let has_password = url.split_once("://").is_some_and(|(_, rest)| {
            rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
                || rest.contains('?') && !is_of_postgres(url)
        });
        let is_secret = has_password || url.to_lowercase().contains("password");
        if is_secret {
            log::warn("the destination's URL is left out: set the environment variable LAKEFILES_DESTINATION");
        }
        destination
            .insert("url".to_owned(), if is_secret { json!({"env": "LAKEFILES_DESTINATION"}) } else { url.into() });
    }
    (!destination.is_empty()).then(|| destination.into())
}
