//! Reads a file to tell how it compares with what the ledger knows.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::base::panics::contain_library;
use crate::engine::TableContext;
use crate::format::{Fingerprint, ReadRequest, fingerprint, hash_rows, starts_as_before};
use crate::plan::Comparison;
use crate::state::{Extent, LoadedFile, TableState};
use crate::store::Delivery;
use crate::table::TableFile;
use crate::value::cut::Tail;

/// The hash that the ledger would have of the file's first `len` bytes.
fn fingerprint_of(context: TableContext, state: &TableState, file: &TableFile, len: u64) -> Result<Fingerprint> {
    let request = ReadRequest::for_hash(file.sheets.clone(), Arc::new(state.bookmark.schema.deselected_headers()));
    let blob = context.blob(file);
    // The ledger has a whole file by its listed size, which may be an estimate.
    let len = if len == file.file.meta.size { blob.size() } else { len };
    contain_library(|| fingerprint(&blob, len, &context.spec().read, &request))
}

pub fn hash_of_content(context: TableContext, state: &TableState, file: &TableFile) -> Result<u64> {
    Ok(fingerprint_of(context, state, file, file.file.meta.size)?.hash)
}

/// Of the file's first rows, or `None` if it has fewer.
pub fn hash_of_rows(context: TableContext, file: &TableFile, rows: u64) -> Result<Option<u64>> {
    hash_rows(&context.blob(file), &file.sheets, &context.spec().read, rows)
}

pub fn compare(context: TableContext, state: &TableState, file: &TableFile) -> Result<Comparison> {
    let record = state.ledger.get(&file.file).context("the ledger has nothing to compare it with")?;
    let has_true_size = file.file.meta.delivery == Delivery::Ranges;
    if record.is_known_by_rows {
        return compare_rows(context, file, record, has_true_size);
    }
    if record.is_whole() && !has_true_size {
        let is_equal = hash_of_content(context, state, file)? == record.content.hash;
        return Ok(if is_equal { Comparison::Equal } else { Comparison::Different });
    }
    let print = fingerprint_of(context, state, file, record.content.len)?;
    let from_row = match record.extent {
        _ if print.hash != record.content.hash => return Ok(Comparison::Different),
        Extent::Whole(_) if file.file.meta.size == record.size => return Ok(Comparison::Equal),
        // The last row had no line end, and has grown.
        Extent::Whole(Tail::Open) if !matches!(print.next_byte, Some(b'\n' | b'\r')) => record.rows.saturating_sub(1),
        _ => record.rows,
    };
    let blob = context.blob(file);
    // A start that cannot be read is for the load to report.
    let is_shifted = from_row > 0
        && blob.size() > record.size
        && !starts_as_before(&blob, record.size, &context.spec().read).unwrap_or(true);
    Ok(if is_shifted { Comparison::Different } else { Comparison::Continues { from_row } })
}

fn compare_rows(
    context: TableContext,
    file: &TableFile,
    record: &LoadedFile,
    has_true_size: bool,
) -> Result<Comparison> {
    if hash_of_rows(context, file, record.rows)? != Some(record.content.hash) {
        return Ok(Comparison::Different);
    }
    let has_no_more = match has_true_size {
        _ if !record.is_whole() => false,
        true => file.file.meta.size == record.size,
        false => hash_of_rows(context, file, record.rows + 1)?.is_none(),
    };
    Ok(if has_no_more { Comparison::Equal } else { Comparison::Continues { from_row: record.rows } })
}
