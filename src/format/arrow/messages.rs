//! The messages of an Arrow IPC file or stream, one after another. The library's readers take a cut-off stream for a
//! whole one, and do not bound what it decodes to.

use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use arrow_ipc::{Block, Message, MetadataVersion};
use arrow_schema::Schema;
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::format::columnar::DAMAGED;
use crate::input::{RandomAccess, Stream};

pub const FILE_MARK: &[u8] = b"ARROW1";
pub const CONTINUATION: [u8; 4] = [0xFF; 4];

pub const END_OF_STREAM: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];

/// A message as it is stored, with the lengths of its two parts.
pub struct Stored {
    pub block: Block,
    pub bytes: Bytes,
}

impl Stored {
    pub fn header(&self) -> Result<Message<'_>> {
        let start = if self.bytes.starts_with(&CONTINUATION) { 8 } else { 4 };
        arrow_ipc::root_as_message(self.bytes.get(start..).context(DAMAGED)?).map_err(|_| anyhow!(DAMAGED))
    }

    /// Each compressed buffer starts with its full size, which the library would allocate unseen.
    pub fn inflated_size(&self) -> Result<u64> {
        let header = self.header()?;
        let batch = header.header_as_record_batch().or_else(|| header.header_as_dictionary_batch()?.data());
        let Some(buffers) = batch.filter(|batch| batch.compression().is_some()).and_then(|batch| batch.buffers())
        else {
            return Ok(self.bytes.len() as u64);
        };
        let body = self.bytes.get(self.block.metaDataLength() as usize..).context(DAMAGED)?;
        let size = |start: i64| {
            Some(i64::from_le_bytes(*body.get(usize::try_from(start).ok()?..)?.first_chunk()?).max(0) as u64)
        };
        Ok(buffers
            .iter()
            .filter(|buffer| buffer.length() > 0)
            .filter_map(|buffer| size(buffer.offset()))
            .fold(0, u64::saturating_add))
    }
}

pub enum Messages {
    /// The blocks that are left, the next one last.
    File(RandomAccess, Vec<Block>),
    Stream(Stream),
}

pub struct Opened {
    pub messages: Messages,
    pub schema: Schema,
    pub version: MetadataVersion,
    /// Of what has been read to find the schema.
    pub hash: u64,
}

impl Messages {
    /// A file is read by its footer, since some writers put their dictionaries last.
    pub fn of_file(bytes: RandomAccess) -> Result<Opened> {
        let end = bytes.len().checked_sub(10).context(DAMAGED)?;
        let length = arrow_ipc::reader::read_footer_length(bytes.read(end..end + 10)?[..].try_into()?);
        let length = length.ok().context("it is cut off or damaged: its Arrow footer is missing")?;
        let stored = bytes.read(end.checked_sub(length as u64).context(DAMAGED)?..end)?;
        let footer = arrow_ipc::root_as_footer(&stored).map_err(|_| anyhow!(DAMAGED))?;
        let blocks = [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten().copied();
        let mut blocks: Vec<Block> = blocks.collect();
        blocks.reverse();
        let schema = arrow_ipc::convert::try_fb_to_schema(footer.schema().context(DAMAGED)?)?;
        Ok(Opened { messages: Self::File(bytes, blocks), schema, version: footer.version(), hash: xxh3_64(&stored) })
    }

    pub fn of_stream(stream: Stream) -> Result<Opened> {
        let mut messages = Self::Stream(stream);
        let first = messages.next()?.context(DAMAGED)?;
        let header = first.header()?;
        let schema = arrow_ipc::convert::try_fb_to_schema(header.header_as_schema().context(DAMAGED)?)?;
        Ok(Opened { messages, schema, version: header.version(), hash: xxh3_64(&first.bytes) })
    }

    pub fn next(&mut self) -> Result<Option<Stored>> {
        match self {
            Self::File(bytes, blocks) => {
                let Some(block) = blocks.pop() else { return Ok(None) };
                let start = u64::try_from(block.offset()).context(DAMAGED)?;
                let length = i64::from(block.metaDataLength()).saturating_add(block.bodyLength()).unsigned_abs();
                Ok(Some(Stored { block, bytes: bytes.read(start..start.saturating_add(length))? }))
            }
            Self::Stream(stream) => next_in_stream(stream),
        }
    }
}

fn next_in_stream(stream: &mut Stream) -> Result<Option<Stored>> {
    // A damaged length must not be allocated at once.
    let mut take =
        |count: u64, bytes: &mut Vec<u8>| anyhow::Ok(stream.by_ref().take(count).read_to_end(bytes)? as u64 == count);
    let mut bytes = Vec::new();
    let is_whole = take(8, &mut bytes)?;
    if bytes.is_empty() || is_whole && bytes[4..] == [0; 4] {
        return Ok(None);
    }
    ensure!(is_whole && bytes.starts_with(&CONTINUATION), DAMAGED);
    let length =
        i32::from_le_bytes(bytes[4..].try_into()?).checked_add(8).filter(|length| *length > 8).context(DAMAGED)?;
    ensure!(take(length as u64 - 8, &mut bytes)?, DAMAGED);
    let body = arrow_ipc::root_as_message(&bytes[8..]).map_err(|_| anyhow!(DAMAGED))?.bodyLength();
    ensure!(take(body.unsigned_abs(), &mut bytes)?, DAMAGED);
    Ok(Some(Stored { block: Block::new(0, length, body), bytes: bytes.into() }))
}
