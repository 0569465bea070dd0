//! The keys of `pgp_key`, and why they do not open a message.

use anyhow::{Result, ensure};
use pgp::composed::{Deserializable, Esk, SignedSecretKey};
use pgp::types::{EcdhPublicParams, EcdsaPublicParams, KeyDetails, Password, PublicParams};

use super::armour;

/// Whatever cannot be read is passed over. The library's messages may quote a key, so none is passed on.
pub fn read_all<K: Deserializable>(bytes: &[u8]) -> Vec<K> {
    let mut keys = Vec::new();
    for block in armour::blocks(bytes) {
        if let Ok(found) = K::from_bytes_many(&block[..]) {
            keys.extend(found.map_while(Result::ok));
        }
    }
    keys
}

pub fn unsupported_cipher(key: &PublicParams) -> Option<String> {
    use EcdhPublicParams::{Brainpool256, Brainpool384, Brainpool512};
    match key {
        PublicParams::Elgamal(_) => Some("Elgamal".to_owned()),
        PublicParams::ECDH(Brainpool256 { .. } | Brainpool384 { .. } | Brainpool512 { .. }) => {
            Some("Brainpool".to_owned())
        }
        PublicParams::ECDH(EcdhPublicParams::Unsupported { curve, .. })
        | PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, .. }) => Some(curve.to_string()),
        // The library refuses half of the valid signatures.
        PublicParams::ECDSA(EcdsaPublicParams::Secp256k1 { .. }) => Some("secp256k1".to_owned()),
        PublicParams::Unknown { .. } => Some("of an unknown kind".to_owned()),
        _ => None,
    }
}

/// Unlocks those that the password opens. One that is kept offline is only a stub here, and stays locked.
pub fn read(bytes: &[u8], password: Option<&str>) -> Result<Vec<SignedSecretKey>> {
    let (mut keys, password) = (read_all::<SignedSecretKey>(bytes), Password::from(password.unwrap_or_default()));
    ensure!(!keys.is_empty(), "pgp_key or pgp_key_path holds no private key of a supported kind");
    for key in &mut keys {
        key.primary_key.remove_password(&password).ok();
        for subkey in &mut key.secret_subkeys {
            subkey.key.remove_password(&password).ok();
        }
    }
    Ok(keys)
}

/// If the message is for one of the keys, and yet that one cannot open it.
pub fn obstacle(keys: &[SignedSecretKey], recipients: &[Esk]) -> Option<String> {
    fn of_key(key: &impl KeyDetails, is_locked: bool, recipients: &[Esk]) -> Option<String> {
        let is_for_it = |esk: &Esk| matches!(esk, Esk::PublicKeyEncryptedSessionKey(esk) if esk.match_identity(key));
        recipients.iter().find(|esk| is_for_it(esk))?;
        match unsupported_cipher(key.public_params()) {
            Some(cipher) => {
                Some(format!("its key in pgp_key is {cipher}, which is not supported; RSA and Curve25519 are"))
            }
            None => is_locked.then(|| "password is missing, or does not unlock pgp_key".to_owned()),
        }
    }
    keys.iter().find_map(|key| {
        let mut subkeys = key.secret_subkeys.iter().map(|subkey| &subkey.key);
        let of_subkey = subkeys.find_map(|key| of_key(key, key.secret_params().is_encrypted(), recipients));
        of_subkey.or_else(|| of_key(&key.primary_key, key.primary_key.secret_params().is_encrypted(), recipients))
    })
}
