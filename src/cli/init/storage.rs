//! The `storage` that `--init` writes. It never holds a secret.

use serde_json::{Map, Value, json};

use crate::base::log;
use crate::store::Address;

const SECRET_KEYS: [&str; 12] = [
    "secret_access_key",
    "session_token",
    "service_account",
    "access_token",
    "client_secret",
    "refresh_token",
    "connection_string",
    "account_key",
    "sas_token",
    "password",
    "private_key",
    "passphrase",
];

fn from_variable(key: &str) -> Value {
    let variable = format!("LAKEFILES_{}", key.to_uppercase().replace('-', "_"));
    log::warn(format!("the {key} is left out: set the environment variable {variable}"));
    json!({"env": variable})
}

/// What was `given`, with a variable in the place of each secret in it or in the path.
pub fn without_secrets(given: &Value, address: &Address) -> Map<String, Value> {
    let mut storage = given.as_object().cloned().unwrap_or_default();
    for (key, value) in &mut storage {
        if SECRET_KEYS.contains(&key.as_str()) && value.is_string() {
            *value = from_variable(key);
        }
    }
    for (name, value) in storage.get_mut("headers").and_then(Value::as_object_mut).into_iter().flatten() {
        if value.is_string() {
            *value = from_variable(name);
        }
    }
    let (has_password, has_other_secret) = match address {
        Address::Sftp(server, _) | Address::Ftp(server, _) | Address::Imap(server, _) => {
            (server.password.is_some(), false)
        }
        Address::Http(options) => (false, options.query.is_some() || options.password.is_some()),
        Address::S3(_, options) => (false, options.secret_access_key.is_some()),
        Address::Azure(_, options) => (false, options.sas_token.is_some()),
        Address::Local(_) | Address::Gcs(..) | Address::Graph(_) | Address::Gdrive(_) => (false, false),
    };
    if has_password {
        storage.entry("password").or_insert_with(|| from_variable("password"));
    } else if has_other_secret && storage.is_empty() {
        log::warn("the URL's login and query are secrets and are left out: add them to path or storage");
    }
    storage
}
