//! A table's schema in the form that the encoder wants.

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::json_text::{write_key, write_string};
use crate::config::TableSpec;
use crate::schema::own::{FILE_PATH, OwnColumn};
use crate::schema::{Columns, Fate, TableSchema, Type};
use crate::value::votes::Votes;

pub const REJECT_COLUMNS: [(&str, Type); 4] =
    [(FILE_PATH, Type::String), ("_file_row", Type::Integer), ("reason", Type::String), ("raw", Type::String)];

/// What surrounds each record.
pub struct Envelope<'a> {
    pub stream: &'a str,
    pub rejects: Option<&'a str>,
    pub version: Option<u64>,
    /// Records are bare lines for a batch file, not messages.
    pub bare: bool,
    /// The entry's path, less any secret.
    pub source: &'a str,
}

pub struct OutputField {
    /// Its key, with the comma before it.
    pub key: Vec<u8>,
    pub column: usize,
    pub is_key: bool,
}

pub struct Layout {
    pub spec: Arc<TableSpec>,
    pub columns: Columns,
    pub fields: Vec<OutputField>,
    /// For each column, its place in `fields`.
    pub field_of: Vec<Option<usize>>,
    pub own: Vec<OwnColumn>,
    pub keys: Vec<String>,
    pub opening: Vec<u8>,
    pub closing: &'static [u8],
    pub reject_opening: Option<Vec<u8>>,
    pub source: String,
    pub has_sheets: bool,
    pub withholds: bool,
    pub evidence: Votes,
}

fn record_opening(stream: &str, version: Option<u64>) -> Vec<u8> {
    let mut bytes = br#"{"type":"RECORD","stream":"#.to_vec();
    write_string(&mut bytes, stream.as_bytes());
    bytes.extend(version.iter().flat_map(|version| format!(r#","version":{version}"#).into_bytes()));
    bytes.extend_from_slice(br#","record":{"#);
    bytes
}

impl Layout {
    pub fn new(schema: &TableSchema, envelope: &Envelope) -> Self {
        let (mut fields, mut field_of) = (Vec::new(), vec![None; schema.columns.list.len()]);
        for (index, column) in schema.columns.list.iter().enumerate().filter(|(_, column)| column.fate == Fate::Output)
        {
            let mut key = if fields.is_empty() { Vec::new() } else { b",".to_vec() };
            write_key(&mut key, &column.name);
            field_of[index] = Some(fields.len());
            fields.push(OutputField { key, column: index, is_key: schema.keys.contains(&column.name) });
        }
        Self {
            spec: Arc::clone(&schema.spec),
            columns: schema.columns.clone(),
            fields,
            field_of,
            own: schema.own(),
            keys: schema.keys.clone(),
            opening: if envelope.bare { b"{".to_vec() } else { record_opening(envelope.stream, envelope.version) },
            closing: if envelope.bare { b"}\n" } else { b"}}\n" },
            reject_opening: envelope.rejects.map(|stream| record_opening(stream, None)),
            source: envelope.source.to_owned(),
            has_sheets: schema.has_sheets,
            withholds: schema.withholds(),
            evidence: schema.evidence,
        }
    }

    /// About how long a record is even when its row is empty.
    pub fn least_record_bytes(&self) -> usize {
        self.opening.len() + self.fields.iter().map(|field| field.key.len() + 4).sum::<usize>() + 32 * self.own.len()
    }

    /// The headers whose values go nowhere.
    pub fn unwanted_headers(&self) -> HashSet<String> {
        let is_dropped = |&index: &usize| matches!(self.columns.list[index].fate, Fate::Deselected | Fate::LeftOut);
        let headers = self.columns.list.iter().flat_map(|column| &column.headers);
        headers.filter(|header| self.columns.with_header(header).iter().all(is_dropped)).cloned().collect()
    }
}
