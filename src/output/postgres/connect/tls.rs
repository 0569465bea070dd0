//! TLS to the server, with as much checking as `sslmode` asks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pkcs8::{EncryptedPrivateKeyInfoRef, SecretDocument};
use rustls::SupportedProtocolVersion;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{Settings, in_home};
use crate::store::tls::{Trust, Verification, client, read_certificates};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("prefer", Mode::Prefer),
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

pub struct Tls {
    /// The ways to try a TCP host, in order.
    pub ways: &'static [SslMode],
    pub negotiation: SslNegotiation,
    pub connector: MakeRustlsConnect,
}

impl Tls {
    pub fn of(settings: &Settings) -> Result<Self> {
        let mut mode = settings.choice("sslmode", &MODES)?;
        let mut roots = settings.file("sslrootcert", ".postgresql/root.crt");
        if roots.take_if(|roots| roots.as_os_str() == "system").is_some() {
            let is_weak = settings.get("sslmode").is_some() && mode != Mode::VerifyFull;
            ensure!(!is_weak, "with sslrootcert=system, {} must be verify-full", settings.origin("sslmode"));
            mode = Mode::VerifyFull;
        }
        let (ways, verification): (&[_], _) = match (mode, &roots) {
            (Mode::Disable, _) => (&[SslMode::Disable], Verification::None),
            (Mode::Allow, _) => (&[SslMode::Disable, SslMode::Require], Verification::None),
            (Mode::Prefer, _) => (&[SslMode::Prefer, SslMode::Disable], Verification::None),
            (Mode::Require, None) => (&[SslMode::Require], Verification::None),
            (Mode::Require | Mode::VerifyCa, Some(_)) => (&[SslMode::Require], Verification::Issuer),
            // Anyone can get a certificate from the system's authorities, so it proves nothing without the name.
            (Mode::VerifyCa | Mode::VerifyFull, _) => (&[SslMode::Require], Verification::IssuerAndName),
        };
        let negotiation = settings
            .choice("sslnegotiation", &[("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)])?;
        ensure!(
            negotiation == SslNegotiation::Postgres || ways == [SslMode::Require],
            "sslnegotiation=direct needs an sslmode of require or stronger"
        );
        let mut trust = Trust { verification, roots: None, revocations: Vec::new() };
        if verification != Verification::None {
            trust.roots = roots.map(|file| read_certificates(&file, settings.origin("sslrootcert"))).transpose()?;
            trust.revocations = revocations(settings)?;
            ensure!(trust.roots.is_some() || trust.revocations.is_empty(), "sslcrl needs a file as sslrootcert");
        }
        let builder = client(trust, &versions(settings)?)?;
        let mut config = match own_certificate(settings, mode, builder.crypto_provider())? {
            Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = settings.get("sslsni").is_none_or(|value| value.starts_with('1'));
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { ways, negotiation, connector: MakeRustlsConnect::new(config) })
    }
}

fn versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let mut names = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let least = settings.choice("ssl_min_protocol_version", &names)?;
    names.reverse();
    let allowed = least..=settings.choice("ssl_max_protocol_version", &names)?;
    let versions = [(2, &TLS12), (3, &TLS13)].into_iter().filter(|(minor, _)| allowed.contains(minor));
    let versions: Vec<_> = versions.map(|(_, version)| version).collect();
    ensure!(
        !versions.is_empty(),
        "ssl_min_protocol_version and ssl_max_protocol_version must allow TLSv1.2 or TLSv1.3"
    );
    Ok(versions)
}

fn revocations(settings: &Settings) -> Result<Vec<CertificateRevocationListDer<'static>>> {
    let mut files = Vec::from_iter(settings.get("sslcrl").map(PathBuf::from));
    match settings.get("sslcrldir") {
        // `openssl rehash` names the lists such as `1a2b3c4d.r0`.
        Some(folder) => {
            for entry in std::fs::read_dir(folder).with_context(|| format!("sslcrldir: cannot read {folder}"))? {
                let is_list =
                    |file: &PathBuf| file.extension().is_some_and(|end| end.as_encoded_bytes().starts_with(b"r"));
                files.extend(Some(entry?.path()).filter(is_list));
            }
            ensure!(!files.is_empty(), "sslcrldir: {folder} holds no list; openssl rehash names them");
        }
        None if files.is_empty() => files.extend(in_home(".postgresql/root.crl")),
        None => {}
    }
    let mut lists = Vec::new();
    for file in files {
        let read: Result<Vec<_>, _> = CertificateRevocationListDer::pem_file_iter(&file).and_then(Iterator::collect);
        let read = read.ok().filter(|read| !read.is_empty());
        lists.extend(read.with_context(|| format!("sslcrl: cannot read a list from {}", file.display()))?);
    }
    Ok(lists)
}

/// It is not parsed here, since the library would refuse one of version 1.
fn own_certificate(
    settings: &Settings,
    mode: Mode,
    provider: &rustls::crypto::CryptoProvider,
) -> Result<Option<CertifiedKey>> {
    let is_wanted = mode != Mode::Disable && settings.get("sslcertmode") != Some("disable");
    let Some(file) = settings.file("sslcert", ".postgresql/postgresql.crt").filter(|file| is_wanted && file.exists())
    else {
        return Ok(None);
    };
    let key = settings.file("sslkey", ".postgresql/postgresql.key").context("sslcert needs sslkey")?;
    let key = read_key(&key, settings.get("sslpassword")).with_context(|| format!("sslkey: {}", key.display()))?;
    Ok(Some(CertifiedKey::new(read_certificates(&file, "sslcert")?, provider.key_provider.load_private_key(key)?)))
}

fn read_key(file: &Path, password: Option<&str>) -> Result<PrivateKeyDer<'static>> {
    let bytes = std::fs::read(file)?;
    let text = String::from_utf8_lossy(&bytes);
    if let Some(start) = text.find("-----BEGIN ENCRYPTED PRIVATE KEY") {
        let (_, locked) = SecretDocument::from_pem(&text[start..])?;
        let password = password.context("it is encrypted, so it needs sslpassword")?;
        let key = EncryptedPrivateKeyInfoRef::try_from(locked.as_bytes())?.decrypt(password);
        let key = key.ok().context("sslpassword does not open it")?;
        return Ok(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into()));
    }
    if text.contains("ENCRYPTED") {
        bail!("sslpassword opens only PKCS #8; openssl pkcs8 -topk8 converts it");
    }
    PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| bytes.clone().try_into().ok()).context("it holds no key")
}
