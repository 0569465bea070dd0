//! Judges what a bucket answers, where the library would trust it or would only quote it.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::bytes::Regex;
use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap};

use crate::store::web::text;

/// The status, code and message of a refusal. The rest of its body may quote the signed request.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub code: String,
    message: String,
    /// Where S3 says that the bucket is.
    region: Option<String>,
}

fn element(xml: &str, name: &str) -> Option<String> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next()?.trim().to_owned())
}

impl Refusal {
    pub fn new(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body);
        // A token service answers in JSON.
        let json: serde_json::Value = serde_json::from_str(&body).unwrap_or_default();
        let part =
            |name, key: &str| element(&body, name).or_else(|| Some(json[key].as_str()?.lines().next()?.to_owned()));
        Self {
            status,
            code: part("Code", "error").unwrap_or_default(),
            message: part("Message", "error_description").unwrap_or_default(),
            region: text(headers, header::HeaderName::from_static("x-amz-bucket-region")).map(str::to_owned),
        }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let advice = match (self.code.as_str(), self.status.as_u16(), &self.region) {
            ("InvalidObjectState" | "BlobArchived" | "BlobBeingRehydrated", ..) => {
                "it is archived; restore it, or leave it out with exclude".to_owned()
            }
            ("RequestTimeTooSkewed", ..) => "this machine's clock is wrong".to_owned(),
            (_, 301 | 400, Some(region)) => format!("the bucket is in {region} (storage.region)"),
            (_, 401 | 403, _) => "check the credentials and their rights".to_owned(),
            _ => String::new(),
        };
        write!(f, "HTTP {}", self.status)?;
        [&self.code, &self.message, &advice]
            .into_iter()
            .filter(|part| !part.is_empty())
            .try_for_each(|part| write!(f, ": {part}"))
    }
}

impl std::error::Error for Refusal {}

/// The server has answered a request for a range with the whole object.
#[derive(Debug)]
pub struct IgnoresRanges;

impl std::fmt::Display for IgnoresRanges {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the server ignores ranges")
    }
}

impl std::error::Error for IgnoresRanges {}

/// The library takes any page of markup for an empty listing, and a page with no token for the last.
pub fn check_listing(xml: &[u8]) -> Result<()> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(</(\w+:)?(ListBucketResult|ListObjectsV2Response|EnumerationResults)\s*>|<ListBucketResult[^<>]*/>)\s*$",
            r"(?i)<IsTruncated>\s*true",
            r"<NextContinuationToken>[^<]",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [is_listing, is_truncated, has_token] = PATTERNS.each_ref().map(|pattern| pattern.is_match(xml));
    ensure!(
        is_listing,
        "the answer is not a whole listing; is storage.endpoint right, or does a proxy ask for a login?"
    );
    ensure!(!is_truncated || has_token, "the server says that the listing goes on, but not where");
    Ok(())
}

/// The library fails on a header that is not ASCII, such as a file's name, and on a body of no stated length.
pub fn mend_headers(status: StatusCode, headers: &mut HeaderMap) {
    let odd: Vec<_> =
        headers.iter().filter(|(_, value)| value.to_str().is_err()).map(|(name, _)| name.clone()).collect();
    for name in odd {
        headers.remove(name);
    }
    // With a range, the size is taken from Content-Range.
    let length = headers
        .get("x-goog-stored-content-length")
        .cloned()
        .or((status == StatusCode::PARTIAL_CONTENT).then(|| 0.into()));
    if let Some(length) = length {
        headers.entry(header::CONTENT_LENGTH).or_insert(length);
    }
}
