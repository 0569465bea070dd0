//! A loaded file that turns up at another path is the same file.

use foldhash::{HashMap, HashSet};

use super::arrivals::{Arrival, Loaded, Standing};
use super::doubts::Doubt;
use super::evidence::ask;
use super::relatives::{Member, Relatives, keys_without_additions};
use super::{
    Change, Changed, Comparison, Copies, Draft, FileIndex, HeldFile, LoadReason, Missing, Move, NeedsEvidence, Older,
    Question, Refresh, SkipReason, TakesBack, Verdict,
};
use crate::state::sketch::Likeness;
use crate::state::{Details, LedgerEdit, LoadedFile, NumbersKey, PathKey, Role, Stamp};
use crate::table::{NameParts, differ_only_by_additions};

/// How many loaded files one file is tested against, to see whether it is one of them grown.
const MOST_TRIED: usize = 4;

/// A file that has the content of a record from another path.
pub struct Claim {
    pub file: FileIndex,
    pub key: PathKey,
    pub record: LoadedFile,
    /// What is left to do for the file.
    pub verdict: Verdict,
}

impl Draft<'_> {
    pub fn follow_moves(&mut self) -> Result<(), NeedsEvidence> {
        let policy = self.facts.policy;
        if policy.copies == Copies::Load || policy.refresh != Refresh::Changes || self.ledger.len() == 0 {
            return Ok(());
        }
        let arrivals = self.arrivals();
        let copies = self.files_where(|verdict| verdict == Verdict::Skip(SkipReason::Duplicate));
        if arrivals.is_empty() && copies.is_empty() {
            return Ok(());
        }
        let mut claims = self.equal_files(&arrivals)?;
        if matches!(policy.changed, Changed::Detect | Changed::AddTail) {
            claims.extend(self.grown_files(&arrivals, &claims)?);
        }
        claims.extend(self.copies_that_take_over(&copies, &claims));
        self.stop_for_moves_onto_like_files(&mut claims);
        self.move_records(claims);
        Ok(())
    }

    /// Both have loaded, so the one that moved may be the other's correction, or the next period's.
    fn stop_for_moves_onto_like_files(&mut self, claims: &mut Vec<Claim>) {
        let left: HashSet<PathKey> = claims.iter().map(|claim| claim.key).collect();
        let mut staying = HashSet::default();
        let keeps_withdrawn_files = self.facts.policy.missing == Missing::Keep;
        for claim in claims.iter().filter(|_| keeps_withdrawn_files) {
            let key = self.key(claim.file);
            let comparison = self.evidence.comparison(claim.file, Older::Rows(key)).filter(|_| !left.contains(&key));
            if matches!(comparison, Some(Comparison::Changed(Likeness::Superset | Likeness::Corrected))) {
                self.stop_for(claim.file, Doubt::MovedOntoAnother);
                staying.insert(claim.key);
            }
        }
        for index in self.files_where(|verdict| verdict.loads() && !staying.is_empty()) {
            if staying.contains(&self.key(index)) {
                self.verdicts[index] = Verdict::Skip(SkipReason::HeldBack);
            }
        }
        claims.retain(|claim| !self.verdicts[claim.file].is_postponed());
    }

    fn equal_files(&self, arrivals: &[Arrival]) -> Result<Vec<Claim>, NeedsEvidence> {
        let may_equal = self.screen_for(arrivals);
        // An earlier release kept no name. A file that it had missed before is more likely gone than moved.
        let is_long_gone =
            |record: &LoadedFile| record.names.is_none() && record.path().is_none() && record.missing_since > 0;
        let loaded = self.loaded_files(|record, standing| {
            standing != Standing::Stays && record.role == Role::Held && !is_long_gone(record) && may_equal(record)
        });
        self.hash_likely_equals(arrivals, &loaded)?;
        let counts = self.counts_of(arrivals);
        let [mut vacated, mut corrected] = [(); 2].map(|()| Relatives::new(self.facts, counts));
        for (index, loaded) in loaded.iter().enumerate() {
            let pool = if loaded.standing == Standing::Vacated { &mut vacated } else { &mut corrected };
            pool.add(loaded.record.content.hash, Member { is_there: false, ..self.member_of(index, loaded) });
        }
        let mut hashed = arrivals.to_vec();
        hashed.retain(|arrival| self.evidence.contents.contains_key(&arrival.file));
        self.put_originals_first(&mut hashed);
        let mut claims = Vec::new();
        for Arrival { file, names, .. } in hashed {
            let (content, path) = (self.evidence.contents[&file], self.lasting_path(file));
            let mut found = vacated.take(content.hash, &path, names);
            // Two loaded files that are much alike have traded places.
            if found.is_none() && self.held_record(file).is_some() {
                found = corrected.take(content.hash, &path, names);
            }
            if let Some(Loaded { key, record, .. }) = found.map(|index| &loaded[index]) {
                claims.push(Claim {
                    file,
                    key: *key,
                    record: record.clone(),
                    verdict: Verdict::Skip(SkipReason::Moved),
                });
            }
        }
        Ok(claims)
    }

    /// A skipped copy takes the place of its equal original, once that has gone.
    fn copies_that_take_over(&mut self, copies: &[FileIndex], claims: &[Claim]) -> Vec<Claim> {
        let contents: HashSet<_> = copies.iter().filter_map(|&file| Some(self.known_record(file)?.content)).collect();
        let mut originals = self.loaded_files(|record, standing| {
            standing == Standing::Vacated && record.role == Role::Held && contents.contains(&record.content)
        });
        let (claimed, moved_in): (HashSet<PathKey>, HashSet<FileIndex>) =
            claims.iter().map(|claim| (claim.key, claim.file)).unzip();
        // One that has other content may have been corrected, or may yet prove to be.
        let is_replaced = |file: FileIndex| {
            moved_in.contains(&file)
                || self.facts.policy.changed != Changed::Detect && !self.verdicts[file].is_postponed()
        };
        originals.retain(|original| !claimed.contains(&original.key) && original.file.is_none_or(is_replaced));
        if originals.is_empty() {
            return Vec::new();
        }
        let copies: Vec<Arrival> = copies.iter().map(|&file| self.arrival(file)).collect();
        let mut gone = Relatives::new(self.facts, self.counts_of(&copies));
        for (index, original) in originals.iter().enumerate() {
            gone.add(original.record.content.hash, self.member_of(index, original));
        }
        let mut takeovers = Vec::new();
        for Arrival { file, names, .. } in copies {
            let Some(copy) = self.known_record(file) else { continue };
            if let Some(index) = gone.take(copy.content.hash, &self.lasting_path(file), names) {
                let Loaded { key, record, .. } = &originals[index];
                takeovers.push(Claim {
                    file,
                    key: *key,
                    record: record.clone(),
                    verdict: Verdict::Skip(SkipReason::Moved),
                });
            }
        }
        takeovers
    }

    /// A log gains rows and is then rotated. Its new path is its old one with something added.
    fn grown_files(&self, arrivals: &[Arrival], claims: &[Claim]) -> Result<Vec<Claim>, NeedsEvidence> {
        let explained: HashSet<FileIndex> = claims.iter().map(|claim| claim.file).collect();
        if arrivals.iter().all(|arrival| explained.contains(&arrival.file)) {
            return Ok(Vec::new());
        }
        let mut claimed: HashSet<PathKey> = claims.iter().map(|claim| claim.key).collect();
        let loaded = self.loaded_files(|record, standing| {
            standing == Standing::Vacated && record.role == Role::Held && record.rows > 0 && record.details.is_some()
        });
        let mut by_name: HashMap<(u32, NumbersKey), Vec<(&Loaded, NameParts)>> = HashMap::default();
        let mut counts = 0;
        for loaded in loaded.iter().filter(|loaded| !claimed.contains(&loaded.key)) {
            let parts = NameParts::of(loaded.record.path().unwrap_or_default(), self.facts.path_columns);
            let key = keys_without_additions(&parts.numbers, 0)[0];
            counts |= 1 << key.count();
            by_name.entry((parts.first_word, key)).or_default().push((loaded, parts));
        }
        let (mut grown, mut questions) = (Vec::new(), Vec::new());
        for arrival in arrivals.iter().filter(|arrival| counts != 0 && !explained.contains(&arrival.file)) {
            let (file, own) = (arrival.file, NameParts::of(&self.lasting_path(arrival.file), self.facts.path_columns));
            let keys = keys_without_additions(&own.numbers, counts);
            let namesakes = keys.into_iter().filter_map(|key| by_name.get(&(own.first_word, key)));
            let namesakes = namesakes.flat_map(|namesakes| namesakes.iter().rev().take(4 * MOST_TRIED));
            let candidates = namesakes.filter(|(loaded, parts)| {
                loaded.file != Some(file) && differ_only_by_additions(&parts.words, &own.words)
            });
            for (Loaded { key, record, .. }, _) in candidates.take(MOST_TRIED) {
                match self.evidence.comparison(file, Older::Bytes(*key)) {
                    None => questions.push(Question::Compare(file, Older::Bytes(*key))),
                    Some(comparison @ (Comparison::Continues { .. } | Comparison::Equal(_)))
                        if claimed.insert(*key) =>
                    {
                        let verdict = self.verdict_by(comparison, record, self.has_stale_count(record));
                        grown.push(Claim { file, key: *key, record: record.clone(), verdict });
                        break;
                    }
                    Some(_) => {}
                }
            }
        }
        ask(questions).map(|()| grown)
    }

    /// All at once, since one file may move to where another has been.
    pub fn move_records(&mut self, claims: Vec<Claim>) {
        let left: HashSet<PathKey> = claims.iter().map(|claim| claim.key).collect();
        for claim in claims.iter().filter(|claim| !left.contains(&self.key(claim.file))).collect::<Vec<_>>() {
            self.displace(claim.file);
        }
        let file_at = self.files_of_records();
        let old_files: Vec<Option<FileIndex>> =
            claims.iter().map(|claim| self.ledger.position(claim.key).and_then(|position| file_at[position])).collect();
        for (claim, old_file) in claims.iter().zip(old_files) {
            let old_path = old_file.map(|file| self.path(file)).or(claim.record.path()).map(Box::from);
            let from = HeldFile { path: old_path, ..HeldFile::of(claim.key, &claim.record) };
            self.notes.push(Change::Move(Box::new(Move { from, to: claim.file })));
            self.edit(LedgerEdit::Forget(claim.key));
            if let Some(file) = old_file.filter(|&file| self.verdicts[file].loads()) {
                self.verdicts[file] = Verdict::whole(LoadReason::New);
            }
        }
        for Claim { file, record, verdict, .. } in claims {
            let listed = &self.facts.files[file].file;
            let details = (record.details.is_some() || self.facts.policy.keeps_paths)
                .then(|| Details::of(listed, record.sketch().cloned()));
            // A file with rows still to load must not look current.
            let stamp = if verdict.loads() { Stamp::default() } else { Stamp::of(listed) };
            let (names, is_wrapped) = (Some(self.arrival(file).names), listed.is_named_as_wrapped());
            let moved =
                LoadedFile { stamp, names, is_wrapped, details, missing_since: 0, is_put_away: false, ..record };
            self.edit(LedgerEdit::set(self.key(file), moved));
            self.verdicts[file] = verdict;
        }
    }

    /// Another loaded file has moved onto this one, which is thereby withdrawn.
    fn displace(&mut self, file: FileIndex) {
        let (policy, key) = (self.facts.policy, self.key(file));
        let Some(record) = self.held_record(file) else { return };
        if policy.takes_back != TakesBack::No && (policy.replaces_files() || policy.missing == Missing::Delete) {
            let removal = HeldFile { path: Some(self.path(file).into()), ..HeldFile::of(key, record) };
            self.notes.push(Change::Remove(Box::new(removal)));
        } else {
            self.leaves_orphans = true;
        }
    }
}
