//! Plays random histories of a folder in every mode and format, and holds a warehouse to what the files say.

mod postgres;
mod singer;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::excel::workbook;
use crate::support::{Lake, gzip, zip};

/// An id, which may be the key, and a value that no other row ever has.
type Row = (i64, i64);

const FORMATS: [&str; 8] = ["csv", "csv.gz", "jsonl", "json", "parquet", "xlsx", "zip", "xml"];

fn file_bytes(format: &str, stem: &str, rows: &[Row]) -> Vec<u8> {
    let csv = rows.iter().fold("id,v\n".to_owned(), |text, (id, v)| format!("{text}{id},{v}\n"));
    let objects: Vec<String> = rows.iter().map(|(id, v)| json!({"id": id, "v": v}).to_string()).collect();
    match format {
        "csv" => csv.into(),
        "csv.gz" => gzip(csv.as_bytes()),
        "zip" => zip(&[(&format!("{stem}.csv"), &csv)]),
        "xml" => {
            let items: String = rows.iter().map(|(id, v)| format!("<item id='{id}'><v>{v}</v></item>")).collect();
            format!("<items>{items}</items>").into()
        }
        "jsonl" => objects.join("\n").into(),
        "json" => format!("[{}]", objects.join(",")).into(),
        "xlsx" => {
            let header = r#"<row><c t="inlineStr"><is><t>id</t></is></c><c t="inlineStr"><is><t>v</t></is></c></row>"#;
            let cells: String =
                rows.iter().map(|(id, v)| format!("<row><c><v>{id}</v></c><c><v>{v}</v></c></row>")).collect();
            workbook(&format!("{header}{cells}"), "")
        }
        _ => {
            let column = |of: fn(&Row) -> i64| Arc::new(Int64Array::from_iter_values(rows.iter().map(of))) as _;
            let batch = RecordBatch::try_from_iter([("id", column(|row| row.0)), ("v", column(|row| row.1))]).unwrap();
            let groups = parquet::file::properties::WriterProperties::builder().set_max_row_group_row_count(Some(3));
            let mut writer =
                parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(groups.build())).unwrap();
            writer.write(&batch).unwrap();
            writer.into_inner().unwrap()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    ReplaceAndDelete,
    ReplaceAndKeep,
    Rebuild,
    RebuildByIndex,
    Snapshot,
    SnapshotByIndex,
    /// These three only upsert, so their histories take no key away.
    FileDate,
    Full,
    Latest,
}

use Mode::*;

impl Mode {
    fn keys(self, lake: &Lake) -> Value {
        let index = lake.home.path().join("index");
        let mut keys = match self {
            ReplaceAndDelete => json!({"on_change": "replace", "on_missing": "delete"}),
            ReplaceAndKeep => json!({"on_change": "replace", "sync": "file_date"}),
            Rebuild => json!({"sync": "rebuild"}),
            RebuildByIndex => json!({"sync": "rebuild", "index_path": index}),
            Snapshot => json!({"sync": "snapshot"}),
            SnapshotByIndex => json!({"sync": "snapshot", "index_path": index}),
            FileDate => json!({"sync": "file_date"}),
            Full => json!({"sync": "full"}),
            Latest => json!({"sync": "latest"}),
        };
        keys["file_date_format"] = "yyyyMMdd".into();
        keys["schema_overrides"] = json!({"id": {"type": "integer"}, "v": {"type": "integer"}});
        if self.is_keyed() {
            keys["key_properties"] = json!(["id"]);
        }
        keys
    }

    fn is_keyed(self) -> bool {
        !matches!(self, ReplaceAndDelete | ReplaceAndKeep | Rebuild)
    }

    fn only_upserts(self) -> bool {
        matches!(self, FileDate | Full | Latest)
    }

    fn uses_versions(self) -> bool {
        matches!(self, Rebuild | Snapshot)
    }
}

struct World {
    lake: Lake,
    random: Rng,
    mode: Mode,
    format: &'static str,
    /// By day and part, which is also the order in which they load.
    files: BTreeMap<(u8, u8), Vec<Row>>,
    withdrawn: BTreeMap<(u8, u8), Vec<Row>>,
    last_value: i64,
    /// No file has changed since the last clean run.
    is_loaded: bool,
}

impl World {
    fn stem((day, part): (u8, u8)) -> String {
        format!("d_2026010{day}_p{part}")
    }

    fn write(&mut self, name: (u8, u8), rows: Vec<Row>) {
        let stem = Self::stem(name);
        self.lake.put(&format!("{stem}.{}", self.format), file_bytes(self.format, &stem, &rows));
        self.withdrawn.remove(&name);
        self.files.insert(name, rows);
    }

    fn fresh_row(&mut self, id: i64) -> Row {
        self.last_value += 1;
        (id, self.last_value)
    }

    /// Days are chosen at random, so most files come late.
    fn change_a_file(&mut self) {
        let name = (
            self.random.u8(1..5),
            if matches!(self.mode, Snapshot | SnapshotByIndex) { self.random.u8(..2) } else { 0 },
        );
        // Under `keep`, a file that goes before its last version has loaded leaves no telling what the table should hold.
        let may_withdraw =
            self.files.len() > 1 && !self.mode.only_upserts() && (self.mode != ReplaceAndKeep || self.is_loaded);
        let mut rows = self.files.get(&name).cloned().unwrap_or_default();
        match (self.random.u8(..6), self.withdrawn.get(&name)) {
            (0..4, Some(same)) => rows = same.clone(),
            (0 | 1, _) if !rows.is_empty() && may_withdraw => {
                self.lake.remove(&format!("{}.{}", Self::stem(name), self.format));
                self.withdrawn.insert(name, self.files.remove(&name).unwrap());
                return;
            }
            (2, _) if rows.len() > 1 && !self.mode.only_upserts() => {
                drop(rows.drain(..self.random.usize(1..rows.len())))
            }
            (3, _) if !rows.is_empty() => {
                let place = self.random.usize(..rows.len());
                rows[place] = self.fresh_row(rows[place].0);
            }
            _ => {
                for _ in 0..self.random.u8(1..6) {
                    let id = self.random.i64(0..12);
                    rows.push(self.fresh_row(id));
                }
            }
        }
        self.write(name, rows);
        self.is_loaded = false;
    }

    fn what_the_files_say(&self) -> Vec<Row> {
        let newest = self.files.keys().last().unwrap().0;
        let mut files: Vec<(&(u8, u8), &Vec<Row>)> = self.files.iter().collect();
        match self.mode {
            Snapshot | SnapshotByIndex | Latest => files.retain(|((day, _), _)| *day == newest),
            ReplaceAndKeep => files.extend(&self.withdrawn),
            _ => {}
        }
        // Files of one day load in the order in which they were saved.
        let path = |name| self.lake.path(&format!("{}.{}", Self::stem(name), self.format));
        files.sort_by_key(|(name, _)| {
            (name.0, std::fs::metadata(path(**name)).ok().map(|file| file.modified().unwrap()))
        });
        let mut rows: Vec<Row> = files.into_iter().flat_map(|(_, rows)| rows.clone()).collect();
        if self.mode.is_keyed() {
            rows = rows.into_iter().collect::<BTreeMap<_, _>>().into_iter().collect();
        }
        rows.sort_unstable();
        rows
    }

    /// The config and flags of a run, with sizes of chunks and checkpoints left to chance.
    fn keys(&mut self, crashes: bool) -> Value {
        let mut keys = self.mode.keys(&self.lake);
        keys["flags"] = json!(["--chunk-bytes", self.random.u16(1..200).to_string()]);
        keys["top"] = json!({"checkpoint_rows": self.random.u8(1..6), "threads": self.random.u8(1..4)});
        let stops_early = crashes && self.random.bool();
        if stops_early && matches!(self.mode, ReplaceAndDelete | ReplaceAndKeep | FileDate) {
            keys["max_records_per_run"] = self.random.u8(1..8).into();
        }
        keys
    }

    fn check(&self, mut held: Vec<Row>) {
        let wanted = self.what_the_files_say();
        if self.mode == Latest {
            held.retain(|(id, _)| wanted.iter().any(|row| row.0 == *id));
        }
        held.sort_unstable();
        assert_eq!(held, wanted, "{:?} in {}", self.mode, self.format);
    }
}

/// Where the rows go.
trait Warehouse {
    /// Runs the tap. A run that crashes ends at a moment of chance.
    fn sync(&mut self, world: &mut World, crashes: bool);
    fn rows(&self) -> Vec<Row>;
}

fn play<W: Warehouse>(modes: &[Mode], steps: usize, mut empty_warehouse: impl FnMut() -> W) {
    // MODEL_SEED plays other histories.
    let mut seed = std::env::var("MODEL_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 1000);
    for &mode in modes {
        for format in FORMATS {
            seed += 1;
            let mut warehouse = empty_warehouse();
            let mut world = World {
                lake: Lake::new(),
                random: Rng::with_seed(seed),
                mode,
                format,
                files: BTreeMap::new(),
                withdrawn: BTreeMap::new(),
                last_value: 0,
                is_loaded: false,
            };
            for step in 1..=steps {
                for _ in 0..world.random.u8(1..3) {
                    world.change_a_file();
                }
                let crashes = step < steps && world.random.u8(..5) < 2;
                warehouse.sync(&mut world, crashes);
                if !crashes {
                    world.check(warehouse.rows());
                    world.is_loaded = true;
                }
            }
        }
    }
}
