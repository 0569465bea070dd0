//! Buckets on S3, GCS and Azure, through `object_store`.

#[cfg(feature = "azure")]
pub mod azure;
#[cfg(feature = "gcs")]
pub mod gcs;
mod replies;
#[cfg(feature = "s3")]
pub mod s3;
mod transport;

use std::collections::HashSet;
use std::io::{Read, Seek};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use futures_util::TryStreamExt;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig};
use reqwest::StatusCode;
use tokio::io::AsyncWriteExt;

use self::replies::{IgnoresRanges, Refusal};
use self::transport::{disguise, reveal};
use super::location::{Address, Bucket, Location, Patience};
use super::names::resolve;
use super::retry::{as_temporary, retry, temporary};
use super::runtime::{StallWatch, Streamed, wait};
use super::tls::connection_error;
use super::{Body, Capabilities, FileMeta, Listing, Native, Request, Scope, Store, changed};
use crate::base::error::causes;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::interrupt;
use crate::base::paths::last_segment;
use crate::base::scratch::Scratch;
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
    watch: StallWatch,
    /// The library leaves out an Azure blob whose whole name is the prefix.
    misses_whole_prefix: bool,
}

/// All stores retry in one way, so the library's own retries are off.
fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

fn cause_of<T: std::error::Error + 'static>(error: &anyhow::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
    cause_of::<Refusal>(error).map(|refusal| refusal.status)
}

/// Takes off what the library has wrapped around an error.
fn store_error(error: object_store::Error) -> anyhow::Error {
    let error = anyhow::Error::new(error);
    match cause_of::<Refusal>(&error) {
        Some(refusal) if refusal.status == StatusCode::PRECONDITION_FAILED => changed(),
        Some(refusal) if refusal.code == "RequestTimeout" => temporary(refusal),
        Some(refusal) => refusal.clone().into(),
        None if cause_of::<reqwest::Error>(&error).is_some() => connection_error(error),
        None => match as_temporary(&error) {
            Some(passing) => passing.clone().into(),
            None if cause_of::<object_store::client::HttpError>(&error).is_some()
                && cause_of::<IgnoresRanges>(&error).is_none() =>
            {
                anyhow!("{}", error.root_cause())
            }
            None => error,
        },
    }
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
    pub fn new((client, watch): (impl Client, StallWatch), bucket: &Bucket, location: &Location) -> Self {
        Self {
            client: Arc::new(client),
            path: bucket.path.clone(),
            shown: location.shown.clone(),
            patience: location.patience,
            watch,
            misses_whole_prefix: matches!(location.address, Address::Azure(..)),
        }
    }

    fn call<T>(&self, work: impl AsyncFn() -> object_store::Result<T>) -> Result<T> {
        retry(self.patience.retries, || wait(async { work().await.map_err(store_error) }))
    }

    fn folder(&self) -> String {
        match self.path.trim_end_matches('/') {
            "" => String::new(),
            path => format!("{path}/"),
        }
    }

    fn key_of(&self, name: &str) -> Path {
        disguise(&resolve(&self.folder(), name))
    }

    fn each_page(&self, prefix: &str, delimiter: Option<&'static str>, mut take: impl FnMut(ListResult)) -> Result<()> {
        let prefix = Some(format!("{}{prefix}", self.folder())).filter(|prefix| !prefix.is_empty());
        let (mut page_token, mut tokens) = (None, HashSet::new());
        loop {
            interrupt::check()?;
            let options =
                PaginatedListOptions { page_token, delimiter: delimiter.map(Into::into), ..Default::default() };
            let page = self.call(async || self.client.list_paginated(prefix.as_deref(), options.clone()).await)?;
            take(page.result);
            page_token = page.page_token.filter(|token| !token.is_empty());
            let Some(token) = &page_token else { return Ok(()) };
            ensure!(tokens.insert(token.clone()), "the server's listing goes round in a circle");
        }
    }

    fn list_folder(&self, search_prefix: &str) -> Result<Vec<FileMeta>> {
        let (folder, mut files) = (self.folder(), Vec::new());
        self.each_page(search_prefix, None, |page| {
            for object in &page.objects {
                let key = reveal(object.location.as_ref());
                let path = key.strip_prefix(&folder).filter(|path| !path.is_empty() && !path.ends_with('/'));
                if let Some(path) = path {
                    files.push(describe_object(path, object));
                }
            }
        })?;
        if self.misses_whole_prefix && !search_prefix.is_empty() {
            files.extend(self.find_object(&format!("{folder}{search_prefix}"), search_prefix)?);
        }
        Ok(without_folder_markers(files))
    }

    /// S3 refuses, and does not say "not found", where the key is not for these credentials.
    fn find_object(&self, key: &str, path: &str) -> Result<Option<FileMeta>> {
        if key.is_empty() || key.ends_with('/') {
            return Ok(None);
        }
        match self.call(async || self.client.head(&disguise(key)).await) {
            Ok(object) => Ok((object.size > 0).then(|| describe_object(path, &object))),
            Err(error) if status_of(&error).is_some_and(|status| status.is_client_error()) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Some tools mark a folder with an empty object of the folder's name.
fn without_folder_markers(mut files: Vec<FileMeta>) -> Vec<FileMeta> {
    if files.iter().any(|file| file.size == 0) {
        let above = |file: &FileMeta| {
            file.path.match_indices('/').map(|(at, _)| file.path[..at].to_owned()).collect::<Vec<_>>()
        };
        let folders: HashSet<String> = files.iter().flat_map(above).collect();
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
        let found = if may_be_one { self.find_object(&self.path, last_segment(&self.path)) } else { Ok(None) };
        match found {
            Ok(Some(file)) => Ok(Listing::of_one(file, Native::Remote(self.path.clone().into()))),
            _ => listed.and_then(|files| found.map(|_| Listing::of_folder(files))),
        }
    }

    fn open(&self, Request { file, range, .. }: &Request) -> Result<Box<dyn Body>> {
        let key = disguise(&String::from_utf8_lossy(&file.remote_path(self.folder().as_bytes())));
        let get = |range: Option<_>| {
            let if_match = file.etag.as_ref().map(|etag| format!("\"{etag}\""));
            let options = GetOptions { if_match, range, ..GetOptions::default() };
            wait(async { self.client.get_opts(&key, options).await.map_err(store_error) })
        };
        let found = match get(Some(range.clone().into())) {
            Err(error) if cause_of::<IgnoresRanges>(&error).is_some() => get(None)?,
            Err(error) if status_of(&error) == Some(StatusCode::RANGE_NOT_SATISFIABLE) => return Err(changed()),
            found => found?,
        };
        let etags = found.meta.e_tag.as_deref().map(bare).zip(file.etag.as_deref());
        // With no ETag, only the time tells two versions apart. A download gives it in whole seconds.
        let sent_time = found.meta.last_modified.timestamp();
        let is_same = etags
            .map_or(sent_time == 0 || sent_time.abs_diff(file.modified.seconds()) <= 1, |(now, listed)| now == listed);
        if found.meta.size != file.size || !is_same {
            return Err(changed());
        }
        let unwanted = range.start - found.range.start;
        Ok(Box::new(Streamed::new(self.watch.pieces(found.into_stream().map_err(store_error))).skip(unwanted)?))
    }

    fn put_new(&self, name: &str, mut file: Scratch) -> Result<bool> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        let payload = PutPayload::from(bytes);
        let put = async || self.client.put_opts(&self.key_of(name), payload.clone(), PutMode::Create.into()).await;
        match self.call(put) {
            Err(error) if status_of(&error) == Some(StatusCode::CONFLICT) => Ok(false),
            // That is how a failed precondition comes.
            Err(error) if cause_of::<FileError>(&error).is_some_and(|own| own.kind == ErrorKind::Changed) => Ok(false),
            stored => stored.map(|_| true),
        }
    }

    fn look_up(&self, file: &FileMeta) -> Result<Option<FileMeta>> {
        match self.call(async || self.client.head(&self.key_of(&file.path)).await) {
            Err(error) if status_of(&error) == Some(StatusCode::NOT_FOUND) => Ok(None),
            object => {
                let key = Native::Remote(resolve(&self.folder(), &file.path).into());
                Ok(Some(FileMeta { native: Some(key.into()), ..describe_object(&file.path, &object?) }))
            }
        }
    }

    fn folders(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.each_page("", Some("/"), |page| {
            names.extend(page.common_prefixes.iter().filter_map(Path::filename).map(str::to_owned));
        })?;
        Ok(names)
    }

    fn remove(&self, name: &str) -> Result<()> {
        match self.call(async || ObjectStoreExt::delete(&*self.client, &self.key_of(name)).await) {
            Err(error) if status_of(&error) == Some(StatusCode::NOT_FOUND) => Ok(()),
            outcome => outcome,
        }
    }

    fn put(&self, name: &str, mut file: Scratch) -> Result<String> {
        retry(self.patience.retries, || {
            let bucket: Arc<dyn ObjectStore> = self.client.clone();
            let mut upload = object_store::buffered::BufWriter::new(bucket, self.key_of(name)).with_max_concurrency(2);
            let (mut source, mut buffer) = (&mut file, vec![0; 1 << 20]);
            source.rewind()?;
            while let count @ 1.. = Read::read(&mut source, &mut buffer)? {
                wait(async { upload.put(buffer[..count].to_vec().into()).await.map_err(store_error) })?;
            }
            wait(async {
                upload.shutdown().await.map_err(|error| error.downcast().map_or_else(Into::into, store_error))
            })
        })?;
        Ok(format!("{}/{name}", self.shown.trim_end_matches('/')))
    }
}
