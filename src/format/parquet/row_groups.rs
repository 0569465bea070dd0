//! Fetches, hashes and decodes the row groups of a file, several at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::ColumnChunkMetaData;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::columns::{arrow_metadata, fits_signed};
use super::fetching::{Fetch, Fetcher, fetch};
use super::group::GroupBytes;
use super::source::GroupSource;
use super::{footer, sizes};
use crate::base::file_error::is_past_limit;
use crate::base::panics::contain_library;
use crate::base::parallel;
use crate::format::columnar::{BatchSource, DAMAGED, FileColumns, Slices};
use crate::format::{ReadOptions, ReadRequest};
use crate::input::{Digest, RandomAccess};

/// Decoded batches that one row group may be ahead of the workers.
const BATCHES_AHEAD: usize = 6;

const MOST_GROUPS_AT_ONCE: usize = 4;

/// The first pages of a column chunk up to this size are much of it, so even a sample fetches it whole.
const SMALL_CHUNK: u64 = 2 << 20;

pub struct RowGroups {
    bytes: RandomAccess,
    /// Covers the footer and the first `len` row groups.
    digest: Digest,
    metadata: ArrowReaderMetadata,
    columns: Arc<FileColumns>,
    request: ReadRequest,
    groups: Range<usize>,
    fetcher: Fetcher,
    decoding: VecDeque<Decoding>,
    /// The rows of the row groups before `groups`.
    passed_over: u64,
}

pub fn open(bytes: RandomAccess, options: &ReadOptions, request: &ReadRequest) -> Result<RowGroups> {
    let footer = footer::read(&bytes)?;
    let decoded = footer::decode(&footer)?;
    let metadata = arrow_metadata(decoded.metadata)?;
    let columns = Arc::new(FileColumns::new(
        metadata.schema(),
        &decoded.styles,
        &|root| fits_signed(&metadata, root),
        options,
        request,
    ));
    options.limits.check_columns(columns.slots.len())?;
    let all = metadata.metadata().row_groups();
    sizes::check(all, bytes.len(), options.limits)?;
    let footer_suffices = request.types_only && columns.roots.is_empty();
    let (mut groups, mut passed_over) = (0..if footer_suffices { 0 } else { all.len() }, 0);
    while let Some(group) =
        all[groups.clone()].first().filter(|group| group.num_rows().unsigned_abs() <= request.skip - passed_over)
    {
        passed_over += group.num_rows().unsigned_abs();
        groups.start += 1;
    }
    Ok(RowGroups {
        bytes,
        digest: Digest { len: 0, hash: xxh3_64(&footer) },
        metadata,
        columns,
        request: request.clone(),
        groups,
        fetcher: Fetcher::default(),
        decoding: VecDeque::new(),
        passed_over,
    })
}

type Batches = Box<dyn Iterator<Item = Result<Slices>> + Send>;

struct Decoding {
    index: usize,
    rows_left: i64,
    batches: Batches,
    /// It is set before the first batch comes, if the request needs a digest.
    hash: Arc<OnceLock<u64>>,
}

/// Decodes on a thread of its own.
fn ahead(mut batches: Batches) -> Result<Batches> {
    let (sender, receiver) = crossbeam_channel::bounded(BATCHES_AHEAD);
    std::thread::Builder::new().spawn(move || {
        while let Some(batch) = contain_library(|| batches.next().transpose()).transpose() {
            let failed = batch.is_err();
            if sender.send(batch).is_err() || failed {
                break;
            }
        }
    })?;
    Ok(Box::new(receiver.into_iter()))
}

impl RowGroups {
    /// What the digest would be after that many row groups.
    pub fn hash_of_first(mut self, groups: u64) -> Result<u64> {
        self.hash_groups(self.groups.end.min(groups.try_into().unwrap_or(usize::MAX)))?;
        Ok(self.digest.hash)
    }

    fn groups_at_once(&self) -> usize {
        self.request.threads.min(MOST_GROUPS_AT_ONCE)
    }

    fn mask(&self) -> ProjectionMask {
        ProjectionMask::roots(self.metadata.parquet_schema(), self.columns.roots.iter().copied())
    }

    fn selected_chunks(&self, group: usize) -> Vec<&ColumnChunkMetaData> {
        let (mask, all) = (self.mask(), self.metadata.metadata().row_group(group).columns());
        all.iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf)).map(|(_, column)| column).collect()
    }

    fn selected_spans(&self, group: usize) -> Vec<Range<u64>> {
        let spans = self.selected_chunks(group).into_iter().map(ColumnChunkMetaData::byte_range);
        spans.map(|(start, length)| start..start.saturating_add(length)).collect()
    }

    fn add_to_digest(&mut self, hash_of_group: u64) {
        self.digest.hash = xxh3_64_with_seed(&hash_of_group.to_le_bytes(), self.digest.hash);
        self.digest.len += 1;
    }

    /// Adds the first row groups to the digest, without decoding them.
    fn hash_groups(&mut self, count: usize) -> Result<()> {
        let groups: Vec<GroupBytes> = (0..count).map(|group| self.bytes_of(group)).collect();
        for hash in parallel::map(&groups, self.bytes.reads_at_once().min(8), GroupBytes::hash) {
            self.add_to_digest(hash?);
        }
        Ok(())
    }

    fn bytes_of(&self, group: usize) -> GroupBytes {
        GroupBytes::new(self.bytes.clone(), self.selected_spans(group))
    }

    fn start_fetching(&mut self, index: usize) -> Result<Fetch> {
        let (bytes, is_remote) = (self.bytes_of(index), self.bytes.is_remote());
        if is_remote && !self.request.types_only {
            let mut fetcher = std::mem::take(&mut self.fetcher);
            let fetch = fetcher.take((index..self.groups.end).map(|group| self.bytes_of(group)));
            self.fetcher = fetcher;
            return fetch;
        }
        let is_small = bytes.size() <= SMALL_CHUNK * self.selected_chunks(index).len() as u64;
        let reads_whole = self.request.needs_digest || is_remote && is_small;
        Ok(Box::new(move || if reads_whole { fetch(bytes) } else { Ok((bytes, None)) }))
    }

    fn start_decoding(&mut self, index: usize) -> Result<()> {
        let rows = self.metadata.metadata().row_group(index).num_rows();
        let group_bytes = self.selected_chunks(index).into_iter().map(sizes::decoded).fold(0, u64::saturating_add);
        let row_bytes = group_bytes / rows.unsigned_abs().max(1);
        // A batch has a cost for each column, so a wide file gets larger ones.
        let batch_bytes = self.request.size.bytes * (2 + self.columns.roots.len() / 500).min(12);
        let batch_rows = (batch_bytes as u64 / row_bytes.max(1)).clamp(1, self.request.size.rows);
        let (spans, mask, metadata) = (self.selected_spans(index), self.mask(), self.metadata.clone());
        let (fetch, needs_digest) = (self.start_fetching(index)?, self.request.needs_digest);
        let (hash, limits) = (Arc::new(OnceLock::new()), self.columns.limits);
        let hash_to_set = Arc::clone(&hash);
        let open = move || -> Result<Batches> {
            let (bytes, hash) = fetch()?;
            if let Some(hash) = hash.filter(|_| needs_digest) {
                hash_to_set.set(hash).ok();
            }
            let source = GroupSource::new(bytes, spans, limits)?;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(source.clone(), metadata);
            let builder =
                builder.with_row_groups(vec![index]).with_projection(mask).with_batch_size(batch_rows as usize);
            let reader = builder.build().map_err(|error| source.explain(error))?;
            let sliced = reader.map(|batch| batch.map(|batch| Slices::new(batch, usize::MAX)));
            Ok(Box::new(sliced.map(move |slices| slices.map_err(|error| source.explain(error)))))
        };
        // The group is opened when its first batch is asked for, which may be on another thread.
        let opened = std::iter::once_with(open);
        let mut batches: Batches =
            Box::new(opened.flat_map(|batches| batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))));
        if self.groups_at_once() > 1 {
            batches = ahead(batches)?;
        }
        self.decoding.push_back(Decoding { index, rows_left: rows, batches, hash });
        Ok(())
    }
}

fn as_damage(error: anyhow::Error) -> anyhow::Error {
    if is_past_limit(&error) { error } else { error.context(DAMAGED) }
}

impl BatchSource for RowGroups {
    const NAME: &str = "Parquet";

    fn columns(&self) -> &Arc<FileColumns> {
        &self.columns
    }

    fn pass_over_start(&mut self) -> Result<u64> {
        if self.request.needs_digest {
            self.hash_groups(self.groups.start)?;
        }
        Ok(self.passed_over)
    }

    fn next_batch(&mut self) -> Result<Option<Slices>> {
        loop {
            while self.decoding.len() < self.groups_at_once()
                && let Some(index) = self.groups.next()
            {
                self.start_decoding(index)?;
            }
            let Some(mut group) = self.decoding.pop_front() else { return Ok(None) };
            let batch = group.batches.next().transpose().map_err(as_damage)?;
            if let Some(&hash) = group.hash.get().filter(|_| self.digest.len == group.index as u64) {
                self.add_to_digest(hash);
            }
            if let Some(batch) = batch {
                group.rows_left -= batch.rows_left() as i64;
                self.decoding.push_front(group);
                return Ok(Some(batch));
            }
            ensure!(group.rows_left == 0, "{DAMAGED}: a row group does not hold the rows that its footer counts");
        }
    }

    fn digest(&self) -> Digest {
        self.digest
    }
}
