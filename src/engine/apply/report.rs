//! What a load says of each file: in the audit, in warnings and in errors.

use anyhow::Result;

use super::Run;
use crate::base::file_error::FileError;
use crate::encode::ChunkOutcome;
use crate::engine::{TableContext, sampling};
use crate::output::Destination;
use crate::output::audit::{Action, AuditRecord};
use crate::schema::sample::Span;
use crate::state::{LoadReason, Verdict};
use crate::table::TableFile;

/// What has been sent of the file that is being loaded.
pub(super) struct FileInHand {
    pub load: usize,
    pub records: u64,
    rescued: u64,
    /// The target holds rows of an older version, which this one takes the place of.
    pub replaces: bool,
    /// The columns that no chunk so far has had. `None` before its first row.
    absent_columns: Option<Vec<usize>>,
}

impl FileInHand {
    pub fn add(&mut self, outcome: &mut ChunkOutcome) {
        self.records += outcome.tally.records;
        self.rescued += outcome.tally.rescued.count;
        match &mut self.absent_columns {
            Some(absent) => absent.retain(|column| outcome.absent_columns.binary_search(column).is_ok()),
            None => self.absent_columns = Some(std::mem::take(&mut outcome.absent_columns)),
        }
    }
}

/// For a file that fails before any row of it is sent.
pub fn audit_failure(
    context: TableContext,
    destination: &mut dyn Destination,
    file: Option<&TableFile>,
    error: &FileError,
) -> Result<()> {
    let (table, path) = (context.table.name.as_str(), file.map_or(error.path.as_str(), |file| file.file.path()));
    let reason = &error.to_string();
    destination.audit(AuditRecord { table, path, file, action: Action::Failed, reason, rows: 0, rescued: 0 })
}

/// The error with which a file ends its table's run.
pub fn explain_failure(file: &TableFile, error: FileError, rows_sent: u64) -> FileError {
    let mut error = error.in_file(file.file.path());
    if rows_sent > 0 {
        error.message += &format!("; {rows_sent} row(s) of it were sent before that");
    }
    if error.kind.is_in_file() {
        error.message += "; invalid_format_action: ignore would skip the file";
    }
    error
}

impl Run<'_, '_> {
    fn reason_for(&self, load: usize) -> LoadReason {
        match self.loader.plan.verdicts[self.loader.plan.order[load]] {
            Verdict::Load { why, .. } => why,
            Verdict::Skip(_) | Verdict::Compare { .. } => LoadReason::Reload,
        }
    }

    pub(super) fn take_file_in_hand(&mut self, load: usize) -> FileInHand {
        self.in_hand.take().unwrap_or_else(|| {
            let is_held = self.loader.books.rows_held(&self.loads[load].file.file.lasting_path()).is_some();
            let replaces = is_held && !self.loads[load].is_unfinished;
            FileInHand { load, records: 0, rescued: 0, replaces, absent_columns: None }
        })
    }

    /// `error` is why it did not load to its end. Without one, a limit may have stopped it.
    pub(super) fn audit_file(&mut self, sent: &FileInHand, error: Option<&str>) -> Result<()> {
        let file = &self.loads[sent.load].file;
        let action = match error {
            Some(_) => Action::Failed,
            None if sent.replaces => Action::Replaced,
            None => Action::Loaded,
        };
        let record = AuditRecord {
            table: self.stream.name,
            path: file.file.path(),
            file: Some(file),
            action,
            reason: error.unwrap_or(self.reason_for(sent.load).text()),
            rows: sent.records,
            rescued: sent.rescued,
        };
        self.loader.destination.audit(record)
    }

    /// Warns of a file that lacks a column which earlier files had, or that has nothing in common with them.
    pub(super) fn remark_on_columns(&mut self, sent: &FileInHand, rows: u64) {
        let (load, schema) = (&self.loads[sent.load], &self.loader.live.schema);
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
