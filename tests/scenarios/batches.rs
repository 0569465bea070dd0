//! BATCH messages and their files.

use std::fs::File;
use std::io::Read;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Int64Type};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use crate::support::{Lake, Run};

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

fn lines_of(run: &Run) -> Vec<Value> {
    let texts = run.exits(0, &[]).messages("BATCH").into_iter().map(|batch| std::fs::read_to_string(path_of(&batch)));
    texts.map(Result::unwrap).collect::<String>().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The records that the tap finds in its own Parquet batches, without its columns.
fn read_back(run: &Run) -> Value {
    let files = run.exits(0, &[]).messages("BATCH").into_iter().map(|batch| std::fs::read(path_of(&batch)).unwrap());
    files.flat_map(|bytes| Lake::with("a.parquet", bytes).run(json!({})).rows().as_array().unwrap().clone()).collect()
}

fn parquet_types(batch: &Value) -> Vec<String> {
    let file = ParquetRecordBatchReaderBuilder::try_new(File::open(path_of(batch)).unwrap()).unwrap();
    file.schema().fields().iter().map(|field| field.data_type().to_string()).collect()
}

#[test]
fn rejects_stay_records() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n,y\n3,z\n");
    let top = json!({"batch_config": batch_config(&lake, "jsonl", 10)});
    let run = lake.run(json!({"key_properties": ["id"], "rejects": true, "top": top}));
    assert_eq!((run.counts(), lines_of(&run).len()), (json!({"t_rejects": 1}), 2));
}

#[test]
fn the_batches_of_a_rebuild_hold_its_version_and_come_before_it_is_activated() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,y\n3,z\n");
    for sync in ["rebuild", "snapshot"] {
        let run = lake.run(json!({"sync": sync, "top": {"batch_config": batch_config(&lake, "jsonl", 2)}}));
        let version = &run.messages("ACTIVATE_VERSION").pop().unwrap()["version"];
        let versions: Vec<Value> = lines_of(&run).iter().map(|row| row["_sdc_table_version"].clone()).collect();
        assert_eq!((versions, run.counts()), (vec![version.clone(); 3], json!({})));
        assert!(run.out.rfind("\"BATCH\"") < run.out.rfind("ACTIVATE_VERSION"));
    }
}

#[test]
fn tombstones_go_in_the_batches() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,y\n3,z\n");
    let keys = |format, state| json!({"state": state, "top": {"batch_config": batch_config(&lake, format, 10)}});
    let state = lake.run(keys("jsonl", json!(null))).state();
    lake.put("a.csv", "id,v\n1,x\n3,z\n");
    let [lines, parquet] = ["jsonl", "parquet"].map(|format| lake.run(keys(format, state.clone())));
    let rows = lines_of(&lines).into_iter().map(|row| (row["id"].as_i64(), row["_sdc_deleted_at"].is_string()));
    assert_eq!(rows.collect::<Vec<_>>(), [(Some(1), false), (Some(3), false), (None, true)]);
    let rows = read_back(&parquet);
    assert_eq!(
        rows.as_array().unwrap().iter().map(|row| row["id"].as_i64()).collect::<Vec<_>>(),
        [Some(1), Some(3), None]
    );
    assert_eq!([lines.counts(), parquet.counts()], [json!({}), json!({})]);
}

#[test]
fn batch_files_share_the_schema_that_holds_the_sample() {
    let lake = Lake::with("a.csv", "id,price\n1,1.5\n2,2.5\n3,1.255\n4,7\n");
    let run = lake.run(json!({"top": {"batch_config": batch_config(&lake, "parquet", 2)}}));
    let types: Vec<_> = run.messages("BATCH").iter().map(parquet_types).collect();
    assert!(types.len() == 2 && types[0] == types[1] && !run.err.contains("WARNING"), "{types:?} {}", run.err);
    let prices: Vec<f64> =
        read_back(&run).as_array().unwrap().iter().map(|row| row["price"].as_f64().unwrap()).collect();
    assert_eq!(prices, [1.5, 2.5, 1.255, 7.0]);
}

#[test]
fn a_value_beyond_the_sample_widens_later_batches_with_a_warning() {
    let mut text = (1..=3000).fold("id,price\n".to_owned(), |text, id| format!("{text}{id},1.5\n"));
    text.push_str("3001,0.12345678901234\n");
    let lake = Lake::with("a.csv", text);
    let run =
        lake.run(json!({"max_sampling_read": 1, "top": {"batch_config": batch_config(&lake, "parquet", 10_000)}}));
    let rows = read_back(run.exits(0, &["WARNING", "price"]));
    assert_eq!((rows.as_array().unwrap().len(), rows[3000]["price"].as_f64()), (3001, Some(0.12345678901234)));
}

#[test]
fn every_codec_gives_the_same_rows_and_leaves_only_the_announced_files() {
    let lake = Lake::with("a.csv", (1..=50).fold("id,v\n".to_owned(), |text, id| format!("{text}{id},é{id}\n")));
    let mut announced = 0;
    for codec in ["none", "gzip", "snappy", "zstd"] {
        let mut config = batch_config(&lake, "parquet", 20);
        config["encoding"]["compression"] = codec.into();
        let run = lake.run(json!({"lineage": false, "top": {"batch_config": config}}));
        assert_eq!(read_back(&run), lake.run(json!({})).rows(), "{codec}");
        announced += run.messages("BATCH").len();
    }
    assert_eq!((std::fs::read_dir(lake.path("../out")).unwrap().count(), announced), (12, 12));
    let mut config = batch_config(&lake, "jsonl", 20);
    config["encoding"]["compression"] = "snappy".into();
    lake.run(json!({"top": {"batch_config": config}})).exits(2, &["snappy", "parquet"]);
}

#[test]
fn packed_lines_are_whole_wherever_a_file_ends() {
    let lake = Lake::with("a.csv", (1..=500).fold("id,v\n".to_owned(), |text, id| format!("{text}{id},x\n")));
    let mut config = batch_config(&lake, "jsonl", 70);
    config["encoding"]["compression"] = "gzip".into();
    let run = lake.run(json!({"top": {"batch_config": config, "threads": 3}, "flags": ["--chunk-bytes", "300"]}));
    let mut text = String::new();
    for batch in run.exits(0, &[]).messages("BATCH") {
        flate2::read::MultiGzDecoder::new(File::open(path_of(&batch)).unwrap()).read_to_string(&mut text).unwrap();
    }
    let ids: Value = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].take()).collect();
    assert_eq!(ids, (1..=500).collect::<Value>());
}

#[test]
fn arrow_batches_are_typed_ipc_files() {
    let lake = Lake::with("a.csv", "id,price,day\n1,1.25,2025-01-15\n2,,2025-01-16\n");
    let run = lake.run(json!({"top": {"batch_config": batch_config(&lake, "arrow", 10)}}));
    let batch = &run.exits(0, &[]).messages("BATCH")[0];
    assert_eq!(batch["encoding"]["format"], "arrow");
    let mut file = arrow_ipc::reader::FileReader::try_new(File::open(path_of(batch)).unwrap(), None).unwrap();
    let [columns, last] = [(); 2].map(|()| file.next().unwrap().unwrap());
    let price = columns["price"].as_primitive::<Decimal128Type>().value_as_string(0);
    assert_eq!([&columns, &last].map(|batch| batch["id"].as_primitive::<Int64Type>().value(0)), [1, 2]);
    assert_eq!((price.parse(), last["price"].is_null(0)), (Ok(1.25), true));
    assert_eq!(columns["day"].as_primitive::<Date32Type>().value(0), 20103);
}

#[test]
fn a_batch_that_cannot_be_stored_is_not_claimed() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let mut config = batch_config(&lake, "jsonl", 10);
    config["storage"]["prefix"] = "taken/".into();
    let run = lake.put("../out/taken", "a file, not a folder").run(json!({"top": {"batch_config": config}}));
    assert_eq!(run.exits(1, &["batch"]).state()["bookmarks"], json!({}));
}
