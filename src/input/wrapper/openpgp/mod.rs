//! OpenPGP messages: encrypted, signed or both, in binary or in armour.

#[cfg(feature = "encryption")]
mod armour;
#[cfg(feature = "encryption")]
mod keys;
#[cfg(feature = "encryption")]
mod message;
#[cfg(feature = "encryption")]
mod signers;

use std::io;

use super::{Packed, Wrapper};
use crate::base::file_error::FileError;
use crate::input::{Blob, Limits, Stream};

pub struct OpenPgp;

const CLEAR_SIGNED: &[u8] = b"-----BEGIN PGP SIGNED MESSAGE-----";

/// The tag of the first packet, and its body (RFC 9580, section 4.2).
fn first_packet(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let (tag, length_bytes) = match *bytes {
        [first @ 0xC0..=0xFF, length, ..] => (
            first & 0x3F,
            match length {
                0 => return None,
                192..224 => 2,
                255 => 5,
                _ => 1,
            },
        ),
        [first @ 0x80..0xC0, ..] => (first >> 2 & 0xF, [1, 2, 4, 0][usize::from(first & 3)]),
        _ => return None,
    };
    Some((tag, bytes.get(1 + length_bytes..)?))
}

/// Lines of text may stand before an encrypted message. With a quote among them, it is a table's cell.
fn starts_with_armour(magic: &[u8]) -> bool {
    let text = encoding_rs::UTF_8.decode(magic).0;
    let before = text.split_once("-----BEGIN PGP MESSAGE-----").map(|(before, _)| before);
    text.trim_start().as_bytes().starts_with(CLEAR_SIGNED)
        || before
            .is_some_and(|before| before.trim().is_empty() || before.ends_with('\n') && !before.contains(['"', '<']))
}

impl Wrapper for OpenPgp {
    fn name(&self) -> &'static str {
        "OpenPGP"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["gpg", "pgp", "asc"]
    }

    /// Each packet's first bytes include a control character, so no text passes for one.
    fn matches(&self, magic: &[u8]) -> bool {
        starts_with_armour(magic)
            || matches!(
                first_packet(magic),
                // A session key for a public key or for a password, a signature, compressed data, and a marker.
                Some(
                    (1, [3 | 6, ..])
                        | (3, [4..=6, 1..=40, ..])
                        | (4, [3 | 6, 0 | 1, ..])
                        | (8, [1..=3, ..])
                        | (10, [b'P', b'G', b'P', ..])
                )
            )
    }

    fn open(&self, packed: Packed, file: &Blob, limits: Limits) -> io::Result<Stream> {
        Ok(open(packed, file, limits).map_err(FileError::from)?)
    }
}

#[cfg(feature = "encryption")]
pub use self::message::Keyring;
#[cfg(feature = "encryption")]
use self::message::open;

#[cfg(not(feature = "encryption"))]
fn open(_: Packed, _: &Blob, _: Limits) -> anyhow::Result<Stream> {
    Err(crate::base::error::not_built_with("encryption"))
}
