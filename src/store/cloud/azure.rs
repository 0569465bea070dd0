//! Azure Blob Storage, with a connection string, a key, a signature or Azure's own variables.

use anyhow::{Context, Result};
use object_store::azure::{AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};

use super::transport::{Signer, Transport};
use super::{checked_endpoint, no_retries};
use crate::base::secret;
use crate::config::{Location, Storage};

pub fn connect(location: &Location) -> Result<MicrosoftAzure> {
    let mut storage = location.storage.clone();
    let has_credentials =
        |storage: &Storage| storage.account_key.is_some() || storage.sas_token.is_some() || storage.anonymous;
    let from_environment =
        || std::env::var("AZURE_STORAGE_CONNECTION_STRING").ok().filter(|_| !has_credentials(&storage));
    if let Some(text) = storage.connection_string.clone().or_else(from_environment) {
        read_connection_string(&text, &mut storage);
    }
    let builder =
        if has_credentials(&storage) { MicrosoftAzureBuilder::new() } else { MicrosoftAzureBuilder::from_env() };
    let variable = |names: &[&str]| names.iter().find_map(|name| std::env::var(name).ok());
    let account = storage.account.or_else(|| variable(&["AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"]));
    let account = account.context("name the storage account in storage.account or in a connection string")?;
    let transport = Transport::new()?;
    let mut builder = builder
        .with_account(&account)
        .with_container_name(&location.host)
        .with_skip_signature(storage.anonymous)
        .with_allow_http(true)
        .with_retry(no_retries())
        .with_http_connector(transport.clone());
    let key = storage.account_key.or_else(|| variable(&["AZURE_STORAGE_KEY"]).filter(|_| storage.sas_token.is_none()));
    let endpoint = storage.endpoint.as_deref().map(checked_endpoint).transpose()?;
    for (setting, value) in [
        (AzureConfigKey::AccessKey, key),
        (AzureConfigKey::SasKey, storage.sas_token),
        (AzureConfigKey::Endpoint, endpoint),
    ] {
        if let Some(value) = value {
            builder = builder.with_config(setting, value);
        }
    }
    let bucket = builder.build()?;
    if !storage.anonymous {
        transport.sign_with(Signer::Azure { credentials: bucket.credentials().clone(), account });
    }
    Ok(bucket)
}

/// Fills in what `storage` does not set itself.
fn read_connection_string(text: &str, storage: &mut Storage) {
    let part = |name: &str| {
        let mut pairs = text.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let confidential = |name| part(name).inspect(|value| secret::register(value));
    let standard_endpoint = part("AccountName").zip(part("EndpointSuffix")).map(|(account, suffix)| {
        format!("{}://{account}.blob.{suffix}", part("DefaultEndpointsProtocol").as_deref().unwrap_or("https"))
    });
    storage.endpoint = storage.endpoint.take().or_else(|| part("BlobEndpoint")).or(standard_endpoint);
    storage.account_key = storage.account_key.take().or_else(|| confidential("AccountKey"));
    storage.sas_token = storage.sas_token.take().or_else(|| confidential("SharedAccessSignature"));
    let from_endpoint = || storage.endpoint.as_deref()?.split("://").nth(1)?.split('.').next().map(str::to_owned);
    storage.account = storage.account.take().or_else(|| part("AccountName")).or_else(from_endpoint);
}
