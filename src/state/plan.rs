//! Decides which files load, and why. It does no I/O: where it needs a file's content it says so,
//! and is given the answer.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::ledger::{Ledger, LoadedFile, Stamp, key_of_file};
use super::{LoadReason, OnChange, SkipReason, SyncMode, SyncOptions, Verdict};
use crate::store::Delivery;
use crate::table::TableFile;
use crate::value::Nanos;
use crate::value::cut::Tail;

/// A file that no listing has shown for this long is forgotten.
const DAYS_REMEMBERED: u16 = 30;
const SHARD_SEED: u64 = 1;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub options: &'a SyncOptions,
    /// The files have dates.
    pub dated: bool,
    pub now: Nanos,
    pub horizon: Option<Nanos>,
}

impl Planner<'_> {
    /// The moment by which a file is ordered and aged.
    pub fn moment(&self, file: &TableFile) -> Nanos {
        file.date.filter(|_| self.needs_dates()).map_or(file.file.meta.modified, Nanos::from_utc)
    }

    fn needs_dates(&self) -> bool {
        match self.options.mode {
            SyncMode::FileDate => true,
            SyncMode::Latest | SyncMode::Snapshot => self.dated,
            SyncMode::Incremental | SyncMode::Full | SyncMode::Rebuild => false,
        }
    }

    /// A file's place in the order of loading: oldest first, then by path.
    pub fn place<'f>(&self, file: &'f TableFile) -> (Nanos, Nanos, &'f str) {
        let (modified, path) = file.age();
        if self.options.mode.resumes() {
            return (self.moment(file), Nanos::default(), path);
        }
        // The last row of a key wins, so a file that comes late must not be read last.
        (file.date.map_or(modified, Nanos::from_utc), modified, path)
    }

    pub fn sort(&self, files: &[TableFile], indexes: &mut [usize]) {
        indexes.sort_by_cached_key(|&index| self.place(&files[index]));
    }

    /// Why a file is no part of the table at present, whatever has loaded.
    fn exclusion(&self, file: &TableFile, ledger: &Ledger) -> Option<SkipReason> {
        let (options, meta) = (self.options, &file.file.meta);
        let by_date = options.mode == SyncMode::FileDate;
        if file.date.is_none() && self.needs_dates() {
            return Some(SkipReason::NoDate);
        }
        if options.start.is_some_and(|start| if by_date { self.moment(file) < start } else { meta.modified <= start }) {
            return Some(SkipReason::BeforeStart);
        }
        if self.is_past_horizon(self.moment(file)) && !ledger.is_due(&file.file) {
            return Some(SkipReason::PastLookback);
        }
        let has_age = options.min_age_seconds > 0 && !meta.has_no_time;
        if has_age && meta.modified > self.now.minus_seconds(options.min_age_seconds) {
            return Some(SkipReason::TooYoung);
        }
        if file.awaits_marker {
            return Some(SkipReason::NoMarker);
        }
        if meta.size == 0 {
            return Some(SkipReason::Empty);
        }
        let path_hash = || xxh3_64_with_seed(file.file.lasting_path().as_bytes(), SHARD_SEED);
        if options.shard.is_some_and(|shard| path_hash() % shard.count != shard.index) {
            return Some(SkipReason::OtherShard);
        }
        None
    }

    pub fn is_past_horizon(&self, moment: Nanos) -> bool {
        self.horizon.is_some_and(|horizon| moment < horizon)
    }

    fn against_ledger(&self, file: &TableFile, record: Option<&LoadedFile>) -> Verdict {
        let Some(record) = record.filter(|record| !record.is_placeholder()) else {
            return Verdict::whole(LoadReason::New);
        };
        let (size, on_change) = (file.file.meta.size, self.options.on_change);
        match record.tail {
            Some(_) if record.stamp == Stamp::of(&file.file) => Verdict::Skip(SkipReason::Loaded),
            None if record.stamp == Stamp::of(&file.file) => {
                Verdict::Load { from_row: record.rows, why: LoadReason::Unfinished }
            }
            // Equal content proves nothing here: a run whose STATE was lost may have sent or deleted other rows.
            _ if on_change == OnChange::Replace => Verdict::whole(LoadReason::Changed),
            None if size >= record.content.len => Verdict::Compare { len: record.content.len },
            Some(_) if on_change == OnChange::Ignore => Verdict::Skip(SkipReason::ChangeIgnored),
            _ if size == record.size || file.file.meta.delivery != Delivery::Ranges => {
                Verdict::Compare { len: record.content.len }
            }
            Some(Tail::Closed | Tail::Open) if size > record.size && on_change == OnChange::Append => {
                Verdict::Compare { len: record.content.len }
            }
            _ => Verdict::whole(LoadReason::Changed),
        }
    }

    /// One verdict for each file, in the files' order.
    pub fn judge(&self, files: &[TableFile], ledger: &Ledger) -> Vec<Verdict> {
        let verdict = |file: &TableFile| match self.exclusion(file, ledger) {
            Some(why) => Verdict::Skip(why),
            None if self.options.mode == SyncMode::Full => Verdict::whole(LoadReason::EveryRun),
            None => self.against_ledger(file, ledger.get(&file.file)),
        };
        let mut verdicts: Vec<Verdict> = files.iter().map(verdict).collect();
        if matches!(self.options.mode, SyncMode::Latest | SyncMode::Snapshot) {
            self.keep_only_newest(files, &mut verdicts);
        }
        verdicts
    }

    fn keep_only_newest(&self, files: &[TableFile], verdicts: &mut [Verdict]) {
        let is_snapshot = self.options.mode == SyncMode::Snapshot;
        // A snapshot that is not ready is still the newest, and the table waits for it.
        let is_candidate = |verdict: Verdict| {
            verdict.is_part_of_table()
                || is_snapshot && (verdict.is_postponed() || verdict == Verdict::Skip(SkipReason::Empty))
        };
        let candidates: Vec<usize> = (0..files.len()).filter(|&index| is_candidate(verdicts[index])).collect();
        let newest = candidates.iter().copied().max_by_key(|&index| (self.moment(&files[index]), files[index].age()));
        let Some(newest) = newest else { return };
        for index in candidates {
            let (file, other) = (&files[index], &files[newest]);
            let is_alike =
                if self.dated { file.date == other.date } else { file.file.stored().path == other.file.stored().path };
            if index != newest && !(is_snapshot && is_alike) {
                verdicts[index] = Verdict::Skip(SkipReason::NotLatest);
            }
        }
    }

    /// Drops the records that are past the horizon or long gone, and notes those that have just gone.
    /// `unlisted` are the stamps of archives that were not opened.
    pub fn sweep(&self, files: &[TableFile], unlisted: &HashSet<Stamp>, ledger: &mut Ledger) {
        let today = self.now.day();
        // The records of listed files are marked with a day that never comes. A set of their keys would take
        // tens of megabytes for a million files.
        const LISTED: u16 = u16::MAX;
        for file in files {
            let is_outlived = self.is_past_horizon(self.moment(file)) && !ledger.is_due(&file.file);
            if let Entry::Occupied(mut record) = ledger.records.entry(key_of_file(&file.file)) {
                record.get_mut().missing_since = LISTED;
                if is_outlived {
                    record.remove();
                }
            }
        }
        ledger.records.retain(|_, record| {
            record.missing_since = match record.missing_since {
                _ if unlisted.contains(&record.stamp) => 0,
                LISTED => 0,
                0 => today,
                since => since,
            };
            record.missing_since == 0 || today.saturating_sub(record.missing_since) < DAYS_REMEMBERED
        });
    }
}

/// Settles [`Verdict::Compare`], given whether the hashed part is the same, and the byte that follows it.
pub fn compare(file: &TableFile, record: &LoadedFile, is_same: bool, next_byte: Option<u8>) -> Verdict {
    match record.tail {
        _ if !is_same => Verdict::whole(LoadReason::Changed),
        None => Verdict::Load { from_row: record.rows, why: LoadReason::Unfinished },
        Some(_) if file.file.meta.size == record.size => Verdict::Skip(SkipReason::Touched),
        Some(Tail::Open) if !matches!(next_byte, Some(b'\n' | b'\r')) => {
            Verdict::Load { from_row: record.rows.saturating_sub(1), why: LoadReason::Appended }
        }
        Some(_) => Verdict::Load { from_row: record.rows, why: LoadReason::Appended },
    }
}

/// The files about to load whole that share their size with another file, and so may be copies.
pub fn possible_copies(files: &[TableFile], verdicts: &[Verdict], order: &[usize], ledger: &Ledger) -> Vec<usize> {
    let mut counts: HashMap<u64, usize> = HashMap::default();
    let loaded = ledger.records.values().filter(|record| record.tail.is_some()).map(|record| record.size);
    for size in loaded.chain(order.iter().map(|&index| files[index].file.meta.size)) {
        *counts.entry(size).or_default() += 1;
    }
    let is_whole = |index: usize| matches!(verdicts[index], Verdict::Load { from_row: 0, .. });
    order.iter().copied().filter(|&index| is_whole(index) && counts[&files[index].file.meta.size] > 1).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::input::{Digest, File};
    use crate::store::FileMeta;

    #[test]
    fn a_file_is_forgotten_once_it_has_been_gone_for_30_days() {
        let file = File::new(FileMeta { path: "a.csv".into(), size: 9, ..FileMeta::default() });
        let listed = [TableFile::new(Arc::new(file), Default::default())];
        let (options, mut ledger) = (SyncOptions::default(), Ledger::default());
        ledger.set(&listed[0].file, LoadedFile::new(&listed[0].file, Digest::default(), 1, Some(Tail::Closed)));
        for (day, is_listed, is_known) in
            [(100, false, true), (129, true, true), (130, false, true), (159, false, true), (160, false, false)]
        {
            let planner = Planner { options: &options, dated: false, now: Nanos::new(day * 86_400, 0), horizon: None };
            planner.sweep(&listed[..usize::from(is_listed)], &HashSet::default(), &mut ledger);
            assert_eq!(ledger.holds(&listed[0].file), is_known, "day {day}");
        }
    }
}
