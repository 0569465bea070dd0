//! What a table does by itself when people change its files. `model::people` plays random histories of it.

use serde_json::{Value, json};

use crate::init::workbook_of_sheets;
use crate::support::{Lake, Run, deselect, fixture, gzip, zip};

fn ids(ids: impl IntoIterator<Item = u32>) -> String {
    ids.into_iter().fold("id,v\n".to_owned(), |text, id| format!("{text}{id},x\n"))
}

fn run_after(lake: &Lake, last: &Run) -> Run {
    lake.run(json!({"state": last.state()}))
}

#[track_caller]
fn sends_nothing(run: Run) -> Run {
    assert_eq!(run.column("id"), json!([]), "{}", run.err);
    run
}

#[test]
fn a_touched_and_a_moved_file_of_any_format_load_nothing() {
    for (name, bytes) in [
        ("a.csv.xz", fixture("two_rows.csv.xz")),
        ("a.xls", fixture("small.xls")),
        ("a.xlsb", fixture("small.xlsb")),
        ("a.ods", fixture("small.ods")),
        ("a.parquet.gz", gzip(&fixture("three_groups.parquet"))),
        ("a.html", b"<table><tr><th>id<th>v<tr><td>1<td>x</table><p>The end".to_vec()),
    ] {
        let lake = Lake::with(name, &bytes);
        let first = lake.run(json!({}));
        let touched = sends_nothing(run_after(lake.put(name, &bytes), &first));
        sends_nothing(run_after(lake.remove(name).put(&format!("done/{name}"), &bytes), &touched));
    }
}

#[test]
fn a_file_that_is_not_read_to_its_end_is_known_again() {
    let text = format!("id,v\n1,x\nEnd,\n{}", "2,x\n".repeat(200_000));
    let lake = Lake::with("a.csv", &text);
    let first = lake.run(json!({"stop_at": "^End"}));
    sends_nothing(
        lake.remove("a.csv").put("done/a.csv", &text).run(json!({"stop_at": "^End", "state": first.state()})),
    );
}

#[test]
fn the_same_rows_saved_otherwise_load_nothing() {
    let lake = Lake::with("a.csv", ids(1..4));
    let first = lake.run(json!({}));
    let again = sends_nothing(run_after(lake.put("a.csv", "\u{feff}v;id\r\n\"x\";1\r\nx;2\r\nx;3\r\n"), &first));
    let book = workbook_of_sheets(&[("Sheet1", &ids(1..4))]);
    let as_workbook = run_after(lake.remove("a.csv").put("a.xlsx", book), &again);
    let places: Vec<Value> = as_workbook.column("_row_id").as_array().unwrap().clone();
    assert_eq!(json!(places), first.column("_row_id"), "they must overwrite the old rows");
}

#[test]
fn another_word_tells_equal_files_apart_only_while_both_are_there() {
    let lake = Lake::with("north/sales.csv", ids([1]));
    let first = lake.put("south/sales.csv", ids([1])).put("backup/north/sales.csv", ids([1])).run(json!({}));
    assert_eq!(first.column("_file_path"), json!(["north/sales.csv", "south/sales.csv"]));
    sends_nothing(run_after(lake.remove("south/sales.csv").put("west/sales.csv", ids([1])), &first));
}

#[test]
fn a_loaded_file_that_moves_onto_a_like_one_is_a_stop() {
    let lake = Lake::with("pay.csv", ids([1, 2, 3]));
    let first = lake.put("pay east.csv", ids([1, 2, 4])).run(json!({}));
    assert_eq!(first.column("id"), json!([1, 2, 3, 1, 2, 4]));
    lake.remove("pay east.csv").put("pay.csv", ids([1, 2, 4]));
    let stopped = run_after(&lake, &first);
    stopped.exits(1, &["pay.csv", "on_change: reload", "on_change: replace"]);
    sends_nothing(lake.run(json!({"on_change": "reload", "state": stopped.state()})));
    let replaced = lake.run(json!({"on_change": "replace", "state": stopped.state()}));
    assert_eq!(replaced.column("id"), json!([null, null, null]));
    assert_eq!(replaced.column("_row_id")[0], first.column("_row_id")[0]);
}

#[test]
fn a_renamed_folder_sends_no_row() {
    let lake = Lake::new();
    for id in 0..300 {
        lake.put(&format!("in/part_{id}.csv"), ids([id % 7]));
    }
    let first = lake.run(json!({}));
    assert_eq!(first.counts(), json!({"t": 300}));
    std::fs::rename(lake.path("in"), lake.path("2026 closed")).unwrap();
    sends_nothing(run_after(&lake, &first));
}

#[test]
fn a_window_of_days_in_any_order_has_slid() {
    let days = |days: &[u8]| days.iter().fold("shop,day\n".to_owned(), |text, day| format!("{text}a,2026-01-0{day}\n"));
    let lake = Lake::with("a.csv", days(&[3, 1, 2, 4]));
    let first = lake.run(json!({}));
    let stopped = run_after(lake.put("a.csv", days(&[3, 5, 2, 4])), &first);
    assert!(stopped.exits(1, &["overlap: merge", "Keep the old table"]).messages("RECORD").is_empty());
}

#[test]
fn a_large_file_is_judged_by_the_few_rows_that_state_remembers() {
    let lake = Lake::with("a.csv", ids(0..30_000));
    let first = lake.run(json!({}));
    let corrected = run_after(lake.put("a.csv", ids((0..30_000).filter(|id| id % 4 != 1))), &first);
    assert_eq!(corrected.counts(), json!({"t": 30_000}));
    run_after(lake.put("a.csv", ids((0..30_000).filter(|id| id % 4 == 1))), &first).exits(1, &["written over"]);
    run_after(lake.put("a.csv", ids(10..30_010)), &first).exits(1, &["overlap"]);
}

#[test]
fn each_sheet_and_each_member_is_judged_alone() {
    let book = |second: &str| workbook_of_sheets(&[("A", &ids(1..20)), ("B", second)]);
    let lake = Lake::with("a.xlsx", book(&ids([30, 31])));
    let keys = |state| json!({"worksheet_pattern": ".", "state": state});
    let first = lake.run(keys(Value::Null));
    lake.put("a.xlsx", book(&ids([40, 41]))).run(keys(first.state())).exits(1, &["written over"]);

    let lake = Lake::with("sales.zip", zip(&[("a.csv", &ids([1, 2])), ("b.csv", &ids([3, 4]))]));
    let first = lake.run(json!({}));
    let second = run_after(lake.put("sales v2.zip", zip(&[("a.csv", &ids([1, 2])), ("b.csv", &ids([3, 5]))])), &first);
    assert_eq!(second.column("id"), json!([3, 5]));
    assert_eq!(second.column("_row_id")[1], first.column("_row_id")[3]);
}

#[test]
fn a_deselected_column_does_not_make_a_correction_another_file() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,y\n3,z\n");
    let catalog = deselect(lake.discover(json!({})), "v");
    let first = lake.run(json!({"catalog": catalog}));
    let second = lake.put("a.csv", "id,v\n1,x\n7,y\n3,z\n").run(json!({"catalog": catalog, "state": first.state()}));
    assert_eq!((second.column("id"), second.column("_row_id")), (json!([1, 7, 3]), first.column("_row_id")));
}

#[test]
fn a_reload_takes_back_the_rejects_too() {
    let lake = Lake::with("a.jsonl", "{\"id\":1}\n{\"id\":2}\n{oops\n");
    let first = lake.run(json!({"rejects": true}));
    lake.put("a.jsonl", "{\"id\":1}\n{\"id\":2}\n{\"id\":3}\n");
    let second = lake.run(json!({"rejects": true, "state": first.state(), "flags": ["--reload", "a*"]}));
    let [sent, taken_back] = [&first, &second].map(|run| {
        let mut records = run.messages("RECORD").into_iter();
        records.find(|message| message["stream"] == "t_rejects").unwrap()["record"].clone()
    });
    assert_eq!(taken_back["_row_id"], sent["_row_id"]);
    assert!(taken_back["_sdc_deleted_at"].is_string());
}

/// These are the records that the release of state version 2 gives.
#[test]
fn under_compat_each_file_loads_as_it_comes() {
    let (lake, mut state) = (Lake::with("region=eu/a_2026-01-02.csv", ids([1, 2, 3])), Value::Null);
    let mut sync = |lake: &Lake, keys: Value| {
        let entry =
            json!({"pattern": ".", "format": "csv", "key_properties": keys, "start_date": "2020-01-01T00:00:00Z"});
        let mut keys = json!({"top": {"compat": "tap-spreadsheets-anywhere"}, "state": state});
        keys.as_object_mut().unwrap().extend(entry.as_object().unwrap().clone());
        let run = lake.run(keys);
        state = run.state();
        let record = &run.messages("RECORD")[0]["record"];
        let names: Vec<&String> =
            record.as_object().unwrap().keys().filter(|name| !name.starts_with("_smart")).collect();
        assert_eq!(names, ["id", "v", "_file_date", "_rescued_data"]);
        run.column("id")
    };
    assert_eq!(sync(&lake, json!([])), json!([1, 2, 3]));
    assert_eq!(sync(lake.put("region=eu/a_2026-01-02.csv", ids([1, 4])), json!([])), json!([1, 4]));
    assert_eq!(sync(lake.put("region=eu/a_2026-01-02.csv", ids([1, 4, 5])), json!([])), json!([1, 4, 5]));
    assert_eq!(sync(lake.put("region=eu/a_2026-01-02 (1).csv", ids([1, 4, 5])), json!([])), json!([1, 4, 5]));
    assert_eq!(sync(lake.put("region=eu/a_2026-01-02 v2.csv", ids([6])), json!([])), json!([6]));
    lake.remove("region=eu/a_2026-01-02 v2.csv").put("archive/a_2026-01-02 v2.csv", ids([6]));
    assert_eq!(sync(&lake, json!([])), json!([6]));
    assert_eq!(sync(lake.put("region=eu/a_2026-01-01.csv", ids([1])), json!(["id"])), json!([1]));
}
