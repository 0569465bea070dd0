//! Layers around one file's bytes, such as compression. They are told by their first bytes, and they stack.
//! A new one is a file here and a line in [`WRAPPERS`].

pub mod bzip2;
mod gzip;
mod inflation;
pub mod openpgp;
pub mod xz;
pub mod zstd;

use std::io::{self, BufRead, Cursor, Read};

use anyhow::{Result, ensure};

use self::inflation::InflationGuard;
use super::{Blob, Content, ContentHasher, Limits, MAGIC_BYTES, Stream};

const WRAPPERS: [&dyn Wrapper; 5] = [&gzip::Gzip, &zstd::Zstd, &bzip2::Bzip2, &xz::Xz, &openpgp::OpenPgp];
/// A file can be made to unpack to itself.
const MOST_LAYERS: usize = 4;

pub type Packed = Box<dyn BufRead + Send>;

pub trait Wrapper: Sync {
    /// What messages call it.
    fn name(&self) -> &'static str;

    /// The ends that it adds to a file's name, in lower case. They play no part in detection.
    fn extensions(&self) -> &'static [&'static str];

    /// Whether the first bytes are this wrapper's. A short file gives fewer than usual.
    fn matches(&self, magic: &[u8]) -> bool;

    /// Gives what is inside. The stream must fail, and not just end, where the data is cut off or damaged.
    fn open(&self, packed: Packed, file: &Blob, limits: Limits) -> io::Result<Stream>;
}

pub fn is_extension(end: &str) -> bool {
    WRAPPERS.iter().flat_map(|wrapper| wrapper.extensions()).any(|known| end.eq_ignore_ascii_case(known))
}

pub fn is_compression(end: &str) -> bool {
    is_extension(end) && !openpgp::OpenPgp.extensions().iter().any(|own| end.eq_ignore_ascii_case(own))
}

pub fn is_wrapper(magic: &[u8]) -> bool {
    WRAPPERS.iter().any(|wrapper| wrapper.matches(magic))
}

/// Under `pgp_signer`, a file that opens as OpenPGP has that signature.
pub fn is_signed(wrappers: &[&str]) -> bool {
    wrappers.contains(&openpgp::OpenPgp.name())
}

/// Takes off one wrapper after another, each behind the limit on inflation.
pub fn unwrap(blob: &Blob, limits: Limits) -> Result<Content> {
    let (mut magic, mut stream) = peek(blob.stream()?)?;
    let mut guard = InflationGuard::new(blob, limits);
    let mut wrappers = Vec::new();
    while let Some(&wrapper) = WRAPPERS.iter().find(|wrapper| wrapper.matches(&magic)) {
        ensure!(wrappers.len() < MOST_LAYERS, "it is wrapped more than {MOST_LAYERS} times; unpack it first");
        wrappers.push(wrapper.name());
        (magic, stream) = peek(guard.open(wrapper, stream)?)?;
    }
    ensure!(!is_a_key(&magic), "it is a key, a certificate or a signature, and no data; leave it out with exclude");
    let (stream, hasher) = match blob.held().filter(|_| wrappers.is_empty()) {
        Some(bytes) => (stream, ContentHasher::of(bytes)),
        None => ContentHasher::follow(stream),
    };
    Ok(Content { magic, stream, wrappers, hasher })
}

fn is_a_key(magic: &[u8]) -> bool {
    let text = magic.strip_prefix("\u{feff}".as_bytes()).unwrap_or(magic).trim_ascii_start();
    let label = text.strip_prefix(b"-----BEGIN ").and_then(|rest| rest.split(|&byte| byte == b'-').next());
    let ends: [&[u8]; 4] = [b"KEY", b"KEY BLOCK", b"CERTIFICATE", b"SIGNATURE"];
    label.is_some_and(|label| ends.iter().any(|end| label.ends_with(end)))
}

/// Reads the first bytes, and puts them back.
fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut magic = Vec::with_capacity(MAGIC_BYTES as usize);
    stream.by_ref().take(MAGIC_BYTES).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(stream))))
}
