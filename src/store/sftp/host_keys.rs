//! Checks a server's key as OpenSSH does, against `known_hosts` or the config.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::hmac;
use globset::GlobBuilder;
use russh::client;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{self, Algorithm, Certificate, HashAlg, PublicKeyOrCertificate};

use super::login::expand_home;
use crate::store::location::SshOptions;

#[derive(Default)]
pub struct HostCheck {
    host: String,
    known: Vec<KeyData>,
    /// Those of the same host on the usual port. They vouch for a key, but never speak against one.
    known_without_port: Vec<KeyData>,
    authorities: Vec<KeyData>,
    revoked: Vec<KeyData>,
    fingerprint: Option<String>,
    accept_unknown: bool,
}

/// `name` is in lower case.
fn names_host(patterns: &HostPatterns, name: &str) -> bool {
    let matches = |pattern: &str| {
        // The brackets around a host with a port stand for themselves.
        let glob = GlobBuilder::new(&pattern.replace('[', "\\[").replace(']', "\\]"))
            .backslash_escape(true)
            .case_insensitive(true)
            .build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(name))
    };
    let matches = |pattern: &str| {
        if pattern.contains(['*', '?']) { matches(pattern) } else { pattern.eq_ignore_ascii_case(name) }
    };
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            patterns.iter().any(|pattern| matches(pattern))
                && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
        }
    }
}

impl HostCheck {
    pub fn new(host: &str, port: u16, options: &SshOptions) -> Result<Self> {
        let mut check =
            Self { host: host.to_lowercase(), accept_unknown: options.accept_unknown_host, ..Self::default() };
        let own_file = expand_home(options.known_hosts.as_deref().unwrap_or("~/.ssh/known_hosts"));
        let outcome = check.read(&own_file, port).with_context(|| format!("cannot read {}", own_file.display()));
        check.read(Path::new("/etc/ssh/ssh_known_hosts"), port).ok();
        let Some(given) = options.host_key.as_deref().map(str::trim) else { return outcome.map(|()| check) };
        check = Self { host: check.host, revoked: check.revoked, ..Self::default() };
        if given.starts_with("SHA256:") {
            check.fingerprint = Some(given.trim_end_matches('=').to_owned());
        } else {
            let key = given.split_whitespace().find_map(|word| keys::parse_public_key_base64(word).ok());
            let key = key.context("storage.host_key is neither a public key nor a SHA256: fingerprint")?;
            check.known.push(key.key_data().clone());
        }
        Ok(check)
    }

    /// Lines that cannot be read are passed over.
    fn read(&mut self, file: &Path, port: u16) -> Result<()> {
        let bytes = match std::fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            bytes => bytes?,
        };
        let name = if port == 22 { self.host.clone() } else { format!("[{}]:{port}", self.host) };
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        for entry in lines.filter_map(|line| line.parse::<Entry>().ok()) {
            let is_for_port = names_host(entry.host_patterns(), &name);
            if !is_for_port && !names_host(entry.host_patterns(), &self.host) {
                continue;
            }
            let list = match entry.marker() {
                Some(Marker::Revoked) => &mut self.revoked,
                Some(Marker::CertAuthority) => &mut self.authorities,
                None if is_for_port => &mut self.known,
                None => &mut self.known_without_port,
            };
            list.push(entry.public_key().key_data().clone());
        }
        Ok(())
    }

    pub fn knows_a_key_of(&self, kind: &Algorithm) -> bool {
        let is_of_kind = |key: &KeyData| key.algorithm() == *kind || key.algorithm().is_rsa() && kind.clone().is_rsa();
        self.known.iter().chain(&self.known_without_port).any(is_of_kind)
    }

    pub fn knows_an_authority(&self) -> bool {
        !self.authorities.is_empty()
    }

    fn trusts(&self, certificate: &Certificate) -> bool {
        let authorities: Vec<_> = self.authorities.iter().map(|key| key.fingerprint(HashAlg::Sha256)).collect();
        let names = certificate.valid_principals();
        certificate.cert_type().is_host()
            && certificate.critical_options().is_empty()
            && (names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(&self.host)))
            && certificate.validate(&authorities).is_ok()
    }
}

impl client::Handler for HostCheck {
    type Error = anyhow::Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool> {
        let (key, certificate) = match offered {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), Some(certificate)),
        };
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        let is_revoked = [Some(key), certificate.map(Certificate::signature_key)]
            .into_iter()
            .flatten()
            .any(|key| self.revoked.contains(key));
        ensure!(!is_revoked, "the server's host key {fingerprint} is revoked in known_hosts");
        if self.known.contains(key)
            || self.known.is_empty() && self.known_without_port.contains(key)
            || self.fingerprint.as_ref() == Some(&fingerprint)
            || certificate.is_some_and(|certificate| self.trusts(certificate))
        {
            return Ok(true);
        }
        if !self.known.is_empty() || self.fingerprint.is_some() {
            bail!("the server's host key {fingerprint} does not match the one in storage.host_key or known_hosts");
        }
        ensure!(
            self.accept_unknown,
            "unknown host key {fingerprint}; add it to known_hosts, set storage.host_key to it, or opt out with storage.accept_unknown_host"
        );
        Ok(true)
    }
}
