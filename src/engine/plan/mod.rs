//! Plans one table before any of it is written: asks the pure planner, and fetches the hashes that it needs.

mod compare;
pub mod copies;
mod late;
mod rebuild;
mod replace;

use std::sync::Arc;

use anyhow::Result;

pub use self::rebuild::Rebuild;
pub use self::replace::Removal;
use super::{Bookkeeper, TableContext};
use crate::base::error::some_of;
use crate::base::file_error::FileError;
use crate::engine::read::Load;
use crate::input::Digest;
use crate::schema::SavedSchema;
use crate::state::plan::Planner;
use crate::state::{LoadReason, SkipReason, State, SyncMode, Verdict};

/// What a run will do for one table. It is settled before the table's first message.
pub struct Plan<'a> {
    pub planner: Planner<'a>,
    /// One for each of the table's files.
    pub verdicts: Vec<Verdict>,
    /// The files that load, in order.
    pub order: Vec<usize>,
    /// The files that are skipped as copies, with their content.
    pub copies: Vec<(usize, Digest)>,
    /// The files whose rows leave the table.
    pub removals: Vec<Removal>,
    /// The files that are known to be unreadable, and are skipped.
    pub skipped: Vec<(usize, FileError)>,
    /// The file that ends the table's run, once those in `order` have loaded.
    pub failure: Option<(usize, FileError)>,
    /// The files that the user has asked for again.
    pub reloaded: Vec<usize>,
    /// The columns with which the table has loaded.
    pub saved_schema: SavedSchema,
    pub rebuild: Option<Rebuild>,
    pub warnings: Vec<String>,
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
            removals: Vec::new(),
            skipped: Vec::new(),
            failure: None,
            reloaded: Vec::new(),
            saved_schema: books.bookmark.schema.clone(),
            rebuild: None,
            warnings: Vec::new(),
        }
    }

    /// Also tells the books what needs no output: files that were only touched, or are to be forgotten.
    pub fn new(context: TableContext<'a>, books: &mut Bookkeeper<'a>) -> Result<Self> {
        let (files, options) = (&context.table.files, &context.spec().sync);
        let (reloaded, warning) = forget_for_reload(context, books);
        let mut plan = Self::judged(context, books);
        plan.warnings.extend(warning);
        for index in reloaded {
            if plan.verdicts[index].loads() {
                plan.verdicts[index] = Verdict::whole(LoadReason::Reload);
                plan.reloaded.push(index);
            }
        }
        let unreadable = plan.compare_changed(context, &mut books.ledger)?;
        if options.mode.mirrors() {
            plan.consider_rebuild(context, books)?;
        }
        if options.replaces_files() {
            plan.consider_replacing(context, books)?;
        }
        plan.order = (0..files.len()).filter(|&index| plan.verdicts[index].loads()).collect();
        plan.planner.sort(files, &mut plan.order);
        if options.skip_duplicates {
            plan.leave_out_copies(context, books);
        }
        plan.leave_out_unreadable(context, unreadable);
        Ok(plan)
    }

    fn leave_out_copies(&mut self, context: TableContext, books: &Bookkeeper) {
        self.copies = copies::find(context, self, books);
        for &(index, _) in &self.copies {
            self.verdicts[index] = Verdict::Skip(SkipReason::Duplicate);
        }
        self.order.retain(|&index| self.verdicts[index].loads());
    }

    /// Takes out files that were about to load. The first that may not be skipped holds back all after it.
    pub fn leave_out_unreadable(&mut self, context: TableContext, unreadable: Vec<(usize, FileError)>) {
        if unreadable.is_empty() {
            return;
        }
        let mut errors: foldhash::HashMap<usize, FileError> = unreadable.into_iter().collect();
        let mut has_failed = false;
        for &index in &self.order {
            if has_failed {
                self.verdicts[index] = Verdict::Skip(SkipReason::HeldBack);
            } else if let Some(error) = errors.remove(&index) {
                self.verdicts[index] = Verdict::Skip(SkipReason::Unreadable);
                has_failed = !context.spec().skips(&error);
                if !has_failed {
                    self.skipped.push((index, error));
                } else if let Some((later, _)) = self.failure.replace((index, error)) {
                    self.verdicts[later] = Verdict::Skip(SkipReason::HeldBack);
                }
            }
        }
        self.order.retain(|&index| self.verdicts[index].loads());
    }

    pub fn has_unreadable(&self) -> bool {
        self.failure.is_some() || !self.skipped.is_empty()
    }

    /// The last step, once it is known which files are readable.
    pub fn settle(&mut self, context: TableContext, books: &mut Bookkeeper) {
        let spec = context.spec();
        if spec.expect.max_deleted_share.is_some() && !spec.sync.mode.mirrors() && !spec.sync.replaces_files() {
            self.warnings
                .push("expect.max_deleted_share guards nothing, since this table never deletes rows".to_owned());
        }
        self.warn_of_repeated_rows(context);
        self.warn_of_lost_parts(context);
        self.mind_late_files(context, books);
    }

    fn warn_of_repeated_rows(&mut self, context: TableContext) {
        let is_changed = |index: &&usize| self.verdicts[**index] == Verdict::whole(LoadReason::Changed);
        let changed =
            some_of(self.order.iter().filter(is_changed).map(|&index| context.table.files[index].file.path()), 5);
        if !changed.is_empty() && !context.has_keys() {
            self.warnings.push(format!(
                "changed and loaded again, while the old rows stay in the target: {changed}. on_change: replace or \
                 sync: rebuild would remove them, and on_change: append is for files that only grow"
            ));
        }
    }

    fn warn_of_lost_parts(&mut self, context: TableContext) {
        let files = &context.table.files;
        let Some(date) = self.order.first().and_then(|&index| files[index].date) else { return };
        if self.planner.options.mode != SyncMode::Latest {
            return;
        }
        let left_out =
            files.iter().zip(&self.verdicts).filter(|(_, verdict)| **verdict == Verdict::Skip(SkipReason::NotLatest));
        let parts = some_of(left_out.filter(|(file, _)| file.date == Some(date)).map(|(file, _)| file.file.path()), 5);
        if !parts.is_empty() {
            self.warnings
                .push(format!("left out, although as new as the latest file: {parts}; sync: snapshot would load all"));
        }
    }

    /// The loads of these files, which must be among those in `order`.
    pub fn loads(&self, context: TableContext, indexes: &[usize]) -> Arc<[Load]> {
        let load = |&index: &usize| {
            let file = context.table.files[index].clone();
            match self.verdicts[index] {
                Verdict::Load { from_row, why } => {
                    Load { file, from_row, is_unfinished: why == LoadReason::Unfinished }
                }
                // The preview shows a loaded file where no file is new.
                Verdict::Skip(_) | Verdict::Compare { .. } => Load { file, from_row: 0, is_unfinished: false },
            }
        };
        indexes.iter().map(load).collect()
    }
}

/// Forgotten files load as new ones do, so a reload resumes like any other load.
/// It returns those files, and a warning for each reload that matches none.
fn forget_for_reload(context: TableContext, books: &mut Bookkeeper) -> (Vec<usize>, Vec<String>) {
    let files = &context.table.files;
    let mut globs: Vec<_> = context.config.reload.iter().collect();
    let mut warnings = Vec::new();
    if let Some((glob, token)) = &context.spec().sync.reload
        && !books.bookmark.reload_tokens.contains(token)
    {
        books.bookmark.reload_tokens.push(token.clone());
        globs.push(glob);
        // The entry's other tables may be the ones that are meant.
        if !context.source.files.iter().any(|file| glob.is_match(file.path())) {
            warnings.push(format!("reload: the glob {} matches no file, and its token is now used up", glob.glob()));
        }
    }
    let mut forgotten = Vec::new();
    for (index, file) in files.iter().map(|file| &file.file).enumerate() {
        if globs.iter().any(|glob| glob.is_match(file.path())) && books.ledger.get(file).is_some() {
            books.ledger.forget(file);
            forgotten.push(index);
        }
    }
    (forgotten, warnings)
}
