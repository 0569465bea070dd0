//! What has become of each file since it loaded.

use globset::GlobMatcher;

use super::doubts::Doubt;
use super::evidence::ask;
use super::{
    Change, Changed, Comparison, Copies, Draft, FileIndex, LoadReason, NeedsEvidence, Older, Question, Refresh,
    SkipReason, TakesBack, Verdict, Versions,
};
use crate::base::error::some_of;
use crate::state::sketch::Likeness;
use crate::state::{Details, Extent, LedgerEdit, LoadedFile, Role, Stamp};
use crate::store::Delivery;
use crate::value::cut::Tail;

/// A ledger of up to this many files has room for all their paths.
const FEW_FILES: usize = 4000;

impl<'a> Draft<'a> {
    pub fn compare_with_ledger(&mut self) -> Result<(), NeedsEvidence> {
        let reloads = self.take_reloads();
        if self.facts.policy.refresh == Refresh::Always {
            self.note(LedgerEdit::ForgetAll);
            for index in self.files_where(Verdict::loads) {
                self.verdicts[index] = Verdict::whole(LoadReason::EveryRun);
            }
            return Ok(());
        }
        let (state, mut questions) = (self.state, Vec::new());
        for index in 0..self.verdicts.len() {
            let is_selected = self.verdicts[index].loads();
            let is_reloaded = reloads.iter().any(|glob| glob.is_match(self.path(index)));
            if !is_selected && !is_reloaded {
                continue;
            }
            let Some(record) = state.ledger.by_key(self.key(index)) else { continue };
            if record.role == Role::Held && (is_reloaded || record.extent == Extent::Unknown) {
                self.reload(index, is_selected);
            } else if is_selected && record.extent != Extent::Unknown && self.still_counts(record.role, is_reloaded) {
                match self.verdict_of_loaded(index, record) {
                    Ok(verdict) => self.verdicts[index] = verdict,
                    Err(question) => questions.push(question),
                }
            }
        }
        if self.row_options_changed {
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

    fn reload(&mut self, index: FileIndex, is_selected: bool) {
        if self.cannot_replace(index) {
            self.notes.retain(|change| !matches!(change, Change::UseToken(_)));
            return self.stop_for(index, Doubt::CannotReplace("reload asks for it"));
        }
        self.forget_content(index);
        if is_selected {
            self.verdicts[index] = Verdict::whole(LoadReason::Reload);
        }
    }

    fn cannot_replace(&self, index: FileIndex) -> bool {
        let policy = self.facts.policy;
        policy.changed == Changed::Detect
            && policy.takes_back == TakesBack::No
            && self.held_record(index).is_some_and(LoadedFile::has_rows_in_table)
    }

    /// A file that was skipped loads after all, once the settings say so. But `versions: all` is the answer to a doubt
    /// about one file, and must not bring back the rows that corrections of others have replaced.
    fn still_counts(&self, role: Role, is_reloaded: bool) -> bool {
        let policy = self.facts.policy;
        match role {
            Role::Copy => policy.copies != Copies::Load,
            Role::Superseded => policy.versions != Versions::All || !policy.rebuilds() && !is_reloaded,
            Role::Held | Role::Waiting => true,
        }
    }

    pub fn has_stale_count(&self, record: &LoadedFile) -> bool {
        record.has_stale_count || self.row_options_changed
    }

    fn verdict_of_loaded(&mut self, index: FileIndex, record: &LoadedFile) -> Result<Verdict, Question> {
        let (file, is_held) = (&self.facts.files[index].file, record.role == Role::Held);
        let changed = if is_held { self.facts.policy.changed } else { Changed::AddAgain };
        let has_stale_count = self.has_stale_count(record);
        let has_same_stamp = record.stamp == Stamp::of(file) && !self.was_uploaded_again(index, record);
        let unchanged = |why| match record.role {
            Role::Copy => Verdict::Skip(SkipReason::Duplicate),
            Role::Superseded => Verdict::Skip(SkipReason::Superseded),
            Role::Held | Role::Waiting => Verdict::Skip(why),
        };
        let compared = |draft: &Self| {
            let older =
                if changed == Changed::Detect { Older::Rows(draft.key(index)) } else { Older::Bytes(draft.key(index)) };
            draft.evidence.comparison(index, older).ok_or(Question::Compare(index, older))
        };
        let comparison = match record.extent {
            Extent::Whole(_) if has_same_stamp && file.meta.changes_unseen && is_held && changed != Changed::Ignore => {
                match compared(self)? {
                    Comparison::Equal(_) => return Ok(unchanged(SkipReason::Loaded)),
                    comparison => comparison,
                }
            }
            Extent::Whole(_) if has_same_stamp => {
                self.note_what_is_lacking(index, record);
                return Ok(unchanged(SkipReason::Loaded));
            }
            // The rows that were sent show whether new options have moved them.
            _ if has_same_stamp && has_stale_count && record.is_known_by_rows => compared(self)?,
            _ if has_same_stamp => Comparison::Continues { from_row: record.rows, mends_last_row: false },
            // Equal content proves nothing here: a run whose STATE was lost may have sent or deleted other rows.
            _ if changed == Changed::Replace => Comparison::Different,
            Extent::Whole(_) if changed == Changed::Ignore => return Ok(Verdict::Skip(SkipReason::ChangeIgnored)),
            _ if changed == Changed::Detect || self.may_start_as_loaded(index, record) => compared(self)?,
            _ => Comparison::Different,
        };
        if let Comparison::Equal(content) = comparison {
            let details = record.details.as_ref().map(|details| Details::of(file, details.sketch.clone()));
            let touched =
                LoadedFile { stamp: Stamp::of(file), details, is_put_away: false, ..record.saved_again(content) };
            self.note(LedgerEdit::set(self.key(index), touched.clone()));
            self.note_what_is_lacking(index, &touched);
            return Ok(unchanged(SkipReason::Touched));
        }
        Ok(if is_held { self.verdict_by(comparison, record, has_stale_count) } else { Verdict::whole(LoadReason::New) })
    }

    /// For a file whose record that is, or is to become.
    pub fn verdict_by(&self, comparison: Comparison, record: &LoadedFile, has_stale_count: bool) -> Verdict {
        let adds_tail = matches!(self.facts.policy.changed, Changed::AddTail | Changed::Detect);
        match comparison {
            Comparison::Equal(_) => Verdict::Skip(SkipReason::Moved),
            Comparison::Continues { .. } if record.is_whole() && !adds_tail => Verdict::whole(LoadReason::Changed),
            Comparison::Continues { from_row: 1.., .. } if has_stale_count && !record.is_known_by_rows => {
                Verdict::whole(LoadReason::Recounted)
            }
            Comparison::Continues { from_row, .. } if record.is_whole() => {
                Verdict::Load { from_row, why: LoadReason::Appended }
            }
            Comparison::Continues { from_row, .. } => Verdict::Load { from_row, why: LoadReason::Unfinished },
            Comparison::Changed(_) | Comparison::Different => Verdict::whole(LoadReason::Changed),
        }
    }

    /// An earlier release, or other settings, may have kept less of a file than this policy needs.
    fn note_what_is_lacking(&mut self, index: FileIndex, record: &LoadedFile) {
        let policy = self.facts.policy;
        let lacks_names = record.names.is_none() && policy.keeps_names();
        let wants_path = policy.keeps_paths || lacks_names && self.ledger.len() <= FEW_FILES;
        if lacks_names || wants_path && record.details.is_none() && record.role == Role::Held {
            let file = &self.facts.files[index];
            let details = record.details.clone().or_else(|| wants_path.then(|| Details::of(&file.file, None)));
            let moment = if policy.keeps_paths { self.moment_to_keep(index) } else { record.moment };
            let names = Some(self.arrival(index).names);
            self.edit(LedgerEdit::set(self.key(index), LoadedFile { names, details, moment, ..record.clone() }));
        }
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
        let file = &self.facts.files[index].file;
        let size = file.meta.size;
        if size == record.size
            || record.is_wrapped
            || file.is_named_as_wrapped()
            || file.meta.delivery != Delivery::Ranges
        {
            return true;
        }
        match record.extent {
            Extent::Part => size >= record.content.len,
            Extent::Whole(Tail::Closed | Tail::Open) => size > record.size && self.facts.policy.allows_growth(),
            Extent::Whole(Tail::Sealed) | Extent::Unknown => false,
        }
    }

    /// With no setting to go by, a changed file replaces its rows only if it is a correction.
    pub fn judge_changes(&mut self) {
        if self.facts.policy.changed != Changed::Detect {
            return;
        }
        for index in self.files_where(Verdict::loads) {
            let has_rows = self.held_record(index).is_some_and(LoadedFile::has_rows_in_table);
            if !has_rows || self.evidence.unreadable.contains_key(&index) {
                continue;
            }
            let (was_put_away, rows) =
                self.held_record(index).map_or((false, 0), |record| (record.is_put_away, record.rows));
            let is_unlike = |doubt: &Doubt| match doubt {
                Doubt::Slid { rows_left } => rows_left * 2 > rows,
                _ => matches!(doubt, Doubt::Overwritten | Doubt::Untested | Doubt::SheetGone),
            };
            let is_changed = self.verdicts[index] == Verdict::whole(LoadReason::Changed);
            match self.doubt_about(index) {
                Some(doubt) if was_put_away && is_unlike(&doubt) => {
                    self.verdicts[index] = Verdict::whole(LoadReason::AtFreedName)
                }
                None if was_put_away && is_changed => self.stop_for(index, Doubt::LikeArchivedFile),
                Some(doubt) => self.stop_for(index, doubt),
                None => {}
            }
        }
    }

    fn doubt_about(&self, index: FileIndex) -> Option<Doubt> {
        let Verdict::Load { from_row, why } = self.verdicts[index] else { return None };
        let why_rows_go = match why {
            LoadReason::Changed => match self.evidence.comparison(index, Older::Rows(self.key(index)))? {
                Comparison::Changed(Likeness::Slid { rows_left }) => return Some(Doubt::Slid { rows_left }),
                Comparison::Changed(Likeness::Overwritten) => return Some(Doubt::Overwritten),
                Comparison::Changed(Likeness::SheetGone) => return Some(Doubt::SheetGone),
                Comparison::Changed(Likeness::CutOff) => return Some(Doubt::CutOff),
                Comparison::Different => return Some(Doubt::Untested),
                _ => "it was corrected",
            },
            LoadReason::Recounted => "an option that moves its rows has changed",
            LoadReason::Appended if self.held_record(index)?.goes_on_at_half_row(from_row) => {
                "its last row loaded half written"
            }
            _ => return None,
        };
        self.cannot_replace(index).then_some(Doubt::CannotReplace(why_rows_go))
    }

    pub fn warn_of_repeated_rows(&mut self) {
        let mut recounted = self.files_where(|verdict| verdict == Verdict::whole(LoadReason::Recounted));
        recounted.retain(|&index| self.rows_to_replace(index).is_none());
        if !recounted.is_empty() {
            self.warnings.push(format!(
                "read whole, since an option that moves rows has changed or the header is now found elsewhere, so some \
                 rows come again: {}",
                some_of(recounted.into_iter().map(|index| self.path(index)), 5)
            ));
        }
    }
}
