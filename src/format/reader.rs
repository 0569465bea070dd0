//! Opens a file with the cutter for its format, and gives its rows in numbered chunks.

use std::sync::Arc;

use anyhow::Result;

use super::fingerprint::hash_first_rows;
use super::transform::{Exploder, Transform, masked, without_excerpts};
use super::{Cutter, FormatName, HEAD_BYTES, ReadOptions, ReadRequest, Sheets, TextFile, detect};
use crate::base::file_error::FileError;
use crate::base::finding::Finding;
use crate::base::panics::contain_library;
use crate::input::{Blob, ContentHasher, Digest, Input, Text};
use crate::shape::{Chunk, Chunker, Chunks, RowCounts, Shaper};
use crate::value::cut::Tail;

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Reader {
    pub format: FormatName,
    cutter: Box<dyn Cutter>,
    chunker: Chunker,
    shaper: Shaper,
    masks: Option<Arc<Transform>>,
    exploder: Option<Exploder>,
    /// Absent where the format reads in place.
    hasher: Option<ContentHasher>,
    wrappers: Vec<&'static str>,
    stored_size: u64,
    /// It is 0 unless the request asks for it.
    pub hash_of_start: u64,
}

impl Reader {
    pub fn open(input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Self, FileError> {
        let mut request = request.clone();
        // A cutter counts the rows that the chunker drops, so it cannot tell which rows to pass over.
        if options.shape.skip_data_rows > 0 || options.shape.skip_footer > 0 || options.explodes().is_some() {
            request.skip = 0;
        }
        request.waits_from_row = request.waits_from_row.map(|row| row.saturating_add(options.shape.skip_data_rows));
        // Nor can it tell which of its own rows that is, where the config makes other rows of them.
        if options.multiplies_rows() || options.shape.needs_raw_grid(true) {
            request.waits_from_row = request.waits_from_row.filter(|&row| row == 0);
        }
        // Only the rows show what lies inside a column.
        request.types_only &= options.transform.is_none();
        let reader = contain_library(|| Self::detect_and_open(input, options, &request)).map_err(FileError::from);
        if options.masks().is_some() { reader.map_err(without_excerpts) } else { reader }
    }

    fn detect_and_open(mut input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Self> {
        let (blob, sheets, same_options) = (input.blob.clone(), request.sheets.clone(), Arc::clone(options));
        let reopen = move || Self::unshaped(&blob, &sheets, &same_options);
        let shaper = Shaper::new(&options.shape, options.limits, Box::new(reopen));
        let binary = detect::binary_format(&mut input, options.format)?;
        let hash_of_start = match request.needs_hash_of_start {
            false => 0,
            // Its bytes would let anyone test a guess at a masked value.
            true if options.masks().is_some() => hash_first_rows(&input.blob, &request.sheets, options),
            true => input.hash_of_start(binary.is_some())?,
        };
        let stored_size = input.blob.size();
        let wrappers = input.started().map(|content| content.wrappers.clone()).unwrap_or_default();
        let hasher = input.started().map(|content| content.hasher.clone());
        let (format, cutter) = match binary {
            Some(format) => {
                detect::check_is_given(format, options.format)?;
                (format.name(), format.open(input, options, request)?)
            }
            None => open_text(input, options, request)?,
        };
        let lead = if cutter.drops_leading_rows() { 0 } else { options.shape.skip_data_rows };
        let chunker = Chunker::new(lead, &options.shape);
        let masks = options.masks().cloned();
        let exploder = options.explodes().map(|transform| Exploder::new(transform, options.limits));
        Ok(Self { format, cutter, chunker, shaper, masks, exploder, hasher, wrappers, stored_size, hash_of_start })
    }

    fn unshaped(blob: &Blob, sheets: &Sheets, options: &Arc<ReadOptions>) -> Result<Chunks> {
        let request = ReadRequest::first_rows(sheets.clone());
        let Self { mut cutter, mut chunker, .. } =
            Self::open(Input::new(blob.clone(), options.limits), options, &request)?;
        Ok(Box::new(move || chunker.next(|| contain_library(|| cutter.next()))))
    }

    pub fn next(&mut self) -> Result<Option<Chunk>, FileError> {
        let mut next_masked = || {
            let chunk = self.shaper.next(|| self.chunker.next(|| contain_library(|| self.cutter.next())));
            let Some(masks) = &self.masks else { return chunk };
            Ok(chunk.map_err(|error| without_excerpts(error.into()))?.map(|chunk| masked(chunk, masks)))
        };
        let chunk = match &mut self.exploder {
            Some(exploder) => exploder.next(next_masked),
            None => next_masked(),
        };
        chunk.map_err(|error| FileError::from(error).followed_by(&self.how_it_is_read()))
    }

    /// They are complete once `next` has given `None`.
    pub fn rows(&self) -> RowCounts {
        RowCounts {
            all: self.exploder.as_ref().map_or(self.shaper.counts.all, |exploder| exploder.rows),
            ..self.shaper.counts
        }
    }

    /// Covers at least the bytes of all chunks so far.
    pub fn digest(&self) -> Digest {
        self.cutter.own_digest().or_else(|| self.hasher.as_ref().map(ContentHasher::digest)).unwrap_or_default()
    }

    pub fn is_wrapped(&self) -> bool {
        !self.wrappers.is_empty()
    }

    /// Its hash, and its size without its wrappers. It is complete once `next` has given `None`.
    pub fn whole_content(&self) -> Digest {
        let Some(own) = self.cutter.own_digest() else { return self.digest() };
        let unwrapped = self.hasher.as_ref().filter(|_| self.is_wrapped());
        Digest { len: unwrapped.map_or(self.stored_size, |hasher| hasher.digest().len), ..own }
    }

    /// How the file ends, or `None` if its last row was left for later.
    pub fn tail(&self) -> Option<Tail> {
        if self.cutter.is_waiting() {
            return None;
        }
        Some(match self.cutter.tail() {
            Tail::Open if self.chunker.has_footer() => Tail::Closed,
            tail => tail,
        })
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.cutter.describe();
        if let Some(format) = findings.first_mut() {
            for wrapper in self.wrappers.iter().rev() {
                format.text += &format!(", {wrapper}");
            }
        }
        findings.extend_from_slice(&self.shaper.findings);
        if self.masks.is_some() {
            findings.iter_mut().for_each(|finding| finding.example = None);
        }
        findings
    }

    /// Text for the end of an error.
    pub fn how_it_is_read(&self) -> String {
        let texts: Vec<String> = self.findings().into_iter().map(|finding| finding.text).collect();
        format!(" (read as {})", texts.join("; "))
    }
}

fn open_text(input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<(FormatName, Box<dyn Cutter>)> {
    let given = detect::given_text_format(options.format)?;
    let (blob, extension) = (input.blob.clone(), input.blob.file.extension());
    let is_wrapped = input.is_wrapped();
    let stored = Some(&blob).filter(|_| !is_wrapped);
    let file = TextFile { extension: &extension, options, request, stored, stored_bytes: blob.size() };
    let mut text = Text::new(input.into_stream()?, blob.size(), options.encoding);
    text.fill(HEAD_BYTES)?;
    // Each tool that saves a file may put one more mark before it.
    while text.pending().starts_with(BYTE_ORDER_MARK.as_bytes()) {
        text.take(BYTE_ORDER_MARK.len());
    }
    let format = match given {
        Some(format) => format,
        None => detect::text_format(text.pending(), &file)?,
    };
    Ok((format.names()[0], format.open(text, &file)?))
}
