//! What a careful user adds after a look at a table's columns: the types that next month's values will need.

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::engine::{TableContext, sampling};
use crate::schema::Column;
use crate::value::Type;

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
