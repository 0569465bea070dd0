//! A file that is being cut.

use std::sync::Arc;

use anyhow::Result;

use super::upcoming::Pending;
use super::{Begun, Event, FileEnd, Job, Rest};
use crate::base::file_error::{ErrorKind, FileError};
use crate::encode::{ChunkIds, Encoding, FileContext, Layout, Twins};
use crate::format::{ReadRequest, Reader, Sheets};
use crate::input::Digest;
use crate::schema::RowIds;
use crate::shape::Chunk;
use crate::value::cut::CutSize;

/// A chunk has at most the rows whose keys alone come to this many times its bytes.
const MOST_GROWTH: usize = 3;

/// What a file gives next.
pub enum Step {
    Chunk(CutChunk),
    End(Event),
}

pub struct CutChunk {
    pub chunk: Chunk,
    pub context: Arc<FileContext>,
    pub content: Digest,
    pub ids: Option<ChunkIds>,
    /// Text for the end of an error.
    pub how_it_is_read: Arc<str>,
}

pub struct OpenFile {
    file: Begun,
    most_rows: u64,
    context: Arc<FileContext>,
    from_row: u64,
    twins: Option<Twins>,
}

/// What a job needs of each of its files.
pub fn request_for(job: &Job) -> ReadRequest {
    let rows = (MOST_GROWTH * job.chunk_bytes / least_record_bytes(job)).max(1) as u64;
    ReadRequest {
        size: CutSize { bytes: job.chunk_bytes, rows },
        sheets: Sheets::default(),
        types_only: false,
        unwanted: Arc::new(job.layout.unwanted_headers()),
        skip: 0,
        waits_from_row: None,
        needs_digest: job.needs_digests,
        needs_hash_of_start: false,
        threads: job.threads,
    }
}

/// About how long a record is even when its row is empty.
fn least_record_bytes(job: &Job) -> usize {
    let layout = &job.layout;
    let opening = match &job.encoding {
        Encoding::Json(envelope) => envelope.opening.len(),
        Encoding::Columns | Encoding::Copy | Encoding::Digests => 1,
    };
    let members = layout.fields.iter().map(|field| layout.column_of(field).name.len() + r#","":null"#.len());
    // The first member has no comma.
    opening + members.sum::<usize>() - 1 + 32 * layout.metadata.len()
}

impl OpenFile {
    pub fn new(job: &Job, request: &ReadRequest, index: usize, pending: Pending) -> Result<Self, FileError> {
        let load = &job.loads[index];
        let from_row = if index == job.start.load { job.start.row } else { load.from_row };
        let options = &job.layout.options;
        // A row's twins are counted from the first row on.
        let twins = (options.row_ids == RowIds::OfValues).then(Twins::default);
        let has_ids_of_content =
            options.row_ids == RowIds::OfContent || options.has_reject_ids && job.layout.rescue.rejects;
        let request = ReadRequest {
            sheets: load.file.sheets.clone(),
            skip: if twins.is_some() { 0 } else { from_row },
            // A row waits for its writer only once.
            waits_from_row: job.may_grow.then_some(load.from_row + u64::from(load.is_unfinished)),
            needs_hash_of_start: load.is_new && has_ids_of_content,
            ..request.clone()
        };
        let file = match pending {
            Pending::Begun(begun) if request.waits_from_row.is_none_or(|row| row == 0) => *begun,
            _ => {
                let input = pending.wait(job.limits())?;
                let blob = input.blob.clone();
                Begun::new(Reader::open(input, &options.read, &request)?, blob)
            }
        };
        let start = request.needs_hash_of_start.then_some(file.hash_of_start);
        let id = if load.is_new { load.id.derive(start, |id| job.taken_ids.contains(&id)) } else { load.id };
        let context = Arc::new(FileContext::new(file.blob.clone(), &load.file, id));
        Ok(Self { file, most_rows: request.size.rows, context, from_row, twins })
    }

    /// The sample did not know how wide the records are, so its chunks may be too long.
    fn next_chunk(&mut self) -> Result<Option<(Chunk, Digest)>, FileError> {
        let Begun { chunks, rest, .. } = &mut self.file;
        let (mut chunk, content) = match (chunks.pop_front(), rest) {
            (Some(begun), _) => begun,
            (None, Rest::End(_)) => return Ok(None),
            (None, Rest::Unread(reader)) => {
                let Some(chunk) = reader.next()? else { return Ok(None) };
                (chunk, reader.digest())
            }
        };
        if let Some(later) = chunk.split_off(self.most_rows) {
            chunks.push_front((later, content));
        }
        Ok(Some((chunk, content)))
    }

    pub fn step(&mut self, layout: &Layout) -> Step {
        loop {
            let (mut chunk, content) = match self.next_chunk() {
                Ok(Some(next)) => next,
                Ok(None) => break,
                Err(error) => return Step::End(Event::Unreadable(error)),
            };
            let ids = self.twins.as_mut().map(|twins| twins.ids_of(layout, &self.context, &chunk));
            let loaded_rows = chunk.rows().min(self.from_row.saturating_sub(chunk.first_row));
            if ids.as_ref().is_some_and(|found| (found.ids.len() as u64) < loaded_rows) {
                let message = "its loaded rows no longer fit the settings, so overlap: merge cannot go on in it; \
                     --reload reads it from the start";
                return Step::End(Event::Unreadable(FileError::new(ErrorKind::Refused, message)));
            }
            chunk.start_at(self.from_row);
            if chunk.rows() > 0 {
                let (context, how_it_is_read) = (Arc::clone(&self.context), Arc::clone(&self.file.how_it_is_read));
                return Step::Chunk(CutChunk { chunk, context, content, ids, how_it_is_read });
            }
        }
        let end = match &self.file.rest {
            Rest::Unread(reader) => FileEnd::of(reader),
            Rest::End(end) => end.clone(),
        };
        Step::End(Event::Done(FileEnd { id: self.context.id, evidence: self.context.evidence(), ..end }))
    }
}
