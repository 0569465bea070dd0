//! Reads the loaded files whose stamp has changed, to tell what has become of them.

use std::sync::Arc;

use anyhow::Result;

use super::Plan;
use crate::base::error::some_of;
use crate::base::file_error::FileError;
use crate::base::panics::contain_library;
use crate::base::{interrupt, parallel};
use crate::engine::{TableContext, sampling};
use crate::format::{Fingerprint, FormatName, ReadRequest, fingerprint, hash_rows, starts_as_before};
use crate::schema::sample::Span;
use crate::schema::{NewColumns, SavedSchema};
use crate::state::ledger::{Ledger, LoadedFile, Mark, Stamp};
use crate::state::{LoadReason, OnChange, SkipReason, Verdict, plan};
use crate::store::Delivery;
use crate::table::TableFile;
use crate::value::row::Skip;

impl Plan<'_> {
    /// The hash that the ledger would have of the file's first `len` bytes.
    pub fn fingerprint(&self, context: TableContext, file: &TableFile, len: u64) -> Result<Fingerprint> {
        let unwanted = Arc::new(self.saved_schema.headers(true));
        let request = ReadRequest { types_only: false, unwanted, ..ReadRequest::sample(file.sheets.clone()) };
        let blob = context.blob(file);
        // The ledger has a whole file by its listed size, which may be an estimate.
        let len = if len == file.file.meta.size { blob.size() } else { len };
        contain_library(|| fingerprint(&blob, len, &context.spec().read, &request))
    }

    /// Settles each [`Verdict::Compare`], and returns the files that could not be read for that.
    pub(super) fn compare_changed(
        &mut self,
        context: TableContext,
        ledger: &mut Ledger,
    ) -> Result<Vec<(usize, FileError)>> {
        let files = &context.table.files;
        let mut wanted = Vec::new();
        for (index, verdict) in self.verdicts.iter().enumerate() {
            let (Verdict::Compare { .. } | Verdict::Load { from_row: 1.., .. }) = verdict else { continue };
            let Some(&record) = ledger.get(&files[index].file) else { continue };
            // The rows that were sent show whether new options have moved them.
            if !verdict.loads() || record.has(Mark::StaleCount) && record.has(Mark::HashOfRows) {
                wanted.push((index, record));
            }
        }
        let outcomes = parallel::map(&wanted, context.store.capabilities().fetches, |(index, record)| {
            interrupt::check()?;
            self.compare(context, &files[*index], record)
        });
        interrupt::check()?;
        let mut unreadable = Vec::new();
        for ((index, mut record), outcome) in wanted.into_iter().zip(outcomes) {
            let (verdict, hash) = outcome.unwrap_or_else(|error| {
                unreadable.push((index, FileError::from(error)));
                (Verdict::whole(LoadReason::Changed), 0)
            });
            self.verdicts[index] = verdict;
            if verdict == Verdict::Skip(SkipReason::Touched) {
                record.stamp = Stamp::of(&files[index].file);
                record.content.hash = hash;
                ledger.set(&files[index].file, record);
            }
        }
        self.distrust_stale_counts(context, ledger);
        Ok(unreadable)
    }

    /// Also gives the hash by which the file is known today.
    fn compare(&self, context: TableContext, file: &TableFile, record: &LoadedFile) -> Result<(Verdict, u64)> {
        let (blob, options, old) = (context.blob(file), &context.spec().read, record.content.hash);
        if file.file.meta.delivery != Delivery::Ranges && record.tail.is_some() {
            return Ok((self.compare_without_size(context, file, record)?, old));
        }
        if record.has(Mark::HashOfRows) {
            let hash = hash_rows(&blob, &file.sheets, options, record.rows)?;
            return Ok((plan::compare(file, record, hash == Some(old), None), old));
        }
        let print = self.fingerprint(context, file, record.content.len)?;
        let verdict = plan::compare(file, record, print.hash == old || print.hash_of_end == Some(old), print.next_byte);
        let skips_rows = blob.size() > record.size && matches!(verdict, Verdict::Load { from_row: 1.., .. });
        // A start that cannot be read is for the load to report.
        let is_shifted = skips_rows && !starts_as_before(&blob, record.size, options).unwrap_or(true);
        Ok((if is_shifted { Verdict::whole(LoadReason::Changed) } else { verdict }, print.hash))
    }

    /// For a wholly loaded file whose listed size says nothing of whether it has grown.
    fn compare_without_size(&self, context: TableContext, file: &TableFile, record: &LoadedFile) -> Result<Verdict> {
        let (changed, touched) = (Verdict::whole(LoadReason::Changed), Verdict::Skip(SkipReason::Touched));
        if !record.has(Mark::HashOfRows) {
            let is_same = self.fingerprint(context, file, file.file.meta.size)?.hash == record.content.hash;
            return Ok(if is_same { touched } else { changed });
        }
        let hash = |rows| hash_rows(&context.blob(file), &file.sheets, &context.spec().read, rows);
        if hash(record.rows)? != Some(record.content.hash) {
            return Ok(changed);
        }
        Ok(match hash(record.rows + 1)? {
            None => touched,
            Some(_) if self.planner.options.on_change == OnChange::Append => {
                Verdict::Load { from_row: record.rows, why: LoadReason::Appended }
            }
            Some(_) => changed,
        })
    }

    fn distrust_stale_counts(&mut self, context: TableContext, ledger: &Ledger) {
        let mut paths = Vec::new();
        for (file, verdict) in context.table.files.iter().zip(&mut self.verdicts) {
            let is_stale = |record: &LoadedFile| {
                let may_have_moved = record.has(Mark::StaleCount)
                    || !record.has(Mark::SameHead) && has_other_head(context, file, &self.saved_schema);
                may_have_moved && !record.has(Mark::HashOfRows)
            };
            let resumes = matches!(verdict, Verdict::Load { from_row: 1.., .. });
            if resumes && ledger.get(&file.file).is_some_and(is_stale) {
                *verdict = Verdict::whole(LoadReason::Recounted);
                paths.push(file.file.path());
            }
        }
        if !paths.is_empty() {
            self.warnings.push(format!(
                "read whole, since an option that moves rows has changed or the header is now found elsewhere, so some rows come again: {}",
                some_of(paths, 5)
            ));
        }
    }
}

/// State version 1 counted a grid's rows from the header that it found. Where that had the names that are found now,
/// it was the same one.
fn has_other_head(context: TableContext, file: &TableFile, saved: &SavedSchema) -> bool {
    let sample = sampling::sample(context, file, Span::first(1));
    let known = &saved.headers(true) | &saved.headers(false);
    let is_new = |header: &str| !known.contains(header);
    // Under any other policy, state does not hold all of a file's names.
    let holds_all = context.spec().schema.new_columns == NewColumns::Add && saved.headers(true).is_empty();
    let has_other_names = if holds_all { sample.headers().any(is_new) } else { sample.headers().all(is_new) };
    matches!(sample.format, Some(FormatName::Csv | FormatName::Excel))
        && (has_other_names || sample.skipped.iter().any(|row| row.why == Skip::Units))
}
