//! A file with the content of another is skipped, unless their paths tell them apart.

use std::cmp::Reverse;

use super::arrivals::{Arrival, Loaded, Standing};
use super::doubts::Doubt;
use super::relatives::{Member, Relatives};
use super::{Changed, Copies, Draft, FileIndex, NeedsEvidence, Refresh, SkipReason, Skipped, Verdict, Versions};
use crate::state::Role;
use crate::table::NameParts;

impl Draft<'_> {
    pub fn skip_copies(&mut self) -> Result<(), NeedsEvidence> {
        let policy = self.facts.policy;
        if policy.copies == Copies::Load {
            return Ok(());
        }
        let mut arrivals = self.arrivals();
        // A changed file that is skipped would keep the rows of its old version.
        if self.rebuild.is_none() && matches!(policy.changed, Changed::Detect | Changed::Replace) {
            arrivals.retain(|arrival| self.held_record(arrival.file).is_none());
        }
        if arrivals.is_empty() {
            return Ok(());
        }
        let mut loaded = Vec::new();
        if policy.refresh == Refresh::Changes && self.ledger.len() > 0 {
            let may_equal = self.screen_for(&arrivals);
            loaded = self.loaded_files(|record, standing| {
                (standing != Standing::Vacated || record.role != Role::Held) && may_equal(record)
            });
        }
        self.hash_likely_equals(&arrivals, &loaded)?;
        let originals = self.other_loads(&arrivals);
        let all = [&originals[..], &arrivals].concat();
        self.hash_likely_twins(&all)?;
        arrivals.retain(|arrival| self.evidence.contents.contains_key(&arrival.file));
        self.put_originals_first(&mut arrivals);

        let counts = self.counts_of(&arrivals);
        let [mut among_loaded, mut among_arrivals] = [(); 2].map(|()| Relatives::new(self.facts, counts));
        for (index, loaded) in loaded.iter().enumerate() {
            let member = self.member_of(index, loaded);
            among_loaded
                .add(loaded.record.content.hash, Member { is_there: loaded.standing == Standing::Stays, ..member });
        }
        for original in originals {
            if let Some(content) = self.evidence.contents.get(&original.file) {
                among_arrivals.add(content.hash, self.member_at(original));
            }
        }
        for arrival in arrivals {
            let Arrival { file, names, .. } = arrival;
            let (content, path) = (self.evidence.contents[&file], self.lasting_path(file));
            let copies_loaded = |&index: &usize| {
                self.may_be_copy_of(arrival, &self.member_of(index, &loaded[index]), loaded[index].record.role)
            };
            let copies_arrival = |other: &FileIndex| {
                self.names
                    .get(other)
                    .is_none_or(|&other| self.may_be_copy_of(arrival, &self.member_at(other), Role::Held))
            };
            if let Some(index) = among_loaded.find(content.hash, &path, names).into_iter().find(copies_loaded) {
                self.skip_copy_of_loaded(arrival, &loaded[index]);
            } else if let Some(original) =
                among_arrivals.find(content.hash, &path, names).into_iter().find(copies_arrival)
            {
                self.skip(file, Role::Copy, Some(original));
            } else {
                among_arrivals.add(content.hash, self.member_at(arrival));
            }
        }
        Ok(())
    }

    /// Another version is no mere copy, though its content is the same: a `v3` may undo a `v2`.
    fn may_be_copy_of(&self, arrival: Arrival, other: &Member, role: Role) -> bool {
        let differs = |path: &str| !NameParts::of(path, None).marks.is_same_version(arrival.marks);
        let is_other_version = (self.facts.policy.versions != Versions::All || self.facts.has_key)
            && arrival.marks.is_version()
            && other.names == Some(arrival.names)
            && other.path.as_deref().map_or(role == Role::Superseded, differs);
        !is_other_version
    }

    /// Those that have grown, were corrected or have only partly loaded. A copy may have what they hold now.
    fn other_loads(&mut self, arrivals: &[Arrival]) -> Vec<Arrival> {
        let mut files = self.files_where(Verdict::loads);
        files.retain(|file| arrivals.binary_search_by_key(file, |arrival| arrival.file).is_err());
        files.into_iter().map(|file| self.arrival(file)).collect()
    }

    pub fn put_originals_first(&self, arrivals: &mut [Arrival]) {
        // The last row of a key wins, so in a keyed table it is the last of the copies that counts.
        if self.rebuild.is_some() && self.facts.has_key {
            return arrivals.sort_by_cached_key(|arrival| Reverse(self.place(arrival.file)));
        }
        let looks_copied = |arrival: &Arrival| arrival.marks.is_copy || arrival.marks.is_backup;
        arrivals.sort_by_cached_key(|arrival| (looks_copied(arrival), self.place(arrival.file)));
    }

    fn skip_copy_of_loaded(&mut self, arrival: Arrival, loaded: &Loaded) {
        let is_named_as_copy = arrival.marks.is_copy || arrival.marks.is_backup;
        let is_in_doubt = loaded.standing == Standing::Corrected && self.facts.policy.copies == Copies::Detect;
        match loaded.file {
            Some(changed) if is_in_doubt && !is_named_as_copy => {
                self.stop_for(changed, Doubt::CorrectedOrNext { old_content_at: arrival.file });
                self.verdicts[arrival.file] = Verdict::Skip(SkipReason::HeldBack);
            }
            _ if loaded.record.role == Role::Superseded => self.skip(arrival.file, Role::Superseded, None),
            _ => self.skip(arrival.file, Role::Copy, None),
        }
    }

    /// If the file that makes it needless has yet to load, the ledger notes it only once that one has.
    pub fn skip(&mut self, file: FileIndex, role: Role, waits_for: Option<FileIndex>) {
        let why = if role == Role::Copy { SkipReason::Duplicate } else { SkipReason::Superseded };
        let (content, names) = (self.evidence.contents.get(&file).copied(), self.arrival(file).names);
        self.verdicts[file] = Verdict::Skip(why);
        self.skipped.push(Skipped { file, role, content, names, waits_for });
    }
}
