//! Takes out the files that are known to be unreadable.

use super::{Change, Draft, Failure, Refresh, SkipReason, Verdict, explain_failure};

impl Draft<'_> {
    /// The first file that may not be skipped stops the run, and holds back all after it.
    pub fn hold_back_unreadable(&mut self) {
        let has_unreadable = !self.evidence.unreadable.is_empty() && self.take_out_unreadable();
        if !self.stops.is_empty() && self.rebuild.is_none() {
            self.removals.clear();
        }
        let policy = self.facts.policy;
        let replaces_loaded_table = policy.refresh == Refresh::Always && policy.clears_table && self.state.has_loaded;
        let obstacle = match has_unreadable {
            true if self.rebuild.is_some() || replaces_loaded_table => "is unreadable",
            false if replaces_loaded_table && self.verdicts.iter().any(|verdict| verdict.is_postponed()) => {
                "is not ready"
            }
            _ => return,
        };
        self.warnings.push(format!("the table is not rebuilt, since a file {obstacle}"));
        self.call_off();
    }

    /// Returns whether there was any.
    fn take_out_unreadable(&mut self) -> bool {
        let (mut has_found, mut has_stopped) = (false, false);
        for file in self.order() {
            if has_stopped {
                self.verdicts[file] = Verdict::Skip(SkipReason::HeldBack);
                continue;
            }
            let Some(error) = self.evidence.unreadable.get(&file).cloned() else { continue };
            has_found = true;
            self.verdicts[file] = Verdict::Skip(SkipReason::Unreadable);
            if self.facts.policy.skips(&error) {
                self.notes.push(Change::PassOver(Failure { file, error: Box::new(error) }));
            } else {
                has_stopped = true;
                self.stops.push(Failure { file, error: Box::new(explain_failure(self.path(file), error, 0)) });
            }
        }
        has_found
    }
}
