//! Has a table planned. The plan is pure, so the files that it asks about are read here.

mod content;
pub mod manifests;

use std::sync::Mutex;

use anyhow::Result;

use self::content::Examined;
pub use self::content::hash_of_rows;
use super::TableContext;
use crate::base::file_error::FileError;
use crate::base::parallel::lock;
use crate::base::{interrupt, parallel};
use crate::engine::list::Source;
use crate::input::Digest;
use crate::plan::{
    Change, Comparison, Evidence, Facts, FileIndex, NeedsEvidence, Older, Plan, Question, TakesBack, plan,
};
use crate::schema::transformed::newly_masked;
use crate::state::{TableState, migrate};

/// A table's plan, with what it rests on.
pub struct Planned<'a> {
    pub facts: Facts<'a>,
    pub plan: Plan,
    /// They hold whatever the plan is.
    pub warnings: Vec<String>,
    evidence: Evidence,
}

/// The rows that state remembers have the values in clear, so they are forgotten. Gives a warning if anything is newly masked.
fn begin_masking(context: TableContext, state: &mut TableState) -> Option<String> {
    let names = Some(newly_masked(&context.spec().schema, &state.bookmark.schema)).filter(|names| !names.is_empty())?;
    let sketched = state.ledger.iter().filter(|(_, record)| record.sketch().is_some());
    for (key, mut record) in sketched.map(|(key, record)| (key, record.clone())).collect::<Vec<_>>() {
        record.details.iter_mut().for_each(|details| details.sketch = None);
        state.ledger.set(key, record);
    }
    Some(format!(
        "the rows that have loaded still have {} in clear; --full-refresh loads the table afresh, but no copy or older version of it",
        names.join(", ")
    ))
}

enum Answer {
    Compared(Older, Comparison),
    Hashed(Digest),
}

impl<'a> Planned<'a> {
    pub fn new(context: TableContext<'a>, facts: Facts<'a>, state: &mut TableState) -> Result<Self> {
        let open = &|file: &_| context.blob(file);
        let files = migrate::Files { files: facts.files, options: &context.spec().schema, keys: context.keys(), open };
        let mut warnings = migrate::finish(state, &files)?;
        warnings.extend(begin_masking(context, state));
        let evidence = Evidence { manifests: manifests::find(context, state)?, ..Evidence::default() };
        let mut planned = Self { facts, plan: Plan::default(), warnings, evidence };
        planned.make_plan(context, state)?;
        planned.warn_of_idle_settings(context);
        let Source { passed_over, entry, .. } = context.source;
        planned.warnings.extend(passed_over.warning(facts.files, &state.ledger, &entry.selector));
        Ok(planned)
    }

    /// Plans again, if later steps have found files that cannot load.
    pub fn without_unreadable(
        &mut self,
        context: TableContext,
        state: &TableState,
        unreadable: Vec<(FileIndex, FileError)>,
    ) -> Result<()> {
        if unreadable.is_empty() {
            return Ok(());
        }
        self.evidence.unreadable.extend(unreadable);
        self.make_plan(context, state)
    }

    fn make_plan(&mut self, context: TableContext, state: &TableState) -> Result<()> {
        loop {
            match plan(&self.facts, state, &self.evidence) {
                Err(NeedsEvidence(questions)) => self.answer(context, state, &questions)?,
                Ok(plan) => {
                    self.plan = plan;
                    return Ok(());
                }
            }
        }
    }

    fn answer(&mut self, context: TableContext, state: &TableState, questions: &[Question]) -> Result<()> {
        let (files, warnings) = (self.facts.files, Mutex::default());
        let answers = parallel::map(questions, context.store.capabilities().fetches, |question| {
            interrupt::check()?;
            let examined = |index: FileIndex| Examined { context, state, file: &files[index], warnings: &warnings };
            match *question {
                Question::Compare(index, older) => Ok(Answer::Compared(older, examined(index).compare(older)?)),
                Question::Hash(index) => examined(index).content().map(Answer::Hashed),
            }
        });
        interrupt::check()?;
        self.warnings.append(&mut lock(&warnings));
        for (&(Question::Compare(index, _) | Question::Hash(index)), answer) in questions.iter().zip(answers) {
            match answer {
                Ok(Answer::Compared(older, comparison)) => {
                    _ = self.evidence.comparisons.insert((index, older), comparison)
                }
                Ok(Answer::Hashed(content)) => _ = self.evidence.contents.insert(index, content),
                Err(error) => _ = self.evidence.unreadable.insert(index, FileError::from(error)),
            }
        }
        Ok(())
    }

    fn warn_of_idle_settings(&mut self, context: TableContext) {
        let policy = self.facts.policy;
        // The entry's other tables may be the ones that are meant.
        if let Some((glob, _)) = &policy.reload
            && self.plan.changes.iter().any(|change| matches!(change, Change::UseToken(_)))
            && !context.source.files.iter().any(|file| glob.is_match(file.path()))
        {
            self.warnings
                .push(format!("reload: the glob {} matches no file, and its token is now used up", glob.glob()));
        }
        if context.spec().expect.max_deleted_share.is_some() && !policy.rebuilds() && policy.takes_back == TakesBack::No
        {
            self.warnings
                .push("expect.max_deleted_share guards nothing, since this table never deletes rows".to_owned());
        }
    }
}
