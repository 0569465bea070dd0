//! Delta tables in a folder under `--load`. The tap is killed at any moment.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;
use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Row, Version, Warehouse, verify_at};
use crate::support::{Lake, Run};

pub struct Lakehouse {
    root: TempDir,
    /// How long the last clean run took.
    usual_time: Duration,
}

impl Lakehouse {
    pub fn new() -> Self {
        Self { root: TempDir::new().unwrap(), usual_time: Duration::from_millis(100) }
    }
}

/// These columns of each row, by a reading of the log that shares no code with the tap. A time is given in days.
fn numbers_of<const N: usize>(table: &Path, columns: [&str; N]) -> Vec<[Option<i64>; N]> {
    let mut files = BTreeSet::new();
    for commit in
        (0..).map_while(|version| fs::read_to_string(table.join(format!("_delta_log/{version:020}.json"))).ok())
    {
        for action in commit.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            if let Some(path) = action["add"]["path"].as_str() {
                assert!(files.insert(path.to_owned()));
            } else if let Some(path) = action["remove"]["path"].as_str() {
                assert!(files.remove(path));
            }
        }
    }
    let mut rows = Vec::new();
    for record in
        files.iter().flat_map(|path| SerializedFileReader::new(File::open(table.join(path)).unwrap()).unwrap())
    {
        let record = record.unwrap();
        rows.push(columns.map(|wanted| match record.get_column_iter().find(|(name, _)| *name == wanted) {
            Some((_, Field::Long(number))) => Some(*number),
            Some((_, Field::TimestampMicros(micros))) => Some(micros / 86_400_000_000),
            Some((_, Field::Null)) => None,
            other => panic!("{wanted} is {other:?}"),
        }));
    }
    rows.sort_unstable();
    rows
}

pub fn rows_of(table: &Path) -> Vec<Row> {
    numbers_of(table, ["id", "v"]).into_iter().map(|[id, value]| (id.unwrap(), value.unwrap())).collect()
}

impl Warehouse for Lakehouse {
    fn run(&mut self, lake: &Lake, mut keys: Value, crash: Option<&mut Rng>) -> Option<Run> {
        keys["flags"].as_array_mut().unwrap().push("--load".into());
        keys["top"]["destination"] = json!({"url": self.root.path()});
        let (began, crashes) = (Instant::now(), crash.is_some());
        let mut tap = lake.command(keys).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if let Some(random) = crash {
            std::thread::sleep(self.usual_time.mul_f64(random.f64()));
            tap.kill().unwrap();
        }
        let done = tap.wait_with_output().unwrap();
        if !crashes {
            self.usual_time = began.elapsed();
        }
        done.status.code().is_some().then(|| Run::ended(done))
    }

    fn start_afresh(&mut self) {
        *self = Self::new();
    }

    fn verify(&self, lake: &Lake, keys: Value) -> Option<Run> {
        verify_at(json!({"url": self.root.path()}), lake, keys)
    }

    fn versions(&self) -> Vec<Version> {
        let rows = numbers_of(&self.root.path().join("t_history"), ["id", "v", "_valid_from", "_valid_to"]);
        rows.into_iter().map(|[id, value, from, to]| ((id.unwrap(), value.unwrap()), from.unwrap(), to)).collect()
    }

    fn rows(&self) -> Vec<Row> {
        rows_of(&self.root.path().join("t"))
    }
}
