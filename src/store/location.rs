//! The options of each kind of store. None of them implements `Debug`: they hold secrets.

use std::time::Duration;

use crate::base::choice::choices;
use crate::base::paths::last_segment;

#[derive(Clone, PartialEq)]
pub struct Location {
    /// The path as written, less any password and query. Messages and state use it.
    pub shown: String,
    pub address: Address,
    pub patience: Patience,
}

impl Location {
    pub fn local_path(&self) -> Option<&str> {
        if let Address::Local(path) = &self.address { Some(path) } else { None }
    }

    pub fn is_local(&self) -> bool {
        self.local_path().is_some()
    }

    /// Whether the tap can store files of its own there.
    pub fn is_writable(&self) -> bool {
        match self.address {
            Address::Local(_) | Address::S3(..) | Address::Gcs(..) | Address::Azure(..) => true,
            Address::Sftp(..) | Address::Ftp(..) | Address::Http(_) => false,
            Address::Graph(_) | Address::Gdrive(_) | Address::Imap(..) => false,
        }
    }

    pub fn can_move_files(&self) -> bool {
        self.is_writable() || matches!(self.address, Address::Sftp(..) | Address::Ftp(..))
    }

    /// Names a path below it in the same way as any other location does that leads there. A folder keeps its final `/`.
    pub fn address_of(&self, path: &str) -> String {
        let real =
            self.local_path().and_then(|own| std::fs::canonicalize(own).or_else(|_| std::path::absolute(own)).ok());
        let root = real.map_or_else(|| self.shown.clone(), |real| real.to_string_lossy().into_owned());
        super::names::resolve(&format!("{}/", root.trim_end_matches('/')), path)
    }

    /// Whether a file with a new time and its old stamp must have been deleted and uploaded again.
    pub fn shows_uploads_by_time(&self) -> bool {
        !matches!(self.address, Address::Http(_) | Address::Graph(_) | Address::Gdrive(_) | Address::Imap(..))
    }

    /// The last part of the path, such as a folder's name.
    pub fn name(&self) -> &str {
        last_segment(self.shown.trim_end_matches('/'))
    }
}

#[derive(Clone, PartialEq)]
pub enum Address {
    Local(String),
    S3(Bucket, S3Options),
    Gcs(Bucket, GcsOptions),
    Azure(Bucket, AzureOptions),
    Sftp(Server, SshOptions),
    Ftp(Server, FtpSecurity),
    Http(HttpOptions),
    Graph(GraphOptions),
    Gdrive(GdriveOptions),
    Imap(Server, OauthOptions),
}

/// How long a server may be silent, and how often in a row a request is tried again.
#[derive(Clone, Copy, PartialEq)]
pub struct Patience {
    pub timeout: Duration,
    pub retries: u32,
}

/// A bucket or container, and a folder or one object in it.
#[derive(Clone, PartialEq)]
pub struct Bucket {
    pub name: String,
    pub path: String,
    pub endpoint: Option<String>,
    pub anonymous: bool,
}

#[derive(Clone, PartialEq)]
pub struct S3Options {
    pub region: Option<String>,
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<String>,
    pub session_token: Option<String>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    pub addressing_style: Option<AddressingStyle>,
}

choices! {
    AddressingStyle { Path = "path", Virtual = "virtual" }
}

#[derive(Clone, PartialEq)]
pub struct GcsOptions {
    /// A JSON key, or its path.
    pub service_account: Option<String>,
    pub access_token: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct AzureOptions {
    pub connection_string: Option<String>,
    pub account: Option<String>,
    pub account_key: Option<String>,
    pub sas_token: Option<String>,
    /// As an `abfss` URL names it.
    pub host: Option<String>,
}

/// A server, a login, and a folder or one file there.
#[derive(Clone, PartialEq)]
pub struct Server {
    pub host: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub path: String,
}

#[derive(Clone, PartialEq)]
pub struct SshOptions {
    pub private_key: Option<String>,
    pub private_key_path: Option<String>,
    pub passphrase: Option<String>,
    pub known_hosts: Option<String>,
    pub host_key: Option<String>,
    pub accept_unknown_host: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FtpSecurity {
    None,
    /// TLS starts with a command.
    Explicit,
    /// TLS starts with the connection.
    Implicit,
}

impl FtpSecurity {
    pub const IMPLICIT_PORT: u16 = 990;
}

#[derive(Clone, PartialEq)]
pub struct HttpOptions {
    /// Without its login and query.
    pub url: String,
    pub query: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub headers: Vec<(String, String)>,
}

/// An access token, or the means to get one.
#[derive(Clone, PartialEq)]
pub struct OauthOptions {
    pub access_token: Option<String>,
    pub refresh_token: Option<String>,
    pub tenant_id: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub token_endpoint: Option<String>,
    /// For a token endpoint that stands in for the client.
    pub headers: Vec<(String, String)>,
}

#[derive(Clone, PartialEq)]
pub struct GraphOptions {
    pub owner: DriveOwner,
    /// What follows the owner in the URL.
    pub path: Vec<String>,
    pub endpoint: Option<String>,
    pub login: OauthOptions,
}

#[derive(Clone, PartialEq)]
pub enum DriveOwner {
    /// A SharePoint site, by its name, its host or its id.
    Site(String),
    User(String),
}

#[derive(Clone, PartialEq)]
pub struct GdriveOptions {
    /// Of a folder, a shared drive or one file.
    pub id: String,
    /// Google asks for it with some things that are shared by a link.
    pub resource_key: Option<String>,
    pub path: Vec<String>,
    pub endpoint: Option<String>,
    /// A JSON key, or its path.
    pub service_account: Option<String>,
    pub login: OauthOptions,
}
