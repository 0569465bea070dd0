//! Corrections, withdrawals, snapshots and late files: the corners that the model does not reach.

use serde_json::{Value, json};

use crate::support::{Lake, Run, START, zip};

fn with(mut keys: Value, more: Value) -> Value {
    keys.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    keys
}

fn replacing(more: Value) -> Value {
    with(json!({"on_change": "replace", "on_missing": "delete"}), more)
}

fn indexed(lake: &Lake, more: Value) -> Value {
    with(json!({"sync": "snapshot", "key_properties": ["id"], "index_path": lake.home.path().join("index")}), more)
}

fn tombstones(run: &Run) -> Vec<Value> {
    let records = run.messages("RECORD").into_iter().map(|message| message["record"].clone());
    records.filter(|record| record["_sdc_deleted_at"].is_string()).collect()
}

#[test]
fn a_tombstone_has_the_id_of_its_row_and_the_log_says_what_the_target_needs() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,x\n");
    let first = lake.run(replacing(json!({})));
    assert_eq!(first.column("_sdc_deleted_at"), json!([null, null]));
    let second = lake.put("a.csv", "id,v\n9,x\n").run(replacing(json!({"state": first.state()})));
    assert_eq!(second.exits(0, &["1 tombstone(s)", "add_record_metadata"]).column("_row_id"), first.column("_row_id"));
    assert_eq!(tombstones(&second)[0].as_object().unwrap().len(), 2);
}

#[test]
fn a_reject_takes_away_the_row_that_had_its_place() {
    let lake = Lake::with("a.jsonl", "{\"id\":1}\n{\"id\":2}\n");
    let first = lake.run(replacing(json!({"rejects": true})));
    let second =
        lake.put("a.jsonl", "oops\n{\"id\":2}\n").run(replacing(json!({"rejects": true, "state": first.state()})));
    assert_eq!(
        tombstones(&second).iter().map(|record| &record["_row_id"]).collect::<Vec<_>>(),
        [&first.column("_row_id")[0]]
    );
}

#[test]
fn only_a_file_that_is_surely_gone_loses_its_rows() {
    let lake = Lake::with("a.zip", zip(&[("a.csv", "id,v\n1,x\n"), ("b.csv", "id,v\n2,x\n")]));
    let state = lake.put("c.csv", "id,v\n3,x\n").run(replacing(json!({}))).state();
    let deleted = |more: Value| tombstones(&lake.run(replacing(with(json!({"state": state}), more)))).len();
    assert_eq!(deleted(json!({})), 0);
    assert_eq!(deleted(json!({"exclude": "zip$"})), 0);
    assert_eq!(deleted(json!({"search_prefix": "c"})), 0);
    assert_eq!(deleted(json!({"start_date": "2030-01-01"})), 0);
    lake.put("a.zip", "PK broken");
    assert_eq!(deleted(json!({"invalid_format_action": "ignore"})), 0);
    lake.put("a.zip", "");
    assert_eq!(deleted(json!({})), 0);
    lake.put("a.zip", zip(&[("a.csv", "id,v\n1,x\n")]));
    assert_eq!(deleted(json!({})), 1);
    lake.remove("a.zip");
    assert_eq!(deleted(json!({})), 2);
}

#[test]
fn a_file_past_the_lookback_may_be_cleared_away() {
    let lake = Lake::with("old.csv", "id,v\n1,x\n");
    lake.put_at("new.csv", "id,v\n2,x\n", START + 40 * 86_400);
    let state = lake.run(replacing(json!({"lookback_days": 7}))).state();
    assert_eq!(lake.remove("old.csv").run(replacing(json!({"lookback_days": 7, "state": state}))).counts(), json!({}));
}

#[test]
fn a_table_whose_last_file_has_gone_is_emptied_even_if_discovery_no_longer_lists_it() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let state = lake.put("b.csv", "id,v\n2,x\n").run(replacing(json!({"mode": "each_file"}))).state();
    let catalog = lake.remove("a.csv").discover(replacing(json!({"mode": "each_file"})));
    let run = lake.run(replacing(json!({"mode": "each_file", "state": state, "catalog": catalog})));
    assert_eq!((run.counts(), tombstones(&run).len()), (json!({"a": 1}), 1));
}

#[test]
fn no_catalog_takes_away_the_key_or_the_mark_of_deletion() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let mut catalog = lake.discover(replacing(json!({})));
    for item in catalog["streams"][0]["metadata"].as_array_mut().unwrap().iter_mut().skip(2) {
        item["metadata"]["selected"] = false.into();
        item["metadata"]["inclusion"] = "available".into();
    }
    let record = &lake.run(replacing(json!({"catalog": catalog}))).messages("RECORD")[0]["record"];
    assert_eq!(
        record.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["id", "_rescued_data", "_row_id", "_sdc_deleted_at"]
    );
    catalog["streams"][0]["metadata"][0]["metadata"]["table-key-properties"] = json!(["id"]);
    lake.run(replacing(json!({"catalog": catalog}))).exits(2, &["snapshot"]);
}

#[test]
fn settings_that_cannot_go_together_exit_2() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    for (keys, word) in [
        (json!({"on_missing": "delete", "on_change": "append"}), "needs on_change: replace"),
        (json!({"overlap": "merge", "key_properties": ["id"]}), "overlap: merge"),
        (json!({"on_change": "replace", "sync": "latest"}), "sync: latest"),
        (json!({"sync": "snapshot", "top": {"shard": "1/2"}}), "shard"),
        (json!({"sync": "snapshot", "index_path": "i"}), "key_properties"),
        (json!({"key_properties": ["id"], "index_path": "i"}), "snapshot or rebuild"),
        (replacing(json!({"state": lake.run(json!({"lineage": false})).state()})), "Start afresh"),
        (json!({"overlap": "merge", "state": lake.run(json!({})).state()}), "keep the old table"),
    ] {
        lake.run(keys).exits(2, &[word]);
    }
}

#[test]
fn an_undated_snapshot_is_the_newest_archive_and_waits_until_it_is_ready() {
    let lake = Lake::with("old.csv", "id,v\n1,x\n");
    let keys = json!({"sync": "snapshot", "ready_marker": "{file}.done"});
    let first = lake.put("old.csv.done", "").run(keys.clone());
    lake.put("new.zip", zip(&[("a.csv", "id,v\n2,x\n"), ("b.csv", "id,v\n3,x\n")]));
    let keys = with(keys, json!({"state": first.state()}));
    assert_eq!((first.column("id"), lake.run(keys.clone()).column("id")), (json!([1]), json!([])));
    assert_eq!(lake.put("new.zip.done", "").run(keys).exits(0, &["ACTIVATE_VERSION"]).column("id"), json!([2, 3]));
}

#[test]
fn a_snapshot_is_not_replaced_by_an_error_page_or_by_nothing() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let keys = json!({"sync": "snapshot", "state": lake.run(json!({"sync": "snapshot"})).state()});
    for page in ["Error: query timed out\n", "{\"error\": \"timeout\"}", "\r\n"] {
        assert!(!lake.put("b.txt", page).run(keys.clone()).exits(1, &["b.txt", "error page"]).out.contains("ACTIVATE"));
    }
    lake.remove("a.csv").remove("b.txt").run(keys).exits(1, &["nothing is deleted"]);
}

#[test]
fn a_loaded_table_that_gains_an_index_does_one_versioned_run() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,x\n");
    let mut state = lake.run(json!({"sync": "snapshot", "key_properties": ["id"]})).state();
    for (records, activations) in [(2, 1), (0, 0)] {
        let run = lake.run(indexed(&lake, json!({"state": state})));
        assert_eq!((run.messages("RECORD").len(), run.messages("ACTIVATE_VERSION").len()), (records, activations));
        state = run.state();
    }
    assert_eq!(
        lake.run(indexed(&lake, json!({"state": state, "flags": ["--reload", "a.csv"]}))).column("id"),
        json!([1, 2])
    );
}

#[test]
fn an_index_keeps_keys_of_several_parts_and_sees_no_change_in_lineage() {
    let lake = Lake::with("nz/a_20260101.csv", "v,id,n\n1,\"a\"\"\n\",1\noops,b,1\n3,c,2\n");
    let more = json!({
        "key_properties": ["id", "n", "land"], "path_columns": r"^(?<land>\w+)/", "file_date_format": "yyyyMMdd",
        "schema_overrides": {"v": {"type": "integer"}},
    });
    let state = lake.run(indexed(&lake, more.clone())).state();
    lake.put("nz/a_20260102.csv", "v,id,n\n3,c,2\noops,b,1\n");
    let run = lake.run(indexed(&lake, with(more, json!({"state": state}))));
    assert_eq!(run.rows().as_array().unwrap().len(), 1);
    assert_eq!(
        [&run.column("id")[0], &run.column("n")[0], &run.column("land")[0]],
        [&json!("a\"\n"), &json!(1), &json!("nz")]
    );
}

#[test]
fn only_indexes_older_than_the_state_are_removed_and_a_damaged_one_sends_nothing() {
    let (lake, mut state) = (Lake::new(), Value::Null);
    let indexes = || std::fs::read_dir(lake.home.path().join("index")).unwrap().map(|entry| entry.unwrap().path());
    for day in 1..=4 {
        state = lake
            .put(&format!("{day}.csv"), format!("id,v\n{day},x\n"))
            .run(indexed(&lake, json!({"state": state})))
            .state();
        assert_eq!(indexes().count(), day.min(2));
    }
    let newest = indexes().max().unwrap();
    let mut bytes = std::fs::read(&newest).unwrap();
    bytes[30] ^= 1;
    std::fs::write(newest, bytes).unwrap();
    let run = lake.put("5.csv", "id,v\n5,x\n").run(indexed(&lake, json!({"state": state})));
    assert!(run.exits(1, &["index_path", "damaged"]).messages("RECORD").is_empty());
}

#[test]
fn a_rebuild_widens_a_type_only_for_a_value_that_needs_it() {
    let lake = Lake::with("a.csv", "id,amount\n1,100\n");
    let keys =
        json!({"sync": "rebuild", "max_sampling_read": 1, "state": lake.run(json!({"sync": "rebuild"})).state()});
    let type_after = |rows: &str, more: Value| {
        let run = lake.put("a.csv", format!("id,amount\n{rows}")).run(with(keys.clone(), more));
        let kind = run.messages("SCHEMA")[0]["schema"]["properties"]["amount"]["type"][0].clone();
        assert_eq!(run.err.contains("round or fail"), kind != "integer");
        kind
    };
    let late = "1,100\n".repeat(500) + "2,19.99\n";
    assert_eq!(type_after("1,100.00\n2,N/A\n", json!({})), "integer");
    assert_eq!(type_after(&late, json!({})), "number");
    assert_eq!(type_after(&late, json!({"sync": "snapshot"})), "integer");
    assert_eq!(type_after("1,some\n", json!({})), "string");
}

#[test]
fn a_keyed_table_knows_the_columns_of_files_that_were_not_sampled() {
    let lake = Lake::with("a.csv", "id,early\n1,x\n");
    lake.put("b.csv", format!("id,\n{}3,7\n", "2,\n".repeat(50))).put("c.csv", "id,v\n4,x\n");
    let run = lake.sync(json!({"key_properties": ["id"], "max_sampled_files": 1, "max_sampling_read": 1}));
    assert_eq!(
        (run.messages("SCHEMA").len(), &run.column("early")[0], &run.column("column_2")[51]),
        (1, &json!("x"), &json!(7))
    );
}

#[test]
fn a_late_file_is_told_of_where_the_newest_value_cannot_win() {
    let lake = Lake::with("o_20260103.csv", "id,v\n1,shipped\n");
    let keys = |sync: &str, state: Value| json!({"sync": sync, "key_properties": ["id"], "file_date_format": "yyyyMMdd", "state": state});
    let state = lake.put("o_20260105.csv", "id,v\n2,paid\n").run(keys("file_date", Value::Null)).state();
    lake.put("o_20260102.csv", "id,v\n1,paid\n");
    for sync in ["incremental", "file_date"] {
        let run = lake.run(keys(sync, state.clone()));
        assert_eq!((run.column("v"), run.err.contains("WARNING")), (json!(["paid", "shipped", "paid"]), false));
    }
    lake.remove("o_20260103.csv").run(keys("file_date", state)).exits(0, &["are gone"]);
}

#[test]
fn latest_names_the_parts_that_it_leaves_out() {
    let lake = Lake::with("c_20260101_1.csv", "id,v\n1,x\n");
    lake.put("c_20260101_2.csv", "id,v\n2,x\n")
        .run(json!({"sync": "latest", "file_date_format": "yyyyMMdd"}))
        .exits(0, &["c_20260101_1.csv", "snapshot"]);
}

#[test]
fn the_preview_shows_what_would_be_replaced_and_removed() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,x\n");
    let state = lake.put("b.csv", "id,v\n3,x\n").run(replacing(json!({}))).state();
    lake.put("a.csv", "id,v\n1,y\n").remove("b.csv");
    let preview = lake.run(replacing(json!({"state": state, "flags": ["--preview", "--format", "json"]}))).json();
    let files = preview["groups"][0]["files"].as_array().unwrap();
    let shown: Vec<Value> = files.iter().map(|file| json!([file["path"], file["action"], file["reason"]])).collect();
    assert_eq!(
        json!(shown),
        json!([["a.csv", "replace", "changed; it had 2 row(s)"], ["b.csv", "remove", "its 1 row(s) leave the table"]])
    );
}

#[test]
fn a_value_that_comes_back_wins_although_its_file_is_a_copy() {
    let lake = Lake::with("1.csv", "id,v\n1,open\n");
    lake.put("2.csv", "id,v\n1,closed\n").put("3.csv", "id,v\n1,open\n");
    assert_eq!(lake.run(json!({"sync": "rebuild", "key_properties": ["id"]})).column("v"), json!(["closed", "open"]));
}

#[test]
fn an_error_page_that_came_first_does_not_keep_the_real_file_out() {
    let lake = Lake::with("a.csv", "Error: query timed out\n");
    let state = lake.run(json!({"sync": "snapshot"})).state();
    assert_eq!(
        lake.put("b.csv", "id,v\n1,x\n").run(json!({"sync": "snapshot", "state": state})).rows(),
        json!([{"id": 1, "v": "x"}])
    );
}
