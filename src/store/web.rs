//! What the stores that speak HTTP share.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use percent_encoding::{CONTROLS, percent_encode};
use reqwest::header::{self, HeaderMap, HeaderName};
use reqwest::{ClientBuilder, RequestBuilder, Response, StatusCode};
use url::Url;

use super::Body;
use super::retry::Temporary;
use super::runtime::{StallWatch, Streamed, wait};
use super::tls::{self, Certificates};
use crate::value::Nanos;

const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
pub const MOST_REDIRECTS: usize = 10;
const LONGEST_JSON: usize = 64 << 20;

pub fn client(roots: Option<Certificates>) -> Result<ClientBuilder> {
    Ok(reqwest::Client::builder().user_agent(USER_AGENT).tls_backend_preconfigured(tls::strict_client(roots)?))
}

/// The URL without a final `/`.
pub fn checked_endpoint(endpoint: &str) -> Result<String> {
    let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("the endpoint must be a URL that starts with http:// or https://")?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

fn transport(error: reqwest::Error) -> anyhow::Error {
    tls::connection_error(error.without_url())
}

impl StallWatch {
    /// Sends a request once. A status that may pass is a temporary error.
    pub fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = wait(async { self.receive(request.send()).await?.map_err(transport) })?;
        temporary_error(response.status(), response.headers()).map_or(Ok(response), |error| Err(error.into()))
    }

    pub fn body(&self, response: Response) -> Streamed {
        Streamed::new(self.pieces(response.bytes_stream().map_err(transport)))
    }

    /// A whole reply in JSON. One that is cut off is a temporary error, and one that is no JSON is null.
    pub fn json(&self, response: Response) -> Result<serde_json::Value> {
        let (mut body, mut text, mut buffer) = (self.body(response), Vec::new(), vec![0; 16 << 10]);
        while let count @ 1.. = body.read(&mut buffer)? {
            text.extend_from_slice(&buffer[..count]);
            ensure!(text.len() <= LONGEST_JSON, "the server's reply has no end");
        }
        Ok(serde_json::from_slice(&text).unwrap_or_default())
    }

    /// The body from `start` on, even from a server that ignores ranges.
    pub fn body_from(&self, response: Response, start: u64) -> Result<Streamed> {
        let unwanted = start.checked_sub(extent(&response)?.0);
        self.body(response).skip(unwanted.context("the server sent another range than the one asked for")?)
    }
}

/// The error in a status that may pass, with the wait that the server asks for.
pub fn temporary_error(status: StatusCode, headers: &HeaderMap) -> Option<Temporary> {
    let passes =
        status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED || matches!(status.as_u16(), 408 | 429);
    let is_throttling = status == StatusCode::TOO_MANY_REQUESTS;
    passes.then(|| Temporary { cause: format!("HTTP {status}"), wait: asked_wait(headers), is_throttling })
}

/// In seconds, or until a time by the server's clock.
pub fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let until_then = || {
        let now = time(headers, header::DATE).unwrap_or_else(Nanos::now);
        u64::try_from(time(headers, header::RETRY_AFTER)?.seconds() - now.seconds()).ok()
    };
    text(headers, header::RETRY_AFTER)?.parse().ok().or_else(until_then).map(Duration::from_secs)
}

pub fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

pub fn time(headers: &HeaderMap, name: HeaderName) -> Option<Nanos> {
    Some(Nanos::new(chrono::DateTime::parse_from_rfc2822(text(headers, name)?).ok()?.timestamp(), 0))
}

/// Where a response sends the client on to. Servers put raw bytes there.
pub fn redirect(response: &Response) -> Result<Option<Url>> {
    let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
    let next = location.map(|location| response.url().join(&percent_encode(location.as_bytes(), CONTROLS).to_string()));
    next.transpose().context("the server redirects to an invalid URL")
}

pub fn range_header(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end - 1)
}

/// Where the body starts within the file, and the size of the whole.
pub fn extent(response: &Response) -> Result<(u64, Option<u64>)> {
    let range =
        text(response.headers(), header::CONTENT_RANGE).and_then(|range| range.strip_prefix("bytes")?.split_once('/'));
    let size = range.and_then(|(_, size)| size.parse().ok());
    match response.status() {
        StatusCode::PARTIAL_CONTENT => {
            let start = range.and_then(|(span, _)| span.trim_start_matches([' ', '=']).split('-').next()?.parse().ok());
            Ok((start.context("the server sent a part of the file, and did not say which")?, size))
        }
        StatusCode::RANGE_NOT_SATISFIABLE => Ok((0, size)),
        _ => Ok((0, response.content_length())),
    }
}
