//! Reports made for people: what is no data in them, and the keys that reshape them.

use serde_json::{Value, json};

use crate::support::{Lake, gzip};

const REPORT: &str =
    "Costs\n\nitem,amount\ntea,4.5\njam,5.25\nTotal,9.75\n\nStaff\nname,hours\nIda,7\nRuben,6\n\nSource: the ledger\n";

fn csv(text: &str) -> Lake {
    Lake::with("a.csv", text)
}

#[test]
fn totals_are_told_by_their_sums_at_any_depth_and_in_any_language() {
    let file = "Posten;Betrag\nMiete;1.200,50\nStrom;99,50\nSumme Haus;1.300,00\nTee;4,25\nSumme Büro;4,25\nZwischensumme;1.304,25\n\n\
                Bus;2,00\nBahn;3,00\nSous-total;5,00\nGesamt;1.309,25\n";
    assert_eq!(csv(file).sync(json!({})).column("posten"), json!(["Miete", "Strom", "Tee", "Bus", "Bahn"]));
    let inner = "region,team,n\nNorth,a,1\nNorth,b,2\nNorth,Subtotal,3\nSouth,a,4\n";
    assert_eq!(csv(inner).sync(json!({})).column("n"), json!([1, 2, 4]));
    let category = "sex,year,n\nMale,2024,4\nFemale,2024,5\nTotal,2024,9\n";
    assert_eq!(csv(category).sync(json!({})).column("n"), json!([4, 5, 9]));
}

#[test]
fn a_total_far_below_its_rows_is_checked_against_them() {
    let rows: String = (0..30_000).map(|id| format!("item {id},{}.25\n", id % 7)).collect();
    for (total, records) in [("97495.00", 30_000), ("98495.00", 30_001)] {
        let lake = Lake::with("a.csv.gz", gzip(format!("item,amount\n{rows}Total,{total}\n").as_bytes()));
        let run = lake.run(json!({"flags": ["--chunk-bytes", "20000"]}));
        assert_eq!(run.messages("RECORD").len(), records);
    }
}

#[test]
fn any_limit_resumes_exactly_and_rejects_each_skipped_row_once() {
    for keys in [json!({}), json!({"section": 2}), json!({"unpivot": {"keep": []}})] {
        let with = |more: Value| {
            let mut all = json!({"rejects": true});
            all.as_object_mut()
                .unwrap()
                .extend([&keys, &more].into_iter().flat_map(|keys| keys.as_object().unwrap().clone()));
            all
        };
        let (lake, records) = (csv(REPORT), |run: &crate::support::Run| run.messages("RECORD"));
        let whole = records(&lake.sync(with(json!({}))));
        for limit in 1..4 {
            let (mut state, mut seen) = (Value::Null, Vec::new());
            for _ in 0..14 {
                let run = lake.run(with(json!({"state": state, "max_records_per_run": limit})));
                seen.extend(records(&run));
                state = run.state();
            }
            let raw = |records: &[Value]| {
                records
                    .iter()
                    .map(|m| (m["record"]["raw"].clone(), m["record"]["_file_row"].clone()))
                    .collect::<Vec<_>>()
            };
            assert_eq!(raw(&seen), raw(&whole), "{keys} by {limit}");
        }
    }
}

#[test]
fn the_end_of_a_growing_file_is_judged_again() {
    let (lake, mut state) = (Lake::new(), Value::Null);
    for (text, items) in [
        ("item,n\ntea,4\njam,5\nTotal,9\n", json!(["tea", "jam"])),
        ("item,n\ntea,4\njam,5\noil,10\nTotal,19\n", json!(["oil"])),
        ("item,n\ntea,4\njam,5\noil,10\nTotal,19\n\nSmall things for the office,\n", json!([])),
        (
            "item,n\ntea,4\njam,5\noil,10\nTotal,19\n\nSmall things for the office,\npen,2\n",
            json!(["Small things for the office", "pen"]),
        ),
    ] {
        let run = lake.put("a.csv", text).sync(json!({"on_change": "append", "state": state}));
        assert_eq!(run.column("item"), items);
        state = run.state();
    }
}

#[test]
fn a_row_that_becomes_a_total_is_deleted_under_replace() {
    let lake = csv("item,n\ntea,4\njam,5\noil,1\n");
    let state = lake.sync(json!({"on_change": "replace"})).state();
    let run = lake.put("a.csv", "item,n\ntea,4\njam,5\nTotal,9\n").run(json!({"on_change": "replace", "state": state}));
    let deleted: Vec<bool> = run.column("_sdc_deleted_at").as_array().unwrap().iter().map(Value::is_string).collect();
    assert_eq!(deleted, [false, false, true]);
}

#[test]
fn a_page_break_is_no_section() {
    let run = csv("Stock\nid,n\n1,5\n2,6\n\nStock\nPage 2\nid,n\n3,7\n").sync(json!({}));
    assert_eq!(run.column("id"), json!([1, 2, 3]));
    assert!(!run.out.contains("_section"));
}

#[test]
fn a_section_is_chosen_among_tables_side_by_side() {
    let lake = csv("Costs,,,Staff,\nitem,amount,,name,hours\ntea,4.5,,Ida,7\njam,5.5,,Ruben,6\n,,,Noor,5\n");
    assert_eq!(
        lake.sync(json!({"section": 1})).rows(),
        json!([{"item": "tea", "amount": 4.5}, {"item": "jam", "amount": 5.5}])
    );
    for section in [json!(2), json!("Staff")] {
        assert_eq!(lake.sync(json!({"section": section})).column("hours"), json!([7, 6, 5]));
    }
    csv(REPORT).sync(json!({"section": "Rent"})).exits(1, &["a.csv", "section", "\"Costs\", \"Staff\""]);
}

#[test]
fn units_describe_their_columns() {
    let run = csv("depth,flow\nm,l/s\n1.5,3\n2.5,4\n").sync(json!({}));
    assert_eq!(run.messages("SCHEMA")[0]["schema"]["properties"]["flow"]["description"], "l/s");
    assert_eq!(csv("depth,flow\nm,l/s\n1.5,3\n").sync(json!({"header_rows": 1})).column("flow"), json!(["l/s", "3"]));
}

#[test]
fn comments_are_skipped_but_not_a_header_or_rows_that_start_like_them() {
    assert_eq!(csv("# Made by a logger\n# on a Monday\n#id,n\n1,5\n2,6\n").sync(json!({})).column("id"), json!([1, 2]));
    assert_eq!(csv("#1001,5\n#1002,6\n#1003,7\nA-1004,8\n").sync(json!({})).column("column_2"), json!([5, 6, 7, 8]));
}

#[test]
fn spaces_in_quotes_are_a_row() {
    assert_eq!(csv("a,b\nx,y\n\" \",\n ,\n\"\",\n").sync(json!({})).column("a"), json!(["x", " "]));
}

#[test]
fn the_preview_says_what_each_skipped_row_is() {
    let preview = csv(REPORT).run(json!({"flags": ["--preview", "--format", "json"]})).json();
    let skipped = preview["groups"][0]["tables"][0]["skipped"].as_array().unwrap();
    let whys: Vec<_> = skipped.iter().map(|row| row["why"].as_str().unwrap()).collect();
    assert_eq!(whys, ["title", "header", "total", "title", "header", "note"]);
    assert_eq!(skipped[2], json!({"at": "a.csv, line 6", "why": "total", "text": "Total,9.75"}));
}

#[test]
fn a_list_of_words_loses_none_to_an_item_that_looks_like_a_note() {
    let run = Lake::with("a.csv", "item\nnut\n11\nbolt\nwasher\n\n* spare parts\nrivet\npin\n").sync(json!({}));
    assert_eq!(run.column("item"), json!(["nut", "11", "bolt", "washer", "* spare parts", "rivet", "pin"]));
}

#[test]
fn a_notice_may_be_far_longer_than_its_table() {
    for lines in [1, 7, 10, 40] {
        let notice = "This line is part of the notice that the vendor puts on top.\n".repeat(lines);
        for (table, volts) in [
            ("pin,signal,volts\n1,clock,3.3\n", json!([3.3])),
            ("signal,volts\nclock,3.3\nreset,1.8\n", json!([3.3, 1.8])),
        ] {
            assert_eq!(csv(&format!("{notice}\n{table}")).sync(json!({})).column("volts"), volts, "{lines} lines");
        }
    }
}

#[test]
fn rows_of_text_stay_rows_above_longer_ones() {
    for (short, long) in [(1, 1), (2, 1), (20, 10)] {
        let file = format!("name,city\n{}{}", "Ann,Rome\n".repeat(short), "Bo,Oslo,by,the,sea\n".repeat(long));
        let cities = [vec!["Rome"; short], vec!["Oslo"; long]].concat();
        assert_eq!(csv(&file).sync(json!({})).column("city"), json!(cities));
    }
}

#[test]
fn a_statement_with_no_entries_adds_no_row() {
    for top in ["Account,12345\nPeriod,March\nCurrency,EUR", "Statement\nHolder:,Ann Lee\nPeriod:,March"] {
        let lake = csv(&format!("{top}\n\nDate,Payee,Amount\n"));
        lake.put("b.csv", format!("{top}\n\nDate,Payee,Amount\n2026-04-02,Baker,4.50\n2026-04-03,Bus,2.25\n"));
        assert_eq!(lake.sync(json!({})).column("payee"), json!(["Baker", "Bus"]), "{top}");
    }
}

#[test]
fn a_table_is_no_title_to_a_last_line_of_words() {
    for (table, column, first) in [
        ("name,city\nAnn,Rome\nBo,Oslo", "name", "Ann"),
        ("name,2025\nAnn,3\nBo,4", "name", "Ann"),
        ("Ann,3\nBo,4\nCy,5", "column_1", "Ann"),
    ] {
        assert_eq!(csv(&format!("{table}\n\nred,green,blue\n")).sync(json!({})).column(column)[0], first, "{table}");
    }
}
