//! Where the files can be read two ways and neither is safe, nothing of that file loads. Its message names the doubt,
//! and only settings that work on the table as it stands.

use super::{Draft, Failure, FileIndex, Missing, SkipReason, TakesBack, Verdict};
use crate::base::file_error::{ErrorKind, FileError};

pub enum Doubt {
    Slid {
        rows_left: u64,
    },
    Overwritten,
    SheetGone,
    CutOff,
    /// It has changed, and state remembers none of its rows.
    Untested,
    /// Its old rows would have to go, for the reason given.
    CannotReplace(&'static str),
    MovedOntoAnother,
    LikeArchivedFile,
    CorrectedOrNext {
        old_content_at: FileIndex,
    },
    // Each of these has the path of another file of its family.
    UnlikeItsVersion {
        other: String,
    },
    UntestedVersion {
        other: String,
    },
    LikeAnother {
        other: String,
    },
    SlidVersion {
        other: String,
        rows_left: u64,
    },
    VersionCannotReplace {
        other: String,
    },
}

const LOAD_EACH: &str = "versions: all loads each of them";

impl Draft<'_> {
    pub fn stop_for(&mut self, file: FileIndex, doubt: Doubt) {
        let error = FileError::new(ErrorKind::Refused, self.explain(file, &doubt)).in_file(self.path(file));
        self.verdicts[file] = Verdict::Skip(SkipReason::InDoubt);
        self.stops.push(Failure { file, error: Box::new(error) });
    }

    fn explain(&self, file: FileIndex, doubt: &Doubt) -> String {
        let rows = self.held_record(file).map_or(0, |record| record.rows);
        let old_rows = &format!("its {rows} old row(s)");
        let replace = self.advice_to_replace("on_change: replace puts it in the place of its old rows", old_rows);
        let keep_both = format!("{} loads it beside its old rows", self.setting_that_keeps("on_change: reload"));
        let newest = |other: &str| {
            self.advice_to_replace("versions: newest keeps only the newest of them", &format!("the rows of {other}"))
        };
        match doubt {
            Doubt::Slid { rows_left } => format!(
                "about {rows_left} of its loaded row(s) have left one end of it or had its earliest dates, as in an \
                 export of the last so many days. {}. If those rows are to go: {replace}",
                self.advice_to_merge(*rows_left)
            ),
            Doubt::Overwritten => format!(
                "it was written over, and fewer than half of its loaded rows are still there. If it is the next batch, \
                 {keep_both}. If it is a correction: {replace}"
            ),
            Doubt::SheetGone => format!(
                "a sheet that loaded is no longer in it. To keep that sheet's rows, put it back; {keep_both}. If they \
                 are to go: {replace}"
            ),
            Doubt::CutOff => format!(
                "it has lost its last rows and ends inside a row, so its upload may not be finished. Run again once it \
                 is. If it is whole: {replace}"
            ),
            Doubt::Untested => format!(
                "it has changed, and state remembers too little of it to tell how. If it is the next batch, {keep_both}. \
                 If it is a correction: {replace}"
            ),
            Doubt::CannotReplace(why) => {
                format!("{why}, so its old rows would have to go. {keep_both}. Else: {replace}")
            }
            Doubt::LikeArchivedFile => format!(
                "it has most of the rows of the archived file that had its name. If it is the next batch, {keep_both}. \
                 If it is a correction: {replace}"
            ),
            Doubt::MovedOntoAnother => format!(
                "another loaded file has moved onto it, and has most of its rows. If that is another batch, \
                 on_change: reload keeps the rows of both. If it is a correction: {replace}"
            ),
            Doubt::CorrectedOrNext { old_content_at } => format!(
                "it passes for a correction, but its old content is now at {}. If that was moved there and this is the \
                 next batch, {} keeps both. If that is only a copy, duplicate_files: skip leaves it out",
                self.path(*old_content_at),
                self.setting_that_keeps("on_change: reload")
            ),
            Doubt::UnlikeItsVersion { other } => format!(
                "it is named as a version of {other}, but is no correction: the newer lacks most of the older one's \
                 rows, or a sheet, or its end. {LOAD_EACH}. Else: {}",
                newest(other)
            ),
            Doubt::UntestedVersion { other } => format!(
                "it is named as a version of {other}, of which state remembers too little to compare them. {LOAD_EACH}. \
                 Else: {}",
                newest(other)
            ),
            Doubt::LikeAnother { other } => format!(
                "it has most of the rows of {other}, but not all. If it is the next period's, {LOAD_EACH}. If it is a \
                 correction: {}",
                newest(other)
            ),
            Doubt::SlidVersion { other, rows_left } => format!(
                "it overlaps {other}, as exports of the last so many days do. {}. Or {LOAD_EACH}. Else: {}",
                self.advice_to_merge(*rows_left),
                newest(other)
            ),
            Doubt::VersionCannotReplace { other } => {
                format!(
                    "it is a newer version of {other}, whose rows would have to go. {LOAD_EACH}. Else: {}",
                    newest(other)
                )
            }
        }
    }

    /// Rows that no file holds cannot stay in a table that deletes those.
    fn setting_that_keeps(&self, setting: &str) -> String {
        match self.facts.policy.missing {
            Missing::Delete => format!("{setting}, with on_missing: keep,"),
            Missing::Keep => setting.to_owned(),
        }
    }

    fn advice_to_replace(&self, setting: &str, rows_at_stake: &str) -> String {
        if self.facts.policy.takes_back != TakesBack::No || self.facts.policy.rebuilds() {
            return setting.to_owned();
        }
        format!(
            "this table cannot take rows back, since it has no _row_id or _file_path to find them by. Start afresh \
             under a new name, without this state and without lineage: false, and keep the old table, since no file may \
             hold {rows_at_stake} any more"
        )
    }

    fn advice_to_merge(&self, rows_left: u64) -> String {
        let (policy, merge) = (self.facts.policy, self.setting_that_keeps("overlap: merge"));
        match policy.can_start_merging {
            _ if policy.rebuilds() => "With sync: incremental, overlap: merge keeps each row once".to_owned(),
            true => format!("{merge} keeps each row once"),
            false => format!(
                "{merge} keeps each row once, but must start afresh under a new name. Keep the old table, since \
                 no file may hold the {rows_left} row(s) that left any more"
            ),
        }
    }
}
