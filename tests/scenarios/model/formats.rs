//! The same rows as a file of each format.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use serde_json::json;

use super::Row;
use crate::excel::workbook;
use crate::support::{gzip, zip};

pub const FORMATS: [&str; 8] = ["csv", "csv.gz", "jsonl", "json", "parquet", "xlsx", "zip", "xml"];

pub fn file_bytes(format: &str, stem: &str, rows: &[Row]) -> Vec<u8> {
    let csv = rows.iter().fold("id,v\n".to_owned(), |text, (id, v)| format!("{text}{id},{v}\n"));
    let objects: Vec<String> = rows.iter().map(|(id, v)| json!({"id": id, "v": v}).to_string()).collect();
    match format {
        "csv" => csv.into(),
        "csv.gz" => gzip(csv.as_bytes()),
        "zip" => zip(&[(&format!("{stem}.csv"), &csv)]),
        "xml" => {
            let items: String = rows.iter().map(|(id, v)| format!("<item id='{id}'><v>{v}</v></item>")).collect();
            format!("<items>{items}</items>").into()
        }
        "jsonl" => objects.join("\n").into(),
        "json" => format!("[{}]", objects.join(",")).into(),
        "xlsx" => {
            let header = r#"<row><c t="inlineStr"><is><t>id</t></is></c><c t="inlineStr"><is><t>v</t></is></c></row>"#;
            let cells: String =
                rows.iter().map(|(id, v)| format!("<row><c><v>{id}</v></c><c><v>{v}</v></c></row>")).collect();
            workbook(&format!("{header}{cells}"), "")
        }
        _ => {
            let column = |of: fn(&Row) -> i64| Arc::new(Int64Array::from_iter_values(rows.iter().map(of))) as _;
            let batch = RecordBatch::try_from_iter([("id", column(|row| row.0)), ("v", column(|row| row.1))]).unwrap();
            let groups = parquet::file::properties::WriterProperties::builder().set_max_row_group_row_count(Some(3));
            let mut writer =
                parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(groups.build())).unwrap();
            writer.write(&batch).unwrap();
            writer.into_inner().unwrap()
        }
    }
}
