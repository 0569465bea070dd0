//! What Microsoft Graph and Google Drive share: requests with a token, throttling, and downloads that redirect.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{HeaderMap, RANGE};
use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::location::Patience;
use super::oauth::Tokens;
use super::retry::{LONGEST_ASKED_WAIT, Temporary, as_temporary, retry, temporary};
use super::runtime::StallWatch;
use super::walk::Place;
use super::web::{self, MOST_REDIRECTS, asked_wait, checked_endpoint, extent, range_header};
use super::{Body, Capabilities, DriveItem, FileMeta, Native, Request, changed};
use crate::base::error::causes;
use crate::base::interrupt;
use crate::base::parallel::lock;

/// A token may expire between the moment that it is taken and the moment that the server sees it.
const MOST_RENEWALS: usize = 2;
/// How many times `timeout_seconds` a slow call may take.
const PATIENCE_WITH_SLOW_CALLS: u32 = 10;
/// More would only be throttled.
pub const REQUESTS_AT_ONCE: usize = 8;

/// What differs between the two services.
pub struct Service {
    /// The end of the API's base URL.
    pub version: &'static str,
    /// What every request to the API has.
    pub headers: &'static [(&'static str, &'static str)],
    /// The codes with which a 403 only asks the client to slow down.
    pub throttling_codes: &'static [&'static str],
    /// Whether the API itself takes a `Range`, and not only the link that it redirects to.
    pub takes_ranges: bool,
    /// The advice for a 401 or a 403.
    pub permissions: &'static str,
}

/// An error that the API has explained.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub code: String,
    text: String,
}

impl Refusal {
    pub fn within(error: &anyhow::Error) -> Option<&Self> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }

    pub fn is_not_found(error: &anyhow::Error) -> bool {
        Self::within(error).is_some_and(|refusal| refusal.status == StatusCode::NOT_FOUND)
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Refusal {}

/// A request to the API.
#[derive(Clone)]
pub struct Call {
    pub url: Url,
    pub headers: HeaderMap,
    /// The server makes the file first, and is silent until then.
    pub is_slow: bool,
}

impl Call {
    pub fn of(url: Url) -> Self {
        Self { url, headers: HeaderMap::new(), is_slow: false }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }
}

pub struct Api {
    base: Url,
    service: &'static Service,
    tokens: Tokens,
    client: Client,
    watch: StallWatch,
    retries: u32,
    /// When one request is throttled, all wait.
    quiet_until: Mutex<Instant>,
}

impl Api {
    /// `endpoint` may have the API's version at its end, or lack it.
    pub fn new(endpoint: &str, service: &'static Service, tokens: Tokens, patience: Patience) -> Result<Self> {
        let endpoint = checked_endpoint(endpoint).context("storage.endpoint")?;
        Ok(Self {
            base: Url::parse(&format!("{}{}", endpoint.trim_end_matches(service.version), service.version))?,
            service,
            tokens,
            client: web::client(None)?.redirect(redirect::Policy::none()).build()?,
            watch: StallWatch::new(patience.timeout),
            retries: patience.retries,
            quiet_until: Mutex::new(Instant::now()),
        })
    }

    pub fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, fetches: REQUESTS_AT_ONCE, ranges: true, retries: self.retries }
    }

    /// A call to the path with these segments, each of which is escaped.
    pub fn call<S: AsRef<str>>(&self, segments: impl IntoIterator<Item = S>) -> Call {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").extend(segments);
        Call::of(url)
    }

    /// Whether the token may be sent there.
    pub fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }

    /// It tries again after a temporary error.
    pub fn get<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        retry(self.retries, || self.get_once(call))
    }

    pub fn get_once<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        let reply = self.watch.json(self.authorized(call, None)?)?;
        T::deserialize(reply).context("the reply is not one of this API; check storage.endpoint")
    }

    fn send(&self, call: &Call, request: RequestBuilder) -> Result<Response> {
        let pause = lock(&self.quiet_until).saturating_duration_since(Instant::now());
        interrupt::sleep(pause)?;
        self.watch_for(call).send(request).inspect_err(|error| {
            if let Some(wait) = as_temporary(error).and_then(|temporary| temporary.wait) {
                let mut quiet_until = lock(&self.quiet_until);
                *quiet_until = (Instant::now() + wait.min(LONGEST_ASKED_WAIT)).max(*quiet_until);
            }
        })
    }

    fn watch_for(&self, call: &Call) -> StallWatch {
        self.watch.times(if call.is_slow { PATIENCE_WITH_SLOW_CALLS } else { 1 })
    }

    fn authorized(&self, call: &Call, range: Option<&Range<u64>>) -> Result<Response> {
        let mut renewals = 0;
        loop {
            let token = self.tokens.current()?;
            let mut request = self.client.get(call.url.clone()).headers(call.headers.clone()).bearer_auth(&token);
            for &(name, value) in self.service.headers {
                request = request.header(name, value);
            }
            let response = self.send(call, with_range(request, range))?;
            match response.status() {
                StatusCode::UNAUTHORIZED if renewals < MOST_RENEWALS && self.tokens.discard(&token) => renewals += 1,
                StatusCode::RANGE_NOT_SATISFIABLE => return Err(changed()),
                status if status.is_success() || status.is_redirection() => return Ok(response),
                _ => return Err(self.explain(response)),
            }
        }
    }

    fn explain(&self, response: Response) -> anyhow::Error {
        let (status, wait) = (response.status(), asked_wait(response.headers()));
        let error = &self.watch.json(response).unwrap_or(Value::Null)["error"];
        // Google's code is the status again, and its reason is in a list.
        let code = error["code"].as_str().or(error["errors"][0]["reason"].as_str()).unwrap_or_default();
        let mut text = format!("HTTP {status}");
        if let Some(message) = error["message"].as_str() {
            text += &format!(" ({code}: {})", message.trim_end_matches('.'));
        }
        if self.service.throttling_codes.contains(&code) {
            return Temporary::throttling(text, wait).into();
        }
        match status {
            StatusCode::UNAUTHORIZED => {
                text +=
                    &format!("; the token is wrong or has expired, or lacks a permission: {}", self.service.permissions)
            }
            StatusCode::FORBIDDEN => text += &format!("; {}", self.service.permissions),
            _ => {}
        }
        Refusal { status, code: code.to_owned(), text }.into()
    }

    /// The API may redirect to a link that needs no token, and so gets none. It is short-lived, so each try asks anew.
    fn download(&self, call: &Call, range: Option<&Range<u64>>) -> Result<Response> {
        let mut response = self.authorized(call, range.filter(|_| self.service.takes_ranges))?;
        for _ in 0..MOST_REDIRECTS {
            let status = response.status();
            match web::redirect(&response)? {
                Some(link) => response = self.send(call, with_range(self.client.get(link), range))?,
                None if matches!(status.as_u16(), 200 | 206) => return Ok(response),
                None if status == StatusCode::RANGE_NOT_SATISFIABLE => return Err(changed()),
                None => return Err(temporary(format!("the download link was refused (HTTP {status})"))),
            }
        }
        bail!("more than {MOST_REDIRECTS} redirects")
    }

    /// `version` asks for the file's `etag` of this moment. It is asked once the download has begun, so that
    /// the download is of no newer version.
    pub fn open(&self, call: &Call, request: &Request, version: impl Fn() -> Result<String>) -> Result<Box<dyn Body>> {
        let Request { file, range, .. } = request;
        let response = self.download(call, Some(range))?;
        let is_other_size = extent(&response)?.1.is_some_and(|size| size != file.size);
        let is_part = *range != (0..file.size);
        if (is_other_size || is_part) && file.etag.as_deref() != Some(&version()?) {
            return Err(changed());
        }
        ensure!(!is_other_size, "the server lists another size for it than it sends; upload it again");
        Ok(Box::new(self.watch.body_from(response, range.start)?))
    }

    /// `is_unchanged` is asked once the download has begun.
    pub fn open_whole(&self, call: &Call, is_unchanged: impl Fn() -> Result<bool>) -> Result<Box<dyn Body>> {
        let response = self.download(call, None)?;
        if is_unchanged()? { Ok(Box::new(self.watch_for(call).body(response))) } else { Err(changed()) }
    }
}

fn with_range(request: RequestBuilder, range: Option<&Range<u64>>) -> RequestBuilder {
    match range {
        Some(range) => request.header(RANGE, range_header(range)),
        None => request,
    }
}

pub fn item_of(file: &FileMeta) -> Result<&DriveItem> {
    match file.native.as_deref() {
        Some(Native::Drive(item)) => Ok(item),
        _ => bail!("it was not listed by this store"),
    }
}

impl DriveItem {
    /// The same for a file and for all the shortcuts to it.
    pub fn inode(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(format!("{}/{}", self.drive, self.id).as_bytes())
    }
}

/// An id says nothing of where a folder lies, so a walk remembers every folder on its way.
impl Place for DriveItem {
    fn lies_in(&self, folder: &Self) -> bool {
        (&self.drive, &self.id) == (&folder.drive, &folder.id)
    }

    fn is_child_of(&self, _: &Self) -> bool {
        false
    }
}
