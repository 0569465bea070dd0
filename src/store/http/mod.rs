//! One file behind an HTTP or HTTPS URL.

mod copy;

use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode, redirect};
use url::Url;

use self::copy::{Copy, Served};
use super::location::{HttpOptions, Patience};
use super::retry::{Temporary, retry};
use super::runtime::StallWatch;
use super::web::{self, MOST_REDIRECTS, extent, range_header, text, time};
use super::{Body, Capabilities, FileMeta, Listing, Native, Request, Scope, Store, changed};
use crate::base::paths::last_segment;
use crate::value::Nanos;

/// Where a server sends the whole of a file this small, it is kept and not asked for again.
const SMALL_FILE: u64 = 1 << 20;

pub struct Http {
    options: HttpOptions,
    patience: Patience,
    url: Url,
    headers: HeaderMap,
    client: Client,
    watch: StallWatch,
    serves_ranges: OnceLock<bool>,
    served: Served,
    /// The whole file, where two requests may not give the same.
    copy: OnceLock<Copy>,
}

/// The ETag, else the Last-Modified time.
fn version(response: &Response) -> Option<&str> {
    text(response.headers(), header::ETAG).or_else(|| text(response.headers(), header::LAST_MODIFIED))
}

/// An export that is made for each request has the time of that request.
fn is_just_made(headers: &HeaderMap) -> bool {
    let now = time(headers, header::DATE).unwrap_or_else(Nanos::now);
    time(headers, header::LAST_MODIFIED).is_some_and(|modified| modified >= now.minus_seconds(2))
}

fn offered_name(headers: &HeaderMap) -> Option<String> {
    let disposition = String::from_utf8_lossy(headers.get(header::CONTENT_DISPOSITION)?.as_bytes());
    let name = regex::Regex::new(r#"(?i)filename\*?\s*=\s*("[^"]*|[^;\s]*)"#).ok()?.captures(&disposition)?.get(1)?;
    Some(name.as_str().trim_start_matches('"').to_owned())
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
        // A share link sets a cookie, and then redirects to where it is needed.
        let client = web::client(None)?.cookie_store(true).redirect(redirect::Policy::none()).build()?;
        Ok(Self {
            options: options.clone(),
            patience,
            url,
            headers,
            client,
            watch: StallWatch::new(patience.timeout),
            serves_ranges: OnceLock::new(),
            served: Served::default(),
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
            let response = self.watch.send(call)?;
            if let Some(next) = web::redirect(&response)? {
                url = next;
                continue;
            }
            let status = response.status();
            match status.as_u16() {
                200 | 203 | 204 => return Ok(response),
                206 | 416 if range.is_some() => return Ok(response),
                202 => {
                    let cause = format!("HTTP {status}: the file is still being made");
                    return Err(Temporary { wait: web::asked_wait(response.headers()), ..Temporary::new(cause) }.into());
                }
                401 | 403 => bail!("HTTP {status}; check the URL's login and storage.headers"),
                _ => bail!("HTTP {status}"),
            }
        }
        bail!("more than {MOST_REDIRECTS} redirects")
    }

    /// Asks for one byte and not for HEAD, which signed URLs refuse.
    fn probe(&self) -> Result<Listing> {
        let response = self.get(Some(range_header(&(0..1))))?;
        let (modified, offered_name) =
            (time(response.headers(), header::LAST_MODIFIED), offered_name(response.headers()));
        let name = percent_decode_str(last_segment(self.url.path())).decode_utf8_lossy();
        let mut file = FileMeta {
            path: if name.is_empty() { "index".into() } else { name.into() },
            modified: modified.unwrap_or_else(Nanos::now),
            has_no_time: modified.is_none(),
            ..FileMeta::default()
        };
        let is_whole = !matches!(response.status(), StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE);
        let size =
            extent(&response)?.1.filter(|&size| !is_whole || size > SMALL_FILE && !is_just_made(response.headers()));
        if let Some((version, size)) = version(&response).zip(size) {
            self.serves_ranges.get_or_init(|| !is_whole);
            (file.etag, file.size) = (Some(version.into()), size);
        } else {
            let copy = Copy::of(self.watch.body(if is_whole { response } else { self.get(None)? }))?;
            (file.etag, file.size) = (Some(copy.hash.to_string().into()), copy.size);
            self.copy.get_or_init(|| copy);
        }
        Ok(Listing { offered_name, ..Listing::of_one(file, Native::Remote(Vec::new())) })
    }
}

impl Store for Http {
    fn capabilities(&self) -> Capabilities {
        let ranges = self.serves_ranges.get().copied().unwrap_or(true);
        Capabilities { remote: true, fetches: 16, ranges, retries: self.patience.retries }
    }

    fn list(&self, _: &Scope) -> Result<Listing> {
        retry(self.patience.retries, || self.probe())
    }

    fn open(&self, Request { file, range, .. }: &Request) -> Result<Box<dyn Body>> {
        if let Some(copy) = self.copy.get() {
            return copy.open(range.start);
        }
        let response = self.get(Some(range_header(range)))?;
        if extent(&response)?.1.is_some_and(|size| size != file.size) {
            return Err(changed());
        }
        if version(&response) == file.etag.as_deref() {
            return Ok(self.served.note(range.start, self.watch.body_from(response, range.start)?));
        }
        // Servers behind one name may each have an ETag of their own for the same bytes.
        drop(response);
        let copy = Copy::of(self.watch.body(self.get(None)?))?;
        if copy.size != file.size || !self.served.agrees_with(&copy)? {
            return Err(changed());
        }
        self.copy.get_or_init(|| copy).open(range.start)
    }
}
