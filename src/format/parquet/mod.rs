//! Parquet. Row groups are decoded side by side into Arrow batches, and each batch is a cut.

mod columns;
mod render;
mod scalars;
mod source;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::statistics::Statistics;

use self::columns::{FileColumns, arrow_metadata};
use self::source::GroupSource;
use super::{BinaryFormat, Cutter, FormatName, ReadOptions, ReadRequest};
use crate::base::file_error::{At, Position};
use crate::base::finding::Finding;
use crate::base::panics::contain_library;
use crate::input::{Input, RandomAccess};
use crate::value::cut::{Cut, Rows};
use crate::value::row::{Cell, Row, RowSink};

const DAMAGED: &str = "it is cut off or damaged";
/// Decoded batches that one row group may be ahead of the workers.
const BATCHES_AHEAD: usize = 6;
/// A batch is rendered in slices of about this many cells, which stay in the processor's cache.
const SLICE_CELLS: usize = 8192;
const MOST_GROUPS_AT_ONCE: usize = 4;

pub(super) struct Parquet;

impl BinaryFormat for Parquet {
    fn name(&self) -> FormatName {
        FormatName::Parquet
    }

    fn matches(&self, magic: &[u8]) -> bool {
        // A CSV header may start with "PAR1" too.
        let [b'P', b'A', b'R', b'1' | b'E', rest @ ..] = magic else { return false };
        !rest.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    }

    fn reads_in_place(&self) -> bool {
        true
    }

    fn open(&self, input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Box<dyn Cutter>> {
        Ok(Box::new(open(input.into_random_access()?, options, request)?))
    }

    fn own_hash(&self, input: Input) -> Result<Option<u64>> {
        Ok(Some(footer(&input.into_random_access()?)?.1))
    }
}

/// The footer, and the hash by which a Parquet file is known.
fn footer(bytes: &RandomAccess) -> Result<(Bytes, u64)> {
    let size = bytes.len();
    let tail = bytes.read(size.saturating_sub(64 << 10)..size)?;
    ensure!(!tail.ends_with(b"PARE"), "it is encrypted Parquet, which is not supported");
    let length = tail
        .strip_suffix(b"PAR1")
        .and_then(<[u8]>::last_chunk)
        .context("it is cut off or damaged: its Parquet footer is missing")?;
    let length = u64::from(u32::from_le_bytes(*length)) + 8;
    let footer = match (tail.len() as u64).checked_sub(length) {
        Some(start) => tail.slice(start as usize..tail.len() - 8),
        None => bytes.read(size.checked_sub(length).context(DAMAGED)?..size - 8)?,
    };
    // A footer has only counts and bounds. The data before it is at hand, and settles a small file exactly.
    let hash = xxhash_rust::xxh3::xxh3_64_with_seed(if tail.len() > footer.len() { &tail } else { &footer }, size);
    Ok((footer, hash))
}

struct ParquetCutter {
    bytes: RandomAccess,
    hash: u64,
    metadata: ArrowReaderMetadata,
    columns: Arc<FileColumns>,
    request: ReadRequest,
    groups: Range<usize>,
    decoding: VecDeque<(i64, Batches)>,
    /// The rows of the row groups that were passed over. They make the first cut.
    passed_over: Option<u64>,
    rows: u64,
}

fn open(bytes: RandomAccess, options: &ReadOptions, request: &ReadRequest) -> Result<ParquetCutter> {
    let (footer, hash) = footer(&bytes)?;
    let parquet = Arc::new(ParquetMetaDataReader::decode_metadata(&footer).context(DAMAGED)?);
    let metadata = arrow_metadata(parquet)?;
    let columns = Arc::new(FileColumns::new(&metadata, options, request));
    options.limits.check_columns(columns.slots.len())?;
    let all = metadata.metadata().row_groups();
    let inflated = all.iter().map(|group| group.total_byte_size().unsigned_abs()).fold(0, u64::saturating_add);
    options.limits.check_inflation(bytes.len(), inflated)?;
    let footer_suffices = request.types_only && columns.roots.is_empty();
    let (mut groups, mut passed_over) = (0..if footer_suffices { 0 } else { all.len() }, 0);
    while let Some(group) =
        all[groups.clone()].first().filter(|group| group.num_rows().unsigned_abs() <= request.skip - passed_over)
    {
        passed_over += group.num_rows().unsigned_abs();
        groups.start += 1;
    }
    Ok(ParquetCutter {
        bytes,
        hash,
        metadata,
        columns,
        request: request.clone(),
        groups,
        decoding: VecDeque::new(),
        passed_over: Some(passed_over),
        rows: 0,
    })
}

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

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

impl ParquetCutter {
    fn groups_at_once(&self) -> usize {
        self.request.threads.min(MOST_GROUPS_AT_ONCE)
    }

    fn cut(&mut self, rows: u64, batch: Option<RecordBatch>) -> Cut {
        let body = BatchRows { columns: Arc::clone(&self.columns), batch, rows_before: self.rows };
        self.rows += rows;
        Cut { rows, section: 0, body: Box::new(body) }
    }

    fn start_decoding(&mut self, index: usize) -> Result<()> {
        let group = self.metadata.metadata().row_group(index);
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), self.columns.roots.iter().copied());
        let columns =
            group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf)).map(|(_, column)| column);
        let spans = columns
            .clone()
            .map(|column| column.byte_range())
            .map(|(start, length)| start..start.saturating_add(length));
        let source = GroupSource::new(self.bytes.clone(), spans.collect(), self.request.types_only);
        let row_bytes = columns.map(decoded_size).fold(0, u64::saturating_add) / group.num_rows().unsigned_abs().max(1);
        let batch_rows = (self.request.size.bytes as u64 * 2 / row_bytes.max(1)).clamp(1, self.request.size.rows);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(source.clone(), self.metadata.clone());
        let builder = builder.with_row_groups(vec![index]).with_projection(mask).with_batch_size(batch_rows as usize);
        let reader = builder.build().map_err(|error| source.explain(error)).context(DAMAGED)?;
        let mut batches: Batches = Box::new(reader.map(move |batch| batch.map_err(|error| source.explain(error))));
        if self.groups_at_once() > 1 {
            batches = ahead(batches)?;
        }
        self.decoding.push_back((group.num_rows(), batches));
        Ok(())
    }
}

/// A dictionary makes long strings look small, so the writer's own count is better where there is one.
fn decoded_size(column: &parquet::file::metadata::ColumnChunkMetaData) -> u64 {
    let longest_bound = column.statistics().and_then(Statistics::max_bytes_opt).map_or(8, <[u8]>::len) as i64;
    let estimate =
        column.unencoded_byte_array_data_bytes().unwrap_or(column.num_values().saturating_mul(longest_bound));
    estimate.max(column.uncompressed_size()).unsigned_abs()
}

impl Cutter for ParquetCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        if let Some(rows) = self.passed_over.take() {
            return Ok(Some(self.cut(rows, None)));
        }
        loop {
            while self.decoding.len() < self.groups_at_once()
                && let Some(index) = self.groups.next()
            {
                self.start_decoding(index)?;
            }
            let Some((rows_left, batches)) = self.decoding.front_mut() else { return Ok(None) };
            let Some(batch) = batches.next() else {
                ensure!(*rows_left == 0, "{DAMAGED}: a row group does not hold the rows that its footer counts");
                self.decoding.pop_front();
                continue;
            };
            let batch = batch.context(DAMAGED)?;
            *rows_left -= batch.num_rows() as i64;
            return Ok(Some(self.cut(batch.num_rows() as u64, Some(batch))));
        }
    }

    fn describe(&self) -> Vec<Finding> {
        vec![Finding::note("Parquet")]
    }

    fn own_hash(&self) -> Option<u64> {
        Some(self.hash)
    }
}

struct BatchRows {
    columns: Arc<FileColumns>,
    batch: Option<RecordBatch>,
    rows_before: u64,
}

impl Rows for BatchRows {
    /// Renders a column at a time, which settles each column's type once and not for every cell.
    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let FileColumns { header, slots, roots, limits } = &*self.columns;
        sink.header(header);
        let Some(batch) = self.batch.as_ref().filter(|_| !window.is_empty()) else { return Ok(()) };
        let (width, step) = (slots.len().max(1), (SLICE_CELLS / slots.len().max(1)).max(16));
        let (mut text, mut cells) = (Vec::new(), Vec::new());
        for start in window.clone().step_by(step) {
            let rows = start as usize..(start as usize + step).min(window.end as usize);
            let first = self.rows_before + start + 1;
            text.clear();
            cells.resize(rows.len() * width, Cell::default());
            for (index, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.is_read) {
                let column = batch.column(roots.binary_search(&slot.root).ok().context(DAMAGED)?);
                let rendered = render::column(
                    &column.slice(rows.start, rows.len()),
                    &slot.steps,
                    slot.style,
                    &mut text,
                    &mut cells[index..],
                    width,
                );
                rendered.at(|| Position::column(header.field(index).name))?;
            }
            ensure!(u32::try_from(text.len()).is_ok(), limits.row_too_long().at(Position::row(first)));
            for (number, cells) in (first..).zip(cells.chunks(width)) {
                let row = Row { source: &text, cells: &cells[..slots.len()], first_line: number, ..Row::default() };
                if text.len() > limits.row_bytes {
                    limits.check_row(cells.iter().map(|&cell| row.text(cell).len()).sum()).at(|| row.position())?;
                }
                if sink.row(header, &row).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
