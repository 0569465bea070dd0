//! Workbooks.

use serde_json::json;

use crate::support::{Lake, fixture, zip};

/// An xlsx file of one sheet. Styles 1 to 4 are a date, a date-time, a duration and a currency.
pub fn workbook(rows: &str, strings: &str) -> Vec<u8> {
    styled_workbook(rows, strings, "0.00 &quot;days&quot;", false)
}

/// Style 4 has the format `code`, and style 5 is a built-in Thai date.
fn styled_workbook(rows: &str, strings: &str, code: &str, from_1904: bool) -> Vec<u8> {
    let relation = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let formats: String = [0, 14, 22, 46, 164, 81].map(|id| format!(r#"<xf numFmtId="{id}"/>"#)).concat();
    zip(&[
        (
            "_rels/.rels",
            &format!(
                r#"<Relationships><Relationship Id="r" Type="{relation}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
            ),
        ),
        (
            "xl/workbook.xml",
            &format!(
                r#"<workbook xmlns:r="{relation}"><workbookPr date1904="{from_1904}"/><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>"#
            ),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            &format!(
                r#"<Relationships><Relationship Id="r1" Type="{relation}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>"#
            ),
        ),
        (
            "xl/styles.xml",
            &format!(
                r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="{code}"/></numFmts><cellXfs>{formats}</cellXfs></styleSheet>"#
            ),
        ),
        ("xl/sharedStrings.xml", &format!("<sst>{strings}</sst>")),
        ("xl/worksheets/sheet1.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

fn text(at: &str, text: &str) -> String {
    format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#)
}

#[test]
fn dates_follow_the_format_of_their_cell() {
    let header = [text("C3", "day"), text("D3", "at"), text("E3", "took"), text("F3", "early")].concat();
    let cells = r#"<c r="C4" s="1"><v>45672</v></c><c r="D4" s="2"><v>45672</v></c><c r="E4" s="3"><v>1.5</v></c><c r="F4" s="1"><v>59</v></c>"#;
    let run = Lake::with("a.csv", workbook(&format!(r#"<row r="3">{header}</row><row r="4">{cells}</row>"#), ""))
        .sync(json!({}));
    assert_eq!(
        run.rows(),
        json!([{"day": "2025-01-15", "at": "2025-01-15T00:00:00Z", "took": "36:00:00", "early": "1900-02-28"}])
    );
}

#[test]
fn a_formula_with_no_saved_value_is_null_with_a_warning() {
    let run = |cell: &str| {
        let header = [text("A1", "id"), text("B1", "v")].concat();
        let rows = format!(r#"<row r="1">{header}</row><row r="2"><c r="A2"><v>1</v></c><c r="B2"{cell}</c></row>"#);
        Lake::with("a.xlsx", workbook(&rows, "")).sync(json!({}))
    };
    assert_eq!(run("><f>A2*2</f><v/>").exits(0, &["no saved value", "row 2"]).column("v"), json!([null]));
    assert!(!run(r#" t="str"><f>""</f><v></v>"#).exits(0, &[]).err.contains("no saved value"));
}

/// A space between rows is enough to send a sheet down calamine's lane.
#[test]
fn the_fast_lane_reads_as_calamine_does() {
    let strings = "<si><t>a &amp; é</t></si><si><t xml:space=\"preserve\"> b </t></si><si><r><t>ri</t></r><r><t>ch</t></r></si><si><t>x_x000D_y</t></si>";
    let plain = [
        r#" t="s"><v>0</v></c>"#,
        r#" t="s"><v>1</v></c>"#,
        "><v>12</v></c>",
        "><v>-1.5E-3</v></c>",
        r#" s="1"><v>45672</v></c>"#,
        r#" s="2"><v>45672.25</v></c>"#,
        r#" t="b"><v>1</v></c>"#,
        "><f>A1+1</f><v>3</v></c>",
        r#"><f t="shared" si="0"/><v>4</v></c>"#,
        r#" s="1"/>"#,
        r#" t="inlineStr"><is><t>i &lt;</t></is></c>"#,
    ];
    let unusual = [
        r#" t="s"><v>2</v></c>"#,
        r#" t="s"><v>3</v></c>"#,
        r#" t="e"><v>#N/A</v></c>"#,
        r#" s="3"><v>1.5</v></c>"#,
        r#" s="4"><v>2</v></c>"#,
        r#" t="str"><v>s</v></c>"#,
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for odd_cell in unusual {
        let mut cell = |row: usize, column: char| {
            format!(
                r#"<c r="{column}{row}"{}"#,
                if (row, column) == (2400, 'B') { odd_cell } else { plain[random.usize(..plain.len())] }
            )
        };
        let rows: Vec<String> = (1..2500)
            .map(|row| {
                format!(r#"<row r="{row}">{}</row>"#, ['A', 'B', 'C', 'D'].map(|column| cell(row, column)).concat())
            })
            .collect();
        assert!(rows.concat().len() > 256 << 10);
        let read = |gap| {
            Lake::with("a.xlsx", workbook(&rows.join(gap), strings))
                .run(json!({"header": false, "prefer_schema_as_string": true}))
                .rows()
        };
        assert!(read("") == read(" "), "{odd_cell}");
    }
}

#[test]
fn headers_that_disagree_on_the_time_are_no_damage() {
    let mut bytes =
        workbook(&format!(r#"<row r="1">{}</row><row r="2"><c r="A2"><v>1</v></c></row>"#, text("A1", "id")), "");
    bytes[10] ^= 1;
    assert_eq!(Lake::with("a.xlsx", bytes).sync(json!({})).column("id"), json!([1]));
}

#[test]
fn other_kinds_of_workbook_read_alike() {
    for name in ["small.xls", "small.xlsb", "small.ods"] {
        let run = Lake::with(name, fixture(name)).sync(json!({}));
        assert_eq!(
            run.rows(),
            json!([{"id": 1, "zip": "00731", "price": 0.1, "day": "2025-01-15", "opens": "07:30:00", "ok": true}]),
            "{name}"
        );
    }
}

/// Its last cell is IV65536, so that its grid would take a gigabyte.
#[test]
fn an_xls_sheet_is_not_held_as_a_grid() {
    let lake = Lake::with("a.xls", fixture("far_cell.xls"));
    let run = lake.run_in_little_memory(json!({"fill_merged": true}));
    assert_eq!(run.column("id"), json!([1, 4, null]));
    assert_eq!(run.column("w"), json!([3, 5, null]));
    assert_eq!(run.column("column_255"), json!([null, null, "far"]));
}

fn ods(tables: &str) -> Vec<u8> {
    let hidden = r#"<style:style style:name="h"><style:table-properties table:display="false"/></style:style>"#;
    let content = format!(
        "<office:document-content>{hidden}<office:spreadsheet>{tables}</office:spreadsheet></office:document-content>"
    );
    zip(&[("content.xml", &content)])
}

fn ods_row(attributes: &str, cells: &[(&str, &str)]) -> String {
    let cell =
        |(attributes, inside): &(&str, &str)| format!("<table:table-cell {attributes}>{inside}</table:table-cell>");
    format!("<table:table-row {attributes}>{}</table:table-row>", cells.iter().map(cell).collect::<String>())
}

fn ods_sheet(rows: &[String]) -> String {
    format!(r#"<table:table table:name="S">{}</table:table>"#, rows.concat())
}

#[test]
fn an_ods_cell_gives_its_own_text_and_value() {
    let note = "<office:annotation><text:p>note</text:p></office:annotation>";
    let text = format!(
        r#"{note} <text:p>a<text:s text:c="2"/><text:span>&amp;&#233;</text:span></text:p> <text:p>b</text:p>"#
    );
    let row = ods_row(
        "",
        &[
            (r#"office:value-type="string""#, &text),
            (r#"office:value="0.5""#, "<text:p>50%</text:p>"),
            (r#"office:date-value="2025-01-15""#, "<text:p>15.01.25 00:00</text:p>"),
            (r#"office:date-value="2025-01-15T08:29:59.9999996""#, ""),
            (r#"office:string-value="" calcext:value-type="error""#, "<text:p>#DIV/0!</text:p>"),
        ],
    );
    let hidden = format!(
        r#"<table:table table:name="H" table:style-name="h">{}</table:table>"#,
        ods_row("", &[("", "<text:p>x</text:p>")])
    );
    let run = Lake::with("a.ods", ods(&(hidden + &ods_sheet(&[row]))))
        .sync(json!({"field_names": ["a", "b", "c", "d", "e"]}));
    assert_eq!(
        run.rows(),
        json!([{"a": "a  &é\nb", "b": 0.5, "c": "2025-01-15T00:00:00Z", "d": "2025-01-15T08:30:00Z", "e": "#DIV/0!"}])
    );
}

#[test]
fn an_ods_sheet_is_not_held_as_a_grid() {
    let gap = (r#"table:number-columns-repeated="9000""#, "");
    let lake = Lake::with(
        "a.ods",
        ods(&ods_sheet(&[
            ods_row("", &[("", "<text:p>id</text:p>"), ("", "<text:p>v</text:p>")]),
            ods_row(
                r#"table:number-rows-repeated="2""#,
                &[(r#"table:number-columns-repeated="2" office:value="1""#, "")],
            ),
            ods_row(r#"table:number-rows-repeated="1000000""#, &[gap]),
            ods_row(
                "",
                &[(r#"table:number-columns-spanned="2" office:value="2""#, ""), gap, ("", "<text:p>far</text:p>")],
            ),
        ])),
    );
    let run = lake.run_in_little_memory(json!({}));
    assert_eq!((run.column("v"), run.column("column_9002")), (json!([1, 1, null]), json!([null, null, "far"])));
    assert_eq!(lake.sync(json!({"fill_merged": true})).column("v"), json!([1, 1, 2]));
}

#[test]
fn an_ods_sheet_of_endless_repeats_is_refused() {
    let cell = (r#"table:number-columns-repeated="9000" office:value="1""#, "");
    let bomb = ods(&ods_sheet(&[ods_row(r#"table:number-rows-repeated="1000000""#, &[cell])]));
    Lake::with("a.ods", bomb).run(json!({})).exits(1, &["a.ods", "max_inflate_ratio"]);
}

#[test]
fn a_locked_workbook_says_so() {
    let locked = zip(&[("META-INF/manifest.xml", "<manifest:encryption-data/>"), ("content.xml", "?")]);
    Lake::with("a.ods", locked).run(json!({})).exits(1, &["a.ods", "password-protected"]);
    Lake::with("a.xlsx", fixture("locked.xlsx")).run(json!({})).exits(1, &["a.xlsx", "password-protected"]);
}

#[test]
fn a_workbook_with_the_older_kind_of_lock_opens() {
    let lake = Lake::with("a.xlsx", fixture("locked_by_poi.xlsx"));
    assert_eq!(lake.run(json!({"password": "pässword"})).column("id")[0], 856);
    lake.run(json!({"password": "other-secret"})).exits(1, &["a.xlsx", "password"]);
}

fn one_column(values: &[&str], style: u32, code: &str, from_1904: bool) -> Vec<u8> {
    let cell = |(value, row)| format!(r#"<row r="{row}"><c r="A{row}" s="{style}"><v>{value}</v></c></row>"#);
    let rows: String = values.iter().zip(2..).map(cell).collect();
    styled_workbook(&format!(r#"<row r="1">{}</row>{rows}"#, text("A1", "v")), "", code, from_1904)
}

#[test]
fn a_format_says_what_a_number_is() {
    for (value, style, code, from_1904, want) in [
        ("-0.3125", 4, "h:mm", true, json!("-07:30:00")),
        ("45672", 5, "0", false, json!("2025-01-15")),
        ("12", 4, "0 days", false, json!(12)),
        ("12345678", 4, "000\\-00\\-0000", false, json!("012-34-5678")),
        ("1.5", 4, "00000", false, json!(1.5)),
    ] {
        let lake = Lake::with("a.xlsx", one_column(&[value], style, code, from_1904));
        assert_eq!(lake.sync(json!({})).column("v"), json!([want]), "{code}");
    }
    assert_eq!(
        Lake::with("a.xls", fixture("formats.xls")).sync(json!({})).rows(),
        json!([{"zip": "00501", "ssn": "012-34-5678", "paid": 1234.5}, {"zip": "90210", "ssn": "123-45-6789", "paid": 7.25}])
    );
}

#[test]
fn a_padded_number_stays_an_integer_in_a_column_that_loaded_so() {
    for sync in ["incremental", "rebuild"] {
        let lake = Lake::with("a.xlsx", one_column(&["501"], 0, "0", false));
        let state = lake.sync(json!({"sync": sync})).state();
        lake.remove("a.xlsx").put("b.xlsx", one_column(&["2134"], 4, "00000", false));
        assert_eq!(lake.sync(json!({"sync": sync, "state": state})).column("v"), json!([2134]));
    }
}

#[test]
fn a_wrong_checksum_fails_a_large_sheet_even_if_only_its_top_is_read() {
    let mut book = one_column(&["7"; 20_000], 0, "0", false);
    let entry = book.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    book[entry + 16] ^= 1;
    for keys in [json!({}), json!({"cell_range": "A1:A5"})] {
        Lake::with("a.xlsx", &book).run(keys).exits(1, &["a.xlsx", "damaged"]);
    }
}

#[test]
fn only_the_changed_sheet_of_a_workbook_loads_again() {
    let book = |second: &str| crate::init::workbook_of_sheets(&[("A", "id\n1"), ("B", second)]);
    let lake = Lake::new();
    let keys = |state| json!({"excel_layout": "union_by_sheet", "state": state});
    let first = lake.put_at("a.xlsx", book("id\n2"), 1_000_000).sync(keys(json!(null)));
    assert_eq!(first.counts(), json!({"a": 1, "b": 1}));
    let touched = lake.put_at("a.xlsx", book("id\n2"), 2_000_000).sync(keys(first.state()));
    assert_eq!(touched.exits(0, &[]).rows(), json!([]));
    let changed = lake.put_at("a.xlsx", book("id\n2\n3"), 3_000_000).sync(keys(touched.state()));
    assert_eq!(changed.column("id"), json!([3]));
}
