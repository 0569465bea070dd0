//! A writer that keeps the records in memory, to be shown.

use anyhow::Result;
use serde_json::value::RawValue;

use super::audit::AuditRecord;
use super::{Encoded, RecordForm, Removal, TableWriter};
use crate::encode::{Block, Encoding, Envelope};
use crate::schema::TableSchema;
use crate::state::TableState;

#[derive(Default)]
pub struct Preview {
    /// As written, so that no digit is lost on the way to the screen.
    pub records: Vec<Box<RawValue>>,
}

impl TableWriter for Preview {
    fn encoding(&self, _: &TableSchema) -> RecordForm {
        Encoding::Json(Envelope::bare()).into()
    }

    fn define(&mut self, _: &TableSchema) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, rows: Encoded) -> Result<()> {
        let Block::Json(lines) = rows.block else { unreachable!("the preview asks for JSON") };
        for record in serde_json::Deserializer::from_slice(&lines.0[rows.span]).into_iter() {
            self.records.push(record?);
        }
        Ok(())
    }

    fn remove(&mut self, _: Removal) -> Result<()> {
        Ok(())
    }

    fn audit(&mut self, _: AuditRecord) -> Result<()> {
        Ok(())
    }

    fn is_checkpoint_due(&self, _: &TableState) -> bool {
        false
    }

    fn checkpoint(&mut self, _: &TableState) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>, _: &TableState) -> Result<()> {
        Ok(())
    }

    fn abort(self: Box<Self>, _: Option<&TableState>) -> Result<()> {
        Ok(())
    }
}
