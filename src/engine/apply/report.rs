//! What a load says of each file, in the audit and in warnings.

use anyhow::Result;

use super::Run;
use super::in_hand::FileInHand;
use crate::base::finding::Finding;
use crate::engine::sampling;
use crate::output::audit::{Action, AuditRecord};
use crate::schema::sample::Span;
use crate::state::sketch::ChunkSketch;

impl Run<'_, '_> {
    pub(super) fn audit(&mut self, record: AuditRecord) -> Result<()> {
        if self.loader.context.config.writes_audit { self.loader.writer.audit(record) } else { Ok(()) }
    }

    /// `error` is why it did not load to its end. Without one, a limit may have stopped it.
    pub(super) fn audit_file(&mut self, sent: &FileInHand, error: Option<&str>) -> Result<()> {
        let (file, load) = (self.file(sent.load), self.loads[sent.load]);
        let action = match error {
            Some(_) => Action::Failed,
            None if load.replaces.is_some() => Action::Replaced,
            None => Action::Loaded,
        };
        let record = AuditRecord {
            table: &self.loader.context.table.name,
            path: file.file.path(),
            file: Some(file),
            action,
            reason: error.unwrap_or(load.why.text()),
            rows: sent.records,
            rescued: sent.rescued,
        };
        self.audit(record)
    }

    pub(super) fn remark_on_overlap(&mut self, load: usize, sketch: Option<&ChunkSketch>) {
        let Some((overlaps, sketch)) = self.overlaps.as_ref().zip(sketch) else { return };
        if self.is_new_file(load)
            && self.last_overlapping != Some(load)
            && let Some(other) = overlaps.repeated_by(&sketch.sheet.rows)
        {
            let text = "a new file repeats a run of a loaded file's rows, so the table has them twice. If the exports \
                 overlap, set overlap: merge; if each is the whole table, sync: snapshot; if this is right, overlap: keep";
            let finding = Finding::warning(text, Some(format!("the other is {other}")));
            self.loader.summary.note_findings(self.file(load).file.path(), vec![finding]);
            self.last_overlapping = Some(load);
        }
    }

    /// Warns of a file that lacks a column which earlier files had, or that has nothing in common with them.
    pub(super) fn remark_on_columns(&mut self, sent: &FileInHand, rows: u64) {
        let (load, schema) = (&self.files[sent.load], &self.loader.live.schema);
        let path = load.file.file.path();
        if rows == 0 && schema.is_stray(&sampling::sample(self.loader.context, &load.file, Span::first(1)), &[]) {
            self.loader.summary.note_stray(path);
        }
        let Some(absent) = sent.absent_columns.as_ref().filter(|_| load.from_row == 0) else { return };
        self.unseen_columns.retain(|column| absent.binary_search(column).is_ok());
        for column in absent.iter().filter(|column| self.unseen_columns.binary_search(column).is_err()) {
            self.loader.summary.note_lacking(&schema.columns.list[*column].name, path);
        }
    }
}
