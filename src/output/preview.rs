//! A destination that keeps the records in memory, to be shown.

use anyhow::Result;
use serde_json::value::RawValue;

use super::audit::AuditRecord;
use super::{Destination, Encoded, Stream};
use crate::encode::{Block, Encoding, Envelope};
use crate::schema::TableSchema;
use crate::state::State;

#[derive(Default)]
pub struct Preview {
    /// As written, so that no digit is lost on the way to the screen.
    pub records: Vec<Box<RawValue>>,
}

impl Destination for Preview {
    fn encoding(&self, _: Stream, _: &TableSchema) -> Encoding {
        Encoding::Json(Envelope::bare())
    }

    fn announce(&mut self, _: Stream, _: &TableSchema) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, _: Stream, rows: Encoded) -> Result<()> {
        let Block::Json(lines) = rows.block else { unreachable!("the preview asks for JSON") };
        for record in serde_json::Deserializer::from_slice(&lines.0[rows.span]).into_iter() {
            self.records.push(record?);
        }
        Ok(())
    }

    fn delete(&mut self, _: Stream, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn audit(&mut self, _: AuditRecord) -> Result<()> {
        Ok(())
    }

    fn keeps_state(&self) -> bool {
        false
    }

    fn activate(&mut self, _: Stream, _: u64) -> Result<()> {
        Ok(())
    }

    fn is_checkpoint_due(&self, _: u64) -> bool {
        false
    }

    fn checkpoint(&mut self, _: &State) -> Result<usize> {
        Ok(0)
    }

    fn is_broken(&self) -> bool {
        false
    }
}
