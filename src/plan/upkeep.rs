//! The ledger's last changes in a run. They depend on how far the run came, so they are no part of its plan.

use std::cmp::Reverse;

use super::{Change, Copies, Facts, Plan, Refresh};
use crate::input::Digest;
use crate::state::{Details, Extent, Ledger, LedgerEdit, LoadedFile, PathKey, Role, TableState, hex};
use crate::value::cut::Tail;

/// A file that no listing has shown for this long is forgotten, unless it may have to be known again.
const DAYS_REMEMBERED: u16 = 30;
/// The room for the paths and sketches of the newest files. As base64 it stays under 1 MB.
const DETAIL_BYTES: usize = 700_000;
/// More than this many files of one run would hardly fit into it.
pub const MOST_FILES_IN_DETAIL: usize = 4000;

/// Each step sees the ledger as the one before left it.
pub fn upkeep(facts: &Facts, plan: &Plan, state: &mut TableState) {
    let steps =
        [note_skipped_files, note_files_to_put_away, note_waiting_files, forget_old_files, forget_missing_files];
    let steps = if facts.policy.rebuilds() { &steps[..1] } else { &steps[..] };
    for step in steps {
        for edit in step(facts, plan, state) {
            if let LedgerEdit::Forget(key) = edit
                && state.ledger.by_key(key).is_some_and(LoadedFile::has_rows_in_table)
            {
                state.bookmark.has_orphans = Some(true);
            }
            state.ledger.apply(&edit);
        }
    }
    if state.ledger.has_changed() {
        drop_oldest_details(facts, &mut state.ledger);
    }
    state.bookmark.horizon = facts.horizon(&state.bookmark);
    if facts.files.iter().any(|file| state.ledger.get(&file.file).is_some_and(|record| record.role == Role::Held)) {
        state.bookmark.place = hex(facts.place);
    }
}

fn note_skipped_files(facts: &Facts, plan: &Plan, state: &TableState) -> Vec<LedgerEdit> {
    let skipped: Vec<_> = plan
        .changes
        .iter()
        .filter_map(|change| if let Change::Skip(skipped) = change { Some(skipped) } else { None })
        .collect();
    let skipped_files: foldhash::HashSet<_> = skipped.iter().map(|skipped| skipped.file).collect();
    let mut edits = Vec::new();
    for skipped in skipped {
        let has_loaded = |other: usize| state.ledger.holds(&facts.files[other].file) || skipped_files.contains(&other);
        if skipped.waits_for.is_none_or(has_loaded) {
            let file = &facts.files[skipped.file].file;
            let (key, content) =
                (PathKey::of(file), skipped.content.unwrap_or(Digest { len: file.meta.size, hash: 0 }));
            let record = LoadedFile::held(file, key.into(), content, 0, Extent::Whole(Tail::Sealed));
            let (role, names, is_wrapped) = (skipped.role, Some(skipped.names), content.len != file.meta.size);
            edits.push(LedgerEdit::set(key, LoadedFile { role, names, is_wrapped, ..record }));
        }
    }
    edits
}

/// This is committed before they move, since a crash may come right after that.
fn note_files_to_put_away(facts: &Facts, _: &Plan, state: &TableState) -> Vec<LedgerEdit> {
    let mut edits = Vec::new();
    for file in facts.files.iter().filter(|file| file.may_be_put_away).map(|file| &file.file) {
        if let Some(record) = state.ledger.get(file).filter(|record| record.is_current(file) && !record.is_put_away) {
            edits.push(LedgerEdit::set(PathKey::of(file), LoadedFile { is_put_away: true, ..record.clone() }));
        }
    }
    edits
}

/// Keeps the details of as many of the newest files as there is room for. Paths that the policy needs all stay.
pub fn drop_oldest_details(facts: &Facts, ledger: &mut Ledger) {
    let keeps_paths = facts.policy.keeps_paths;
    let bytes_of = |details: &Details| {
        let path = if keeps_paths { 0 } else { details.path.len() + 10 };
        path + details.sketch.as_ref().map_or(0, |sketch| sketch.bytes())
    };
    let mut sizes = Vec::new();
    for (position, (key, record)) in ledger.iter().enumerate() {
        if let Some((details, bytes @ 1..)) = record.details.as_ref().map(|details| (details, bytes_of(details))) {
            sizes.push((Reverse((details.modified, position)), key, bytes));
        }
    }
    sizes.sort_unstable();
    let mut room = DETAIL_BYTES;
    for (_, key, bytes) in sizes {
        if let Some(left) = room.checked_sub(bytes) {
            room = left;
        } else if let Some(mut record) = ledger.by_key(key).cloned() {
            record.details =
                record.details.filter(|_| keeps_paths).map(|details| Box::new(Details { sketch: None, ..*details }));
            ledger.set(key, record);
        }
    }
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

/// Its rows may have to be replaced or removed at any time, and it must not load twice if it comes back.
fn is_kept_for_good(facts: &Facts, record: &LoadedFile) -> bool {
    let policy = facts.policy;
    record.role == Role::Held
        && (policy.replaces_files() || policy.copies == Copies::Detect && policy.lookback_days.is_none())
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
    let mut is_listed = vec![false; state.ledger.len()];
    for position in facts.files.iter().filter_map(|file| state.ledger.position(PathKey::of(&file.file))) {
        is_listed[position] = true;
    }
    for ((key, record), is_listed) in state.ledger.iter().zip(is_listed) {
        let missing_since = match record.missing_since {
            _ if is_listed || facts.listing.hides(record.stamp) => 0,
            0 if is_kept_for_good(facts, record) && record.names.is_some() => 0,
            0 => today,
            since => since,
        };
        if missing_since > 0
            && today.saturating_sub(missing_since) >= DAYS_REMEMBERED
            && !is_kept_for_good(facts, record)
        {
            edits.push(LedgerEdit::Forget(key));
        } else if missing_since != record.missing_since {
            edits.push(LedgerEdit::set(key, LoadedFile { missing_since, ..record.clone() }));
        }
    }
    edits
}
