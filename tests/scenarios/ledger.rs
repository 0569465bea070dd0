//! How files are known again: after a correction, a mending, or a change of options.

use serde_json::{Value, json};

use crate::state::parquet_with;
use crate::support::{Lake, Run, START, gzip, zip};

fn last_state(run: &Run) -> Value {
    run.messages("STATE").pop().unwrap()["value"].clone()
}

#[test]
fn a_parquet_file_is_known_by_its_values_also_when_it_is_partly_loaded() {
    const ROWS: i64 = 20_000;
    for limit in [-1, 50] {
        let lake = Lake::with("a.parquet", parquet_with(ROWS, 1));
        let state = lake.run(json!({"max_records_per_run": limit})).state();
        let first_sent = |second| {
            let run = lake
                .put("a.parquet", parquet_with(ROWS, second))
                .run(json!({"state": state, "max_records_per_run": 1}));
            run.column("id")[0].clone()
        };
        assert_eq!(first_sent(1), if limit < 0 { Value::Null } else { limit.into() });
        assert_eq!(first_sent(5), 0);
    }
}

#[test]
fn a_mended_file_goes_on_from_the_row_that_failed_however_it_is_saved() {
    let keys =
        |state: Value| json!({"bad_values": "fail", "schema_overrides": {"id": {"type": "integer"}}, "state": state});
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,x\noops,x\n4,x\n");
    let state = last_state(lake.run(keys(Value::Null)).exits(1, &["2 row(s) of it were sent"]));
    let sent = |bytes: &[u8]| lake.put("a.csv", bytes).run(keys(state.clone())).column("id");
    assert_eq!(sent(b"id,v\n1,x\n2,x\n3,x\n4,x\n"), json!([3, 4]));
    assert_eq!(sent(&gzip(b"id;v\r\n\"1\";x\r\n2;x\r\n3;x\r\n")), json!([3]));
    assert_eq!(sent(b"id,v\n1,y\n2,x\n3,x\n"), json!([1, 2, 3]));
}

#[test]
fn a_count_stays_distrusted_until_its_file_is_read_again() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n#c,x\n2,x\n");
    let state = lake.run(json!({"on_change": "append"})).state();
    let keys = |state: Value| json!({"on_change": "append", "comment_prefix": "#", "state": state});
    let idle = lake.run(keys(state));
    let grown = lake.put("a.csv", "id,v\n1,x\n#c,x\n2,x\n3,x\n").run(keys(idle.state()));
    assert_eq!((idle.counts(), grown.exits(0, &["read whole"]).column("id")), (json!({}), json!(["1", "2", "3"])));
    assert_eq!(
        lake.put("a.csv", "id,v\n1,x\n#c,x\n2,x\n3,x\n4,x\n").run(keys(grown.state())).column("id"),
        json!(["4"])
    );
}

#[test]
fn a_quote_that_is_still_open_in_the_next_run_is_a_stray_one() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n2,\"y\n");
    let first = lake.sync(json!({"on_change": "append"}));
    assert_eq!(first.exits(0, &["waits for its writer"]).column("id"), json!([1]));
    let second = lake.sync(json!({"on_change": "append", "state": first.state()}));
    assert_eq!(second.exits(0, &["stray quote"]).column("v"), json!(["\"y"]));
}

#[test]
fn a_broken_archive_stays_due_behind_the_lookback_and_then_loads_once() {
    let keys = |state: Value| json!({"lookback_days": 7, "invalid_format_action": "ignore", "state": state});
    let lake = Lake::with("a.zip", "PK broken");
    let state = lake.put_at("b.csv", "id,v\n2,x\n", START + 40 * 86_400).run(keys(Value::Null)).state();
    let mended = lake.put("a.zip", zip(&[("a.csv", "id,v\n1,x\n")])).run(keys(state));
    let again = lake.run(json!({"lookback_days": 7, "state": mended.state()}));
    assert_eq!((mended.column("id"), again.column("id")), (json!([1]), json!([])));
}

#[cfg(unix)]
#[test]
fn a_file_that_has_loaded_keeps_its_path_when_it_is_moved_behind_a_link() {
    let lake = Lake::with("latest/a.csv", "id,v\n1,x\n");
    let state = lake.run(json!({})).state();
    std::fs::rename(lake.path("latest"), lake.path("2025")).unwrap();
    std::os::unix::fs::symlink("2025", lake.path("latest")).unwrap();
    std::fs::hard_link(lake.put("2025/b.csv", "id,v\n2,x\n").path("2025/b.csv"), lake.path("b_again.csv")).unwrap();
    assert_eq!(lake.run(json!({"state": state})).column("_file_path"), json!(["2025/b.csv"]));
}
