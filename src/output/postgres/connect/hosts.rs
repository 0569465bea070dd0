//! The servers that the settings name, and a socket to each.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::settings::Settings;

const USUAL_PORT: u16 = 5432;
/// Debian's and Red Hat's, and that of a build from source.
const USUAL_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
/// A server that has gone silent is noticed within a few minutes.
const KEEPALIVE_SECONDS: u64 = 30;

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Socket for S {}

pub struct Host {
    /// What its certificate must say; or the folder of its socket.
    pub name: String,
    address: Option<IpAddr>,
    pub port: u16,
}

#[derive(Clone)]
pub enum Address {
    Tcp(SocketAddr),
    /// The path of a socket.
    Local(String),
}

pub fn named_by(settings: &Settings) -> Result<Vec<Host>> {
    let list = |name| settings.get(name).map_or(Vec::new(), |list| list.split(',').collect());
    let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = names.len().max(addresses.len()).max(1);
    ensure!(
        [0, count].contains(&names.len())
            && [0, count].contains(&addresses.len())
            && [0, 1, count].contains(&ports.len()),
        "host, hostaddr and port must list equally many servers, but for one port that serves them all"
    );
    let mut hosts = Vec::new();
    for index in 0..count {
        let item = |list: &[&str]| {
            list.get(index).or(list.first()).map(|item| item.trim().to_owned()).filter(|item| !item.is_empty())
        };
        let port = item(&ports).map_or(Some(USUAL_PORT), |port| port.parse().ok().filter(|port| *port > 0));
        let port = port.with_context(|| format!("{} is no port", settings.origin("port")))?;
        let address = item(&addresses).map(|address| address.parse()).transpose().ok();
        let address = address.with_context(|| format!("{} is no IP address", settings.origin("hostaddr")))?;
        let name = item(&names).or(item(&addresses)).unwrap_or_else(|| usual_host(port).to_owned());
        hosts.push(Host { name, address, port });
    }
    Ok(hosts)
}

fn usual_host(port: u16) -> &'static str {
    let found = USUAL_FOLDERS.into_iter().find(|folder| Path::new(&socket_in(folder, port)).exists());
    if cfg!(unix) { found.unwrap_or(USUAL_FOLDERS[0]) } else { "localhost" }
}

/// A name that starts with `@` is one of Linux's abstract sockets.
fn socket_in(folder: &str, port: u16) -> String {
    let folder = folder.strip_prefix('@').map_or(folder.to_owned(), |name| format!("\0{name}"));
    format!("{folder}/.s.PGSQL.{port}")
}

impl Host {
    pub fn is_local_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with(['/', '@'])
    }

    pub fn name_in_password_file(&self) -> &str {
        if USUAL_FOLDERS.contains(&self.name.as_str()) { "localhost" } else { &self.name }
    }

    pub async fn addresses(&self) -> Result<Vec<Address>> {
        Ok(match self.address {
            Some(address) => vec![Address::Tcp((address, self.port).into())],
            None if self.is_local_socket() => vec![Address::Local(socket_in(&self.name, self.port))],
            None => tokio::net::lookup_host((self.name.as_str(), self.port)).await?.map(Address::Tcp).collect(),
        })
    }
}

/// How soon a TCP connection counts as lost.
pub struct Keepalive {
    probes: Option<TcpKeepalive>,
    unacknowledged: Option<Duration>,
}

impl Keepalive {
    pub fn of(settings: &Settings) -> Result<Self> {
        let positive = |name| anyhow::Ok(settings.number::<i32>(name)?.filter(|n| *n > 0).map(i32::unsigned_abs));
        let idle = positive("keepalives_idle")?.map_or(KEEPALIVE_SECONDS, u64::from);
        let mut probes = TcpKeepalive::new().with_time(Duration::from_secs(idle));
        if let Some(seconds) = positive("keepalives_interval")? {
            probes = probes.with_interval(Duration::from_secs(seconds.into()));
        }
        if let Some(count) = positive("keepalives_count")? {
            probes = probes.with_retries(count);
        }
        Ok(Self {
            probes: (settings.number::<i32>("keepalives")? != Some(0)).then_some(probes),
            unacknowledged: positive("tcp_user_timeout")?.map(|millis| Duration::from_millis(millis.into())),
        })
    }
}

impl Address {
    /// The socket, and its own port if it has one.
    pub async fn open(&self, keepalive: &Keepalive) -> std::io::Result<(Box<dyn Socket>, Option<u16>)> {
        let address = match self {
            Self::Tcp(address) => address,
            #[cfg(unix)]
            Self::Local(path) => return Ok((Box::new(tokio::net::UnixStream::connect(path).await?), None)),
            #[cfg(not(unix))]
            Self::Local(_) => return Err(std::io::ErrorKind::Unsupported.into()),
        };
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        if let Some(probes) = &keepalive.probes {
            SockRef::from(&stream).set_tcp_keepalive(probes)?;
        }
        #[cfg(target_os = "linux")]
        SockRef::from(&stream).set_tcp_user_timeout(keepalive.unacknowledged)?;
        let own_port = stream.local_addr()?.port();
        Ok((Box::new(stream), Some(own_port)))
    }
}
