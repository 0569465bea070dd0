//! Brings an old record's hash up to date, when a file first has to be compared with it.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Files, Inherited};
use crate::base::file_error::FileError;
use crate::base::panics::contain_library;
use crate::format::{FormatName, ReadRequest, fingerprint, hash_rows, hash_start};
use crate::input::{Digest, Input};
use crate::schema::sample::{Sample, Span};
use crate::schema::{NewColumns, SavedSchema};
use crate::state::{Extent, LoadedFile, PathKey, TableState};
use crate::table::TableFile;
use crate::value::row::Skip;

/// An old record is renewed by the file at its path, or by one of its size, which may be that file moved or copied.
pub fn renew(state: &mut TableState, files: &Files) -> Result<()> {
    if state.ledger.records().all(|record| record.inherited == Inherited::No) {
        return Ok(());
    }
    let unsettled: Vec<&TableFile> = files.files.iter().filter(|file| !state.ledger.holds(&file.file)).collect();
    let mut old_by_size: HashMap<u64, Vec<PathKey>> =
        unsettled.iter().map(|file| (file.file.meta.size, Vec::new())).collect();
    for (key, record) in state.ledger.iter().filter(|(_, record)| record.inherited != Inherited::No) {
        if let Some(keys) = old_by_size.get_mut(&record.size).filter(|_| !record.is_known_by_rows) {
            keys.push(key);
        }
    }
    for file in unsettled {
        let outcome = Renewal { state, files, file }.run(&old_by_size[&file.file.meta.size]);
        // A damaged file is reported when it is planned.
        if let Err(error) = outcome.map_err(FileError::from)
            && !error.kind.is_in_file()
        {
            return Err(error.in_file(file.file.path()).into());
        }
    }
    Ok(())
}

struct Renewal<'a> {
    state: &'a mut TableState,
    files: &'a Files<'a>,
    file: &'a TableFile,
}

impl Renewal<'_> {
    fn old_record(&self, key: PathKey) -> Option<LoadedFile> {
        self.state.ledger.by_key(key).filter(|record| record.inherited != Inherited::No).cloned()
    }

    fn set(&mut self, key: PathKey, record: LoadedFile) {
        self.state.ledger.set(key, LoadedFile { inherited: Inherited::No, ..record });
    }

    fn run(&mut self, same_size: &[PathKey]) -> Result<()> {
        let (file, files, own_key) = (self.file, self.files, PathKey::of(&self.file.file));
        let is_from_version_1 =
            |key: &PathKey| self.state.ledger.by_key(*key).is_some_and(|old| old.inherited == Inherited::FromVersion1);
        let has_version_1 = same_size.iter().chain([&own_key]).any(is_from_version_1);
        let may_be_wrapped = file.file.is_packed() && !same_size.is_empty() || self.old_record(own_key).is_some();
        if has_version_1 {
            let mut sample = Sample::take(&(files.open)(file), &file.sheets, files.options, Span::first(1));
            sample.error.take().map_or(Ok(()), Err)?;
            if sample.format == Some(FormatName::Parquet) {
                self.renew_by_end(same_size)?;
            } else if let Some(mut own) =
                self.old_record(own_key).filter(|old| old.inherited == Inherited::FromVersion1)
            {
                own.has_stale_count |= has_other_header(&sample, files, &self.state.bookmark.schema);
                self.state.ledger.set(own_key, LoadedFile { inherited: Inherited::FromVersion2, ..own });
            }
        }
        if may_be_wrapped && !Input::new((files.open)(file), files.options.read.limits).start()?.wrappers.is_empty() {
            self.renew_by_stored_bytes(same_size)?;
            self.renew_start(own_key)?;
        }
        Ok(())
    }

    fn renew_by_end(&mut self, same_size: &[PathKey]) -> Result<()> {
        let old_content = Digest { len: self.file.file.meta.size, hash: hash_of_end(self.file, self.files)? };
        for &key in same_size {
            let Some(record) = self.old_record(key).filter(|record| record.content == old_content) else { continue };
            // Two files may end alike, so the loaded one itself is hashed where it is still there.
            let is_loaded_one = |file: &&TableFile| PathKey::of(&file.file) == key && record.is_current(&file.file);
            let loaded = self.files.files.iter().find(is_loaded_one).unwrap_or(self.file);
            let content = content_of(loaded, self.files, &self.state.bookmark.schema)?;
            self.set(key, LoadedFile { content, size: content.len, ..record });
        }
        Ok(())
    }

    fn renew_by_stored_bytes(&mut self, same_size: &[PathKey]) -> Result<()> {
        if same_size.is_empty() {
            return Ok(());
        }
        let stored = hash_start((self.files.open)(self.file).stream()?, u64::MAX)?.content;
        let content = content_of(self.file, self.files, &self.state.bookmark.schema)?;
        for &key in same_size {
            // A format with a hash of its own had the same one then.
            let is_this_file =
                |record: &LoadedFile| record.is_whole() && [stored.hash, content.hash].contains(&record.content.hash);
            if let Some(record) = self.old_record(key).filter(is_this_file) {
                self.set(key, LoadedFile { content, size: content.len, is_wrapped: true, ..record });
            }
        }
        Ok(())
    }

    /// For a packed file that was left part way, or has grown. No hash of content stands for that, but its rows do.
    fn renew_start(&mut self, key: PathKey) -> Result<()> {
        let Some(record) = self.old_record(key).filter(|record| !record.is_known_by_rows) else { return Ok(()) };
        let blob = (self.files.open)(self.file);
        if hash_start(blob.stream()?, record.content.len)?.content == record.content
            && let Some(hash) = hash_rows(&blob, &self.file.sheets, &self.files.options.read, record.rows)?
        {
            let len = if record.extent == Extent::Part { 0 } else { record.size };
            self.set(
                key,
                LoadedFile { content: Digest { len, hash }, is_known_by_rows: true, is_wrapped: true, ..record },
            );
        }
        Ok(())
    }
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

fn content_of(file: &TableFile, files: &Files, schema: &SavedSchema) -> Result<Digest> {
    let request = ReadRequest::for_hash(file.sheets.clone(), Arc::new(schema.deselected_headers()));
    let blob = (files.open)(file);
    Ok(contain_library(|| fingerprint(&blob, u64::MAX, &files.options.read, &request))?.content)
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
