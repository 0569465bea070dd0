//! The keys of `pgp_signer`, and whether a signature by one of them counts, as GnuPG judges it.

use std::sync::Once;

use anyhow::{Result, bail, ensure};
use pgp::composed::{DetachedSignature, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{PublicKey, PublicSubkey, Signature, SignatureType};
use pgp::types::{KeyDetails, Tag, Timestamp, VerifyingKey};

use super::keys::{read_all, unsupported_cipher};
use crate::base::log;

pub enum Key {
    Primary(PublicKey),
    Sub(PublicSubkey),
}

impl Key {
    pub fn as_dyn(&self) -> &dyn VerifyingKey {
        match self {
            Self::Primary(key) => key,
            Self::Sub(key) => key,
        }
    }

    pub fn has_signed(&self, signature: &Signature, text: &[u8]) -> bool {
        let is_of_a_document = matches!(signature.typ(), Some(SignatureType::Text | SignatureType::Binary));
        is_of_a_document
            && match self {
                Self::Primary(key) => signature.verify(key, text).is_ok(),
                Self::Sub(key) => signature.verify(key, text).is_ok(),
            }
    }
}

/// A key that may sign.
pub struct Signer {
    key: Key,
    is_revoked: bool,
    has_expired: bool,
    has_warned: Once,
}

fn has_passed(start: Option<Timestamp>, lifetime: Option<pgp::types::ExpirationDuration>) -> bool {
    let (start, lifetime) =
        (start.map_or(0, |start| start.as_secs()), lifetime.and_then(|lifetime| lifetime.as_secs()).unwrap_or(0));
    lifetime > 0 && u64::from(start) + u64::from(lifetime) < u64::from(Timestamp::now().as_secs())
}

/// Keys from before 2000 do not say what they are for.
fn allows_signing(binding: &Signature) -> bool {
    let uses = binding.key_flags();
    uses.sign() || !(uses.certify() || uses.encrypt_comms() || uses.encrypt_storage() || uses.authentication())
}

/// A file may have several exports of one key, and revocations that stand alone. Together they say how it stands.
pub fn read(bytes: &[u8]) -> Result<Vec<Signer>> {
    let (exports, revocations) = (read_all::<SignedPublicKey>(bytes), read_all::<DetachedSignature>(bytes));
    ensure!(!exports.is_empty(), "pgp_signer holds no public key");
    let mut signers = Vec::new();
    for SignedPublicKey { primary_key: primary, public_subkeys, .. } in &exports {
        let alike: Vec<_> = exports.iter().filter(|other| other.fingerprint() == primary.fingerprint()).collect();
        let revokes = |signature: &Signature| {
            signature.typ() == Some(SignatureType::KeyRevocation) && signature.verify_key(primary).is_ok()
        };
        let is_revoked = alike.iter().any(|export| !export.details.revocation_signatures.is_empty())
            || revocations.iter().any(|alone| revokes(&alone.signature));
        let mut bindings = Vec::new();
        for user in alike.iter().flat_map(|export| &export.details.users) {
            let is_own =
                |signature: &&Signature| signature.verify_certification(primary, Tag::UserId, &user.id).is_ok();
            let binds = |signature: &&Signature| signature.typ() != Some(SignatureType::CertRevocation);
            bindings.extend(user.signatures.iter().filter(binds).filter(is_own));
        }
        let direct = alike.iter().flat_map(|export| &export.details.direct_signatures);
        bindings.extend(direct.filter(|signature| signature.verify_key(primary).is_ok()));
        let binding = bindings.into_iter().max_by_key(|signature| signature.created());
        let has_expired = has_passed(Some(primary.created_at()), binding.and_then(Signature::key_expiration_time));
        if binding.is_none_or(allows_signing) {
            signers.push(Signer {
                key: Key::Primary(primary.clone()),
                is_revoked,
                has_expired,
                has_warned: Once::new(),
            });
        }
        for subkey in public_subkeys.iter().filter(|subkey| subkey.verify_bindings(primary).is_ok()) {
            let copies = alike.iter().flat_map(|export| &export.public_subkeys).filter(|other| other.key == subkey.key);
            let (revoked, bound): (Vec<_>, Vec<_>) = copies
                .flat_map(|copy| &copy.signatures)
                .partition(|signature| signature.typ() == Some(SignatureType::SubkeyRevocation));
            let binding = bound.into_iter().max_by_key(|signature| signature.created());
            if binding.is_none_or(allows_signing) {
                let lifetime = binding.and_then(Signature::key_expiration_time);
                signers.push(Signer {
                    key: Key::Sub(subkey.key.clone()),
                    is_revoked: is_revoked || !revoked.is_empty(),
                    has_expired: has_expired || has_passed(Some(subkey.key.created_at()), lifetime),
                    has_warned: Once::new(),
                });
            }
        }
    }
    Ok(signers)
}

/// `signature_by` gives the message's valid signature by a key, if it has one.
pub fn check(signers: &[Signer], signature_by: impl Fn(&Key) -> Option<Signature>) -> Result<()> {
    let mut fault = "it has no valid signature by pgp_signer".to_owned();
    for signer in signers {
        let key = signer.key.as_dyn().legacy_key_id().to_string().to_uppercase();
        let Some(signature) = signature_by(&signer.key) else {
            if let Some(cipher) = unsupported_cipher(signer.key.as_dyn().public_params()) {
                fault = format!(
                    "its signature cannot be checked: the key {key} of pgp_signer is {cipher}, which is not supported"
                );
            }
            continue;
        };
        if signer.is_revoked {
            bail!("it is signed by the key {key} of pgp_signer, which is revoked");
        } else if has_passed(signature.created(), signature.signature_expiration_time()) {
            bail!("its signature by pgp_signer has expired");
        } else if signature.hash_alg() == Some(HashAlgorithm::Md5) {
            bail!("its signature by pgp_signer uses MD5, which proves nothing");
        } else if signer.has_expired {
            signer
                .has_warned
                .call_once(|| log::warn(format!("the key {key} of pgp_signer has expired; ask for its renewal")));
        }
        return Ok(());
    }
    bail!(fault)
}
