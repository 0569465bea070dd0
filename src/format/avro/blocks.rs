//! The framing of an Avro file.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};

use super::MARK;
use crate::format::columnar::DAMAGED;
use crate::input::{Limits, Stream};

pub struct Blocks {
    stream: BufReader<Stream>,
    pub schema: Vec<u8>,
    codec: Vec<u8>,
    /// It ends the header and each block.
    pub sync: [u8; 16],
    limits: Limits,
    file_bytes: u64,
}

#[inline]
pub fn read_number(stream: &mut impl Read) -> Result<i64> {
    let mut bits = 0u64;
    for shift in (0..64).step_by(7) {
        let mut byte = [0];
        stream.read_exact(&mut byte).context(DAMAGED)?;
        bits |= u64::from(byte[0] & 0x7F) << shift;
        if byte[0] < 0x80 {
            return Ok((bits >> 1) as i64 ^ -((bits & 1) as i64));
        }
    }
    bail!(DAMAGED)
}

fn read_bytes(stream: &mut impl Read, most: u64) -> Result<Vec<u8>> {
    let length = u64::try_from(read_number(stream)?).ok().filter(|length| *length <= most).context(DAMAGED)?;
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    ensure!(stream.take(length).read_to_end(&mut bytes)? as u64 == length, DAMAGED);
    Ok(bytes)
}

impl Blocks {
    pub fn open(stream: Stream, file_bytes: u64, limits: Limits) -> Result<Self> {
        let most = limits.most_in_memory(file_bytes);
        let mut stream = BufReader::with_capacity(64 << 10, stream);
        let (mut schema, mut codec, mut sync) = (Vec::new(), b"null".to_vec(), [0; 16]);
        stream.read_exact(&mut [0; MARK.len()]).context(DAMAGED)?;
        loop {
            let count = read_number(&mut stream)?;
            if count == 0 {
                break;
            }
            if count < 0 {
                let _their_size = read_number(&mut stream)?;
            }
            for _ in 0..count.unsigned_abs() {
                match (&read_bytes(&mut stream, most)?[..], read_bytes(&mut stream, most)?) {
                    (b"avro.schema", value) => schema = value,
                    (b"avro.codec", value) => codec = value,
                    _ => {}
                }
            }
        }
        stream.read_exact(&mut sync).context(DAMAGED)?;
        Ok(Self { stream, schema, codec, sync, limits, file_bytes })
    }

    /// Appends the next block's records, and returns how many they are.
    pub fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>> {
        if self.stream.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let count = u64::try_from(read_number(&mut self.stream)?).context(DAMAGED)?;
        let most = self.limits.most_in_memory(self.file_bytes);
        let (packed, mut sync) = (read_bytes(&mut self.stream, most)?, [0; 16]);
        self.stream.read_exact(&mut sync).context(DAMAGED)?;
        ensure!(sync == self.sync, DAMAGED);
        let inflating: Box<dyn Read> = match &self.codec[..] {
            b"null" => Box::new(&packed[..]),
            b"deflate" => Box::new(flate2::bufread::DeflateDecoder::new(&packed[..])),
            b"zstandard" => Box::new(zstd::Decoder::with_buffer(&packed[..])?),
            b"bzip2" => Box::new(bzip2::bufread::BzDecoder::new(&packed[..])),
            b"xz" => Box::new(lzma_rust2::XzReader::new_mem_limit(&packed[..], false, (most >> 10).try_into()?)),
            b"snappy" => {
                self.limits.check_in_memory(self.file_bytes, snap::raw::decompress_len(&packed).unwrap_or(0) as u64)?;
                Box::new(std::io::Cursor::new(unsnap(&packed).context(DAMAGED)?))
            }
            other => bail!("its Avro codec {} is not supported", crate::base::error::excerpt(other)),
        };
        let size = inflating.take(most + 1).read_to_end(out).context(DAMAGED)? as u64;
        self.limits.check_in_memory(self.file_bytes, size)?;
        ensure!(count <= size && (count > 0 || size == 0), DAMAGED);
        Ok(Some(count))
    }
}

fn unsnap(block: &[u8]) -> Option<Vec<u8>> {
    let (packed, checksum) = block.split_last_chunk()?;
    let (bytes, mut sum) = (snap::raw::Decoder::new().decompress_vec(packed).ok()?, flate2::Crc::new());
    sum.update(&bytes);
    (sum.sum() == u32::from_be_bytes(*checksum)).then_some(bytes)
}
