//! The grammar of CSV, and what is detected about it.

use serde_json::{Value, json};

use crate::support::Lake;

#[test]
fn cutter_and_workers_agree_with_the_csv_crate() {
    let pieces = ["a", "é", "配", " ", ",", ";", "\"", "\"\"", "\n", "\r\n", "\r", "\\", "'", "1", "\t"];
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..24 {
        let (delimiter, width) = (b",;\t"[round % 3], random.usize(1..6));
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .quote_style([csv::QuoteStyle::Necessary, csv::QuoteStyle::Always][round % 2])
            .terminator([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')][round / 2 % 2])
            .from_writer(Vec::new());
        let names: Vec<String> = (0..width).map(|index| format!("c{index}")).collect();
        writer.write_record(&names).unwrap();
        for _ in 0..150 {
            writer
                .write_record(
                    (0..width).map(|_| {
                        (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
                    }),
                )
                .unwrap();
        }
        let bytes = writer.into_inner().unwrap();
        let records =
            csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&bytes[..]).into_records().map(Result::unwrap);
        let row = |record: csv::StringRecord| {
            names
                .iter()
                .zip(&record)
                .map(|(name, text)| (name, Some(text).filter(|text| !text.is_empty())))
                .collect::<Value>()
        };
        let is_quoted =
            |text: &str| round % 2 == 1 && !text.is_empty() || text.contains(['\r', '\n', delimiter.into()]);
        let expected: Value = records
            .filter(|record| record.iter().any(|text| is_quoted(text) || !text.trim_ascii().is_empty()))
            .map(row)
            .collect();
        let run = Lake::with("a.csv", &bytes).run(json!({
            "delimiter": char::from(delimiter), "quotechar": "\"", "escapechar": "", "header": true, "skip_initial": 0, "prefer_schema_as_string": true,
            "top": {"threads": random.usize(1..5)}, "flags": ["--chunk-bytes", random.usize(1..2000).to_string()],
        }));
        assert_eq!(run.rows(), expected, "round {round}");
        assert_eq!(run.column("_file_row"), (1..=expected.as_array().unwrap().len()).collect::<Value>());
    }
}

/// An escape character that never occurs turns every shortcut through quotes off.
#[test]
fn shortcuts_through_quotes_agree_with_the_grammar() {
    let long = "x".repeat(29);
    let pieces =
        ["a", &long, &long, " ", "@", "@", "\"", "\"\"", "\"@\"", "\"@\"", "\"b\"@", "\"\n\"", "\n", "\r\n", "\r"];
    let mut random = fastrand::Rng::with_seed(11);
    for round in 0..12 {
        let delimiter = [",", "\t"][round % 2];
        let text: String = (0..4000).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let lake = Lake::with("a.csv", text.replace('@', delimiter));
        let [quick, exact] = ["", "~"].map(|escape| {
            let run = lake.run(json!({
                "format": "csv", "delimiter": delimiter, "quotechar": "\"", "escapechar": escape, "field_names": ["p", "q", "r"],
                "prefer_schema_as_string": true, "universal_newlines": round % 3 > 0,
                "flags": ["--chunk-bytes", random.usize(1..2000).to_string()],
            }));
            run.exits(0, &[]).messages("RECORD")
        });
        assert!(quick.len() > 100 && quick == exact, "round {round}");
    }
}

#[test]
fn dialects_are_found() {
    for (text, expected) in [
        ("id,v\n1,'a, b'\n2,'c'\n", json!(["a, b", "c"])),
        ("id,v\n1,'tis\n2,dogs'\n3,x\n", json!(["'tis", "dogs'", "x"])),
        ("id, v, w\n1, \"a, b\", 2\n2, \"c\", 3\n", json!(["a, b", "c"])),
        ("id, v\n1, 00731\n2, x y\n", json!(["00731", "x y"])),
        ("id,v\n1, a \n2, b\n", json!([" a ", " b"])),
        ("id;v\n1;a,b,c\n2;d,e,f\n", json!(["a,b,c", "d,e,f"])),
        ("id,v\n1,a\\,b\n2,c\n3,d\n", json!(["a,b", "c", "d"])),
        ("id,v\n1,\"C:\\dir\\\"\n2,\"x\"\n", json!(["C:\\dir\\", "x"])),
        ("v\nOkafor, Ada\nTanaka, Mei\n", json!(["Okafor, Ada", "Tanaka, Mei"])),
        ("v\n1,5\n2,25\n", json!([1.5, 2.25])),
        ("id v w\n1 2.5 3\n4 5.5 6\n", json!([2.5, 5.5])),
        ("  id     v\n   1   2.5  \n  10  13.5\n", json!([2.5, 13.5])),
        ("'id';'v'\n1;'a'\n", json!(["a"])),
        ("\"sep=|\"\nid|v\n1|a,b\n", json!(["a,b"])),
        ("id,v\n1,\"a 5\" nail\"\n2,\"b\"c\n", json!(["a 5\" nail", "\"b\"c"])),
    ] {
        assert_eq!(Lake::with("a.csv", text).sync(json!({})).column("v"), expected, "{text}");
    }
}

#[test]
fn quotes_after_a_space_stay_text_with_advice() {
    let lake = Lake::with("a.csv", "id, v\n1, \"a\"\n");
    assert_eq!(lake.sync(json!({})).exits(0, &["follow a space"]).column("v"), json!([" \"a\""]));
    assert_eq!(lake.sync(json!({"delimiter": ", "})).column("v"), json!(["a"]));
}

#[test]
fn titles_and_headers_are_found() {
    for (text, expected) in [
        ("Report,Sales\nMade,2025-01-31\n\nid,v,w\n1,x,2\n2,y,3\n", json!({"id": 1, "v": "x", "w": 2})),
        ("Report\nfirst,last\nAda,Okafor\nMei,Tanaka\n", json!({"first": "Ada", "last": "Okafor"})),
        ("land,2023,2024\nDE,1,2\nFR,3,4\n", json!({"land": "DE", "2023": 1, "2024": 2})),
        (",v\n0,x\n1,y\n", json!({"column_1": 0, "v": "x"})),
        ("left,,right,\nx,y,x,y\n1,2,3,4\n5,6,7,8\n", json!({"left_x": 1, "left_y": 2, "right_x": 3, "right_y": 4})),
        (
            "Costs\n\nday,fare,,total\n,air,rail,\n2025-01-15,1,2,3\n",
            json!({"day": "2025-01-15", "fare_air": 1, "fare_rail": 2, "total": 3}),
        ),
        (
            "unit,staff,,,\n,full,,part,\n,2024,2025,2024,2025\nA,1,2,3,4\nB,5,6,7,8\n",
            json!({"unit": "A", "staff_full_2024": 1, "staff_full_2025": 2, "staff_part_2024": 3, "staff_part_2025": 4}),
        ),
        ("id,,v\n,x,y\na,b,c\n", json!({"id": null, "column_2": "x", "v": "y"})),
        ("1;3,4,5\n2;6,7,8\n", json!({"column_1": 1, "column_2": "3,4,5"})),
        ("id,v,w,z\n1,,,\n2,a,b,c\n3,a,b,c\n", json!({"id": 1, "v": null, "w": null, "z": null})),
        ("id,v\n1,a,b,c,d,e\n", json!({"id": 1, "v": "a"})),
        ("Sales, Q1\n\nid,v\n1,2.5\n2,3.5\n", json!({"id": 1, "v": 2.5})),
        ("id,v\n\nNA,-\n1,2\n3,4\n", json!({"id": null, "v": null})),
        ("Probe 7\n1.5,2\n2.5,3\n3.5,4\n", json!({"column_1": 1.5, "column_2": 2})),
    ] {
        assert_eq!(Lake::with("a.csv", text).sync(json!({})).rows()[0], expected, "{text}");
    }
}

#[test]
fn what_is_given_is_obeyed() {
    let lake = Lake::with("a.csv", "a||b\nkg||cm\n1||\"x||y\"\n");
    assert_eq!(lake.sync(json!({"delimiter": "||", "header_rows": 2})).rows(), json!([{"a_kg": 1, "b_cm": "x||y"}]));
    let run = lake.sync(
        json!({"delimiter": "||", "quotechar": "", "field_names": ["p", "q"], "header": true, "skip_initial": 1}),
    );
    assert_eq!((run.rows(), run.rescued()), (json!([{"p": 1, "q": "\"x"}]), json!([{"_c3": "y\""}])));
}

#[test]
fn a_header_is_not_joined_where_its_rows_are_given() {
    let lake = Lake::with("a.csv", "id,fare,\n,air,rail\n1,2,3\n");
    assert_eq!(lake.sync(json!({})).exits(0, &["header of 2 rows"]).column("fare_air"), json!([2]));
    assert_eq!(lake.sync(json!({"header_rows": 1})).column("fare"), json!(["air", "2"]));
}

#[test]
fn a_stray_quote_swallows_nothing_in_a_long_file() {
    let text = format!("id,v\n1,\"open\n{}", "2,plain\n".repeat(60_000));
    let values = Lake::with("a.csv", text).run(json!({})).exits(0, &["stray quote", "line 2"]).column("v");
    assert_eq!((values.as_array().unwrap().len(), &values[0]), (60_001, &json!("\"open")));
}

#[test]
fn lone_signs_are_read_as_western() {
    let run = Lake::with("a.csv", b"id,v\n1,1001 \xB7 Cash\n2,\xA310\n").sync(json!({}));
    assert_eq!(run.column("v"), json!(["1001 · Cash", "£10"]));
}

#[test]
fn a_guessed_code_page_is_told_and_those_of_dos_and_mac_must_be_named() {
    for (bytes, name) in [
        (&b"id;v\r\n1;M\x81ller\r\n2;K\x94ln\r\n3;Orl\x82ans\r\n"[..], "cp850"),
        (b"id,v\r1,M\x9Fller\r2,K\x9Aln\r3,Orl\x8Eans\r", "macintosh"),
    ] {
        let lake = Lake::with("a.csv", bytes);
        assert_eq!(lake.sync(json!({})).exits(0, &[]).err.matches("set encoding").count(), 1);
        assert_eq!(lake.sync(json!({"encoding": name})).column("v"), json!(["Müller", "Köln", "Orléans"]));
    }
    let run = Lake::with("a.csv", b"id,v\n1,\x93it\x92s so\x94\n2,caf\xE9\x85\n").sync(json!({}));
    assert_eq!(run.column("v"), json!(["“it’s so”", "café…"]));
    assert_eq!(Lake::with("a.csv", b"id,v\r1,\xE9cole\r").sync(json!({})).column("v"), json!(["école"]));
    assert_eq!(Lake::with("a.csv", b"v\n5\x9B\n").sync(json!({"encoding": "IBM437"})).column("v"), json!(["5¢"]));
}

#[test]
fn findings_are_logged_once_for_all_files() {
    let lake = Lake::new();
    for index in 0..30 {
        lake.put(&format!("{index}.csv"), format!("Report {index}\n\nid;v\n1;x\n2;y\n"));
    }
    let run = lake.sync(json!({}));
    assert_eq!((run.err.matches("title row").count(), run.err.matches("30 files").count()), (1, 2), "{}", run.err);
}

#[test]
fn single_quotes_and_backslashes_are_read_or_warned_of() {
    let mut random = fastrand::Rng::with_seed(14);
    for round in 0..60 {
        let pieces = ["ab", "c d", "7", ",", "'", "\\", "e"];
        let mut cell =
            || (0..random.usize(1..4)).fold("x".to_owned(), |text, _| text + pieces[random.usize(..pieces.len())]);
        let rows: Vec<[String; 2]> = (0..round % 5 + 1).map(|_| [cell(), cell()]).collect();
        let write = |text: &String| match round % 2 {
            0 if text.contains([',', '\'']) => format!("'{}'", text.replace('\'', "''")),
            0 => text.clone(),
            _ => text.replace('\\', "\\\\").replace(',', "\\,"),
        };
        let file = rows.iter().fold("a,b\n".to_owned(), |file, [a, b]| format!("{file}{},{}\n", write(a), write(b)));
        let run = Lake::with("a.csv", &file).run(json!({}));
        let want: Vec<_> = rows.iter().map(|[a, b]| json!({"a": a, "b": b})).collect();
        assert!(
            run.rows() == json!(want) || run.err.contains("set quotechar") || run.err.contains("set escapechar"),
            "{file}"
        );
    }
}
