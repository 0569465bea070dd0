//! What a careful user adds after a look at a table's columns and rows: types that next month's values will
//! need, and the way to keep the table true.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::engine::{TableContext, sampling};
use crate::format::{ReadRequest, Reader};
use crate::input::{Blob, Input};
use crate::schema::Column;
use crate::table::TableFile;
use crate::value::Type;
use crate::value::row::{Header, Row, RowSink};

const MONEY_WORDS: [&str; 22] = [
    "amount", "amt", "price", "cost", "total", "subtotal", "balance", "revenue", "salary", "fee", "tax", "vat",
    "discount", "debit", "credit", "payment", "usd", "eur", "gbp", "betrag", "preis", "montant",
];
/// These make `total_count` and `tax_year` no money.
const COUNTING_WORDS: [&str; 14] =
    ["id", "no", "nr", "num", "number", "count", "qty", "quantity", "year", "month", "date", "days", "type", "status"];
const CODE_WORDS: [&str; 17] = [
    "zip",
    "zipcode",
    "postcode",
    "postal",
    "plz",
    "code",
    "phone",
    "telephone",
    "mobile",
    "fax",
    "iban",
    "ssn",
    "ean",
    "gtin",
    "upc",
    "isbn",
    "sku",
];
const COMPARED_ROWS: u64 = 500;

/// Only a column that is whole numbers so far, or empty, is in doubt.
fn foreseen_type(column: &Column) -> Option<&'static str> {
    let words: Vec<&str> = column.name.split('_').collect();
    let has = |known: &[&str]| words.iter().any(|word| known.contains(word));
    let ends_in = |known: &[&str]| words.last().is_some_and(|word| known.contains(word));
    let is_code = ends_in(&CODE_WORDS) || (has(&CODE_WORDS) || has(&["account"])) && ends_in(&["no", "nr", "number"]);
    match column.sampled {
        Some(Type::Integer) if is_code => Some("string"),
        Some(Type::Integer) | None
            if !is_code
                && has(&MONEY_WORDS)
                && !has(&COUNTING_WORDS)
                && (column.sampled.is_some() || ends_in(&MONEY_WORDS)) =>
        {
            Some("number")
        }
        _ => None,
    }
}

/// The `schema_overrides` for a table.
pub fn overrides(context: TableContext) -> Result<Map<String, Value>> {
    let schema = sampling::schema_afresh(context, usize::MAX)?.schema;
    Ok(schema
        .output()
        .filter_map(|column| Some((column.name.clone(), json!({"type": foreseen_type(column)?}))))
        .collect())
}

/// The name of a file's first column, and its first values.
#[derive(Default)]
struct FirstColumn {
    name: String,
    values: Vec<Vec<u8>>,
}

impl RowSink for FirstColumn {
    fn header(&mut self, header: &Header) {
        self.name = header.name_of(header.origin);
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        self.values.extend(row.cells.get(header.origin).map(|&cell| row.text(cell).to_vec()));
        ControlFlow::Continue(())
    }
}

fn first_column(context: TableContext, file: &TableFile) -> Result<FirstColumn> {
    let (options, mut blob) = (&context.spec().read, Blob::new(context.store, &file.file, &context.spec().read.keys));
    blob.reads_prefix_only = true;
    let request = ReadRequest { types_only: false, ..ReadRequest::sample(file.sheets.clone()) };
    let mut reader = Reader::open(Input::new(blob, options.limits), options, &request)?;
    let mut column = FirstColumn::default();
    while reader.rows().all < COMPARED_ROWS
        && let Some(mut chunk) = reader.next()?
    {
        chunk.truncate(COMPARED_ROWS);
        chunk.read(&mut column)?;
    }
    Ok(column)
}

/// The column whose values are unique in each of the two newest files, and mostly the same in both.
fn repeated_key(context: TableContext) -> Option<String> {
    let mut files: Vec<&TableFile> = context.table.files.iter().collect();
    files.sort_by_key(|file| (file.date, file.age()));
    let newest = files.pop()?;
    let before = files.iter().rfind(|file| newest.date.is_none() || file.date != newest.date)?;
    let (new, old) = (first_column(context, newest).ok()?, first_column(context, before).ok()?);
    let [new_keys, old_keys] = [&new, &old].map(|column| column.values.iter().collect::<HashSet<_>>());
    let are_unique = new_keys.len() == new.values.len() && old_keys.len() == old.values.len();
    let shared = new_keys.intersection(&old_keys).count();
    (are_unique && shared >= 2 && shared * 2 >= old_keys.len()).then(|| context.spec().schema.naming.base(&new.name))
}

/// How a table of several files could be kept true. The files alone cannot settle it.
pub fn suggestion(context: TableContext) -> String {
    match repeated_key(context) {
        Some(key) => format!(
            "its newest files repeat the same {key}. If each is a full extract, add \"sync\": \"snapshot\" and \
             \"key_properties\": [{}]",
            json!(key)
        ),
        None => "if a file may be sent again with corrections, add \"on_change\": \"replace\" before the first load"
            .to_owned(),
    }
}
