//! Files on an FTP or FTPS server, over a small pool of connections.

mod client;
mod lines;
mod listing;
mod transfer;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use self::client::Client;
use self::listing::{Identities, modified, read_folder, resolve_folder, size};
use self::transfer::Transfer;
use super::location::{FtpSecurity, Patience, Server};
use super::names::ServerPath;
use super::retry::{retry, temporary};
use super::walk::walk;
use super::{Body, Capabilities, FileMeta, Listing, Native, Request, Scope, Store};
use crate::base::parallel::lock;
use crate::base::paths::last_segment;

/// Servers often cap the connections of one user.
const FETCHES: usize = 4;

pub struct Ftp {
    pool: Arc<Pool>,
    root: ServerPath,
}

struct Pool {
    server: Server,
    security: FtpSecurity,
    patience: Patience,
    idle: Mutex<Vec<Client>>,
    has_logged_in: AtomicBool,
}

impl Pool {
    fn log_in(&self) -> Result<Client> {
        let mut client = Client::connect(&self.server, self.security, self.patience.timeout)?;
        let user = self.server.user.as_deref().unwrap_or("anonymous");
        let reply = client.log_in(user, self.server.password.as_deref().unwrap_or("anonymous@"))?;
        if reply.code >= 300 {
            // Some servers refuse a connection too many as they do a wrong password.
            let is_crowded = self.has_logged_in.load(Ordering::Relaxed);
            let error = if is_crowded { temporary(reply.error()) } else { reply.error() };
            return Err(error.context(format!("the login of \"{user}\" failed; check the password")));
        }
        self.has_logged_in.store(true, Ordering::Relaxed);
        client.prepare_transfers()?;
        Ok(client)
    }

    fn take(&self) -> Result<Client> {
        let idle = lock(&self.idle).pop();
        idle.map_or_else(|| self.log_in(), Ok)
    }

    fn give_back(&self, client: Client) {
        lock(&self.idle).push(client);
    }

    /// A connection that failed is dropped, since it may be in the middle of a reply.
    fn once<T>(&self, work: impl Fn(&mut Client) -> Result<T>) -> Result<T> {
        let mut client = self.take()?;
        work(&mut client).inspect(|_| self.give_back(client))
    }

    fn retrying<T>(&self, work: impl Fn(&mut Client) -> Result<T>) -> Result<T> {
        retry(self.patience.retries, || self.once(&work))
    }
}

impl Ftp {
    pub fn new(server: &Server, security: FtpSecurity, patience: Patience) -> Self {
        let root = ServerPath(if server.path.is_empty() { "/" } else { &server.path }.into());
        let pool =
            Pool { server: server.clone(), security, patience, idle: Mutex::default(), has_logged_in: false.into() };
        Self { pool: Arc::new(pool), root }
    }

    fn find_one_file(&self, client: &mut Client) -> Result<Option<FileMeta>> {
        let Some(size) = size(client, &self.root)? else { return Ok(None) };
        let (path, modified) = (last_segment(&self.pool.server.path).into(), modified(client, &self.root)?);
        Ok(Some(FileMeta { path, size, modified: modified.unwrap_or_default(), ..FileMeta::default() }))
    }
}

impl Store for Ftp {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, fetches: FETCHES, ranges: false, retries: self.pool.patience.retries }
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        let root = match self.pool.retrying(|client| resolve_folder(client, &self.root))? {
            Ok(root) => root,
            Err(refusal) => {
                let file = self.pool.retrying(|client| self.find_one_file(client))?;
                let file = file.with_context(|| format!("no such folder or file: {}", refusal.error()))?;
                return Ok(Listing::of_one(file, Native::Remote(self.root.0.clone())));
            }
        };
        let identities = Identities::default();
        let read = |folder: &_| self.pool.retrying(|client| read_folder(client, folder, &identities));
        walk(root, scope, FETCHES, read).map(Listing::of_folder)
    }

    fn look_up(&self, file: &FileMeta) -> Result<Option<FileMeta>> {
        let path = ServerPath(file.remote_path(&self.root.with_final_slash()));
        self.pool.retrying(|client| {
            let size = size(client, &path)?;
            let lacks_command = size.is_none() && matches!(client.command("SIZE", &path.0)?.code, 500 | 502);
            ensure!(!lacks_command, "the server lacks SIZE, without which a move might overwrite a file");
            size.map(|size| Ok(file.as_found(Some(size), modified(client, &path)?))).transpose()
        })
    }

    fn rename(&self, file: &FileMeta, to: &FileMeta) -> Result<bool> {
        let root = self.root.with_final_slash();
        self.pool.once(|client| {
            // Most are there already. If one cannot be made, the move fails.
            for folder in to.folders() {
                client.command("MKD", &self.root.join(folder.as_bytes()).0)?;
            }
            client.command("RNFR", &file.remote_path(&root))?.accepted()?;
            client.command("RNTO", &to.remote_path(&root))?.accepted().map(|_| true)
        })
    }

    fn open(&self, request: &Request) -> Result<Box<dyn Body>> {
        let path = ServerPath(request.file.remote_path(&self.root.with_final_slash()));
        Ok(Box::new(Transfer::start(&self.pool, path, request)?))
    }
}
