//! The stream that says what a run did with each file.

use serde_json::{Value, json};

use crate::base::secret::redact;
use crate::plan::SkipReason;
use crate::table::TableFile;
use crate::value::Type;
use crate::value::temporal::iso;

pub const STREAM: &str = "lakefiles_audit";
pub const KEYS: [&str; 3] = ["table", "file_path", "run_at"];
pub const COLUMNS: [(&str, Type); 11] = [
    ("table", Type::String),
    ("file_path", Type::String),
    ("action", Type::String),
    ("reason", Type::String),
    ("rows", Type::Integer),
    ("rescued", Type::Integer),
    ("bytes", Type::Integer),
    ("file_date", Type::DateTime),
    ("file_modified", Type::DateTime),
    ("run_at", Type::DateTime),
    ("warnings", Type::String),
];

/// A value for `run_at`.
pub fn now() -> String {
    chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true)
}

#[derive(Clone, Copy)]
pub enum Action {
    Loaded,
    Replaced,
    Deleted,
    Failed,
    HeldBack,
}

impl Action {
    /// Whether the record is true whatever becomes of the run's rows.
    pub fn outlasts_rollback(self) -> bool {
        matches!(self, Self::Failed | Self::HeldBack)
    }
}

pub struct AuditRecord<'a> {
    pub table: &'a str,
    pub path: &'a str,
    /// Absent where the file is gone, or could not be opened to find its table.
    pub file: Option<&'a TableFile>,
    pub action: Action,
    pub reason: &'a str,
    /// Sent or removed.
    pub rows: u64,
    pub rescued: u64,
    pub warnings: &'a [String],
}

impl<'a> AuditRecord<'a> {
    /// For a file that fails before any row of it is sent.
    pub fn failure(table: &'a str, path: &'a str, reason: &'a str) -> Self {
        Self { table, path, file: None, action: Action::Failed, reason, rows: 0, rescued: 0, warnings: &[] }
    }

    pub fn held_back(table: &'a str, file: &'a TableFile) -> Self {
        let failure = Self::failure(table, file.file.path(), SkipReason::HeldBack.text());
        Self { file: Some(file), action: Action::HeldBack, ..failure }
    }

    pub fn to_json(&self, run_at: &str) -> Value {
        let action = match self.action {
            Action::Loaded => "loaded",
            Action::Replaced => "replaced",
            Action::Deleted => "deleted",
            Action::Failed => "failed",
            Action::HeldBack => "held_back",
        };
        let fit_to_keep = |text: &str| redact(text).replace('\0', "");
        let values = [
            json!(self.table),
            json!(self.path.replace('\0', "")),
            json!(action),
            json!(fit_to_keep(self.reason)),
            json!(self.rows),
            json!(self.rescued),
            json!(self.file.map(|file| file.file.meta.size)),
            json!(self.file.and_then(|file| file.date).map(iso)),
            json!(self.file.map(|file| iso(file.file.meta.modified.to_utc()))),
            json!(run_at),
            json!((!self.warnings.is_empty()).then(|| fit_to_keep(&self.warnings.join("\n")))),
        ];
        COLUMNS.iter().map(|(name, _)| *name).zip(values).collect()
    }
}
