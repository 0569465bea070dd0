//! `expect`, `ready_marker` and the audit.

use serde_json::{Value, json};

use crate::excel::workbook;
use crate::support::{Lake, Run, gzip};

fn audit(run: &Run) -> Value {
    let records = run.messages("RECORD").into_iter().filter(|message| message["stream"] == "lakefiles_audit");
    records
        .map(|message| json!([message["record"]["file_path"], message["record"]["action"], message["record"]["rows"]]))
        .collect()
}

#[test]
fn a_trailer_is_checked_in_every_grid_and_is_one_of_the_footer_rows() {
    let keys = json!({"expect": {"trailer": r"^TRL\D+(\d+)"}});
    let cell = |text: &str| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    let sheet = |count| {
        format!(
            "<row>{}{}</row><row><c><v>1</v></c>{}</row><row>{}<c><v>{count}</v></c></row>",
            cell("id"),
            cell("v"),
            cell("x"),
            cell("TRL")
        )
    };
    let files = |count: u8| {
        let lines = format!("{{\"id\":1}}\nTRL {count}\n");
        [
            ("a.csv.gz", gzip(format!("id,v\r\n1,x\r\nTRL|00{count}\r\n\r\n").as_bytes())),
            ("a.jsonl", lines.into()),
            ("a.xlsx", workbook(&sheet(count), "")),
        ]
    };
    for ((name, right), (_, wrong)) in files(1).into_iter().zip(files(2)) {
        assert_eq!(Lake::with(name, right).sync(keys.clone()).column("id"), json!([1]), "{name}");
        assert!(
            Lake::with(name, wrong)
                .sync(keys.clone())
                .exits(1, &[name, "expect.trailer"])
                .messages("RECORD")
                .is_empty()
        );
    }
    let keys = json!({"expect": {"trailer": r"^TRL,(\d+)"}, "skip_footer": 1});
    assert_eq!(Lake::with("a.csv", "id,v\n1,x\n2,x\nTRL,2\n").sync(keys).column("id"), json!([1, 2]));
}

#[test]
fn expected_columns_go_by_header_or_name_and_may_come_late_in_json() {
    let keys = json!({"expect": {"columns": ["Order ID", "total_eur"]}, "max_sampling_read": 1});
    assert_eq!(Lake::with("a.csv", "Order ID,Total EUR\n1,2\n").sync(keys.clone()).counts(), json!({"t": 1}));
    let late = "{\"order_id\":1}\n".repeat(50) + "{\"total_eur\":2}\n";
    assert_eq!(Lake::with("a.jsonl", late).sync(keys).counts(), json!({"t": 51}));
}

#[test]
fn files_behind_a_failed_one_are_held_back_and_named() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,x\n");
    lake.put("b.csv", "id,v\n3,x\n").put("c.csv", "id,v\n4,x\n5,x\n");
    let run = lake.run(json!({"expect": {"min_rows": 2}, "top": {"audit": true}}));
    run.exits(1, &["held back behind the file that failed: c.csv"]);
    assert_eq!(audit(&run), json!([["b.csv", "failed", 0], ["c.csv", "held_back", 0], ["a.csv", "loaded", 2]]));
}

#[test]
fn too_many_deletions_stop_a_replacement_whole() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,x\n3,x\n");
    let keys = |share: f64, state: &Value| json!({"on_change": "replace", "on_missing": "delete", "expect": {"max_deleted_share": share}, "state": state});
    let state = lake.put("b.csv", "id,v\n4,x\n").run(keys(0.0, &Value::Null)).state();
    lake.put("a.csv", "id,v\n1,y\n2,y\n").remove("b.csv");
    let refused = lake.run(keys(0.49, &state));
    assert!(
        refused.exits(1, &["from 4 to 2"]).messages("RECORD").is_empty()
            && refused.messages("STATE")[0]["value"] == state
    );
    assert_eq!(lake.run(keys(0.5, &state)).counts(), json!({"t": 4}));
}

#[test]
fn a_marker_is_found_outside_the_search_prefix_and_never_loads() {
    let lake = Lake::with("in/sales_1.csv", "id,v\n1,x\n");
    lake.put("in/READY", "id,v\n9,x\n");
    assert_eq!(lake.run(json!({"ready_marker": "READY", "search_prefix": "in/sales"})).column("id"), json!([1]));
    assert_eq!(lake.run(json!({"ready_marker": "READY"})).column("id"), json!([1]));
}

#[test]
fn the_audit_is_in_the_catalog_and_counts_the_rows_of_a_file_that_fails_part_way() {
    let lake = Lake::with("a.json", r#"[{"id": 1}, {"id": 2}, {"id": oops}]"#);
    let mut catalog = lake.discover(json!({"top": {"audit": true}}));
    let run = lake.run(json!({"top": {"audit": true}, "catalog": catalog}));
    assert_eq!(audit(run.exits(1, &["2 row(s) of it were sent"])), json!([["a.json", "failed", 2]]));
    catalog["streams"][1]["metadata"][0]["metadata"]["selected"] = false.into();
    assert_eq!(audit(&lake.run(json!({"top": {"audit": true}, "catalog": catalog}))), json!([]));
}

#[test]
fn the_audit_of_a_rebuild_names_the_files_that_left_it() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let state = lake.put("b.csv", "id,v\n2,x\n").run(json!({"sync": "rebuild", "top": {"audit": true}})).state();
    let run = lake.remove("a.csv").run(json!({"sync": "rebuild", "top": {"audit": true}, "state": state}));
    assert_eq!(audit(&run), json!([["b.csv", "replaced", 1], ["a.csv", "deleted", 1]]));
}
