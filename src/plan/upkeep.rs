//! The ledger's last changes in a run. They depend on how far the run came, so they are no part of its plan.

use foldhash::HashMap;

use super::missing::listed_records;
use super::{Change, Facts, Plan, Refresh};
use crate::state::{Ledger, LedgerEdit, LoadedFile, PathKey, Role, TableState};

/// A file that no listing has shown for this long is forgotten.
const DAYS_REMEMBERED: u16 = 30;

/// Each step sees the ledger as the one before left it.
pub fn upkeep(facts: &Facts, plan: &Plan, state: &mut TableState) {
    let steps = [note_copies, note_waiting_files, forget_old_files, forget_missing_files];
    let steps = if facts.policy.rebuilds() { &steps[..1] } else { &steps[..] };
    for step in steps {
        for edit in step(facts, plan, state) {
            state.ledger.apply(&edit);
        }
    }
    state.bookmark.horizon = facts.horizon(&state.bookmark);
}

/// A copy counts as loaded only once its original has.
fn note_copies(facts: &Facts, plan: &Plan, state: &TableState) -> Vec<LedgerEdit> {
    let mut originals: Option<HashMap<u64, &LoadedFile>> = None;
    let mut edits = Vec::new();
    for change in &plan.changes {
        let Change::SkipCopy { file, content } = *change else { continue };
        let originals = originals.get_or_insert_with(|| {
            let whole = state.ledger.records().filter(|record| record.is_whole());
            whole.map(|record| (record.content.hash, record)).collect()
        });
        if let Some(original) = originals.get(&content.hash) {
            let file = &facts.files[file].file;
            let key = PathKey::of(file);
            let copy = LoadedFile::held(file, key.into(), content, original.rows, original.extent);
            edits.push(LedgerEdit::set(key, LoadedFile { role: Role::Copy, places: 0, ..copy }));
        }
    }
    edits
}

/// Keeps the files that were passed over, and the archives that could not be opened, from falling behind
/// `lookback_days`.
fn note_waiting_files(facts: &Facts, plan: &Plan, state: &TableState) -> Vec<LedgerEdit> {
    if facts.policy.lookback_days.is_none() || facts.policy.refresh != Refresh::Changes {
        return Vec::new();
    }
    let mut edits = Vec::new();
    for (file, skip) in facts.files.iter().zip(&plan.skips) {
        if let Some(why) = skip {
            edits.extend(set_waiting(&state.ledger, PathKey::of(&file.file), why.is_for_now()));
        }
    }
    for path in facts.listing.unreadable() {
        edits.extend(set_waiting(&state.ledger, PathKey::of_path(path), true));
    }
    edits
}

/// `None` if the ledger says so already.
pub fn set_waiting(ledger: &Ledger, key: PathKey, has_waited: bool) -> Option<LedgerEdit> {
    match ledger.by_key(key) {
        None if has_waited => Some(LedgerEdit::set(key, LoadedFile { has_waited, ..LoadedFile::waiting(key) })),
        // A file that has never loaded stays due.
        Some(record) if record.has_waited != has_waited && (has_waited || record.is_whole()) => {
            Some(LedgerEdit::set(key, LoadedFile { has_waited, ..record.clone() }))
        }
        _ => None,
    }
}

/// Its rows may have to be replaced or removed at any time.
fn is_kept_for_good(facts: &Facts, record: &LoadedFile) -> bool {
    facts.policy.replaces_files() && record.role == Role::Held
}

fn forget_old_files(facts: &Facts, _: &Plan, state: &TableState) -> Vec<LedgerEdit> {
    let mut edits = Vec::new();
    for file in facts.files.iter().filter(|file| facts.is_past_horizon(facts.moment(file), &state.bookmark)) {
        let is_outlived = |record| !is_kept_for_good(facts, record) && !state.ledger.is_due(&file.file);
        if state.ledger.get(&file.file).is_some_and(is_outlived) {
            edits.push(LedgerEdit::Forget(PathKey::of(&file.file)));
        }
    }
    edits
}

fn forget_missing_files(facts: &Facts, _: &Plan, state: &TableState) -> Vec<LedgerEdit> {
    let today = facts.now.day();
    let mut edits = Vec::new();
    for ((key, record), is_listed) in state.ledger.iter().zip(listed_records(facts.files, &state.ledger)) {
        let missing_since = match record.missing_since {
            _ if is_listed || facts.listing.hides(record.stamp) || is_kept_for_good(facts, record) => 0,
            0 => today,
            since => since,
        };
        if missing_since > 0 && today.saturating_sub(missing_since) >= DAYS_REMEMBERED {
            edits.push(LedgerEdit::Forget(key));
        } else if missing_since != record.missing_since {
            edits.push(LedgerEdit::set(key, LoadedFile { missing_since, ..record.clone() }));
        }
    }
    edits
}
