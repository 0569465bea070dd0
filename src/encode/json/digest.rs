//! Writes of each record only its key and two hashes, from which an index tells what has changed.

use anyhow::Result;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use super::{Envelope, JsonWriter, write_value};
use crate::base::json_text::write_key;
use crate::encode::metadata::MetadataValue;
use crate::encode::value::Value;
use crate::encode::{Block, Layout, RecordWriter, RowNumbers, without_path};
use crate::value::row::Row;

#[derive(Default)]
pub struct Digests {
    pub rows: Vec<RowDigest>,
    /// Each row's key, as the members of a JSON object.
    keys: Vec<u8>,
}

pub struct RowDigest {
    pub key_hash: u128,
    /// Covers every value but those that only say where the row was found.
    pub row_hash: u64,
    pub row_in_file: u64,
    key_end: usize,
}

impl Digests {
    pub fn key(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.rows[previous].key_end);
        &self.keys[start..self.rows[index].key_end]
    }
}

pub struct DigestWriter<'a> {
    /// It holds one record at a time, whose first fields are the keys.
    json: JsonWriter<'a>,
    key_fields: usize,
    /// Where the keys end in the record that is being written.
    key_end: usize,
    /// The tap's own columns that are part of the key.
    metadata_keys: Vec<(&'a str, MetadataValue)>,
    /// The hash of those that are part of the row.
    metadata_hash: u64,
    block: Digests,
}

impl<'a> DigestWriter<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        static NO_ENVELOPE: Envelope = Envelope { opening: Vec::new(), closing: b"", packs: false };
        Self {
            json: JsonWriter::new(layout, &NO_ENVELOPE),
            key_fields: layout.fields.iter().take_while(|field| field.is_key).count(),
            key_end: 0,
            metadata_keys: Vec::new(),
            metadata_hash: 0,
            block: Digests::default(),
        }
    }
}

impl RecordWriter for DigestWriter<'_> {
    fn bind(&mut self, cell_of_field: &[usize]) {
        self.json.bind(cell_of_field);
    }

    fn set_metadata(&mut self, values: Vec<MetadataValue>) {
        let (layout, mut text) = (self.json.layout, Vec::new());
        self.metadata_keys.clear();
        for (column, value) in layout.metadata.iter().zip(values) {
            if layout.keys.contains(&column.name) {
                self.metadata_keys.push((&column.name, value));
            } else if !column.value.is_lineage() && !matches!(value.constant(), Value::Null) {
                write_key(&mut text, &column.name);
                write_value(&mut text, value.constant());
            }
        }
        self.metadata_hash = xxh3_64_with_seed(&text, 0);
    }

    fn begin_record(&mut self) {
        self.json.out.clear();
    }

    fn shortcut(&mut self, mut from: usize, row: &Row) -> Option<usize> {
        if from <= self.key_fields {
            if let Some(field) = self.json.shortcut_until(from, self.key_fields, row) {
                return Some(field);
            }
            self.key_end = self.json.out.len();
            from = self.key_fields;
        }
        self.json.shortcut(from, row)
    }

    fn value(&mut self, field: usize, value: Value) {
        self.json.value(field, value);
    }

    fn end_record(&mut self, rescued: Option<&[u8]>, numbers: RowNumbers) {
        let (keys, record) = (&mut self.block.keys, &mut self.json.out);
        let start = keys.len();
        keys.extend_from_slice(&record[..self.key_end]);
        for (name, value) in &self.metadata_keys {
            if keys.len() > start {
                keys.push(b',');
            }
            write_key(keys, name);
            write_value(
                keys,
                match *value {
                    MetadataValue::RowNumber(added) => Value::Integer((numbers.in_sheet + added) as i64),
                    _ => value.constant(),
                },
            );
        }
        record.extend_from_slice(rescued.map(without_path).unwrap_or_default());
        self.block.rows.push(RowDigest {
            key_hash: xxh3_128(&keys[start..]),
            row_hash: xxh3_64_with_seed(record, self.metadata_hash),
            row_in_file: numbers.in_file,
            key_end: keys.len(),
        });
    }

    fn take_back(&mut self) {}

    fn end(&self) -> usize {
        self.block.rows.len()
    }

    fn bytes(&self) -> usize {
        self.block.keys.len() + size_of_val(&self.block.rows[..])
    }

    fn finish(&mut self) -> Result<Block> {
        Ok(Block::Digests(std::mem::take(&mut self.block)))
    }
}
