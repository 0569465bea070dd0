//! Tables, the preview, `--init` and `--test`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Lake, Run, TAP};

const ROW: &str = "id,v\n1,x\n";

#[test]
fn a_catalog_is_matched_by_source_where_discovery_named_tables_otherwise() {
    let keys = |state: &Value, catalog: &Value| json!({"name": null, "pattern": "^(?<table>[^/]+)/", "state": state, "catalog": catalog});
    let lake = Lake::with("my_shop/a.csv", ROW);
    let state = lake.sync(keys(&Value::Null, &Value::Null)).state();
    lake.put_at("My Shop/a.csv", "id,v\n2,x\n3,x\n", 1000).put("my_shop/b.csv", ROW);
    let mut catalog = lake.discover(keys(&Value::Null, &Value::Null));
    assert_eq!(catalog["streams"][1]["metadata"][0]["metadata"]["lakefiles-source"], "my_shop");
    catalog["streams"][1]["metadata"][0]["metadata"]["selected"] = false.into();
    assert_eq!(lake.sync(keys(&state, &catalog)).counts(), json!({"my_shop_2": 2}));
}

#[test]
fn the_old_tap_crawls_one_table_a_folder() {
    let lake = Lake::with("in/sales/a.csv", ROW);
    lake.put("in/sales/b.csv", ROW).put("stock/a.csv", ROW);
    assert_eq!(
        lake.sync(json!({"crawl_config": true, "top": {"compat": "tap-spreadsheets-anywhere"}})).counts(),
        json!({"in_sales": 2, "stock": 1})
    );
    lake.run(json!({"crawl_config": true})).exits(2, &["compat"]);
}

#[test]
fn the_preview_fits_the_terminal_and_is_harmless() {
    let columns: Vec<String> = (0..12).map(|index| format!("a_rather_long_name_{index}")).collect();
    let lake = Lake::with(
        "a.csv",
        format!(
            "qty,{}\nN/A,\u{1b}[2J{}\n1{}\n",
            columns.join(","),
            ",配達配達配達配達配達配達配達配達配達".repeat(11),
            ",x".repeat(12)
        ),
    );
    for width in [80, 160] {
        let mut command = lake.command(json!({"flags": ["--preview"]}));
        command.env("COLUMNS", width.to_string());
        let shown = Run::of(command).exits(0, &[]).out.clone();
        assert!(shown.lines().all(|line| unicode_width::UnicodeWidthStr::width(line) <= width), "{shown}");
        assert!(
            columns.iter().all(|name| shown.contains(name)) && shown.contains("⚠ N/A") && !shown.contains('\u{1b}'),
            "{shown}"
        );
    }
}

#[test]
fn init_finds_tables_by_names_folders_and_headers() {
    let lake = Lake::with("events/year=2025/month=01/part-00001.jsonl", "{\"id\":1}\n");
    lake.put("events/year=2025/month=02/part-00007.jsonl", "{\"id\":2}\n")
        .put("shops/north.csv", ROW)
        .put("shops/south.csv", ROW);
    lake.put("sales_20250115.csv", ROW)
        .put("stock_20250115.csv", ROW)
        .put("report1.csv", ROW)
        .put("report2.csv", "a,b\n1,2\n");
    lake.put("api.json", r#"{"n": 2, "data": {"items": [{"id": 1}, {"id": 2}]}}"#)
        .put("README.md", "# Notes")
        .put("broken.xlsx", "PK\x03\x04");
    let tap = |arguments: &[&std::ffi::OsStr]| {
        let mut command = Command::new(TAP);
        command.args(arguments);
        Run::of(command)
    };
    let config = tap(&["--init".as_ref(), lake.path("").as_ref()]).exits(0, &["README.md", "broken.xlsx"]).json();
    lake.put("shops/west.csv", ROW);
    let run = tap(&["--config".as_ref(), lake.put("../made.json", config.to_string()).path("../made.json").as_ref()]);
    assert_eq!(
        run.counts(),
        json!({"api": 2, "events": 2, "report1": 1, "report2": 1, "sales": 1, "shops": 3, "stock": 1})
    );
    assert!(run.out.contains(r#""_file_date":"2025-02-01T00:00:00Z""#));
}

#[test]
fn the_test_flag_reads_one_file() {
    let keys = json!({"flags": ["--test"]});
    assert!(Lake::with("a.csv", ROW).run(keys.clone()).exits(0, &[]).out.contains("a.csv was read"));
    Lake::with("a.parquet", b"PAR1\0\0").run(keys.clone()).exits(1, &["a.parquet"]);
    Lake::new().run(keys).exits(1, &["No file matches"]);
}

#[test]
fn configs_merge_and_may_be_yaml() {
    let lake = Lake::with("a.csv", "id,v\n1,NO\n");
    lake.put("../more.yml", "defaults:\n  null_values: [NO]\n");
    let mut command = lake.command(json!({}));
    command.args(["--config", "more.yml"]);
    assert_eq!(Run::of(command).column("v"), json!([null]));
}

#[test]
fn config_errors_name_the_key_and_no_secret() {
    for (keys, word) in [
        (json!({"sync": "always"}), "file_date"),
        (json!({"sample_rate": 0}), "sample_rate"),
        (json!({"top": {"thread": 1}}), "threads"),
        (json!({"storage": {"password": ["hunter22"]}}), "storage.password"),
        (json!({"storage": {"pasword": "hunter22"}}), "password"),
        (json!({"path": "sftp://ann:hunter22/x@host/in"}), "percent-encode"),
        (json!({"per_table": {"t": {"glob": "*"}}}), "whole entry"),
        (json!({"sync": "rebuild", "top": {"shard": "1/2"}}), "shard"),
    ] {
        assert!(!Lake::new().run(keys).exits(2, &[word]).err.contains("hunter22"));
    }
}

#[test]
fn structured_logs_have_what_meltano_needs() {
    let run = Lake::with("a.csv", ROW).run(json!({"flags": ["--log-json"]}));
    let lines: Vec<Value> = run.err.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| {
        ["level", "pid", "logger_name", "ts", "thread_name", "app_name", "message"]
            .iter()
            .all(|key| !line[key].is_null())
    }));
    assert!(
        lines.iter().any(|line| line["metric_info"]["metric"] == "record_count" && line["metric_info"]["value"] == 1)
    );
}
