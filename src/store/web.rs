//! What the stores that speak HTTP share.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap, HeaderName};

use super::retry::Temporary;

pub const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

/// The error in a status that may pass, with the wait that the server asks for.
pub fn temporary_error(status: StatusCode, headers: &HeaderMap) -> Option<Temporary> {
    let passes =
        status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED || matches!(status.as_u16(), 408 | 429);
    let wait = text(headers, header::RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
    passes.then(|| Temporary { cause: format!("HTTP {status}"), wait })
}

pub fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
