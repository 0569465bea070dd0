//! What has become of each file since it loaded.

use globset::GlobMatcher;

use super::evidence::ask;
use super::{
    Change, Changed, Comparison, Draft, FileIndex, LoadReason, NeedsEvidence, Question, Refresh, SkipReason, Verdict,
};
use crate::base::error::some_of;
use crate::state::{Extent, LedgerEdit, LoadedFile, Stamp};
use crate::store::Delivery;
use crate::value::cut::Tail;

impl<'a> Draft<'a> {
    pub fn compare_with_ledger(&mut self) -> Result<(), NeedsEvidence> {
        let row_options_changed = self.facts.row_options_changed(self.state);
        let reloads = self.take_reloads();
        if self.facts.policy.refresh == Refresh::Always {
            self.note(LedgerEdit::ForgetAll);
            for index in self.files_where(Verdict::loads) {
                self.verdicts[index] = Verdict::whole(LoadReason::EveryRun);
            }
            return Ok(());
        }
        let mut questions = Vec::new();
        for index in 0..self.verdicts.len() {
            let is_selected = self.verdicts[index].loads();
            let is_reloaded = reloads.iter().any(|glob| glob.is_match(self.path(index)));
            if !is_selected && !is_reloaded {
                continue;
            }
            let Some(record) = self.known_record(index) else { continue };
            if is_reloaded {
                self.forget_content(index);
                if is_selected {
                    self.verdicts[index] = Verdict::whole(LoadReason::Reload);
                }
                continue;
            }
            let has_stale_count = record.has_stale_count || row_options_changed;
            match self.verdict_of_loaded(index, record, has_stale_count) {
                Some(verdict) => self.verdicts[index] = verdict,
                None => questions.push(Question::Compare(index)),
            }
        }
        if row_options_changed {
            self.note(LedgerEdit::MarkCountsStale);
        }
        ask(questions)
    }

    /// The globs of the files that the user has asked for again.
    fn take_reloads(&mut self) -> Vec<&'a GlobMatcher> {
        let mut globs: Vec<_> = self.facts.reload.iter().collect();
        if let Some((glob, token)) = &self.facts.policy.reload
            && !self.state.bookmark.reload_tokens.contains(token)
        {
            self.notes.push(Change::UseToken(token.clone()));
            globs.push(glob);
        }
        globs
    }

    /// `None` if that depends on a comparison that has not been made.
    fn verdict_of_loaded(&mut self, index: FileIndex, record: &LoadedFile, has_stale_count: bool) -> Option<Verdict> {
        let (file, changed) = (&self.facts.files[index].file, self.facts.policy.changed);
        let has_same_stamp = record.stamp == Stamp::of(file) && !self.was_uploaded_again(index, record);
        let comparison = match record.extent {
            Extent::Whole(_) if has_same_stamp => return Some(Verdict::Skip(SkipReason::Loaded)),
            // The rows that were sent show whether new options have moved them.
            _ if has_same_stamp && has_stale_count && record.is_known_by_rows => self.comparison(index)?,
            _ if has_same_stamp => Comparison::Continues { from_row: record.rows },
            // Equal content proves nothing here: a run whose STATE was lost may have sent or deleted other rows.
            _ if changed == Changed::Replace => Comparison::Different,
            Extent::Whole(_) if changed == Changed::Ignore => return Some(Verdict::Skip(SkipReason::ChangeIgnored)),
            _ if self.may_start_as_loaded(index, record) => self.comparison(index)?,
            _ => Comparison::Different,
        };
        Some(match comparison {
            Comparison::Equal => {
                let touched = LoadedFile { stamp: Stamp::of(file), ..record.clone() };
                self.note(LedgerEdit::set(self.key(index), touched));
                Verdict::Skip(SkipReason::Touched)
            }
            Comparison::Continues { .. } if record.is_whole() && changed != Changed::AddTail => {
                Verdict::whole(LoadReason::Changed)
            }
            Comparison::Continues { from_row: 1.. } if has_stale_count && !record.is_known_by_rows => {
                Verdict::whole(LoadReason::Recounted)
            }
            Comparison::Continues { from_row } => Verdict::Load {
                from_row,
                why: if record.is_whole() { LoadReason::Appended } else { LoadReason::Unfinished },
            },
            Comparison::Different => Verdict::whole(LoadReason::Changed),
        })
    }

    fn comparison(&self, index: FileIndex) -> Option<Comparison> {
        let of_unreadable = self.evidence.unreadable.contains_key(&index).then_some(Comparison::Different);
        self.evidence.comparisons.get(&index).copied().or(of_unreadable)
    }

    /// An object that was deleted and uploaded again has its old stamp, and a run whose STATE was lost may have
    /// deleted its rows meanwhile.
    fn was_uploaded_again(&self, index: FileIndex, record: &LoadedFile) -> bool {
        let modified = self.facts.files[index].file.meta.modified.seconds();
        self.facts.policy.replaces_files()
            && record.details.as_ref().is_some_and(|details| details.modified != modified)
            && self.facts.listing.shows_uploads_by_time()
    }

    /// Whether its listed size allows that.
    fn may_start_as_loaded(&self, index: FileIndex, record: &LoadedFile) -> bool {
        let meta = &self.facts.files[index].file.meta;
        let is_estimate = meta.delivery != Delivery::Ranges;
        meta.size == record.size
            || is_estimate
            || match record.extent {
                Extent::Part => meta.size >= record.content.len,
                Extent::Whole(Tail::Closed | Tail::Open) => {
                    meta.size > record.size && self.facts.policy.allows_growth()
                }
                Extent::Whole(Tail::Sealed) | Extent::Unknown => false,
            }
    }

    pub fn warn_of_repeated_rows(&mut self) {
        let paths_of = |why: LoadReason| {
            let files = self.files_where(|verdict| verdict == Verdict::whole(why));
            some_of(files.into_iter().map(|index| self.path(index)), 5)
        };
        let (recounted, changed) = (paths_of(LoadReason::Recounted), paths_of(LoadReason::Changed));
        if !recounted.is_empty() {
            self.warnings.push(format!(
                "read whole, since an option that moves rows has changed or the header is now found elsewhere, so some \
                 rows come again: {recounted}"
            ));
        }
        if !changed.is_empty() && !self.facts.has_key {
            self.warnings.push(format!(
                "changed and loaded again, while the old rows stay in the target: {changed}. on_change: replace or \
                 sync: rebuild would remove them, and on_change: append is for files that only grow"
            ));
        }
    }
}
