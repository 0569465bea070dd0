//! Plans one table: asks the pure planner, and fetches the hashes that it needs.

use anyhow::{Context, Result, bail};

use super::{Subject, copies};
use crate::base::error::{contain, describe};
use crate::base::{interrupt, parallel};
use crate::config::choices::SyncMode;
use crate::format::{Tail, fingerprint, starts_as_before};
use crate::input::Digest;
use crate::state::ledger::{Ledger, Record, Stamp};
use crate::state::plan::{self, Planner, Reason, Verdict};
use crate::state::{Bookmark, State, hex};
use crate::table::TableFile;
use crate::value::Nanos;

pub struct Plan<'a> {
    pub planner: Planner<'a>,
    /// One for each of the table's files.
    pub verdicts: Vec<Verdict>,
    /// The files that load, in order.
    pub order: Vec<usize>,
    /// The files that are skipped as copies, with their content.
    pub copies: Vec<(usize, Digest)>,
    /// Its `files` are out of date; `ledger` stands for them.
    pub bookmark: Bookmark,
    pub ledger: Ledger,
    /// What `built_with` becomes, if the table is to be rebuilt.
    pub rebuild: Option<String>,
    pub warnings: Vec<String>,
}

impl<'a> Plan<'a> {
    /// Goes by the listing alone, as if nothing had loaded.
    pub fn afresh(subject: Subject<'a>) -> Self {
        let mut plan =
            Self::unjudged(subject, Bookmark::new(&subject.source.entry.key, &subject.table.source), Ledger::default());
        plan.verdicts = plan.planner.judge(&subject.table.files, &plan.ledger);
        plan
    }

    fn unjudged(subject: Subject<'a>, bookmark: Bookmark, ledger: Ledger) -> Self {
        let spec = subject.spec();
        let planner =
            Planner { options: &spec.sync, dated: spec.file_dates.is_set(), now: Nanos::now(), horizon: None };
        let mut plan = Self {
            planner,
            verdicts: Vec::new(),
            order: Vec::new(),
            copies: Vec::new(),
            bookmark,
            ledger,
            rebuild: None,
            warnings: Vec::new(),
        };
        plan.advance_horizon();
        plan
    }

    pub fn new(subject: Subject<'a>, state: &State) -> Result<Self> {
        let (table, options) = (subject.table, &subject.spec().sync);
        let fresh = Bookmark::new(&subject.source.entry.key, &table.source);
        let saved = state.bookmarks.get(&table.name).unwrap_or(&fresh);
        let ledger = if options.mode == SyncMode::Full { Ledger::default() } else { Ledger::decode(&saved.files)? };
        let mut plan =
            Self::unjudged(subject, Bookmark { source: table.source.clone(), ..saved.without_files() }, ledger);
        if let Some(until) = state.loaded_until(&table.name)?.filter(|_| options.mode != SyncMode::Full) {
            for file in table.files.iter().filter(|file| file.file.meta.modified.to_utc() <= until.to_utc()) {
                plan.ledger.set(&file.file, Record::new(&file.file, Digest::default(), 0, Some(Tail::Sealed)));
            }
        }
        let reloaded = plan.forget_for_reload(subject);
        plan.verdicts = plan.planner.judge(&table.files, &plan.ledger);
        for index in reloaded.into_iter().filter(|&index| plan.verdicts[index].loads()).collect::<Vec<_>>() {
            plan.verdicts[index] = Verdict::whole(Reason::Reload);
        }
        plan.compare_changed(subject)?;
        if options.mode == SyncMode::Rebuild {
            plan.consider_rebuild(subject)?;
        }
        plan.order = (0..table.files.len()).filter(|&index| plan.verdicts[index].loads()).collect();
        plan.planner.sort(&table.files, &mut plan.order);
        if options.skip_duplicates {
            plan.leave_out_copies(subject);
        }
        Ok(plan)
    }

    /// The horizon only ever moves forward.
    pub fn advance_horizon(&mut self) {
        let newest = self.bookmark.newest.map(|seconds| Nanos::new(seconds, 0).min(self.planner.now));
        let by_lookback =
            newest.zip(self.planner.options.lookback_days).map(|(newest, days)| newest.minus_days(days).seconds());
        self.bookmark.horizon = self.bookmark.horizon.max(by_lookback);
        let applies = self.planner.options.mode != SyncMode::Rebuild;
        self.planner.horizon = self.bookmark.horizon.filter(|_| applies).map(|seconds| Nanos::new(seconds, 0));
    }

    /// Forgotten files load as new ones do, so a reload resumes like any other load.
    fn forget_for_reload(&mut self, subject: Subject) -> Vec<usize> {
        let Some((glob, token)) =
            self.planner.options.reload.as_ref().filter(|(_, token)| !self.bookmark.reload_tokens.contains(token))
        else {
            return Vec::new();
        };
        self.bookmark.reload_tokens.push(token.clone());
        let files = &subject.table.files;
        let chosen: Vec<usize> = (0..files.len())
            .filter(|&index| glob.is_match(files[index].file.path()) && self.ledger.get(&files[index].file).is_some())
            .collect();
        chosen.iter().for_each(|&index| self.ledger.forget(&files[index].file));
        chosen
    }

    fn compare_changed(&mut self, subject: Subject) -> Result<()> {
        let (files, spec) = (&subject.table.files, subject.spec());
        let wanted = self.verdicts.iter().enumerate().filter_map(|(index, verdict)| {
            let Verdict::Compare { len } = verdict else { return None };
            Some((index, *len, *self.ledger.get(&files[index].file)?))
        });
        let wanted: Vec<(usize, u64, Record)> = wanted.collect();
        let outcomes = parallel::map(&wanted, subject.store.traits().fetches, |(index, len, record)| {
            interrupt::check().and_then(|()| contain(|| compare(subject, &files[*index], *len, record)))
        });
        for ((index, _, record), outcome) in wanted.into_iter().zip(outcomes) {
            let file = &files[index];
            self.verdicts[index] = match outcome.with_context(|| file.file.path().to_owned()) {
                Ok(verdict) => verdict,
                Err(error) if spec.skip_unreadable && !interrupt::requested() => {
                    self.warnings.push(format!("skipped {}", describe(&error)));
                    Verdict::Skip(Reason::Unreadable)
                }
                Err(error) => return Err(error),
            };
            if self.verdicts[index] == Verdict::Skip(Reason::Touched) {
                self.ledger.set(&file.file, Record { stamp: Stamp::of(&file.file), ..record });
            }
        }
        Ok(())
    }

    fn consider_rebuild(&mut self, subject: Subject) -> Result<()> {
        let files = &subject.table.files;
        let skipped = |why: Reason| {
            self.verdicts
                .iter()
                .position(|verdict| *verdict == Verdict::Skip(why))
                .map(|index| files[index].file.path())
        };
        if let Some(path) = skipped(Reason::Empty) {
            bail!("{path} has no bytes, so the table is not rebuilt; remove the file or leave it out with exclude");
        }
        let members: Vec<usize> = (0..files.len()).filter(|&index| self.verdicts[index].is_part_of_table()).collect();
        let built_with = hex(subject.spec().reading_hash ^ subject.listed.map_or(0, |listed| listed.choices_hash()));
        let is_current = self.bookmark.built_with == built_with
            && members.len() == self.ledger.records.len()
            && !members.iter().any(|&index| self.verdicts[index].loads());
        let obstacle = skipped(Reason::TooYoung).map(|path| format!("{path} is younger than min_age_seconds"));
        let obstacle = obstacle.or_else(|| {
            (skipped(Reason::Unreadable).is_some() || !subject.source.faults.is_empty())
                .then(|| "a file is unreadable".to_owned())
        });
        if is_current || members.is_empty() {
            return Ok(());
        }
        let verdict =
            if obstacle.is_some() { Verdict::Skip(Reason::RebuildWaits) } else { Verdict::whole(Reason::Rebuild) };
        members.iter().for_each(|&index| self.verdicts[index] = verdict);
        match obstacle {
            Some(obstacle) => self.warnings.push(format!("the table is not rebuilt yet: {obstacle}")),
            None => (self.ledger, self.rebuild) = (Ledger::default(), Some(built_with)),
        }
        Ok(())
    }

    fn leave_out_copies(&mut self, subject: Subject) {
        self.copies = copies::find(subject, self);
        self.copies.iter().for_each(|&(index, _)| self.verdicts[index] = Verdict::Skip(Reason::Duplicate));
        self.order.retain(|&index| self.verdicts[index].loads());
    }
}

fn compare(subject: Subject, file: &TableFile, len: u64, record: &Record) -> Result<Verdict> {
    let (blob, options) = (subject.blob(file).hold_if_small()?, &subject.spec().read);
    let print = fingerprint(&blob, len, options)?;
    let verdict = plan::compare(file, record, print.hash, print.next_byte);
    let skips_rows = blob.size() > record.size && matches!(verdict, Verdict::Load { from_row: 1.., .. });
    // A start that cannot be read is for the load to report.
    let is_shifted = skips_rows && !starts_as_before(&blob, record.size, options).unwrap_or(true);
    Ok(if is_shifted { Verdict::whole(Reason::Changed) } else { verdict })
}
