//! Where files live. A [`Store`] lists the [`FileMeta`]s within a [`Scope`] and opens a range of one
//! as a [`Body`]. [`Download`] makes a plain reader of that, which resumes after a fault.
//! All async code stays inside this module.

mod cloud;
mod download;
mod ftp;
mod http;
mod local;
pub mod location;
mod retry;
mod runtime;
mod sftp;
mod walk;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use self::download::{Download, SourceFault};
use crate::config::{Location, Scheme};
use crate::value::Nanos;

#[derive(Clone, Debug, Default)]
pub struct FileMeta {
    /// Relative to the source, with `/` between folders.
    pub path: Box<str>,
    pub size: u64,
    pub modified: Nanos,
    /// Anything else that moves when the file is written, such as a local file's change time.
    pub revision: u64,
    pub etag: Option<Box<str>>,
    /// Where a local file really is, if its name is not UTF-8. A thin pointer, as there may be a million.
    pub native: Option<Arc<PathBuf>>,
}

impl FileMeta {
    /// Differs whenever the content may differ.
    pub fn stamp(&self) -> u64 {
        let version = match &self.etag {
            Some(etag) => xxh3_64_with_seed(etag.as_bytes(), 0),
            None => xxh3_64_with_seed(&self.modified.0.to_le_bytes(), self.revision),
        };
        xxh3_64_with_seed(self.path.as_bytes(), xxh3_64_with_seed(&self.size.to_le_bytes(), version))
    }
}

#[derive(Default)]
pub struct Listing {
    pub files: Vec<FileMeta>,
    /// The source is that one file, not a folder.
    pub is_one_file: bool,
}

impl Listing {
    fn of_one(file: FileMeta) -> Self {
        Self { files: vec![file], is_one_file: true }
    }
}

/// What a listing may leave out. It may still return more.
pub struct Scope<'a> {
    pub prefix: &'a str,
    /// Takes a folder's path with its final `/`.
    pub enters: &'a (dyn Fn(&str) -> bool + Sync),
}

pub struct Request<'a> {
    pub file: &'a FileMeta,
    pub range: Range<u64>,
    /// The file may have grown since it was listed. Any other change is an error.
    pub may_grow: bool,
}

impl Request<'_> {
    fn expectation(&self) -> Expectation {
        Expectation { size: self.file.size, modified: self.file.modified, may_grow: self.may_grow }
    }
}

#[derive(Clone, Copy)]
struct Expectation {
    size: u64,
    modified: Nanos,
    may_grow: bool,
}

impl Expectation {
    fn check(self, size: u64, modified: Nanos) -> Result<()> {
        let as_listed = size == self.size && modified == self.modified;
        if as_listed || self.may_grow && size > self.size { Ok(()) } else { Err(changed()) }
    }
}

fn changed() -> anyhow::Error {
    anyhow!("it changed while it was being read; the next run loads it (min_age_seconds waits for writers)")
}

/// The bytes of one request. After the last of them comes one read into an empty buffer, in which
/// a body may check that the file is still the same.
pub trait Body: Send {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize>;
}

#[derive(Clone, Copy)]
pub struct Traits {
    pub remote: bool,
    /// How many files are worth fetching at once.
    pub fetches: usize,
    /// Many small reads at chosen offsets are cheap.
    pub ranges: bool,
    pub retries: u32,
}

pub trait Store: Send + Sync {
    fn traits(&self) -> Traits;
    fn list(&self, scope: &Scope) -> Result<Listing>;
    fn open(&self, request: &Request) -> Result<Box<dyn Body>>;

    /// Stores a finished batch file under `name`, and returns its URL.
    fn put(&self, _name: &str, _file: tempfile::NamedTempFile) -> Result<String> {
        bail!("batches go to a folder or a bucket")
    }
}

pub fn connect(location: &Location, threads: usize) -> Result<Arc<dyn Store>> {
    Ok(match location.scheme {
        Scheme::Local => Arc::new(local::Local::new(location, threads)),
        Scheme::S3 | Scheme::Gcs | Scheme::Azure => Arc::new(cloud::Cloud::new(location)?),
        Scheme::Sftp => Arc::new(sftp::Sftp::new(location)),
        Scheme::Ftp | Scheme::Ftps => Arc::new(ftp::Ftp::new(location)),
        Scheme::Http => Arc::new(http::Http::new(location)?),
    })
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
