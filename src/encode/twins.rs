//! Under `overlap: merge`, a row's id: its values, and how many rows of its file up to it have them.

use anyhow::Result;
use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::metadata::MetadataValue;
use super::value::Value;
use super::{Block, Extras, FileContext, Layout, RecordWriter, RowEncoder, RowNumbers, without_path};
use crate::schema::metadata::MetadataSource;
use crate::shape::Chunk;
use crate::value::row::Row;

/// Is shown all of one file's chunks, in order.
#[derive(Default)]
pub struct Twins {
    counts: HashMap<u128, u32>,
}

/// The ids of a chunk's rows, as far as they could be read.
#[derive(Default)]
pub struct ChunkIds {
    pub rows_before: u64,
    pub ids: Vec<u128>,
}

impl Twins {
    pub fn ids_of(&mut self, layout: &Layout, file: &FileContext, chunk: &Chunk) -> ChunkIds {
        let names = layout.fields.iter().map(|field| xxh3_64(layout.column_of(field).name.as_bytes())).collect();
        let found = ChunkIds { rows_before: chunk.first_row, ids: Vec::new() };
        let mut hasher = ValueHasher { layout, twins: self, names, of_path: 0, sum: 0, text: Vec::new(), found };
        // Whatever stops it here stops the chunk's records at the same row.
        let rows_read = RowEncoder::encode(layout, file, chunk, Extras::default(), &mut hasher).rows_read;
        hasher.found.ids.resize(rows_read as usize, 0);
        hasher.found
    }
}

/// Nulls and the order of the columns play no part, so an id outlasts a new column.
struct ValueHasher<'a> {
    layout: &'a Layout,
    twins: &'a mut Twins,
    names: Vec<u64>,
    of_path: u128,
    sum: u128,
    text: Vec<u8>,
    found: ChunkIds,
}

impl ValueHasher<'_> {
    /// It is the same for 1, 1.0 and 1.00, and for a date and its midnight, so it also outlasts a wider type.
    fn hash_of(&mut self, name: u64, value: Value) -> u128 {
        self.text.clear();
        value.write_text(&mut self.text);
        let text = match value {
            Value::Null => return 0,
            Value::Number(_) if self.text.contains(&b'.') && !self.text.iter().any(u8::is_ascii_alphabetic) => {
                let end = self.text.iter().rposition(|&byte| byte != b'0').map_or(0, |last| last + 1);
                self.text[..end].strip_suffix(b".").unwrap_or(&self.text[..end])
            }
            Value::DateTime { .. } => self.text.strip_suffix(b"T00:00:00Z").unwrap_or(&self.text),
            _ => &self.text,
        };
        xxh3_128_with_seed(text, name)
    }
}

impl RecordWriter for ValueHasher<'_> {
    fn bind(&mut self, _: &[usize]) {}

    fn set_metadata(&mut self, values: Vec<MetadataValue>) {
        let captured =
            self.layout.metadata.iter().zip(&values).filter(|(column, _)| column.value == MetadataSource::Captured);
        for (column, value) in captured {
            self.of_path = self.of_path.wrapping_add(self.hash_of(xxh3_64(column.name.as_bytes()), value.constant()));
        }
    }

    fn begin_record(&mut self) {
        self.sum = self.of_path;
    }

    fn shortcut(&mut self, from: usize, _: &Row) -> Option<usize> {
        (from < self.names.len()).then_some(from)
    }

    fn value(&mut self, field: usize, value: Value) {
        self.sum = self.sum.wrapping_add(self.hash_of(self.names[field], value));
    }

    fn end_record(&mut self, rescued: Option<&[u8]>, numbers: RowNumbers) {
        let values = self.sum.wrapping_add(rescued.map_or(0, |rescued| xxh3_128_with_seed(without_path(rescued), 0)));
        let count = self.twins.counts.entry(values).or_default();
        *count += 1;
        let id = match self.layout.options.is_merged_by_destination {
            true => u128::from(*count),
            false => xxh3_128_with_seed(&values.to_le_bytes(), u64::from(*count)),
        };
        self.found.ids.resize((numbers.in_file - self.found.rows_before - 1) as usize, 0);
        self.found.ids.push(id);
    }

    fn take_back(&mut self) {}

    fn end(&self) -> usize {
        0
    }

    fn bytes(&self) -> usize {
        0
    }

    fn finish(&mut self) -> Result<Block> {
        unreachable!("it makes no block")
    }
}
