//! All that a plan is made from, but for the content of files.

use globset::GlobMatcher;

use super::{Dates, FileIndex, Overlap, Policy, Refresh};
use crate::state::{Bookmark, Stamp, TableState, hex};
use crate::table::{PathColumns, TableFile};
use crate::value::Nanos;

/// What the listing shows beyond a table's files.
pub trait Listing: Sync {
    /// Whether a file at this path would be among the table's files if it were there. Only then is it gone.
    fn would_show(&self, path: &str) -> bool;

    /// Whether the record with this stamp is of a member of an archive that is there, and was not opened.
    fn hides(&self, stamp: Stamp) -> bool;

    /// The paths of the archives and workbooks that could not be opened to find their files.
    fn unreadable(&self) -> Vec<&str>;

    /// Whether an upload of the same bytes shows in a file's time and not in its stamp.
    fn shows_uploads_by_time(&self) -> bool;
}

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub policy: &'a Policy,
    pub files: &'a [TableFile],
    pub listing: &'a dyn Listing,
    pub path_columns: Option<&'a PathColumns>,
    pub now: Nanos,
    /// The user has given the table a key, so its rows are updates.
    pub has_key: bool,
    /// The files are ordered and aged by the dates in their names.
    pub goes_by_date: bool,
    /// The files that `--reload` names.
    pub reload: &'a [GlobMatcher],
    /// Stands for every option that shapes the rows.
    pub reading_options: u64,
    /// Stands for those that say which rows a file has.
    pub row_options: u64,
    /// Stands for those that say which values its rows have.
    pub value_options: u64,
    /// Its files are read without the rules for exports.
    pub predates_rules: bool,
    /// Stands for the entry's `path`.
    pub place: u64,
    /// The snapshot of this moment loads in the place of the newest.
    pub snapshot: Option<Nanos>,
    /// The destination may hold rows of a run that the state knows nothing of.
    pub has_unconfirmed_rows: bool,
}

pub fn goes_by_date(policy: &Policy, files: &[TableFile]) -> bool {
    match policy.dates {
        Dates::Unused => false,
        Dates::Needed => true,
        Dates::NeededIfAnyFileHasOne => files.iter().any(|file| file.date.is_some()),
    }
}

impl<'a> Facts<'a> {
    /// With a key rows are updates, and in a table that merges they belong to no one file.
    pub(super) fn never_doubles_rows(&self) -> bool {
        self.has_key || self.policy.overlap == Overlap::Merge
    }

    /// The moment by which a file is ordered and aged.
    pub fn moment(&self, file: &TableFile) -> Nanos {
        file.date.filter(|_| self.goes_by_date).map_or(file.file.meta.modified, Nanos::from_utc)
    }

    /// A file's place in the order of loading: oldest first, then by path.
    pub(super) fn place(&self, index: FileIndex) -> (Nanos, Nanos, &'a str) {
        let file = &self.files[index];
        let (modified, path) = file.age();
        if self.policy.refresh == Refresh::Changes {
            return (self.moment(file), Nanos::default(), path);
        }
        // The last row of a key wins, so a file that comes late must not be read last.
        (file.date.map_or(modified, Nanos::from_utc), modified, path)
    }

    pub fn sort(&self, indexes: &mut [FileIndex]) {
        indexes.sort_by_cached_key(|&index| self.place(index));
    }

    /// In seconds since 1970, the moment before which no file loads. It only ever moves forward.
    pub fn horizon(&self, bookmark: &Bookmark) -> Option<i64> {
        let newest = bookmark.newest.map(|seconds| Nanos::new(seconds, 0).min(self.now));
        let by_lookback = newest.zip(self.policy.lookback_days).map(|(newest, days)| newest.minus_days(days).seconds());
        bookmark.horizon.max(by_lookback)
    }

    pub(super) fn is_past_horizon(&self, moment: Nanos, bookmark: &Bookmark) -> bool {
        !self.policy.rebuilds() && self.horizon(bookmark).is_some_and(|seconds| moment < Nanos::new(seconds, 0))
    }

    /// Whether the options now give other rows, and perhaps other columns, than they did in the last run.
    pub fn row_options_changed(&self, state: &TableState) -> bool {
        let counted_with = &state.bookmark.counted_with;
        !counted_with.is_empty() && *counted_with != hex(self.row_options)
            || state.bookmark.predates_rules && !self.predates_rules
    }
}
