//! Makes a row of each Avro record.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;

use super::schema::{AvroType, Schema, TypeId};
use super::values::Decoder;
use crate::base::file_error::{At, Position};
use crate::format::ReadOptions;
use crate::format::columnar::DAMAGED;
use crate::input::Limits;
use crate::value::cut::Rows;
use crate::value::header::{Header, LITERAL_KEY_MARK};
use crate::value::row::{Cell, Kind, Row, RowSink};

/// A field of the record, or of one that `flatten_depth` lifts.
enum Part {
    Column(TypeId),
    /// With the number of columns that it gives.
    Lifted(TypeId, Vec<Part>, usize),
}

pub struct Columns {
    schema: Schema,
    header: Header,
    parts: Vec<Part>,
    pub limits: Limits,
}

impl Columns {
    pub fn new(schema: Schema, options: &ReadOptions) -> Result<Self> {
        let AvroType::Record(fields) = schema.unless_null(schema.root) else { bail!("its Avro values are no records") };
        let (mut header, mut bytes_of_names) = (Header::default(), 0);
        let fields = parts_of(&schema, fields, ("", 0), options, (&mut header, &mut bytes_of_names))?;
        let parts = vec![Part::Lifted(schema.root, fields, header.len())];
        Ok(Self { schema, header, parts, limits: options.limits })
    }

    pub fn decoder<'a>(&'a self, bytes: &'a [u8]) -> Decoder<'a> {
        Decoder::new(&self.schema, self.limits, bytes)
    }

    /// Its cells are spans of the decoder's text.
    pub fn read_record(&self, decoder: &mut Decoder, cells: &mut Vec<Cell>) -> Result<()> {
        decoder.text.clear();
        cells.clear();
        read_parts(&self.parts, decoder, cells)?;
        Ok(self.limits.check_row(decoder.text.len())?)
    }
}

fn parts_of(
    schema: &Schema,
    fields: &[(String, TypeId)],
    (prefix, depth): (&str, usize),
    options: &ReadOptions,
    (header, bytes_of_names): (&mut Header, &mut usize),
) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for (own_name, id) in fields {
        let mut name = format!("{prefix}{own_name}");
        *bytes_of_names += name.len() + 1;
        options.limits.check_row(*bytes_of_names)?;
        match schema.unless_null(*id) {
            AvroType::Record(inner) if depth < options.flatten_depth.min(options.limits.json_depth) => {
                let before = header.len();
                let inner =
                    parts_of(schema, inner, (&format!("{name}__"), depth + 1), options, (header, bytes_of_names))?;
                parts.push(Part::Lifted(*id, inner, header.len() - before));
            }
            _ => {
                if options.flatten_depth > 0 && own_name.contains("__") {
                    name += LITERAL_KEY_MARK;
                }
                let is_float = matches!(schema.unless_null(*id), AvroType::Float | AvroType::Double);
                header.floats.extend(is_float.then_some(header.len()));
                header.push(&name, schema.declared_type(*id));
                options.limits.check_columns(header.len())?;
                parts.push(Part::Column(*id));
            }
        }
    }
    Ok(parts)
}

fn read_parts(parts: &[Part], decoder: &mut Decoder, cells: &mut Vec<Cell>) -> Result<()> {
    for part in parts {
        match part {
            Part::Column(id) => {
                let start = decoder.text.len();
                let kind = decoder.value(*id, 1)?;
                let is_plain = !matches!(kind, Kind::String | Kind::Binary | Kind::Object | Kind::Array);
                cells.push(Cell::new(kind, start..decoder.text.len(), is_plain));
            }
            Part::Lifted(id, inner, width) => match decoder.chosen(*id)? {
                AvroType::Null => cells.resize(cells.len() + width, Cell::default()),
                _ => read_parts(inner, decoder, cells)?,
            },
        }
    }
    Ok(())
}

pub struct AvroRows {
    pub columns: Arc<Columns>,
    pub bytes: Bytes,
    pub rows: u64,
    pub rows_before: u64,
}

impl Rows for AvroRows {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let Columns { header, limits, .. } = &*self.columns;
        let (mut decoder, mut cells, mut decoded) = (self.columns.decoder(&self.bytes), Vec::new(), 0);
        sink.header(header);
        for index in 0..window.end {
            let number = self.rows_before + index + 1;
            self.columns.read_record(&mut decoder, &mut cells).at(|| Position::row(number))?;
            let is_last = index + 1 == self.rows;
            ensure!(!is_last || decoder.rest.is_empty(), "{DAMAGED}: a block does not hold the records that it counts");
            // The records of several cuts are in memory at once.
            decoded += decoder.text.len() as u64;
            limits.check_in_memory(self.bytes.len() as u64, 3 * decoded)?;
            let row = Row { source: &decoder.text, cells: &cells, first_line: number, ..Row::default() };
            if index >= window.start && sink.row(header, &row).is_break() {
                break;
            }
        }
        Ok(())
    }
}
