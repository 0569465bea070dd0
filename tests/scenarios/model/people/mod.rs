//! Random histories with no settings. People add, correct, move, copy and withdraw files, and the model knows what
//! they meant. Each run ends with the true table, or stops; then the setting that it advises must give the true table.

mod doubtful;
mod everyday;

use fastrand::Rng;
use serde_json::{Value, json};

use super::delta::Lakehouse;
use super::formats::{FORMATS, file_bytes};
use super::postgres::Database;
use super::singer::Pipeline;
use super::{Row, Warehouse, chunks_by_chance, first_seed};
use crate::support::{Lake, Run, gzip};

/// What a person thinks of as one file, under whatever names it has had.
#[derive(Clone, Default)]
struct Document {
    /// What the table should hold of it.
    rows: Vec<Row>,
    /// What its file holds. That is less once rows have slid out of it.
    rows_in_file: Vec<Row>,
    folder: &'static str,
    stem: String,
    /// What follows the format's extension, such as `.gz` or a log's `.1`.
    ending: &'static str,
    is_there: bool,
    /// The paths of its copies and its older versions.
    copies: Vec<String>,
    older_versions: Vec<String>,
    /// Its newest copy still has its content.
    has_equal_copy: bool,
    /// Another document has a name that differs from its own only in a mark.
    has_namesake: bool,
    /// It has changed since the last clean run. Two changes at once can leave no trace of what was meant.
    is_pending: bool,
}

struct Office<'a> {
    lake: Lake,
    warehouse: &'a mut dyn Warehouse,
    random: Rng,
    format: &'static str,
    documents: Vec<Document>,
    /// `on_missing: delete` is set.
    deletes: bool,
    /// `overlap: merge` is set.
    merges: bool,
    /// What the table held when it had to start afresh.
    old_table: Vec<Row>,
    last_number: i64,
    /// What has happened so far, for a failure's message.
    history: Vec<String>,
}

impl Office<'_> {
    fn path(&self, document: &Document) -> String {
        format!("{}{}.{}{}", document.folder, document.stem, self.format, document.ending)
    }

    fn bytes(&self, document: &Document) -> Vec<u8> {
        let bytes = file_bytes(self.format, "data", &document.rows_in_file);
        if document.ending == ".gz" { gzip(&bytes) } else { bytes }
    }

    fn save(&mut self, document: &Document) {
        self.history.push(format!("  write {} {:?}", self.path(document), document.rows_in_file));
        self.lake.put(&self.path(document), self.bytes(document));
    }

    fn delete(&mut self, path: &str) {
        self.history.push(format!("  remove {path}"));
        self.lake.remove(path);
    }

    fn next_number(&mut self) -> i64 {
        self.last_number += 1;
        self.last_number
    }

    fn fresh_rows(&mut self, count: usize) -> Vec<Row> {
        (0..count).map(|_| (self.random.i64(0..12), self.next_number() + 1000)).collect()
    }

    /// Some have more rows than state remembers.
    fn fresh_document(&mut self) -> Document {
        let count = if self.random.u8(..8) == 0 { self.random.usize(70..150) } else { self.random.usize(4..12) };
        let (rows, stem) = (self.fresh_rows(count), format!("sales_{}", self.next_number()));
        Document { rows_in_file: rows.clone(), rows, stem, is_there: true, is_pending: true, ..Document::default() }
    }

    fn add(&mut self, document: Document) {
        self.save(&document);
        self.documents.push(document);
    }

    /// Takes one of the loaded documents out, to be changed and put back.
    fn pick(&mut self, is_fit: impl Fn(&Document) -> bool) -> Option<Document> {
        let fit = (0..self.documents.len()).filter(|&index| {
            let document = &self.documents[index];
            !document.is_pending && is_fit(document)
        });
        let index = self.random.choice(fit.collect::<Vec<_>>())?;
        Some(Document { is_pending: true, ..self.documents.remove(index) })
    }

    fn true_rows(&self) -> Vec<Row> {
        let counted = self.documents.iter().filter(|document| document.is_there || !self.deletes);
        let mut rows: Vec<Row> = counted.flat_map(|document| document.rows.clone()).collect();
        rows.sort_unstable();
        if self.merges {
            rows.dedup();
        }
        rows
    }

    fn keys(&mut self, settings: &Value) -> Value {
        let mut keys = chunks_by_chance(json!({}), &mut self.random);
        if self.deletes {
            keys["on_missing"] = "delete".into();
        }
        if self.merges {
            keys["overlap"] = "merge".into();
        }
        keys.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        keys
    }

    fn run(&mut self, settings: &Value, crashes: bool) -> Option<Run> {
        let keys = self.keys(settings);
        self.history.push(format!("run {keys}{}", if crashes { ", which crashes" } else { "" }));
        let run = self.warehouse.run(&self.lake, keys, crashes.then_some(&mut self.random));
        self.history.extend(run.iter().map(|run| format!("  exit {}: {}", run.code, run.err)));
        run
    }

    /// Some runs that crash or reach a limit, and then one that does neither.
    fn run_to_the_end(&mut self, settings: &Value) -> Run {
        while self.random.u8(..5) < 2 {
            let (mut settings, is_limited) = (settings.clone(), self.random.bool());
            if is_limited {
                settings["max_records_per_run"] = self.random.u8(1..8).into();
            }
            let crashes = !is_limited || self.random.bool();
            self.run(&settings, crashes);
        }
        self.run(settings, false).unwrap()
    }

    #[track_caller]
    fn expect(&self, holds: bool, what: &str) {
        assert!(holds, "{}\nin {}: {what}", self.history.join("\n"), self.format);
    }

    #[track_caller]
    fn expect_true_table(&self) {
        let (mut held, wanted) = (self.warehouse.rows(), self.true_rows());
        if !self.old_table.is_empty() {
            let only_in_old: Vec<Row> = self.old_table.iter().filter(|row| !held.contains(row)).copied().collect();
            held.extend(only_in_old);
            held.sort_unstable();
        }
        let (extra, lost) = (surplus(&held, &wanted), surplus(&wanted, &held));
        self.expect(held == wanted, &format!("the table has {extra:?} too many, and lacks {lost:?}"));
    }

    #[track_caller]
    fn load(&mut self, settings: Value) {
        let run = self.run_to_the_end(&settings);
        self.expect(run.code == 0, "there was no doubt");
        self.expect_true_table();
        let keys = self.keys(&settings);
        if let Some(verdict) = self.warehouse.verify(&self.lake, keys) {
            self.expect(verdict.code == 0, &(verdict.out + &verdict.err));
        }
        self.documents.iter_mut().for_each(|document| document.is_pending = false);
    }

    /// The table must be true but for the file in doubt. It returns the message.
    #[track_caller]
    fn expect_stop(&mut self, words: &[&str]) -> String {
        let run = self.run_to_the_end(&json!({}));
        self.expect(
            run.code == 1 && words.iter().all(|word| run.err.contains(word)),
            &format!("no stop with {words:?}"),
        );
        self.expect_true_table();
        run.err
    }
}

fn surplus(rows: &[Row], over: &[Row]) -> Vec<Row> {
    let mut rows = rows.to_vec();
    for row in over {
        if let Some(place) = rows.iter().position(|other| other == row) {
            rows.remove(place);
        }
    }
    rows
}

fn play<W: Warehouse>(histories: u64, steps: usize, empty_warehouse: fn() -> W) {
    for seed in first_seed()..first_seed() + histories {
        let mut office = Office {
            lake: Lake::new(),
            warehouse: &mut empty_warehouse(),
            random: Rng::with_seed(seed),
            // Only text can be half written or rotated, so it comes up most.
            format: if seed % 2 == 0 { "csv" } else { FORMATS[seed as usize / 2 % FORMATS.len()] },
            documents: Vec::new(),
            deletes: seed % 3 == 0,
            merges: false,
            old_table: Vec::new(),
            last_number: 10,
            history: vec![format!("seed {seed}")],
        };
        office.begin();
        for _ in 0..steps {
            for _ in 0..office.random.u8(..4) {
                office.do_an_everyday_thing();
            }
            if office.random.u8(..3) == 0 {
                office.do_a_doubtful_thing();
            }
            office.load(json!({}));
        }
    }
}

#[test]
fn over_singer_the_table_is_what_people_meant() {
    play(24, 14, Pipeline::default);
}

#[test]
#[ignore = "tests/services/test_load.py starts a server and runs it"]
fn in_postgres_the_table_is_what_people_meant() {
    play(16, 10, Database::with_new_schema);
}

#[test]
fn in_delta_the_table_is_what_people_meant() {
    play(12, 10, Lakehouse::new);
}
