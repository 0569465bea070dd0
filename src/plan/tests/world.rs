//! A folder and a table that exist only in memory. It answers the plan's questions, and applies its changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::base::file_error::{ErrorKind, FileError};
use crate::input::{Digest, File};
use crate::plan::*;
use crate::state::{Details, Extent, FileId, LedgerEdit, LoadedFile, PathKey, Stamp, TableState, hex};
use crate::store::FileMeta;
use crate::table::TableFile;
use crate::value::Nanos;
use crate::value::cut::Tail;

/// A key, and a value that no other row ever has.
pub type Row = (u8, u32);

pub const DAY: i64 = 86_400;

#[derive(Clone)]
pub struct FakeFile {
    pub rows: Vec<Row>,
    pub modified: i64,
    /// The date in its name, in days.
    pub day: Option<i64>,
    pub is_damaged: bool,
}

/// Each row is one byte long, and the header is one more.
fn digest(rows: &[Row]) -> Digest {
    Digest { len: rows.len() as u64 + 1, hash: xxh3_64(format!("{rows:?}").as_bytes()) }
}

struct WholeListing;

impl Listing for WholeListing {
    fn would_show(&self, _: &str) -> bool {
        true
    }

    fn hides(&self, _: Stamp) -> bool {
        false
    }

    fn unreadable(&self) -> Vec<&str> {
        Vec::new()
    }

    fn shows_uploads_by_time(&self) -> bool {
        true
    }
}

#[derive(Default)]
pub struct World {
    pub policy: Policy,
    pub has_key: bool,
    pub folder: BTreeMap<String, FakeFile>,
    /// In seconds since 1970.
    pub now: i64,
    pub state: TableState,
    /// Every row that was written and not removed, in order, with its file and its place there.
    table: Vec<(FileId, u64, Row)>,
}

impl World {
    pub fn new(policy: Policy, has_key: bool) -> Self {
        Self { policy, has_key, now: 100 * DAY, ..Self::default() }
    }

    pub fn put(&mut self, path: &str, rows: Vec<Row>, day: Option<i64>) {
        self.now += 1;
        self.folder.insert(path.to_owned(), FakeFile { rows, modified: self.now, day, is_damaged: false });
    }

    /// Sorted. Under a key, the last row of each counts.
    pub fn rows(&self) -> Vec<Row> {
        settled(self.table.iter().map(|(.., row)| *row).collect(), self.has_key)
    }

    fn listed(&self) -> Vec<TableFile> {
        let list = |(path, file): (&String, &FakeFile)| {
            let (size, modified) = (digest(&file.rows).len, Nanos::new(file.modified, 0));
            let meta = FileMeta { path: path.as_str().into(), size, modified, ..FileMeta::default() };
            let date = file.day.map(|day| Nanos::new(day * DAY, 0).to_utc());
            TableFile { date, ..TableFile::new(Arc::new(File::new(meta)), Default::default()) }
        };
        self.folder.iter().map(list).collect()
    }

    /// Plans, and applies the plan until `most_rows` have been written. It returns the plan, and how many files had
    /// to be read for it.
    pub fn run(&mut self, most_rows: usize) -> (Plan, usize) {
        let (files, policy) = (self.listed(), self.policy.clone());
        let facts = Facts {
            policy: &policy,
            files: &files,
            listing: &WholeListing,
            predates_rules: false,
            snapshot: None,
            path_columns: None,
            now: Nanos::new(self.now, 0),
            has_key: self.has_key,
            goes_by_date: goes_by_date(&policy, &files),
            reload: &[],
            reading_options: 1,
            row_options: 1,
            value_options: 1,
            place: 0,
            has_unconfirmed_rows: false,
        };
        let (mut evidence, mut asked) = (Evidence::default(), 0);
        for (index, _) in self.folder.values().enumerate().filter(|(_, file)| file.is_damaged) {
            evidence.unreadable.insert(index, FileError::new(ErrorKind::Data, "damaged"));
        }
        let plan = loop {
            match plan(&facts, &self.state, &evidence) {
                Ok(plan) => break plan,
                Err(NeedsEvidence(questions)) => {
                    asked += questions.len();
                    questions.into_iter().for_each(|question| self.answer(question, &files, &mut evidence));
                }
            }
        };
        if !plan.is_called_off {
            self.apply(&facts, &plan, most_rows);
            upkeep(&facts, &plan, &mut self.state);
            self.state.has_loaded = true;
        }
        (plan, asked)
    }

    fn answer(&self, question: Question, files: &[TableFile], evidence: &mut Evidence) {
        let (Question::Compare(index, _) | Question::Hash(index)) = question;
        let rows = &self.folder[files[index].file.path()].rows;
        let Question::Compare(_, older @ (Older::Bytes(key) | Older::Rows(key))) = question else {
            assert_eq!(question, Question::Hash(index));
            return assert!(evidence.contents.insert(index, digest(rows)).is_none(), "it was asked twice");
        };
        let record = self.state.ledger.by_key(key).unwrap();
        let comparison = match rows.get(..record.rows as usize) {
            Some(start) if digest(start).hash != record.content.hash => Comparison::Different,
            Some(start) if start.len() == rows.len() && record.is_whole() => Comparison::Equal(record.content),
            Some(_) => Comparison::Continues { from_row: record.rows, mends_last_row: false },
            None => Comparison::Different,
        };
        assert!(evidence.comparisons.insert((index, older), comparison).is_none(), "it was asked twice");
    }

    fn apply(&mut self, facts: &Facts, plan: &Plan, mut rows_left: usize) {
        for change in &plan.changes {
            match change {
                Change::Note(edit) => self.state.ledger.apply(edit),
                Change::UseToken(token) => self.state.bookmark.reload_tokens.push(token.clone()),
                Change::Clear | Change::Rebuild(_) => {
                    self.table.clear();
                    self.state.bookmark.built_with.clear();
                }
                Change::Load(load) if !self.load(facts, load, &mut rows_left) => return,
                Change::Remove(removal) => {
                    self.table.retain(|(id, place, _)| *id != removal.id || *place > removal.places);
                    self.state.ledger.apply(&LedgerEdit::Forget(removal.key));
                }
                _ => {}
            }
        }
        if plan.rebuild().is_some() {
            self.state.bookmark.built_with = hex(facts.reading_options);
        }
    }

    /// Returns whether it got to the file's end.
    fn load(&mut self, facts: &Facts, load: &Load, rows_left: &mut usize) -> bool {
        if *rows_left == 0 {
            return false;
        }
        let file = &facts.files[load.file];
        let (rows, from) = (self.folder[file.file.path()].rows.clone(), load.from_row as usize);
        let until = rows.len().min(from.saturating_add(*rows_left));
        let is_whole = until == rows.len();
        *rows_left -= until - from;
        let older_places = self.state.ledger.get(&file.file).map_or(0, |record| record.places);
        if self.policy.replaces_files() {
            let overwritten = load.from_row + 1..=if is_whole { older_places } else { until as u64 };
            self.table.retain(|(id, place, _)| *id != load.id || !overwritten.contains(place));
        }
        self.table.extend((from..until).map(|index| (load.id, index as u64 + 1, rows[index])));

        let extent = if is_whole { Extent::Whole(Tail::Closed) } else { Extent::Part };
        let mut record = LoadedFile::held(&file.file, load.id, digest(&rows[..until]), until as u64, extent);
        record.places = record.places.max(if is_whole { 0 } else { older_places });
        (record.moment, record.names) = (load.moment, load.names);
        let details = Details::of(&file.file, None);
        record.details = self.policy.keeps_paths.then_some(details);
        self.state.ledger.set(PathKey::of(&file.file), record);
        self.state.bookmark.newest = self.state.bookmark.newest.max(Some(facts.moment(file).seconds()));
        is_whole
    }
}

pub fn settled(mut rows: Vec<Row>, has_key: bool) -> Vec<Row> {
    if has_key {
        rows = rows.into_iter().collect::<BTreeMap<_, _>>().into_iter().collect();
    }
    rows.sort_unstable();
    rows
}
