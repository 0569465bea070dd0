//! What earlier releases stored goes on with no row lost or doubled. `tests/services/test_load.py` has PostgreSQL's.

use serde_json::{Value, json};

use crate::support::{Lake, fixture};

fn saved(name: &str) -> Value {
    serde_json::from_slice(&fixture(name)).unwrap()
}

/// The file was written after a run with `max_records_per_run: 3` over the first two files.
#[test]
fn a_state_of_version_1_opens_whole() {
    let state = saved("state_v1.json");
    let lake = Lake::with("a.csv", "Order ID,day\n1,25/03/2025\n2,26/03/2025\n");
    lake.put("b.csv", "Order ID,day\n3,27/03/2025\n4,28/03/2025\n").put("c.csv", "Order ID,day\nfive,01/04/2025\n");
    let run = lake.sync(json!({"state": state}));
    assert_eq!(run.rows(), json!([{"order_id": 4, "day": "2025-03-28"}, {"order_id": null, "day": "2025-04-01"}]));
    assert_eq!(lake.remove("b.csv").remove("a.csv").sync(json!({"state": state})).column("day"), json!(["2025-04-01"]));
}

/// The release of state version 1 wrote it, after three rows of the one table and all of the other.
#[test]
fn version_1_knows_parquet_by_its_end() {
    let state = saved("state_v1_parquet.json");
    let lake = Lake::with("a.parquet", fixture("three_groups.parquet"));
    let whole = lake.run(json!({})).rows();
    assert_eq!(lake.run(json!({"state": state})).rows().as_array().unwrap()[..], whole.as_array().unwrap()[3..]);
    lake.put("copy.parquet", fixture("three_groups.parquet"));
    assert_eq!(lake.run(json!({"name": "whole", "duplicate_files": "skip", "state": state})).counts(), json!({}));
}

/// The file was written after a run with `max_records_per_run: 3` over the first two files.
#[test]
fn a_state_of_version_2_opens_whole() {
    let state = saved("state_v2.json");
    let run = Lake::with("b.csv", "id,v\n3,x\n4,x\n")
        .run(json!({"on_change": "replace", "on_missing": "delete", "state": state}));
    let row_ids = run.column("_row_id");
    let places: Vec<&str> = row_ids.as_array().unwrap().iter().map(|id| &id.as_str().unwrap()[17..]).collect();
    assert_eq!((run.column("id"), places), (json!([3, 4, null, null]), vec!["1", "2", "1", "2"]));
    assert_eq!(row_ids[2], "9fed0157ac0109ca-1");
}

/// Each table was stopped after one row. In the second, the first row of the file was taken for a header.
#[test]
fn a_file_that_version_1_left_part_way_resumes_only_below_the_same_header() {
    let lake = Lake::with("a.csv", "A-1001,1\nA-1002,2\nA-1003,3\n");
    for (name, column, ids) in [("same_header", "column_2", json!([2, 3])), ("other_header", "1", json!([2, 3]))] {
        let run = lake.sync(json!({"name": name, "on_change": "reload", "state": saved("state_v1_grids.json")}));
        assert_eq!(run.column(column), ids);
    }
    lake.run(json!({"name": "other_header", "state": saved("state_v1_grids.json")})).exits(1, &["on_change: reload"]);
}

#[test]
fn version_1_stops_only_where_a_key_would_look_otherwise() {
    let run = |path: &str, zip: &str, key: &str| {
        let keys = json!({
            "name": "looks", "path_columns": "k=(?<k>[^/]+)", "key_properties": [key], "state": saved("state_v1_grids.json"),
        });
        Lake::with(path, format!("zip,n\n{zip},1\n")).run(keys)
    };
    for (path, zip, key) in [("k=a/b.csv", "=\"01\"", "zip"), ("k=a%20b/b.csv", "x", "k")] {
        assert!(run(path, zip, key).exits(1, &[key, "start afresh"]).messages("RECORD").is_empty());
    }
    let other_key = run("k=a%20b/b.csv", "=\"01\"", "n");
    other_key.exits(0, &["column zip has values", "column k has values", "to_jsonb(list)"]);
    assert_eq!((other_key.column("zip"), other_key.column("k")), (json!(["01"]), json!(["a b"])));
    assert_eq!(run("k=a/b.csv", "x", "zip").column("zip"), json!(["x"]));
}

#[test]
fn a_header_that_version_1_had_twice_keeps_its_column() {
    let (lake, mut state) = (Lake::new(), saved("state_v1_grids.json"));
    for name in ["b.csv", "c.csv"] {
        let run = lake.put(name, format!("zip,Sum\n{name},2\n")).run(json!({"name": "looks", "state": state}));
        assert_eq!(run.rows(), json!([{"zip": name, "list": null, "sum_sum": 2}]));
        state = run.state();
    }
}

/// It was stopped after three rows.
#[test]
fn version_2_goes_on_inside_a_file() {
    let lake = Lake::with("a.csv.gz", fixture("two_ids.csv.gz"));
    lake.put("b.csv", "id,v\n3,x\n4,x\n5,x\n");
    let run = lake.sync(json!({"name": "part_way", "state": saved("state_v2_more.json")}));
    assert_eq!(run.column("id"), json!([4, 5]));
    assert_eq!(lake.sync(json!({"name": "part_way", "state": run.state()})).column("id"), json!([]));
}

#[test]
fn a_table_of_version_2_gains_no_key_follows_a_move_and_stops_at_a_correction() {
    let lake = Lake::with("a.csv.gz", fixture("two_ids.csv.gz"));
    let run = |state| lake.run(json!({"name": "part_way", "state": state}));
    lake.put("b.csv", "id,v\n3,x\n4,x\n5,x\n");
    let rest = run(saved("state_v2_more.json"));
    assert_eq!(rest.messages("SCHEMA")[0]["key_properties"], json!([]));
    assert!(!rest.out.contains("\"_row_id\""));

    lake.remove("a.csv.gz").put("archive/a.csv.gz", fixture("two_ids.csv.gz"));
    assert_eq!(run(saved("state_v2_more.json")).column("id"), json!([4, 5]));
    let moved = run(rest.state());
    assert_eq!(moved.column("id"), json!([]));

    lake.put("b.csv", "id,v\n3,x\n9,x\n5,x\n");
    let stopped = run(moved.state());
    assert!(stopped.exits(1, &["b.csv", "Start afresh", "keep the old table"]).messages("RECORD").is_empty());
}

/// The index has the ids 1, 2 and 3, each with the value x.
#[test]
fn an_index_of_format_1_gives_only_the_differences() {
    let (lake, state) = (Lake::with("a.csv", "id,v\n1,x\n2,y\n"), saved("state_v2_more.json"));
    let name = format!("../index/indexed.{}.lakeindex", state["bookmarks"]["indexed"]["index"]);
    let run = lake.put(&name, fixture("lakeidx1.lakeindex")).run(json!({
        "name": "indexed", "sync": "snapshot", "key_properties": ["id"], "index_path": "index", "state": state,
    }));
    assert_eq!((run.column("id"), run.column("v")), (json!([3, 2]), json!([null, "y"])));
    assert!(run.messages("ACTIVATE_VERSION").is_empty());
}

/// Meltano merges a new state into the old one, which keeps the keys that only the old one has.
#[test]
fn a_state_that_was_merged_into_one_of_version_2_opens() {
    let (lake, old) = (Lake::with("b.csv", "id,v\n3,x\n4,x\n"), saved("state_v2.json"));
    let mut merged = lake.run(json!({"on_change": "replace", "state": old})).state();
    merged["bookmarks"]["t"]["paths"] = old["bookmarks"]["t"]["paths"].clone();
    merged["bookmarks"]["t"]["schema"]["raw_paths"] = false.into();
    assert_eq!(lake.run(json!({"on_change": "replace", "state": merged})).column("id"), json!([]));
}

/// It was stopped after three rows.
#[test]
fn a_state_of_version_3_opens_whole() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,x\n");
    let run = lake.put("b.csv", "id,v\n3,x\n4,x\n").sync(json!({"state": saved("state_v3.json")}));
    assert_eq!(run.column("id"), json!([4]));
    let corrected = lake.put("a.csv", "id,v\n1,x\n7,x\n").sync(json!({"state": saved("state_v3.json")}));
    assert_eq!(corrected.column("id"), json!([4, 1, 7]));
}

fn copy_folder(from: &std::path::Path, to: &std::path::Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

/// It was loaded from these two files, one run each.
#[test]
fn a_delta_table_of_the_first_version_goes_on() {
    let lake = Lake::with("a.csv", "id,v\n1,10\n2,20\n3,30\n");
    let table = lake.put("b.csv", "id,v\n4,40\n").home.path().join("tables/t");
    copy_folder(&crate::support::project_file("tests/fixtures/delta_v1"), &table);
    lake.run(json!({"flags": ["--to", "tables"]})).exits(0, &["0 file(s) loaded"]);
    lake.put("a.csv", "id,v\n1,10\n3,30\n").run(json!({"flags": ["--to", "tables"]})).exits(0, &[]);
    assert_eq!(crate::model::delta::rows_of(&table), [(1, 10), (3, 30), (4, 40)]);
}

#[test]
fn a_released_table_keeps_its_records_until_it_is_reloaded() {
    let lake = Lake::with("c.json", r#"{"rows": [{"id": 5}, {"id": 6}]}"#);
    let keys = |state: Value, flags: Value| json!({"on_change": "replace", "state": state, "flags": flags});
    let mut released = saved("state_v2.json");
    released["bookmarks"]["t"]["schema"]["columns"][1] = json!({"name": "rows", "type": "array"});
    let kept = lake.run(keys(released, json!([])));
    assert_eq!(kept.column("rows"), json!([[{"id": 5}, {"id": 6}]]));
    let reloaded = lake.run(keys(kept.state(), json!(["--reload", "**"])));
    assert_eq!(reloaded.column("id"), json!([5, 6]));
    lake.put("d.json", r#"{"rows": [{"id": 7}]}"#);
    assert_eq!(lake.run(keys(reloaded.state(), json!([]))).column("id"), json!([7]));
}
