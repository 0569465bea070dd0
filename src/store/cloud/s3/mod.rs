//! S3, at the address that the AWS CLI would use.

mod credentials;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use aws_config::Region;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_types::service_config::ServiceConfigKey;
use object_store::aws::{AmazonS3, AmazonS3Builder};

use super::no_retries;
use super::transport::{Signer, Transport};
use crate::store::location::{AddressingStyle, Bucket, Patience, S3Options};
use crate::store::runtime::{StallWatch, wait};
use crate::store::tls::read_certificates;
use crate::store::web::checked_endpoint;

/// What the config, AWS's variables and the profile say, in that order.
struct Settings {
    region: String,
    endpoint: Option<String>,
    ca_bundle: Option<PathBuf>,
    is_virtual_hosted: bool,
}

impl Settings {
    async fn find(bucket: &Bucket, options: &S3Options) -> Self {
        // The instance's metadata is left out, since it is slow to time out where there is none.
        let (mut profile, mut loader) = (ProfileFileRegionProvider::builder(), aws_config::from_env().no_credentials());
        if let Some(name) = &options.profile {
            (profile, loader) = (profile.profile_name(name), loader.profile_name(name));
        }
        let regions = RegionProviderChain::first_try(options.region.clone().map(Region::new));
        let region = regions.or_else(EnvironmentVariableRegionProvider::new()).or_else(profile.build()).region().await;
        let region = region.unwrap_or(Region::from_static("us-east-1"));
        let sdk = loader.region(region.clone()).load().await;
        let setting = |variable, key| {
            let key = ServiceConfigKey::builder().service_id("S3").env(variable).profile(key).build().ok()?;
            sdk.service_config()?.load_config(key).filter(|value| !value.is_empty())
        };
        // The profile's `s3` holds lines of settings of its own.
        let style_in_profile =
            setting("AWS_S3", "s3").is_some_and(|lines| lines.replace(' ', "").contains("addressing_style=virtual"));
        Self {
            region: region.to_string(),
            endpoint: bucket.endpoint.clone().or_else(|| setting("AWS_ENDPOINT_URL", "endpoint_url")),
            ca_bundle: setting("AWS_CA_BUNDLE", "ca_bundle").map(PathBuf::from),
            is_virtual_hosted: options
                .addressing_style
                .map_or(style_in_profile, |style| style == AddressingStyle::Virtual),
        }
    }

    /// The URL of the service, and whether the bucket's name is a part of its host.
    fn address(&self, bucket: &str) -> Result<(String, bool)> {
        let endpoint = match &self.endpoint {
            Some(endpoint) => checked_endpoint(endpoint)?,
            None => usual_endpoint(&self.region),
        };
        let has_domain = url::Url::parse(&endpoint).is_ok_and(|url| url.domain().is_some());
        Ok(match self.is_virtual_hosted && has_domain {
            true => (endpoint.replacen("://", &format!("://{bucket}."), 1), true),
            false => (endpoint, false),
        })
    }
}

fn usual_endpoint(region: &str) -> String {
    const PARTITIONS: [(&str, &str); 6] = [
        ("cn-", "amazonaws.com.cn"),
        ("eusc-", "amazonaws.eu"),
        ("us-iso-", "c2s.ic.gov"),
        ("us-isob-", "sc2s.sgov.gov"),
        ("us-isof-", "csp.hci.ic.gov"),
        ("eu-isoe-", "cloud.adc-e.uk"),
    ];
    let domain = PARTITIONS
        .into_iter()
        .find(|(start, _)| region.starts_with(start))
        .map_or("amazonaws.com", |(_, domain)| domain);
    format!("https://s3.{region}.{domain}")
}

/// S3 names a bucket's region even as it refuses a request.
async fn region_of(bucket: &str, usual_region: &str, transport: &Transport) -> Option<String> {
    let request = transport.client.head(format!("{}/{bucket}", usual_endpoint(usual_region)));
    let response = transport.watch.receive(request.send()).await.ok()?.ok()?;
    Some(response.headers().get("x-amz-bucket-region")?.to_str().ok()?.to_owned())
}

pub fn connect(bucket: &Bucket, options: &S3Options, patience: Patience) -> Result<(AmazonS3, StallWatch)> {
    ensure!(
        options.access_key_id.is_some() == options.secret_access_key.is_some(),
        "storage.access_key_id and storage.secret_access_key go together"
    );
    wait(async {
        let mut settings = Settings::find(bucket, options).await;
        let roots = settings.ca_bundle.as_ref().map(|path| read_certificates(path, "AWS_CA_BUNDLE")).transpose()?;
        let transport = Transport::new(patience, roots)?;
        let credentials = credentials::provider(bucket, options, &settings).await?;
        // The user's default region need not be the bucket's, and S3 refuses a wrong one.
        if settings.endpoint.is_none() && options.region.is_none() {
            settings.region = region_of(&bucket.name, &settings.region, &transport).await.unwrap_or(settings.region);
        }
        if !bucket.anonymous {
            transport.sign_with(Signer::Aws { credentials: Arc::clone(&credentials), region: settings.region.clone() });
        }
        let (endpoint, is_virtual_hosted) = settings.address(&bucket.name)?;
        let builder = AmazonS3Builder::new()
            .with_bucket_name(&bucket.name)
            .with_region(settings.region)
            .with_endpoint(endpoint)
            .with_virtual_hosted_style_request(is_virtual_hosted)
            .with_allow_http(true)
            .with_credentials(credentials)
            .with_skip_signature(bucket.anonymous)
            .with_retry(no_retries())
            .with_http_connector(transport.clone());
        Ok((builder.build()?, transport.watch))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_addressed_in_its_own_partition_and_style() {
        for (region, endpoint, is_virtual_hosted, wanted) in [
            ("eu-west-1", None, false, "https://s3.eu-west-1.amazonaws.com"),
            ("us-gov-west-1", None, true, "https://lake.s3.us-gov-west-1.amazonaws.com"),
            ("cn-north-1", None, false, "https://s3.cn-north-1.amazonaws.com.cn"),
            ("any", Some("https://oss.example.com/"), true, "https://lake.oss.example.com"),
            ("any", Some("http://127.0.0.1:9000"), true, "http://127.0.0.1:9000"),
        ] {
            let settings = Settings {
                region: region.into(),
                endpoint: endpoint.map(Into::into),
                ca_bundle: None,
                is_virtual_hosted,
            };
            assert_eq!(settings.address("lake").unwrap().0, wanted);
        }
    }
}
