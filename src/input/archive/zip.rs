//! The members of a zip archive as files. Each is read by its own range of the archive.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use flate2::CrcReader;
use zip::ZipArchive;
use zip::result::ZipError;

use super::{Archive, ListedMember, MemberReader};
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::panics::contain_library;
use crate::input::shared_copy::SharedCopy;
use crate::input::wrapper::Wrapper;
use crate::input::wrapper::bzip2::Bzip2;
use crate::input::wrapper::xz::Xz;
use crate::input::wrapper::zstd::Zstd;
use crate::input::{Blob, Limits, RandomAccess, Seekable, Stream, blame};

pub(super) struct Zip;

struct ZipMember {
    archive: Arc<SharedCopy>,
    /// From its own header to the next member's.
    span: Range<u64>,
    packed_size: u64,
    crc: u32,
}

fn read_directory(bytes: RandomAccess) -> Result<ZipArchive<Seekable>> {
    ZipArchive::new(Seekable::new(bytes)).context("it is cut off or damaged: its zip directory cannot be read")
}

/// Opens the directory of a zip file, and refuses one that would inflate too far.
pub fn open_directory(bytes: RandomAccess, limits: Limits) -> Result<ZipArchive<Seekable>> {
    let size = bytes.len();
    let directory = read_directory(bytes)?;
    let mut inflated = 0u64;
    for index in 0..directory.len() {
        inflated = inflated.saturating_add(directory.by_index_data(index)?.size());
    }
    limits.check_inflation(size, inflated)?;
    Ok(directory)
}

/// The archive with each member's time and compression level as its directory gives them.
/// Some programs write them differently in the two places, which Excel accepts and calamine does not.
pub fn with_agreeing_headers(bytes: RandomAccess, directory: &ZipArchive<Seekable>) -> Result<Seekable> {
    const LEVEL_BITS: u8 = 0b110;
    let mut patches = Vec::new();
    for index in 0..directory.len() {
        let entry = directory.by_index_data(index)?;
        let (local, central) =
            (entry.header_start(), bytes.read(entry.central_header_start()..entry.central_header_start() + 16)?);
        patches.push((local.saturating_add(6), LEVEL_BITS, central[8]));
        patches.extend((0..4).map(|at| (local.saturating_add(10 + at), u8::MAX, central[12 + at as usize])));
    }
    Ok(Seekable::new(bytes).patched(patches))
}

impl Archive for Zip {
    fn name_ends(&self) -> &'static [&'static str] {
        &[".zip"]
    }

    fn matches(&self, magic: &[u8]) -> bool {
        magic.starts_with(b"PK\x03\x04")
    }

    fn list(&self, archive: &Arc<SharedCopy>, _: &Blob, _: Limits) -> Result<Vec<ListedMember>> {
        let bytes = archive.bytes()?;
        let (size, directory) = (bytes.len(), read_directory(bytes)?);
        ensure!(!directory.has_duplicate_names(), "two of its members have the same name");
        let mut starts = vec![directory.central_directory_start().min(size)];
        for index in 0..directory.len() {
            starts.push(directory.by_index_data(index)?.header_start());
        }
        starts.sort_unstable();
        let mut members = Vec::new();
        for index in 0..directory.len() {
            let entry = directory.by_index_data(index)?;
            let name = entry.name().unwrap_or_else(|_| String::from_utf8_lossy(entry.name_raw())).replace('\\', "/");
            if name.ends_with('/') {
                continue;
            }
            let start = entry.header_start();
            let end = starts.get(starts.partition_point(|&other| other <= start)).filter(|&&end| end <= size);
            let span = start..*end.context("it is damaged: a member lies outside it")?;
            let reader: Box<dyn MemberReader> = match entry.encrypted() {
                true => Box::new(LockedMember { directory: directory.clone(), index }),
                false => Box::new(ZipMember {
                    archive: Arc::clone(archive),
                    span,
                    packed_size: entry.compressed_size(),
                    crc: entry.crc32(),
                }),
            };
            members.push(ListedMember { name, size: entry.size(), reader });
        }
        Ok(members)
    }
}

impl MemberReader for ZipMember {
    fn open(&self, member: &Blob, limits: Limits) -> Result<Stream> {
        let mut span =
            BufReader::with_capacity(64 << 10, self.archive.bytes()?.for_reader_of(member).stream(self.span.clone())?);
        let mut header = [0; 30];
        span.read_exact(&mut header).map_err(|error| blame("zip", error))?;
        ensure!(header.starts_with(b"PK\x03\x04"), "its zip header is damaged");
        let field = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
        let (method, name_and_extra) = (field(8), u64::from(field(26)) + u64::from(field(28)));
        io::copy(&mut span.by_ref().take(name_and_extra), &mut io::sink())?;
        let packed = span.take(self.packed_size);
        let inner: Stream = match method {
            0 => Box::new(packed),
            8 => Box::new(flate2::bufread::DeflateDecoder::new(packed)),
            9 => Box::new(deflate64::Deflate64Decoder::with_buffer(packed)),
            12 => Bzip2.open(Box::new(packed), member, limits)?,
            93 => Zstd.open(Box::new(packed), member, limits)?,
            95 => Xz.open(Box::new(packed), member, limits)?,
            _ => bail!("it is packed with zip method {method}; repack it with deflate"),
        };
        Ok(Box::new(Checked { inner: CrcReader::new(inner), left: member.size(), crc: self.crc }))
    }
}

struct LockedMember {
    directory: ZipArchive<Seekable>,
    index: usize,
}

impl MemberReader for LockedMember {
    /// Only its end proves the password right and the data whole, so it is copied first.
    fn open(&self, member: &Blob, _: Limits) -> Result<Stream> {
        let (keys, mut directory) = (&member.keys, self.directory.clone());
        let password = keys.password.as_ref().ok_or_else(|| keys.refusal())?;
        let copied = contain_library(|| match directory.by_index_decrypt(self.index, password.as_bytes()) {
            Ok(content) => RandomAccess::copy(content.take(member.size().saturating_add(1))),
            Err(error @ (ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_))) => {
                Err(FileError::new(ErrorKind::Refused, format!("{error}; repack it with deflate")).into())
            }
            Err(error) => Err(error.into()),
        });
        match copied.map_err(FileError::from) {
            Ok(bytes) if bytes.len() == member.size() => bytes.whole(),
            Err(error) if !error.kind.is_in_file() => Err(error.into()),
            _ => Err(keys.refusal()),
        }
    }
}

/// Holds a member to the size and checksum that the directory gives.
struct Checked {
    inner: CrcReader<Stream>,
    left: u64,
    crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer).map_err(|error| blame("zip", error))?;
        let ended = count == 0 && !buffer.is_empty();
        match self.left.checked_sub(count as u64) {
            Some(0) if self.inner.crc().sum() == self.crc => self.left = 0,
            Some(left @ 1..) if !ended => self.left = left,
            _ => return Err(blame("zip", io::Error::other("wrong size or checksum"))),
        }
        Ok(count)
    }
}
