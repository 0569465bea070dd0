//! One file behind an HTTP or HTTPS URL.

use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode, redirect};
use tempfile::NamedTempFile;
use url::Url;
use xxhash_rust::xxh3::Xxh3;

use super::location::{HttpOptions, Patience};
use super::retry::{retry, temporary};
use super::runtime::{Streamed, request};
use super::tls::connection_error;
use super::web::{USER_AGENT, temporary_error, text};
use super::{Body, Capabilities, FileMeta, Listing, Request, Scope, Store, changed, last_segment};
use crate::value::Nanos;

const MOST_REDIRECTS: usize = 10;

pub struct Http {
    options: HttpOptions,
    patience: Patience,
    url: Url,
    headers: HeaderMap,
    client: Client,
    serves_ranges: OnceLock<bool>,
    /// The whole file, where the server tells neither its version nor its size.
    copy: OnceLock<NamedTempFile>,
}

fn transport(error: reqwest::Error) -> anyhow::Error {
    connection_error(error.without_url().into())
}

/// The ETag, else the Last-Modified time.
fn version(response: &Response) -> Option<&str> {
    text(response.headers(), header::ETAG).or_else(|| text(response.headers(), header::LAST_MODIFIED))
}

/// Where the body starts within the file, and the size of the whole.
fn extent(response: &Response) -> (u64, Option<u64>) {
    let range =
        text(response.headers(), header::CONTENT_RANGE).and_then(|range| range.strip_prefix("bytes ")?.split_once('/'));
    match range.filter(|_| response.status() != StatusCode::OK) {
        Some((span, total)) => {
            (span.split('-').next().and_then(|start| start.parse().ok()).unwrap_or(0), total.parse().ok())
        }
        None => (0, response.content_length().filter(|_| response.status() == StatusCode::OK)),
    }
}

impl Http {
    pub fn new(options: &HttpOptions, patience: Patience) -> Result<Self> {
        let mut url = Url::parse(&options.url)?;
        url.set_query(options.query.as_deref());
        let mut headers = HeaderMap::new();
        for (name, value) in &options.headers {
            let context = || format!("storage.headers.{name} is not a valid header");
            headers.insert(
                name.parse::<HeaderName>().with_context(context)?,
                HeaderValue::from_str(value).with_context(context)?,
            );
        }
        let client = Client::builder().user_agent(USER_AGENT).redirect(redirect::Policy::none()).build()?;
        Ok(Self {
            options: options.clone(),
            patience,
            url,
            headers,
            client,
            serves_ranges: OnceLock::new(),
            copy: OnceLock::new(),
        })
    }

    /// Follows redirects by hand, so that no header or password reaches another server.
    fn get(&self, range: Option<String>) -> Result<Response> {
        let mut url = self.url.clone();
        for _ in 0..MOST_REDIRECTS {
            let mut call = self.client.get(url.clone());
            let upgraded = url.host() == self.url.host()
                && url.scheme() == "https"
                && url.port().is_none()
                && self.url.port().is_none();
            if url.origin() == self.url.origin() || upgraded {
                call = call.headers(self.headers.clone());
                if let Some(user) = &self.options.user {
                    call = call.basic_auth(user, self.options.password.as_ref());
                }
            }
            if let Some(range) = &range {
                call = call.header(header::RANGE, range);
            }
            let response = request(self.patience.timeout, async { call.send().await.map_err(transport) })?;
            let status = response.status();
            if let Some(error) = temporary_error(status, response.headers()) {
                return Err(error.into());
            }
            match text(response.headers(), header::LOCATION).filter(|_| status.is_redirection()) {
                Some(next) => url = url.join(next).context("the server redirects to an invalid URL")?,
                None if status.is_success() || status == StatusCode::RANGE_NOT_SATISFIABLE => return Ok(response),
                None if matches!(status.as_u16(), 401 | 403) => {
                    anyhow::bail!("HTTP {status}; check the URL's login and storage.headers")
                }
                None => anyhow::bail!("HTTP {status}"),
            }
        }
        Err(anyhow!("more than {MOST_REDIRECTS} redirects"))
    }

    fn body(&self, response: Response) -> Streamed {
        Streamed::new(self.patience.timeout, response.bytes_stream().map_err(transport))
    }

    /// Asks for one byte and not for HEAD, which signed URLs refuse.
    fn probe(&self) -> Result<FileMeta> {
        let response = self.get(Some("bytes=0-0".to_owned()))?;
        let modified = text(response.headers(), header::LAST_MODIFIED)
            .and_then(|time| chrono::DateTime::parse_from_rfc2822(time).ok());
        let name = percent_encoding::percent_decode_str(last_segment(self.url.path())).decode_utf8_lossy();
        let mut file = FileMeta {
            path: if name.is_empty() { "index".into() } else { name.into() },
            modified: modified.map_or_else(Nanos::now, |time| Nanos::new(time.timestamp(), 0)),
            ..FileMeta::default()
        };
        let is_whole = response.status() == StatusCode::OK;
        if let (Some(version), (_, Some(size))) = (version(&response), extent(&response)) {
            self.serves_ranges.get_or_init(|| !is_whole);
            (file.etag, file.size) = (Some(version.into()), size);
            return Ok(file);
        }
        let mut body = self.body(if is_whole { response } else { self.get(None)? });
        let (mut copy, mut hash, mut buffer) = (NamedTempFile::new()?, Xxh3::new(), vec![0; 64 << 10]);
        while let count @ 1.. = body.read(&mut buffer)? {
            hash.update(&buffer[..count]);
            copy.write_all(&buffer[..count]).context("cannot keep a copy in the temporary folder")?;
            file.size += count as u64;
        }
        file.etag = Some(hash.digest().to_string().into());
        self.copy.get_or_init(|| copy);
        Ok(file)
    }
}

impl Store for Http {
    fn capabilities(&self) -> Capabilities {
        let ranges = self.serves_ranges.get().copied().unwrap_or(true);
        Capabilities { remote: true, fetches: 1, ranges, retries: self.patience.retries }
    }

    fn list(&self, _: &Scope) -> Result<Listing> {
        Ok(Listing::of_one(retry(self.patience.retries, || self.probe())?, self.url.path()))
    }

    fn open(&self, Request { file, range, .. }: &Request) -> Result<Box<dyn Body>> {
        if let Some(copy) = self.copy.get() {
            let mut copy = copy.reopen()?;
            copy.seek(SeekFrom::Start(range.start))?;
            return Ok(Box::new(copy));
        }
        let response = self.get(Some(format!("bytes={}-{}", range.start, range.end - 1)))?;
        let (mut at, size) = extent(&response);
        if version(&response) != file.etag.as_deref() || size.is_some_and(|size| size != file.size) {
            return Err(changed());
        }
        ensure!(at <= range.start, "the server sent another range than the one asked for");
        let mut body = self.body(response);
        // A server that ignores ranges starts again from the top.
        let mut unwanted = [0; 16 << 10];
        while at < range.start {
            let most = (range.start - at).min(unwanted.len() as u64) as usize;
            match body.read(&mut unwanted[..most])? {
                0 => return Err(temporary("the download ended early")),
                count => at += count as u64,
            }
        }
        Ok(Box::new(body))
    }
}

impl Body for std::fs::File {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        Ok(Read::read(self, buffer)?)
    }
}
