//! OpenPGP messages: encrypted, signed or both, in binary or in armour.

#[cfg(feature = "encryption")]
mod message;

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

impl Wrapper for OpenPgp {
    fn name(&self) -> &'static str {
        "OpenPGP"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["gpg", "pgp", "asc"]
    }

    /// Each packet's first bytes include a control character, so no text passes for one.
    fn matches(&self, magic: &[u8]) -> bool {
        let text = magic.trim_ascii_start();
        text.starts_with(b"-----BEGIN PGP MESSAGE-----")
            || text.starts_with(CLEAR_SIGNED)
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
use self::message::open;

#[cfg(not(feature = "encryption"))]
fn open(_: Packed, _: &Blob, _: Limits) -> anyhow::Result<Stream> {
    Err(crate::base::error::not_built_with("encryption"))
}
