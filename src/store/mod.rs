//! Where files live. A [`Store`] lists the [`FileMeta`]s within a [`Scope`] and opens a range of one
//! as a [`Body`]. [`Download`] makes a plain reader of that, which resumes after a fault.
//! All async code runs on its [`runtime`]. Each remote store is a cargo feature.

// What the remote stores share is partly unused in a build that lacks some of them.
#![cfg_attr(
    not(all(
        feature = "s3",
        feature = "gcs",
        feature = "azure",
        feature = "sftp",
        feature = "ftp",
        feature = "http",
        feature = "sharepoint",
        feature = "gdrive",
        feature = "imap",
        feature = "postgres"
    )),
    allow(dead_code, unused_imports)
)]

#[cfg(feature = "oauth")]
mod api;
#[cfg(feature = "cloud")]
mod cloud;
pub mod delta;
mod download;
mod fetched_once;
#[cfg(feature = "ftp")]
mod ftp;
#[cfg(feature = "gdrive")]
mod gdrive;
#[cfg(feature = "sharepoint")]
mod graph;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "imap")]
mod imap;
mod local;
pub mod location;
mod meta;
pub mod moving;
mod names;
#[cfg(feature = "oauth")]
mod oauth;
mod retry;
pub mod runtime;
#[cfg(feature = "sftp")]
mod sftp;
#[cfg(feature = "tls")]
mod socket;
#[cfg(feature = "tls")]
pub mod tls;
mod walk;
#[cfg(feature = "web")]
mod web;
mod writers;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail};

pub use self::download::Download;
use self::fetched_once::FetchedOnce;
pub use self::local::inode;
pub use self::location::{Address, Location};
pub use self::meta::{Attachment, Delivery, DriveItem, FileMeta, Native, PlaceInMail, TransferEncoding};
pub use self::names::spell;
pub use self::retry::retry;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::scratch::Scratch;
use crate::value::Nanos;

#[derive(Default)]
pub struct Listing {
    pub files: Vec<FileMeta>,
    /// The source is that one file, not a folder.
    pub is_one_file: bool,
    /// What the server calls that file, where its path does not show it.
    pub offered_name: Option<String>,
    pub warnings: Vec<String>,
}

impl Listing {
    fn of_folder(files: Vec<FileMeta>) -> Self {
        Self { files, ..Self::default() }
    }

    fn of_one(file: FileMeta, native: Native) -> Self {
        Self { files: vec![FileMeta { native: Some(Arc::new(native)), ..file }], is_one_file: true, ..Self::default() }
    }
}

/// What a listing may leave out. It may still return more.
pub struct Scope<'a> {
    pub prefix: &'a str,
    /// Takes a folder's path with its final `/`.
    pub enters: &'a (dyn Fn(&str) -> bool + Sync),
    /// Whether an earlier run has loaded a file under this path. A store that chooses names keeps those.
    pub has_loaded: &'a (dyn Fn(&FileMeta) -> bool + Sync),
}

impl Scope<'_> {
    /// Whether a path is within the prefix, or on the way to it.
    fn may_hold(&self, path: &str) -> bool {
        path.starts_with(self.prefix) || self.prefix.starts_with(path)
    }
}

pub struct Request<'a> {
    pub file: &'a FileMeta,
    pub range: Range<u64>,
    /// The file may have grown since it was listed. Any other change is an error.
    pub may_grow: bool,
    /// The reader will stop early, and its rows go to no table.
    pub is_for_a_sample: bool,
    /// It belongs to a download that began at the first byte.
    pub is_of_a_stream: bool,
}

impl Request<'_> {
    fn expectation(&self) -> Expectation {
        Expectation { size: self.file.size, modified: self.file.modified, may_grow: self.may_grow }
    }
}

/// What a file was like when it was listed.
#[derive(Clone, Copy)]
struct Expectation {
    size: u64,
    modified: Nanos,
    may_grow: bool,
}

impl Expectation {
    /// Returns whether the file has grown. What a server does not tell counts as unchanged.
    fn check(self, size: Option<u64>, modified: Option<Nanos>) -> Result<bool> {
        let size = size.unwrap_or(self.size);
        match size == self.size && modified.is_none_or(|modified| modified == self.modified) {
            true => Ok(false),
            false if self.may_grow && size > self.size => Ok(true),
            false => Err(changed()),
        }
    }
}

fn changed() -> anyhow::Error {
    let message = "it changed while it was being read; the next run loads it (min_age_seconds waits for writers)";
    FileError::new(ErrorKind::Changed, message).into()
}

/// The bytes of one request.
pub trait Body: Send {
    /// Reads into a buffer that is not empty. It returns 0 only if the bytes have ended.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize>;

    /// Whether the file was touched before the last read, in a way that may or may not have changed its old bytes.
    fn is_in_doubt(&self) -> bool {
        false
    }

    /// Is called once the last byte that was asked for has been read, so that the connection can be used again.
    fn finish(&mut self) {}
}

impl Body for std::io::Cursor<Vec<u8>> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        Ok(std::io::Read::read(self, buffer)?)
    }
}

#[derive(Clone, Copy)]
pub struct Capabilities {
    pub remote: bool,
    /// How many files are worth fetching at once.
    pub fetches: usize,
    /// Many small reads at chosen offsets are cheap.
    pub ranges: bool,
    pub retries: u32,
}

const NOT_WRITABLE: &str = "only a folder or a bucket can be written to";

pub trait Store: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// Lists every file in the scope, in any order. A listing is whole, or it is an error.
    fn list(&self, scope: &Scope) -> Result<Listing>;

    /// Starts to read a range of a listed file, which must not be empty. It tries once: [`Download`]
    /// tries again after a temporary error.
    fn open(&self, request: &Request) -> Result<Box<dyn Body>>;

    /// Starts to read all of a file that does not come by [`Delivery::Ranges`]. It tries once. One download is of one
    /// version, so only a repeat must fail if the file has changed since it was listed.
    fn open_whole(&self, _file: &FileMeta, _is_repeat: bool) -> Result<Box<dyn Body>> {
        bail!("this store serves its files by ranges")
    }

    /// Stores a finished file under `name`, whole or not at all, and returns its URL.
    fn put(&self, _name: &str, _file: Scratch) -> Result<String> {
        bail!(NOT_WRITABLE)
    }

    /// Stores it only if nothing has that name yet, and says whether it did. Of two writers, one alone succeeds.
    fn put_new(&self, _name: &str, _file: Scratch) -> Result<bool> {
        bail!(NOT_WRITABLE)
    }

    /// The names of the folders right below a place that can be written to.
    fn folders(&self) -> Result<Vec<String>> {
        bail!(NOT_WRITABLE)
    }

    /// Removes a file that `put` stored. One that is gone already is no error.
    fn remove(&self, _name: &str) -> Result<()> {
        bail!(NOT_WRITABLE)
    }

    /// What is now at a file's path, if anything.
    fn look_up(&self, _file: &FileMeta) -> Result<Option<FileMeta>> {
        bail!("its files cannot be moved")
    }

    /// It makes the folders on the way. Returns false if the file has to be copied instead.
    fn rename(&self, _file: &FileMeta, _to: &FileMeta) -> Result<bool> {
        Ok(false)
    }

    /// The `inode` of each file that a program has open for writing, as far as the system shows that.
    fn open_for_writing(&self) -> foldhash::HashSet<u64> {
        Default::default()
    }

    /// Whether a listed file's path goes through a symbolic link.
    fn is_linked(&self, _file: &FileMeta) -> bool {
        false
    }
}

/// The store that `$store` makes, or an error that names the cargo feature that it needs.
macro_rules! if_built_with {
    ($feature:literal, $store:expr) => {{
        #[cfg(feature = $feature)]
        let store: Result<Arc<dyn Store>> = Ok(Arc::new($store));
        #[cfg(not(feature = $feature))]
        let store = Err(crate::base::error::not_built_with($feature));
        store
    }};
}

#[allow(unused_variables, reason = "a build may lack the store that uses them")]
pub fn connect(location: &Location, threads: usize) -> Result<Arc<dyn Store>> {
    let patience = location.patience;
    match &location.address {
        Address::Local(path) => Ok(Arc::new(local::Local::new(path, threads))),
        Address::S3(bucket, options) => {
            if_built_with!("s3", cloud::Cloud::new(cloud::s3::connect(bucket, options, patience)?, bucket, location))
        }
        Address::Gcs(bucket, options) => {
            if_built_with!("gcs", cloud::Cloud::new(cloud::gcs::connect(bucket, options, patience)?, bucket, location))
        }
        Address::Azure(bucket, options) => {
            if_built_with!(
                "azure",
                cloud::Cloud::new(cloud::azure::connect(bucket, options, patience)?, bucket, location)
            )
        }
        Address::Sftp(server, options) => {
            if_built_with!("sftp", FetchedOnce::new(sftp::Sftp::new(server, options, patience)))
        }
        Address::Ftp(server, security) => {
            if_built_with!("ftp", FetchedOnce::new(ftp::Ftp::new(server, *security, patience)))
        }
        Address::Http(options) => if_built_with!("http", http::Http::new(options, patience)?),
        Address::Graph(options) => if_built_with!("sharepoint", graph::Graph::new(options, patience)?),
        Address::Gdrive(options) => if_built_with!("gdrive", gdrive::Gdrive::new(options, patience)?),
        Address::Imap(server, login) => if_built_with!("imap", imap::Imap::new(server, login, patience)?),
    }
}

/// An empty file to fill for [`Store::put`]. For a folder it lies in that folder, so that storing it needs no copy.
pub fn scratch_file(location: &Location) -> std::io::Result<Scratch> {
    let Some(folder) = location.local_path() else { return Scratch::on_disk() };
    std::fs::create_dir_all(folder)?;
    Scratch::in_folder(folder.as_ref())
}
