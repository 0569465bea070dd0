//! Files on an FTP or FTPS server, over a small pool of connections.

mod listing;

use std::io::Read;
use std::net::{Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustls_platform_verifier::BuilderVerifierExt;
use suppaftp::types::FileType;
use suppaftp::{FtpError, Mode, RustlsConnector, RustlsFtpStream as Client, TransferStream};

use self::listing::{Identities, inspect_file, modified, read_folder, resolve_folder};
use super::location::{FtpOptions, Patience, Server};
use super::retry::{as_temporary, retry, temporary};
use super::tls::connection_error;
use super::walk::walk;
use super::{Body, Capabilities, Expectation, Listing, Request, Scope, Store, last_segment};
use crate::base::parallel::lock;

/// Servers often cap the connections of one user.
const FETCHES: usize = 4;

pub struct Ftp {
    server: Server,
    uses_tls: bool,
    patience: Patience,
    idle: Arc<Mutex<Vec<Client>>>,
}

/// A 5xx reply is final; a 4xx reply or a broken connection may pass.
fn ftp_error(error: FtpError) -> anyhow::Error {
    match error {
        FtpError::UnexpectedResponse(reply) => {
            let text = format!("the server replied: {}", String::from_utf8_lossy(&reply.body).trim());
            if reply.body.starts_with(b"4") { temporary(text) } else { anyhow!(text) }
        }
        FtpError::ConnectionError(error) => connection_error(anyhow::Error::new(error).context("Connection error")),
        other => temporary(other),
    }
}

/// `None` where the server refuses or lacks the command.
fn unless_refused<T>(outcome: Result<T, FtpError>) -> Result<Option<T>> {
    match outcome.map_err(ftp_error) {
        Err(error) if as_temporary(&error).is_none() => Ok(None),
        other => other.map(Some),
    }
}

fn dial(address: SocketAddr, timeout: Duration) -> std::io::Result<TcpStream> {
    let socket = TcpStream::connect_timeout(&address, timeout)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

fn check_unchanged(client: &mut Client, path: &str, expected: Expectation) -> Result<()> {
    let size = unless_refused(client.size(path))?.map_or(expected.size, |size| size as u64);
    expected.check(size, modified(client, path)?.unwrap_or(expected.modified))
}

impl Ftp {
    pub fn new(server: &Server, options: &FtpOptions, patience: Patience) -> Self {
        Self { server: server.clone(), uses_tls: options.uses_tls, patience, idle: Arc::default() }
    }

    fn log_in(&self) -> Result<Client> {
        let (server, timeout) = (&self.server, self.patience.timeout);
        let mut addresses = (server.host.as_str(), server.port.unwrap_or(21)).to_socket_addrs().map_err(temporary)?;
        let first = dial(addresses.next().context("the server's name has no address")?, timeout);
        let socket =
            addresses.fold(first, |socket, address| socket.or_else(|_| dial(address, timeout))).map_err(temporary)?;
        let is_ipv6 = socket.peer_addr().is_ok_and(|address| address.is_ipv6());
        let client = Client::connect_with_stream(socket).map_err(ftp_error)?;
        let mut client =
            client.passive_stream_builder(move |address| dial(address, timeout).map_err(FtpError::ConnectionError));
        client.set_mode(if is_ipv6 { Mode::ExtendedPassive } else { Mode::Passive });
        client.set_passive_nat_workaround(true);
        if self.uses_tls {
            let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
            let tls = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
            let connector = RustlsConnector::from(Arc::new(tls.with_platform_verifier()?.with_no_client_auth()));
            client = client.into_secure(connector, &server.host).map_err(ftp_error)?;
        }
        let user = server.user.as_deref().unwrap_or("anonymous");
        let login = client.login(user, server.password.as_deref().unwrap_or("anonymous@"));
        login.map_err(ftp_error).with_context(|| format!("the login of \"{user}\" failed; check the password"))?;
        unless_refused(client.opts("UTF8", Some("ON")))?;
        client.transfer_type(FileType::Binary).map_err(ftp_error)?;
        Ok(client)
    }

    fn client(&self) -> Result<Client> {
        let idle = lock(&self.idle).pop();
        idle.map_or_else(|| self.log_in(), Ok)
    }

    /// A connection that failed is dropped, since it may be in the middle of a reply.
    fn retrying<T>(&self, work: impl Fn(&mut Client) -> Result<T>) -> Result<T> {
        retry(self.patience.retries, || {
            let mut client = self.client()?;
            work(&mut client).inspect(|_| lock(&self.idle).push(client))
        })
    }

    fn root(&self) -> &str {
        if self.server.path.is_empty() { "/" } else { &self.server.path }
    }
}

impl Store for Ftp {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, fetches: FETCHES, ranges: false, retries: self.patience.retries }
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        let folder = self.retrying(|client| resolve_folder(client, self.root()))?;
        let Some(root) = folder else {
            let file = self.retrying(|client| inspect_file(client, self.root(), last_segment(self.root()).to_owned()));
            return Ok(Listing::of_one(file.context("no such folder or file")?, self.root()));
        };
        let identities = Identities::default();
        let files = walk(Path::new(&root), scope, FETCHES, |folder| {
            self.retrying(|client| read_folder(client, folder, &identities))
        })?;
        Ok(Listing { files, is_one_file: false })
    }

    fn open(&self, request: &Request) -> Result<Box<dyn Body>> {
        let path = request.file.remote_path(&format!("{}/", self.root().trim_end_matches('/')));
        let mut client = self.client()?;
        check_unchanged(&mut client, &path, request.expectation())?;
        if request.range.start > 0 {
            client.resume_transfer(request.range.start.try_into()?).map_err(ftp_error)?;
        }
        let data = Some(client.retr_as_stream(&path).map_err(ftp_error)?);
        let (idle, expected, to_the_end) =
            (Arc::clone(&self.idle), request.expectation(), request.range.end == request.file.size);
        Ok(Box::new(Transfer {
            client: Some(client),
            data,
            path,
            expected,
            to_the_end,
            idle,
            finish: TransferStream::finish,
        }))
    }
}

/// Generic because the library does not export the type of its data stream.
struct Transfer<D> {
    client: Option<Client>,
    data: Option<D>,
    finish: fn(D) -> Result<(), FtpError>,
    path: String,
    expected: Expectation,
    to_the_end: bool,
    idle: Arc<Mutex<Vec<Client>>>,
}

impl<D: Read + Send> Body for Transfer<D> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.data.as_mut().map_or(Ok(0), |data| data.read(buffer).map_err(temporary))
    }

    /// The connection can be used again only if the server has nothing more to send.
    fn finish(&mut self) -> Result<()> {
        let is_over = |data: &mut D| self.to_the_end && !matches!(data.read(&mut [0]), Ok(1..));
        let Some(data) = self.data.take_if(is_over) else { return Ok(()) };
        let Some(mut client) = self.client.take() else { return Ok(()) };
        (self.finish)(data).map_err(ftp_error)?;
        check_unchanged(&mut client, &self.path, self.expected)?;
        lock(&self.idle).push(client);
        Ok(())
    }
}

impl<D> Drop for Transfer<D> {
    /// A transfer that is cut short would wait for a reply that may never come, so its connection goes first.
    fn drop(&mut self) {
        self.client.as_ref().map(|client| client.get_ref().shutdown(Shutdown::Both));
    }
}
