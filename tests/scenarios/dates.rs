//! Dates whose spelling needs a setting or a guess.

use serde_json::json;

use crate::support::Lake;

#[test]
fn a_column_may_give_its_own_format() {
    for (text, kind, format, want) in [
        ("1767225600", "date-time", "epoch_seconds", json!("2026-01-01T00:00:00Z")),
        ("1767225600.25", "date-time", "epoch_seconds", json!("2026-01-01T00:00:00.250Z")),
        ("-1", "date-time", "epoch_micros", json!("1969-12-31T23:59:59.999999Z")),
        ("1767222000000", "date", "epoch_millis", json!("2026-01-01")),
        ("45672,5", "date-time", "excel_serial", json!("2025-01-15T11:00:00Z")),
        ("60", "date", "excel_serial", json!(null)),
        ("févr. 2026", "date", "MMM yyyy", json!("2026-02-01")),
        ("2026 Mai 3", "date", "yyyy MMMM d", json!("2026-05-03")),
    ] {
        let keys =
            json!({"timezone": "Europe/Berlin", "schema_overrides": {"v": {"type": kind, "date_format": format}}});
        assert_eq!(Lake::with("a.csv", format!("id;v\n1;{text}\n")).sync(keys).column("v"), json!([want]), "{text}");
    }
    Lake::with("a.csv", "id\n1\n").run(json!({"file_date_format": "MMM yyyy"})).exits(2, &["pattern letter"]);
}

#[test]
fn a_year_far_ahead_stays_text_until_the_century_is_given() {
    let lake = Lake::with("a.csv", "id,born\n1,19-Aug-67\n2,27-May-05\n");
    assert_eq!(
        lake.sync(json!({})).exits(0, &["century_start", "born"]).column("born"),
        json!(["19-Aug-67", "27-May-05"])
    );
    let as_dates = lake.sync(json!({"schema_overrides": {"born": {"type": "date"}}}));
    assert_eq!(as_dates.exits(0, &["century_start", "line 2"]).column("born"), json!(["2067-08-19", "2005-05-27"]));
    let given = lake.sync(json!({"century_start": 1930}));
    assert_eq!(given.column("born"), json!(["1967-08-19", "2005-05-27"]));
    assert!(!given.err.contains("century_start"), "{}", given.err);
}

#[test]
fn only_dates_that_are_written_alike_share_their_order() {
    let run = Lake::with("a.csv", "a,b,c\n25/03/2025,01/02/2025,01-02-2025\n").sync(json!({}));
    assert_eq!(
        run.exits(0, &["column c", "date_order"]).rows(),
        json!([{"a": "2025-03-25", "b": "2025-02-01", "c": "01-02-2025"}])
    );
    let run = Lake::with("a.csv", "id,v\n1,25/03/2025\n2,01.02.25\n").sync(json!({}));
    assert_eq!(run.column("v"), json!(["2025-03-25", "2025-02-01"]));
}

#[test]
fn the_clocks_go_on_changing_after_2099() {
    let lake = Lake::with("a.csv", "id,at\n1,2400-07-01 12:00\n2,2400-02-29 12:00\n3,9999-12-30 12:00\n");
    assert_eq!(
        lake.sync(json!({"timezone": "Europe/Berlin"})).column("at"),
        json!(["2400-07-01T10:00:00Z", "2400-02-29T11:00:00Z", "9999-12-30T11:00:00Z"])
    );
}
