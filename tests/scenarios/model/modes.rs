//! Random histories under the settings that say outright what to do, such as `on_change: replace` and `sync: snapshot`.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::delta::Lakehouse;
use super::formats::{FORMATS, file_bytes};
use super::postgres::Database;
use super::singer::Pipeline;
use super::{Row, Warehouse, chunks_by_chance, first_seed};
use crate::support::Lake;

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
    /// The table at the last clean run, and whether a run has crashed since.
    last_true: Vec<Row>,
    has_crashed: bool,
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

    fn keys(&mut self, crashes: bool) -> Value {
        let mut keys = chunks_by_chance(self.mode.keys(&self.lake), &mut self.random);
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

/// `sync` runs the tap, and says whether that run crashes.
/// Each mode is played with that many of the formats. Only the reader differs between them, so a destination needs few.
fn play<W: Warehouse>(
    modes: &[Mode],
    formats: usize,
    steps: usize,
    mut empty_warehouse: impl FnMut(Mode) -> W,
    sync: fn(&mut W, &mut World, bool),
) {
    let mut seed = first_seed();
    for &mode in modes {
        for _ in 0..formats {
            let format = FORMATS[seed as usize % FORMATS.len()];
            seed += 1;
            let mut warehouse = empty_warehouse(mode);
            let mut world = World {
                lake: Lake::new(),
                random: Rng::with_seed(seed),
                mode,
                format,
                files: BTreeMap::new(),
                withdrawn: BTreeMap::new(),
                last_value: 0,
                is_loaded: false,
                last_true: Vec::new(),
                has_crashed: false,
            };
            for step in 1..=steps {
                for _ in 0..world.random.u8(1..3) {
                    world.change_a_file();
                }
                let crashes = step < steps && world.random.u8(..5) < 2;
                sync(&mut warehouse, &mut world, crashes);
                if !crashes {
                    world.check(warehouse.rows());
                    (world.is_loaded, world.last_true) = (true, world.what_the_files_say());
                }
                world.has_crashed = crashes;
            }
        }
    }
}

fn sync_over_singer(pipeline: &mut Pipeline, world: &mut World, crashes: bool) {
    let mut keys = world.keys(crashes);
    // Without an index, nothing shows that a change has reached the target and has then been undone.
    if world.mode.uses_versions() && world.has_crashed && world.what_the_files_say() == world.last_true {
        keys["flags"].as_array_mut().unwrap().extend(["--reload".into(), "**".into()]);
    }
    let run = pipeline.run(&world.lake, keys, crashes.then_some(&mut world.random)).unwrap();
    let schemas = run.exits(0, &[]).messages("SCHEMA");
    assert!(!world.mode.is_keyed() || schemas.len() <= 1);
}

fn load_into(database: &mut impl Warehouse, world: &mut World, crashes: bool) {
    let (keys, before) = (world.keys(crashes), database.rows());
    if let Some(run) = database.run(&world.lake, keys.clone(), crashes.then_some(&mut world.random)) {
        assert!(run.code == 0 || crashes && run.code == 1, "{}", run.err);
    }
    if let Some(verdict) = (!crashes).then(|| database.verify(&world.lake, keys)).flatten() {
        assert!(verdict.code == 0, "{:?} in {}: {}{}", world.mode, world.format, verdict.out, verdict.err);
    }
    if crashes && matches!(world.mode, Rebuild | Snapshot | Full) {
        let rows = database.rows();
        assert!(rows == before || rows == world.what_the_files_say(), "the table changed in part");
    }
}

#[test]
fn over_singer_the_table_is_what_the_files_say() {
    let modes =
        [ReplaceAndDelete, ReplaceAndKeep, Rebuild, RebuildByIndex, Snapshot, SnapshotByIndex, FileDate, Full, Latest];
    let pipeline =
        |mode: Mode| Pipeline { uses_versions: mode.uses_versions(), hides_surplus: true, ..Pipeline::default() };
    play(&modes, FORMATS.len(), 14, pipeline, sync_over_singer);
}

#[test]
#[ignore = "tests/services/test_load.py starts a server and runs it"]
fn in_postgres_the_table_is_what_the_files_say() {
    let modes = [ReplaceAndDelete, ReplaceAndKeep, Rebuild, Snapshot, FileDate, Full, Latest];
    play(&modes, 2, 9, |_| Database::with_new_schema(), load_into);
}

#[test]
fn in_delta_the_table_is_what_the_files_say() {
    let modes = [ReplaceAndDelete, ReplaceAndKeep, Rebuild, Snapshot, FileDate, Full, Latest];
    play(&modes, 2, 9, |_| Lakehouse::new(), load_into);
}
