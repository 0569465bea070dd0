//! What no guess may ever do, tried on seeded random tables. Each is a file or folder of one run.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Lake;

const WORDS: [&str; 22] = [
    "H",
    "HDR",
    "T",
    "(2 rows)",
    "--",
    "\\N",
    "Total",
    "Total Fitness",
    "Grand total",
    "Summe",
    "Source: the ledger",
    "Notes",
    "* spare",
    "1) First",
    "Ida",
    "absent",
    "kg",
    "A",
    "Red Sands: Part Two",
    "The rest of this is a long sentence.",
    "Not ranked",
    "DNF",
];
const NAMES: [&str; 6] = ["first", "second", "third", "fourth", "fifth", "sixth"];

type Maker = fn(&mut Rng, usize) -> String;
type Column = Vec<String>;

fn one_of(random: &mut Rng, texts: &[&str]) -> String {
    texts[random.usize(..texts.len())].to_owned()
}

/// Each makes the value of a row. These two tell a row from a total.
const KEYS: [Maker; 2] = [|_, row| format!("A-{}", 100 + row), |random, _| format!("2025-01-{:02}", random.u8(1..29))];
const ANYTHING: [Maker; 6] = [
    |random, _| one_of(random, &WORDS),
    |random, _| random.u8(1..5).to_string(),
    |random, _| format!("{}.50", random.u8(1..5)),
    |random, _| random.u16(1990..2030).to_string(),
    |random, _| if random.u8(..4) == 0 { one_of(random, &WORDS) } else { random.u8(1..9).to_string() },
    |random, _| one_of(random, &["R10.13", "SDG 6", "4000-1-1", "(212)", "555 123"]),
];
/// None of these settles a decimal mark or a date order for another column.
const SPELLINGS: [&[&str]; 14] = [
    &["7", "120", "1200", "-3"],
    &["7", "990", "1.500"],
    &["1.250", "2.125"],
    &["38,40", "5,10", "9"],
    &["1,250", "12"],
    &["(212)", "12-", "7"],
    &["R100", "R10.13", "SDG 6"],
    &["555 123", "45E3", "12"],
    &["4%", "5"],
    &["$5", "€5", "5"],
    &["00731", "10115"],
    &["03/04/2025", "05/06/2025", "2025-01-15"],
    &["4000-01-01", "2025-01-15", "4000-1-1", "2025-01-15 08:30"],
    &["true", "false", "N/A", "1"],
];
const SETTLED: [&[&str]; 4] = [
    &["4.50", "1.250", "7", "555 123"],
    &["3/14/55", "3/14/85", "1/2/03"],
    &["25/03/2025", "03/04/2025"],
    &["$1,200.50", "$3", "(2.75)"],
];

fn csv(columns: &[Column], rows: &[usize]) -> String {
    let quoted = |text: &String| if text.contains(',') { format!("\"{text}\"") } else { text.clone() };
    let line = |&row: &usize| columns.iter().map(|column| quoted(&column[row])).collect::<Vec<_>>().join(",") + "\n";
    NAMES[..columns.len()].join(",") + "\n" + &rows.iter().map(line).collect::<String>()
}

/// A column of ids, and then others that each draw on one of the lists.
fn table_of(random: &mut Rng, lists: &[&[&str]], width: usize, rows: usize) -> Vec<Column> {
    let mut columns = vec![(0..rows).map(|row| (100 + row).to_string()).collect()];
    for _ in 0..width {
        let mut list = lists[random.usize(..lists.len())].to_vec();
        random.shuffle(&mut list);
        list.truncate(random.usize(1..=list.len()));
        columns.push((0..rows).map(|_| one_of(random, &list)).collect());
    }
    columns
}

/// For each folder, its columns' types, and its records by their first column.
fn tables(lake: &Lake) -> BTreeMap<String, (Value, BTreeMap<String, Value>)> {
    let run = lake.run(json!({"pattern": "^(?<table>[^/]+)/", "lineage": false, "duplicate_files": "load"}));
    let mut tables = BTreeMap::<String, (Value, BTreeMap<_, _>)>::new();
    for mut message in run.exits(0, &[]).messages("SCHEMA") {
        let table = tables.entry(message["stream"].as_str().unwrap().to_owned()).or_default();
        table.0 = message["schema"]["properties"].take();
    }
    for mut message in run.messages("RECORD") {
        let mut record = message["record"].take();
        record["_rescued_data"].take();
        tables.get_mut(message["stream"].as_str().unwrap()).unwrap().1.insert(record["first"].to_string(), record);
    }
    tables
}

#[test]
fn a_rectangular_table_gives_all_its_rows() {
    let (lake, mut random, mut texts) = (Lake::new(), Rng::with_seed(1), Vec::new());
    for index in 0..1500 {
        let mut makers: Vec<Maker> =
            (0..random.usize(1..5)).map(|_| ANYTHING[random.usize(..ANYTHING.len())]).collect();
        makers.insert(random.usize(..=makers.len()), KEYS[random.usize(..KEYS.len())]);
        let rows: Vec<usize> = (0..if index % 50 == 0 { 300 } else { random.usize(1..9) }).collect();
        let columns: Vec<Column> =
            makers.iter().map(|make| rows.iter().map(|&row| make(&mut random, row)).collect()).collect();
        texts.push((csv(&columns, &rows), rows.len()));
        lake.put(&format!("{index}.csv"), &texts[index].0);
    }
    let mut loaded = vec![0; texts.len()];
    for path in lake.run(json!({"prefer_schema_as_string": true})).column("_file_path").as_array().unwrap() {
        loaded[path.as_str().unwrap().trim_end_matches(".csv").parse::<usize>().unwrap()] += 1;
    }
    let wrong: Vec<_> = texts.iter().zip(loaded).filter(|((_, rows), loaded)| rows != loaded).collect();
    assert!(wrong.is_empty(), "{} tables, such as {:#?}", wrong.len(), &wrong[..wrong.len().min(15)]);
}

#[test]
fn shuffling_rows_or_cutting_them_into_files_changes_no_type_and_no_value() {
    let (lake, mut random, mut texts) = (Lake::new(), Rng::with_seed(2), Vec::new());
    for index in 0..200 {
        let columns = table_of(&mut random, &[&SPELLINGS[..], &SETTLED].concat(), 3, 8);
        let mut rows: Vec<usize> = (0..8).collect();
        texts.push(csv(&columns, &rows));
        lake.put(&format!("whole{index}/a.csv"), &texts[index]);
        random.shuffle(&mut rows);
        for (part, rows) in rows.chunks(random.usize(1..=8)).enumerate() {
            lake.put(&format!("cut{index}/{part}.csv"), csv(&columns, rows));
        }
    }
    let tables = tables(&lake);
    for (index, text) in texts.iter().enumerate() {
        assert_eq!(tables[&format!("cut{index}")], tables[&format!("whole{index}")], "{text}");
    }
}

#[test]
fn a_column_that_settles_nothing_changes_no_other() {
    let (lake, mut random, mut texts) = (Lake::new(), Rng::with_seed(3), Vec::new());
    for index in 0..300 {
        let mut columns = table_of(&mut random, &[&SPELLINGS[..], &SETTLED].concat(), 2, 5);
        lake.put(&format!("narrow{index}/a.csv"), csv(&columns, &[0, 1, 2, 3, 4]));
        columns.extend(table_of(&mut random, &SPELLINGS, 1, 5).pop());
        texts.push(csv(&columns, &[0, 1, 2, 3, 4]));
        lake.put(&format!("wide{index}/a.csv"), &texts[index]);
    }
    let tables = tables(&lake);
    for (index, text) in texts.iter().enumerate() {
        let [narrow, wide] = ["narrow", "wide"].map(|kind| {
            let records = tables[&format!("{kind}{index}")].1.values();
            records.map(|record| [record["second"].clone(), record["third"].clone()]).collect::<Vec<_>>()
        });
        assert_eq!(wide, narrow, "{text}");
    }
}

/// Up to its spelling: the digits of a number in order, and those of a date in any order.
#[test]
fn a_typed_value_has_the_digits_of_its_text() {
    let (lake, mut random, mut written) = (Lake::new(), Rng::with_seed(4), Vec::new());
    for index in 0..300 {
        written.push(table_of(&mut random, &[&SPELLINGS[..], &SETTLED].concat(), 1, 4));
        lake.put(&format!("t{index}/a.csv"), csv(&written[index], &[0, 1, 2, 3]));
    }
    let numbers_in = |text: &str| -> Vec<u32> {
        let runs = text.split(|c: char| !c.is_ascii_digit()).filter_map(|run| run.parse::<u32>().ok());
        let mut numbers: Vec<u32> = runs.filter(|&number| number > 0).collect();
        numbers.sort_unstable();
        numbers
    };
    let digits_of =
        |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned();
    let (tables, mut typed) = (tables(&lake), 0);
    for (index, columns) in written.iter().enumerate() {
        let (types, records) = &tables[&format!("t{index}")];
        for (record, text) in records.values().zip(&columns[1]) {
            let value = &record["second"];
            typed += usize::from(value != text);
            match value {
                Value::Number(number) => {
                    assert_eq!(digits_of(&number.to_string()), digits_of(text));
                    assert_eq!(number.as_f64() < Some(0.0), text.contains(['-', '(']), "{text}");
                    assert!(!text.contains(char::is_alphabetic), "{text}");
                }
                Value::String(date) if types["second"]["format"].is_string() => {
                    let has_short_year = text.len() < 10;
                    assert!(date.as_str() < "2037" || !has_short_year, "{text}");
                    assert_eq!(numbers_in(&date[if has_short_year { 2 } else { 0 }..]), numbers_in(text));
                }
                Value::Null => assert_eq!(text, "N/A"),
                other => assert_eq!(&other.as_str().map_or(other.to_string(), str::to_owned), text),
            }
        }
    }
    assert!(typed > 200);
}
