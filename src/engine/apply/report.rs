//! What a load says of each file, in the audit and in warnings.

use anyhow::Result;

use super::Run;
use super::in_hand::FileInHand;
use crate::base::finding::Finding;
use crate::engine::sampling;
use crate::engine::summary::lacking;
use crate::output::audit::{Action, AuditRecord};
use crate::schema::sample::Span;
use crate::state::sketch::ChunkSketch;

impl Run<'_, '_> {
    pub(super) fn audit(&mut self, record: AuditRecord) -> Result<()> {
        if self.loader.context.config.writes_audit { self.loader.writer.audit(record) } else { Ok(()) }
    }

    /// `error` is why it did not load to its end. Without one, a limit may have stopped it.
    pub(super) fn audit_file(&mut self, sent: &FileInHand, error: Option<&str>) -> Result<()> {
        if !self.loader.context.config.writes_audit {
            return Ok(());
        }
        let (file, load) = (self.file(sent.load), self.loads[sent.load]);
        let action = match error {
            Some(_) => Action::Failed,
            None if load.replaces.is_some() => Action::Replaced,
            None => Action::Loaded,
        };
        let mut warnings = [sent.warnings.clone(), sent.tally.warnings()].concat();
        warnings.extend(self.loader.live.schema.warnings.iter().cloned());
        let record = AuditRecord {
            warnings: &warnings,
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

    pub(super) fn note_findings(&mut self, sent: &mut FileInHand, findings: Vec<Finding>) {
        sent.warnings.extend(findings.iter().filter(|finding| finding.is_warning).map(|finding| finding.text.clone()));
        self.loader.summary.note_findings(self.file(sent.load).file.path(), findings);
    }

    pub(super) fn remark_on_overlap(&mut self, sent: &mut FileInHand, sketch: Option<&ChunkSketch>) {
        let load = sent.load;
        let Some((overlaps, sketch)) = self.overlaps.as_ref().zip(sketch) else { return };
        if self.last_overlapping != Some(load)
            && let Some(other) = overlaps.repeated_by(&sketch.sheet.rows)
            && other != self.file(load).file.path()
        {
            let text = "a file repeats a run of another loaded file's rows, so the table has them twice. If the exports \
                 overlap, set overlap: merge; if each is the whole table, sync: snapshot; if this is right, overlap: keep";
            let finding = Finding::warning(text, Some(format!("the other is {other}")));
            self.note_findings(sent, vec![finding]);
            self.last_overlapping = Some(load);
        }
    }

    /// Warns of a file that lacks a column which earlier files had, or that has nothing in common with them.
    pub(super) fn remark_on_columns(&mut self, sent: &mut FileInHand, rows: u64) {
        let (file, context) = (self.file(sent.load), self.loader.context);
        if rows == 0 && self.loader.live.schema.is_stray(&sampling::sample(context, file, Span::first(1)), &[]) {
            let text =
                "a file with no data row and none of the table's columns adds nothing; it may be an error message";
            self.note_findings(sent, vec![Finding::warning(text, None)]);
        }
        let Some(absent) = sent.absent_columns.as_ref().filter(|_| self.files[sent.load].from_row == 0) else { return };
        self.unseen_columns.retain(|column| absent.binary_search(column).is_ok());
        for column in absent.iter().filter(|column| self.unseen_columns.binary_search(column).is_err()) {
            let name = &self.loader.live.schema.columns.list[*column].name;
            self.loader.summary.note_lacking(name, file.file.path());
            sent.warnings.extend(context.config.writes_audit.then(|| format!("its rows {}", lacking(name))));
        }
    }
}
