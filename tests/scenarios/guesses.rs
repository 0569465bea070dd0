//! Where a guess could lose a row or change a value. `properties` tries random tables.

use serde_json::{Value, json};

use crate::excel::workbook;
use crate::init::workbook_of_sheets;
use crate::support::{Lake, Run, gzip};

fn read(text: &str) -> Run {
    Lake::with("a.csv", text).sync(json!({}))
}

/// The run that loads `later` into a table that has loaded `first`. Both are the values of one column.
fn load_later(first: &str, later: &str) -> Run {
    let lake = Lake::with("a.csv", format!("id;v\n1;{first}\n"));
    let state = lake.run(json!({})).state();
    lake.put("b.csv", format!("id;v\n2;{later}\n")).run(json!({"state": state}))
}

#[test]
fn every_file_votes_however_many_and_however_packed() {
    let lake = Lake::new();
    for id in 0..300 {
        let filler = "7,5\n".repeat(if id == 140 { 30_000 } else { 0 });
        let text = format!("id,v\n{filler}{id},{}\n", if id == 140 { "2.5" } else { "5" });
        lake.put(&format!("{id}.csv.gz"), gzip(text.as_bytes()));
    }
    let run = lake.run(json!({}));
    assert_eq!((run.type_of("v"), run.counts()), (json!("number"), json!({"t": 30_300})));
    assert_eq!(lake.run(json!({"max_sampled_files": 5})).type_of("v"), "integer");
}

#[test]
fn past_the_budget_the_sample_is_spread_and_a_later_misfit_is_rescued() {
    let filler = format!("1,5,{}\n", "x".repeat(10_000)).repeat(1000);
    let lake = Lake::with("a.csv", format!("id,v,text\n{filler}late,5,x\n"));
    let run = lake.put("b.csv", format!("id,v,text\n1,2.5,x\n{filler}")).run(json!({}));
    assert_eq!([run.type_of("id"), run.type_of("v")], ["integer", "number"]);
    assert_eq!(run.rescued()[1000], json!({"id": "late"}));
}

#[test]
fn a_later_value_is_never_read_another_way() {
    for (first, later) in [
        ("990", "2.000"),
        ("990 €", "1.500 €"),
        ("12", "555 123"),
        ("4%", "5"),
        ("2025-01-15", "4000-1-1"),
        ("2025-01-15", "19-Aug-55"),
        ("12", "192.168.100.200"),
    ] {
        assert_eq!(load_later(first, later).rescued(), json!([{"v": later}]), "after {first}");
    }
}

#[test]
fn letters_are_money_only_where_that_is_plain() {
    for (values, wanted) in [
        ("SDG 6\nSDG 13", json!(["SDG 6", "SDG 13"])),
        ("R10.13\nR11.10", json!(["R10.13", "R11.10"])),
        ("R10.13\nR1250.00", json!([10.13, 1250.0])),
        ("USD 6\nUSD 13", json!([6, 13])),
    ] {
        assert_eq!(read(&format!("v\n{values}\n")).column("v"), wanted);
    }
}

#[test]
fn a_part_with_no_header_takes_that_of_the_others() {
    let lake = Lake::with("part_2.csv", "3,2025-01-16,tram\n4,2025-01-17,bus\n");
    lake.put("part_1.csv", "id,day,what\n1,2025-01-14,tea\n2,2025-01-15,jam\n");
    for sync in ["incremental", "rebuild"] {
        assert_eq!(lake.sync(json!({"sync": sync})).column("what"), json!(["tram", "bus", "tea", "jam"]));
    }
    let state = lake.run(json!({})).state();
    let later = lake.put("part_3.csv", "5,2025-01-18,pie\n").run(json!({"state": state}));
    assert_eq!(later.rows(), json!([{"id": 5, "day": "2025-01-18", "what": "pie"}]));
    let other = lake.put("part_3.csv", "2025-01-18,5,pie\n").run(json!({"state": state}));
    assert_eq!(other.column("column_3"), json!(["pie"]));
}

#[test]
fn a_first_row_with_addresses_or_a_missing_value_is_data() {
    let uuids = "550e8400-e29b-41d4-a716-446655440000,Ann\n6ba7b810-9dad-11d1-80b4-00c04fd430c8,Bo\n";
    for text in [
        "ann@example.com,Ann\nb.2@example.org,Bo\n",
        "https://example.com/a,Ann\nhttp://example.org/,Bo\n",
        uuids,
        "Oslo,Ann,N/A\nRome,Bo,5\n",
        "Oslo\tAnn\t\\N\nRome\tBo\t5\n",
    ] {
        assert_eq!(read(text).column("column_2"), json!(["Ann", "Bo"]), "{text}");
    }
    assert_eq!(read("game,NA,EU\nchess,1,2\n").column("na"), json!([1]));
    assert!(read("Ann,,Oslo\nBo,5,Rome\nCy,6,Bern\n").err.contains("it might be data"));
    assert!(!read(",name\n0,Ann\n1,Bo\n").err.contains("WARNING"));
}

#[test]
fn a_header_that_other_files_have_is_no_row() {
    let lake = Lake::with("a.csv", "shop,2025-01-31\nNorth,5\nSouth,6\n");
    let run = lake.put("b.csv", "shop,2025-01-31\n").sync(json!({}));
    assert_eq!(run.column("2025_01_31"), json!([5, 6]));
}

#[test]
fn a_frames_numbered_columns_are_names() {
    assert_eq!(read("0,1,2\n15,27,31\n48,52,60\n").column("1"), json!([27, 52]));
    assert_eq!(read("0,1,2\n3,4,5\n6,7,8\n").column("column_2"), json!([1, 4, 7]));
}

#[test]
fn what_is_a_total_and_what_only_looks_like_one() {
    let top = "who,team,n\nIda,a,10\nBo,b,25\nCy,c,40\n";
    for (end, kept, warning) in [
        ("Total,--,75", json!([]), ""),
        ("Total,,70\nGrand total,,71", json!([]), "does not add up"),
        (",,75\n\nSource: the ledger", json!([]), "adds up the others"),
        ("Noor,,75\nOmar,d,5", json!([75, 5]), ""),
        ("Total,d,70", json!([70]), "drop_rows"),
        ("Total Fitness,d,75", json!([75]), ""),
        ("Total Fitness,,70\nOmar,d,5", json!([70, 5]), ""),
        ("Total Fitness,,75\nOmar,d,5\nTotal Fitness,e,9", json!([75, 5, 9]), ""),
        ("Total Fitness,d,5\nTotal,,80", json!([5]), ""),
    ] {
        let run = read(&format!("{top}{end}\n"));
        assert_eq!(json!(run.exits(0, &[warning]).column("n").as_array().unwrap()[3..]), kept, "{end}");
    }
    assert_eq!(read("who,team,n\nTotal,,35\nIda,a,10\nBo,b,25\n").column("n"), json!([10, 25]));
}

#[test]
fn a_cells_text_that_runs_on_below_the_table_is_no_note() {
    let text = "id,n,remark\n1,5,Fine\n2,6,The committee met twice\n,,and has not yet come to a decision on it.\n,,(a) See the minutes.\n";
    assert_eq!(read(text).counts(), json!({"t": 4}));
}

#[test]
fn what_the_format_marks_is_proof() {
    let page = "<table><tr><th>Shop<th>1<th>2<tr><td>North<td>4<td>5<tr><td>South<td>6<td>7<tfoot><tr><td>Mean<td>5<td>6</table>";
    assert_eq!(Lake::with("a.html", page).sync(json!({})).column("1"), json!([4, 6]));

    let text = |text: &str| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    let row = |name: &str, formula: &str, value: u8| format!("<row>{}<c>{formula}<v>{value}</v></c></row>", text(name));
    let top = format!("<row>{}{}</row>{}{}", text("shop"), text("n"), row("North", "", 4), row("South", "", 6));
    for (formula, values) in [("SUBTOTAL(1,B2:B3)", json!([4, 6])), ("SUBTOTAL(1,$B$2:B3)", json!([4, 6, 5]))] {
        let book = workbook(&format!("{top}{}", row("Mean", &format!("<f>{formula}</f>"), 5)), "");
        assert_eq!(Lake::with("a.xlsx", book).sync(json!({})).column("n"), values);
    }
}

#[test]
fn a_list_is_no_cover_whatever_its_name() {
    let book = workbook_of_sheets(&[("Notes", "note\nBuy milk\nPay rent"), ("Data", "id,v\n1,x")]);
    assert_eq!(Lake::with("a.xlsx", book).sync(json!({})).column("note"), json!(["Buy milk", "Pay rent"]));
}

#[test]
fn the_preview_shows_the_rows_left_out_of_every_file() {
    let lake = Lake::with("a.csv", "who,n\nIda,1\nBo,2\nTotal,3\n");
    let run = lake
        .put("b.csv", "who,n\nCy,4\n\nSource: the ledger\n")
        .run(json!({"flags": ["--preview", "--format", "json"]}));
    let skipped = run.json()["groups"][0]["tables"][0]["skipped"].take();
    let shown: Vec<Value> = skipped.as_array().unwrap().iter().map(|row| json!([row["at"], row["why"]])).collect();
    assert_eq!(json!(shown), json!([["a.csv, line 4", "total"], ["b.csv, line 4", "note"]]));
}

/// These are the records that the release of state version 2 gives.
#[test]
fn under_compat_only_the_first_rows_vote_and_every_row_loads() {
    let lake = Lake::with("a.csv", format!("who,n\n{}Bo,2.5\nTotal,\n", "Ida,1\n".repeat(10_000)));
    let run = lake.run(json!({"top": {"compat": "tap-spreadsheets-anywhere"}}));
    assert_eq!((run.type_of("n"), run.counts()), (json!("integer"), json!({"t": 10_002})));
    assert_eq!(run.rescued()[10_000], json!({"n": "2.5"}));
}
