//! Whom a TLS client trusts, and which of its failures may pass.

mod old_certificates;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    SupportedProtocolVersion,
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

#[derive(Debug)]
pub struct Trust {
    pub verification: Verification,
    /// Without them, the system's are trusted, or those in `SSL_CERT_FILE`.
    pub roots: Option<Certificates>,
    /// With any, each certificate below the root must be covered by one.
    pub revocations: Vec<CertificateRevocationListDer<'static>>,
}

pub fn client(
    trust: Trust,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Verifier { trust, provider: Arc::clone(&provider), usual: OnceLock::new() };
    let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(versions)?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)))
}

pub fn strict_client(roots: Option<Certificates>) -> Result<ClientConfig> {
    let trust = Trust { verification: Verification::IssuerAndName, roots, revocations: Vec::new() };
    Ok(client(trust, rustls::DEFAULT_VERSIONS)?.with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    provider: Arc<CryptoProvider>,
    /// Made at the first handshake, since reading the system's roots takes a while.
    usual: OnceLock<Result<Arc<dyn ServerCertVerifier>, Error>>,
}

impl Verifier {
    fn make_usual(&self) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        let provider = Arc::clone(&self.provider);
        let Some(roots) = &self.trust.roots else {
            return Ok(Arc::new(rustls_platform_verifier::Verifier::new(provider)?));
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let builder = WebPkiServerVerifier::builder_with_provider(store.into(), provider);
        let built = builder.with_crls(self.trust.revocations.clone()).enforce_revocation_expiration().build();
        Ok(built
            .map_err(|error| Error::General(format!("its roots, or the lists of sslcrl, cannot be used: {error}")))?)
    }

    /// The roots that the user has chosen.
    fn named_roots(&self) -> Certificates {
        let from_variable = || read_certificates(Path::new(&std::env::var_os("SSL_CERT_FILE")?), "").ok();
        self.trust.roots.clone().or_else(from_variable).unwrap_or_default()
    }

    /// Fails unless a trusted root vouches for the certificate. Returns whether it has the name in the usual place.
    fn check_issuer(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        now: UnixTime,
    ) -> Result<bool, Error> {
        use CertificateError::*;
        if let Some(own) = old_certificates::of_version_1(own) {
            if !self.trust.revocations.is_empty() {
                return Err(Error::General("sslcrl cannot be checked for a certificate of X.509 version 1".to_owned()));
            }
            let algorithms = &self.provider.signature_verification_algorithms;
            old_certificates::check_chain(&own, chain, &self.named_roots(), now, algorithms)?;
            return Ok(false);
        }
        let usual = self.usual.get_or_init(|| self.make_usual()).clone()?;
        match usual.verify_server_cert(own, chain, name, &[], now) {
            Ok(_) => Ok(true),
            Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => Ok(false),
            // A server that signs its own certificate is trusted by naming that one, while it is valid.
            Err(Error::InvalidCertificate(fault))
                if !matches!(
                    fault,
                    Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } | Revoked
                ) && self.named_roots().iter().any(|named| named[..] == own[..]) =>
            {
                Ok(ParsedCertificate::try_from(own).is_ok_and(|own| verify_server_name(&own, name).is_ok()))
            }
            Err(error) => Err(error),
        }
    }

    /// `None` if it is a certificate that the library can read.
    fn check_old_handshake(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, Error>> {
        let (own, algorithms) =
            (old_certificates::of_version_1(own)?, &self.provider.signature_verification_algorithms);
        Some(match old_certificates::has_signed_handshake(&own, message, signed, algorithms) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_trusted = self.trust.verification == Verification::None
            || self.check_issuer(own, chain, name, now)?
            || self.trust.verification == Verification::Issuer
            || !self.named_roots().is_empty() && old_certificates::has_name(own, name);
        if is_trusted { Ok(ServerCertVerified::assertion()) } else { Err(CertificateError::NotValidForName.into()) }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let usual = || verify_tls12_signature(message, own, signed, &self.provider.signature_verification_algorithms);
        self.check_old_handshake(message, own, signed).unwrap_or_else(usual)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let usual = || verify_tls13_signature(message, own, signed, &self.provider.signature_verification_algorithms);
        self.check_old_handshake(message, own, signed).unwrap_or_else(usual)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
