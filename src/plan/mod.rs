//! Compares a table's files with its ledger, and lists the [`Change`]s that make them agree.
//!
//! [`plan`] is pure: it opens no file and changes nothing. Where it needs a file's content it returns [`Question`]s,
//! and is called again with the [`Evidence`]. Each step of it is a file here, and refines one [`Draft`].

mod arrivals;
mod change;
mod compare;
mod copies;
mod doubts;
mod draft;
mod evidence;
mod expect;
mod facts;
mod late;
mod missing;
mod moves;
mod policy;
mod reasons;
mod rebuild;
mod relatives;
mod reloads;
mod select;
#[cfg(test)]
mod tests;
mod unreadable;
mod upkeep;
mod versions;

pub use self::change::{Change, Failure, FileIndex, HeldFile, Load, Move, Plan, Rebuild, Skipped, explain_failure};
use self::draft::{Draft, Verdict};
pub use self::evidence::{Comparison, Evidence, NeedsEvidence, Older, Question};
pub use self::expect::Expectations;
pub use self::facts::{Facts, Listing, goes_by_date};
pub use self::late::{may_come_late, order_of_updates};
pub use self::missing::deletes_for_a_new_path;
pub use self::policy::{
    Atomic, Changed, Copies, Dates, Late, Missing, Overlap, Policy, Refresh, Select, Shard, Start, TakesBack, Versions,
};
pub use self::reasons::{LoadReason, SkipReason};
pub use self::upkeep::{MOST_FILES_IN_DETAIL, drop_oldest_details, set_waiting, upkeep};
use crate::state::TableState;

pub fn plan(facts: &Facts, state: &TableState, evidence: &Evidence) -> Result<Plan, NeedsEvidence> {
    let mut draft = Draft::new(facts, state, evidence);
    draft.select_files();
    draft.compare_with_ledger()?;
    if facts.policy.rebuilds() {
        draft.revive_older_versions();
        draft.choose_versions()?;
        draft.consider_rebuild();
        draft.skip_copies()?;
    } else {
        draft.follow_moves()?;
        draft.remove_missing_files();
        draft.skip_copies()?;
        draft.judge_changes();
        draft.choose_versions()?;
        draft.mind_late_files();
    }
    draft.hold_back_unreadable();
    draft.warn_of_repeated_rows();
    draft.warn_of_parts_left_out();
    draft.warn_of_edited_options();
    draft.remark_on_kept_types();
    Ok(draft.into_plan())
}

/// Goes by the listing alone, as if nothing had loaded and no file were a copy. It is enough to sample by.
pub fn plan_by_listing(facts: &Facts, evidence: &Evidence) -> Plan {
    let state = TableState::default();
    let mut draft = Draft::new(facts, &state, evidence);
    draft.select_files();
    draft.into_plan()
}
