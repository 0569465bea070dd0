//! Google Cloud Storage, with a service account or the application default credentials.

use anyhow::{Result, anyhow};
use object_store::ClientOptions;
use object_store::gcp::{GoogleCloudStorage, GoogleCloudStorageBuilder};

use super::transport::Transport;
use super::{checked_endpoint, no_retries};
use crate::store::location::{Bucket, GcsOptions};

pub fn connect(bucket: &Bucket, options: &GcsOptions) -> Result<GoogleCloudStorage> {
    let builder = match options.service_account.as_deref().map(str::trim) {
        Some(key) if key.starts_with('{') => GoogleCloudStorageBuilder::new().with_service_account_key(key),
        Some(path) => GoogleCloudStorageBuilder::new().with_service_account_path(path),
        None => GoogleCloudStorageBuilder::from_env(),
    };
    let mut builder = builder
        .with_bucket_name(&bucket.name)
        .with_skip_signature(bucket.anonymous)
        .with_retry(no_retries())
        .with_client_options(ClientOptions::new().with_allow_http(true))
        .with_http_connector(Transport::new()?);
    if let Some(endpoint) = &bucket.endpoint {
        builder = builder.with_base_url(&checked_endpoint(endpoint)?);
    }
    // The library's message may quote the key, or what was meant to be one.
    builder.build().map_err(|_| {
        anyhow!("cannot read the Google credentials; check storage.service_account and GOOGLE_APPLICATION_CREDENTIALS")
    })
}
