//! What there is to say about one table's run. Each thing is said once, however many files share it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use serde_json::json;

use super::identify::Planned;
use crate::base::error::some_of;
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::base::log;
use crate::encode::Tally;
use crate::plan::{Change, SkipReason};
use crate::schema::TableSchema;

/// Past this many, warnings of one table are only counted.
const MOST_WARNINGS: usize = 50;

pub fn lacking(column: &str) -> String {
    format!("lack the loaded column {column}, so it is null in their rows; if it has a new header, set rename")
}

#[derive(Default)]
pub struct Summary {
    pub files: u64,
    pub tally: Tally,
    /// For each reason: how many files, and the first few.
    skipped: HashMap<SkipReason, (u64, Vec<String>)>,
    /// For each finding's severity and text: how many files, and the first with its example.
    findings: BTreeMap<(bool, String), (u64, String)>,
    pub warnings: BTreeSet<String>,
    /// What needs no decision.
    pub remarks: BTreeSet<String>,
    /// What the columns of amounts are counted in.
    pub units: Vec<String>,
    /// For each column that files lack: how many, and the first.
    lacking: BTreeMap<String, (u64, String)>,
    pub deleted: u64,
    /// The files that are gone, and whose rows were removed.
    pub removed: Vec<String>,
    pub has_hit_limit: bool,
    pub is_rolled_back: bool,
}

impl Summary {
    pub fn skip(&mut self, why: SkipReason, path: &str) {
        let (count, paths) = self.skipped.entry(why).or_default();
        *count += 1;
        if paths.len() < 10 {
            paths.push(path.to_owned());
        }
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.insert(warning.into());
    }

    pub fn note_plan(&mut self, Planned { facts, plan, warnings, .. }: &Planned) {
        self.warnings.extend(warnings.iter().chain(&plan.warnings).cloned());
        self.remarks.extend(plan.remarks.iter().cloned());
        for change in &plan.changes {
            if let Change::PassOver(failure) = change {
                self.note_passed_over(facts.files[failure.file].file.path(), &failure.error);
            }
        }
        for (file, skip) in facts.files.iter().zip(&plan.skips) {
            if let Some(why) = skip {
                self.skip(*why, file.file.path());
            }
        }
    }

    /// Takes the schema's warnings.
    pub fn note_schema(&mut self, schema: &mut TableSchema) {
        self.units = schema.unit_notes().collect();
        self.warnings.append(&mut schema.warnings);
    }

    pub fn note_passed_over(&mut self, path: &str, error: &FileError) {
        self.warn(format!("skipped {path}, to be tried again next run: {error}"));
    }

    pub fn note_lacking(&mut self, column: &str, path: &str) {
        match self.lacking.get_mut(column) {
            Some((count, _)) => *count += 1,
            None => drop(self.lacking.insert(column.to_owned(), (1, path.to_owned()))),
        }
    }

    pub fn note_findings(&mut self, path: &str, findings: Vec<Finding>) {
        for Finding { is_warning, text, example } in findings {
            let first = || (0, example.map_or_else(|| path.to_owned(), |example| format!("{path}: {example}")));
            self.findings.entry((is_warning, text)).or_insert_with(first).0 += 1;
        }
    }

    /// What was detected, or with `warnings` what was skipped and assumed.
    pub fn findings(&self, warnings: bool) -> impl Iterator<Item = String> {
        let chosen = self.findings.iter().filter(move |((is_warning, _), _)| *is_warning == warnings);
        chosen.map(|((_, text), (count, first))| {
            if *count == 1 { format!("{text} [{first}]") } else { format!("{text} [{count} files, such as {first}]") }
        })
    }

    fn skipped_files(&self, why: SkipReason, heading: &str) -> Option<String> {
        let (count, paths) = self.skipped.get(&why)?;
        let more = count - paths.len() as u64;
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        Some(format!("{heading}: {}{more}", some_of(paths, paths.len())))
    }

    pub fn has_young_files(&self) -> bool {
        self.skipped.contains_key(&SkipReason::TooYoung)
    }

    pub fn has_changed_rows(&self) -> bool {
        self.files + self.tally.records + self.deleted > 0
    }

    pub fn all_remarks(&self) -> impl Iterator<Item = String> {
        let empty = self.skipped_files(SkipReason::Empty, "Files Skipped (no bytes)");
        self.remarks.iter().take(MOST_WARNINGS).cloned().chain(empty).chain(self.tally.remarks())
    }

    pub fn all_warnings(&self) -> Vec<String> {
        let skipped = [
            self.skipped_files(SkipReason::NoDate, "Files Skipped (no date)"),
            self.skipped_files(SkipReason::HeldBack, "held back behind the file that failed"),
        ];
        let mut all: Vec<String> = self.warnings.iter().take(MOST_WARNINGS).cloned().collect();
        all.extend(
            self.warnings.len().checked_sub(MOST_WARNINGS + 1).map(|more| format!("and {} more warnings", more + 1)),
        );
        for (column, (count, first)) in self.lacking.iter().take(MOST_WARNINGS) {
            all.push(format!("{count} file(s) {}. The first: {first}", lacking(column)));
        }
        all.extend(
            self.removed.chunks(20).map(|files| format!("gone, so their rows are removed: {}", files.join(", "))),
        );
        all.extend(self.findings(true).chain(skipped.into_iter().flatten()).chain(self.tally.warnings()));
        all
    }

    pub fn log_remarks(&self, table: &str) {
        self.findings(false).for_each(|finding| log::info(format!("{table}: read as {finding}")));
        self.units.iter().cloned().chain(self.all_remarks()).for_each(|remark| log::info(format!("{table}: {remark}")));
        self.log_warnings(table);
    }

    pub fn log_warnings(&self, table: &str) {
        self.all_warnings().iter().for_each(|warning| log::warn(format!("{table}: {warning}")));
    }

    pub fn log_metrics(&self, table: &str, took: Duration, succeeded: bool) {
        let status = if succeeded { "succeeded" } else { "failed" };
        log::metric("counter", "record_count", self.tally.records.into(), json!({"stream": table}));
        log::metric("timer", "sync_duration", took.as_secs_f64().into(), json!({"stream": table, "status": status}));
    }

    pub fn line(&self, table: &str, succeeded: bool) -> String {
        let skipped: u64 = self.skipped.values().map(|(count, _)| count).sum();
        let mut counts: Vec<_> = self.skipped.iter().map(|(why, (count, _))| (why.text(), count)).collect();
        counts.sort_unstable();
        let reasons: Vec<String> = counts.iter().map(|(why, count)| format!("{count} {why}")).collect();
        let reasons = if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join("; ")) };
        let Tally { records, rescued, rejected, .. } = &self.tally;
        let rejected = if rejected.count > 0 { format!(", {} rejected", rejected.count) } else { String::new() };
        let deleted = if self.deleted > 0 { format!(", {} deleted", self.deleted) } else { String::new() };
        let ending = if self.is_rolled_back {
            "; ROLLED BACK to its last commit"
        } else if !succeeded {
            "; FAILED"
        } else if self.has_hit_limit {
            "; stopped at max_records_per_run"
        } else {
            ""
        };
        format!(
            "{table}: {} file(s) loaded, {skipped} skipped{reasons}, {records} row(s), {} rescued value(s){rejected}{deleted}{ending}",
            self.files, rescued.count
        )
    }
}
