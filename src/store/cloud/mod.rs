//! Buckets on S3, GCS and Azure, through `object_store`.

#[cfg(feature = "azure")]
pub mod azure;
#[cfg(feature = "gcs")]
pub mod gcs;
#[cfg(feature = "s3")]
pub mod s3;
mod transport;

use std::io::Read;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures_util::TryStreamExt;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::io::AsyncWriteExt;

use self::transport::{disguise, reveal};
use super::location::{Bucket, Location, Patience};
use super::retry::{as_temporary, retry};
use super::runtime::{Streamed, request};
use super::tls::connection_error;
use super::{Body, Capabilities, FileMeta, Listing, Request, Scope, Store, changed, last_segment};
use crate::base::error::describe;
use crate::base::interrupt;
use crate::value::Nanos;

const FETCHES: usize = 64;

pub trait Client: ObjectStore + PaginatedListStore {}
impl<T: ObjectStore + PaginatedListStore> Client for T {}

pub struct Cloud {
    client: Arc<dyn Client>,
    /// The folder or the object that the source is.
    path: String,
    shown: String,
    patience: Patience,
}

/// All stores retry in one way, so the library's own retries are off.
fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

fn store_error(error: object_store::Error) -> anyhow::Error {
    if matches!(error, object_store::Error::Precondition { .. }) {
        return changed();
    }
    let error = anyhow::Error::new(error);
    if as_temporary(&error).is_some() {
        return error;
    }
    if error.chain().any(|cause| cause.is::<object_store::client::HttpError>()) {
        return connection_error(error);
    }
    anyhow!(summarise(&describe(&error)))
}

/// Keeps the status, code and message of a refusal. The rest of its body may quote the signed request.
fn summarise(text: &str) -> String {
    let Some((_, reply)) = text.split_once("status code: ") else { return text.to_owned() };
    let element = |name: &str| reply.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next();
    let status = reply.split(':').next().unwrap_or(reply);
    let hint =
        ["401", "403"].iter().any(|code| status.starts_with(code)).then_some("check the credentials and their rights");
    let parts: Vec<&str> = [Some(status), element("Code"), element("Message"), hint].into_iter().flatten().collect();
    format!("HTTP {}", parts.join(": "))
}

/// Listings and downloads differ in whether they quote an ETag.
fn bare(etag: &str) -> &str {
    etag.trim_matches('"')
}

fn describe_object(path: &str, object: &ObjectMeta) -> FileMeta {
    FileMeta {
        path: path.into(),
        size: object.size,
        modified: Nanos::from_utc(object.last_modified.naive_utc()),
        etag: object.e_tag.as_deref().map(bare).filter(|etag| !etag.is_empty()).map(Into::into),
        ..FileMeta::default()
    }
}

impl Cloud {
    pub fn new(client: impl Client, bucket: &Bucket, location: &Location) -> Self {
        Self {
            client: Arc::new(client),
            path: bucket.path.clone(),
            shown: location.shown.clone(),
            patience: location.patience,
        }
    }

    fn call<T>(&self, work: impl AsyncFn() -> object_store::Result<T>) -> Result<T> {
        retry(self.patience.retries, || request(self.patience.timeout, async { work().await.map_err(store_error) }))
    }

    fn folder(&self) -> String {
        match self.path.trim_end_matches('/') {
            "" => String::new(),
            path => format!("{path}/"),
        }
    }

    fn list_folder(&self, prefix: &str) -> Result<Vec<FileMeta>> {
        let folder = self.folder();
        let prefix = Some(format!("{folder}{prefix}")).filter(|prefix| !prefix.is_empty());
        let (mut files, mut page_token) = (Vec::new(), None);
        loop {
            interrupt::check()?;
            let options = PaginatedListOptions { page_token, ..Default::default() };
            let page = self.call(async || self.client.list_paginated(prefix.as_deref(), options.clone()).await)?;
            for object in &page.result.objects {
                let key = reveal(object.location.as_ref());
                let path = key.strip_prefix(&folder).filter(|path| !path.is_empty() && !path.ends_with('/'));
                if let Some(path) = path {
                    files.push(describe_object(path, object));
                }
            }
            page_token = page.page_token.filter(|token| !token.is_empty());
            if page_token.is_none() {
                return Ok(without_folder_markers(files));
            }
        }
    }

    fn find_one_object(&self) -> Option<FileMeta> {
        let key = Some(&self.path).filter(|key| !key.is_empty() && !key.ends_with('/'))?;
        let object =
            self.call(async || self.client.head(&disguise(key)).await).ok().filter(|object| object.size > 0)?;
        Some(describe_object(last_segment(key), &object))
    }
}

/// Some tools mark a folder with an empty object of the folder's name.
fn without_folder_markers(mut files: Vec<FileMeta>) -> Vec<FileMeta> {
    if files.iter().any(|file| file.size == 0) {
        let above = |file: &FileMeta| {
            file.path.match_indices('/').map(|(at, _)| file.path[..at].to_owned()).collect::<Vec<_>>()
        };
        let folders: std::collections::HashSet<String> = files.iter().flat_map(above).collect();
        files.retain(|file| file.size > 0 || !(folders.contains(&*file.path) || file.path.ends_with("_$folder$")));
    }
    files
}

impl Store for Cloud {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, fetches: FETCHES, ranges: true, retries: self.patience.retries }
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        let listed = self.list_folder(scope.prefix);
        // The path may be one object, for which the credentials need no right to list.
        let may_be_one = listed.as_ref().map_or_else(|error| as_temporary(error).is_none(), Vec::is_empty);
        if let Some(file) = may_be_one.then(|| self.find_one_object()).flatten() {
            return Ok(Listing::of_one(file, &self.path));
        }
        Ok(Listing { files: listed?, is_one_file: false })
    }

    fn open(&self, Request { file, range, .. }: &Request) -> Result<Box<dyn Body>> {
        let key = disguise(&file.remote_path(&self.folder()));
        let options = GetOptions {
            if_match: file.etag.as_ref().map(|etag| format!("\"{etag}\"")),
            range: Some(range.clone().into()),
            ..GetOptions::default()
        };
        let timeout = self.patience.timeout;
        let found = request(timeout, async { self.client.get_opts(&key, options).await.map_err(store_error) })?;
        let etags = found.meta.e_tag.as_deref().map(bare).zip(file.etag.as_deref());
        if found.meta.size != file.size || etags.is_some_and(|(now, listed)| now != listed) {
            return Err(changed());
        }
        Ok(Box::new(Streamed::new(timeout, found.into_stream().map_err(store_error))))
    }

    fn remove(&self, name: &str) -> Result<()> {
        let key = disguise(&format!("{}{name}", self.folder()));
        let delete = || async {
            match object_store::ObjectStoreExt::delete(&*self.client, &key).await {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                outcome => outcome.map_err(store_error),
            }
        };
        retry(self.patience.retries, || request(self.patience.timeout, delete()))
    }

    fn put(&self, name: &str, file: std::fs::File) -> Result<String> {
        let key = disguise(&format!("{}{name}", self.folder()));
        retry(self.patience.retries, || {
            let bucket: Arc<dyn ObjectStore> = self.client.clone();
            let mut upload = object_store::buffered::BufWriter::new(bucket, key.clone()).with_max_concurrency(2);
            let (mut source, mut buffer) = (&file, vec![0; 1 << 20]);
            std::io::Seek::rewind(&mut source)?;
            // An upload is silent while it sends, so it gets far longer than a request.
            let patience = self.patience.timeout * 10;
            while let count @ 1.. = Read::read(&mut source, &mut buffer)? {
                request(patience, async { upload.put(buffer[..count].to_vec().into()).await.map_err(store_error) })?;
            }
            request(patience, async {
                upload.shutdown().await.map_err(|error| error.downcast().map_or_else(Into::into, store_error))
            })
        })?;
        Ok(format!("{}/{name}", self.shown.trim_end_matches('/')))
    }
}

fn checked_endpoint(endpoint: &str) -> Result<String> {
    let url = url::Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| anyhow!("the endpoint must be a URL that starts with http:// or https://"))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}
