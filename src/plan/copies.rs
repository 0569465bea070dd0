//! Files with the content of another.

use foldhash::{HashMap, HashSet};

use super::evidence::ask;
use super::{Copies, Draft, Facts, FileIndex, LoadReason, NeedsEvidence, Plan, Question, Refresh, SkipReason, Verdict};
use crate::input::Digest;
use crate::state::{Ledger, LoadedFile};

impl<'a> Draft<'a> {
    pub fn skip_copies(&mut self) -> Result<(), NeedsEvidence> {
        if self.facts.policy.copies != Copies::Skip || !self.verdicts.iter().any(|verdict| verdict.loads()) {
            return Ok(());
        }
        let originals = self.contents_that_stay();
        let candidates = self.possible_copies(&originals);
        let is_answered = |index: &FileIndex| {
            self.evidence.hashes.contains_key(index) || self.evidence.unreadable.contains_key(index)
        };
        ask(candidates.iter().filter(|index| !is_answered(index)).map(|&index| Question::Hash(index)).collect())?;

        let mut seen = originals;
        for index in candidates {
            let Some(&hash) = self.evidence.hashes.get(&index) else { continue };
            let content = Digest { len: self.facts.files[index].file.meta.size, hash };
            if !seen.insert(content) {
                self.verdicts[index] = Verdict::Skip(SkipReason::Duplicate);
                self.copies.push((index, content));
            }
        }
        Ok(())
    }

    /// Of the loaded files that a new one may be a copy of.
    fn contents_that_stay(&self) -> HashSet<Digest> {
        if self.rebuild.is_some() || self.facts.policy.refresh == Refresh::Always {
            return HashSet::default();
        }
        let reloaded = self.files_where(|verdict| verdict == Verdict::whole(LoadReason::Reload));
        let reloaded: HashSet<_> = reloaded.into_iter().map(|index| self.key(index)).collect();
        let staying = self.ledger().iter().filter(|(key, record)| record.is_whole() && !reloaded.contains(key));
        staying.map(|(_, record)| record.content).collect()
    }

    /// The files about to load whole that share their size with another. Of equal ones, the first is the original.
    fn possible_copies(&self, originals: &HashSet<Digest>) -> Vec<FileIndex> {
        let size_of = |index: FileIndex| self.facts.files[index].file.meta.size;
        let mut candidates = self.order();
        let mut counts: HashMap<u64, usize> = HashMap::default();
        for size in originals.iter().map(|content| content.len).chain(candidates.iter().map(|&index| size_of(index))) {
            *counts.entry(size).or_default() += 1;
        }
        candidates.retain(|&index| {
            // A file that is skipped would keep the rows of its old version.
            let must_replace = self.rebuild.is_none() && self.rows_to_replace(index).is_some();
            let is_whole = matches!(self.verdicts[index], Verdict::Load { from_row: 0, .. });
            is_whole && !must_replace && counts[&size_of(index)] > 1
        });
        // The last row of a key wins, so in a keyed table it is the last of the copies that counts.
        if self.rebuild.is_some() && self.facts.has_key {
            candidates.reverse();
        }
        candidates
    }
}

/// A warning if the run has loaded a file whose bytes another loaded file has too. `ledger` is as the run left it.
pub fn warning_of_loaded_copies(facts: &Facts, plan: &Plan, ledger: &Ledger) -> Option<String> {
    if facts.policy.copies != Copies::LoadAndWarn || plan.loads().next().is_none() {
        return None;
    }
    let has_rows = |record: &&LoadedFile| record.is_whole() && record.rows > 0;
    let mut hashes: Vec<u64> = ledger.records().filter(has_rows).map(|record| record.content.hash).collect();
    hashes.sort_unstable();
    let repeated: HashSet<u64> = hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    if repeated.is_empty() {
        return None;
    }
    let copies = plan.loads().map(|load| &facts.files[load.file].file).filter(|file| {
        ledger.get(file).is_some_and(|record| record.is_current(file) && repeated.contains(&record.content.hash))
    });
    Some(format!(
        "{} has the same bytes as another loaded file, so their rows were sent twice; duplicate_files: skip \
         leaves copies out, and duplicate_files: load ends this warning",
        copies.last()?.path()
    ))
}
