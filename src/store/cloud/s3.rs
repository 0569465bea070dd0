//! S3, with credentials from AWS's own chain.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredential, AwsCredentialProvider, resolve_bucket_region};
use object_store::{ClientOptions, CredentialProvider};
use tokio::sync::Mutex;

use super::no_retries;
use super::transport::{Signer, Transport};
use crate::base::secret;
use crate::store::location::{Bucket, Patience, S3Options};
use crate::store::runtime::block_on;

/// Temporary credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn connect(bucket: &Bucket, options: &S3Options, patience: Patience) -> Result<AmazonS3> {
    ensure!(
        options.access_key_id.is_some() == options.secret_access_key.is_some(),
        "storage.access_key_id and storage.secret_access_key go together"
    );
    block_on(async {
        let configured_region = configured_region(options).await;
        let sdk = sdk_config(bucket, options, configured_region.as_deref().unwrap_or("us-east-1")).await;
        let endpoint = bucket
            .endpoint
            .clone()
            .or_else(|| variable("AWS_ENDPOINT_URL_S3"))
            .or_else(|| sdk.endpoint_url().map(str::to_owned));
        let mut region = configured_region;
        // The user's default region need not be the bucket's, and S3 refuses a wrong one.
        if endpoint.is_none() && options.region.is_none() {
            let client = ClientOptions::new().with_timeout(patience.timeout);
            region = resolve_bucket_region(&bucket.name, &client).await.ok().or(region);
        }
        let region = region.unwrap_or_else(|| "us-east-1".to_owned());

        let provider = match &options.role_arn {
            Some(role) => {
                let assumed =
                    AssumeRoleProvider::builder(role).session_name(crate::base::NAME).configure(&sdk).build().await;
                Some(SharedCredentialsProvider::new(assumed))
            }
            None => sdk.credentials_provider(),
        };
        let credentials: AwsCredentialProvider = Arc::new(Chain { provider, cached: Mutex::new(None) });
        let transport = Transport::new()?;
        if !bucket.anonymous {
            transport.sign_with(Signer::Aws { credentials: Arc::clone(&credentials), region: region.clone() });
        }
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(&bucket.name)
            .with_region(region)
            .with_credentials(credentials)
            .with_skip_signature(bucket.anonymous)
            .with_retry(no_retries())
            .with_http_connector(transport);
        if let Some(endpoint) = endpoint {
            builder = builder.with_endpoint(super::checked_endpoint(&endpoint)?).with_allow_http(true);
        }
        Ok(builder.build()?)
    })
}

/// Leaves out the instance's metadata, which is slow to time out where there is none.
async fn configured_region(options: &S3Options) -> Option<String> {
    let mut profile = ProfileFileRegionProvider::builder();
    if let Some(name) = &options.profile {
        profile = profile.profile_name(name);
    }
    let chain = RegionProviderChain::first_try(options.region.clone().map(Region::new));
    chain
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(profile.build())
        .region()
        .await
        .map(|region| region.to_string())
}

async fn sdk_config(bucket: &Bucket, options: &S3Options, region: &str) -> SdkConfig {
    let region = Region::new(region.to_owned());
    let mut loader = aws_config::from_env().region(region.clone());
    if let Some(endpoint) = bucket.endpoint.as_ref().filter(|endpoint| !endpoint.contains(".amazonaws.com")) {
        loader = loader.endpoint_url(endpoint);
    }
    if let Some(name) = &options.profile {
        // A profile that the config names must win over keys in the environment.
        let context = ProviderConfig::without_region().with_region(Some(region));
        let provider = ProfileFileCredentialsProvider::builder().configure(&context).profile_name(name).build();
        loader = loader.profile_name(name).credentials_provider(provider);
    }
    if let (Some(key), Some(secret)) = (&options.access_key_id, &options.secret_access_key) {
        loader =
            loader.credentials_provider(Credentials::new(key, secret, options.session_token.clone(), None, "storage"));
    }
    if bucket.anonymous {
        loader = loader.no_credentials();
    }
    loader.load().await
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
