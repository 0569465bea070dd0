//! The config as the user wrote it. `schemas/config.schema.json` is generated from these types.

mod entry;
mod storage;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::entry::*;
pub use self::storage::RawStorage;
use crate::base::choice::choices;
use crate::output::singer::batch::{BatchCompression, BatchFormat};

choices! {
    Compat { SpreadsheetsAnywhere = "tap-spreadsheets-anywhere" }
}

/// Settings of tap-lakefiles.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "tap-lakefiles")]
#[allow(dead_code, reason = "fork.rs moves some keys before they are read")]
pub struct RawConfig {
    /// The sources: each entry selects files and says which tables they make.
    #[schemars(length(min = 1))]
    pub tables: Vec<RawEntry>,
    /// Entry keys that apply to every entry.
    pub defaults: Option<RawEntry>,
    /// Behave as another tap did, so that its configs, catalogs, state and tables keep working.
    pub compat: Option<Compat>,
    /// Worker threads. The default is the number of cores, up to 8.
    #[schemars(range(min = 1, max = 1024))]
    pub threads: Option<usize>,
    /// Rows between STATE messages, or between commits. The default is 100,000, or 3,000,000 for Delta tables.
    #[schemars(range(min = 1))]
    pub checkpoint_rows: Option<u64>,
    /// Send BATCH messages instead of RECORDs.
    pub batch_config: Option<RawBatch>,
    /// Where --load writes its tables.
    pub destination: Option<RawDestination>,
    /// Take a stable share of each table's files, such as "2/8".
    pub shard: Option<String>,
    /// Adds the stream lakefiles_audit, with a record for each file that a run loads, removes or fails on.
    pub audit: Option<bool>,

    /// With `compat`: storage.access_key_id for every S3 entry.
    pub aws_access_key_id: Option<String>,
    /// With `compat`: storage.secret_access_key for every S3 entry.
    pub aws_secret_access_key: Option<String>,
    /// With `compat`: storage.connection_string for every Azure entry.
    pub azure_storage_connection_string: Option<String>,
    /// With `compat`: storage.service_account for every GCS entry.
    pub google_application_credentials: Option<String>,
    /// With `compat`: storage.private_key for every SFTP entry.
    pub ssh_private_key: Option<String>,
    /// With `compat`: storage.passphrase for every SFTP entry.
    pub ssh_passphrase: Option<String>,
    /// With `compat`: storage.user for every IMAP entry.
    pub username: Option<String>,
    /// With `compat`: storage.password for every IMAP entry.
    pub password: Option<String>,
    /// With `compat`: the login for every SharePoint and IMAP entry.
    pub oauth_credentials: Option<RawOauthCredentials>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "fork.rs moves these keys before they are read")]
pub struct RawOauthCredentials {
    pub access_token: Option<String>,
    pub refresh_token: Option<String>,
    pub tenant_id: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// A server that renews tokens in the client's place.
    pub refresh_proxy_url: Option<String>,
    /// The Authorization header for that server.
    pub refresh_proxy_url_auth: Option<String>,
}

/// A string, or the name of the environment variable that holds it.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum RawText {
    Literal(String),
    Variable { env: String },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawBatch {
    pub encoding: Option<RawBatchEncoding>,
    pub storage: Option<RawBatchStorage>,
    /// Rows in a file. The default is 100,000.
    #[schemars(range(min = 1))]
    pub batch_size: Option<u64>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawDestination {
    /// A folder or a bucket for Delta tables, or a database such as `postgresql://user@host/database`. With no `PG*`
    /// variable, the default is `lakehouse`.
    pub url: Option<RawText>,
    /// How to reach a bucket.
    pub storage: Option<RawStorage>,
    /// For PostgreSQL. The default is `public`.
    pub schema: Option<RawText>,
    pub password: Option<RawText>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawBatchEncoding {
    pub format: Option<BatchFormat>,
    pub compression: Option<BatchCompression>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawBatchStorage {
    /// A folder or a bucket's URL.
    pub root: Option<String>,
    /// The start of each file's name.
    pub prefix: Option<String>,
    /// Endpoint and credentials for the bucket.
    pub params: Option<RawStorage>,
}
