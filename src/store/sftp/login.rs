//! Opens an SSH connection: checks the host's key, then logs in by key, password or agent.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use russh::client::{self, Handle, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::{self, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate};
use russh_sftp::client::RawSftpSession;

use crate::store::location::{Server, SshOptions};
use crate::store::retry::temporary;

pub struct Connection {
    pub sftp: RawSftpSession,
    ssh: Handle<HostCheck>,
    abandoned: AtomicBool,
}

impl Connection {
    pub async fn open(server: &Server, options: &SshOptions, timeout: Duration) -> Result<Self> {
        let port = server.port.unwrap_or(22);
        let check = HostCheck::new(server, options, port)?;
        let mut config = client::Config { nodelay: true, ..Default::default() };
        // A server has several keys; ask for the kind that can be checked.
        config.preferred.key.to_mut().sort_by_key(|kind| !check.known.iter().any(|key| same_kind(key, kind)));
        let connected = client::connect(Arc::new(config), (server.host.as_str(), port), check).await;
        let mut ssh = connected.map_err(passing_unless_refused)?;
        log_in(&mut ssh, server, options).await.map_err(passing_unless_refused)?;
        let channel = ssh.channel_open_session().await.map_err(temporary)?;
        channel.request_subsystem(true, "sftp").await.map_err(temporary)?;
        let sftp = RawSftpSession::new(channel.into_stream());
        sftp.set_timeout(timeout.as_secs());
        sftp.init().await.map_err(temporary).context("the server does not start SFTP")?;
        Ok(Self { sftp, ssh, abandoned: AtomicBool::new(false) })
    }

    pub fn is_usable(&self) -> bool {
        !self.ssh.is_closed() && !self.abandoned.load(Ordering::Relaxed)
    }

    pub fn abandon(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }
}

fn same_kind(key: &PublicKey, kind: &keys::Algorithm) -> bool {
    key.algorithm() == *kind || key.algorithm().is_rsa() && kind.clone().is_rsa()
}

fn passing_unless_refused(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        None | Some(russh::Error::NoCommonAlgo { .. }) => error,
        Some(_) => temporary(error),
    }
}

struct HostCheck {
    known: Vec<PublicKey>,
    fingerprint: Option<String>,
    accept_unknown: bool,
}

impl HostCheck {
    fn new(server: &Server, options: &SshOptions, port: u16) -> Result<Self> {
        let mut check = Self { known: Vec::new(), fingerprint: None, accept_unknown: options.accept_unknown_host };
        match options.host_key.as_deref().map(str::trim) {
            Some(fingerprint) if fingerprint.starts_with("SHA256:") => {
                check.fingerprint = Some(fingerprint.trim_end_matches('=').to_owned())
            }
            Some(line) => {
                let key = line.split_whitespace().find_map(|word| keys::parse_public_key_base64(word).ok());
                check.known.push(key.context("storage.host_key is neither a public key nor a SHA256: fingerprint")?);
            }
            None => {
                let file = expand_home(options.known_hosts.as_deref().unwrap_or("~/.ssh/known_hosts"));
                let found = keys::known_hosts::known_host_keys_path(&server.host, port, &file);
                check.known.extend(
                    found.with_context(|| format!("cannot read {}", file.display()))?.into_iter().map(|(_, key)| key),
                );
            }
        }
        Ok(check)
    }
}

impl client::Handler for HostCheck {
    type Error = anyhow::Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool> {
        let offered = match offered {
            PublicKeyOrCertificate::PublicKey { key, .. } => key.key_data(),
            PublicKeyOrCertificate::Certificate(certificate) => certificate.public_key(),
        };
        let fingerprint = offered.fingerprint(HashAlg::Sha256).to_string();
        if self.known.iter().any(|key| key.key_data() == offered) || self.fingerprint.as_ref() == Some(&fingerprint) {
            return Ok(true);
        }
        if !self.known.is_empty() || self.fingerprint.is_some() {
            bail!("the server's host key {fingerprint} does not match the one in storage.host_key or known_hosts");
        }
        anyhow::ensure!(
            self.accept_unknown,
            "unknown host key {fingerprint}; add it to known_hosts, set storage.host_key to it, or opt out with storage.accept_unknown_host"
        );
        Ok(true)
    }
}

fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// The key that the config names; with no credentials there at all, the user's usual ones.
fn private_keys(options: &SshOptions, has_password: bool) -> Result<Vec<PrivateKey>> {
    const HINT: &str = "cannot read the private key; if it is encrypted, check storage.passphrase";
    let passphrase = options.passphrase.as_deref();
    if let Some(text) = &options.private_key {
        return Ok(vec![keys::decode_secret_key(&text.replace("\\n", "\n"), passphrase).context(HINT)?]);
    }
    if let Some(path) = &options.private_key_path {
        return Ok(vec![
            keys::load_secret_key(expand_home(path), passphrase).with_context(|| format!("{path}: {HINT}"))?,
        ]);
    }
    let usual = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"].into_iter().filter(|_| !has_password);
    Ok(usual.filter_map(|path| keys::load_secret_key(expand_home(path), passphrase).ok()).collect())
}

async fn log_in(ssh: &mut Handle<HostCheck>, server: &Server, options: &SshOptions) -> Result<()> {
    let user = server
        .user
        .clone()
        .or_else(|| std::env::var("USER").ok())
        .context("name the user, as in sftp://user@host/dir")?;
    for key in private_keys(options, server.password.is_some())? {
        let hash = rsa_hash(ssh, key.public_key()).await?;
        if ssh.authenticate_publickey(&user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await?.success() {
            return Ok(());
        }
    }
    let accepted = match &server.password {
        Some(password) => by_password(ssh, &user, password).await?,
        None => by_agent(ssh, &user).await?,
    };
    anyhow::ensure!(
        accepted,
        "authentication failed: the server refused the login of \"{user}\"; check the password, private key or agent"
    );
    Ok(())
}

async fn rsa_hash(ssh: &Handle<HostCheck>, key: &PublicKey) -> Result<Option<HashAlg>> {
    Ok(if key.algorithm().is_rsa() {
        ssh.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256))
    } else {
        None
    })
}

async fn by_password(ssh: &mut Handle<HostCheck>, user: &str, password: &str) -> Result<bool> {
    let client::AuthResult::Failure { remaining_methods, .. } = ssh.authenticate_password(user, password).await? else {
        return Ok(true);
    };
    // Some servers take a password only as the answer to a prompt. One that takes it plainly has refused it.
    if remaining_methods.contains(&russh::MethodKind::Password)
        || !remaining_methods.contains(&russh::MethodKind::KeyboardInteractive)
    {
        return Ok(false);
    }
    let mut challenge = ssh.authenticate_keyboard_interactive_start(user, None).await?;
    for _ in 0..3 {
        let Challenge::InfoRequest { prompts, .. } = challenge else { break };
        challenge = ssh.authenticate_keyboard_interactive_respond(vec![password.to_owned(); prompts.len()]).await?;
    }
    Ok(matches!(challenge, Challenge::Success))
}

#[cfg(unix)]
async fn by_agent(ssh: &mut Handle<HostCheck>, user: &str) -> Result<bool> {
    let Ok(mut agent) = keys::agent::client::AgentClient::connect_env().await else { return Ok(false) };
    for identity in agent.request_identities().await.context("the SSH agent lists no keys")? {
        let keys::agent::AgentIdentity::PublicKey { key, .. } = identity else { continue };
        let hash = rsa_hash(ssh, &key).await?;
        if ssh.authenticate_publickey_with(user, key, hash, &mut agent).await?.success() {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(not(unix))]
async fn by_agent(_: &mut Handle<HostCheck>, _: &str) -> Result<bool> {
    Ok(false)
}
