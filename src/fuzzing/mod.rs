//! Entry points for `fuzz/` and for the tests that replay its finds. Each panics where a property fails.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::base::file_error::{ErrorKind, FileError};
use crate::config::Config;
use crate::format::{FormatName, ReadOptions, ReadRequest, Reader, Sheets};
use crate::input::{Blob, File, Input};
use crate::state::State;
use crate::state::ledger::Ledger;
use crate::store::{self, FileMeta};
use crate::value::amount::Amount;
use crate::value::date_format::{ColumnFormat, DateFormat};
use crate::value::number::{Mark, Number, is_plain_integer};
use crate::value::row::{Header, Kind, Row, RowSink};
use crate::value::temporal::{Moment, Order, USUAL_CENTURY_START, iso, to_utc};
use crate::value::votes::Votes;

pub type Parser = (&'static str, fn(&[u8]));

pub const PARSERS: [Parser; 9] = [
    ("csv", csv),
    ("json", json),
    ("xml", xml),
    ("html", html),
    ("fixed", fixed),
    ("binary", binary),
    ("scalar", scalar),
    ("date_format", date_format),
    ("state", state),
];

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

/// The first byte picks the options and the chunk size; the rest is the file. Chunk size must not matter.
fn read_both_ways(data: &[u8], choices: &[serde_json::Value]) {
    let Some((&choice, bytes)) = data.split_first() else { return };
    let mut entry = choices[usize::from(choice) % choices.len()].clone();
    (entry["name"], entry["path"]) = ("t".into(), ".".into());
    let config = Config::compile(&json!({"tables": [entry]}), Default::default()).expect("a valid config");
    let entry = &config.entries[0];
    let file = File::new(FileMeta { path: "a".into(), size: bytes.len() as u64, ..FileMeta::default() });
    let blob =
        Blob::new(&store::connect(&entry.location, 1).expect("a local store"), &Arc::new(file), &entry.spec.read.keys)
            .holding(bytes.to_vec().into());
    let [whole, pieces] = [1 << 20, 1 + usize::from(choice >> 4)]
        .map(|size| read(&blob, &entry.spec.read, size).map(|rows| rows.0).map_err(FileError::from));
    for error in [&whole, &pieces].into_iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert_ne!(error.kind, ErrorKind::Bug, "{error}");
        let error = &error.message;
        // An error may quote the file, which may hold any words.
        let may_quote = ["JSON at", "json_path", "XML"].iter().any(|words| error.contains(words));
        // A library's panic on damaged binary data counts as bad data.
        let is_binary = matches!(entry.spec.read.format, FormatName::Avro | FormatName::Arrow);
        let is_internal = |words: &&str| error.contains(words) && !may_quote && !is_binary;
        assert!(!["stopped the reader", "told apart", "inside a row"].iter().any(is_internal), "{error}");
    }
    assert_eq!(whole.ok(), pieces.ok());
}

fn csv(data: &[u8]) {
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

fn json(data: &[u8]) {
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

fn xml(data: &[u8]) {
    let choices = [
        json!({}),
        json!({"format": "xml", "flatten_depth": 2}),
        json!({"format": "xml", "xml_path": "a/b", "max_json_depth": 4}),
    ];
    read_both_ways(data, &choices);
}

fn html(data: &[u8]) {
    let choices = [json!({"format": "html"}), json!({"format": "html", "fill_merged": true, "section": 2})];
    read_both_ways(data, &choices);
}

fn fixed(data: &[u8]) {
    let choices = [
        json!({"format": "fixed"}),
        json!({"widths": [2, 3, 1], "comment_prefix": "#", "skip_initial": 1}),
        json!({"format": "fixed", "section": 1, "skip_footer": 1}),
    ];
    read_both_ways(data, &choices);
}

/// The framing of Avro and Arrow is the project's own.
fn binary(data: &[u8]) {
    read_both_ways(data, &[json!({"format": "avro"}), json!({"format": "arrow"})]);
}

/// Whatever is accepted as a number or a moment comes out as strict JSON or ISO text.
fn scalar(text: &[u8]) {
    Votes::of(Kind::Text, text);
    let under = |mark| Amount::parse(text)?.number(mark);
    for number in [under(Mark::Point), under(Mark::Comma), Number::parse_zero_padded(text)].into_iter().flatten() {
        let mut out = Vec::new();
        number.write(&mut out);
        assert!(serde_json::from_slice::<&serde_json::value::RawValue>(&out).is_ok());
        number.to_integer();
    }
    assert!(!is_plain_integer(text) || serde_json::from_slice::<f64>(text).is_ok());
    let Some(Moment { day, clock, .. }) = Moment::parse(text, USUAL_CENTURY_START) else { return };
    for date in [None, Some(Order::DayFirst), Some(Order::MonthFirst)].into_iter().filter_map(|order| day.under(order))
    {
        let utc = to_utc(date, clock, chrono_tz::America::Sao_Paulo).map(|instant| instant.utc);
        assert!(utc.is_none_or(|utc| {
            chrono::DateTime::parse_from_rfc3339(&iso(utc)).is_ok_and(|read| read.naive_utc() == utc)
        }));
    }
}

/// A format, a line end, and a name.
fn date_format(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (format, name) = text.split_once('\n').unwrap_or((&text, ""));
    let read = ColumnFormat::new(format).ok().and_then(|format| format.parse(name.as_bytes(), USUAL_CENTURY_START));
    if let Ok(format) = DateFormat::new(format) {
        assert!(read.is_none() || format.find(name).is_some());
    }
}

fn state(data: &[u8]) {
    if let Ok(state) = State::parse(&String::from_utf8_lossy(data), true) {
        let again =
            State::parse(&serde_json::to_string(&state).expect("a state is JSON"), true).expect("a state reads back");
        assert_eq!(state.bookmarks, again.bookmarks);
    }
    if let Ok(ledger) = Ledger::from_bytes(data) {
        assert_eq!(Ledger::decode(&ledger.encode()).ok().map(|again| again.records.len()), Some(ledger.records.len()));
    }
}
