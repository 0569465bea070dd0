//! A `path` and its `storage`, taken apart. Neither type implements `Debug`: they hold secrets.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use crate::base::secret;
use crate::config::raw::{RawStorage, RawText};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scheme {
    #[default]
    Local,
    S3,
    Gcs,
    Azure,
    Sftp,
    Ftp,
    Ftps,
    Http,
}

#[derive(Clone, Default, PartialEq)]
pub struct Location {
    pub scheme: Scheme,
    /// The path as written, less any password and query. Messages and state use it.
    pub shown: String,
    pub user: Option<String>,
    /// A server, bucket or container.
    pub host: String,
    pub port: Option<u16>,
    /// A local path, a folder on the server, or a prefix in the bucket. For HTTP, the URL less its secrets.
    pub path: String,
    pub query: Option<String>,
    pub storage: Storage,
}

#[derive(Clone, Default, PartialEq)]
pub struct Storage {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<String>,
    pub session_token: Option<String>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    pub anonymous: bool,
    pub service_account: Option<String>,
    pub connection_string: Option<String>,
    pub account: Option<String>,
    pub account_key: Option<String>,
    pub sas_token: Option<String>,
    pub password: Option<String>,
    pub private_key: Option<String>,
    pub private_key_path: Option<String>,
    pub passphrase: Option<String>,
    pub known_hosts: Option<String>,
    pub host_key: Option<String>,
    pub accept_unknown_host: bool,
    pub headers: Vec<(String, String)>,
    pub timeout: Duration,
    pub retries: u32,
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Location {
    pub fn new(path: &str, storage: &RawStorage) -> Result<Self> {
        ensure!(!path.is_empty(), "it is empty");
        let mut location =
            Self { shown: path.to_owned(), path: path.to_owned(), storage: Storage::new(storage)?, ..Self::default() };
        let Some((scheme, rest)) = path.split_once("://") else { return Ok(location) };
        location.scheme = match scheme.to_ascii_lowercase().as_str() {
            "file" => {
                location.path = local_path(rest);
                return Ok(location);
            }
            "s3" | "s3a" => Scheme::S3,
            "gs" | "gcs" => Scheme::Gcs,
            "azure" | "az" | "abfs" | "abfss" => Scheme::Azure,
            "sftp" | "ssh" => Scheme::Sftp,
            "ftp" => Scheme::Ftp,
            "ftps" => Scheme::Ftps,
            "http" | "https" => Scheme::Http,
            _ => bail!("unknown scheme \"{scheme}\"; use a local path, s3, gs, azure, sftp, ftp, ftps, http or https"),
        };
        match location.scheme {
            Scheme::S3 | Scheme::Gcs | Scheme::Azure => location.read_bucket(scheme, rest)?,
            _ => location.read_server(scheme, rest)?,
        }
        ensure!(!location.host.is_empty(), "the URL names no server or bucket");
        Ok(location)
    }

    /// A key is taken as written, as the clouds' own tools do.
    fn read_bucket(&mut self, scheme: &str, mut rest: &str) -> Result<()> {
        if self.scheme == Scheme::Azure
            && let Some((before, signature)) = rest.split_once('?')
        {
            secret::register(signature);
            self.storage.sas_token.get_or_insert_with(|| signature.to_owned());
            rest = before;
        }
        if self.scheme == Scheme::S3
            && let Some((login, after)) = rest.split_once('@')
            && let Some((key, secret)) = login.split_once(':').filter(|(key, _)| !key.contains('/'))
        {
            self.storage.access_key_id.get_or_insert_with(|| decode(key));
            secret::register(self.storage.secret_access_key.get_or_insert_with(|| decode(secret)));
            rest = after;
        }
        self.shown = format!("{scheme}://{rest}");
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        (self.host, self.path) = (bucket.to_owned(), prefix.to_owned());
        if let Some((container, account_host)) = bucket.split_once('@') {
            ensure!(
                self.scheme == Scheme::Azure && !container.contains(':'),
                "put the bucket's credentials in storage"
            );
            self.host = container.to_owned();
            self.storage.account.get_or_insert_with(|| account_host.split('.').next().unwrap_or_default().to_owned());
        }
        Ok(())
    }

    fn read_server(&mut self, scheme: &str, rest: &str) -> Result<()> {
        const HINT: &str =
            "the URL's server or port is not valid; percent-encode a / in a password, or use storage.password";
        let ends: &[char] = if self.scheme == Scheme::Http { &['/', '?'] } else { &['/'] };
        let (authority, mut tail) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
        if let Some(password) = password {
            secret::register(password);
            secret::register(self.storage.password.get_or_insert_with(|| decode(password)));
        }
        self.user = Some(decode(user)).filter(|_| !login.is_empty());
        let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
        self.host = host.trim_matches(['[', ']']).to_owned();
        self.port =
            Some(port).filter(|port| !port.is_empty()).map(|port| port.parse().ok().context(HINT)).transpose()?;
        if self.scheme != Scheme::Http {
            self.path = decode(tail);
            self.shown = format!("{scheme}://{user}{}{server}{tail}", if user.is_empty() { "" } else { "@" });
            return Ok(());
        }
        if let Some((before, query)) = tail.split_once('?') {
            secret::register(query);
            (self.query, tail) = (Some(query.to_owned()), before);
        }
        self.shown = format!("{scheme}://{server}{tail}");
        self.path = self.shown.clone();
        url::Url::parse(&self.path).map(drop).context(HINT)
    }
}

/// A `file://` URL may be percent-encoded, or may be a plain path with the scheme put in front.
fn local_path(rest: &str) -> String {
    let rest = rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest);
    let rest = rest.strip_prefix('/').filter(|path| cfg!(windows) && path.get(1..2) == Some(":")).unwrap_or(rest);
    match rest {
        "" => ".".to_owned(),
        _ if rest.contains('%') && !std::path::Path::new(rest).exists() => decode(rest),
        _ => rest.to_owned(),
    }
}

fn resolve(text: &RawText) -> Result<String> {
    match text {
        RawText::Literal(text) => Ok(text.clone()),
        RawText::Variable { env } => {
            std::env::var(env).ok().with_context(|| format!("storage: the environment variable {env} is not set"))
        }
    }
}

fn resolve_secret(text: &RawText) -> Result<String> {
    resolve(text).inspect(|value| secret::register(value))
}

impl Storage {
    fn new(raw: &RawStorage) -> Result<Self> {
        let plain = |text: &Option<RawText>| text.as_ref().map(resolve).transpose();
        let secret = |text: &Option<RawText>| text.as_ref().map(resolve_secret).transpose();
        let headers = raw.headers.iter().flatten().map(|(name, value)| Ok((name.clone(), resolve_secret(value)?)));
        Ok(Self {
            endpoint: plain(&raw.endpoint)?,
            region: plain(&raw.region)?,
            access_key_id: plain(&raw.access_key_id)?,
            secret_access_key: secret(&raw.secret_access_key)?,
            session_token: secret(&raw.session_token)?,
            profile: plain(&raw.profile)?,
            role_arn: plain(&raw.role_arn)?,
            anonymous: raw.anonymous.unwrap_or(false),
            service_account: plain(&raw.service_account)?,
            connection_string: secret(&raw.connection_string)?,
            account: plain(&raw.account)?,
            account_key: secret(&raw.account_key)?,
            sas_token: secret(&raw.sas_token)?,
            password: secret(&raw.password)?,
            private_key: secret(&raw.private_key)?,
            private_key_path: plain(&raw.private_key_path)?,
            passphrase: secret(&raw.passphrase)?,
            known_hosts: plain(&raw.known_hosts)?,
            host_key: plain(&raw.host_key)?,
            accept_unknown_host: raw.accept_unknown_host.unwrap_or(false),
            headers: headers.collect::<Result<_>>()?,
            timeout: Duration::from_secs(raw.timeout_seconds.unwrap_or(30).into()),
            retries: raw.retries.unwrap_or(6),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_has_no_secret() {
        for (path, shown) in [
            ("sftp://ann:p%40ss@host:22/in", "sftp://ann@host:22/in"),
            ("https://ann:p@ss@host/a.csv?sig=1", "https://host/a.csv"),
            ("s3://key:se/cret@bucket/in", "s3://bucket/in"),
            ("abfss://box@acct.dfs.core.windows.net/in?sig=1", "abfss://box@acct.dfs.core.windows.net/in"),
        ] {
            assert_eq!(Location::new(path, &RawStorage::default()).unwrap().shown, shown);
        }
    }
}
