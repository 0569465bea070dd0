//! Plans one table before any of it is written: asks the pure planner, and fetches the hashes that it needs.

use anyhow::{Result, bail};

use super::{Bookkeeper, TableContext, copies};
use crate::base::file_error::FileError;
use crate::base::panics::contain_library;
use crate::base::{interrupt, parallel};
use crate::format::{fingerprint, starts_as_before};
use crate::input::Digest;
use crate::schema::SavedSchema;
use crate::state::ledger::{Ledger, LoadedFile, Stamp};
use crate::state::plan::{self, Planner};
use crate::state::{LoadReason, SkipReason, State, SyncMode, Verdict, hex};
use crate::table::TableFile;

/// What a run will do for one table. It does not change once it is made.
pub struct Plan<'a> {
    pub planner: Planner<'a>,
    /// One for each of the table's files.
    pub verdicts: Vec<Verdict>,
    /// The files that load, in order.
    pub order: Vec<usize>,
    /// The files that are skipped as copies, with their content.
    pub copies: Vec<(usize, Digest)>,
    /// The columns with which the table has loaded.
    pub saved_schema: SavedSchema,
    pub rebuild: Option<Rebuild>,
    pub warnings: Vec<String>,
}

/// The table is sent whole, to replace what the target holds.
pub struct Rebuild {
    pub version: u64,
    /// Stands for the options with which it is built.
    pub built_with: String,
}

impl<'a> Plan<'a> {
    /// Goes by the listing alone, as if nothing had loaded.
    pub fn afresh(context: TableContext<'a>) -> Result<Self> {
        Ok(Self::judged(context, &Bookkeeper::new(context, &State::default())?))
    }

    fn judged(context: TableContext<'a>, books: &Bookkeeper<'a>) -> Self {
        Self {
            planner: books.planner,
            verdicts: books.planner.judge(&context.table.files, &books.ledger),
            order: Vec::new(),
            copies: Vec::new(),
            saved_schema: books.bookmark.schema.clone(),
            rebuild: None,
            warnings: Vec::new(),
        }
    }

    /// Also tells the books what needs no output: files that were only touched, or are to be forgotten.
    pub fn new(context: TableContext<'a>, books: &mut Bookkeeper<'a>) -> Result<Self> {
        let (files, options) = (&context.table.files, &context.spec().sync);
        let reloaded = forget_for_reload(context, books);
        let mut plan = Self::judged(context, books);
        for index in reloaded {
            if plan.verdicts[index].loads() {
                plan.verdicts[index] = Verdict::whole(LoadReason::Reload);
            }
        }
        plan.compare_changed(context, &mut books.ledger)?;
        if options.mode == SyncMode::Rebuild {
            plan.consider_rebuild(context, books)?;
        }
        plan.order = (0..files.len()).filter(|&index| plan.verdicts[index].loads()).collect();
        plan.planner.sort(files, &mut plan.order);
        if options.skip_duplicates {
            plan.leave_out_copies(context, &books.ledger);
        }
        Ok(plan)
    }

    fn compare_changed(&mut self, context: TableContext, ledger: &mut Ledger) -> Result<()> {
        let files = &context.table.files;
        let wanted = self.verdicts.iter().enumerate().filter_map(|(index, verdict)| {
            let Verdict::Compare { len } = verdict else { return None };
            Some((index, *len, *ledger.get(&files[index].file)?))
        });
        let wanted: Vec<(usize, u64, LoadedFile)> = wanted.collect();
        let outcomes = parallel::map(&wanted, context.store.capabilities().fetches, |(index, len, record)| {
            interrupt::check()?;
            contain_library(|| compare(context, &files[*index], *len, record))
        });
        for ((index, _, record), outcome) in wanted.into_iter().zip(outcomes) {
            let file = &files[index];
            self.verdicts[index] = match outcome.map_err(|error| FileError::from(error).in_file(file.file.path())) {
                Ok(verdict) => verdict,
                Err(error) if context.spec().skips(&error) => {
                    self.warnings.push(format!("skipped {error}"));
                    Verdict::Skip(SkipReason::Unreadable)
                }
                Err(error) => return Err(error.into()),
            };
            if self.verdicts[index] == Verdict::Skip(SkipReason::Touched) {
                ledger.set(&file.file, LoadedFile { stamp: Stamp::of(&file.file), ..record });
            }
        }
        Ok(())
    }

    fn consider_rebuild(&mut self, context: TableContext, books: &mut Bookkeeper) -> Result<()> {
        let files = &context.table.files;
        let skipped = |why: SkipReason| {
            self.verdicts
                .iter()
                .position(|verdict| *verdict == Verdict::Skip(why))
                .map(|index| files[index].file.path())
        };
        if let Some(path) = skipped(SkipReason::Empty) {
            bail!("{path} has no bytes, so the table is not rebuilt; remove the file or leave it out with exclude");
        }
        let members: Vec<usize> = (0..files.len()).filter(|&index| self.verdicts[index].is_part_of_table()).collect();
        let built_with = hex(context.spec().reading_hash ^ context.listed.map_or(0, |listed| listed.choices_hash()));
        let is_current = books.bookmark.built_with == built_with
            && members.len() == books.ledger.records.len()
            && !members.iter().any(|&index| self.verdicts[index].loads());
        let obstacle = skipped(SkipReason::TooYoung).map(|path| format!("{path} is younger than min_age_seconds"));
        let obstacle = obstacle.or_else(|| {
            (skipped(SkipReason::Unreadable).is_some() || !context.source.unreadable.is_empty())
                .then(|| "a file is unreadable".to_owned())
        });
        if is_current || members.is_empty() {
            return Ok(());
        }
        let verdict = if obstacle.is_some() {
            Verdict::Skip(SkipReason::RebuildWaits)
        } else {
            Verdict::whole(LoadReason::Rebuild)
        };
        for index in members {
            self.verdicts[index] = verdict;
        }
        match obstacle {
            Some(obstacle) => self.warnings.push(format!("the table is not rebuilt yet: {obstacle}")),
            None => {
                // Targets expect versions to be times, and they must rise even if the clock goes back.
                let clock = chrono::Utc::now().timestamp_millis().unsigned_abs();
                self.rebuild =
                    Some(Rebuild { version: clock.max(books.bookmark.generation.saturating_add(1)), built_with });
                books.ledger = Ledger::default();
            }
        }
        Ok(())
    }

    fn leave_out_copies(&mut self, context: TableContext, ledger: &Ledger) {
        self.copies = copies::find(context, self, ledger);
        for &(index, _) in &self.copies {
            self.verdicts[index] = Verdict::Skip(SkipReason::Duplicate);
        }
        self.order.retain(|&index| self.verdicts[index].loads());
    }
}

/// Forgotten files load as new ones do, so a reload resumes like any other load.
fn forget_for_reload(context: TableContext, books: &mut Bookkeeper) -> Vec<usize> {
    let Some((glob, token)) = &context.spec().sync.reload else { return Vec::new() };
    if books.bookmark.reload_tokens.contains(token) {
        return Vec::new();
    }
    books.bookmark.reload_tokens.push(token.clone());
    let mut forgotten = Vec::new();
    for (index, TableFile { file, .. }) in context.table.files.iter().enumerate() {
        if glob.is_match(file.path()) && books.ledger.get(file).is_some() {
            books.ledger.forget(file);
            forgotten.push(index);
        }
    }
    forgotten
}

fn compare(context: TableContext, file: &TableFile, len: u64, record: &LoadedFile) -> Result<Verdict> {
    let (blob, options) = (context.blob(file).hold_if_small()?, &context.spec().read);
    let print = fingerprint(&blob, len, options)?;
    let verdict = plan::compare(file, record, print.hash, print.next_byte);
    let skips_rows = blob.size() > record.size && matches!(verdict, Verdict::Load { from_row: 1.., .. });
    // A start that cannot be read is for the load to report.
    let is_shifted = skips_rows && !starts_as_before(&blob, record.size, options).unwrap_or(true);
    Ok(if is_shifted { Verdict::whole(LoadReason::Changed) } else { verdict })
}
