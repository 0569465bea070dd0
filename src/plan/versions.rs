//! A file that comes again with a mark in its name, such as `v2`, `final` or `(1)`; that has moved and changed at once;
//! or that lies beside its like in `done/` or compressed.

use foldhash::HashMap;

use super::doubts::Doubt;
use super::evidence::ask;
use super::moves::Claim;
use super::{
    Comparison, Copies, Draft, FileIndex, LoadReason, NeedsEvidence, Older, Question, SkipReason, TakesBack, Verdict,
    Versions,
};
use crate::state::sketch::Likeness;
use crate::state::{Extent, LedgerEdit, LoadedFile, NameKeys, PathKey, Role};
use crate::table::{Marks, NameParts, originals};

/// A file is tested against only the last few of its family, so that `(200)` is not read 200 times.
const MOST_RIVALS: usize = 3;

/// One of the files whose names differ only in their marks.
#[derive(Clone)]
struct Version {
    key: PathKey,
    /// It is listed, and a part of the table.
    file: Option<FileIndex>,
    /// The table holds its rows.
    record: Option<LoadedFile>,
    marks: Marks,
    modified: i64,
    is_gone: bool,
}

impl Version {
    /// A higher number is newer, and a marked name is newer than a plain one. Then time decides.
    fn is_newer_than(&self, other: &Self) -> bool {
        let is_marked = |version: &Self| version.marks.is_version_or_copy();
        match (self.marks.version, other.marks.version) {
            (Some(own), Some(others)) if own != others => own > others,
            _ if self.marks.claims_to_be_newer() != other.marks.claims_to_be_newer() => self.marks.claims_to_be_newer(),
            _ if is_marked(self) != is_marked(other) => is_marked(self),
            _ => self.modified >= other.modified || !self.has_other_marks_than(other),
        }
    }

    fn has_other_marks_than(&self, other: &Self) -> bool {
        self.marks.spelling != other.marks.spelling
    }
}

#[derive(PartialEq)]
enum Age {
    Older,
    Newer,
    /// It is either the last version under a plain name again, or the first one, come late.
    NewerOrLate,
}

enum Outcome {
    /// The newer takes the older one's place.
    Replaces(Comparison),
    Unrelated,
    InDoubt(Doubt),
}

impl Draft<'_> {
    pub fn choose_versions(&mut self) -> Result<(), NeedsEvidence> {
        if self.facts.policy.versions == Versions::All {
            return Ok(());
        }
        let (mut questions, mut claims) = (Vec::new(), Vec::new());
        for (mut current, mut new) in self.families() {
            current.sort_by_key(|version| version.modified);
            new.sort_by_key(|version| version.modified);
            for version in new {
                self.admit(version, &mut current, &mut claims, &mut questions);
            }
        }
        ask(questions)?;
        let superseded = self.skipped.iter().filter(|skipped| skipped.role == Role::Superseded);
        self.evidence
            .ask_for_contents(superseded.filter(|skipped| skipped.content.is_none()).map(|skipped| skipped.file))?;
        if !claims.is_empty() {
            let hidden: Vec<LedgerEdit> = claims.iter().filter_map(|claim| self.superseded_unseen(claim.key)).collect();
            self.move_records(claims);
            hidden.into_iter().for_each(|edit| self.edit(edit));
        }
        Ok(())
    }

    /// An older version in an archive that was left closed would pass for a new file once that is opened.
    fn superseded_unseen(&self, key: PathKey) -> Option<LedgerEdit> {
        let record = self.ledger.by_key(key).filter(|record| self.facts.listing.hides(record.stamp))?;
        let LoadedFile { extent, stamp, size, content, is_wrapped, names, .. } = *record;
        let role = Role::Superseded;
        Some(LedgerEdit::set(
            key,
            LoadedFile { role, extent, stamp, size, content, is_wrapped, names, ..LoadedFile::waiting(key) },
        ))
    }

    /// Those of several files, of which one has not loaded: first the loaded ones, and then the others.
    fn families(&mut self) -> Vec<(Vec<Version>, Vec<Version>)> {
        let mut arrivals = self.arrivals();
        arrivals.retain(|arrival| self.held_record(arrival.file).is_none());
        let mut names = foldhash::HashSet::default();
        if arrivals.is_empty() || self.ledger.len() == 0 && arrivals.iter().all(|arrival| names.insert(arrival.names)) {
            return Vec::new();
        }
        let mut families: HashMap<NameKeys, (Vec<Version>, Vec<Version>)> = HashMap::default();
        for arrival in arrivals {
            let (file, marks) = (arrival.file, arrival.marks);
            let modified = self.facts.files[file].file.meta.modified.0;
            let version =
                Version { key: self.key(file), file: Some(file), record: None, marks, modified, is_gone: false };
            families.entry(arrival.names).or_default().1.push(version);
        }
        let removed: foldhash::HashSet<PathKey> = self.removals.iter().map(|removal| removal.key).collect();
        for ((key, record), file) in self.ledger.iter().zip(self.files_of_records()) {
            let Some((loaded, _)) = record.names.and_then(|names| families.get_mut(&names)) else { continue };
            if record.role == Role::Held && !removed.contains(&key) {
                loaded.extend(self.loaded_version(key, record, file));
            }
        }
        let mut families: Vec<_> =
            families.into_values().filter(|(loaded, new)| loaded.len() + new.len() > 1).collect();
        families.sort_by_key(|(_, new)| new[0].file);
        families
    }

    fn loaded_version(&self, key: PathKey, record: &LoadedFile, listed: Option<FileIndex>) -> Option<Version> {
        let path = listed.map(|file| self.path(file)).or(record.path());
        let marks = path.map(|path| NameParts::of(path, None).marks).unwrap_or_default();
        let kept_time = record.details.as_ref().map_or(0, |details| details.modified.saturating_mul(1_000_000_000));
        let modified = listed.map_or(kept_time, |file| self.facts.files[file].file.meta.modified.0);
        let is_in_doubt = |file: FileIndex| self.verdicts[file] == Verdict::Skip(SkipReason::InDoubt);
        let file = listed.filter(|&file| self.verdicts[file].is_part_of_table() || is_in_doubt(file));
        if self.facts.policy.rebuilds() {
            return file.map(|_| Version { key, file, record: None, marks, modified, is_gone: false });
        }
        // A file that loads again beside its old rows starts a new life, and those stay.
        let starts_anew = file.is_some_and(|file| self.verdicts[file].loads() && !self.keeps_its_rows(file));
        let is_gone = listed.is_none() && !self.facts.listing.hides(record.stamp);
        Some(Version { key, file, record: Some(record.clone()).filter(|_| !starts_anew), marks, modified, is_gone })
    }

    /// Settles a file that has not loaded against the `current` ones, which the table holds or will hold.
    fn admit(
        &mut self,
        mut new: Version,
        current: &mut Vec<Version>,
        claims: &mut Vec<Claim>,
        questions: &mut Vec<Question>,
    ) {
        let Some(file) = new.file else { return };
        let is_at_new_path = self.state.ledger.by_key(new.key).is_none();
        let is_rival = |&index: &usize| {
            let other = &current[index];
            new.has_other_marks_than(other)
                || other.is_gone && is_at_new_path
                || self.is_put_away(other, &new)
                || self.is_put_away(&new, other)
        };
        let rivals: Vec<usize> =
            (0..current.len()).rev().take(8 * MOST_RIVALS).filter(is_rival).take(MOST_RIVALS).collect();
        let mut doubt = None;
        for index in rivals {
            let rival = &current[index];
            if rival.file.is_some_and(|file| self.verdicts[file] == Verdict::Skip(SkipReason::InDoubt)) {
                self.verdicts[file] = Verdict::Skip(SkipReason::HeldBack);
                return;
            }
            let age = self.age_beside(&new, rival);
            match self.outcome(&new, rival, age != Age::Older, questions) {
                Outcome::Replaces(Comparison::Changed(Likeness::Corrected)) if age == Age::NewerOrLate => {
                    doubt = doubt.or(Some(Doubt::LikeAnother { other: self.name_of(rival) }));
                }
                Outcome::Unrelated => {}
                Outcome::InDoubt(found) => doubt = doubt.or(Some(found)),
                Outcome::Replaces(_) if age == Age::Older => return self.skip(file, Role::Superseded, rival.file),
                Outcome::Replaces(comparison) => {
                    if let Err(doubt) = self.take_place(&mut new, rival, comparison, claims) {
                        return self.stop_for(file, doubt);
                    }
                    current.remove(index);
                    return current.push(new);
                }
            }
        }
        match doubt {
            Some(doubt) => self.stop_for(file, doubt),
            None => current.push(new),
        }
    }

    fn age_beside(&self, new: &Version, rival: &Version) -> Age {
        if rival.file.is_some() && self.is_put_away(new, rival) {
            return Age::Older;
        }
        // An older version is judged again only once it has been edited.
        let was_edited = self.state.ledger.by_key(new.key).is_some_and(|record| record.role == Role::Superseded);
        let has_outlived = rival.is_gone && new.modified > rival.modified;
        if new.is_newer_than(rival) || has_outlived && was_edited {
            Age::Newer
        } else if has_outlived && !new.marks.is_version_or_copy() {
            if self.facts.never_doubles_rows() { Age::Newer } else { Age::NewerOrLate }
        } else {
            Age::Older
        }
    }

    /// Whether it has the other's path, but in a folder such as `done/` or compressed.
    fn is_put_away(&self, version: &Version, other: &Version) -> bool {
        let Some((own, others)) = self.path_of(version).zip(self.path_of(other)) else { return false };
        let has_same_marks = !version.has_other_marks_than(other);
        self.facts.policy.copies == Copies::Detect && has_same_marks && originals(own).iter().any(|path| path == others)
    }

    /// A question that is still open counts as [`Outcome::Unrelated`], so that the others can be asked with it.
    fn outcome(&self, new: &Version, rival: &Version, is_newer: bool, questions: &mut Vec<Question>) -> Outcome {
        let (takes_newest, has_other_marks) =
            (self.facts.policy.versions == Versions::Newest, new.has_other_marks_than(rival));
        if takes_newest && has_other_marks {
            return Outcome::Replaces(Comparison::Different);
        }
        let (file, older) = match (new.file, rival.file) {
            (Some(file), Some(other)) if !is_newer => (other, Older::File(file)),
            (Some(file), Some(other)) => (file, Older::File(other)),
            (Some(file), None) => (file, Older::Rows(rival.key)),
            (None, _) => return Outcome::Unrelated,
        };
        let Some(comparison) = self.evidence.comparison(file, older) else {
            questions.push(Question::Compare(file, older));
            return Outcome::Unrelated;
        };
        if [new.file, rival.file].iter().flatten().any(|file| self.evidence.unreadable.contains_key(file)) {
            return Outcome::Unrelated;
        }
        let other = self.name_of(rival);
        // Where both have the same version, only a mark such as `(1)` sets them apart.
        let is_version =
            !new.marks.is_same_version(rival.marks) || has_other_marks && !new.marks.is_copy && !rival.marks.is_copy;
        let outcome = match comparison {
            Comparison::Equal(_) | Comparison::Continues { .. } | Comparison::Changed(Likeness::Superset) => {
                Outcome::Replaces(comparison)
            }
            Comparison::Changed(Likeness::Corrected) if is_version => Outcome::Replaces(comparison),
            Comparison::Changed(Likeness::Slid { rows_left }) => {
                Outcome::InDoubt(Doubt::SlidVersion { other, rows_left })
            }
            Comparison::Changed(Likeness::Corrected | Likeness::CutOff) if !is_version => {
                Outcome::InDoubt(Doubt::LikeAnother { other })
            }
            Comparison::Changed(_) if !is_version || new.marks.is_vague || rival.marks.is_vague => Outcome::Unrelated,
            Comparison::Different if !has_other_marks => Outcome::Unrelated,
            Comparison::Changed(_) => Outcome::InDoubt(Doubt::UnlikeItsVersion { other }),
            Comparison::Different => Outcome::InDoubt(Doubt::UntestedVersion { other }),
        };
        match outcome {
            Outcome::InDoubt(_) if takes_newest => Outcome::Replaces(Comparison::Different),
            Outcome::InDoubt(_) if self.facts.never_doubles_rows() => Outcome::Unrelated,
            outcome => outcome,
        }
    }

    fn path_of<'v>(&'v self, version: &'v Version) -> Option<&'v str> {
        version.file.map(|file| self.path(file)).or(version.record.as_ref().and_then(LoadedFile::path))
    }

    fn name_of(&self, version: &Version) -> String {
        self.path_of(version).unwrap_or("a loaded file of the same name").to_owned()
    }

    fn take_place(
        &mut self,
        new: &mut Version,
        old: &Version,
        comparison: Comparison,
        claims: &mut Vec<Claim>,
    ) -> Result<(), Doubt> {
        let Some(file) = new.file else { return Ok(()) };
        let held = old.record.as_ref().filter(|record| record.has_rows_in_table() && !self.facts.never_doubles_rows());
        let Some(record) = held else {
            if let Some(old_file) = old.file.filter(|_| old.record.is_none()) {
                self.skip(old_file, Role::Superseded, Some(file));
            }
            return Ok(());
        };
        // A comparison with the other file holds for the table only if all of that file has loaded.
        let is_as_loaded = old.file.is_none_or(|file| !self.verdicts[file].loads()) && record.extent != Extent::Part;
        let mut verdict = Verdict::whole(LoadReason::NewVersion);
        if is_as_loaded && matches!(comparison, Comparison::Equal(_) | Comparison::Continues { .. }) {
            verdict = self.verdict_by(comparison, record, self.has_stale_count(record));
        }
        let must_take_back = matches!(verdict, Verdict::Load { from_row: 0, .. })
            || matches!(comparison, Comparison::Continues { mends_last_row: true, .. });
        if must_take_back && self.facts.policy.takes_back == TakesBack::No {
            return Err(Doubt::VersionCannotReplace { other: self.name_of(old) });
        }
        let mut record = record.clone();
        match (verdict, comparison) {
            (Verdict::Load { from_row: 0, .. }, _) => {
                (verdict, record) = (Verdict::whole(LoadReason::NewVersion), record.with_content_forgotten());
            }
            (_, Comparison::Equal(content)) => record = record.saved_again(content),
            _ => {}
        }
        // An earlier version in this run may have claimed these rows already.
        let key = match claims.iter().rposition(|claim| Some(claim.file) == old.file) {
            Some(earlier) => claims.remove(earlier).key,
            None => old.key,
        };
        if let Some(old_file) = old.file {
            self.skip(old_file, Role::Superseded, None);
        }
        new.record = Some(record.clone());
        claims.push(Claim { file, key, record, verdict });
        Ok(())
    }
}
