//! Which files the table is made of at present, whatever has loaded.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Draft, FileIndex, LoadReason, Select, SkipReason, Start, Verdict};
use crate::base::error::some_of;
use crate::table::TableFile;

const SHARD_SEED: u64 = 1;

impl Draft<'_> {
    /// Gives each file its first verdict: why it is left out, or else that it is new.
    pub fn select_files(&mut self) {
        let verdict = |file| self.exclusion(file).map_or(Verdict::whole(LoadReason::New), Verdict::Skip);
        self.verdicts = self.facts.files.iter().map(verdict).collect();
        for &index in &self.evidence.manifests {
            self.verdicts[index] = Verdict::Skip(SkipReason::Manifest);
        }
        if self.facts.policy.select != Select::All {
            self.keep_only_newest();
        }
    }

    fn exclusion(&self, file: &TableFile) -> Option<SkipReason> {
        let (facts, policy, meta) = (self.facts, self.facts.policy, &file.file.meta);
        if file.date.is_none() && facts.goes_by_date {
            return Some(SkipReason::NoDate);
        }
        match policy.start {
            Some(Start::ModifiedAfter(start)) if meta.modified <= start => return Some(SkipReason::BeforeStart),
            Some(Start::DatedFrom(start)) if facts.moment(file) < start => return Some(SkipReason::BeforeStart),
            _ => {}
        }
        if facts.is_past_horizon(facts.moment(file), &self.state.bookmark) && !self.ledger.is_due(&file.file) {
            return Some(SkipReason::PastLookback);
        }
        let has_age = policy.min_age_seconds > 0 && !meta.has_no_time;
        if has_age && meta.modified > facts.now.minus_seconds(policy.min_age_seconds) {
            return Some(SkipReason::TooYoung);
        }
        if file.awaits_marker {
            return Some(SkipReason::NoMarker);
        }
        if file.is_being_written {
            return Some(SkipReason::BeingWritten);
        }
        if meta.size == 0 {
            return Some(SkipReason::Empty);
        }
        let path_hash = || xxh3_64_with_seed(file.file.lasting_path().as_bytes(), SHARD_SEED);
        if policy.shard.is_some_and(|shard| path_hash() % shard.count != shard.index) {
            return Some(SkipReason::OtherShard);
        }
        None
    }

    fn keep_only_newest(&mut self) {
        let (facts, takes_batch) = (self.facts, self.facts.policy.select == Select::NewestBatch);
        // A snapshot that is not ready is still the newest, and the table waits for it.
        let is_unready = |verdict: Verdict| verdict.is_postponed() || verdict == Verdict::Skip(SkipReason::Empty);
        let candidates = self.files_where(|verdict| verdict.loads() || takes_batch && is_unready(verdict));
        let age = |&index: &FileIndex| (facts.moment(&facts.files[index]), facts.files[index].age());
        let is_due =
            |index: &FileIndex| facts.snapshot.is_none_or(|moment| facts.moment(&facts.files[*index]) == moment);
        let Some(newest) = candidates.iter().copied().filter(is_due).max_by_key(age) else { return };
        for index in candidates {
            let (file, other) = (&facts.files[index], &facts.files[newest]);
            let is_in_batch = match facts.goes_by_date {
                true => file.date == other.date,
                false => file.file.stored().path == other.file.stored().path,
            };
            if index != newest && !(takes_batch && is_in_batch) {
                self.verdicts[index] = Verdict::Skip(SkipReason::NotLatest);
            }
        }
    }

    /// The newest file may be only one part of its day's export.
    pub fn warn_of_parts_left_out(&mut self) {
        if self.facts.policy.select != Select::NewestFile {
            return;
        }
        let date_of = |index: FileIndex| self.facts.files[index].date;
        let Some(date) = self.files_where(Verdict::loads).first().and_then(|&index| date_of(index)) else { return };
        let left_out = self.files_where(|verdict| verdict == Verdict::Skip(SkipReason::NotLatest));
        let parts = left_out.into_iter().filter(|&index| date_of(index) == Some(date));
        let parts = some_of(parts.map(|index| self.path(index)), 5);
        if !parts.is_empty() {
            self.warnings
                .push(format!("left out, although as new as the latest file: {parts}; sync: snapshot would load all"));
        }
    }
}
