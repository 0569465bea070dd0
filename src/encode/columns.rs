//! Writes records as Arrow columns.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, BooleanArray, Date32Array, Int64Array, RecordBatch, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};

use super::coerce::Value;
use super::metadata::MetadataValue;
use super::{Block, Layout, RecordWriter, RowNumbers};
use crate::value::Type;
use crate::value::row::Row;

/// One column of a block. Arrow's own builders cannot take a value back.
struct ColumnBuilder {
    name: String,
    kind: Type,
    is_valid: Vec<bool>,
    /// For each row an integer, a boolean or a day. For any other type, where the row's text ends.
    numbers: Vec<i64>,
    text: Vec<u8>,
}

impl ColumnBuilder {
    fn new(name: &str, kind: Type) -> Self {
        Self { name: name.to_owned(), kind, is_valid: Vec::new(), numbers: Vec::new(), text: Vec::new() }
    }

    fn push(&mut self, value: Value) {
        self.is_valid.push(!matches!(value, Value::Null));
        self.numbers.push(match value {
            Value::Null => self.text.len() as i64,
            Value::Integer(value) => value,
            Value::Boolean(value) => value.into(),
            Value::Date(date) => date.to_epoch_days().into(),
            _ => {
                value.write_text(&mut self.text);
                self.text.len() as i64
            }
        });
    }

    fn truncate(&mut self, rows: usize) {
        self.is_valid.truncate(rows);
        self.numbers.truncate(rows);
        // A column of numbers has no text, so this cuts nothing from it.
        self.text.truncate(self.numbers.last().map_or(0, |&end| end as usize));
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        let nulls = Some(NullBuffer::from(std::mem::take(&mut self.is_valid)));
        let numbers = std::mem::take(&mut self.numbers);
        Ok(match self.kind {
            Type::Integer => Arc::new(Int64Array::new(numbers.into(), nulls)),
            Type::Boolean => Arc::new(BooleanArray::new(numbers.iter().map(|&value| value != 0).collect(), nulls)),
            Type::Date => Arc::new(Date32Array::new(numbers.iter().map(|&day| day as i32).collect(), nulls)),
            _ => {
                i32::try_from(self.text.len()).context("a column holds over 2 GiB of text in one chunk")?;
                let offsets = std::iter::once(0).chain(numbers.iter().map(|&end| end as i32)).collect();
                Arc::new(StringArray::try_new(
                    OffsetBuffer::new(offsets),
                    std::mem::take(&mut self.text).into(),
                    nulls,
                )?)
            }
        })
    }
}

pub struct ColumnWriter {
    /// The fields, and then the tap's own columns.
    columns: Vec<ColumnBuilder>,
    fields: usize,
    metadata: Vec<MetadataValue>,
    rows: usize,
}

impl ColumnWriter {
    pub fn new(layout: &Layout) -> Self {
        let fields = layout.fields.iter().map(|field| layout.column_of(field));
        let mut columns: Vec<_> = fields.map(|column| ColumnBuilder::new(&column.name, column.kind)).collect();
        columns.extend(layout.metadata.iter().map(|column| ColumnBuilder::new(&column.name, column.kind)));
        Self { columns, fields: layout.fields.len(), metadata: Vec::new(), rows: 0 }
    }
}

impl RecordWriter for ColumnWriter {
    fn bind(&mut self, _: &[usize]) {}

    fn set_metadata(&mut self, values: Vec<MetadataValue>) {
        self.metadata = values;
    }

    fn begin_record(&mut self) {}

    fn shortcut(&mut self, from: usize, _: &Row) -> Option<usize> {
        (from < self.fields).then_some(from)
    }

    fn value(&mut self, field: usize, value: Value) {
        self.columns[field].push(value);
    }

    fn end_record(&mut self, rescued: Option<&[u8]>, numbers: RowNumbers) {
        for (column, value) in self.columns[self.fields..].iter_mut().zip(&self.metadata) {
            let row_id;
            column.push(match *value {
                MetadataValue::RowId(ref prefix) => {
                    row_id = format!("{prefix}{}", numbers.in_file);
                    Value::Text(row_id.as_bytes())
                }
                MetadataValue::Rescued => rescued.map_or(Value::Null, Value::Text),
                MetadataValue::RowNumber(added) => Value::Integer((numbers.in_sheet + added) as i64),
                _ => value.constant(),
            });
        }
        self.rows += 1;
    }

    fn take_back(&mut self) {
        for column in &mut self.columns {
            column.truncate(self.rows);
        }
    }

    fn end(&self) -> usize {
        self.rows
    }

    fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column.text.len() + size_of_val(&column.numbers[..])).sum()
    }

    fn finish(&mut self) -> Result<Block> {
        self.rows = 0;
        let mut arrays = Vec::new();
        for column in &mut self.columns {
            arrays.push((column.name.clone(), column.finish()?, true));
        }
        Ok(Block::Columns(RecordBatch::try_from_iter_with_nullable(arrays)?))
    }
}
