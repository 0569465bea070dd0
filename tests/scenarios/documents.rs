//! XML, HTML, SpreadsheetML and fixed width.

use serde_json::json;

use crate::support::Lake;

#[test]
fn a_day_with_one_record_or_none_gives_the_same_table() {
    let order = "<order id='1'><total currency='EUR'>12.50</total><who><name>Ada</name></who></order>";
    let row = json!({"id": 1, "total": 12.5, "total__currency": "EUR", "who": {"name": "Ada"}});
    for count in 0..3 {
        let lake =
            Lake::with("a.xml", format!("<export><made>now</made><orders>{}</orders></export>", order.repeat(count)));
        let keys = if count == 0 { json!({"xml_path": "orders/order"}) } else { json!({}) };
        assert_eq!(lake.sync(keys).exits(0, &[]).rows(), json!(vec![&row; count]));
    }
}

#[test]
fn xml_is_flattened_and_rescued() {
    let lake = Lake::with(
        "a.xml",
        "<r><i><n>1</n><who><zip>00731</zip></who></i><i><n>x</n><who><zip>10115</zip></who></i></r>",
    );
    let run = lake.sync(json!({"flatten_depth": 1, "schema_overrides": {"n": {"type": "integer"}}}));
    assert_eq!((run.column("who__zip"), run.rescued()), (json!(["00731", "10115"]), json!([null, {"n": "x"}])));
    lake.run(json!({"xml_path": "item"})).exits(1, &["xml_path", "matches nothing"]);
}

#[test]
fn a_list_that_first_repeats_in_a_later_file_loses_nothing() {
    let lake = Lake::with("a.xml", "<r><i><id>1</id><tag>p</tag></i><i><id>2</id><tag>q</tag></i></r>");
    lake.put("b.xml", "<r><i><id>3</id><tag>r</tag><tag>s</tag></i><i><id>4</id><tag>t</tag></i></r>");
    assert_eq!(lake.sync(json!({})).column("tag"), json!([["p"], ["q"], ["r", "s"], ["t"]]));
}

#[test]
fn records_that_are_passed_over_are_told_of() {
    let lake = Lake::with("a.xml", "<r><a n='1'/><a n='2'/><a n='3'/><b n='4'/><b n='5'/></r>");
    assert_eq!(lake.sync(json!({})).exits(0, &["left out: b;"]).column("n"), json!([1, 2, 3]));
}

#[test]
fn a_list_of_files_among_the_data_is_no_row() {
    for (name, text) in [
        ("listing.xml", "<files><file name='a.csv'/><file name='b.csv'/></files>"),
        ("index.html", "<table><tr><th>File<th>Size<tr><td>a.csv<td>9<tr><td>b.csv<td>9</table>"),
    ] {
        let lake = Lake::with("a.csv", "id,v\n1,x\n");
        lake.put(name, text).run(json!({})).exits(1, &[name, "shares no column"]);
        assert_eq!(lake.sync(json!({"invalid_format_action": "ignore"})).rows(), json!([{"id": 1, "v": "x"}]));
    }
}

#[test]
fn a_page_is_read_as_a_report() {
    let page = "<html><body><table><tr><td><a href=/>Home</a></td></tr><tr><td><h2>Sales</h2><table>\
        <thead><tr><th rowspan=2>Region<th colspan=2>2025<tr><th>Q1<th>Q2</thead>\
        <tr><td>North<td>1<td>2<tr><td>South&nbsp;<td>3<td>4<tr><td>Total<td>4<td>6</table></td></tr></table>";
    let run = Lake::with("a.xls", page).sync(json!({}));
    assert_eq!(run.column("region"), json!(["North", "South"]));
    assert_eq!(
        run.rows()[1].as_object().unwrap().values().collect::<Vec<_>>(),
        [&json!("South"), &json!(3), &json!(4)]
    );
}

#[test]
fn the_tables_of_a_page_are_its_sections() {
    let lake = Lake::with(
        "a.html",
        "<h2>Stock</h2><table><tr><th>sku<th>qty<tr><td>A<td>1<tr><td>B<td>2</table>\
         <table><caption>Staff</caption><tr><th>name<th>age<tr><td>Ada<td>36<tr><td>Ben<td>41</table>",
    );
    assert_eq!(lake.sync(json!({"section": 1})).column("qty"), json!([1, 2]));
    assert_eq!(lake.sync(json!({"section": "Staff"})).column("age"), json!([36, 41]));
}

#[test]
fn spreadsheet_ml_has_dates_sheets_and_totals() {
    let cell = |kind: &str, value: &str| format!("<Cell><Data ss:Type='{kind}'>{value}</Data></Cell>");
    let rows = [
        cell("String", "item") + &cell("String", "at") + &cell("String", "cost"),
        cell("String", "a &amp; b") + &cell("DateTime", "2025-01-15T08:30:00.000") + &cell("Number", "1.5"),
        cell("String", "c") + &cell("DateTime", "2025-01-16T09:00:00.000") + &cell("Number", "2"),
        cell("String", "Total") + "<Cell/>" + &cell("Number", "3.5"),
    ];
    let sheet = |name| {
        format!("<Worksheet ss:Name='{name}'><Table><Row>{}</Row></Table></Worksheet>", rows.join("</Row><Row>"))
    };
    let space = "urn:schemas-microsoft-com:office:spreadsheet";
    let book = format!("<Workbook xmlns='{space}' xmlns:ss='{space}'>{}{}</Workbook>", sheet("Jan"), sheet("Feb"));
    let run = Lake::with("a.xls", &book).sync(json!({"worksheet_name": "Feb"}));
    assert_eq!(run.column("item"), json!(["a & b", "c"]));
    assert_eq!(run.column("at"), json!(["2025-01-15T08:30:00Z", "2025-01-16T09:00:00Z"]));
    Lake::with("a.xls", &book[..book.len() - 30]).run(json!({})).exits(1, &["a.xls", "cut off"]);
}

#[test]
fn a_printed_report_loses_its_title_rules_and_total() {
    let report = "STOCK REPORT\r\n\r\nItem         Qty    Value\r\n----------  ----  -------\r\nZinc nut      12    10.50\r\n\
        Größe 4        3     1.25\r\nBolt                 8.25\r\n----------  ----  -------\r\nTotal         15    20.00\r\n";
    for keys in [json!({}), json!({"format": "fixed"}), json!({"widths": [10, 6, 9]})] {
        let run = Lake::with("a.txt", report).sync(keys);
        assert_eq!(
            (run.column("item"), run.column("qty")),
            (json!(["Zinc nut", "Größe 4", "Bolt"]), json!([12, 3, null]))
        );
    }
}

#[test]
fn text_past_the_widths_is_rescued() {
    let run = Lake::with("a.txt", "001ab\n002cdEXTRA\n").sync(json!({"widths": [3, 2], "field_names": ["id", "v"]}));
    assert!(run.rescued()[1].to_string().contains("EXTRA"));
}
