//! Reads a file to tell how it compares with an older one.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::base::finding::Finding;
use crate::base::interrupt;
use crate::base::panics::contain_library;
use crate::base::parallel::lock;
use crate::engine::TableContext;
use crate::format::{Fingerprint, ReadRequest, Reader, fingerprint, hash_rows, starts_as_before};
use crate::input::{Digest, Input};
use crate::plan::{Comparison, Older};
use crate::shape::Chunk;
use crate::state::sketch::{Likeness, Matcher, Sketcher};
use crate::state::{Extent, FileId, LoadedFile, Sketch, TableState};
use crate::store::Delivery;
use crate::table::TableFile;
use crate::value::cut::Tail;

/// One file, and how its table reads it.
#[derive(Clone, Copy)]
pub struct Examined<'a> {
    pub context: TableContext<'a>,
    pub state: &'a TableState,
    pub file: &'a TableFile,
    /// Gets those of a file that was saved again with the same rows, since no load will give them.
    pub warnings: &'a Mutex<Vec<String>>,
}

/// Of the file's first rows, or `None` if it has fewer.
pub fn hash_of_rows(context: TableContext, file: &TableFile, rows: u64) -> Result<Option<u64>> {
    hash_rows(&context.blob(file), &file.sheets, &context.spec().read, rows)
}

impl Examined<'_> {
    pub fn content(self) -> Result<Digest> {
        Ok(self.fingerprint(u64::MAX)?.content)
    }

    pub fn compare(self, older: Older) -> Result<Comparison> {
        let record = |key| self.state.ledger.by_key(key).context("the ledger has nothing to compare it with");
        match older {
            Older::Bytes(key) => Ok(match self.compare_bytes(record(key)?)? {
                Comparison::Changed(_) => Comparison::Different,
                comparison => comparison,
            }),
            Older::Rows(key) => {
                let (comparison, findings) = self.compare_all(record(key)?, record(key)?.sketch())?;
                if matches!(comparison, Comparison::Equal(_)) {
                    self.tell(findings);
                }
                Ok(comparison)
            }
            Older::File(other) => {
                let other = Self { file: &self.context.table.files[other], ..self };
                let mut sketcher = Sketcher::new();
                // The other file's own load reports what is wrong with it.
                let Ok((as_if_loaded, _)) = other.read_all(|chunk| sketcher.add(chunk)) else {
                    return Ok(Comparison::Different);
                };
                Ok(self.compare_all(&as_if_loaded, Some(&sketcher.0))?.0)
            }
        }
    }

    /// Such as that a workbook has gained a sheet which is not read.
    fn tell(self, findings: Vec<Finding>) {
        for Finding { text, example, .. } in findings.into_iter().filter(|finding| finding.is_warning) {
            let example = example.map(|example| format!(": {example}")).unwrap_or_default();
            lock(self.warnings).push(format!("{text} [{}{example}]", self.file.file.path()));
        }
    }

    fn request(self) -> ReadRequest {
        ReadRequest::for_hash(self.file.sheets.clone(), Arc::new(self.state.bookmark.schema.deselected_headers()))
    }

    /// The hash that the ledger would have of the file's first `len` bytes.
    fn fingerprint(self, len: u64) -> Result<Fingerprint> {
        let (blob, options) = (self.context.blob(self.file), &self.context.spec().read);
        contain_library(|| fingerprint(&blob, len, options, &self.request()))
    }

    /// Returns the record that the ledger would have of it.
    fn read_all(self, mut take: impl FnMut(&Chunk) -> Result<()>) -> Result<(LoadedFile, Vec<Finding>)> {
        let options = &self.context.spec().read;
        let input = Input::new(self.context.blob(self.file).hold_if_small()?, options.limits);
        let mut reader = Reader::open(input, options, &ReadRequest { needs_digest: true, ..self.request() })?;
        while let Some(chunk) = reader.next()? {
            interrupt::check()?;
            take(&chunk)?;
        }
        let (rows, tail) = (reader.rows(), reader.tail().unwrap_or(Tail::Sealed));
        let extent = Extent::Whole(if rows.skipped_at_end > 0 { Tail::Sealed } else { tail });
        let record = LoadedFile::held(&self.file.file, FileId::default(), reader.whole_content(), rows.all, extent);
        Ok((record, reader.findings()))
    }

    /// By its bytes, and where those do not settle it, by its rows.
    fn compare_all(self, older: &LoadedFile, sketch: Option<&Sketch>) -> Result<(Comparison, Vec<Finding>)> {
        let by_bytes = self.compare_bytes(older)?;
        let is_open = matches!(by_bytes, Comparison::Different | Comparison::Changed(_));
        let Some(sketch) = sketch.filter(|_| is_open) else { return Ok((by_bytes, Vec::new())) };
        let mut matcher = Matcher::new(sketch);
        let (own, findings) = self.read_all(|chunk| matcher.add(chunk))?;
        let ends_open = |record: &LoadedFile| record.extent == Extent::Whole(Tail::Open);
        let comparison = match matcher.finish(ends_open(older), ends_open(&own)) {
            Likeness::Equal if older.is_whole() => Comparison::Equal(own.content),
            Likeness::Equal => Comparison::Continues { from_row: older.rows, mends_last_row: false },
            Likeness::Grown { after_place } => Comparison::Continues { from_row: after_place, mends_last_row: false },
            // All its old bytes are still there, so no row has been taken away.
            _ if by_bytes != Comparison::Different => by_bytes,
            likeness => Comparison::Changed(likeness),
        };
        Ok((comparison, findings))
    }

    /// It gives [`Likeness::Superset`] where the file starts with the old bytes, but those now make other rows.
    fn compare_bytes(self, older: &LoadedFile) -> Result<Comparison> {
        if older.is_known_by_rows {
            return self.compare_hash_of_rows(older);
        }
        let print = self.fingerprint(older.content.len)?;
        if print.content.hash != older.content.hash {
            return Ok(Comparison::Different);
        }
        let mends_last_row = match (older.extent, print.next_byte) {
            (Extent::Part | Extent::Unknown, _) => false,
            (_, None) if print.content.len == older.content.len => return Ok(Comparison::Equal(older.content)),
            (_, None) => return Ok(Comparison::Different),
            (Extent::Whole(Tail::Sealed), _) => return Ok(Comparison::Changed(Likeness::Superset)),
            (Extent::Whole(tail), Some(next)) => tail == Tail::Open && !matches!(next, b'\n' | b'\r'),
        };
        let from_row = older.rows.saturating_sub(mends_last_row.into());
        let (blob, options) = (self.context.blob(self.file), &self.context.spec().read);
        let has_grown = older.is_whole() || blob.size() > older.size && !older.is_wrapped;
        // A start that cannot be read is for the load to report.
        if from_row > 0 && has_grown && !starts_as_before(&blob, older.size, options).unwrap_or(true) {
            return Ok(Comparison::Changed(Likeness::Superset));
        }
        Ok(Comparison::Continues { from_row, mends_last_row })
    }

    fn compare_hash_of_rows(self, older: &LoadedFile) -> Result<Comparison> {
        let (context, file) = (self.context, self.file);
        if hash_of_rows(context, file, older.rows)? != Some(older.content.hash) {
            return Ok(Comparison::Different);
        }
        let has_true_size = file.file.meta.delivery == Delivery::Ranges && !older.is_wrapped;
        let has_no_more = match has_true_size {
            _ if !older.is_whole() => false,
            true => file.file.meta.size == older.size,
            false => hash_of_rows(context, file, older.rows + 1)?.is_none(),
        };
        Ok(match has_no_more {
            true => Comparison::Equal(older.content),
            false => Comparison::Continues { from_row: older.rows, mends_last_row: false },
        })
    }
}
