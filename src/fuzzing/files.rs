//! A file gives the same rows in chunks of any size, and they make valid records.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::json;

use crate::base::file_error::{ErrorKind, FileError};
use crate::base::parallel::lock;
use crate::config::{Config, Entry};
use crate::encode::{
    Block, ColumnSink, CopySink, Envelope, FileContext, JsonWriter, Layout, RecordWriter, RowEncoder, TypedWriter,
};
use crate::format::{FormatName, ReadOptions, ReadRequest, Reader, Sheets};
use crate::input::{Blob, File, Input, archive};
use crate::schema::TableSchema;
use crate::schema::sample::{Sample, Span};
use crate::store::{self, FileMeta};
use crate::table::TableFile;
use crate::value::header::Header;
use crate::value::row::{Kind, Row, RowSink, Skip};

#[derive(Default)]
struct Collector(Vec<Vec<(String, Vec<u8>)>>);

impl RowSink for Collector {
    fn header(&mut self, _: &Header) {}

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        let name =
            |index: usize| if index < header.len() { header.field(index).name.to_owned() } else { String::new() };
        for &cell in row.cells {
            let text = row.text(cell);
            assert!(str::from_utf8(text).is_ok(), "a cell is not UTF-8");
            let is_text = matches!(cell.kind, Kind::Text | Kind::String);
            assert!(
                !(cell.plain && is_text) || crate::base::scan::find_json_special(text, 0).is_none(),
                "a plain cell needs escaping"
            );
        }
        self.0
            .push(row.cells.iter().enumerate().map(|(index, &cell)| (name(index), row.text(cell).to_vec())).collect());
        ControlFlow::Continue(())
    }

    fn skipped(&mut self, _: &Header, _: &Row, why: Skip, is_counted: bool) {
        if is_counted {
            self.0.push(vec![(why.name().to_owned(), Vec::new())]);
        }
    }
}

fn read(blob: &Blob, options: &Arc<ReadOptions>, chunk_bytes: usize) -> Result<Collector> {
    let mut request = ReadRequest::sample(Sheets::default());
    request.size.bytes = chunk_bytes;
    let mut reader = Reader::open(Input::new(blob.clone(), options.limits), options, &request)?;
    let mut rows = Collector::default();
    while let Some(chunk) = reader.next()? {
        let before = rows.0.len() as u64;
        chunk.read(&mut rows)?;
        assert_eq!(
            (chunk.first_row, rows.0.len() as u64 - before),
            (before, chunk.rows()),
            "the cutter and the worker disagree"
        );
    }
    Ok(rows)
}

/// Compiling a config takes far longer than reading a small file.
fn compiled(options: &serde_json::Value) -> Arc<Entry> {
    static KNOWN: Mutex<BTreeMap<String, Arc<Entry>>> = Mutex::new(BTreeMap::new());
    let compile = || {
        let mut entry = options.clone();
        (entry["name"], entry["path"]) = ("t".into(), ".".into());
        Config::new(&json!({"tables": [entry]})).expect("a valid config").entries.remove(0)
    };
    Arc::clone(lock(&KNOWN).entry(options.to_string()).or_insert_with(compile))
}

/// The first byte picks the options and the chunk size; the rest is the file.
fn prepare(data: &[u8], choices: &[serde_json::Value]) -> Option<(Arc<Entry>, Blob, usize)> {
    let (&choice, bytes) = data.split_first()?;
    let entry = compiled(&choices[usize::from(choice & 15) % choices.len()]);
    let file = File::new(FileMeta { path: "a".into(), size: bytes.len() as u64, ..FileMeta::default() });
    let store = store::connect(&entry.location, 1).expect("a local store");
    let blob = Blob::new(&store, &Arc::new(file), &entry.spec.read.keys).holding(bytes.to_vec().into());
    Some((entry, blob, 1 + usize::from(choice >> 4)))
}

/// The chunk size must not matter.
fn read_both_ways(data: &[u8], choices: &[serde_json::Value]) {
    let Some((entry, blob, chunk_bytes)) = prepare(data, choices) else { return };
    let [whole, pieces] = [1 << 20, chunk_bytes]
        .map(|size| read(&blob, &entry.spec.read, size).map(|rows| rows.0).map_err(FileError::from));
    for error in [&whole, &pieces].into_iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert_ne!(error.kind, ErrorKind::Bug, "{error}");
        let error = &error.message;
        // An error may quote the file, which may hold any words.
        let may_quote = ["JSON at", "json_path", "XML"].iter().any(|words| error.contains(words));
        // A library's panic on damaged binary data counts as bad data.
        let is_binary = matches!(entry.spec.read.format, FormatName::Avro | FormatName::Arrow | FormatName::Excel);
        let is_internal = |words: &&str| error.contains(words) && !may_quote && !is_binary;
        assert!(!["stopped the reader", "told apart", "inside a row"].iter().any(is_internal), "{error}");
    }
    assert_eq!(whole.ok(), pieces.ok());
}

pub fn csv(data: &[u8]) {
    let choices = [
        json!({"format": "csv"}),
        json!({"format": "csv", "delimiter": ",", "quotechar": "\"", "escapechar": "", "header": false}),
        json!({"format": "csv", "delimiter": "||", "quotechar": "'", "escapechar": "\\", "comment_prefix": "#"}),
        json!({"format": "csv", "universal_newlines": false, "skip_initial": 1, "skip_footer": 1, "header_rows": 2}),
        json!({"format": "csv", "max_row_bytes": 20, "max_columns": 4}),
        json!({"format": "csv", "delimiter": "\t", "encoding": "cp437"}),
    ];
    read_both_ways(data, &choices);
}

pub fn json(data: &[u8]) {
    let choices = [
        json!({"format": "json"}),
        json!({"format": "jsonl"}),
        json!({"format": "json", "json_path": "$..a[*]", "flatten_depth": 2}),
        json!({"format": "jsonl", "flatten_depth": 1, "max_json_depth": 3}),
        json!({"format": "json", "json_path": "a.b", "max_json_depth": 4}),
        json!({"format": "json", "json_path": "$[?(@.a)]['a','b']"}),
    ];
    read_both_ways(data, &choices);
}

pub fn xml(data: &[u8]) {
    let choices = [
        json!({}),
        json!({"format": "xml", "flatten_depth": 2}),
        json!({"format": "xml", "xml_path": "a/b", "max_json_depth": 4}),
    ];
    read_both_ways(data, &choices);
}

pub fn html(data: &[u8]) {
    let choices = [json!({"format": "html"}), json!({"format": "html", "fill_merged": true, "section": 2})];
    read_both_ways(data, &choices);
}

pub fn fixed(data: &[u8]) {
    let choices = [
        json!({"format": "fixed"}),
        json!({"widths": [2, 3, 1], "comment_prefix": "#", "skip_initial": 1}),
        json!({"format": "fixed", "section": 1, "skip_footer": 1}),
    ];
    read_both_ways(data, &choices);
}

/// The decoding of Avro and the framing of Arrow are the project's own.
pub fn binary(data: &[u8]) {
    read_both_ways(data, &[json!({"format": "avro"}), json!({"format": "arrow"})]);
}

/// SpreadsheetML, and the number formats of xls.
pub fn workbook(data: &[u8]) {
    read_both_ways(data, &[json!({"format": "excel"}), json!({"format": "excel", "fill_merged": true})]);
}

/// Each member must read as long as it is listed, or fail.
pub fn archive(data: &[u8]) {
    let Some((entry, blob, _)) = prepare(data, &[json!({"max_inflate_ratio": 200})]) else { return };
    let limits = entry.spec.read.limits;
    let is_no_bug = |error: anyhow::Error| assert_ne!(FileError::from(error).kind, ErrorKind::Bug);
    for member in archive::members(blob.clone(), limits).map_err(is_no_bug).unwrap_or_default() {
        let member = Blob::new(&blob.store, &Arc::new(member), &blob.keys);
        let read = member.stream().and_then(|mut stream| Ok(std::io::copy(&mut stream, &mut std::io::sink())?));
        if let Ok(length) = read.map_err(is_no_bug) {
            assert_eq!(length, member.size());
        }
    }
}

/// The rules that find and reshape a table.
pub fn report(data: &[u8]) {
    let mut choices = [
        json!({}),
        json!({"section": 2}),
        json!({"section": "a", "totals": "keep"}),
        json!({"fill_down": ["a"], "unpivot": {"keep": ["a"]}, "notes": "keep"}),
        json!({"drop_rows": "^x", "stop_at": "^z", "skip_footer": 1}),
        json!({"cell_columns": {"b": "B1", "c": "c: (.+)"}}),
        json!({"cell_range": "B2:D", "header_rows": 2}),
        json!({"expect": {"trailer": r"^T,(\d+)"}}),
    ];
    for choice in &mut choices {
        (choice["format"], choice["delimiter"]) = ("csv".into(), ",".into());
    }
    read_both_ways(data, &choices);
}

/// Typing and coercion, into each kind of block. Only the first rows are sampled, so that later ones may not fit.
pub fn records(data: &[u8]) {
    let choices = [
        json!({}),
        json!({"decimal": ",", "date_order": "dmy", "timezone": "Europe/Berlin", "null_values": ["-"]}),
        json!({"schema_overrides": {"a": {"type": "number"}, "b": {"type": "integer"}, "c": {"type": "date-time"}}}),
        json!({"schema_overrides": {"a": {"type": "date", "date_format": "excel_serial"}, "b": {"type": "object"}}}),
    ];
    let Some((entry, blob, _)) = prepare(data, &choices) else { return };
    let sample = Sample::take(&blob, &Sheets::default(), &entry.spec.schema, Span::first(2));
    let Ok(schema) = TableSchema::new(&entry.spec.schema, &Default::default(), None, &[&sample], &[], false) else {
        return;
    };
    let layout = Layout::new(&schema, entry.spec.rescue, "");
    if let Block::Json(lines) = encode(&blob, &layout, JsonWriter::new(&layout, &Envelope::bare())) {
        for line in str::from_utf8(&lines.0).expect("records are UTF-8").lines() {
            assert!(serde_json::from_str::<&serde_json::value::RawValue>(line).is_ok(), "{line}");
        }
    }
    encode(&blob, &layout, TypedWriter::new(&layout, ColumnSink::new(&layout)));
    encode(&blob, &layout, TypedWriter::new(&layout, CopySink::new(&layout)));
}

fn encode(blob: &Blob, layout: &Layout, mut writer: impl RecordWriter) -> Block {
    let (options, request) = (&layout.options.read, ReadRequest::sample(Sheets::default()));
    let context =
        FileContext::new(blob.clone(), &TableFile::new(Arc::clone(&blob.file), Sheets::default()), Default::default());
    if let Ok(mut reader) = Reader::open(Input::new(blob.clone(), options.limits), options, &request) {
        while let Ok(Some(chunk)) = reader.next() {
            RowEncoder::encode(layout, &context, &chunk, Default::default(), &mut writer);
        }
    }
    writer.finish().expect("a whole block")
}
