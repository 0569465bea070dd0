//! The ledger, case by case. `history` plays random ones.

use serde_json::{Value, json};

use crate::support::{Lake, START, fixture, gzip, zip};

#[test]
fn a_rewrite_that_keeps_size_and_time_is_seen() {
    let lake = Lake::new();
    let state = lake.put_at("a.csv", "id,v\n1,x\n2,x\n", START).sync(json!({})).state();
    let run = lake.put_at("a.csv", "id,v\n1,x\n3,x\n", START).sync(json!({"state": state}));
    assert_eq!(run.column("id"), json!([1, 3]));
}

#[test]
fn the_last_row_is_sent_again_only_if_it_grew() {
    for (grown, ids) in [("id,v\n1,x\n2,yz\n3,x\n", json!([2, 3])), ("id,v\n1,x\n2,y\r\n3,x\n", json!([3]))] {
        let lake = Lake::with("a.csv", "id,v\n1,x\n2,y");
        let state = lake.sync(json!({"on_change": "append"})).state();
        assert_eq!(lake.put("a.csv", grown).sync(json!({"on_change": "append", "state": state})).column("id"), ids);
    }
}

/// Alone, the title looks like the header of one column, and the real header like its first row.
#[test]
fn a_grown_file_that_now_reads_otherwise_loads_whole() {
    let lake = Lake::with("a.csv", "Log\nid,v\n");
    let first = lake.sync(json!({"on_change": "append"}));
    assert_eq!(first.column("log"), json!(["id,v"]));
    lake.put("a.csv", "Log\nid,v\n1,x\n2,y\n3,z\n");
    assert_eq!(lake.sync(json!({"on_change": "append", "state": first.state()})).column("id"), json!([1, 2, 3]));
}

#[test]
fn a_limit_resumes_inside_a_file_of_any_format() {
    let lines: String = (1..=3000).map(|id| format!("{{\"id\":{id}}}\n")).collect();
    let rows: String = (1..=3000).map(|id| format!(r#"<row r="{id}"><c r="A{id}"><v>{id}</v></c></row>"#)).collect();
    for (name, bytes) in [
        ("a.parquet", fixture("three_groups.parquet")),
        ("a.jsonl.gz", gzip(lines.as_bytes())),
        ("a.json", format!("[{}]", lines.trim().replace('\n', ",")).into_bytes()),
        ("a.zip", zip(&[("b.jsonl", &lines)])),
        ("a.xlsx", crate::excel::workbook(&rows, "")),
    ] {
        let (lake, mut state, mut seen) = (Lake::new(), Value::Null, Vec::new());
        for expected in [1300, 1300, 400, 0] {
            // Touching the file between the halves must not start it again.
            let run =
                lake.put(name, &bytes).run(json!({"max_records_per_run": 1300, "state": state, "field_names": ["id"]}));
            assert_eq!(
                (run.column("id").as_array().unwrap().len(), run.column("id")),
                (expected, run.column("_file_row")),
                "{name}"
            );
            seen.extend(run.column("id").as_array().unwrap().clone());
            state = run.state();
        }
        assert!(seen == (1..=3000).map(Value::from).collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn a_finished_archive_is_not_opened_and_its_members_are_remembered() {
    let lake = Lake::with("a.zip", zip(&[("b.csv", "id,v\n1,x\n")]));
    let idle = lake.run(json!({"state": lake.run(json!({})).state()}));
    // Had it been opened, its member would be counted as skipped.
    idle.exits(0, &["0 file(s) loaded, 0 skipped"]);
    lake.put("a.zip", zip(&[("b.csv", "id,v\n1,x\n"), ("c.csv", "id,v\n2,x\n")]));
    assert_eq!(lake.run(json!({"state": idle.state()})).column("id"), json!([2]));
}

#[test]
fn an_ignored_file_sends_no_row() {
    let lake = Lake::with("a.json", r#"[{"id": 1}, {"id": 2}, {"id": oops}]"#);
    let first = lake.put("b.json", r#"[{"id": 4}]"#).sync(json!({"invalid_format_action": "ignore"}));
    let second = lake.sync(json!({"invalid_format_action": "ignore", "state": first.state()}));
    assert_eq!((first.column("id"), second.exits(0, &["a.json"]).column("id")), (json!([4]), json!([])));
}

#[test]
fn a_failed_rebuild_activates_nothing_and_the_next_has_a_greater_version() {
    let keys = |state: Value| json!({"sync": "rebuild", "bad_values": "fail", "schema_overrides": {"id": {"type": "integer"}}, "state": state});
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let first = lake.run(keys(Value::Null));
    let failed = lake.put("b.csv", "id,v\n2,x\noops,x\n").run(keys(first.state()));
    assert!(failed.exits(1, &["b.csv"]).messages("ACTIVATE_VERSION").is_empty());
    let mended = lake.remove("b.csv").run(keys(failed.state()));
    assert_eq!(mended.column("id"), json!([1]));
    assert!(
        mended.messages("ACTIVATE_VERSION")[0]["version"].as_u64() > failed.messages("RECORD")[0]["version"].as_u64()
    );
}

#[test]
fn a_rebuild_waits_for_a_young_file() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    std::fs::write(lake.path("b.csv"), "id,v\n2,x\n").unwrap();
    let run = lake.run(json!({"sync": "rebuild", "min_age_seconds": 600}));
    assert!(
        run.exits(0, &["b.csv", "not rebuilt"]).messages("RECORD").is_empty()
            && run.messages("ACTIVATE_VERSION").is_empty()
    );
}

#[test]
fn files_past_the_horizon_never_load_again() {
    let lake = Lake::new();
    lake.put_at("old.csv", "id,v\n1,x\n", START).put_at("new.csv", "id,v\n2,x\n", START + 40 * 86_400);
    let state = lake.sync(json!({"lookback_days": 5})).state();
    assert_eq!(lake.sync(json!({"state": state})).exits(0, &["1 older than lookback_days"]).column("id"), json!([]));
}

#[test]
fn damaged_or_newer_state_exits_2() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let good = lake.sync(json!({})).state();
    let edited = |pointer: &str, value: Value| {
        let mut state = good.clone();
        *state.pointer_mut(pointer).unwrap() = value;
        state
    };
    lake.run(json!({"state": edited("/version", json!(4))})).exits(2, &["newer"]);
    let cut = &good["bookmarks"]["t"]["files"].as_str().unwrap()[8..];
    for state in [
        edited("/bookmarks/t/files", json!(cut)),
        edited("/bookmarks/t", json!({})),
        edited("/entries", json!({})),
        json!([1]),
        json!({"bookmarks": {"t": {"x": 1}}}),
    ] {
        assert!(lake.run(json!({"state": state})).exits(2, &["damaged", "start afresh"]).out.is_empty());
    }
}

#[test]
fn the_last_of_several_states_counts() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let first = lake.sync(json!({})).state();
    let second = lake.put("b.csv", "id,v\n2,x\n").sync(json!({"state": first})).state();
    let resume = |text: String| {
        std::fs::write(lake.path(".state"), text).unwrap();
        lake.run(json!({"flags": ["--state", lake.path(".state")]}))
    };
    assert_eq!(resume(format!("{first}\n{second}\n")).column("id"), json!([]));
    resume(format!("{first}\n{}", &second.to_string()[..40])).exits(2, &["damaged"]);
    resume(String::new()).exits(2, &["empty"]);
}

/// Uncompressed integers with the same bounds, so that any two such files have the same size and footer.
pub fn parquet_with(rows: i64, second: i64) -> Vec<u8> {
    let ids = arrow_array::Int64Array::from_iter_values((0..rows).map(|id| if id == 1 { second } else { id }));
    let batch = arrow_array::RecordBatch::try_from_iter([("id", std::sync::Arc::new(ids) as _)]).unwrap();
    let plain = parquet::file::properties::WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(plain)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn parquet_files_with_one_footer_are_not_taken_for_each_other() {
    let lake = Lake::with("a.parquet", parquet_with(9, 1));
    let state = lake.sync(json!({})).state();
    assert_eq!(lake.put("a.parquet", parquet_with(9, 5)).sync(json!({"state": state})).column("id")[1], 5);

    const ROWS: i64 = 10_000;
    let lake = Lake::with("a.parquet", parquet_with(ROWS, 1));
    let state = lake.run(json!({})).state();
    for (name, second) in [("b.parquet", 5), ("copy_of_a.parquet", 1), ("copy_of_b.parquet", 5)] {
        lake.put(name, parquet_with(ROWS, second));
    }
    let run = lake.run(json!({"duplicate_files": "skip", "state": state}));
    assert_eq!((run.counts(), &run.column("_file_path")[0]), (json!({"t": ROWS}), &json!("b.parquet")));
    assert_eq!(lake.run(json!({"sync": "rebuild"})).counts(), json!({"t": 2 * ROWS}));
}

#[test]
fn the_state_of_other_tables_is_carried_along() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let state = lake.sync(json!({})).state();
    let later = lake.sync(json!({"name": "u", "pattern": "a", "state": state}));
    assert_eq!(later.exits(0, &["no longer in the config"]).state()["bookmarks"]["t"], state["bookmarks"]["t"]);
}
