//! Whom a TLS client trusts, and which of its failures may pass.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::retry::temporary;
use crate::base::error::{causes, describe};

/// A connection can be tried again, but a certificate will be as wrong the next time.
pub fn connection_error(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    let is_refused = causes(&error).any(|cause| {
        matches!(
            cause.downcast_ref(),
            Some(
                Error::InvalidCertificate(_)
                    | Error::NoCertificatesPresented
                    | Error::PeerIncompatible(_)
                    | Error::General(_)
            )
        )
    });
    if is_refused { error } else { temporary(describe(&error)) }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verification {
    /// The traffic is encrypted, to whoever answers.
    None,
    Issuer,
    IssuerAndName,
}

pub type Certificates = Vec<CertificateDer<'static>>;

pub fn read_certificates(path: &Path, setting: &str) -> Result<Certificates> {
    let read: Result<Certificates, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    let certificates = read.with_context(|| format!("{setting}: cannot read {}", path.display()))?;
    ensure!(!certificates.is_empty(), "{setting}: {} holds no certificate", path.display());
    Ok(certificates)
}

/// Without `roots`, the system's are trusted, or those in `SSL_CERT_FILE`.
pub fn client(
    verification: Verification,
    roots: Option<Certificates>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Verifier { verification, roots, provider: Arc::clone(&provider), usual: OnceLock::new() };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)))
}

pub fn strict_client(roots: Option<Certificates>) -> Result<ClientConfig> {
    Ok(client(Verification::IssuerAndName, roots)?.with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    verification: Verification,
    roots: Option<Certificates>,
    provider: Arc<CryptoProvider>,
    /// Made at the first handshake, since reading the system's roots takes a while.
    usual: OnceLock<Result<Arc<dyn ServerCertVerifier>, Error>>,
}

fn store_of(certificates: &[CertificateDer<'_>]) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates.iter().cloned());
    store
}

impl Verifier {
    fn make_usual(&self) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        let provider = Arc::clone(&self.provider);
        let Some(roots) = &self.roots else { return Ok(Arc::new(rustls_platform_verifier::Verifier::new(provider)?)) };
        let built = WebPkiServerVerifier::builder_with_provider(store_of(roots).into(), provider).build();
        Ok(built.map_err(|error| Error::General(error.to_string()))?)
    }

    /// Whether the user has named this very certificate.
    fn is_named(&self, own: &CertificateDer) -> bool {
        let from_variable = || read_certificates(Path::new(&std::env::var_os("SSL_CERT_FILE")?), "").ok();
        self.roots.clone().or_else(from_variable).unwrap_or_default().iter().any(|named| named[..] == own[..])
    }
}

/// A certificate made by a plain `openssl req -x509` has its name only in its subject, where curl finds it too.
fn verify_own_name(own: &CertificateDer, name: &ServerName) -> Result<(), Error> {
    const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";
    let outcome = verify_server_name(&ParsedCertificate::try_from(own)?, name);
    let Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. })) = &outcome else {
        return outcome;
    };
    let is_common_name = store_of(std::slice::from_ref(own)).roots.iter().any(|anchor| {
        let value =
            memchr::memmem::find(&anchor.subject, COMMON_NAME).map(|at| &anchor.subject[at + COMMON_NAME.len()..]);
        let Some([_kind, length, text @ ..]) = value else { return false };
        text.get(..usize::from(*length)).is_some_and(|text| text.eq_ignore_ascii_case(name.to_str().as_bytes()))
    });
    if presented.is_empty() && is_common_name { Ok(()) } else { outcome }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::*;
        if self.verification == Verification::None {
            return Ok(ServerCertVerified::assertion());
        }
        let checks_name = self.verification == Verification::IssuerAndName;
        let usual = self.usual.get_or_init(|| self.make_usual()).clone()?;
        match usual.verify_server_cert(own, chain, name, ocsp, now) {
            Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) if !checks_name => {}
            // A server that signs its own certificate is trusted by naming that one, while it is valid.
            Err(Error::InvalidCertificate(fault))
                if !matches!(fault, Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. })
                    && self.is_named(own) =>
            {
                if checks_name {
                    verify_own_name(own, name)?;
                }
            }
            outcome => return outcome,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, own, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, own, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
