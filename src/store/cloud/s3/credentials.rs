//! Credentials from AWS's own chain, in the form that `object_store` takes.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{ConfigLoader, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode};
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use tokio::sync::Mutex;

use super::Settings;
use crate::base::secret;
use crate::store::location::{Bucket, S3Options};

/// Temporary credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);

pub async fn provider(
    bucket: &Bucket,
    options: &S3Options,
    settings: &Settings,
) -> anyhow::Result<AwsCredentialProvider> {
    let sdk = loader(bucket, options, settings)?.load().await;
    let provider = match &options.role_arn {
        Some(role) => {
            let assumed =
                AssumeRoleProvider::builder(role).session_name(crate::base::NAME).configure(&sdk).build().await;
            Some(SharedCredentialsProvider::new(assumed))
        }
        None => sdk.credentials_provider(),
    };
    Ok(Arc::new(Chain { provider, cached: Mutex::new(None) }))
}

fn loader(bucket: &Bucket, options: &S3Options, settings: &Settings) -> anyhow::Result<ConfigLoader> {
    let region = Region::new(settings.region.clone());
    let mut loader = aws_config::from_env().region(region.clone());
    let mut context = ProviderConfig::without_region().with_region(Some(region));
    if let Some(path) = &settings.ca_bundle {
        let trusted =
            TlsContext::builder().with_trust_store(TrustStore::empty().with_pem_certificate(std::fs::read(path)?));
        let builder = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
        let client = builder.tls_context(trusted.build()?).build_https();
        context = context.with_http_client(client.clone());
        loader = loader.http_client(client);
    }
    if let Some(endpoint) = bucket.endpoint.as_ref().filter(|endpoint| !endpoint.contains(".amazonaws.com")) {
        loader = loader.endpoint_url(endpoint);
    }
    if let Some(name) = &options.profile {
        // A profile that the config names must win over keys in the environment.
        let provider = ProfileFileCredentialsProvider::builder().configure(&context).profile_name(name).build();
        loader = loader.profile_name(name).credentials_provider(provider);
    }
    if let (Some(key), Some(secret)) = (&options.access_key_id, &options.secret_access_key) {
        loader =
            loader.credentials_provider(Credentials::new(key, secret, options.session_token.clone(), None, "storage"));
    }
    Ok(if bucket.anonymous { loader.no_credentials() } else { loader })
}

struct Chain {
    provider: Option<SharedCredentialsProvider>,
    cached: Mutex<Option<(Arc<AwsCredential>, Option<SystemTime>)>>,
}

impl std::fmt::Debug for Chain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("AWS credentials")
    }
}

#[async_trait]
impl CredentialProvider for Chain {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut cached = self.cached.lock().await;
        if let Some((credential, expiry)) = &*cached
            && expiry.is_none_or(|expiry| SystemTime::now() + RENEWAL_MARGIN < expiry)
        {
            return Ok(Arc::clone(credential));
        }
        let failure = |cause: String| object_store::Error::Generic {
            store: "S3",
            source: format!("no usable AWS credentials ({cause}); set them in storage, or set storage.anonymous")
                .into(),
        };
        let provider = self.provider.as_ref().ok_or_else(|| failure("none are configured".to_owned()))?;
        let fresh = provider
            .provide_credentials()
            .await
            .map_err(|error| failure(crate::base::error::describe(&error.into())))?;
        secret::register(fresh.secret_access_key());
        fresh.session_token().inspect(|token| secret::register(token));
        let credential = Arc::new(AwsCredential {
            key_id: fresh.access_key_id().to_owned(),
            secret_key: fresh.secret_access_key().to_owned(),
            token: fresh.session_token().map(str::to_owned),
        });
        *cached = Some((Arc::clone(&credential), fresh.expiry()));
        Ok(credential)
    }
}
