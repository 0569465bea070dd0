//! Files on an SFTP server, over one connection with many requests in flight.

mod host_keys;
mod listing;
mod login;
mod protocol;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use self::listing::{complete, read_folder, resolve};
use self::login::Connection;
use self::protocol::{Handle, Refusal, Session, Verb};
use super::location::{Patience, Server, SshOptions};
use super::names::ServerPath;
use super::retry::{SILENCE, retry, temporary};
use super::runtime::{Streamed, wait};
use super::walk::walk;
use super::{Body, Capabilities, Expectation, FileMeta, Listing, Native, Request, Scope, Store, changed};
use crate::base::parallel::lock;
use crate::base::paths::last_segment;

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
    root: ServerPath,
    connection: Mutex<Option<Connection>>,
}

struct OpenFile {
    handle: Handle,
    path: Vec<u8>,
    expected: Expectation,
    has_grown: Arc<AtomicBool>,
}

impl OpenFile {
    async fn read(&self, start: u64, end: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let missing @ 1.. = end - start - bytes.len() as u64 {
            let piece = self.handle.read(end - missing, missing as u32).await?;
            if piece.is_empty() {
                return Err(changed());
            }
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }

    async fn checked(&self, pieces: Vec<Result<Vec<u8>>>) -> Result<Bytes> {
        let bytes = pieces.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let session = &self.handle.session;
        let now = match session.attributes(Verb::StatHandle, &self.handle.bytes).await? {
            Ok(now) if now.size.is_some() => now,
            // Some servers refuse that, and some hide a file once it has been opened.
            _ => session.attributes(Verb::Stat, &self.path).await?.unwrap_or_default(),
        };
        // A listing with no time has the time 0.
        let modified = now.modified.filter(|_| self.expected.modified != Default::default());
        self.has_grown.fetch_or(self.expected.check(now.size, modified)?, Ordering::Relaxed);
        Ok(bytes.into())
    }
}

struct SftpBody {
    spans: Streamed,
    has_grown: Arc<AtomicBool>,
}

impl Body for SftpBody {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.spans.read(buffer)
    }

    fn is_in_doubt(&self) -> bool {
        self.has_grown.load(Ordering::Relaxed)
    }
}

impl Sftp {
    pub fn new(server: &Server, options: &SshOptions, patience: Patience) -> Self {
        let root = match server.path.as_str() {
            "" | "/~" => ".".to_owned(),
            path => path.strip_prefix("/~/").map_or_else(|| path.to_owned(), |below| format!("./{below}")),
        };
        let root = ServerPath(root.into());
        Self { server: server.clone(), options: options.clone(), patience, root, connection: Mutex::new(None) }
    }

    fn session(&self) -> Result<Arc<Session>> {
        let mut slot = lock(&self.connection);
        if let Some(open) = slot.as_ref().filter(|open| !open.sftp.is_over()) {
            return Ok(Arc::clone(&open.sftp));
        }
        // Some servers allow only one connection.
        *slot = None;
        let timeout = self.patience.timeout;
        let login = Connection::open(&self.server, &self.options, timeout);
        let fresh = wait(async { tokio::time::timeout(timeout, login).await.map_err(|_| temporary(SILENCE))? })?;
        Ok(Arc::clone(&slot.insert(fresh).sftp))
    }

    fn retrying<T>(&self, work: impl AsyncFn(&Arc<Session>) -> Result<T>) -> Result<T> {
        retry(self.patience.retries, || wait(work(&self.session()?)))
    }
}

impl Store for Sftp {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, fetches: FETCHES, ranges: true, retries: self.patience.retries }
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        let root = &self.root;
        let found = self
            .retrying(async |session| complete(session, root, session.attributes(Verb::Stat, &root.0).await??).await)?;
        if found.kind != Some(b'd') {
            let (size, modified) = (found.size.unwrap_or_default(), found.modified.unwrap_or_default());
            let file = FileMeta { path: last_segment(&self.server.path).into(), size, modified, ..FileMeta::default() };
            return Ok(Listing::of_one(file, Native::Remote(root.0.clone())));
        }
        let root = self.retrying(async |session| resolve(session, root).await)?;
        let read = |folder: &_| self.retrying(async |session| read_folder(session, folder).await);
        walk(root, scope, FETCHES / 2, read).map(Listing::of_folder)
    }

    fn look_up(&self, file: &FileMeta) -> Result<Option<FileMeta>> {
        let path = file.remote_path(&self.root.with_final_slash());
        match self.retrying(async |session| session.attributes(Verb::Stat, &path).await)? {
            Err(refusal) if refusal.code == Refusal::NO_SUCH_FILE => Ok(None),
            found => found.map(|now| Some(file.as_found(now.size, now.modified))).map_err(Into::into),
        }
    }

    fn rename(&self, file: &FileMeta, to: &FileMeta) -> Result<bool> {
        let (session, root) = (self.session()?, self.root.with_final_slash());
        // Most are there already. If one cannot be made, the move fails.
        for folder in to.folders() {
            wait(session.make_folder(&self.root.join(folder.as_bytes()).0))?.ok();
        }
        wait(session.rename(&file.remote_path(&root), &to.remote_path(&root)))??;
        Ok(true)
    }

    fn open(&self, request: &Request) -> Result<Box<dyn Body>> {
        let path = request.file.remote_path(&self.root.with_final_slash());
        let handle = match wait(self.session()?.open(Verb::Open, &path))? {
            // This is also how a server says that it has too many files open.
            Err(refusal) if refusal.code == Refusal::FAILURE => return Err(temporary(refusal)),
            opened => opened?,
        };
        let has_grown = Arc::<AtomicBool>::default();
        let file =
            Arc::new(OpenFile { handle, path, expected: request.expectation(), has_grown: Arc::clone(&has_grown) });
        let (reader, end) = (Arc::clone(&file), request.range.end);
        let reads = stream::iter(request.range.clone().step_by(READ_BYTES as usize)).map(move |start| {
            let file = Arc::clone(&reader);
            async move { file.read(start, end.min(start + READ_BYTES)).await }
        });
        let spans = reads.buffered(READS_IN_FLIGHT).chunks(CHECKED_SPAN).map(move |pieces| {
            let file = Arc::clone(&file);
            async move { file.checked(pieces).await }
        });
        Ok(Box::new(SftpBody { spans: Streamed::new(spans.buffered(4)), has_grown }))
    }
}
