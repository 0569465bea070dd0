//! Snapshots that come in any order, with corrections, give the history that they give in date order.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use super::delta::Lakehouse;
use super::formats::file_bytes;
use super::postgres::Database;
use super::{Row, Version, Warehouse, chunks_by_chance, first_seed};
use crate::support::Lake;

/// The last day of 2025, since 1970.
const DAY_ZERO: i64 = 20_453;

fn history_of(snapshots: &BTreeMap<i64, Vec<Row>>) -> Vec<Version> {
    let mut versions: Vec<Version> = Vec::new();
    for (day, rows) in snapshots {
        for (_, _, end) in versions.iter_mut().filter(|(row, _, end)| end.is_none() && !rows.contains(row)) {
            *end = Some(DAY_ZERO + day);
        }
        let open = open_rows(&versions);
        versions.extend(rows.iter().filter(|row| !open.contains(row)).map(|row| (*row, DAY_ZERO + day, None)));
    }
    versions.sort_unstable();
    versions
}

fn open_rows(versions: &[Version]) -> Vec<Row> {
    versions.iter().filter(|(_, _, end)| end.is_none()).map(|(row, ..)| *row).collect()
}

/// With `commits_together`, not even a kill may part the table from its history.
fn play<W: Warehouse>(histories: u64, commits_together: bool, empty_warehouse: fn() -> W) {
    for seed in first_seed()..first_seed() + histories {
        let (lake, mut random, mut warehouse) = (Lake::new(), Rng::with_seed(seed), empty_warehouse());
        let mut snapshots = BTreeMap::new();
        for step in (0..9).rev() {
            for _ in 0..random.u8(1..3) {
                // Few ids and values, so that rows stay, leave and come back.
                let ids: Vec<i64> = (0..6).filter(|id| *id == 0 || random.u8(..4) > 0).collect();
                let rows: Vec<Row> = ids.into_iter().map(|id| (id, random.i64(7..9))).collect();
                let day = random.i64(1..9);
                lake.put(&format!("c_2026010{day}.csv"), file_bytes("csv", "data", &rows));
                snapshots.insert(day, rows);
            }
            let keys = json!({"sync": "snapshot", "file_date_format": "yyyyMMdd", "key_properties": ["id"], "history": true,
                              "expect": {"max_deleted_share": 1}});
            let (keys, crashes) = (chunks_by_chance(keys, &mut random), step > 0 && random.u8(..5) < 2);
            let run = warehouse.run(&lake, keys.clone(), crashes.then_some(&mut random));
            if !crashes {
                run.unwrap().exits(0, &[]);
                warehouse.verify(&lake, keys).unwrap().exits(0, &[]);
                assert_eq!(warehouse.versions(), history_of(&snapshots), "seed {seed}");
            }
            if !crashes || commits_together {
                assert_eq!(warehouse.rows(), open_rows(&warehouse.versions()), "seed {seed}");
            }
        }
    }
}

#[test]
#[ignore = "tests/services/test_load.py starts a server and runs it"]
fn in_postgres_the_history_is_that_of_the_dates() {
    play(6, true, Database::with_new_schema);
}

#[test]
fn in_delta_the_history_is_that_of_the_dates() {
    play(6, false, Lakehouse::new);
}
