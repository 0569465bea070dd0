//! Decrypts and verifies a whole message before it gives any byte of it.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pgp::composed::{
    CleartextSignedMessage, DecryptionOptions, Deserializable, Message, SignedPublicKey, SignedSecretKey, TheRing,
    VerificationResult,
};
use pgp::types::{Password, Seipdv1ReadMode, VerifyingKey};

use super::CLEAR_SIGNED;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::interrupt;
use crate::base::panics::contain_library;
use crate::input::wrapper::Packed;
use crate::input::{Blob, Keys, Limits, RandomAccess, Stream};

const NOT_SIGNED: &str = "it has no valid signature by pgp_signer";
const DAMAGED: &str = "its OpenPGP data is cut off or damaged";
/// Encryption, compression and signatures nest.
const MOST_LAYERS: usize = 8;
/// The library holds such a message whole.
const LONGEST_CLEAR_SIGNED: u64 = 256 << 20;

/// The library turns a reader's errors into text, which would make an outage look like damage.
struct Source {
    packed: Packed,
    failure: Arc<OnceLock<FileError>>,
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a file")
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.packed.read(buffer).map_err(|error| self.failure.get_or_init(|| anyhow!(error).into()).clone().into())
    }
}

pub fn open(mut packed: Packed, file: &Blob, limits: Limits) -> Result<Stream> {
    let start = packed.fill_buf()?;
    let spaces = start.len() - start.trim_ascii_start().len();
    packed.consume(spaces);
    let signers = signers(&file.keys)?;
    if packed.fill_buf()?.starts_with(CLEAR_SIGNED) {
        return contain_library(|| clear_signed(packed, &signers));
    }
    let failure = Arc::default();
    let source = io::BufReader::with_capacity(64 << 10, Source { packed, failure: Arc::clone(&failure) });
    let outcome = contain_library(|| read_whole(source, file, limits, &signers));
    outcome.map_err(|error| failure.get().map_or(error, |failure| failure.clone().into()))?.whole()
}

fn read_whole(
    source: io::BufReader<Source>,
    file: &Blob,
    limits: Limits,
    signers: &[SignedPublicKey],
) -> Result<RandomAccess> {
    let (mut message, _) = Message::from_reader(source).ok().context(DAMAGED)?;
    let mut was_encrypted = false;
    for _ in 0..MOST_LAYERS {
        was_encrypted |= message.is_encrypted();
        message = if message.is_encrypted() {
            decrypt(message, &file.keys)?
        } else {
            message.decompress().ok().context(DAMAGED)?
        };
    }
    // A wrong password may show only as data that fails its check.
    let damage = if was_encrypted && file.keys.pgp_key.is_none() {
        format!("{DAMAGED}, or the password is wrong")
    } else {
        DAMAGED.to_owned()
    };
    let (mut plain, mut buffer) = (RandomAccess::spooler(), vec![0; 128 << 10]);
    while let count @ 1.. = message.read(&mut buffer).map_err(|_| anyhow!("{damage}"))? {
        interrupt::check()?;
        plain.push(&buffer[..count])?;
        file.check_inflation(limits, plain.len())?;
    }
    if !signers.is_empty() {
        let mut keys: Vec<&dyn VerifyingKey> = Vec::new();
        for signer in signers {
            keys.push(signer);
            keys.extend(signer.public_subkeys.iter().map(|key| key as &dyn VerifyingKey));
        }
        let results = message.verify_nested(&keys).unwrap_or_default();
        ensure!(results.iter().any(|result| matches!(result, VerificationResult::Valid(_))), NOT_SIGNED);
    }
    Ok(plain.finish())
}

fn decrypt<'a>(message: Message<'a>, keys: &Keys) -> Result<Message<'a>> {
    let (password, none) = (keys.password.as_deref().map(Password::from), Password::empty());
    let secret_keys = keys.unlocked.get_or_init(|| unlock(keys).map_err(|error| error.to_string()));
    let secret_keys = secret_keys.as_ref().map_err(|message| FileError::new(ErrorKind::Refused, message))?;
    // Nothing is handed on before the end has been checked, so the library need not hold it all in memory.
    let decrypt_options =
        DecryptionOptions::new().enable_gnupg_aead().set_seipdv1_read_mode(Seipdv1ReadMode::Streaming);
    let ring = TheRing {
        secret_keys: secret_keys.iter().collect(),
        key_passwords: vec![&none],
        message_password: password.iter().collect(),
        session_keys: Vec::new(),
        decrypt_options,
    };
    match message.decrypt_the_ring(ring, true) {
        Ok((message, _)) => Ok(message),
        Err(_) if password.is_none() && secret_keys.is_empty() => {
            bail!("it is encrypted; set pgp_key or pgp_key_path, or password if it has no key")
        }
        Err(pgp::errors::Error::MissingKey) => bail!("neither pgp_key nor password opens it"),
        Err(_) => bail!("{DAMAGED}, has no integrity check, or is not for this pgp_key or password"),
    }
}

/// The library's messages may quote a key, so none is passed on.
fn read_keys<K: Deserializable>(bytes: &[u8]) -> Option<Vec<K>> {
    let keys: Vec<K> = K::from_reader_many(bytes).ok()?.0.collect::<Result<_, _>>().ok()?;
    Some(keys).filter(|keys| !keys.is_empty())
}

fn unlock(keys: &Keys) -> Result<Vec<SignedSecretKey>> {
    let Some(bytes) = &keys.pgp_key else { return Ok(Vec::new()) };
    let mut secret_keys =
        read_keys::<SignedSecretKey>(bytes).context("pgp_key or pgp_key_path holds no private key")?;
    let (password, mut has_unlocked) = (Password::from(keys.password.as_deref().unwrap_or_default()), false);
    // A key that is kept offline is only a stub here, and cannot be unlocked.
    for key in &mut secret_keys {
        has_unlocked |= key.primary_key.remove_password(&password).is_ok();
        for subkey in &mut key.secret_subkeys {
            has_unlocked |= subkey.key.remove_password(&password).is_ok();
        }
    }
    ensure!(has_unlocked, "password is missing, or does not unlock pgp_key");
    Ok(secret_keys)
}

fn signers(keys: &Keys) -> Result<Vec<SignedPublicKey>> {
    let Some(bytes) = &keys.pgp_signer else { return Ok(Vec::new()) };
    Ok(read_keys(bytes).ok_or_else(|| FileError::new(ErrorKind::Refused, "pgp_signer holds no public key"))?)
}

fn clear_signed(packed: Packed, signers: &[SignedPublicKey]) -> Result<Stream> {
    let mut bytes = Vec::new();
    packed.take(LONGEST_CLEAR_SIGNED).read_to_end(&mut bytes)?;
    let (message, _) = CleartextSignedMessage::from_armor(&bytes[..]).ok().context(DAMAGED)?;
    let has_signed = |signer: &SignedPublicKey| {
        message.verify(signer).is_ok() || signer.public_subkeys.iter().any(|key| message.verify(key).is_ok())
    };
    ensure!(signers.is_empty() || signers.iter().any(has_signed), NOT_SIGNED);
    Ok(Box::new(Cursor::new(message.signed_text())))
}
