//! What OpenSSL accepts and the TLS library does not: a certificate of version 1, as `openssl x509 -req` makes, and a
//! name that stands only in the subject. They count only under roots that the user has named.

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

pub fn of_version_1(certificate: &CertificateDer) -> Option<Certificate> {
    Certificate::from_der(certificate).ok().filter(|parsed| parsed.tbs_certificate.version == Version::V1)
}

/// The library names an algorithm by its DER, less the outer tag and length.
fn is_named(algorithm: &AlgorithmIdentifierOwned, id: &[u8]) -> bool {
    algorithm.to_der().is_ok_and(|der| AnyRef::from_der(&der).is_ok_and(|outer| outer.value() == id))
}

fn has_signed(signer: &Certificate, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    is_named(&key.algorithm, &algorithm.public_key_alg_id())
        && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
}

pub fn has_signed_handshake(
    own: &Certificate,
    message: &[u8],
    signed: &DigitallySignedStruct,
    supported: &WebPkiSupportedAlgorithms,
) -> bool {
    let of_scheme = supported.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
    of_scheme
        .flat_map(|(_, algorithms)| *algorithms)
        .any(|&algorithm| has_signed(own, algorithm, message, signed.signature()))
}

fn has_issued(issuer: &Certificate, issued: &Certificate, supported: &WebPkiSupportedAlgorithms) -> bool {
    let Ok(message) = issued.tbs_certificate.to_der() else { return false };
    let mut algorithms =
        supported.all.iter().filter(|algorithm| is_named(&issued.signature_algorithm, &algorithm.signature_alg_id()));
    issuer.tbs_certificate.subject == issued.tbs_certificate.issuer
        && algorithms.any(|&algorithm| has_signed(issuer, algorithm, &message, issued.signature.raw_bytes()))
}

/// Whether it may sign a chain with this many authorities below it. Limits on names are not followed, so they forbid it.
fn is_authority(certificate: &Certificate, below: usize) -> bool {
    let fields = &certificate.tbs_certificate;
    let allows =
        |limits: BasicConstraints| limits.ca && limits.path_len_constraint.is_none_or(|most| below <= most.into());
    fields.get().is_ok_and(|limits| limits.is_some_and(|(_, limits)| allows(limits)))
        && fields.get::<KeyUsage>().is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
        && fields.get::<NameConstraints>().is_ok_and(|limits| limits.is_none())
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => Err(CertificateError::NotValidYet),
        now if now > validity.not_after.to_unix_duration().as_secs() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

/// Follows the issuers of `own` through the server's chain, up to one of the roots.
pub fn check_chain(
    own: &Certificate,
    chain: &[CertificateDer],
    roots: &[CertificateDer],
    now: UnixTime,
    supported: &WebPkiSupportedAlgorithms,
) -> Result<(), CertificateError> {
    let parse = |all: &[CertificateDer]| Vec::from_iter(all.iter().filter_map(|der| Certificate::from_der(der).ok()));
    let (chain, roots, mut issued) = (parse(chain), parse(roots), own);
    for below in 0..=chain.len() {
        check_dates(issued, now)?;
        let is_root = |root: &&Certificate| {
            *root == issued
                || (root.tbs_certificate.version == Version::V1 || is_authority(root, below))
                    && has_issued(root, issued, supported)
        };
        if let Some(root) = roots.iter().find(is_root) {
            return check_dates(root, now);
        }
        let issuer = chain.iter().find(|issuer| is_authority(issuer, below) && has_issued(issuer, issued, supported));
        issued = issuer.ok_or(CertificateError::UnknownIssuer)?;
    }
    Err(CertificateError::UnknownIssuer)
}

/// As libpq has it: the subject counts unless there are alternative names of the host's own kind.
pub fn has_name(own: &CertificateDer, host: &ServerName) -> bool {
    let Ok(Certificate { tbs_certificate: fields, .. }) = Certificate::from_der(own) else { return false };
    let Ok(alternatives) = fields.get::<SubjectAltName>() else { return false };
    let (is_address, host) = (matches!(host, ServerName::IpAddress(_)), host.to_str());
    let (mut names, mut has_own_kind) = (Vec::new(), false);
    for alternative in alternatives.iter().flat_map(|(_, all)| &all.0) {
        match alternative {
            GeneralName::DnsName(name) => {
                names.push(name.as_bytes());
                has_own_kind |= !is_address;
            }
            GeneralName::IpAddress(_) => has_own_kind |= is_address,
            _ => {}
        }
    }
    if !has_own_kind {
        let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
        names.extend(attributes.find(|attribute| attribute.oid == COMMON_NAME).map(|name| name.value.value()));
    }
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    let mut spellings = [Some(&*host), wildcard.as_deref()].into_iter().flatten();
    spellings.any(|spelling| names.iter().any(|name| name.eq_ignore_ascii_case(spelling.as_bytes())))
}
