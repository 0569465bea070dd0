//! Opens an SSH connection: checks the host's key, then logs in by key, password or agent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use russh::client::{self, Handle, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::{self, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};
use russh::{Preferred, cipher, kex, mac};

use super::host_keys::HostCheck;
use super::protocol::Session;
use crate::store::location::{Server, SshOptions};
use crate::store::retry::temporary;

pub struct Connection {
    pub sftp: Arc<Session>,
    /// Dropping it ends the connection.
    _ssh: Handle<HostCheck>,
}

/// The library's, and after them the others that OpenSSH offers.
fn algorithms(check: &HostCheck) -> Preferred {
    let mut preferred = Preferred::default();
    preferred.kex.to_mut().extend([kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
    preferred.cipher.to_mut().push(cipher::AES_128_GCM);
    preferred.mac.to_mut().extend([mac::HMAC_SHA1_ETM, mac::HMAC_SHA1]);
    // A server has several keys; ask for the kind that can be checked.
    preferred.key.to_mut().sort_by_key(|kind| !check.knows_a_key_of(kind));
    if check.knows_an_authority() {
        preferred.host_key_certificates = preferred.key.clone();
    }
    preferred
}

impl Connection {
    pub async fn open(server: &Server, options: &SshOptions, timeout: Duration) -> Result<Self> {
        let port = server.port.unwrap_or(22);
        let check = HostCheck::new(&server.host, port, options)?;
        let gex = client::GexParams::new(2048, 3072, 8192)?;
        let config = client::Config { nodelay: true, preferred: algorithms(&check), gex, ..Default::default() };
        let connected = client::connect(Arc::new(config), (server.host.as_str(), port), check).await;
        let mut ssh = connected.map_err(passing_unless_refused)?;
        log_in(&mut ssh, server, options).await.map_err(passing_unless_refused)?;
        let channel = ssh.channel_open_session().await.map_err(temporary)?;
        channel.request_subsystem(true, "sftp").await.map_err(temporary)?;
        let sftp = Session::start(channel.into_stream(), timeout).await.context("the server does not start SFTP")?;
        Ok(Self { sftp: Arc::new(sftp), _ssh: ssh })
    }
}

fn passing_unless_refused(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        None | Some(russh::Error::NoCommonAlgo { .. }) => error,
        Some(_) => temporary(error),
    }
}

pub fn expand_home(path: &str) -> PathBuf {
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
    // Some servers take a password only as the answer to a prompt, whatever else they offer.
    if !remaining_methods.contains(&russh::MethodKind::KeyboardInteractive) {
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
