//! Where and how to connect, from the URL and the `PG*` variables, as libpq takes them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::PostgresOptions;
use super::tls::TlsOptions;
use crate::base::secret;
use crate::store::tls::Verification;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A server that has gone silent is noticed within a few minutes.
const KEEPALIVE: Duration = Duration::from_secs(30);
const USUAL_PORT: u16 = 5432;
/// The client library does not know these.
const OWN_PARAMETERS: [&str; 5] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "passfile"];

pub struct Connection {
    pub config: Config,
    pub tls: TlsOptions,
    /// The server and the database, for messages.
    pub shown: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn in_home(path: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(path)).filter(|path| path.exists())
}

/// No error repeats any part of the URL.
pub fn settle(options: &PostgresOptions) -> Result<Connection> {
    let url = options.url.as_deref().unwrap_or("postgresql://");
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let pairs =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| (pair.split('=').next().unwrap_or(pair), pair));
    let (own, others): (Vec<_>, Vec<_>) = pairs.partition(|(name, _)| OWN_PARAMETERS.contains(name));
    let parameter = |name: &str| {
        let written = own.iter().rfind(|(own, _)| *own == name).and_then(|(_, pair)| pair.split_once('='));
        let written = written.map(|(_, value)| percent_decode_str(value).decode_utf8_lossy().into_owned());
        written.or_else(|| variable(&format!("PG{}", name.to_uppercase())))
    };
    let others: Vec<&str> = others.into_iter().map(|(_, pair)| pair).collect();
    let parsed = format!("{}?{}", completed(address, query)?, others.join("&")).parse::<Config>();
    let mut config = parsed.ok().context(
        "destination.url is not valid: check its port and its parameters, and percent-encode a / or ? in its password",
    )?;
    fill_in(&mut config)?;
    let saved = || saved_password(&config, parameter("passfile").map(PathBuf::from).or_else(|| in_home(".pgpass"))?);
    let in_url = config.get_password().map(|password| String::from_utf8_lossy(password).into_owned());
    in_url.iter().for_each(|password| secret::register(password));
    if let Some(password) = options.password.clone().or(in_url).or_else(|| variable("PGPASSWORD")).or_else(saved) {
        secret::register(&password);
        config.password(password);
    }
    let file = |name: &str, usual: &str| parameter(name).map(PathBuf::from).or_else(|| in_home(usual));
    let roots = file("sslrootcert", ".postgresql/root.crt");
    let usual_mode =
        if roots.as_ref().is_some_and(|roots| roots.as_os_str() == "system") { "verify-full" } else { "prefer" };
    let (mode, verification) = match parameter("sslmode").as_deref().unwrap_or(usual_mode) {
        "disable" => (SslMode::Disable, Verification::None),
        "allow" | "prefer" => (SslMode::Prefer, Verification::None),
        "require" if roots.is_none() => (SslMode::Require, Verification::None),
        "require" | "verify-ca" => (SslMode::Require, Verification::Issuer),
        "verify-full" => (SslMode::Require, Verification::IssuerAndName),
        _ => bail!("sslmode must be one of disable, allow, prefer, require, verify-ca and verify-full"),
    };
    // A socket in a folder has no TLS.
    let is_local = config.get_hosts().iter().any(|host| !matches!(host, Host::Tcp(_)));
    config.ssl_mode(if is_local { SslMode::Disable } else { mode });
    let login = file("sslcert", ".postgresql/postgresql.crt").zip(file("sslkey", ".postgresql/postgresql.key"));
    let [host, port, database, _] = coordinates(&config);
    Ok(Connection {
        config,
        tls: TlsOptions { verification, roots, login },
        shown: format!("{host}:{port}/{database}"),
    })
}

/// With any `@` in its password escaped, and with `PGPORT`, since the library gives a host the usual port.
fn completed(address: &str, query: &str) -> Result<String> {
    let Some(("postgres" | "postgresql", rest)) = address.split_once("://") else {
        bail!("destination.url must start with postgresql://");
    };
    let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    // A part of the password would pass for the host or the database, which messages show.
    ensure!(
        !login.contains('/')
            && (!login.is_empty() || !query.split('=').next().is_some_and(|start| start.contains('@'))),
        "percent-encode the / or ? in the password of destination.url, or use destination.password"
    );
    let (server, database) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let lacks_port = !server.is_empty() && (!server.contains(':') || server.ends_with(']'));
    let port = variable("PGPORT").filter(|_| lacks_port).map(|port| format!(":{port}")).unwrap_or_default();
    let login = if login.is_empty() { String::new() } else { login.replace('@', "%40") + "@" };
    Ok(format!("postgresql://{login}{server}{port}{database}"))
}

/// Takes from the environment what the URL leaves out.
fn fill_in(config: &mut Config) -> Result<()> {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        let socket = ["/var/run/postgresql", "/tmp"].into_iter().find(|folder| {
            let port = variable("PGPORT").unwrap_or_else(|| USUAL_PORT.to_string());
            PathBuf::from(format!("{folder}/.s.PGSQL.{port}")).exists()
        });
        for host in variable("PGHOST").as_deref().or(socket).unwrap_or("localhost").split(',') {
            config.host(host);
        }
    }
    if let Some(port) = variable("PGPORT").filter(|_| config.get_ports().is_empty()) {
        config.port(port.parse().context("PGPORT is no port")?);
    }
    if let Some(user) = variable("PGUSER").filter(|_| config.get_user().is_none()) {
        config.user(user);
    }
    if let Some(database) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(database);
    }
    if let Some(options) = variable("PGOPTIONS").filter(|_| config.get_options().is_none()) {
        config.options(options);
    }
    if config.get_application_name().is_none() {
        config.application_name(variable("PGAPPNAME").as_deref().unwrap_or("tap-lakefiles"));
    }
    if config.get_connect_timeout().is_none() {
        let seconds =
            variable("PGCONNECT_TIMEOUT").and_then(|seconds| seconds.parse().ok()).filter(|&seconds| seconds > 0);
        config.connect_timeout(seconds.map_or(CONNECT_TIMEOUT, Duration::from_secs));
    }
    config.keepalives_idle(config.get_keepalives_idle().min(KEEPALIVE));
    Ok(())
}

/// The host, the port, the database and the user.
fn coordinates(config: &Config) -> [String; 4] {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        _ => "localhost".to_owned(),
    };
    let user = config.get_user().map(str::to_owned).or_else(|| variable("USER")).unwrap_or_default();
    let port = config.get_ports().first().unwrap_or(&USUAL_PORT);
    [host, port.to_string(), config.get_dbname().unwrap_or(&user).to_owned(), user]
}

/// Each line of the file is `host:port:database:user:password`, where `*` matches anything.
fn saved_password(config: &Config, file: PathBuf) -> Option<String> {
    let wanted = coordinates(config);
    std::fs::read_to_string(file).ok()?.lines().find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' if fields.len() < 5 => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(characters.next()),
                _ => fields.last_mut()?.push(character),
            }
        }
        let fits =
            fields.len() == 5 && wanted.iter().zip(&fields).all(|(wanted, field)| field == "*" || field == wanted);
        fields.pop().filter(|_| fits)
    })
}
