//! Opens a workbook that has a password, by MS-OFFCRYPTO. Its "agile" way names a cipher and a hash, and its
//! "standard" way is that of Excel 2007. The crates for this read only what Excel itself writes by default.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::cipher::{self, DecryptingKey, DecryptionContext, UnboundCipherKey};
use aws_lc_rs::digest::{self, Algorithm};
use base64::Engine;
use quick_xml::events::Event;

use crate::input::{Keys, RandomAccess, Seekable};

const DAMAGED: &str = "it is password-protected, and damaged";
/// Excel uses this one for a workbook that is only protected against changes.
const USUAL_PASSWORD: &str = "VelvetSweatshop";
const SEGMENT_BYTES: usize = 4096;
const BLOCK_BYTES: usize = 16;
const MOST_ROUNDS: u32 = 10_000_000;
// What each of the three keys that a password gives is derived with.
const FOR_VERIFIER: [u8; 8] = [0xFE, 0xA7, 0xD2, 0x76, 0x3B, 0x4B, 0x9E, 0x79];
const FOR_ITS_HASH: [u8; 8] = [0xD7, 0xAA, 0x0F, 0x6D, 0x30, 0x61, 0x34, 0x4E];
const FOR_KEY: [u8; 8] = [0x14, 0x6E, 0x0B, 0xE7, 0xAB, 0xAC, 0xD0, 0xD6];

fn hash(algorithm: &'static Algorithm, parts: &[&[u8]]) -> Vec<u8> {
    digest::digest(algorithm, &parts.concat()).as_ref().to_vec()
}

fn stretch(algorithm: &'static Algorithm, salt: &[u8], password: &str, rounds: u32) -> Vec<u8> {
    let password: Vec<u8> = password.encode_utf16().flat_map(u16::to_le_bytes).collect();
    (0..rounds).fold(hash(algorithm, &[salt, &password]), |last, round| hash(algorithm, &[&round.to_le_bytes(), &last]))
}

fn fitted(mut bytes: Vec<u8>, length: usize) -> Vec<u8> {
    bytes.resize(length, 0x36);
    bytes
}

/// AES, with blocks that are chained if there is a vector to start from.
fn decrypt(key: &[u8], vector: Option<Vec<u8>>, bytes: &mut [u8]) -> Result<()> {
    let cipher = match key.len() {
        16 => &cipher::AES_128,
        24 => &cipher::AES_192,
        _ => &cipher::AES_256,
    };
    let key = UnboundCipherKey::new(cipher, key).ok().context(DAMAGED)?;
    let outcome = match vector.map(|vector| <[u8; BLOCK_BYTES]>::try_from(fitted(vector, BLOCK_BYTES))) {
        Some(Ok(vector)) => DecryptingKey::cbc(key)?.decrypt(bytes, DecryptionContext::Iv128(vector.into())),
        _ => DecryptingKey::ecb(key)?.decrypt(bytes, DecryptionContext::None),
    };
    outcome.map(drop).ok().context(DAMAGED)
}

/// One element of the agile way's description.
struct Parameters(HashMap<String, String>);

impl Parameters {
    fn find(xml: &[u8], attribute: &str, lacks: &str) -> Result<Self> {
        let mut reader = quick_xml::Reader::from_str(str::from_utf8(xml).context(DAMAGED)?);
        loop {
            match reader.read_event().context(DAMAGED)? {
                Event::Start(element) | Event::Empty(element) => {
                    let pairs = element
                        .attributes()
                        .flatten()
                        .map(|pair| (pair.key.as_ref().to_owned(), pair.value.into_owned()));
                    let found = Self(pairs.collect());
                    if found.0.contains_key(attribute) && !found.0.contains_key(lacks) {
                        return found.checked();
                    }
                }
                Event::Eof => bail!("it is locked with a certificate, and not with a password"),
                _ => {}
            }
        }
    }

    fn checked(self) -> Result<Self> {
        let (cipher, chaining) = (self.text("cipherAlgorithm")?, self.text("cipherChaining")?);
        ensure!(
            (cipher, chaining) == ("AES", "ChainingModeCBC"),
            "it is locked with the cipher {cipher} ({chaining}), which is not supported; AES in CBC mode is"
        );
        Ok(self)
    }

    fn text(&self, name: &str) -> Result<&str> {
        self.0.get(name).map(String::as_str).context(DAMAGED)
    }

    fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        base64::engine::general_purpose::STANDARD.decode(self.text(name)?).context(DAMAGED)
    }

    fn key_bytes(&self) -> Result<usize> {
        Ok(self.text("keyBits")?.parse::<u16>().context(DAMAGED)? as usize / 8)
    }

    fn hash(&self) -> Result<&'static Algorithm> {
        Ok(match self.text("hashAlgorithm")?.replace('-', "").as_str() {
            "SHA1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            "SHA256" => &digest::SHA256,
            "SHA384" => &digest::SHA384,
            "SHA512" => &digest::SHA512,
            other => bail!("it is locked with the hash {other}, which is not supported; SHA-1 and SHA-2 are"),
        })
    }
}

/// Each way returns false if the password is wrong.
fn agile(xml: &[u8], password: &str, package: &mut [u8]) -> Result<bool> {
    let (lock, data) = (Parameters::find(xml, "spinCount", "")?, Parameters::find(xml, "saltValue", "spinCount")?);
    let rounds = lock.text("spinCount")?.parse().ok().filter(|rounds| *rounds <= MOST_ROUNDS).context(DAMAGED)?;
    let (algorithm, salt) = (lock.hash()?, lock.bytes("saltValue")?);
    let stretched = stretch(algorithm, &salt, password, rounds);
    let open = |name: &str, purpose: &[u8]| {
        let (key, mut bytes) = (fitted(hash(algorithm, &[&stretched, purpose]), lock.key_bytes()?), lock.bytes(name)?);
        decrypt(&key, Some(salt.clone()), &mut bytes).map(|()| bytes)
    };
    let verifier = fitted(open("encryptedVerifierHashInput", &FOR_VERIFIER)?, salt.len());
    if !open("encryptedVerifierHashValue", &FOR_ITS_HASH)?.starts_with(&hash(algorithm, &[&verifier])) {
        return Ok(false);
    }
    let (key, salt) = (fitted(open("encryptedKeyValue", &FOR_KEY)?, data.key_bytes()?), data.bytes("saltValue")?);
    for (number, segment) in (0u32..).zip(package.chunks_mut(SEGMENT_BYTES)) {
        decrypt(&key, Some(hash(data.hash()?, &[&salt, &number.to_le_bytes()])), segment)?;
    }
    Ok(true)
}

fn standard(info: &[u8], password: &str, package: &mut [u8]) -> Result<bool> {
    const AES: std::ops::RangeInclusive<usize> = 0x660E..=0x6610;
    let number = |at: usize| Some(u32::from_le_bytes(*info.get(at..)?.first_chunk()?) as usize);
    let (header_bytes, cipher, key_bits) = (number(0).context(DAMAGED)?, number(12), number(20).context(DAMAGED)?);
    ensure!(
        cipher.is_some_and(|cipher| AES.contains(&cipher)),
        "it is locked with the cipher RC4, which is not supported"
    );
    let fields = info.get(4 + header_bytes..).and_then(<[u8]>::first_chunk::<72>).context(DAMAGED)?;
    let (salt, mut verifier, mut its_hash) = (&fields[4..20], fields[20..36].to_vec(), fields[40..].to_vec());
    let sha1 = &digest::SHA1_FOR_LEGACY_USE_ONLY;
    let stretched = hash(sha1, &[&stretch(sha1, salt, password, 50_000), &[0; 4]]);
    let half = |pad: u8| hash(sha1, &[&(0..64).map(|at| pad ^ stretched.get(at).unwrap_or(&0)).collect::<Vec<u8>>()]);
    let key = fitted([half(0x36), half(0x5C)].concat(), key_bits.min(512) / 8);
    decrypt(&key, None, &mut verifier)?;
    decrypt(&key, None, &mut its_hash)?;
    decrypt(&key, None, package)?;
    Ok(its_hash.starts_with(&hash(sha1, &[&verifier])))
}

pub fn unlock(bytes: &RandomAccess, keys: &Keys) -> Result<Vec<u8>> {
    let mut container = cfb::CompoundFile::open(Seekable::new(bytes.clone())).context(DAMAGED)?;
    let mut read = |name: &str| {
        let mut stream = Vec::new();
        container.open_stream(name).and_then(|own| own.take(bytes.len()).read_to_end(&mut stream)).context(DAMAGED)?;
        let rest = stream.split_off(stream.len().min(8));
        anyhow::Ok((<[u8; 8]>::try_from(stream).ok().context(DAMAGED)?, rest))
    };
    let ((version, info), (length, mut package)) = (read("EncryptionInfo")?, read("EncryptedPackage")?);
    package.truncate(package.len() / BLOCK_BYTES * BLOCK_BYTES);
    let password = keys.password.as_deref().unwrap_or(USUAL_PASSWORD);
    let is_right = match version {
        [4, 0, 4, 0, ..] => agile(&info, password, &mut package)?,
        [2..=4, 0, 2, 0, ..] => standard(&info, password, &mut package)?,
        _ => bail!("it is locked by another program's own cipher, which is not supported"),
    };
    ensure!(is_right, keys.refusal());
    package.truncate(u64::from_le_bytes(length).try_into().unwrap_or(usize::MAX));
    Ok(package)
}
