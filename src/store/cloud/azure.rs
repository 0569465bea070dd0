//! Azure Blob Storage, with a connection string, a key, a signature or Azure's own variables.

use anyhow::{Context, Result};
use object_store::azure::{AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};

use super::no_retries;
use super::transport::{Signer, Transport};
use crate::base::secret;
use crate::store::location::{AzureOptions, Bucket, Patience};
use crate::store::runtime::StallWatch;
use crate::store::web::checked_endpoint;

pub fn connect(container: &Bucket, options: &AzureOptions, patience: Patience) -> Result<(MicrosoftAzure, StallWatch)> {
    let mut options = options.clone();
    let mut endpoint = container.endpoint.clone();
    let has_credentials =
        |options: &AzureOptions| options.account_key.is_some() || options.sas_token.is_some() || container.anonymous;
    let from_environment =
        || std::env::var("AZURE_STORAGE_CONNECTION_STRING").ok().filter(|_| !has_credentials(&options));
    if let Some(text) = options.connection_string.clone().or_else(from_environment) {
        read_connection_string(&text, &mut options, &mut endpoint);
    }
    let endpoint = endpoint.or_else(|| options.host.as_deref().and_then(endpoint_of));
    let builder =
        if has_credentials(&options) { MicrosoftAzureBuilder::new() } else { MicrosoftAzureBuilder::from_env() };
    let variable = |names: &[&str]| names.iter().find_map(|name| std::env::var(name).ok());
    let account = options.account.or_else(|| variable(&["AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"]));
    let account = account.context("name the storage account in storage.account or in a connection string")?;
    let transport = Transport::new(patience, None)?;
    let mut builder = builder
        .with_account(&account)
        .with_container_name(&container.name)
        .with_skip_signature(container.anonymous)
        .with_allow_http(true)
        .with_retry(no_retries())
        .with_http_connector(transport.clone());
    let key = options.account_key.or_else(|| variable(&["AZURE_STORAGE_KEY"]).filter(|_| options.sas_token.is_none()));
    let endpoint = endpoint.as_deref().map(checked_endpoint).transpose()?;
    let authority =
        endpoint.as_deref().and_then(authority_of).filter(|_| variable(&["AZURE_AUTHORITY_HOST"]).is_none());
    for (setting, value) in [
        (AzureConfigKey::AuthorityHost, authority.map(str::to_owned)),
        (AzureConfigKey::AccessKey, key),
        (AzureConfigKey::SasKey, options.sas_token),
        (AzureConfigKey::Endpoint, endpoint),
    ] {
        if let Some(value) = value {
            builder = builder.with_config(setting, value);
        }
    }
    let bucket = builder.build()?;
    if !container.anonymous {
        transport.sign_with(Signer::Azure { credentials: bucket.credentials().clone(), account });
    }
    Ok((bucket, transport.watch))
}

/// Blobs are served beside the data lake's own interface. The public cloud is the library's default.
fn endpoint_of(host: &str) -> Option<String> {
    let is_public =
        host.split_once('.').is_some_and(|(_, rest)| matches!(rest, "dfs.core.windows.net" | "blob.core.windows.net"));
    (!is_public).then(|| format!("https://{}", host.replacen(".dfs.", ".blob.", 1)))
}

/// A national cloud has its own place to log in.
fn authority_of(endpoint: &str) -> Option<&'static str> {
    let clouds = [
        (".usgovcloudapi.net", "https://login.microsoftonline.us"),
        (".chinacloudapi.cn", "https://login.chinacloudapi.cn"),
    ];
    clouds.into_iter().find(|(end, _)| endpoint.ends_with(end)).map(|(_, authority)| authority)
}

/// Fills in what the config does not set itself.
fn read_connection_string(text: &str, options: &mut AzureOptions, endpoint: &mut Option<String>) {
    let part = |name: &str| {
        let mut pairs = text.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let confidential = |name| part(name).inspect(|value| secret::register(value));
    let standard_endpoint = part("AccountName").zip(part("EndpointSuffix")).map(|(account, suffix)| {
        format!("{}://{account}.blob.{suffix}", part("DefaultEndpointsProtocol").as_deref().unwrap_or("https"))
    });
    *endpoint = endpoint.take().or_else(|| part("BlobEndpoint")).or(standard_endpoint);
    options.account_key = options.account_key.take().or_else(|| confidential("AccountKey"));
    options.sas_token = options.sas_token.take().or_else(|| confidential("SharedAccessSignature"));
    let from_endpoint = || endpoint.as_deref()?.split("://").nth(1)?.split('.').next().map(str::to_owned);
    options.account = options.account.take().or_else(|| part("AccountName")).or_else(from_endpoint);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_to_the_cloud_that_the_url_names() {
        for (host, endpoint, authority) in [
            ("acct.dfs.core.windows.net", None, None),
            (
                "acct.dfs.core.usgovcloudapi.net",
                Some("https://acct.blob.core.usgovcloudapi.net"),
                Some("https://login.microsoftonline.us"),
            ),
            (
                "acct.dfs.core.chinacloudapi.cn",
                Some("https://acct.blob.core.chinacloudapi.cn"),
                Some("https://login.chinacloudapi.cn"),
            ),
            ("onelake.dfs.fabric.microsoft.com", Some("https://onelake.blob.fabric.microsoft.com"), None),
        ] {
            assert_eq!((endpoint_of(host).as_deref(), endpoint.and_then(authority_of)), (endpoint, authority));
        }
    }
}
