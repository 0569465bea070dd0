//! The files of one table, by their names below its folder.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::base::error::causes;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::parallel::lock;
use crate::base::scratch::Scratch;
use crate::store::{self, Download, FileMeta, Location, Scope, Store};

pub struct Folder {
    store: Arc<dyn Store>,
    location: Location,
    /// Its path in the store, with the final `/`, or empty.
    pub prefix: String,
    listed: Mutex<BTreeMap<String, FileMeta>>,
    /// The kernel turns our errors into text, which would make an outage look like damage.
    failure: Mutex<Option<FileError>>,
}

impl Folder {
    /// It starts with those of `listed` that lie in it.
    pub fn new<'a>(
        store: &Arc<dyn Store>,
        location: &Location,
        prefix: String,
        listed: impl Iterator<Item = &'a FileMeta>,
    ) -> Arc<Self> {
        let listed = Mutex::new(by_name(&prefix, listed));
        Arc::new(Self {
            store: Arc::clone(store),
            location: location.clone(),
            prefix,
            listed,
            failure: Mutex::default(),
        })
    }

    /// Lists anew the files whose names start so.
    pub fn list(&self, start: &str) -> Result<()> {
        let prefix = format!("{}{start}", self.prefix);
        let is_missing = |error: &anyhow::Error| {
            causes(error)
                .any(|cause| cause.downcast_ref().is_some_and(|own: &io::Error| own.kind() == io::ErrorKind::NotFound))
        };
        let files = match self.store.list(&Scope { prefix: &prefix, enters: &|_| true, has_loaded: &|_| false }) {
            Err(error) if is_missing(&error) => Vec::new(),
            listing => listing.with_context(|| format!("cannot list {}", self.shown()))?.files,
        };
        let mut listed = lock(&self.listed);
        listed.retain(|name, _| !name.starts_with(start));
        listed.extend(by_name(&self.prefix, files.iter()));
        Ok(())
    }

    pub fn shown(&self) -> String {
        format!("{}/{}", self.location.shown.trim_end_matches('/'), self.prefix).trim_end_matches('/').to_owned()
    }

    /// The listed files whose names start so, in order.
    pub fn listed(&self, start: &str) -> Vec<(String, FileMeta)> {
        let listed = lock(&self.listed);
        let own = listed.range(start.to_owned()..).take_while(|(name, _)| name.starts_with(start));
        own.map(|(name, file)| (name.clone(), file.clone())).collect()
    }

    /// It may be newer than the listing.
    pub fn find(&self, name: &str) -> Result<Option<FileMeta>> {
        if !lock(&self.listed).contains_key(name) {
            self.list("")?;
        }
        Ok(lock(&self.listed).get(name).cloned())
    }

    pub fn read_range(&self, file: &FileMeta, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if !range.is_empty() {
            bytes.reserve_exact((range.end - range.start).try_into()?);
            Download::new(&self.store, file, range, false).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    pub fn open(&self, name: &str) -> Result<Option<Download>> {
        Ok(self.find(name)?.map(|file| Download::new(&self.store, &file, 0..file.size, false)))
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.find(name)?.map(|file| self.read_range(&file, 0..file.size)).transpose()
    }

    /// An empty file to fill for [`Self::put`].
    pub fn scratch(&self) -> Result<Scratch> {
        store::scratch_file(&self.location).with_context(|| self.cannot_write())
    }

    pub fn holding(&self, bytes: &[u8]) -> Result<Scratch> {
        let mut file = self.scratch()?;
        file.write_all(bytes).with_context(|| self.cannot_write())?;
        Ok(file)
    }

    pub fn cannot_write(&self) -> String {
        format!("cannot write to {}", self.shown())
    }

    pub fn put(&self, name: &str, file: Scratch) -> Result<()> {
        self.store.put(&format!("{}{name}", self.prefix), file).map(drop).with_context(|| self.cannot_write())
    }

    /// Says whether the name was free.
    pub fn put_new(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        self.store.put_new(&format!("{}{name}", self.prefix), self.holding(bytes)?).with_context(|| self.cannot_write())
    }

    /// The same, but it also knows its own bytes, which an attempt whose answer was lost may have stored.
    pub fn claim(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        Ok(self.put_new(name, bytes)? || self.read(name)?.is_some_and(|stored| stored == bytes))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        lock(&self.listed).remove(name);
        self.store.remove(&format!("{}{name}", self.prefix))
    }

    /// For an error that is about to pass through the kernel.
    pub fn remember(&self, error: &anyhow::Error) -> FileError {
        lock(&self.failure).get_or_insert_with(|| FileError::classify(error, ErrorKind::Store)).clone()
    }

    /// The failure of the store behind an error of the kernel, or else that error.
    pub fn explain(&self, error: delta_kernel::KernelError) -> anyhow::Error {
        match lock(&self.failure).take() {
            Some(failure) => failure.into(),
            // With RUST_BACKTRACE set, a trace follows the message.
            None => anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default()),
        }
    }
}

fn by_name<'a>(prefix: &str, files: impl Iterator<Item = &'a FileMeta>) -> BTreeMap<String, FileMeta> {
    files.filter_map(|file| Some((file.path.strip_prefix(prefix)?.to_owned(), file.clone()))).collect()
}
