//! JSON, Parquet and compressed files.

use std::io::Write;

use serde_json::json;

use crate::support::{Lake, deselect, fixture, gzip, zip};

#[test]
fn json_paths_are_followed_in_a_stream() {
    let lake = Lake::with(
        "a.json",
        r#"{"a.b": [{"id": 9}], "pages": [{"rows": [{"id": 1}, {"id": 2}]}, {"skip": "]}\"", "rows": [{"id": 3}]}], "none": []}"#,
    );
    for (path, ids) in [
        ("a.b", json!([9])),
        ("pages[*].rows", json!([1, 2, 3])),
        ("$..rows[*]", json!([1, 2, 3])),
        ("$['pages'][1].rows", json!([3])),
        ("$.pages[*].rows[?(@.id > 1)]", json!([2, 3])),
        ("$.pages[?(@.skip == ']}\"')].rows", json!([3])),
        ("$.pages[?@.absent].rows", json!([])),
        ("$['a.b', 'none']", json!([9])),
        ("$.pages[0,1].rows[0]", json!([1, 3])),
        ("$.none[*]", json!([])),
        ("$.none[*].rows", json!([])),
    ] {
        assert_eq!(lake.sync(json!({"json_path": path})).column("id"), ids, "{path}");
    }
    lake.run(json!({"json_path": "pages[*].typo"})).exits(1, &["matches nothing"]);
    lake.run(json!({"json_path": "pages[-1]"})).exits(2, &["json_path"]);
}

#[test]
fn json_lines_take_comments_and_trailing_commas_and_other_lines_are_rescued_as_written() {
    let lines = r#"{"id": 1, "url": "a//b"},
{"id": 2, "tags": [1, 2,],} // checked
see http://example.com, /* or */ call
/* late */ {"id": 4} ,
{"id": 5},,
{"id": 6}"#;
    let run = Lake::with("a.jsonl", lines).sync(json!({}));
    assert_eq!(run.column("id"), json!([1, 2, null, 4, null, 6]));
    assert_eq!((&run.column("url")[0], &run.column("tags")[1]), (&json!("a//b"), &json!([1, 2])));
    assert_eq!(run.column("_file_row"), json!([1, 2, 3, 4, 5, 6]));
    let rescued = run.rescued().to_string();
    assert!(rescued.contains("see http://example.com, /* or */ call") && rescued.contains("5},,"), "{rescued}");
}

#[test]
fn what_old_tools_leave_at_the_end_is_no_row_and_no_damage() {
    let padded = [gzip(b"id,v\n1,x\n"), vec![0; 70_000], gzip(b"2,y\n"), vec![0; 512]].concat();
    for bytes in [
        b"id,v\r\n1,x\r\n2,y\r\n\x1A".to_vec(),
        br#"[{"id":1},{"id":2}]"#.iter().chain(b"\x1A").copied().collect(),
        padded,
    ] {
        assert_eq!(Lake::with("a.txt", bytes).sync(json!({})).column("id"), json!([1, 2]));
    }
    Lake::with("a.gz", [gzip(b"id,v\n1,x\n"), b"\0\0junk".to_vec()].concat()).run(json!({})).exits(1, &["damaged"]);
}

#[test]
fn wrappers_stack_up_to_a_limit() {
    let twice = zstd::encode_all(&gzip(b"id,v\n1,x\n")[..], 1).unwrap();
    assert_eq!(Lake::with("a.zst", &twice).sync(json!({})).exits(0, &["gzip, zstd"]).column("id"), json!([1]));
    Lake::with("a.gz", gzip(&gzip(&gzip(&twice)))).run(json!({})).exits(1, &["a.gz", "more than 4 times"]);
}

#[test]
fn files_that_decode_ahead_keep_their_order_and_their_errors() {
    let rows = |file: usize| (0..3000).map(|row| format!("{},x\n", file * 3000 + row)).collect::<String>();
    let packed = |file: usize| gzip(format!("id,v\n{}", rows(file)).as_bytes());
    let lake = Lake::new();
    for file in 0..6 {
        lake.put(&format!("{file}.csv.gz"), packed(file));
    }
    let keys = json!({"top": {"threads": 4}, "flags": ["--chunk-bytes", "2000"]});
    let run = lake.run(keys.clone());
    assert_eq!(run.column("id"), (0..18_000).collect::<serde_json::Value>());
    assert_eq!(run.state(), lake.run(json!({"top": {"threads": 1}})).state());

    lake.put("6.csv.gz", &packed(6)[..900]).put("7.csv.gz", packed(7));
    let run = lake.run(keys);
    assert!(!run.exits(1, &["6.csv.gz", "cut off"]).out.contains(r#""id":21000"#));
}

#[test]
fn odd_json_values_spoil_only_their_field() {
    let run = Lake::with(
        "a.jsonl",
        concat!(
            r#"{"n": 1.5, "s": "ok", "o": {"k": 1}, "big": 1}"#,
            "\n",
            r#"{"n": NaN, "s": "a\u0000b", "o": {"k": -Infinity}, "big": 18446744073709551616}"#,
            "\n",
            r#"{"n": 2, "s": "\ud800", "o": {"k": "\ud83d\ude00"}}"#,
        ),
    )
    .sync(json!({}));
    assert_eq!(run.rows()[1], json!({"n": null, "s": "ab", "o": {"k": null}, "big": "18446744073709551616"}));
    assert_eq!(run.rescued(), json!([null, {"n": "NaN", "s": "a\0b", "o": "{\"k\": -Infinity}"}, {"s": "\\ud800"}]));
    assert_eq!(run.rows()[2]["o"], json!({"k": "😀"}));
}

#[test]
fn pretty_json_comes_out_on_one_line_with_its_digits() {
    let run =
        Lake::with("a.json", "[\n {\"o\": {\n  \"x\": [1.10,\n 2]\n }, \"a\": 1, \"a\": 2},\n 7\n]").sync(json!({}));
    assert!(run.out.contains(r#""o":{"x":[1.10,2]},"a":1,"a_2":2"#), "{}", run.out);
    assert_eq!(run.rescued(), json!([null, {"_raw": "7"}]));
}

#[test]
fn damaged_json_fails_its_table() {
    for text in [
        "[{\"id\": 1}, {\"id\"",
        "[{\"id\": 1} {\"id\": 2}]",
        "[{\"id\": 1},,]",
        "[{\"id\": 1}] x",
        "[{\"id\": 01}]",
        "not json",
    ] {
        let run = Lake::with("a.json", text).sync(json!({}));
        run.exits(1, &["a.json"]);
    }
}

#[test]
fn formats_go_by_the_bytes() {
    let lake = Lake::with("a.xls", "id\tv\n1\tx\n");
    lake.put("b.csv", r#"[{"id": 2}]"#)
        .put("c.dat", gzip(&fixture("three_groups.parquet")))
        .put("d.csv", "[id],[v]\n4,x\n");
    let ids = lake.run(json!({})).column("id");
    assert_eq!((&ids[0], &ids[1], &ids[3001], &ids[3002]), (&json!(1), &json!(2), &json!(3000), &json!(4)));
    Lake::with("a.xls", "<html><table></table>").run(json!({})).exits(1, &["a.xls", "HTML"]);
}

#[test]
fn parquet_types_that_the_footer_does_not_settle() {
    let lake = Lake::with("a.parquet", fixture("odd_types.parquet"));
    let run = lake.sync(json!({"timezone": "Europe/Berlin", "flatten_depth": 1}));
    assert!(run.out.contains(r#""exact":-0.000000000000000000000000000000000000000012,"#));
    let mut row = run.rows()[0].take();
    row.as_object_mut().unwrap().remove("exact");
    let expected = json!({
        "huge": "18446744073709551615", "small": 7, "wide": format!("1{}", "0".repeat(30)), "uuid": "00000000-0000-0000-0000-0000000000ff",
        "text": "é", "local": "2025-07-01T10:00:00Z", "nested": [1.5, null], "box__w": 1, "box__in": {"h": 2},
    });
    assert_eq!((row, run.rescued()), (expected, json!([{"nested": "[1.5,NaN]"}])));
}

#[test]
fn a_deselected_parquet_column_is_not_read() {
    let mut bytes = fixture("three_groups.parquet");
    let catalog = deselect(Lake::with("a.parquet", &bytes).discover(json!({})), "id");
    bytes[4..60].fill(0xFF);
    let lake = Lake::with("a.parquet", bytes);
    lake.run(json!({})).exits(1, &["a.parquet", "damaged"]);
    assert_eq!(lake.run(json!({"catalog": catalog})).rows()[2999], json!({"v": "v2999"}));
}

#[test]
fn every_codec_reads_and_every_cut_is_noticed() {
    let text = b"id,v\n1,x\n2,y\n";
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    bzip2.write_all(text).unwrap();
    let packed =
        [gzip(text), zstd::encode_all(&text[..], 1).unwrap(), bzip2.finish().unwrap(), fixture("two_rows.csv.xz")];
    for bytes in packed {
        assert_eq!(Lake::with("a.csv", &bytes).sync(json!({})).column("id"), json!([1, 2]));
        let run = Lake::with("a.csv", &bytes[..bytes.len() - 3]).run(json!({}));
        assert_eq!(run.exits(1, &["a.csv", "cut off"]).state()["bookmarks"], json!({}));
    }
}

#[test]
fn a_locked_or_damaged_zip_member_is_named() {
    let whole = zip(&[("b.csv", "id,v\n1,x\n")]);
    let (mut locked, mut damaged) = (whole.clone(), whole.clone());
    locked[6] |= 1;
    locked[whole.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap() + 8] |= 1;
    damaged[37] ^= 0x10;
    Lake::with("a.zip", locked).run(json!({})).exits(1, &["a.zip/b.csv", "password"]);
    Lake::with("a.zip", damaged).run(json!({})).exits(1, &["a.zip/b.csv", "damaged"]);
    Lake::with("a.zip", &whole[..40]).run(json!({})).exits(1, &["a.zip", "cut off"]);
    assert_eq!(Lake::with("a.zip", whole).sync(json!({"pattern": "\\.zip$"})).column("id"), json!([1]));
}

#[test]
fn damage_anywhere_in_a_binary_file_is_no_crash() {
    let workbook = std::fs::read(crate::support::project_file("sample_configs/data/budget/North.xlsx")).unwrap();
    let (lake, mut random) = (Lake::new(), fastrand::Rng::with_seed(6));
    for (index, whole) in [fixture("odd_types.parquet"), workbook].iter().cycle().take(120).enumerate() {
        let mut bytes = whole.clone();
        bytes[random.usize(4..whole.len())] = random.u8(..);
        lake.put(&format!("{index}.bin"), bytes);
    }
    let run = lake.run(json!({"name": null, "mode": "each_file"}));
    assert!(run.exits(1, &["damaged"]).messages("RECORD").len() > 20);
}
