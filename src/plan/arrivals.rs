//! The two sides of the search for moves and copies: the files whose content is not known yet, and the loaded ones
//! that they may be.

use foldhash::HashSet;

use super::relatives::{Member, Relatives, keys_without_additions, telling_parts};
use super::{Changed, Comparison, Copies, Draft, FileIndex, LoadReason, NeedsEvidence, Older, SkipReason, Verdict};
use crate::state::sketch::Likeness;
use crate::state::{Extent, LoadedFile, NameKeys, NumbersKey, PathKey, Stamp};
use crate::store::Delivery;
use crate::table::{Marks, NameParts};

/// In the place of a size: a packed file may have the content of one of any size.
const ANY_SIZE: u64 = u64::MAX;

/// A file that is about to load from its first row.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub file: FileIndex,
    pub names: NameKeys,
    pub marks: Marks,
}

/// What has become of a loaded file's content.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// It is still at its path.
    Stays,
    /// The path is gone, or has something else.
    Vacated,
    /// The path has something that passes for a correction of it.
    Corrected,
    /// The path has what is left of it, and newer rows.
    Slid,
}

pub struct Loaded {
    pub key: PathKey,
    pub record: LoadedFile,
    /// The file that is now at its path.
    pub file: Option<FileIndex>,
    pub standing: Standing,
}

impl<'a> Draft<'a> {
    pub fn arrivals(&mut self) -> Vec<Arrival> {
        let is_asked_for = |why| why == LoadReason::Reload && !self.facts.policy.rebuilds();
        let files = self.files_where(|verdict| match verdict {
            Verdict::Load { why: LoadReason::Appended | LoadReason::Unfinished | LoadReason::Recounted, .. } => false,
            Verdict::Load { why, .. } => !is_asked_for(why) && why != LoadReason::NewVersion,
            Verdict::Skip(_) => false,
        });
        files.into_iter().map(|file| self.arrival(file)).collect()
    }

    pub fn arrival(&mut self, file: FileIndex) -> Arrival {
        let facts = self.facts;
        *self.names.entry(file).or_insert_with(|| {
            let parts = NameParts::of(&facts.files[file].file.lasting_path(), facts.path_columns);
            Arrival { file, names: NameKeys::of(&parts), marks: parts.marks }
        })
    }

    /// For each record of the ledger, in its order, the file that is listed at its path.
    pub fn files_of_records(&self) -> Vec<Option<FileIndex>> {
        let mut files = vec![None; self.ledger.len()];
        for file in 0..self.facts.files.len() {
            if let Some(position) = self.ledger.position(self.key(file)) {
                files[position] = Some(file);
            }
        }
        files
    }

    /// The loaded files that `is_wanted`, but for those whose rows are about to be replaced or removed.
    pub fn loaded_files(&self, is_wanted: impl Fn(&LoadedFile, Standing) -> bool) -> Vec<Loaded> {
        let removed: HashSet<PathKey> = self.removals.iter().map(|removal| removal.key).collect();
        let mut loaded = Vec::new();
        for ((key, record), file) in self.ledger.iter().zip(self.files_of_records()) {
            if let Some(standing) = self.standing(key, record, file)
                && is_wanted(record, standing)
                && !removed.contains(&key)
            {
                loaded.push(Loaded { key, record: record.clone(), file, standing });
            }
        }
        loaded
    }

    fn standing(&self, key: PathKey, record: &LoadedFile, file: Option<FileIndex>) -> Option<Standing> {
        if record.extent == Extent::Unknown {
            return None;
        }
        let Some(file) = file else {
            return Some(if self.facts.listing.hides(record.stamp) { Standing::Stays } else { Standing::Vacated });
        };
        Some(match self.verdicts[file] {
            Verdict::Skip(why) if why.keeps_it_in_table() => Standing::Stays,
            Verdict::Skip(_) if record.stamp == Stamp::of(&self.facts.files[file].file) => Standing::Stays,
            Verdict::Skip(SkipReason::InDoubt) => return None,
            Verdict::Skip(_) => Standing::Vacated,
            Verdict::Load { why: LoadReason::Appended | LoadReason::Unfinished, .. } => Standing::Stays,
            Verdict::Load { why: LoadReason::Changed, .. } if self.facts.policy.changed != Changed::Replace => {
                let comparisons =
                    [Older::Rows(key), Older::Bytes(key)].map(|older| self.evidence.comparison(file, older));
                match comparisons[0].or(comparisons[1]) {
                    Some(Comparison::Continues { .. } | Comparison::Changed(Likeness::Superset)) => Standing::Stays,
                    Some(Comparison::Changed(Likeness::Corrected | Likeness::CutOff)) => Standing::Corrected,
                    Some(Comparison::Changed(Likeness::Slid { .. })) => Standing::Slid,
                    _ => Standing::Vacated,
                }
            }
            Verdict::Load { .. } => return None,
        })
    }

    pub fn member_of(&self, index: usize, loaded: &Loaded) -> Member<'a> {
        let listed = loaded.file.map(|file| self.facts.files[file].file.lasting_path());
        let path = listed.or_else(|| Some(loaded.record.path()?.to_owned().into()));
        Member { index, path, names: loaded.record.names, is_there: loaded.standing != Standing::Vacated }
    }

    pub fn member_at(&self, Arrival { file, names, .. }: Arrival) -> Member<'a> {
        Member { index: file, path: Some(self.lasting_path(file)), names: Some(names), is_there: true }
    }

    /// A bit for each count of telling numbers that these files have.
    pub fn counts_of(&self, arrivals: &[Arrival]) -> u16 {
        let mut counts = 0;
        for arrival in arrivals {
            counts |= 1
                << if self.tells_by_all_numbers() {
                    arrival.names.numbers.count()
                } else {
                    self.telling_count(arrival)
                };
        }
        counts
    }

    fn tells_by_all_numbers(&self) -> bool {
        self.facts.policy.copies == Copies::Detect && !self.facts.policy.rebuilds()
    }

    fn telling_count(&self, arrival: &Arrival) -> usize {
        let numbers = telling_parts(self.facts, &self.lasting_path(arrival.file)).numbers;
        numbers.len().min(NumbersKey::MOST_COUNTED)
    }

    /// Its listed size, if that is the size of its content.
    fn content_size(&self, file: FileIndex) -> Option<u64> {
        let file = &self.facts.files[file].file;
        (!file.is_named_as_wrapped() && file.meta.delivery == Delivery::Ranges).then_some(file.meta.size)
    }

    /// Passes only the records that some of these files might equal, by size and by name. It is quick, and lets
    /// some others through.
    pub fn screen_for(&self, arrivals: &[Arrival]) -> impl Fn(&LoadedFile) -> bool + use<> {
        let sizes: HashSet<Option<u64>> = arrivals.iter().map(|arrival| self.content_size(arrival.file)).collect();
        let (takes_any_size, takes_any_name) = (sizes.contains(&None), !self.tells_by_all_numbers());
        let counts = self.ledger.records().filter_map(|record| record.names);
        let counts = counts.fold(0, |counts, names| counts | 1 << names.numbers.count());
        let fewest = arrivals.iter().map(|arrival| arrival.names.numbers.count()).min().unwrap_or(0);
        let mut keys = HashSet::default();
        for arrival in arrivals.iter().filter(|_| counts != 0 && !takes_any_name) {
            keys.extend(keys_without_additions(
                &telling_parts(self.facts, &self.lasting_path(arrival.file)).numbers,
                counts,
            ));
        }
        move |record| {
            let may_be_named_alike = |names: NameKeys| names.numbers.count() > fewest || keys.contains(&names.numbers);
            record.is_whole()
                && (takes_any_size || sizes.contains(&Some(record.size)))
                && (takes_any_name || record.names.is_none_or(may_be_named_alike))
        }
    }

    /// Has the files hashed that may equal a loaded one.
    pub fn hash_likely_equals(&self, arrivals: &[Arrival], loaded: &[Loaded]) -> Result<(), NeedsEvidence> {
        if loaded.is_empty() {
            return Ok(());
        }
        let mut by_size = Relatives::new(self.facts, self.counts_of(arrivals));
        let has_packed = arrivals.iter().any(|arrival| self.content_size(arrival.file).is_none());
        for (index, loaded) in loaded.iter().enumerate() {
            by_size.add(loaded.record.size, self.member_of(index, loaded));
            if has_packed {
                by_size.add(ANY_SIZE, self.member_of(index, loaded));
            }
        }
        let likely = arrivals.iter().filter(|arrival| {
            let size = self.content_size(arrival.file).unwrap_or(ANY_SIZE);
            !by_size.find(size, &self.lasting_path(arrival.file), arrival.names).is_empty()
        });
        self.evidence.ask_for_contents(likely.map(|arrival| arrival.file))
    }

    /// Has the files hashed that may equal each other: those of one size, and a packed one beside its namesake.
    pub fn hash_likely_twins(&self, arrivals: &[Arrival]) -> Result<(), NeedsEvidence> {
        let counts = self.counts_of(arrivals);
        let mut seen = HashSet::default();
        let is_series = self.tells_by_all_numbers() && counts.count_ones() == 1;
        if is_series && arrivals.iter().all(|arrival| seen.insert(arrival.names.numbers)) {
            return Ok(());
        }
        let (mut by_size, mut likely) = (Relatives::new(self.facts, counts), HashSet::default());
        let mut by_family = foldhash::HashMap::default();
        for &arrival @ Arrival { file, names, .. } in arrivals {
            let (size, path) = (self.facts.files[file].file.meta.size, self.lasting_path(file));
            let mut others = by_size.find(size, &path, names);
            let namesake = by_family.insert(names, file);
            others.extend(
                namesake.filter(|&other| self.content_size(other).is_none() || self.content_size(file).is_none()),
            );
            if !others.is_empty() {
                likely.extend(others.into_iter().chain([file]));
            }
            by_size.add(size, self.member_at(arrival));
        }
        self.evidence.ask_for_contents(likely)
    }
}
