//! Each limit refuses by name, and faults of the machine leave a true state.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Lake, Run, gzip, zip};

#[test]
fn each_limit_names_its_setting() {
    let long = "x".repeat(2000);
    let wide: Vec<String> = (0..30).map(|index| format!("\"k{index}\"")).collect();
    for (name, bytes, key) in [
        ("a.csv", format!("id,v\n1,ok\n2,{long}\n").into_bytes(), "max_row_bytes"),
        ("a.csv", format!("id,v\n1,\"{}\"\n", "a,b\n".repeat(500)).into_bytes(), "max_row_bytes"),
        ("a.jsonl", format!("{{\"v\":\"{long}\"}}\n").into_bytes(), "max_row_bytes"),
        ("a.json", format!("[{{\"v\":\"{long}\"}}]").into_bytes(), "max_row_bytes"),
        ("a.csv", format!("{}\n1\n", wide.join(",")).into_bytes(), "max_columns"),
        ("a.jsonl", wide.iter().map(|key| format!("{{{key}:1}}\n")).collect::<String>().into_bytes(), "max_columns"),
        ("a.jsonl", format!("{{\"v\":{}{}}}", "[".repeat(20), "]".repeat(20)).into_bytes(), "max_json_depth"),
        ("a.csv.gz", gzip("1,x\n".repeat(100_000).as_bytes()), "max_inflate_ratio"),
        ("a.zip", zip(&[("b.csv", &"1,x\n".repeat(100_000))]), "max_inflate_ratio"),
    ] {
        let lake = Lake::with(name, bytes);
        lake.sync(json!({key: if key == "max_row_bytes" { 1000 } else { 20 }})).exits(1, &[name, key]);
        lake.run(json!({})).exits(0, &[]);
    }
}

#[test]
fn a_value_after_more_empty_fields_than_the_limit_is_not_lost() {
    let text = format!("id,v\n{}{}x\n", "1,x\n".repeat(300), ",".repeat(20_000));
    Lake::with("a.csv", text).sync(json!({})).exits(1, &["line 302", "max_columns"]);
}

#[test]
fn a_bomb_is_refused_before_its_first_record() {
    let member = zstd::encode_all("1,x\n".repeat(4 << 20).as_bytes(), 1).unwrap();
    let run = Lake::with("a.csv.zst", member.repeat(70)).run(json!({}));
    assert!(run.exits(1, &["a.csv.zst", "max_inflate_ratio"]).messages("RECORD").is_empty());
}

/// Starts a sync, lets `meddle` change the files while the tap waits for its reader, then reads on.
fn meddled(lake: &Lake, meddle: impl FnOnce()) -> Run {
    // A full sample would have read the files already.
    let mut tap = lake
        .command(json!({"max_sampled_files": 1, "top": {"threads": 1}}))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut reader, mut out) = (BufReader::new(tap.stdout.take().unwrap()), String::new());
    reader.read_line(&mut out).unwrap();
    meddle();
    reader.read_to_string(&mut out).unwrap();
    Run { out, ..Run::ended(tap.wait_with_output().unwrap()) }
}

fn many_rows(value: &str) -> String {
    format!("id,v\n{}", format!("1,{}\n", value.repeat(100)).repeat(50_000))
}

#[test]
fn a_file_that_changes_while_it_is_read_is_never_spliced() {
    let lake = Lake::with("a.csv", many_rows("a"));
    let run = meddled(&lake, || {
        lake.put("a.csv", many_rows("b"));
    });
    assert!(!run.exits(1, &["a.csv", "changed while"]).out.contains("bbbbbbbb"));
    assert_eq!(lake.run(json!({"on_change": "replace", "state": run.state()})).counts(), json!({"t": 50_000}));
}

#[test]
fn a_file_that_vanishes_fails_its_table_and_keeps_the_others_loaded() {
    let lake = Lake::with("a.csv", many_rows("a"));
    lake.put("b.csv", "id,v\n2,x\n");
    let run = meddled(&lake, || {
        lake.remove("b.csv");
    });
    run.exits(1, &["b.csv"]);
    assert_eq!(lake.put("b.csv", "id,v\n2,x\n").run(json!({"state": run.state()})).column("id"), json!([2]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let lake = Lake::with("a.csv", "id,v\n1,x\n");
    let mut command = lake.command(json!({}));
    command.stdout(std::fs::File::create("/dev/full").unwrap());
    Run::of(command).exits(1, &["No space left"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_without_loops_and_a_broken_one_is_an_error() {
    use std::os::unix::fs::symlink;
    let lake = Lake::with("in/a.csv", "id,v\n1,x\n");
    lake.put("../outside/b.csv", "id,v\n2,x\n");
    symlink(lake.path(""), lake.path("in/loop")).unwrap();
    symlink(lake.path("../outside"), lake.path("linked")).unwrap();
    symlink(lake.path("in"), lake.path("../outside/back")).unwrap();
    assert_eq!(lake.sync(json!({"exclude": "back/"})).column("_file_path"), json!(["in/a.csv", "linked/b.csv"]));
    symlink("nowhere", lake.path("c.csv")).unwrap();
    lake.run(json!({})).exits(1, &["c.csv"]);
}
