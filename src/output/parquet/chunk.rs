//! The pages of one column, as Parquet's first version has them.

use std::io::Write;

use anyhow::{Result, bail};
use arrow_array::ArrayRef;
use arrow_buffer::NullBufferBuilder;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::base::scratch::Scratch;

/// A page ends with the array that takes it past either of these.
const PAGE_ROWS: usize = 20_000;
const PAGE_BYTES: usize = 1 << 20;

pub struct Chunk {
    pub column: ColumnDescPtr,
    codec: Compression,
    /// That of its pages of data.
    encoding: Encoding,
    out: TrackedWrite<Vec<u8>>,
    /// Where the first page of data starts, after the dictionary if there is one.
    data_start: usize,
    plain_bytes: usize,
    rows: usize,
}

pub struct Summary {
    pub statistics: Statistics,
    /// What a column of text decodes to.
    pub text_bytes: Option<usize>,
}

impl Chunk {
    pub fn new(column: ColumnDescPtr, codec: Compression) -> Self {
        Self {
            column,
            codec,
            encoding: Encoding::PLAIN,
            out: TrackedWrite::new(Vec::new()),
            data_start: 0,
            plain_bytes: 0,
            rows: 0,
        }
    }

    fn add(&mut self, plain: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<()> {
        let packed = match self.codec {
            Compression::UNCOMPRESSED => plain.to_vec(),
            Compression::SNAPPY => snap::raw::Encoder::new().compress_vec(plain)?,
            Compression::ZSTD(level) => zstd::bulk::compress(plain, level.compression_level())?,
            Compression::GZIP(level) => {
                let mut packer =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(level.compression_level()));
                packer.write_all(plain)?;
                packer.finish()?
            }
            other => bail!("the tap writes no {other}"),
        };
        let page = CompressedPage::new(page(packed.into()), plain.len());
        self.plain_bytes += SerializedPageWriter::new(&mut self.out).write_page(page)?.uncompressed_size;
        Ok(())
    }

    /// Comes before the pages. `values` are as in a plain page.
    pub fn add_dictionary(&mut self, values: &[u8], count: usize) -> Result<()> {
        let num_values = count.try_into()?;
        self.add(values, |buf| Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false })?;
        self.data_start = self.out.bytes_written();
        Ok(())
    }

    /// `write_values` gets the arrays of each page in turn, and the number of their values that are not null.
    pub fn add_pages<'a>(
        &mut self,
        mut arrays: &'a [ArrayRef],
        encoding: Encoding,
        bytes_of: impl Fn(&ArrayRef) -> usize,
        mut write_values: impl FnMut(&'a [ArrayRef], usize, &mut Vec<u8>),
    ) -> Result<()> {
        self.encoding = encoding;
        let mut plain = Vec::new();
        while !arrays.is_empty() {
            let (mut count, mut rows, mut bytes) = (0, 0, 0);
            while count < arrays.len() && rows < PAGE_ROWS && bytes < PAGE_BYTES {
                (rows, bytes) = (rows + arrays[count].len(), bytes + bytes_of(&arrays[count]));
                count += 1;
            }
            let (page, rest) = arrays.split_at(count);
            plain.clear();
            let values = write_levels(page, rows, &mut plain);
            write_values(page, values, &mut plain);
            let num_values = rows.try_into()?;
            self.add(&plain, |buf| Page::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            })?;
            (arrays, self.rows) = (rest, self.rows + rows);
        }
        Ok(())
    }

    pub fn append_to(self, group: &mut SerializedRowGroupWriter<&mut Scratch>, summary: Summary) -> Result<()> {
        let (bytes, has_dictionary) = (Bytes::from(self.out.into_inner()?), self.data_start > 0);
        let encodings = [self.encoding, Encoding::RLE, Encoding::PLAIN];
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(self.codec)
            .set_encodings(encodings[..2 + usize::from(has_dictionary)].to_vec())
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.plain_bytes as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(self.data_start as i64)
            .set_unencoded_byte_array_data_bytes(summary.text_bytes.map(|bytes| bytes as i64))
            .set_statistics(summary.statistics)
            .build()?;
        let (bytes_written, rows_written) = (bytes.len() as u64, self.rows as u64);
        let closed = ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok(group.append_column(&bytes, closed)?)
    }
}

pub fn write_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Says which rows have a value, as one run of equal bits or one of packed ones. Gives the number of those rows.
fn write_levels(arrays: &[ArrayRef], rows: usize, out: &mut Vec<u8>) -> usize {
    let (mut valid, mut levels) = (NullBufferBuilder::new(rows), Vec::new());
    for array in arrays {
        match array.nulls() {
            Some(nulls) => valid.append_buffer(nulls),
            None => valid.append_n_non_nulls(array.len()),
        }
    }
    let values = rows - arrays.iter().map(|array| array.null_count()).sum::<usize>();
    match valid.as_slice().filter(|_| values > 0) {
        Some(bits) => {
            write_varint(rows.div_ceil(8) << 1 | 1, &mut levels);
            levels.extend_from_slice(&bits[..rows.div_ceil(8)]);
        }
        None => {
            write_varint(rows << 1, &mut levels);
            levels.push((values > 0).into());
        }
    }
    out.extend_from_slice(&(levels.len() as u32).to_le_bytes());
    out.extend_from_slice(&levels);
    values
}

/// Places in a dictionary of `size` values, as one run.
pub fn write_places(places: &[u16], size: usize, out: &mut Vec<u8>) {
    let width = (usize::BITS - (size - 1).leading_zeros()).max(1) as usize;
    out.push(width as u8);
    let Some(&first) = places.first() else { return };
    if places.iter().all(|&place| place == first) {
        write_varint(places.len() << 1, out);
        return out.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8)]);
    }
    write_varint(places.len().div_ceil(8) << 1 | 1, out);
    // Eight places take as many bytes as one has bits.
    for eight in places.chunks(8) {
        let packed = eight.iter().rev().fold(0u128, |packed, &place| packed << width | u128::from(place));
        out.extend_from_slice(&packed.to_le_bytes());
        out.truncate(out.len() - size_of::<u128>() + width);
    }
}
