//! Decrypts and verifies a whole message before it gives any byte of it.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pgp::composed::{
    CleartextSignedMessage, DecryptionOptions, Edata, Message, SignedSecretKey, TheRing, VerificationResult,
};
use pgp::types::{Password, Seipdv1ReadMode};

use super::armour::Armour;
use super::signers::{self, Signer};
use super::{CLEAR_SIGNED, keys};
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::interrupt;
use crate::base::panics::contain_library;
use crate::input::wrapper::Packed;
use crate::input::{Blob, Keys, Limits, RandomAccess, Stream};

const DAMAGED: &str = "its OpenPGP data is cut off or damaged";
const SEVERAL: &str = "it holds more than one OpenPGP message; each needs a file of its own";
/// Encryption, compression and signatures nest.
const MOST_LAYERS: usize = 8;
/// A clear-signed message, and one in UTF-16, is held whole.
const LONGEST_HELD: u64 = 256 << 20;

/// An entry's keys once they are read. Unlocking one is slow on purpose, so it is done once.
#[derive(Default)]
pub struct Keyring {
    secret: OnceLock<Result<Vec<SignedSecretKey>, FileError>>,
    signers: OnceLock<Result<Vec<Signer>, FileError>>,
}

fn read_once<'a, K>(
    slot: &'a OnceLock<Result<Vec<K>, FileError>>,
    bytes: Option<&[u8]>,
    read: impl Fn(&[u8]) -> Result<Vec<K>>,
) -> Result<&'a [K]> {
    let refused = |error: anyhow::Error| FileError::new(ErrorKind::Refused, error.to_string());
    Ok(slot.get_or_init(|| bytes.map_or(Ok(Vec::new()), read).map_err(refused)).as_ref().map_err(FileError::clone)?)
}

/// The library turns a reader's errors into text, which would make an outage look like damage.
struct Source<'a> {
    bytes: &'a mut (dyn Read + Send),
    failure: &'a OnceLock<FileError>,
}

impl std::fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a file")
    }
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).map_err(|error| self.failure.get_or_init(|| anyhow!(error).into()).clone().into())
    }
}

fn hold(text: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = text.take(LONGEST_HELD).read_to_end(&mut bytes)? as u64;
    ensure!(
        length < LONGEST_HELD,
        "its armour is past the limit of {} MiB; sign it without --clearsign",
        LONGEST_HELD >> 20
    );
    Ok(bytes)
}

pub fn open(mut packed: Packed, file: &Blob, limits: Limits) -> Result<Stream> {
    let signer = file.keys.pgp_signer.as_deref();
    let signers = signer.map(|_| read_once(&file.keys.pgp.signers, signer, signers::read)).transpose()?;
    match *packed.fill_buf()? {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            packed = Box::new(Cursor::new(encoding_rs::UTF_8.decode(&hold(packed)?).0.into_owned()));
        }
        [0xEF, 0xBB, 0xBF, ..] => {}
        [0x80..=0xFF, ..] => return read_message(&mut packed, file, limits, signers),
        _ => {}
    }
    let mut armour = Armour::before_first(packed);
    armour.advance()?;
    let is_clear = armour.starts_with(CLEAR_SIGNED);
    let plain = match is_clear {
        true => contain_library(|| clear_signed(&hold(&mut armour)?, signers))?,
        false => read_message(&mut armour, file, limits, signers)?,
    };
    let rest = armour.advance()?;
    ensure!(!rest.ends_in_armour, SEVERAL);
    ensure!(!is_clear || !rest.has_words, "it has text after its signature, which that does not cover");
    Ok(plain)
}

fn read_message(
    bytes: &mut (dyn Read + Send),
    file: &Blob,
    limits: Limits,
    signers: Option<&[Signer]>,
) -> Result<Stream> {
    let failure = OnceLock::new();
    let source = io::BufReader::with_capacity(64 << 10, Source { bytes, failure: &failure });
    let outcome = contain_library(|| read_whole(source, file, limits, signers));
    outcome.map_err(|error| failure.get().map_or(error, |failure| failure.clone().into()))?.whole()
}

fn read_whole(
    source: io::BufReader<Source>,
    file: &Blob,
    limits: Limits,
    signers: Option<&[Signer]>,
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
    let explain = |error: io::Error| match error.to_string() {
        text if text.contains("trailing packet") => anyhow!(SEVERAL),
        // A wrong password may show only as data that fails its check.
        _ if was_encrypted && file.keys.pgp_key.is_none() => anyhow!("{DAMAGED}, or the password is wrong"),
        _ => anyhow!(DAMAGED),
    };
    let (mut plain, mut buffer) = (RandomAccess::spooler(), vec![0; 128 << 10]);
    while let count @ 1.. = message.read(&mut buffer).map_err(explain)? {
        interrupt::check()?;
        plain.push(&buffer[..count])?;
        file.check_inflation(limits, plain.len())?;
    }
    if let Some(signers) = signers {
        signers::check(signers, |key| match message.verify_nested(&[key.as_dyn()]).ok()?.pop()? {
            VerificationResult::Valid(signature) => Some(signature),
            VerificationResult::Invalid => None,
        })?;
    }
    Ok(plain.finish())
}

fn decrypt<'a>(message: Message<'a>, keys: &Keys) -> Result<Message<'a>> {
    let (password, none) = (keys.password.as_deref().map(Password::from), Password::empty());
    let read = |bytes: &[u8]| keys::read(bytes, keys.password.as_deref());
    let secret_keys = read_once(&keys.pgp.secret, keys.pgp_key.as_deref(), read)?;
    let Message::Encrypted { esk, edata, .. } = &message else { return Ok(message) };
    if matches!(edata, Edata::SymEncryptedData { .. }) {
        bail!(
            "it is encrypted with no integrity check (MDC), so a change would go unseen; its sender must turn that on"
        );
    }
    let obstacle = keys::obstacle(secret_keys, esk);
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
    match (message.decrypt_the_ring(ring, true), obstacle) {
        (Ok((message, _)), _) => Ok(message),
        (_, Some(obstacle)) => Err(FileError::new(ErrorKind::Refused, obstacle).into()),
        _ if password.is_none() && secret_keys.is_empty() => {
            bail!("it is encrypted; set pgp_key or pgp_key_path, or password if it has no key")
        }
        (Err(pgp::errors::Error::MissingKey), _) => bail!("neither pgp_key nor password opens it"),
        _ => bail!("{DAMAGED}, or is not for this pgp_key or password"),
    }
}

fn clear_signed(bytes: &[u8], signers: Option<&[Signer]>) -> Result<Stream> {
    let (message, _) = CleartextSignedMessage::from_armor(bytes).ok().context(DAMAGED)?;
    let text = message.signed_text();
    if let Some(signers) = signers {
        let signatures = || message.signatures().iter();
        signers::check(signers, |key| signatures().find(|own| key.has_signed(own, text.as_bytes())).cloned())?;
    }
    Ok(Box::new(Cursor::new(text)))
}
