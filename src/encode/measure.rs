//! Writes nothing, and notes how many digits each column's values have.

use anyhow::Result;

use super::columns::digits_of;
use super::metadata::MetadataValue;
use super::value::Value;
use super::{Block, Layout, RecordWriter, RowNumbers};
use crate::schema::{Column, Digits};
use crate::value::Type;
use crate::value::row::Row;

pub struct Measurer {
    /// The fields that are numbers or date-times, each with its digits.
    pub fields: Vec<(usize, Digits)>,
}

impl Measurer {
    pub fn new(layout: &Layout) -> Self {
        let has_digits = |&field: &usize| match layout.column_of(&layout.fields[field]) {
            Column { kind: Type::Number, digits, .. } => !digits.is_some_and(|digits| digits.is_float),
            Column { kind, .. } => *kind == Type::DateTime && !layout.options.has_machine_types,
        };
        Self { fields: (0..layout.fields.len()).filter(has_digits).map(|field| (field, Digits::default())).collect() }
    }

    fn place_of(&self, field: usize) -> usize {
        self.fields.partition_point(|(own, _)| *own < field)
    }
}

impl RecordWriter for Measurer {
    fn bind(&mut self, _: &[usize]) {}

    fn set_metadata(&mut self, _: Vec<MetadataValue>) {}

    fn begin_record(&mut self) {}

    fn shortcut(&mut self, from: usize, _: &Row) -> Option<usize> {
        self.fields.get(self.place_of(from)).map(|(field, _)| *field)
    }

    fn value(&mut self, field: usize, value: Value) {
        let place = self.place_of(field);
        self.fields[place].1 = self.fields[place].1.max(digits_of(value).unwrap_or_default());
    }

    fn end_record(&mut self, _: Option<&[u8]>, _: RowNumbers) {}

    fn take_back(&mut self) {}

    fn end(&self) -> usize {
        0
    }

    fn bytes(&self) -> usize {
        0
    }

    fn finish(&mut self) -> Result<Block> {
        unreachable!("a measurer runs outside the pipeline")
    }
}
