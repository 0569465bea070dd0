//! A plan while it is being made.

use super::{
    Change, Evidence, Facts, Failure, FileIndex, Load, LoadReason, Plan, Rebuild, Refresh, Removal, SkipReason,
};
use crate::input::Digest;
use crate::state::{Extent, Ledger, LedgerEdit, LoadedFile, PathKey, Role, TableState};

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
    /// One for each file.
    pub verdicts: Vec<Verdict>,
    /// What comes before any row.
    pub notes: Vec<Change>,
    pub rebuild: Option<Rebuild>,
    pub copies: Vec<(FileIndex, Digest)>,
    pub removals: Vec<Removal>,
    /// The records that a finished rebuild drops without a word.
    pub dropped: Vec<PathKey>,
    pub stop: Option<Failure>,
    pub warnings: Vec<String>,
    pub is_called_off: bool,
}

impl<'a> Draft<'a> {
    pub fn new(facts: &'a Facts<'a>, state: &'a TableState, evidence: &'a Evidence) -> Self {
        Self {
            facts,
            state,
            evidence,
            verdicts: Vec::new(),
            notes: Vec::new(),
            rebuild: None,
            copies: Vec::new(),
            removals: Vec::new(),
            dropped: Vec::new(),
            stop: None,
            warnings: Vec::new(),
            is_called_off: false,
        }
    }

    pub fn ledger(&self) -> &'a Ledger {
        &self.state.ledger
    }

    pub fn path(&self, index: FileIndex) -> &'a str {
        self.facts.files[index].file.path()
    }

    pub fn key(&self, index: FileIndex) -> PathKey {
        PathKey::of(&self.facts.files[index].file)
    }

    /// What the ledger has under the file's path.
    pub fn record(&self, index: FileIndex) -> Option<&'a LoadedFile> {
        self.ledger().by_key(self.key(index))
    }

    /// The same, if it says what the file's content was.
    pub fn known_record(&self, index: FileIndex) -> Option<&'a LoadedFile> {
        self.record(index).filter(|record| record.extent != Extent::Unknown)
    }

    pub fn note(&mut self, edit: LedgerEdit) {
        self.notes.push(Change::Note(edit));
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

    /// The files that load so far, in order.
    pub fn order(&self) -> Vec<FileIndex> {
        let mut order = self.files_where(Verdict::loads);
        self.facts.sort(&mut order);
        order
    }

    /// The rows that the table holds of the file, if loading it whole takes their place.
    pub fn rows_to_replace(&self, index: FileIndex) -> Option<u64> {
        let policy = self.facts.policy;
        let record = self.record(index).filter(|record| record.role == Role::Held)?;
        (policy.replaces_files() || policy.rebuilds() && policy.keeps_paths).then_some(record.places)
    }

    pub fn into_plan(mut self) -> Plan {
        let order = self.order();
        let mut changes = std::mem::take(&mut self.notes);
        changes.reserve_exact(order.len() + 2);
        match self.rebuild {
            Some(rebuild) => changes.push(Change::Rebuild(rebuild)),
            None if self.facts.policy.clears_table && !order.is_empty() => changes.push(Change::Clear),
            None => {}
        }
        for file in order {
            let Verdict::Load { from_row, why } = self.verdicts[file] else { continue };
            let record = self.record(file).filter(|_| self.facts.policy.refresh != Refresh::Always);
            let id = record.map_or(self.key(file).into(), |record| record.id);
            let replaces = self.rows_to_replace(file).filter(|_| why != LoadReason::Unfinished);
            changes.push(Change::Load(Load { file, id, from_row, replaces, why }));
        }
        changes.extend(self.copies.into_iter().map(|(file, content)| Change::SkipCopy { file, content }));
        // They come last, so that the rows of a renamed file go only once they have come under the new name.
        changes.extend(self.removals.into_iter().map(Change::Remove));
        changes.extend(self.dropped.into_iter().map(|key| Change::Note(LedgerEdit::Forget(key))));
        changes.extend(self.stop.map(Change::Stop));
        let skip_of = |verdict: &Verdict| match *verdict {
            Verdict::Skip(why) => Some(why),
            Verdict::Load { .. } => None,
        };
        let skips = self.verdicts.iter().map(skip_of).collect();
        Plan { changes, skips, warnings: self.warnings, is_called_off: self.is_called_off }
    }
}
