//! How a store is reached.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::RawText;
use crate::store::location::AddressingStyle;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawStorage {
    /// S3, GCS, Azure, SharePoint, OneDrive, Drive: the service's URL.
    pub endpoint: Option<RawText>,
    /// S3: the bucket's region.
    pub region: Option<RawText>,
    /// S3: the access key.
    pub access_key_id: Option<RawText>,
    /// S3: its secret.
    pub secret_access_key: Option<RawText>,
    /// S3: the token of temporary credentials.
    pub session_token: Option<RawText>,
    /// S3: a profile of the AWS config files.
    pub profile: Option<RawText>,
    /// S3: a role to assume.
    pub role_arn: Option<RawText>,
    /// S3: whether the bucket is named in the path or in the host.
    pub addressing_style: Option<AddressingStyle>,
    /// S3, GCS, Azure: send no credentials.
    pub anonymous: Option<bool>,
    /// GCS, Drive: a service account's JSON key, or its path.
    pub service_account: Option<RawText>,
    /// GCS, SharePoint, OneDrive, Drive, IMAP: an OAuth access token, in place of other credentials.
    pub access_token: Option<RawText>,
    /// SharePoint, OneDrive, IMAP: the Microsoft Entra tenant.
    pub tenant_id: Option<RawText>,
    /// SharePoint, OneDrive, Drive, IMAP: the registered app.
    pub client_id: Option<RawText>,
    /// SharePoint, OneDrive, Drive, IMAP: its secret.
    pub client_secret: Option<RawText>,
    /// SharePoint, OneDrive, Drive, IMAP: a user's refresh token.
    pub refresh_token: Option<RawText>,
    /// SharePoint, OneDrive, Drive, IMAP: the URL that gives out tokens.
    pub token_endpoint: Option<RawText>,
    /// Azure: a connection string.
    pub connection_string: Option<RawText>,
    /// Azure: the storage account.
    pub account: Option<RawText>,
    /// Azure: its key.
    pub account_key: Option<RawText>,
    /// Azure: a shared access signature.
    pub sas_token: Option<RawText>,
    /// SFTP, FTP, HTTP, IMAP: the user, where the URL names none.
    pub user: Option<RawText>,
    /// SFTP, FTP, HTTP, IMAP: the password.
    pub password: Option<RawText>,
    /// SFTP: the text of a private key.
    pub private_key: Option<RawText>,
    /// SFTP: the path of a private key.
    pub private_key_path: Option<RawText>,
    /// SFTP: the key's passphrase.
    pub passphrase: Option<RawText>,
    /// SFTP: the path of a known_hosts file.
    pub known_hosts: Option<RawText>,
    /// SFTP: the server's public key or its SHA256 fingerprint.
    pub host_key: Option<RawText>,
    /// SFTP: trust a server whose key is not known.
    pub accept_unknown_host: Option<bool>,
    /// FTP: start TLS with the connection. It is the default for ftps on port 990.
    pub implicit_tls: Option<bool>,
    /// HTTP: headers for each request.
    pub headers: Option<BTreeMap<String, RawText>>,
    /// Seconds of silence after which a request is tried again. The default is 30.
    #[schemars(range(min = 1))]
    pub timeout_seconds: Option<u32>,
    /// How often a temporary fault is retried. The default is 6.
    pub retries: Option<u32>,
}
