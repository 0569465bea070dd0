//! A plan while it is being made.

use std::borrow::Cow;

use foldhash::HashMap;

use super::arrivals::Arrival;
use super::{
    Change, Changed, Evidence, Facts, Failure, FileIndex, HeldFile, Load, LoadReason, Plan, Rebuild, Refresh,
    SkipReason, Skipped, TakesBack,
};
use crate::state::{Extent, Ledger, LedgerEdit, LoadedFile, PathKey, Role, TableState};
use crate::value::Nanos;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Load { from_row: u64, why: LoadReason },
    Skip(SkipReason),
}

impl Verdict {
    pub fn whole(why: LoadReason) -> Self {
        Self::Load { from_row: 0, why }
    }

    pub fn loads(self) -> bool {
        matches!(self, Self::Load { .. })
    }

    pub fn is_postponed(self) -> bool {
        matches!(self, Self::Skip(why) if why.is_for_now())
    }

    /// Whether the file is one of those that the table is made of.
    pub fn is_part_of_table(self) -> bool {
        match self {
            Self::Load { .. } => true,
            Self::Skip(why) => why.keeps_it_in_table(),
        }
    }
}

pub(super) struct Draft<'a> {
    pub facts: &'a Facts<'a>,
    pub state: &'a TableState,
    pub evidence: &'a Evidence,
    pub row_options_changed: bool,
    /// The state's ledger, with the moves that have been found.
    pub ledger: Cow<'a, Ledger>,
    /// One for each file.
    pub verdicts: Vec<Verdict>,
    /// The names that have been taken apart so far.
    pub names: HashMap<FileIndex, Arrival>,
    /// The dates in the files' names, where they order a table that does not otherwise go by them. Else empty.
    pub dates: Vec<Option<Nanos>>,
    /// What comes before any row.
    pub notes: Vec<Change>,
    pub rebuild: Option<Rebuild>,
    pub skipped: Vec<Skipped>,
    pub removals: Vec<HeldFile>,
    pub stops: Vec<Failure>,
    pub warnings: Vec<String>,
    pub remarks: Vec<String>,
    pub leaves_orphans: bool,
    pub is_called_off: bool,
}

impl<'a> Draft<'a> {
    pub fn new(facts: &'a Facts<'a>, state: &'a TableState, evidence: &'a Evidence) -> Self {
        Self {
            facts,
            state,
            evidence,
            row_options_changed: facts.row_options_changed(state),
            ledger: Cow::Borrowed(&state.ledger),
            verdicts: Vec::new(),
            names: HashMap::default(),
            dates: Vec::new(),
            notes: Vec::new(),
            rebuild: None,
            skipped: Vec::new(),
            removals: Vec::new(),
            stops: Vec::new(),
            warnings: Vec::new(),
            remarks: Vec::new(),
            leaves_orphans: false,
            is_called_off: false,
        }
    }

    pub fn path(&self, index: FileIndex) -> &'a str {
        self.facts.files[index].file.path()
    }

    pub fn lasting_path(&self, index: FileIndex) -> Cow<'a, str> {
        self.facts.files[index].file.lasting_path()
    }

    pub fn key(&self, index: FileIndex) -> PathKey {
        PathKey::of(&self.facts.files[index].file)
    }

    /// What the ledger has under the file's path.
    pub fn record(&self, index: FileIndex) -> Option<&LoadedFile> {
        self.ledger.by_key(self.key(index))
    }

    /// The same, if it says what the file's content was.
    pub fn known_record(&self, index: FileIndex) -> Option<&LoadedFile> {
        self.record(index).filter(|record| record.extent != Extent::Unknown)
    }

    /// The same, if the table holds that file's rows.
    pub fn held_record(&self, index: FileIndex) -> Option<&LoadedFile> {
        self.record(index).filter(|record| record.role == Role::Held && self.facts.policy.refresh != Refresh::Always)
    }

    /// For an edit that later steps need not see.
    pub fn note(&mut self, mut edit: LedgerEdit) {
        if let LedgerEdit::Set(_, record) = &mut edit {
            record.has_stale_count |= self.row_options_changed;
        }
        self.notes.push(Change::Note(edit));
    }

    pub fn edit(&mut self, edit: LedgerEdit) {
        self.ledger.to_mut().apply(&edit);
        self.note(edit);
    }

    /// The file then loads whole, in this run or, if this one stops before it, in a later one.
    pub fn forget_content(&mut self, index: FileIndex) {
        if let Some(record) = self.known_record(index) {
            self.note(LedgerEdit::set(self.key(index), record.with_content_forgotten()));
        }
    }

    pub fn files_where(&self, is_wanted: impl Fn(Verdict) -> bool) -> Vec<FileIndex> {
        (0..self.verdicts.len()).filter(|&index| is_wanted(self.verdicts[index])).collect()
    }

    /// A file's place in the order of loading.
    pub fn place(&self, index: FileIndex) -> (Nanos, Nanos, &'a str) {
        let (moment, modified, path) = self.facts.place(index);
        match self.dates.get(index) {
            Some(date) => (date.unwrap_or(moment), moment, path),
            None => (moment, modified, path),
        }
    }

    /// The moment by which it is ordered, as the ledger keeps it, or 0 where the policy has no use for that.
    pub fn moment_to_keep(&self, index: FileIndex) -> u32 {
        let moment = match self.dates.get(index) {
            Some(_) => self.place(index).0,
            None if self.facts.policy.keeps_paths || self.reloads_newer_files() => {
                self.facts.moment(&self.facts.files[index])
            }
            None => return 0,
        };
        moment.seconds().clamp(0, u32::MAX.into()) as u32
    }

    /// The files that load so far, in order.
    pub fn order(&self) -> Vec<FileIndex> {
        let mut order = self.files_where(Verdict::loads);
        order.sort_by_cached_key(|&index| self.place(index));
        order
    }

    /// The rows that the table holds of a file that loads, if they give way to its new ones.
    pub fn rows_to_replace(&self, index: FileIndex) -> Option<u64> {
        let (policy, record) = (self.facts.policy, self.held_record(index)?);
        let replaces = match self.verdicts[index] {
            _ if policy.rebuilds() => policy.keeps_paths,
            _ if policy.takes_back == TakesBack::No => false,
            Verdict::Load { why: LoadReason::AtFreedName, .. } => false,
            Verdict::Load { why: LoadReason::Appended | LoadReason::Unfinished, .. } | Verdict::Skip(_) => false,
            Verdict::Load { why: LoadReason::Reload | LoadReason::NewVersion, .. } => true,
            Verdict::Load { .. } => matches!(policy.changed, Changed::Replace | Changed::Detect),
        };
        replaces.then_some(record.places)
    }

    /// Whether a file that loads goes on as the one that the table holds, and not as a new one beside it.
    pub fn keeps_its_rows(&self, index: FileIndex) -> bool {
        let goes_on = match self.verdicts[index] {
            Verdict::Load { why: LoadReason::Appended | LoadReason::Unfinished, .. } => true,
            // Its rows overwrite themselves, and its rejects give way.
            Verdict::Load { why: LoadReason::Reload | LoadReason::FollowsLateFile, .. } => self.facts.has_key,
            _ => false,
        };
        goes_on && !self.facts.policy.rebuilds()
            || !self.facts.policy.rebuilds() && self.rows_to_replace(index).is_some()
    }

    pub fn into_plan(mut self) -> Plan {
        let (order, finds_types_anew) = (self.order(), self.finds_types_anew());
        let mut changes = std::mem::take(&mut self.notes);
        changes.reserve_exact(order.len() + 2);
        match self.rebuild {
            Some(rebuild) => changes.push(Change::Rebuild(rebuild)),
            None if (self.facts.policy.clears_table || finds_types_anew) && !order.is_empty() => {
                changes.push(Change::Clear)
            }
            None if self.facts.policy.starts_merging(self.state) => changes.push(Change::MergeLoaded),
            None => {}
        }
        for file in order {
            let Verdict::Load { from_row, why } = self.verdicts[file] else { continue };
            let is_new = !self.keeps_its_rows(file);
            let had_rows = self.held_record(file).is_some_and(LoadedFile::has_rows_in_table);
            self.leaves_orphans |= is_new && had_rows;
            let held = self.held_record(file).filter(|_| self.rebuild.is_none());
            let id = match held {
                Some(record) if is_new => record.id.followed_at(self.key(file)),
                Some(record) => record.id,
                None => self.key(file).into(),
            };
            let (replaces, moment) = (self.rows_to_replace(file), self.moment_to_keep(file));
            let names = self.facts.policy.keeps_names().then(|| self.arrival(file).names);
            changes.push(Change::Load(Load { file, id, is_new, from_row, replaces, why, moment, names }));
        }
        changes.extend(self.skipped.into_iter().map(|skipped| Change::Skip(Box::new(skipped))));
        // They come last, so that the rows of a renamed file go only once they have come under the new name.
        changes.extend(self.removals.into_iter().map(|removal| Change::Remove(Box::new(removal))));
        changes.extend(self.stops.into_iter().map(Change::Stop));
        let skip_of = |verdict: &Verdict| match *verdict {
            Verdict::Skip(why) => Some(why),
            Verdict::Load { .. } => None,
        };
        let skips = self.verdicts.iter().map(skip_of).collect();
        let Self { warnings, remarks, leaves_orphans, is_called_off, .. } = self;
        Plan { changes, skips, warnings, remarks, leaves_orphans, finds_types_anew, is_called_off }
    }
}
