//! Arrow IPC files and streams, and so Feather. Each record batch is cut into slices.

mod messages;

use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::FileDecoder;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::messages::{CONTINUATION, END_OF_STREAM, FILE_MARK, Messages, Opened, Stored};
use super::columnar::{BatchCutter, BatchSource, DAMAGED, FileColumns, Slices};
use super::{BinaryFormat, Cutter, FormatName, ReadOptions, ReadRequest};
use crate::base::panics::contain_library;
use crate::input::{Blob, Digest, Input};

pub(super) struct Arrow;

impl BinaryFormat for Arrow {
    fn name(&self) -> FormatName {
        FormatName::Arrow
    }

    fn matches(&self, magic: &[u8]) -> bool {
        magic.strip_prefix(FILE_MARK).is_some_and(|rest| rest.starts_with(&[0, 0]))
            || magic.starts_with(&CONTINUATION) && magic.get(7) == Some(&0)
    }

    fn reads_in_place(&self) -> bool {
        true
    }

    fn open(&self, input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Box<dyn Cutter>> {
        let blob = input.blob.clone();
        Ok(Box::new(BatchCutter::new(open(input, options, request)?, blob)))
    }

    fn fingerprint(&self, input: Input, options: &ReadOptions, request: &ReadRequest, len: u64) -> Result<Option<u64>> {
        let mut file = open(input, options, request)?;
        while file.digest.len < len && file.next_message()?.is_some() {}
        Ok(Some(file.digest.hash))
    }
}

/// A record batch of `size` bytes, which decodes while the one before it is cut.
struct Decoding {
    thread: JoinHandle<Result<Option<RecordBatch>>>,
    size: u64,
}

struct ArrowFile {
    messages: Messages,
    decoder: Arc<FileDecoder>,
    ahead: Option<Result<Option<Decoding>>>,
    columns: Arc<FileColumns>,
    blob: Blob,
    request: ReadRequest,
    /// Covers the schema and the first `len` messages.
    digest: Digest,
    inflated: u64,
    /// The bytes that its dictionaries have grown by, which stay in memory.
    dictionaries: u64,
}

fn open(mut input: Input, options: &ReadOptions, request: &ReadRequest) -> Result<ArrowFile> {
    let blob = input.blob.clone();
    let magic = match (input.started(), blob.peek()?) {
        (None, Some(magic)) => magic.to_vec(),
        _ => input.start()?.magic.clone(),
    };
    let Opened { messages, schema, version, hash } = match magic.starts_with(FILE_MARK) {
        true => Messages::of_file(input.into_random_access()?)?,
        false => {
            // A writer need not end its stream with a mark, and then only reading it shows that it is whole.
            if blob.last_bytes(8)?.is_none_or(|end| end != END_OF_STREAM[..]) && !request.types_only {
                let mut whole = Messages::of_stream(Input::new(blob.clone(), options.limits).into_stream()?)?.messages;
                while whole.next()?.is_some() {}
            }
            Messages::of_stream(input.into_stream()?)?
        }
    };
    let columns = FileColumns::of(&schema, options, request)?;
    Ok(ArrowFile {
        messages,
        decoder: Arc::new(FileDecoder::new(schema.into(), version).with_projection(columns.roots.clone())),
        ahead: None,
        columns,
        blob,
        request: request.clone(),
        digest: Digest { len: 0, hash },
        inflated: 0,
        dictionaries: 0,
    })
}

impl ArrowFile {
    fn next_message(&mut self) -> Result<Option<Stored>> {
        let Some(message) = self.messages.next()? else { return Ok(None) };
        self.digest = Digest { len: self.digest.len + 1, hash: xxh3_64_with_seed(&message.bytes, self.digest.hash) };
        Ok(Some(message))
    }

    fn start_decoding(&mut self) -> Result<Option<Decoding>> {
        while let Some(message) = self.next_message()? {
            let size = message.inflated_size()?;
            self.inflated = self.inflated.saturating_add(size);
            self.blob.check_inflation(self.columns.limits, self.inflated)?;
            self.columns.limits.check_in_memory(self.blob.size(), self.dictionaries.saturating_add(size))?;
            let (block, buffer) = (message.block, Buffer::from(message.bytes.clone()));
            if let Some(dictionary) = message.header()?.header_as_dictionary_batch() {
                // A stream may replace a dictionary with each batch.
                self.dictionaries += if dictionary.isDelta() { size } else { 0 };
                let decoder = Arc::get_mut(&mut self.decoder).expect("the last batch has been decoded");
                decoder.read_dictionary(&block, &buffer).context(DAMAGED)?;
                continue;
            }
            let decoder = Arc::clone(&self.decoder);
            let decode = move || contain_library(|| decoder.read_record_batch(&block, &buffer).context(DAMAGED));
            return Ok(Some(Decoding { thread: std::thread::Builder::new().spawn(decode)?, size }));
        }
        Ok(None)
    }
}

impl BatchSource for ArrowFile {
    const NAME: &str = "Arrow IPC";

    fn columns(&self) -> &Arc<FileColumns> {
        &self.columns
    }

    fn next_batch(&mut self) -> Result<Option<Slices>> {
        if self.request.types_only && self.columns.roots.is_empty() {
            return Ok(None);
        }
        while let Some(Decoding { thread, size }) = self.ahead.take().unwrap_or_else(|| self.start_decoding())? {
            let batch = thread.join().ok().context(DAMAGED)??;
            self.ahead = Some(self.start_decoding());
            if let Some(batch) = batch {
                let row_bytes = size / batch.num_rows().max(1) as u64;
                let rows = (self.request.size.bytes as u64 * 2 / row_bytes.max(1)).clamp(1, self.request.size.rows);
                return Ok(Some(Slices::new(batch, rows as usize)));
            }
        }
        Ok(None)
    }

    fn digest(&self) -> Digest {
        self.digest
    }
}
