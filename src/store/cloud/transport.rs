//! The HTTP layer under `object_store`. It gives errors their types, and it carries odd keys.
//!
//! The library fails a whole listing on one key such as `a//b.csv`, and cannot ask for that key.
//! So such a key travels through the library in a disguise, which is taken off again on the wire.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, OnceLock};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use futures_util::StreamExt;
use object_store::ClientOptions;
#[cfg(feature = "s3")]
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
#[cfg(feature = "azure")]
use object_store::azure::{AzureAuthorizer, AzureCredential, AzureCredentialProvider};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};
use object_store::path::Path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::bytes::{Captures, Regex};
use reqwest::header::{self, HeaderValue};
use reqwest::{Method, StatusCode};

use super::replies::{IgnoresRanges, Refusal, check_listing, mend_headers};
use crate::store::location::Patience;
use crate::store::runtime::StallWatch;
use crate::store::tls::Certificates;
use crate::store::web::{self, temporary_error};

/// Letters only, which no cloud encodes in a URL.
const DISGUISE: &str = "LakefilesOddKey";
const ENCODED_IN_KEYS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub fn disguise(key: &str) -> Path {
    let faithful =
        Path::parse(key).ok().filter(|path| path.as_ref() == key && key.trim() == key && !key.contains(DISGUISE));
    faithful.unwrap_or_else(|| Path::from(format!("{DISGUISE}{}", BASE64.encode(key))))
}

pub fn reveal(path: &str) -> Cow<'_, str> {
    let key = path.strip_prefix(DISGUISE).and_then(|encoded| String::from_utf8(BASE64.decode(encoded).ok()?).ok());
    key.map_or(Cow::Borrowed(path), Cow::Owned)
}

/// What signs a request again once its URL has changed.
#[derive(Debug)]
pub enum Signer {
    #[cfg(feature = "s3")]
    Aws { credentials: AwsCredentialProvider, region: String },
    #[cfg(feature = "azure")]
    Azure { credentials: AzureCredentialProvider, account: String },
}

impl Signer {
    async fn sign(&self, request: &mut HttpRequest) -> object_store::Result<()> {
        match *self {
            #[cfg(feature = "s3")]
            Self::Aws { ref credentials, ref region } => {
                request.headers_mut().remove("authorization");
                AwsAuthorizer::new(&*credentials.get_credential().await?, "s3", region).try_authorize(request, None)
            }
            #[cfg(feature = "azure")]
            Self::Azure { ref credentials, ref account } => match &*credentials.get_credential().await? {
                key @ AzureCredential::AccessKey(_) => {
                    request.headers_mut().remove("authorization");
                    AzureAuthorizer::new(key, account).try_authorize(request)
                }
                _ => Ok(()),
            },
        }
    }
}

#[derive(Clone, Debug)]
pub struct Transport {
    pub client: reqwest::Client,
    pub watch: StallWatch,
    signer: Arc<OnceLock<Signer>>,
    /// Without this, GCS inflates an object that is stored gzipped, and then knows neither its ranges nor its length.
    pub accepts_gzip: bool,
}

impl Transport {
    pub fn new(patience: Patience, roots: Option<Certificates>) -> anyhow::Result<Self> {
        Ok(Self {
            client: web::client(roots)?.build()?,
            watch: StallWatch::new(patience.timeout),
            signer: Arc::default(),
            accepts_gzip: false,
        })
    }

    pub fn sign_with(&self, signer: Signer) {
        self.signer.get_or_init(|| signer);
    }

    async fn whole(&self, body: HttpResponseBody) -> Result<Vec<u8>, HttpError> {
        let (mut pieces, mut bytes) = (body.bytes_stream(), Vec::new());
        let stalled = |stall| HttpError::new(HttpErrorKind::Timeout, stall);
        while let Some(piece) = self.watch.receive(pieces.next()).await.map_err(stalled)? {
            bytes.extend_from_slice(&piece?);
        }
        Ok(bytes)
    }

    async fn undisguise(&self, request: &mut HttpRequest) -> anyhow::Result<()> {
        let url = request.uri().to_string();
        let end = url.find('?').unwrap_or(url.len());
        let Some(start) = url[..end].find(DISGUISE) else { return Ok(()) };
        let disguised = percent_encoding::percent_decode_str(&url[start..end]).decode_utf8_lossy();
        let key = reveal(&disguised);
        *request.uri_mut() =
            format!("{}{}{}", &url[..start], utf8_percent_encode(&key, ENCODED_IN_KEYS), &url[end..]).parse()?;
        if let Some(signer) = self.signer.get() {
            signer.sign(request).await?;
        }
        Ok(())
    }
}

fn disguise_listing(xml: &[u8]) -> Vec<u8> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(<Key>|<Blob>\s*<Name>)([^<]*)").expect("a valid pattern"));
    let replace = |found: &Captures| {
        let escaped = String::from_utf8_lossy(&found[2]);
        let path = quick_xml::escape::unescape(&escaped).map(|key| disguise(&key));
        let disguised = path.ok().filter(|path| path.as_ref().starts_with(DISGUISE));
        disguised.map_or_else(|| found[0].to_vec(), |path| [&found[1], path.as_ref().as_bytes()].concat())
    };
    KEY.replace_all(xml, replace).into_owned()
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.undisguise(&mut request)
            .await
            .map_err(|error| HttpError::new_boxed(HttpErrorKind::Unknown, error.into()))?;
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let is_listing = query.any(|pair| pair == "list-type=2" || pair == "comp=list");
        let has_range = request.headers().contains_key(header::RANGE);
        if self.accepts_gzip
            && !is_listing
            && matches!(*request.method(), Method::GET | Method::HEAD)
            && !request.headers().contains_key("metadata-flavor")
        {
            request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        // A server is silent while an upload is sent.
        let watch = self.watch.times(if request.method() == Method::PUT { 20 } else { 1 });
        let is_download = request.method() == Method::GET && !is_listing;
        let response = watch.receive(self.client.call(request)).await;
        let (mut head, body) = response.map_err(|stall| HttpError::new(HttpErrorKind::Timeout, stall))??.into_parts();
        if let Some(error) = temporary_error(head.status, &head.headers) {
            return Err(HttpError::new(HttpErrorKind::Unknown, error));
        }
        if !head.status.is_success() {
            let refusal = Refusal::new(head.status, &head.headers, &self.whole(body).await?);
            return Err(HttpError::new(HttpErrorKind::Unknown, refusal));
        }
        if has_range && head.status != StatusCode::PARTIAL_CONTENT {
            return Err(HttpError::new(HttpErrorKind::Unknown, IgnoresRanges));
        }
        mend_headers(head.status, &mut head.headers);
        if is_download {
            return Ok(HttpResponse::from_parts(head, body));
        }
        let xml = self.whole(body).await?;
        if !is_listing {
            return Ok(HttpResponse::from_parts(head, xml.into()));
        }
        check_listing(&xml).map_err(|error| HttpError::new_boxed(HttpErrorKind::Decode, error.into()))?;
        Ok(HttpResponse::from_parts(head, disguise_listing(&xml).into()))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
