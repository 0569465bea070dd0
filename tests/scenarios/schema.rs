//! Columns: their names, their arrival, and their selection.

use serde_json::json;

use crate::support::{Lake, deselect};

#[test]
fn colliding_headers_keep_their_columns_across_runs_and_catalogs() {
    let lake = Lake::with("a.csv", "Price ($),Price (€)\n1,2\n");
    let state = lake.sync(json!({})).state();
    lake.remove("a.csv").put("b.csv", "PRICE (€),price ($)\n20,10\n");
    let expected = json!([{"price": 10, "price_2": 20}]);
    assert_eq!(lake.sync(json!({"state": state})).rows(), expected);
    assert_eq!(lake.sync(json!({"state": state, "catalog": lake.discover(json!({}))})).rows(), expected);
}

#[test]
fn a_source_column_never_takes_an_own_name() {
    let run = Lake::with("a.csv", "_file_date,_FILE_ROW,%\nx,y,z\n").sync(json!({}));
    let record = &run.messages("RECORD")[0]["record"];
    assert_eq!(
        [&record["_file_date_2"], &record["_file_row_2"], &record["column_3"], &record["_file_row"]],
        [&json!("x"), &json!("y"), &json!("z"), &json!(1)]
    );
}

#[test]
fn a_late_value_under_a_blank_name_is_a_new_column() {
    let lake = Lake::with("a.csv", "id,v,\n1,x,\n2,x,\n3,x,7\n4,x,7.5\n");
    let run = lake.sync(json!({"sample_rate": 1, "max_sampling_read": 2}));
    assert_eq!(
        (run.messages("SCHEMA").len(), run.type_of("column_3"), run.column("column_3")),
        (2, json!("number"), json!([null, null, 7, 7.5]))
    );
}

#[test]
fn a_deselected_column_appears_nowhere_and_stays_deselected() {
    let lake = Lake::with("a.csv", "id,ssn\n1,hush-1\n2,hush-2,hush-3\n,hush-4\n");
    let keys = json!({"key_properties": ["id"], "rejects": true});
    let mut first = keys.clone();
    first["catalog"] = deselect(lake.discover(keys.clone()), "ssn");
    let run = lake.sync(first);
    assert_eq!(
        run.exits(0, &["2 raw text(s) or stray value(s) were withheld"]).counts(),
        json!({"t": 2, "t_rejects": 1})
    );
    let later = lake.put("b.csv", "id,SSN,extra\n5,hush-5,hush-6\n").sync(json!({"state": run.state()}));
    assert_eq!(later.exits(0, &["extra is left out"]).rows(), json!([{"id": 5}]));
    assert!(![run.out, run.err, later.out, later.err].concat().contains("hush"));
}

#[test]
fn a_rename_added_later_sends_the_header_to_its_new_column() {
    let lake = Lake::with("a.csv", "Cust No,v\n1,x\n");
    let state = lake.sync(json!({})).state();
    let run = lake.put("b.csv", "Cust No,v\n2,x\n").sync(json!({"state": state, "rename": {"Cust No": "customer"}}));
    assert_eq!(run.rows(), json!([{"cust_no": null, "v": "x", "customer": 2}]));
}

#[test]
fn an_unknown_key_column_is_an_error_in_discovery_too() {
    Lake::with("a.csv", "id,v\n1,x\n")
        .run(json!({"key_properties": ["nope"], "flags": ["--discover"]}))
        .exits(2, &["nope", "id, v"]);
}

#[test]
fn the_old_tap_loses_zeros_but_they_are_rescued() {
    let run = Lake::with("a.csv", "Zip Code,v\n00731,x\n")
        .sync(json!({"top": {"compat": "tap-spreadsheets-anywhere"}, "bad_values": "fail"}));
    assert_eq!((run.column("zip_code"), run.rescued()), (json!([731]), json!([{"zip_code": "00731"}])));
}

#[test]
fn nothing_in_a_schema_is_known_to_crash_target_postgres() {
    let run = Lake::with("a.jsonl", "{\"xmin\":1,\"grid\":[[1,2],[3]]}\n").sync(json!({}));
    assert_eq!(run.rows(), json!([{"xmin_": 1, "grid": [[1, 2], [3]]}]));
    assert_eq!(run.messages("SCHEMA")[0]["schema"]["properties"]["grid"], json!({"type": ["array", "null"]}));
}

#[test]
fn many_files_with_a_new_column_each_share_few_schemas() {
    let lake = Lake::new();
    for number in 0..200 {
        lake.put_at(&format!("{number:03}.csv"), format!("id,c{number}\n{number},{number}.5\n"), 1_000_000 + number);
    }
    let run = lake.sync(json!({"max_sampled_files": 1}));
    assert!(run.messages("SCHEMA").len() < 25, "{} SCHEMA messages", run.messages("SCHEMA").len());
    let mut known = json!({});
    let mut number = 0;
    for line in run.out.lines() {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        if message["type"] == "SCHEMA" {
            known = message["schema"]["properties"].clone();
        } else if message["type"] == "RECORD" {
            let column = format!("c{number}");
            assert_eq!(message["record"][&column], f64::from(number) + 0.5);
            assert_eq!(known[&column]["type"][0], "number");
            number += 1;
        }
    }
    assert_eq!(number, 200);
}
