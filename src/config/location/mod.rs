//! Takes a `path` and its `storage` apart, into the options of one kind of store.

mod drives;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use self::drives::{gdrive, graph, scheme_of_web_address};
use super::raw::{RawStorage, RawText};
use crate::base::secret;
use crate::store::location::*;

const NO_HOST: &str = "the URL names no server or bucket";
const BAD_SERVER: &str =
    "the URL's server or port is not valid; percent-encode a / in a password, or use storage.password";

pub fn parse(path: &str, storage: &RawStorage) -> Result<Location> {
    ensure!(!path.is_empty(), "it is empty");
    let patience = Patience {
        timeout: Duration::from_secs(storage.timeout_seconds.unwrap_or(30).into()),
        retries: storage.retries.unwrap_or(6),
    };
    let Some((scheme, rest)) = path.split_once("://").filter(|(scheme, _)| !scheme.contains([':', '@'])) else {
        ensure!(!is_mistyped_url(path), "it looks like a mistyped URL; a URL starts as https:// or sftp:// does");
        return Ok(Location { shown: path.to_owned(), address: Address::Local(path.to_owned()), patience });
    };
    let scheme = scheme_of_web_address(rest, storage).filter(|_| scheme == "https").unwrap_or(scheme);
    let (shown, address) = match scheme.to_ascii_lowercase().as_str() {
        "file" => (rest.to_owned(), Address::Local(local_path(rest))),
        "s3" | "s3a" => s3(rest, storage)?,
        "gs" | "gcs" => gcs(rest, storage)?,
        "azure" | "az" | "abfs" | "abfss" => azure(rest, storage)?,
        "sftp" | "ssh" => sftp(rest, storage)?,
        "ftp" => ftp(rest, storage, false)?,
        "ftps" => ftp(rest, storage, true)?,
        "http" | "https" => http(scheme, rest, storage)?,
        "sharepoint" => graph(rest, storage, DriveOwner::Site)?,
        "onedrive" => graph(rest, storage, DriveOwner::User)?,
        "gdrive" => gdrive(rest, storage)?,
        "imap" | "imaps" => imap(rest, storage)?,
        _ => bail!(
            "unknown scheme \"{scheme}\"; use a local path, s3, gs, azure, sftp, ftp, ftps, http, https, sharepoint, \
             onedrive, gdrive or imap"
        ),
    };
    Ok(Location { shown: format!("{scheme}://{shown}"), address, patience })
}

/// It may hold a password, so it must not be shown as a missing folder would be.
fn is_mistyped_url(path: &str) -> bool {
    let pattern = r"(?i)^\s*(https?|s?ftps?|ssh|s3a?|gc?s|az|azure|abfss?|imaps?|sharepoint|onedrive|gdrive)(:|;?//)|^[^/\\]{2,}:.+@|://";
    path.contains([':', '?'])
        && regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(path))
        && !std::path::Path::new(path).exists()
}

/// What follows a URL's scheme, less its secrets, and the store that the URL names.
type Parsed = (String, Address);

/// A key is taken as written, as the clouds' own tools do.
fn bucket(rest: &str, storage: &RawStorage) -> Result<Bucket> {
    let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
    ensure!(!name.contains('@'), "put the bucket's credentials in storage");
    ensure!(!name.is_empty(), NO_HOST);
    Ok(Bucket {
        name: name.to_owned(),
        path: path.to_owned(),
        endpoint: plain(&storage.endpoint)?,
        anonymous: storage.anonymous.unwrap_or(false),
    })
}

fn s3(mut rest: &str, storage: &RawStorage) -> Result<Parsed> {
    let mut options = S3Options {
        region: plain(&storage.region)?,
        access_key_id: plain(&storage.access_key_id)?,
        secret_access_key: confidential(&storage.secret_access_key)?,
        session_token: confidential(&storage.session_token)?,
        profile: plain(&storage.profile)?,
        role_arn: plain(&storage.role_arn)?,
        addressing_style: storage.addressing_style,
    };
    if let Some((login, after)) = rest.split_once('@')
        && let Some((key, secret)) = login.split_once(':').filter(|(key, _)| !key.contains('/'))
    {
        options.access_key_id.get_or_insert_with(|| decode(key));
        secret::register(options.secret_access_key.get_or_insert_with(|| decode(secret)));
        rest = after;
    }
    Ok((rest.to_owned(), Address::S3(bucket(rest, storage)?, options)))
}

fn gcs(rest: &str, storage: &RawStorage) -> Result<Parsed> {
    let options = GcsOptions {
        service_account: plain(&storage.service_account)?,
        access_token: confidential(&storage.access_token)?,
    };
    Ok((rest.to_owned(), Address::Gcs(bucket(rest, storage)?, options)))
}

fn azure(mut rest: &str, storage: &RawStorage) -> Result<Parsed> {
    let mut options = AzureOptions {
        connection_string: confidential(&storage.connection_string)?,
        account: plain(&storage.account)?,
        account_key: confidential(&storage.account_key)?,
        sas_token: confidential(&storage.sas_token)?,
        host: None,
    };
    if let Some((before, signature)) = rest.split_once('?') {
        secret::register(signature);
        options.sas_token.get_or_insert_with(|| signature.to_owned());
        rest = before;
    }
    let (mut container, path) = rest.split_once('/').unwrap_or((rest, ""));
    if let Some((name, account_host)) = container.split_once('@').filter(|(name, _)| !name.contains(':')) {
        container = name;
        options.host = account_host.contains('.').then(|| account_host.to_ascii_lowercase());
        options.account.get_or_insert_with(|| account_host.split('.').next().unwrap_or_default().to_owned());
    }
    Ok((rest.to_owned(), Address::Azure(bucket(&format!("{container}/{path}"), storage)?, options)))
}

/// Reads `user:password@host:port/path`. Also returns that text less the password.
fn server(rest: &str, storage: &RawStorage) -> Result<(String, Server)> {
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (login, host_and_port) = authority.rsplit_once('@').unwrap_or(("", authority));
    let mut password = confidential(&storage.password)?;
    let mut user = login;
    if let Some((name, written)) = login.split_once(':') {
        user = name;
        secret::register(written);
        secret::register(password.get_or_insert_with(|| decode(written)));
    }
    let is_bare_ipv6 = host_and_port.ends_with(']');
    let (host, port) = host_and_port.rsplit_once(':').filter(|_| !is_bare_ipv6).unwrap_or((host_and_port, ""));
    let server = Server {
        host: host.trim_matches(['[', ']']).to_owned(),
        port: if port.is_empty() { None } else { Some(port.parse().ok().context(BAD_SERVER)?) },
        user: if login.is_empty() { plain(&storage.user)? } else { Some(decode(user)) },
        password,
        path: decode(path),
    };
    ensure!(!server.host.is_empty(), NO_HOST);
    Ok((format!("{user}{}{host_and_port}{path}", if user.is_empty() { "" } else { "@" }), server))
}

fn sftp(rest: &str, storage: &RawStorage) -> Result<Parsed> {
    let (shown, server) = server(rest, storage)?;
    let options = SshOptions {
        private_key: confidential(&storage.private_key)?,
        private_key_path: plain(&storage.private_key_path)?.inspect(|path| crate::base::own_files::register(path)),
        passphrase: confidential(&storage.passphrase)?,
        known_hosts: plain(&storage.known_hosts)?,
        host_key: plain(&storage.host_key)?,
        accept_unknown_host: storage.accept_unknown_host.unwrap_or(false),
    };
    Ok((shown, Address::Sftp(server, options)))
}

fn ftp(rest: &str, storage: &RawStorage, uses_tls: bool) -> Result<Parsed> {
    let (shown, server) = server(rest, storage)?;
    let security = match storage.implicit_tls.unwrap_or(uses_tls && server.port == Some(FtpSecurity::IMPLICIT_PORT)) {
        true => FtpSecurity::Implicit,
        false if uses_tls => FtpSecurity::Explicit,
        false => FtpSecurity::None,
    };
    Ok((shown, Address::Ftp(server, security)))
}

fn http(scheme: &str, rest: &str, storage: &RawStorage) -> Result<Parsed> {
    let (rest, query) = rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query)));
    query.inspect(|query| secret::register(query));
    let (_, Server { user, password, .. }) = server(rest, storage)?;
    // A token often stands in the user's place, so that is not shown either.
    let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
    let shown = &rest[authority.rfind('@').map_or(0, |at| at + 1)..];
    let url = format!("{scheme}://{shown}");
    #[cfg(feature = "web")]
    url::Url::parse(&url).context(BAD_SERVER)?;
    let options = HttpOptions { url, query: query.map(str::to_owned), user, password, headers: headers(storage)? };
    Ok((shown.to_owned(), Address::Http(options)))
}

fn headers(storage: &RawStorage) -> Result<Vec<(String, String)>> {
    let mut headers = Vec::new();
    for (name, value) in storage.headers.iter().flatten() {
        headers.push((name.clone(), resolve(value).inspect(|value| secret::register(value))?));
    }
    Ok(headers)
}

fn oauth(storage: &RawStorage) -> Result<OauthOptions> {
    Ok(OauthOptions {
        access_token: confidential(&storage.access_token)?,
        refresh_token: confidential(&storage.refresh_token)?,
        tenant_id: plain(&storage.tenant_id)?,
        client_id: plain(&storage.client_id)?,
        client_secret: confidential(&storage.client_secret)?,
        token_endpoint: plain(&storage.token_endpoint)?,
        headers: headers(storage)?,
    })
}

fn imap(rest: &str, storage: &RawStorage) -> Result<Parsed> {
    let (shown, server) = server(rest, storage)?;
    Ok((shown, Address::Imap(server, oauth(storage)?)))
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

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn resolve(text: &RawText) -> Result<String> {
    match text {
        RawText::Literal(text) => Ok(text.clone()),
        RawText::Variable { env } => {
            std::env::var(env).ok().with_context(|| format!("the environment variable {env} is not set"))
        }
    }
}

pub(super) fn plain(text: &Option<RawText>) -> Result<Option<String>> {
    text.as_ref().map(resolve).transpose()
}

pub(super) fn confidential(text: &Option<RawText>) -> Result<Option<String>> {
    Ok(plain(text)?.inspect(|value| secret::register(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_url_is_not_repeated() {
        for path in
            ["http:/ann:pw@host/a", "https//ann:pw@host", "sftp:ann:pw@host", "ann:pw@host/in", "https:\\\\host?pw"]
        {
            let error = parse(path, &RawStorage::default()).err().expect(path).to_string();
            assert!(error.contains("mistyped URL") && !error.contains("pw"), "{error}");
        }
    }

    #[test]
    fn what_is_shown_has_no_secret() {
        for (path, shown) in [
            ("sftp://ann:p%40ss@host:22/in", "sftp://ann@host:22/in"),
            ("https://ann:p@ss@host/a.csv?sig=1", "https://host/a.csv"),
            ("s3://key:se/cret@bucket/in", "s3://bucket/in"),
            ("abfss://box@acct.dfs.core.windows.net/in?sig=1", "abfss://box@acct.dfs.core.windows.net/in"),
        ] {
            assert_eq!(parse(path, &RawStorage::default()).unwrap().shown, shown);
        }
    }
}
