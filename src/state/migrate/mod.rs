//! Turns the states of earlier releases, and of tap-spreadsheets-anywhere, into today's. Nothing else knows of them.
//!
//! It has two steps. [`bookmark`] rewrites the JSON when a state is read. What only the files can settle is left in
//! [`Unmigrated`] and [`Inherited`], and [`finish`] settles it before the table is planned.

mod columns;
mod foreign;
mod hashes;
mod old_ledger;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::foreign::ForeignBookmarks;
use super::{Ledger, Role, TableState, VERSION};
use crate::input::Blob;
use crate::schema::{RowIds, SchemaOptions};
use crate::table::TableFile;
use crate::value::spelling::{Evidence, Question};
use crate::value::temporal::{DateShape, Order};

/// Which release made a ledger's record, as long as that matters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Inherited {
    #[default]
    No,
    /// Version 1 knew a Parquet file by its end, and may have found another header in a grid.
    FromVersion1,
    /// Both it and version 2 hashed a packed file as it is stored.
    FromVersion2,
}

impl Inherited {
    pub(super) const ALL: [Self; 3] = [Self::No, Self::FromVersion1, Self::FromVersion2];
}

/// What loaded under version 1, which wrote some values otherwise, and has not been checked against the files yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Unmigrated {
    columns: Vec<String>,
}

/// A table's files, and how to read them.
pub struct Files<'a> {
    pub files: &'a [TableFile],
    pub options: &'a SchemaOptions,
    /// The table's key, as the user wrote it.
    pub keys: &'a [String],
    pub open: &'a dyn Fn(&TableFile) -> Blob,
}

/// Gives a bookmark's JSON today's form.
pub(super) fn bookmark(mut json: Value, version: u64) -> Result<Value> {
    let keys = json.as_object_mut().context("it is not a JSON object")?;
    // Where Meltano has merged a new state into an old one, the new one has these too.
    let (paths, replaces) = (keys.remove("paths"), keys.remove("replaces"));
    if let Some(schema) = keys.get_mut("schema").and_then(Value::as_object_mut) {
        schema.remove("raw_paths");
    }
    if version == VERSION {
        return Ok(json);
    }
    let files = keys.get("files").and_then(Value::as_str).context("it has no list of files")?;
    let ledger = old_ledger::read(files, paths.as_ref().and_then(Value::as_str).unwrap_or_default())?;
    let row_ids = if replaces == Some(json!(true)) { RowIds::OfPath } else { RowIds::None };
    keys.insert("row_ids".to_owned(), json!(row_ids));
    keys.insert("predates_rules".to_owned(), true.into());
    keys.insert("files".to_owned(), ledger.encode().into());
    let added_in_2 = [("rows", Value::Null), ("index", json!(0)), ("counted_with", json!(""))];
    for (key, value) in added_in_2 {
        keys.entry(key).or_insert(value);
    }
    if json["rows"].is_null() && json["generation"] != 0 {
        json["rows"] = rows_without_copies(&ledger).into();
    }
    let old_columns = take_marks_of_version_1(&mut json, version);
    if !old_columns.is_empty() {
        spread_date_order(&mut json)?;
    }
    json["unmigrated"] = old_columns.into();
    Ok(json)
}

/// Version 1 did not keep a rebuilt table's rows, and its ledger does not say which files were skipped as copies.
fn rows_without_copies(ledger: &Ledger) -> u64 {
    let mut seen = foldhash::HashSet::default();
    let distinct = ledger.records().filter(|record| record.role == Role::Held && seen.insert(record.content));
    distinct.map(|record| record.rows).fold(0, u64::saturating_add)
}

/// The names of the columns that loaded under version 1. Version 2 marks them.
fn take_marks_of_version_1(bookmark: &mut Value, version: u64) -> Vec<Value> {
    let mut names = Vec::new();
    let columns = bookmark.pointer_mut("/schema/columns").and_then(Value::as_array_mut);
    for column in columns.into_iter().flatten().filter_map(Value::as_object_mut) {
        let is_marked = column.remove("v1").is_some();
        if is_marked || version == 1 && column.get("type").is_some_and(|kind| !kind.is_null()) {
            names.extend(column.get("name").cloned());
        }
    }
    names
}

/// Version 1 kept one order of day and month for dates of every shape.
fn spread_date_order(bookmark: &mut Value) -> Result<()> {
    let spelling = bookmark.pointer_mut("/schema/spelling").context("it has no schema")?;
    let mut evidence: Evidence = serde_json::from_value(spelling.clone())?;
    let unsettled: Vec<DateShape> =
        DateShape::all().filter(|&shape| !evidence.answers(Question::Order(shape))).collect();
    for order in [Order::DayFirst, Order::MonthFirst] {
        if evidence.shows_order(order) {
            unsettled.iter().for_each(|&shape| evidence |= Evidence::of_order(shape, order));
        }
    }
    *spelling = json!(evidence);
    Ok(())
}

/// Settles what needs the table's files, and returns warnings. It fails where going on would repeat rows.
pub fn finish(state: &mut TableState, files: &Files) -> Result<Vec<String>> {
    let warnings = columns::check(&mut state.bookmark, files)?;
    hashes::renew(state, files)?;
    Ok(warnings)
}
