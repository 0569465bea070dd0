//! What a watch keeps from round to round: since when each file has lain still, and how each table last fared.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use crate::base::error::is_usage;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::log;
use crate::cli::sync::Schedule;
use crate::engine::{Source, TableContext, TableRun};
use crate::plan::Refresh;
use crate::table::TableFile;

/// A file loads once two listings this far apart show it the same.
const STILL: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct Memory {
    /// This round is one of the regular ones, which also see to what no file shows: an emptied table, the time of day.
    pub is_thorough: bool,
    /// Something has failed that may work a moment later.
    pub has_outage: bool,
    /// When a file that waits will have lain still for long enough.
    pub next_look: Option<Instant>,
    rounds: u64,
    /// By each file's stamp.
    files: HashMap<u64, Seen>,
    tables: HashMap<String, Fate>,
}

#[derive(Clone, Copy)]
struct Seen {
    since: Instant,
    /// The first round in which it might load.
    ready_in: Option<u64>,
}

#[derive(Default)]
struct Fate {
    round: u64,
    /// Stands for its files in that round, unless it must run again whatever they are.
    files: Option<u64>,
    /// Only a change to its files can help.
    is_stopped: bool,
    said: log::Said,
}

fn hash_of(files: &[TableFile]) -> u64 {
    let of_file = |file: &TableFile| file.file.stamp().rotate_left(file.awaits_marker.into());
    files.iter().filter(|file| !file.is_being_written).map(of_file).fold(0, u64::wrapping_add)
}

impl Memory {
    pub fn begin_round(&mut self, is_thorough: bool) {
        (self.is_thorough, self.has_outage, self.next_look) = (is_thorough, false, None);
        self.rounds += 1;
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// `open_by_events` has the inodes of the files that were written to and not closed.
    pub fn hold_back_unfinished_files(&mut self, sources: &mut [Source], open_by_events: &HashSet<u64>) {
        let (now, before) = (Instant::now(), std::mem::take(&mut self.files));
        for source in sources {
            let Ok(store) = &source.store else { continue };
            let open = std::cell::LazyCell::new(|| store.open_for_writing());
            for table in &mut source.tables {
                // Its writer may never be done.
                if source.entry.spec_for(&table.name).policy.allows_growth() {
                    continue;
                }
                for file in table.files.iter_mut().filter(|file| !file.file.meta.has_no_time) {
                    let (stamp, inode) = (file.file.stamp(), file.file.stored().inode);
                    let mut seen = before.get(&stamp).copied().unwrap_or(Seen { since: now, ready_in: None });
                    if now < seen.since + STILL {
                        self.next_look = Some(self.next_look.unwrap_or(seen.since + STILL).min(seen.since + STILL));
                    } else if seen.ready_in.is_none() && !open_by_events.contains(&inode) && !open.contains(&inode) {
                        seen.ready_in = Some(self.rounds);
                    }
                    file.is_being_written = seen.ready_in.is_none();
                    self.files.insert(stamp, seen);
                }
            }
        }
    }
}

impl Schedule for Memory {
    fn reports_idleness(&self) -> bool {
        false
    }

    fn is_due(&mut self, context: TableContext) -> bool {
        let (files, fate) = (&context.table.files, self.tables.entry(context.table.name.clone()).or_default());
        let seen = |file: &TableFile| self.files.get(&file.file.stamp());
        let is_moving =
            |file: &TableFile| file.is_being_written && seen(file).is_some_and(|own| own.since.elapsed() < STILL);
        let is_news = |file: &TableFile| seen(file).is_some_and(|own| own.ready_in > Some(fate.round));
        // A file that was renamed must not pass for one that is gone.
        if files.iter().any(is_moving) && !files.iter().any(is_news) {
            return false;
        }
        let may_have_changed = files.iter().any(|file| file.file.meta.changes_unseen);
        let rests = (fate.is_stopped || context.policy().refresh == Refresh::Always) && !may_have_changed;
        fate.files != Some(hash_of(files)) || self.is_thorough && !rests
    }

    fn run(&mut self, context: TableContext, run: &mut dyn FnMut() -> TableRun) -> TableRun {
        let fate = self.tables.entry(context.table.name.clone()).or_default();
        let run = log::without_repeats(&mut fate.said, run);
        let error = run.outcome.as_ref().err();
        let kind = error.and_then(|error| error.downcast_ref::<FileError>()).map(|error| error.kind);
        fate.is_stopped = kind.is_some_and(|kind| kind.is_in_file() || kind == ErrorKind::Refused);
        let may_pass = error.is_some_and(|error| !fate.is_stopped && !is_usage(error));
        let has_more = may_pass || run.summary.has_hit_limit;
        (fate.round, fate.files) = (self.rounds, (!has_more).then(|| hash_of(&context.table.files)));
        fate.is_stopped &= !run.summary.has_young_files();
        self.has_outage |= may_pass;
        if run.summary.has_hit_limit && run.summary.has_changed_rows() {
            self.next_look = Some(Instant::now());
        }
        run
    }

    fn note_outage(&mut self) {
        self.has_outage = true;
    }
}
