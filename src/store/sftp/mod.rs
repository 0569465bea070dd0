//! Files on an SFTP server, over one connection with many requests in flight.

mod login;

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::protocol::{FileAttributes, OpenFlags, StatusCode};

use self::login::Connection;
use super::location::{Patience, Server, SshOptions};
use super::retry::{retry, temporary};
use super::runtime::{Streamed, block_on, request};
use super::walk::{Folder, Item, walk};
use super::{Body, Capabilities, Expectation, FileMeta, Listing, Request, Scope, Store, changed, last_segment};
use crate::base::parallel::lock;
use crate::value::Nanos;

/// The largest read that every server must serve.
const READ_BYTES: u64 = 32 << 10;
const READS_IN_FLIGHT: usize = 48;
/// The file is checked for a change before each span of this many reads is handed on.
const CHECKED_SPAN: usize = 8;
const FETCHES: usize = 32;

pub struct Sftp {
    server: Server,
    options: SshOptions,
    patience: Patience,
    root: String,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Connection {
    /// A refusal is final. Anything else means that this connection is no longer to be trusted.
    fn error(&self, error: SftpError) -> anyhow::Error {
        match error {
            SftpError::Status(status) => anyhow!("{}", status.status_code),
            other => {
                self.abandon();
                temporary(other)
            }
        }
    }

    async fn read_folder(&self, folder: &Folder) -> Result<Vec<Item>, SftpError> {
        let handle = self.sftp.opendir(folder.on_server("")).await?.handle;
        let mut items = Vec::new();
        loop {
            let entries = match self.sftp.readdir(&handle).await {
                Err(SftpError::Status(status)) if status.status_code == StatusCode::Eof => break,
                page => page?.files,
            };
            for entry in entries.into_iter().filter(|entry| entry.filename != "." && entry.filename != "..") {
                items.extend(self.inspect(folder, entry.filename, entry.attrs).await?);
            }
        }
        self.sftp.close(handle).await?;
        Ok(items)
    }

    async fn inspect(
        &self,
        folder: &Folder,
        name: String,
        mut attributes: FileAttributes,
    ) -> Result<Option<Item>, SftpError> {
        let mut real = folder.on_server(&name);
        if attributes.file_type().is_symlink() {
            match self.sftp.stat(&real).await {
                Ok(target) => attributes = target.attrs,
                // A broken link is listed, so that selecting it is an error and not a silence.
                Err(SftpError::Status(_)) => {}
                Err(other) => return Err(other),
            }
            if attributes.file_type().is_dir() {
                real = self.resolve(&real).await?;
            }
        }
        Ok(match attributes.file_type() {
            kind if kind.is_dir() => Some(Item::Folder { name, real: real.into() }),
            kind if kind.is_other() && attributes.permissions.is_some_and(|mode| mode >> 12 != 0) => None,
            _ => Some(Item::File(describe(format!("{}{name}", folder.path), &attributes))),
        })
    }

    async fn resolve(&self, path: &str) -> Result<String, SftpError> {
        let names = self.sftp.realpath(path).await?.files;
        Ok(names.into_iter().next().map_or_else(|| path.to_owned(), |name| name.filename))
    }
}

fn describe(path: String, attributes: &FileAttributes) -> FileMeta {
    let modified = Nanos::new(attributes.mtime.unwrap_or(0).into(), 0);
    FileMeta { path: path.into(), size: attributes.size.unwrap_or(0), modified, ..FileMeta::default() }
}

/// An open file, which is closed on the server when its download ends or is dropped.
struct OpenFile {
    connection: Arc<Connection>,
    handle: String,
    expected: Expectation,
}

impl OpenFile {
    async fn read(&self, start: u64, end: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let missing @ 1.. = (end - start).saturating_sub(bytes.len() as u64) {
            match self.connection.sftp.read(&self.handle, end - missing, missing as u32).await {
                Ok(data) if !data.data.is_empty() => bytes.extend(data.data),
                Ok(_) => return Err(changed()),
                Err(SftpError::Status(status)) if status.status_code == StatusCode::Eof => return Err(changed()),
                Err(error) => return Err(self.connection.error(error)),
            }
        }
        Ok(bytes)
    }

    async fn checked(&self, pieces: Vec<Result<Vec<u8>>>) -> Result<Bytes> {
        let bytes = pieces.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let now = self.connection.sftp.fstat(&self.handle).await.map_err(|error| self.connection.error(error))?;
        let now = describe(String::new(), &now.attrs);
        self.expected.check(now.size, now.modified)?;
        Ok(bytes.into())
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        let (connection, handle) = (Arc::clone(&self.connection), std::mem::take(&mut self.handle));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { connection.sftp.close(handle).await });
        }
    }
}

impl Sftp {
    pub fn new(server: &Server, options: &SshOptions, patience: Patience) -> Self {
        let root = match server.path.as_str() {
            "" | "/~" => ".".to_owned(),
            path => path.strip_prefix("/~/").map_or_else(|| path.to_owned(), |below| format!("./{below}")),
        };
        Self { server: server.clone(), options: options.clone(), patience, root, connection: Mutex::new(None) }
    }

    fn connection(&self) -> Result<Arc<Connection>> {
        let mut slot = lock(&self.connection);
        if let Some(open) = slot.as_ref().filter(|open| open.is_usable()) {
            return Ok(Arc::clone(open));
        }
        let fresh =
            request(self.patience.timeout, Connection::open(&self.server, &self.options, self.patience.timeout))?;
        Ok(Arc::clone(slot.insert(Arc::new(fresh))))
    }

    fn retrying<T>(&self, work: impl AsyncFn(&Connection) -> Result<T, SftpError>) -> Result<T> {
        retry(self.patience.retries, || {
            let connection = self.connection()?;
            block_on(work(&connection)).map_err(|error| connection.error(error))
        })
    }
}

impl Store for Sftp {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, fetches: FETCHES, ranges: true, retries: self.patience.retries }
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        let attributes = self.retrying(async |connection| connection.sftp.stat(&self.root).await)?.attrs;
        if !attributes.file_type().is_dir() {
            return Ok(Listing::of_one(describe(last_segment(&self.root).to_owned(), &attributes), &self.root));
        }
        let root = self.retrying(async |connection| connection.resolve(&self.root).await)?;
        let files = walk(Path::new(&root), scope, FETCHES / 2, |folder| {
            self.retrying(async |connection| connection.read_folder(folder).await)
        })?;
        Ok(Listing { files, is_one_file: false })
    }

    fn open(&self, request: &Request) -> Result<Box<dyn Body>> {
        let path = request.file.remote_path(&format!("{}/", self.root.trim_end_matches('/')));
        let connection = self.connection()?;
        let opened = block_on(connection.sftp.open(path, OpenFlags::READ, FileAttributes::empty()));
        let handle = opened.map_err(|error| connection.error(error))?.handle;
        let file = Arc::new(OpenFile { connection, handle, expected: request.expectation() });
        let (reader, end) = (Arc::clone(&file), request.range.end);
        let reads = stream::iter(request.range.clone().step_by(READ_BYTES as usize)).map(move |start| {
            let file = Arc::clone(&reader);
            async move { file.read(start, end.min(start + READ_BYTES)).await }
        });
        let spans = reads.buffered(READS_IN_FLIGHT).chunks(CHECKED_SPAN).map(move |pieces| {
            let file = Arc::clone(&file);
            async move { file.checked(pieces).await }
        });
        // Each request has its own timeout, which also abandons the connection; this one is a backstop.
        Ok(Box::new(Streamed::new(self.patience.timeout * 4, spans.buffered(4))))
    }
}
