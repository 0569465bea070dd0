//! TLS to the server, with as much checking as `sslmode` asks for.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verification {
    /// The traffic is encrypted, to whoever answers.
    None,
    Issuer,
    IssuerAndName,
}

pub struct TlsOptions {
    pub verification: Verification,
    /// A file of certificates to trust. Without one, or with `system`, the system's are trusted.
    pub roots: Option<PathBuf>,
    /// The client's own certificate and key.
    pub login: Option<(PathBuf, PathBuf)>,
}

fn certificates(path: &PathBuf, setting: &str) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    read.with_context(|| format!("{setting}: cannot read {}", path.display()))
}

pub fn connector(options: &TlsOptions) -> Result<MakeRustlsConnect> {
    let trusted = match &options.roots {
        _ if options.verification == Verification::None => Vec::new(),
        Some(path) if path.as_os_str() != "system" => certificates(path, "sslrootcert")?,
        _ => rustls_native_certs::load_native_certs().certs,
    };
    let (provider, mut roots) = (rustls::crypto::aws_lc_rs::default_provider(), RootCertStore::empty());
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Verifier {
        verification: options.verification,
        trusted,
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider)).with_safe_default_protocol_versions()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(MakeRustlsConnect::new(match &options.login {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .ok()
                .with_context(|| format!("sslkey: cannot read {}", key.display()))?;
            builder.with_client_auth_cert(certificates(certificate, "sslcert")?, key)?
        }
    }))
}

#[derive(Debug)]
struct Verifier {
    verification: Verification,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verification != Verification::None {
            let parsed = ParsedCertificate::try_from(own)?;
            // A server that signs its own certificate is trusted by naming that very one.
            if !self.trusted.iter().any(|trusted| trusted[..] == own[..]) {
                verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all)?;
            }
            if self.verification == Verification::IssuerAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
