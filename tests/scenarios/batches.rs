//! BATCH messages and their files.

use serde_json::{Value, json};

use crate::support::Lake;

fn batch_config(lake: &Lake, format: &str, rows: u64) -> Value {
    json!({"encoding": {"format": format, "compression": "none"}, "storage": {"root": lake.path("../out")}, "batch_size": rows})
}

fn path_of(message: &Value) -> &str {
    message["manifest"][0].as_str().unwrap().strip_prefix("file://").unwrap()
}

#[test]
fn every_state_follows_exactly_the_batches_that_it_claims() {
    let lake = Lake::with("a.csv", (1..=200).fold("id,v\n".to_owned(), |text, id| format!("{text}{id},x\n")));
    let top = json!({"batch_config": batch_config(&lake, "jsonl", 30), "checkpoint_rows": 10, "threads": 2});
    let run = lake.run(json!({"top": top, "flags": ["--chunk-bytes", "500"]}));
    let mut announced = 0;
    for message in run.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        if message["type"] == "BATCH" {
            announced += std::fs::read_to_string(path_of(&message)).unwrap().lines().count();
        } else if message["type"] == "STATE" {
            assert_eq!(
                lake.run(json!({"state": message["value"]})).column("id"),
                (announced + 1..=200).collect::<Value>()
            );
        }
    }
    assert!(announced == 200 && run.messages("STATE").len() > 2);
}

#[test]
fn parquet_batches_hold_the_same_values() {
    let lake = Lake::with(
        "a.csv",
        "id,total,day,at,ok,note\n1,91234567890123456.78,2025-01-15,2025-01-15 08:30:00.250,true,\"a \"\"é\"\"\"\n2,,,,,\n",
    );
    let batch = &lake
        .run(json!({"lineage": false, "top": {"batch_config": batch_config(&lake, "parquet", 10)}}))
        .exits(0, &[])
        .messages("BATCH")[0];
    let again = Lake::with("a.parquet", std::fs::read(path_of(batch)).unwrap()).run(json!({}));
    assert_eq!(again.rows(), lake.run(json!({})).rows());
    assert!(again.out.contains("91234567890123456.78"));
}

#[test]
fn rebuilds_and_rejects_stay_records() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n,y\n3,z\n");
    let keys = |sync| json!({"sync": sync, "key_properties": ["id"], "rejects": true, "top": {"batch_config": batch_config(&lake, "jsonl", 10)}});
    assert_eq!(lake.run(keys("rebuild")).counts(), json!({"t": 2, "t_rejects": 1}));
    let run = lake.run(keys("incremental"));
    assert_eq!(
        (run.counts(), std::fs::read_to_string(path_of(&run.messages("BATCH")[0])).unwrap().lines().count()),
        (json!({"t_rejects": 1}), 2)
    );
}

#[test]
fn a_batch_that_cannot_be_stored_is_not_claimed() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let mut config = batch_config(&lake, "jsonl", 10);
    config["storage"]["prefix"] = "taken/".into();
    let run = lake.put("../out/taken", "a file, not a folder").run(json!({"top": {"batch_config": config}}));
    assert_eq!(run.exits(1, &["batch"]).state()["bookmarks"], json!({}));
}
