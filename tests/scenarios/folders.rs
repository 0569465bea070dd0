//! Folders as Spark, Hive, Delta and Iceberg write them.

use serde_json::json;

use crate::support::Lake;

#[test]
fn a_folder_gives_typed_values_and_a_misfit_is_rescued() {
    let lake = Lake::new();
    for month in ["03", "__HIVE_DEFAULT_PARTITION__", "late"] {
        lake.put(&format!("month={month}/day=2025-03-01/a.csv"), "id,v\n1,x\n");
    }
    let run = lake.sync(json!({
        "path_columns": "month=(?<month>[^/]+)/day=(?<day>[^/]+)",
        "schema_overrides": {"month": {"type": "integer"}, "day": {"type": "date"}},
    }));
    assert_eq!((run.column("month"), run.type_of("day")), (json!([3, null, null]), json!("date")));
    assert_eq!(run.rescued(), json!([null, null, {"month": "late"}]));
}

#[test]
fn a_folder_gives_a_column_unless_the_file_has_it_or_path_columns_is_set() {
    let lake = Lake::with("region=eu/shop=8/land=d%20e/a.csv", "id,shop\n1,7\n");
    for (path_columns, row) in [
        (json!(null), json!({"id": 1, "shop": 7, "region": "eu", "land": "d e"})),
        (json!("region=(?<area>[^/]+)"), json!({"id": 1, "shop": 7, "area": "eu"})),
        (json!(false), json!({"id": 1, "shop": 7})),
    ] {
        assert_eq!(lake.sync(json!({"path_columns": path_columns})).rows(), json!([row]));
    }
}

#[test]
fn leftovers_never_load_and_a_log_that_is_not_read_is_a_stop() {
    let lake = Lake::with("spark/part-0.csv", "id,v\n1,x\n");
    for path in
        ["spark/_committed_77", "spark/_started_77", "ice/metadata/v1.metadata.json", "hudi/.hoodie/hoodie.properties"]
    {
        lake.put(path, "{\"id\":9}");
    }
    lake.put("ice/data/a.csv", "id,v\n2,x\n")
        .put("plain/metadata/a.csv", "id,v\n3,x\n")
        .put("hudi/a.csv", "id,v\n4,x\n");
    let run = lake.sync(json!({}));
    run.exits(1, &["ice/: it is an Iceberg table", "a Hudi table", "data folder"]);
    assert_eq!(run.messages("RECORD").len(), 2);
    assert_eq!(lake.sync(json!({"exclude": "^(ice|hudi)/"})).exits(0, &[]).column("id"), json!([1, 3]));
    assert_eq!(lake.sync(json!({"path": lake.path("ice/data")})).exits(0, &[]).column("id"), json!([2]));
}
