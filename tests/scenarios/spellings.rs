//! Decimal marks and date orders: settled by evidence, never guessed.

use serde_json::json;

use crate::support::Lake;

#[test]
fn a_mark_comes_from_the_column_the_file_or_the_table() {
    let values = |lake: &Lake| lake.sync(json!({})).column("v");
    assert_eq!(values(&Lake::with("a.csv", "id;v\n1;1.234\n2;2,5\n")), json!([1234, 2.5]));
    assert_eq!(values(&Lake::with("a.csv", "w;v\n0,5;1.234\n")), json!([1234]));
    assert_eq!(values(Lake::with("a.csv", "id;v\n1;0,5\n").put("b.csv", "id;v\n2;1.234\n")), json!([0.5, 1234]));
    assert_eq!(
        Lake::with("a.csv", "id,v\n1,1.234\n").sync(json!({})).exits(0, &["set decimal"]).column("v"),
        json!([1.234])
    );
}

#[test]
fn what_nothing_settles_stays_text_and_names_the_setting() {
    let lake = Lake::with("a.csv", "id;v\n1;1,234\n");
    assert_eq!(lake.sync(json!({})).exits(0, &["decimal"]).column("v"), json!(["1,234"]));
    assert_eq!(lake.sync(json!({"decimal": ","})).column("v"), json!([1.234]));
    assert_eq!(lake.sync(json!({"decimal": "."})).column("v"), json!([1234]));
}

#[test]
fn addresses_versions_and_lists_are_not_numbers() {
    let run = Lake::with("a.csv", "ip,version,list,phone,price\n192.168.100.200,1.2.3,\"1,2\",555 123 456,0.5\n")
        .sync(json!({}));
    assert_eq!(
        run.rows(),
        json!([{"ip": "192.168.100.200", "version": "1.2.3", "list": "1,2", "phone": "555 123 456", "price": 0.5}])
    );
}

#[test]
fn evidence_late_in_a_file_outranks_the_table() {
    let lake = Lake::with("a.csv", "id,day\n1,25/03/2025\n");
    let state = lake.sync(json!({})).state();
    lake.put("b.csv", format!("id,day\n{}3,03/25/2025\n", "2,01/02/2025\n".repeat(50)));
    let days = lake.sync(json!({"state": state, "sample_rate": 1, "max_sampling_read": 5})).column("day");
    assert_eq!((&days[0], &days[50]), (&json!("2025-01-02"), &json!("2025-03-25")));
}

#[test]
fn files_that_disagree_settle_nothing_for_a_third() {
    let lake = Lake::with("a.csv", "id,day\n1,25/03/2025\n");
    let state = lake.put("b.csv", "id,day\n2,03/25/2025\n").sync(json!({})).state();
    let run = lake.put("c.csv", "id,day\n3,01/02/2025\n").sync(json!({"state": state}));
    assert_eq!(run.exits(0, &["date_order"]).rescued(), json!([{"day": "01/02/2025"}]));
}

#[test]
fn a_null_value_may_look_like_a_real_one() {
    let lake = Lake::with("a.csv", "n,day,v\n-999,1900-01-01,none\n-99,1900-01-02,nonesuch\n");
    assert_eq!(
        lake.sync(json!({"null_values": ["-999", "1900-01-01", "none"]})).rows(),
        json!([{"n": null, "day": null, "v": null}, {"n": -99, "day": "1900-01-02", "v": "nonesuch"}])
    );
}

#[test]
fn a_time_that_the_clocks_skipped_is_rescued() {
    let run = Lake::with("a.csv", "id,at\n1,2025-03-30 02:30:00\n").sync(json!({"timezone": "Europe/Berlin"}));
    assert_eq!(run.exits(0, &["see timezone"]).rescued(), json!([{"at": "2025-03-30 02:30:00"}]));
}

#[test]
fn loose_booleans_need_an_override() {
    let lake = Lake::with("a.csv", "id,v\n1,yes\n2,0\n3,maybe\n");
    assert_eq!(lake.sync(json!({})).type_of("v"), "string");
    let run = lake.sync(json!({"schema_overrides": {"v": {"type": "boolean"}}}));
    assert_eq!((run.column("v"), run.rescued()), (json!([true, false, null]), json!([null, null, {"v": "maybe"}])));
}

#[test]
fn a_mark_that_may_be_something_else_is_not_lent() {
    for (file, value) in [
        ("v;w\n52,000;1.2\n", json!("52,000")),
        ("v;w\n52,000;19.95\n", json!(52000)),
        ("v,w\n\"52,000\",\"12,5\"\n", json!("52,000")),
        ("v,w\n\"52,125\",\"-12,5\"\n", json!(52.125)),
        ("v|w\n52,000|11,12\n", json!("52,000")),
    ] {
        assert_eq!(Lake::with("a.csv", file).sync(json!({})).column("v"), json!([value]), "{file}");
    }
}
