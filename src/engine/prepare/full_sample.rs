//! Samples every row of every file, as far as a table's budget goes. Past that, the budget is spread over the files.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;

use super::sampling::spread;
use crate::base::file_error::FileError;
use crate::base::{interrupt, parallel};
use crate::engine::TableContext;
use crate::engine::read::{Begun, BegunFiles, FileEnd, LARGEST_FETCH, Rest};
use crate::format::{ReadRequest, Reader};
use crate::input::{Blob, Input, ReadAhead};
use crate::plan::FileIndex;
use crate::schema::RowIds;
use crate::schema::sample::Sample;
use crate::shape::Chunk;
use crate::value::cut::CutSize;

/// A file is sampled this far or not at all, and counts as the least, however little it holds.
const LEAST_SHARE: u64 = 256 << 10;
const LEAST_COST: u64 = 256;
/// A packed file's rows outweigh its size, so what others leave of the budget is shared out again.
const MOST_ROUNDS: usize = 8;
/// What is kept for the load, in memory. A server's files are dearer to fetch again.
const KEPT_OF_LOCAL_FILES: i64 = 20 << 20;
const KEPT_OF_REMOTE_FILES: i64 = 48 << 20;
/// What is kept of it, and what the load will then need for it.
const MEMORY_OF_A_FILE: u64 = 12 << 10;
/// Of more files than this, like ones share a sample.
const FEW_FILES: usize = 64;
const FILES_IN_A_TASK: usize = 32;
const ROWS_IN_A_CHUNK: u64 = 8192;
/// Less is not worth a second thread.
const BYTES_FOR_A_THREAD: u64 = 512 << 10;

pub struct FullSample {
    /// In the order of the files, each with the first file that it stands for.
    pub samples: Vec<(FileIndex, Sample)>,
    pub has_every_row: bool,
}

struct Taker<'a> {
    context: TableContext<'a>,
    files: &'a [FileIndex],
    /// `None` if no load follows.
    begun: Option<&'a BegunFiles>,
    room_to_keep: AtomicI64,
}

/// How far one of the files, known by its place among them, is to be read or has been.
#[derive(Clone, Copy)]
struct Share {
    place: usize,
    bytes: u64,
    is_whole: bool,
}

/// The `files` come in the order of loading.
pub fn take(
    context: TableContext,
    files: &[FileIndex],
    budget: u64,
    readers: usize,
    begun: Option<&BegunFiles>,
) -> Result<FullSample> {
    let is_remote = context.store.capabilities().remote;
    let room_to_keep = AtomicI64::new(if is_remote { KEPT_OF_REMOTE_FILES } else { KEPT_OF_LOCAL_FILES });
    let taker = Taker { context, files, begun, room_to_keep };
    let (mut open, mut used): (Vec<usize>, _) = ((0..files.len()).collect(), BTreeMap::<usize, Share>::new());
    let (mut samples, mut room) = (Vec::new(), budget);
    for _ in 0..MOST_ROUNDS {
        if open.is_empty() || room == 0 {
            break;
        }
        let shares = taker.share_out(&open, room, &used);
        let tasks: Vec<&[Share]> = shares.chunks(shares.len().div_ceil(FEW_FILES).clamp(1, FILES_IN_A_TASK)).collect();
        let threads = (context.config.threads / tasks.len()).clamp(1, readers);
        for (read, found) in parallel::map(&tasks, readers, |task| taker.sample_files(task, threads)) {
            found.into_iter().for_each(|(place, sample)| taker.add(&mut samples, place, sample));
            used.extend(read.into_iter().map(|share| (share.place, share)));
        }
        interrupt::check()?;
        room = budget.saturating_sub(used.values().map(|share| share.bytes).sum());
        open.retain(|place| used.get(place).is_none_or(|share| !share.is_whole));
    }
    samples.sort_by_key(|(place, _)| *place);
    let has_every_row = open.is_empty() && samples.iter().all(|(_, sample)| sample.error.is_none());
    Ok(FullSample {
        samples: samples.into_iter().map(|(place, sample)| (files[place], sample)).collect(),
        has_every_row,
    })
}

impl Taker<'_> {
    fn size(&self, place: usize) -> u64 {
        self.context.table.files[self.files[place]].file.meta.size.max(LEAST_COST)
    }

    /// Each gets a share by its size, on top of what it has used.
    fn share_out(&self, open: &[usize], room: u64, used: &BTreeMap<usize, Share>) -> Vec<Share> {
        let least: u64 = open.iter().map(|&place| self.size(place).min(LEAST_SHARE)).sum();
        let part_of_room = |part: u64, whole: u64| (u128::from(room) * u128::from(part) / u128::from(whole)) as u64;
        let chosen = spread(open, part_of_room(open.len() as u64, least).max(1) as usize);
        let total = chosen.iter().fold(0u64, |total, &place| total.saturating_add(self.size(place)));
        let share = |place: usize| {
            let more = part_of_room(self.size(place), total).max(self.size(place).min(LEAST_SHARE));
            Share { place, bytes: used.get(&place).map_or(0, |share| share.bytes) + more, is_whole: false }
        };
        chosen.into_iter().map(share).collect()
    }

    fn add(&self, samples: &mut Vec<(usize, Sample)>, place: usize, sample: Sample) {
        if self.files.len() <= FEW_FILES {
            samples.retain(|(other, _)| *other != place);
        } else if let Some((first, like)) =
            samples.iter_mut().rev().take(FEW_FILES).find(|(_, other)| other.is_like(&sample))
        {
            *first = place.min(*first);
            return like.unite(sample);
        }
        samples.push((place, sample));
    }

    fn sample_files(&self, shares: &[Share], threads: usize) -> (Vec<Share>, Vec<(usize, Sample)>) {
        let (mut read, mut samples) = (Vec::with_capacity(shares.len()), Vec::new());
        for &share in shares {
            let failed = |error| {
                (
                    Share { bytes: LEAST_COST, is_whole: true, ..share },
                    Sample { error: Some(error), ..Sample::default() },
                )
            };
            let (share, sample) = self.sample_file(share, threads).unwrap_or_else(failed);
            self.add(&mut samples, share.place, sample);
            read.push(share);
        }
        (read, samples)
    }

    fn sample_file(&self, share: Share, threads: usize) -> Result<(Share, Sample), FileError> {
        interrupt::check()?;
        let (context, file) = (self.context, &self.context.table.files[self.files[share.place]]);
        let (mut reader, blob) = self.open(share)?;
        let (mut chunks, mut bytes, mut memory) = (Vec::new(), 0, MEMORY_OF_A_FILE);
        let (mut sample, mut has_ended, mut error) = (Sample::default(), false, None);
        let (options, mut is_kept) = (&context.spec().schema, self.begun.is_some() && !reader.format.declares_types());
        while !has_ended && bytes <= share.bytes && error.is_none() {
            match reader.next() {
                Ok(Some(chunk)) => {
                    (bytes, memory) = (bytes + chunk.bytes(), memory + chunk.memory());
                    chunks.push((chunk, reader.digest()));
                }
                Ok(None) => has_ended = true,
                Err(failure) => error = Some(failure),
            }
            // Rows that were judged one by one take many times their bytes.
            let is_too_much = memory > KEPT_OF_LOCAL_FILES as u64;
            if is_too_much || has_ended || bytes > share.bytes || error.is_some() {
                let threads = threads.min((memory / BYTES_FOR_A_THREAD) as usize).max(1);
                let read: Vec<&Chunk> = chunks.iter().map(|(chunk, _)| chunk).collect();
                sample.append(Sample::of_chunks(&read, options, threads));
                error = sample.error.take().or(error);
            }
            if is_too_much {
                (chunks, memory, is_kept) = (Vec::new(), 0, false);
            }
        }
        (sample.format, sample.findings) = (Some(reader.format), reader.findings());
        if reader.format.declares_types() {
            bytes = bytes.max(file.file.meta.size.min(LEAST_SHARE));
        }
        let share = Share { bytes: bytes.max(LEAST_COST), is_whole: has_ended || error.is_some(), ..share };
        // An open file would keep a connection or a thread waiting, unless it is the next to load.
        let may_wait = has_ended || share.place == 0 && !context.store.capabilities().remote;
        if let Some(begun) = self.begun.filter(|_| is_kept && may_wait && error.is_none()) {
            let is_held = context.store.capabilities().remote && blob.size() <= LARGEST_FETCH;
            let memory = (memory + if is_held { blob.size() } else { 0 }) as i64;
            if self.room_to_keep.fetch_sub(memory, Ordering::Relaxed) >= memory {
                let end = has_ended.then(|| Rest::End(FileEnd::of(&reader)));
                let unread = Begun::new(reader, if is_held { blob } else { context.blob(file) });
                begun.keep(&file.file, Begun { chunks: chunks.into(), rest: end.unwrap_or(unread.rest), ..unread });
            }
        }
        Ok((share, Sample { error, ..sample }))
    }

    /// As the load would open it.
    fn open(&self, share: Share) -> Result<(Reader, Blob), FileError> {
        let (context, file) = (self.context, &self.context.table.files[self.files[share.place]]);
        let (options, mut blob) = (&context.spec().schema, context.blob(file));
        let (size, limits) = (file.file.meta.size, options.read.limits);
        let is_remote = context.store.capabilities().remote;
        let is_columnar = matches!(&*file.file.extension(), "parquet" | "arrow" | "feather");
        blob.reads_prefix_only = is_remote && size > share.bytes;
        blob = if is_remote && size <= LARGEST_FETCH.min(share.bytes) && !is_columnar {
            blob.hold()?
        } else {
            blob.hold_if_small()?
        };
        let mut input = Input::new(blob.clone(), limits);
        if share.place == 0 && !is_remote && file.file.is_packed() && !blob.is_small() && context.config.threads > 1 {
            input = ReadAhead::start(move || Ok(input), true).map_err(anyhow::Error::from)?.wait()?;
        }
        let request = ReadRequest {
            size: CutSize { bytes: context.config.chunk_bytes, rows: ROWS_IN_A_CHUNK },
            // A row that its writer has not finished must not settle any type.
            waits_from_row: blob.may_grow.then_some(0),
            needs_hash_of_start: self.begun.is_some()
                && (options.row_ids == RowIds::OfContent || options.has_reject_ids),
            ..ReadRequest::sample(file.sheets.clone())
        };
        Ok((Reader::open(input, &options.read, &request)?, blob))
    }
}
