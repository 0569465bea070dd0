//! Brings the records of version 1 up to date, each when a file first has to be compared with it.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Files, Inherited};
use crate::base::panics::contain_library;
use crate::format::{FormatName, ReadRequest, fingerprint};
use crate::input::{Digest, Input};
use crate::schema::sample::{Sample, Span};
use crate::schema::{NewColumns, SavedSchema};
use crate::state::{LoadedFile, PathKey, TableState};
use crate::table::TableFile;
use crate::value::row::Skip;

pub fn renew(state: &mut TableState, files: &Files) -> Result<()> {
    let is_old = |record: &LoadedFile| record.inherited == Inherited::FromVersion1;
    let mut old_by_size: HashMap<u64, Vec<PathKey>> = HashMap::default();
    for (key, record) in state.ledger.iter().filter(|(_, record)| is_old(record)) {
        old_by_size.entry(record.size).or_default().push(key);
    }
    if old_by_size.is_empty() {
        return Ok(());
    }
    let (current, others): (Vec<_>, Vec<_>) = files.files.iter().partition(|file| state.ledger.holds(&file.file));
    let current: HashMap<PathKey, &TableFile> =
        current.into_iter().map(|file| (PathKey::of(&file.file), file)).collect();
    for file in others {
        let key = PathKey::of(&file.file);
        let own_record = state.ledger.by_key(key).filter(|record| is_old(record)).cloned();
        let same_size = old_by_size.get(&file.file.meta.size);
        if own_record.is_none() && same_size.is_none() {
            continue;
        }
        let mut sample = Sample::take(&(files.open)(file), &file.sheets, files.options, Span::first(1));
        match sample.error.take() {
            Some(error) if error.kind.is_in_file() => continue,
            Some(error) => return Err(error.in_file(file.file.path()).into()),
            None => {}
        }
        if sample.format == Some(FormatName::Parquet) {
            let old_content = Digest { len: file.file.meta.size, hash: hash_of_end(file, files)? };
            for &key in same_size.into_iter().flatten() {
                let Some(record) = state.ledger.by_key(key).filter(|record| is_old(record)) else { continue };
                if record.content == old_content {
                    // Two files may end alike, so the loaded one itself is hashed where it is still there.
                    let hash = hash_of_today(current.get(&key).unwrap_or(&file), files, &state.bookmark.schema)?;
                    let content = Digest { hash, ..record.content };
                    state.ledger.set(key, LoadedFile { content, inherited: Inherited::No, ..record.clone() });
                }
            }
        } else if let Some(mut record) = own_record {
            record.has_stale_count |= has_other_header(&sample, files, &state.bookmark.schema);
            state.ledger.set(key, LoadedFile { inherited: Inherited::No, ..record });
        }
    }
    Ok(())
}

/// Version 1 hashed a Parquet file's size and its last 64 KiB, or its footer if that is longer.
fn hash_of_end(file: &TableFile, files: &Files) -> Result<u64> {
    let mut input = Input::new((files.open)(file), files.options.read.limits);
    if file.file.is_packed() {
        input.start()?;
    }
    let bytes = input.into_random_access()?;
    let size = bytes.len();
    let mut end = bytes.read(size.saturating_sub(64 << 10)..size)?;
    // The file ends with its footer, four bytes of the footer's length, and four of a mark.
    let footer_bytes = end.last_chunk().map_or(0, |&[a, b, c, d, _, _, _, _]| u32::from_le_bytes([a, b, c, d]));
    if u64::from(footer_bytes) >= end.len() as u64 {
        end = bytes.read(size.saturating_sub(u64::from(footer_bytes) + 8)..size - 8)?;
    }
    Ok(xxh3_64_with_seed(&end, size))
}

fn hash_of_today(file: &TableFile, files: &Files, schema: &SavedSchema) -> Result<u64> {
    let request = ReadRequest::for_hash(file.sheets.clone(), Arc::new(schema.deselected_headers()));
    let blob = (files.open)(file);
    Ok(contain_library(|| fingerprint(&blob, blob.size(), &files.options.read, &request))?.hash)
}

/// Version 1 counted a grid's rows from the header that it found. If that had the names that are found now, it was
/// the same one.
fn has_other_header(sample: &Sample, files: &Files, schema: &SavedSchema) -> bool {
    let known = schema.headers();
    let is_new = |header: &str| !known.contains(header);
    // Under any other setting, state does not hold all of a file's names.
    let holds_all = files.options.new_columns == NewColumns::Add && schema.deselected_headers().is_empty();
    let has_other_names = if holds_all { sample.headers().any(is_new) } else { sample.headers().all(is_new) };
    matches!(sample.format, Some(FormatName::Csv | FormatName::Excel))
        && (has_other_names || sample.skipped.iter().any(|row| row.why == Skip::Units))
}
