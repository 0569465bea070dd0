//! The layout of an index file.
//!
//! `TABLE.GENERATION.lakeindex` starts with `lakeidx1`, a hash of the key's names and types, and the number of keys. Then
//! come 32 bytes for each key, in order: its 128-bit hash, its row's place, and its row's hash. Then comes a line for each
//! row with its key as JSON members, and last a checksum of eight bytes.
//!
//! A run stores its index before it sends a row, and compares with every index from the state's on. It removes only older ones.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Take, Write};

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::Xxh3;

use crate::input::{ContentHasher, Stream};

const MAGIC: &[u8; 8] = b"lakeidx1";
const BUFFER_BYTES: usize = 256 << 10;

/// One key of a table. They sort by key, and the rows of one key by their place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub key: [u64; 2],
    /// Among the rows of all files, from 0. It is also the line that has the key's text.
    pub place: u64,
    pub row_hash: u64,
}

struct Checksummed<W> {
    out: W,
    hasher: Xxh3,
}

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.out.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// `key_signature` stands for the names and types of the key's columns.
pub fn write(out: impl Write, key_signature: u64, entries: &[Entry], mut key_lines: impl Read) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, Checksummed { out, hasher: Xxh3::new() });
    out.write_all(MAGIC)?;
    out.write_all(&key_signature.to_le_bytes())?;
    out.write_all(&(entries.len() as u64).to_le_bytes())?;
    for entry in entries {
        out.write_all([entry.key[0], entry.key[1], entry.place, entry.row_hash].map(u64::to_le_bytes).as_flattened())?;
    }
    io::copy(&mut key_lines, &mut out)?;
    let Checksummed { mut out, hasher } = out.into_inner()?;
    out.write_all(&hasher.digest().to_le_bytes())
}

/// Gives the entries, and then the texts of some keys. Nothing counts until `finish` has passed.
pub struct IndexReader {
    body: BufReader<Take<Stream>>,
    hasher: ContentHasher,
    pub key_signature: u64,
    pub keys: u64,
}

fn read_numbers<const N: usize>(source: &mut impl Read) -> io::Result<[u64; N]> {
    let mut bytes = [[0; 8]; N];
    source.read_exact(bytes.as_flattened_mut())?;
    Ok(bytes.map(u64::from_le_bytes))
}

impl IndexReader {
    pub fn open(stream: Stream, size: u64) -> Result<Self> {
        let (stream, hasher) = ContentHasher::follow(stream);
        let mut body = BufReader::with_capacity(BUFFER_BYTES, stream.take(size.saturating_sub(8)));
        let [magic, key_signature, keys] = read_numbers(&mut body)?;
        ensure!(magic.to_le_bytes() == *MAGIC, "it is no index of this release");
        Ok(Self { body, hasher, key_signature, keys })
    }

    pub fn next_entry(&mut self) -> io::Result<Entry> {
        let [first, second, place, row_hash] = read_numbers(&mut self.body)?;
        Ok(Entry { key: [first, second], place, row_hash })
    }

    /// Copies the lines of these places, which are in order, and checks the whole file.
    pub fn finish(mut self, places: &[u64], out: &mut impl Write) -> Result<()> {
        let (mut next, mut line) = (0, Vec::new());
        for &place in places {
            while next < place && self.body.skip_until(b'\n')? > 0 {
                next += 1;
            }
            line.clear();
            ensure!(self.body.read_until(b'\n', &mut line)? > 1, "a key is missing from it");
            out.write_all(&line)?;
            next += 1;
        }
        io::copy(&mut self.body, &mut io::sink())?;
        let hash = self.hasher.digest().hash;
        ensure!(read_numbers(&mut self.body.into_inner().into_inner())? == [hash], "it fails its checksum");
        Ok(())
    }
}
