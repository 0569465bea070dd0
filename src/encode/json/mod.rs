//! Writes each record as one line of JSON.

mod digest;
mod lines;
mod quick;

use anyhow::Result;

pub use self::digest::{DigestWriter, Digests};
pub use self::lines::{Lines, gzip, spare_buffer};
use self::quick::{Line, QuickField};
use super::metadata::MetadataValue;
use super::value::Value;
use super::{Block, Layout, RecordWriter, RowNumbers};
use crate::base::json_text::{write_key, write_string, write_string_without_nul};
use crate::value::Type;
use crate::value::row::{Kind, Row};

/// What surrounds the members of each record.
#[derive(Clone)]
pub struct Envelope {
    pub opening: Vec<u8>,
    pub closing: &'static [u8],
    /// Each block is also given as a gzip member.
    pub packs: bool,
}

impl Envelope {
    /// Records as plain objects.
    pub fn bare() -> Self {
        Self { opening: b"{".to_vec(), closing: b"}\n", packs: false }
    }
}

/// The tap's own columns as bytes, with gaps for the values that differ from row to row.
#[derive(Default)]
struct Template {
    /// Each gap, with the bytes before it.
    parts: Vec<(Vec<u8>, Gap)>,
    end: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Gap {
    Rescued,
    RowNumber(u64),
    RowId,
}

pub struct JsonWriter<'a> {
    layout: &'a Layout,
    envelope: &'a Envelope,
    fields: Vec<QuickField>,
    line: Line,
    /// For the usual record, in which nothing was rescued. It has one gap fewer.
    usual: Template,
    with_rescued: Template,
    out: Vec<u8>,
    /// Where the last whole record ends.
    end: usize,
}

impl<'a> JsonWriter<'a> {
    pub fn new(layout: &'a Layout, envelope: &'a Envelope) -> Self {
        let mut fields = Vec::new();
        for field in &layout.fields {
            let column = layout.column_of(field);
            let mut key = if fields.is_empty() { Vec::new() } else { b",".to_vec() };
            write_key(&mut key, &column.name);
            fields.push(QuickField::new(key, column, field.is_key, &layout.options.typing));
        }
        let (usual, with_rescued) = Default::default();
        Self { layout, envelope, fields, line: Line::default(), usual, with_rescued, out: Vec::new(), end: 0 }
    }

    fn template(&self, values: &[MetadataValue], has_rescued: bool) -> Template {
        let (mut parts, mut bytes) = (Vec::new(), Vec::with_capacity(128));
        for (index, (column, value)) in self.layout.metadata.iter().zip(values).enumerate() {
            if index > 0 || !self.fields.is_empty() {
                bytes.push(b',');
            }
            write_key(&mut bytes, &column.name);
            match *value {
                MetadataValue::Rescued if has_rescued => parts.push((std::mem::take(&mut bytes), Gap::Rescued)),
                MetadataValue::RowNumber(added) => parts.push((std::mem::take(&mut bytes), Gap::RowNumber(added))),
                MetadataValue::RowId(ref prefix) => {
                    bytes.extend_from_slice(format!("\"{prefix}").as_bytes());
                    parts.push((std::mem::replace(&mut bytes, b"\"".to_vec()), Gap::RowId));
                }
                _ => write_value(&mut bytes, value.constant()),
            }
        }
        bytes.extend_from_slice(self.envelope.closing);
        Template { parts, end: bytes }
    }

    #[inline(always)]
    fn shortcut_until(&mut self, mut from: usize, end: usize, row: &Row) -> Option<usize> {
        loop {
            let field = self.line.write(&mut self.out, &self.fields[..end], from, row, &self.layout.options.typing)?;
            let may_be_long = matches!(self.fields[field].kind, Type::String | Type::Object | Type::Array);
            if !may_be_long || !self.write_long_value(field, row) {
                return Some(field);
            }
            from = field + 1;
        }
    }

    /// Long text, text that needs escapes and nested JSON are too common to take the way through coercion.
    fn write_long_value(&mut self, field: usize, row: &Row) -> bool {
        let Some(&cell) = row.cells.get(self.fields[field].cell) else { return false };
        let (text, start) = (row.text(cell), self.out.len());
        // The last may be a text that is guarded for Excel.
        if text.is_empty() || self.layout.options.typing.means_null(text) || text[0] == b'=' {
            return false;
        }
        match (self.fields[field].kind, cell.kind) {
            (Type::String, Kind::Text | Kind::String) => {
                let has_nul = write_string_without_nul(&mut self.out, row.onward(cell), text.len());
                if has_nul {
                    self.out.truncate(start);
                }
                !has_nul
            }
            (Type::Object, Kind::Object) | (Type::Array, Kind::Array) if cell.plain => {
                self.out.extend_from_slice(text);
                true
            }
            _ => false,
        }
    }
}

fn write_value(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Text(text) => write_string(out, text),
        Value::Bytes(_) | Value::Date(_) | Value::DateTime { .. } => {
            out.push(b'"');
            value.write_text(out);
            out.push(b'"');
        }
        Value::Null | Value::Integer(_) | Value::Number(_) | Value::Boolean(_) | Value::Json(_) => {
            value.write_text(out)
        }
    }
}

impl RecordWriter for JsonWriter<'_> {
    fn bind(&mut self, cell_of_field: &[usize]) {
        for (field, &cell) in self.fields.iter_mut().zip(cell_of_field) {
            field.cell = cell;
        }
    }

    fn set_metadata(&mut self, values: Vec<MetadataValue>) {
        self.usual = self.template(&values, false);
        self.with_rescued = self.template(&values, true);
        if self.out.capacity() == 0 {
            self.out = lines::spare_buffer();
        }
    }

    #[inline(always)]
    fn begin_record(&mut self) {
        self.out.extend_from_slice(&self.envelope.opening);
    }

    /// It has written the key of the field that it returns.
    #[inline(always)]
    fn shortcut(&mut self, from: usize, row: &Row) -> Option<usize> {
        self.shortcut_until(from, self.fields.len(), row)
    }

    fn value(&mut self, _: usize, value: Value) {
        write_value(&mut self.out, value);
    }

    #[inline(always)]
    fn end_record(&mut self, rescued: Option<&[u8]>, numbers: RowNumbers) {
        let template = if rescued.is_some() { &self.with_rescued } else { &self.usual };
        for (before, gap) in &template.parts {
            self.out.extend_from_slice(before);
            match gap {
                Gap::RowId => numbers.write_id(&mut self.out),
                Gap::Rescued => write_string(&mut self.out, rescued.unwrap_or_default()),
                Gap::RowNumber(added) => {
                    self.out.extend_from_slice(itoa::Buffer::new().format(numbers.in_sheet + added).as_bytes())
                }
            }
        }
        self.out.extend_from_slice(&template.end);
        self.end = self.out.len();
    }

    fn take_back(&mut self) {
        self.out.truncate(self.end);
    }

    fn end(&self) -> usize {
        self.end
    }

    fn bytes(&self) -> usize {
        self.end
    }

    fn finish(&mut self) -> Result<Block> {
        self.end = 0;
        let lines = Lines(std::mem::take(&mut self.out));
        Ok(if self.envelope.packs { Block::PackedJson { packed: gzip(&lines.0)?, lines } } else { Block::Json(lines) })
    }
}
