//! One FTP connection (RFC 959, 2428, 3659 and 4217). The crates for FTP drop the reply that ends a transfer,
//! and only that reply tells whether a listing is whole.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use rustls::ClientConfig;

use crate::base::error::excerpt;
use crate::store::location::{FtpSecurity, Server};
use crate::store::retry::temporary;
use crate::store::socket::{Channel, Socket};
use crate::store::tls::{connection_error, strict_client};

const LONGEST_REPLY: u64 = 1 << 20;

pub struct Reply {
    pub code: u16,
    /// All its lines, with their codes.
    pub bytes: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// A 5xx reply is final; any other may pass.
    pub fn error(&self) -> anyhow::Error {
        let text = format!("the server replied: {}", self.text());
        if self.is_refusal() { anyhow!(text) } else { temporary(text) }
    }

    pub fn is_refusal(&self) -> bool {
        self.code >= 500
    }

    pub fn accepted(self) -> Result<Self> {
        if self.code < 400 { Ok(self) } else { Err(self.error()) }
    }

    /// `None` where the server refuses or lacks the command.
    pub fn unless_refused(self) -> Result<Option<Self>> {
        if self.is_refusal() { Ok(None) } else { self.accepted().map(Some) }
    }
}

pub struct Client {
    control: BufReader<Box<dyn Channel>>,
    peer: SocketAddr,
    host: String,
    /// Each client has its own, since servers want the data to resume the session of its control connection.
    tls: Option<Arc<ClientConfig>>,
    timeout: Duration,
}

impl Client {
    pub fn connect(server: &Server, security: FtpSecurity, timeout: Duration) -> Result<Self> {
        let usual_port = if security == FtpSecurity::Implicit { FtpSecurity::IMPLICIT_PORT } else { 21 };
        let socket = Socket::dial((server.host.as_str(), server.port.unwrap_or(usual_port)), timeout)?;
        let control = BufReader::new(Box::new(socket.try_clone()?) as Box<dyn Channel>);
        let mut client = Self { control, peer: socket.peer()?, host: server.host.clone(), tls: None, timeout };
        match security {
            FtpSecurity::None => client.greeting()?,
            FtpSecurity::Explicit => {
                client.greeting().context("no greeting came; implicit FTPS needs storage.implicit_tls")?;
                client.command("AUTH TLS", b"")?.accepted().context("it does not offer TLS")?;
                client.secure(socket)?;
            }
            FtpSecurity::Implicit => {
                client.secure(socket)?;
                client.greeting()?;
            }
        }
        Ok(client)
    }

    fn greeting(&mut self) -> Result<()> {
        self.final_reply()?.accepted().map(drop)
    }

    /// Whatever came in the clear and is still unread is dropped.
    fn secure(&mut self, socket: Socket) -> Result<()> {
        let tls = self.tls.insert(Arc::new(strict_client(None)?));
        self.control = BufReader::new(socket.secured(tls, &self.host)?);
        Ok(())
    }

    /// Returns the server's last word on it.
    pub fn log_in(&mut self, user: &str, password: &str) -> Result<Reply> {
        let reply = self.command("USER", user.as_bytes())?;
        if reply.code == 331 { self.command("PASS", password.as_bytes()) } else { Ok(reply) }
    }

    pub fn prepare_transfers(&mut self) -> Result<()> {
        if self.tls.is_some() {
            self.command("PBSZ 0", b"")?.accepted()?;
            self.command("PROT P", b"")?.accepted()?;
        }
        self.command("OPTS UTF8 ON", b"")?;
        self.command("TYPE I", b"")?.accepted().map(drop)
    }

    pub fn command(&mut self, verb: &str, argument: &[u8]) -> Result<Reply> {
        ensure!(
            !argument.iter().any(|byte| b"\r\n\0".contains(byte)),
            "FTP cannot send a name or a login with a line break in it"
        );
        let space: &[u8] = if argument.is_empty() { b"" } else { b" " };
        let channel = self.control.get_mut();
        let line = [verb.as_bytes(), space, argument, b"\r\n"].concat();
        channel.write_all(&line).and_then(|()| channel.flush()).map_err(connection_error)?;
        self.reply()
    }

    fn reply(&mut self) -> Result<Reply> {
        let mut bytes = Vec::new();
        loop {
            let start = bytes.len();
            self.control
                .by_ref()
                .take(LONGEST_REPLY - start as u64)
                .read_until(b'\n', &mut bytes)
                .map_err(connection_error)?;
            let line = &bytes[start..];
            if !line.ends_with(b"\n") {
                return Err(temporary("the server closed the connection"));
            }
            let code = line.get(..3).and_then(|code| str::from_utf8(code).ok()?.parse().ok());
            ensure!(code.is_some() || start > 0, "it does not speak FTP, but sent {}", excerpt(line.trim_ascii()));
            // Only a line with the code of the first, and no dash, ends a reply of several.
            if let Some(code) = code.filter(|_| line[3] != b'-' && bytes.starts_with(&line[..3])) {
                return Ok(Reply { code, bytes });
            }
        }
    }

    /// The reply that ends a transfer. Its data connection must have been dropped.
    pub fn final_reply(&mut self) -> Result<Reply> {
        loop {
            if let reply @ Reply { code: 200.., .. } = self.reply()? {
                return Ok(reply);
            }
        }
    }

    /// The address that a server names is often its private one, so only the port is taken.
    fn data_port(&mut self) -> Result<u16> {
        static PORT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:\d+, ?){4}(\d+), ?(\d+)|\(\D{3}(\d+)\D\)").expect("a valid pattern"));
        let mut reply = None;
        if self.peer.is_ipv4() {
            reply = self.command("PASV", b"")?.unless_refused()?;
        }
        let text = reply.map_or_else(|| self.command("EPSV", b"")?.accepted(), Ok)?.text();
        let port = PORT.captures(&text).and_then(|found| match found.get(3) {
            Some(port) => port.as_str().parse().ok(),
            None => Some(u16::from_be_bytes([found[1].parse().ok()?, found[2].parse().ok()?])),
        });
        port.with_context(|| format!("the server names no port: {text}"))
    }

    /// Starts a transfer at an offset. The inner error is the server's refusal.
    pub fn transfer(&mut self, verb: &str, path: &[u8], offset: u64) -> Result<Result<Data, Reply>> {
        let socket = Socket::dial(SocketAddr::new(self.peer.ip(), self.data_port()?), self.timeout)?;
        let is_resumed = offset > 0 && self.command("REST", offset.to_string().as_bytes())?.unless_refused()?.is_some();
        let reply = self.command(verb, path)?;
        if reply.code >= 200 {
            return Ok(Err(reply));
        }
        let mut data = Data(match &self.tls {
            Some(tls) => socket.secured(tls, &self.host)?,
            None => Box::new(socket),
        });
        if !is_resumed {
            io::copy(&mut data.by_ref().take(offset), &mut io::sink()).map_err(connection_error)?;
        }
        Ok(Ok(data))
    }
}

pub struct Data(Box<dyn Channel>);

impl Read for Data {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            // Many servers do not end TLS in good form. The reply on the control connection tells if all was sent.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(0),
            outcome => outcome,
        }
    }
}
