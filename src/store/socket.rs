//! A blocking connection, plain or by TLS, that gives up at a silence or a signal.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::retry::{SILENCE, temporary};
use crate::base::interrupt;

pub trait Channel: Read + Write + Send {}
impl<T: Read + Write + Send> Channel for T {}

pub struct Socket {
    stream: TcpStream,
    timeout: Duration,
}

impl Socket {
    /// Tries each of the addresses in turn.
    pub fn dial(addresses: impl ToSocketAddrs, timeout: Duration) -> Result<Self> {
        let mut outcome = Err(io::Error::other("the server's name has no address"));
        for address in addresses.to_socket_addrs().map_err(temporary)? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let stream = outcome.map_err(temporary)?;
        stream.set_read_timeout(Some(interrupt::POLLING))?;
        stream.set_write_timeout(Some(timeout))?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, timeout })
    }

    pub fn peer(&self) -> Result<SocketAddr> {
        self.stream.peer_addr().map_err(temporary)
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { stream: self.stream.try_clone()?, timeout: self.timeout })
    }

    /// The handshake comes with the first read or write.
    pub fn secured(self, tls: &Arc<ClientConfig>, host: &str) -> Result<Box<dyn Channel>> {
        Ok(Box::new(StreamOwned::new(ClientConnection::new(Arc::clone(tls), host.to_owned().try_into()?)?, self)))
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let began = Instant::now();
        loop {
            match self.stream.read(buffer) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) =>
                {
                    interrupt::check()?
                }
                outcome => return outcome,
            }
            if began.elapsed() >= self.timeout {
                return Err(io::Error::new(ErrorKind::TimedOut, SILENCE));
            }
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
