//! Google Cloud Storage, with a service account, a token or the application default credentials.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use object_store::ClientOptions;
use object_store::gcp::{GoogleCloudStorage, GoogleCloudStorageBuilder};

use super::no_retries;
use super::transport::Transport;
use crate::store::location::{Bucket, GcsOptions, Patience};
use crate::store::runtime::StallWatch;
use crate::store::web::checked_endpoint;

pub fn connect(bucket: &Bucket, options: &GcsOptions, patience: Patience) -> Result<(GoogleCloudStorage, StallWatch)> {
    let builder = match (options.service_account.as_deref().map(str::trim), &options.access_token) {
        (_, Some(token)) => GoogleCloudStorageBuilder::new().with_bearer_token(token.trim()),
        // The library would read the default credentials even so, and may fail on them.
        _ if bucket.anonymous => GoogleCloudStorageBuilder::new().with_bearer_token(""),
        (Some(key), _) if key.starts_with('{') => GoogleCloudStorageBuilder::new().with_service_account_key(key),
        (Some(path), _) => GoogleCloudStorageBuilder::new().with_service_account_path(path),
        (None, _) => GoogleCloudStorageBuilder::from_env(),
    };
    let mut transport = Transport::new(patience, None)?;
    transport.accepts_gzip = true;
    let mut builder = builder
        .with_bucket_name(&bucket.name)
        .with_skip_signature(bucket.anonymous)
        .with_retry(no_retries())
        .with_client_options(ClientOptions::new().with_allow_http(true))
        .with_http_connector(transport.clone());
    if let Some(endpoint) = &bucket.endpoint {
        builder = builder.with_base_url(&checked_endpoint(endpoint)?);
    }
    // The library's message may quote the key, or what was meant to be one.
    builder.build().map(|client| (client, transport.watch)).map_err(|_| match unsupported_kind(options) {
        Some(kind) => anyhow!(
            "Google credentials by {kind} are not supported; use storage.service_account, or give \
             storage.access_token what \"gcloud auth print-access-token\" prints"
        ),
        None => anyhow!(
            "cannot read the Google credentials; check storage.service_account and GOOGLE_APPLICATION_CREDENTIALS"
        ),
    })
}

fn unsupported_kind(options: &GcsOptions) -> Option<&'static str> {
    let given = options.service_account.clone().or_else(|| std::env::var("GOOGLE_APPLICATION_CREDENTIALS").ok());
    let usual = || Some(std::env::home_dir()?.join(".config/gcloud/application_default_credentials.json"));
    let text = match given {
        Some(key) if key.trim_start().starts_with('{') => key,
        path => std::fs::read_to_string(path.map(PathBuf::from).or_else(usual)?).ok()?,
    };
    match serde_json::from_str::<serde_json::Value>(&text).ok()?["type"].as_str()? {
        "external_account" | "external_account_authorized_user" => Some("workload identity federation"),
        "impersonated_service_account" => Some("impersonation"),
        _ => None,
    }
}
