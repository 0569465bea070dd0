//! Turns the keys of Matatika's fork of tap-spreadsheets-anywhere into this tap's own.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::base::paths::last_segment;
use crate::config::overlay;

/// Its top-level credentials: each one's key, the schemes that it serves, and its key in `storage`.
const CREDENTIALS: [(&str, &[&str], &str); 8] = [
    ("aws_access_key_id", &["s3", "s3a"], "access_key_id"),
    ("aws_secret_access_key", &["s3", "s3a"], "secret_access_key"),
    ("azure_storage_connection_string", &["azure", "az", "abfs", "abfss"], "connection_string"),
    ("google_application_credentials", &["gs", "gcs", "gdrive"], "service_account"),
    ("ssh_private_key", &["sftp", "ssh"], "private_key"),
    ("ssh_passphrase", &["sftp", "ssh"], "passphrase"),
    ("username", &["imap"], "user"),
    ("password", &["imap"], "password"),
];
pub const OAUTH: &str = "oauth_credentials";
pub const ENTRY_KEYS: [&str; 3] = ["ignore_state", "skip_empty_rows", "state_based_discovery"];

pub fn top_level_keys() -> impl Iterator<Item = &'static str> {
    CREDENTIALS.into_iter().map(|(key, ..)| key).chain([OAUTH])
}

/// The keys of an entry as they would be written for this tap. Its own `storage` wins.
pub fn translate(config: &Value, mut entry: Value) -> Result<Value> {
    let path = entry["path"].as_str().unwrap_or_default().to_owned();
    let scheme = path.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).unwrap_or_default();
    let mut storage = json!({});
    for (key, schemes, own_key) in CREDENTIALS {
        // Meltano gives a setting that is left blank as an empty text.
        if schemes.contains(&scheme.as_str()) && config[key] != "" {
            storage[own_key] = config[key].clone();
        }
    }
    if matches!(scheme.as_str(), "sharepoint" | "onedrive" | "imap") {
        storage = overlay(&storage, &oauth_storage(&config[OAUTH]));
        translate_globs(&mut entry, &path, scheme == "imap")?;
    }
    entry["storage"] = overlay(&storage, &entry["storage"]);
    if entry["ignore_state"] == true {
        ensure!(entry["sync"].is_null() || entry["sync"] == "full", "ignore_state is the same as sync: full; keep one");
        entry["sync"] = "full".into();
    }
    Ok(entry)
}

fn oauth_storage(oauth: &Value) -> Value {
    let mut storage = json!({});
    for key in ["access_token", "refresh_token", "tenant_id", "client_id", "client_secret"] {
        if oauth[key] != "" {
            storage[key] = oauth[key].clone();
        }
    }
    if oauth["refresh_proxy_url"].is_string() && storage["client_id"].is_null() {
        storage["token_endpoint"] = oauth["refresh_proxy_url"].clone();
        if let Some(authorization) = oauth["refresh_proxy_url_auth"].as_str() {
            storage["headers"] = json!({"Authorization": authorization});
        }
    }
    storage
}

/// There `search_prefix` is a glob, and so is what follows the mailbox in a path such as `INBOX/*/*.csv`.
fn translate_globs(entry: &mut Value, path: &str, is_mail: bool) -> Result<()> {
    let mut globs = Vec::new();
    if let Some((mailbox, rest)) = path.split_once("/*").filter(|_| is_mail) {
        ensure!(mailbox.matches('/').count() > 2, "path: name one mailbox, as in imap://host/INBOX/*/*.csv");
        entry["path"] = mailbox.into();
        let name = rest.trim_matches('/');
        globs.extend(Some(format!("**/{name}")).filter(|_| !matches!(name, "" | "*")));
    }
    if let Some(glob) = entry["search_prefix"].take().as_str().filter(|glob| !glob.is_empty()) {
        let glob = if is_mail { last_segment(glob) } else { glob };
        globs.push(if glob.contains('/') { glob.to_owned() } else { format!("**/{glob}") });
    }
    for glob in globs {
        ensure!(entry["glob"].is_null(), "a glob may stand in only one of path, search_prefix and glob");
        entry["glob"] = glob.into();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_store_gets_only_its_own_credentials() {
        let mut config: Value = CREDENTIALS.into_iter().map(|(key, ..)| (key, key)).collect();
        config["ssh_passphrase"] = "".into();
        for (path, storage) in [
            ("s3://b", json!({"access_key_id": "aws_access_key_id", "secret_access_key": "aws_secret_access_key"})),
            ("azure://c", json!({"connection_string": "azure_storage_connection_string"})),
            ("gs://b", json!({"service_account": "google_application_credentials"})),
            ("sftp://h", json!({"private_key": "ssh_private_key"})),
            ("imap://h/INBOX", json!({"user": "username", "password": "password"})),
            ("https://h/a.csv", json!({})),
        ] {
            assert_eq!(translate(&config, json!({"path": path})).unwrap()["storage"], storage, "{path}");
        }
    }

    #[test]
    fn a_mail_path_becomes_a_mailbox_and_a_glob() {
        for (rest, glob) in [("/*/", Value::Null), ("/*/*", Value::Null), ("/*/a*.csv", json!("**/a*.csv"))] {
            let entry = translate(&json!({}), json!({"path": format!("imap://h/A/B{rest}")})).unwrap();
            assert_eq!((&entry["path"], &entry["glob"]), (&json!("imap://h/A/B"), &glob));
        }
        assert!(translate(&json!({}), json!({"path": "imap://h/*/*/"})).is_err());
    }
}
