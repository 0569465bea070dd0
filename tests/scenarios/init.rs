//! The configs that `--init` writes, run on the files that come later.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Lake, Run, TAP, zip};

fn init(lake: &Lake) -> Run {
    let mut command = Command::new(TAP);
    command.arg("--init").arg(lake.path(""));
    Run::of(command)
}

fn sync(lake: &Lake, config: &Value) -> Run {
    let file = lake.home.path().join("made.json");
    std::fs::write(&file, config.to_string()).unwrap();
    let mut command = Command::new(TAP);
    command.arg("--config").arg(file);
    Run::of(command)
}

/// A workbook of sheets that are given as CSV text.
pub fn workbook_of_sheets(sheets: &[(&str, &str)]) -> Vec<u8> {
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let cell = |text: &str| match text.parse::<f64>() {
        Ok(_) => format!("<c><v>{text}</v></c>"),
        Err(_) => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let (mut listed, mut related, mut parts) = (String::new(), String::new(), Vec::new());
    for (number, (name, text)) in (1..).zip(sheets) {
        listed += &format!(r#"<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>"#);
        related +=
            &format!(r#"<Relationship Id="r{number}" Type="{RELATION}/worksheet" Target="worksheets/s{number}.xml"/>"#);
        let rows: String =
            text.lines().map(|line| format!("<row>{}</row>", line.split(',').map(cell).collect::<String>())).collect();
        parts.push((
            format!("xl/worksheets/s{number}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
    }
    let root = format!(r#"<Relationship Id="r" Type="{RELATION}/officeDocument" Target="xl/workbook.xml"/>"#);
    parts.push(("_rels/.rels".into(), format!("<Relationships>{root}</Relationships>")));
    parts.push((
        "xl/workbook.xml".into(),
        format!(r#"<workbook xmlns:r="{RELATION}"><sheets>{listed}</sheets></workbook>"#),
    ));
    parts.push(("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{related}</Relationships>")));
    zip(&parts.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>())
}

#[test]
fn a_cover_sheet_with_its_period_is_left_out() {
    for has_monthly_sheet_name in [false, true] {
        let lake = Lake::new();
        let put = |month: &str, id: u8| {
            let name = if has_monthly_sheet_name { format!("{month} 2026") } else { "Data".to_owned() };
            let (cover, data) =
                (format!("Report for {month} 2026\nPrepared by,Finance"), format!("id,item,Amount\n{id},tea,5"));
            lake.put(&format!("Sales {month} 2026.xlsx"), workbook_of_sheets(&[("Sheet1", &cover), (&name, &data)]));
        };
        put("January", 1);
        put("February", 2);
        let made = init(&lake);
        made.exits(0, &["\"Sheet1\"", "cover sheet"]);
        put("March", 3);
        let run = sync(&lake, &made.json());
        assert_eq!((run.counts(), run.column("id")), (json!({"sales": 3}), json!([1, 2, 3])));
        assert_eq!(run.messages("SCHEMA")[0]["schema"]["properties"]["amount"]["type"][0], "number");
    }
}

#[test]
fn each_sheet_but_the_cover_is_a_table_with_its_own_overrides() {
    let sheets = [("Notes", "Read this first"), ("Orders", "id,price\n1,5"), ("Shops", "id,zip\n1,10115")];
    let lake = Lake::with("book_2026.xlsx", workbook_of_sheets(&sheets));
    let run = sync(&lake, &init(&lake).json());
    assert_eq!((run.counts(), &run.column("zip")[1]), (json!({"orders": 1, "shops": 1}), &json!("10115")));
    assert!(!run.err.contains("WARNING"), "{}", run.err);
}

#[test]
fn a_backup_is_left_out_and_named_and_a_sync_sorts_out_other_copies() {
    let lake = Lake::with("shops/north.csv", "id,v\n1,x\n");
    lake.put("shops/south.csv", "id,v\n2,x\n")
        .put("shops/north (1).csv", "id,v\n1,x\n")
        .put("shops/south_old.csv", "id,v\n2,yy\n");
    let made = init(lake.put("shops/south_final.csv", "id,v\n2,x\n").put("notes.pdf", "%PDF-"));
    made.exits(0, &["south_old.csv (it is named as a copy", "though it differs", "notes.pdf ("]);
    lake.put("shops/east.csv", "id,v\n3,x\n").put("shops/east - Copy.csv", "id,v\n3,x\n");
    assert_eq!(sync(&lake, &made.json()).column("id"), json!([1, 2, 3]));
}

#[test]
fn a_suffix_that_looks_like_a_word_joins_its_random_siblings() {
    let lake = Lake::new();
    for (id, suffix) in ["a3f9c1e7", "deadbeef", "12345678"].iter().enumerate() {
        lake.put(&format!("events-{suffix}.csv"), format!("id,v\n{id},x\n"));
    }
    let config = init(&lake).json();
    assert_eq!(sync(lake.put("events-0b7e44d2.csv", "id,v\n9,x\n"), &config).counts(), json!({"events": 4}));
}

#[test]
fn it_writes_snapshot_and_merge_only_where_the_files_show_them() {
    let lake = Lake::with("customers_20260101.csv", "Customer ID,v\n6,x\n7,x\n8,x\n9,x\n");
    lake.put("customers_20260102.csv", "Customer ID,v\n6,x\n7,x\n9,y\n")
        .put("bank_2026-01.csv", "day,what\n2026-01-05,rent\n2026-01-29,tea\n2026-01-30,bus\n")
        .put("bank_2026-02.csv", "day,what\n2026-01-29,tea\n2026-01-30,bus\n2026-02-05,rent\n")
        .put("payroll_2026-01.csv", "person,pay\nAda,10\nBo,20\nCy,30\n")
        .put("payroll_2026-02.csv", "person,pay\nAda,10\nBo,25\nCy,30\n");
    let config = init(&lake).json();
    let settings = |name: &str| {
        let table = config["tables"].as_array().unwrap().iter().find(|table| table["name"] == name).unwrap();
        json!([table["sync"], table["overlap"]])
    };
    let found = ["customers", "bank", "payroll"].map(settings);
    assert_eq!(found, [json!(["snapshot", null]), json!([null, "merge"]), json!([null, null])]);
}

#[test]
fn it_finds_records_under_keys_with_dots_and_underscores() {
    let lake = Lake::with("a_1.json", r#"{"api.v2": {"Orders__r": [{"id": 1}, {"id": 2}]}}"#);
    assert_eq!(sync(&lake, &init(&lake).json()).column("id"), json!([1, 2]));
}
