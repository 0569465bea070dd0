//! Connects where and how libpq would. The [`settings`] name [`hosts`], which are tried in turn.

mod files;
mod hosts;
pub mod pooler;
mod settings;
mod tls;
mod url;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio_postgres::config::{ChannelBinding, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config};

use self::hosts::{Address, Host, Keepalive, Socket};
use self::settings::Settings;
use self::tls::Tls;
use super::PostgresOptions;
use super::session::explain;
use crate::base::error::describe;
use crate::base::secret;
use crate::store::runtime::spawn;

const CONNECT_SECONDS: i64 = 30;
const IS_READ_ONLY: &str = "current_setting('transaction_read_only')::boolean";
const IS_WRITABLE: &str = "NOT current_setting('transaction_read_only')::boolean";
/// For each `target_session_attrs`, what a server must be. If none is, the next condition is tried.
const WANTED_SERVERS: [(&str, &[Option<&str>]); 6] = [
    ("any", &[None]),
    ("read-write", &[Some(IS_WRITABLE)]),
    ("read-only", &[Some(IS_READ_ONLY)]),
    ("primary", &[Some("NOT pg_is_in_recovery()")]),
    ("standby", &[Some("pg_is_in_recovery()")]),
    ("prefer-standby", &[Some("pg_is_in_recovery()"), None]),
];

pub struct Connector {
    /// Each with its login.
    hosts: Vec<(Host, Config)>,
    is_shuffled: bool,
    wanted: &'static [Option<&'static str>],
    tls: Tls,
    keepalive: Keepalive,
    /// For each address.
    patience: Duration,
}

pub struct Connected {
    pub client: Client,
    own_port: Option<u16>,
}

enum Failure {
    /// The next server is tried.
    Unavailable(anyhow::Error),
    /// The server does not take this way to connect, with or without TLS. It may take the other.
    WrongWay(anyhow::Error),
    Refused(anyhow::Error),
}

impl Connector {
    pub fn new(options: &PostgresOptions) -> Result<Self> {
        let settings = Settings::gather(options.url.as_deref())?;
        let mut hosts = Vec::new();
        for host in hosts::named_by(&settings)? {
            ensure!(
                !host.is_local_socket() || settings.get("requirepeer").is_none(),
                "{} is not supported; remove it",
                settings.origin("requirepeer")
            );
            let login = login(&settings, options, &host)?;
            hosts.push((host, login));
        }
        let seconds = settings.number("connect_timeout")?.unwrap_or(CONNECT_SECONDS);
        Ok(Self {
            hosts,
            is_shuffled: settings.choice("load_balance_hosts", &[("disable", false), ("random", true)])?,
            wanted: settings.choice("target_session_attrs", &WANTED_SERVERS)?,
            tls: Tls::of(&settings)?,
            keepalive: Keepalive::of(&settings)?,
            patience: if seconds > 0 { Duration::from_secs(seconds.unsigned_abs()) } else { Duration::MAX },
        })
    }

    /// The error says what became of each server.
    pub async fn connect(&self) -> Result<Connected> {
        let mut failures = Vec::new();
        'all: for wanted in self.wanted {
            for (host, login) in self.in_order(self.hosts.iter().collect()) {
                let shown = format!("{}:{}/{}", host.name, host.port, login.get_dbname().unwrap_or_default());
                let mut note = |error| failures.push(format!("{shown}: {}", describe(&error)));
                for address in self.in_order(host.addresses().await.map_err(&mut note).unwrap_or_default()) {
                    match tokio::time::timeout(self.patience, self.try_address(host, login, &address, *wanted)).await {
                        Ok(Ok(connected)) => return Ok(connected),
                        Err(_) => note(anyhow!("it did not answer in time (connect_timeout)")),
                        Ok(Err(Failure::Unavailable(error))) => note(error),
                        Ok(Err(Failure::WrongWay(error) | Failure::Refused(error))) => {
                            note(error);
                            break 'all;
                        }
                    }
                }
            }
        }
        failures.dedup();
        Err(anyhow!("cannot connect to the destination {}", failures.join(". ")))
    }

    fn in_order<T>(&self, mut items: Vec<T>) -> Vec<T> {
        if self.is_shuffled {
            items.sort_by_cached_key(|_| getrandom::u64().unwrap_or(0));
        }
        items
    }

    async fn try_address(
        &self,
        host: &Host,
        login: &Config,
        address: &Address,
        wanted: Option<&str>,
    ) -> Result<Connected, Failure> {
        // A socket in a folder has no TLS.
        let ways = if host.is_local_socket() { &[SslMode::Disable] } else { self.tls.ways };
        let mut outcome = self.log_in(host, login, address, ways[0]).await;
        if let (Err(Failure::WrongWay(_)), Some(&other)) = (&outcome, ways.get(1)) {
            match self.log_in(host, login, address, other).await {
                Err(Failure::WrongWay(_)) => {}
                second => outcome = second,
            }
        }
        let connected = outcome?;
        if let Some(condition) = wanted
            && pooler::ask(&connected.client, &format!("SELECT {condition}")).await.map_err(Failure::Unavailable)?
                != ["t"]
        {
            return Err(Failure::Unavailable(anyhow!("it is not what target_session_attrs asks for")));
        }
        Ok(connected)
    }

    async fn log_in(&self, host: &Host, login: &Config, address: &Address, way: SslMode) -> Result<Connected, Failure> {
        let (socket, own_port) =
            address.open(&self.keepalive).await.map_err(|error| Failure::Unavailable(error.into()))?;
        let mut config = login.clone();
        config.ssl_mode(way).ssl_negotiation(self.tls.negotiation);
        let Ok(tls) = MakeTlsConnect::<Box<dyn Socket>>::make_tls_connect(&mut self.tls.connector.clone(), &host.name);
        let (client, traffic) = config.connect_raw(socket, tls).await.map_err(|error| match error.code().cloned() {
            Some(SqlState::CANNOT_CONNECT_NOW) => Failure::Unavailable(explain(error)),
            Some(SqlState::INVALID_AUTHORIZATION_SPECIFICATION) | None => Failure::WrongWay(explain(error)),
            Some(_) => Failure::Refused(explain(error)),
        })?;
        spawn(traffic);
        Ok(Connected { client, own_port })
    }
}

fn login(settings: &Settings, options: &PostgresOptions, host: &Host) -> Result<Config> {
    let user = settings.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
    let user = user.context("destination.url or PGUSER must name the user")?;
    let database = settings.get("dbname").unwrap_or(&user);
    let name = settings.get("application_name").or(settings.get("fallback_application_name"));
    let bindings = [
        ("prefer", ChannelBinding::Prefer),
        ("disable", ChannelBinding::Disable),
        ("require", ChannelBinding::Require),
    ];
    let mut config = Config::new();
    config.user(&user).dbname(database).application_name(name.unwrap_or("tap-lakefiles"));
    config.channel_binding(settings.choice("channel_binding", &bindings)?);
    if let Some(options) = settings.get("options") {
        config.options(options);
    }
    let saved = || {
        let wanted = [host.name_in_password_file(), &host.port.to_string(), database, &user];
        files::password(&settings.file("passfile", ".pgpass")?, wanted)
    };
    if let Some(password) = options.password.as_deref().or(settings.get("password")).map(str::to_owned).or_else(saved) {
        secret::register(&password);
        config.password(password);
    }
    Ok(config)
}
